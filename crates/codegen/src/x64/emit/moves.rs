//! Moves between registers, slots and constants.

use aloop_ir::{Op, Type, Value};

use super::Emitter;
use crate::machine::{Location, Move, Reg, class};
use crate::x64::abi::{CONTEXT, SCRATCH, is_xmm};
use crate::x64::encode::{Instruction, Rm};
use crate::x64::forms::Form;
use crate::x64::inst::length_of;
use crate::x64::platform::PC32;

/// The forms that load and store a type in a vector register. Every slot has at least 8 bytes.
fn vector_forms(ty: Type) -> (Form, Form) {
    match ty {
        Type::F32 => (Form::Movss, Form::MovssTo),
        Type::V128 | Type::V256 | Type::V512 => (Form::Movups, Form::MovupsTo),
        _ => (Form::Movsd, Form::MovsdTo),
    }
}

#[inline]
fn moving(form: Form, ty: Type, reg: Reg, rm: Rm) -> Instruction {
    Instruction { length: length_of(ty), ..Instruction::new(form, ty.bits() == 64, reg, rm) }
}

impl Emitter<'_> {
    /// A location as an operand of the next instruction.
    #[inline]
    pub(super) fn rm(&mut self, location: Location) -> Rm {
        match location {
            Location::Reg(reg) => Rm::Reg(reg),
            Location::Slot(slot) => Rm::at(self.input.frame.base, (self.input.frame.locals.spills_at + slot) as i32),
            Location::Constant(constant) => {
                let (bits, ty) = (self.constant_bits(constant), self.input.func.ty(constant));
                let bits = if ty.is_wide() { bits << 64 | bits } else { bits };
                self.state.data = Some(self.scratch.assembly.constant(bits, ty.bytes().max(16)));
                Rm::Relative
            }
        }
    }

    pub(super) fn step(&mut self, step: &Move) {
        match step.to {
            Location::Reg(to) => self.load(to, step.from, step.ty),
            slot => self.store(slot, step.from, step.ty),
        }
    }

    #[inline]
    pub(super) fn load(&mut self, to: Reg, from: Location, ty: Type) {
        match from {
            Location::Reg(from) if from == to => {}
            Location::Constant(constant) => self.materialize(to, constant),
            _ => {
                let form = match from {
                    _ if !is_xmm(to) => Form::Mov,
                    Location::Reg(_) => Form::Movaps,
                    _ => vector_forms(ty).0,
                };
                let from = self.rm(from);
                self.put(moving(form, ty, to, from));
            }
        }
    }

    fn store(&mut self, slot: Location, from: Location, ty: Type) {
        let slot = self.rm(slot);
        let op = if let Location::Constant(constant) = from { self.input.func[constant].op } else { Op::Param };
        match (from, op) {
            (Location::Reg(reg), _) if class(ty) == 0 => self.put(Instruction::new(Form::MovTo, true, reg, slot)),
            (Location::Reg(reg), _) => self.put(moving(vector_forms(ty).1, ty, reg, slot)),
            (Location::Constant(constant), Op::Const)
                if !ty.is_wide() && i32::try_from(self.constant_bits(constant) as i64).is_ok() =>
            {
                self.put(Instruction::single(Form::MovImmTo, true, slot, self.constant_bits(constant) as i32));
            }
            (Location::Constant(constant), Op::Context | Op::SlotAddress | Op::SymbolAddress) => {
                // An address can only be made in a general register, so one is borrowed.
                let borrowed = Reg(0);
                self.put(Instruction::new(Form::Movq, false, SCRATCH, Rm::Reg(borrowed)));
                self.materialize(borrowed, constant);
                self.put(Instruction::new(Form::MovTo, true, borrowed, slot));
                self.put(Instruction::new(Form::MovqOut, false, SCRATCH, Rm::Reg(borrowed)));
            }
            _ => {
                let ((load, store), from) = (vector_forms(ty), self.rm(from));
                self.put(moving(load, ty, SCRATCH, from));
                self.put(moving(store, ty, SCRATCH, slot));
            }
        }
    }

    fn materialize(&mut self, to: Reg, constant: Value) {
        let (inst, frame) = (self.input.func[constant], self.input.frame);
        let with_itself = |form| Instruction { extra: to, ..Instruction::new(form, false, to, Rm::Reg(to)) };
        let instruction = match inst.op {
            Op::Context => Instruction::new(Form::Mov, true, to, Rm::Reg(CONTEXT)),
            Op::SlotAddress => {
                Instruction::new(Form::Lea, true, to, Rm::at(frame.base, frame.slot_at(inst.slot()) as i32))
            }
            Op::SymbolAddress => {
                self.put(Instruction::new(Form::Lea, true, to, Rm::Relative));
                return self.relocate(inst.symbol(), PC32, -4);
            }
            _ => match self.constant_bits(constant) {
                0 if is_xmm(to) => Instruction { length: length_of(inst.ty), ..with_itself(Form::Xorps) },
                u128::MAX => with_itself(Form::Pcmpeqd),
                _ if is_xmm(to) => moving(vector_forms(inst.ty).0, inst.ty, to, self.rm(Location::Constant(constant))),
                0 if !self.state.flags_are_live => with_itself(Form::Xor),
                bits if u32::try_from(bits).is_ok() => {
                    Instruction::single(Form::MovImm, false, Rm::Reg(to), bits as i32)
                }
                bits if i32::try_from(bits as i64).is_ok() => {
                    Instruction::single(Form::MovImmTo, true, Rm::Reg(to), bits as i32)
                }
                bits => {
                    self.flags = self.flags.filter(|flags| !flags.depends_on(to));
                    self.scratch.assembly.raw(&[0x48 | to.0 >> 3, 0xb8 + (to.0 & 7)]);
                    return self.scratch.assembly.raw(&(bits as u64).to_le_bytes());
                }
            },
        };
        self.put(instruction);
    }
}
