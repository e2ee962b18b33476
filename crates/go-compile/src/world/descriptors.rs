//! Types as data, laid out as `internal/abi` declares them. An offset to a name, type or code is its 32-bit address.

use std::hash::BuildHasher;

use aloop_go::PackageId;
use aloop_go::types::{Basic, Field, Member, Type, TypeKind};
use aloop_go_syntax::Direction;
use aloop_ir::Symbol;

use super::image::{Image, push_number};
use super::names::{package_path, type_string};
use super::{Key, World};
use crate::shape::WORD;
use crate::source::{array_of, record_of};

pub const HASH_AT: i32 = 16;
const FLAGS_AT: u64 = 20;
const KIND_AT: u64 = 23;
const EQUAL_AT: u64 = 24;
const MASK_AT: u64 = 32;
const STRING_AT: u64 = 40;
const POINTER_AT: u64 = 44;
const COMMON_BYTES: u64 = 48;
const MAP_BYTES: u64 = 112;
const UNCOMMON_BYTES: u64 = 16;
const METHOD_BYTES: u64 = 16;

const UNCOMMON: u8 = 1;
const NAMED: u8 = 4;
const REGULAR_MEMORY: u8 = 8;
/// The collector goes by the elements or fields.
const NO_MASK: u8 = 16;
const DIRECT: u8 = 32;
const MAX_MASKED_BYTES: u64 = 128 << 10;
/// A map holds larger keys and elements by pointer.
pub const MAX_SLOT_BYTES: u64 = 128;

impl<'p> World<'p> {
    pub fn descriptor(&mut self, ty: Type) -> Symbol {
        self.once(Key::Descriptor(ty), |world| {
            let symbol = world.reserve(format!("type:{}", world.short_name(ty)));
            world.methods.descriptors.push((ty, symbol));
            world.methods.unexplored.push(ty);
            symbol
        })
    }

    /// A descriptor that is good only for allocating, copying and scanning.
    pub fn layout(&mut self, ty: Type) -> Symbol {
        let shape = self.shapes.of(ty);
        if shape.pointer_bytes > MAX_MASKED_BYTES {
            return self.descriptor(ty);
        }
        let mask = self.shapes.pointer_mask(ty);
        self.once(Key::Layout(shape.size, mask), |world| {
            let image = world.layout_image(ty, 0);
            world.add_constant("type:.layout", image, COMMON_BYTES)
        })
    }

    fn layout_image(&mut self, ty: Type, mut flags: u8) -> Image {
        let (shape, mut image) = (self.shapes.of(ty), Image::default());
        image.put_word(0, shape.size);
        image.put_word(WORD, shape.pointer_bytes);
        if shape.pointer_bytes > MAX_MASKED_BYTES {
            flags |= NO_MASK;
        } else if shape.has_pointers() {
            // The collector reads masks by the word.
            let mut mask = self.shapes.pointer_mask(ty);
            mask.resize(mask.len().next_multiple_of(WORD as usize), 0);
            image.point(MASK_AT, self.bytes(&mask));
        }
        image.put(FLAGS_AT, &[flags, shape.align as u8, shape.align as u8]);
        image
    }

    /// What the operations on a map need of its descriptor.
    pub fn map_layout(&mut self, ty: Type) -> Symbol {
        let ty = self.store.underlying(ty);
        self.once(Key::MapLayout(ty), |world| {
            let mut image = Image::default();
            world.describe_map(ty, &mut image, Self::layout);
            world.add_constant(&format!("type:.layout.{}", world.short_name(ty)), image, MAP_BYTES)
        })
    }

    fn describe_map(&mut self, ty: Type, image: &mut Image, describe: fn(&mut Self, Type) -> Symbol) {
        let (store, &TypeKind::Map { key, value }) = (self.store, self.store.under(ty)) else { unreachable!("a map") };
        let is_indirect = [key, value].map(|part| self.shapes.of(part).size > MAX_SLOT_BYTES);
        let held = [key, value].into_iter().zip(is_indirect).map(|(ty, is)| if is { store.pointer(ty) } else { ty });
        let slot = record_of(store, held);
        let group = record_of(store, [Type::UINT64, array_of(store, slot, 8)]);
        let hasher = self.hasher(key);
        let symbols = [self.descriptor(key), describe(self, value), self.layout(group), self.closure(hasher)];
        (0..).zip(symbols).for_each(|(index, symbol)| image.point(COMMON_BYTES + index * WORD, symbol));
        let has_interface = self.contains(key, &|world, part| world.store.is_interface(part));
        let differs_if_equal =
            self.contains(key, &|world, it| world.is(it, Basic::FLOAT | Basic::COMPLEX | Basic::STRING));
        let flags = [has_interface || differs_if_equal, has_interface, is_indirect[0], is_indirect[1]];
        let flags = (0..).zip(flags).map(|(bit, is_set)| u64::from(is_set) << bit).sum();
        let (group, slot) = (self.shapes.of(group), self.shapes.of(slot));
        for (index, word) in (4..).zip([group.size, slot.size, slot.offsets[1], flags]) {
            image.put_word(COMMON_BYTES + index * WORD, word);
        }
    }

    /// Whether a value of the type has a part of some kind within it.
    pub fn contains(&self, ty: Type, is_wanted: &dyn Fn(&Self, Type) -> bool) -> bool {
        match self.store.under(ty) {
            TypeKind::Array { element, .. } => self.contains(*element, is_wanted),
            TypeKind::Struct(fields) => fields.iter().any(|field| self.contains(field.ty, is_wanted)),
            _ => is_wanted(self, ty),
        }
    }

    pub fn type_hash(&self, ty: Type) -> u32 {
        (rustc_hash::FxBuildHasher.hash_one(type_string(self.program, ty)) >> 16) as u32
    }

    /// Asks for all that the descriptor will point to, but for its methods.
    pub(super) fn explore_descriptor(&mut self, ty: Type) {
        self.parts_of(ty).into_iter().for_each(|part| _ = self.descriptor(part));
        self.equal_closure(ty);
        match self.store.under(ty) {
            TypeKind::Map { .. } => self.describe_map(ty, &mut Image::default(), Self::descriptor),
            TypeKind::Interface(interface) => {
                self.methods.described.extend(&interface.methods);
                interface.methods.iter().for_each(|method| _ = self.descriptor(method.1));
            }
            _ => {}
        }
    }

    fn equal_closure(&mut self, ty: Type) -> Option<Symbol> {
        let function = self.store.is_comparable(ty).then(|| self.equality(ty))?;
        Some(self.closure(function))
    }

    fn name(&self, text: &str, mut flags: u8, tag: &[u8]) -> Vec<u8> {
        flags |= u8::from(!tag.is_empty()) << 1;
        let mut bytes = vec![flags];
        for part in [text.as_bytes(), tag].into_iter().take(1 + usize::from(!tag.is_empty())) {
            push_number(&mut bytes, part.len() as u64);
            bytes.extend(part);
        }
        bytes
    }

    fn path_name(&mut self, package: PackageId) -> Symbol {
        let name = self.name(package_path(self.program, package), 0, &[]);
        self.bytes(&name)
    }

    /// An unexported name states its package if that is not the one of the type that has it.
    fn member_name(&mut self, member: Member, owner: PackageId, flags: u8, tag: &[u8]) -> Symbol {
        const HAS_PATH: u8 = 4;
        let is_foreign = !member.name.is_exported() && member.package != owner;
        let flags = flags | u8::from(member.name.is_exported()) | if is_foreign { HAS_PATH } else { 0 };
        let bytes = self.name(member.name.as_str(), flags, tag);
        if !is_foreign {
            return self.bytes(&bytes);
        }
        // The path's offset is not aligned, so it cannot be a pointer.
        let path = self.foreign_path(member.package);
        self.bytes(&[&bytes[..], &path.to_le_bytes()].concat())
    }

    /// The offset that stands for a package's path within a name. It counts from one in `runtime.packagePaths`.
    fn foreign_path(&mut self, package: PackageId) -> u32 {
        let name = self.path_name(package);
        let paths = &mut self.methods.paths;
        let index = paths.iter().position(|&it| it == name).unwrap_or_else(|| {
            paths.push(name);
            paths.len() - 1
        });
        index as u32 + 1
    }

    pub(super) fn write_descriptors(&mut self) {
        let exposes = self.reflects_on_methods();
        for (ty, symbol) in self.methods.descriptors.clone() {
            let (image, size) = self.descriptor_image(ty, symbol, exposes);
            self.define(symbol, image, size);
        }
    }

    fn descriptor_image(&mut self, ty: Type, own: Symbol, exposes: bool) -> (Image, u64) {
        let (store, shape, methods) = (self.store, self.shapes.of(ty), self.concrete_methods(ty));
        let package = match *store.kind(store.strip_pointer(ty).0) {
            TypeKind::Named { object, .. } => store.object(object).package,
            TypeKind::Basic(Basic::UnsafePointer) => self
                .program
                .ids()
                .find(|it| self.program.packages[it.index()].unit.is_unsafe())
                .unwrap_or(PackageId::NONE),
            _ => PackageId::NONE,
        };
        let is_uncommon = store.has_name(ty) || !methods.is_empty();
        let flags = [
            (is_uncommon, UNCOMMON),
            (store.has_name(ty), NAMED),
            (shape.is_plain, REGULAR_MEMORY),
            (shape.is_direct(), DIRECT),
        ];
        let mut image = self.layout_image(ty, flags.iter().filter(|it| it.0).map(|it| it.1).sum());
        image.put(HASH_AT as u64, &self.type_hash(ty).to_le_bytes());
        image.put(KIND_AT, &[kind_number(store.under(ty))]);
        self.equal_closure(ty).into_iter().for_each(|equal| image.point(EQUAL_AT, equal));
        let named = if store.has_name(ty) { ty } else { store.strip_pointer(ty).0 };
        let is_exported =
            matches!(*store.kind(named), TypeKind::Named { object, .. } if store.object(object).name.is_exported());
        let name = self.name(&type_string(self.program, ty), is_exported.into(), &[]);
        image.point_short(STRING_AT, self.bytes(&name));
        if let Some(&pointer) = self.symbols.get(&Key::Descriptor(store.pointer(ty))) {
            image.point_short(POINTER_AT, pointer);
        }
        let uncommon_bytes = if is_uncommon { UNCOMMON_BYTES } else { 0 };
        let (uncommon_at, mut end) = self.describe_kind(ty, own, uncommon_bytes, &mut image);
        if is_uncommon {
            if package != PackageId::NONE {
                image.point_short(uncommon_at, self.path_name(package));
            }
            end = end.next_multiple_of(4);
            let exported = methods.iter().filter(|method| method.0.name.is_exported()).count() as u16;
            let first = end;
            for (member, signature) in methods {
                let is_found = exposes && member.name.is_exported() && self.is_live(ty);
                if is_found || self.methods.described.contains(&(member, signature)) {
                    image.point_short(end, self.member_name(member, package, 0, &[]));
                    image.point_short(end + 4, self.descriptor(signature));
                } else if !(exposes && member.name.is_exported()) {
                    // Nothing can find it, so it is only counted.
                    continue;
                }
                if self.methods.kept.contains(&(ty, member)) {
                    image.point_short(end + 8, self.method(ty, member, true));
                }
                if is_found {
                    image.point_short(end + 12, self.method(ty, member, false));
                }
                end += METHOD_BYTES;
            }
            image.put(uncommon_at + 4, &(((end - first) / METHOD_BYTES) as u16).to_le_bytes());
            image.put(uncommon_at + 6, &exported.to_le_bytes());
            image.put(uncommon_at + 8, &((first - uncommon_at) as u32).to_le_bytes());
        }
        (image, end)
    }

    /// Gives the end of the kind's own fields, and that of its list, which follows after a gap.
    fn describe_kind(&mut self, ty: Type, own: Symbol, gap: u64, image: &mut Image) -> (u64, u64) {
        const AT: u64 = COMMON_BYTES;
        let store = self.store;
        let (words, list_bytes) = match store.under(ty) {
            TypeKind::Pointer(element) | TypeKind::Slice(element) => {
                image.point(AT, self.descriptor(*element));
                (1, 0)
            }
            &TypeKind::Array { len, element } => {
                image.point(AT, self.descriptor(element));
                image.point(AT + WORD, self.descriptor(store.slice(element)));
                image.put_word(AT + 2 * WORD, len);
                (3, 0)
            }
            &TypeKind::Chan { direction, element } => {
                image.point(AT, self.descriptor(element));
                let number = match direction {
                    Direction::Receive => 1,
                    Direction::Send => 2,
                    Direction::Both => 3,
                };
                image.put_word(AT + WORD, number);
                (2, 0)
            }
            TypeKind::Map { .. } => {
                self.describe_map(ty, image, Self::descriptor);
                ((MAP_BYTES - AT) / WORD, 0)
            }
            TypeKind::Func(signature) => {
                let [params, results] = [signature.params, signature.results].map(|list| store.list(list));
                image.put(AT, &(params.len() as u16).to_le_bytes());
                image.put(AT + 2, &(results.len() as u16 | u16::from(signature.variadic) << 15).to_le_bytes());
                for (index, &part) in (1..).zip(params.iter().chain(results)) {
                    image.point(AT + gap + index * WORD, self.descriptor(part));
                }
                (1, (params.len() + results.len()) as u64 * WORD)
            }
            TypeKind::Interface(interface) => {
                let members = interface.methods.iter().map(|method| method.0);
                let (owner, first) = (self.describe_list(members, own, gap, image), AT + 4 * WORD + gap);
                for (index, &(member, signature)) in (0..).zip(&interface.methods) {
                    image.point_short(first + index * WORD, self.member_name(member, owner, 0, &[]));
                    image.point_short(first + index * WORD + 4, self.descriptor(signature));
                }
                (4, interface.methods.len() as u64 * WORD)
            }
            TypeKind::Struct(fields) => {
                let owner = self.describe_list(fields.iter().map(|field| field.member), own, gap, image);
                self.describe_fields(ty, fields, owner, AT + 4 * WORD + gap, image);
                (4, fields.len() as u64 * 3 * WORD)
            }
            _ => (0, 0),
        };
        (AT + words * WORD, AT + words * WORD + gap + list_bytes)
    }

    /// Writes the package of the unexported members, which it returns, and the slice of them all.
    fn describe_list(
        &mut self,
        mut members: impl ExactSizeIterator<Item = Member>,
        own: Symbol,
        gap: u64,
        image: &mut Image,
    ) -> PackageId {
        image.put_slice(COMMON_BYTES + WORD, own, COMMON_BYTES + 4 * WORD + gap, members.len() as u64);
        let owner = members.find(|member| !member.name.is_exported()).map(|member| member.package);
        owner.into_iter().for_each(|owner| image.point(COMMON_BYTES, self.path_name(owner)));
        owner.unwrap_or(PackageId::NONE)
    }

    fn describe_fields(&mut self, ty: Type, fields: &[Field], owner: PackageId, mut at: u64, image: &mut Image) {
        const EMBEDDED: u8 = 8;
        for (field, &offset) in fields.iter().zip(&self.shapes.of(ty).offsets) {
            image.point(
                at,
                self.member_name(field.member, owner, if field.embedded { EMBEDDED } else { 0 }, &field.tag),
            );
            image.point(at + WORD, self.descriptor(field.ty));
            image.put_word(at + 2 * WORD, offset);
            at += 3 * WORD;
        }
    }
}

fn kind_number(kind: &TypeKind) -> u8 {
    match kind {
        TypeKind::Basic(Basic::String) => 24,
        TypeKind::Basic(Basic::UnsafePointer) => 26,
        // From `bool` to `complex128`, the order is the same.
        TypeKind::Basic(basic) => *basic as u8,
        TypeKind::Array { .. } => 17,
        TypeKind::Chan { .. } => 18,
        TypeKind::Func(_) => 19,
        TypeKind::Interface(_) => 20,
        TypeKind::Map { .. } => 21,
        TypeKind::Pointer(_) => 22,
        TypeKind::Slice(_) => 23,
        _ => 25,
    }
}
