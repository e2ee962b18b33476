//! Machine code, and the tables that a runtime needs to trap, walk and unwind it.
//!
//! All offsets count from the function's first byte, and each table is sorted by them.
//!
//! There is no frame pointer. With the program counter in a function and the stack pointer `sp`, the return address
//! is at `sp + depth`, where `depth` is that of the last [`FrameStep`] at or before the counter (zero if there is
//! none). In the caller, the counter is that return address and the stack pointer is
//! `sp + depth + 8 + popped_bytes`.
//!
//! On x86-64 the context is in `r15`, and both conventions preserve `rbx`, `rbp` and `r12` to `r15`. Code does not
//! check the stack's size: it relies on a guard of at least [`CompiledFunction::STACK_GUARD`] bytes.

use aloop_ir::{InlinedCall, Position, Symbol, TrapCode};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompiledFunction {
    /// The instructions, then the tables and constants that they read.
    pub code: Vec<u8>,
    /// The length of the instructions alone.
    pub text_bytes: u32,
    /// The power of two, at most 64, to which the first byte must be aligned.
    pub align: u32,
    /// The bytes of stack arguments that the function removes as it returns.
    pub popped_bytes: u32,
    pub relocations: Vec<Relocation>,
    pub sites: Vec<Site>,
    pub handlers: Vec<Handler>,
    pub frame_steps: Vec<FrameStep>,
    pub stack_maps: Vec<StackMap>,
    /// What the `inlined` field of the sites' positions refers to.
    pub inlined: Vec<InlinedCall>,
}

impl CompiledFunction {
    /// No stack access is further than this below the last one.
    pub const STACK_GUARD: u32 = 64 << 10;
}

/// Four little-endian bytes that must become the distance from their end to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// The offset is that of an instruction that may raise `SIGSEGV`, `SIGBUS`, `SIGILL` or `SIGFPE`.
    Trap(TrapCode),
    /// The offset is that of a call's return address. It comes before a trap at the same offset.
    Call,
}

/// A place that can appear in a backtrace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub offset: u32,
    pub kind: SiteKind,
    pub position: Position,
}

/// Where a `try_call` catches. To throw, set the stack pointer as if the call had returned, put the thrown value in
/// the first result register (`rax`) and jump to `landing`. The landing code relies on no other register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub return_address: u32,
    pub landing: u32,
}

/// From `offset` on, the return address is `depth` bytes above the stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameStep {
    pub offset: u32,
    pub depth: u32,
}

/// The references that outlive a call. Each is in its slot and nowhere else, so a collector may change it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackMap {
    pub return_address: u32,
    /// Distances above the stack pointer as it is once the call has returned.
    pub slots: Vec<u32>,
}
