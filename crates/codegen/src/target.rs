//! The machine to compile for.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::{Architecture, arm64, x64};

/// A kind of processor and its operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Linux on x86-64.
    X86_64Linux,
    /// Linux on arm64.
    Aarch64Linux,
    /// WebAssembly with WASI preview 1.
    Wasm32Wasip1,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[Self::X86_64Linux, Self::Aarch64Linux, Self::Wasm32Wasip1];

    /// The short name, such as `x86_64-linux`.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64Linux => "x86_64-linux",
            Self::Aarch64Linux => "aarch64-linux",
            Self::Wasm32Wasip1 => "wasm32-wasip1",
        }
    }

    /// The target that this program runs on, if it is one.
    pub fn host() -> Option<Self> {
        Cpu::host().map(Cpu::target)
    }

    /// The least that a processor of this target has. WebAssembly has none.
    pub fn baseline(self) -> Option<Cpu> {
        Cpu::ALL.iter().copied().find(|cpu| cpu.target() == self)
    }
}

impl Display for Target {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A name that is no [`Target`]'s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target {0:?}: the targets are {names}", names = Target::ALL.iter().map(|it| it.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownTarget(String);

/// Reads a short name, a longer triple such as `aarch64-unknown-linux-gnu`, or Go's form such as `linux/amd64`.
impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let lowercase = name.to_ascii_lowercase();
        let mut parts: Vec<&str> = lowercase.split(['-', '/']).collect();
        parts.retain(|part| !matches!(*part, "unknown" | "pc" | "none"));
        if name.contains('/') {
            parts.reverse();
        }
        match parts[..] {
            ["x86_64" | "amd64", "linux"] | ["x86_64" | "amd64", "linux", "gnu" | "musl"] => Ok(Self::X86_64Linux),
            ["aarch64" | "arm64", "linux"] | ["aarch64" | "arm64", "linux", "gnu" | "musl"] => Ok(Self::Aarch64Linux),
            ["wasm32" | "wasm", "wasip1" | "wasi"] => Ok(Self::Wasm32Wasip1),
            _ => Err(UnknownTarget(name.to_owned())),
        }
    }
}

/// A set of instructions that generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// Up to SSE4.2 and POPCNT.
    X86_64V2,
    /// Adds AVX2, BMI1, BMI2, LZCNT and FMA.
    X86_64V3,
    /// ARMv8.0 with NEON.
    Armv8,
    /// Adds AVX-512 F, BW, CD, DQ and VL to `X86_64V3`.
    X86_64V4,
}

impl Cpu {
    /// Every set. Those of one target go from the least to the most.
    pub const ALL: &[Self] = &[Self::X86_64V2, Self::X86_64V3, Self::X86_64V4, Self::Armv8];

    /// The name that `--cpu` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64V2 => "x86-64-v2",
            Self::X86_64V3 => "x86-64-v3",
            Self::X86_64V4 => "x86-64-v4",
            Self::Armv8 => "armv8",
        }
    }

    /// The inverse of [`Cpu::name`].
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|cpu| cpu.name() == name)
    }

    /// The target whose processors have it.
    pub fn target(self) -> Target {
        self.architecture().target
    }

    /// The best that this machine runs, if it runs any.
    pub fn host() -> Option<Self> {
        Self::ALL.iter().copied().rfind(|cpu| cpu.runs_here())
    }

    /// Whether this machine has these instructions.
    pub fn runs_here(self) -> bool {
        cfg!(target_os = "linux") && (self.architecture().runs_here)(self)
    }

    /// Whether its target's Cargo feature is on, or that is this machine's.
    #[doc(hidden)]
    pub fn has_backend(self) -> bool {
        self.architecture().backend.is_some()
    }

    /// The size of its widest vectors.
    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::X86_64V2 | Self::Armv8 => 16,
            Self::X86_64V3 => 32,
            Self::X86_64V4 => 64,
        }
    }

    /// Whether `vfma` can be compiled.
    #[doc(hidden)]
    pub fn has_fma(self) -> bool {
        self != Self::X86_64V2
    }

    #[doc(hidden)]
    pub fn architecture(self) -> &'static Architecture {
        match self {
            Self::X86_64V2 | Self::X86_64V3 | Self::X86_64V4 => &x64::ARCHITECTURE,
            Self::Armv8 => &arm64::ARCHITECTURE,
        }
    }
}

#[test]
fn reads_the_usual_names() {
    for (target, names) in [
        (Target::X86_64Linux, &["x86_64-linux", "x86_64-unknown-linux-gnu", "x86_64-pc-linux-musl", "linux/amd64"][..]),
        (Target::Aarch64Linux, &["aarch64-linux", "aarch64-linux-gnu", "ARM64-Linux", "linux/arm64"]),
        (Target::Wasm32Wasip1, &["wasm32-wasip1", "wasm32-unknown-wasi", "wasip1/wasm"]),
    ] {
        names.iter().for_each(|name| assert_eq!(name.parse(), Ok(target)));
    }
    for name in ["", "x86_64", "x86_64-apple-darwin", "x86_64-linux-gnux32", "wasm32-unknown-unknown"] {
        assert_eq!(name.parse::<Target>(), Err(UnknownTarget(name.into())));
    }
}
