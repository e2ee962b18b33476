use super::{ADD, Scratch};

const HEADER: &[u8] = b"\0asm\x01\0\0\0";

fn encode(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap()
}

#[test]
fn each_kind_gives_one_line_with_its_place() {
    let binary = encode(ADD);
    let mistyped = "(module\n  (func (result i32)\n    (i32.add (i32.const 1) (f32.const 2))))";
    let cases: &[(&[u8], &[&str])] = &[
        (b"", &["empty", "offset 0"]),
        (&HEADER[..6], &["end", "offset"]),
        (&binary[..35], &["end", "offset"]),
        (b"\0asm\x07\0\0\0", &["version", "offset"]),
        (&[HEADER, b"\x01\x05\xff\xff\xff\xff\x0f"].concat(), &["offset"]),
        (&encode(mistyped), &["type mismatch", "offset"]),
        (b"\x89PNG\r\n\x1a\n\0\xff", &["not a WebAssembly module"]),
        (b"just some words\n", &["input:1:1:"]),
        (b"(module\n  (func (i32.cnst 1)))", &["input:2:10:"]),
        (b"(module\n  (func", &["input:2:"]),
        (mistyped.as_bytes(), &["input:3:6:", "type mismatch"]),
        (b"\0asm\x0d\0\x01\0", &["component"]),
        (b"(component)", &["component"]),
        (b"(module (type (func))\n (type (struct)))", &["input:2:3:", "garbage collection"]),
        (b"(module (global i32 (i32.const 0))\n (global i32 (f32.const 0)))", &["input:2:3:", "type mismatch"]),
        (b"(module (func (export \"f\"))\n (func (export \"f\")))", &["input:2:", "duplicate"]),
        (b"(module (func $f (param i32))\n (start $f))", &["input:2:", "start"]),
        (b"(module (func\n (drop (ref.i31 (i32.const 1)))))", &["input:2:", "garbage collection"]),
        (b"(module (memory 1 1 shared))", &["input:1:10:", "threads"]),
        (b"(module (func (call $\"\\1b[2J\")))", &["input:1:"]),
    ];
    for &(contents, phrases) in cases {
        let scratch = Scratch::with("input", contents);
        for line in ["run input", "build input -o out", "build input -o out --emit ir"] {
            let output = scratch.aloop(line).fails(1, phrases).fails(1, &["error: input:"]);
            assert!(!output.stderr.trim_end().contains(char::is_control) && output.stdout.is_empty(), "{output:?}");
            assert!(!scratch.path("out").exists());
        }
    }
}

#[test]
fn imports_must_be_those_of_wasi() {
    let scratch = Scratch::with("missing.wat", r#"(module (import "env" "puts" (func)))"#);
    scratch.write("mistyped.wat", r#"(module (import "wasi_snapshot_preview1" "fd_close" (func)))"#);
    scratch.aloop("run missing.wat").fails(1, &["missing.wat:1:10:", "env", "puts"]);
    scratch.aloop("run mistyped.wat").fails(1, &["mistyped.wat", "fd_close", "(i32) -> (i32)"]);
}

#[test]
fn unusable_paths_are_named() {
    let scratch = Scratch::with("folder/add.wat", ADD);
    std::fs::File::create(scratch.path("huge")).unwrap().set_len(2 << 30).unwrap();
    scratch.aloop("run nothing.wasm").fails(1, &["nothing.wasm: No such file"]);
    scratch.aloop("run folder").fails(1, &["folder: Is a directory"]);
    scratch.aloop("run huge").fails(1, &["huge:", "larger than 1 GiB"]);
    scratch.aloop("run --dir nowhere::/ folder/add.wat").fails(1, &["nowhere: No such file"]);
    scratch.aloop("build folder/add.wat -o nowhere/add.o --emit obj").fails(1, &["nowhere/add.o: No such file"]);
    scratch.aloop("build folder/add.wat -o folder --emit obj").fails(1, &["folder: Is a directory"]);
    scratch.aloop("build folder/add.wat -o ./folder/add.wat").fails(1, &["would replace the input"]);
}

#[test]
fn bad_options_are_refused() {
    let scratch = Scratch::with("add.wat", ADD);
    for option in ["-O1", "--cpu=z80", "--jobs=0", "--timeout=-1", "--timeout=nan", "--max-memory=lots", "--bisect=x"] {
        scratch.aloop(&format!("run {option} add.wat")).fails(2, &["invalid value"]);
    }
}

#[test]
fn the_format_is_told_by_content_alone() {
    let scratch = Scratch::new();
    let windows = format!("\u{feff};; caf\u{e9}\r\n{}\r\n", ADD.replace('\n', "\r\n"));
    for (name, contents) in [("r\u{e9}pertoire/a b.WASM", windows.into_bytes()), ("add.wat", encode(ADD))] {
        scratch.write(name, contents);
        assert_eq!(super::Output::of(scratch.command("run --invoke add").args([name, "2", "3"])).succeeds(), "5\n");
    }
}
