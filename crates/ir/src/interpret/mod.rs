//! The reference interpreter: slow, plain, and the judge of what a function means.

mod sandbox;

pub use sandbox::Sandbox;

use std::ops::Range;

use crate::eval::{Bits, evaluate, extend_loaded};
use crate::{Block, Callee, Function, Inst, Op, Position, Slot, Symbol, Table, TrapCode, Type, Value};

/// The deepest nest of calls. One more traps as a stack overflow.
pub const MAX_DEPTH: usize = 10_000;

/// Everything outside the interpreted functions. `'a` is the life of their bodies.
pub trait Environment<'a> {
    /// The body to interpret for a symbol, or none if it is external.
    fn body(&self, symbol: Symbol) -> Option<&'a Function>;

    fn symbol_address(&self, symbol: Symbol) -> u64;

    /// The inverse of [`Environment::symbol_address`], for indirect calls.
    fn symbol_at(&self, address: u64) -> Option<Symbol>;

    /// Runs a function that has no body.
    fn call_external(&mut self, symbol: Symbol, context: u64, args: &[Bits]) -> Result<Vec<Bits>, Stop>;

    /// The bytes at an address, if all of them are mapped.
    fn memory(&mut self, address: u64, len: usize) -> Option<&mut [u8]>;

    /// Mapped addresses for the stack slots, aligned to 16.
    fn stack(&self) -> Range<u64>;
}

/// Why a run gave no results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("trap: {0}")]
    Trap(TrapCode),
    /// An exception that no `try_call` caught. External functions throw by returning this.
    #[error("uncaught exception {0:#x}")]
    Thrown(u64),
    #[error("out of fuel")]
    OutOfFuel,
    /// The program broke a promise, so it has no meaning.
    #[error("undefined: {0}")]
    Undefined(String),
}

struct Frame<'a> {
    symbol: Symbol,
    func: &'a Function,
    values: Table<Value, Bits>,
    context: u64,
    block: Block,
    /// The index of the next instruction.
    next: usize,
    slots: Table<Slot, u64>,
    /// The lowest address of the stack that is in use.
    stack_pointer: u64,
    /// What the last call gave: its results, or the value that it threw.
    received: Vec<Bits>,
}

impl Frame<'_> {
    /// The instruction that is running.
    fn current(&self) -> Value {
        self.func[self.block].insts[self.next.saturating_sub(1)]
    }
}

pub struct Interpreter<'a, E> {
    pub environment: E,
    /// The number of instructions that may still run.
    pub fuel: u64,
    frames: Vec<Frame<'a>>,
}

impl<'a, E: Environment<'a>> Interpreter<'a, E> {
    pub fn new(environment: E, fuel: u64) -> Self {
        Self { environment, fuel, frames: Vec::new() }
    }

    /// Runs a valid function to its end.
    pub fn run(&mut self, symbol: Symbol, context: u64, args: &[Bits]) -> Result<Vec<Bits>, Stop> {
        self.frames.clear();
        let mut outcome = self.enter(symbol, context, args);
        loop {
            outcome = match outcome {
                Ok(None) => self.step(),
                Ok(Some(results)) if self.frames.is_empty() => return Ok(results),
                Ok(Some(results)) => Ok(self.resume(results, 0)),
                Err(Stop::Thrown(thrown)) => {
                    let catches = |frame: &Frame<'_>| frame.func[frame.current()].op == Op::TryCall;
                    let catcher = self.frames.iter().rposition(catches).ok_or(Stop::Thrown(thrown))?;
                    self.frames.truncate(catcher + 1);
                    Ok(self.resume(vec![thrown.into()], 1))
                }
                Err(stop) => return Err(stop),
            };
        }
    }

    /// Where the last run stopped: each function and the offset in it, innermost first, inlined calls included.
    pub fn backtrace(&self) -> Vec<(Symbol, u32)> {
        let mut trace = Vec::new();
        for frame in self.frames.iter().rev() {
            let mut position: Position = frame.func.position(frame.current());
            while let Some(index) = position.inlined.checked_sub(1) {
                let inlined = frame.func.inlined[index as usize];
                trace.push((inlined.callee, position.offset));
                position = inlined.call;
            }
            trace.push((frame.symbol, position.offset));
        }
        trace
    }

    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("a function is running")
    }

    /// Starts a call. An external one gives its results at once.
    fn enter(&mut self, symbol: Symbol, context: u64, args: &[Bits]) -> Result<Option<Vec<Bits>>, Stop> {
        let Some(func) = self.environment.body(symbol) else {
            return self.environment.call_external(symbol, context, args).map(Some);
        };
        if args.len() != func.signature.params.len() {
            return Err(Stop::Undefined(format!("{symbol} is called with {} arguments", args.len())));
        }
        if func.has_wide_vectors() {
            return Err(Stop::Undefined(format!("{symbol} has vectors of over 128 bits, which are not interpreted")));
        }
        let stack = self.environment.stack();
        let mut stack_pointer = self.frames.last().map_or(stack.end, |caller| caller.stack_pointer);
        let mut slots = Table::default();
        for slot in func.slots.values() {
            stack_pointer = stack_pointer.saturating_sub(u64::from(slot.size).next_multiple_of(16));
            slots.push(stack_pointer);
        }
        if stack_pointer < stack.start || self.frames.len() == MAX_DEPTH {
            return Err(Stop::Trap(TrapCode::StackOverflow));
        }
        let mut values = Table::filled(func.value_count(), 0);
        for (&param, &arg) in func[Function::ENTRY].params.iter().zip(args) {
            values[param] = arg & Bits::MAX >> (128 - func.ty(param).bits());
        }
        let (block, received) = (Function::ENTRY, Vec::new());
        self.frames.push(Frame { symbol, func, values, context, block, next: 0, slots, stack_pointer, received });
        Ok(None)
    }

    /// Goes on after a call, along `edge` if it is a `try_call`.
    fn resume(&mut self, received: Vec<Bits>, edge: usize) -> Option<Vec<Bits>> {
        let frame = self.frame();
        frame.received = received;
        if frame.func[frame.current()].op == Op::TryCall {
            self.follow(edge);
        }
        None
    }

    fn value(&self, value: Value) -> Bits {
        let frame = self.frames.last().expect("a function is running");
        let inst = &frame.func[value];
        match inst.op {
            Op::Context => frame.context.into(),
            Op::SymbolAddress => self.environment.symbol_address(inst.symbol()).into(),
            Op::SlotAddress => frame.slots[inst.slot()].into(),
            _ => frame.func.constant_value(value).unwrap_or(frame.values[value]),
        }
    }

    fn values(&self, values: &[Value]) -> Vec<Bits> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn follow(&mut self, edge: usize) {
        let Frame { func, block, .. } = *self.frame();
        let edge = &func[block].edges[edge];
        let args = self.values(&edge.args);
        let frame = self.frame();
        func[edge.target].params.iter().zip(args).for_each(|(&param, arg)| frame.values[param] = arg);
        (frame.block, frame.next) = (edge.target, 0);
    }

    /// Runs one instruction. Results mean that a function has returned.
    fn step(&mut self) -> Result<Option<Vec<Bits>>, Stop> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Stop::OutOfFuel)?;
        let frame = self.frame();
        frame.next += 1;
        let (func, value) = (frame.func, frame.current());
        let inst = &func[value];
        let mut operands = [0; 3];
        inst.args().iter().zip(&mut operands).for_each(|(&arg, bits)| *bits = self.value(arg));
        match inst.op {
            Op::Jump => self.follow(0),
            Op::Branch => self.follow(usize::from(operands[0] == 0)),
            Op::Switch => self.follow(func.switch_choice(value, operands[0] as u32)),
            Op::TrapIf if operands[0] == 0 => {}
            Op::Trap | Op::TrapIf => return Err(Stop::Trap(inst.trap_code())),
            Op::Return => {
                let results = self.values(func.operands(value));
                self.frames.pop();
                return Ok(Some(results));
            }
            Op::Result | Op::Caught => {
                let frame = self.frame();
                let received = frame.received.get(inst.result_index() as usize);
                frame.values[value] = *received.ok_or_else(|| Stop::Undefined("a result is missing".into()))?;
            }
            Op::Fence | Op::Reveal => {}
            Op::ThreadAddress => self.frame().values[value] = self.environment.symbol_address(inst.symbol()).into(),
            Op::ArgumentsAddress => return Err(Stop::Undefined("only machine code has arguments on a stack".into())),
            Op::StackAllocate => {
                let (floor, frame) = (self.environment.stack().start, self.frame());
                let address = frame.stack_pointer.checked_sub(operands[0] as u64).filter(|&address| address >= floor);
                frame.stack_pointer = address.ok_or(Stop::Trap(TrapCode::StackOverflow))? & !15;
                frame.values[value] = frame.stack_pointer.into();
            }
            op if op.is_atomic() => self.frame().values[value] = self.atomic(inst, operands)?,
            op if op.is_call() => return self.call(func, value),
            op if op.is_load() => {
                let mut bytes = [0; 16];
                let memory = self.memory(func, value, operands[0])?;
                bytes[..memory.len()].copy_from_slice(memory);
                self.frame().values[value] = extend_loaded(op, inst.ty, Bits::from_le_bytes(bytes));
            }
            op if op.is_store() => {
                let memory = self.memory(func, value, operands[0])?;
                memory.copy_from_slice(&operands[1].to_le_bytes()[..memory.len()]);
            }
            _ => self.frame().values[value] = evaluate(inst, func.ty(inst.arg(0)), operands).map_err(Stop::Trap)?,
        }
        Ok(None)
    }

    fn memory(&mut self, func: &Function, access: Value, base: Bits) -> Result<&mut [u8], Stop> {
        let inst = &func[access];
        let origin = if func.ty(inst.arg(0)) == Type::I32 { self.frame().context } else { 0 };
        let address = origin.wrapping_add(base as u64).wrapping_add_signed(inst.offset().into());
        let fault = || match inst.access().trap() {
            Some(code) => Stop::Trap(code),
            None => Stop::Undefined(format!("{access} in {} touches the unmapped address {address:#x}", func.name)),
        };
        self.environment.memory(address, func.access_bytes(access) as usize).ok_or_else(fault)
    }

    fn atomic(&mut self, inst: &Inst, [address, operand, replacement]: [Bits; 3]) -> Result<Bits, Stop> {
        let (len, mut bytes) = (inst.lane().bits() as usize / 8, [0; 16]);
        let memory = self.environment.memory(address as u64, len).filter(|_| address.is_multiple_of(len as Bits));
        let memory = memory.ok_or_else(|| Stop::Undefined(format!("{address:#x} is unmapped or not aligned")))?;
        bytes[..len].copy_from_slice(memory);
        let old = Bits::from_le_bytes(bytes);
        let new = match inst.op {
            Op::AtomicStore | Op::AtomicSwap => operand,
            Op::AtomicAdd => old + operand,
            Op::AtomicAnd => old & operand,
            Op::AtomicOr => old | operand,
            Op::AtomicXor => old ^ operand,
            Op::AtomicCas if operand.to_le_bytes()[..len] == *memory => replacement,
            _ => old,
        };
        memory.copy_from_slice(&new.to_le_bytes()[..len]);
        Ok(old)
    }

    fn call(&mut self, func: &Function, call: Value) -> Result<Option<Vec<Bits>>, Stop> {
        let site = func.call_site(call);
        let operands = self.values(func.operands(call));
        let (args, extra) = operands.split_at(site.signature.params.len());
        let context = if site.switches_context { extra[0] as u64 } else { self.frame().context };
        let symbol = match site.callee {
            Callee::Direct(symbol) => Some(symbol),
            Callee::Indirect => self.environment.symbol_at(extra[extra.len() - 1] as u64),
        };
        let fits = |&symbol: &Symbol| self.environment.body(symbol).is_none_or(|body| body.signature == site.signature);
        let symbol = symbol.filter(fits).ok_or_else(|| Stop::Undefined(format!("{call} calls no fitting function")))?;
        if func[call].op == Op::TailCall {
            self.frames.pop();
        }
        self.enter(symbol, context, args)
    }
}
