//! Switching stacks on x86-64, with the System V convention.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::{Activation, Registers, RequestFrame};

/// The general registers that a call preserves, other than the context.
pub(super) const PRESERVED: usize = 5;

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
pub(super) unsafe extern "C" fn leave() {
    naked_asm!("add rsp, 8", "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp", "ret")
}

/// Runs [`serve`](super::serve) on the host's stack. It writes nothing to the caller's, so it cannot overflow that.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn request(gate: usize, request: usize, subject: usize, exchange: usize) -> u64 {
    naked_asm!(
        "mov rdi, [rdi]",
        "lea rax, [rsp + 8]",
        "mov r9, [rsp]",
        "mov rsp, [rdi]",
        "sub rsp, {frame_bytes}",
        "mov [rsp + {sp}], rax",
        "mov [rsp + {return_address}], r9",
        "mov [rsp + {preserved}], rbx",
        "mov [rsp + {preserved} + 8], rbp",
        "mov [rsp + {preserved} + 16], r12",
        "mov [rsp + {preserved} + 24], r13",
        "mov [rsp + {preserved} + 32], r14",
        "mov qword ptr [rsp + {diversion}], 0",
        "mov r8, rsp",
        "call {serve}",
        "mov rcx, [rsp + {diversion}]",
        "mov rdx, [rsp + {sp}]",
        "test rcx, rcx",
        "jnz 2f",
        "lea rsp, [rdx - 8]",
        "ret",
        "2: mov rsp, rdx",
        "jmp rcx",
        frame_bytes = const size_of::<RequestFrame>(),
        sp = const offset_of!(RequestFrame, suspension.sp),
        return_address = const offset_of!(RequestFrame, suspension.return_address),
        preserved = const offset_of!(RequestFrame, suspension.preserved),
        diversion = const offset_of!(RequestFrame, diversion),
        serve = sym super::serve,
    )
}

pub(super) fn interrupted_at(context: &libc::ucontext_t) -> Registers {
    let [pc, sp] = [libc::REG_RIP, libc::REG_RSP].map(|index| context.uc_mcontext.gregs[index as usize] as usize);
    Registers { pc, sp, link: None }
}

/// Makes the signal handler return to another place.
pub(super) fn resume_at(context: &mut libc::ucontext_t, pc: usize, sp: usize) {
    const DIRECTION_FLAG: i64 = 1 << 10;
    let registers = &mut context.uc_mcontext.gregs;
    (registers[libc::REG_RIP as usize], registers[libc::REG_RSP as usize]) = (pc as i64, sp as i64);
    // A `memmove` that is abandoned may have been copying downwards.
    registers[libc::REG_EFL as usize] &= !DIRECTION_FLAG;
}
