//! A compiled module that is not yet in executable memory, and its stored form.

use std::time::Duration;

use aloop_codegen::Cpu;
use aloop_ir::{Symbol, Timings};
use aloop_link::Image;

use crate::error::{Error, ErrorKind, Result, printable};
use crate::info::ModuleInfo;

/// Begins the stored form. The number changes with the layout of the data, or with anything in [`crate::abi`] or
/// the calling conventions.
pub(crate) const HEADER: &str = concat!("aloop-wasm artifact 3, version ", env!("CARGO_PKG_VERSION"), "\n");

/// Machine code and declarations. Making one reserves no address space, and it may be for another processor.
#[derive(Debug)]
pub struct Artifact {
    pub(crate) cpu: Cpu,
    pub(crate) info: ModuleInfo,
    pub(crate) image: Image,
    pub(super) timings: Timings,
    pub(super) total_time: Duration,
}

impl Artifact {
    /// One that took no time to compile.
    pub(crate) fn new(cpu: Cpu, info: ModuleInfo, image: Image) -> Self {
        Self { cpu, info, image, timings: Timings::default(), total_time: Duration::ZERO }
    }

    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The name of each function in the image, fit to print. Names may repeat.
    pub fn names(&self) -> impl Iterator<Item = String> {
        (0..self.image.extents.len() as u32).map(|index| printable(&self.info.symbol_name(Symbol(index))))
    }

    /// Whether instantiating runs a function.
    pub fn has_start(&self) -> bool {
        self.info.start.is_some()
    }

    /// The time of each pass, summed over the threads, if the options asked for it.
    pub fn timings(&self) -> &[(&'static str, Duration)] {
        self.timings.totals()
    }

    /// The time that passed from validation to linked code.
    pub fn total_time(&self) -> Duration {
        self.total_time
    }

    pub fn serialize(&self) -> Vec<u8> {
        postcard::to_extend(&(self.cpu.name(), &self.info, &self.image), HEADER.as_bytes().to_vec())
            .expect("plain data always serializes")
    }

    /// Reads what [`Artifact::serialize`] wrote. The bytes are machine code that will run as it is, so the caller
    /// must make sure that they are unchanged: this checks only the version and the shape.
    pub fn deserialize_trusted(bytes: &[u8]) -> Result<Self> {
        let read = || {
            let (cpu, info, image) = postcard::from_bytes(bytes.strip_prefix(HEADER.as_bytes())?).ok()?;
            Some(Self::new(Cpu::from_name(cpu)?, info, image))
        };
        read().ok_or_else(|| Error::new(ErrorKind::Invalid, "not a module compiled by this version of aloop"))
    }
}
