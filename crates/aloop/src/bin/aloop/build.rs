//! `aloop build`.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use crate::{compile, files};

#[derive(clap::Args)]
pub struct Build {
    /// The module, binary or text
    file: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to write
    #[arg(long, value_name = "KIND", default_value = "obj")]
    emit: Emit,
    /// Print the seconds spent in each pass on standard error
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    flags: compile::Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    /// An ELF object
    Obj,
    /// Assembly text
    Asm,
    /// The IR, as the back end gets it
    Ir,
}

impl Build {
    pub fn execute(self) -> Result<(), Failure> {
        let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
        if identity(&self.file).is_some_and(|input| Some(input) == identity(&self.output)) {
            return Err(Failure::about(&self.output, "the output would replace the input"));
        }
        let source = files::read(&self.file)?;
        let failure = |error| Failure::of_module(&self.file, error);
        let written = if self.emit == Emit::Ir {
            if self.timings {
                self.flags.compile(&source, true).map_err(failure)?;
            }
            let text = aloop_wasm::ir_text(&source, &self.flags.options()).map_err(failure)?;
            files::write(&self.output, |out| out.write_all(text.as_bytes()))
        } else {
            let artifact = self.flags.compile(&source, self.timings).map_err(failure)?;
            drop(source);
            files::write(&self.output, |out| match self.emit {
                Emit::Asm => artifact.image().write_listing(artifact.names(), out),
                _ => artifact.image().write_object(artifact.cpu(), artifact.names(), out),
            })
        };
        match written {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| Failure::about(&self.output, error)),
        }
    }
}
