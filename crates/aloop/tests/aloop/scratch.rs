//! Runs the command, outside tools and built programs in a folder of their own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use aloop::Target;

/// A folder to run in, with a cache of its own.
pub struct Scratch(pub tempfile::TempDir);

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        scratch.write(name, contents);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Spaces divide `line` into words.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_aloop"));
        command.args(line.split(' ')).current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.stdin(Stdio::null());
        command
    }

    pub fn aloop(&self, line: &str) -> Output {
        Output::of(&mut self.command(line))
    }

    /// Runs an outside tool. If it is missing, that is an error only in CI.
    pub fn tool(&self, line: &str) -> Option<Output> {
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
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Returns standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!((self.code, &*self.stderr), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32, phrases: &[&str]) -> Self {
        assert!(
            self.code == Some(code) && phrases.iter().all(|it| self.stderr.contains(it)),
            "{phrases:?} in {self:?}"
        );
        self
    }
}

/// The tools for a native target, as Debian names them.
#[derive(Clone, Copy)]
pub struct Native(pub Target);

impl Native {
    pub const ALL: [Self; 2] = [Self(Target::X86_64Linux), Self(Target::Aarch64Linux)];

    fn processor(self) -> &'static str {
        self.0.name().split('-').next().unwrap()
    }

    /// Compiles or links, and says whether the compiler is there.
    pub fn gcc(self, scratch: &Scratch, args: &str) -> bool {
        scratch.tool(&format!("{}-linux-gnu-gcc -Wno-psabi {args}", self.processor())).map(Output::succeeds).is_some()
    }

    /// Runs a program in the folder, under qemu if it is for another machine.
    pub fn command(self, scratch: &Scratch, line: &str) -> Option<Command> {
        let (mut words, processor) = (line.split(' '), self.processor());
        let program = scratch.path(words.next().unwrap());
        let mut command = Command::new(&program);
        if Some(self.0) != Target::host() {
            scratch.tool(&format!("qemu-{processor} --version"))?;
            command = Command::new(format!("qemu-{processor}"));
            command.args(["-L", &format!("/usr/{processor}-linux-gnu")]).arg(program);
        }
        command.args(words).current_dir(scratch.0.path()).stdin(Stdio::null());
        Some(command)
    }

    pub fn run(self, scratch: &Scratch, line: &str) -> Option<Output> {
        self.command(scratch, line).map(|mut command| Output::of(&mut command))
    }
}
