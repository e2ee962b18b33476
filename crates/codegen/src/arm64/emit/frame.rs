//! The frame, and the code that builds and leaves it.
//!
//! From the stack pointer upwards: outgoing arguments, spill slots, the function's own slots, the saved context, the
//! return address, the saved registers, incoming arguments. A small frame without outgoing arguments has the return
//! address and the saved registers lowest, so that the first store makes all of it.

use aloop_ir::{Callee, Convention, Function, Value};
use smallvec::SmallVec;

use super::{Emitter, JUMP_TO_REGISTER};
use crate::arm64::abi::{ANCHOR, CALLEE_SAVED, CONTEXT, CONVENTIONS, LINK, SCRATCH, SP, SUMS, ZERO, is_vector};
use crate::arm64::assembler::JUMP;
use crate::arm64::forms::{Form, N};
use crate::arm64::immediates;
use crate::arm64::inst::{Branch, Cond, Index, Indexing, Transfer, field};
use crate::arm64::platform::{CALL26, JUMP26};
use crate::frame::{Frame, LARGEST_FRAME, Locals, Needs};
use crate::machine::{Reg, RegSet};
use crate::regalloc::Allocation;

/// What the first store of a prologue can lower the stack pointer by, and the last load can raise it by.
const SMALL_FRAME: u64 = 240;
/// A thread's stack may have a guard of just one page, and a callee's first store may skip a small frame.
const PROBE_STEP: u32 = 3584;

pub(super) fn lay_out<'a>(
    func: &Function,
    needs: &'a Needs,
    allocation: &Allocation,
) -> Result<Frame<'a>, &'static str> {
    let base = if needs.allocates { ANCHOR } else { SP };
    let saved = (allocation.written | RegSet::of(&[base])) & CALLEE_SAVED;
    let saved_bytes = (8 * (saved.len() + u32::from(needs.calls))).next_multiple_of(16);
    let mut locals = Locals::new(needs, saved_bytes, allocation.spill_bytes);
    let mut depth = locals.end.next_multiple_of(16);
    let mut saves_depth = depth as u32;
    if needs.outgoing_bytes > 0 || needs.allocates || depth > SMALL_FRAME {
        locals = Locals::new(needs, needs.outgoing_bytes, allocation.spill_bytes);
        (depth, saves_depth) = (locals.end.next_multiple_of(16) + u64::from(saved_bytes), saved_bytes);
    }
    let popped_bytes = CONVENTIONS.popped_bytes(&func.signature);
    if locals.end > LARGEST_FRAME || popped_bytes > u16::MAX.into() {
        return Err("the frame is over 256 MiB, or the arguments are over 64 KiB");
    }
    let saved = saved.iter().zip(u32::from(needs.calls)..).map(|(reg, place)| (reg, saves_depth - 8 * place)).collect();
    Ok(Frame {
        needs,
        saved,
        base,
        depth: depth as u32,
        locals,
        popped_bytes,
        return_depth: needs.calls.then_some(saves_depth),
    })
}

/// One or two registers that one instruction saves, and the depth of the first.
type Group = (Reg, Option<Reg>, u32);

fn groups(frame: &Frame) -> SmallVec<[Group; 10]> {
    let mut saves =
        frame.return_depth.map(|depth| (LINK, depth)).into_iter().chain(frame.saved.iter().copied()).peekable();
    let next = || {
        let (first, depth) = saves.next()?;
        Some((first, saves.next_if(|next| is_vector(next.0) == is_vector(first)).map(|next| next.0), depth))
    };
    std::iter::from_fn(next).collect()
}

impl Emitter<'_> {
    fn move_stack_pointer(&mut self, depth: u32) {
        if depth != self.depth {
            self.add_constant(SP, SP, i64::from(self.depth) - i64::from(depth));
            self.set_depth(depth);
        }
    }

    fn transfer_group(&mut self, (first, second, _): Group, loads: bool, indexing: Indexing, offset: i32) {
        let transfer = Transfer::of_register(first, loads);
        let word = match second {
            Some(second) => transfer.pair(indexing, [first, second], SP, offset),
            None => transfer.near(indexing, first, SP, offset),
        };
        self.put(word.expect("the saved registers are near"));
    }

    pub(super) fn prologue(&mut self) {
        let frame = self.input.frame;
        let (groups, mut stored) = (groups(frame), 0);
        for (index, &group) in groups.iter().enumerate() {
            let (indexing, offset) = if index == 0 { (Indexing::BEFORE, 0) } else { (Indexing::OFFSET, groups[0].2) };
            self.transfer_group(group, false, indexing, offset as i32 - group.2 as i32);
            stored += u8::from(group.0 != LINK) + u8::from(group.1.is_some());
            self.set_frame(groups[0].2, stored);
        }
        let rest = frame.depth - self.depth;
        // A large frame is touched step by step, so that it cannot reach past the stack's guard.
        if rest >= PROBE_STEP {
            let again = self.scratch.assembly.label();
            self.add_constant(SCRATCH, SP, 0);
            self.integer(SUMS[0], (rest / PROBE_STEP).into());
            self.scratch.assembly.bind(again);
            self.add_constant(SCRATCH, SCRATCH, -i64::from(PROBE_STEP));
            self.probe(SCRATCH);
            self.add_constant(SUMS[0], SUMS[0], -1);
            self.scratch.assembly.branch(Branch::if_not_zero(true).of(SUMS[0]), again);
        }
        if frame.is_anchored() {
            self.add_constant(ANCHOR, SP, -i64::from(rest));
        }
        self.move_stack_pointer(frame.depth);
        self.flags = None;
        if let Some(offset) = frame.locals.context_at {
            self.transfer(Transfer::store(8, false), CONTEXT, frame.base, offset as i32, None);
        }
    }

    fn probe(&mut self, address: Reg) {
        self.put(Transfer::load(1, false).at(ZERO, address, 0).expect("it has no offset"));
    }

    /// Lowers the stack pointer by the bytes in `size`, and gives their address. Outgoing arguments stay lowest.
    pub(super) fn allocate(&mut self, address: Reg, size: Reg) {
        let (again, rest, left) = (self.scratch.assembly.label(), self.scratch.assembly.label(), SUMS[0]);
        self.flags = None;
        self.put(Form::Mov.word(true, &[left, size], 0));
        self.scratch.assembly.bind(again);
        self.probe(SP);
        self.put(Form::CmpImm.word(true, &[left], PROBE_STEP));
        self.scratch.assembly.branch(Branch::on(Cond::LOWER), rest);
        self.add_constant(SP, SP, -i64::from(PROBE_STEP));
        self.add_constant(left, left, -i64::from(PROBE_STEP));
        self.scratch.assembly.jump(again);
        self.scratch.assembly.bind(rest);
        self.put(Form::SubExtended.word(true, &[left, SP, left], Index::PLAIN.operand()));
        self.put(Form::AndImm.word(
            true,
            &[SP, left],
            immediates::logical(aloop_ir::Type::I64, -16).expect("it is a run"),
        ));
        self.probe(SP);
        self.add_constant(address, SP, self.input.frame.needs.outgoing_bytes.into());
    }

    fn epilogue(&mut self) {
        if self.depth == 0 {
            return;
        }
        let groups = groups(self.input.frame);
        let saves_depth = groups.first().map_or(0, |group| group.2);
        if self.input.frame.is_anchored() {
            self.add_constant(SP, ANCHOR, 0);
        }
        self.move_stack_pointer(saves_depth);
        for (index, &group) in groups.iter().enumerate().rev() {
            let (indexing, above) = if index == 0 { (Indexing::AFTER, 0) } else { (Indexing::OFFSET, group.2) };
            self.transfer_group(group, true, indexing, (saves_depth - above) as i32);
        }
        self.set_depth(0);
    }

    pub(super) fn ret(&mut self) {
        const RETURN: u32 = 0xd65f_03c0;
        self.epilogue();
        if self.input.frame.popped_bytes > 0 {
            self.add_constant(SP, SP, self.input.frame.popped_bytes.into());
        }
        self.put(RETURN);
    }

    /// Calls or jumps to the callee of `call`, in its context.
    pub(super) fn transfer_control(&mut self, call: Value, returns: bool) {
        const SYSTEM_CALL: u32 = 0xd400_0001;
        let site = self.input.func.call_site(call);
        if site.switches_context {
            self.put(Form::Mov.word(true, &[CONTEXT, CONVENTIONS.next_context], 0));
        }
        match (site.callee, site.signature.convention) {
            (Callee::Direct(symbol), _) => {
                self.put(JUMP | u32::from(returns) << 31);
                self.relocate(symbol, if returns { CALL26 } else { JUMP26 }, 0);
            }
            (Callee::Indirect, Convention::System) => self.put(SYSTEM_CALL),
            (Callee::Indirect, other) => {
                self.put(JUMP_TO_REGISTER | u32::from(returns) << 21 | field(CONVENTIONS.of(other).callee, N));
            }
        }
        self.flags = None;
    }

    pub(super) fn resume(&mut self, popped: u32, restores_context: bool) {
        let frame = self.input.frame;
        if !frame.is_anchored() {
            self.set_depth(frame.depth - popped);
        } else if popped > 0 {
            self.add_constant(SP, SP, -i64::from(popped));
        }
        self.move_stack_pointer(frame.depth);
        if let Some(offset) = frame.locals.context_at.filter(|_| restores_context) {
            self.transfer(Transfer::load(8, false), CONTEXT, frame.base, offset as i32, None);
            self.wrote(CONTEXT);
        }
    }

    pub(super) fn tail_call(&mut self, call: Value) {
        let frame = self.input.frame;
        let argument_bytes = CONVENTIONS.popped_bytes(&self.input.func.call_site(call).signature) as i32;
        if argument_bytes == 0 && frame.popped_bytes == 0 {
            self.epilogue();
        } else {
            // The new arguments end where the old ones did. They may cover the saved registers and the return address.
            let depth = self.depth as i32;
            let new_arguments = depth + frame.popped_bytes as i32 - argument_bytes;
            let saves = frame.return_depth.map(|below| (LINK, below)).into_iter().chain(frame.saved.iter().copied());
            for (reg, below) in saves.filter(|_| depth > 0) {
                self.transfer(Transfer::of_register(reg, true), Reg(reg.0 & 31), SP, depth - below as i32, None);
            }
            for offset in (0..argument_bytes).step_by(16).rev() {
                let held = Reg(crate::arm64::abi::VECTOR_SCRATCH.0 & 31);
                self.transfer(Transfer::load(16, true), held, SP, offset, None);
                self.transfer(Transfer::store(16, true), held, SP, new_arguments + offset, None);
            }
            self.add_constant(SP, SP, new_arguments.into());
            self.set_depth(0);
        }
        self.transfer_control(call, false);
    }
}
