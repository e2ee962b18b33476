//! `aloop build`.

use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use aloop::Options;
use aloop_builder::compile as pipeline;
use aloop_codegen::Target;
use aloop_ir::Timings;
use aloop_wasm::{Artifact, Settings, Standalone};

use crate::failure::{Failure, say};
use crate::grants::Grants;
use crate::{compile, files, go, ir_input, model};

#[derive(clap::Args)]
pub struct Build {
    /// A WebAssembly module, binary or text, IR text, a model, or a Go file or folder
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
    /// What the names of a WebAssembly library's C functions start with [default: FILE's stem and _]
    #[arg(long)]
    prefix: Option<String>,
    #[command(flatten)]
    grants: Grants,
    /// Describe source lines and variables to a debugger
    #[arg(short = 'g')]
    debug: bool,
    /// Print the seconds spent in each pass on standard error
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    flags: compile::Flags,
    #[command(flatten)]
    go: go::build::GoFlags,
    #[command(flatten)]
    choice: model::Choice,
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
        files::refuse_replacing(&self.file, &self.output)?;
        if go::build::is_go(&self.file) {
            return self.choice.refuse(&self.file).and_then(|()| self.build_go());
        }
        self.go.refuse_for(&self.file)?;
        let source = match model::read(&self.file)? {
            model::Input::Model(source) => return self.build_model(&source),
            model::Input::Other(source) => self.choice.refuse(&self.file).map(|()| source)?,
        };
        if aloop_ir::text::is_ir(&source) { self.build_ir(&source) } else { self.build_wasm(source) }
    }

    fn options(&self) -> Options {
        let mut options = self.flags.options();
        options.debug = self.debug;
        options.timings = self.timings;
        options
    }

    fn kind(&self) -> pipeline::Emit {
        match self.emit {
            Emit::Exe => pipeline::Emit::Executable,
            Emit::Obj => pipeline::Emit::Object,
            Emit::Shared => pipeline::Emit::SharedLibrary,
            Emit::Asm => pipeline::Emit::Assembly,
            Emit::Ir => pipeline::Emit::Ir,
        }
    }

    fn refuse_runtime_settings(&self) -> Result<(), Failure> {
        let problem = "--dir, --env and --prefix are for native code that is made from WebAssembly";
        if self.grants.is_empty() && self.prefix.is_none() { Ok(()) } else { Err(Failure::about(&self.file, problem)) }
    }

    fn settings(&self) -> Settings {
        let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let stem = text(self.file.file_stem()).replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let lead = if stem.starts_with(|it: char| it.is_ascii_digit()) { "_" } else { "" };
        Settings {
            name: text(self.file.file_name()),
            prefix: self.prefix.clone().unwrap_or(format!("{lead}{stem}_")),
            folders: self.grants.folders().map(|(host, guest)| [host, guest].map(|it| it.as_bytes().into())).collect(),
            variables: self
                .grants
                .variables()
                .map(|(name, value)| (name.as_bytes().into(), value.map(|it| it.as_bytes().into())))
                .collect(),
        }
    }

    fn build_model(&self, source: &model::Source) -> Result<(), Failure> {
        if !self.grants.is_empty() {
            return Err(Failure::about(&self.file, "--dir and --env are for WebAssembly, and this is a model"));
        }
        let (choice, output, prefix) = (&self.choice, &*self.output, self.prefix.as_deref());
        let (kind, target, options) = (self.kind(), self.flags.target(&self.file, self.target, None)?, self.options());
        model::build::execute(source, model::build::Request { choice, output, prefix, kind, target, options })
    }

    fn build_ir(&self, source: &[u8]) -> Result<(), Failure> {
        self.refuse_runtime_settings()?;
        let (start, mut timings) = (Instant::now(), Timings::new(self.timings));
        // The name alone keeps the output the same from any folder.
        let name = self.file.file_name().filter(|_| self.debug).map(|name| name.to_string_lossy());
        let module = timings.measure("parse", || ir_input::parse(&self.file, source, name.as_deref()))?;
        let target = self.flags.target(&self.file, self.target, module.target.as_deref())?;
        let bytes = compile::with_progress(self.options(), |options| {
            pipeline::check(&module, target)?;
            pipeline::emit(module, target, self.kind(), options, &mut timings)
        });
        let bytes = bytes.map_err(|error| Failure::of_ir(&self.file, error))?;
        if self.timings {
            compile::print_timings(timings.totals(), start.elapsed());
        }
        self.write(target, |out| out.write_all(&bytes))
    }

    fn build_go(&self) -> Result<(), Failure> {
        self.refuse_runtime_settings()?;
        let target = self.flags.target(&self.file, self.target, None)?;
        let bytes =
            go::build::build(&self.go.request(vec![self.file.clone()], target, self.kind()), self.options())?.bytes;
        self.write(target, |out| out.write_all(&bytes))
    }

    fn build_wasm(&self, source: Vec<u8>) -> Result<(), Failure> {
        let (target, mut options) = (self.flags.target(&self.file, self.target, None)?, self.options());
        if target == Target::Wasm32Wasip1 {
            return self.rewrite_wasm(&source);
        }
        let failure = |error| Failure::of_module(&self.file, error);
        options.cpu = Some(options.cpu_for(target).map_err(|error| Failure::about(&self.file, error))?);
        if self.emit == Emit::Ir {
            if self.timings {
                compile::artifact(&source, options.clone()).map_err(failure)?;
            }
            let text = aloop_wasm::ir_text(&source, &options).map_err(failure)?;
            return self.write(target, |out| out.write_all(text.as_bytes()));
        }
        if self.emit == Emit::Asm {
            let artifact = compile::artifact(&source, options).map_err(failure)?;
            return self.write(target, |out| artifact.image().write_listing(artifact.cpu(), artifact.names(), out));
        }
        let artifact =
            compile::with_progress(options.clone(), |options| Artifact::compile(&source, options)).map_err(failure)?;
        let (mut passes, total) = (artifact.timings().to_vec(), artifact.total_time());
        let standalone = Standalone::new(artifact, source, self.kind(), &self.settings(), &options).map_err(failure)?;
        if self.timings {
            passes.push(("runtime", standalone.runtime_time));
            compile::print_timings(&passes, total + standalone.runtime_time);
        }
        standalone.notes.iter().for_each(|note| say!("note: {note}"));
        self.write(target, |out| standalone.write(out))
    }

    fn rewrite_wasm(&self, source: &[u8]) -> Result<(), Failure> {
        self.refuse_runtime_settings()?;
        let failure = |error| Failure::of_module(&self.file, error);
        let bytes = match self.emit {
            Emit::Obj => return Err(Failure::about(&self.file, "wasm32-wasip1 has no objects")),
            Emit::Ir => aloop_wasm::rewritten_ir_text(source, &self.options()).map_err(failure)?.into(),
            Emit::Asm => pipeline::wasm_text(&compile::rewritten(source, self.options()).map_err(failure)?)
                .map_err(|error| Failure::about(&self.file, error))?,
            Emit::Exe | Emit::Shared => compile::rewritten(source, self.options()).map_err(failure)?,
        };
        self.write(Target::Wasm32Wasip1, |out| out.write_all(&bytes))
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
