//! Random modules, and those that once showed a bug.

use aloop_fuzz::{Generator, Setting};
use aloop_wasm::{Artifact, ErrorKind};
use arbitrary::Unstructured;

use crate::check_seeds;

#[test]
fn wasm_smith_modules_match_the_interpreter() {
    check_seeds(Generator::Smith, 0..400, None);
}

#[test]
fn structured_modules_match_the_interpreter() {
    check_seeds(Generator::Structured, 0..300, None);
}

/// The interpreter shares the translation from WebAssembly, so only another engine can find its faults.
#[test]
fn modules_match_wasmtime() {
    let Some(mut wasmtime) = crate::wasmtime() else { return };
    check_seeds(Generator::Smith, 1000..1100, Some(&mut wasmtime));
    check_seeds(Generator::Structured, 1000..1100, Some(&mut wasmtime));
}

#[test]
fn earlier_findings_stay_mended() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/findings")).unwrap() {
        let path = entry.unwrap().path();
        match aloop_fuzz::check(&std::fs::read_to_string(&path).unwrap(), None) {
            Ok(calls) => assert!(calls.compared > 0, "{} calls nothing", path.display()),
            Err(finding) => panic!("{}: {finding}", path.display()),
        }
    }
}

/// These use what the runnable modules must avoid: imports, relaxed SIMD, huge sizes, and proposals that we lack.
#[test]
fn any_module_is_compiled_or_refused_with_its_place() {
    let (mut compiled, mut refused) = (0, 0);
    for (seed, setting) in (0..1500).zip(Setting::all().collect::<Vec<_>>().into_iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = vec![0; 4000];
        random.fill(&mut bytes);
        let mut rarely = || random.u8(..8) == 0;
        let config = wasm_smith::Config {
            gc_enabled: rarely(),
            threads_enabled: rarely(),
            wide_arithmetic_enabled: rarely(),
            custom_page_sizes_enabled: rarely(),
            compact_imports_enabled: false,
            generate_custom_sections: true,
            min_types: 1,
            min_funcs: 3,
            max_memories: 4,
            max_tables: 4,
            max_instructions: 400,
            ..Default::default()
        };
        let Ok(module) = wasm_smith::Module::new(config, &mut Unstructured::new(&bytes)) else { continue };
        let mut binary = module.to_bytes();
        for is_damaged in [false, true] {
            match Artifact::compile(&binary, &setting.options()) {
                Ok(_) => compiled += 1,
                Err(error) => {
                    let is_fair =
                        error.kind() == ErrorKind::Unsupported || is_damaged && error.kind() == ErrorKind::Invalid;
                    assert!(is_fair && error.location().is_some(), "seed {seed} at {setting}: {error:?}");
                    refused += 1;
                }
            }
            let at = random.usize(..binary.len());
            binary[at] = random.u8(..);
        }
    }
    assert!(compiled > 1000 && refused > 500, "{compiled} compiled and {refused} refused");
}
