//! A whole module of IR as a WebAssembly module.
//!
//! ```text
//! 0        64 KiB
//! | unused | data with contents | data that starts as zeros | stack, growing down | what `memory.grow` adds
//! ```
//!
//! A function's address is its index in the table, where zero is null. Only what the exports reach is kept.

mod imports;
mod lower;
mod sections;

use aloop_ir::analysis::Cfg;
use aloop_ir::{CallSite, Callee, Data, Definition, Function, Module, Op, Signature, Symbol, Table, Timings, Type};
use rustc_hash::FxHashMap;
use wasm_encoder::{InstructionSink, ValType};

use self::imports::Intrinsic;
use super::{Backend, Environment, FunctionType, value_type};
use crate::CodegenError;

/// No address is below this. So an offset up to it can be added without wrapping.
const FIRST_ADDRESS: u32 = 1 << 16;
const STACK_BYTES: u32 = 8 << 20;
/// Addresses of data and the stack are offsets, which the IR has as i32.
const MAX_STATIC_BYTES: u64 = 1 << 31;
/// The most parameters, and the most results, that engines accept.
const MAX_SIGNATURE_VALUES: usize = 1000;

const STACK_GLOBAL: u32 = 0;
const CONTEXT_GLOBAL: u32 = 1;
const FIRST_VARIABLE_GLOBAL: u32 = 2;
/// So many functions have an index of one byte.
const SHORT_INDICES: usize = 128;

/// What a front door may ask beyond its IR.
#[derive(Clone, Default)]
pub struct Settings {
    /// Data that become i32 globals, with their first values. Their addresses are only loaded from and stored to.
    pub variables: Vec<(Symbol, i32)>,
    /// Whether to leave out the name section.
    pub is_stripped: bool,
}

#[derive(Clone, Copy, Default)]
struct Placement {
    is_kept: bool,
    /// A function's index.
    index: u32,
    /// How many places call it.
    calls: u32,
    /// The address of data, or of a function if anything takes it.
    address: u32,
    intrinsic: Option<Intrinsic>,
}

/// Where each item of a module goes.
#[derive(Default)]
pub struct Program {
    settings: Settings,
    placements: Table<Symbol, Placement>,
    imports: Vec<Symbol>,
    functions: Vec<Symbol>,
    /// In the order of their addresses.
    data: Vec<Symbol>,
    table: Vec<Symbol>,
    types: Vec<FunctionType>,
    type_indices: FxHashMap<FunctionType, u32>,
    /// The lowest address of the stack.
    stack_limit: u32,
    has_stack: bool,
    has_table: bool,
    has_tag: bool,
}

fn function_type(signature: &Signature) -> FunctionType {
    [&signature.params, &signature.results].map(|types| types.iter().map(|&ty| value_type(ty)).collect())
}

fn failure(name: &str, reason: impl Into<String>) -> CodegenError {
    CodegenError { function: name.to_owned(), reason: reason.into(), position: Default::default() }
}

impl Program {
    /// Plans a valid module, whose functions must not change until they are compiled.
    pub fn new(module: &Module, settings: Settings) -> Result<Self, CodegenError> {
        let placements = Table::filled(module.items.len(), Placement::default());
        let mut program = Self { settings, placements, ..Self::default() };
        let mut work: Vec<Symbol> = module.items.keys().filter(|&symbol| module.items[symbol].is_exported).collect();
        if work.iter().any(|&symbol| module.items[symbol].name == "memory") {
            return Err(failure("memory", "a WebAssembly module exports its memory under this name"));
        }
        let (mut addressed, mut cfg) = (Vec::new(), Cfg::default());
        while let Some(symbol) = work.pop() {
            if std::mem::replace(&mut program.placements[symbol].is_kept, true) {
                continue;
            }
            let before = addressed.len();
            match &module.items[symbol].definition {
                Definition::Function(func) => {
                    cfg.compute(func);
                    program.survey(func, &cfg, &mut work, &mut addressed)?;
                }
                Definition::Data(data) => addressed.extend(data.pointers.iter().map(|pointer| pointer.symbol)),
                _ => {}
            }
            work.extend_from_slice(&addressed[before..]);
        }
        program.number_functions(module, addressed)?;
        program.place_data(module)?;
        Ok(program)
    }

    /// The functions that the host must supply.
    pub fn imports(&self) -> &[Symbol] {
        &self.imports
    }

    /// The functions to compile, in the order in which [`Program::write`] takes their bodies.
    pub fn functions(&self) -> &[Symbol] {
        &self.functions
    }

    pub fn compile(
        &self,
        func: &mut Function,
        backend: &mut Backend,
        timings: &mut Timings,
    ) -> Result<Vec<u8>, CodegenError> {
        timings.measure("expand", || {
            super::drop_unreachable(func, &mut backend.cfg);
            lower::run(func, self)
        })?;
        backend.compile(func, self, timings)
    }

    fn survey(
        &mut self,
        func: &Function,
        cfg: &Cfg,
        called: &mut Vec<Symbol>,
        addressed: &mut Vec<Symbol>,
    ) -> Result<(), CodegenError> {
        for data in cfg.order().iter().map(|&block| &func[block]) {
            let operands = data.insts.iter().flat_map(|&value| func.operands(value));
            for &value in operands.chain(data.edges.iter().flat_map(|edge| &edge.args)).chain(&data.insts) {
                match func[value].op {
                    Op::SymbolAddress | Op::ThreadAddress => addressed.push(func[value].symbol()),
                    Op::SlotAddress | Op::StackAllocate => self.has_stack = true,
                    op if op.is_call() => {
                        let site = func.call_site(value);
                        self.has_tag |= op == Op::TryCall;
                        if let Callee::Direct(symbol) = site.callee {
                            called.push(symbol);
                            self.placements[symbol].calls += 1;
                        } else {
                            self.has_table = true;
                            self.add_type(&func.name, &site.signature)?;
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn add_type(&mut self, name: &str, signature: &Signature) -> Result<(), CodegenError> {
        if signature.params.len().max(signature.results.len()) > MAX_SIGNATURE_VALUES {
            let reason = format!("WebAssembly allows at most {MAX_SIGNATURE_VALUES} parameters, and as many results");
            return Err(failure(name, reason));
        }
        self.intern(function_type(signature));
        Ok(())
    }

    fn intern(&mut self, ty: FunctionType) {
        self.type_indices.entry(ty).or_insert_with_key(|ty| {
            self.types.push(ty.clone());
            self.types.len() as u32 - 1
        });
    }

    fn number_functions(&mut self, module: &Module, mut addressed: Vec<Symbol>) -> Result<(), CodegenError> {
        for (symbol, item) in module.items.iter() {
            match &item.definition {
                _ if !self.placements[symbol].is_kept => {}
                Definition::Data(_) => self.data.push(symbol),
                Definition::ImportedData => return Err(failure(&item.name, "WebAssembly cannot import data")),
                Definition::Function(_) => self.functions.push(symbol),
                Definition::ImportedFunction(signature) => match Intrinsic::find(&item.name, signature)? {
                    None => self.imports.push(symbol),
                    intrinsic => self.placements[symbol].intrinsic = intrinsic,
                },
            }
            self.has_tag |= self.placements[symbol].intrinsic == Some(Intrinsic::Throw);
        }
        if self.imports.len() + self.functions.len() > SHORT_INDICES {
            self.functions.sort_by_key(|&symbol| std::cmp::Reverse(self.placements[symbol].calls));
            self.functions[SHORT_INDICES.saturating_sub(self.imports.len())..].sort_unstable();
        }
        for (index, symbol) in (0..).zip([&self.imports[..], &self.functions].concat()) {
            let item = &module.items[symbol];
            self.placements[symbol].index = index;
            self.add_type(&item.name, item.signature().expect("it is a function"))?;
        }
        if self.has_stack {
            self.intern(FunctionType::default());
        }
        if self.has_tag {
            self.intern([vec![ValType::I64], Vec::new()]);
        }
        addressed.sort_unstable();
        addressed.dedup();
        for symbol in addressed.into_iter().filter(|&symbol| module.items[symbol].signature().is_some()) {
            if self.placements[symbol].intrinsic.is_some() {
                return Err(failure(&module.items[symbol].name, "this is an instruction, so it has no address"));
            }
            self.table.push(symbol);
            (self.placements[symbol].address, self.has_table) = (self.table.len() as u32, true);
        }
        Ok(())
    }

    fn place_data(&mut self, module: &Module) -> Result<(), CodegenError> {
        self.data.sort_by_cached_key(|&symbol| {
            let data = data_of(module, symbol);
            data.pointers.is_empty() && data.bytes.iter().all(|&byte| byte == 0)
        });
        let mut end = u64::from(FIRST_ADDRESS);
        for &symbol in &self.data {
            let data = data_of(module, symbol);
            let address = end.next_multiple_of(data.align.into());
            // Distinct items have distinct addresses.
            (self.placements[symbol].address, end) = (address as u32, address + data.size.max(1));
            if end + u64::from(STACK_BYTES) >= MAX_STATIC_BYTES {
                return Err(failure(&module.items[symbol].name, "the data and the stack do not fit in 2 GiB"));
            }
        }
        self.stack_limit = end.next_multiple_of(16) as u32;
        Ok(())
    }

    fn global_of(&self, symbol: Symbol) -> Option<u32> {
        Some(FIRST_VARIABLE_GLOBAL + self.settings.variables.iter().position(|it| it.0 == symbol)? as u32)
    }

    fn stack_top(&self) -> u32 {
        self.stack_limit + if self.has_stack { STACK_BYTES } else { 0 }
    }
}

fn data_of(module: &Module, symbol: Symbol) -> &Data {
    let Definition::Data(data) = &module.items[symbol].definition else { unreachable!("the symbol is that of data") };
    data
}

impl Environment for Program {
    fn global_type(&self, index: u32) -> Type {
        if index == CONTEXT_GLOBAL { Type::I64 } else { Type::I32 }
    }

    fn call(&self, site: &CallSite, is_tail: bool, code: &mut Vec<u8>) {
        let mut sink = InstructionSink::new(code);
        let Callee::Direct(symbol) = site.callee else {
            let ty = self.type_indices[&function_type(&site.signature)];
            _ = if is_tail { sink.return_call_indirect(0, ty) } else { sink.call_indirect(0, ty) };
            return;
        };
        match (self.placements[symbol], is_tail) {
            (Placement { intrinsic: Some(intrinsic), .. }, false) => intrinsic.write(&mut sink),
            (Placement { intrinsic: Some(intrinsic), .. }, true) => intrinsic.write(&mut sink).return_(),
            (Placement { index, .. }, false) => sink.call(index),
            (Placement { index, .. }, true) => sink.return_call(index),
        };
    }

    fn overflow_function(&self) -> Option<u32> {
        self.has_stack.then_some((self.imports.len() + self.functions.len()) as u32)
    }
}
