//! What a program without a C library must know of Linux on one target.

use aloop_ir::Symbol;

use crate::CompiledFunction;

#[derive(Debug)]
pub struct Linux {
    /// By the kernel's names.
    pub system_calls: &'static [(&'static str, u16)],
    /// `O_DIRECTORY` and `O_NOFOLLOW`.
    pub open_directory: i32,
    pub open_no_follow: i32,
    /// The offsets of registers in a signal's `ucontext_t`.
    pub pc_at: i32,
    pub sp_at: i32,
    pub link_at: Option<i32>,
    /// Code that runs at any address.
    pub stub: fn(Stub) -> Vec<u8>,
    /// A [`StackCheck::handler`](aloop_ir::StackCheck::handler) that puts the registers for integer and scalar float
    /// arguments on the stack, the integers lowest, and calls a function without parameters.
    pub stack_handler: fn(Symbol) -> CompiledFunction,
}

impl Linux {
    pub fn system_call(&self, name: &str) -> i64 {
        let found = self.system_calls.iter().find(|call| call.0 == name);
        found.unwrap_or_else(|| panic!("the target has no number for {name}")).1.into()
    }
}

/// What the IR cannot express. Each has the C convention, and takes i64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stub {
    /// `(a, b, c, function, stack)` calls `function(a, b, c)` with that stack pointer.
    CallOnStack,
    /// `(function, a, b, c)` puts the preserved registers on the stack, and returns what
    /// `function(function, a, b, c, sp, pc)` does. The last two are those that the stub's caller will go on with.
    Suspend,
    /// `(value, pc, sp)` goes on there, as if a call had returned the value.
    Land,
    /// What a signal handler returns to.
    SignalReturn,
    /// `(at, sp, context)` puts the preserved registers on the stack and the stack pointer in `*at`, and returns from
    /// the call that left `sp`, with that context.
    Switch,
    /// `()` gives the return address and the stack pointer that its caller goes on with, as two results.
    Here,
    /// `(context)` makes it the context of its caller.
    SetContext,
    /// `(flags, stack, context, function)` is the system call `clone`. The new thread runs `function()`.
    Clone,
}

/// A stack handler with the tables for its one call, where the first words of its frame may be references.
pub(crate) fn handler_frame(code: Vec<u8>, return_address: u32, depth: u32, integers: u32) -> CompiledFunction {
    CompiledFunction {
        text_bytes: code.len() as u32,
        code,
        align: 16,
        sites: vec![crate::Site { offset: return_address, kind: crate::SiteKind::Call, position: Default::default() }],
        frame_steps: vec![crate::FrameStep { offset: 4, depth, saved: 0, is_anchored: false }],
        stack_maps: vec![crate::StackMap { return_address, slots: (0..integers).map(|index| 8 * index).collect() }],
        ..CompiledFunction::default()
    }
}
