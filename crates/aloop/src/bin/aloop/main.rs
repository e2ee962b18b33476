//! The `aloop` command.

mod build;
mod cache;
mod compile;
mod explain;
mod failure;
mod files;
mod go;
mod grants;
mod invoke;
mod ir_input;
mod model;
mod native;
mod run;
mod run_ir;
mod size;
mod wast;

use std::process::ExitCode;

use clap::Parser;

/// An optimizing compiler: fast code, compiled quickly
#[derive(Parser)]
#[command(name = "aloop", version)]
enum Command {
    /// Compile a WebAssembly module, Go, a TensorFlow graph, MLIR or IR text and run it
    Run(run::Run),
    /// Compile a WebAssembly module, Go, a TensorFlow graph, MLIR or IR text to an executable or another file
    Build(build::Build),
    /// Write a TensorFlow graph or MLIR in another format
    Convert(model::convert::Convert),
    /// Write a web page that shows one function after each pass
    Explain(explain::Explain),
    /// Show what takes the room in a Go program or a WebAssembly module
    Size(size::Size),
    /// Compile the tests of Go packages and run them
    Test(go::test::Test),
    /// Report the errors in Go packages
    Check(go::check::Check),
    /// Format Go source as gofmt does
    Fmt(go::fmt::Fmt),
    /// Run WebAssembly test scripts
    Wast(wast::Wast),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(run) => run.execute(),
        Command::Build(build) => build.execute(),
        Command::Convert(convert) => convert.execute(),
        Command::Explain(explain) => explain.execute(),
        Command::Size(size) => size.execute(),
        Command::Test(test) => test.execute(),
        Command::Check(check) => check.execute(),
        Command::Fmt(fmt) => fmt.execute(),
        Command::Wast(wast) => wast.execute(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
