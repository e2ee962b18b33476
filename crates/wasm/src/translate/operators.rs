//! The table of instructions, and the numeric ones.

use aloop_ir::{Inst, Op, TrapCode, Type};
use wasmparser::Operator;

use super::Translator;
use super::calls::CallKind;
use super::control::FrameKind;
use crate::abi::Request;
use crate::error::Result;

impl Translator<'_> {
    /// Translates an instruction that can be reached.
    pub(super) fn operator(&mut self, operator: Operator<'_>) -> Result<()> {
        use Operator::*;
        use Type::{F32, F64, I32, I64};
        if self.cpu.is_none() && self.translate_for_wasm(&operator) {
            return Ok(());
        }
        match operator {
            Nop => {}
            Unreachable => self.builder.trap(TrapCode::Unreachable),
            Block { blockty } => _ = self.begin(FrameKind::Block, blockty),
            Loop { blockty } => self.begin_loop(blockty),
            If { blockty } => self.begin_if(blockty),
            Else => self.begin_else(),
            End => self.end(),
            Br { relative_depth } => self.br(relative_depth),
            BrIf { relative_depth } => {
                let condition = self.pop();
                self.br_if(condition, relative_depth);
            }
            BrTable { targets } => self.br_table(&targets)?,
            BrOnNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.builder.binary_constant(Op::Eq, reference, 0);
                self.br_if(is_null, relative_depth);
                self.push(reference);
            }
            BrOnNonNull { relative_depth } => {
                self.br_if(self.top(), relative_depth);
                self.pop();
            }
            Return => self.leave_function(),
            TryTable { try_table } => self.begin_try(try_table),
            Throw { tag_index } => self.throw(tag_index),
            ThrowRef => self.throw_ref(),

            Call { function_index } => self.call(CallKind::Plain, function_index),
            CallRef { type_index } => self.call_ref(CallKind::Plain, type_index),
            CallIndirect { type_index, table_index } => self.call_indirect(CallKind::Plain, type_index, table_index),
            ReturnCall { function_index } => self.call(CallKind::Tail, function_index),
            ReturnCallRef { type_index } => self.call_ref(CallKind::Tail, type_index),
            ReturnCallIndirect { type_index, table_index } => {
                self.call_indirect(CallKind::Tail, type_index, table_index)
            }

            Drop => _ = self.pop(),
            Select | TypedSelect { .. } => {
                let [chosen, otherwise, condition] = self.pop_many();
                let value = self.builder.select(condition, chosen, otherwise);
                self.push(value);
            }
            LocalGet { local_index } => self.local_get(local_index),
            LocalSet { local_index } => self.local_set(local_index),
            LocalTee { local_index } => self.local_tee(local_index),
            GlobalGet { global_index } => self.global_get(global_index),
            GlobalSet { global_index } => self.global_set(global_index),

            I32Const { value } => self.push_constant(I32, value.into()),
            I64Const { value } => self.push_constant(I64, value),
            F32Const { value } => self.push_constant(F32, value.bits().into()),
            F64Const { value } => self.push_constant(F64, value.bits() as i64),
            RefNull { .. } => self.push_constant(self.reference_type(), 0),
            RefFunc { function_index } => self.ref_func(function_index),
            RefAsNonNull => self.trap_if_null(self.top()),

            TableGet { table } => {
                let index = self.pop();
                let element = self.table_element(table, index);
                self.push(element);
            }
            TableSet { table } => self.table_set(table),
            TableSize { table } => {
                let size = self.table_size(table);
                self.push(size);
            }
            TableGrow { table } => self.table_grow(table),
            TableFill { table } => _ = self.request_with::<3>(Request::TableFill, &[table]),
            TableCopy { dst_table, src_table } => {
                _ = self.request_with::<3>(Request::TableCopy, &[dst_table, src_table])
            }
            TableInit { elem_index, table } => _ = self.request_with::<3>(Request::TableInit, &[table, elem_index]),
            ElemDrop { elem_index } => _ = self.request_with::<0>(Request::ElementDrop, &[elem_index]),

            MemorySize { mem } => self.memory_size(mem),
            MemoryGrow { mem } => self.memory_grow(mem),
            MemoryCopy { dst_mem, src_mem } => self.memory_copy(dst_mem, src_mem),
            MemoryFill { mem } => self.memory_fill(mem),
            MemoryInit { data_index, mem } => _ = self.request_with::<3>(Request::MemoryInit, &[mem, data_index]),
            DataDrop { data_index } => _ = self.request_with::<0>(Request::DataDrop, &[data_index]),
            I32Load { memarg } => self.load(Op::Load, I32, memarg),
            I64Load { memarg } => self.load(Op::Load, I64, memarg),
            F32Load { memarg } => self.load(Op::Load, F32, memarg),
            F64Load { memarg } => self.load(Op::Load, F64, memarg),
            I32Load8S { memarg } => self.load(Op::Load8S, I32, memarg),
            I32Load8U { memarg } => self.load(Op::Load8U, I32, memarg),
            I32Load16S { memarg } => self.load(Op::Load16S, I32, memarg),
            I32Load16U { memarg } => self.load(Op::Load16U, I32, memarg),
            I64Load8S { memarg } => self.load(Op::Load8S, I64, memarg),
            I64Load8U { memarg } => self.load(Op::Load8U, I64, memarg),
            I64Load16S { memarg } => self.load(Op::Load16S, I64, memarg),
            I64Load16U { memarg } => self.load(Op::Load16U, I64, memarg),
            I64Load32S { memarg } => self.load(Op::Load32S, I64, memarg),
            I64Load32U { memarg } => self.load(Op::Load32U, I64, memarg),
            I32Store { memarg } | I64Store { memarg } | F32Store { memarg } | F64Store { memarg } => {
                self.store(Op::Store, memarg)
            }
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(Op::Store8, memarg),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(Op::Store16, memarg),
            I64Store32 { memarg } => self.store(Op::Store32, memarg),

            I32Eqz | I64Eqz | RefIsNull => self.is_zero(),
            I32Eq | I64Eq => self.compare(Op::Eq),
            I32Ne | I64Ne => self.compare(Op::Ne),
            I32LtS | I64LtS => self.compare(Op::LtS),
            I32LtU | I64LtU => self.compare(Op::LtU),
            I32LeS | I64LeS => self.compare(Op::LeS),
            I32LeU | I64LeU => self.compare(Op::LeU),
            I32GtS | I64GtS => self.compare_swapped(Op::LtS),
            I32GtU | I64GtU => self.compare_swapped(Op::LtU),
            I32GeS | I64GeS => self.compare_swapped(Op::LeS),
            I32GeU | I64GeU => self.compare_swapped(Op::LeU),
            F32Eq | F64Eq => self.compare(Op::FEq),
            F32Ne | F64Ne => self.compare(Op::FNe),
            F32Lt | F64Lt => self.compare(Op::FLt),
            F32Le | F64Le => self.compare(Op::FLe),
            F32Gt | F64Gt => self.compare_swapped(Op::FLt),
            F32Ge | F64Ge => self.compare_swapped(Op::FLe),

            I32Clz | I64Clz => self.unary(Op::Clz),
            I32Ctz | I64Ctz => self.unary(Op::Ctz),
            I32Popcnt | I64Popcnt => self.unary(Op::Popcnt),
            I32Extend8S | I64Extend8S => self.unary(Op::Sext8),
            I32Extend16S | I64Extend16S => self.unary(Op::Sext16),
            I32Add | I64Add => self.binary(Op::Add),
            I32Sub | I64Sub => self.binary(Op::Sub),
            I32Mul | I64Mul => self.binary(Op::Mul),
            I32DivS | I64DivS => self.binary(Op::DivS),
            I32DivU | I64DivU => self.binary(Op::DivU),
            I32RemS | I64RemS => self.binary(Op::RemS),
            I32RemU | I64RemU => self.binary(Op::RemU),
            I32And | I64And => self.binary(Op::And),
            I32Or | I64Or => self.binary(Op::Or),
            I32Xor | I64Xor => self.binary(Op::Xor),
            I32Shl | I64Shl => self.binary(Op::Shl),
            I32ShrS | I64ShrS => self.binary(Op::ShrS),
            I32ShrU | I64ShrU => self.binary(Op::ShrU),
            I32Rotl | I64Rotl => self.binary(Op::Rotl),
            I32Rotr | I64Rotr => self.binary(Op::Rotr),
            F32Abs | F64Abs => self.unary(Op::FAbs),
            F32Neg | F64Neg => self.unary(Op::FNeg),
            F32Ceil | F64Ceil => self.unary(Op::FCeil),
            F32Floor | F64Floor => self.unary(Op::FFloor),
            F32Trunc | F64Trunc => self.unary(Op::FTrunc),
            F32Nearest | F64Nearest => self.unary(Op::FNearest),
            F32Sqrt | F64Sqrt => self.unary(Op::FSqrt),
            F32Add | F64Add => self.binary(Op::FAdd),
            F32Sub | F64Sub => self.binary(Op::FSub),
            F32Mul | F64Mul => self.binary(Op::FMul),
            F32Div | F64Div => self.binary(Op::FDiv),
            F32Min | F64Min => self.binary(Op::FMin),
            F32Max | F64Max => self.binary(Op::FMax),
            F32Copysign | F64Copysign => self.binary(Op::FCopysign),

            I32TruncF32S | I32TruncF64S => self.convert(Op::ToIntS, I32),
            I32TruncF32U | I32TruncF64U => self.convert(Op::ToIntU, I32),
            I32TruncSatF32S | I32TruncSatF64S => self.convert(Op::ToIntSatS, I32),
            I32TruncSatF32U | I32TruncSatF64U => self.convert(Op::ToIntSatU, I32),
            I64TruncF32S | I64TruncF64S => self.convert(Op::ToIntS, I64),
            I64TruncF32U | I64TruncF64U => self.convert(Op::ToIntU, I64),
            I64TruncSatF32S | I64TruncSatF64S => self.convert(Op::ToIntSatS, I64),
            I64TruncSatF32U | I64TruncSatF64U => self.convert(Op::ToIntSatU, I64),
            F32ConvertI32S | F32ConvertI64S => self.convert(Op::FromIntS, F32),
            F32ConvertI32U | F32ConvertI64U => self.convert(Op::FromIntU, F32),
            F64ConvertI32S | F64ConvertI64S => self.convert(Op::FromIntS, F64),
            F64ConvertI32U | F64ConvertI64U => self.convert(Op::FromIntU, F64),
            I32WrapI64 => self.convert(Op::Wrap, I32),
            I64ExtendI32S => self.convert(Op::Sext, I64),
            I64ExtendI32U => self.convert(Op::Zext, I64),
            F32DemoteF64 => self.convert(Op::Demote, F32),
            F64PromoteF32 => self.convert(Op::Promote, F64),
            I32ReinterpretF32 => self.convert(Op::Bitcast, I32),
            I64ReinterpretF64 => self.convert(Op::Bitcast, I64),
            F32ReinterpretI32 => self.convert(Op::Bitcast, F32),
            F64ReinterpretI64 => self.convert(Op::Bitcast, F64),
            I64Extend32S => {
                self.convert(Op::Wrap, I32);
                self.convert(Op::Sext, I64);
            }

            other => self.vector_operator(&other)?,
        }
        Ok(())
    }

    #[inline]
    pub(super) fn local_get(&mut self, index: u32) {
        let variable = self.local(index);
        let value = self.builder.get(variable);
        self.push(value);
    }

    #[inline]
    pub(super) fn local_set(&mut self, index: u32) {
        self.local_tee(index);
        self.pop();
    }

    #[inline]
    pub(super) fn local_tee(&mut self, index: u32) {
        let variable = self.local(index);
        self.builder.set(variable, self.top());
    }

    #[inline]
    pub(super) fn push_constant(&mut self, ty: Type, bits: i64) {
        let value = self.constant(ty, bits);
        self.push(value);
    }

    fn unary(&mut self, op: Op) {
        self.convert(op, self.builder.func.ty(self.top()));
    }

    pub(super) fn convert(&mut self, op: Op, to: Type) {
        let operand = self.pop();
        self.emit(Inst::new(op, to, &[operand]));
    }

    pub(super) fn binary(&mut self, op: Op) {
        let [left, right] = self.pop_many();
        self.emit(Inst::new(op, self.builder.func.ty(left), &[left, right]));
    }

    fn compare(&mut self, op: Op) {
        let [left, right] = self.pop_many();
        self.emit(Inst::new(op, Type::I32, &[left, right]));
    }

    fn compare_swapped(&mut self, op: Op) {
        let [left, right] = self.pop_many();
        self.emit(Inst::new(op, Type::I32, &[right, left]));
    }

    fn is_zero(&mut self) {
        self.push_constant(self.builder.func.ty(self.top()), 0);
        self.compare(Op::Eq);
    }

    #[inline]
    fn emit(&mut self, inst: Inst) {
        let value = self.builder.push(inst);
        self.push(value);
    }
}
