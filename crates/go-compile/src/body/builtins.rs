//! The built-in functions.

use aloop_go::Builtin;
use aloop_go::types::{Basic, Selected, Type, TypeKind};
use aloop_go_syntax::{Kind, Node, Token};
use aloop_ir::{Op, Type as Machine, Value};

use super::{Body, MEMORY, Operand};
use crate::source::{array_of, element_of};
use crate::world::Note;

/// A slice of a constant capacity up to this size may be on the stack.
const MAX_SMALL_SLICE_BYTES: i64 = 64 << 10;

impl Body<'_, '_> {
    pub(super) fn builtin(&mut self, builtin: Builtin, call: Node) -> Option<Operand> {
        let (source, tree) = (self.source, self.source.tree);
        let Kind::Call { args, open, spread, .. } = tree.kind(call) else { unreachable!("it is a call") };
        let (ty, nodes) = (source.ty(call), tree.list(args));
        let word = match builtin {
            Builtin::Make => return Some(self.make(ty, &nodes[1..], open)),
            Builtin::New => {
                let address = self.allocate(element_of(self.store, ty));
                if !source.is_type(nodes[0]) {
                    let value = self.value_as(nodes[0], element_of(self.store, ty));
                    self.store(address, 0, &value);
                }
                address
            }
            Builtin::Sizeof | Builtin::Alignof => {
                let shape = self.world.shapes.of(source.ty(nodes[0]));
                self.int(if builtin == Builtin::Sizeof { shape.size } else { shape.align } as i64)
            }
            Builtin::Offsetof => self.offset_of(tree.unparen(nodes[0])),
            _ => {
                let operands = self.builtin_operands(builtin, call);
                return match builtin {
                    Builtin::Append if spread => Some(self.append_all(&operands[0], &operands[1])),
                    _ => self.builtin_value(builtin, ty, operands),
                };
            }
        };
        Some(Operand::new(ty, &[word]))
    }

    fn offset_of(&mut self, selector: Node) -> Value {
        let (base, _, selection) = self.source.selection(selector).expect("it selects a field");
        let Selected::Field(last) = selection.selected else { unreachable!("it selects a field") };
        let (mut ty, mut offset) = (self.store.strip_pointer(self.store.underlying(self.source.ty(base))).0, 0);
        for &index in selection.path.iter().chain([&last]) {
            let TypeKind::Struct(fields) = self.store.under(ty) else { unreachable!("no pointer is on the way") };
            offset += self.world.shapes.part_offset(ty, index.into());
            ty = fields[index as usize].ty;
        }
        self.int(offset as i64)
    }

    /// The arguments, in the types that the function takes them in.
    pub(super) fn builtin_operands(&mut self, builtin: Builtin, call: Node) -> Vec<Operand> {
        let Kind::Call { args, open, spread, .. } = self.source.tree.kind(call) else { unreachable!("it is a call") };
        let (source, nodes) = (self.source, self.source.tree.list(args));
        let tuple = match *nodes {
            [only] if source.is_tuple(only) => self.values(only),
            _ => Vec::new(),
        };
        let mut operands: Vec<Operand> = Vec::new();
        let count = nodes.len().max(tuple.len());
        let mut tuple = tuple.into_iter();
        for (index, &node) in nodes.iter().cycle().take(count).enumerate() {
            let to = match builtin {
                Builtin::Append if index == 0 || spread && source.is_nil(node) => Some(source.ty(call)),
                Builtin::Append if !spread => Some(element_of(self.store, operands[0].ty)),
                Builtin::Delete if index == 1 => Some(self.key_type(operands[0].ty)),
                Builtin::Min | Builtin::Max => Some(source.ty(call)),
                Builtin::Panic => Some(Type::ANY),
                _ => None,
            };
            operands.push(match (tuple.next(), to) {
                (Some(value), Some(to)) => self.assigned(value, to),
                (Some(value), None) => value,
                (None, Some(to)) => self.value_as(node, to),
                (None, None) => self.value(node),
            });
        }
        if builtin == Builtin::Recover {
            operands.push(self.recovery_token());
        }
        self.locate(open);
        operands
    }

    fn builtin_value(&mut self, builtin: Builtin, ty: Type, mut operands: Vec<Operand>) -> Option<Operand> {
        let parts = match builtin {
            Builtin::Len | Builtin::Cap => vec![self.length(builtin, &operands[0])],
            Builtin::Append => {
                let elements = operands.split_off(1);
                return Some(self.append(&operands[0], elements));
            }
            Builtin::Min | Builtin::Max => return operands.into_iter().reduce(|x, y| self.extreme(builtin, x, y)),
            Builtin::Complex => {
                let machine = if self.size_of(ty) == 8 { Machine::F32 } else { Machine::F64 };
                operands.iter().map(|part| self.resize_float(part.first(), machine)).collect()
            }
            Builtin::Real | Builtin::SliceData | Builtin::StringData => vec![operands[0].first()],
            Builtin::Imag => vec![operands[0].values()[1]],
            Builtin::Add => {
                let distance = self.widen(&operands[1]);
                vec![self.offset(operands[0].first(), distance)]
            }
            Builtin::Slice | Builtin::String => {
                let (pointer, len, size) =
                    (operands[0].first(), self.widen(&operands[1]), self.size_of(element_of(self.store, ty)));
                if !self.trusts_itself() {
                    let checked = [pointer, len, self.int(size), self.flag(builtin == Builtin::String)];
                    self.runtime("checkUnsafeSlice", &checked);
                }
                [pointer, len, len][..if builtin == Builtin::String { 2 } else { 3 }].into()
            }
            _ => return self.builtin_effect(builtin, &operands),
        };
        Some(Operand::new(ty, &parts))
    }

    /// The built-in functions that may stand as statements.
    pub(super) fn builtin_effect(&mut self, builtin: Builtin, operands: &[Operand]) -> Option<Operand> {
        match builtin {
            Builtin::Copy => return Some(self.copy_slice(&operands[0], &operands[1])),
            Builtin::Recover => return Some(Operand::new(Type::ANY, &self.runtime("gorecover", operands[0].values()))),
            Builtin::Panic => self.fail("gopanic", operands[0].values()),
            Builtin::Close => _ = self.runtime("chanClose", operands[0].values()),
            Builtin::Delete => self.delete(&operands[0], &operands[1]),
            Builtin::Clear if let TypeKind::Slice(element) = *self.store.under(operands[0].ty) => {
                let bytes = self.scaled(operands[0].values()[1], element);
                self.runtime("memclr", &[operands[0].first(), bytes]);
            }
            Builtin::Clear => {
                let layout = self.map_layout(operands[0].ty);
                self.runtime("mapclear", &[layout, operands[0].first()]);
            }
            _ => self.print(operands, builtin == Builtin::Println),
        }
        None
    }

    pub(super) fn length(&mut self, builtin: Builtin, operand: &Operand) -> Value {
        let ty = self.store.strip_pointer(self.store.underlying(operand.ty)).0;
        match (self.store.under(ty), builtin) {
            (&TypeKind::Array { len, .. }, _) => self.int(len as i64),
            (TypeKind::Chan { .. }, Builtin::Len) => self.runtime("chanlen", operand.values())[0],
            (TypeKind::Chan { .. }, _) => self.runtime("chancap", operand.values())[0],
            (TypeKind::Map { .. }, _) => {
                let (is_made, zero) = (self.op_with(Op::Ne, operand.first(), 0), self.int(0));
                self.choose((is_made, false), [zero], |body| [body.load(Type::INT, operand.first(), 0, MEMORY).first()])
                    [0]
            }
            (_, Builtin::Len) => operand.values()[1],
            _ => operand.values()[2],
        }
    }

    fn extreme(&mut self, builtin: Builtin, x: Operand, y: Operand) -> Operand {
        if self.world.is(x.ty, Basic::FLOAT) {
            return Operand::new(
                x.ty,
                &[self.op(if builtin == Builtin::Min { Op::FMin } else { Op::FMax }, x.first(), y.first())],
            );
        }
        let takes_second = self.compare(if builtin == Builtin::Min { Token::Lt } else { Token::Gt }, &y, &x);
        let parts: Vec<_> =
            x.values().iter().zip(y.values()).map(|(&x, &y)| self.builder.select(takes_second, y, x)).collect();
        Operand::new(x.ty, &parts)
    }

    fn make(&mut self, ty: Type, sizes: &[Node], open: u32) -> Operand {
        let sizes: Vec<_> = sizes.iter().map(|&size| self.index(size).value).collect();
        let (zero, element) = (self.int(0), element_of(self.store, ty));
        let [len, cap] = [sizes.first(), sizes.last()].map(|size| size.copied().unwrap_or(zero));
        self.locate(open);
        match self.store.under(ty) {
            TypeKind::Map { .. } => self.make_map(ty, len),
            TypeKind::Chan { .. } => {
                let layout = self.layout(element);
                Operand::new(ty, &self.runtime("makeChannel", &[layout, len]))
            }
            _ => {
                let most = MAX_SMALL_SLICE_BYTES / self.size_of(element).max(1);
                let pointer = match self.known(cap).filter(|cap| (0..=most).contains(cap)) {
                    Some(count) => {
                        let fits = self.op(Op::LeU, len, cap);
                        self.check(fits, "panicMakeSlice", &[len]);
                        self.allocate(array_of(self.store, element, count as u64))
                    }
                    None => {
                        let layout = self.layout(element);
                        self.runtime("makeSlice", &[layout, len, cap])[0]
                    }
                };
                Operand::new(ty, &[pointer, len, cap])
            }
        }
    }

    fn print(&mut self, operands: &[Operand], is_line: bool) {
        self.runtime("printLock", &[]);
        for (index, operand) in operands.iter().enumerate() {
            if is_line && index > 0 {
                self.runtime("printSpace", &[]);
            }
            let (name, values) = match self.store.under(operand.ty) {
                TypeKind::Basic(basic) if basic.is(Basic::SIGNED) => ("printInt", vec![self.widen(operand)]),
                TypeKind::Basic(basic) if basic.is(Basic::UNSIGNED) => ("printUint", vec![self.widen(operand)]),
                kind => (printer(kind), operand.values().to_vec()),
            };
            self.noted_runtime(name, &values, Some(Note::Harmless));
        }
        if is_line {
            self.runtime("printNewline", &[]);
        }
        self.runtime("printUnlock", &[]);
    }
}

fn printer(kind: &TypeKind) -> &'static str {
    match kind {
        TypeKind::Basic(Basic::Bool) => "printBool",
        TypeKind::Basic(Basic::Float32) => "printFloat32",
        TypeKind::Basic(Basic::Float64) => "printFloat64",
        TypeKind::Basic(Basic::Complex64) => "printComplex64",
        TypeKind::Basic(Basic::Complex128) => "printComplex128",
        TypeKind::Basic(Basic::String) => "printString",
        TypeKind::Slice(_) => "printSlice",
        TypeKind::Interface(_) => "printInterface",
        _ => "printHex",
    }
}
