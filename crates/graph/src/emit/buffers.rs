//! Gives tensors the context's slots, and moves them from one to another.

use aloop_builder::{Type, Value};
use rustc_hash::FxHashSet;

use super::entry::Entry;
use super::{CONTEXT_HEADER_BYTES, SLOT_BYTES};
use crate::program::{Item, Kernel, Store};
use crate::scalar::{Expr, Node};
use crate::tensor::{Definition, Tensor};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Slot(i64);

impl Slot {
    /// Where its pointer is in the context. Its capacity follows.
    pub fn offset(self) -> i32 {
        (CONTEXT_HEADER_BYTES + SLOT_BYTES * self.0) as i32
    }
}

impl Entry<'_> {
    /// A slot that nothing else ever has.
    pub fn own_slot(&mut self) -> Slot {
        self.slot_count += 1;
        Slot(self.slot_count - 1)
    }

    /// A free slot. One that had a tensor of the same size need not grow, and the latest is the likeliest to be cached.
    pub fn spare_slot(&mut self, like: Tensor) -> Slot {
        let same = self.free.iter().rposition(|free| free.1 == bytes(like));
        same.or(self.free.len().checked_sub(1))
            .map(|index| self.free.remove(index).0)
            .unwrap_or_else(|| self.own_slot())
    }

    pub fn release(&mut self, tensor: Tensor) {
        self.free.extend(self.slots.remove(&tensor).map(|slot| (slot, bytes(tensor))));
    }

    pub fn address(&mut self, tensor: Tensor) -> Value {
        match (self.slots.get(&tensor), tensor.definition()) {
            (Some(slot), _) => self.code.b.load(Type::I64, self.context, slot.offset()),
            (None, Definition::Constant(array)) => self.code.data(&array),
            _ => self.inputs[&tensor],
        }
    }

    /// Makes the tensor's slot large enough for it.
    pub fn reserve(&mut self, tensor: Tensor) {
        let (offset, size) = (self.slots[&tensor].offset(), self.scalar(bytes(tensor)));
        let b = &mut self.code.b;
        let (capacity, grow, done) = (b.load(Type::I64, self.context, offset + 8), b.block(), b.block());
        let is_short = b.lt_s(capacity, size);
        b.branch(is_short, grow.with(&[]).unlikely(), done);
        b.switch_to(grow);
        let slot = self.code.offset(self.context, offset.into());
        let has_memory = self.code.b.call(self.grow, &[slot, size])[0];
        self.require(has_memory, self.out_of_memory);
        self.code.b.jump(done);
        self.code.b.switch_to(done);
    }

    fn exchange(&mut self, a: Slot, b: Slot) {
        for field in [0, 8] {
            let [first, second] = [a, b].map(|slot| self.code.b.load(Type::I64, self.context, slot.offset() + field));
            self.code.b.store(self.context, a.offset() + field, second);
            self.code.b.store(self.context, b.offset() + field, first);
        }
    }

    /// Gives `target`, which has a slot, the elements of `source`. If `may_move`, nothing needs `source` afterwards.
    pub fn transfer(&mut self, target: Tensor, source: Tensor, may_move: bool) {
        if let Some(&slot) = self.slots.get(&source).filter(|_| may_move) {
            return self.exchange(self.slots[&target], slot);
        }
        self.reserve(target);
        let at = Expr::axis(0);
        let store = Store { tensor: target, offset: at, value: Expr::intern(Node::ReadFlat(source, at), source.ty()) };
        self.kernel(&Kernel { extents: vec![source.count()], reduction: None, stores: vec![store], is_ordered: false });
    }

    /// Sets all the targets at once. The tensors in `movable` are not needed afterwards.
    pub fn assign(&mut self, targets: &[Item], sources: &[Item], movable: &FxHashSet<Tensor>) {
        let (mut scalars, mut moves) = (Vec::new(), Vec::new());
        let mut seen: FxHashSet<&Item> = targets.iter().zip(sources).filter(|(a, b)| a == b).map(|it| it.0).collect();
        let is_target: FxHashSet<&Item> = targets.iter().collect();
        // Only a source's last use may move it, and the moves come after all the copies.
        let pairs = targets.iter().zip(sources).rev().filter(|(a, b)| a != b);
        let mut pairs: Vec<_> = pairs.map(|(target, source)| (seen.insert(source), *target, *source)).collect();
        pairs.sort_by_key(|pair| pair.0);
        for (is_last, target, source) in pairs {
            match (target, source) {
                (Item::Scalar(symbol), Item::Scalar(value)) => scalars.push((symbol, self.scalar(value))),
                (Item::Tensor(target), Item::Tensor(tensor)) => {
                    let may_move = is_last && movable.contains(&tensor) && self.slots.contains_key(&tensor);
                    if may_move && !is_target.contains(&source) {
                        moves.push((target, tensor, false));
                        continue;
                    }
                    let (staged, slot) =
                        (Tensor::new(tensor.dtype(), &tensor.shape(), Definition::Given), self.spare_slot(tensor));
                    self.slots.insert(staged, slot);
                    self.transfer(staged, tensor, may_move);
                    moves.push((target, staged, true));
                }
                _ => unreachable!("both sides have one form"),
            }
        }
        for (target, source, is_staged) in moves {
            self.exchange(self.slots[&target], self.slots[&source]);
            if is_staged {
                self.release(source);
            }
        }
        scalars.into_iter().for_each(|(symbol, value)| self.set(symbol, value));
    }
}

fn bytes(tensor: Tensor) -> Expr {
    tensor.count() * tensor.storage().bytes() as i64
}
