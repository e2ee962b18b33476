//! The frame, and the code that builds and leaves it.
//!
//! From the stack pointer upwards: outgoing arguments, spill slots, the function's own slots, the saved context, the
//! saved registers, the return address, incoming arguments.

use aloop_ir::{Callee, Convention, Function, Value};
use smallvec::SmallVec;

use super::Emitter;
use crate::frame::{Frame, LARGEST_FRAME, Locals, Needs};
use crate::machine::{Reg, RegSet};
use crate::regalloc::Allocation;
use crate::x64::abi::{self, ANCHOR, CALLEE_SAVED, CONTEXT, CONVENTIONS, RSP, SCRATCH};
use crate::x64::encode::{Instruction, Rm};
use crate::x64::forms::Form;
use crate::x64::inst::Cond;
use crate::x64::platform::PLT32;

/// A thread's stack may have a guard of just one page.
const PROBE_STEP: u32 = 4096;

pub(super) fn lay_out<'a>(
    func: &Function,
    needs: &'a Needs,
    allocation: &Allocation,
) -> Result<Frame<'a>, &'static str> {
    let base = if needs.allocates { ANCHOR } else { RSP };
    let saved = (allocation.written | RegSet::of(&[base])) & CALLEE_SAVED;
    let locals = Locals::new(needs, needs.outgoing_bytes, allocation.spill_bytes);
    let mut depth = locals.end + 8 * u64::from(saved.len());
    // Calls and vector slots need the stack pointer aligned to 16.
    if (needs.calls || locals.end > 0) && depth.is_multiple_of(16) {
        depth += 8;
    }
    let popped_bytes = CONVENTIONS.popped_bytes(&func.signature);
    if locals.end > LARGEST_FRAME || popped_bytes > u16::MAX.into() {
        return Err("the frame is over 256 MiB, or the arguments are over 64 KiB");
    }
    let saved: SmallVec<_> = saved.iter().zip((8..).step_by(8)).collect();
    Ok(Frame { needs, saved, base, depth: depth as u32, locals, popped_bytes, return_depth: Some(0) })
}

impl Emitter<'_> {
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
        let size = frame.depth - 8 * frame.saved.len() as u32;
        for &(reg, _) in &frame.saved {
            self.put(Instruction::single(Form::Push, false, Rm::Reg(reg), 0));
            self.set_depth(self.depth + 8);
        }
        // A large frame is touched step by step, so that it cannot reach past the stack's guard.
        (1..=size / PROBE_STEP).for_each(|step| self.probe(step * PROBE_STEP));
        if frame.is_anchored() {
            self.put(Instruction::new(Form::Lea, true, ANCHOR, Rm::at(RSP, -(size as i32))));
        }
        self.move_stack_pointer(frame.depth);
        if let Some(offset) = frame.locals.context_at {
            self.put(Instruction::new(Form::MovTo, true, CONTEXT, Rm::at(frame.base, offset as i32)));
        }
    }

    fn probe(&mut self, below: u32) {
        self.put(Instruction::single(Form::TestByteImm, false, Rm::at(RSP, -(below as i32)), 0));
    }

    /// Lowers the stack pointer by the bytes in `size`, which gets their address. Outgoing arguments stay lowest.
    pub(super) fn allocate(&mut self, size: Reg) {
        let (again, rest) = (self.scratch.assembly.label(), self.scratch.assembly.label());
        let by_step = |form, reg| Instruction::single(form, true, Rm::Reg(reg), PROBE_STEP as i32);
        self.scratch.assembly.bind(again);
        self.probe(0);
        self.put(by_step(Form::CmpImm, size));
        self.scratch.assembly.branch(Cond::BELOW, rest);
        self.put(by_step(Form::SubImm, RSP));
        self.put(by_step(Form::SubImm, size));
        self.scratch.assembly.jump(again);
        self.scratch.assembly.bind(rest);
        self.put(Instruction::new(Form::Sub, true, RSP, Rm::Reg(size)));
        self.put(Instruction::single(Form::AndImm, true, Rm::Reg(RSP), -16));
        self.probe(0);
        self.put(Instruction::new(Form::Lea, true, size, Rm::at(RSP, self.input.frame.needs.outgoing_bytes as i32)));
    }

    fn epilogue(&mut self) {
        if self.depth > 0 {
            let saved = &self.input.frame.saved;
            if self.input.frame.is_anchored() {
                self.put(Instruction::new(Form::Mov, true, RSP, Rm::Reg(ANCHOR)));
            }
            self.move_stack_pointer(8 * saved.len() as u32);
            for &(reg, _) in saved.iter().rev() {
                self.put(Instruction::single(Form::Pop, false, Rm::Reg(reg), 0));
                self.set_depth(self.depth - 8);
            }
        }
    }

    /// Other code may use the encodings of before AVX, which are slow while a register's upper part is in use.
    fn clear_upper_parts(&mut self) {
        if self.input.frame.needs.has_wide_vectors {
            self.scratch.assembly.raw(&[0xc5, 0xf8, 0x77]);
        }
    }

    pub(super) fn ret(&mut self) {
        self.clear_upper_parts();
        self.epilogue();
        match (self.input.frame.popped_bytes as u16).to_le_bytes() {
            [0, 0] => self.scratch.assembly.raw(&[0xc3]),
            [low, high] => self.scratch.assembly.raw(&[0xc2, low, high]),
        }
    }

    /// Calls or jumps to the callee of `call`, in its context.
    pub(super) fn transfer(&mut self, call: Value, direct_opcode: u8, indirect: Form) {
        let site = self.input.func.call_site(call);
        self.clear_upper_parts();
        if site.switches_context {
            self.put(Instruction::new(Form::Mov, true, CONTEXT, Rm::Reg(CONVENTIONS.next_context)));
        }
        match site.callee {
            Callee::Direct(symbol) => {
                self.scratch.assembly.raw(&[direct_opcode, 0, 0, 0, 0]);
                self.relocate(symbol, PLT32, -4);
            }
            Callee::Indirect => match site.signature.convention {
                Convention::System => self.scratch.assembly.raw(&[0x0f, 0x05]),
                other => self.put(Instruction::single(indirect, false, Rm::Reg(CONVENTIONS.of(other).callee), 0)),
            },
        }
        self.flags = None;
    }

    pub(super) fn resume(&mut self, popped: u32, restores_context: bool) {
        let frame = self.input.frame;
        if !frame.is_anchored() {
            self.set_depth(frame.depth - popped);
        } else if popped > 0 {
            self.put(Instruction::single(Form::SubImm, true, Rm::Reg(RSP), popped as i32));
        }
        self.move_stack_pointer(frame.depth);
        if let Some(offset) = frame.locals.context_at.filter(|_| restores_context) {
            self.put(Instruction::new(Form::Mov, true, CONTEXT, Rm::at(frame.base, offset as i32)));
        }
    }

    pub(super) fn tail_call(&mut self, call: Value) {
        let frame = self.input.frame;
        let argument_bytes = CONVENTIONS.popped_bytes(&self.input.func.call_site(call).signature);
        if argument_bytes == 0 && frame.popped_bytes == 0 {
            self.epilogue();
        } else {
            // The new arguments end where the old ones did. They may cover the saved registers and the return address.
            let (depth, held) = (self.depth as i32, abi::xmm(14));
            let new_return_address = depth + frame.popped_bytes as i32 - argument_bytes as i32;
            for &(reg, below) in frame.saved.iter().filter(|_| depth > 0) {
                self.put(Instruction::new(Form::Mov, true, reg, Rm::at(RSP, depth - below as i32)));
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
