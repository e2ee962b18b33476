//! The command, run as its users run it.

mod bad_input;
mod build;
mod cache;
mod run;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const ADD: &str = r#"(module
  (func $add (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))"#;

/// A folder to run in, with a cache of its own.
struct Scratch(tempfile::TempDir);

#[derive(Debug)]
struct Output {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        scratch.write(name, contents);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Spaces divide `line` into words.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_aloop"));
        command.args(line.split(' ')).current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.stdin(Stdio::null());
        command
    }

    fn aloop(&self, line: &str) -> Output {
        Output::of(&mut self.command(line))
    }

    /// Runs an outside tool. If it is missing, that is an error only in CI.
    fn tool(&self, line: &str) -> Option<Output> {
        let (name, args) = line.split_once(' ').unwrap();
        if Command::new(name).arg("--version").output().is_err() {
            assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{name} is missing");
            eprintln!("skipped: it needs {name}");
            return None;
        }
        Some(Output::of(Command::new(name).args(args.split(' ')).current_dir(self.0.path())))
    }
}

impl Output {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Returns standard output.
    #[track_caller]
    fn succeeds(self) -> String {
        assert_eq!((self.code, &*self.stderr), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    fn fails(self, code: i32, phrases: &[&str]) -> Self {
        assert!(
            self.code == Some(code) && phrases.iter().all(|it| self.stderr.contains(it)),
            "{phrases:?} in {self:?}"
        );
        self
    }
}

#[test]
fn wast_counts_its_directives() {
    let good = format!("{ADD} (assert_return (invoke \"add\" (i32.const 1) (i32.const 2)) (i32.const 3))");
    let scratch = Scratch::with("good.wast", &good);
    scratch.write("bad.wast", good.replace("3))", "4))"));
    scratch.write("windows.WAST", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    scratch.write("unknown.wast", "(assert_anything)");
    let summary = scratch.aloop("wast -O0 --cpu x86-64-v2 good.wast").succeeds();
    assert!(summary.ends_with(" passed, 0 failed, 0 skipped\n") && !summary.starts_with('0'), "{summary}");
    assert_eq!(scratch.aloop("wast windows.WAST").succeeds(), summary);
    let output = scratch.aloop("wast bad.wast missing.wast unknown.wast good.wast");
    let output = output.fails(1, &["bad.wast:2:", "missing.wast: No such file", "unknown.wast:1:"]);
    assert!(output.stdout.ends_with(" passed, 3 failed, 0 skipped\n"), "{output:?}");
}
