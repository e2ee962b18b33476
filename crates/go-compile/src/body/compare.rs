//! Equality and order.

use aloop_go::types::{Basic, Field, Type, TypeKind};
use aloop_go_syntax::{Kind, Name, Node, Token};
use aloop_ir::{Block, Definition, Edge, Op, Storage, Type as Machine, Value};

use super::places::Place;
use super::{Body, Held, MEMORY, Operand};
use crate::world::Note;

/// Up to this many bytes are compared in line.
const MAX_INLINE_BYTES: i64 = 24;

impl Body<'_, '_> {
    /// The `b` of `string(b)`, whose bytes may stand for the string while nothing can change them.
    pub(super) fn bytes_as_string(&self, node: Node) -> Option<Node> {
        let (source, node) = (self.source, self.source.tree.unparen(node));
        let Kind::Call { callee, args, .. } = source.tree.kind(node) else { return None };
        let &[operand] = source.tree.list(args).first_chunk().filter(|_| source.is_type(callee))?;
        let &TypeKind::Slice(element) = self.store.under(source.ty(operand)) else { return None };
        let converts = self.world.basic(element) == Some(Basic::Uint8) && self.world.is(source.ty(node), Basic::STRING);
        (converts && !self.prepared.contains_key(&node)).then_some(operand)
    }

    /// A value that is only looked at, and at once.
    pub(super) fn glance(&mut self, node: Node, to: Type) -> Operand {
        match self.bytes_as_string(node) {
            Some(bytes) if !self.store.is_interface(to) => Operand::new(to, &self.value(bytes).values()[..2]),
            _ => self.value_as(node, to),
        }
    }

    /// The type in which values of two types are compared.
    pub(super) fn common_type(&self, left: Type, right: Type) -> Type {
        if self.store.is_interface(right) && self.store.is_assignable(left, right) { right } else { left }
    }

    pub(super) fn comparison(&mut self, op: Token, left: Node, right: Node, at: u32) -> Value {
        if let Some(other) = [(left, right), (right, left)].iter().find(|it| self.source.is_nil(it.0)).map(|it| it.1) {
            let value = self.value(other).first();
            return self.op_with(if op == Token::Eq { Op::Eq } else { Op::Ne }, value, 0);
        }
        let ty = self.common_type(self.source.ty(left), self.source.ty(right));
        let (left, right) = (self.glance(left, ty), self.glance(right, ty));
        self.locate(at);
        self.compare(op, &left, &right)
    }

    pub(super) fn compare(&mut self, op: Token, left: &Operand, right: &Operand) -> Value {
        let ty = left.ty;
        match op {
            Token::Eq => return self.equal(left, right),
            Token::Ne => {
                let equal = self.equal(left, right);
                return self.op_with(Op::Eq, equal, 0);
            }
            Token::Gt => return self.compare(Token::Lt, right, left),
            Token::Ge => return self.compare(Token::Le, right, left),
            _ => {}
        }
        let (x, y) = match self.world.is(ty, Basic::STRING) {
            true => (self.runtime("compareStrings", &[left.values(), right.values()].concat())[0], self.int(0)),
            false => (left.first(), right.first()),
        };
        let [less, at_most] = match () {
            () if self.world.is(ty, Basic::FLOAT) => [Op::FLt, Op::FLe],
            () if self.world.is(ty, Basic::UNSIGNED) => [Op::LtU, Op::LeU],
            () => [Op::LtS, Op::LeS],
        };
        self.op(if op == Token::Lt { less } else { at_most }, x, y)
    }

    fn scalars_equal(&mut self, x: Value, y: Value) -> Value {
        self.op(if self.machine(x).is_float() { Op::FEq } else { Op::Eq }, x, y)
    }

    pub(super) fn equal(&mut self, left: &Operand, right: &Operand) -> Value {
        let is_aggregate = matches!(self.store.under(left.ty), TypeKind::Struct(_) | TypeKind::Array { .. });
        match (&left.held, left.values(), right.values()) {
            (Held::Leaves(_), &[x], &[y]) if !is_aggregate => self.scalars_equal(x, y),
            (Held::Leaves(_), ..) => {
                self.holds_unless(|body, differ| body.require_equal(left.clone().into(), right.clone().into(), differ))
            }
            _ => {
                let function = self.world.equality(left.ty);
                self.call_symbol(function, &[left.first(), right.first()], Some(Note::Harmless))[0]
            }
        }
    }

    /// Whether some code reaches its end, and not the block that it is given.
    pub(super) fn holds_unless(&mut self, test: impl FnOnce(&mut Self, Block)) -> Value {
        let ([failed, after], [yes, no]) = (self.blocks(), [true, false].map(|it| self.flag(it)));
        test(self, failed);
        self.jump(Edge::new(after, &[yes]));
        self.enter(failed);
        self.jump(Edge::new(after, &[no]));
        self.enter(after);
        self.builder.func.add_param(after, Machine::I32)
    }

    /// Parts are compared in order, since one that is an interface may panic.
    pub(super) fn require_equal(&mut self, left: Place, right: Place, differ: Block) {
        let shape = self.world.shapes.of(left.ty);
        let parts = |body: &mut Self, index: u64| {
            let [left, right] = [&left, &right].map(|whole| body.part(whole.clone(), index));
            body.require_equal(left, right, differ);
        };
        match *self.store.under(left.ty) {
            _ if shape.size == 0 => {}
            _ if shape.is_plain && shape.leaves().is_none() => {
                let [x, y, bytes] = [self.address(left), self.address(right), self.int(shape.size as i64)];
                self.require_equal_bytes(x, y, bytes, differ);
            }
            TypeKind::Struct(ref fields) => {
                let compared: Vec<_> = (0..).zip(fields).filter(|it| it.1.member.name != Name::BLANK).collect();
                let may_panic =
                    |it: &(u64, &Field)| self.world.contains(it.1.ty, &|world, ty| world.store.is_interface(ty));
                for run in compared.split_inclusive(may_panic).collect::<Vec<_>>() {
                    // The bytes of strings come after all that is quicker to tell apart.
                    let (strings, others): (Vec<_>, Vec<_>) =
                        run.iter().partition(|it| self.world.is(it.1.ty, Basic::STRING));
                    for &&(index, _) in &strings {
                        let [x, y] = [&left, &right].map(|whole| {
                            let string = self.part(whole.clone(), index);
                            self.read(string).values()[1]
                        });
                        let equal = self.op(Op::Eq, x, y);
                        self.require(equal, differ);
                    }
                    let last = others.len().saturating_sub(1)
                        + usize::from(others.last().is_some_and(|it| self.world.store.is_strictly_comparable(it.1.ty)));
                    others[..last].iter().chain(&strings).chain(&others[last..]).for_each(|it| parts(self, it.0));
                }
            }
            TypeKind::Array { len: 1, .. } => parts(self, 0),
            TypeKind::Array { len, .. } => {
                let len = self.int(len as i64);
                self.repeat(len, |body, index| {
                    let [left, right] = [left, right].map(|array| body.array_element(array, index));
                    body.require_equal(left, right, differ);
                });
            }
            _ => {
                let (left, right) = (self.read(left), self.read(right));
                self.require_equal_values(&left, &right, differ);
            }
        }
    }

    fn require_equal_values(&mut self, left: &Operand, right: &Operand, differ: Block) {
        let require_same = |body: &mut Self, index: usize| {
            let equal = body.scalars_equal(left.values()[index], right.values()[index]);
            body.require(equal, differ);
        };
        if self.world.is(left.ty, Basic::STRING) {
            require_same(self, 1);
            let len = if self.known(left.values()[1]).is_some() { left } else { right }.values()[1];
            self.require_equal_bytes(left.first(), right.first(), len, differ);
        } else if self.store.is_interface(left.ty) {
            require_same(self, 0);
            let name = if self.world.interface_methods(left.ty).is_empty() { "equalOfType" } else { "equalOfItab" };
            let equal = self.runtime(name, &[left.first(), left.values()[1], right.values()[1]])[0];
            self.require(equal, differ);
        } else {
            (0..left.values().len()).for_each(|index| require_same(self, index));
        }
    }

    fn require_equal_bytes(&mut self, x: Value, y: Value, bytes: Value, differ: Block) {
        let Some(bytes) = self.known(bytes).filter(|&bytes| bytes <= MAX_INLINE_BYTES) else {
            let equal = self.runtime("memequal", &[x, y, bytes])[0];
            return self.require(equal, differ);
        };
        let Some(width) = [8, 4, 2, 1].into_iter().find(|&width| width <= bytes) else { return };
        // The last piece may overlap the one before it.
        for at in (0..bytes).step_by(width as usize).map(|at| at.min(bytes - width)) {
            let [x, y] = [x, y].map(|base| self.piece(base, at, width));
            let equal = self.op(Op::Eq, x, y);
            self.require(equal, differ);
        }
    }

    fn piece(&mut self, base: Value, at: i64, width: i64) -> Value {
        let (op, ty) = match width {
            8 => (Op::Load, Machine::I64),
            4 => (Op::Load, Machine::I32),
            2 => (Op::Load16U, Machine::I32),
            _ => (Op::Load8U, Machine::I32),
        };
        let inst = self.builder.func[base];
        if inst.op == Op::SymbolAddress
            && let Definition::Data(data) = &self.world.module.items[inst.symbol()].definition
            && data.storage == Storage::Constant
            && data.pointers.is_empty()
            && let Some(bytes) = data.bytes.get(at as usize..(at + width) as usize)
        {
            return self.builder.func.constant(ty, bytes.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte)));
        }
        self.builder.load(op, ty, base, at as i32, MEMORY)
    }
}
