//! `aloop check`: how packages are found, with a standard library of one package.

use crate::scratch::{Output, Scratch};

/// The text has a file after each line `-- NAME`.
fn project(files: &str) -> Scratch {
    let scratch = Scratch::with(".root/VERSION", "go1.26.3\ntime now");
    scratch.write(".root/src/embed/embed.go", "package embed\ntype FS struct{}");
    for file in files.split("-- ").skip(1) {
        let (name, text) = file.split_once('\n').unwrap();
        scratch.write(name, text.lines().map(|line| line.trim().to_owned() + "\n").collect::<String>());
    }
    scratch
}

fn check(scratch: &Scratch, args: &str) -> Output {
    let mut command = scratch.command(format!("check {args}").trim());
    Output::of(
        command.env("GOROOT", scratch.path(".root")).env("GOMODCACHE", scratch.path(".cache")).env_remove("GOWORK"),
    )
}

#[test]
fn every_error_has_a_line_of_its_own() {
    let many: String = (0..20).map(|index| format!("var _ = u{index}\n")).collect();
    let scratch = project(&format!("-- a b/é.GO\npackage main\nfunc f(int)\nfunc g() {{ f() }}\n{many}"));
    let output = check(&scratch, "./...").fails(1, &[]);
    assert!(
        output.stderr.starts_with("a b/é.GO:3:14: not enough arguments in call to f\n\thave ()\n\twant (int)\n"),
        "{output:?}"
    );
    assert_eq!((output.stderr.matches("undefined").count(), &*output.stdout), (20, ""));
    assert_eq!(check(&scratch, "-j 1 ./...").stderr, output.stderr);
}

#[test]
fn a_terminal_gets_the_source_line() {
    let scratch = project("-- p.go\npackage p\nvar 世界 = nowhere");
    scratch.write("run", format!("exec '{}' check --goroot .root p.go", env!("CARGO_BIN_EXE_aloop")));
    let Some(output) = scratch.tool("script -qec sh\trun /dev/null") else { return };
    assert_eq!(output.stdout, "p.go:2:14: undefined: nowhere\r\n    var 世界 = nowhere\r\n               ^\r\n");
}

#[test]
fn tags_and_suffixes_choose_files() {
    let scratch = project(
        "-- go.mod\nmodule m\ngo 1.21
        -- a_arm64.go\npackage p\nvar _ = arm
        -- a_wasip1_wasm.go\npackage p\nvar _ = wasi
        -- a_windows.go\nbroken
        -- _a.go\nbroken
        -- a_test.go\nbroken
        -- b.go\n//go:build extra && unix\n\npackage p\nvar _ = extra
        -- c.go\n// +build ignore\n\npackage other
        -- d.go\n//go:build go1.22\n\npackage p\nfunc _() { for range 3 {} }",
    );
    check(&scratch, "--target linux/amd64").succeeds();
    for (args, name) in
        [("linux/arm64", "arm"), ("wasip1/wasm --tags extra", "wasi"), ("x86_64-linux --tags a,extra", "extra")]
    {
        let output = check(&scratch, &format!("--target {args}")).fails(1, &[&format!("undefined: {name}\n")]);
        assert_eq!(output.stderr.lines().count(), 1);
    }
}

#[test]
fn modules_come_from_the_cache_or_a_replacement() {
    let scratch = project(
        "-- go.mod\nmodule m\ngo 1.26\nrequire (\nx.org/Big v1.2.0 // indirect\nx.org/near v1.0.0\nx.org/gone v1.0.0\n)\nreplace x.org/near => ./local
        -- .cache/x.org/!big@v1.2.0/sub/big.go\npackage big\nconst N = 2
        -- local/go.mod\nmodule x.org/near
        -- local/near.go\npackage near\nconst N = 1
        -- good/p.go\npackage p\nimport (\"x.org/Big/sub\"; \"x.org/near\")\nvar _ [3]int = [big.N + near.N]int{}
        -- bad/p.go\npackage p\nimport (_ \"x.org/gone\"\n_ \"x.org/unknown\")",
    );
    check(&scratch, "./good m/good x.org/near").succeeds();
    check(&scratch, "m/...")
        .fails(1, &["bad/p.go:2:11: ", "run `go mod download`", "bad/p.go:3:3: ", "go get x.org/unknown"]);
}

#[test]
fn a_vendor_folder_must_agree_with_go_mod() {
    let scratch = project(
        "-- go.mod\nmodule m\ngo 1.26\nrequire x.org/v v1.0.0
        -- vendor/modules.txt\n# x.org/v v1.0.0\n## explicit; go 1.22\nx.org/v
        -- vendor/x.org/v/v.go\npackage v\nfunc F() { for range 1 {} }
        -- p.go\npackage p\nimport \"x.org/v\"\nvar _ = v.F",
    );
    check(&scratch, "./...").succeeds();
    scratch.write("go.mod", "\u{feff}module m\r\ngo 1.26\r\nrequire x.org/v v1.1.0\r\n");
    check(&scratch, "").fails(1, &["x.org/v v1.1.0", "go mod vendor"]);
}

#[test]
fn a_workspace_joins_modules_but_not_their_internals() {
    let scratch = project(
        "-- go.work\ngo 1.26\nuse (\n./a\n./b\n)
        -- a/go.mod\nmodule x.org/a\ngo 1.26
        -- a/a.go\npackage a\nimport _ \"x.org/a/internal/i\"
        -- a/internal/i/i.go\npackage i
        -- b/go.mod\nmodule x.org/b\ngo 1.26
        -- b/b.go\npackage b\nimport _ \"x.org/a\"
        -- c/go.mod\nmodule x.org/c
        -- c/c.go\npackage c",
    );
    check(&scratch, "./...").succeeds();
    check(&scratch, "./c").fails(1, &["go work use"]);
    scratch.write("b/more.go", "package b\nimport _ \"x.org/a/internal/i\"");
    check(&scratch, "./b").fails(1, &["b/more.go:2:10: use of internal package x.org/a/internal/i not allowed"]);
}

#[test]
fn embedded_files_must_exist_and_fit() {
    let scratch = project(
        "-- go.mod\nmodule m\ngo 1.26
        -- data/a b.txt\na
        -- data/c.txt\nc
        -- p.go\npackage p\nimport \"embed\"\n//go:embed data\nvar all embed.FS\n//go:embed \"data/a b.txt\"\nvar one []byte",
    );
    check(&scratch, "").succeeds();
    scratch.write("q.go", "package p\nimport _ \"embed\"\n//go:embed data/*\nvar a string\n//go:embed none\nvar b string\n//go:embed ../up\nvar c string");
    check(&scratch, "").fails(1, &["q.go:3:1: go:embed matches several files", "q.go:5:1: ", "q.go:7:1: "]);
}

#[test]
fn what_cannot_be_checked_says_why() {
    let scratch = project(
        "-- go.mod\nmodule m\ngo 1.26
        -- a/a.go\npackage a\nimport _ \"m/b\"
        -- b/b.go\npackage b\nimport _ \"m/a\"
        -- c/c.go\npackage c\nimport \"C\"
        -- spared/c.go\npackage c\nimport \"C\"
        -- spared/pure.go\n//go:build !cgo\n\npackage c
        -- mixed/a.go\npackage a
        -- mixed/b.go\npackage b
        -- empty/notes.txt\n
        -- new/go.mod\nmodule n\ngo 1.27
        -- new/n.go\npackage n
        -- odd/go.mod\nmodule o\nrequire (
        -- odd/o.go\npackage o
        -- .old/VERSION\ngo1.25.1
        -- .old/src/x\n",
    );
    check(&scratch, "./spared").succeeds();
    let cases = [
        ("./a", "import cycle not allowed\n\tm/a imports m/b imports m/a"),
        ("./c", "c/c.go:2:8: cgo is not supported"),
        ("./mixed", "mixed/b.go:1:1: this is package b"),
        ("./empty", "no Go files"),
        ("missing.go", "missing.go: No such file"),
        ("empty/notes.txt", "must end with .go"),
        ("./new", "needs Go 1.27"),
        ("./odd", "go.mod:2: the require block is not closed"),
        ("--goroot .old", "this is go1.25.1, but aloop is for Go 1.26"),
    ];
    cases.into_iter().for_each(|(args, phrase)| _ = check(&scratch, args).fails(1, &[phrase]));
    Output::of(scratch.command("check").env_remove("GOROOT").env("PATH", "")).fails(1, &["install Go 1.26"]);
}
