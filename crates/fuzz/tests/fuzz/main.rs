mod miscompilations;
mod modules;
mod operations;
mod programs;
mod stack_maps;

use std::ops::Range;

use aloop_fuzz::{Calls, Generator, Wasmtime};

fn check_seeds(generator: Generator, seeds: Range<u64>, mut wasmtime: Option<&mut Wasmtime>) {
    let mut calls = Calls::default();
    for seed in seeds.clone() {
        match aloop_fuzz::check(&generator.generate(seed), wasmtime.as_deref_mut()) {
            Ok(more) => calls += more,
            Err(finding) => panic!("{} seed {seed}: {finding}", generator.name()),
        }
    }
    // A generator whose programs trap at once would test little.
    assert!(calls.returned > seeds.count() as u64 && calls.returned > calls.compared / 3, "{calls:?}");
}
