//! `aloop build`.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use aloop::Options;
use aloop_builder::compile as pipeline;
use aloop_codegen::Target;
use aloop_ir::Timings;

use crate::failure::Failure;
use crate::{compile, files, ir_input};

#[derive(clap::Args)]
pub struct Build {
    /// A WebAssembly module, binary or text, or IR text
    file: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// x86_64-linux, aarch64-linux or wasm32-wasip1, or a longer triple [default: this machine]
    #[arg(long)]
    target: Option<Target>,
    /// What to write
    #[arg(long, value_name = "KIND", default_value = "exe")]
    emit: Emit,
    /// Describe source lines and variables to a debugger
    #[arg(short = 'g')]
    debug: bool,
    /// Print the seconds spent in each pass on standard error
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    flags: compile::Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    /// An executable
    Exe,
    /// A position-independent object, to link with cc
    Obj,
    /// A shared library
    Shared,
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
        if aloop_ir::text::is_ir(&source) { self.build_ir(&source) } else { self.build_wasm(source) }
    }

    /// Without `--target`, it is that of `--cpu`, or else the input's own, or else this machine's.
    fn target(&self, own: Option<&str>) -> Result<Target, Failure> {
        let chosen = self.target.or(self.flags.options().cpu.map(|cpu| cpu.target()));
        let target = chosen.or_else(|| own?.parse().ok()).or_else(Target::host);
        target.ok_or_else(|| Failure::about(&self.file, "this machine is not a target, so --target must name one"))
    }

    fn options(&self) -> Options {
        let mut options = self.flags.options();
        options.debug = self.debug;
        options.timings = self.timings;
        options
    }

    fn build_ir(&self, source: &[u8]) -> Result<(), Failure> {
        let (start, mut timings) = (Instant::now(), Timings::new(self.timings));
        // The name alone keeps the output the same from any folder.
        let name = self.file.file_name().filter(|_| self.debug).map(|name| name.to_string_lossy());
        let module = timings.measure("parse", || ir_input::parse(&self.file, source, name.as_deref()))?;
        let target = self.target(module.target.as_deref())?;
        let kind = match self.emit {
            Emit::Exe => pipeline::Emit::Executable,
            Emit::Obj => pipeline::Emit::Object,
            Emit::Shared => pipeline::Emit::SharedLibrary,
            Emit::Asm => pipeline::Emit::Assembly,
            Emit::Ir => pipeline::Emit::Ir,
        };
        let bytes = compile::with_progress(self.options(), |options| {
            pipeline::check(&module, target)?;
            pipeline::emit(module, target, kind, options, &mut timings)
        });
        let bytes = bytes.map_err(|error| Failure::about(&self.file, error))?;
        if self.timings {
            compile::print_timings(timings.totals(), start.elapsed());
        }
        self.write(target, |out| out.write_all(&bytes))
    }

    fn build_wasm(&self, source: Vec<u8>) -> Result<(), Failure> {
        let (target, mut options) = (self.target(None)?, self.options());
        let failure = |error| Failure::of_module(&self.file, error);
        options.cpu = Some(options.cpu_for(target).map_err(|error| Failure::about(&self.file, error))?);
        if self.emit == Emit::Ir {
            if self.timings {
                compile::artifact(&source, options.clone()).map_err(failure)?;
            }
            let text = aloop_wasm::ir_text(&source, &options).map_err(failure)?;
            return self.write(target, |out| out.write_all(text.as_bytes()));
        }
        let artifact = compile::artifact(&source, options).map_err(failure)?;
        drop(source);
        match self.emit {
            Emit::Asm => self.write(target, |out| artifact.image().write_listing(artifact.names(), out)),
            Emit::Obj => self.write(target, |out| artifact.image().write_object(artifact.cpu(), artifact.names(), out)),
            _ => Err(Failure::about(&self.file, "a WebAssembly module needs --emit obj, asm or ir")),
        }
    }

    fn write(&self, target: Target, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        let runs = matches!(self.emit, Emit::Exe | Emit::Shared) && target != Target::Wasm32Wasip1;
        match files::write(&self.output, if runs { 0o777 } else { 0o666 }, contents) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| Failure::about(&self.output, error)),
        }
    }
}
