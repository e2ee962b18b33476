//! A compiled module that is not yet in executable memory, and its stored form.

use std::borrow::Cow;
use std::time::Duration;

use aloop_codegen::Cpu;
use aloop_ir::{Symbol, Timings};
use aloop_link::Image;

use crate::error::{Error, ErrorKind, Result};
use crate::info::ModuleInfo;

/// Begins the stored form. The number changes with the layout of the data, or with anything in [`crate::abi`].
const HEADER: &str = concat!("aloop-wasm artifact 1, version ", env!("CARGO_PKG_VERSION"), "\n");

/// Machine code and declarations. Making one reserves no address space, and it may be for another processor.
#[derive(Debug)]
pub struct Artifact {
    pub(crate) cpu: Cpu,
    pub(crate) info: ModuleInfo,
    pub(crate) image: Image,
    pub(super) timings: Timings,
    pub(super) total_time: Duration,
}

/// A function's place in [`Artifact::code`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionSymbol<'a> {
    /// As the module gives it: it may repeat, and have any character.
    pub name: Cow<'a, str>,
    pub start: u32,
    pub len: u32,
    /// The length of the instructions, which the function's constants follow.
    pub text_bytes: u32,
}

impl Artifact {
    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The code of all functions, with their calls resolved. It must be aligned to 64 bytes.
    pub fn code(&self) -> &[u8] {
        &self.image.code
    }

    /// The functions, in the order of their addresses.
    pub fn symbols(&self) -> impl Iterator<Item = FunctionSymbol<'_>> {
        self.image.extents.iter().zip(0..).map(|(extent, index)| FunctionSymbol {
            name: self.info.symbol_name(Symbol(index)),
            start: extent.start,
            len: extent.len,
            text_bytes: extent.text_bytes,
        })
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
            let (timings, total_time) = Default::default();
            Some(Self { cpu: Cpu::from_name(cpu)?, info, image, timings, total_time })
        };
        read().ok_or_else(|| Error::new(ErrorKind::Invalid, "not a module compiled by this version of aloop"))
    }
}
