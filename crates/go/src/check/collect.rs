//! Enters a package's imports and top-level names, before any of them is resolved.

use aloop_go_syntax::{Kind, Name, Node, Token, literal};
use rustc_hash::FxHashMap;

use super::declarations::{Declaration, Declared};
use super::{Checker, Scope};
use crate::object::{Flags, Object, ObjectKind, PackageId};
use crate::types::Type;

#[derive(Default)]
pub(super) struct FileScope {
    pub names: Scope,
    /// The import that brought each name of a dot import.
    pub dot_imported: Scope,
    pub lacks_dot_import: bool,
    /// The imports that must be used, with their specs.
    imports: Vec<(Object, Node)>,
}

impl<'a> Checker<'a> {
    pub(super) fn collect(&mut self) {
        let files = 0..self.trees.len() as u32;
        self.file_scopes.resize_with(self.trees.len(), FileScope::default);
        files.clone().for_each(|file| self.in_file(file, Self::collect_names));
        files.clone().for_each(|file| self.in_file(file, Self::collect_imports));
        let types = self.declarations.iter().filter_map(|declaration| match declaration.what {
            Declared::Type { object, spec } => Some((object, (declaration.file, spec))),
            _ => None,
        });
        let (specs, mut methods) = (types.collect(), FxHashMap::default());
        files.for_each(|file| self.in_file(file, |checker| checker.collect_methods(&specs, &mut methods)));
        methods.into_iter().for_each(|(base, methods)| self.store.set_methods(base, methods));
    }

    fn collect_names(&mut self) {
        let tree = self.tree;
        if let Some(name) = tree.package.filter(|&name| tree.name(name) == Name::BLANK) {
            self.error(name, "invalid package name _");
        }
        for &node in &tree.declarations {
            match tree.kind(node) {
                Kind::Declaration { keyword: Token::Const, specs, .. } => {
                    self.constant_group(tree.list(specs), |checker, constants| {
                        constants.into_iter().for_each(|constant| checker.enter(Declared::Constant(constant)));
                    });
                }
                Kind::Declaration { keyword: Token::Var, specs, .. } => {
                    tree.list(specs).iter().for_each(|&spec| self.collect_variables(spec));
                }
                Kind::Declaration { keyword: Token::Type, specs, .. } => {
                    for &spec in tree.list(specs) {
                        let object = self.new_type_name(spec);
                        self.enter(Declared::Type { object, spec });
                    }
                }
                Kind::FuncDecl { receiver: None, name, .. } => {
                    let object = self.new_object(name, ObjectKind::Function, Type::INVALID);
                    self.enter(Declared::Function { object, node });
                }
                _ => {}
            }
        }
    }

    fn collect_variables(&mut self, spec: Node) {
        let Kind::ValueSpec { names, ty, values } = self.tree.kind(spec) else { return };
        let (names, values) = (self.tree.list(names), self.tree.list(values));
        // Variables with a value each are initialized apart.
        let size = if names.len() == values.len() { 1 } else { names.len() };
        for (index, group) in names.chunks(size).enumerate() {
            let objects = group.iter().map(|&name| self.new_object(name, ObjectKind::Global, Type::INVALID)).collect();
            let values = if names.len() == values.len() { &values[index..=index] } else { values };
            self.enter(Declared::Variables { objects, spec, ty, values });
        }
    }

    fn enter(&mut self, what: Declared<'a>) {
        for &object in what.objects() {
            self.declaration_of.insert(object, self.declarations.len());
            let data = self.store.object(object);
            let (name, is_function) = (data.name, data.kind == ObjectKind::Function);
            if name == Name::BLANK
                || name == Name::INIT && is_function
                || matches!(data.kind, ObjectKind::Method { .. })
            {
                continue;
            }
            if !is_function && (name == Name::INIT || name == Name::MAIN && self.unit.name == Name::MAIN) {
                self.error_at_object(object, format!("cannot declare {name}: it must be a function"));
            } else if *self.scope.entry(name).or_insert(object) != object {
                self.error_at_object(object, format!("{name} redeclared in this package"));
            }
        }
        self.declarations.push(Declaration::new(self.place.file, what));
    }

    fn collect_imports(&mut self) {
        let (tree, file) = (self.tree, self.place.file as usize);
        for spec in tree.specs(Token::Import) {
            let Kind::ImportSpec { name: rename, path } = tree.kind(spec) else { continue };
            let text = String::from_utf8_lossy(&literal::string_value(tree.text(path))).into_owned();
            let package = match self.unit.imports.get(&text) {
                Some(Ok(package)) => Some(*package),
                Some(Err(why)) => self.fail(path, why),
                None => self.fail(path, "the file changed while it was being read"),
            };
            let scope = package.and_then(|package| self.shared.scopes[package.index()].get());
            let own_name = package.map(|package| self.shared.units[package.index()].name);
            let guess = || Name::new(text.rsplit('/').next().unwrap_or_default());
            let name = rename.map(|rename| tree.name(rename)).or(own_name).unwrap_or_else(guess);
            let kind = ObjectKind::Import(package.unwrap_or(PackageId::NONE));
            let import = self.store.new_object(name, kind, (self.id, file as u32, Some(spec)), Type::INVALID);
            self.lacks_import |= scope.is_none();
            match (name, scope) {
                (Name::BLANK, _) => continue,
                (Name::INIT, _) => {
                    self.error(spec, "cannot import package as init: init must be a function");
                    continue;
                }
                (Name::DOT, None) => self.file_scopes[file].lacks_dot_import = true,
                (Name::DOT, Some(scope)) => {
                    for (&name, &object) in scope.iter().filter(|(name, _)| name.is_exported()) {
                        self.enter_imported(spec, name, object);
                        self.file_scopes[file].dot_imported.insert(name, import);
                    }
                }
                _ => self.enter_imported(spec, name, import),
            }
            if scope.is_some() {
                self.file_scopes[file].imports.push((import, spec));
            }
        }
    }

    fn enter_imported(&mut self, spec: Node, name: Name, object: Object) {
        let names = &mut self.file_scopes[self.place.file as usize].names;
        if names.contains_key(&name) {
            return self.error(spec, format!("{name} redeclared in this file"));
        }
        names.insert(name, object);
        if let Some(&declared) = self.scope.get(&name) {
            self.error_at_object(declared, format!("{name} already declared through import {}", self.text(spec)));
        }
    }

    pub(super) fn report_unused_imports(&mut self) {
        for file in 0..self.trees.len() {
            for (import, spec) in std::mem::take(&mut self.file_scopes[file].imports) {
                if !self.store.has_flag(import, Flags::USED) {
                    self.error_at_object(import, format!("{} imported and not used", self.trees[file].excerpt(spec)));
                }
            }
        }
    }

    fn collect_methods(&mut self, specs: &FxHashMap<Object, (u32, Node)>, methods: &mut FxHashMap<Object, Scope>) {
        let tree = self.tree;
        for &node in &tree.declarations {
            let Kind::FuncDecl { receiver: Some(receiver), name: ident, .. } = tree.kind(node) else { continue };
            let written = tree.items(receiver).first().map(|&field| tree.field(field).1);
            let (base, pointer_receiver) = written.and_then(|ty| self.receiver_base(ty, specs)).unzip();
            let kind = ObjectKind::Method { pointer_receiver: pointer_receiver == Some(true), base };
            let (object, name) = (self.new_object(ident, kind, Type::INVALID), tree.name(ident));
            if let Some(base) = base.filter(|_| name != Name::BLANK)
                && *methods.entry(base).or_default().entry(name).or_insert(object) != object
            {
                self.error(ident, format!("method {}.{name} already declared", self.store.object(base).name));
            }
            self.enter(Declared::Function { object, node });
        }
    }

    /// The defined type that a receiver names through any aliases, and whether by a pointer.
    fn receiver_base(&self, mut node: Node, specs: &FxHashMap<Object, (u32, Node)>) -> Option<(Object, bool)> {
        let (mut tree, mut pointer, mut aliases) = (self.tree, false, 0);
        while aliases <= specs.len() {
            node = match tree.kind(node) {
                Kind::Paren(inner) | Kind::Index { base: inner, .. } => inner,
                Kind::Unary { op: Token::Mul, operand } if !std::mem::replace(&mut pointer, true) => operand,
                Kind::Ident(name) => {
                    let object = *self.scope.get(&name)?;
                    let &(file, spec) = specs.get(&object)?;
                    (tree, aliases) = (&self.trees[file as usize], aliases + 1);
                    let Kind::TypeSpec { alias: true, ty, .. } = tree.kind(spec) else {
                        return Some((object, pointer));
                    };
                    ty
                }
                _ => return None,
            };
        }
        None
    }
}
