//! Compiles a Go program, with the standard library and a runtime of its own, to an executable or a WebAssembly module.

mod body;
mod native;
mod passes;
mod settings;
mod shape;
mod source;
mod tests;
mod world;

use std::path::PathBuf;

use aloop_builder::compile::Emit;
use aloop_builder::{Options, Target};
use aloop_go::{Diagnostic, Platform, Purpose, Supplied};
use aloop_ir::Timings;

pub use crate::tests::TestedPackage;
use crate::world::World;

const RUNTIME: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

/// What to compile, and to what.
#[derive(Clone)]
pub struct Request {
    /// The files of one package, or its folder or import path.
    pub patterns: Vec<PathBuf>,
    pub tags: Vec<String>,
    pub goroot: Option<PathBuf>,
    /// The values of string variables, by names such as `main.version`.
    pub strings: Vec<(String, String)>,
    /// A package `main` that runs the named package's tests.
    pub test_main: Option<String>,
    pub target: Target,
    pub kind: Emit,
    pub strips: bool,
}

pub fn platform(target: Target) -> Result<Platform, Diagnostic> {
    match target {
        Target::X86_64Linux => Ok(Platform::LinuxAmd64),
        Target::Aarch64Linux => Ok(Platform::LinuxArm64),
        Target::Wasm32Wasip1 => Ok(Platform::Wasip1),
        other => Err(Diagnostic::general(format!("Go is not supported on {other}"))),
    }
}

impl Request {
    fn loading(&self, with_tests: bool) -> Result<aloop_go::Options, Diagnostic> {
        Ok(aloop_go::Options {
            platform: platform(self.target)?,
            tags: self.tags.clone(),
            goroot: self.goroot.clone(),
            purpose: Purpose::Lowering,
            supplied: Supplied { runtime: RUNTIME, with_tests, test_main: self.test_main.clone() },
        })
    }

    /// The bytes of the file. Call it within an [`aloop_go::thread_pool`].
    pub fn build(&self, options: &Options, timings: &mut Timings) -> Result<Vec<u8>, Vec<Diagnostic>> {
        let loading = self.loading(self.test_main.is_some()).map_err(|error| vec![error])?;
        let program =
            timings.measure("check", || aloop_go::check(&self.patterns, &loading)).map_err(|error| vec![error])?;
        if !program.diagnostics.is_empty() {
            return Err(program.diagnostics);
        }
        let strings = [settings::strings(&program, self.test_main.is_some()), self.strings.clone()].concat();
        let mut world = timings.measure("index", || World::new(&program, loading.platform, &strings));
        native::add_roots(&mut world);
        timings.measure("lower", || world.lower_all());
        if !world.errors.is_empty() {
            return Err(world.errors);
        }
        timings.measure("escape", || passes::escape::run(&mut world));
        let emitted = options
            .cpu_for(self.target)
            .and_then(|cpu| native::emit(world, cpu, self.kind, options, self.strips, timings));
        emitted.map_err(|error| vec![Diagnostic::general(error.to_string())])
    }
}
