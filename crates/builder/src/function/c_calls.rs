//! The C convention, on both sides of a call.
//!
//! Anything but a list of scalars goes through memory: each value is put in a slot, and cut into the pieces that the
//! target's rules name. The optimizer then removes most of those slots.

use aloop_codegen::c_abi::{Piece, Place};
use aloop_ir::Type::{F32, I32, I64};
use aloop_ir::{Access, Function, Op, Region, ValueList};

use super::calls::Destination;
use super::memory::CHUNKS;
use super::{FunctionBuilder, Step, Value};
use crate::CType;
use crate::signature::{CSignature, Plan, Returned, passed_shape};

pub(super) const PLAIN: Access = Access::new(Region::new(0));

type Raw = aloop_ir::Value;

impl FunctionBuilder<'_> {
    pub(super) fn call_c(
        &mut self,
        c: &CSignature,
        mut to: Destination,
        args: &[Value],
        more: &[(CType, Value)],
    ) -> Step<ValueList> {
        if more.iter().any(|(ty, _)| ty.value_type() == F32) {
            return Err("C passes no float to `...`, so promote it to F64".into());
        }
        let (more, values): (Vec<CType>, Vec<Value>) = more.iter().cloned().unzip();
        let mut args = self.all_typed(args, c.params.iter().map(CType::value_type), "argument")?;
        args.extend(self.all_typed(&values, more.iter().map(CType::value_type), "variadic argument")?);
        if c.is_simple() {
            let args = c.params.iter().zip(args).map(|(ty, arg)| self.extended(ty, arg)).collect();
            let results = self.raw_call(c.simple(), to, args);
            return Ok(c.result.iter().zip(results).map(|(ty, result)| self.extended(ty, result)).collect());
        }
        let plan = self.plan_for(c, &more)?;
        let mut operands = ValueList::from_elem(self.builder.func.zero(I64), plan.signature.params.len());
        for ((ty, arg), place) in c.params.iter().chain(&more).zip(args).zip(&plan.places) {
            let address = self.argument_bytes(&plan, ty, arg);
            for (piece, index) in pieces(&plan, ty, place) {
                operands[index] = self.load_piece(address, piece);
            }
        }
        let result = c.result.as_ref().map(|ty| (ty, self.room_for(ty.size())));
        if let Some((index, (_, room))) = plan.result_address.zip(result) {
            operands[index] = room;
        }
        if let Some(index) = plan.vector_count {
            operands[index] = self.builder.func.constant(I64, (plan.starts[2] - plan.starts[1]) as i64);
        }
        // Each call of a variadic function has a signature of its own.
        if let (Destination::Function(symbol), true) = (to, c.is_variadic) {
            to = Destination::Address(self.builder.func.symbol_address(symbol));
        }
        let returned = self.raw_call(plan.signature.clone(), to, operands);
        let Some((ty, room)) = result else { return Ok(ValueList::new()) };
        if let Returned::Registers(pieces) = &plan.returned {
            pieces.iter().zip(returned).for_each(|(&piece, value)| self.store_piece(room, piece, value));
        }
        Ok([self.value_at(ty, room)].into_iter().collect())
    }

    pub(super) fn receive_c_params(&mut self, c: &CSignature) -> Step<()> {
        let received = std::mem::take(&mut self.params);
        if c.is_simple() {
            self.params = c.params.iter().zip(received).map(|(ty, param)| self.extended(ty, param)).collect();
            return Ok(());
        }
        let plan = self.plan_for(c, &[])?;
        if c.is_variadic {
            self.receive_variadic(c, &plan, &received);
        } else {
            for (ty, place) in c.params.iter().zip(&plan.places) {
                let room = self.room_for(passed_shape(plan.rules, ty).size);
                pieces(&plan, ty, place)
                    .into_iter()
                    .for_each(|(piece, index)| self.store_piece(room, piece, received[index]));
                let param = self.argument_at(&plan, ty, room);
                self.params.push(param);
            }
        }
        self.plan = Some(plan);
        Ok(())
    }

    pub(super) fn return_to_c(&mut self, c: &CSignature, results: &[Value]) -> Step<()> {
        let mut results = self.all_typed(results, c.result.iter().map(CType::value_type), "result")?;
        if let Some(ty) = &c.result {
            let value = self.extended(ty, results[0]);
            results = match self.plan.as_ref().map(|plan| (plan.returned.clone(), plan.result_address)) {
                Some((Returned::Registers(pieces), _)) if ty.scalar().is_none() => {
                    pieces.into_iter().map(|piece| self.load_piece(value, piece)).collect()
                }
                Some((Returned::Memory, Some(index))) => {
                    let address = self.builder.func[Function::ENTRY].params[index];
                    self.copy_bytes(address, value, ty.size(), PLAIN);
                    ValueList::from_elem(address, self.builder.func.signature.results.len())
                }
                Some(_) if ty.value_type() == I32 => {
                    ValueList::from_elem(self.builder.convert(Op::Zext, I64, value), 1)
                }
                _ => ValueList::from_elem(value, 1),
            };
        }
        self.builder.ret(&results);
        Ok(())
    }

    pub(super) fn plan_for(&mut self, c: &CSignature, more: &[CType]) -> Step<Plan> {
        self.module.ir.target = Some(self.module.target.name().into());
        Plan::new(c, more, self.module.target)
    }

    /// A narrow integer, extended to 32 bits. Compilers disagree on which side of a call does this, so both do.
    fn extended(&mut self, ty: &CType, value: Raw) -> Raw {
        match ty.scalar().map(|(_, load)| load) {
            Some(Op::Load8S) => self.builder.unary(Op::Sext8, value),
            Some(Op::Load16S) => self.builder.unary(Op::Sext16, value),
            Some(Op::Load8U) => self.builder.binary_constant(Op::And, value, 0xff),
            Some(Op::Load16U) => self.builder.binary_constant(Op::And, value, 0xffff),
            _ => value,
        }
    }

    /// A slot into which whole registers can be stored.
    pub(super) fn room_for(&mut self, size: u32) -> Raw {
        self.slot(size.next_multiple_of(8), 16)
    }

    /// The address of the bytes that are passed for an argument.
    fn argument_bytes(&mut self, plan: &Plan, ty: &CType, mut value: Raw) -> Raw {
        if plan.rules.is_indirect(&ty.shape()) {
            let copy = self.room_for(ty.size());
            self.copy_bytes(copy, value, ty.size(), PLAIN);
            value = copy;
        } else if ty.scalar().is_none() {
            return value;
        }
        let (room, value) = (self.room_for(ty.value_type().bytes()), self.extended(ty, value));
        self.builder.store(Op::Store, room, value, 0, PLAIN);
        room
    }

    /// The inverse of [`Self::argument_bytes`].
    pub(super) fn argument_at(&mut self, plan: &Plan, ty: &CType, address: Raw) -> Raw {
        self.value_at(if plan.rules.is_indirect(&ty.shape()) { const { &CType::POINTER } } else { ty }, address)
    }

    fn value_at(&mut self, ty: &CType, address: Raw) -> Raw {
        ty.scalar().map_or(address, |(ty, load)| self.builder.load(load, ty, address, 0, PLAIN))
    }

    /// Reads no byte beyond the piece, since the next page may not be there.
    fn load_piece(&mut self, address: Raw, piece: Piece) -> Raw {
        if piece.bytes == piece.ty.bytes() {
            return self.builder.load(Op::Load, piece.ty, address, piece.offset as i32, PLAIN);
        }
        let (builder, mut done) = (&mut self.builder, 0);
        let mut word = builder.func.zero(I64);
        for (bytes, ty, load, _) in CHUNKS.into_iter().filter(|chunk| piece.bytes & chunk.0 != 0) {
            let part = builder.load(load, ty, address, (piece.offset + done) as i32, PLAIN);
            let part = builder.convert(Op::Zext, I64, part);
            let part = builder.binary_constant(Op::Shl, part, (8 * done).into());
            (word, done) = (builder.binary(Op::Or, word, part), done + bytes);
        }
        word
    }

    fn store_piece(&mut self, room: Raw, piece: Piece, value: Raw) {
        self.builder.store(Op::Store, room, value, piece.offset as i32, PLAIN);
    }
}

/// Each piece of an argument, with its index among the parameters of the IR.
fn pieces(plan: &Plan, ty: &CType, place: &Place) -> Vec<(Piece, usize)> {
    match place {
        Place::Registers(pieces) => {
            pieces.iter().map(|&(piece, register)| (piece, plan.starts[piece.class()] + register as usize)).collect()
        }
        Place::Stack(offset) => aloop_codegen::c_abi::words(passed_shape(plan.rules, ty).size)
            .zip(plan.starts[2] + *offset as usize / 8..)
            .collect(),
    }
}
