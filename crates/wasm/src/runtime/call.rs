//! Calls from the host into WebAssembly. Each runs on a stack of its own, with a guard below it.

use std::cell::{Cell, RefCell};

use aloop_codegen::CompiledFunction;
use aloop_link::{Mapping, PAGE_BYTES};

use super::code::Direction;
use super::sys::{self, Ending, Entry, Interruption, Suspension};
use super::unwind::{Origin, Registers};
use super::{State, at};
use crate::abi::function_record;
use crate::error::{Error, ErrorKind, Result, Trap};

/// The stack pointer itself may sink a guard's length before anything is touched.
const GUARD_BYTES: usize = (2 * CompiledFunction::STACK_GUARD as usize).next_multiple_of(PAGE_BYTES);

/// How deep host functions may call back into WebAssembly. Each level takes some of the host's own stack.
const MAX_NESTED_CALLS: usize = 100;

const MAX_IDLE_STACKS: usize = 2;

thread_local! {
    static IDLE_STACKS: RefCell<Vec<Mapping>> = const { RefCell::new(Vec::new()) };
    static NESTED_CALLS: Cell<usize> = const { Cell::new(0) };
}

/// A call from the host that is under way.
pub(super) struct Call {
    pub stack: Mapping,
    /// Where it made its last request.
    pub suspension: Suspension,
}

impl State {
    /// Calls the function with the given record. `values` holds the arguments, and has room for the results.
    pub(crate) fn call(&mut self, record: usize, values: &mut [u128]) -> Result<()> {
        let nested = NESTED_CALLS.get();
        if nested >= MAX_NESTED_CALLS {
            return Err(Trap::StackOverflow.into());
        }
        if self.is_past_deadline() {
            return Err(Trap::Deadline.into());
        }
        let ty = self.function_type(record);
        let (params, results) = (self.types.get(ty).params.len(), self.types.get(ty).results.len());
        assert!(values.len() >= params.max(results));
        let entry = Entry {
            trampoline: self.code.trampoline(Direction::HostToWasm, ty, &self.types)?,
            code: self.space.word(at(record, function_record::CODE)),
            context: self.space.word(at(record, function_record::CONTEXT)),
            values,
        };
        self.calls.push(Call { stack: take_stack(self.limits.stack_bytes)?, suspension: Suspension::default() });
        NESTED_CALLS.set(nested + 1);
        let ending = sys::run(self, entry);
        NESTED_CALLS.set(nested);
        let outcome = match ending {
            Ending::Returned => Ok(Ok(())),
            Ending::Failed(error) => Ok(Err(error)),
            Ending::Interrupted(interruption) => Ok(Err(self.explain(interruption))),
            Ending::Panicked(panic) => Err(panic),
        };
        let stack = self.calls.pop().expect("the call was pushed").stack;
        let result = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        // A stack that overflowed has all its pages, which are better given back.
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Trap(Trap::StackOverflow)) {
            keep_stack(stack);
        }
        result
    }

    pub(super) fn innermost_call(&self) -> &Call {
        self.calls.last().expect("code is running")
    }

    pub(super) fn innermost_call_mut(&mut self) -> &mut Call {
        self.calls.last_mut().expect("code is running")
    }

    /// The error for a signal that ended the innermost call.
    fn explain(&self, Interruption { origin, trap }: Interruption) -> Error {
        let innermost = self.frames(origin).next();
        let trap = trap.or_else(|| innermost?.point.trap().map(Trap::from));
        let error = trap.map(Error::from).unwrap_or_else(|| {
            let offset = innermost.map_or(0, |frame| frame.point.offset);
            Error::new(
                ErrorKind::Internal,
                format!("unexpected fault at byte {offset:#x} of a function's machine code"),
            )
        });
        self.with_backtrace(error, origin)
    }

    /// Where a walk of the innermost call's frames can start, given the registers at a signal. Code outside the
    /// store is a routine of the C library or the request entry, neither of which moves the stack pointer.
    pub(super) fn origin_of_signal(&self, registers: Registers) -> Option<Origin> {
        let Registers { pc, sp, link } = registers;
        if self.code.find(pc).is_some() {
            return Some(Origin::Instruction(registers));
        }
        let pushed = || Some((self.innermost_call().stack.word(sp)?, sp + size_of::<usize>()));
        let (return_address, sp) = link.map(|link| (link, sp)).or_else(pushed)?;
        self.code.find(return_address).map(|_| Origin::Callee { return_address, sp })
    }
}

fn take_stack(bytes: usize) -> Result<Mapping> {
    let bytes = bytes.clamp(PAGE_BYTES, isize::MAX as usize).next_multiple_of(PAGE_BYTES);
    let idle = IDLE_STACKS.try_with(|stacks| stacks.borrow_mut().pop()).ok().flatten();
    match idle.filter(|stack| stack.open().len() == bytes) {
        Some(stack) => Ok(stack),
        None => Mapping::guarded(bytes, GUARD_BYTES).map_err(|cause| Error::refused("a stack", cause)),
    }
}

fn keep_stack(stack: Mapping) {
    // While the thread ends there is no pool, and the stack is simply freed.
    _ = IDLE_STACKS.try_with(|stacks| {
        let mut stacks = stacks.borrow_mut();
        if stacks.len() < MAX_IDLE_STACKS {
            stacks.push(stack);
        }
    });
}
