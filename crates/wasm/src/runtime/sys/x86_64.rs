//! Switching stacks on x86-64, with the System V convention.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::Activation;

/// The state of generated code that is making a request.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(in crate::runtime) struct Suspension {
    /// It points at the return address.
    pub sp: usize,
    /// The registers that a call preserves, other than the context.
    pub preserved: [usize; 5],
}

/// What [`request`] keeps on the host's stack.
#[repr(C, align(16))]
pub(super) struct RequestFrame {
    pub suspension: Suspension,
    /// Where to jump in place of returning, or zero.
    diversion: usize,
}

impl RequestFrame {
    pub(super) fn divert(&mut self, pc: usize, sp: usize) {
        (self.diversion, self.suspension.sp) = (pc, sp);
    }
}

/// Calls `trampoline(code, context, values)` on the stack that ends at `stack_top`.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn enter(
    code: usize,
    context: usize,
    values: *mut u128,
    trampoline: usize,
    stack_top: usize,
    activation: &Activation,
) {
    naked_asm!(
        "push rbp",
        "push rbx",
        "push r12",
        "push r13",
        "push r14",
        "push r15",
        "sub rsp, 8",
        "mov [r9], rsp",
        "mov [r8 - 16], rsp",
        "lea rsp, [r8 - 16]",
        "call rcx",
        "mov rsp, [rsp]",
        "jmp {leave}",
        leave = sym leave,
    )
}

/// Returns from [`enter`]. It is jumped to, with the stack pointer that `enter` saved.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!("add rsp, 8", "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp", "ret")
}

pub(super) fn leave_address() -> usize {
    leave as *const () as usize
}

/// Runs [`serve`](super::serve) on the host's stack. It writes nothing to the caller's, so it cannot overflow that.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn request(gate: usize, request: usize, subject: usize, exchange: usize) -> u64 {
    naked_asm!(
        "mov rdi, [rdi]",
        "mov rax, rsp",
        "mov rsp, [rdi]",
        "sub rsp, {frame_bytes}",
        "mov [rsp + {sp}], rax",
        "mov [rsp + {preserved}], rbx",
        "mov [rsp + {preserved} + 8], rbp",
        "mov [rsp + {preserved} + 16], r12",
        "mov [rsp + {preserved} + 24], r13",
        "mov [rsp + {preserved} + 32], r14",
        "mov qword ptr [rsp + {diversion}], 0",
        "mov r8, rsp",
        "call {serve}",
        "mov rcx, [rsp + {diversion}]",
        "mov rsp, [rsp + {sp}]",
        "test rcx, rcx",
        "jnz 2f",
        "ret",
        "2: jmp rcx",
        frame_bytes = const size_of::<RequestFrame>(),
        sp = const offset_of!(RequestFrame, suspension.sp),
        preserved = const offset_of!(RequestFrame, suspension.preserved),
        diversion = const offset_of!(RequestFrame, diversion),
        serve = sym super::serve,
    )
}

/// The program counter and the stack pointer at a signal.
pub(super) fn interrupted_at(context: &libc::ucontext_t) -> (usize, usize) {
    let registers = &context.uc_mcontext.gregs;
    (registers[libc::REG_RIP as usize] as usize, registers[libc::REG_RSP as usize] as usize)
}

/// Makes the signal handler return to [`leave`].
pub(super) fn leave_after_signal(context: &mut libc::ucontext_t, activation: &Activation) {
    const DIRECTION_FLAG: i64 = 1 << 10;
    let registers = &mut context.uc_mcontext.gregs;
    registers[libc::REG_RIP as usize] = leave_address() as i64;
    registers[libc::REG_RSP as usize] = activation.host_sp.get() as i64;
    // A `memmove` that is abandoned may have been copying downwards.
    registers[libc::REG_EFL as usize] &= !DIRECTION_FLAG;
}
