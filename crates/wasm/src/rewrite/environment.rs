//! What the back end asks about the module that is being rewritten.

use aloop_codegen::wasm::{Environment, FunctionType};
use aloop_ir::{CallSite, Callee, Symbol, Type};
use wasm_encoder::{AbstractHeapType, InstructionSink, RefType, ValType};
use wasmparser::{BinaryReader, Operator, OperatorsReader};

use crate::decode::Decoded;
use crate::translate::kept::{FIRST_KEPT, kept_type};
use crate::types::{self, HeapType, WasmType};

pub(super) struct Surroundings<'a> {
    pub module: &'a Decoded<'a>,
    pub binary: &'a [u8],
    /// The function being compiled.
    pub symbol: Symbol,
}

enum Called<'a> {
    Function(u32),
    /// An instruction that is kept, and its bytes.
    Instruction(Operator<'a>, &'a [u8]),
}

impl<'a> Surroundings<'a> {
    fn called(&self, site: &CallSite) -> Called<'a> {
        let Callee::Direct(Symbol(number)) = site.callee else { unreachable!("an indirect call is kept as it is") };
        let Some(offset) = number.checked_sub(FIRST_KEPT) else {
            return Called::Function(self.module.info.imported.functions + number);
        };
        let rest = &self.binary[offset as usize..];
        let mut reader = OperatorsReader::new(BinaryReader::new(rest, 0));
        let operator = reader.read().expect("the instruction was read before");
        Called::Instruction(operator, &rest[..reader.original_position() as usize])
    }

    fn type_of_function(&self, function: u32) -> FunctionType {
        self.function_type(&self.module.info.types[self.module.info.functions[function as usize] as usize])
    }

    fn function_type(&self, ty: &types::FunctionType) -> FunctionType {
        [&ty.params, &ty.results].map(|types| types.iter().map(|&ty| self.value_type(ty)).collect())
    }

    fn value_type(&self, ty: WasmType) -> ValType {
        let (nullable, heap) = match ty {
            WasmType::I32 => return ValType::I32,
            WasmType::I64 => return ValType::I64,
            WasmType::F32 => return ValType::F32,
            WasmType::F64 => return ValType::F64,
            WasmType::V128 => return ValType::V128,
            WasmType::Ref { nullable, heap } => (nullable, heap),
        };
        let named = |ty| wasm_encoder::HeapType::Abstract { shared: false, ty };
        let heap_type = match heap {
            HeapType::Func => named(AbstractHeapType::Func),
            HeapType::Extern => named(AbstractHeapType::Extern),
            HeapType::Exn => named(AbstractHeapType::Exn),
            HeapType::NoFunc => named(AbstractHeapType::NoFunc),
            HeapType::NoExtern => named(AbstractHeapType::NoExtern),
            HeapType::NoExn => named(AbstractHeapType::NoExn),
            HeapType::Concrete(index) => {
                wasm_encoder::HeapType::Concrete(self.module.facts.type_classes[index as usize])
            }
            HeapType::Sibling(_) => unreachable!("a module's own types have no siblings"),
        };
        ValType::Ref(RefType { nullable, heap_type })
    }
}

impl Environment for Surroundings<'_> {
    fn global_type(&self, index: u32) -> Type {
        self.module.info.globals[index as usize].content.ir()
    }

    /// Linkers pad the indices in calls to five bytes, so those are encoded anew.
    fn call(&self, site: &CallSite, is_tail: bool, code: &mut Vec<u8>) {
        let mut sink = InstructionSink::new(code);
        match self.called(site) {
            Called::Function(index) if is_tail => _ = sink.return_call(index),
            Called::Function(index) | Called::Instruction(Operator::Call { function_index: index }, _) => {
                _ = sink.call(index)
            }
            Called::Instruction(Operator::CallIndirect { type_index, table_index }, _) => {
                sink.call_indirect(table_index, type_index);
            }
            Called::Instruction(_, bytes) => code.extend_from_slice(bytes),
        }
    }

    fn own_type(&self) -> FunctionType {
        self.type_of_function(self.module.info.imported.functions + self.symbol.0)
    }

    fn callee_type(&self, site: &CallSite) -> FunctionType {
        match self.called(site) {
            Called::Function(index) => self.type_of_function(index),
            Called::Instruction(operator, _) => {
                self.function_type(&kept_type(&self.module.info, &operator).expect("the instruction was kept"))
            }
        }
    }
}
