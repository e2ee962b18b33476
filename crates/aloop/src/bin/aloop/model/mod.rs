//! The subcommands for TensorFlow graphs and MLIR.

pub mod build;
pub mod convert;
pub mod explain;
pub mod run;

use std::path::{Path, PathBuf};

use aloop::graph::{Error, Model, Selection};

use crate::failure::Failure;
use crate::files;

/// A model's file that has been read, or its folder.
pub struct Source<'a> {
    path: &'a Path,
    contents: Option<Vec<u8>>,
}

pub enum Input<'a> {
    Model(Source<'a>),
    Other(Vec<u8>),
}

/// Reads an input, and tells by its contents whether it is a model. One that is too damaged for that has its name.
pub fn read(path: &Path) -> Result<Input<'_>, Failure> {
    let parts = ["saved_model.pb", "saved_model.pbtxt", "variables/variables.index"];
    if parts.iter().any(|part| path.join(part).exists()) {
        return Ok(Input::Model(Source { path, contents: None }));
    }
    let contents = files::read(path)?;
    let is_other = contents.starts_with(b"\0asm") || aloop_ir::text::is_ir(&contents);
    let is_named = ["pb", "pbtxt", "mlir"].iter().any(|it| has_extension(path, it)) && !is_other;
    Ok(match is_named || aloop_graph::is_model(&contents) {
        true => Input::Model(Source { path, contents: Some(contents) }),
        false => Input::Other(contents),
    })
}

impl Source<'_> {
    fn failure(&self, error: Error) -> Failure {
        failure(self.path, error)
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

fn failure(path: &Path, error: Error) -> Failure {
    match error.position() {
        Some((line, column)) => Failure::at(path, line, column, error),
        None => Failure::about(path, error),
    }
}

/// Which part of a model to take, and what is added to it.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "TensorFlow graphs and MLIR")]
pub struct Choice {
    /// The outputs, by their keys or as NODE:INDEX [default: the signature's, or the nodes that nothing uses]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fetch: Vec<String>,
    /// Tensors of a GraphDef that are inputs besides its placeholders
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    feed: Vec<String>,
    /// A SavedModel's signature or an MLIR function [default: serving_default, or main]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Which of the MLIR modules that `// -----` separates, from 1
    #[arg(long, value_name = "N")]
    part: Option<usize>,
    /// An input's shape, such as x=?,28,28, where ? differs from call to call
    #[arg(long, value_name = "NAME=DIMS", value_parser = shape)]
    shape: Vec<(String, Vec<Option<usize>>)>,
    /// MLIR functions that define ops
    #[arg(long, value_name = "FILE")]
    ops: Vec<PathBuf>,
}

fn shape(text: &str) -> Result<(String, Vec<Option<usize>>), String> {
    let (name, dims) = text.rsplit_once('=').ok_or("it has no `=`")?;
    let dim = |dim: &str| match dim.trim() {
        "?" | "-1" => Ok(None),
        dim => dim.parse().map(Some).map_err(|_| format!("{dim:?} is neither a size nor `?`")),
    };
    Ok((name.into(), dims.split_terminator(',').map(dim).collect::<Result<_, _>>()?))
}

impl Choice {
    /// Refuses these options for a file of another kind.
    pub fn refuse(&self, path: &Path) -> Result<(), Failure> {
        let problem = "--fetch, --feed, --signature, --part, --shape and --ops are for TensorFlow graphs and MLIR";
        if *self == Self::default() { Ok(()) } else { Err(Failure::about(path, problem)) }
    }

    /// `given` are the keys of arrays that the caller has, any of which may stand for a tensor of a GraphDef.
    fn open(&self, source: &Source, given: &[String]) -> Result<Model, Failure> {
        let mut selection = Selection::default();
        (selection.fetches, selection.feeds) = (self.fetch.clone(), [&self.feed, given].concat());
        (selection.signature, selection.part) = (self.signature.clone(), self.part);
        let model = match &source.contents {
            Some(contents) => Model::from_file(contents, source.path, &selection),
            None => Model::open(source.path, &selection),
        };
        let mut model = model.map_err(|error| source.failure(error))?;
        for (name, dims) in &self.shape {
            model.set_shape(name, dims).map_err(|error| source.failure(error))?;
        }
        for path in &self.ops {
            let text = String::from_utf8(files::read(path)?).map_err(|_| Failure::about(path, "it is not UTF-8"))?;
            model.add_ops(&text).map_err(|error| failure(path, error))?;
        }
        Ok(model)
    }
}

/// Writes a whole file that is not a program.
fn write(path: &Path, mode: u32, bytes: &[u8]) -> Result<(), Failure> {
    match files::write(path, mode, |out| out.write_all(bytes)) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| Failure::about(path, error)),
    }
}
