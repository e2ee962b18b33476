//! `aloop build` for a model.

use std::path::Path;
use std::time::Instant;

use aloop::builder::Emit;
use aloop::{Options, Target};

use super::{Choice, Source, has_extension, write};
use crate::failure::Failure;
use crate::{compile, files};

pub struct Request<'a> {
    pub choice: &'a Choice,
    pub output: &'a Path,
    pub prefix: Option<&'a str>,
    pub kind: Emit,
    pub target: Target,
    pub options: Options,
}

pub fn execute(source: &Source, request: Request) -> Result<(), Failure> {
    let Request { choice, output, prefix, kind, target, mut options } = request;
    // A model is never a program, so where that default stands, the output's name says what is meant.
    let kind = match kind {
        Emit::Executable if target == Target::Wasm32Wasip1 || has_extension(output, "so") => Emit::SharedLibrary,
        Emit::Executable if has_extension(output, "o") => Emit::Object,
        Emit::Executable => return Err(Failure::about(source.path, "a model needs --emit obj or --emit shared")),
        kind => kind,
    };
    let is_linked = matches!(kind, Emit::Object | Emit::SharedLibrary) && target != Target::Wasm32Wasip1;
    let is_file = output != "-" && output.metadata().ok().is_none_or(|it| it.is_file());
    let header = (is_linked && is_file).then(|| output.with_extension("h"));
    if let Some(header) = &header {
        files::refuse_replacing(source.path, header)?;
        if header == output {
            return Err(Failure::about(output, "that is the name of the header"));
        }
    }
    let (start, timings) = (Instant::now(), std::mem::take(&mut options.timings));
    let (model, reading) = (choice.open(source, &[])?, start.elapsed());
    let prefix = prefix.map_or_else(|| prefix_for(if is_file { output } else { "model".as_ref() }), String::from);
    let library = compile::with_progress(options, |options| model.emit(target, kind, &prefix, options));
    let library = library.map_err(|error| source.failure(error))?;
    if timings {
        compile::print_timings(&[("read", reading), ("compile", start.elapsed() - reading)], start.elapsed());
    }
    write(output, if is_linked && kind == Emit::SharedLibrary { 0o777 } else { 0o666 }, &library.bytes)?;
    header.map_or(Ok(()), |header| write(&header, 0o666, library.header.as_bytes()))
}

fn prefix_for(output: &Path) -> String {
    let stem = output.file_stem().unwrap_or_default().to_string_lossy();
    let lead = if stem.starts_with(|it: char| it.is_ascii_digit()) { "_" } else { "" };
    format!("{lead}{}_", stem.replace(|it: char| !it.is_ascii_alphanumeric(), "_"))
}
