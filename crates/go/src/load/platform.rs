//! Which files belong to a build: build tags, and the suffixes of file names.

use crate::GO_MINOR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    LinuxAmd64,
    LinuxArm64,
    Wasip1,
}

const SYSTEMS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 solaris wasip1 windows zos";
const ARCHITECTURES: &str = "386 amd64 amd64p32 arm armbe arm64 arm64be loong64 mips mipsle mips64 mips64le mips64p32 \
    mips64p32le ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm";

impl Platform {
    pub fn goos(self) -> &'static str {
        if self == Self::Wasip1 { "wasip1" } else { "linux" }
    }

    pub fn goarch(self) -> &'static str {
        match self {
            Self::LinuxAmd64 => "amd64",
            Self::LinuxArm64 => "arm64",
            Self::Wasip1 => "wasm",
        }
    }

    /// The tags are those of the `go` command with cgo off, so that both see the same files.
    pub(super) fn sets(self, tag: &str) -> bool {
        match tag {
            "gc" | "goexperiment.dwarf5" | "goexperiment.greenteagc" | "goexperiment.randomizedheapbase64" => true,
            "unix" | "goexperiment.regabiargs" | "goexperiment.regabiwrappers" => self != Self::Wasip1,
            "amd64.v1" => self == Self::LinuxAmd64,
            "arm64.v8.0" => self == Self::LinuxArm64,
            "wasm.satconv" | "wasm.signext" => self == Self::Wasip1,
            _ if let Some(minor) = tag.strip_prefix("go1.") => (1..=GO_MINOR).any(|known| known.to_string() == minor),
            _ => tag == self.goos() || tag == self.goarch(),
        }
    }
}

/// The standard packages that have no tag to leave their assembly out. They are read as for an unknown processor.
pub(super) const PORTABLE: [&str; 5] =
    ["math", "hash/crc32", "internal/bytealg", "internal/abi", "internal/chacha8rand"];

/// Whether the system and architecture that a name such as `file_linux_arm64.go` ends with are set.
pub(super) fn name_matches(name: &str, is_set: impl Fn(&str) -> bool) -> bool {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let words: Vec<_> =
        name.split('.').next().unwrap_or_default().trim_end_matches("_test").split('_').skip(1).collect();
    match words[..] {
        [.., system, last] if is_in(SYSTEMS, system) && is_in(ARCHITECTURES, last) => is_set(system) && is_set(last),
        [.., last] if is_in(SYSTEMS, last) || is_in(ARCHITECTURES, last) => is_set(last),
        _ => true,
    }
}
