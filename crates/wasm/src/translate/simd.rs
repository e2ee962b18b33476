//! Vector instructions. Each relaxed one has a fixed meaning on a given CPU.

use aloop_ir::{Lane, Op, Type, Value};
use wasmparser::{MemArg, Operator};

use super::Translator;
use crate::decode::unsupported_operator;
use crate::error::Result;

impl Translator<'_> {
    #[inline(never)]
    pub(super) fn vector_operator(&mut self, operator: &Operator<'_>) -> Result<()> {
        use Lane::{F32, F64, I8, I16, I32, I64};
        use Operator::*;
        match *operator {
            V128Const { value } => self.push_vector(*value.bytes()),
            V128Load { memarg } => self.load(Op::Load, Type::V128, memarg),
            V128Store { memarg } => self.store(Op::Store, memarg),
            V128Load8x8S { memarg } => self.load_widened(Op::VWidenLowS, I8, memarg),
            V128Load8x8U { memarg } => self.load_widened(Op::VWidenLowU, I8, memarg),
            V128Load16x4S { memarg } => self.load_widened(Op::VWidenLowS, I16, memarg),
            V128Load16x4U { memarg } => self.load_widened(Op::VWidenLowU, I16, memarg),
            V128Load32x2S { memarg } => self.load_widened(Op::VWidenLowS, I32, memarg),
            V128Load32x2U { memarg } => self.load_widened(Op::VWidenLowU, I32, memarg),
            V128Load8Splat { memarg } => self.load_into(Op::VSplat, I8, memarg),
            V128Load16Splat { memarg } => self.load_into(Op::VSplat, I16, memarg),
            V128Load32Splat { memarg } => self.load_into(Op::VSplat, I32, memarg),
            V128Load64Splat { memarg } => self.load_into(Op::VSplat, I64, memarg),
            V128Load32Zero { memarg } => self.load_into(Op::VFromScalar, I32, memarg),
            V128Load64Zero { memarg } => self.load_into(Op::VFromScalar, I64, memarg),
            V128Load8Lane { memarg, lane } => self.load_lane(I8, lane, memarg),
            V128Load16Lane { memarg, lane } => self.load_lane(I16, lane, memarg),
            V128Load32Lane { memarg, lane } => self.load_lane(I32, lane, memarg),
            V128Load64Lane { memarg, lane } => self.load_lane(I64, lane, memarg),
            V128Store8Lane { memarg, lane } => self.store_lane(I8, lane, memarg),
            V128Store16Lane { memarg, lane } => self.store_lane(I16, lane, memarg),
            V128Store32Lane { memarg, lane } => self.store_lane(I32, lane, memarg),
            V128Store64Lane { memarg, lane } => self.store_lane(I64, lane, memarg),

            I8x16ExtractLaneU { lane } => self.extract(I8, lane),
            I16x8ExtractLaneU { lane } => self.extract(I16, lane),
            I32x4ExtractLane { lane } => self.extract(I32, lane),
            I64x2ExtractLane { lane } => self.extract(I64, lane),
            F32x4ExtractLane { lane } => self.extract(F32, lane),
            F64x2ExtractLane { lane } => self.extract(F64, lane),
            I8x16ExtractLaneS { lane } => {
                self.extract(I8, lane);
                self.convert(Op::Sext8, Type::I32);
            }
            I16x8ExtractLaneS { lane } => {
                self.extract(I16, lane);
                self.convert(Op::Sext16, Type::I32);
            }
            I8x16ReplaceLane { lane } => self.replace(I8, lane),
            I16x8ReplaceLane { lane } => self.replace(I16, lane),
            I32x4ReplaceLane { lane } => self.replace(I32, lane),
            I64x2ReplaceLane { lane } => self.replace(I64, lane),
            F32x4ReplaceLane { lane } => self.replace(F32, lane),
            F64x2ReplaceLane { lane } => self.replace(F64, lane),
            I8x16Shuffle { lanes } => {
                self.push_vector(lanes);
                self.apply(Op::VShuffle, I8);
            }
            V128Bitselect
            | I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => {
                let [ones, zeros, mask] = self.pop_many();
                self.stack.extend([mask, ones, zeros]);
                self.apply(Op::VSelect, I8);
            }

            I16x8ExtMulLowI8x16S => self.widening_multiply(Op::VWidenLowS, I8, I16),
            I16x8ExtMulHighI8x16S => self.widening_multiply(Op::VWidenHighS, I8, I16),
            I16x8ExtMulLowI8x16U => self.widening_multiply(Op::VWidenLowU, I8, I16),
            I16x8ExtMulHighI8x16U => self.widening_multiply(Op::VWidenHighU, I8, I16),
            I32x4ExtMulLowI16x8S => self.widening_multiply(Op::VWidenLowS, I16, I32),
            I32x4ExtMulHighI16x8S => self.widening_multiply(Op::VWidenHighS, I16, I32),
            I32x4ExtMulLowI16x8U => self.widening_multiply(Op::VWidenLowU, I16, I32),
            I32x4ExtMulHighI16x8U => self.widening_multiply(Op::VWidenHighU, I16, I32),
            I64x2ExtMulLowI32x4S => self.widening_multiply(Op::VWidenLowS, I32, I64),
            I64x2ExtMulHighI32x4S => self.widening_multiply(Op::VWidenHighS, I32, I64),
            I64x2ExtMulLowI32x4U => self.widening_multiply(Op::VWidenLowU, I32, I64),
            I64x2ExtMulHighI32x4U => self.widening_multiply(Op::VWidenHighU, I32, I64),
            F32x4RelaxedMadd => self.multiply_add(F32, false),
            F64x2RelaxedMadd => self.multiply_add(F64, false),
            F32x4RelaxedNmadd => self.multiply_add(F32, true),
            F64x2RelaxedNmadd => self.multiply_add(F64, true),
            I16x8RelaxedDotI8x16I7x16S => self.dot_bytes(),
            I32x4RelaxedDotI8x16I7x16AddS => {
                let addend = self.pop();
                self.dot_bytes();
                self.apply(Op::VAddPairsS, I16);
                self.push(addend);
                self.apply(Op::VAdd, I32);
            }

            _ if let Some((op, lane)) = same_operation(operator) => self.apply(op, lane),
            _ if let Some((op, lane)) = swapped_comparison(operator) => {
                let [left, right] = self.pop_many();
                self.stack.extend([right, left]);
                self.apply(op, lane);
            }
            _ => return Err(unsupported_operator(operator, self.builder.position.offset.into())),
        }
        Ok(())
    }

    /// Replaces an operation's operands on the stack by its result.
    fn apply(&mut self, op: Op, lane: Lane) {
        let first = self.stack.len() - usize::from(op.info().arity);
        let result = self.builder.vector(op, lane, &self.stack[first..]);
        self.stack.truncate(first);
        self.push(result);
    }

    fn push_vector(&mut self, bytes: [u8; 16]) {
        let value = self.builder.func.vector_constant(u128::from_le_bytes(bytes));
        self.push(value);
    }

    fn extract(&mut self, lane: Lane, index: u8) {
        let vector = self.pop();
        let scalar = self.builder.extract_lane(lane, index, vector);
        self.push(scalar);
    }

    fn replace(&mut self, lane: Lane, index: u8) {
        let [vector, scalar] = self.pop_many();
        let result = self.builder.insert_lane(lane, index, vector, scalar);
        self.push(result);
    }

    fn load_scalar(&mut self, lane: Lane, index: Value, memarg: MemArg) -> Value {
        let op = match lane {
            Lane::I8 => Op::Load8U,
            Lane::I16 => Op::Load16U,
            _ => Op::Load,
        };
        self.load_at(op, lane.scalar(), index, memarg)
    }

    fn load_into(&mut self, op: Op, lane: Lane, memarg: MemArg) {
        let index = self.pop();
        let scalar = self.load_scalar(lane, index, memarg);
        self.push(scalar);
        self.apply(op, lane);
    }

    fn load_widened(&mut self, widen: Op, lane: Lane, memarg: MemArg) {
        self.load_into(Op::VFromScalar, Lane::I64, memarg);
        self.apply(widen, lane);
    }

    fn load_lane(&mut self, lane: Lane, lane_index: u8, memarg: MemArg) {
        let [index, vector] = self.pop_many();
        let scalar = self.load_scalar(lane, index, memarg);
        self.stack.extend([vector, scalar]);
        self.replace(lane, lane_index);
    }

    fn store_lane(&mut self, lane: Lane, lane_index: u8, memarg: MemArg) {
        self.extract(lane, lane_index);
        let op = match lane {
            Lane::I8 => Op::Store8,
            Lane::I16 => Op::Store16,
            _ => Op::Store,
        };
        self.store(op, memarg);
    }

    fn widening_multiply(&mut self, widen: Op, narrow: Lane, wide: Lane) {
        let widened = self.pop_many::<2>().map(|operand| self.builder.vector(widen, narrow, &[operand]));
        self.stack.extend(widened);
        self.apply(Op::VMul, wide);
    }

    fn multiply_add(&mut self, lane: Lane, negated: bool) {
        let [left, right, addend] = self.pop_many();
        let left = if negated { self.builder.vector(Op::VNeg, lane, &[left]) } else { left };
        let result = if self.cpu.is_some_and(aloop_codegen::Cpu::has_fma) {
            self.builder.vector(Op::VFma, lane, &[left, right, addend])
        } else {
            let product = self.builder.vector(Op::VMul, lane, &[left, right]);
            self.builder.vector(Op::VAdd, lane, &[product, addend])
        };
        self.push(result);
    }

    /// Multiplies signed bytes, and adds neighbouring products with saturation.
    fn dot_bytes(&mut self) {
        let operands = self.pop_many::<2>();
        for widen in [Op::VWidenLowS, Op::VWidenHighS] {
            self.stack.extend(operands.map(|operand| self.builder.vector(widen, Lane::I8, &[operand])));
            self.apply(Op::VDot, Lane::I16);
        }
        self.apply(Op::VNarrowS, Lane::I32);
    }
}

/// The instructions that are one operation of the IR. Those that have no lanes are listed with bytes.
fn same_operation(operator: &Operator<'_>) -> Option<(Op, Lane)> {
    use Lane::{F32, F64, I8, I16, I32, I64};
    use Operator::*;
    Some(match operator {
        I8x16Splat => (Op::VSplat, I8),
        I16x8Splat => (Op::VSplat, I16),
        I32x4Splat => (Op::VSplat, I32),
        I64x2Splat => (Op::VSplat, I64),
        F32x4Splat => (Op::VSplat, F32),
        F64x2Splat => (Op::VSplat, F64),
        I8x16Add => (Op::VAdd, I8),
        I16x8Add => (Op::VAdd, I16),
        I32x4Add => (Op::VAdd, I32),
        I64x2Add => (Op::VAdd, I64),
        F32x4Add => (Op::VAdd, F32),
        F64x2Add => (Op::VAdd, F64),
        I8x16Sub => (Op::VSub, I8),
        I16x8Sub => (Op::VSub, I16),
        I32x4Sub => (Op::VSub, I32),
        I64x2Sub => (Op::VSub, I64),
        F32x4Sub => (Op::VSub, F32),
        F64x2Sub => (Op::VSub, F64),
        I8x16Neg => (Op::VNeg, I8),
        I16x8Neg => (Op::VNeg, I16),
        I32x4Neg => (Op::VNeg, I32),
        I64x2Neg => (Op::VNeg, I64),
        F32x4Neg => (Op::VNeg, F32),
        F64x2Neg => (Op::VNeg, F64),
        I8x16Abs => (Op::VAbs, I8),
        I16x8Abs => (Op::VAbs, I16),
        I32x4Abs => (Op::VAbs, I32),
        I64x2Abs => (Op::VAbs, I64),
        F32x4Abs => (Op::VAbs, F32),
        F64x2Abs => (Op::VAbs, F64),
        I8x16Eq => (Op::VEq, I8),
        I16x8Eq => (Op::VEq, I16),
        I32x4Eq => (Op::VEq, I32),
        I64x2Eq => (Op::VEq, I64),
        F32x4Eq => (Op::VEq, F32),
        F64x2Eq => (Op::VEq, F64),
        I8x16Ne => (Op::VNe, I8),
        I16x8Ne => (Op::VNe, I16),
        I32x4Ne => (Op::VNe, I32),
        I64x2Ne => (Op::VNe, I64),
        F32x4Ne => (Op::VNe, F32),
        F64x2Ne => (Op::VNe, F64),
        I16x8Mul => (Op::VMul, I16),
        I32x4Mul => (Op::VMul, I32),
        I64x2Mul => (Op::VMul, I64),
        F32x4Mul => (Op::VMul, F32),
        F64x2Mul => (Op::VMul, F64),
        I8x16LtS => (Op::VLt, I8),
        I16x8LtS => (Op::VLt, I16),
        I32x4LtS => (Op::VLt, I32),
        I64x2LtS => (Op::VLt, I64),
        F32x4Lt => (Op::VLt, F32),
        F64x2Lt => (Op::VLt, F64),
        I8x16LtU => (Op::VLtU, I8),
        I16x8LtU => (Op::VLtU, I16),
        I32x4LtU => (Op::VLtU, I32),
        I8x16LeS => (Op::VLe, I8),
        I16x8LeS => (Op::VLe, I16),
        I32x4LeS => (Op::VLe, I32),
        I64x2LeS => (Op::VLe, I64),
        F32x4Le => (Op::VLe, F32),
        F64x2Le => (Op::VLe, F64),
        I8x16LeU => (Op::VLeU, I8),
        I16x8LeU => (Op::VLeU, I16),
        I32x4LeU => (Op::VLeU, I32),
        F32x4Div => (Op::VDiv, F32),
        F64x2Div => (Op::VDiv, F64),
        F32x4Sqrt => (Op::VSqrt, F32),
        F64x2Sqrt => (Op::VSqrt, F64),
        F32x4Min => (Op::VMin, F32),
        F64x2Min => (Op::VMin, F64),
        F32x4Max => (Op::VMax, F32),
        F64x2Max => (Op::VMax, F64),
        F32x4Ceil => (Op::VCeil, F32),
        F64x2Ceil => (Op::VCeil, F64),
        F32x4Floor => (Op::VFloor, F32),
        F64x2Floor => (Op::VFloor, F64),
        F32x4Trunc => (Op::VTrunc, F32),
        F64x2Trunc => (Op::VTrunc, F64),
        F32x4Nearest => (Op::VNearest, F32),
        F64x2Nearest => (Op::VNearest, F64),
        F32x4PMin | F32x4RelaxedMin => (Op::VPickMin, F32),
        F64x2PMin | F64x2RelaxedMin => (Op::VPickMin, F64),
        F32x4PMax | F32x4RelaxedMax => (Op::VPickMax, F32),
        F64x2PMax | F64x2RelaxedMax => (Op::VPickMax, F64),
        I8x16MinS => (Op::VMinS, I8),
        I16x8MinS => (Op::VMinS, I16),
        I32x4MinS => (Op::VMinS, I32),
        I8x16MinU => (Op::VMinU, I8),
        I16x8MinU => (Op::VMinU, I16),
        I32x4MinU => (Op::VMinU, I32),
        I8x16MaxS => (Op::VMaxS, I8),
        I16x8MaxS => (Op::VMaxS, I16),
        I32x4MaxS => (Op::VMaxS, I32),
        I8x16MaxU => (Op::VMaxU, I8),
        I16x8MaxU => (Op::VMaxU, I16),
        I32x4MaxU => (Op::VMaxU, I32),
        I8x16AddSatS => (Op::VAddSatS, I8),
        I16x8AddSatS => (Op::VAddSatS, I16),
        I8x16AddSatU => (Op::VAddSatU, I8),
        I16x8AddSatU => (Op::VAddSatU, I16),
        I8x16SubSatS => (Op::VSubSatS, I8),
        I16x8SubSatS => (Op::VSubSatS, I16),
        I8x16SubSatU => (Op::VSubSatU, I8),
        I16x8SubSatU => (Op::VSubSatU, I16),
        I8x16AvgrU => (Op::VAvgU, I8),
        I16x8AvgrU => (Op::VAvgU, I16),
        I8x16Popcnt => (Op::VPopcnt, I8),
        I8x16Shl => (Op::VShl, I8),
        I16x8Shl => (Op::VShl, I16),
        I32x4Shl => (Op::VShl, I32),
        I64x2Shl => (Op::VShl, I64),
        I8x16ShrS => (Op::VShrS, I8),
        I16x8ShrS => (Op::VShrS, I16),
        I32x4ShrS => (Op::VShrS, I32),
        I64x2ShrS => (Op::VShrS, I64),
        I8x16ShrU => (Op::VShrU, I8),
        I16x8ShrU => (Op::VShrU, I16),
        I32x4ShrU => (Op::VShrU, I32),
        I64x2ShrU => (Op::VShrU, I64),
        I8x16AllTrue => (Op::VAllTrue, I8),
        I16x8AllTrue => (Op::VAllTrue, I16),
        I32x4AllTrue => (Op::VAllTrue, I32),
        I64x2AllTrue => (Op::VAllTrue, I64),
        I8x16Bitmask => (Op::VBitmask, I8),
        I16x8Bitmask => (Op::VBitmask, I16),
        I32x4Bitmask => (Op::VBitmask, I32),
        I64x2Bitmask => (Op::VBitmask, I64),
        I16x8Q15MulrSatS | I16x8RelaxedQ15mulrS => (Op::VQ15Mul, I16),
        I32x4DotI16x8S => (Op::VDot, I16),
        I8x16Swizzle | I8x16RelaxedSwizzle => (Op::VSwizzle, I8),
        V128Not => (Op::VNot, I8),
        V128And => (Op::VAnd, I8),
        V128AndNot => (Op::VAndNot, I8),
        V128Or => (Op::VOr, I8),
        V128Xor => (Op::VXor, I8),
        V128AnyTrue => (Op::VAnyTrue, I8),
        I8x16NarrowI16x8S => (Op::VNarrowS, I16),
        I16x8ExtAddPairwiseI8x16S => (Op::VAddPairsS, I8),
        I16x8ExtendLowI8x16S => (Op::VWidenLowS, I8),
        I16x8ExtendHighI8x16S => (Op::VWidenHighS, I8),
        I8x16NarrowI16x8U => (Op::VNarrowU, I16),
        I16x8ExtAddPairwiseI8x16U => (Op::VAddPairsU, I8),
        I16x8ExtendLowI8x16U => (Op::VWidenLowU, I8),
        I16x8ExtendHighI8x16U => (Op::VWidenHighU, I8),
        I16x8NarrowI32x4S => (Op::VNarrowS, I32),
        I32x4ExtAddPairwiseI16x8S => (Op::VAddPairsS, I16),
        I32x4ExtendLowI16x8S => (Op::VWidenLowS, I16),
        I32x4ExtendHighI16x8S => (Op::VWidenHighS, I16),
        I16x8NarrowI32x4U => (Op::VNarrowU, I32),
        I32x4ExtAddPairwiseI16x8U => (Op::VAddPairsU, I16),
        I32x4ExtendLowI16x8U => (Op::VWidenLowU, I16),
        I32x4ExtendHighI16x8U => (Op::VWidenHighU, I16),
        I64x2ExtendLowI32x4S => (Op::VWidenLowS, I32),
        I64x2ExtendHighI32x4S => (Op::VWidenHighS, I32),
        I64x2ExtendLowI32x4U => (Op::VWidenLowU, I32),
        I64x2ExtendHighI32x4U => (Op::VWidenHighU, I32),
        I32x4TruncSatF32x4S | I32x4RelaxedTruncF32x4S => (Op::VToIntS, F32),
        I32x4TruncSatF64x2SZero | I32x4RelaxedTruncF64x2SZero => (Op::VToIntS, F64),
        F32x4ConvertI32x4S => (Op::VFromIntS, F32),
        F64x2ConvertLowI32x4S => (Op::VFromIntS, F64),
        I32x4TruncSatF32x4U | I32x4RelaxedTruncF32x4U => (Op::VToIntU, F32),
        I32x4TruncSatF64x2UZero | I32x4RelaxedTruncF64x2UZero => (Op::VToIntU, F64),
        F32x4ConvertI32x4U => (Op::VFromIntU, F32),
        F64x2ConvertLowI32x4U => (Op::VFromIntU, F64),
        F32x4DemoteF64x2Zero => (Op::VDemote, F64),
        F64x2PromoteLowF32x4 => (Op::VPromote, F32),
        _ => return None,
    })
}

/// The comparisons that the IR has with the operands the other way round.
fn swapped_comparison(operator: &Operator<'_>) -> Option<(Op, Lane)> {
    use Lane::{F32, F64, I8, I16, I32, I64};
    use Operator::*;
    Some(match operator {
        I8x16GtS => (Op::VLt, I8),
        I16x8GtS => (Op::VLt, I16),
        I32x4GtS => (Op::VLt, I32),
        I64x2GtS => (Op::VLt, I64),
        F32x4Gt => (Op::VLt, F32),
        F64x2Gt => (Op::VLt, F64),
        I8x16GtU => (Op::VLtU, I8),
        I16x8GtU => (Op::VLtU, I16),
        I32x4GtU => (Op::VLtU, I32),
        I8x16GeS => (Op::VLe, I8),
        I16x8GeS => (Op::VLe, I16),
        I32x4GeS => (Op::VLe, I32),
        I64x2GeS => (Op::VLe, I64),
        F32x4Ge => (Op::VLe, F32),
        F64x2Ge => (Op::VLe, F64),
        I8x16GeU => (Op::VLeU, I8),
        I16x8GeU => (Op::VLeU, I16),
        I32x4GeU => (Op::VLeU, I32),
        _ => return None,
    })
}
