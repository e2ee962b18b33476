//! The second pass over a module: it turns each validated function body into IR.
//!
//! The operand stack holds IR values, and locals are the builder's variables. Code that cannot be reached is skipped.

mod bulk;
mod calls;
mod control;
mod exceptions;
pub(crate) mod kept;
mod memory;
mod operators;
mod simd;
mod state;
pub(crate) mod trampolines;
mod visitor;

use std::sync::Arc;

use aloop_codegen::Cpu;
use aloop_ir::{
    Block, Builder, Convention, Function, Handle, Position, Region, Signature, Slot, Symbol, Type, Value, Variable,
};
use wasmparser::{FunctionBody, ValType};

use self::control::Frame;
use crate::abi::Layout;
use crate::decode::{Decoded, Facts, malformed};
use crate::error::Result;
use crate::info::ModuleInfo;
use crate::types::TypeId;

/// The classes of memory that generated code touches.
mod region {
    use super::Region;

    /// All linear memories: two imports may be one memory.
    pub(super) const MEMORY: Region = Region::new(0);
    pub(super) const MEMORY_SIZES: Region = Region::new(1);
    /// What instantiation wrote once and for all.
    pub(super) const FIXED: Region = Region::new(2);
    pub(super) const TABLES: Region = Region::new(3);
    /// Operands of requests, and exceptions.
    pub(super) const EXCHANGE: Region = Region::new(4);
    pub(super) const IMPORTED_GLOBALS: Region = Region::new(5);
    const FIRST_GLOBAL: u8 = 6;

    pub(super) fn own_global(index: u32) -> Region {
        Region::new(FIRST_GLOBAL + (index % u32::from(Region::COUNT - FIRST_GLOBAL)) as u8)
    }
}

/// Translates the functions of one module in turn, reusing its memory. Each thread has its own.
pub(crate) struct Translator<'a> {
    info: &'a ModuleInfo,
    facts: &'a Facts,
    bodies: &'a [FunctionBody<'a>],
    layout: &'a Layout,
    /// None if the output is WebAssembly again, which keeps some instructions as they are.
    cpu: Option<Cpu>,
    /// By type, made on first use. Sharing them among threads would contend for their reference counts.
    signatures: Vec<Option<Arc<Signature>>>,
    request_signature: Arc<Signature>,
    memmove_signature: Arc<Signature>,
    memset_signature: Arc<Signature>,

    builder: Builder,
    locals: Locals,
    stack: Vec<Value>,
    frames: Vec<Frame>,
    /// How many blocks have begun, and not ended, in code that cannot be reached.
    dead_depth: u32,
    /// The open `try_table`s, innermost last.
    handlers: Vec<exceptions::Handler>,
    /// Holds the operands of requests.
    exchange: Option<Slot>,
}

impl<'a> Translator<'a> {
    pub(crate) fn new(module: &'a Decoded<'a>, layout: &'a Layout, cpu: Option<Cpu>) -> Self {
        use Type::{I32, I64};
        Self {
            info: &module.info,
            facts: &module.facts,
            bodies: &module.bodies,
            layout,
            cpu,
            signatures: vec![None; module.info.types.len()],
            request_signature: calls::request_signature(),
            memmove_signature: Arc::new(Signature::new([I64, I64, I64], [], Convention::C)),
            memset_signature: Arc::new(Signature::new([I64, I32, I64], [], Convention::C)),
            builder: Builder::default(),
            locals: Locals::default(),
            stack: Vec::new(),
            frames: Vec::new(),
            dead_depth: 0,
            handlers: Vec::new(),
            exchange: None,
        }
    }

    /// The IR of a defined function, or of a dispatch table's trap. It lasts until the next call.
    pub(crate) fn translate(&mut self, symbol: Symbol) -> Result<&mut Function> {
        match self.info.function_of(symbol) {
            Some(function) => {
                let ty = self.info.functions[function as usize];
                self.restart(symbol, ty);
                self.body(&self.bodies[symbol.index()], ty)?;
            }
            None => {
                let (ty, code) = self.facts.dispatch_traps[symbol.index() - self.bodies.len()];
                self.restart(symbol, ty);
                self.builder.trap(code);
            }
        }
        Ok(self.builder.finish())
    }

    fn restart(&mut self, symbol: Symbol, ty: TypeId) {
        let signature = self.signature(ty);
        self.builder.restart(&self.info.symbol_name(symbol), signature);
        self.builder.func.extent = self.extent();
        self.locals.clear();
        self.stack.clear();
        self.frames.clear();
        self.dead_depth = 0;
        self.handlers.clear();
        self.exchange = None;
    }

    fn body(&mut self, body: &FunctionBody<'a>, ty: TypeId) -> Result<()> {
        for index in 0..self.builder.func.signature.params.len() {
            let param = self.builder.func[Function::ENTRY].params[index];
            self.locals.declare(1, self.builder.func.ty(param));
            let variable = self.local(index as u32);
            self.builder.set(variable, param);
        }
        let mut declarations = body.get_locals_reader().map_err(malformed)?;
        for _ in 0..declarations.get_count() {
            let (count, ty) = declarations.read().map_err(malformed)?;
            self.locals.declare(count, self.ir_type(ty));
        }
        self.begin_function(ty);
        let mut reader = declarations.get_binary_reader();
        while !reader.eof() {
            self.builder.position = Position::at(reader.original_position() as u32);
            reader.visit_operator(self).map_err(malformed)??;
        }
        Ok(())
    }

    fn signature(&mut self, ty: TypeId) -> Arc<Signature> {
        let reference = self.reference_type();
        self.signatures[ty as usize]
            .get_or_insert_with(|| Arc::new(self.info.types[ty as usize].signature_with(reference)))
            .clone()
    }

    /// In machine code a reference is a plain word.
    fn reference_type(&self) -> Type {
        if self.cpu.is_some() { Type::I64 } else { Type::Ref }
    }

    fn ir_type(&self, ty: ValType) -> Type {
        match ty {
            ValType::I32 => Type::I32,
            ValType::I64 => Type::I64,
            ValType::F32 => Type::F32,
            ValType::F64 => Type::F64,
            ValType::V128 => Type::V128,
            ValType::Ref(_) => self.reference_type(),
        }
    }

    #[inline]
    fn local(&mut self, index: u32) -> Variable {
        match self.locals.variables[index as usize] {
            Some(variable) => variable,
            None => self.locals.first_use(index, &mut self.builder),
        }
    }

    #[inline]
    fn push(&mut self, value: Value) {
        self.stack.push(value);
    }

    #[inline]
    fn pop(&mut self) -> Value {
        self.stack.pop().expect("validation found an operand here")
    }

    #[inline]
    fn top(&self) -> Value {
        *self.stack.last().expect("validation found an operand here")
    }

    /// The top `N` operands, the topmost last.
    #[inline]
    fn pop_many<const N: usize>(&mut self) -> [Value; N] {
        let operands = *self.stack.last_chunk().expect("validation found operands here");
        self.stack.truncate(self.stack.len() - N);
        operands
    }

    #[inline]
    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        self.builder.func.constant(ty, bits)
    }

    fn new_block(&mut self) -> Block {
        self.builder.func.add_block()
    }
}

/// A function may declare 50,000 locals in a few bytes, so only those that it uses cost anything.
#[derive(Default)]
struct Locals {
    /// Runs of one type, each with the index that follows it.
    runs: Vec<(u32, Type)>,
    variables: Vec<Option<Variable>>,
    used: Vec<u32>,
}

impl Locals {
    fn clear(&mut self) {
        self.runs.clear();
        self.used.drain(..).for_each(|index| self.variables[index as usize] = None);
    }

    fn declare(&mut self, count: u32, ty: Type) {
        let end = self.runs.last().map_or(0, |&(end, _)| end) + count;
        self.runs.push((end, ty));
        if self.variables.len() < end as usize {
            self.variables.resize(end as usize, None);
        }
    }

    fn first_use(&mut self, index: u32, builder: &mut Builder) -> Variable {
        let (_, ty) = self.runs[self.runs.partition_point(|&(end, _)| end <= index)];
        self.used.push(index);
        *self.variables[index as usize].insert(builder.variable(ty))
    }
}
