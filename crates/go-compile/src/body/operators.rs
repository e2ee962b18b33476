//! Arithmetic, and the joining of strings.

use aloop_go::constant::Value as Constant;
use aloop_go::types::{Basic, Type};
use aloop_go_syntax::{Kind, Node, Token};
use aloop_ir::{Op, Type as Machine, Value};

use super::{Body, Operand};
use crate::source::array_of;
use crate::world::Note;

impl Body<'_, '_> {
    /// Extends a narrow integer again, after an operation that may have changed its upper bits.
    pub(super) fn narrow(&mut self, ty: Type, value: Value) -> Value {
        match self.world.basic(ty) {
            Some(Basic::Uint8) => self.op_with(Op::And, value, 0xff),
            Some(Basic::Uint16) => self.op_with(Op::And, value, 0xffff),
            Some(Basic::Int8) => self.builder.unary(Op::Sext8, value),
            Some(Basic::Int16) => self.builder.unary(Op::Sext16, value),
            _ => value,
        }
    }

    /// Any integer as an i64.
    pub(super) fn widen(&mut self, operand: &Operand) -> Value {
        let (value, is_signed) = (operand.first(), self.world.is(operand.ty, Basic::SIGNED));
        match (self.machine(value), self.known(value)) {
            (Machine::I64, _) => value,
            (_, Some(known)) => self.int(if is_signed { known } else { (known as u32).into() }),
            _ => self.builder.convert(if is_signed { Op::Sext } else { Op::Zext }, Machine::I64, value),
        }
    }

    pub(super) fn unary(&mut self, op: Token, operand: Operand) -> Operand {
        let (ty, value) = (operand.ty, operand.first());
        let result = match op {
            Token::Add => return operand,
            Token::Not => self.op_with(Op::Eq, value, 0),
            Token::Xor => self.op_with(Op::Xor, value, -1),
            _ if self.world.is(ty, Basic::INTEGER) => {
                let zero = self.builder.func.zero(self.machine(value));
                self.op(Op::Sub, zero, value)
            }
            _ => {
                let parts: Vec<_> = operand.values().iter().map(|&part| self.builder.unary(Op::FNeg, part)).collect();
                return Operand::new(ty, &parts);
            }
        };
        Operand::new(ty, &[self.narrow(ty, result)])
    }

    pub(super) fn binary_expression(&mut self, ty: Type, op: Token, [left, right]: [Node; 2], at: u32) -> Operand {
        if op.is_comparison() {
            return Operand::new(ty, &[self.comparison(op, left, right, at)]);
        }
        if self.world.is(ty, Basic::STRING) {
            let (mut parts, mut pending) = (Vec::new(), vec![right, left]);
            while let Some(node) = pending.pop() {
                match (self.source.constant(node), self.source.tree.kind(self.source.tree.unparen(node))) {
                    (None, Kind::Binary { left, right, .. }) => pending.extend([right, left]),
                    _ => parts.push(self.value(node)),
                }
            }
            return self.concatenate(ty, &parts);
        }
        let (left, right) = (self.value(left), self.right_operand(op, right));
        self.locate(at);
        self.arithmetic(op, &left, &right)
    }

    /// A constant count of a shift may be of any size and kind.
    pub(super) fn right_operand(&mut self, op: Token, node: Node) -> Operand {
        match self
            .source
            .constant(node)
            .filter(|_| matches!(op, Token::Shl | Token::Shr))
            .and_then(Constant::to_integer)
        {
            Some(count) => {
                Operand::new(Type::UINT, &[self.int(count.to_i128().map_or(64, |count| count.min(64) as i64))])
            }
            None => self.value(node),
        }
    }

    /// Room for a short string, if what is made there does not outlive the function.
    pub(super) fn small_buffer(&mut self) -> Value {
        self.mark(Note::Buffer(self.world.runtime_type("smallBuffer")), &[])[0]
    }

    fn concatenate(&mut self, ty: Type, parts: &[Operand]) -> Operand {
        let buffer = self.small_buffer();
        if let [left, right] = parts {
            return Operand::new(ty, &self.runtime("concatTwo", &[&[buffer], left.values(), right.values()].concat()));
        }
        let list = self.temporary(array_of(self.store, Type::STRING, parts.len() as u64));
        (0..).zip(parts).for_each(|(index, part)| self.store(list, 16 * index, part));
        let count = self.int(parts.len() as i64);
        Operand::new(ty, &self.runtime("concatMany", &[buffer, list, count, count]))
    }

    pub(super) fn arithmetic(&mut self, op: Token, left: &Operand, right: &Operand) -> Operand {
        let ty = left.ty;
        if self.world.is(ty, Basic::STRING) {
            return self.concatenate(ty, &[left.clone(), right.clone()]);
        }
        if self.world.is(ty, Basic::COMPLEX) {
            return Operand::new(ty, &self.complex_arithmetic(op, left.parts(), right.parts()));
        }
        let (x, y, is_float) = (left.first(), right.first(), self.world.is(ty, Basic::FLOAT));
        let result = match op {
            Token::Add => self.op(if is_float { Op::FAdd } else { Op::Add }, x, y),
            Token::Sub => self.op(if is_float { Op::FSub } else { Op::Sub }, x, y),
            Token::Mul => self.op(if is_float { Op::FMul } else { Op::Mul }, x, y),
            Token::Div if is_float => self.op(Op::FDiv, x, y),
            Token::Div | Token::Rem => self.divide(op, ty, x, y),
            Token::Shl | Token::Shr => self.shift(op, left, right),
            Token::And => self.op(Op::And, x, y),
            Token::Or => self.op(Op::Or, x, y),
            Token::Xor => self.op(Op::Xor, x, y),
            _ => {
                let inverse = self.op_with(Op::Xor, y, -1);
                self.op(Op::And, x, inverse)
            }
        };
        let may_overflow = matches!(op, Token::Add | Token::Sub | Token::Mul | Token::Div | Token::Shl);
        Operand::new(ty, &[if may_overflow { self.narrow(ty, result) } else { result }])
    }

    fn divide(&mut self, op: Token, ty: Type, x: Value, y: Value) -> Value {
        if self.known(y).is_none_or(|divisor| divisor == 0) && !self.trusts_itself() {
            let is_valid = self.op_with(Op::Ne, y, 0);
            self.check(is_valid, "panicDivide", &[]);
        }
        match (op, self.world.is(ty, Basic::SIGNED)) {
            (Token::Rem, is_signed) => self.op(if is_signed { Op::RemS } else { Op::RemU }, x, y),
            (_, false) => self.op(Op::DivU, x, y),
            _ if self.known(y).is_some_and(|divisor| divisor != -1) => self.op(Op::DivS, x, y),
            // The least integer divided by -1 wraps round.
            _ => {
                let (is_plain, zero) = (self.op_with(Op::Ne, y, -1), self.builder.func.zero(self.machine(x)));
                let negated = self.op(Op::Sub, zero, x);
                self.choose((is_plain, false), [negated], |body| [body.op(Op::DivS, x, y)])[0]
            }
        }
    }

    /// Whether the instructions that give an integer show that it is at least zero and below a limit.
    fn is_below(&self, value: Value, limit: i64) -> bool {
        let inst = &self.builder.func[value];
        let is_small = |value: Value| self.known(value).is_some_and(|known| (0..limit).contains(&known));
        match inst.op {
            Op::And => inst.args().iter().any(|&arg| is_small(arg)),
            Op::Zext | Op::Sext | Op::Wrap => self.is_below(inst.arg(0), limit),
            _ => is_small(value),
        }
    }

    fn shift(&mut self, op: Token, left: &Operand, right: &Operand) -> Value {
        let (value, count) = (left.first(), right.first());
        let (machine, is_signed) = (self.machine(value), self.world.is(left.ty, Basic::SIGNED));
        let width = i64::from(machine.bits());
        let op = match op {
            Token::Shl => Op::Shl,
            _ if is_signed => Op::ShrS,
            _ => Op::ShrU,
        };
        let amount = match (machine, self.machine(count), self.known(count)) {
            (_, _, Some(known)) => self.builder.func.constant(machine, known),
            (Machine::I32, Machine::I64, _) => self.builder.convert(Op::Wrap, machine, count),
            (Machine::I64, Machine::I32, _) => self.builder.convert(Op::Zext, machine, count),
            _ => count,
        };
        if self.is_below(count, width) {
            return self.op(op, value, amount);
        }
        if self.world.is(right.ty, Basic::SIGNED) && !self.trusts_itself() {
            let zero = self.builder.func.zero(self.machine(count));
            let is_valid = self.op(Op::LeS, zero, count);
            self.check(is_valid, "panicShift", &[]);
        }
        let is_within = self.op_with(Op::LtU, count, width);
        if op == Op::ShrS {
            let most = self.builder.func.constant(machine, width - 1);
            let amount = self.builder.select(is_within, amount, most);
            return self.op(op, value, amount);
        }
        let (shifted, zero) = (self.op(op, value, amount), self.builder.func.zero(machine));
        self.builder.select(is_within, shifted, zero)
    }

    pub(super) fn resize_float(&mut self, value: Value, to: Machine) -> Value {
        match (self.machine(value), to) {
            (Machine::F32, Machine::F64) => self.builder.convert(Op::Promote, to, value),
            (Machine::F64, Machine::F32) => self.builder.convert(Op::Demote, to, value),
            _ => value,
        }
    }

    /// As with gc, products and quotients are computed in double precision.
    fn complex_arithmetic(&mut self, op: Token, left: [Value; 2], right: [Value; 2]) -> [Value; 2] {
        if let Token::Add | Token::Sub = op {
            return [0, 1]
                .map(|part| self.op(if op == Token::Add { Op::FAdd } else { Op::FSub }, left[part], right[part]));
        }
        let [a, b, c, d] = [left[0], left[1], right[0], right[1]].map(|part| self.resize_float(part, Machine::F64));
        let parts = if op == Token::Mul {
            let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.op(Op::FMul, x, y));
            [self.op(Op::FSub, ac, bd), self.op(Op::FAdd, ad, bc)]
        } else {
            let quotient = self.runtime("divideComplex", &[a, b, c, d]);
            [quotient[0], quotient[1]]
        };
        parts.map(|part| self.resize_float(part, self.machine(left[0])))
    }
}
