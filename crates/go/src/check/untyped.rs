//! How untyped values get their types.
//!
//! An untyped expression is recorded as such, and its final type is pushed down through it once its use is known.

use aloop_go_syntax::{Kind, Node, Token};

use super::Checker;
use super::operand::{Mode, Operand};
use crate::constant::Value;
use crate::facts::Fact;
use crate::types::{Basic, Type};

/// Why an untyped value cannot take a type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unfit {
    Kind,
    Truncated,
    Overflows,
}

impl Unfit {
    pub fn note(self) -> &'static str {
        match self {
            Self::Kind => "",
            Self::Truncated => " (truncated)",
            Self::Overflows => " (overflows)",
        }
    }
}

impl Checker<'_> {
    /// The constant as the type holds it. For a type parameter it must fit each type, and stays as it is.
    pub(super) fn represent(&self, value: &Value, ty: Type) -> Result<Value, Unfit> {
        let represent = |ty: Type| {
            let basic = self.store.underlying(ty).basic().ok_or(Unfit::Kind)?;
            value.represented_as(basic).ok_or_else(|| match value {
                _ if !basic.is(Basic::NUMERIC) || matches!(value, Value::Bool(_) | Value::String(_)) => Unfit::Kind,
                _ if value.to_real().is_none() && !basic.is(Basic::COMPLEX) => Unfit::Truncated,
                _ if value.to_integer().is_none() && basic.is(Basic::INTEGER) => Unfit::Truncated,
                _ => Unfit::Overflows,
            })
        };
        if ty.basic().is_some() || !self.store.is_param(ty) {
            return represent(ty);
        }
        let mut why = Unfit::Kind;
        let fits = self.store.each_specific(ty, |specific| represent(specific).map_err(|unfit| why = unfit).is_ok());
        if fits { Ok(value.clone()) } else { Err(why) }
    }

    /// Converts an untyped operand implicitly. For an interface it takes its default type.
    pub(super) fn give_type(&mut self, x: &mut Operand, target: Type) -> Result<(), Unfit> {
        let store = self.store;
        let ty = match x.ty {
            _ if !x.ty.is_untyped() || x.ty == target => return Ok(()),
            _ if target.is_untyped() => x.ty.wider_untyped(target).ok_or(Unfit::Kind)?,
            Type::UNTYPED_NIL => Some(target).filter(|&ty| store.has_nil(ty)).ok_or(Unfit::Kind)?,
            _ if target.basic().is_none() && store.is_interface(target) => x.ty.defaulted(),
            _ => target,
        };
        if let Mode::Constant(value) = &mut x.mode {
            *value = self.represent(value, ty)?;
            self.facts().set_constant(x.node, value.clone());
            self.facts().set_type(x.node, ty);
        } else {
            let class = if x.ty == Type::UNTYPED_BOOL { Basic::BOOLEAN } else { Basic::NUMERIC };
            if !x.is_nil() && !store.is_all(ty, class) {
                return Err(Unfit::Kind);
            }
            if x.mode != Mode::Part && !ty.is_untyped() {
                self.settle(x.node, ty);
            }
        }
        x.ty = ty;
        Ok(())
    }

    /// Like [`Self::give_type`], and reports a failure.
    pub(super) fn convert_untyped(&mut self, x: &mut Operand, target: Type) -> Option<()> {
        let Err(unfit) = self.give_type(x, target) else { return Some(()) };
        self.reject("cannot use ", x, &format!(" as {} value{}", self.show(target), unfit.note()))
    }

    /// Gives an operand its default type, where nothing else decides.
    pub(super) fn give_default_type(&mut self, x: &mut Operand, context: &str) -> Option<()> {
        if x.is_nil() {
            return self.fail(x.node, format!("use of untyped nil in {context}"));
        }
        self.assign(x, x.ty.defaulted(), context)
    }

    /// Pushes the final type into an untyped expression that is not constant as a whole.
    pub(super) fn settle(&mut self, node: Node, ty: Type) {
        let facts = self.facts();
        if !facts.type_of(node).is_untyped() {
            return;
        }
        if let Fact::Constant(index) = facts.facts[node.index()] {
            let mut x =
                Operand::new(node, facts.type_of(node), Mode::Constant(facts.constants[index as usize].clone()));
            self.convert_untyped(&mut x, ty);
            return;
        }
        facts.set_type(node, ty);
        match self.tree.kind(node) {
            Kind::Paren(inner) | Kind::Unary { operand: inner, .. } => self.settle(inner, ty),
            Kind::Binary { op, .. } if op.is_comparison() => {}
            Kind::Binary { op: Token::Shl | Token::Shr, left, .. } if self.store.is_all(ty, Basic::INTEGER) => {
                self.settle(left, ty)
            }
            Kind::Binary { op: Token::Shl | Token::Shr, left, .. } => {
                let (text, ty) = (self.text(left), self.show(ty));
                self.error(left, format!("invalid operation: shifted operand {text} (type {ty}) must be integer"));
            }
            Kind::Binary { left, right, .. } => [left, right].into_iter().for_each(|side| self.settle(side, ty)),
            _ => {}
        }
    }
}
