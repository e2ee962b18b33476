//! Differential testing of the aloop compiler: generated programs must do the same in the reference interpreter, at
//! each level on each CPU, and in Wasmtime. The tests run fixed seeds, and `cargo xtask fuzz` runs new ones.

mod modules;
mod native;
mod reduce;
mod settings;
mod smith;
mod structured;
mod wasmtime;

use std::panic::{AssertUnwindSafe, catch_unwind};

use aloop_testkit::{Features, Program};

pub use modules::check_and_reduce_module;
pub use native::{Native, check_and_reduce_program};
pub use settings::Setting;
pub use wasmtime::Wasmtime;

/// A source of random programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    /// Functions in the SSA form.
    Ir,
    /// Modules from wasm-smith, which are odd in every way but run little code.
    Smith,
    /// Modules like those that compilers emit.
    Structured,
}

impl Generator {
    pub const ALL: [Self; 3] = [Self::Ir, Self::Smith, Self::Structured];

    pub fn name(self) -> &'static str {
        ["ir", "smith", "structured"][self as usize]
    }

    /// The program's text.
    pub fn generate(self, seed: u64) -> String {
        match self {
            Self::Ir => Program::generate(seed, Features::NATIVE).to_string(),
            Self::Smith => smith::generate(seed),
            Self::Structured => structured::generate(seed),
        }
    }

    /// Returns how many calls were compared, and how many of them returned. A failure comes with a reduced program.
    pub fn check(self, seed: u64, wasmtime: Option<&mut Wasmtime>) -> Result<Calls, Finding> {
        match self {
            Self::Ir => check_and_reduce_program(Program::generate(seed, Features::NATIVE)),
            _ => check_and_reduce_module(&self.generate(seed), wasmtime),
        }
    }
}

/// How much a check exercised.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub compared: u64,
    /// The others trapped or threw.
    pub returned: u64,
}

impl std::ops::AddAssign for Calls {
    fn add_assign(&mut self, other: Self) {
        self.compared += other.compared;
        self.returned += other.returned;
    }
}

/// A disagreement, and the text of the smallest program found to show it.
#[derive(Debug)]
pub struct Finding {
    pub problem: String,
    pub program: String,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}\n{}", self.problem, self.program)
    }
}

/// A panic of the compiler is a finding like any other. It is printed once, with the finding.
fn without_panic<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    use std::cell::RefCell;
    thread_local!(static MESSAGE: RefCell<Option<String>> = const { RefCell::new(None) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            MESSAGE.with_borrow_mut(|message| match message {
                Some(message) => *message = panic.to_string(),
                None => earlier(panic),
            });
        }));
    });
    MESSAGE.set(Some(String::new()));
    let result = catch_unwind(AssertUnwindSafe(work));
    let message = MESSAGE.take().unwrap_or_default();
    result.unwrap_or(Err(message))
}
