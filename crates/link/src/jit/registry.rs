//! Tells the process's unwinder and any debugger about JIT code.

#![allow(unsafe_code)]

use std::ptr::{self, NonNull};
use std::sync::{Mutex, PoisonError};

use crate::Mapping;

unsafe extern "C" {
    fn __register_frame(frames: *const u8);
    fn __deregister_frame(frames: *const u8);
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

/// Lets C++ exceptions and Rust panics pass through some code. It must be dropped before that code's memory.
#[derive(Debug)]
pub(super) struct UnwinderEntry(Option<usize>);

impl UnwinderEntry {
    /// `frames` is the address in `memory` of a whole `.eh_frame`. Only GCC's unwinder takes that.
    pub(super) fn new(memory: &Mapping, frames: usize) -> Self {
        assert!(memory.reserved().contains(&frames));
        let frames = cfg!(target_env = "gnu").then_some(frames);
        // SAFETY: the table is complete and constant, and `drop` withdraws it while it is still mapped.
        frames.inspect(|&frames| unsafe { __register_frame(ptr::with_exposed_provenance(frames)) });
        Self(frames)
    }
}

impl Drop for UnwinderEntry {
    fn drop(&mut self) {
        // SAFETY: `new` registered just this table.
        self.0.inspect(|&frames| unsafe { __deregister_frame(ptr::with_exposed_provenance(frames)) });
    }
}

// gdb finds these two by name. They are weak, because another JIT in the process may define them too.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code, \"ax\", %progbits",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    ".balign 4",
    "__jit_debug_register_code: ret",
    ".section .data.__jit_debug_descriptor, \"aw\", %progbits",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".balign 8",
    "__jit_debug_descriptor: .long 1, 0, 0, 0, 0, 0",
    ".popsection",
);

/// The layouts of gdb's JIT interface.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Node,
    first: *mut Node,
}

#[repr(C)]
struct Node {
    next: *mut Node,
    previous: *mut Node,
    file: *const u8,
    file_bytes: u64,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

static LIST: Mutex<()> = Mutex::new(());

/// An ELF file in the list that a debugger reads.
#[derive(Debug)]
pub(super) struct DebuggerEntry {
    node: NonNull<Node>,
    _file: Vec<u8>,
}

// SAFETY: the node is touched only under `LIST`.
unsafe impl Send for DebuggerEntry {}
// SAFETY: a shared entry allows nothing.
unsafe impl Sync for DebuggerEntry {}

impl DebuggerEntry {
    pub(super) fn new(file: Vec<u8>) -> Self {
        let _lock = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and every node in the list is alive.
        unsafe {
            let (next, previous) = (__jit_debug_descriptor.first, ptr::null_mut());
            let node =
                Box::into_raw(Box::new(Node { next, previous, file: file.as_ptr(), file_bytes: file.len() as u64 }));
            next.as_mut().into_iter().for_each(|next| next.previous = node);
            __jit_debug_descriptor.first = node;
            announce(REGISTER, node);
            Self { node: NonNull::new_unchecked(node), _file: file }
        }
    }
}

impl Drop for DebuggerEntry {
    fn drop(&mut self) {
        let _lock = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and the node came from a box and is in the list.
        unsafe {
            let Node { next, previous, .. } = self.node.read();
            next.as_mut().into_iter().for_each(|next| next.previous = previous);
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            announce(UNREGISTER, self.node.as_ptr());
            drop(Box::from_raw(self.node.as_ptr()));
        }
    }
}

/// # Safety
/// The caller holds `LIST`.
unsafe fn announce(action: u32, node: *mut Node) {
    // SAFETY: the lock guards the descriptor, and the function only returns.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, node);
        __jit_debug_register_code();
    }
}
