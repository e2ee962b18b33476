//! Statements that branch and loop.

use aloop_ir::Type::{I32, I64};
use aloop_ir::{Block, Edge, Op, TrapCode, Value};

use super::{Generator, Local};

impl Generator<'_> {
    pub(super) fn blocks<const COUNT: usize>(&mut self) -> [Block; COUNT] {
        std::array::from_fn(|_| self.builder.func.add_block())
    }

    /// Falls into `block`.
    pub(super) fn enter(&mut self, block: Block) {
        self.builder.jump(block);
        self.builder.switch_to(block);
    }

    fn edge(&mut self, target: Block) -> Edge {
        Edge { unlikely: self.one_in(12), ..target.into() }
    }

    fn branch(&mut self, taken: Block, otherwise: Block) {
        let (condition, taken, otherwise) = (self.condition(), self.edge(taken), self.edge(otherwise));
        self.builder.branch(condition, taken, otherwise);
    }

    pub(super) fn check(&mut self) {
        let mut condition = self.condition();
        if !self.takes_risk() {
            let value = self.expression(I32, 1);
            condition = self.builder.binary_constant(Op::Eq, value, 0x5eed);
        }
        let code = self.pick(&[TrapCode::Unreachable, TrapCode::NullReference]);
        self.builder.trap_if(condition, code);
    }

    pub(super) fn conditional(&mut self, depth: u32) {
        let [then, otherwise, after] = self.blocks();
        self.branch(then, otherwise);
        self.exits.push(after);
        for arm in [then, otherwise] {
            self.builder.switch_to(arm);
            if self.one_in(3) {
                let value = self.expression(I32, 0);
                self.assign(value);
            } else {
                self.statements(depth);
            }
            self.builder.jump(after);
        }
        self.exits.pop();
        self.builder.switch_to(after);
    }

    pub(super) fn early_exit(&mut self) {
        let [exit, after] = self.blocks();
        self.branch(exit, after);
        self.builder.switch_to(exit);
        match self.rng.choice(self.exits.clone()) {
            _ if self.takes_risk() => self.builder.trap(TrapCode::Unreachable),
            Some(target) => self.builder.jump(target),
            None if self.one_in(3) => self.leave(),
            None => self.builder.jump(after),
        }
        self.builder.switch_to(after);
    }

    fn switch_among(&mut self, index: Value, targets: &[Block]) {
        let count = targets.len() as u32;
        let mut table: Vec<u32> = (0..count).collect();
        table.extend((0..self.rng.u32(..6)).map(|_| self.rng.u32(..count)));
        self.rng.shuffle(&mut table);
        let edges: Vec<Edge> = targets.iter().map(|&target| self.edge(target)).collect();
        self.builder.switch(index, table, edges);
    }

    fn small_number(&mut self, mask: i64) -> Value {
        let value = self.expression(I32, 2);
        if self.one_in(6) { value } else { self.builder.binary_constant(Op::And, value, mask) }
    }

    pub(super) fn switch(&mut self, depth: u32) {
        let mut targets = self.blocks::<5>().to_vec();
        targets.truncate(self.rng.usize(1..=5));
        let index = self.small_number(7);
        self.switch_among(index, &targets);
        let after = targets[targets.len() - 1];
        for pair in targets.windows(2) {
            self.builder.switch_to(pair[0]);
            self.statements(depth);
            let next = self.pick(&[pair[1], after]);
            self.builder.jump(next);
        }
        self.builder.switch_to(after);
    }

    pub(super) fn counted_loop(&mut self, depth: u32) {
        let trips = self.rng.i64(0..8);
        self.count(trips, false, |generator, _| generator.statements(depth));
    }

    /// Runs `body` about `trips` times. A `plain` counter is an i32 that goes up or down from near zero by ones. Any other
    /// may start or end at the edges of its range.
    pub(super) fn count(&mut self, trips: i64, plain: bool, body: impl FnOnce(&mut Self, Local)) {
        let ty = if !plain && self.one_in(3) { I64 } else { I32 };
        let step = if plain { self.pick(&[1, 1, -1]) } else { self.pick(&[1, 1, 1, -1, 2, 4, -4, 3]) };
        let first = if plain || self.one_in(2) { self.rng.i64(0..3) } else { self.number(ty) as i64 };
        let first = ty.canonical(first.wrapping_sub(if !plain && self.one_in(3) { trips * step } else { 0 }));
        let start = self.constant(ty, first);
        let mut span = self.constant(I32, trips);
        if self.one_in(2) {
            let value = self.expression(I32, 1);
            span = self.builder.binary_constant(Op::RemU, value, trips + 1);
        }
        let tests_first = self.one_in(2);
        span = self.builder.binary_constant(Op::Add, span, i64::from(!tests_first));
        span = if ty == I64 { self.builder.convert(Op::Zext, I64, span) } else { span };
        span = self.builder.binary_constant(Op::Mul, span, step);
        let end = self.builder.binary(Op::Add, span, start);
        let (counter, op) = (self.local(start), self.pick(&[Op::Ne, Op::Ne, Op::LtS, Op::LtU]));
        let [head, inside, after] = self.blocks();
        let test = |generator: &mut Self, again: Block| {
            let now = generator.get(counter);
            let (low, high) = if step > 0 { (now, end) } else { (end, now) };
            let goes_on = generator.builder.binary(op, low, high);
            generator.builder.branch(goes_on, again, after);
        };
        self.enter(head);
        if tests_first {
            test(self, inside)
        } else {
            self.builder.jump(inside)
        }
        self.builder.switch_to(inside);
        self.counters.push(counter);
        self.exits.push(after);
        body(self, counter);
        self.exits.pop();
        self.counters.pop();
        let now = self.get(counter);
        let next = self.builder.binary_constant(Op::Add, now, step);
        self.set(counter, next);
        if tests_first {
            self.builder.jump(head)
        } else {
            test(self, head)
        }
        self.builder.switch_to(after);
        if self.one_in(2) {
            let last = self.get(counter);
            self.assign(last);
        }
    }

    /// Leaves for `exit` once `fuel` has run out.
    fn burn(&mut self, fuel: Local, exit: Block) {
        let ([rest], before) = (self.blocks(), self.get(fuel));
        let left = self.builder.binary_constant(Op::Sub, before, 1);
        self.set(fuel, left);
        self.builder.branch(left, rest, exit);
        self.builder.switch_to(rest);
    }

    fn fuel(&mut self) -> Local {
        let amount = self.rng.i64(1..12);
        let amount = self.constant(I32, amount);
        self.local(amount)
    }

    /// Blocks that jump among each other at random, which mostly makes irreducible loops.
    pub(super) fn tangle(&mut self, depth: u32) {
        let ([after], fuel) = (self.blocks(), self.fuel());
        let mut nodes = self.blocks::<6>().to_vec();
        nodes.truncate(self.rng.usize(1..=6));
        let any_way = |generator: &mut Self| {
            let [first, second] = [(); 2].map(|()| generator.pick(&nodes));
            match generator.rng.u8(..6) {
                0 => generator.builder.jump(first),
                1 => {
                    let index = generator.small_number(3);
                    generator.switch_among(index, &[first, second, first]);
                }
                _ => generator.branch(first, second),
            }
        };
        any_way(self);
        for &node in &nodes {
            self.builder.switch_to(node);
            self.burn(fuel, after);
            self.statements(depth.min(1));
            any_way(self);
        }
        self.builder.switch_to(after);
    }

    /// A loop round a switch on a state that most cases set to a constant.
    pub(super) fn dispatcher(&mut self, depth: u32) {
        let ([head, after], fuel) = (self.blocks(), self.fuel());
        let cases: [Block; 4] = self.blocks();
        let first = if self.one_in(2) { self.small_number(3) } else { self.constant(I32, 0) };
        let state = self.local(first);
        self.enter(head);
        if self.one_in(2) {
            self.statements(0);
        }
        let index = self.get(state);
        self.switch_among(index, &cases);
        for case in cases {
            self.builder.switch_to(case);
            self.burn(fuel, after);
            self.statements(depth.min(1));
            let next = self.rng.i64(0..6);
            let next = if self.one_in(6) { self.small_number(7) } else { self.constant(I32, next) };
            self.set(state, next);
            self.builder.jump(head);
        }
        self.builder.switch_to(after);
    }
}
