//! Expressions, in the folded text form.

use super::operators::{COMPARISONS, FAMILIES, loads};
use super::{ARENA, Generator, Ty, joined};

impl Generator {
    pub fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    /// Mostly small, or next to a power of two.
    pub fn integer(&mut self, bits: u32) -> i64 {
        let power = 1i64 << self.random.u32(..bits);
        let value = match self.random.u32(..8) {
            0..3 => self.random.i64(-2..10),
            3 => power,
            4 => power.wrapping_add(self.random.i64(-1..2)),
            5 => power.wrapping_neg(),
            6 => self.pick(&[0xff, 0xffff, 0xffff_ffff, 31, 32, 63, 64, 1 << (bits - 1), !(-1 << (bits - 1))]),
            _ => self.random.i64(..),
        };
        value << (64 - bits) >> (64 - bits)
    }

    pub fn constant(&mut self, ty: Ty) -> String {
        let literal = match ty {
            Ty::I32 | Ty::I64 => self.integer(ty.bytes() * 8).to_string(),
            Ty::F32 | Ty::F64 if self.one_in(3) => self.word("0 -0 1 -1 2 0.5 inf -inf nan 0x1p31 0x1p63").into(),
            Ty::F32 | Ty::F64 => (f64::from(self.random.i32(-1000..1000)) / 7.0).to_string(),
            Ty::V128 if self.one_in(2) => format!("i32x4 {0} {0} {0} {0}", self.integer(32)),
            Ty::V128 => format!("i64x2 {} {}", self.integer(64), self.integer(64)),
        };
        format!("({ty}.const {literal})")
    }

    /// `value` with any NaN made canonical.
    pub fn settled(&self, ty: Ty, value: String) -> String {
        match ty {
            Ty::F32 | Ty::F64 => {
                format!(
                    "(select (local.tee ${ty} {value}) ({ty}.const nan) ({ty}.eq (local.get ${ty}) (local.get ${ty})))"
                )
            }
            _ => value,
        }
    }

    /// An expression whose bits may be seen.
    pub fn visible(&mut self, ty: Ty, depth: u32) -> String {
        let value = self.expression(ty, depth);
        self.settled(ty, value)
    }

    pub fn expression(&mut self, ty: Ty, depth: u32) -> String {
        self.spend(1);
        let Some(below) = depth.checked_sub(1) else { return self.leaf(ty) };
        match self.random.u32(..24) {
            0..3 => self.leaf(ty),
            3..6 => self.load(ty, below),
            6 => {
                let [chosen, otherwise] = [(); 2].map(|()| self.expression(ty, below));
                format!("(select {chosen} {otherwise} {})", self.condition(below))
            }
            7 => {
                let [chosen, otherwise] = [(); 2].map(|()| self.expression(ty, below));
                format!("(if (result {ty}) {} (then {chosen}) (else {otherwise}))", self.condition(below))
            }
            8 => format!("(local.tee {} {})", self.variable(ty), self.expression(ty, below)),
            9 | 10 if matches!(ty, Ty::I32 | Ty::I64) => self.division(ty, below),
            11 if self.types.contains(&Ty::V128) => self.lane_operation(ty, below),
            // An effect between two operands, past which neither may move.
            12 if self.affords(200) => {
                let early = self.load(ty, 0);
                let effect = if self.one_in(3) { self.statement(0) } else { self.store(ty, 1) };
                let late = self.expression(ty, below);
                let operator = if ty == Ty::V128 { "xor" } else { self.word("add sub mul") };
                format!("({ty}.{operator} {early} (block (result {ty}) {effect} {late}))")
            }
            _ => self.operation(ty, below),
        }
    }

    fn leaf(&mut self, ty: Ty) -> String {
        let counters: Vec<_> = self.body.counters.iter().copied().filter(|&it| self.body.locals[it] == ty).collect();
        match self.random.u32(..12) {
            0..3 => self.constant(ty),
            3 => format!("(global.get ${ty})"),
            4 if !counters.is_empty() => {
                format!("({ty}.mul (local.get $n{}) {})", self.pick(&counters), self.constant(ty))
            }
            4..8 if !counters.is_empty() => format!("(local.get $n{})", self.pick(&counters)),
            _ => format!("(local.get {})", self.variable(ty)),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        if self.one_in(3) {
            return format!("(i32.and {} (i32.const {}))", self.expression(Ty::I32, depth), 1 << self.random.u32(..8));
        }
        match self.ty() {
            ty @ (Ty::I32 | Ty::I64) => {
                let (left, right) = (self.expression(ty, depth), self.expression(ty, depth / 2));
                format!("({ty}.{} {left} {right})", self.word(COMPARISONS))
            }
            _ => self.expression(Ty::I32, depth + 1),
        }
    }

    fn operation(&mut self, ty: Ty, depth: u32) -> String {
        let usable = |operands: &[Ty]| operands.iter().all(|it| *it == ty || self.types.contains(it));
        let families: Vec<_> = FAMILIES.iter().filter(|it| it.result == ty && usable(it.operands)).collect();
        let family = self.pick(&families);
        let (prefix, name) = (self.word(family.prefixes), self.word(family.names));
        let shows_bits = name.starts_with("reinterpret") || name == "copysign" || name == "splat";
        let mut operands = Vec::new();
        for (index, &operand) in family.operands.iter().enumerate() {
            operands.push(match index {
                _ if shows_bits => self.visible(operand, depth),
                1 if self.one_in(3) => self.constant(operand),
                _ => self.expression(operand, depth),
            });
        }
        let value = format!("({prefix}.{name} {})", joined(operands));
        if ty == Ty::V128 && prefix.starts_with('f') {
            // Clears the lanes that are NaN.
            return format!("(v128.and (local.tee $v128 {value}) ({prefix}.eq (local.get $v128) (local.get $v128)))");
        }
        value
    }

    fn division(&mut self, ty: Ty, depth: u32) -> String {
        let divisor = if self.risks_trap() {
            self.expression(ty, depth)
        } else if self.random.bool() {
            let constant = self.integer(ty.bytes() * 8);
            format!("({ty}.const {})", if matches!(constant, -1 | 0) { 7 } else { constant })
        } else {
            format!("({ty}.or ({ty}.and {} ({ty}.const -5)) ({ty}.const 1))", self.expression(ty, depth))
        };
        format!("({ty}.{} {} {divisor})", self.word("div_s div_u rem_s rem_u"), self.expression(ty, depth))
    }

    fn lane_operation(&mut self, ty: Ty, depth: u32) -> String {
        let vector = self.expression(Ty::V128, depth);
        let scalar = if ty == Ty::V128 { self.ty() } else { ty };
        if scalar == Ty::V128 {
            let width = 1 << self.random.u32(..4);
            let starts: Vec<_> = (0..16 / width).map(|_| self.random.u32(..32 / width) * width).collect();
            let bytes = joined(starts.into_iter().flat_map(|start| start..start + width));
            return format!("(i8x16.shuffle {bytes} {vector} {})", self.expression(ty, depth));
        }
        let lanes = if scalar == Ty::I32 { self.pick(&[4, 8, 16]) } else { 16 / scalar.bytes() };
        let shape = format!("{}{}x{lanes}", &scalar.to_string()[..1], 128 / lanes);
        let lane = self.random.u32(..lanes);
        match ty {
            Ty::V128 => format!("({shape}.replace_lane {lane} {vector} {})", self.visible(scalar, depth)),
            _ => format!("({shape}.extract_lane{} {lane} {vector})", if lanes > 4 { self.word("_s _u") } else { "" }),
        }
    }

    pub fn load(&mut self, ty: Ty, depth: u32) -> String {
        let (load, bytes) = self.pick(loads(ty));
        format!("({ty}.{load} {})", self.address(bytes, depth))
    }

    /// The memory, offset and address operand of an access. It is often one of the last few, so that accesses meet.
    pub fn address(&mut self, bytes: u32, depth: u32) -> String {
        if self.random.bool()
            && let Some(address) = self.body.addresses.iter().rev().nth(self.random.usize(..3))
        {
            return address.clone();
        }
        // One without operators is valid, and cheap, anywhere in the function.
        let depth = if self.random.bool() { 0 } else { depth };
        let address = self.new_address(bytes, depth);
        self.body.addresses.extend((depth == 0).then(|| address.clone()));
        address
    }

    fn new_address(&mut self, bytes: u32, depth: u32) -> String {
        let offset = self.pick(&[0, 0, bytes, 2 * bytes, 1, 8, 40]);
        if self.risks_trap() {
            let near_end = format!("(i32.and {} (i32.const 63))", self.expression(Ty::I32, depth));
            return match self.random.u32(..3) {
                0 => format!("offset={} {near_end}", 65536 - 48),
                1 => format!("$wide offset={offset} {}", self.expression(Ty::I64, depth)),
                _ => format!("offset={offset} {}", self.expression(Ty::I32, depth)),
            };
        }
        let index = self.expression(Ty::I32, depth);
        let bounded = |mask: u32| format!("(i32.and {index} (i32.const {mask}))");
        let base = self.random.u32(..ARENA / 16) * 4;
        match self.random.u32(..10) {
            0 | 1 => format!("offset={offset} (i32.const {})", base % 64),
            2 | 3 if self.body.has_frame => format!("offset={offset} (local.get $frame)"),
            4 => format!("$wide offset={offset} (i64.extend_i32_u {})", bounded(63)),
            5 => {
                let shift = self.random.u32(..4);
                format!("offset={offset} (i32.add (i32.shl {} (i32.const {shift})) (i32.const {base}))", bounded(63))
            }
            // The sum wraps around.
            6 => format!("offset={offset} (i32.add (i32.or {index} (i32.const -256)) (i32.const {}))", base + 256),
            // One of a few pointers, so that accesses share a base.
            7 | 8 => format!("offset={offset} (i32.and (local.get {}) (i32.const 252))", self.variable(Ty::I32)),
            _ => format!("offset={offset} {}", bounded(ARENA - 1)),
        }
    }
}
