//! Calls machine code that may be wrong, and gets control back if it faults or does not end.

#![allow(unsafe_code)]

use std::arch::asm;
use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::{c_int, c_void, siginfo_t};

const SIGNALS: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, TIMER_SIGNAL];
const TIMER_SIGNAL: c_int = libc::SIGXCPU;
/// The processor time after which a call is taken never to end.
const TIME_LIMIT: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 100_000_000 };

#[derive(Clone, Copy, Debug)]
pub enum Interruption {
    Fault { signal: c_int, address: usize },
    Endless,
}

/// The call under way. The assembly fills in the first two fields.
#[repr(C)]
struct Recovery {
    stack_pointer: usize,
    resume: usize,
    code: Range<usize>,
    /// Whether the timer has fired during it.
    ticked: bool,
    interruption: Option<Interruption>,
}

thread_local! {
    static ACTIVE: Cell<*mut Recovery> = const { Cell::new(ptr::null_mut()) };
}

static EARLIER_HANDLERS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// While it lives, the thread that made it can make guarded calls.
pub struct Guard(libc::timer_t);

impl Guard {
    pub fn new() -> Self {
        // SAFETY: zeros are valid for these C structures, and every pointer is to a live local.
        unsafe {
            EARLIER_HANDLERS.get_or_init(|| {
                SIGNALS.map(|signal| {
                    let (mut action, mut earlier): (libc::sigaction, _) = mem::zeroed();
                    action.sa_sigaction = handle as *const () as usize;
                    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
                    assert_eq!(libc::sigaction(signal, &action, &mut earlier), 0);
                    earlier
                })
            });
            let (mut event, mut timer): (libc::sigevent, _) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = TIMER_SIGNAL;
            event.sigev_notify_thread_id = libc::gettid();
            assert_eq!(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer), 0);
            let ticks = libc::itimerspec { it_interval: TIME_LIMIT, it_value: TIME_LIMIT };
            assert_eq!(libc::timer_settime(timer, 0, &ticks, ptr::null_mut()), 0);
            Self(timer)
        }
    }

    /// # Safety
    /// `entry` is a C function of three words within `code`. If compiled rightly, it touches only memory that is the
    /// caller's to lend, and unmapped pages.
    pub unsafe fn call(&self, code: Range<usize>, entry: usize, args: [usize; 3]) -> Result<(), Interruption> {
        let mut recovery = Recovery { stack_pointer: 0, resume: 0, code, ticked: false, interruption: None };
        let pointer = &raw mut recovery;
        ACTIVE.set(pointer);
        // SAFETY: the caller vouches for the code. Every register that it may leave changed is saved or clobbered, and
        // the handler resumes at the label with the stack pointer that was saved.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!(
                "push rbx", "push rbp",
                "lea r8, [rip + 2f]", "mov [rcx + 8], r8", "mov [rcx], rsp",
                "call rax",
                "2: pop rbp", "pop rbx",
                in("rax") entry, in("rdi") args[0], in("rsi") args[1], in("rdx") args[2], in("rcx") pointer,
                out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("C"),
            );
            #[cfg(target_arch = "aarch64")]
            asm!(
                "stp x19, x29, [sp, #-16]!",
                "adr x5, 2f", "mov x6, sp", "stp x6, x5, [x3]",
                "blr x4",
                "2: ldp x19, x29, [sp], #16",
                in("x4") entry, in("x0") args[0], in("x1") args[1], in("x2") args[2], in("x3") pointer,
                out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _, out("x25") _, out("x26") _,
                out("x27") _, out("x28") _, clobber_abi("C"),
            );
        }
        ACTIVE.set(ptr::null_mut());
        recovery.interruption.map_or(Ok(()), Err)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::timer_delete(self.0) };
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: `ACTIVE` is null or points into the frame of a call under way, and the kernel passes a valid context.
    let (recovery, [pc, sp]) = unsafe {
        let linux = &aloop_codegen::Cpu::host().expect("code is running").architecture().linux;
        (
            ACTIVE.get().as_mut(),
            [linux.pc_at, linux.sp_at].map(|at| &mut *context.byte_add(at as usize).cast::<usize>()),
        )
    };
    let address = *pc;
    match recovery {
        Some(recovery) if signal == TIMER_SIGNAL && !(recovery.ticked && recovery.code.contains(&address)) => {
            recovery.ticked = true;
        }
        Some(recovery) => {
            let fault = Interruption::Fault { signal, address };
            recovery.interruption = Some(if signal == TIMER_SIGNAL { Interruption::Endless } else { fault });
            (*pc, *sp) = (recovery.resume, recovery.stack_pointer);
        }
        None if signal == TIMER_SIGNAL => {}
        // SAFETY: the arguments are the kernel's.
        None => unsafe { pass_on(signal, info, context) },
    }
}

/// The signal belongs to the WebAssembly runtime, or is a real crash.
unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|&it| it == signal).expect("a signal that was asked for");
    // While the handlers are being installed, the instruction faults again.
    let Some(earlier) = EARLIER_HANDLERS.get().map(|handlers| &handlers[index]) else { return };
    // SAFETY: a handler with `SA_SIGINFO` has this type. Otherwise, returning faults again under the earlier action.
    unsafe {
        if earlier.sa_flags & libc::SA_SIGINFO == 0 {
            libc::sigaction(signal, earlier, ptr::null_mut());
        } else {
            mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(earlier.sa_sigaction)(
                signal, info, context,
            );
        }
    }
}
