//! Compiles Go for `build`, `run`, `test`, `explain` and `size`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Instant;

use aloop_builder::compile::Emit;
use aloop_builder::{Options, Target};
use aloop_go::Diagnostic;
use aloop_go_compile::{Built, Request};
use aloop_ir::Timings;
use tempfile::TempDir;

use super::report;
use crate::failure::Failure;
use crate::{cache, compile, files};

#[derive(clap::Args)]
#[command(next_help_heading = "Go")]
pub struct GoFlags {
    /// More build tags, separated by commas
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Set a string variable, such as main.version=1.0
    #[arg(short = 'X', value_name = "NAME=VALUE", value_parser = assignment)]
    strings: Vec<(String, String)>,
    /// The folder of Go 1.26 [default: $GOROOT, or else what `go env` says]
    #[arg(long, value_name = "FOLDER")]
    goroot: Option<PathBuf>,
    /// Leave out the names of functions that other tools read
    #[arg(long)]
    strip: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| name.contains('.')).ok_or("it is not PACKAGE.NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// Whether a path is a Go file, or a folder that has some.
pub fn is_go(path: &Path) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| aloop_go::is_go_file(&entry.path())),
        Err(_) => aloop_go::is_go_file(path),
    }
}

impl GoFlags {
    pub fn request(&self, patterns: Vec<PathBuf>, target: Target, kind: Emit) -> Request {
        let (tags, goroot, strings) = (self.tags.clone(), self.goroot.clone(), self.strings.clone());
        Request { patterns, tags, goroot, strings, test_main: None, target, kind, strips: self.strip }
    }

    pub fn refuse_for(&self, file: &Path) -> Result<(), Failure> {
        let are_absent = self.tags.is_empty() && self.strings.is_empty() && self.goroot.is_none() && !self.strip;
        if are_absent { Ok(()) } else { Err(Failure::about(file, "--tags, -X, --goroot and --strip are for Go")) }
    }
}

/// Runs some work on the compiler's threads, and reports its errors.
pub fn with_compiler<T: Send>(
    options: Options,
    work: impl FnOnce(&Options, &mut Timings) -> Result<T, Vec<Diagnostic>> + Send,
) -> Result<T, Failure> {
    let (start, mut timings) = (Instant::now(), Timings::new(options.timings));
    let pool = aloop_go::thread_pool(options.jobs.map_or(0, |jobs| jobs.get()))?;
    let outcome = compile::with_progress(options, |options| pool.install(|| work(options, &mut timings)));
    if timings.is_enabled() {
        compile::print_timings(timings.totals(), start.elapsed());
    }
    outcome.map_err(|mut errors| {
        let last = errors.pop().expect("a failure has a cause");
        errors.iter().for_each(report);
        last.into()
    })
}

pub fn build(request: &Request, options: Options) -> Result<Built, Failure> {
    with_compiler(options, |options, timings| request.build(options, timings))
}

/// A program in a folder of its own, which goes when this does.
pub struct Executable {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Executable {
    pub fn new(name: &str, bytes: &[u8]) -> Result<Self, Failure> {
        let home = cache::folder().filter(|it| std::fs::create_dir_all(it).is_ok()).unwrap_or_else(std::env::temp_dir);
        let folder = tempfile::tempdir_in(&home).map_err(|error| Failure::about(&home, error))?;
        let path = folder.path().join(name);
        files::replace(&path, 0o700, |out| out.write_all(bytes)).map_err(|error| Failure::about(&path, error))?;
        Ok(Self { path, _folder: folder })
    }
}

/// The code that a shell would give.
pub fn exit_code(status: ExitStatus) -> u8 {
    use std::os::unix::process::ExitStatusExt;
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

pub fn run_natively(file: &Path, bytes: &[u8], arguments: &[std::ffi::OsString]) -> Result<(), Failure> {
    let whole = std::path::absolute(file).unwrap_or_default();
    let program = Executable::new(&whole.file_stem().unwrap_or("main".as_ref()).to_string_lossy(), bytes)?;
    let mut child = Command::new(&program.path).args(arguments).spawn().map_err(|error| Failure::about(file, error))?;
    // The terminal's signals reach the program too, which may handle them. Its folder is removed afterwards.
    crate::native::ignore_terminal_signals();
    match exit_code(child.wait().map_err(|error| Failure::about(file, error))?) {
        0 => Ok(()),
        code => Err(Failure::silent(code)),
    }
}
