//! Declaring names in blocks, and finding what a name stands for.

use aloop_go_syntax::{Kind, Name, Node};
use rustc_hash::FxHashMap;

use super::Checker;
use crate::facts::Fact;
use crate::object::{Flags, Object, ObjectKind};
use crate::types::Type;

/// The names of all open blocks, in one table so that finding one costs the same at any depth.
#[derive(Clone, Default)]
pub(super) struct Locals {
    bindings: Vec<Binding>,
    visible: FxHashMap<Name, usize>,
    /// The first binding of the innermost block.
    block: usize,
}

#[derive(Clone, Copy)]
struct Binding {
    name: Name,
    object: Object,
    shadows: Option<usize>,
    /// How many functions are around it.
    depth: usize,
    must_be_used: bool,
}

impl Checker<'_> {
    pub(super) fn new_object(&mut self, node: Node, kind: ObjectKind, ty: Type) -> Object {
        let object = self.store.new_object(self.tree.name(node), kind, (self.id, self.place.file, Some(node)), ty);
        self.facts().set(node, Fact::Declares(object));
        self.facts().set_type(node, ty);
        object
    }

    pub(super) fn in_block<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.place.locals.bindings.len();
        let outer = std::mem::replace(&mut self.place.locals.block, first);
        let result = check(self);
        while self.place.locals.bindings.len() > first {
            let locals = &mut self.place.locals;
            let Binding { name, object, shadows, must_be_used, .. } = locals.bindings.pop().expect("it is not empty");
            match shadows {
                Some(earlier) => locals.visible.insert(name, earlier),
                None => locals.visible.remove(&name),
            };
            if must_be_used && !self.store.has_flag(object, Flags::USED) {
                self.error_at_object(object, format!("declared and not used: {name}"));
            }
        }
        self.place.locals.block = outer;
        result
    }

    /// Gives the object the name that `ident` has, in the innermost block.
    pub(super) fn bind(&mut self, ident: Node, object: Object, must_be_used: bool) {
        let name = self.tree.name(ident);
        if name == Name::BLANK {
            return;
        }
        if self.in_this_block(name).is_some() {
            return self.error(ident, format!("{name} redeclared in this block"));
        }
        let (depth, locals) = (self.place.frames.len(), &mut self.place.locals);
        let shadows = locals.visible.insert(name, locals.bindings.len());
        locals.bindings.push(Binding { name, object, shadows, depth, must_be_used });
    }

    pub(super) fn in_this_block(&self, name: Name) -> Option<Object> {
        let locals = &self.place.locals;
        locals.visible.get(&name).filter(|&&at| at >= locals.block).map(|&at| locals.bindings[at].object)
    }

    /// The object, and for a local one the number of functions around it.
    #[inline]
    pub(super) fn find(&self, name: Name) -> Option<(Object, Option<usize>)> {
        if let Some(&at) = self.place.locals.visible.get(&name) {
            let binding = &self.place.locals.bindings[at];
            return Some((binding.object, Some(binding.depth)));
        }
        let outer = self.scope.get(&name).or_else(|| self.file_scopes[self.place.file as usize].names.get(&name));
        Some((*outer.or_else(|| self.shared.universe.scope.get(&name))?, None))
    }

    /// What an identifier stands for. This notes a capture, but does not count as a use of a variable.
    pub(super) fn mention(&mut self, ident: Node) -> Option<Object> {
        let name = self.tree.name(ident);
        let Some((object, depth)) = self.find(name) else {
            return match name {
                Name::BLANK => self.fail(ident, "cannot use _ as value or type"),
                _ if name.is_exported() && self.file_scopes[self.place.file as usize].lacks_dot_import => None,
                _ => self.fail(ident, format!("undefined: {name}")),
            };
        };
        let data = self.store.object(object);
        match depth {
            Some(depth) if depth < self.place.frames.len() && data.kind == ObjectKind::Local => {
                self.store.set_flag(object, Flags::CAPTURED);
                for frame in self.place.frames[depth..].iter_mut().rev() {
                    if !frame.capture(object) {
                        break;
                    }
                }
            }
            None if data.package != self.id && name.is_exported() => {
                if let Some(&import) = self.file_scopes[self.place.file as usize].dot_imported.get(&name) {
                    self.store.set_flag(import, Flags::USED);
                }
            }
            None if object == self.shared.universe.any || object == self.shared.universe.comparable => {
                self.require_version(ident, 18, name.as_str());
            }
            _ => {}
        }
        Some(object)
    }

    /// The import that the node names, if it names one.
    pub(super) fn import_named(&self, node: Node) -> Option<Object> {
        let Kind::Ident(name) = self.tree.kind(node) else { return None };
        let import = *self.file_scopes[self.place.file as usize].names.get(&name)?;
        let is_import = matches!(self.store.object(import).kind, ObjectKind::Import(_));
        (is_import && !self.place.locals.visible.contains_key(&name)).then_some(import)
    }

    fn imported_scope(&self, import: Object) -> Option<&super::Scope> {
        let ObjectKind::Import(package) = self.store.object(import).kind else { return None };
        self.shared.scopes.get(package.index())?.get()
    }

    /// What `import.member` stands for.
    pub(super) fn qualified(&mut self, import: Object, member: Node) -> Option<Object> {
        self.store.set_flag(import, Flags::USED);
        let (package, name) = (self.store.object(import).name, self.tree.name(member));
        match self.imported_scope(import)?.get(&name) {
            Some(&object) if name.is_exported() => Some(object),
            Some(_) => self.fail(member, format!("name {name} not exported by package {package}")),
            None => self.fail(member, format!("undefined: {package}.{name}")),
        }
    }

    /// What a name or a qualified name stands for, with no effect and no error.
    pub(super) fn peek(&self, node: Node) -> Option<Object> {
        match self.tree.kind(self.tree.unparen(node)) {
            Kind::Ident(name) => Some(self.find(name)?.0),
            Kind::Selector { base, member } => {
                self.imported_scope(self.import_named(base)?)?.get(&self.tree.name(member)).copied()
            }
            _ => None,
        }
    }
}
