//! Tools for developing the aloop compiler, run as `cargo xtask`.

mod chart;
mod fuzz;
mod prove;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

/// Tools for developing the aloop compiler
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compare generated programs between the interpreter, each level and CPU, and Wasmtime
    Fuzz(fuzz::Fuzz),
    /// Print the smallest part of a program that is still compiled wrongly
    Reduce(fuzz::Reduce),
    /// Prove the simplification rules with z3, at each width
    Prove {
        /// The folder of .rules files [default: the optimizer's]
        #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../opt/rules"), hide_default_value = true)]
        folder: PathBuf,
    },
    /// Print an SVG chart of a benchmark's results
    Chart {
        /// What `compare --json` printed
        results: PathBuf,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Reduce(reduce) => reduce.run(),
        Task::Prove { folder } => prove::run(&folder),
        Task::Chart { results } => read(&results).and_then(|json| chart::draw(&json)).map(|svg| print!("{svg}")),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| path.display().to_string())
}
