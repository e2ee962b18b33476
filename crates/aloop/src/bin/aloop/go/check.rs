//! `aloop check`.

use std::path::PathBuf;

use aloop::Target;
use aloop_go::{Options, Purpose};

use super::{Threads, report};
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Check {
    /// The files of one package, or folders, import paths and patterns such as ./... and std
    #[arg(default_value = ".", value_name = "PATH")]
    patterns: Vec<PathBuf>,
    /// linux/amd64, linux/arm64 or wasip1/wasm, or a target of `build` [default: this machine]
    #[arg(long)]
    target: Option<Target>,
    /// More build tags, separated by commas
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
    /// The folder of Go 1.26 [default: $GOROOT, or else what `go env` says]
    #[arg(long, value_name = "FOLDER")]
    goroot: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

impl Check {
    pub fn execute(self) -> Result<(), Failure> {
        let target = self.target.or_else(Target::host);
        let platform = aloop_go_compile::platform(
            target.ok_or_else(|| Failure::general("this machine is no target: pass --target"))?,
        )?;
        let options = Options {
            platform,
            tags: self.tags,
            goroot: self.goroot,
            purpose: Purpose::Errors,
            supplied: Default::default(),
        };
        // The process is about to end, so freeing the types one by one would be wasted.
        let program = std::mem::ManuallyDrop::new(self.threads.run(|| aloop_go::check(&self.patterns, &options))??);
        program.diagnostics.iter().for_each(report);
        if program.diagnostics.is_empty() { Ok(()) } else { Err(Failure::silent(1)) }
    }
}
