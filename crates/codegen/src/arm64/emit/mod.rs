//! Writes arm64 instructions, now that their operands have places.

mod access;
mod frame;
mod moves;
mod threads;

use aloop_ir::{Function, Symbol, Value};

use super::abi::{CONTEXT, SCRATCH, SP, SUMS, is_vector};
use super::assembler::{self, Filling};
use super::forms::{D, Form, M, N, TIED};
use super::inst::{Action, Branch, Cond, Detail, Extension, Index, Transfer, field, named};
use super::{Arm64, immediates};
use crate::emission::{self, Assembly, Data, Emit, Label};
use crate::frame::{Base, Frame, Needs};
use crate::machine::{Move, Reg};
use crate::regalloc::Allocation;

type Emitter<'a> = emission::Emitter<'a, Arm64>;

const JUMP_TO_REGISTER: u32 = 0xd61f_0000;

/// The instructions whose results are still in the flags and in the registers for sums; zero for none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Known {
    comparison: u32,
    sums: [u32; 2],
    /// Which sum was used last.
    latest: usize,
}

impl Emitter<'_> {
    #[inline]
    fn put(&mut self, word: u32) {
        self.scratch.assembly.word(word);
    }

    #[inline]
    fn known(&mut self) -> &mut Known {
        self.flags.get_or_insert_default()
    }

    /// Forgets what was computed from a register. An immediate that looks like its number is forgotten too.
    #[inline]
    fn wrote(&mut self, reg: Reg) {
        let Some(known) = &mut self.flags else { return };
        let forget = |word: &mut u32| {
            if [N, M].iter().any(|&at| named(*word, at).0 == reg.0 & 31) {
                *word = 0;
            }
        };
        forget(&mut known.comparison);
        if !is_vector(reg) {
            known.sums.iter_mut().for_each(forget);
        }
    }

    /// An instruction's word with its registers. A tied input is first moved to the result's.
    #[inline]
    fn complete(&mut self, inst: usize) -> u32 {
        let (detail, operands) = (&self.input.details[inst], self.input.code.operands(inst));
        let mut word = detail.word;
        for (operand, &at) in operands.iter().zip(&detail.fields) {
            if at == TIED {
                self.load(operands[0].reg, self.location(operand), self.input.code.vregs[operand.vreg].ty);
            } else {
                word |= field(operand.reg, at);
            }
        }
        word
    }

    fn instruction(&mut self, inst: usize) {
        let (detail, operands) = (&self.input.details[inst], self.input.code.operands(inst));
        if let (Action::Common(_), [to, from]) = (detail.action, operands) {
            return self.load(to.reg, self.location(from), self.input.code.vregs[from.vreg].ty);
        }
        let word = self.complete(inst);
        match detail.action {
            Action::Compare if std::mem::replace(&mut self.known().comparison, word) == word => {}
            Action::Compute | Action::Compare => self.put(word),
            Action::CompareAgain => {
                self.known().comparison = 0;
                self.put(word);
            }
            Action::Access => self.access(inst, word),
            Action::Locate => {
                let (base, offset) = self.origin_of(detail.address.base, Reg::NONE);
                self.add_constant(named(word, D), base, offset.into());
            }
            Action::Atomic => self.atomic(self.input.func[detail.origin], word),
            Action::StackAllocate => self.allocate(named(word, D), named(word, N)),
            Action::ThreadAddress => self.thread_address(named(word, D), self.input.func[detail.origin].symbol()),
            Action::TrapIf => {
                let stub = self.trap_stub(inst, detail.trap.expect("it has a code"));
                self.scratch.assembly.branch(Branch(word), stub);
            }
            Action::Branch | Action::Switch | Action::Common(_) => unreachable!("it ends a block or is a call"),
        }
        if let Some(result) = operands.first().filter(|operand| !operand.is_use()) {
            self.wrote(result.reg);
        }
    }
}

impl Emit for Arm64 {
    type Filling = Filling;
    type Flags = Known;
    type State = Option<access::LastAccess>;

    const LARGEST_FUNCTION: usize = assembler::LARGEST_FUNCTION;

    fn frame<'a>(func: &Function, needs: &'a Needs, allocation: &Allocation) -> Result<Frame<'a>, &'static str> {
        frame::lay_out(func, needs, allocation)
    }

    fn dwarf_number(reg: Reg) -> u16 {
        u16::from(reg.0) + if is_vector(reg) { 32 } else { 0 }
    }

    fn address_base(detail: &Detail) -> Base {
        detail.address.base
    }

    fn check_stack(emitter: &mut Emitter, limit_offset: u8, bytes: u32, short: Label) {
        emitter.add_constant(SUMS[0], SP, -i64::from(bytes));
        emitter.put(Transfer::load(8, false).at(SCRATCH, CONTEXT, limit_offset.into()).expect("it is near"));
        emitter.put(Form::Cmp.word(true, &[SUMS[0], SCRATCH], 0));
        emitter.scratch.assembly.branch(Branch::on(Cond::LOWER_OR_SAME), short);
    }

    fn call_stack_handler(emitter: &mut Emitter, handler: Symbol) {
        const PUSH_LINK: u32 = 0xf81f_0ffe;
        const POP_LINK: u32 = 0xf841_07fe;
        emitter.put(PUSH_LINK);
        emitter.put(assembler::JUMP | 1 << 31);
        emitter.relocate(handler, super::platform::CALL26, 0);
        emitter.put(POP_LINK);
    }

    fn prologue(emitter: &mut Emitter) {
        emitter.prologue();
    }

    #[inline]
    fn step(emitter: &mut Emitter, step: &Move, _: Option<&Detail>) {
        emitter.step(step);
    }

    #[inline]
    fn instruction(emitter: &mut Emitter, inst: usize) {
        emitter.instruction(inst);
    }

    fn call(emitter: &mut Emitter, call: Value) {
        emitter.transfer_control(call, true);
    }

    fn resume(emitter: &mut Emitter, popped: u32, restores_context: bool) {
        emitter.resume(popped, restores_context);
    }

    fn tail_call(emitter: &mut Emitter, call: Value) {
        emitter.tail_call(call);
    }

    fn ret(emitter: &mut Emitter) {
        emitter.ret();
    }

    fn trap(emitter: &mut Emitter) {
        const UNDEFINED_INSTRUCTION: u32 = 0;
        emitter.put(UNDEFINED_INSTRUCTION);
    }

    fn jump(assembly: &mut Assembly<Filling>, target: Label) {
        assembly.jump(target);
    }

    fn branch(emitter: &mut Emitter, inst: usize, wanted: bool, target: Label, _: Label) {
        let branch = Branch(emitter.complete(inst));
        emitter.scratch.assembly.branch(if wanted { branch } else { branch.inverse() }, target);
        if emitter.may_have_copies {
            let comparison = if branch.reads_flags() { emitter.known().comparison } else { 0 };
            *emitter.known() = Known { comparison, ..Known::default() };
        }
    }

    fn switch(emitter: &mut Emitter, inst: usize, table: Data, cases: usize, default: Label) {
        let (index, is_bounded) = (emitter.input.code.operands(inst)[0].reg, emitter.input.details[inst].word != 0);
        if !is_bounded {
            let comparison = immediates::arithmetic(cases as i64).map(|it| Form::CmpImm.word(false, &[index], it));
            let comparison = comparison.unwrap_or_else(|| {
                emitter.integer(SCRATCH, cases as u64);
                Form::Cmp.word(false, &[index, SCRATCH], 0)
            });
            emitter.put(comparison);
            emitter.scratch.assembly.branch(Branch::on(Cond::HIGHER_OR_SAME), default);
        }
        emitter.scratch.assembly.refer(Filling::Address(table));
        let entry = Transfer::of_load(aloop_ir::Op::Load32S, aloop_ir::Type::I64);
        let entry = entry.indexed(Index { extension: Extension::Word, shift: 2 });
        emitter.put(entry | field(SUMS[0], D) | field(SCRATCH, N) | field(index, M));
        emitter.put(Form::Add.word(true, &[SCRATCH, SCRATCH, SUMS[0]], 0));
        emitter.put(JUMP_TO_REGISTER | field(SCRATCH, N));
    }

    fn finish(assembly: &mut Assembly<Filling>, optimize: bool) -> (Vec<u8>, u32) {
        assembly.settle(if optimize { 3 } else { 1 })
    }
}
