//! Places: variables and their parts, and anything else whose parts can be selected.

use std::rc::Rc;

use aloop_go::types::{Selected, Type, TypeKind};
use aloop_go::{Flags, Meaning, Object, ObjectKind};
use aloop_go_syntax::{Kind, Name, Node, Token};
use aloop_ir::{Position, Value, ValueList, Variable};
use smallvec::SmallVec;

use super::slices::Index;
use super::{Body, Held, MEMORY, Operand};
use crate::shape::Leaf;
use crate::source::element_of;
use crate::world::image::Image;

#[derive(Clone)]
pub(super) struct Place {
    pub ty: Type,
    pub at: At,
    /// They wait until the place is used, since an assignment may fail after those to its left are done.
    checks: SmallVec<[Check; 1]>,
}

#[derive(Clone)]
pub(super) enum At {
    Blank,
    Variables(SmallVec<[Variable; 4]>),
    Leaves(ValueList),
    Memory(Value, i64),
    /// Memory that never changes, with its contents if the offset counts from their start.
    Fixed(Value, i64, Option<Rc<Image>>),
    /// A map and a key.
    Entry(Box<[Operand; 2]>),
}

#[derive(Clone, Copy)]
enum Check {
    NotNil(Value),
    Below(Index, Value, Position),
}

impl Place {
    pub fn new(ty: Type, at: At) -> Self {
        Self { ty, at, checks: SmallVec::new() }
    }

    pub fn memory(ty: Type, address: Value) -> Self {
        Self::new(ty, At::Memory(address, 0))
    }
}

impl From<Operand> for Place {
    fn from(operand: Operand) -> Self {
        match operand.held {
            Held::Leaves(leaves) => Self::new(operand.ty, At::Leaves(leaves)),
            Held::Borrowed(address) | Held::Owned(address) => Self::memory(operand.ty, address),
        }
    }
}

impl Body<'_, '_> {
    /// A variable that only this function can reach. It must be written before it is read.
    pub(super) fn scratch(&mut self, ty: Type) -> Place {
        match self.world.shapes.of(ty).leaves() {
            Some(leaves) => Place::new(
                ty,
                At::Variables(leaves.iter().map(|it| self.builder.variable(it.scalar.machine())).collect()),
            ),
            None => Place::memory(ty, self.temporary(ty)),
        }
    }

    /// Whether other code may reach a variable. A closure gets a copy of one that never changes.
    pub(super) fn needs_cell(&mut self, object: Object, changes: bool) -> bool {
        let is_captured = self.store.has_flag(object, Flags::CAPTURED) || self.shared.contains(&object);
        let changes = changes || self.store.has_flag(object, Flags::REASSIGNED);
        self.store.has_flag(object, Flags::ADDRESSED)
            || is_captured && (changes || self.world.shapes.of(self.source.type_of(object)).leaves().is_none())
    }

    pub(super) fn declare(&mut self, object: Object, value: Option<Operand>) {
        let in_cell = self.needs_cell(object, false);
        self.declare_in(object, value, in_cell);
    }

    pub(super) fn declare_in(&mut self, object: Object, value: Option<Operand>, in_cell: bool) {
        let ty = self.source.type_of(object);
        let (home, value) = match value {
            _ if in_cell => (Place::memory(ty, self.allocate(ty)), value),
            Some(Operand { held: Held::Owned(address), .. }) => (Place::memory(ty, address), None),
            Some(value) => (self.scratch(ty), Some(value)),
            None => {
                let zero = self.zero(ty);
                return self.declare_in(object, Some(zero), false);
            }
        };
        value.into_iter().for_each(|value| self.write(home.clone(), value));
        self.homes.insert(object, home);
    }

    pub(super) fn variable(&mut self, object: Object) -> Place {
        if self.store.object(object).kind != ObjectKind::Global {
            return self.homes[&object].clone();
        }
        let (ty, symbol) = (self.store.type_of(object), self.world.global(object));
        let (address, is_fixed) = (self.reference(symbol), self.world.is_fixed(object));
        let image = is_fixed.then(|| self.world.initial_image(object));
        Place::new(ty, if is_fixed { At::Fixed(address, 0, image) } else { At::Memory(address, 0) })
    }

    pub(super) fn place(&mut self, node: Node) -> Place {
        let (source, tree) = (self.source, self.source.tree);
        match (source.meaning(node), tree.kind(node)) {
            _ if self.prepared.contains_key(&node) => self.value(node).into(),
            (_, Kind::Ident(Name::BLANK)) => Place::new(Type::INVALID, At::Blank),
            (Meaning::Use(object), _) if source.function(node).is_none() => self.variable(object),
            (Meaning::Constant(_) | Meaning::Instance(..), _) => self.value(node).into(),
            (_, Kind::Paren(inner)) => self.place(inner),
            (_, Kind::Unary { op: Token::Mul, operand }) => {
                let pointer = self.value(operand);
                self.pointee(&pointer)
            }
            (Meaning::Selection(_), _) => match source.selection(node) {
                Some((base, _, selection)) if let Selected::Field(index) = selection.selected => {
                    let base = self.place(base);
                    let holder = self.follow(base, &selection.path);
                    self.follow(holder, &[index])
                }
                _ => self.value(node).into(),
            },
            (_, Kind::Index { base, indices }) => self.indexed(base, tree.list(indices)[0]),
            _ => self.value(node).into(),
        }
    }

    fn pointee(&mut self, pointer: &Operand) -> Place {
        let mut place = Place::memory(element_of(self.store, pointer.ty), pointer.first());
        place.checks.push(Check::NotNil(pointer.first()));
        place
    }

    /// What a place points to, if it is a pointer, and else itself.
    pub(super) fn through_pointer(&mut self, place: Place) -> Place {
        let TypeKind::Pointer(_) = self.store.under(place.ty) else { return place };
        let pointer = self.read(place);
        self.pointee(&pointer)
    }

    /// Selects fields in turn.
    pub(super) fn follow(&mut self, place: Place, path: &[u32]) -> Place {
        path.iter().fold(place, |place, &index| {
            let holder = self.through_pointer(place);
            self.part(holder, index.into())
        })
    }

    /// A field of a struct, or an element of an array.
    pub(super) fn part(&mut self, whole: Place, index: u64) -> Place {
        let ty = match self.store.under(whole.ty) {
            TypeKind::Struct(fields) => fields[index as usize].ty,
            _ => element_of(self.store, whole.ty),
        };
        let (offset, size) = (self.world.shapes.part_offset(whole.ty, index), self.size_of(ty));
        let leaves = self.world.shapes.of(whole.ty).leaves_within(offset, size as u64);
        let at = match whole.at {
            At::Variables(variables) => At::Variables(variables[leaves].into()),
            At::Leaves(values) => At::Leaves(values[leaves].into()),
            At::Memory(base, start) => At::Memory(base, start + offset as i64),
            At::Fixed(base, start, image) => At::Fixed(base, start + offset as i64, image),
            At::Entry(_) | At::Blank => {
                let value = self.read(whole);
                return self.part(value.into(), index);
            }
        };
        Place { ty, at, checks: whole.checks }
    }

    fn indexed(&mut self, base: Node, index: Node) -> Place {
        let ty = self.source.ty(base);
        if let TypeKind::Map { key, value } = *self.store.under(ty) {
            return Place::new(value, At::Entry(Box::new([self.value(base), self.value_as(index, key)])));
        }
        let whole = self.place(base);
        let mut whole = self.through_pointer(whole);
        if let At::Entry(_) = whole.at {
            whole = self.read(whole).into();
        }
        let (mut place, index, len) = if let TypeKind::Array { len, .. } = *self.store.under(whole.ty) {
            let index = self.index(index);
            (self.array_element(whole, index.value), index, self.int(len as i64))
        } else {
            let [pointer, len] = self.read(whole).parts();
            let index = self.index(index);
            (self.element(element_of(self.store, ty), pointer, index.value), index, len)
        };
        place.checks.push(Check::Below(index, len, self.world.position(&self.source, self.source.token_after(base))));
        place
    }

    pub(super) fn element(&mut self, ty: Type, first: Value, index: Value) -> Place {
        let distance = self.scaled(index, ty);
        match self.known(distance) {
            Some(distance) => Place::new(ty, At::Memory(first, distance)),
            None => Place::memory(ty, self.offset(first, distance)),
        }
    }

    pub(super) fn array_element(&mut self, array: Place, index: Value) -> Place {
        let TypeKind::Array { len, element } = *self.store.under(array.ty) else { unreachable!("it is an array") };
        if let Some(index) = self.known(index).filter(|&index| (index as u64) < len) {
            return self.part(array, index as u64);
        }
        let (At::Memory(base, start) | At::Fixed(base, start, _)) = array.at else {
            // An array in registers has one element, or nothing in it.
            return if len > 0 { self.part(array, 0) } else { Place { checks: array.checks, ..self.scratch(element) } };
        };
        let (distance, is_fixed) = (self.scaled(index, element), matches!(array.at, At::Fixed(..)));
        let base = self.offset(base, distance);
        let at = if is_fixed { At::Fixed(base, start, None) } else { At::Memory(base, start) };
        Place { ty: element, at, checks: array.checks }
    }

    pub(super) fn settle(&mut self, place: &mut Place) {
        for check in std::mem::take(&mut place.checks) {
            match check {
                Check::NotNil(pointer) => self.check_not_nil(pointer),
                Check::Below(index, len, position) => {
                    let outer = std::mem::replace(&mut self.builder.position, position);
                    self.check_index(index, len);
                    self.builder.position = outer;
                }
            }
        }
    }

    pub(super) fn address(&mut self, mut place: Place) -> Value {
        self.settle(&mut place);
        match place.at {
            At::Memory(base, offset) | At::Fixed(base, offset, _) => self.offset_by(base, offset),
            _ => {
                let value = self.read(place);
                self.spill(&value)
            }
        }
    }

    pub(super) fn read(&mut self, mut place: Place) -> Operand {
        self.settle(&mut place);
        let (ty, shape) = (place.ty, self.world.shapes.of(place.ty));
        let leaves = match place.at {
            At::Variables(variables) => variables.iter().map(|&variable| self.builder.get(variable)).collect(),
            At::Leaves(leaves) => leaves,
            At::Fixed(_, offset, Some(image)) if let Some(leaves) = shape.leaves() => {
                leaves.iter().map(|leaf| self.fixed_leaf(&image, offset, leaf)).collect()
            }
            At::Fixed(base, offset, _) => return self.load(ty, base, offset, MEMORY.constant()),
            At::Memory(base, offset) => return self.load(ty, base, offset, MEMORY),
            At::Entry(entry) => return self.look_up(&entry[0], &entry[1]).0,
            At::Blank => unreachable!("it has no value"),
        };
        Operand { ty, held: Held::Leaves(leaves) }
    }

    fn fixed_leaf(&mut self, image: &Image, start: i64, &Leaf { offset, scalar }: &Leaf) -> Value {
        let at = (start + i64::from(offset)) as u64;
        let Some(pointer) = image.pointers.iter().find(|pointer| pointer.offset == at) else {
            return self.builder.func.constant(scalar.machine(), scalar.extend(image.read(at, scalar.bytes())));
        };
        let address = self.reference(pointer.symbol);
        let address = self.offset_by(address, pointer.addend);
        self.cast(address, scalar.machine())
    }

    /// The value has the place's type.
    pub(super) fn write(&mut self, mut place: Place, value: Operand) {
        self.settle(&mut place);
        match place.at {
            At::Blank => {}
            At::Variables(variables) => {
                variables.iter().zip(value.values()).for_each(|(&variable, &leaf)| self.builder.set(variable, leaf));
            }
            At::Memory(base, offset) => self.store(base, offset, &value),
            At::Entry(entry) => {
                let value = self.own(value);
                let address = self.insert(&entry[0], &entry[1]);
                self.store(address, 0, &value);
            }
            At::Leaves(_) | At::Fixed(..) => unreachable!("nothing assigns to it"),
        }
    }
}
