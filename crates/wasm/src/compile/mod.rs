//! The pipeline from a module's bytes to linked machine code.

mod artifact;
mod rounds;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

pub(crate) use aloop_builder::Options;
use aloop_builder::compile::{InlineBodies, Workers, map_in_parallel};
use aloop_codegen::{Backend, CodegenError, Cpu};
use aloop_ir::{Function, Handle, Symbol, Timings};
use aloop_link::{Image, PackedFunction};
use aloop_opt::{Callees, Optimizer};

pub use self::artifact::Artifact;
use self::rounds::{Round, plan_rounds};
use crate::abi::Layout;
use crate::decode::{Source, decode};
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
        let image = image.ok_or_else(|| Error::limit("the machine code is larger than 2 GiB"))?;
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
    let mut states = workers.states(|| {
        let translator = Translator::new(&module, &layout, cpu);
        let front = Front { translator, optimizer: Optimizer::new(options.for_optimizer(cpu.target())) };
        (front, Backend::new(cpu, options.for_backend()))
    });
    let (done, total) = (AtomicUsize::new(0), module.symbols().map(|symbol| module.body_bytes(symbol)).sum());
    let mut outputs: Vec<Option<T>> = module.symbols().map(|_| None).collect();
    let mut callees = InlineBodies::default();
    for Round { symbols, keeps_bodies } in plan_rounds(&module, options) {
        let size = |index: usize| module.body_bytes(symbols[index]);
        let results =
            map_in_parallel(&mut states, symbols.len(), size, timings, |(front, backend), index, timings| {
                let func = front.optimized(symbols[index], &callees, timings)?;
                let body = (keeps_bodies && aloop_opt::is_worth_inlining(func)).then(|| Box::new(func.clone()));
                let output = finish(func, backend, timings)?;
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
    drop(states);
    Ok((module.info, outputs.into_iter().map(|output| output.expect("each function is in a round")).collect()))
}

/// One thread's stages before the back end.
struct Front<'a> {
    translator: Translator<'a>,
    optimizer: Optimizer,
}

impl Front<'_> {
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
