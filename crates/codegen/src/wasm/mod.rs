//! The WebAssembly back end. It leaves before machine lowering, since the engine allocates registers.
//!
//! | phase | what it does |
//! |---|---|
//! | `expand` | spells out the operations that WebAssembly lacks |
//! | `narrow` | computes in 32 bits what is only used in 32 bits |
//! | `dispatch` | gives each loop a single entry |
//! | `references` | gives each reference its WebAssembly type |
//! | `order` | orders the blocks, and nests a `block` or `loop` for each label |
//! | `stack` | arranges instructions as trees on the operand stack |
//! | `locals` | shares locals among the values that remain |
//! | `emit` | writes the bytes |
//!
//! [`Backend`] takes functions that already address memory as WebAssembly does. An i32 address is one in memory 0. The
//! context is zero, and the globals lie below it: see [`global_offset`]. [`Program`] brings any module to that form.

mod dispatch;
mod emit;
mod expand;
mod locals;
mod narrow;
mod order;
mod program;
mod references;
mod scalar;
mod stack;
mod vector;

use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::{CallSite, Cursor, Function, Timings, Type, Value};
use wasm_encoder::ValType;

pub use self::program::{Program, Settings};
use crate::CodegenError;

/// The limits that engines share.
const MAX_LOCALS: usize = 50_000;
const MAX_BODY_BYTES: usize = 7_654_321;

/// Globals lie so far apart that no access spans two.
const GLOBAL_SPACING: i32 = 32;

/// The offset from the context of an i64 that holds the bytes in memory 0.
pub const MEMORY_SIZE_OFFSET: i32 = -GLOBAL_SPACING;

/// The offset from the context at which loads and stores reach a global.
pub const fn global_offset(index: u32) -> i32 {
    -GLOBAL_SPACING * (index as i32 + 2)
}

/// The inverse of [`global_offset`].
fn global_at(offset: i32) -> u32 {
    (-offset / GLOBAL_SPACING - 2) as u32
}

/// The types of a function's parameters, and of its results.
pub type FunctionType = [Vec<ValType>; 2];

/// What a function needs to know of its module.
pub trait Environment {
    fn global_type(&self, index: u32) -> Type;

    /// Writes a call whose operands are on the stack. A symbol may stand for any instruction.
    fn call(&self, site: &CallSite, is_tail: bool, code: &mut Vec<u8>);

    /// The type of the function being compiled, with one index for each class of equivalent types. It is asked only
    /// if the function has references.
    fn own_type(&self) -> FunctionType {
        unreachable!("the module has no references")
    }

    /// The same for what a call reaches.
    fn callee_type(&self, _site: &CallSite) -> FunctionType {
        unreachable!("the module has no references")
    }

    /// A function that exhausts the engine's stack, which is how to trap as `stack_overflow`.
    fn overflow_function(&self) -> Option<u32> {
        None
    }
}

/// Compiles functions one after another, reusing its memory. Each thread has its own.
#[derive(Default)]
pub struct Backend {
    cfg: Cfg,
    loops: Loops,
}

impl Backend {
    /// The locals and instructions of a function, which is left unfit for any other use.
    pub fn compile(
        &mut self,
        func: &mut Function,
        environment: &dyn Environment,
        timings: &mut Timings,
    ) -> Result<Vec<u8>, CodegenError> {
        let Self { cfg, loops } = self;
        timings.measure("expand", || {
            drop_unreachable(func, cfg);
            expand::run(func)
        })?;
        timings.measure("narrow", || narrow::run(func, cfg));
        let order = timings.measure("structure", || {
            loops.compute(cfg);
            if dispatch::run(func, cfg, loops) {
                cfg.compute(func);
                loops.compute(cfg);
            }
            order::Order::new(func, cfg, loops)
        });
        let types = timings.measure("expand", || references::Types::new(func, cfg, environment))?;
        let code = timings.measure("stack", || stack::Code::new(func, &order));
        let locals = timings.measure("locals", || locals::Locals::new(func, cfg, loops, &order, &code, &types));
        if locals.count() > MAX_LOCALS {
            return Err(CodegenError::new(func, format!("it needs more than {MAX_LOCALS} WebAssembly locals")));
        }
        let body = timings.measure("encode", || emit::body(func, loops, &order, &code, &locals, &types, environment));
        if body.len() > MAX_BODY_BYTES {
            return Err(CodegenError::new(func, format!("its WebAssembly is longer than {MAX_BODY_BYTES} bytes")));
        }
        Ok(body)
    }
}

/// What cannot be reached was never verified.
fn drop_unreachable(func: &mut Function, cfg: &mut Cfg) {
    cfg.compute(func);
    for block in func.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
        func[block] = Default::default();
    }
}

/// A [`Program`] holds references as i64.
fn value_type(ty: Type) -> ValType {
    match ty {
        Type::I32 => ValType::I32,
        Type::I64 | Type::Ref => ValType::I64,
        Type::F32 => ValType::F32,
        Type::F64 => ValType::F64,
        Type::V128 => ValType::V128,
        Type::Void | Type::V256 | Type::V512 => unreachable!("no value is void, and wide vectors were refused"),
    }
}

fn refusal(func: &Function, value: Value, what: &str) -> CodegenError {
    CodegenError { position: func.position(value), ..CodegenError::new(func, format!("WebAssembly has no {what}")) }
}

/// Empties each block, and has `visit` put back or replace each instruction. It may leave aliases.
fn rebuild(
    func: &mut Function,
    mut visit: impl FnMut(&mut Cursor<'_>, Value) -> Result<(), CodegenError>,
) -> Result<(), CodegenError> {
    for block in func.blocks.keys() {
        for value in std::mem::take(&mut func[block].insts) {
            visit(&mut Cursor { position: func.position(value), func, block }, value)?;
        }
    }
    func.resolve_aliases();
    Ok(())
}
