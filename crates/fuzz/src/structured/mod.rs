//! Random modules in the shapes that compilers emit: counted loops over arrays, a shadow stack, calls of every kind,
//! dispatch loops and exceptions. They always end, seldom trap, and leave what they compute where it is compared.
//!
//! A NaN's bits are not fixed by the specification, so a float is made canonical wherever its bits can be seen.

mod arrays;
mod expression;
mod loops;
mod operators;
mod statement;

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

/// Roughly the most instructions that one call to a function runs.
const BUDGET: u32 = 30_000;
/// Addresses are mostly below this, so that accesses often overlap.
const ARENA: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ty {
    I32,
    I64,
    F32,
    F64,
    V128,
}

impl Ty {
    const ALL: [Self; 5] = [Self::I32, Self::I64, Self::F32, Self::F64, Self::V128];

    fn bytes(self) -> u32 {
        [4, 8, 4, 8, 16][self as usize]
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["i32", "i64", "f32", "f64", "v128"][*self as usize])
    }
}

#[derive(Clone)]
struct Signature {
    params: Vec<Ty>,
    results: Vec<Ty>,
}

#[derive(Clone, Copy)]
struct Callee {
    signature: usize,
    cost: u32,
}

/// The function being written.
#[derive(Default)]
struct Body {
    signature: usize,
    /// Local N is `$nN`. The parameters come first.
    locals: Vec<Ty>,
    /// How many of them statements may assign to. The others belong to loops.
    assignable: usize,
    /// The locals of the enclosing counted loops.
    counters: Vec<usize>,
    /// The labels that leave a construct or end an iteration, and so cannot make a loop endless.
    exits: Vec<String>,
    labels: u32,
    /// The addresses used last, to use again.
    addresses: Vec<String>,
    /// How often the code being written may run in one call.
    repeats: u32,
    cost: u32,
    has_frame: bool,
}

struct Generator {
    random: Rng,
    /// The types in use, each as often as it should be chosen.
    types: Vec<Ty>,
    /// One in this many chances to risk a trap is taken.
    caution: u32,
    signatures: Vec<Signature>,
    /// Function N is `$fN`, and entry N of the table. It calls only those before it.
    callees: Vec<Callee>,
    body: Body,
}

/// The text of a module with no imports.
pub fn generate(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut types = vec![Ty::I32; 3];
    Ty::ALL.into_iter().for_each(|ty| types.extend(vec![ty; random.usize(0..3)]));
    let caution = random.choice([30, 200, 5000]).expect("a choice");
    Generator { random, types, caution, signatures: Vec::new(), callees: Vec::new(), body: Body::default() }.module()
}

fn joined<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

impl Generator {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    fn risks_trap(&mut self) -> bool {
        self.one_in(self.caution)
    }

    fn ty(&mut self) -> Ty {
        self.types[self.random.usize(..self.types.len())]
    }

    fn type_list(&mut self, lengths: Range<usize>) -> Vec<Ty> {
        (0..self.random.usize(lengths)).map(|_| self.ty()).collect()
    }

    fn module(mut self) -> String {
        let mut text = String::from("(module\n");
        for index in 0..self.random.usize(1..4) {
            // Long lists reach the stack.
            let (params, results) = if self.one_in(4) { (6..20, 0..12) } else { (1..5, 0..3) };
            let signature = Signature { params: self.type_list(params), results: self.type_list(results) };
            let (params, results) = (joined(&signature.params), joined(&signature.results));
            _ = writeln!(text, "(type $t{index} (func (param {params}) (result {results})))");
            self.signatures.push(signature);
        }
        text += "(memory $main (export \"main\") 1 3) (memory $wide (export \"wide\") i64 1 3)\n";
        text += "(global $sp (export \"sp\") (mut i32) (i32.const 8192))\n(tag $error (param i32))\n";
        for ty in Ty::ALL {
            _ = writeln!(text, "(global ${ty} (export \"{ty}\") (mut {ty}) {})", self.constant(ty));
        }
        let data: String = (0..ARENA / 4).map(|_| self.data_word()).collect();
        _ = writeln!(text, "(data (i32.const 0) \"{data}\")");
        let count = self.random.usize(2..8);
        for _ in 0..count {
            text += &self.function();
        }
        // An exported table may change, so calls through it cannot be made direct.
        let export = if self.random.bool() { "(export \"table\")" } else { "" };
        let entries = joined((0..count).map(|index| format!("$f{index}")));
        text + &format!("(table $table {export} funcref (elem {entries})))\n")
    }

    fn data_word(&mut self) -> String {
        let word = match self.random.u32(..4) {
            0 => (self.random.f32() * 200.0 - 100.0).to_bits(),
            1 => self.integer(32) as u32,
            _ => self.random.u32(..),
        };
        word.to_le_bytes().map(|byte| format!("\\{byte:02x}")).concat()
    }

    fn function(&mut self) -> String {
        let (index, signature) = (self.callees.len(), self.random.usize(..self.signatures.len()));
        let Signature { params, results } = self.signatures[signature].clone();
        // Many locals make more values live than there are registers.
        let extra = self.pick(&[0..3, 3..8, 20..40]);
        let locals = [&params[..], &Ty::ALL, &self.type_list(extra)].concat();
        let (assignable, has_frame) = (locals.len(), self.one_in(3));
        self.body = Body { signature, locals, assignable, repeats: 1, has_frame, ..Body::default() };

        let mut code = String::new();
        if has_frame {
            code += "(global.set $sp (local.tee $frame (i32.sub (global.get $sp) (i32.const 64))))\n";
        }
        // A function that only does its work is small enough to inline.
        let is_small = self.one_in(3);
        for local in (params.len()..assignable).filter(|_| !is_small) {
            let ty = self.body.locals[local];
            let value = if self.one_in(4) { self.constant(ty) } else { self.load(ty, 0) };
            _ = writeln!(code, "(local.set $n{local} {value})");
        }
        let size = self.pick(&[0, 1, 2, 3, 3, 4]);
        code += &if is_small { self.statement(size / 3) } else { self.statements(size) };
        for local in 0..assignable {
            if !is_small && !self.one_in(3) {
                let ty = self.body.locals[local];
                let value = self.settled(ty, format!("(local.get $n{local})"));
                _ = writeln!(code, "({ty}.store (i32.const {}) {value})", 16384 + index * 1024 + local * 16);
            }
        }
        code += &self.leave();
        self.callees.push(Callee { signature, cost: self.body.cost });

        let mut declarations = self.body.locals.iter().enumerate().map(|(local, ty)| format!("$n{local} {ty}"));
        let params = joined(declarations.by_ref().take(params.len()).map(|param| format!("(param {param})")));
        let locals = joined(declarations.map(|local| format!("(local {local})")));
        let scratch = "(local $frame i32) (local $f32 f32) (local $f64 f64) (local $v128 v128)";
        let head =
            format!("$f{index} (export \"f{index}\") (type $t{signature}) {params} (result {})", joined(results));
        format!("(func {head}\n{locals} {scratch}\n{code})\n")
    }

    fn new_local(&mut self, ty: Ty) -> usize {
        self.body.locals.push(ty);
        self.body.locals.len() - 1
    }

    fn new_label(&mut self) -> String {
        self.body.labels += 1;
        format!("$l{}", self.body.labels)
    }

    /// A local that may be assigned to.
    fn variable(&mut self, ty: Ty) -> String {
        let fitting: Vec<_> = (0..self.body.assignable).filter(|&local| self.body.locals[local] == ty).collect();
        format!("$n{}", self.pick(&fitting))
    }

    fn affords(&self, cost: u32) -> bool {
        self.body.cost.saturating_add(self.body.repeats.saturating_mul(cost)) < BUDGET
    }

    fn spend(&mut self, cost: u32) {
        self.body.cost += self.body.repeats * cost;
    }
}
