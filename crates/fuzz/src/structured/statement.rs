//! Statements other than loops. `size` bounds how deeply they nest.

use super::operators::{loads, stores};
use super::{Generator, Ty, joined};

impl Generator {
    pub fn statements(&mut self, size: u32) -> String {
        (0..self.random.u32(1..4 + size)).map(|_| self.statement(size) + "\n").collect()
    }

    pub fn statement(&mut self, size: u32) -> String {
        let (ty, depth) = (self.ty(), self.random.u32(1..4));
        let kinds = if size == 0 || !self.affords(200) { 16 } else { 31 };
        match self.random.u32(..kinds) {
            0..5 => format!("(local.set {} {})", self.variable(ty), self.expression(ty, depth)),
            5..8 => self.store(ty, depth),
            8 => format!("(global.set ${ty} {})", self.visible(ty, depth)),
            9 => self.update_in_place(),
            10..13 => self.call_statement(),
            13 if !self.body.exits.is_empty() => format!("(br_if {} {})", self.exit(), self.condition(depth)),
            14 if self.one_in(3) => self.bulk_operation(),
            14 => self.neighbouring_stores(),
            15 if self.random.bool() => self.neighbouring_stores(),
            13 | 15 => self.rare_exit(),
            16..19 => {
                let (condition, taken) = (self.condition(depth), self.statements(size - 1));
                let otherwise = if self.random.bool() { self.statements(size - 1) } else { String::new() };
                format!("(if {condition} (then\n{taken}) (else\n{otherwise}))")
            }
            19 => self.exitable(|generator| generator.statements(size - 1)),
            20 => self.switch(size - 1),
            21 => self.catch(size - 1),
            22 | 23 => self.dispatch_loop(size - 1),
            24..28 => self.array_loop(),
            _ => self.counted_loop(size - 1),
        }
    }

    pub fn store(&mut self, ty: Ty, depth: u32) -> String {
        let (store, bytes) = self.pick(stores(ty));
        format!("({ty}.{store} {} {})", self.address(bytes, depth - 1), self.visible(ty, depth))
    }

    fn exit(&mut self) -> String {
        self.body.exits[self.random.usize(..self.body.exits.len())].clone()
    }

    /// A block that the code in it may leave.
    pub fn exitable(&mut self, code: impl FnOnce(&mut Self) -> String) -> String {
        let label = self.new_label();
        self.body.exits.push(label.clone());
        let code = code(self);
        self.body.exits.pop();
        format!("(block {label}\n{code})")
    }

    fn rare_exit(&mut self) -> String {
        let exit = match self.random.u32(..4) {
            _ if self.risks_trap() => "(unreachable)".into(),
            0 => format!("(throw $error {})", self.expression(Ty::I32, 1)),
            _ => self.leave(),
        };
        format!("(if (i32.eq (i32.and {} (i32.const 31)) (i32.const 21)) (then {exit}))", self.expression(Ty::I32, 2))
    }

    /// Returns, or makes a tail call.
    pub fn leave(&mut self) -> String {
        let restore = "(global.set $sp (i32.add (local.get $frame) (i32.const 64)))";
        let restore = if self.body.has_frame { restore } else { "" };
        let results = self.signatures[self.body.signature].results.clone();
        let tail_call = self.one_in(3).then(|| self.call("return_", Some(&results))).flatten();
        let leave = tail_call
            .map(|(call, _)| call)
            .unwrap_or_else(|| format!("(return {})", joined(results.iter().map(|&ty| self.visible(ty, 2)))));
        format!("{restore} {leave}")
    }

    fn call_statement(&mut self) -> String {
        let Some((call, results)) = self.call("", None) else { return self.update_in_place() };
        format!("{call} {}", joined(results.iter().rev().map(|&ty| format!("(local.set {})", self.variable(ty)))))
    }

    fn call(&mut self, prefix: &str, results: Option<&[Ty]>) -> Option<(String, Vec<Ty>)> {
        let fitting: Vec<_> = (0..self.callees.len())
            .filter(|&index| self.affords(self.callees[index].cost))
            .filter(|&index| results.is_none_or(|it| it == self.signatures[self.callees[index].signature].results))
            .collect();
        let index = *self.random.choice(&fitting)?;
        let callee = self.callees[index];
        let other = fitting.iter().copied().find(|&it| self.callees[it].signature == callee.signature)?;
        self.spend(callee.cost.max(self.callees[other].cost));
        let (number, signature) = (callee.signature, self.signatures[callee.signature].clone());
        let args = joined(signature.params.iter().map(|&ty| self.expression(ty, 1)));
        let call = match self.random.u32(..6) {
            0 | 1 => {
                let other = if self.risks_trap() { self.pick(&[0, 1000]) } else { other };
                let entry = format!("(select (i32.const {other}) (i32.const {index}) {})", self.condition(0));
                format!("({prefix}call_indirect (type $t{number}) {args} {entry})")
            }
            2 => format!("({prefix}call_ref $t{number} {args} (ref.func $f{index}))"),
            _ => format!("({prefix}call $f{index} {args})"),
        };
        Some((call, signature.results))
    }

    fn update_in_place(&mut self) -> String {
        let ty = self.pick(&[Ty::I32, Ty::I32, Ty::I64]);
        let (store, bytes) = self.pick(stores(ty));
        let load = loads(ty).iter().find(|load| load.1 == bytes).expect("a load of each width").0;
        let (address, operand) = (self.address(bytes, 0), self.expression(ty, 1));
        format!("({ty}.{store} {address} ({ty}.{} ({ty}.{load} {address}) {operand}))", self.word("add sub and or xor"))
    }

    fn bulk_operation(&mut self) -> String {
        let [to, from, length] = [(); 3].map(|()| format!("(i32.and {} (i32.const 127))", self.expression(Ty::I32, 1)));
        let length = if self.random.bool() { format!("(i32.const {})", self.random.u32(..80)) } else { length };
        let to = if self.risks_trap() { format!("(i32.add {to} (i32.const 65440))") } else { to };
        match self.random.u32(..8) {
            0 => format!("(local.set {} (memory.grow (i32.const 1)))", self.variable(Ty::I32)),
            1 => "(global.set $i64 (i64.add (memory.grow $wide (i64.const 1)) (memory.size $wide)))".into(),
            2 => format!("(memory.copy $wide $main (i64.extend_i32_u {to}) {from} {length})"),
            3 | 4 => format!("(memory.fill {to} {from} {length})"),
            _ => format!("(memory.copy {to} {from} {length})"),
        }
    }

    /// Blocks nested so that a branch to label N starts case N, which falls into the next.
    pub fn cases(labels: &[String], head: String, mut case: impl FnMut(usize) -> String) -> String {
        labels
            .iter()
            .enumerate()
            .fold(head, |inner, (index, label)| format!("(block {label} {inner})\n{}", case(index)))
    }

    fn switch(&mut self, size: u32) -> String {
        self.exitable(|generator| {
            let labels: Vec<_> = (0..generator.random.usize(1..6)).map(|_| generator.new_label()).collect();
            let targets = [&labels[..], &[generator.exit()]].concat();
            let table = joined((0..generator.random.usize(1..12)).map(|_| generator.pick(&targets)));
            let (index, bias) = (generator.expression(Ty::I32, 2), generator.random.u32(..3));
            let head = format!("(br_table {table} (i32.sub (i32.and {index} (i32.const 7)) (i32.const {bias})))");
            let end = generator.body.exits.last().expect("the switch's own block").clone();
            Self::cases(&labels, head, |_| {
                generator.statements(size / 2)
                    + &if generator.one_in(4) { String::new() } else { format!("(br {end})") }
            })
        })
    }

    fn catch(&mut self, size: u32) -> String {
        let (done, caught) = (self.new_label(), self.new_label());
        let tried = self.statements(size) + &self.call_statement();
        let throw = format!("(if {} (then (throw $error {})))", self.condition(1), self.expression(Ty::I32, 1));
        let tried = format!("(try_table (catch $error {caught})\n{tried} {throw}) (br {done})");
        let (thrown, handler) = (self.variable(Ty::I32), self.statements(0));
        format!("(block {done} (local.set {thrown} (block {caught} (result i32) {tried}))\n{handler})")
    }
}
