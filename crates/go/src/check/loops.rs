//! `for` statements.

use aloop_go_syntax::{Direction, Kind, Node, Token};

use super::Checker;
use super::operand::{Mode, Operand};
use super::type_expressions::Types;
use crate::facts::{Fact, Over};
use crate::object::ObjectKind;
use crate::types::{Basic, Type, TypeKind};

impl Checker<'_> {
    pub(super) fn loop_statement(&mut self, node: Node) -> bool {
        match self.tree.kind(node) {
            Kind::For { header, body } => {
                let [init, condition, post] = self.tree.header(header);
                self.simple_statement(init);
                self.condition(condition, Token::For);
                self.simple_statement(post);
                self.block(body);
                condition.is_none()
            }
            Kind::Range { variables, define, over, body } => {
                self.range_clause(node, self.tree.list(variables), define, over);
                self.block(body);
                false
            }
            _ => false,
        }
    }

    fn range_clause(&mut self, node: Node, variables: &[Node], define: bool, over: Node) {
        let store = self.store;
        let mut targets: smallvec::SmallVec<[_; 2]> =
            variables.iter().map(|&node| if define { None } else { self.target(node) }).collect();
        let yielded = self.value(over).and_then(|mut x| {
            // An untyped count takes the type of the variable that it is assigned to.
            let is_count = x.ty.is_untyped() && store.is(x.ty, Basic::INTEGER);
            match targets.first().copied().flatten().filter(|_| is_count) {
                Some(ty) => self.assign(&mut x, ty, "range clause")?,
                None => self.give_default_type(&mut x, "range clause")?,
            }
            let (kind, types) = self.yielded(&x)?;
            if let Some(&extra) = variables.get(types.len()) {
                let message = format!(
                    "range over {} permits only {}",
                    self.describe(&x),
                    super::counted(types.len(), "variable")
                );
                self.error(extra, message);
            }
            self.facts().set(node, Fact::Range(kind));
            self.facts().set_type(node, store.tuple(&types));
            Some(types)
        });
        let yielded = yielded.unwrap_or_default();
        for (index, (&variable, target)) in variables.iter().zip(&mut targets).enumerate() {
            let ty = yielded.get(index).copied();
            if !define {
                ty.and_then(|ty| self.assign_to(Operand::new(variable, ty, Mode::Part), target, "range clause"));
            } else if self.tree.is_ident(variable) {
                let object = self.new_object(variable, ObjectKind::Local, ty.unwrap_or(Type::INVALID));
                self.bind(variable, object, ty.is_some());
            } else {
                self.error(variable, format!("non-name {} on left side of :=", self.text(variable)));
            }
        }
        if define && variables.iter().all(|&node| self.tree.kind(node) == Kind::Ident(aloop_go_syntax::Name::BLANK)) {
            self.error(variables[0], "no new variables on left side of :=");
        } else if !define {
            let assigned =
                yielded.iter().enumerate().map(|(index, &ty)| targets.get(index).copied().flatten().unwrap_or(ty));
            self.note_conversions(node, &assigned.collect::<Types>());
        }
    }

    /// What ranging over the operand goes through, and the types of the values that it yields.
    fn yielded(&mut self, x: &Operand) -> Option<(Over, Types)> {
        let store = self.store;
        let found = |over, types: &[Type]| Some((over, Types::from_slice(types)));
        match *store.core_kind(x.ty) {
            TypeKind::Basic(basic) if basic.is(Basic::STRING) => found(Over::String, &[Type::INT, Type::INT32]),
            TypeKind::Basic(basic) if basic.is(Basic::INTEGER) => {
                self.require_version(x.node, 22, "range over an integer");
                found(Over::Integer, &[x.ty])
            }
            TypeKind::Array { element, .. } => found(Over::Array, &[Type::INT, element]),
            TypeKind::Pointer(to) if let TypeKind::Array { element, .. } = *store.under(to) => {
                found(Over::ArrayPointer, &[Type::INT, element])
            }
            TypeKind::Slice(element) => found(Over::Slice, &[Type::INT, element]),
            TypeKind::Map { key, value } => found(Over::Map, &[key, value]),
            TypeKind::Chan { .. } => found(Over::Channel, &[self.channel_element(x, Direction::Receive)?]),
            TypeKind::Func(iterator) => {
                self.require_version(x.node, 23, "range over a function");
                if let (&[callback], Type::UNIT) = (store.list(iterator.params), iterator.results)
                    && let TypeKind::Func(callback) = store.core_kind(callback)
                    && store.list(callback.params).len() <= 2
                    && store.list(callback.results) == [Type::BOOL]
                {
                    return found(Over::Function, store.list(callback.params));
                }
                self.reject("cannot range over ", x, ": it must be func(yield func(...) bool), with at most two values")
            }
            _ => self.reject("cannot range over ", x, ""),
        }
    }
}
