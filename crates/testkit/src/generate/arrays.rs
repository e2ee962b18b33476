//! Work on arrays in the shapes that vectorize, or nearly do: they may overlap, or run off either end of the heap.

use aloop_ir::Type::{F32, F64, I32, I64};
use aloop_ir::{Op, Value};

use super::Generator;
use super::memory::{Element, IN_HEAP};
use crate::HEAP_BYTES;

impl Generator<'_> {
    fn array_element(&mut self) -> Element {
        let ty = Some(self.any_type()).filter(|ty| matches!(ty, I64 | F32 | F64)).unwrap_or(I32);
        self.element(ty)
    }

    fn array(&mut self) -> Value {
        let (address, near_end) = (self.echo(Self::heap_address), HEAP_BYTES as i64 - 100);
        let start = if self.one_in(40) { self.pick(&[0, near_end]) } else { self.pick(&[600, 600, 1200, 1800]) };
        let address = self.builder.binary_constant(Op::And, address, 63);
        self.builder.binary_constant(Op::Add, address, start)
    }

    /// Calls `write` for each index, making the same random choices each time.
    fn alike(&mut self, count: i32, mut write: impl FnMut(&mut Self, i32)) {
        let (choices, seeds) = (self.rng.fork(), self.seeds.clone());
        let mut indices: Vec<i32> = (0..count).collect();
        if self.one_in(3) {
            indices.reverse();
        }
        for index in indices {
            (self.rng, self.seeds) = (choices.clone(), seeds.clone());
            write(self, index);
        }
    }

    fn load_element(&mut self, element: Element, address: Value, offset: i32) -> Value {
        let added = if self.one_in(3) { offset } else { 0 };
        let address = if added == 0 { address } else { self.builder.binary_constant(Op::Add, address, added.into()) };
        self.builder.load(element.load, element.ty, address, offset - added, IN_HEAP)
    }

    fn combine(&mut self, mut value: Value, right: Value) -> Value {
        use Op::*;
        let ty = self.builder.func.ty(value);
        let ops: &[Op] = match ty.is_int() {
            true => &[Add, Sub, Mul, And, Or, Xor, Shl, ShrU, ShrS, Sext8, Sext16, Eq, Ne, LtS, LtU, LeS, LeU],
            false => &[FAdd, FSub, FMul, FDiv, FMin, FMax, FNeg, FAbs, FSqrt, FFloor, FNearest, FLt, FLe, FNe],
        };
        for _ in 0..self.rng.u8(..4) {
            let (op, leaf) = (self.pick(ops), self.expression(ty, 0));
            let other = if matches!(op, Shl | ShrU | ShrS) { leaf } else { self.pick(&[right, leaf]) };
            let result = if op.info().arity == 1 {
                self.builder.unary(op, value)
            } else {
                self.builder.binary(op, value, other)
            };
            let is_choice =
                matches!(op, Eq | Ne | LtS | LtU | LeS | LeU | FLt | FLe | FNe) && (ty != I32 || self.rng.bool());
            value = if is_choice { self.builder.select(result, other, value) } else { self.settle(result) };
        }
        value
    }

    /// `a[i] = b[i] op c[i]` for each `i` of a vector's lanes, as straight-line code.
    pub(super) fn neighbouring_stores(&mut self) {
        if !self.has_context() {
            return;
        }
        let (element, [to, from], mut pending) =
            (self.array_element(), [(); 2].map(|()| self.echo(Self::heap_address)), Vec::new());
        let (count, loads_first) = (16 / element.bytes(), !self.one_in(4));
        self.alike(count, |generator, index| {
            let offset = index * element.bytes();
            let [left, right] = [0, 32].map(|more| generator.load_element(element, from, offset + more));
            pending.push((generator.combine(left, right), offset));
            if !loads_first || pending.len() == count as usize {
                pending
                    .drain(..)
                    .for_each(|(value, offset)| generator.builder.store(element.store, to, value, offset, IN_HEAP));
            }
        });
    }

    /// `a[i] = b[i] op c[i]`, or a sum of such terms, in a counted loop that may be unrolled.
    pub(super) fn array_loop(&mut self) {
        if !self.has_context() {
            return;
        }
        let (stored, unrolled) = (self.array_element(), self.pick(&[1, 1, 2, 3, 4]));
        let loaded = if self.one_in(4) { self.element(stored.ty) } else { stored };
        let (trips, [to, left, right]) = (self.rng.i64(0..70 / i64::from(unrolled)), [(); 3].map(|()| self.array()));
        let (left, right_stays) = (self.pick(&[left, left, to]), self.one_in(6));
        self.count(trips, true, |generator, counter| {
            let index = generator.get(counter);
            let [to, left, moving] = [(to, stored), (left, loaded), (right, loaded)].map(|(base, element)| {
                let distance = generator.builder.binary_constant(Op::Mul, index, (element.bytes() * unrolled).into());
                generator.builder.binary(Op::Add, base, distance)
            });
            generator.alike(unrolled, |generator, lane| {
                let [ahead, behind] = [(); 2].map(|()| generator.pick(&[0, 0, 0, 1, 4, 16]));
                let offset = lane * loaded.bytes();
                let left = generator.load_element(loaded, left, offset + ahead);
                let right = if right_stays {
                    generator.load_element(loaded, right, 0)
                } else {
                    generator.load_element(loaded, moving, offset)
                };
                let value = generator.combine(left, right);
                match generator.any_local(stored.ty).filter(|sum| sum.ty.is_int() && generator.one_in(3)) {
                    Some(sum) => {
                        let (op, before) = (generator.pick(&[Op::Add, Op::Xor, Op::Or]), generator.get(sum));
                        let after = generator.builder.binary(op, before, value);
                        generator.set(sum, after);
                    }
                    None => generator.builder.store(stored.store, to, value, lane * stored.bytes() + behind, IN_HEAP),
                }
            });
        });
    }
}
