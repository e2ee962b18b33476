//! Programs that are refused, and programs that crash.

use aloop::Target;

use super::{build, host_and_wasm, program, run};
use crate::scratch::Output;

const CRASHES: &str = r#"package main

import "syscall"

type block struct { next *block; bytes [1 << 26]byte }

var kept *block

func endless(n int) int { return endless(n+1) + 1 }

//go:noinline
func read(b *block) byte { return b.bytes[0] }

func main() {
	switch kind, _ := syscall.Getenv("KIND"); kind {
	case "recursion":
		endless(0)
	case "memory":
		for { kept = &block{next: kept} }
	case "deadlock":
		go func() { select {} }()
		<-make(chan int)
	case "nil":
		read(kept)
	case "nesting":
		var nest any
		for range 100000 { nest = [1]any{nest} }
		other := nest
		println(nest == other)
	}
}
"#;

#[test]
fn crashes_end_with_gos_messages() {
    let Some(scratch) = program(CRASHES) else { return };
    for target in host_and_wasm() {
        build(&scratch, target, if target == Target::Wasm32Wasip1 { "-g" } else { "" });
        let crash = |kind| run(&scratch, target, &[("KIND", kind)]).unwrap();
        crash("recursion").fails(2, &["goroutine stack exceeds", "fatal error: stack overflow\n"]);
        crash("deadlock")
            .fails(2, &["fatal error: all goroutines are asleep - deadlock!\n", "[chan receive]", "main.go:22"]);
        let phrases = ["nil pointer dereference", "goroutine 1 [running]:\n", "main.read(", "main.go:12", "main.go:24"];
        crash("nil").fails(2, &phrases);
        match target {
            Target::Wasm32Wasip1 => crash("nesting").fails(2, &["fatal error: stack overflow\n"]),
            _ => crash("nesting").fails(0, &["true\n"]),
        };
        let output = match target {
            Target::Wasm32Wasip1 => crash("memory"),
            _ => scratch.tool("env KIND=memory prlimit --as=2000000000 ./main").unwrap(),
        };
        output.fails(2, &["fatal error: out of memory\n"]);
    }
}

#[test]
fn a_million_goroutines_wait() {
    let source = "package main\nimport \"runtime\"\nfunc main() {\nready, never := make(chan int), make(chan int)
        for range 1000000 { go func() { ready <- 0; <-never }(); <-ready }\nprintln(runtime.NumGoroutine())\n}";
    let Some(scratch) = program(source) else { return };
    for target in host_and_wasm() {
        build(&scratch, target, "");
        assert_eq!(run(&scratch, target, &[]).unwrap().stderr, "1000001\n");
    }
}

fn refusal(source: &str, flags: &str) -> Option<Output> {
    let scratch = program(source)?;
    let output = scratch.aloop(format!("build main.go -o main {flags}").trim());
    assert!(!scratch.path("main").exists());
    Some(output)
}

#[test]
fn what_cannot_be_compiled_is_named() {
    let wasm = "--target wasm32-wasip1";
    let cases: [(&str, &str, &[&str]); 8] = [
        ("import \"C\"\nfunc main() {}", "", &["main.go:2:", "cgo"]),
        ("func fast() int\nfunc main() { fast() }", "", &["main.go:2:6: main.fast has no body in Go", "--tags purego"]),
        (
            "import _ \"unsafe\"\n//go:linkname all runtime.allm\nvar all uintptr\nfunc main() { println(all) }",
            "",
            &["main.go:4:5: main.all is linked to runtime.allm"],
        ),
        ("func other() {}", "", &["function main is undeclared"]),
        ("func main() {}", "--emit shared", &["only built as an executable"]),
        (
            "//go:wasmimport host f\nfunc f(a int32, b []byte)\nfunc main() { f(0, nil) }",
            wasm,
            &["main.go:3:17: go:wasmimport: unsupported parameter type []uint8"],
        ),
        (
            "//go:wasmexport f\nfunc f() string { return \"\" }\nfunc main() {}",
            wasm,
            &["main.go:3:", "go:wasmexport: unsupported result type string"],
        ),
        ("//go:wasmexport memory\nfunc f() {}\nfunc main() {}", wasm, &["main.go:3:6:", "exports \"memory\" already"]),
    ];
    for (source, flags, phrases) in cases {
        let Some(output) = refusal(&format!("package main\n{source}\n"), flags) else { return };
        output.fails(1, phrases);
    }
}
