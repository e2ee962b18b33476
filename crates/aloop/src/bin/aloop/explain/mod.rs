//! `aloop explain`: one page that shows a function after each pass.

mod assembly;
mod graph;
mod page;
mod source;

use std::path::PathBuf;
use std::sync::Arc;

use aloop::{Options, Target};
use aloop_builder::compile as pipeline;
use aloop_ir::{Function, Timings};
use aloop_opt::{Stage, Watch};
use aloop_wasm::Artifact;

pub use self::page::{SCRIPT, write_head};
use self::source::Source;
use crate::failure::Failure;
use crate::{compile, files, go, ir_input, model};

#[derive(clap::Args)]
pub struct Explain {
    /// A WebAssembly module, binary or text, IR text, a model, or a Go file or folder
    file: PathBuf,
    /// The function's name, as `build --emit asm` shows it. A model is shown whole
    #[arg(long, value_name = "NAME")]
    func: Option<String>,
    /// Which to show if several functions have that name, counting from 1
    #[arg(long, value_name = "N")]
    nth: Option<usize>,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// x86_64-linux or aarch64-linux, or a longer triple [default: this machine]
    #[arg(long)]
    target: Option<Target>,
    #[command(flatten)]
    flags: compile::Flags,
    #[command(flatten)]
    go: go::build::GoFlags,
    #[command(flatten)]
    choice: model::Choice,
}

impl Explain {
    pub fn execute(self) -> Result<(), Failure> {
        files::refuse_replacing(&self.file, &self.output)?;
        let is_go = go::build::is_go(&self.file);
        let input = match (!is_go)
            .then(|| self.go.refuse_for(&self.file).and_then(|()| model::read(&self.file)))
            .transpose()?
        {
            Some(model::Input::Model(source)) => return self.explain_model(&source),
            Some(model::Input::Other(input)) => input,
            None => Vec::new(),
        };
        self.choice.refuse(&self.file)?;
        let Some(func) = &self.func else {
            clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, "--func <NAME> is required\n").exit()
        };
        let module = aloop_ir::text::is_ir(&input).then(|| ir_input::parse(&self.file, &input, Some(source::ITSELF)));
        let module = module.transpose()?;
        let target = self.flags.target(&self.file, self.target, module.as_ref().and_then(|it| it.target.as_deref()))?;
        if target == Target::Wasm32Wasip1 {
            return Err(Failure::about(&self.file, format!("explain needs a native target, which {target} is not")));
        }
        let (watch, mut options) = (Arc::new(Watch::new(func)), self.flags.options());
        let cpu = options.cpu_for(target).map_err(|error| Failure::about(&self.file, error))?;
        (options.cpu, options.watch) = (Some(cpu), Some(watch.clone()));

        // The whole module is compiled, since what is inlined depends on it.
        let (names, places) = match module {
            Some(module) => self.compile_ir(module, target, &options).map(|(names, places)| (names, Some(places)))?,
            None if is_go => {
                let request = self.go.request(vec![self.file.clone()], target, pipeline::Emit::Executable);
                let built = go::build::build(&request, options.clone())?;
                (built.items.into_iter().map(|item| item.name).collect(), Some(built.places))
            }
            None => (self.compile_wasm(&input, &options)?, None),
        };
        let stages = self.choose(func, watch.take(), &names)?;
        let source = match places {
            Some(places) if is_go => Source::of_go(&places, &stages[0].func),
            Some(places) => Source::of_ir(&input, &places, &stages[0].func),
            None => Source::of_wasm(&input, &stages[0].func).map_err(|error| Failure::about(&self.file, error))?,
        };
        let last = &stages[stages.len() - 1].func;
        let assembly = assembly::list(last, cpu, &options, &names).map_err(|it| Failure::about(&self.file, it))?;
        let page = page::Page { source: &source, stages: &stages, assembly: &assembly, cpu, names: &names };
        files::write(&self.output, 0o666, |out| write!(out, "{page}")).map_err(|it| Failure::about(&self.output, it))
    }

    fn explain_model(&self, source: &model::Source) -> Result<(), Failure> {
        if self.func.is_some() || self.nth.is_some() {
            return Err(Failure::about(&self.file, "a model is shown whole, so it takes no --func or --nth"));
        }
        let target = self.flags.target(&self.file, self.target, None)?;
        model::explain::execute(source, &self.choice, &self.output, target, &self.flags.options())
    }

    /// Returns the name of each symbol.
    fn compile_wasm(&self, input: &[u8], options: &Options) -> Result<Vec<String>, Failure> {
        let artifact = compile::with_progress(options.clone(), |options| Artifact::compile(input, options));
        Ok(artifact.map_err(|error| Failure::of_module(&self.file, error))?.names().collect())
    }

    fn compile_ir(
        &self,
        module: aloop_ir::Module,
        target: Target,
        options: &Options,
    ) -> Result<(Vec<String>, Vec<aloop_ir::Place>), Failure> {
        let program = pipeline::check(&module, target).and_then(|()| {
            let kind = pipeline::Emit::Object;
            pipeline::program_for(module, options.cpu_for(target)?, kind, options, &mut Timings::default())
        });
        let program = program.map_err(|error| Failure::of_ir(&self.file, error))?;
        Ok((program.items.values().iter().map(|item| item.name.clone()).collect(), program.places))
    }

    fn choose(&self, name: &str, mut histories: Vec<Vec<Stage>>, names: &[String]) -> Result<Vec<Stage>, Failure> {
        histories.sort_by_cached_key(|stages| offsets(&stages[0].func).min());
        let count = histories.len();
        let problem = match (self.nth, count) {
            (None, 1) => return Ok(histories.remove(0)),
            (Some(nth), _) if (1..=count).contains(&nth) => return Ok(histories.swap_remove(nth - 1)),
            (_, 0) => {
                let alike: Vec<_> = names.iter().filter(|it| it.contains(name)).take(8).collect();
                let examples = if alike.is_empty() { names.iter().take(8).collect() } else { alike };
                format!("no function with a body is named {name:?}; some names are {examples:?}")
            }
            _ => format!("{name:?} names {count} of the functions, so --nth must be from 1 to {count}"),
        };
        Err(Failure::about(&self.file, problem))
    }
}

/// The positions of a function's instructions.
fn offsets(func: &Function) -> impl Iterator<Item = u32> {
    let values = func.blocks.values().iter().flat_map(|block| &block.insts);
    values.map(|&value| own_offset(func, value)).filter(|&offset| offset != 0)
}

/// An instruction's position in the function itself. For one that is inlined, it is that of the outermost call.
fn own_offset(func: &Function, value: aloop_ir::Value) -> u32 {
    let mut position = func.position(value);
    while let Some(index) = position.inlined.checked_sub(1) {
        position = func.inlined[index as usize].call;
    }
    position.offset
}
