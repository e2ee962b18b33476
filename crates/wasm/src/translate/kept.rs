//! Translation for an output that is WebAssembly again.
//!
//! The engine knows how tables, imports and further memories work, so an instruction that needs them is kept as it is.
//! In the IR it is a call to a symbol that gives its offset in the module.

use std::sync::Arc;

use aloop_ir::{CallSite, Callee, Op, RegionSet, Symbol, TrapCode, Type};
use wasmparser::{MemArg, MemArgTarget, Operator};

use super::calls::CallKind;
use super::{Translator, region};

use crate::info::ModuleInfo;
use crate::types::WasmType::{self, F32, F64, I32, I64, V128};
use crate::types::{Bounds, FunctionType, HeapType};

/// The symbol of the instruction at offset zero. Modules have fewer bytes than this, and far fewer functions.
pub(crate) const FIRST_KEPT: u32 = 1 << 31;

impl Translator<'_> {
    /// Returns false if the instruction is translated just as for machine code.
    #[inline(never)]
    pub(super) fn translate_for_wasm(&mut self, operator: &Operator<'_>) -> bool {
        use Operator::*;
        let kind = match operator {
            ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => CallKind::Tail,
            _ => CallKind::Plain,
        };
        let is_short =
            |memories| memories == (0, 0) && !self.info.memories[0].is_64 && self.short_length(self.top()).is_some();
        let site = match *operator {
            BrOnNonNull { relative_depth } => {
                let is_something = self.builder.binary_constant(Op::Ne, self.top(), 0);
                self.br_if(is_something, relative_depth);
                self.pop();
                return true;
            }
            MemoryCopy { dst_mem, src_mem } if is_short((dst_mem, src_mem)) => return false,
            MemoryFill { mem } if is_short((mem, 0)) => return false,
            Call { function_index } | ReturnCall { function_index }
                if let Some(defined) = function_index.checked_sub(self.info.imported.functions) =>
            {
                let signature = self.signature(self.info.functions[function_index as usize]);
                CallSite::new(Callee::Direct(Symbol(defined)), signature)
            }
            _ => {
                let Some(ty) = kept_type(self.info, operator) else { return false };
                let callee = Callee::Direct(Symbol(FIRST_KEPT + self.builder.position.offset));
                CallSite { writes: writes(operator), ..CallSite::new(callee, Arc::new(ty.signature_with(Type::Ref))) }
            }
        };
        let first = self.stack.len() - site.signature.params.len();
        self.call_with_stack(kind, site, first);
        if matches!(operator, Throw { .. } | ThrowRef) {
            self.builder.trap(TrapCode::Unreachable);
        }
        true
    }
}

/// Calls keep their order whatever they write, so this matters only to the accesses around them.
fn writes(operator: &Operator<'_>) -> RegionSet {
    use Operator::*;
    match operator {
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => RegionSet::of(region::MEMORY),
        MemorySize { .. } | GlobalGet { .. } | RefFunc { .. } | TableGet { .. } | TableSize { .. } => RegionSet::EMPTY,
        _ => match shape(operator) {
            Some(Shape { results: 0, .. }) => RegionSet::of(region::MEMORY),
            Some(_) => RegionSet::EMPTY,
            None => RegionSet::ALL,
        },
    }
}

/// What an instruction takes and gives, if it is one that is kept.
pub(crate) fn kept_type(info: &ModuleInfo, operator: &Operator<'_>) -> Option<FunctionType> {
    use Operator::*;
    let typed =
        |params: &[WasmType], results: &[WasmType]| FunctionType { params: params.into(), results: results.into() };
    let with_operand = |ty: u32, last: WasmType| {
        let ty = &info.types[ty as usize];
        typed(&[&ty.params[..], &[last]].concat(), &ty.results)
    };
    let reference = |nullable, heap| WasmType::Ref { nullable, heap };
    let address = |memory: u32| index_type(info.memories[memory as usize]);
    let index = |table: u32| index_type(info.tables[table as usize].bounds);
    let element = |table: u32| info.tables[table as usize].element;
    let copy = |to, from| typed(&[to, from, if to == from { to } else { I32 }], &[]);
    Some(match *operator {
        Call { function_index } | ReturnCall { function_index } => {
            info.types[info.functions[function_index as usize] as usize].clone()
        }
        CallIndirect { type_index, table_index } | ReturnCallIndirect { type_index, table_index } => {
            with_operand(type_index, index(table_index))
        }
        CallRef { type_index } | ReturnCallRef { type_index } => {
            with_operand(type_index, reference(true, HeapType::Concrete(type_index)))
        }
        RefFunc { function_index } => {
            typed(&[], &[reference(false, HeapType::Concrete(info.functions[function_index as usize]))])
        }
        Throw { tag_index } => info.types[info.tags[tag_index as usize] as usize].clone(),
        ThrowRef => typed(&[reference(true, HeapType::Exn)], &[]),
        GlobalGet { global_index } => typed(&[], &[kept_global(info, global_index)?]),
        GlobalSet { global_index } => typed(&[kept_global(info, global_index)?], &[]),
        TableGet { table } => typed(&[index(table)], &[element(table)]),
        TableSet { table } => typed(&[index(table), element(table)], &[]),
        TableSize { table } => typed(&[], &[index(table)]),
        TableGrow { table } => typed(&[element(table), index(table)], &[index(table)]),
        TableFill { table } => typed(&[index(table), element(table), index(table)], &[]),
        TableCopy { dst_table, src_table } => copy(index(dst_table), index(src_table)),
        TableInit { table, .. } => typed(&[index(table), I32, I32], &[]),
        MemorySize { mem } => typed(&[], &[address(mem)]),
        MemoryGrow { mem } => typed(&[address(mem)], &[address(mem)]),
        MemoryFill { mem } => typed(&[address(mem), I32, address(mem)], &[]),
        MemoryCopy { dst_mem, src_mem } => copy(address(dst_mem), address(src_mem)),
        MemoryInit { mem, .. } => typed(&[address(mem), I32, I32], &[]),
        ElemDrop { .. } | DataDrop { .. } => typed(&[], &[]),
        _ => {
            let Shape { name, params, results, place } = shape(operator)?;
            let data = [("visit_i32_", I32), ("visit_i64_", I64), ("visit_f32_", F32), ("visit_f64_", F64)];
            let data = data.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map_or(V128, |(_, ty)| ty);
            let first = match place {
                Some(MemArg { target: MemArgTarget::Memory(memory), offset, .. }) => {
                    (memory != 0 || address(0) == I64 || offset > i32::MAX as u64).then(|| address(memory))?
                }
                _ => V128,
            };
            typed(&[first, data, data][..params], &[data][..results])
        }
    })
}

fn index_type(bounds: Bounds) -> WasmType {
    if bounds.is_64 { I64 } else { I32 }
}

/// The type of a global that loads and stores cannot stand for. Two imports may be one global.
fn kept_global(info: &ModuleInfo, index: u32) -> Option<WasmType> {
    let global = info.globals[index as usize];
    let may_alias = global.mutable && index < info.imported.globals && info.imported.globals > 1;
    (may_alias || matches!(global.content, WasmType::Ref { .. })).then_some(global.content)
}

/// An access to memory, or a relaxed vector instruction, whose meaning is the engine's to choose.
struct Shape {
    name: &'static str,
    params: usize,
    results: usize,
    place: Option<MemArg>,
}

fn shape(operator: &Operator<'_>) -> Option<Shape> {
    macro_rules! row {
        ($proposal:ident $visit:ident ($place:ident $($lane:ident)?) (arity memarg $params:literal -> $results:literal)) => {
            Some(Shape { name: stringify!($visit), params: $params, results: $results, place: Some(*$place) })
        };
        (relaxed_simd $visit:ident () (arity $params:literal -> $results:literal)) => {
            Some(Shape { name: stringify!($visit), params: $params, results: $results, place: None })
        };
        ($($other:tt)*) => {
            None
        };
    }
    macro_rules! table {
        ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
            #[allow(unused_variables, reason = "few rows read their immediates")]
            match operator {
                $(Operator::$op { $($($arg),*)? } => row!($proposal $visit ($($($arg)*)?) ($($arity)*)),)*
                _ => None,
            }
        };
    }
    wasmparser::for_each_operator!(table)
}
