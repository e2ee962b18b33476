//! Sending, receiving and `select`.

use aloop_go::types::Type;
use aloop_go_syntax::{Kind, Node};
use aloop_ir::{Op, Value};

use super::{Body, Exit, Held, MEMORY, Operand};
use crate::source::{array_of, element_of};

/// A clause of `select`, with its operands evaluated.
struct Case {
    clause: Node,
    channel: Operand,
    /// The address of what is sent, or of room for what is received.
    element: Value,
    is_send: bool,
}

impl Body<'_, '_> {
    /// The channel, and the address of the value.
    fn outgoing(&mut self, channel: Node, value: Node) -> (Operand, Value) {
        self.prepare_all(&[channel, value]);
        let channel = self.value(channel);
        let value = self.value_as(value, element_of(self.store, channel.ty));
        let value = self.own(value);
        self.leak(&value);
        (channel, self.spill(&value))
    }

    fn received(&mut self, channel: &Operand, room: Value, is_open: Value) -> [Operand; 2] {
        let mut value = self.load(element_of(self.store, channel.ty), room, 0, MEMORY);
        match value.held {
            Held::Borrowed(address) => value.held = Held::Owned(address),
            _ => self.forget(value.ty, room),
        }
        [value, Operand::new(Type::BOOL, &[is_open])]
    }

    /// The wait may be long, so nothing that was there before must be kept alive meanwhile.
    fn room_for_element(&mut self, channel: &Operand) -> Value {
        let ty = element_of(self.store, channel.ty);
        let room = self.temporary(ty);
        self.forget(ty, room);
        room
    }

    pub(super) fn send(&mut self, node: Node, channel: Node, value: Node) {
        let (channel, element) = self.outgoing(channel, value);
        self.locate_at(node);
        self.runtime("chanSend", &[channel.first(), element]);
        self.forget(element_of(self.store, channel.ty), element);
    }

    pub(super) fn receive(&mut self, channel: &Operand) -> [Operand; 2] {
        let room = self.room_for_element(channel);
        let is_open = self.runtime("chanReceive", &[channel.first(), room])[0];
        self.received(channel, room, is_open)
    }

    fn case(&mut self, clause: Node, statement: Node) -> Case {
        let tree = self.source.tree;
        self.locate_at(statement);
        let receive = match tree.kind(statement) {
            Kind::Send { channel, value } => {
                let (channel, element) = self.outgoing(channel, value);
                return Case { clause, channel, element, is_send: true };
            }
            Kind::Assign { right, .. } | Kind::Define { right, .. } => tree.list(right)[0],
            _ => statement,
        };
        let Kind::Unary { operand, .. } = tree.kind(tree.unparen(receive)) else { unreachable!("it receives") };
        let channel = self.evaluate(operand);
        Case { clause, element: self.room_for_element(&channel), channel, is_send: false }
    }

    pub(super) fn select(&mut self, node: Node, body: Node) {
        let (tree, [done]) = (self.source.tree, self.blocks());
        let default = tree.items(body).iter().copied().find(|&clause| tree.clause(clause).0.is_empty());
        let statements = tree.items(body).iter().filter_map(|&clause| Some((clause, *tree.clause(clause).0.first()?)));
        let cases: Vec<_> = statements.map(|(clause, statement)| self.case(clause, statement)).collect();
        let ty = self.world.runtime_type("selectCase");
        let (list, size) = (self.temporary(array_of(self.store, ty, cases.len() as u64)), self.size_of(ty));
        for (index, case) in (0..).zip(&cases) {
            let fields = [case.channel.first(), case.element, self.flag(case.is_send)];
            for ((name, op), value) in
                [("channel", Op::Store), ("element", Op::Store), ("isSend", Op::Store8)].into_iter().zip(fields)
            {
                let offset = index * size as i32 + self.world.runtime_offset("selectCase", name);
                self.builder.store(op, list, value, offset, MEMORY);
            }
        }
        self.locate_at(node);
        let (count, blocks) = (self.int(cases.len() as i64), self.flag(default.is_none()));
        let chosen = self.runtime("chanSelect", &[list, count, count, blocks]);
        self.exits.insert(Exit::Break(node), done);
        for case in cases.iter().filter(|case| case.is_send) {
            self.forget(element_of(self.store, case.channel.ty), case.element);
        }
        for index in 0..cases.len() as i32 {
            let (offset, null) =
                (index * size as i32 + self.world.runtime_offset("selectCase", "channel"), self.null());
            self.builder.store(Op::Store, list, null, offset, MEMORY);
        }
        for (index, case) in (0..).zip(cases) {
            let ([next], is_chosen) = (self.blocks(), self.op_with(Op::Eq, chosen[0], index));
            self.require(is_chosen, next);
            let (heading, statements) = tree.clause(case.clause);
            if let Kind::Assign { left, .. } | Kind::Define { left, .. } = tree.kind(heading[0]) {
                let values = self.received(&case.channel, case.element, chosen[1]);
                self.locate_at(heading[0]);
                self.assign_values(tree.list(left), values.into());
            }
            self.statements(statements);
            self.jump(done);
            self.enter(next);
        }
        match default {
            Some(clause) => self.statements(tree.clause(clause).1),
            None => self.unreachable(),
        }
        self.fall_into(done);
    }
}
