//! `fuzz` runs generated programs for a given time, and `reduce` shrinks one that is compiled wrongly.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use aloop_fuzz::{Calls, Generator, Wasmtime};
use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(clap::Args)]
pub struct Fuzz {
    /// How long to run. One program is always checked
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The first seed [default: from the clock]
    #[arg(long)]
    seed: Option<u64>,
    /// Use only this generator; may be repeated
    #[arg(long = "generator", value_name = "NAME", value_parser = generators())]
    generators: Vec<Generator>,
    /// Compare with the interpreter alone
    #[arg(long)]
    no_wasmtime: bool,
    /// The folder for reduced programs
    #[arg(long, default_value = "target/findings")]
    findings: PathBuf,
    /// Do the work in this process, and report each program on standard output
    #[arg(long, hide = true)]
    worker: bool,
}

fn generators() -> impl TypedValueParser<Value = Generator> {
    let find = |name: String| Generator::ALL.into_iter().find(|it| it.name() == name).expect("a listed name");
    PossibleValuesParser::new(Generator::ALL.map(Generator::name)).map(find)
}

fn start_wasmtime(unwanted: bool) -> Result<Option<Wasmtime>> {
    (!unwanted).then(Wasmtime::start).transpose().context("install Python's wasmtime package, or pass --no-wasmtime")
}

impl Fuzz {
    fn generator(&self, seed: u64) -> Generator {
        let generators = if self.generators.is_empty() { &Generator::ALL } else { &self.generators[..] };
        generators[(seed % generators.len() as u64) as usize]
    }

    /// Wrong code can kill the process that runs it, so that is a child, which is started again after the seed.
    pub fn run(self) -> Result<()> {
        let first = self.seed.map_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map(|it| it.as_millis() as u64), Ok)?;
        let end = Instant::now() + Duration::from_secs(self.seconds);
        if self.worker {
            return self.work(first, end);
        }
        start_wasmtime(self.no_wasmtime)?;
        let (mut seed, mut calls, mut findings) = (first, Calls::default(), 0);
        while seed == first || Instant::now() < end {
            let mut worker = Command::new(std::env::current_exe()?);
            let seconds = end.saturating_duration_since(Instant::now()).as_secs_f64().ceil();
            worker.args(["fuzz", "--worker", &format!("--seed={seed}"), &format!("--seconds={seconds}"), "--findings"]);
            worker.arg(&self.findings).args(self.no_wasmtime.then_some("--no-wasmtime"));
            worker.args(self.generators.iter().map(|generator| format!("--generator={}", generator.name())));
            let mut worker = worker.stdout(Stdio::piped()).spawn()?;
            for line in BufReader::new(worker.stdout.take().expect("it is piped")).lines() {
                match line?.split_once(' ') {
                    Some((compared, returned)) => {
                        calls += Calls { compared: compared.parse()?, returned: returned.parse()? }
                    }
                    None => findings += 1,
                }
                seed += 1;
            }
            let status = worker.wait()?;
            if !status.success() {
                self.keep(seed, &format!("the process ended with {status}"), &self.generator(seed).generate(seed))?;
                (seed, findings) = (seed + 1, findings + 1);
            }
        }
        let Calls { compared, returned } = calls;
        println!(
            "{} programs from seed {first}; {compared} calls compared, of which {returned} returned",
            seed - first
        );
        ensure!(findings == 0, "{findings} findings are in {}", self.findings.display());
        Ok(())
    }

    fn work(&self, first: u64, end: Instant) -> Result<()> {
        let mut wasmtime = start_wasmtime(self.no_wasmtime)?;
        for seed in (first..).take_while(|&seed| seed == first || Instant::now() < end) {
            match aloop_fuzz::check(&self.generator(seed).generate(seed), wasmtime.as_mut()) {
                Ok(calls) => println!("{} {}", calls.compared, calls.returned),
                Err(finding) => {
                    self.keep(seed, &finding.problem, &finding.program)?;
                    println!("finding");
                }
            }
        }
        Ok(())
    }

    fn keep(&self, seed: u64, problem: &str, program: &str) -> Result<()> {
        let generator = self.generator(seed);
        let extension = if generator == Generator::Ir { "ir" } else { "wat" };
        let path = self.findings.join(format!("{}-{seed}.{extension}", generator.name()));
        eprintln!("{}: {problem}", path.display());
        std::fs::create_dir_all(&self.findings)?;
        Ok(std::fs::write(path, program)?)
    }
}

#[derive(clap::Args)]
pub struct Reduce {
    /// IR or a module, as text
    file: PathBuf,
    /// Compare a module with the interpreter alone
    #[arg(long)]
    no_wasmtime: bool,
    /// In place of comparing, keep each cut for which this succeeds. Its last argument is the smaller file
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Reduce {
    pub fn run(self) -> Result<()> {
        let text = crate::read(&self.file)?;
        let reduced = match &self.command[..] {
            [] => match aloop_fuzz::check(&text, start_wasmtime(self.no_wasmtime)?.as_mut()) {
                Ok(calls) => bail!("there is nothing to reduce: all agree on {} calls", calls.compared),
                Err(finding) => {
                    eprintln!("{}", finding.problem);
                    finding.program
                }
            },
            [program, args @ ..] => {
                let file = tempfile::NamedTempFile::new()?;
                let mut command = Command::new(program);
                command.args(args).arg(file.path()).stdout(Stdio::null()).stderr(Stdio::null());
                let mut succeeds =
                    |text: &str| std::fs::write(&file, text).and_then(|()| Ok(command.status()?.success()));
                ensure!(succeeds(&text).context("the command cannot be run")?, "the command fails on the whole file");
                aloop_fuzz::reduce(&text, |text| succeeds(text).unwrap_or(false)).map_err(anyhow::Error::msg)?
            }
        };
        println!("{}", reduced.trim());
        Ok(())
    }
}
