//! The pipeline from a module's bytes to linked machine code.

mod artifact;
mod rounds;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

pub(crate) use aloop_builder::Options;
use aloop_builder::compile::{InlineBodies, Workers, map_in_parallel};
use aloop_codegen::{Backend, CodegenError, Cpu, Target};
use aloop_ir::{Function, Handle, Symbol, Timings};
use aloop_link::{Image, PackedFunction};
use aloop_opt::{Callees, Optimizer};

pub use self::artifact::Artifact;
#[cfg(feature = "files")]
pub(crate) use self::artifact::HEADER;
use self::rounds::{Round, plan_rounds};
use crate::abi::Layout;
use crate::decode::{Decoded, Source, decode};
use crate::error::{Error, ErrorKind, Location, Result, printable};
use crate::info::ModuleInfo;
use crate::translate::Translator;

impl Artifact {
    /// Compiles a module in the binary or the text format.
    pub fn compile(input: &[u8], options: &Options) -> Result<Self> {
        let source = Source::new(input)?;
        Self::from_binary(&source.binary, options).map_err(|error| source.locate(error))
    }

    pub(crate) fn from_binary(binary: &[u8], options: &Options) -> Result<Self> {
        let start = Instant::now();
        let mut timings = Timings::new(options.timings);
        let (info, functions) = run_pipeline(binary, options, &mut timings, |func, backend, timings| {
            let compiled = backend.compile(func, timings).map_err(codegen_error)?;
            Ok(timings.measure("link", || PackedFunction::from(compiled)))
        })?;
        let cpu = cpu(options)?;
        let image = timings.measure("link", || Image::link(cpu, functions));
        let image = image.ok_or_else(|| {
            Error::limit(format!("the machine code is larger than a call can span on {}", cpu.name()))
        })?;
        Ok(Self { cpu, info, image, timings, total_time: start.elapsed() })
    }
}

/// The IR of a module's functions, as the back end would get it.
pub fn ir_text(input: &[u8], options: &Options) -> Result<String> {
    let source = Source::new(input)?;
    let (_, functions) =
        run_pipeline(&source.binary, options, &mut Timings::default(), |func, _, _| Ok(func.to_string()))
            .map_err(|error| source.locate(error))?;
    Ok(functions.into_iter().fold(format!("{}\n", aloop_ir::text::HEADER), |text, func| text + "\n" + &func))
}

/// A module in the binary format, whichever format it has.
pub fn binary(input: &[u8]) -> Result<std::borrow::Cow<'_, [u8]>> {
    Source::new(input).map(|source| source.binary)
}

fn cpu(options: &Options) -> Result<Cpu> {
    options.cpu_or_host().map_err(|error| Error::new(ErrorKind::Unsupported, error.reason()))
}

/// Validates, translates and optimizes, and gives each function to `finish`.
fn run_pipeline<T: Send>(
    binary: &[u8],
    options: &Options,
    timings: &mut Timings,
    finish: impl Fn(&mut Function, &mut Backend, &mut Timings) -> Result<T> + Sync,
) -> Result<(ModuleInfo, Vec<T>)> {
    let (cpu, workers) = (cpu(options)?, Workers::new(options.jobs, binary.len()));
    let module = decode(binary, workers, timings)?;
    let layout = Layout::new(&module.info)?;
    let states =
        workers.states(|| (Front::new(&module, &layout, Some(cpu), options), Backend::new(cpu, options.for_backend())));
    let outputs = for_each_optimized(
        &module,
        states,
        options,
        timings,
        |_| true,
        |_, func, backend, timings| finish(func, backend, timings),
    )?;
    Ok((module.info, outputs.into_iter().map(|output| output.expect("each function is in a round")).collect()))
}

/// Gives each function that is wanted to `finish`, on a thread for each state.
pub(crate) fn for_each_optimized<S: Send, T: Send>(
    module: &Decoded<'_>,
    mut states: Vec<(Front<'_>, S)>,
    options: &Options,
    timings: &mut Timings,
    is_wanted: impl Fn(Symbol) -> bool,
    finish: impl Fn(Symbol, &mut Function, &mut S, &mut Timings) -> Result<T> + Sync,
) -> Result<Vec<Option<T>>> {
    let (done, total) = (AtomicUsize::new(0), module.symbols().map(|symbol| module.body_bytes(symbol)).sum());
    let mut outputs: Vec<Option<T>> = module.symbols().map(|_| None).collect();
    let mut callees = InlineBodies::default();
    for Round { mut symbols, keeps_bodies } in plan_rounds(module, options) {
        symbols.retain(|&symbol| is_wanted(symbol));
        let size = |index: usize| module.body_bytes(symbols[index]);
        let results =
            map_in_parallel(&mut states, symbols.len(), size, timings, |(front, backend), index, timings| {
                let func = front.optimized(symbols[index], &callees, timings)?;
                let body = (keeps_bodies && aloop_opt::is_worth_inlining(func)).then(|| Box::new(func.clone()));
                let output = finish(symbols[index], func, backend, timings)?;
                if let Some(progress) = &options.progress {
                    progress(done.fetch_add(size(index), Relaxed) + size(index), total);
                }
                Ok::<_, Error>((output, body))
            })?;
        for (symbol, (output, body)) in symbols.into_iter().zip(results) {
            outputs[symbol.index()] = Some(output);
            callees.0.extend(body.map(|body| (symbol, body)));
        }
    }
    Ok(outputs)
}

/// One thread's stages before the back end.
pub(crate) struct Front<'a> {
    translator: Translator<'a>,
    optimizer: Optimizer,
}

impl<'a> Front<'a> {
    /// Without a CPU, the output is WebAssembly again.
    pub(crate) fn new(module: &'a Decoded<'a>, layout: &'a Layout, cpu: Option<Cpu>, options: &Options) -> Self {
        let optimizer = match cpu {
            Some(cpu) => options.optimizer(cpu.target()),
            // A module must not come to need SIMD, and the guarded copy of each loop would add up to a tenth to its size.
            None => options.optimizer(Target::Wasm32Wasip1).without_vectorizing(),
        };
        Self { translator: Translator::new(module, layout, cpu), optimizer }
    }

    fn optimized(&mut self, symbol: Symbol, callees: &dyn Callees, timings: &mut Timings) -> Result<&mut Function> {
        let func = timings.measure("translate", || self.translator.translate(symbol))?;
        match self.optimizer.optimize(func, callees, timings) {
            Ok(()) => Ok(func),
            Err(error) => Err(Error::new(ErrorKind::Internal, format!("{}: {error}", printable(&func.name)))),
        }
    }
}

pub(crate) fn codegen_error(error: CodegenError) -> Error {
    let failure = Error::new(ErrorKind::Internal, format!("{}: {}", printable(&error.function), error.reason));
    match error.position.offset {
        0 => failure,
        offset => failure.at(Location::Offset(offset.into())),
    }
}
