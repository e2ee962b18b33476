//! The options of compiling, which all subcommands share, and what is shown while it goes on.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aloop::{Cpu, Error, OptLevel, Options, Target};
use aloop_wasm::Artifact;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::{Failure, say};

/// A shorter compile shows no progress.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
#[command(next_help_heading = "Compiling")]
pub struct Flags {
    /// 0 compiles soonest; 2 makes the fastest code; s makes smaller code
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "level", value_parser = levels())]
    level: OptLevel,
    /// The instructions that the code may use [default: the best of this machine]
    #[arg(long, value_parser = cpus())]
    cpu: Option<Cpu>,
    /// The threads to compile on [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Verify the IR after each pass, and check each register allocation
    #[arg(long, help_heading = "Debugging the compiler")]
    verify: bool,
    /// Hold passes back: any of skip=PASS, first=N, hash=BITS and name=NAME, with commas between
    #[arg(long, value_name = "TERMS", help_heading = "Debugging the compiler")]
    bisect: Option<aloop_opt::Bisect>,
}

fn levels() -> impl TypedValueParser<Value = OptLevel> {
    PossibleValuesParser::new(["0", "2", "s"]).map(|level| match &*level {
        "0" => OptLevel::O0,
        "s" => OptLevel::Os,
        _ => OptLevel::O2,
    })
}

fn cpus() -> impl TypedValueParser<Value = Cpu> {
    let names = PossibleValuesParser::new(Cpu::ALL.iter().map(|cpu| cpu.name()));
    names.map(|name| Cpu::from_name(&name).expect("a listed name"))
}

impl Flags {
    /// Without `--target`, it is that of `--cpu`, or else the input's own, or else this machine's.
    pub fn target(&self, file: &Path, named: Option<Target>, own: Option<&str>) -> Result<Target, Failure> {
        let chosen = named.or(self.options().cpu.map(|cpu| cpu.target()));
        let target = chosen.or_else(|| own?.parse().ok()).or_else(Target::host);
        target.ok_or_else(|| Failure::about(file, "this machine is not a target, so --target must name one"))
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.opt_level = self.level;
        options.cpu = self.cpu;
        options.jobs = self.jobs;
        options.verify = self.verify;
        options.bisect = self.bisect.clone().unwrap_or_default();
        options
    }

    /// All in the flags and the machine that the code depends on. None if the compiler itself is being examined.
    pub fn identity(&self) -> Option<String> {
        let examined = self.verify || self.bisect.is_some();
        (!examined).then(|| format!("{:?} {:?}", self.level, self.cpu.or_else(Cpu::host)))
    }

    pub fn compile(&self, source: &[u8], timings: bool) -> Result<Artifact, Error> {
        let mut options = self.options();
        options.timings = timings;
        artifact(source, options)
    }
}

/// Compiles WebAssembly, and prints the timings if the options ask for them.
pub fn artifact(source: &[u8], options: Options) -> Result<Artifact, Error> {
    let timings = options.timings;
    let artifact = with_progress(options, |options| Artifact::compile(source, options))?;
    if timings {
        print_timings(artifact.timings(), artifact.total_time());
    }
    Ok(artifact)
}

/// Optimizes WebAssembly to WebAssembly, and tells what was left as it is.
pub fn rewritten(source: &[u8], options: Options) -> Result<Vec<u8>, Error> {
    let rewritten = with_progress(options, |options| aloop_wasm::rewrite(source, options))?;
    if let [(name, reason), others @ ..] = &rewritten.copied[..] {
        let others = if others.is_empty() { String::new() } else { format!("; so are {} more", others.len()) };
        say!("note: the function {name} is copied as it is, since {reason}{others}");
    }
    if rewritten.timings.is_enabled() {
        print_timings(rewritten.timings.totals(), rewritten.total_time);
    }
    Ok(rewritten.binary)
}

pub fn with_progress<T>(mut options: Options, compile: impl FnOnce(&Options) -> T) -> T {
    let bar = std::io::stderr().is_terminal().then(|| show_progress(&mut options));
    let output = compile(&options);
    bar.inspect(ProgressBar::finish_and_clear);
    output
}

fn show_progress(options: &mut Options) -> ProgressBar {
    let style = ProgressStyle::with_template("compiling {wide_bar} {percent:>3}% {elapsed}").expect("a valid template");
    let (bar, start) = (ProgressBar::no_length().with_style(style), Instant::now());
    let shown = bar.clone();
    options.progress = Some(Arc::new(move |done, total| {
        if start.elapsed() > PATIENCE {
            if shown.length().is_none() {
                shown.set_length(total as u64);
            }
            shown.set_position(done as u64);
        }
    }));
    bar
}

pub fn print_timings(passes: &[(&str, Duration)], total: Duration) {
    for (name, time) in passes {
        say!("{name:20} {:.6}", time.as_secs_f64());
    }
    say!("total {:.6}", total.as_secs_f64());
}
