//! Atomic operations and thread-local addresses.

use aloop_ir::{Inst, Lane, Op, Symbol};

use super::Emitter;
use crate::machine::{Operand, Reg};
use crate::x64::abi::{RAX, RDX, RSP};
use crate::x64::encode::{Instruction, Rm};
use crate::x64::forms::Form;
use crate::x64::inst::Cond;
use crate::x64::platform::GOTTPOFF;

const LOCK: [u8; 1] = [0xf0];
const THREAD_SEGMENT: [u8; 1] = [0x64];

/// For a byte, a word, and anything wider.
type Sizes = [Form; 3];
const LOAD: Sizes = [Form::MovzxByte, Form::MovzxWord, Form::Mov];
const EXCHANGE: Sizes = [Form::XchgByteTo, Form::XchgWordTo, Form::XchgTo];
const ADD: Sizes = [Form::XaddByteTo, Form::XaddWordTo, Form::XaddTo];
const REPLACE: Sizes = [Form::CmpxchgByteTo, Form::CmpxchgWordTo, Form::CmpxchgTo];

impl Emitter<'_> {
    fn locked(&mut self, instruction: Instruction) {
        self.scratch.assembly.raw(&LOCK);
        self.put(instruction);
    }

    /// Every write is locked, so a plain load is sequentially consistent.
    pub(super) fn atomic(&mut self, inst: Inst, inputs: &[Operand]) {
        self.flags = None;
        let (Some(address), Some(value)) = (inputs.first(), inputs.last()) else {
            return self.locked(Instruction::single(Form::OrImmTo, false, Rm::at(RSP, 0), 0));
        };
        let (memory, wide) = (Rm::at(address.reg, 0), inst.lane() == Lane::I64);
        let sized = |forms: Sizes, reg, rm| Instruction::new(forms[(inst.lane() as usize).min(2)], wide, reg, rm);
        match inst.op {
            Op::AtomicLoad => return self.put(sized(LOAD, RAX, memory)),
            Op::AtomicCas => self.locked(sized(REPLACE, value.reg, memory)),
            Op::AtomicStore | Op::AtomicSwap | Op::AtomicAdd => {
                self.put(Instruction::new(Form::Mov, wide, RAX, Rm::Reg(value.reg)));
                self.locked(sized(if inst.op == Op::AtomicAdd { ADD } else { EXCHANGE }, RAX, memory));
            }
            op => {
                let form = match op {
                    Op::AtomicAnd => Form::And,
                    Op::AtomicOr => Form::Or,
                    _ => Form::Xor,
                };
                let again = self.scratch.assembly.label();
                self.put(sized(LOAD, RAX, memory));
                self.scratch.assembly.bind(again);
                self.put(Instruction::new(Form::Mov, wide, RDX, Rm::Reg(RAX)));
                self.put(Instruction::new(form, wide, RDX, Rm::Reg(value.reg)));
                self.locked(sized(REPLACE, RDX, memory));
                self.scratch.assembly.branch(Cond::NOT_EQUAL, again);
            }
        }
        if inst.op != Op::AtomicStore && inst.lane() < Lane::I32 {
            self.put(sized(LOAD, RAX, Rm::Reg(RAX)));
        }
    }

    /// Linkers know this pair of instructions, and shorten it in an executable.
    pub(super) fn thread_address(&mut self, result: Reg, symbol: Symbol) {
        self.scratch.assembly.raw(&THREAD_SEGMENT);
        self.put(Instruction::new(Form::Mov, true, result, Rm::at(Reg::NONE, 0)));
        self.put(Instruction::new(Form::Add, true, result, Rm::Relative));
        self.relocate(symbol, GOTTPOFF, -4);
    }
}
