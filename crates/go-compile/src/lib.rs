//! Compiles a Go program, with the standard library and a runtime of its own, to an executable or a WebAssembly module.

mod body;
mod native;
mod passes;
mod reach;
mod settings;
mod shape;
mod source;
mod tables;
mod tests;
mod wasm;
mod world;

use std::path::PathBuf;

use aloop_builder::compile::Emit;
use aloop_builder::{Options, Target};
use aloop_go::{Diagnostic, Platform, Purpose, Supplied};
use aloop_ir::{Data, Place, Timings};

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

/// A compiled program.
pub struct Built {
    pub bytes: Vec<u8>,
    /// By symbol.
    pub items: Vec<Item>,
    pub places: Vec<Place>,
}

/// A function or data.
pub struct Item {
    pub name: String,
    pub is_code: bool,
    /// What it takes in the file.
    pub bytes: usize,
    /// The index of the item that first leads to it, if it is kept. A root is its own.
    pub user: Option<usize>,
}

impl Built {
    fn of_text(text: String) -> Self {
        Self { bytes: text.into(), items: Vec::new(), places: Vec::new() }
    }
}

/// Zeros at its end take no room.
fn stored_bytes(data: &Data) -> usize {
    data.bytes.len().max(data.pointers.last().map_or(0, |last| (last.offset + last.bytes()) as usize))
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

    /// Call it within an [`aloop_go::thread_pool`].
    pub fn build(&self, options: &Options, timings: &mut Timings) -> Result<Built, Vec<Diagnostic>> {
        let loading = self.loading(self.test_main.is_some()).map_err(|error| vec![error])?;
        let program =
            timings.measure("check", || aloop_go::check(&self.patterns, &loading)).map_err(|error| vec![error])?;
        if !program.diagnostics.is_empty() {
            return Err(program.diagnostics);
        }
        let strings = [settings::strings(&program, self.test_main.is_some()), self.strings.clone()].concat();
        let mut world = timings.measure("index", || World::new(&program, loading.platform, &strings));
        let exports = world.is_wasm().then(|| wasm::add_roots(&mut world, self.kind));
        if exports.is_none() {
            native::add_roots(&mut world);
        }
        timings.measure("lower", || world.lower_all());
        if !world.errors.is_empty() {
            return Err(world.errors);
        }
        timings.measure("escape", || passes::escape::run(&mut world));
        let emitted = match exports {
            Some(exports) => wasm::emit(world, exports, self.kind, options, self.strips, timings),
            None => native::emit(world, self.target, self.kind, options, self.strips, timings),
        };
        emitted.map_err(|error| vec![Diagnostic::general(error.to_string())])
    }
}
