//! What the rest of the compiler must know of a native target, as data. Each target's folder fills it in.

use aloop_ir::Symbol;

use crate::{CompiledFunction, Cpu, Target, c_abi};

#[derive(Debug)]
pub struct Architecture {
    pub target: Target,
    pub(crate) runs_here: fn(Cpu) -> bool,
    pub elf_machine: u16,
    /// Fills the gaps between functions, and traps if it is run.
    pub padding: u8,
    /// The bytes that a call instruction pushes: the return address, or nothing if that goes to a register.
    pub pushed_bytes: u32,
    /// Registers by their DWARF numbers. The anchor holds a frame whose size is not fixed.
    pub stack_register: u16,
    pub anchor_register: u16,
    pub return_register: u16,
    pub relocations: RelocationKinds,
    /// Resolves a [`Relocation`](crate::Relocation) of some kind at the start of `code`, whose address is `place`.
    /// `destination` includes the addend. It gives nothing if that is out of reach.
    pub patch: fn(code: &mut [u8], kind: u16, place: u64, destination: u64) -> Option<()>,
    /// The distance from the thread pointer to an executable's thread-local data of this size and alignment.
    pub thread_data_offset: fn(size: u64, align: u64) -> i64,
    /// A program's first instructions. They call a C function, which never returns, with two i64: the stack pointer
    /// that the kernel gave, and the function that the dynamic loader wants run at exit.
    pub entry: fn(Symbol) -> CompiledFunction,
    pub dynamic_loader: &'static str,
    /// The number of the system call that ends all threads.
    pub exit_call: i64,
    pub c: c_abi::Rules,
}

/// The ELF numbers of the relocations in data.
#[derive(Clone, Copy, Debug)]
pub struct RelocationKinds {
    pub address: u32,
    pub short_address: u32,
    /// Four bytes that hold the distance from their start.
    pub distance: u32,
    /// For the dynamic loader: an address in the file itself, and a distance from the thread pointer.
    pub own_address: u32,
    pub thread_offset: u32,
}
