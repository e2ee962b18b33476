//! `aloop run` for a model.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use aloop::graph::{Array, Model, Result, Session, read_npz, write_npz};
use clap::Parser;

use super::{Choice, Source, failure, write};
use crate::failure::{Failure, say};
use crate::{compile, files};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "TensorFlow graphs and MLIR")]
pub struct ModelFlags {
    /// An .npz file with an array for each input [default: list the inputs and outputs]
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Write the results to this .npz file in place of printing them
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Call the model N more times, and print the median of their seconds on standard error
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
    /// The threads that large ops are split among [default: 1]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    choice: Choice,
}

impl ModelFlags {
    /// Refuses these options for a file of another kind.
    pub fn refuse(&self, path: &Path) -> Result<(), Failure> {
        self.choice.refuse(path)?;
        let problem = "--inputs, --save, --repeat and --threads are for TensorFlow graphs and MLIR";
        if *self == Self::default() { Ok(()) } else { Err(Failure::about(path, problem)) }
    }
}

/// A model takes no arguments of its own, so unlike a program it may have options after it.
#[derive(Parser)]
#[command(name = "aloop run", bin_name = "aloop run")]
struct Run {
    /// A GraphDef, a SavedModel's folder, or MLIR text
    model: PathBuf,
    /// Print the seconds spent reading and compiling on standard error
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    flags: ModelFlags,
    #[command(flatten)]
    compiling: compile::Flags,
}

pub fn execute(source: &Source) -> Result<(), Failure> {
    let Run { flags, timings, compiling, .. } = Run::parse_from(std::env::args_os().skip(1));
    let read = |path: &PathBuf| read_npz(&files::read(path)?).map_err(|error| failure(path, error));
    let (inputs, start) = (flags.inputs.as_ref().map(read).transpose()?, Instant::now());
    let keys: Vec<String> = inputs.iter().flatten().map(|input| input.0.clone()).collect();
    let (model, options) = (flags.choice.open(source, &keys)?, compiling.options());
    if inputs.is_none() && flags.save.is_none() && flags.repeat.is_none() {
        return list(source, &model);
    }
    if let Some(path) = &flags.save {
        [source.path]
            .into_iter()
            .chain(flags.inputs.as_deref())
            .try_for_each(|it| files::refuse_replacing(it, path))?;
    }
    let (inputs, reading) = (inputs.unwrap_or_default(), start.elapsed());
    let first_call = |is_exact| {
        let mut session = shaped(&model, &inputs, is_exact)?.compile(&options)?.session();
        if timings {
            compile::print_timings(&[("read", reading), ("compile", start.elapsed() - reading)], start.elapsed());
        }
        session.set_threads(flags.threads.unwrap_or(NonZeroUsize::MIN))?;
        session.run(&inputs).map(|results| (session, results))
    };
    // Some ops need more than ranks, and an error is clearer with the sizes in it.
    let is_open = model.inputs().iter().any(|port| port.shape.as_ref().is_none_or(|dims| dims.contains(&None)));
    let called = first_call(false).or_else(|error| if is_open { first_call(true) } else { Err(error) });
    let (mut session, results) = called.map_err(|error| source.failure(error))?;
    if let Some(count) = flags.repeat {
        say!("median {:.9}", median(&mut session, &inputs, count).map_err(|error| source.failure(error))?);
    }
    let results: Vec<(String, Array)> = model.output_names().iter().cloned().zip(results).collect();
    let Some(path) = &flags.save else {
        let line =
            |(key, it): &(String, Array)| format!("{}: {}{:?} = {it}\n", key.escape_debug(), it.dtype(), it.shape());
        return write("-".as_ref(), 0, results.iter().map(line).collect::<String>().as_bytes());
    };
    write(path, 0o666, &write_npz(&results).map_err(|error| failure(path, error))?)
}

/// The model for inputs of these ranks, or of just these shapes. Calling it reports those that do not fit.
fn shaped(model: &Model, inputs: &[(String, Array)], is_exact: bool) -> Result<Model> {
    let mut shaped = model.clone();
    model.check_inputs(inputs)?;
    for (key, array) in inputs {
        shaped.set_shape(key, &array.shape().iter().map(|&dim| is_exact.then_some(dim)).collect::<Vec<_>>())?;
    }
    Ok(shaped)
}

fn median(session: &mut Session, inputs: &[(String, Array)], count: NonZeroUsize) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        session.run(inputs).map(|_| start.elapsed())
    };
    let mut times = (0..count.get()).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_unstable();
    Ok((times[times.len() / 2] + times[(times.len() - 1) / 2]).as_secs_f64() / 2.0)
}

fn list(source: &Source, model: &Model) -> Result<(), Failure> {
    let has_ranks = model.inputs().iter().all(|port| port.shape.is_some());
    let outputs = if has_ranks { model.outputs().map(Some) } else { model.check_ops().map(|()| None) };
    let mut lines: Vec<String> = model.inputs().iter().map(|port| format!("input {port}\n")).collect();
    match &outputs {
        Ok(Some(ports)) => lines.extend(ports.iter().map(|port| format!("output {port}\n"))),
        _ => lines.extend(model.output_names().iter().map(|name| format!("output {}\n", name.escape_debug()))),
    }
    write("-".as_ref(), 0, lines.concat().as_bytes())?;
    outputs.map(drop).map_err(|error| source.failure(error))
}
