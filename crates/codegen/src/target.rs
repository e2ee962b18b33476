//! The machine to compile for.

/// A set of instructions that generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// Up to SSE4.2 and POPCNT.
    X86_64V2,
    /// Adds AVX2, BMI1, BMI2, LZCNT and FMA.
    X86_64V3,
}

impl Cpu {
    pub const ALL: &[Self] = &[Self::X86_64V2, Self::X86_64V3];

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64V2 => "x86-64-v2",
            Self::X86_64V3 => "x86-64-v3",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|cpu| cpu.name() == name)
    }

    /// The best that this machine runs, if it runs any.
    pub fn host() -> Option<Self> {
        Self::ALL.iter().copied().rfind(|cpu| cpu.runs_here())
    }

    #[cfg(target_arch = "x86_64")]
    pub fn runs_here(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::X86_64V2 => has!("ssse3") && has!("sse4.1") && has!("sse4.2") && has!("popcnt"),
            Self::X86_64V3 => has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("fma"),
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn runs_here(self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub cpu: Cpu,
}

impl Target {
    /// Whether `vfma` can be compiled.
    pub fn has_fma(self) -> bool {
        self.cpu >= Cpu::X86_64V3
    }
}
