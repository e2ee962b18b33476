//! Executable memory and object files for the aloop compiler.

mod frames;
mod image;
#[cfg(feature = "files")]
mod listing;
mod loaded;
mod mapping;
#[cfg(feature = "files")]
mod object;

pub use image::{Extent, Image, MAX_IMAGE_BYTES, PackedFunction};
pub use loaded::{CodePoint, LoadedImage};
pub use mapping::{ExecutableMemory, Mapping, PAGE_BYTES};
