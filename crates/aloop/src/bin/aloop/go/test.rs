//! `aloop test`.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use aloop_builder::Target;
use aloop_builder::compile::Emit;
use aloop_go_compile::{Request, TestedPackage};
use clap::Parser;

use super::build::{Executable, GoFlags, build, with_compiler};
use crate::failure::Failure;
use crate::{compile, files};

/// Go's flags have one dash, and may come after the packages.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Test {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

/// Compile the tests of Go packages and run them. The flags of `go test` take one dash or two
#[derive(Parser)]
#[command(name = "aloop test", no_binary_name = true)]
struct Arguments {
    /// Folders, import paths and patterns such as ./...
    #[arg(default_value = ".", value_name = "PACKAGE")]
    patterns: Vec<PathBuf>,
    /// x86_64-linux, aarch64-linux or wasm32-wasip1 [default: this machine]
    #[arg(long)]
    target: Option<Target>,
    /// Write one package's test program to this file, and do not run it
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// A program that runs the test program, such as qemu-aarch64
    #[arg(long, value_name = "PROGRAM")]
    exec: Option<PathBuf>,
    #[command(flatten)]
    passed: Passed,
    #[command(flatten)]
    go: GoFlags,
    #[command(flatten)]
    flags: compile::Flags,
}

macro_rules! passed_flags {
    (switches { $($(#[$switch_doc:meta])* $switch:ident)* } values { $($(#[$value_doc:meta])* $value:ident $shown:literal)* }) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "Testing")]
        struct Passed {
            $($(#[$switch_doc])* #[arg(long)] $switch: bool,)*
            $($(#[$value_doc])* #[arg(long, value_name = $shown, allow_hyphen_values = true)] $value: Option<String>,)*
        }

        impl Passed {
            const NAMES: &[&str] = &[$(stringify!($switch),)* $(stringify!($value),)* "exec", "tags"];

            fn words(&self) -> Vec<String> {
                let switches = [$((stringify!($switch), self.$switch.then_some("true")),)*];
                let all = switches.into_iter().chain([$((stringify!($value), self.$value.as_deref()),)*]);
                all.filter_map(|(name, value)| Some(format!("-test.{name}={}", value?))).collect()
            }
        }
    };
}

passed_flags! {
    switches {
        /// Print each test as it runs
        v
        /// Tell long tests to be shorter
        short
        /// Stop at the first failure
        failfast
        /// Print what benchmarks allocate
        benchmem
    }
    values {
        /// Run only the tests that match
        run "REGEXP"
        /// Leave out the tests that match
        skip "REGEXP"
        /// Name the tests that match, and run none
        list "REGEXP"
        /// Run each test this many times
        count "N"
        /// Run the benchmarks that match
        bench "REGEXP"
        /// How long each benchmark runs, such as 2s or 100x
        benchtime "TIME"
        /// The values of GOMAXPROCS to run with
        cpus "LIST"
        /// How many tests may run at once
        parallel "N"
        /// Run the tests in a random order: on, off or a seed
        shuffle "HOW"
        /// Panic after this long [default: 10m]
        timeout "TIME"
    }
}

impl Test {
    pub fn execute(self) -> Result<(), Failure> {
        let end = self.words.iter().position(|word| word == "-args").unwrap_or(self.words.len());
        let with_two_dashes = |word: &OsString| {
            let name = word.to_str().and_then(|word| word.strip_prefix('-')?.split('=').next());
            [
                if name.is_some_and(|name| Passed::NAMES.contains(&name)) { "-".as_ref() } else { "".as_ref() },
                word.as_os_str(),
            ]
            .join("".as_ref())
        };
        Arguments::parse_from(self.words[..end].iter().map(with_two_dashes))
            .execute(self.words.get(end + 1..).unwrap_or_default())
    }
}

impl Arguments {
    fn execute(&self, own_words: &[OsString]) -> Result<(), Failure> {
        let target = self.flags.target(&self.patterns[0], self.target, None)?;
        let request = self.go.request(self.patterns.clone(), target, Emit::Executable);
        let packages =
            with_compiler(self.flags.options(), |_, _| request.tested_packages().map_err(|error| vec![error]))?;
        if let Some(output) = &self.output {
            let [TestedPackage { request, path, .. }] = &packages[..] else {
                return Err(Failure::general("-o takes one package"));
            };
            let request = request.clone()?.ok_or_else(|| Failure::general(format!("{path} has no test files")))?;
            let bytes = build(&request, self.flags.options())?.bytes;
            return files::write(output, 0o777, |out| out.write_all(&bytes))
                .map_err(|error| Failure::about(output, error));
        }
        let mut has_failed = false;
        for package in &packages {
            let outcome = package.request.clone().map_err(Failure::from).and_then(|request| match request {
                Some(request) => self.run(package, &request, own_words, packages.len() == 1),
                None => Ok((true, format!("?   \t{}\t[no test files]", package.path))),
            });
            let (has_passed, line) = outcome.unwrap_or_else(|failure| {
                failure.report();
                (false, format!("FAIL\t{} [build failed]", package.path))
            });
            has_failed |= !has_passed;
            _ = writeln!(std::io::stdout(), "{line}");
        }
        if has_failed {
            _ = writeln!(std::io::stdout(), "FAIL");
        }
        if has_failed { Err(Failure::silent(1)) } else { Ok(()) }
    }

    fn command(&self, program: &Executable, package: &TestedPackage, target: Target) -> std::io::Result<Command> {
        let mut command = match (&self.exec, target) {
            (Some(runner), _) => Command::new(runner),
            (None, Target::Wasm32Wasip1) => {
                let mut command = Command::new(std::env::current_exe()?);
                command.args(["run", "--no-cache", "--dir", "/"]);
                std::env::vars_os().for_each(|(name, _)| _ = command.arg("--env").arg(name));
                command
            }
            (None, _) => Command::new(&program.path),
        };
        if command.get_program() != program.path {
            command.arg(&program.path);
        }
        command.current_dir(&package.folder).env("PWD", &package.folder).stdin(std::process::Stdio::null());
        Ok(command)
    }

    /// Whether it passed, and its last line.
    fn run(
        &self,
        package: &TestedPackage,
        request: &Request,
        own_words: &[OsString],
        is_alone: bool,
    ) -> Result<(bool, String), Failure> {
        let name = format!("{}.test", package.path.rsplit('/').next().unwrap_or_default());
        let (program, start) = (Executable::new(&name, &build(request, self.flags.options())?.bytes)?, Instant::now());
        let is_shown = self.passed.v || self.passed.bench.is_some() || self.passed.list.is_some();
        let run = || {
            let (mut reader, writer) = std::io::pipe()?;
            let mut command = self.command(&program, package, request.target)?;
            let passed = self.passed.words().into_iter().map(|word| word.replacen("-test.cpus=", "-test.cpu=", 1));
            command.args(["-test.paniconexit0", "-test.timeout=10m0s"]).args(passed).args(own_words);
            let (mut child, mut output) = (command.stdout(writer.try_clone()?).stderr(writer).spawn()?, Vec::new());
            drop(command);
            let mut buffer = [0; 4096];
            while let count @ 1.. = reader.read(&mut buffer)? {
                output.extend(&buffer[..count]);
                if is_shown && is_alone {
                    std::io::stdout().write_all(&buffer[..count])?;
                }
            }
            std::io::Result::Ok((child.wait()?, output))
        };
        let (status, output) = run().map_err(|error| Failure::general(format!("cannot run {name}: {error}")))?;
        if if is_shown { !is_alone } else { !status.success() } {
            _ = std::io::stdout().write_all(&output);
        }
        let ran_none = String::from_utf8_lossy(&output).lines().any(|line| line == "testing: warning: no tests to run");
        let (word, note) =
            if status.success() { ("ok  ", if ran_none { " [no tests to run]" } else { "" }) } else { ("FAIL", "") };
        Ok((status.success(), format!("{word}\t{}\t{:.3}s{note}", package.path, start.elapsed().as_secs_f64())))
    }
}
