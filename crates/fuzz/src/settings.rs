//! The ways of compiling that must agree.

use aloop_wasm::{Cpu, OptLevel, Options};

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub level: OptLevel,
    pub cpu: Cpu,
}

impl Setting {
    /// Each level on each CPU that this machine can run. `x86-64-v4` adds only wide vectors, which have tests of
    /// their own.
    pub fn all() -> impl Iterator<Item = Self> {
        let cpus = Cpu::ALL.iter().copied().filter(|cpu| cpu.runs_here() && *cpu != Cpu::X86_64V4);
        cpus.flat_map(|cpu| [OptLevel::O0, OptLevel::O2].map(|level| Self { level, cpu }))
    }

    /// With all checks on.
    pub fn options(self) -> Options {
        let mut options = Options::default();
        options.opt_level = self.level;
        options.cpu = Some(self.cpu);
        options.jobs = Some(std::num::NonZeroUsize::MIN);
        options.verify = true;
        options
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "-{:?} --cpu {}", self.level, self.cpu.name())
    }
}
