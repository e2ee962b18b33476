//! `aloop fmt`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aloop_go::Diagnostic;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::{Threads, report};
use crate::failure::{Failure, shown};
use crate::files;

/// So many files are formatted before their output is written in order.
const BATCH: usize = 256;

#[derive(clap::Args)]
pub struct Fmt {
    /// Files, and folders to search for .go files [default: standard input]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Rewrite the files that differ
    #[arg(short, requires = "paths")]
    write: bool,
    /// List the files that differ
    #[arg(short)]
    list: bool,
    /// Show the differences, and exit with 1 if there are any
    #[arg(short)]
    diff: bool,
    #[command(flatten)]
    threads: Threads,
}

enum Problem {
    Syntax(Vec<Diagnostic>),
    Other(Failure),
}

impl Fmt {
    pub fn execute(self) -> Result<(), Failure> {
        let mut inputs: Vec<_> = self.paths.iter().flat_map(|path| go_files(path)).collect();
        if self.paths.is_empty() {
            inputs.push(Ok("/dev/stdin".into()));
        }
        let mut succeeded = true;
        self.threads
            .run(|| -> io::Result<()> {
                let mut inputs = inputs.into_iter().peekable();
                while inputs.peek().is_some() {
                    let batch: Vec<_> = inputs.by_ref().take(BATCH).collect();
                    let outputs =
                        batch.into_par_iter().with_max_len(1).map(|path| self.format(&path.map_err(Problem::Other)?));
                    for output in outputs.collect::<Vec<_>>() {
                        succeeded &= output.as_ref().is_ok_and(|text| !self.diff || text.is_empty());
                        match output {
                            Ok(text) => io::stdout().write_all(&text)?,
                            Err(Problem::Syntax(errors)) => errors.iter().for_each(report),
                            Err(Problem::Other(failure)) => _ = failure.report(),
                        }
                    }
                }
                io::stdout().flush()
            })?
            .map_err(|error| Failure::general(format!("standard output: {error}")))?;
        if succeeded { Ok(()) } else { Err(Failure::silent(1)) }
    }

    /// Gives what goes to standard output for this file.
    fn format(&self, path: &Path) -> Result<Vec<u8>, Problem> {
        let source = files::read(path).map_err(Problem::Other)?;
        let formatted =
            aloop_go_format::format(&source).map_err(|tree| Problem::Syntax(Diagnostic::syntax_errors(path, &tree)))?;
        if !(self.write || self.list || self.diff) {
            return Ok(formatted);
        }
        let mut output = String::new();
        if formatted == source {
            return Ok(output.into());
        }
        if self.write {
            files::rewrite(path, &formatted).map_err(|error| Problem::Other(Failure::about(path, error)))?;
        }
        let name = shown(path);
        if self.list {
            output += &format!("{name}\n");
        }
        if self.diff {
            output += &diff(&name, &String::from_utf8_lossy(&source), &String::from_utf8_lossy(&formatted));
        }
        Ok(output.into())
    }
}

fn diff(name: &str, old: &str, new: &str) -> String {
    // Past the deadline the differences are still right, but not the fewest.
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old, new);
    format!("diff {name}.orig {name}\n{}", diff.unified_diff().header(&format!("{name}.orig"), name))
}

/// A file that is named is taken whatever its name.
fn go_files(root: &Path) -> impl Iterator<Item = Result<PathBuf, Failure>> {
    let is_go = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !is_hidden && aloop_go::is_go_file(entry.path())
    };
    WalkDir::new(root).sort_by_file_name().into_iter().filter_map(move |entry| match entry {
        Ok(entry) => (is_go(&entry) && !entry.path().is_dir()).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err(Failure::about(error.path().unwrap_or(root), error.io_error()?))),
    })
}
