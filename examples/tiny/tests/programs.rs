use std::process::{Command, Output};

use aloop::{Capture, ErrorKind, Imports, Instance, Module, Store, Target, Wasi};

const SIGNS: &str = "fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }
    fn main() { print(0); print(0 - 9223372036854775807 - 1); print(2 + 3 * (4 - 9) / 2 <= 0); return fib(10); }";

fn tiny(source: &str, folder: &tempfile::TempDir, args: &[&str]) -> Output {
    std::fs::write(folder.path().join("a.tiny"), source).unwrap();
    Command::new(env!("CARGO_BIN_EXE_tiny")).arg("a.tiny").args(args).current_dir(folder).output().unwrap()
}

fn outcome(output: Output) -> (String, Option<i32>) {
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), output.status.code())
}

fn run_wasm(binary: &[u8]) -> (String, Option<i32>) {
    let (mut store, mut imports, stdout) = (Store::new(), Imports::new(), Capture::new(1000));
    Wasi::new().stdout(stdout.clone()).add_to(&mut imports);
    let instance = Instance::new(&mut store, &Module::new(binary).unwrap(), &imports).unwrap();
    let code = match instance.func(&store, "_start").unwrap().call(&mut store, &[]).map_err(|error| error.kind()) {
        Ok(_) => Some(0),
        Err(ErrorKind::Exit(code)) => Some(code as i32),
        Err(_) => None,
    };
    (String::from_utf8(stdout.take()).unwrap(), code)
}

#[test]
fn programs_run_by_jit_and_on_every_target() {
    let programs = [(include_str!("../collatz.tiny"), "77031\n350\n", 0), (SIGNS, "0\n-9223372036854775808\n1\n", 55)];
    let folder = tempfile::tempdir().unwrap();
    let built = folder.path().join("built");
    for (source, printed, code) in programs {
        let expected = (printed.to_owned(), Some(code));
        assert_eq!(outcome(tiny(source, &folder, &[])), expected);
        for &target in Target::ALL {
            assert_eq!(outcome(tiny(source, &folder, &[target.name(), "built"])), (String::new(), Some(0)));
            let qemu = format!("qemu-{}", target.name().split('-').next().unwrap());
            let ran = match target {
                Target::Wasm32Wasip1 => Ok(run_wasm(&std::fs::read(&built).unwrap())),
                _ if Some(target) == Target::host() => Command::new(&built).output().map(outcome),
                _ => Command::new(&qemu).arg(&built).output().map(outcome),
            };
            match ran {
                Ok(ran) => assert_eq!(ran, expected, "{target}"),
                Err(error) if std::env::var("CI").is_ok_and(|ci| ci == "true") => panic!("{qemu}: {error}"),
                Err(_) => eprintln!("skipped: it needs {qemu}"),
            }
        }
    }
}

#[test]
fn mistakes_have_their_places() {
    let deep = format!("fn main() {{ return {}", "(".repeat(1000));
    let cases = [
        ("fn main() { print(x); }", "a.tiny:1:19: no variable has this name"),
        ("struct P { x }\nfn main() { print(P(1)); }", "a.tiny:2:19: expected a number"),
        ("fn main() {", "a.tiny:2:1: expected a name or a number"),
        (&deep, "a.tiny:1:219: this is nested over 200 deep"),
        ("", "a.tiny: there is no function `main`"),
    ];
    for (source, message) in cases {
        assert_eq!(outcome(tiny(source, &tempfile::tempdir().unwrap(), &[])), (format!("error: {message}\n"), Some(1)));
    }
}
