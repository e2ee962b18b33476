//! Indices, slicing and appending.

use aloop_go::Builtin;
use aloop_go::types::{Basic, Type, TypeKind};
use aloop_go_syntax::{Kind, Node};
use aloop_ir::{Op, Value};

use super::{Body, Operand};
use crate::source::element_of;
use crate::world::Note;

/// An i64, and how a message shows it.
#[derive(Clone, Copy)]
pub(super) struct Index {
    pub value: Value,
    is_signed: bool,
}

impl Body<'_, '_> {
    pub(super) fn index(&mut self, node: Node) -> Index {
        if let Some(known) = self.source.constant(node).and_then(|it| it.to_integer()?.to_i128()) {
            return Index { value: self.int(known as i64), is_signed: true };
        }
        let operand = self.value(node);
        Index { value: self.widen(&operand), is_signed: self.world.is(operand.ty, Basic::SIGNED) }
    }

    fn surely(&self, holds: fn(&u64, &u64) -> bool, x: Value, y: Value) -> bool {
        self.trusts_itself() || self.known(x).zip(self.known(y)).is_some_and(|(x, y)| holds(&(x as u64), &(y as u64)))
    }

    pub(super) fn check_index(&mut self, index: Index, len: Value) {
        if !self.surely(u64::lt, index.value, len) {
            let is_within = self.op(Op::LtU, index.value, len);
            self.check(
                is_within,
                if index.is_signed { "panicIndex" } else { "panicUnsignedIndex" },
                &[index.value, len],
            );
        }
    }

    /// `message` names a constant of the runtime.
    fn check_bound(&mut self, bound: Option<Index>, limit: Value, message: &str) -> Option<Value> {
        let bound = bound?;
        if self.known(bound.value) != Some(0) && !self.surely(u64::le, bound.value, limit) {
            let code = self.int(2 * self.world.runtime_constant(message) as i64 + i64::from(bound.is_signed));
            let is_within = self.op(Op::LeU, bound.value, limit);
            self.check(is_within, "panicBounds", &[bound.value, limit, code]);
        }
        Some(bound.value)
    }

    pub(super) fn slice(&mut self, node: Node, base: Node, bounds: Node) -> Operand {
        let Kind::Bounds { low, high, max } = self.source.tree.kind(bounds) else { unreachable!("they are bounds") };
        [Some(base), low, high, max].into_iter().flatten().for_each(|part| self.prepare(part));
        let (ty, whole) = (self.source.ty(node), self.place(base));
        let whole = self.through_pointer(whole);
        let [low, high, max] = [low, high, max].map(|bound| bound.map(|bound| self.index(bound)));
        self.locate(self.source.token_after(base));
        let (pointer, len, cap) = match *self.store.under(whole.ty) {
            TypeKind::Array { len, .. } => (self.address(whole), self.int(len as i64), None),
            _ => {
                let whole = self.read(whole);
                (whole.first(), whole.values()[1], whole.values().get(2).copied())
            }
        };
        let messages = match (max.is_some(), cap.is_some()) {
            (true, has_cap) => {
                [if has_cap { "maxAboveCap" } else { "maxAboveLen" }, "highAboveMax", "lowAboveHighOfThree"]
            }
            (false, has_cap) => ["", if has_cap { "highAboveCap" } else { "highAboveLen" }, "lowAboveHigh"],
        };
        let cap = cap.unwrap_or(len);
        let max = self.check_bound(max, cap, messages[0]).unwrap_or(cap);
        let high = self.check_bound(high, max, messages[1]).unwrap_or(len);
        let is_string = self.world.is(ty, Basic::STRING);
        let parts = match self.check_bound(low, high, messages[2]).filter(|&low| self.known(low) != Some(0)) {
            None => [pointer, high, max],
            Some(low) => {
                let [len, cap] = [high, max].map(|end| self.op(Op::Sub, end, low));
                // A pointer past the end would keep the next object alive.
                let (distance, zero) = (self.scaled(low, element_of(self.store, ty)), self.int(0));
                let has_room = self.op_with(Op::Ne, if is_string { len } else { cap }, 0);
                let distance = self.builder.select(has_room, distance, zero);
                [self.offset(pointer, distance), len, cap]
            }
        };
        Operand::new(ty, &parts[..if is_string { 2 } else { 3 }])
    }

    /// A slice that is longer by some elements, and the address of the first of them.
    fn extend(&mut self, slice: &Operand, count: Value) -> (Operand, Value) {
        let ([pointer, len, cap], element) = (slice.parts(), element_of(self.store, slice.ty));
        let new_len = self.op(Op::Add, len, count);
        let is_full = self.op(Op::LtU, cap, new_len);
        let [pointer, cap] = self.choose((is_full, true), [pointer, cap], |body| {
            if body.world.shapes.of(element).has_pointers() {
                body.mark(Note::Leak(1), &[pointer]);
            }
            let layout = body.layout(element);
            let grown = body.runtime("growSlice", &[pointer, len, cap, new_len, layout]);
            [grown[0], grown[1]]
        });
        let used = self.scaled(len, element);
        (Operand::new(slice.ty, &[pointer, new_len, cap]), self.offset(pointer, used))
    }

    pub(super) fn append(&mut self, slice: &Operand, elements: Vec<Operand>) -> Operand {
        if elements.is_empty() {
            return slice.clone();
        }
        let (count, size) = (elements.len(), self.size_of(element_of(self.store, slice.ty)));
        let elements: Vec<_> = elements.into_iter().map(|it| if count > 1 { self.own(it) } else { it }).collect();
        let count = self.int(count as i64);
        let (longer, end) = self.extend(slice, count);
        (0..).zip(&elements).for_each(|(index, element)| self.store(end, index * size, element));
        longer
    }

    /// The `s` and `n` of `append(s, make([]T, n)...)`, which needs no second array.
    pub(super) fn extension(&self, node: Node) -> Option<(Node, Node)> {
        let (source, tree) = (self.source, self.source.tree);
        let operands = |node: Node, wanted: Builtin| match tree.kind(tree.unparen(node)) {
            Kind::Call { callee, args, spread, .. }
                if source.builtin(callee) == Some(wanted) && spread == (wanted == Builtin::Append) =>
            {
                <[Node; 2]>::try_from(tree.list(args)).ok()
            }
            _ => None,
        };
        let [slice, more] = operands(node, Builtin::Append)?;
        Some((slice, operands(more, Builtin::Make)?[1]))
    }

    pub(super) fn append_zeros(&mut self, node: Node, slice: Node, count: Node) -> Operand {
        self.prepare_all(&[slice, count]);
        let (slice, count, zero) = (self.value_as(slice, self.source.ty(node)), self.index(count).value, self.int(0));
        self.locate_at(node);
        let is_valid = self.op(Op::LeS, zero, count);
        self.check(is_valid, "panicMakeSlice", &[count]);
        let ((longer, end), bytes) = (self.extend(&slice, count), self.scaled(count, element_of(self.store, slice.ty)));
        self.runtime("memclr", &[end, bytes]);
        longer
    }

    /// `more` is a slice or a string.
    pub(super) fn append_all(&mut self, slice: &Operand, more: &Operand) -> Operand {
        let ([from, count], element) = (more.parts(), element_of(self.store, slice.ty));
        let ((longer, end), bytes) = (self.extend(slice, count), self.scaled(count, element));
        self.copy_bytes(element, end, from, bytes);
        longer
    }

    pub(super) fn copy_slice(&mut self, to: &Operand, from: &Operand) -> Operand {
        let ([target, room], [source, len], element) = (to.parts(), from.parts(), element_of(self.store, to.ty));
        let is_shorter = self.op(Op::LtS, room, len);
        let count = self.builder.select(is_shorter, room, len);
        let bytes = self.scaled(count, element);
        self.copy_bytes(element, target, source, bytes);
        Operand::new(Type::INT, &[count])
    }
}
