//! Optimizes a module to another module. Only the bodies of functions change, so every index keeps its meaning.

mod environment;
mod sections;

use std::time::{Duration, Instant};

use aloop_builder::compile::Workers;
use aloop_codegen::wasm::Backend;
use aloop_ir::{Function, Handle, Symbol, Timings};

use self::environment::Surroundings;
use crate::abi::Layout;
use crate::compile::{Front, Options, for_each_optimized};
use crate::decode::{Decoded, Source, decode};
use crate::error::{Error, ErrorKind, Result, printable};

/// An optimized module.
#[derive(Debug)]
pub struct Rewritten {
    pub binary: Vec<u8>,
    /// The name of each function that was copied as it is, and why.
    pub copied: Vec<(String, String)>,
    /// The time of each pass, if the options asked for it.
    pub timings: Timings,
    pub total_time: Duration,
}

/// Optimizes a module in the binary or the text format.
pub fn rewrite(input: &[u8], options: &Options) -> Result<Rewritten> {
    let source = Source::new(input)?;
    rewrite_binary(&source.binary, options).map_err(|error| source.locate(error))
}

/// The IR of the functions that [`rewrite`] optimizes, as the back end would get it.
pub fn rewritten_ir_text(input: &[u8], options: &Options) -> Result<String> {
    let source = Source::new(input)?;
    let print = |_: &Decoded<'_>, _, func: &mut Function, _: &mut Backend, _: &mut Timings| func.to_string();
    let (_, functions) =
        run(&source.binary, options, &mut Timings::default(), print).map_err(|it| source.locate(it))?;
    Ok(functions.into_iter().flatten().fold(format!("{}\n", aloop_ir::text::HEADER), |text, func| text + "\n" + &func))
}

fn rewrite_binary(binary: &[u8], options: &Options) -> Result<Rewritten> {
    let (start, mut timings) = (Instant::now(), Timings::new(options.timings));
    let (module, outputs) = run(binary, options, &mut timings, |module, symbol, func, backend, timings| {
        backend.compile(func, &Surroundings { module, binary, symbol }, timings)
    })?;
    let (mut bodies, mut copied) = (Vec::new(), Vec::new());
    for (symbol, (original, output)) in module.symbols().zip(module.bodies.iter().zip(&outputs)) {
        let reason = match output {
            Some(Ok(body)) => {
                bodies.push(&body[..]);
                continue;
            }
            Some(Err(error)) => &error.reason,
            None => "it catches exceptions",
        };
        bodies.push(original.as_bytes());
        copied.push((printable(&module.info.symbol_name(symbol)), reason.to_owned()));
    }
    let binary = timings.measure("link", || sections::replace_code(binary, &bodies))?;
    Ok(Rewritten { binary, copied, timings, total_time: start.elapsed() })
}

/// The IR catches every exception and then looks at its tag. WebAssembly could look only by throwing it again, which
/// would cost more than optimizing gains. So functions that catch are left out.
fn run<'a, T: Send>(
    binary: &'a [u8],
    options: &Options,
    timings: &mut Timings,
    finish: impl Fn(&Decoded<'_>, Symbol, &mut Function, &mut Backend, &mut Timings) -> T + Sync,
) -> Result<(Decoded<'a>, Vec<Option<T>>)> {
    if let Some(cpu) = options.cpu {
        return Err(Error::new(ErrorKind::Unsupported, format!("{} is not a CPU of wasm32-wasip1", cpu.name())));
    }
    let workers = Workers::new(options.jobs, binary.len());
    let module = decode(binary, workers, timings)?;
    let layout = Layout::for_wasm(&module.info);
    let states = workers.states(|| (Front::new(&module, &layout, None, options), Backend::default()));
    let is_wanted = |symbol: Symbol| module.facts.roles.get(symbol.index()).is_some_and(|role| !role.catches);
    let outputs =
        for_each_optimized(&module, states, options, timings, is_wanted, |symbol, func, backend, timings| {
            Ok(finish(&module, symbol, func, backend, timings))
        })?;
    Ok((module, outputs))
}
