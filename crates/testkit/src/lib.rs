//! Random programs in the SSA form, their meaning by the reference interpreter, and a reducer for those that fail.

mod generate;
mod reduce;

use aloop_ir::eval::Bits;
use aloop_ir::interpret::{Interpreter, Sandbox, Stop};
use aloop_ir::{Extent, Function, Region, Symbol};

pub use generate::interesting_bits;
pub use reduce::reduce;

/// The mapped bytes below the context, which hold globals and tables.
pub const GLOBAL_BYTES: usize = 256;
/// The mapped bytes above the context. The 8 GiB after them must be unmapped.
pub const HEAP_BYTES: usize = 4096;

/// Where every program's memory holds [`HEAP_BYTES`].
pub const EXTENT: Extent = Extent { offset: -72, region: Region::new(1), most: HEAP_BYTES as u64 };

/// What a generated program may contain.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub vectors: bool,
    pub fma: bool,
    /// Calls to the symbol after the last function, which takes an i64 by the C convention and throws it.
    pub exceptions: bool,
    /// Replaces each computed NaN by one fixed NaN, so that machine code must match the interpreter bit for bit.
    pub settle_nans: bool,
    /// Keeps variables in stack slots and so avoids SSA construction. It changes nothing else for a given seed.
    pub variables_in_slots: bool,
}

impl Features {
    /// For comparing two runs of the interpreter.
    pub const INTERPRETED: Self =
        Self { vectors: true, fma: true, exceptions: true, settle_nans: false, variables_in_slots: false };
    /// What every back end can run without help from a runtime, other than catching traps.
    pub const NATIVE: Self = Self { fma: false, exceptions: false, settle_nans: true, ..Self::INTERPRETED };
}

/// Functions, and the memory that they start with. Symbol N is function N.
#[derive(Clone, Debug)]
pub struct Program {
    /// In a generated program, the first takes two i64 and gives one, by the internal convention.
    pub functions: Vec<Function>,
    /// [`GLOBAL_BYTES`] and then [`HEAP_BYTES`].
    pub memory: Vec<u8>,
}

/// All that can be seen of a run.
#[derive(Clone, PartialEq, Eq)]
pub struct Outcome {
    pub result: Result<Vec<Bits>, Stop>,
    pub memory: Vec<u8>,
}

impl std::fmt::Debug for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digest = self.memory.iter().fold(0u64, |digest, &byte| digest.wrapping_mul(0x100_0193) ^ u64::from(byte));
        write!(out, "{:x?} with memory digest {digest:x}", self.result)
    }
}

impl Outcome {
    /// Whether every correct compilation must do the same.
    pub fn is_defined(&self) -> bool {
        !matches!(self.result, Err(Stop::OutOfFuel | Stop::Undefined(_)))
    }
}

impl Program {
    /// Enough for nearly all generated programs. They all end, given enough.
    pub const FUEL: u64 = 300_000;

    /// A valid program that keeps all its promises. It may trap.
    pub fn generate(seed: u64, features: Features) -> Self {
        Self::new(generate::functions(seed, features), seed)
    }

    /// Gives the functions random memory.
    pub fn new(functions: Vec<Function>, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let words = std::iter::repeat_with(|| interesting_bits(&mut rng, aloop_ir::Type::I64) as u64);
        let mut memory: Vec<u8> = words.flat_map(u64::to_le_bytes).take(GLOBAL_BYTES + HEAP_BYTES).collect();
        memory[GLOBAL_BYTES - EXTENT.offset.unsigned_abs() as usize..][..8].copy_from_slice(&EXTENT.most.to_le_bytes());
        Self { functions, memory }
    }

    /// Arguments for the first function.
    pub fn arguments(&self, seed: u64) -> Vec<Bits> {
        let mut rng = fastrand::Rng::with_seed(seed);
        self.functions[0].signature.params.iter().map(|&ty| interesting_bits(&mut rng, ty)).collect()
    }

    /// Runs the first function. Every external function throws its first argument.
    pub fn interpret(&self, args: &[Bits], fuel: u64) -> Outcome {
        let mut interpreter = Interpreter::new(Sandbox::new(&self.functions, self.memory.clone(), GLOBAL_BYTES), fuel);
        let result = interpreter.run(Symbol(0), Sandbox::CONTEXT, args);
        Outcome { result, memory: interpreter.environment.memory }
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&aloop_ir::text::print(&self.functions))
    }
}
