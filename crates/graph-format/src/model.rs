//! A model in any format, with its inputs and outputs chosen.

use std::path::Path;

use rustc_hash::FxHashSet;

use crate::graphdef::{self, saved_model};
use crate::ir::{Module, Region};
use crate::{Error, Loops, Result, canonical, ensure, error, inline, mlir};

/// Which part of a model to compute. Start from [`Selection::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The outputs, by their keys or as `node:index`. The default is those of the signature or function, and for a
    /// GraphDef the nodes that no other uses.
    pub fetches: Vec<String>,
    /// Tensors of a GraphDef that are inputs besides its placeholders.
    pub feeds: Vec<String>,
    /// A SavedModel's signature, or a function of MLIR. The defaults are `serving_default` and `main`.
    pub signature: Option<String>,
    /// Which of the modules that `// -----` separates, from 1. It is needed only if several have the function.
    pub part: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub module: Module,
    /// It has a parameter for each input, and yields the outputs.
    pub entry: Region,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

#[derive(PartialEq)]
enum Format {
    Mlir,
    GraphText,
    Graph,
    SavedModel,
}

/// The text without a byte-order mark.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().map(|text| text.trim_start_matches('\u{feff}'))
}

fn format_of(bytes: &[u8]) -> Option<Format> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 16)]);
    let is_comment = |line: &str| line.starts_with("//") || line.starts_with('#') && !line.contains(" = ");
    let mut lines = start.trim_start_matches('\u{feff}').lines().map(str::trim);
    let line = lines.find(|line| !line.is_empty() && !is_comment(line)).unwrap_or_default();
    let word = line.split(|it: char| !it.is_ascii_alphanumeric() && !"_.\"".contains(it)).next().unwrap_or_default();
    // A binary graph starts with a newline too, which is the tag of a node.
    let is_plain = !start.contains(|it: char| it.is_control() && !it.is_whitespace());
    match word.trim_matches('"') {
        "module" | "builtin.module" | "func" | "func.func" if is_plain => Some(Format::Mlir),
        "node" | "library" | "versions" if is_plain => Some(Format::GraphText),
        _ if is_plain && (line.starts_with(['#', '!']) || word.starts_with("\"tf")) => Some(Format::Mlir),
        _ if is_plain => None,
        _ if bytes.starts_with(&[8, 1, 18]) => Some(Format::SavedModel),
        _ => matches!(bytes[0], 0x0a | 0x12 | 0x22).then_some(Format::Graph),
    }
}

/// Whether a file's contents look like a model's.
pub fn is_model(bytes: &[u8]) -> bool {
    format_of(bytes).is_some()
}

impl Model {
    /// Reads a file, or the folder of a SavedModel.
    pub fn open(path: &Path, selection: &Selection) -> Result<Self> {
        if path.is_dir() {
            let is_text = path.join("saved_model.pbtxt").exists() && !path.join("saved_model.pb").exists();
            ensure!(!is_text, "a SavedModel in text, saved_model.pbtxt, is not supported");
            let bytes = aloop_input::read(&path.join("saved_model.pb")).map_err(|it| error!("saved_model.pb: {it}"))?;
            return saved_model::read(&bytes, Some(path), selection)?.tidied();
        }
        Self::from_bytes(&aloop_input::read(path).map_err(Error::new)?, path.parent(), selection)
    }

    /// `folder` holds the variables, if this is a SavedModel.
    pub fn from_bytes(bytes: &[u8], folder: Option<&Path>, selection: &Selection) -> Result<Self> {
        let text = || as_text(bytes).ok_or_else(|| error!("the text is not UTF-8"));
        match format_of(bytes).ok_or_else(|| error!("it is not a GraphDef, a SavedModel or MLIR text"))? {
            Format::Mlir => mlir::read(text()?, selection),
            Format::GraphText => graphdef::read_text(text()?, selection),
            Format::Graph => graphdef::read_binary(bytes, selection),
            Format::SavedModel => saved_model::read(bytes, folder, selection),
        }?
        .tidied()
    }

    fn tidied(mut self) -> Result<Self> {
        let called: FxHashSet<String> = self.module.callees(&self.entry).iter().map(|it| it.0.to_owned()).collect();
        self.module.functions.retain(|name, _| called.contains(name));
        let (effectful, mut functions) = (canonical::effectful_functions(&self.module), self.module.functions.clone());
        for body in functions.values_mut().map(|function| &mut function.body).chain([&mut self.entry]) {
            canonical::drop_unused(body, &effectful, &mut FxHashSet::default());
            canonical::canonicalize(&mut self.module, body)?;
        }
        self.module.functions = functions;
        Ok(self)
    }

    pub fn inline_calls(&mut self) -> Result<()> {
        let mut module = self.module.clone();
        self.entry = inline::calls(&mut module, &self.entry)?;
        self.module = module;
        Ok(())
    }

    pub fn to_mlir(&self, loops: Loops) -> Result<String> {
        mlir::print(self, loops)
    }

    pub fn to_graph_def(&self, loops: Loops) -> Result<Vec<u8>> {
        graphdef::write_binary(self, loops)
    }

    pub fn to_graph_def_text(&self, loops: Loops) -> Result<String> {
        graphdef::write_text(self, loops)
    }
}

/// The node and the index in `node:index`.
pub(crate) fn split_tensor_name(name: &str) -> (&str, usize) {
    name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?))).unwrap_or((name, 0))
}

/// At most ten names, for a message.
pub fn some_of<T: std::fmt::Debug>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter().map(|name| format!("{name:?}"));
    let some: Vec<String> = names.by_ref().take(10).collect();
    if some.is_empty() { "none".into() } else { some.join(", ") + names.next().map_or("", |_| " and more") }
}
