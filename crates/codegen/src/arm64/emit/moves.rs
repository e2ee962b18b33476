//! Moves between registers, slots and constants. None changes the flags.

use aloop_ir::{Op, Type, Value};

use super::Emitter;
use crate::arm64::abi::{CONTEXT, SCRATCH, SUMS, VECTOR_SCRATCH, ZERO, is_vector};
use crate::arm64::assembler::Filling;
use crate::arm64::forms::{D, Form};
use crate::arm64::immediates;
use crate::arm64::inst::{Index, Transfer, field};
use crate::arm64::platform::{ADD_ABS_LO12_NC, ADR_PREL_PG_HI21};
use crate::machine::{Location, Move, Reg, class};

pub(super) const ADRP: u32 = 0x9000_0000;

impl Emitter<'_> {
    pub(super) fn step(&mut self, step: &Move) {
        let slot = match step.to {
            Location::Reg(to) => return self.load(to, step.from, step.ty),
            Location::Slot(slot) => slot,
            Location::Constant(_) => unreachable!("nothing moves to a constant"),
        };
        let is_zero = |constant: Value| self.input.func[constant].op == Op::Const && self.constant_bits(constant) == 0;
        let from = match step.from {
            Location::Reg(from) => from,
            Location::Constant(constant) if is_zero(constant) => ZERO,
            Location::Constant(_) if class(step.ty) == 0 => {
                // The store may need the scratch register, and the other one for sums.
                self.flags = self.flags.map(|known| super::Known { sums: [0; 2], latest: 0, ..known });
                self.load(SUMS[0], step.from, step.ty);
                SUMS[0]
            }
            _ => {
                self.load(VECTOR_SCRATCH, step.from, step.ty);
                VECTOR_SCRATCH
            }
        };
        self.transfer_slot(Transfer::store(step.ty.bytes().max(8), is_vector(from)), from, slot);
    }

    /// Every slot has at least 8 bytes.
    fn transfer_slot(&mut self, transfer: Transfer, reg: Reg, slot: u32) {
        let frame = self.input.frame;
        self.transfer(transfer, Reg(reg.0 & 31), frame.base, (frame.locals.spills_at + slot) as i32, None);
    }

    pub(super) fn load(&mut self, to: Reg, from: Location, ty: Type) {
        match from {
            Location::Reg(from) if from == to => return,
            Location::Reg(from) if is_vector(to) => self.put(Form::VOrr.word(false, &[to, from, from], 0)),
            Location::Reg(from) => self.put(Form::Mov.word(true, &[to, from], 0)),
            Location::Slot(slot) => self.transfer_slot(Transfer::load(ty.bytes().max(8), is_vector(to)), to, slot),
            Location::Constant(constant) => self.materialize(to, constant),
        }
        self.wrote(to);
    }

    pub(super) fn integer(&mut self, to: Reg, bits: u64) {
        immediates::integer(bits).into_iter().for_each(|word| self.put(word | field(to, D)));
    }

    /// Either register may be the stack pointer. Only the last instruction writes `to`.
    pub(super) fn add_constant(&mut self, to: Reg, mut from: Reg, number: i64) {
        let (form, mut size) = (if number < 0 { Form::SubImm } else { Form::AddImm }, number.abs());
        if size >= 1 << 24 {
            self.integer(SCRATCH, number as u64);
            return self.put(Form::AddExtended.word(true, &[to, from, SCRATCH], Index::PLAIN.operand()));
        } else if immediates::arithmetic(size).is_none() {
            self.put(form.word(true, &[SCRATCH, from], size as u32 & 0xfff));
            (from, size) = (SCRATCH, size & !0xfff);
        }
        self.put(form.word(true, &[to, from], immediates::arithmetic(size).expect("one part is left")));
    }

    fn materialize(&mut self, to: Reg, constant: Value) {
        let (inst, frame) = (self.input.func[constant], self.input.frame);
        match inst.op {
            Op::Context => self.put(Form::Mov.word(true, &[to, CONTEXT], 0)),
            Op::SlotAddress => self.add_constant(to, frame.base, frame.slot_at(inst.slot()).into()),
            Op::SymbolAddress => {
                self.put(ADRP | field(to, D));
                self.relocate(inst.symbol(), ADR_PREL_PG_HI21, 0);
                self.put(Form::AddImm.word(true, &[to, to], 0));
                self.relocate(inst.symbol(), ADD_ABS_LO12_NC, 0);
            }
            _ if !is_vector(to) => self.integer(to, self.constant_bits(constant) as u64),
            _ => {
                let (bits, bytes) = (self.constant_bits(constant), inst.ty.bytes());
                let repeated = (0..16 / bytes).fold(0, |all, lane| all | bits << (8 * bytes * lane));
                let float =
                    || immediates::float(inst.ty, bits as u64).map(|it| Form::FmovImm.blank(bytes == 8, it << 13));
                match immediates::vector(repeated).or_else(|| (bytes < 16).then(float)?) {
                    Some(word) => self.put(word | field(to, D)),
                    None => {
                        let data = self.scratch.assembly.constant(bits, bytes);
                        self.scratch.assembly.refer(Filling::Literal(data, to, bytes as u8));
                    }
                }
            }
        }
    }
}
