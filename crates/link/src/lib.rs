//! Executable memory, ELF files, and the tables for unwinders and debuggers.
//!
//! A [`Program`] has code and data under names, and becomes an object, an executable, a shared library or JIT code. An
//! [`Image`] is only code, packed tightly with the tables that the WebAssembly runtime reads.

mod debug;
mod elf;
mod frames;
mod image;
mod jit;
#[cfg(feature = "files")]
mod listing;
mod loaded;
mod mapping;
#[cfg(feature = "files")]
mod object;
mod program;
mod sections;

#[cfg(feature = "files")]
pub use elf::Loadable;
pub use frames::{FrameTables, SITE_FORMAT};
pub use image::{Extent, Image, MAX_IMAGE_BYTES, PackedFunction};
pub use jit::{LoadedProgram, THREAD_ADDRESS, THREAD_OWNER};
pub use loaded::{CodePoint, LoadedImage};
pub use mapping::{ExecutableMemory, Mapping, PAGE_BYTES, system_symbol};
#[cfg(feature = "files")]
pub use object::object_section;
pub use program::{Contents, Item, LinkError, Program};

/// The name of an executable's first instructions.
pub const ENTRY_NAME: &str = "_start";
