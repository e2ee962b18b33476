//! From a form and its inputs to a machine instruction: immediates, memory operands and the roles of registers.

use aloop_ir::{Type, Value};

use super::address::Memory;
use super::{Host, Input};
use crate::machine::{Operand, Place, Role, VReg, class};
use crate::x64::forms::{Encoding, Form, Immediate, Shape, Yields, is};
use crate::x64::inst::{Action, Detail};

/// A form's last input.
#[derive(Clone, Copy)]
pub(super) enum Last {
    Input(Input),
    Memory(Memory),
}

impl Host<'_> {
    #[inline]
    pub(super) fn detail(&self, action: Action) -> Detail {
        Detail::new(action, self.root)
    }

    /// The load that makes an input, if it reads exactly `bytes` and may be delayed until now.
    #[inline]
    pub(super) fn foldable(&self, input: Input, bytes: u32) -> Option<Value> {
        let Input::Value(value) = input else { return None };
        // Without AVX, a whole vector can be an operand only if it is aligned.
        let folds = self.out.can_fold(self.func, value) && self.func.access_bytes(value) == bytes;
        (folds && (bytes < 16 || self.v3() != 0)).then_some(value)
    }

    /// The size of a load that can become an operand; zero for any other value.
    pub(super) fn load_bytes(&self, value: Value) -> i64 {
        if self.out.can_fold(self.func, value) { self.func.access_bytes(value).into() } else { 0 }
    }

    #[inline]
    pub(super) fn fold(&mut self, load: Value) -> Memory {
        self.out.mark_folded(load);
        self.memory_of(load)
    }

    /// Selects a form. Its immediate, if it has one, is the last of `inputs`.
    pub(super) fn emit(&mut self, form: Form, inputs: &[Input]) -> Input {
        let wide = self.type_of(inputs[0]).bits() == 64;
        self.emit_with(Detail { form, wide, ..self.detail(Action::Form) }, inputs)
    }

    pub(super) fn emit_with(&mut self, mut detail: Detail, inputs: &[Input]) -> Input {
        let encoding = detail.form.encoding();
        let count = encoding.shape.inputs();
        let (mut first, mut last) = (inputs[0], inputs[count - 1]);
        if encoding.immediate != Immediate::None {
            detail.immediate = self.constant(inputs[count]).expect("the rules were checked against the forms") as i32;
        }
        let bytes = memory_bytes(encoding, detail.wide, detail.length);
        if encoding.is(is::COMMUTING) {
            let is_constant = |input| self.inst_of(input).is_some_and(|inst| inst.op.is_constant());
            if is_constant(first) || self.foldable(first, bytes).is_some() && !is_constant(last) {
                (first, last) = (last, first);
            }
        }
        if let Some((form, immediate)) = detail.form.with_constant().zip(self.small_constant(last)) {
            return self.emit_with(Detail { form, ..detail }, &[first, Input::Immediate(immediate.into())]);
        }
        let reads_memory = !encoding.is(is::DIRECT) && !matches!(encoding.shape, Shape::InPlace | Shape::Extract);
        let last = match self.foldable(last, bytes).filter(|_| reads_memory) {
            Some(load) => Last::Memory(self.fold(load)),
            None => Last::Input(last),
        };
        match count {
            1 => self.assemble(detail, &[], last),
            2 => self.assemble(detail, &[first], last),
            _ => self.assemble(detail, &inputs[..2], last),
        }
    }

    /// Pushes a form with its operands, and returns its result.
    pub(super) fn assemble(&mut self, mut detail: Detail, leading: &[Input], last: Last) -> Input {
        let encoding = detail.form.encoding();
        let shape = encoding.shape;
        let wide = encoding.is(is::WIDE) || detail.wide && encoding.is(is::SIZED);
        let three_operands = encoding.is(is::VEX) || encoding.is(is::SSE) && self.v3() != 0;
        let overwrites =
            shape == Shape::Accumulate || matches!(shape, Shape::Binary | Shape::InPlace) && !three_operands;
        let first = self.out.code.operands.len();
        let has_result = !matches!(shape, Shape::Pair | Shape::Single);
        if has_result {
            self.operand(Operand::new(VReg::NONE, Role::Def, Place::Register));
        }
        let register = |host: &mut Self, input| if wide { host.register(input) } else { host.low_register(input) };
        let mut overwritten = VReg::NONE;
        // The result is written before the other inputs are read, unless one of them is what it overwrites.
        let role = |vreg, overwritten| {
            if overwritten == VReg::NONE || vreg == overwritten { Role::Use } else { Role::LateUse }
        };
        for (index, &input) in leading.iter().enumerate() {
            let vreg = register(self, input);
            let tied = overwrites && index == 0;
            let place = if tied { Place::Anywhere } else { Place::Register };
            self.operand(Operand { tied, ..Operand::new(vreg, role(vreg, overwritten), place) });
            overwritten = if tied { vreg } else { overwritten };
        }
        match last {
            Last::Memory(memory) => {
                for vreg in [memory.base, memory.index].into_iter().filter_map(VReg::some) {
                    let tied = detail.form == Form::Lea && vreg == memory.base && memory.index == VReg::NONE;
                    self.operand(Operand { tied, ..Operand::new(vreg, role(vreg, overwritten), Place::Register) });
                }
                (detail.address, detail.trap, detail.origin) = (memory.address, memory.trap, memory.origin);
            }
            Last::Input(input) => {
                let vreg = register(self, input);
                let data = self.out.code.vregs[vreg];
                let moved_first = overwrites && leading.is_empty();
                let fits_home = |ty: Type| memory_bytes(encoding, wide, detail.length) <= ty.bytes().max(8);
                let may_stay_home = !encoding.is(is::DIRECT)
                    && shape != Shape::Extract
                    && fits_home(data.ty)
                    && (data.constant.is_none() || class(data.ty) == 1);
                let place = if moved_first || may_stay_home { Place::Anywhere } else { Place::Register };
                // After a swap, it is the other input that may be read from its home.
                let swaps = overwrites
                    && shape == Shape::Binary
                    && (encoding.is(is::COMMUTING) || detail.form == Form::Cmov)
                    && fits_home(self.out.code.vregs[overwritten].ty)
                    // An address has no home in memory.
                    && self.out.code.vregs[overwritten].constant.is_none_or(|it| self.func.constant_value(it).is_some());
                if three_operands && encoding.is(is::COMMUTING) && may_stay_home {
                    let other = &mut self.out.code.operands[first + 1];
                    other.place =
                        if fits_home(self.out.code.vregs[other.vreg].ty) { Place::Anywhere } else { other.place };
                }
                let role = if swaps { Role::Use } else { role(vreg, overwritten) };
                self.operand(Operand { tied: moved_first || swaps, ..Operand::new(vreg, role, place) });
            }
        }
        let mut result = Input::Immediate(0);
        if has_result {
            let ty = match encoding.yields {
                Yields::Integer if wide => Type::I64,
                Yields::Integer => Type::I32,
                Yields::F32 => Type::F32,
                Yields::F64 => Type::F64,
                Yields::Vector => [Type::V128, Type::V256, Type::V512][usize::from(detail.length)],
            };
            let vreg = self.out.temporary(ty);
            self.out.code.operands[first].vreg = vreg;
            result = Input::Temporary(vreg, ty);
        }
        self.push(first, detail);
        result
    }
}

#[inline]
fn memory_bytes(encoding: &Encoding, wide: bool, length: u8) -> u32 {
    match encoding.memory_bytes_at(length) {
        0 if wide && encoding.is(is::SIZED) => 8,
        0 => 4,
        bytes => bytes.into(),
    }
}
