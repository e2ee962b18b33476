//! Assignments and declarations of variables.

use aloop_go::types::{Type, TypeKind};
use aloop_go::{Flags, Meaning};
use aloop_go_syntax::{Kind, Name, Node, Token};

use super::places::{At, Place};
use super::{Body, Operand};

/// The left side of an assignment, with its operands evaluated.
enum Destination {
    New(aloop_go::Object),
    Place(Place),
}

impl Body<'_, '_> {
    fn destination(&mut self, node: Node) -> Destination {
        match self.source.declared(node).filter(|_| self.source.tree.name(node) != Name::BLANK) {
            Some(object) => Destination::New(object),
            None => Destination::Place(self.place(node)),
        }
    }

    /// The blank identifier takes any type.
    fn type_at(&self, destination: &Destination) -> Option<Type> {
        match destination {
            Destination::New(object) => Some(self.source.type_of(*object)),
            Destination::Place(Place { at: At::Blank, .. }) => None,
            Destination::Place(place) => Some(place.ty),
        }
    }

    fn put(&mut self, destination: Destination, value: Operand) {
        match destination {
            Destination::New(object) => self.declare(object, Some(value)),
            Destination::Place(place) => self.write(place, value),
        }
    }

    pub(super) fn assign(&mut self, left: &[Node], right: &[Node], at: u32) {
        self.prepare_all(left);
        self.prepare_all(right);
        if let (&[name], &[value]) = (left, right)
            && let (Some(object), Meaning::Closure(captured)) = (self.source.declared(name), self.source.meaning(value))
            && self.source.type_of(object) == self.source.ty(value)
            && ![Flags::REASSIGNED, Flags::ADDRESSED].iter().any(|&flag| self.store.has_flag(object, flag))
        {
            let (closure, code) = self.function_literal(value, captured);
            self.known_literals.insert(object, code);
            return self.declare(object, Some(closure));
        }
        let destinations = self.destinations(left);
        if left.len() != right.len() {
            let values = self.values(right[0]);
            self.locate(at);
            return self.put_all(destinations, values);
        }
        if let ([Destination::Place(place @ Place { at: At::Memory(..), .. })], &[value]) = (&destinations[..], right)
            && matches!(self.source.tree.kind(value), Kind::Composite { elements, .. } if elements.is_empty())
            && matches!(self.store.under(place.ty), TypeKind::Array { .. } | TypeKind::Struct(_))
        {
            self.locate(at);
            let (ty, address) = (place.ty, self.address(place.clone()));
            return self.clear(ty, address, 0);
        }
        let value = |(destination, &node): (&Destination, &Node)| {
            let value = match self.type_at(destination) {
                Some(ty) => self.value_as(node, ty),
                None => self.value(node),
            };
            if left.len() > 1 { self.own(value) } else { value }
        };
        let values: Vec<_> = destinations.iter().zip(right).map(value).collect();
        self.locate(at);
        destinations.into_iter().zip(values).for_each(|(destination, value)| self.put(destination, value));
    }

    fn destinations(&mut self, left: &[Node]) -> Vec<Destination> {
        let destination = |&node: &Node| match self.destination(node) {
            Destination::Place(Place { at: At::Entry(entry), ty, .. }) if left.len() > 1 => {
                Destination::Place(Place::new(ty, At::Entry(Box::new(entry.map(|part| self.own(part))))))
            }
            other => other,
        };
        left.iter().map(destination).collect()
    }

    fn put_all(&mut self, destinations: Vec<Destination>, values: Vec<Operand>) {
        let count = destinations.len();
        let values: Vec<_> = values.into_iter().map(|value| if count > 1 { self.own(value) } else { value }).collect();
        for (destination, value) in destinations.into_iter().zip(values) {
            if let Some(ty) = self.type_at(&destination) {
                let value = self.assigned(value, ty);
                self.put(destination, value);
            }
        }
    }

    /// Values past the last destination are dropped.
    pub(super) fn assign_values(&mut self, left: &[Node], values: Vec<Operand>) {
        self.prepare_all(left);
        let destinations = self.destinations(left);
        self.put_all(destinations, values);
    }

    /// `target op= value`. Without a value, it is one.
    pub(super) fn update(&mut self, op: Token, target: Node, value: Option<Node>, at: u32) {
        self.prepare(target);
        value.into_iter().for_each(|value| self.prepare(value));
        let mut place = self.place(target);
        let right = match value {
            Some(value) => self.right_operand(op, value),
            None => self.constant(&aloop_go::constant::Value::Int(1), place.ty),
        };
        self.locate(at);
        // An operation that may panic must not leave a new entry behind.
        if let (At::Entry(entry), false) = (&place.at, matches!(op, Token::Div | Token::Rem | Token::Shl | Token::Shr))
        {
            place = Place::memory(place.ty, self.insert(&entry[0], &entry[1]));
        }
        self.settle(&mut place);
        let left = self.read(place.clone());
        let result = self.arithmetic(op, &left, &right);
        self.write(place, result);
    }

    pub(super) fn variable_spec(&mut self, spec: Node) {
        let tree = self.source.tree;
        let Kind::ValueSpec { names, values, .. } = tree.kind(spec) else { unreachable!("it declares variables") };
        self.locate_at(spec);
        if !values.is_empty() {
            return self.assign(tree.list(names), tree.list(values), tree.start(spec));
        }
        for &name in tree.list(names) {
            if let Destination::New(object) = self.destination(name) {
                self.declare(object, None);
            }
        }
    }
}
