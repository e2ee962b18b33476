//! The checker, through its library. Only the tests of `standard` need Go itself.

mod errors;
mod facts;
mod limits;
mod mutation;
mod standard;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use aloop_go::{Options, Platform, Program, Purpose};

static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| aloop_go::thread_pool(2).unwrap());

/// A module of one file, beside a standard library of two packages.
struct Module(tempfile::TempDir);

impl Module {
    fn new(language: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("root/VERSION", "go1.26.0"),
            ("root/src/unsafe/unsafe.go", "package unsafe"),
            (
                "root/src/lib/lib.go",
                "package lib\ntype T struct{ Open, shut int }\nfunc (T) hidden() {}\nfunc Id[P any](p P) P { return p }\nvar low int",
            ),
            ("m/go.mod", &format!("module m\ngo {language}")),
        ];
        for (name, text) in files {
            fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn check(&self, source: impl AsRef<[u8]>) -> Program {
        let file = self.0.path().join("m/p.go");
        fs::write(&file, source).unwrap();
        check(file, Platform::LinuxAmd64, Some(self.0.path().join("root")))
    }
}

fn check(pattern: PathBuf, platform: Platform, goroot: Option<PathBuf>) -> Program {
    let options =
        Options { platform, tags: Vec::new(), goroot, purpose: Purpose::Lowering, supplied: Default::default() };
    POOL.install(|| aloop_go::check(&[pattern], &options)).unwrap()
}

fn messages(program: &Program) -> String {
    program.diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

/// The name and text of each file in `programs`. Most have errors, so they do not end with .go.
fn programs() -> Vec<(String, String)> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut programs: Vec<_> = entries
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(path).unwrap()))
        .collect();
    programs.sort();
    programs
}
