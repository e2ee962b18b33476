//! What the rest of the compiler must know of a native target, as data. Each target's folder fills it in.

use aloop_ir::Symbol;

use crate::pipeline::Compile;
use crate::{CompiledFunction, Cpu, Linux, Target, c_abi};

#[derive(Debug)]
pub struct Architecture {
    pub target: Target,
    pub(crate) runs_here: fn(Cpu) -> bool,
    /// Nothing if its Cargo feature left it out.
    pub(crate) backend: Option<fn() -> Box<dyn Compile>>,
    /// The instructions of code that starts at an address.
    #[cfg(feature = "listing")]
    pub disassemble: fn(&[u8], u64) -> Vec<Line>,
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
    pub linux: Linux,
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

/// An instruction, for people to read.
#[derive(Clone, Debug)]
pub struct Line {
    pub address: u64,
    pub text: String,
    pub reference: Option<Reference>,
}

/// An address that an instruction refers to.
#[derive(Clone, Copy, Debug)]
pub enum Reference {
    /// Its name completes the text.
    Operand(u64),
    /// The text has it only as a distance.
    Remark(u64),
}
