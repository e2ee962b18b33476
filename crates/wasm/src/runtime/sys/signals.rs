//! Turns faults in generated code, and the deadline's timer, into the end of the innermost call.
//!
//! A signal that is not ours goes to the handler that was there before.

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{io, mem, ptr};

use aloop_link::{Mapping, PAGE_BYTES};

use super::{Activation, Ending, INNERMOST, Interruption, arch, timer};
use crate::error::Trap;
use crate::runtime::State;
use crate::runtime::unwind::{Origin, Registers};

const SIGNAL_STACK_BYTES: usize = 128 << 10;

/// A signal that we handle, and its earlier action.
pub(super) struct Hook {
    signal: c_int,
    installed: Once,
    earlier: OnceLock<libc::sigaction>,
}

static FAULTS: [Hook; 4] =
    [Hook::new(libc::SIGSEGV), Hook::new(libc::SIGBUS), Hook::new(libc::SIGILL), Hook::new(libc::SIGFPE)];

pub(super) static TIMER: Hook = Hook::new(timer::SIGNAL);

impl Hook {
    const fn new(signal: c_int) -> Self {
        Self { signal, installed: Once::new(), earlier: OnceLock::new() }
    }

    pub(super) fn install(&self) {
        // SAFETY: zeros are a valid `sigaction`, and `handle` has the form that `SA_SIGINFO` promises. The calls
        // fail only for a bad signal number.
        self.installed.call_once(|| unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(self.signal, ptr::null(), &mut action);
            self.earlier.get_or_init(|| action);
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            libc::sigaction(self.signal, &action, ptr::null_mut());
        });
    }

    /// Does what would have been done without us.
    ///
    /// # Safety
    /// The arguments are those of a handler of this signal.
    unsafe fn pass_on(&self, info: *mut libc::siginfo_t, context: *mut c_void) {
        let Some(earlier) = self.earlier.get() else { return };
        // SAFETY: the flags tell the handler's form. Without a handler, the timer's signal is ignored, and a fault
        // is raised again under its old action.
        unsafe {
            match earlier.sa_sigaction {
                libc::SIG_DFL | libc::SIG_IGN if self.signal == timer::SIGNAL => {}
                libc::SIG_DFL | libc::SIG_IGN => {
                    libc::sigaction(self.signal, earlier, ptr::null_mut());
                    libc::raise(self.signal);
                }
                handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                    let handler: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = mem::transmute(handler);
                    handler(self.signal, info, context);
                }
                handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(self.signal),
            }
        }
    }
}

/// Installs the handlers, and gives this thread a stack for them: the one that overflowed cannot serve.
pub(super) fn prepare_thread() -> io::Result<()> {
    thread_local! {
        static STACK: OnceCell<SignalStack> = const { OnceCell::new() };
    }
    let prepare = |stack: &OnceCell<SignalStack>| {
        if stack.get().is_none() {
            FAULTS.iter().for_each(Hook::install);
            _ = stack.set(SignalStack::install()?);
        }
        Ok(())
    };
    STACK.try_with(prepare).map_err(io::Error::other)?
}

struct SignalStack(Mapping);

impl SignalStack {
    fn install() -> io::Result<Self> {
        let mapping = Mapping::guarded(SIGNAL_STACK_BYTES, PAGE_BYTES)?;
        let ss_sp = ptr::with_exposed_provenance_mut(mapping.open().start);
        let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: mapping.open().len() };
        // SAFETY: the memory stays mapped until `drop` has withdrawn it.
        match unsafe { libc::sigaltstack(&stack, ptr::null_mut()) } {
            0 => Ok(Self(mapping)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let disabled = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        let mut current = disabled;
        // SAFETY: both pointers are to valid structures.
        unsafe {
            libc::sigaltstack(ptr::null(), &mut current);
            if current.ss_sp.addr() == self.0.open().start {
                libc::sigaltstack(&disabled, ptr::null_mut());
            }
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid pointers, and `INNERMOST` is set only while its activation lives.
    let (details, registers, activation) =
        unsafe { (&*info, &mut *context.cast::<libc::ucontext_t>(), INNERMOST.get().as_ref()) };
    let is_timer = signal == timer::SIGNAL && timer::sent(details);
    // A positive code means that the kernel raised it, for the instruction at hand.
    let is_fault = signal != timer::SIGNAL && details.si_code > 0;
    if let Some(activation) = activation.filter(|_| is_timer || is_fault)
        && let Some(interruption) = interruption(activation, details, arch::interrupted_at(registers))
    {
        activation.ending.set(Ending::Interrupted(interruption));
        arch::resume_at(registers, super::leave_address(), activation.host_sp.get());
    } else if !is_timer && let Some(hook) = FAULTS.iter().chain([&TIMER]).find(|hook| hook.signal == signal) {
        // SAFETY: these are the handler's own arguments.
        unsafe { hook.pass_on(info, context) };
    }
}

/// How the signal ends the call, if it does.
fn interruption(activation: &Activation, info: &libc::siginfo_t, registers: Registers) -> Option<Interruption> {
    if !activation.stack.contains(&registers.sp) {
        return None;
    }
    // SAFETY: the thread is on the call's stack, so no Rust code is using the state.
    let state: &State = unsafe { &*activation.state };
    let origin = state.origin_of_signal(registers);
    if info.si_signo == timer::SIGNAL {
        // The timer may be that of an outer call into another store.
        return Some(Interruption { origin: origin.filter(|_| state.is_past_deadline())?, trap: Some(Trap::Deadline) });
    }
    // SAFETY: a fault's information has an address.
    let overflowed = info.si_signo == libc::SIGSEGV && activation.stack.contains(&unsafe { info.si_addr() }.addr());
    match origin {
        _ if overflowed => Some(Interruption {
            origin: origin.unwrap_or(Origin::Instruction(registers)),
            trap: Some(Trap::StackOverflow),
        }),
        Some(origin @ Origin::Instruction(_)) => Some(Interruption { origin, trap: None }),
        _ => None,
    }
}
