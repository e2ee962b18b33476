//! The choices of how to compile.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use aloop_codegen::{Cpu, Target};
use aloop_opt::{Costs, Optimizer};

use crate::error::{Error, Result};

/// How much time to spend on making code fast.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Compile as quickly as possible.
    O0,
    /// Run the whole optimizer.
    #[default]
    O2,
    /// Leave out the optimizations that make code larger.
    Os,
}

/// Hears the size of the code that is compiled, and the size in all. Any compiling thread may call it.
pub type Progress = Arc<dyn Fn(usize, usize) + Send + Sync>;

/// How to compile. Start from [`Options::default`] and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The default is [`OptLevel::O2`].
    pub opt_level: OptLevel,
    /// The instructions that the code may use. The default is the best that this machine runs, and for another
    /// machine's target the least that it has.
    pub cpu: Option<Cpu>,
    /// The most threads to compile on. The default is one for each core. It never changes the code.
    pub jobs: Option<NonZeroUsize>,
    /// Whether to check the IR after each pass, and each register allocation. It is several times slower.
    pub verify: bool,
    /// Whether the builder's files and JIT code describe their source lines and named variables to a debugger. Each
    /// such variable then costs a store whenever it is set, and no call is inlined.
    pub debug: bool,
    /// Called after each function.
    pub progress: Option<Progress>,
    #[doc(hidden)]
    pub timings: bool,
    #[doc(hidden)]
    pub bisect: aloop_opt::Bisect,
    #[doc(hidden)]
    pub watch: Option<Arc<aloop_opt::Watch>>,
}

#[doc(hidden)]
impl Options {
    /// The instructions for a native target.
    pub fn cpu_for(&self, target: Target) -> Result<Cpu> {
        let cpu = self.cpu.or_else(|| Cpu::host().filter(|host| host.target() == target)).or(target.baseline());
        let cpu = cpu.ok_or_else(|| Error::new(format!("code for {target} cannot run on a processor")))?;
        if cpu.target() != target {
            return Err(Error::new(format!("{} is not a CPU of {target}", cpu.name())));
        }
        let feature = target.name().split('-').next().unwrap_or_default();
        Some(cpu)
            .filter(|cpu| cpu.has_backend())
            .ok_or_else(|| Error::new(format!("{target} needs the Cargo feature {feature:?}")))
    }

    /// The instructions for this machine, unless others are chosen.
    pub fn cpu_or_host(&self) -> Result<Cpu> {
        let names = || Cpu::ALL.iter().map(|cpu| cpu.name()).collect::<Vec<_>>().join(", ");
        let lacking = || Error::new(format!("this machine is not Linux on one of {}", names()));
        self.cpu_for(self.cpu.or_else(Cpu::host).ok_or_else(lacking)?.target())
    }

    pub fn optimizes(&self) -> bool {
        self.opt_level != OptLevel::O0
    }

    pub fn optimizer(&self, target: Target) -> Optimizer {
        let level = match self.opt_level {
            OptLevel::O0 => aloop_opt::Level::O0,
            OptLevel::O2 => aloop_opt::Level::O2,
            OptLevel::Os => aloop_opt::Level::Os,
        };
        let options =
            aloop_opt::Options { level, verify: self.verify, bisect: self.bisect.clone(), costs: costs(target) };
        Optimizer::new(options).watched(self.watch.clone())
    }

    pub fn for_backend(&self) -> aloop_codegen::Options {
        aloop_codegen::Options { optimize: self.optimizes(), check: self.verify, debug: self.debug }
    }
}

fn costs(target: Target) -> Costs {
    match target {
        Target::Aarch64Linux => Costs { int_registers: 26, float_registers: 30, ..Costs::default() },
        Target::Wasm32Wasip1 => Costs { machine_idioms: false, ..Costs::default() },
        _ => Costs::default(),
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Options")
            .field("opt_level", &self.opt_level)
            .field("cpu", &self.cpu)
            .field("jobs", &self.jobs)
            .field("verify", &self.verify)
            .field("debug", &self.debug)
            .finish_non_exhaustive()
    }
}
