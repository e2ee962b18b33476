//! Loops. Each has a counter that nothing else assigns to, so it ends.

use super::{Generator, Ty, joined};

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
    pub fn trips(&mut self, most: u32) -> (u32, String) {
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
        let goes_on = format!("({ty}.{test} (local.get $n{counter}) (local.get $n{limit}))");
        let span = format!("({ty}.mul {count} ({ty}.const {step}))");
        let setup = format!("(local.set $n{limit} ({ty}.add (local.tee $n{counter} {start}) {span}))");
        let advance = format!("(local.set $n{counter} ({ty}.add (local.get $n{counter}) ({ty}.const {step})))");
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

    /// Branches through one `br_table` on a local, as Go's modules do. Threading it gives irreducible loops.
    pub fn dispatch_loop(&mut self, size: u32) -> String {
        let (state, fuel, again) = (self.new_local(Ty::I32), self.new_local(Ty::I32), self.new_label());
        let labels: Vec<_> = (0..self.random.usize(2..8)).map(|_| self.new_label()).collect();
        let (trips, count) = self.trips(12);
        let entry = if self.random.bool() { "(i32.const 0)".into() } else { self.expression(Ty::I32, 0) };
        let setup = format!("(local.set $n{fuel} {count}) (local.set $n{state} (i32.and {entry} (i32.const 3)))");
        self.exitable(|generator| {
            let done = generator.body.exits.last().expect("the loop's own block").clone();
            let head = format!("(br_table {} (local.get $n{state}))", joined(&labels));
            let burn = format!("(local.tee $n{fuel} (i32.sub (local.get $n{fuel}) (i32.const 1)))");
            let body = generator.repeated(trips, fuel, |generator| {
                Self::cases(&labels, head, |index| {
                    let target = generator.random.usize(..labels.len());
                    let check = if target > index { String::new() } else { format!("(br_if {done} (i32.eqz {burn}))") };
                    let jump = format!("{check} (local.set $n{state} (i32.const {target})) (br {again})");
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
