//! The frame, and the code that builds and leaves it.
//!
//! From the stack pointer upwards: outgoing arguments, spill slots, the function's own slots, the saved context, the
//! saved registers, the return address, incoming arguments.

use aloop_ir::{Callee, Convention, Function, Value};
use smallvec::SmallVec;

use super::Emitter;
use crate::machine::{Reg, RegSet};
use crate::regalloc::Allocation;
use crate::x64::abi::{self, ANCHOR, CONTEXT, REGISTERS, RSP, SCRATCH};
use crate::x64::encode::{Instruction, Rm};
use crate::x64::forms::Form;
use crate::x64::inst::Cond;
use crate::x64::platform::{DWARF_REGISTERS, PLT32};
use crate::x64::select::Needs;
use crate::{CodegenError, Save, SiteKind};

const LARGEST_FRAME: u64 = 256 << 20;
/// A thread's stack may have a guard of just one page.
const PROBE_STEP: u32 = 4096;

#[derive(Debug)]
pub(in crate::x64) struct Frame<'a> {
    saved: SmallVec<[Reg; 8]>,
    /// The register that all but outgoing arguments are found from.
    pub(super) base: Reg,
    /// The bytes below the saved registers.
    size: u32,
    pub(super) spills_at: u32,
    pub(super) slots_at: u32,
    pub(super) slot_offsets: &'a [u32],
    context_at: Option<u32>,
    pub(super) popped_bytes: u32,
}

impl<'a> Frame<'a> {
    pub fn new(func: &Function, needs: &'a Needs, allocation: &Allocation) -> Result<Self, CodegenError> {
        let base = if needs.allocates { ANCHOR } else { RSP };
        let saved: SmallVec<_> = ((allocation.written | RegSet::of(&[base])) & REGISTERS.callee_saved).iter().collect();
        let mut end = u64::from(needs.outgoing_bytes + allocation.spill_bytes);
        if needs.slot_bytes > 0 {
            end = end.next_multiple_of(16);
        }
        let slots_at = end as u32;
        end = (end + needs.slot_bytes).next_multiple_of(8);
        let context_at = needs.saves_context.then_some(end as u32);
        // An anchored frame is never empty, so that its depth tells whether the anchor is set.
        end += 8 * u64::from(needs.saves_context || needs.allocates);
        // Calls and vector slots need the stack pointer aligned to 16.
        if (needs.calls || end > 0) && (end / 8 + saved.len() as u64).is_multiple_of(2) {
            end += 8;
        }
        let popped_bytes = abi::popped_bytes(&func.signature);
        if end > LARGEST_FRAME || popped_bytes > u16::MAX.into() {
            return Err(CodegenError::new(func, "the frame is over 256 MiB, or the arguments are over 64 KiB".into()));
        }
        let (size, spills_at, slot_offsets) = (end as u32, needs.outgoing_bytes, &needs.slot_offsets);
        Ok(Self { saved, base, size, spills_at, slots_at, slot_offsets, context_at, popped_bytes })
    }

    /// The distance from the stack pointer to the return address.
    pub(super) fn depth(&self) -> u32 {
        self.size + 8 * self.saved.len() as u32
    }

    pub(super) fn is_anchored(&self) -> bool {
        self.base == ANCHOR
    }

    pub(super) fn saves(&self) -> Vec<Save> {
        let save = |(reg, count): (&Reg, u32)| Save { register: DWARF_REGISTERS[reg.index()], depth: 8 * count };
        self.saved.iter().zip(1..).map(save).collect()
    }

    pub(super) fn slot_depths(&self) -> Vec<u32> {
        self.slot_offsets.iter().map(|offset| self.depth() - self.slots_at - offset).collect()
    }
}

impl Emitter<'_> {
    pub(super) fn set_depth(&mut self, depth: u32) {
        if std::mem::replace(&mut self.depth, depth) != depth {
            self.scratch.frame_steps.push((self.scratch.assembler.mark(), depth));
        }
    }

    fn move_stack_pointer(&mut self, depth: u32) {
        if depth != self.depth {
            let (form, bytes) =
                (if depth > self.depth { Form::SubImm } else { Form::AddImm }, depth.abs_diff(self.depth));
            self.put(Instruction::single(form, true, Rm::Reg(RSP), bytes as i32));
            self.set_depth(depth);
        }
    }

    pub(super) fn prologue(&mut self) {
        let frame = self.input.frame;
        for &reg in &frame.saved {
            self.put(Instruction::single(Form::Push, false, Rm::Reg(reg), 0));
            self.set_depth(self.depth + 8);
        }
        // A large frame is touched step by step, so that it cannot reach past the stack's guard.
        (1..=frame.size / PROBE_STEP).for_each(|step| self.probe(step * PROBE_STEP));
        if frame.is_anchored() {
            self.put(Instruction::new(Form::Lea, true, ANCHOR, Rm::at(RSP, -(frame.size as i32))));
        }
        self.move_stack_pointer(frame.depth());
        if let Some(offset) = frame.context_at {
            self.put(Instruction::new(Form::MovTo, true, CONTEXT, Rm::at(frame.base, offset as i32)));
        }
    }

    fn probe(&mut self, below: u32) {
        self.put(Instruction::single(Form::TestByteImm, false, Rm::at(RSP, -(below as i32)), 0));
    }

    /// Lowers the stack pointer by the bytes in `size`, which gets their address. Outgoing arguments stay lowest.
    pub(super) fn allocate(&mut self, size: Reg) {
        let (again, rest) = (self.scratch.assembler.label(), self.scratch.assembler.label());
        let by_step = |form, reg| Instruction::single(form, true, Rm::Reg(reg), PROBE_STEP as i32);
        self.scratch.assembler.bind(again);
        self.probe(0);
        self.put(by_step(Form::CmpImm, size));
        self.scratch.assembler.branch(Cond::BELOW, rest);
        self.put(by_step(Form::SubImm, RSP));
        self.put(by_step(Form::SubImm, size));
        self.scratch.assembler.jump(again);
        self.scratch.assembler.bind(rest);
        self.put(Instruction::new(Form::Sub, true, RSP, Rm::Reg(size)));
        self.put(Instruction::single(Form::AndImm, true, Rm::Reg(RSP), -16));
        self.probe(0);
        self.put(Instruction::new(Form::Lea, true, size, Rm::at(RSP, self.input.frame.spills_at as i32)));
    }

    fn epilogue(&mut self) {
        if self.depth > 0 {
            let saved = &self.input.frame.saved;
            if self.input.frame.is_anchored() {
                self.put(Instruction::new(Form::Mov, true, RSP, Rm::Reg(ANCHOR)));
            }
            self.move_stack_pointer(8 * saved.len() as u32);
            for &reg in saved.iter().rev() {
                self.put(Instruction::single(Form::Pop, false, Rm::Reg(reg), 0));
                self.set_depth(self.depth - 8);
            }
        }
    }

    pub(super) fn ret(&mut self) {
        self.epilogue();
        match (self.input.frame.popped_bytes as u16).to_le_bytes() {
            [0, 0] => self.scratch.assembler.raw(&[0xc3]),
            [low, high] => self.scratch.assembler.raw(&[0xc2, low, high]),
        }
    }

    /// Calls or jumps to the callee of `call`, in its context.
    fn transfer(&mut self, call: Value, direct_opcode: u8, indirect: Form) {
        let site = self.input.func.call_site(call);
        if site.switches_context {
            self.put(Instruction::new(Form::Mov, true, CONTEXT, Rm::Reg(abi::NEXT_CONTEXT)));
        }
        match site.callee {
            Callee::Direct(symbol) => {
                self.scratch.assembler.raw(&[direct_opcode, 0, 0, 0, 0]);
                self.relocate(symbol, PLT32);
            }
            Callee::Indirect => match site.signature.convention {
                Convention::System => self.scratch.assembler.raw(&[0x0f, 0x05]),
                other => self.put(Instruction::single(indirect, false, Rm::Reg(abi::callee_register(other)), 0)),
            },
        }
        self.flags = None;
    }

    pub(super) fn call(&mut self, inst: usize, call: Value) {
        let site = self.input.func.call_site(call);
        self.transfer(call, 0xe8, Form::Call);
        self.site(SiteKind::Call, call);
        let popped = abi::popped_bytes(&site.signature);
        let spills_at = self.input.frame.spills_at - popped;
        let slots: Vec<u32> = self.input.allocation.references_at(inst).map(|slot| spills_at + slot).collect();
        self.scratch.return_address = self.scratch.assembler.mark();
        if !slots.is_empty() {
            self.scratch.stack_maps.push((self.scratch.return_address, slots));
        }
        self.resume(popped, site.switches_context);
    }

    /// Repairs the frame after a call that popped some bytes, and may have changed the context.
    pub(super) fn resume(&mut self, popped: u32, restores_context: bool) {
        let frame = self.input.frame;
        if !frame.is_anchored() {
            self.set_depth(frame.depth() - popped);
        } else if popped > 0 {
            self.put(Instruction::single(Form::SubImm, true, Rm::Reg(RSP), popped as i32));
        }
        self.move_stack_pointer(frame.depth());
        if let Some(offset) = frame.context_at.filter(|_| restores_context) {
            self.put(Instruction::new(Form::Mov, true, CONTEXT, Rm::at(frame.base, offset as i32)));
        }
    }

    pub(super) fn tail_call(&mut self, call: Value) {
        let frame = self.input.frame;
        let argument_bytes = abi::popped_bytes(&self.input.func.call_site(call).signature);
        if argument_bytes == 0 && frame.popped_bytes == 0 {
            self.epilogue();
        } else {
            // The new arguments end where the old ones did. They may cover the saved registers and the return address.
            let (depth, held) = (self.depth as i32, abi::xmm(14));
            let new_return_address = depth + frame.popped_bytes as i32 - argument_bytes as i32;
            for (&reg, slot) in frame.saved.iter().zip(1..).filter(|_| depth > 0) {
                self.put(Instruction::new(Form::Mov, true, reg, Rm::at(RSP, depth - 8 * slot)));
            }
            self.put(Instruction::new(Form::Movsd, false, held, Rm::at(RSP, depth)));
            for offset in (0..argument_bytes as i32).step_by(16).rev() {
                self.put(Instruction::new(Form::Movups, false, SCRATCH, Rm::at(RSP, offset)));
                self.put(Instruction::new(
                    Form::MovupsTo,
                    false,
                    SCRATCH,
                    Rm::at(RSP, new_return_address + 8 + offset),
                ));
            }
            self.put(Instruction::new(Form::MovsdTo, false, held, Rm::at(RSP, new_return_address)));
            self.put(Instruction::new(Form::Lea, true, RSP, Rm::at(RSP, new_return_address)));
            self.set_depth(0);
        }
        self.transfer(call, 0xe9, Form::Jmp);
    }
}
