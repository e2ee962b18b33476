//! Switching stacks on arm64.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::{Activation, Registers, RequestFrame};

/// The general registers that a call preserves, other than the context.
pub(super) const PRESERVED: usize = 10;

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
        "stp x29, x30, [sp, #-160]!",
        "stp x19, x20, [sp, #16]",
        "stp x21, x22, [sp, #32]",
        "stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]",
        "stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]",
        "stp d10, d11, [sp, #112]",
        "stp d12, d13, [sp, #128]",
        "stp d14, d15, [sp, #144]",
        "mov x16, sp",
        "str x16, [x5]",
        "str x16, [x4, #-16]!",
        "mov sp, x4",
        "blr x3",
        "ldr x16, [sp]",
        "mov sp, x16",
        "b {leave}",
        leave = sym leave,
    )
}

/// Returns from [`enter`]. It is jumped to, with the stack pointer that `enter` saved.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn leave() {
    naked_asm!(
        "ldp d14, d15, [sp, #144]",
        "ldp d12, d13, [sp, #128]",
        "ldp d10, d11, [sp, #112]",
        "ldp d8, d9, [sp, #96]",
        "ldp x27, x28, [sp, #80]",
        "ldp x25, x26, [sp, #64]",
        "ldp x23, x24, [sp, #48]",
        "ldp x21, x22, [sp, #32]",
        "ldp x19, x20, [sp, #16]",
        "ldp x29, x30, [sp], #160",
        "ret",
    )
}

/// Runs [`serve`](super::serve) on the host's stack. It writes nothing to the caller's, so it cannot overflow that.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn request(gate: usize, request: usize, subject: usize, exchange: usize) -> u64 {
    naked_asm!(
        "ldr x0, [x0]",
        "mov x16, sp",
        "ldr x4, [x0]",
        "sub x4, x4, #{frame_bytes}",
        "mov sp, x4",
        "str x16, [sp, #{sp}]",
        "str x30, [sp, #{return_address}]",
        "stp x19, x20, [sp, #{preserved}]",
        "stp x21, x22, [sp, #{preserved} + 16]",
        "stp x23, x24, [sp, #{preserved} + 32]",
        "stp x25, x26, [sp, #{preserved} + 48]",
        "stp x27, x29, [sp, #{preserved} + 64]",
        "str xzr, [sp, #{diversion}]",
        "bl {serve}",
        "ldr x17, [sp, #{diversion}]",
        "ldr x30, [sp, #{return_address}]",
        "ldr x16, [sp, #{sp}]",
        "cbnz x17, 2f",
        "mov sp, x16",
        "ret",
        // The old return address does not belong to the new stack pointer, so a signal must not find it.
        "2: mov x30, xzr",
        "mov sp, x16",
        "br x17",
        frame_bytes = const size_of::<RequestFrame>(),
        sp = const offset_of!(RequestFrame, suspension.sp),
        return_address = const offset_of!(RequestFrame, suspension.return_address),
        preserved = const offset_of!(RequestFrame, suspension.preserved),
        diversion = const offset_of!(RequestFrame, diversion),
        serve = sym super::serve,
    )
}

pub(super) fn interrupted_at(context: &libc::ucontext_t) -> Registers {
    let machine = &context.uc_mcontext;
    Registers { pc: machine.pc as usize, sp: machine.sp as usize, link: Some(machine.regs[30] as usize) }
}

/// Makes the signal handler return to another place.
pub(super) fn resume_at(context: &mut libc::ucontext_t, pc: usize, sp: usize) {
    (context.uc_mcontext.pc, context.uc_mcontext.sp) = (pc as u64, sp as u64);
}
