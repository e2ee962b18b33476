//! Loops. Each has a counter that nothing else assigns to, so it ends.

use super::operators::{loads, stores};
use super::{ARENA, Generator, Ty, joined};

impl Generator {
    /// Writes the body of a loop that runs up to `trips` times.
    fn repeated(&mut self, trips: u32, counter: usize, body: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.body.repeats;
        self.body.repeats *= trips.max(1);
        self.body.counters.push(counter);
        let body = body(self);
        self.body.counters.pop();
        self.body.repeats = outer;
        body
    }

    /// A number of trips that the budget allows, and an i32 expression from 1 up to it.
    fn trips(&mut self, most: u32) -> (u32, String) {
        let wanted = self.random.u32(1..=most);
        let trips = if self.affords(wanted * 40) { wanted } else { 2 };
        if self.one_in(3) {
            return (trips, format!("(i32.const {trips})"));
        }
        let varying = self.expression(Ty::I32, 1);
        (trips, format!("(i32.add (i32.rem_u {varying} (i32.const {trips})) (i32.const 1))"))
    }

    /// Counts up or down from anywhere, testing at the top or at the bottom.
    pub fn counted_loop(&mut self, size: u32) -> String {
        let ty = self.pick(&[Ty::I32, Ty::I32, Ty::I64]);
        let (counter, limit, again) = (self.new_local(ty), self.new_local(ty), self.new_label());
        let step = self.pick(&[1, 1, 1, -1, -1, 2, 3, 4, -8]);
        let (trips, count) = self.trips(20);
        let count = if ty == Ty::I64 { format!("(i64.extend_i32_u {count})") } else { count };
        let start = if self.random.bool() { self.expression(ty, 1) } else { self.constant(ty) };
        // The counter meets the limit exactly. An ordered test is false early if the range wraps around.
        let test = self.word(if step > 0 { "ne ne lt_s lt_u" } else { "ne ne gt_s gt_u" });
        let goes_on = format!("({ty}.{test} (local.get $v{counter}) (local.get $v{limit}))");
        let span = format!("({ty}.mul {count} ({ty}.const {step}))");
        let setup = format!("(local.set $v{limit} ({ty}.add (local.tee $v{counter} {start}) {span}))");
        let advance = format!("(local.set $v{counter} ({ty}.add (local.get $v{counter}) ({ty}.const {step})))");
        self.exitable(|generator| {
            let done = generator.body.exits.last().expect("the loop's own block").clone();
            let body = generator.repeated(trips, counter, |it| it.exitable(|it| it.statements(size)));
            match generator.random.bool() {
                true => {
                    format!("{setup} (loop {again} (br_if {done} (i32.eqz {goes_on})) {body} {advance} (br {again}))")
                }
                false => format!("{setup} (loop {again} {body} {advance} (br_if {again} {goes_on}))"),
            }
        })
    }

    /// Maps or reduces arrays that may overlap or run past the memory's end: the vectorizer's food.
    pub fn array_loop(&mut self) -> String {
        let ty = self.ty();
        let (store, bytes) = self.pick(stores(ty));
        let (counter, limit, again) = (self.new_local(Ty::I32), self.new_local(Ty::I32), self.new_label());
        let (trips, count) = self.trips(70);
        self.spend(trips * 20);
        let mut setup = format!("(local.set $v{counter} (i32.const 0)) (local.set $v{limit} {count})");
        let mut advance = String::new();
        let bumps_pointers = self.random.bool();
        let mut element = |generator: &mut Self, bytes: u32| {
            let pointer = generator.new_local(Ty::I32);
            let base = if generator.risks_trap() { 65400 } else { generator.pick(&[0, 0, 8, ARENA / 2, ARENA]) };
            let skew = if generator.random.bool() { generator.expression(Ty::I32, 0) } else { "(i32.const 0)".into() };
            setup += &format!(" (local.set $v{pointer} (i32.add (i32.and {skew} (i32.const 31)) (i32.const {base})))");
            if bumps_pointers {
                advance += &format!("(local.set $v{pointer} (i32.add (local.get $v{pointer}) (i32.const {bytes})))");
                return format!("(local.get $v{pointer})");
            }
            format!("(i32.add (local.get $v{pointer}) (i32.shl (local.get $v{counter}) (i32.const {})))", bytes.ilog2())
        };
        let operators = match ty {
            Ty::I32 | Ty::I64 => "add add sub mul and or xor shl shr_u shr_s",
            Ty::F32 | Ty::F64 => "add sub mul div min max",
            Ty::V128 => "and or xor",
        };
        let same_width: Vec<_> = loads(ty).iter().copied().filter(|load| load.1 == bytes).collect();
        let mut value = String::new();
        for term in 0..self.random.u32(1..5) {
            let (load, bytes) = if self.one_in(6) { self.pick(loads(ty)) } else { self.pick(&same_width) };
            let operand = match self.random.u32(..6) {
                0 => self.expression(ty, 0),
                1 => self.constant(ty),
                2 if ty == Ty::I32 => format!("(local.get $v{counter})"),
                _ => format!("({ty}.{load} {})", element(self, bytes)),
            };
            value = if term == 0 { operand } else { format!("({ty}.{} {value} {operand})", self.word(operators)) };
        }
        let work = if self.one_in(3) {
            let total = self.variable(ty);
            format!("(local.set {total} ({ty}.{} (local.get {total}) {value}))", self.word(operators))
        } else {
            format!("({ty}.{store} {} {})", element(self, bytes), self.settled(ty, value))
        };
        let next = format!("(local.tee $v{counter} (i32.add (local.get $v{counter}) (i32.const 1)))");
        let test = self.word("ne lt_s lt_u");
        format!("{setup}\n(loop {again} {work} {advance} (br_if {again} (i32.{test} {next} (local.get $v{limit}))))")
    }

    /// Branches through one `br_table` on a local, as Go's modules do. Threading it gives irreducible loops.
    pub fn dispatch_loop(&mut self, size: u32) -> String {
        let (state, fuel, again) = (self.new_local(Ty::I32), self.new_local(Ty::I32), self.new_label());
        let labels: Vec<_> = (0..self.random.usize(2..8)).map(|_| self.new_label()).collect();
        let (trips, count) = self.trips(12);
        let entry = if self.random.bool() { "(i32.const 0)".into() } else { self.expression(Ty::I32, 0) };
        let setup = format!("(local.set $v{fuel} {count}) (local.set $v{state} (i32.and {entry} (i32.const 3)))");
        self.exitable(|generator| {
            let done = generator.body.exits.last().expect("the loop's own block").clone();
            let head = format!("(br_table {} (local.get $v{state}))", joined(&labels));
            let burn = format!("(local.tee $v{fuel} (i32.sub (local.get $v{fuel}) (i32.const 1)))");
            let body = generator.repeated(trips, fuel, |generator| {
                Self::cases(&labels, head, |index| {
                    let target = generator.random.usize(..labels.len());
                    let check = if target > index { String::new() } else { format!("(br_if {done} (i32.eqz {burn}))") };
                    let jump = format!("{check} (local.set $v{state} (i32.const {target})) (br {again})");
                    let code = generator.statements(size / 2);
                    if generator.one_in(4) {
                        code + &jump
                    } else {
                        format!("{code} (if {} (then {jump}))", generator.condition(1))
                    }
                })
            });
            format!("{setup} (loop {again}\n{body})")
        })
    }
}
