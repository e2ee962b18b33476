//! Machine code, and the tables that a runtime needs to trap, walk and unwind it.
//!
//! All offsets count from the function's first byte, and each table is sorted by them.
//!
//! There is no frame pointer. With the program counter in a function and the stack pointer `sp`, the stack pointer on
//! entry was `sp + depth`, where `depth` is that of the last [`FrameStep`] at or before the counter (zero if there is
//! none). Once the function has returned, it is higher than that by `popped_bytes` and by
//! [`Architecture::pushed_bytes`](crate::Architecture::pushed_bytes).
//!
//! Code does not check the stack's size: it relies on a guard of at least [`CompiledFunction::STACK_GUARD`] bytes.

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
    /// How far below the stack pointer on entry the return address lies, whenever the frame is at least that deep.
    /// At any other time, it is in [`Architecture::return_register`](crate::Architecture::return_register).
    pub return_depth: Option<u32>,
    pub relocations: Vec<Relocation>,
    pub sites: Vec<Site>,
    pub handlers: Vec<Handler>,
    pub frame_steps: Vec<FrameStep>,
    pub saves: Vec<Save>,
    pub stack_maps: Vec<StackMap>,
    /// With [`Options::debug`](crate::Options::debug): the position of the code from each offset on.
    pub lines: Vec<(u32, Position)>,
    /// With that option too: how far below the stack pointer on entry each stack slot starts.
    pub slot_depths: Vec<u32>,
    /// What the `inlined` field of the sites' positions refers to.
    pub inlined: Vec<InlinedCall>,
}

impl CompiledFunction {
    /// No stack access is further than this below the last one.
    pub const STACK_GUARD: u32 = 64 << 10;
}

/// A reference to a symbol, as ELF defines it for the target. A thread-local symbol is reached through a word that
/// holds its distance from the thread pointer, and any other relative to the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
    pub kind: u16,
    pub addend: i16,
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
/// the first result register and jump to `landing`. The landing code relies on no other register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub return_address: u32,
    pub landing: u32,
}

/// From `offset` on, the stack pointer is `depth` bytes below where it was on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameStep {
    pub offset: u32,
    pub depth: u32,
    /// How many of the function's [`Save`]s, from the first, are in the frame.
    pub saved: u8,
    /// The function moves the stack pointer as it likes, so `depth` is that of the anchor register.
    pub is_anchored: bool,
}

/// A register, by its DWARF number, whose value on entry lies `depth` bytes below the stack pointer on entry. It is
/// there while [`FrameStep::saved`] counts it, and in the register itself otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Save {
    pub register: u16,
    pub depth: u32,
}

/// The references that outlive a call. Each is in its slot and nowhere else, so a collector may change it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackMap {
    pub return_address: u32,
    /// Distances above the stack pointer as it is once the call has returned.
    pub slots: Vec<u32>,
}
