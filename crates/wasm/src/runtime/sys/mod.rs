//! The passage between Rust and generated code. All of the runtime's `unsafe` code is in this folder.
//!
//! [`run`] switches to the call's stack and enters generated code. That code switches back to the host's stack for
//! each request, so the call's stack never holds a frame of Rust. A trap therefore ends the call by simply leaving
//! that stack, and skips no destructor.

#![allow(unsafe_code)]

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("aloop's WebAssembly runtime needs Linux on x86-64 or arm64");

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;
mod signals;
mod timer;

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use self::timer::Timer;
use super::State;
use super::unwind::{Origin, Registers};
use crate::abi::Request;
use crate::error::{Error, Trap};

/// A word at a fixed address, through which a store's code finds its innermost [`Activation`].
#[derive(Default)]
pub(super) struct Gate(Arc<AtomicPtr<Activation>>);

impl Gate {
    pub(super) fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }
}

/// A function of the store, with the trampoline and the values for its type.
pub(super) struct Entry<'a> {
    pub trampoline: usize,
    pub code: usize,
    pub context: usize,
    pub values: &'a mut [u128],
}

pub(super) enum Ending {
    Returned,
    Failed(Error),
    Interrupted(Interruption),
    /// A host function panicked.
    Panicked(Box<dyn Any + Send>),
}

/// A signal that ended a call. The call's stack is still as it was.
#[derive(Clone, Copy)]
pub(super) struct Interruption {
    pub origin: Origin,
    /// None if it is for the faulting instruction to tell.
    pub trap: Option<Trap>,
}

/// How generated code goes on after a request.
pub(super) enum Resumption {
    Return(u64),
    Land { pc: usize, sp: usize, exception: u64 },
}

/// The state of generated code that is making a request.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Suspension {
    pub return_address: usize,
    /// As it will be once the request has returned.
    pub sp: usize,
    pub preserved: [usize; arch::PRESERVED],
}

/// What the request entry keeps on the host's stack.
#[repr(C, align(16))]
struct RequestFrame {
    suspension: Suspension,
    /// Where to jump in place of returning, or zero.
    diversion: usize,
}

impl RequestFrame {
    fn divert(&mut self, pc: usize, sp: usize) {
        (self.diversion, self.suspension.sp) = (pc, sp);
    }
}

/// What the request entry and the signal handlers need of a call that is under way.
#[repr(C)]
struct Activation {
    /// The host's stack pointer, with its preserved registers on top. The assembly code expects this field first.
    host_sp: Cell<usize>,
    state: *mut State,
    /// The call's stack, with its guard.
    stack: Range<usize>,
    ending: Cell<Ending>,
}

thread_local! {
    /// It has a constant initializer and no destructor, so a signal handler may read it.
    static INNERMOST: Cell<*const Activation> = const { Cell::new(ptr::null()) };
}

/// Runs `entry` on the stack of the state's innermost call.
pub(super) fn run(state: &mut State, entry: Entry<'_>) -> Ending {
    let _timer = match signals::prepare_thread().and_then(|()| state.deadline.map(Timer::start).transpose()) {
        Ok(timer) => timer,
        Err(cause) => return Ending::Failed(Error::refused("the signals that catch traps", cause)),
    };
    let (stack, gate) = (state.innermost_call().stack.reserved(), state.gate.0.clone());
    let activation = Activation { host_sp: Cell::new(0), state, stack, ending: Cell::new(Ending::Returned) };
    let outer_in_store = gate.swap(ptr::from_ref(&activation).cast_mut(), Relaxed);
    let outer_in_thread = INNERMOST.replace(&activation);
    let Entry { trampoline, code, context, values } = entry;
    // SAFETY: the code was compiled from a valid module, and the state owns all that it can reach. `values` has room
    // for the trampoline's type. Until this returns, the state is reached only through the activation.
    unsafe { arch::enter(code, context, values.as_mut_ptr(), trampoline, activation.stack.end, &activation) };
    INNERMOST.set(outer_in_thread);
    gate.store(outer_in_store, Relaxed);
    activation.ending.into_inner()
}

/// The Rust half of a request. It runs on the host's stack, and nothing unwinds out of it.
extern "C" fn serve(
    activation: &Activation,
    request: usize,
    subject: usize,
    exchange: usize,
    frame: &mut RequestFrame,
) -> u64 {
    // SAFETY: `run` lent the state to the activation, and generated code is suspended.
    let state = unsafe { &mut *activation.state };
    let suspension = frame.suspension;
    let work = AssertUnwindSafe(|| state.serve(Request::ALL[request], subject, exchange, suspension));
    let ending = match catch_unwind(work) {
        Ok(Ok(Resumption::Return(answer))) => return answer,
        Ok(Ok(Resumption::Land { pc, sp, exception })) => {
            frame.divert(pc, sp);
            return exception;
        }
        Ok(Err(error)) => Ending::Failed(error),
        Err(panic) => Ending::Panicked(panic),
    };
    activation.ending.set(ending);
    frame.divert(leave_address(), activation.host_sp.get());
    0
}

fn leave_address() -> usize {
    arch::leave as *const () as usize
}

pub(super) fn request_entry() -> usize {
    arch::request as *const () as usize
}

pub(super) fn memmove_address() -> usize {
    libc::memmove as *const () as usize
}

pub(super) fn memset_address() -> usize {
    libc::memset as *const () as usize
}
