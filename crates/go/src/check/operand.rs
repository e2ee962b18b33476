//! What an expression turned out to be.

use aloop_go_syntax::Node;

use super::Checker;
use crate::constant::Value;
use crate::facts::Builtin;
use crate::object::Object;
use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mode {
    Builtin(Builtin),
    Type,
    /// A generic function that still lacks type arguments, with the tuple of those that it has.
    Generic(Object, Type),
    Constant(Value),
    /// It is addressable.
    Variable,
    MapElement,
    /// A receive or an assertion.
    CommaOk,
    /// Any other value. For a call it may be a tuple, of none or several.
    Value,
    /// One of the values of an expression that has several.
    Part,
}

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub node: Node,
    pub ty: Type,
    pub mode: Mode,
}

impl Operand {
    pub fn new(node: Node, ty: Type, mode: Mode) -> Self {
        Self { node, ty, mode }
    }

    pub fn value(node: Node, ty: Type) -> Self {
        Self::new(node, ty, Mode::Value)
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Mode::Constant(value) = &self.mode { Some(value) } else { None }
    }

    pub fn is_nil(&self) -> bool {
        self.ty == Type::UNTYPED_NIL
    }
}

impl Checker<'_> {
    /// As in `x (variable of type int)`.
    pub(super) fn describe(&self, x: &Operand) -> String {
        let (text, ty) = (self.text(x.node), self.show(x.ty));
        let what = match &x.mode {
            _ if x.is_nil() => return "nil".into(),
            Mode::Builtin(_) => "built-in function".into(),
            Mode::Type => "type".into(),
            Mode::Generic(..) => "generic function".into(),
            Mode::Constant(value) => {
                let shown = Some(format!(" {value}")).filter(|shown| shown[1..] != text).unwrap_or_default();
                if x.ty.is_untyped() {
                    format!("{ty} constant{shown}")
                } else {
                    format!("constant{shown} of type {ty}")
                }
            }
            Mode::Variable => format!("variable of type {ty}"),
            Mode::MapElement => format!("map element of type {ty}"),
            _ if x.ty == Type::UNIT => "no value".into(),
            _ if x.ty.is_untyped() => format!("{ty} value"),
            _ => format!("value of type {ty}"),
        };
        format!("{text} ({what})")
    }

    /// Reports the operand between two pieces of text.
    #[cold]
    pub(super) fn reject<T>(&mut self, before: &str, x: &Operand, after: &str) -> Option<T> {
        self.fail(x.node, format!("{before}{}{after}", self.describe(x)))
    }
}
