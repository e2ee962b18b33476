//! `run`, `test`, `size` and `explain` on Go.

use super::{build, host_and_wasm, program};

const GREETER: &str = "package main

var version = \"none\"

//go:noinline
func greet(n int) {
	for i := range n {
		println(version, i)
	}
}

func main() { greet(2) }
";

#[test]
fn a_folder_runs_with_its_tags_and_strings() {
    let Some(scratch) = program("") else { return };
    scratch.write("my app/go.mod", "module app\ngo 1.26\ngodebug panicnil=1\n");
    scratch.write("my app/é.go", format!("\u{feff}{}", GREETER.replace('\n', "\r\n")));
    scratch.write("my app/empty.s", "");
    scratch.write("my app/more.go", "//go:build more\n\npackage main\nfunc init() {\ndefer func() { println(\"more\", recover() == nil) }()\npanic(nil)\n}\n");
    for target in host_and_wasm() {
        let mut command = scratch.command(&format!("run --target {target} --tags more -X main.version=1.0"));
        crate::scratch::Output::of(command.arg("my app")).fails(0, &["more true\n1.0 0\n1.0 1\n"]);
    }
}

#[test]
fn tests_print_what_go_test_prints() {
    let Some(scratch) = program("package m\nfunc Twice(n int) int { return 2 * n }\n") else { return };
    scratch.write("go.mod", "module m\ngo 1.26\n");
    scratch.write(
        "m_test.go",
        "package m\nimport \"testing\"\nfunc TestGood(t *testing.T) { t.Log(Twice(2)) }
        func TestBad(t *testing.T) { t.Run(\"part\", func(t *testing.T) { t.Fatal(\"wrong\") }) }\n",
    );
    scratch.write("m_windows_test.go", "broken");
    scratch.write("outer_test.go", "package m_test\nimport \"m\"\nfunc ExampleTwice() {\nm.Twice(1)\n// Output:\n}\n");
    let without_times = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "").replace(" (.s)", "");
    let expected = scratch.tool("go test -vet=off -v .").unwrap().stdout;
    let output = scratch.aloop("test -v . -count 1").fails(1, &[]).stdout;
    assert_eq!(without_times(&output), without_times(&expected));
    assert!(output.contains("m_test.go:3: 4\n") && output.contains("m_test.go:4: wrong\n"), "{output}");
}

#[test]
fn size_says_what_is_kept_and_why() {
    let Some(scratch) = program(GREETER) else { return };
    build(&scratch, aloop::Target::Wasm32Wasip1, "");
    let bytes = std::fs::metadata(scratch.path("main")).unwrap().len();
    assert!(bytes <= 30 << 10, "{bytes}");
    for input in ["main.go", "main"] {
        let report = scratch.aloop(&format!("size {input} --top 500")).succeeds();
        assert!(report.starts_with(&format!("{bytes} bytes")), "{report}");
        assert!(report.contains("  runtime\n") && report.contains("  main.greet\n"), "{report}");
        let chain = scratch.aloop(&format!("size {input} --why main.greet")).succeeds();
        assert!(chain.starts_with("_start\n") && chain.ends_with("  uses main.greet\n"), "{chain}");
        scratch.aloop(&format!("size {input} --why greet")).fails(1, &["some names are [\"main.greet\"]"]);
    }
    let total = |flags| -> u64 { scratch.aloop(flags).succeeds().split(' ').next().unwrap().parse().unwrap() };
    assert!(total("size main.go --strip -Os") < total("size main.go --strip") && total("size main.go --strip") < bytes);
}

#[test]
fn explain_and_gdb_know_the_lines() {
    let Some(scratch) = program(GREETER) else { return };
    let page = scratch.aloop("explain main.go --func main.greet -o -").succeeds();
    assert!(page.contains("func greet(n int) {") && !page.contains("func main()"));
    build(&scratch, aloop::Target::host().unwrap(), "-g");
    scratch.write("script", "break main.go:8\nrun\nbacktrace 2\n");
    let Some(output) = scratch.tool("gdb -batch -nx -x script ./main") else { return };
    assert!(output.stdout.contains("main.go:8") && output.stdout.contains("main.go:12"), "{output:?}");
}
