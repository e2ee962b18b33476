//! Which methods can be called. A method is kept if its type may be in an interface on which it is called.

use aloop_go::types::{Member, Type, TypeKind};
use aloop_ir::Symbol;
use rustc_hash::{FxHashMap, FxHashSet};

use super::image::Image;
use super::{Key, World};
use crate::shape::WORD;

/// With any of these, a program can call each exported method of each type that it can reflect on.
const METHOD_FINDERS: [&str; 2] = ["reflect.Value.Method", "reflect.(*rtype).Method"];
pub const ITAB_TYPE_AT: i32 = 8;
const ITAB_HASH_AT: u64 = 16;
pub const ITAB_METHODS_AT: i32 = 24;

#[derive(Default)]
pub(super) struct Methods {
    /// The types that an interface may hold, in order of discovery.
    pub(super) live: Vec<Type>,
    is_live: FxHashSet<Type>,
    /// How many of them each step has seen.
    matched: usize,
    opened: usize,
    pointed_to: usize,
    exposed: usize,
    holders: FxHashMap<Member, Vec<Type>>,
    callers: FxHashMap<Member, Vec<Type>>,
    /// The types that each called method of an interface belongs to.
    implementers: FxHashMap<(Type, Member), Vec<Type>>,
    pub(super) kept: FxHashSet<(Type, Member)>,
    /// Methods that reflection can find by index, and so may call with an ordinary receiver.
    pub(super) found: Vec<(Type, Member)>,
    /// The methods of interfaces that have a descriptor.
    pub(super) described: FxHashSet<(Member, Type)>,
    pub(super) descriptors: Vec<(Type, Symbol)>,
    pub(super) itabs: Vec<(Type, Type, Symbol)>,
    /// The names of the packages that own unexported members of other packages' types.
    pub(super) paths: Vec<Symbol>,
    /// Descriptors whose parts have no symbols yet.
    pub(super) unexplored: Vec<Type>,
}

impl<'p> World<'p> {
    pub fn interface_methods(&self, ty: Type) -> &'p [(Member, Type)] {
        &self.store.interface(ty).expect("it is an interface").methods
    }

    /// The first word of an interface of type `interface` that holds a `ty`.
    pub fn dynamic_word(&mut self, ty: Type, interface: Type) -> Symbol {
        self.make_live(ty);
        let (descriptor, interface) = (self.descriptor(ty), self.store.underlying(interface));
        if self.interface_methods(interface).is_empty() {
            return descriptor;
        }
        self.once(Key::Itab(ty, interface), |world| {
            world.descriptor(interface);
            let symbol = world.reserve(format!("go:itab.{},{}", world.short_name(ty), world.short_name(interface)));
            world.methods.itabs.push((ty, interface, symbol));
            symbol
        })
    }

    fn make_live(&mut self, ty: Type) {
        if self.methods.is_live.insert(ty) {
            self.descriptor(ty);
            self.methods.live.push(ty);
        }
    }

    pub fn note_invoke(&mut self, interface: Type, index: u32) {
        let (interface, member) =
            (self.store.underlying(interface), self.interface_methods(interface)[index as usize].0);
        if self.methods.implementers.contains_key(&(interface, member)) {
            return;
        }
        self.methods.implementers.insert((interface, member), Vec::new());
        self.methods.callers.entry(member).or_default().push(interface);
        for ty in self.methods.holders.get(&member).cloned().unwrap_or_default() {
            self.match_method(ty, interface, member);
        }
    }

    fn match_method(&mut self, ty: Type, interface: Type, member: Member) {
        if self.store.implements(ty, interface) {
            self.methods.implementers.entry((interface, member)).or_default().push(ty);
            self.methods.kept.insert((ty, member));
            self.method(ty, member, true);
        }
    }

    fn implementers(&self, interface: Type, index: u32) -> (Member, &[Type]) {
        let member = self.interface_methods(interface)[index as usize].0;
        (member, &self.methods.implementers[&(self.store.underlying(interface), member)])
    }

    /// The one function that a call through an interface can reach.
    pub fn only_implementation(&mut self, interface: Type, index: u32) -> Option<Symbol> {
        let (member, &[ty]) = self.implementers(interface, index) else { return None };
        Some(self.method(ty, member, true))
    }

    pub fn implementations(&mut self, interface: Type, index: u32) -> Vec<Symbol> {
        let (member, types) = self.implementers(interface, index);
        Vec::from(types).into_iter().map(|ty| self.method(ty, member, true)).collect()
    }

    /// The itabs and the descriptors.
    pub fn method_tables(&self) -> FxHashSet<Symbol> {
        self.methods.itabs.iter().map(|it| it.2).chain(self.methods.descriptors.iter().map(|it| it.1)).collect()
    }

    pub fn reflects_on_methods(&self) -> bool {
        METHOD_FINDERS.iter().any(|name| self.reached(name).is_some())
    }

    /// Follows the live types that are new, and what reflection can reach from them.
    pub(super) fn advance_methods(&mut self) {
        let store = self.store;
        let opens = self.reached("reflect.packEface").is_some() || self.reached("reflect.packEfaceData").is_some();
        let (points, exposes) = (self.reached("reflect.(*rtype).ptrTo").is_some(), self.reflects_on_methods());
        let next = |live: &[Type], seen: &mut usize, is_wanted: bool| {
            let ty = live.get(*seen).copied().filter(|_| is_wanted)?;
            *seen += 1;
            Some(ty)
        };
        loop {
            let methods = &mut self.methods;
            if let Some(ty) = methods.unexplored.pop() {
                self.explore_descriptor(ty);
            } else if let Some(ty) = next(&methods.live, &mut methods.matched, true) {
                for (member, _) in self.concrete_methods(ty) {
                    self.methods.holders.entry(member).or_default().push(ty);
                    for interface in self.methods.callers.get(&member).cloned().unwrap_or_default() {
                        self.match_method(ty, interface, member);
                    }
                }
            } else if let Some(ty) = next(&methods.live, &mut methods.opened, opens) {
                self.parts_of(ty).into_iter().for_each(|part| self.make_live(part));
            } else if let Some(ty) = next(&methods.live, &mut methods.pointed_to, points) {
                if !self.concrete_methods(store.pointer(ty)).is_empty() {
                    self.make_live(store.pointer(ty));
                }
            } else if let Some(ty) = next(&methods.live, &mut methods.exposed, exposes) {
                self.expose(ty);
            } else {
                return;
            }
        }
    }

    fn expose(&mut self, ty: Type) {
        if let Some(interface) = self.store.interface(ty) {
            interface.methods.iter().for_each(|method| self.make_live(method.1));
        }
        for (member, signature) in self.concrete_methods(ty).into_iter().filter(|it| it.0.name.is_exported()) {
            self.make_live(signature);
            self.methods.kept.insert((ty, member));
            self.methods.found.push((ty, member));
            [true, false].into_iter().for_each(|takes_word| _ = self.method(ty, member, takes_word));
        }
    }

    pub(super) fn is_live(&self, ty: Type) -> bool {
        self.methods.is_live.contains(&ty)
    }

    /// With their types, in the order of a descriptor's table.
    pub(super) fn concrete_methods(&self, ty: Type) -> Vec<(Member, Type)> {
        let (store, base) = (self.store, self.store.strip_pointer(ty).0);
        if store.is_interface(base) || !matches!(store.kind(base), TypeKind::Named { .. } | TypeKind::Struct(_)) {
            return Vec::new();
        }
        store.method_set(ty).iter().map(|(member, selection)| (*member, store.selected_type(selection))).collect()
    }

    /// The types of the values that reflection can take out of one.
    pub(super) fn parts_of(&self, ty: Type) -> Vec<Type> {
        let (store, mut parts) = (self.store, Vec::new());
        match store.under(ty) {
            TypeKind::Interface(_) => {}
            TypeKind::Func(signature) => {
                parts.extend([signature.params, signature.results].iter().flat_map(|&list| store.list(list)));
            }
            &TypeKind::Array { element, .. } => parts.extend([element, store.slice(element)]),
            kind => kind.for_each_part(|part| parts.push(part)),
        }
        parts
    }

    pub(super) fn write_itabs(&mut self) {
        for (ty, interface, symbol) in self.methods.itabs.clone() {
            let mut image = Image::default();
            image.point(0, self.descriptor(interface));
            image.point(ITAB_TYPE_AT as u64, self.descriptor(ty));
            image.put(ITAB_HASH_AT, &self.type_hash(ty).to_le_bytes());
            let mut at = ITAB_METHODS_AT as u64;
            for &(member, _) in self.interface_methods(interface) {
                if self.methods.kept.contains(&(ty, member)) {
                    image.point(at, self.method(ty, member, true));
                }
                at += WORD;
            }
            self.define(symbol, image, at);
        }
    }
}
