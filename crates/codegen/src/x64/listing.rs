//! Machine code as text, in Intel's syntax.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, OpKind};

use crate::{Line, Reference};

pub(super) fn disassemble(code: &[u8], address: u64) -> Vec<Line> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_first_operand_char_index(10);
    options.set_rip_relative_addresses(true);
    let line = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        let reference = if instruction.op_count() == 1 && instruction.op0_kind() == OpKind::NearBranch64 {
            formatter.format_mnemonic(&instruction, &mut text);
            text = format!("{text:9} ");
            Some(Reference::Operand(instruction.near_branch64()))
        } else {
            formatter.format(&instruction, &mut text);
            instruction.is_ip_rel_memory_operand().then(|| Reference::Remark(instruction.ip_rel_memory_address()))
        };
        Line { address: instruction.ip(), text, reference }
    };
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(line).collect()
}
