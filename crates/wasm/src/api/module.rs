//! A module that is ready to instantiate.

use std::sync::Arc;
use std::{fmt, io};

use aloop_ir::Symbol;

use crate::compile::{Artifact, Options};
use crate::error::{Result, printable};
use crate::runtime::LoadedModule;

/// A compiled module. Clones share its code, and any number of threads can instantiate it at once.
#[derive(Clone)]
pub struct Module(pub(super) Arc<LoadedModule>);

impl Module {
    /// Compiles a module in the binary or the text format, with the default options.
    pub fn new(input: impl AsRef<[u8]>) -> Result<Self> {
        Self::with_options(input, &Options::default())
    }

    /// Compiles a module in the binary or the text format.
    pub fn with_options(input: impl AsRef<[u8]>, options: &Options) -> Result<Self> {
        Self::from_artifact(Artifact::compile(input.as_ref(), options)?)
    }

    #[doc(hidden)]
    pub fn from_artifact(artifact: Artifact) -> Result<Self> {
        LoadedModule::new(artifact).map(|module| Self(Arc::new(module)))
    }

    /// The module name and the name of each import, in the module's order.
    pub fn imports(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.info.imports.iter().map(|import| (import.module.as_str(), import.name.as_str()))
    }

    /// The names of the exports, sorted.
    pub fn exports(&self) -> impl Iterator<Item = &str> {
        self.0.info.exports.iter().map(|(name, _)| name.as_str())
    }

    /// Writes the address, size and name of each function. Linux's `perf` looks for them in `/tmp/perf-PID.map`.
    pub fn write_perf_map(&self, out: impl io::Write) -> io::Result<()> {
        use io::Write;
        let LoadedModule { image, info, .. } = &*self.0;
        let mut out = io::BufWriter::new(out);
        for (extent, symbol) in image.extents().iter().zip((0..).map(Symbol)) {
            writeln!(out, "{:x} {:x} {}", image.address_of(symbol), extent.len, printable(&info.symbol_name(symbol)))?;
        }
        out.flush()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Module").field("functions", &self.0.info.defined_functions()).finish_non_exhaustive()
    }
}
