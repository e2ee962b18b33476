//! Declarations of constants, variables and types, in a package and in a function.

use aloop_go_syntax::{Kind, Node, Token};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::operand::Mode;
use super::{Checker, Place};
use crate::object::{Flags, Object, ObjectKind};
use crate::types::{Basic, Type, TypeKind};

/// A package-level declaration.
pub(super) struct Declaration<'a> {
    pub file: u32,
    pub what: Declared<'a>,
    /// The declarations of the constants, variables and functions that it mentions.
    pub uses: Vec<usize>,
}

#[derive(Clone)]
pub(super) enum Declared<'a> {
    Constant(Constant),
    Variables { objects: SmallVec<[Object; 2]>, spec: Node, ty: Option<Node>, values: &'a [Node] },
    Type { object: Object, spec: Node },
    Function { object: Object, node: Node },
}

#[derive(Clone, Copy)]
pub(super) struct Constant {
    object: Object,
    ty: Option<Node>,
    value: Option<Node>,
    iota: i64,
    repeats: bool,
}

impl<'a> Declaration<'a> {
    pub fn new(file: u32, what: Declared<'a>) -> Self {
        Self { file, what, uses: Vec::new() }
    }
}

impl Declared<'_> {
    pub fn objects(&self) -> &[Object] {
        match self {
            Self::Variables { objects, .. } => objects,
            Self::Constant(Constant { object, .. }) | Self::Type { object, .. } | Self::Function { object, .. } => {
                std::slice::from_ref(object)
            }
        }
    }
}

impl<'a> Checker<'a> {
    /// Types come first, then signatures, so that nearly every expression finds all that it needs resolved.
    pub(super) fn resolve_all(&mut self) {
        self.each_declaration(|checker, what| {
            if let Declared::Type { object, .. } = what {
                checker.resolve(object);
            }
        });
        self.each_declaration(|checker, what| {
            if let Declared::Type { object, spec } = what {
                checker.finish_type(object, spec);
            }
        });
        self.each_declaration(|checker, what| {
            if let Declared::Function { object, .. } = what {
                checker.resolve(object);
            }
        });
        self.run_deferred();
        self.each_declaration(|checker, what| _ = checker.resolve(what.objects()[0]));
    }

    pub(super) fn check_initializers_and_functions(&mut self) {
        self.each_declaration(|checker, what| match what {
            Declared::Variables { objects, spec, ty: Some(_), values } => {
                checker.initialize(&objects, Some(checker.store.type_of(objects[0])), values, spec);
            }
            Declared::Function { object, node } => checker.function_body(object, node),
            _ => {}
        });
    }

    fn each_declaration(&mut self, mut check: impl FnMut(&mut Self, Declared<'a>)) {
        (0..self.declarations.len()).for_each(|index| self.in_declaration(index, &mut check));
    }

    fn in_declaration(&mut self, owner: usize, check: impl FnOnce(&mut Self, Declared<'a>)) {
        let Declaration { file, ref what, .. } = self.declarations[owner];
        let what = what.clone();
        self.within(Place { file, owner, ..Place::default() }, |checker| check(checker, what));
    }

    /// Makes sure that the object has its type, and its value or underlying type. It fails on a cycle.
    #[inline]
    pub(super) fn resolve(&mut self, object: Object) -> Option<()> {
        if self.store.has_flag(object, Flags::RESOLVED) || self.store.object(object).package != self.id {
            return Some(());
        }
        if self.store.has_flag(object, Flags::STARTED) {
            self.report_cycle(object);
            return None;
        }
        if let Some(&index) = self.declaration_of.get(&object) {
            self.in_declaration(index, Self::resolve_declaration);
        }
        Some(())
    }

    fn resolve_declaration(&mut self, what: Declared<'a>) {
        let outer = self.in_progress.len();
        what.objects().iter().for_each(|&object| self.store.set_flag(object, Flags::STARTED));
        self.in_progress.extend(what.objects());
        match what {
            Declared::Constant(constant) => self.constant(constant),
            Declared::Variables { ref objects, ty: Some(ty), .. } => {
                let ty = self.value_type(ty);
                objects.iter().for_each(|&object| self.set_type(object, ty));
            }
            Declared::Variables { ref objects, spec, ty: None, values } => self.initialize(objects, None, values, spec),
            Declared::Type { object, spec } => self.type_declaration(object, spec),
            Declared::Function { object, node } => self.function_signature(object, node),
        }
        self.in_progress.drain(outer..).for_each(|object| self.store.set_flag(object, Flags::RESOLVED));
    }

    pub(super) fn set_type(&mut self, object: Object, ty: Type) {
        self.store.set_type(object, ty);
        if let Some(node) = self.store.object(object).node {
            self.facts().set_type(node, ty);
        }
    }

    pub(super) fn local_declaration(&mut self, keyword: Token, specs: &'a [Node]) {
        match keyword {
            Token::Const => self.constant_group(specs, |checker, constants| {
                constants.iter().for_each(|&constant| checker.constant(constant));
                constants.iter().for_each(|constant| checker.bind_declared(constant.object, false));
            }),
            Token::Var => specs.iter().for_each(|&spec| self.local_variables(spec)),
            _ => specs.iter().for_each(|&spec| self.local_type(spec)),
        }
    }

    pub(super) fn bind_declared(&mut self, object: Object, must_be_used: bool) {
        self.bind(self.store.object(object).node.expect("it is declared in a file"), object, must_be_used);
    }

    fn local_variables(&mut self, spec: Node) {
        let Kind::ValueSpec { names, ty, values } = self.tree.kind(spec) else { return };
        let (tree, ty) = (self.tree, ty.map(|ty| self.value_type(ty)));
        let new = |&name: &Node| self.new_object(name, ObjectKind::Local, ty.unwrap_or(Type::INVALID));
        let objects: SmallVec<[Object; 4]> = tree.list(names).iter().map(new).collect();
        self.initialize(&objects, ty, self.tree.list(values), spec);
        objects.into_iter().for_each(|object| self.bind_declared(object, true));
        self.note_variable(spec);
    }

    fn initialize(&mut self, objects: &[Object], ty: Option<Type>, values: &[Node], spec: Node) {
        if values.is_empty() && ty != Some(Type::INVALID) {
            return;
        }
        let mut targets: SmallVec<[_; 4]> = objects.iter().map(|_| ty).collect();
        let succeeded = !values.is_empty() && self.assign_all(&mut targets, values, spec, "variable declaration");
        for (&object, target) in objects.iter().zip(targets) {
            self.set_type(object, target.unwrap_or(Type::INVALID));
            if !succeeded {
                self.store.set_flag(object, Flags::USED);
            }
        }
    }

    /// Hands on the constants of each spec, with the type and values that it has or repeats.
    pub(super) fn constant_group(&mut self, specs: &[Node], mut each: impl FnMut(&mut Self, SmallVec<[Constant; 2]>)) {
        let (tree, mut last) = (self.tree, (None, &[][..]));
        for (iota, &spec) in (0..).zip(specs) {
            let Kind::ValueSpec { names, ty, values } = tree.kind(spec) else { continue };
            let (names, repeats) = (tree.list(names), ty.is_none() && values.is_empty());
            if !repeats {
                last = (ty, tree.list(values));
            }
            let (ty, values) = last;
            if let Some(&extra) = values.get(names.len()) {
                self.error(if repeats { spec } else { extra }, "more values than constants");
            } else if let Some(&name) = names.get(values.len()) {
                self.error(name, format!("missing value for constant {}", tree.name(name)));
            }
            let constants = names.iter().enumerate().map(|(index, &name)| {
                let object = self.new_object(name, ObjectKind::Constant, Type::INVALID);
                Constant { object, ty, value: values.get(index).copied(), iota, repeats }
            });
            let constants = constants.collect();
            each(self, constants);
        }
    }

    fn constant(&mut self, constant: Constant) {
        let outer = (self.place.iota, self.place.blame);
        self.place.iota = Some(constant.iota);
        self.place.blame = self.store.object(constant.object).node.filter(|_| constant.repeats);
        self.evaluate_constant(constant);
        (self.place.iota, self.place.blame) = outer;
    }

    fn evaluate_constant(&mut self, Constant { object, ty: written, value, .. }: Constant) -> Option<()> {
        let ty = written.map(|ty| self.type_expression(ty));
        if let (Some(node), Some(ty)) = (written, ty) {
            self.complete(node, ty, true);
            if !self.store.is(ty, Basic::CONSTANT) {
                self.discard(value.as_slice());
                self.store.underlying(ty).valid()?;
                return self.fail(node, format!("invalid constant type {}", self.show(ty)));
            }
        }
        let mut x = self.value(value?)?;
        if let (Some(ty), Mode::Constant(_)) = (ty, &x.mode) {
            self.assign(&mut x, ty, "constant declaration")?;
        }
        let Mode::Constant(value) = x.mode else {
            return self.fail(x.node, format!("{} is not constant", self.describe(&x)));
        };
        self.store.set_constant(object, x.ty, value);
        self.set_type(object, x.ty);
        Some(())
    }

    /// Makes the object of a type spec, with its type parameters but not yet their constraints.
    pub(super) fn new_type_name(&mut self, spec: Node) -> Object {
        let Kind::TypeSpec { name, type_params, alias, .. } = self.tree.kind(spec) else { unreachable!("it parsed") };
        let inherited = self.place.type_params.filter(|_| !alias).map_or(&[][..], |params| self.store.list(params));
        let kind = if alias { ObjectKind::Alias } else { ObjectKind::Defined { inherited: inherited.len() as u32 } };
        let object = self.new_object(name, kind, Type::INVALID);
        let args = self.store.tuple(&[inherited, &self.new_type_params(type_params)].concat());
        self.store.set_type_params(object, args);
        match (alias, type_params) {
            (true, Some(_)) => self.require_version(name, 23, "a generic type alias"),
            (true, None) => self.require_version(name, 9, "a type alias"),
            (false, _) => self.set_type(object, self.store.intern(TypeKind::Named { object, args })),
        }
        object
    }

    fn local_type(&mut self, spec: Node) {
        let object = self.new_type_name(spec);
        self.bind_declared(object, false);
        let was_early = std::mem::replace(&mut self.early, true);
        self.resolve_declaration(Declared::Type { object, spec });
        self.finish_type(object, spec);
        if !was_early {
            self.run_deferred();
        }
    }

    fn type_declaration(&mut self, object: Object, spec: Node) {
        let Kind::TypeSpec { alias, ty: written, .. } = self.tree.kind(spec) else { return };
        let mut ty = self.in_block(|checker| {
            checker.bind_type_params(checker.store.own_type_params(object));
            checker.type_expression(written)
        });
        if self.store.is_param(ty) && (!alias || self.store.own_type_params(object).contains(&ty)) {
            self.error(written, "cannot use a type parameter as the whole of a type declaration");
            ty = Type::INVALID;
        }
        if !alias {
            self.resolve_contents(ty, &mut FxHashSet::default());
        }
        ty = if self.cyclic.contains(&object) { Type::INVALID } else { ty };
        if alias {
            self.set_type(object, ty);
        } else {
            self.store.set_underlying(self.store.type_of(object), self.store.underlying(ty));
            if self.store.object(object).name.as_str() == "align64" && self.unit.is_atomic() {
                self.store.set_flag(object, Flags::ALIGN_64);
            }
        }
    }

    /// Resolves the defined types that a value of this type contains, and notes the type parameters that it does.
    fn resolve_contents(&mut self, ty: Type, seen: &mut FxHashSet<Type>) {
        let store = self.store;
        if ty.basic().is_some() || !seen.insert(ty) {
            return;
        }
        match store.kind(ty) {
            TypeKind::Array { element, .. } => self.resolve_contents(*element, seen),
            TypeKind::Struct(fields) => fields.iter().for_each(|field| self.resolve_contents(field.ty, seen)),
            TypeKind::Interface(interface) => {
                interface.terms.iter().flatten().for_each(|term| self.resolve_contents(term.ty, seen));
            }
            TypeKind::Param(param) => store.set_flag(*param, Flags::CONTAINED),
            TypeKind::Named { object, args } if self.resolve(*object).is_some() => {
                for (&param, &arg) in store.list(store.type_params(*object)).iter().zip(store.list(*args)) {
                    if matches!(store.kind(param), TypeKind::Param(param) if store.has_flag(*param, Flags::CONTAINED)) {
                        self.resolve_contents(arg, seen);
                    }
                }
            }
            _ => {}
        }
    }

    /// Constraints come after the type itself, which they may mention.
    fn finish_type(&mut self, object: Object, spec: Node) {
        let Kind::TypeSpec { type_params, .. } = self.tree.kind(spec) else { return };
        let (store, params) = (self.store, self.store.own_type_params(object));
        self.in_block(|checker| {
            checker.bind_type_params(params);
            checker.constrain(type_params, params);
        });
        if let (Some(methods), TypeKind::Struct(fields)) = (store.methods(object), store.under(store.type_of(object))) {
            for field in fields {
                if let Some(&method) = methods.get(&field.member.name)
                    && field.member == self.member(field.member.name)
                {
                    self.error_at_object(method, format!("field and method with the same name {}", field.member.name));
                }
            }
        }
    }

    /// Resolves every type that can be reached from this one, for an expression that is evaluated early.
    ///
    /// A type in progress may be pointed to, but there can be no value of it yet.
    pub(super) fn complete(&mut self, node: Node, ty: Type, is_value: bool) -> Option<()> {
        if !self.early || ty.basic().is_some() || self.complete.contains(&ty) {
            return Some(());
        }
        let (store, mut seen, mut pending, mut whole) = (self.store, FxHashSet::default(), vec![ty], true);
        while let Some(next) = pending.pop() {
            if self.complete.contains(&next) || !seen.insert(next) {
                continue;
            }
            store.kind(next).for_each_part(|part| pending.push(part));
            if let TypeKind::Named { object, .. } = *store.kind(next)
                && store.object(object).package == self.id
            {
                if !store.has_flag(object, Flags::STARTED) {
                    self.nested(node, |checker| checker.resolve(object));
                }
                whole &= store.has_flag(object, Flags::RESOLVED);
                pending.extend(store.declared_underlying(store.type_of(object)));
            }
        }
        if whole {
            self.complete.extend(seen);
        } else if is_value {
            self.resolve_contents(ty, &mut FxHashSet::default());
            return (!self.in_progress.iter().any(|object| self.cyclic.contains(object))).then_some(());
        }
        Some(())
    }
}
