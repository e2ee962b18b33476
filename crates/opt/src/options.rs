//! What the caller chooses: how hard to work, what the target finds cheap, and which passes to hold back.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Level {
    /// Runs no pass.
    O0,
    #[default]
    O2,
    /// Leaves out what makes code larger.
    Os,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub level: Level,
    /// Whether to verify the input, and the function after each pass.
    pub verify: bool,
    pub bisect: Bisect,
    pub costs: Costs,
}

/// All that the optimizer knows of the target. The default suits a 64-bit machine with 16 registers of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Costs {
    /// The registers that can hold integers.
    pub int_registers: u32,
    /// The registers that can hold floats and vectors.
    pub float_registers: u32,
    /// How many simple operations are worth running in vain to turn a branch into selects.
    pub branch_cost: u32,
    /// Whether the optimizer may introduce vector operations.
    pub vectors: bool,
    /// Whether the output is machine code. If another compiler follows, scaled addresses, byte swaps, reciprocals and
    /// copies of offsets are left for it to find.
    pub machine_idioms: bool,
}

impl Default for Costs {
    fn default() -> Self {
        Self { int_registers: 14, float_registers: 16, branch_cost: 4, vectors: true, machine_idioms: true }
    }
}

/// Holds passes back, to find the pass and the function behind a wrong result. The default holds nothing back.
///
/// It is parsed from terms with commas between them:
///
/// | term | meaning |
/// |---|---|
/// | `skip=PASS` | leaves out every run of that pass |
/// | `first=N` | runs only the first N rows of the pipeline |
/// | `hash=BITS` | optimizes only functions whose name's hash starts with these binary digits |
/// | `name=NAME` | optimizes only that function |
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bisect {
    skipped: Vec<&'static str>,
    first: Option<usize>,
    hash: String,
    name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is none of skip=PASS, first=N, hash=BITS and name=NAME")]
pub struct BisectError(String);

impl FromStr for Bisect {
    type Err = BisectError;

    fn from_str(text: &str) -> Result<Self, BisectError> {
        let mut bisect = Self::default();
        for term in text.split(',').filter(|term| !term.is_empty()) {
            bisect.add_term(term).ok_or_else(|| BisectError(term.to_owned()))?;
        }
        Ok(bisect)
    }
}

impl Bisect {
    fn add_term(&mut self, term: &str) -> Option<()> {
        match term.split_once('=')? {
            ("skip", pass) => self.skipped.push(crate::pass_names().find(|&name| name == pass)?),
            ("first", count) => self.first = Some(count.parse().ok()?),
            ("hash", bits) if bits.len() <= 64 && bits.bytes().all(|bit| matches!(bit, b'0' | b'1')) => {
                self.hash = bits.to_owned();
            }
            ("name", name) => self.name = Some(name.to_owned()),
            _ => return None,
        }
        Some(())
    }

    pub(crate) fn allows_function(&self, name: &str) -> bool {
        let hash = || format!("{:064b}", std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, name));
        self.name.as_ref().is_none_or(|only| only == name) && (self.hash.is_empty() || hash().starts_with(&self.hash))
    }

    pub(crate) fn allows_pass(&self, row: usize, name: &str) -> bool {
        self.first.is_none_or(|first| row < first) && !self.skipped.contains(&name)
    }
}
