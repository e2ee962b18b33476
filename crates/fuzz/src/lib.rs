//! Differential testing of the aloop compiler: generated programs must do the same in the reference interpreter, at
//! each level on each CPU, and in Wasmtime. The tests run fixed seeds, and `cargo xtask fuzz` runs new ones.

mod modules;
mod native;
mod reduce;
mod settings;
mod smith;
mod structured;
mod wasm_target;
mod wasmtime;

use std::panic::{AssertUnwindSafe, catch_unwind};

use aloop_ir::{Function, text, verify};
use aloop_testkit::{Features, Program};

pub use native::Native;
pub use settings::Setting;
pub use wasm_target::check_wasm_target;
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
}

/// Runs a program in every way, and reduces it if they disagree. `text` is either a module with no imports, or IR
/// whose first function is called with the memory of a [`Program`]. Wasmtime also judges the WebAssembly
/// that aloop makes of either.
pub fn check(text: &str, wasmtime: Option<&mut Wasmtime>) -> Result<Calls, Finding> {
    match parse_ir(text) {
        Some(Ok(functions)) => {
            let program = Program::new(functions, 0);
            let mut calls = native::check_and_reduce(program.clone())?;
            if let Some(wasmtime) = wasmtime {
                calls += check_wasm_target(program, wasmtime)?;
            }
            Ok(calls)
        }
        Some(Err(problem)) => Err(Finding { problem, program: text.into() }),
        None => modules::check_and_reduce(text, wasmtime),
    }
}

/// Shrinks a module or IR while its text stays `is_interesting`.
pub fn reduce(text: &str, mut is_interesting: impl FnMut(&str) -> bool) -> Result<String, String> {
    let Some(mut functions) = parse_ir(text).transpose()? else {
        return Ok(reduce::reduce(text.into(), is_interesting));
    };
    aloop_testkit::reduce(&mut functions, |functions| is_interesting(&text::print(functions)));
    Ok(text::print(&functions))
}

/// None if the text is not meant as IR.
fn parse_ir(source: &str) -> Option<Result<Vec<Function>, String>> {
    source.contains(text::HEADER).then(|| {
        let functions = text::parse(source).map_err(|error| error.to_string())?;
        functions.iter().try_for_each(verify).map_err(|error| error.to_string())?;
        if functions.is_empty() { Err("there is no function".into()) } else { Ok(functions) }
    })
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
