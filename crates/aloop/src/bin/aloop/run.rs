//! `aloop run`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use aloop::{Extern, Imports, Instance, Limits, Module, Store, Value, Wasi};
use aloop_builder::Target;
use aloop_builder::compile::Emit;
use aloop_wasm::Artifact;

use crate::failure::Failure;
use crate::grants::Grants;
use crate::{cache, compile, files, go, invoke, model, run_ir};

const SANDBOX_FLAGS: &str = "--dir, --env, --timeout, --max-memory, --perf-map";

#[derive(clap::Args)]
#[command(override_usage = "aloop run [OPTIONS] FILE [ARGS]...")]
pub struct Run {
    #[command(flatten)]
    grants: Grants,
    /// Call this export with ARGS in place of _start, and print its results
    #[arg(long, value_name = "NAME")]
    invoke: Option<String>,
    /// Stop the program after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The most that the program's memories and tables may hold, such as 64MiB
    #[arg(long, value_name = "SIZE", value_parser = |size: &str| parse_size::parse_size(size))]
    max_memory: Option<u64>,
    /// Neither read nor write the cache of compiled modules
    #[arg(long)]
    no_cache: bool,
    /// Print the seconds spent in each pass on standard error
    #[arg(long)]
    timings: bool,
    /// Write /tmp/perf-PID.map, so that perf names the program's functions
    #[arg(long)]
    perf_map: bool,
    /// Describe the source lines and variables of IR text or Go to a debugger
    #[arg(short = 'g')]
    debug: bool,
    /// A module, a precompiled one, IR text, a model, or a Go file or folder. A program gets all words after it
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    #[command(flatten)]
    flags: compile::Flags,
    /// For Go: wasm32-wasip1 runs it as WebAssembly [default: this machine]
    #[arg(long, help_heading = "Go")]
    target: Option<Target>,
    #[command(flatten)]
    go: go::build::GoFlags,
    #[command(flatten)]
    model: model::run::ModelFlags,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Run {
    fn file(&self) -> &Path {
        self.words[0].as_ref()
    }

    pub fn execute(self) -> Result<(), Failure> {
        if go::build::is_go(self.file()) {
            return self.model.refuse(self.file()).and_then(|()| self.run_go());
        }
        self.go.refuse_for(self.file())?;
        if self.target.is_some() {
            return Err(Failure::about(self.file(), "--target is for Go"));
        }
        let contents = match model::read(self.file())? {
            model::Input::Model(source) => return model::run::execute(&source),
            model::Input::Other(contents) => self.model.refuse(self.file()).map(|()| contents)?,
        };
        let results = if aloop_ir::text::is_ir(&contents) { self.run_ir(&contents)? } else { self.run_wasm(contents)? };
        Self::print(&results)
    }

    fn run_go(&self) -> Result<(), Failure> {
        let (target, mut options) = (self.flags.target(self.file(), self.target, None)?, self.flags.options());
        (options.timings, options.debug) = (self.timings, self.debug);
        let is_wasm = target == Target::Wasm32Wasip1;
        if !is_wasm && Some(target) != Target::host() {
            return Err(Failure::about(self.file(), format_args!("this machine cannot run code for {target}")));
        }
        if !is_wasm && (self.has_sandbox_flags() || self.invoke.is_some()) {
            return Err(Failure::about(
                self.file(),
                format_args!("{SANDBOX_FLAGS} and --invoke need --target wasm32-wasip1"),
            ));
        }
        let kind = if self.invoke.is_some() { Emit::SharedLibrary } else { Emit::Executable };
        let bytes = go::build::build(&self.go.request(vec![self.file().into()], target, kind), options)?.bytes;
        if is_wasm {
            Self::print(&self.run_wasm(bytes)?)
        } else {
            go::build::run_natively(self.file(), &bytes, &self.words[1..])
        }
    }

    fn has_sandbox_flags(&self) -> bool {
        !self.grants.is_empty() || self.timeout.is_some() || self.max_memory.is_some() || self.perf_map
    }

    fn print(results: &[Value]) -> Result<(), Failure> {
        let lines: String = results.iter().map(|result| format!("{result}\n")).collect();
        std::io::stdout().write_all(lines.as_bytes()).map_err(|error| Failure::about("standard output".as_ref(), error))
    }

    /// Native code has no sandbox, so it must not pass for WebAssembly.
    fn allow_native_code(&self, kind: &str) -> Result<(), Failure> {
        match self.file().extension().filter(|it| ["wasm", "wat"].iter().any(|wasm| it.eq_ignore_ascii_case(wasm))) {
            Some(_) => Err(Failure::about(
                self.file(),
                format_args!("it is {kind}, which runs only under a name that is not WebAssembly's"),
            )),
            None => Ok(()),
        }
    }

    fn run_ir(&self, source: &[u8]) -> Result<Vec<Value>, Failure> {
        self.allow_native_code("IR text")?;
        if self.has_sandbox_flags() {
            let problem = format_args!("{SANDBOX_FLAGS} are for WebAssembly, and this is IR text");
            return Err(Failure::about(self.file(), problem));
        }
        let mut options = self.flags.options();
        (options.timings, options.debug) = (self.timings, self.debug);
        run_ir::run(source, &self.words, self.invoke.as_deref(), options)
    }

    fn run_wasm(&self, contents: Vec<u8>) -> Result<Vec<Value>, Failure> {
        let failure = |error| Failure::of_module(self.file(), error);
        let mut imports = Imports::new();
        self.wasi()?.add_to(&mut imports);
        let (artifact, source) = if aloop_wasm::is_precompiled(&contents) {
            self.allow_native_code("machine code")?;
            Artifact::from_object(&contents, &self.flags.options()).map_err(failure)?
        } else {
            (self.artifact(&contents)?, &contents[..])
        };
        let has_start = artifact.has_start();
        let module = Module::from_artifact(artifact).map_err(failure)?;
        if self.perf_map {
            let path = PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()));
            files::replace(&path, 0o644, |out| module.write_perf_map(out)).map_err(|it| Failure::about(&path, it))?;
        }
        let mut limits = Limits::default();
        limits.memory_bytes = self.max_memory;
        let mut store = Store::with_limits(limits);
        store.set_deadline(self.timeout.and_then(|timeout| Instant::now().checked_add(timeout)));
        let instance = Instance::new(&mut store, &module, &imports);
        let instance = instance.map_err(|error| match error.location() {
            Some(_) => failure(aloop_wasm::locate_error(source, error)),
            None => failure(error),
        })?;
        drop(contents);

        let name = self.invoke.as_deref().unwrap_or("_start");
        let func = match instance.func(&store, name) {
            Ok(func) => func,
            Err(_) if self.invoke.is_none() && has_start => return Ok(Vec::new()),
            Err(_) => return Err(self.missing_export(&store, instance, name)),
        };
        let words = if self.invoke.is_some() { &self.words[1..] } else { &[] };
        let arguments = invoke::arguments(func.ty(&store).params(), words)
            .map_err(|problem| Failure::about(self.file(), format_args!("{name:?} {problem}")))?;
        // A module that is a library, not a command, sets itself up in this function.
        if let Ok(initialize) = instance.func(&store, "_initialize")
            && !matches!(name, "_start" | "_initialize")
        {
            initialize.call(&mut store, &[]).map_err(failure)?;
        }
        func.call(&mut store, &arguments).map_err(failure)
    }

    fn missing_export(&self, store: &Store, instance: Instance, name: &str) -> Failure {
        let functions = instance.exports(store).filter(|(_, item)| matches!(item, Extern::Func(_)));
        let mut names = functions.map(|(name, _)| format!("{name:?}"));
        let some: Vec<_> = names.by_ref().take(10).collect();
        let hint = match names.next() {
            _ if some.is_empty() => "nor any other".into(),
            None => format!("but --invoke can call {}", some.join(", ")),
            Some(_) => format!("but --invoke can call {} and more", some.join(", ")),
        };
        Failure::about(self.file(), format_args!("the module exports no function {name:?}, {hint}"))
    }

    fn wasi(&self) -> Result<Wasi, Failure> {
        let file = self.file();
        let mut wasi = Wasi::new().arg(file.file_name().unwrap_or(file.as_os_str())).args(&self.words[1..]);
        for (name, value) in self.grants.variables() {
            if let Some(value) = value.map(Into::into).or_else(|| std::env::var_os(name)) {
                wasi = wasi.env(name, value);
            }
        }
        for (host, guest) in self.grants.folders() {
            wasi = wasi.dir(host, guest).map_err(|error| Failure::about(host.as_ref(), error))?;
        }
        wasi.inherit_stdio().map_err(|error| Failure::about("the standard streams".as_ref(), error))
    }

    fn artifact(&self, source: &[u8]) -> Result<Artifact, Failure> {
        let start = Instant::now();
        let settings = self.flags.identity().filter(|_| !self.no_cache);
        let entry = settings.and_then(|settings| cache::Entry::new(source, &settings));
        if let Some(artifact) = entry.as_ref().and_then(cache::Entry::load) {
            if self.timings {
                let time = start.elapsed();
                compile::print_timings(&[("cache", time)], time);
            }
            return Ok(artifact);
        }
        let artifact = self.flags.compile(source, self.timings).map_err(|it| Failure::of_module(self.file(), it))?;
        if let Some(entry) = entry {
            _ = entry.store(&artifact);
        }
        Ok(artifact)
    }
}
