mod miscompilations;
mod modules;
mod operations;
mod programs;
mod stack_maps;
mod wasm_output;

use std::ops::Range;

use aloop_fuzz::{Calls, Generator, Wasmtime};

/// If it is missing, that is an error only in CI.
fn wasmtime() -> Option<Wasmtime> {
    let missing = |error: &std::io::Error| {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "Wasmtime is missing: {error}");
        eprintln!("skipped: it needs Python's wasmtime package");
    };
    Wasmtime::start().inspect_err(missing).ok()
}

fn check_seeds(generator: Generator, seeds: Range<u64>, mut wasmtime: Option<&mut Wasmtime>) {
    // Under emulation, compiling is over ten times slower.
    let percent = std::env::var("ALOOP_SEEDS_PERCENT").map_or(100, |percent| percent.parse().unwrap());
    let (mut calls, seeds) = (Calls::default(), seeds.start..seeds.start + (seeds.end - seeds.start) * percent / 100);
    for seed in seeds.clone() {
        match aloop_fuzz::check(&generator.generate(seed), wasmtime.as_deref_mut()) {
            Ok(more) => calls += more,
            Err(finding) => panic!("{} seed {seed}: {finding}", generator.name()),
        }
    }
    // A generator whose programs trap at once would test little.
    assert!(calls.returned > seeds.count() as u64 && calls.returned > calls.compared / 3, "{calls:?}");
}
