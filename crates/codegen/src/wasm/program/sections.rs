//! Writes a planned module's sections.

use aloop_ir::{Module, Symbol};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ElementSection, Elements, EntityType, ExportKind, ExportSection, Function,
    FunctionSection, GlobalSection, GlobalType, ImportSection, MemorySection, MemoryType, NameMap, NameSection,
    RefType, TableSection, TableType, TagKind, TagSection, TagType, TypeSection, ValType,
};

use super::imports::split_name;
use super::{CONTEXT_GLOBAL, FunctionType, Program, STACK_GLOBAL, data_of, function_type};
use crate::wasm::Environment;

const PAGE_BYTES: u64 = 1 << 16;
/// A run of zeros this long is worth a new data segment.
const MIN_GAP_BYTES: u32 = 9;
/// Half of what engines accept.
const MAX_SEGMENTS: u32 = 50_000;

impl Program {
    /// The module's bytes, given the compiled [`Program::functions`].
    pub fn write(&self, module: &Module, bodies: &[Vec<u8>]) -> Vec<u8> {
        let type_of = |symbol: Symbol| {
            self.type_indices[&function_type(module.items[symbol].signature().expect("it is a function"))]
        };
        let mut types = TypeSection::new();
        self.types.iter().for_each(|[params, results]| types.ty().function(params.clone(), results.clone()));
        let mut imports = ImportSection::new();
        for &symbol in &self.imports {
            let (from, field) = split_name(&module.items[symbol].name);
            imports.import(from, field, EntityType::Function(type_of(symbol)));
        }
        let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
        for (&symbol, body) in self.functions.iter().zip(bodies) {
            functions.function(type_of(symbol));
            code.raw(body);
        }
        if let Some(index) = self.overflow_function() {
            let mut endless = Function::new([]);
            endless.instructions().call(index).end();
            functions.function(self.type_indices[&FunctionType::default()]);
            code.function(&endless);
        }

        let mut out = wasm_encoder::Module::new();
        out.section(&types).section(&imports).section(&functions);
        if self.has_table {
            let size = self.table.len() as u64 + 1;
            let (element_type, maximum) = (RefType::FUNCREF, Some(size));
            let table = TableType { element_type, table64: false, minimum: size, maximum, shared: false };
            out.section(TableSection::new().table(table));
        }
        let minimum = u64::from(self.stack_top()).div_ceil(PAGE_BYTES);
        let memory = MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None };
        out.section(MemorySection::new().memory(memory));
        if self.has_tag {
            let func_type_idx = self.type_indices[&[vec![ValType::I64], Vec::new()]];
            out.section(TagSection::new().tag(TagType { kind: TagKind::Exception, func_type_idx }));
        }
        let (globals, exports) = self.globals_and_exports(module);
        out.section(&globals).section(&exports);
        if !self.table.is_empty() {
            let indices = self.table.iter().map(|&symbol| self.placements[symbol].index).collect();
            out.section(ElementSection::new().active(None, &ConstExpr::i32_const(1), Elements::Functions(indices)));
        }
        out.section(&code).section(&self.data_section(module));
        if !self.settings.is_stripped {
            out.section(&self.names(module));
        }
        out.finish()
    }

    /// Exported data is a global that holds its address.
    fn globals_and_exports(&self, module: &Module) -> (GlobalSection, ExportSection) {
        let (mut globals, mut exports) = (GlobalSection::new(), ExportSection::new());
        let global = |val_type, mutable| GlobalType { val_type, mutable, shared: false };
        globals.global(global(ValType::I32, true), &ConstExpr::i32_const(self.stack_top() as i32));
        globals.global(global(ValType::I64, true), &ConstExpr::i64_const(0));
        for &(_, first) in &self.settings.variables {
            globals.global(global(ValType::I32, true), &ConstExpr::i32_const(first));
        }
        exports.export("memory", ExportKind::Memory, 0);
        for (symbol, item) in module.items.iter().filter(|(_, item)| item.is_exported) {
            let placement = self.placements[symbol];
            if item.signature().is_some() {
                exports.export(&item.name, ExportKind::Func, placement.index);
            } else {
                exports.export(&item.name, ExportKind::Global, globals.len());
                globals.global(global(ValType::I32, false), &ConstExpr::i32_const(placement.address as i32));
            }
        }
        (globals, exports)
    }

    fn data_section(&self, module: &Module) -> DataSection {
        let gap = MIN_GAP_BYTES.max(self.stack_limit / MAX_SEGMENTS) as usize;
        let mut segments: Vec<(usize, Vec<u8>)> = Vec::new();
        let mut put = |address: usize, bytes: &[u8]| {
            for (address, &byte) in (address..).zip(bytes).filter(|&(_, &byte)| byte != 0) {
                match segments.last_mut() {
                    Some((start, contents)) if address - *start < contents.len() + gap => {
                        contents.resize(address - *start, 0);
                        contents.push(byte);
                    }
                    _ => segments.push((address, vec![byte])),
                }
            }
        };
        for &symbol in &self.data {
            let (data, start, mut done) = (data_of(module, symbol), self.placements[symbol].address as usize, 0);
            let plain = |from: usize, to: usize| data.bytes.get(from..to.min(data.bytes.len())).unwrap_or_default();
            for pointer in &data.pointers {
                let offset = pointer.offset as usize;
                let address = i64::from(self.placements[pointer.symbol].address).wrapping_add(pointer.addend);
                put(start + done, plain(done, offset));
                put(start + offset, &address.to_le_bytes()[..pointer.bytes() as usize]);
                done = offset + pointer.bytes() as usize;
            }
            put(start + done, plain(done, usize::MAX));
        }
        let mut section = DataSection::new();
        for (address, contents) in segments {
            section.active(0, &ConstExpr::i32_const(address as i32), contents);
        }
        section
    }

    fn names(&self, module: &Module) -> NameSection {
        let (mut functions, mut globals, mut section) = (NameMap::new(), NameMap::new(), NameSection::new());
        for &symbol in self.imports.iter().chain(&self.functions) {
            functions.append(self.placements[symbol].index, &module.items[symbol].name);
        }
        self.overflow_function().into_iter().for_each(|index| functions.append(index, "aloop.stack_overflow"));
        globals.append(STACK_GLOBAL, "__stack_pointer");
        globals.append(CONTEXT_GLOBAL, "aloop.context");
        section.functions(&functions);
        section.globals(&globals);
        section
    }
}
