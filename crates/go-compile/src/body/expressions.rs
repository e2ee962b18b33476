//! Expressions, and the order of their evaluation.
//!
//! The specification lets variables be read before or after the calls beside them. Programs rely on gc's choice, as in
//! `return v, decode(&v)`, so calls and the like are evaluated first and the rest afterwards.

use aloop_go::constant::Value as Constant;
use aloop_go::types::{Basic, Type, TypeKind};
use aloop_go::{Builtin, Meaning};
use aloop_go_syntax::{Kind, Node, Token};
use aloop_ir::{Block, Edge, Type as Machine};

use super::places::{At, Place};
use super::{Body, Held, Operand};
use crate::world::{Purity, constant_bits};

impl Body<'_, '_> {
    /// Evaluates the parts of an expression that are ordered among themselves.
    pub(super) fn prepare(&mut self, node: Node) {
        let (source, tree) = (self.source, self.source.tree);
        match (source.meaning(node), tree.kind(node)) {
            (Meaning::Constant(_) | Meaning::Type | Meaning::Use(_) | Meaning::Instance(..), _) => {}
            (_, Kind::Call { callee, .. })
                if let Some(Builtin::Sizeof | Builtin::Alignof | Builtin::Offsetof) = source.builtin(callee) => {}
            (_, Kind::Call { callee, args, .. })
                if source.is_type(callee) && !self.copies(node, tree.list(args)[0]) =>
            {
                self.prepare_all(tree.list(args));
            }
            (_, Kind::Call { .. } | Kind::Slice { .. } | Kind::Unary { op: Token::Arrow, .. })
            | (_, Kind::Binary { op: Token::AndAnd | Token::OrOr, .. }) => {
                let values = self.ordered(node);
                self.prepared.insert(node, values);
            }
            (_, Kind::Binary { op, left, right, .. }) if op.is_comparison() => {
                let right = self.bytes_as_string(right).unwrap_or(right);
                let has_call = || tree.subtree(right).any(|it| matches!(tree.kind(it), Kind::Call { .. }));
                self.prepare_all(&[self.bytes_as_string(left).filter(|_| !has_call()).unwrap_or(left), right]);
            }
            (Meaning::Element(_), Kind::KeyValue { value, .. }) => self.prepare(value),
            (_, Kind::Binary { left, right, .. } | Kind::KeyValue { key: left, value: right }) => {
                self.prepare_all(&[left, right])
            }
            (_, Kind::Index { base, indices }) => {
                let index = tree.list(indices)[0];
                self.prepare_all(&[base, self.bytes_as_string(index).unwrap_or(index)]);
            }
            (_, Kind::Paren(inner) | Kind::Unary { operand: inner, .. }) => self.prepare(inner),
            (_, Kind::Selector { base, .. } | Kind::Assert { base, .. }) => self.prepare(base),
            (_, Kind::Composite { elements, .. }) => self.prepare_all(tree.list(elements)),
            _ => {}
        }
    }

    pub(super) fn prepare_all(&mut self, nodes: &[Node]) {
        nodes.iter().for_each(|&node| self.prepare(node));
    }

    /// Whether a conversion copies a slice's elements, which a later call may change.
    fn copies(&self, conversion: Node, operand: Node) -> bool {
        let [to, from] = [conversion, operand].map(|node| self.store.under(self.source.ty(node)));
        matches!((from, to), (TypeKind::Slice(_), TypeKind::Basic(_) | TypeKind::Array { .. }))
    }

    fn ordered(&mut self, node: Node) -> Vec<Operand> {
        match self.source.tree.kind(node) {
            _ if let Some((slice, count)) = self.extension(node) => vec![self.append_zeros(node, slice, count)],
            Kind::Call { callee, args, .. } => {
                self.prepare(callee);
                self.prepare_all(self.source.tree.list(args));
                self.call(node)
            }
            Kind::Slice { base, bounds } => vec![self.slice(node, base, bounds)],
            Kind::Unary { operand, .. } => {
                let channel = self.evaluate(operand);
                self.locate_at(node);
                self.receive(&channel).into()
            }
            _ => {
                let [yes, no, after] = self.blocks();
                self.condition(node, yes, no);
                for (block, holds) in [(yes, true), (no, false)] {
                    let value = self.flag(holds);
                    self.enter(block);
                    self.jump(Edge::new(after, &[value]));
                }
                self.enter(after);
                vec![Operand::new(self.source.ty(node), &[self.builder.func.add_param(after, Machine::I32)])]
            }
        }
    }

    /// Branches on an expression that was not prepared.
    pub(super) fn condition(&mut self, node: Node, yes: Block, no: Block) {
        match (self.source.constant(node), self.source.tree.kind(node)) {
            (Some(constant), _) => self.jump(if *constant == Constant::Bool(true) { yes } else { no }),
            (_, Kind::Paren(inner)) => self.condition(inner, yes, no),
            (_, Kind::Unary { op: Token::Not, operand }) => self.condition(operand, no, yes),
            (_, Kind::Binary { op: op @ (Token::AndAnd | Token::OrOr), left, right, .. }) => {
                let [next] = self.blocks();
                if op == Token::AndAnd {
                    self.condition(left, next, no)
                } else {
                    self.condition(left, yes, next)
                }
                if self.enter(next) {
                    self.condition(right, yes, no);
                }
            }
            _ => {
                let holds = self.evaluate(node).first();
                match self.known(holds) {
                    Some(known) => self.jump(if known != 0 { yes } else { no }),
                    None => self.branch(holds, yes, no),
                }
            }
        }
    }

    pub(super) fn evaluate(&mut self, node: Node) -> Operand {
        self.prepare(node);
        self.value(node)
    }

    /// All values of a prepared expression that has several.
    pub(super) fn values(&mut self, node: Node) -> Vec<Operand> {
        let (source, tree) = (self.source, self.source.tree);
        match (self.prepared.remove(&node), tree.kind(node)) {
            (Some(values), _) => values,
            (_, Kind::Paren(inner)) => self.values(inner),
            (_, Kind::Index { base, indices }) => self.map_element(base, tree.list(indices)[0]).into(),
            (_, Kind::Assert { base, ty: Some(ty) }) => {
                let operand = self.value(base);
                self.try_assertion(&operand, source.ty(ty)).into()
            }
            _ => unreachable!("no other expression has several values"),
        }
    }

    /// The value of a prepared expression, as it is assigned to a type.
    pub(super) fn value_as(&mut self, node: Node, to: Type) -> Operand {
        if self.source.is_nil(node) {
            return self.zero(to);
        }
        let is_literal =
            self.source.constant(node).is_some() || matches!(self.source.tree.kind(node), Kind::Composite { .. });
        if is_literal && self.store.is_interface(to) && self.world.purity(&self.source, node, to) == Purity::Constant {
            let (image, null) = (self.world.static_image(&self.source, node, to, "go:constant"), self.null());
            return self.read(Place::new(to, At::Fixed(null, 0, Some(image.into()))));
        }
        let operand = self.value(node);
        self.assigned(operand, to)
    }

    pub(super) fn value(&mut self, node: Node) -> Operand {
        if let Some(mut values) = self.prepared.remove(&node) {
            return values.swap_remove(0);
        }
        let (source, tree) = (self.source, self.source.tree);
        let ty = source.ty(node);
        if let Some((object, args)) = source.function(node) {
            let function = self.world.function(object, args);
            return self.function_value(ty, function);
        }
        match (source.meaning(node), tree.kind(node)) {
            (Meaning::Constant(constant), _) => self.constant(constant, ty),
            (Meaning::Nil, _) => self.zero(ty),
            (_, Kind::Paren(inner)) => self.value(inner),
            (Meaning::Closure(captured), _) => self.function_literal(node, captured).0,
            (_, Kind::Composite { .. }) => self.composite(node),
            (_, Kind::Call { .. }) => self.call(node).swap_remove(0),
            (_, Kind::Unary { op: Token::And, operand }) => {
                let operand = tree.unparen(operand);
                if let Kind::Composite { .. } = tree.kind(operand) {
                    return Operand::new(ty, &[self.new_composite(operand)]);
                }
                let place = self.place(operand);
                Operand::new(ty, &[self.address(place)])
            }
            (_, Kind::Unary { op, operand }) if op != Token::Mul => {
                let operand = self.value(operand);
                self.unary(op, operand).retyped(ty)
            }
            (_, Kind::Binary { op, left, right, at }) => self.binary_expression(ty, op, [left, right], at),
            (_, Kind::Assert { base, .. }) => {
                let operand = self.value(base);
                self.locate(tree.end(base));
                self.assertion(&operand, ty)
            }
            (Meaning::Selection(_), _) if source.is_method(node) => self.method_value(node),
            (_, Kind::Index { base, indices }) if matches!(self.store.under(source.ty(base)), TypeKind::Map { .. }) => {
                let [element, _] = self.map_element(base, tree.list(indices)[0]);
                element
            }
            (_, kind) => {
                let place = self.place(node);
                match kind {
                    Kind::Selector { member, .. } => self.locate_at(member),
                    Kind::Unary { .. } => self.locate_at(node),
                    _ => {}
                }
                self.read(place)
            }
        }
    }

    pub(super) fn function_value(&mut self, ty: Type, function: aloop_ir::Symbol) -> Operand {
        let closure = self.world.closure(function);
        Operand::new(ty, &[self.reference(closure)])
    }

    fn string(&mut self, ty: Type, text: &[u8]) -> Operand {
        if text.is_empty() {
            return self.zero(ty);
        }
        let symbol = self.world.bytes(text);
        Operand::new(ty, &[self.reference(symbol), self.int(text.len() as i64)])
    }

    pub(super) fn constant(&mut self, constant: &Constant, ty: Type) -> Operand {
        let basic = self.world.basic(ty).expect("constants are basic");
        match constant {
            Constant::String(text) => return self.string(ty, text.bytes()),
            _ if basic.is(Basic::STRING) => {
                let rune = constant.to_i128().and_then(|it| char::from_u32(it.try_into().ok()?));
                return self.string(ty, rune.unwrap_or(char::REPLACEMENT_CHARACTER).to_string().as_bytes());
            }
            _ => {}
        }
        let shape = self.world.shapes.of(ty);
        let leaves = shape.leaves().unwrap_or_default().iter().zip(constant_bits(constant, basic));
        let values =
            leaves.map(|(leaf, bits)| self.builder.func.constant(leaf.scalar.machine(), leaf.scalar.extend(bits)));
        Operand { ty, held: Held::Leaves(values.collect()) }
    }
}
