//! Unary and binary operators.

use aloop_go_syntax::{Direction, Kind, Node, Token};

use super::Checker;
use super::operand::{Mode, Operand};
use super::untyped::Unfit;
use crate::constant::Value;
use crate::object::Flags;
use crate::types::{Basic, Type, TypeKind};

/// Enough to write the smallest float64 as a quotient of integers.
const MAX_SHIFT: i128 = 1074;

/// The classes of basic type that an arithmetic or logical operator takes.
fn classes(op: Token) -> u8 {
    match op {
        Token::Add => Basic::NUMERIC | Basic::STRING,
        Token::Sub | Token::Mul | Token::Div => Basic::NUMERIC,
        Token::AndAnd | Token::OrOr | Token::Not => Basic::BOOLEAN,
        _ => Basic::INTEGER,
    }
}

impl Checker<'_> {
    pub(super) fn unary(&mut self, node: Node, op: Token, operand: Node) -> Option<Operand> {
        let store = self.store;
        let x = self.any(operand)?;
        if op == Token::Mul && x.mode == Mode::Type {
            self.defer(operand, super::deferred::Check::ValueType(x.ty));
            return Some(Operand::new(node, store.pointer(x.ty), Mode::Type));
        }
        let x = self.single(x, None)?;
        match op {
            Token::Mul => match store.core_kind(x.ty) {
                TypeKind::Pointer(to) => Some(Operand::new(node, *to, Mode::Variable)),
                _ => self.reject("invalid operation: cannot indirect ", &x, ""),
            },
            Token::And => {
                if x.mode != Mode::Variable
                    && !matches!(self.tree.kind(self.tree.unparen(operand)), Kind::Composite { .. })
                {
                    return self.reject("invalid operation: cannot take address of ", &x, "");
                }
                self.mark_variable(operand, Flags::ADDRESSED);
                Some(Operand::value(node, store.pointer(x.ty)))
            }
            Token::Arrow => {
                self.place.has_effects = true;
                Some(Operand::new(node, self.channel_element(&x, Direction::Receive)?, Mode::CommaOk))
            }
            Token::Tilde => {
                self.fail(node, "cannot use ~ outside of an interface or a constraint (use ^ for complement)")
            }
            _ if !store.is_all(x.ty, classes(op) & !Basic::STRING) => {
                self.reject(&format!("invalid operation: operator {op} not defined on "), &x, "")
            }
            _ => {
                let Some(value) = x.constant() else { return Some(Operand::value(node, x.ty)) };
                let bits =
                    store.underlying(x.ty).basic().filter(|basic| basic.is(Basic::UNSIGNED)).and_then(Basic::bits);
                let value = match (op, bits) {
                    (Token::Not, _) => Value::Bool(*value == Value::Bool(false)),
                    (Token::Xor, None) => value.binary(op, &Value::Int(-1))?,
                    (Token::Xor, Some(bits)) => {
                        value.binary(op, &num_bigint::BigInt::from(u64::MAX >> (64 - bits)).into())?
                    }
                    _ => Value::Int(0).binary(op, value)?,
                };
                self.constant_result(node, self.tree.start(node), x.ty, value)
            }
        }
    }

    /// The element type of a channel that allows this use.
    pub(super) fn channel_element(&mut self, x: &Operand, used: Direction) -> Option<Type> {
        let mut common = None;
        let fits = self.store.each_under(x.ty, |kind| match *kind {
            TypeKind::Chan { direction, element } => {
                (direction == used || direction == Direction::Both) && *common.get_or_insert(element) == element
            }
            _ => false,
        });
        let action = if used == Direction::Send { "send to" } else { "receive from" };
        if fits { common } else { self.reject(&format!("invalid operation: cannot {action} "), x, "") }
    }

    /// A constant that an operation gave, if its type can hold it.
    pub(super) fn constant_result(&mut self, node: Node, at: u32, ty: Type, value: Value) -> Option<Operand> {
        let message = match self.represent(&value, ty) {
            _ if value.overflows() => format!("constant {} is too large", self.text(node)),
            Ok(value) => return Some(Operand::new(node, ty, Mode::Constant(value))),
            Err(_) => format!("constant {value} overflows {}", self.show(ty)),
        };
        self.error_at(at, message);
        None
    }

    /// The operator comes with its offset.
    pub(super) fn binary(&mut self, node: Node, left: Node, op: (Token, u32), right: Node) -> Option<Operand> {
        let (x, y) = (self.value(left), self.value(right));
        self.operate(node, x?, op, y?)
    }

    pub(super) fn operate(
        &mut self,
        node: Node,
        mut x: Operand,
        (op, at): (Token, u32),
        mut y: Operand,
    ) -> Option<Operand> {
        if matches!(op, Token::Shl | Token::Shr) {
            return self.shift(node, x, (op, at), y);
        }
        if op.is_comparison() {
            return self.compare(node, x, op, y);
        }
        self.match_types(&mut x, &mut y)?;
        if x.ty != y.ty {
            return self.mismatch(at, &x, &y);
        }
        if !self.store.is_all(x.ty, classes(op)) {
            return self.reject(&format!("invalid operation: operator {op} not defined on "), &x, "");
        }
        let divides_exactly = x.constant().is_some() || self.store.is_all(x.ty, Basic::INTEGER);
        let by_zero =
            matches!(op, Token::Div | Token::Rem) && divides_exactly && y.constant().is_some_and(Value::is_zero);
        match (x.constant(), y.constant()) {
            (Some(left), Some(right)) if let Some(value) = left.binary(op, right) => {
                self.constant_result(node, at, x.ty, value)
            }
            (None, _) | (_, None) if !by_zero => Some(Operand::value(node, x.ty)),
            _ => self.fail(y.node, "invalid operation: division by zero"),
        }
    }

    #[cold]
    fn mismatch<T>(&mut self, at: u32, x: &Operand, y: &Operand) -> Option<T> {
        let (left, right) = (self.describe(x), self.describe(y));
        self.error_at(at, format!("invalid operation: mismatched types of {left} and {right}"));
        None
    }

    /// Gives an untyped operand the type of the other. One of the wrong kind is left for the caller to report.
    pub(super) fn match_types(&mut self, x: &mut Operand, y: &mut Operand) -> Option<()> {
        let mut adopt = |operand: &mut Operand, target| match self.give_type(operand, target) {
            Ok(()) | Err(Unfit::Kind) => Some(()),
            Err(_) => self.convert_untyped(operand, target),
        };
        adopt(x, y.ty)?;
        adopt(y, x.ty)
    }

    pub(super) fn compare(&mut self, node: Node, mut x: Operand, op: Token, mut y: Operand) -> Option<Operand> {
        let (store, with_nil) = (self.store, x.is_nil() != y.is_nil());
        self.match_types(&mut x, &mut y)?;
        if x.ty != y.ty {
            match x.ty.is_untyped() || y.ty.is_untyped() {
                false if self.is_assignable(x.ty, y.ty) => self.note_conversion(&x, y.ty),
                false if self.is_assignable(y.ty, x.ty) => self.note_conversion(&y, x.ty),
                _ => return self.mismatch(self.tree.start(y.node), &x, &y),
            }
        }
        for operand in [&x, &y] {
            let is_defined = match op {
                Token::Eq | Token::Ne => with_nil || store.is_comparable(operand.ty),
                _ => store.is_all(operand.ty, Basic::ORDERED),
            };
            if !is_defined {
                return self.reject(&format!("invalid operation: operator {op} not defined on "), operand, "");
            }
        }
        let (Some(left), Some(right)) = (x.constant(), y.constant()) else {
            if x.ty.is_untyped() {
                [x.node, y.node].into_iter().for_each(|side| self.settle(side, x.ty.defaulted()));
            }
            return Some(Operand::value(node, Type::UNTYPED_BOOL));
        };
        let order = left.compare(right);
        let holds = match op {
            Token::Eq => order.is_eq(),
            Token::Ne => order.is_ne(),
            Token::Lt => order.is_lt(),
            Token::Le => order.is_le(),
            Token::Gt => order.is_gt(),
            _ => order.is_ge(),
        };
        Some(Operand::new(node, Type::UNTYPED_BOOL, Mode::Constant(Value::Bool(holds))))
    }

    fn shift(&mut self, node: Node, x: Operand, (op, at): (Token, u32), mut y: Operand) -> Option<Operand> {
        let (store, shifted) = (self.store, x.constant().and_then(Value::to_integer));
        let is_integer = store.is_all(x.ty, Basic::INTEGER);
        if !(is_integer || x.ty.is_untyped() && shifted.is_some()) {
            return self.reject("invalid operation: shifted operand ", &x, " must be integer");
        }
        let count = y.constant().and_then(Value::to_i128);
        if count.is_some_and(i128::is_negative) {
            return self.reject("invalid operation: negative shift count ", &y, "");
        }
        if y.ty.is_untyped() {
            self.convert_untyped(&mut y, Type::UINT)?;
        } else if count.is_none() && !store.is_all(y.ty, Basic::INTEGER) {
            return self.reject("invalid operation: shift count ", &y, " must be integer");
        } else if count.is_none() && !store.is_all(y.ty, Basic::UNSIGNED) {
            self.require_version(y.node, 13, "a signed shift count");
        }
        match (shifted, count) {
            (Some(_), Some(count)) if count > MAX_SHIFT => self.reject("invalid shift count ", &y, ""),
            (Some(value), Some(count)) => self.constant_result(
                node,
                at,
                if is_integer { x.ty } else { Type::UNTYPED_INT },
                value.shift(op, count as u32)?,
            ),
            _ => Some(Operand::value(node, x.ty)),
        }
    }
}
