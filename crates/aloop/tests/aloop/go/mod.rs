//! Go programs, compiled by the command. They need the standard library, so Go 1.26 must be on the PATH.

mod commands;
mod failures;
mod generated;
mod libraries;

use std::process::Command;

use aloop::Target;

use crate::scratch::{Native, Output, Scratch};

const TARGETS: [Target; 3] = [Target::X86_64Linux, Target::Aarch64Linux, Target::Wasm32Wasip1];

fn host_and_wasm() -> [Target; 2] {
    [Target::host().unwrap(), Target::Wasm32Wasip1]
}

/// A folder with `main.go`, if Go is there.
fn program(source: &str) -> Option<Scratch> {
    let scratch = Scratch::with("main.go", source);
    scratch.tool("go version").map(|_| scratch)
}

fn build(scratch: &Scratch, target: Target, flags: &str) {
    scratch.aloop(format!("build main.go -o main --target {target} {flags}").trim()).succeeds();
}

/// Runs what was built.
fn run(scratch: &Scratch, target: Target, variables: &[(&str, &str)]) -> Option<Output> {
    let mut command: Command = if target == Target::Wasm32Wasip1 {
        let names: String = variables.iter().map(|(name, _)| format!("--env {name} ")).collect();
        scratch.command(&format!("run --max-memory 1GiB {names}main"))
    } else {
        Native(target).command(scratch, "main")?
    };
    Some(Output::of(command.envs(variables.iter().copied())))
}

/// Each build must print what gc's does, also while the collector runs and stacks move all the time.
fn agrees_with_gc(source: &str, builds: &[(Target, &str)]) {
    let Some(scratch) = program(source) else { return };
    let expected = scratch.tool("go run main.go").unwrap();
    assert!(expected.code == Some(0) && !expected.stderr.is_empty(), "{expected:?}");
    for &(target, flags) in builds {
        build(&scratch, target, flags);
        for stress in ["0", "3"] {
            let Some(output) = run(&scratch, target, &[("ALOOP_STRESS", stress)]) else { continue };
            assert_eq!(
                (output.code, &output.stderr),
                (Some(0), &expected.stderr),
                "{target} {flags} at stress {stress}"
            );
        }
    }
}

#[test]
fn the_language_means_what_it_does_with_gc() {
    let levels = host_and_wasm().map(|target| [(target, "-O0"), (target, "-Os")]);
    let builds = [&TARGETS.map(|target| (target, "--verify"))[..], levels.as_flattened()].concat();
    agrees_with_gc(include_str!("programs/language.go"), &builds);
}

#[test]
fn goroutines_keep_their_frames() {
    agrees_with_gc(include_str!("programs/goroutines.go"), &TARGETS.map(|target| (target, "")));
}

#[test]
fn the_library_reflects_and_names_its_callers() {
    agrees_with_gc(include_str!("programs/library.go"), &host_and_wasm().map(|target| (target, "")));
}
