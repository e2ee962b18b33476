//! Calls JIT code in this process, and turns its faults into messages.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use aloop_ir::Symbol;
use aloop_link::LoadedProgram;

use crate::failure::{ABORTED, say, shown};

static RUNNING: AtomicPtr<(&LoadedProgram, &Path)> = AtomicPtr::new(ptr::null_mut());

/// Calls a C function of an integer and a pointer. A fault ends the process.
pub fn call(program: &LoadedProgram, file: &Path, function: Symbol, count: c_int, pointer: *mut c_void) -> c_int {
    let mut running = (program, file);
    RUNNING.store(ptr::from_mut(&mut running).cast(), Relaxed);
    let address = program.address(function).expect("the function is defined");
    // SAFETY: zeros are a valid `sigaction`, and `report` has the form that `SA_SIGINFO` promises. The function has
    // this signature. What it does is up to the user, who asked to run native code.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = report as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in [libc::SIGILL, libc::SIGFPE, libc::SIGSEGV, libc::SIGBUS] {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
        // Rust ignores this signal, and a C program does not expect that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let code = mem::transmute::<usize, extern "C" fn(c_int, *mut c_void) -> c_int>(address)(count, pointer);
        libc::fflush(ptr::null_mut());
        RUNNING.store(ptr::null_mut(), Relaxed);
        code
    }
}

extern "C" fn report(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: it is set only while `call` runs, and the kernel's context has the counter at that offset.
    let Some(&(program, file)) = (unsafe { RUNNING.load(Relaxed).as_ref() }) else { return };
    let at = program.program.cpu.architecture().linux.pc_at as usize;
    // SAFETY: as above.
    let pc = unsafe { context.byte_add(at).cast::<usize>().read() };
    let fault = if signal == libc::SIGILL { "illegal instruction" } else { "bad memory access or stack overflow" };
    match (program.trap_at(pc), program.locate(pc)) {
        (Some((cause, function, Some(place))), _) => say!("error: {place}: trap in {function:?}: {cause}"),
        (Some((cause, function, None)), _) => say!("error: {}: trap in {function:?}: {cause}", shown(file)),
        (None, Some((symbol, _))) => {
            say!("error: {}: {fault} in {:?}", shown(file), program.program.items[symbol].name)
        }
        (None, None) => say!("error: {}: {fault} outside the program's code", shown(file)),
    }
    // SAFETY: what the program printed should not be lost, and nothing runs after this.
    unsafe {
        libc::fflush(ptr::null_mut());
        libc::_exit(ABORTED.into());
    }
}

/// For the time that a child process has the terminal.
pub fn ignore_terminal_signals() {
    for signal in [libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}
