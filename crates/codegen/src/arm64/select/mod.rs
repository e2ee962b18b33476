//! Instruction selection. Pure operations go through the rules in `../rules`; memory and control are here.

mod arithmetic;
mod condition;
mod memory;
mod vector;

use aloop_ir::{Inst, Lane, Op, Type, Value};

use super::Arm64;
use super::abi::{CONTEXT, ZERO};
use super::forms::{D, Form, TIED, Yields};
use super::inst::{Action, Detail, field};
use crate::frame::Base;
use crate::machine::{Operand, Place, Role, VReg, class};
use crate::selection::{Input, Select, Selector};

type Host<'a> = Selector<'a, Arm64>;

include!(concat!(env!("OUT_DIR"), "/arm64_rules.rs"));

impl Select for Arm64 {
    #[inline]
    fn operation(host: &mut Host, inst: Inst) -> Option<()> {
        match inst.op {
            op if op.is_load() => host.load(inst),
            op if op.is_store() => host.store(inst),
            op if op.is_atomic() => host.atomic(inst),
            Op::StackAllocate | Op::ThreadAddress | Op::ArgumentsAddress => host.special_address(inst),
            Op::TrapIf => {
                let test = host.test(Input::Value(inst.arg(0)));
                host.trap_if(test, inst.trap_code());
            }
            Op::Branch => {
                let test = host.test(Input::Value(inst.arg(0)));
                host.branch(test, Action::Branch, None);
            }
            Op::Switch => {
                let mut draft = host.draft(Action::Switch, host.is_within_table(inst.arg(0)).into());
                let index = host.register(Input::Shared(inst.arg(0)));
                host.attach(&mut draft, D, Operand::new(index, Role::Use, Place::Register));
                host.push(draft.first, draft.detail);
            }
            _ => {
                let result = if host.compares_references(inst) { host.truth() } else { apply(host, host.root, inst)? };
                host.define(host.root, result);
            }
        }
        Some(())
    }

    fn load_from_stack(host: &mut Host, ty: Type, area: Base, offset: u32) -> Input {
        host.load_from(Op::Load, ty, memory::Sum::new(area, offset as i32), None)
    }

    fn store_to_stack(host: &mut Host, value: Input, area: Base, offset: u32) {
        host.store_to(host.type_of(value).bytes(), value, memory::Sum::new(area, offset as i32), None);
    }

    fn clean_word(host: &mut Host, raw: Input) -> Input {
        host.emit(Form::MovLow, &[raw])
    }
}

/// An instruction whose operands are being added.
struct Draft {
    first: usize,
    detail: Detail,
}

impl Host<'_> {
    #[inline]
    fn draft(&self, action: Action, word: u32) -> Draft {
        Draft { first: self.out.code.operands.len(), detail: Detail::new(action, word, self.root) }
    }

    #[inline]
    fn attach(&mut self, draft: &mut Draft, at: u8, operand: Operand) {
        draft.detail.fields[self.out.code.operands.len() - draft.first] = at;
        self.operand(operand);
    }

    #[inline]
    fn attach_result(&mut self, draft: &mut Draft, ty: Type) -> Input {
        let vreg = self.out.temporary(ty);
        self.attach(draft, D, Operand::new(vreg, Role::Def, Place::Register));
        Input::Temporary(vreg, ty)
    }

    /// The register for an instruction that reads no more than the input's type has.
    #[inline]
    fn typed_register(&mut self, input: Input) -> VReg {
        if self.type_of(input) == Type::I32 { self.low_register(input) } else { self.register(input) }
    }

    /// Zero and the context have registers of their own.
    #[inline]
    fn attach_input(&mut self, draft: &mut Draft, at: u8, input: Input, role: Role, has_zero: bool) {
        if has_zero && self.constant(input) == Some(0) {
            draft.detail.word |= field(ZERO, at);
        } else if self.inst_of(input).is_some_and(|inst| inst.op == Op::Context) {
            draft.detail.word |= field(CONTEXT, at);
        } else {
            let vreg = self.typed_register(input);
            self.attach(draft, at, Operand::new(vreg, role, Place::Register));
        }
    }

    /// Selects a form. Its immediate, if it has one, is the last of `inputs`.
    #[inline]
    fn emit(&mut self, form: Form, inputs: &[Input]) -> Input {
        let (registers, immediate) = inputs.split_at(form.encoding().inputs.len());
        let immediate =
            immediate.first().map(|&it| self.constant(it).expect("the rules were checked against the forms"));
        self.emit_with(form, registers, immediate.unwrap_or(0) as u32)
    }

    fn emit_with(&mut self, form: Form, inputs: &[Input], immediate: u32) -> Input {
        let (encoding, ty) = (form.encoding(), self.type_of(inputs[0]));
        let (action, yielded) = match encoding.yields {
            Yields::Flags => (Action::Compare, Type::Void),
            Yields::MoreFlags => (Action::CompareAgain, Type::Void),
            Yields::Same => (Action::Compute, ty),
            Yields::I32 => (Action::Compute, Type::I32),
            Yields::I64 => (Action::Compute, Type::I64),
            Yields::F32 => (Action::Compute, Type::F32),
            Yields::F64 => (Action::Compute, Type::F64),
            Yields::Vector => (Action::Compute, Type::V128),
        };
        let mut draft = self.draft(action, form.blank(ty.bits() == 64, immediate));
        let result = if yielded == Type::Void { Input::Immediate(0) } else { self.attach_result(&mut draft, yielded) };
        let mut overwritten = VReg::NONE;
        for (index, (&at, &input)) in encoding.inputs.iter().zip(inputs).enumerate() {
            if at == TIED {
                overwritten = self.register(input);
                self.attach(
                    &mut draft,
                    at,
                    Operand { tied: true, ..Operand::new(overwritten, Role::Use, Place::Anywhere) },
                );
                continue;
            }
            // The result is written before the other inputs are read, unless one of them is what it overwrites.
            let is_late =
                overwritten != VReg::NONE && class(self.type_of(input)) == 1 && self.register(input) != overwritten;
            let role = if is_late { Role::LateUse } else { Role::Use };
            self.attach_input(&mut draft, at, input, role, index > 0 || !form.reads_stack_pointer());
        }
        self.push(draft.first, draft.detail);
        result
    }
}
