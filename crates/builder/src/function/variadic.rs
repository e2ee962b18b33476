//! The inside of a variadic C function: its `va_list`, and reading arguments from one.

use aloop_codegen::c_abi::{Pieces, Rules, SAVED_BYTES, Shape};
use aloop_ir::Type::{F32, I32, I64};
use aloop_ir::{Edge, Inst, Op};

use super::c_calls::PLAIN;
use super::{FunctionBuilder, Value};
use crate::CType;
use crate::signature::{CSignature, Plan, passed_shape};

type Raw = aloop_ir::Value;

/// # Variadic functions
impl FunctionBuilder<'_> {
    /// The address of a new `va_list` that stands before the first unnamed argument. C functions such as `vprintf` take
    /// it as a [`CType::POINTER`].
    pub fn va_start(&mut self) -> Value {
        self.value("va_start", |this| {
            this.require_open()?;
            let (rest, plan) = this.rest.zip(this.plan.as_ref()).ok_or("the function is not variadic")?;
            let size = plan.rules.list.size;
            let list = this.room_for(size);
            this.copy_bytes(list, rest, size, PLAIN);
            Ok(list)
        })
    }

    /// Takes the next argument from the `va_list` at an address. It may go on in a new block.
    pub fn va_arg(&mut self, list: Value, ty: &CType) -> Value {
        self.value("va_arg", |this| {
            this.require_open()?;
            if ty.value_type() == F32 {
                return Err("C passes no float to `...`, so take an F64".into());
            }
            let plan = this.plan_for(&CSignature { params: vec![ty.clone()], result: None, is_variadic: true }, &[])?;
            Ok(this.take_argument(&plan, this.address(list)?, ty))
        })
    }

    /// Saves every argument register, and then reads the named parameters as if they had no names.
    pub(super) fn receive_variadic(&mut self, c: &CSignature, plan: &Plan, received: &[Raw]) {
        let (rules, layout) = (plan.rules, plan.rules.list);
        let sizes = [0, 1].map(|class| rules.registers[class] * SAVED_BYTES[class]);
        let (saved, list) = (self.room_for(sizes[0] + sizes[1]), self.room_for(layout.size));
        let (builder, mut registers) = (&mut self.builder, received[plan.starts[0]..].iter());
        for (class, start) in [0, sizes[0] as i32].into_iter().enumerate() {
            let offsets = (start..start + sizes[class] as i32).step_by(SAVED_BYTES[class] as usize);
            offsets
                .zip(&mut registers)
                .for_each(|(offset, &value)| builder.store(Op::Store, saved, value, offset, PLAIN));
            let base = builder.binary_constant(Op::Add, saved, (start - layout.first_offsets[class]).into());
            builder.store(Op::Store, list, base, layout.bases_at[class], PLAIN);
            let first = builder.func.constant(I32, layout.first_offsets[class].into());
            builder.store(Op::Store, list, first, layout.offsets_at[class], PLAIN);
        }
        let stack = builder.push(Inst::new(Op::ArgumentsAddress, I64, &[]));
        builder.store(Op::Store, list, stack, layout.stack_at, PLAIN);
        if plan.result_address.is_some() && !rules.result_address_is_extra {
            self.take_argument(plan, list, &CType::POINTER);
        }
        self.params = c.params.iter().map(|ty| self.take_argument(plan, list, ty)).collect();
        self.rest = Some(list);
    }

    fn take_argument(&mut self, plan: &Plan, list: Raw, ty: &CType) -> Raw {
        let (rules, shape) = (plan.rules, passed_shape(plan.rules, ty));
        let found = self.builder.func.add_block();
        let address = self.builder.func.add_param(found, I64);
        if let Some(pieces) = (rules.split)(&shape) {
            self.take_from_registers(rules, list, &shape, &pieces, found);
        }
        let (builder, align) = (&mut self.builder, i64::from(shape.align.max(8)));
        let next = builder.load(Op::Load, I64, list, rules.list.stack_at, PLAIN);
        let next = builder.binary_constant(Op::Add, next, align - 1);
        let next = builder.binary_constant(Op::And, next, -align);
        let after = builder.binary_constant(Op::Add, next, shape.size.next_multiple_of(8).into());
        builder.store(Op::Store, list, after, rules.list.stack_at, PLAIN);
        builder.jump(Edge::new(found, &[next]));
        builder.switch_to(found);
        self.argument_at(plan, ty, address)
    }

    /// Jumps to `found` with the address of a copy if enough registers are left. Building goes on where they are not.
    fn take_from_registers(
        &mut self,
        rules: &Rules,
        list: Raw,
        shape: &Shape,
        pieces: &Pieces,
        found: aloop_ir::Block,
    ) {
        let (room, layout) = (self.room_for(shape.size), rules.list);
        let of_class = |class| pieces.iter().filter(move |piece| piece.class() == class);
        let classes = || (0..2).filter(|&class| of_class(class).next().is_some());
        let end = |class: usize| {
            i64::from(layout.first_offsets[class]) + i64::from(rules.registers[class] * SAVED_BYTES[class])
        };
        let (builder, mut spans) = (&mut self.builder, Vec::new());
        let too_few = builder.func.add_block();
        for class in classes() {
            let mut start = builder.load(Op::Load, I32, list, layout.offsets_at[class], PLAIN);
            if rules.aligns_pairs && shape.align == 16 {
                start = builder.binary_constant(Op::Add, start, 15);
                start = builder.binary_constant(Op::And, start, -16);
            }
            let after =
                builder.binary_constant(Op::Add, start, of_class(class).count() as i64 * i64::from(SAVED_BYTES[class]));
            let (fits, enough) = (builder.binary_constant(Op::LeS, after, end(class)), builder.func.add_block());
            builder.branch(fits, enough, too_few);
            builder.switch_to(enough);
            spans.push((class, start, after));
        }
        for (class, start, after) in spans {
            builder.store(Op::Store, list, after, layout.offsets_at[class], PLAIN);
            let (base, start) = (
                builder.load(Op::Load, I64, list, layout.bases_at[class], PLAIN),
                builder.convert(Op::Sext, I64, start),
            );
            let first = builder.binary(Op::Add, base, start);
            for (piece, offset) in of_class(class).zip((0..).step_by(SAVED_BYTES[class] as usize)) {
                let value = builder.load(Op::Load, piece.ty, first, offset, PLAIN);
                builder.store(Op::Store, room, value, piece.offset as i32, PLAIN);
            }
        }
        builder.jump(Edge::new(found, &[room]));
        builder.switch_to(too_few);
        for class in classes().filter(|_| rules.closes_registers) {
            let closed = builder.func.constant(I32, end(class));
            builder.store(Op::Store, list, closed, layout.offsets_at[class], PLAIN);
        }
    }
}
