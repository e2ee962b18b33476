//! Instruction selection. Pure operations go through the rules in `../rules`; memory and control are here.

mod address;
mod arithmetic;
mod condition;
mod memory;
mod operands;
mod vector;
mod wide;

use aloop_ir::{Inst, Lane, Op, Type, Value};

use super::X64;
use super::forms::Form;
use super::inst::{Action, Detail};
use crate::Cpu;
use crate::frame::Base;
use crate::machine::{Operand, Place, Role};
use crate::selection::{Input, Select, Selector};

type Host<'a> = Selector<'a, X64>;

include!(concat!(env!("OUT_DIR"), "/x64_rules.rs"));

impl Select for X64 {
    #[inline]
    fn operation(host: &mut Host, inst: Inst) -> Option<()> {
        match inst.op {
            op if op.is_load() => host.load(inst),
            op if op.is_store() => host.store(inst),
            op if op.is_atomic() => host.atomic(inst),
            Op::StackAllocate | Op::ThreadAddress | Op::ArgumentsAddress => host.special_address(inst),
            Op::TrapIf => {
                let cond = host.condition(Input::Value(inst.arg(0)), false);
                host.trap_if(cond, inst.trap_code());
            }
            Op::Branch => {
                let cond = host.condition(Input::Value(inst.arg(0)), true);
                host.push(host.out.code.operands.len(), Detail { cond, ..host.detail(Action::Branch) });
            }
            Op::Switch => host.switch(inst.arg(0)),
            _ if inst.ty.is_wide() => {
                let result = host.wide_operation(inst)?;
                host.define(host.root, result);
            }
            _ => {
                let result = if host.compares_references(inst) { host.truth() } else { apply(host, host.root, inst)? };
                host.define(host.root, result);
            }
        }
        Some(())
    }

    fn load_from_stack(host: &mut Host, ty: Type, area: Base, offset: u32) -> Input {
        host.load_from(Op::Load, ty, host.stack_memory(area, offset))
    }

    fn store_to_stack(host: &mut Host, value: Input, area: Base, offset: u32) {
        host.store_to(host.type_of(value).bytes(), value, host.stack_memory(area, offset));
    }

    fn clean_word(host: &mut Host, raw: Input) -> Input {
        host.emit(Form::MovLong, &[raw])
    }
}

impl Host<'_> {
    fn switch(&mut self, index: Value) {
        let is_bounded = self.is_within_table(index);
        let first = self.out.code.operands.len();
        let index = self.register(Input::Shared(index));
        self.operand(Operand::new(index, Role::LateUse, Place::Register));
        for _ in 0..2 {
            let scratch = self.out.temporary(Type::I64);
            self.operand(Operand::new(scratch, Role::Temp, Place::Register));
        }
        self.push(first, Detail { immediate: i32::from(is_bounded), ..self.detail(Action::Switch) });
    }

    /// Whether the CPU has AVX2, BMI and the like.
    #[inline]
    fn v3(&self) -> i64 {
        i64::from(self.cpu >= Cpu::X86_64V3)
    }
}
