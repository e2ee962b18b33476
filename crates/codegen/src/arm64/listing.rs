//! Machine code as text.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use crate::{Line, Reference};

pub(super) fn disassemble(code: &[u8], start: u64) -> Vec<Line> {
    let (decoder, mut last_page) = (InstDecoder::default(), None::<u64>);
    let line = |(address, word): (u64, &[u8; 4])| {
        let Ok(instruction) = decoder.decode(&mut U8Reader::new(word)) else {
            return Line {
                address,
                text: format!("{:9} {:#010x}", ".inst", u32::from_le_bytes(*word)),
                reference: None,
            };
        };
        let whole = instruction.to_string();
        let (mnemonic, operands) = whole.split_once(' ').unwrap_or((&whole, ""));
        let distance =
            instruction.operands.iter().find_map(|it| if let Operand::PCOffset(by) = it { Some(*by) } else { None });
        let (operands, reference) = match (last_page.take(), distance, instruction.operands[2]) {
            (_, Some(distance), _) if instruction.opcode == Opcode::ADRP => {
                last_page = Some((address & !0xfff).wrapping_add_signed(distance));
                (operands, None)
            }
            (_, Some(distance), _) => {
                let others = operands.rfind('$').map_or(operands, |at| &operands[..at]);
                (others, Some(Reference::Operand(address.wrapping_add_signed(distance))))
            }
            (Some(page), _, Operand::Immediate(low)) => (operands, Some(Reference::Remark(page + u64::from(low)))),
            _ => (operands, None),
        };
        let text = if operands.is_empty() && reference.is_none() {
            mnemonic.into()
        } else {
            format!("{mnemonic:9} {operands}")
        };
        Line { address, text, reference }
    };
    (start..).step_by(4).zip(code.as_chunks().0).map(line).collect()
}
