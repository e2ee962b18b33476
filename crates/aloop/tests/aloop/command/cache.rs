use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{ADD, Output, Scratch};

/// Adds two numbers, and tells whether the code came from the cache.
#[track_caller]
fn is_hit(mut command: Command) -> bool {
    let output = Output::of(command.args(["--timings", "--invoke", "add", "add.wat", "2", "3"])).fails(0, &["total "]);
    assert_eq!(output.stdout, "5\n");
    output.stderr.starts_with("cache")
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    fs::read_dir(scratch.path("cache/aloop")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_serves_only_the_same_content_options_and_compiler() {
    let scratch = Scratch::with("add.wat", ADD);
    let hits = |line| is_hit(scratch.command(line));
    assert!(!hits("run --no-cache") && !scratch.path("cache").exists());
    assert_eq!(["run", "run", "run -j1", "run -O0", "run -O0"].map(hits), [false, true, true, false, true]);
    assert!(!hits("run --no-cache") && !hits("run --verify") && !hits("run --bisect first=0"));
    assert_eq!(hits("run --cpu x86-64-v2"), aloop::Cpu::host() == Some(aloop::Cpu::X86_64V2));

    // A child copies it, so that no other test's child inherits a descriptor that is open for writing.
    let copy = scratch.path("rebuilt");
    Output::of(Command::new("cp").arg(env!("CARGO_BIN_EXE_aloop")).arg(&copy)).succeeds();
    let mut rebuilt = Command::new(copy);
    rebuilt.arg("run").current_dir(scratch.path(".")).env("XDG_CACHE_HOME", scratch.path("cache"));
    assert!(!is_hit(rebuilt));

    scratch.write("add.wat", ADD.replace("i32.add", "i32.sub"));
    assert_eq!(scratch.aloop("run --invoke add add.wat 2 3").succeeds(), "-1\n");
}

#[test]
fn a_damaged_entry_is_replaced() {
    let scratch = Scratch::with("add.wat", ADD);
    assert!(!is_hit(scratch.command("run")));
    let [entry] = &entries(&scratch)[..] else { panic!("one entry") };
    let good = fs::read(entry).unwrap();
    let flipped =
        (0..good.len()).step_by(good.len() / 12).map(|at| [&good[..at], &[!good[at]], &good[at + 1..]].concat());
    scratch.aloop("run -O0 --invoke add add.wat 0 0").succeeds();
    let misplaced = fs::read(entries(&scratch).iter().find(|other| *other != entry).unwrap()).unwrap();
    for damaged in flipped.chain([Vec::new(), good[..good.len() - 1].to_vec(), [&good[..], b"\0"].concat(), misplaced])
    {
        fs::write(entry, damaged).unwrap();
        assert!(!is_hit(scratch.command("run")));
        assert_eq!(fs::read(entry).unwrap(), good);
    }
}

#[test]
fn an_unusable_cache_is_no_error() {
    let scratch = Scratch::with("add.wat", ADD);
    scratch.write("cache", "a file where the folder should be");
    assert_eq!(scratch.aloop("run --invoke add add.wat 2 3").succeeds(), "5\n");
    assert_eq!(Output::of(scratch.command("run --invoke add add.wat 2 3").env_clear()).succeeds(), "5\n");
}
