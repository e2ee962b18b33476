//! The WebAssembly that aloop writes. `modules_match_wasmtime` runs rewritten modules too.

use aloop_fuzz::{Calls, check_wasm_target};
use aloop_testkit::{Features, Program};
use aloop_wasm::{Artifact, OptLevel, Options};
use arbitrary::Unstructured;

#[test]
fn generated_programs_match_the_interpreter_in_wasmtime() {
    let Some(mut wasmtime) = crate::wasmtime() else { return };
    let mut calls = Calls::default();
    for seed in 0..300 {
        let features = Features { exceptions: seed % 2 == 0, variables_in_slots: seed % 5 == 0, ..Features::NATIVE };
        let checked = check_wasm_target(Program::generate(seed, features), &mut wasmtime);
        calls += checked.unwrap_or_else(|finding| panic!("seed {seed}: {finding}"));
    }
    assert!(calls.compared > 1000 && calls.returned > calls.compared / 3, "{calls:?}");
}

/// These use what the runnable modules must avoid: imports, relaxed SIMD and huge sizes.
#[test]
fn any_rewritten_module_is_valid() {
    let (mut checked, mut options) = (0, Options::default());
    for seed in 0..1000 {
        let mut bytes = vec![0; 6000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let config = wasm_smith::Config {
            gc_enabled: false,
            threads_enabled: false,
            wide_arithmetic_enabled: false,
            compact_imports_enabled: false,
            exceptions_enabled: seed % 3 == 0,
            generate_custom_sections: true,
            min_types: 1,
            min_funcs: 3,
            max_memories: 3,
            max_tables: 3,
            max_instructions: 400,
            ..Default::default()
        };
        let Ok(module) = wasm_smith::Module::new(config, &mut Unstructured::new(&bytes)) else { continue };
        (options.opt_level, options.verify) = (if seed % 2 == 0 { OptLevel::O2 } else { OptLevel::O0 }, true);
        let rewritten =
            aloop_wasm::rewrite(&module.to_bytes(), &options).unwrap_or_else(|it| panic!("seed {seed}: {it}"));
        assert!(rewritten.copied.iter().all(|(_, why)| why.contains("catches")), "seed {seed}: {:?}", rewritten.copied);
        options.opt_level = OptLevel::O0;
        Artifact::compile(&rewritten.binary, &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        checked += 1;
    }
    assert!(checked > 900, "{checked}");
}
