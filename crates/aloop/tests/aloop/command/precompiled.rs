//! Objects that `aloop run` loads.

use super::*;

fn object(scratch: &Scratch, flags: &str) -> Vec<u8> {
    scratch.aloop(&format!("build add.wat -o add.o --emit obj {flags}")).succeeds();
    fs::read(scratch.path("add.o")).unwrap()
}

fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|it| it == old.as_bytes()).unwrap();
    [&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat()
}

#[test]
fn an_object_runs_without_its_module() {
    let scratch = Scratch::with("add.wat", ADD);
    object(&scratch, "-O2");
    fs::remove_file(scratch.path("add.wat")).unwrap();
    assert_eq!(scratch.aloop("run --invoke add add.o 2 3").succeeds(), "5\n");
}

#[test]
fn what_cannot_run_here_is_refused_by_name() {
    let scratch = Scratch::with("add.wat", ADD);
    let foreign = Native::ALL.into_iter().find(|it| Some(it.0) != aloop::Target::host()).unwrap().0;
    let (own, version) = (object(&scratch, "-O2"), env!("CARGO_PKG_VERSION"));
    let later = version.replace(char::is_numeric, "9");
    let cases = [
        (object(&scratch, &format!("--target {foreign}")), foreign.baseline().unwrap().name()),
        (replaced(&own, &format!("module 1 {version}"), &format!("module 1 {later}")), &later),
        (replaced(&own, "aloop-module 1", "aloop-module 7"), "format 7"),
        (replaced(&own, "i32.add", "i32.sub"), "damaged"),
        (own[..own.len() / 2].to_vec(), "damaged"),
    ];
    for (bytes, phrase) in cases {
        scratch.write("bad.o", bytes);
        scratch.aloop("run --invoke add bad.o 2 3").fails(1, &["bad.o", phrase]);
    }
}

/// The file is `ADD`, built by aloop 0.1.0 with `--emit obj --cpu x86-64-v2`.
#[test]
#[cfg(target_arch = "x86_64")]
fn an_object_of_format_1_still_runs() {
    let scratch = Scratch::with("add.o", include_bytes!("../stored/format-1.o"));
    assert_eq!(scratch.aloop("run --invoke add add.o 2 3").succeeds(), "5\n");
}
