//! Executable memory and object files for the aloop compiler.

mod frames;
mod image;
mod loaded;
mod mapping;

pub use image::{Extent, Image, MAX_IMAGE_BYTES, PackedFunction};
pub use loaded::{CodePoint, LoadedImage};
pub use mapping::{ExecutableMemory, Mapping, PAGE_BYTES};
