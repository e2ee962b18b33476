//! Writes x86-64 instructions, now that their operands have places.

mod forms;
mod frame;
mod moves;
mod threads;

use aloop_ir::{Function, Symbol, Value};

use super::X64;
use super::abi::{CONTEXT, CONVENTIONS, RSP};
use super::assembler::Filling;
use super::encode::{Instruction, Rm, encode};
use super::forms::{Form, is};
use super::inst::{Cond, Detail};
use super::platform::DWARF_REGISTERS;
use crate::Cpu;
use crate::emission::{self, Assembly, Data, Emit, Label};
use crate::frame::{Base, Frame, Needs};
use crate::machine::{Move, Reg};
use crate::regalloc::Allocation;

type Emitter<'a> = emission::Emitter<'a, X64>;

/// What the flags are known to hold, so that setting them again can be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flags {
    /// The zero and sign flags describe this register, at this width.
    Result(Reg, bool),
    Comparison(Instruction),
}

impl Flags {
    #[inline]
    fn depends_on(self, reg: Reg) -> bool {
        match self {
            Self::Result(described, _) => described == reg,
            Self::Comparison(comparison) => comparison.reg == reg || comparison.rm == Rm::Reg(reg),
        }
    }
}

#[derive(Default)]
pub struct State {
    /// Whether the current instruction reads flags that were set before its moves.
    flags_are_live: bool,
    /// What the next instruction's relative operand refers to.
    data: Option<Data>,
}

impl Emitter<'_> {
    #[inline]
    fn put(&mut self, instruction: Instruction) {
        if let Some(flags) = self.flags {
            let encoding = instruction.form.encoding();
            // Any register that it names may be the one that it writes, unless it only stores.
            let named =
                [instruction.reg, instruction.extra, if let Rm::Reg(reg) = instruction.rm { reg } else { Reg::NONE }];
            let may_write = encoding.shape != super::forms::Shape::Pair
                && named.iter().any(|&reg| reg != Reg::NONE && flags.depends_on(reg));
            if encoding.is(is::FLAGGING) || may_write {
                self.flags = None;
            }
        }
        let assembly = &mut self.scratch.assembly;
        let immediate_bytes = encode(&mut assembly.bytes, &instruction, self.input.cpu >= Cpu::X86_64V3);
        if let Some(data) = self.state.data.take() {
            assembly.references.push((assembly.mark(), immediate_bytes as u8, data));
        }
    }
}

impl Emit for X64 {
    type Filling = Filling;
    type Flags = Flags;
    type State = State;

    /// Jumps reach twice as far.
    const LARGEST_FUNCTION: usize = 1 << 30;

    fn frame<'a>(func: &Function, needs: &'a Needs, allocation: &Allocation) -> Result<Frame<'a>, &'static str> {
        frame::lay_out(func, needs, allocation)
    }

    fn dwarf_number(reg: Reg) -> u16 {
        DWARF_REGISTERS[reg.index()]
    }

    fn address_base(detail: &Detail) -> Base {
        detail.address.base
    }

    fn check_stack(emitter: &mut Emitter, limit_offset: u8, bytes: u32, short: Label) {
        let lowest = if bytes == 0 { RSP } else { CONVENTIONS.internal.callee };
        if bytes > 0 {
            emitter.put(Instruction::new(Form::Lea, true, lowest, Rm::at(RSP, -(bytes as i32))));
        }
        emitter.put(Instruction::new(Form::Cmp, true, lowest, Rm::at(CONTEXT, limit_offset.into())));
        emitter.scratch.assembly.branch(Cond::BELOW_OR_EQUAL, short);
    }

    fn call_stack_handler(emitter: &mut Emitter, handler: Symbol) {
        emitter.scratch.assembly.raw(&[0xe8, 0, 0, 0, 0]);
        emitter.relocate(handler, super::platform::PLT32, -4);
    }

    fn prologue(emitter: &mut Emitter) {
        emitter.prologue();
    }

    #[inline]
    fn step(emitter: &mut Emitter, step: &Move, before: Option<&Detail>) {
        emitter.state.flags_are_live = before.is_some_and(Detail::reads_flags);
        emitter.step(step);
    }

    #[inline]
    fn instruction(emitter: &mut Emitter, inst: usize) {
        emitter.instruction(inst);
    }

    fn call(emitter: &mut Emitter, call: Value) {
        emitter.transfer(call, 0xe8, Form::Call);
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
        const UNDEFINED_INSTRUCTION: [u8; 2] = [0x0f, 0x0b];
        emitter.scratch.assembly.raw(&UNDEFINED_INSTRUCTION);
    }

    fn jump(assembly: &mut Assembly<Filling>, target: Label) {
        assembly.jump(target);
    }

    fn branch(emitter: &mut Emitter, inst: usize, wanted: bool, target: Label, otherwise: Label) {
        let (cond, assembly) = (emitter.input.details[inst].cond, &mut emitter.scratch.assembly);
        let mut cond = if wanted { cond } else { cond.inverse() };
        if cond == Cond::FLOAT_EQUAL || cond == Cond::FLOAT_NOT_EQUAL {
            let is_equality = cond == Cond::FLOAT_EQUAL;
            assembly.branch(Cond::UNORDERED, if is_equality { otherwise } else { target });
            cond = if is_equality { Cond::EQUAL } else { Cond::NOT_EQUAL };
        }
        assembly.branch(cond, target);
    }

    fn switch(emitter: &mut Emitter, inst: usize, table: Data, cases: usize, default: Label) {
        let [index, base, target] = [0, 1, 2].map(|slot| emitter.input.code.operands(inst)[slot].reg);
        let is_bounded = emitter.input.details[inst].immediate != 0;
        if !is_bounded {
            emitter.put(Instruction::single(Form::CmpImm, false, Rm::Reg(index), cases as i32));
            emitter.scratch.assembly.branch(Cond::ABOVE_OR_EQUAL, default);
        }
        emitter.state.data = Some(table);
        emitter.put(Instruction::new(Form::Lea, true, base, Rm::Relative));
        emitter.put(Instruction::new(
            Form::Movsxd,
            true,
            target,
            Rm::Memory { base, index, shift: 2, displacement: 0 },
        ));
        emitter.put(Instruction::new(Form::Add, true, target, Rm::Reg(base)));
        emitter.put(Instruction::single(Form::Jmp, false, Rm::Reg(target), 0));
    }

    fn align_loop(assembly: &mut Assembly<Filling>, end: Label) {
        assembly.align_loop(end);
    }

    fn finish(assembly: &mut Assembly<Filling>, optimize: bool) -> (Vec<u8>, u32) {
        assembly.finish(if optimize { 3 } else { 1 })
    }
}
