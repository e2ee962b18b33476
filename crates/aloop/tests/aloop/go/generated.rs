//! Random functions that keep values of each kind alive while they yield, collect, panic and recurse.

use std::fmt::Write;

use fastrand::Rng;

use super::{agrees_with_gc, host_and_wasm};

const FUNCTIONS: usize = 14;

const SUPPORT: &str = r#"package main

import "runtime"

type box struct { next *box; n int }

var calls int

//go:noinline
func fresh(n int, next *box) *box { return &box{next, n} }

//go:noinline
func pause(n int) (int, float64) {
	if calls++; calls%50 == 0 { runtime.GC() }
	runtime.Gosched()
	return n ^ 5, float64(n % 7)
}

//go:noinline
func deep(n int, b *box) int {
	if n == 0 { return b.n }
	return deep(n-1, b) + fresh(n, nil).n
}

//go:noinline
func change(pair *[2]*box, n int) { pair[n&1] = fresh(n, pair[n&1]) }

func main() {
	go func() { for { _ = fresh(-1, nil); runtime.Gosched() } }()
	for n := range 6 { run(n) }
}
"#;

struct Writer {
    rng: Rng,
    text: String,
    function: usize,
    labels: usize,
}

impl Writer {
    fn variable(&mut self, kind: char) -> String {
        format!("{kind}{}", self.rng.usize(..3))
    }

    fn block(&mut self, depth: usize) {
        (0..self.rng.usize(1..5)).for_each(|_| self.statement(depth));
    }

    fn nested(&mut self, head: String, depth: usize, tail: &str) {
        self.text += &head;
        self.block(depth + 1);
        self.text += tail;
    }

    fn statement(&mut self, depth: usize) {
        let [a, b, f, g, p, q, s] = ['n', 'n', 'f', 'f', 'p', 'p', 's'].map(|kind| self.variable(kind));
        let line = match self.rng.usize(..if depth < 3 { 16 } else { 11 }) {
            0 => format!("{a} = {a}*3 + {b} + {p}.n"),
            1 => format!("{f}, w = {g}/2 + float64(w), w + uint8({a})"),
            2 => format!("{p} = fresh({a}, {q})"),
            3 | 4 => format!("{a}, {f} = pause({b} + int(w))"),
            5 => format!("{s} = append({s}[:len({s}):len({s})], {q})"),
            6 => format!("if {q}.next != nil {{ {p}, {q} = {q}.next, {p} }}"),
            7 => format!("change(&pair, {a}); {p} = pair[{b}&1]"),
            8 => format!("{a} += deep({b}&1*1500, {p})"),
            9 => format!("{a} += {s}[uint({b})%uint(len({s})+{})].n", usize::from(self.rng.usize(..4) == 0)),
            10 if self.function > 0 && depth < 2 => {
                format!("{a}, {p} = f{}_({b}, {q})", self.rng.usize(..self.function))
            }
            10 => format!("{s}, {a} = s0, {b}"),
            11 | 12 => return self.nested(format!("for i := range {a}&1 + 1 {{\n{b} += i\n"), depth, "}\n"),
            13 | 14 => {
                self.nested(format!("if {a}&2 == 0 {{\n"), depth, "");
                return self.nested("} else {\n".into(), depth, "}\n");
            }
            // A loop with two entries.
            _ => {
                self.labels += 1;
                let label = self.labels;
                self.nested(format!("{{\nleft := 2\nif {a}&4 == 0 {{ goto b{label} }}\na{label}:\n"), depth, "");
                return self.nested(
                    format!("b{label}:\n"),
                    depth,
                    &format!("if left--; left > 0 {{ goto a{label} }}\n}}\n"),
                );
            }
        };
        _ = writeln!(self.text, "{line}");
    }
}

/// The other goroutine only allocates, so the output does not depend on how they take turns.
fn generate(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), text: SUPPORT.into(), function: 0, labels: 0 };
    for function in 0..FUNCTIONS {
        writer.function = function;
        writer.text += &format!("func f{function}_(n0 int, p0 *box) (n1 int, p1 *box) {{\n");
        if writer.rng.bool() {
            writer.text += "defer func() { if recover() != nil { n1, _ = pause(n1); p1 = fresh(n1, p1) } }()\n";
        }
        writer.text +=
            "p1 = fresh(n0, p0)\nn2, p2, w, pair := 2, p0, uint8(n0), [2]*box{p0, p1}\nf0, f1, f2 := 1.0, 2.0, 3.0\n";
        writer.text += "s0, s1, s2 := []*box{p0}, []*box{p1}, []*box{p1, p0}\n";
        (0..3).for_each(|_| writer.block(0));
        writer.text += "return n0 + n1 + n2 + int(w) + int(f0+f1+f2) + p0.n + p2.n + pair[1].n + s0[0].n + s1[len(s1)-1].n + len(s2), p1\n}\n";
    }
    let functions: Vec<_> = (0..FUNCTIONS).map(|function| format!("f{function}_")).collect();
    let each =
        "func() { defer func() { println(recover() != nil) }(); n, p := f(n, fresh(n, nil)); println(n, p.n) }()";
    writer.text
        + &format!(
            "func run(n int) {{ for _, f := range []func(int, *box) (int, *box){{{}}} {{ {each} }} }}\n",
            functions.join(", ")
        )
}

#[test]
fn random_functions_agree_with_gc() {
    let percent = std::env::var("ALOOP_SEEDS_PERCENT").map_or(100, |text| text.parse().unwrap());
    for seed in 0..(3 * percent / 100u64).max(1) {
        eprintln!("seed {seed}");
        agrees_with_gc(&generate(seed), &host_and_wasm().map(|target| (target, "")));
    }
}
