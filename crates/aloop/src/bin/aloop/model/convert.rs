//! `aloop convert`.

use std::path::PathBuf;

use aloop::graph::{Format, Loops};

use super::{Choice, Source, has_extension, write};
use crate::failure::Failure;
use crate::files;

#[derive(clap::Args)]
pub struct Convert {
    /// A GraphDef, a SavedModel's folder, or MLIR text
    model: PathBuf,
    /// The file to write: .mlir, .pb or .pbtxt, or - for MLIR on standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to do to the model, in order
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    passes: Vec<Pass>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pass {
    /// Make loops and conditions structured, which reading a model already does
    Raise,
    /// Replace each call by its function's body
    Inline,
    /// Spell loops and conditions as Enter, Merge, Switch, Exit and NextIteration
    LowerToFrames,
}

impl Convert {
    pub fn execute(self) -> Result<(), Failure> {
        let formats = [("mlir", Format::Mlir), ("pb", Format::GraphDef), ("pbtxt", Format::GraphDefText)];
        let format = formats.into_iter().find(|it| has_extension(&self.output, it.0) || self.output.as_os_str() == "-");
        let format = format.ok_or_else(|| Failure::about(&self.output, "the name must end in .mlir, .pb or .pbtxt"))?.1;
        files::refuse_replacing(&self.model, &self.output)?;
        let contents = (!self.model.is_dir()).then(|| files::read(&self.model)).transpose()?;
        let source = Source { path: &self.model, contents };
        let (mut model, mut loops) = (self.choice.open(&source, &[])?, Loops::Structured);
        for pass in self.passes {
            match pass {
                Pass::Raise => loops = Loops::Structured,
                Pass::Inline => model.inline_calls().map_err(|error| source.failure(error))?,
                Pass::LowerToFrames => loops = Loops::Frames,
            }
        }
        write(&self.output, 0o666, &model.convert(format, loops).map_err(|error| source.failure(error))?)
    }
}
