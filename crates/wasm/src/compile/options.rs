//! The choices of how to compile.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use aloop_codegen::{Cpu, Target};

use crate::error::{Error, ErrorKind, Result};

/// How much time to spend on making code fast.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Compile as quickly as possible.
    O0,
    /// Run the whole optimizer.
    #[default]
    O2,
}

/// Hears the bytes of code that are compiled, and the bytes in all. Any compiling thread may call it.
pub type Progress = Arc<dyn Fn(usize, usize) + Send + Sync>;

/// How to compile. Start from [`Options::default`] and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The default is [`OptLevel::O2`].
    pub opt_level: OptLevel,
    /// The instructions that the code may use. The default is the best that this machine runs.
    pub cpu: Option<Cpu>,
    /// The most threads to compile on. The default is one for each core. It never changes the code.
    pub jobs: Option<NonZeroUsize>,
    /// Whether to check the IR after each pass, and each register allocation. It is several times slower.
    pub verify: bool,
    /// Called after each function.
    pub progress: Option<Progress>,
    #[doc(hidden)]
    pub timings: bool,
    #[doc(hidden)]
    pub bisect: aloop_opt::Bisect,
}

impl Options {
    pub(crate) fn target(&self) -> Result<Target> {
        let too_old = || Error::new(ErrorKind::Unsupported, "this processor lacks the instructions of x86-64-v2");
        Ok(Target { cpu: self.cpu.or_else(Cpu::host).ok_or_else(too_old)? })
    }

    pub(crate) fn optimizes(&self) -> bool {
        self.opt_level != OptLevel::O0
    }

    pub(crate) fn for_optimizer(&self) -> aloop_opt::Options {
        let level = if self.optimizes() { aloop_opt::Level::O2 } else { aloop_opt::Level::O0 };
        aloop_opt::Options { level, verify: self.verify, bisect: self.bisect.clone(), ..Default::default() }
    }

    pub(crate) fn for_backend(&self) -> aloop_codegen::Options {
        aloop_codegen::Options { optimize: self.optimizes(), check: self.verify }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Options")
            .field("opt_level", &self.opt_level)
            .field("cpu", &self.cpu)
            .field("jobs", &self.jobs)
            .field("verify", &self.verify)
            .finish_non_exhaustive()
    }
}
