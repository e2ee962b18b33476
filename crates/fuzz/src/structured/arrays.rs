//! Code that maps or reduces arrays, for the vectorizer. The arrays may overlap, or run past the memory's end.

use super::operators::{COMPARISONS, loads, stores};
use super::{ARENA, Generator, Ty, joined};

/// Stands for the copy's number in a loop that is written unrolled, after `offset=` and a stride.
const COPY: char = '@';

struct Kernel {
    ty: Ty,
    store: (&'static str, u32),
    counter: usize,
    copies: u32,
    bumps_pointers: bool,
    /// Floats are stored as they come, and a second loop settles them. Until then nothing may trap, or read their bits
    /// at another type or alignment.
    settles_later: bool,
    /// The local and the element size of each array.
    arrays: Vec<(usize, u32)>,
    setup: String,
}

impl Generator {
    pub fn array_loop(&mut self) -> String {
        let ty = self.ty();
        let (counter, limit, again) = (self.new_local(Ty::I32), self.new_local(Ty::I32), self.new_label());
        let copies = self.pick(&[1, 1, 1, 2, 4]);
        let (trips, count) = self.trips(80 / copies);
        self.spend(trips * copies * 25);
        let mut kernel = Kernel {
            ty,
            store: self.pick(stores(ty)),
            counter,
            copies,
            bumps_pointers: self.random.bool(),
            settles_later: matches!(ty, Ty::F32 | Ty::F64) && !self.one_in(4),
            arrays: Vec::new(),
            setup: format!("(local.set $n{counter} (i32.const 0)) (local.set $n{limit} {count})"),
        };
        let work = joined((0..self.pick(&[1, 1, 2])).map(|_| self.kernel_statement(&mut kernel)));
        let mut work = joined((0..copies).map(|copy| unroll(&work, copy)));

        let mut settle = String::new();
        for &(pointer, bytes) in &kernel.arrays {
            if kernel.settles_later {
                let start = self.new_local(Ty::I32);
                kernel.setup += &format!(" (local.set $n{start} (local.get $n{pointer}))");
                let at =
                    format!("(i32.add (local.get $n{start}) (i32.mul (local.get $n{counter}) (i32.const {bytes})))");
                let value = self.settled(ty, format!("({ty}.load {at})"));
                let down = format!("(local.tee $n{counter} (i32.sub (local.get $n{counter}) (i32.const 1)))");
                let first = format!("(local.set $n{counter} (i32.const {}))", trips * copies);
                settle += &format!(
                    "\n{first} (loop (drop {down}) ({ty}.store {at} {value}) (br_if 0 (local.get $n{counter})))"
                );
            }
            if kernel.bumps_pointers {
                work += &format!(
                    " (local.set $n{pointer} (i32.add (local.get $n{pointer}) (i32.const {})))",
                    bytes * copies
                );
            }
        }
        let next = format!("(local.tee $n{counter} (i32.add (local.get $n{counter}) (i32.const 1)))");
        let goes_on = match self.word("ne lt_s lt_u down") {
            "down" => format!("(drop {next}) (local.tee $n{limit} (i32.sub (local.get $n{limit}) (i32.const 1)))"),
            test => format!("(i32.{test} {next} (local.get $n{limit}))"),
        };
        format!("{}\n(loop {again} {work} (br_if {again} {goes_on})){settle}", kernel.setup)
    }

    /// One computation for adjacent elements, then their stores in some order.
    pub fn neighbouring_stores(&mut self) -> String {
        let ty = self.ty();
        let store @ (name, bytes) = self.pick(stores(ty));
        let (counter, copies) = (self.new_local(Ty::I32), 16 / bytes + self.random.u32(..2));
        let (arrays, setup) = Default::default();
        let mut kernel =
            Kernel { ty, store, counter, copies, bumps_pointers: true, settles_later: false, arrays, setup };
        let depth = self.random.u32(..3);
        let value = self.kernel_value(&mut kernel, depth);
        let (value, target) = (self.settled(ty, value), self.element(&mut kernel, bytes));
        let mut locals: Vec<_> = (0..copies).map(|copy| (copy, self.new_local(ty))).collect();
        let values =
            joined(locals.iter().map(|&(copy, local)| format!("(local.set $n{local} {})", unroll(&value, copy))));
        match self.random.u32(..3) {
            0 => self.random.shuffle(&mut locals),
            1 => locals.reverse(),
            _ => {}
        }
        self.spend(copies * 10);
        let store = |&(copy, local)| format!("({ty}.{name} {} (local.get $n{local}))", unroll(&target, copy));
        format!("{} {values} {}", kernel.setup, joined(locals.iter().map(store)))
    }

    fn kernel_statement(&mut self, kernel: &mut Kernel) -> String {
        let (ty, depth) = (kernel.ty, self.random.u32(..3));
        let value = self.kernel_value(kernel, depth);
        if self.one_in(4) {
            let total = self.variable(ty);
            return format!("(local.set {total} {})", self.combine(ty, format!("(local.get {total})"), value));
        }
        let value = if kernel.settles_later { value } else { self.settled(ty, value) };
        let (store, bytes) = kernel.store;
        format!("({ty}.{store} {} {value})", self.element(kernel, bytes))
    }

    fn kernel_value(&mut self, kernel: &mut Kernel, depth: u32) -> String {
        let ty = kernel.ty;
        let is_float = matches!(ty, Ty::F32 | Ty::F64);
        match self.random.u32(..8) {
            0 if depth > 0 && is_float => {
                format!("({ty}.{} {})", self.word("neg abs sqrt floor nearest"), self.kernel_value(kernel, depth - 1))
            }
            0 | 1 if depth > 0 && matches!(ty, Ty::I32 | Ty::I64) => {
                let count = if self.one_in(3) {
                    self.expression(ty, 0)
                } else {
                    format!("({ty}.const {})", self.random.u32(..18))
                };
                format!("({ty}.{} {} {count})", self.word("shl shr_u shr_s rotl"), self.kernel_value(kernel, depth - 1))
            }
            _ if depth > 0 => {
                let [left, right] = [(); 2].map(|()| self.kernel_value(kernel, depth - 1));
                self.combine(ty, left, right)
            }
            0 => self.expression(ty, 0),
            1 => self.constant(ty),
            2 if ty == Ty::I32 => {
                format!("(i32.mul (local.get $n{}) (i32.const {}))", kernel.counter, self.pick(&[1, 1, 7, -77]))
            }
            3 if is_float && !kernel.settles_later => {
                format!("({ty}.convert_i32_s (i32.load {}))", self.element(kernel, 4))
            }
            _ => {
                let any_width = self.one_in(6);
                let fitting: Vec<_> = loads(ty).iter().filter(|load| any_width || load.1 == kernel.store.1).collect();
                let &(load, bytes) = self.pick(&fitting);
                format!("({ty}.{load} {})", self.element(kernel, bytes))
            }
        }
    }

    fn combine(&mut self, ty: Ty, left: String, right: String) -> String {
        let (operators, comparisons) = match ty {
            Ty::I32 | Ty::I64 => ("add add sub mul and or xor", COMPARISONS),
            Ty::F32 | Ty::F64 => ("add add sub mul div min max", "lt gt le ne"),
            Ty::V128 => return format!("({} {left} {right})", self.word("v128.xor i32x4.add i8x16.sub")),
        };
        match self.one_in(5) {
            true => format!("(select {left} {right} ({ty}.{} {left} {right}))", self.word(comparisons)),
            false => format!("({ty}.{} {left} {right})", self.word(operators)),
        }
    }

    /// The offset and the address of the present element of an array, new or not.
    fn element(&mut self, kernel: &mut Kernel, bytes: u32) -> String {
        let known = kernel.arrays.iter().find(|array| array.1 == bytes).filter(|_| self.one_in(3));
        let pointer = known.map(|array| array.0).unwrap_or_else(|| {
            let pointer = self.new_local(Ty::I32);
            let at_end = !kernel.settles_later && (self.risks_trap() || self.risks_trap());
            let base = if at_end {
                65536 - self.pick(&[40, 136])
            } else {
                self.pick(&[0, 0, 8, 64, ARENA / 2, ARENA, 2 * ARENA])
            };
            let skew = if self.one_in(4) { "(i32.const 0)".into() } else { self.expression(Ty::I32, 0) };
            let mask = if kernel.settles_later || self.random.bool() { 63 & !(bytes - 1) } else { 31 };
            let start = format!("(i32.add (i32.and {skew} (i32.const {mask})) (i32.const {base}))");
            kernel.setup += &format!(" (local.set $n{pointer} {start})");
            kernel.arrays.push((pointer, bytes));
            pointer
        });
        let offset = format!("offset={bytes}{COPY}");
        if kernel.bumps_pointers {
            return format!("{offset} (local.get $n{pointer})");
        }
        let shift = (bytes * kernel.copies).ilog2();
        format!(
            "{offset} (i32.add (local.get $n{pointer}) (i32.shl (local.get $n{}) (i32.const {shift})))",
            kernel.counter
        )
    }
}

fn unroll(work: &str, copy: u32) -> String {
    let place = |work: String, bytes: u32| work.replace(&format!("={bytes}{COPY}"), &format!("={}", bytes * copy));
    [1, 2, 4, 8, 16].into_iter().fold(work.to_owned(), place)
}
