//! `aloop fmt`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::scratch::{Output, Scratch};

const UNTIDY: &str = "package p\n\nvar x=1\n";
const TIDY: &str = "package p\n\nvar x = 1\n";

#[test]
fn it_prints_lists_and_compares() {
    let scratch = Scratch::with("src/a.go", UNTIDY);
    for (name, text) in [("src/b.go", TIDY), ("src/deep/C.GO", UNTIDY), ("src/.hidden.go", "?"), ("src/notes", UNTIDY)]
    {
        scratch.write(name, text);
    }
    assert_eq!(scratch.aloop("fmt src/notes src/b.go").succeeds(), TIDY.repeat(2));
    assert_eq!(
        Output::of(scratch.command("fmt").stdin(fs::File::open(scratch.path("src/a.go")).unwrap())).succeeds(),
        TIDY
    );
    assert_eq!(scratch.aloop("fmt -l src").succeeds(), "src/a.go\nsrc/deep/C.GO\n");
    assert_eq!(scratch.aloop("fmt -d src/b.go").succeeds(), "");
    let diff = scratch.aloop("fmt -d src/a.go").fails(1, &[]).stdout;
    assert_eq!(
        diff,
        "diff src/a.go.orig src/a.go\n--- src/a.go.orig\n+++ src/a.go\n@@ -1,3 +1,3 @@\n package p\n \n-var x=1\n+var x = 1\n"
    );
    assert_eq!(fs::read_to_string(scratch.path("src/a.go")).unwrap(), UNTIDY);
}

#[test]
fn it_rewrites_only_what_parses() {
    let scratch = Scratch::with("good", UNTIDY);
    scratch.write("bad.go", "package p\nvar x=(\n");
    fs::set_permissions(scratch.path("good"), fs::Permissions::from_mode(0o666)).unwrap();
    std::os::unix::fs::symlink("good", scratch.path("link.go")).unwrap();
    scratch.aloop("fmt -w missing.go .").fails(1, &["missing.go: No such file", "bad.go:2:8: syntax error"]);
    assert_eq!(fs::read_to_string(scratch.path("good")).unwrap(), TIDY);
    assert_eq!(fs::metadata(scratch.path("good")).unwrap().permissions().mode() & 0o777, 0o666);
    assert_eq!(fs::read_to_string(scratch.path("bad.go")).unwrap(), "package p\nvar x=(\n");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3);
}

#[test]
fn line_ends_are_read_or_named() {
    let scratch = Scratch::with("crlf.go", format!("\u{feff}{}", UNTIDY.replace('\n', "\r\n")));
    scratch.write("cr.go", UNTIDY.replace('\n', "\r"));
    assert_eq!(scratch.aloop("fmt crlf.go").succeeds(), TIDY);
    scratch.aloop("fmt cr.go").fails(1, &["cr.go:1:", "end with CR alone"]);
}

#[test]
fn a_file_named_like_standard_output_is_rewritten() {
    let scratch = Scratch::with("-", UNTIDY);
    assert_eq!(scratch.aloop("fmt -w -").succeeds(), "");
    assert_eq!(fs::read_to_string(scratch.path("-")).unwrap(), TIDY);
}
