//! `.eh_frame`, with which debuggers, profilers, C++ exceptions and Rust panics get through compiled code.
//!
//! A frame's address is the stack pointer once the function has returned, so it lies above any arguments that the
//! function removes. That is the one address which a tail call with more arguments leaves as it is.

use aloop_codegen::{Architecture, CompiledFunction, SiteKind};
use gimli::write::{CallFrameInstruction as Rule, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable};
use gimli::{Encoding, Format, Register, SectionId};

use super::{Recorder, code_address};
use crate::Program;
use crate::sections::{FRAMES, Layout, Section};

pub(crate) fn frames(program: &Program, layout: &Layout) -> Section {
    let architecture = layout.architecture;
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, Register(architecture.return_register));
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    rules_on_entry(architecture, 0).for_each(|rule| common.add_instruction(rule));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (symbol, item) in program.items.iter() {
        // Unwinding ends at the program's first instructions, which nothing called.
        if let Some(code) = item.code().filter(|_| item.name != crate::ENTRY_NAME) {
            table.add_fde(common, describe(architecture, code, layout.code_offset(symbol)));
        }
    }
    let mut out = EhFrame(Recorder::new());
    table.write_eh_frame(&mut out).expect("saved registers are aligned to 8");
    out.0.take_section(SectionId::EhFrame, 8, |_| FRAMES)
}

fn rules_on_entry(architecture: &Architecture, popped_bytes: u32) -> impl Iterator<Item = Rule> {
    let above = (architecture.pushed_bytes + popped_bytes) as i32;
    let return_address = Rule::Offset(Register(architecture.return_register), -above);
    let frame = Rule::Cfa(Register(architecture.stack_register), above);
    [frame].into_iter().chain((architecture.pushed_bytes > 0).then_some(return_address))
}

fn describe(architecture: &Architecture, code: &CompiledFunction, start: u64) -> FrameDescriptionEntry {
    let mut entry = FrameDescriptionEntry::new(code_address(start), code.text_bytes);
    if code.popped_bytes > 0 {
        rules_on_entry(architecture, code.popped_bytes).for_each(|rule| entry.add_instruction(0, rule));
    }
    let (above, mut saved) = ((architecture.pushed_bytes + code.popped_bytes) as i32, 0);
    let (return_register, mut last_depth) = (Register(architecture.return_register), 0);
    for step in code.frame_steps.iter().filter(|step| step.offset < code.text_bytes) {
        // An unwinder looks at the byte before a return address, and by then the callee's arguments are gone.
        let site = code.sites.get(code.sites.partition_point(|site| site.offset < step.offset));
        let follows_call = site.is_some_and(|site| site.offset == step.offset && site.kind == SiteKind::Call);
        let offset = step.offset - u32::from(follows_call);
        let base = if step.is_anchored { architecture.anchor_register } else { architecture.stack_register };
        entry.add_instruction(offset, Rule::Cfa(Register(base), above + step.depth as i32));
        match code.return_depth {
            Some(depth) if last_depth < depth && depth <= step.depth => {
                entry.add_instruction(offset, Rule::Offset(return_register, -above - depth as i32));
            }
            Some(depth) if step.depth < depth && depth <= last_depth => {
                entry.add_instruction(offset, Rule::Restore(return_register));
            }
            _ => {}
        }
        let is_saved = step.saved > saved;
        for save in &code.saves[saved.min(step.saved).into()..saved.max(step.saved).into()] {
            let register = Register(save.register);
            let rule =
                if is_saved { Rule::Offset(register, -above - save.depth as i32) } else { Rule::Restore(register) };
            entry.add_instruction(offset, rule);
        }
        (saved, last_depth) = (step.saved, step.depth);
    }
    entry
}
