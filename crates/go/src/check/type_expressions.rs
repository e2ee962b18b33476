//! The types that syntax denotes.

use aloop_go_syntax::{Kind, Name, Node, Token, literal};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::deferred::Check;
use super::operand::Mode;
use super::{Checker, counted};
use crate::facts::Fact;
use crate::object::{Object, ObjectKind};
use crate::types::{Basic, Field, Member, Signature, Type, TypeKind};

pub(super) type Types = SmallVec<[Type; 6]>;

impl Checker<'_> {
    /// A type that values can have, which a constraint is not.
    pub(super) fn value_type(&mut self, node: Node) -> Type {
        let ty = self.type_expression(node);
        if ty.basic().is_none() && matches!(self.store.kind(ty), TypeKind::Named { .. } | TypeKind::Interface(_)) {
            self.defer(node, Check::ValueType(ty));
        }
        ty
    }

    pub(super) fn type_expression(&mut self, node: Node) -> Type {
        let ty = self.nested(node, |checker| checker.denoted_type(node)).unwrap_or(Type::INVALID);
        self.record_type(node, ty)
    }

    pub(super) fn record_type(&mut self, node: Node, ty: Type) -> Type {
        self.facts().set(node, Fact::Type);
        self.facts().set_type(node, ty);
        ty
    }

    fn denoted_type(&mut self, node: Node) -> Option<Type> {
        let tree = self.tree;
        let kind = match tree.kind(node) {
            Kind::Ident(_) | Kind::Selector { .. } => {
                let object = self.type_name(node)?;
                return self.plain_type(node, object);
            }
            Kind::Paren(inner) => return Some(self.type_expression(inner)),
            Kind::Index { base, indices } => return self.instance(node, base, tree.list(indices)),
            Kind::Unary { op: Token::Mul, operand } => TypeKind::Pointer(self.value_type(operand).valid()?),
            Kind::SliceType(element) => TypeKind::Slice(self.value_type(element)),
            Kind::ArrayType { len, element } => {
                let (len, element) = (self.array_length(len), self.value_type(element));
                TypeKind::Array { len: len?, element }
            }
            Kind::MapType { key: written, value } => {
                let key = self.value_type(written);
                self.defer(written, Check::MapKey(key));
                TypeKind::Map { key, value: self.value_type(value) }
            }
            Kind::ChanType { direction, element } => TypeKind::Chan { direction, element: self.value_type(element) },
            Kind::StructType { fields, .. } => self.struct_type(tree.list(fields)),
            Kind::InterfaceType { elements, .. } => self.interface_type(tree.list(elements)),
            Kind::FuncType { params, results, .. } => TypeKind::Func(self.signature(params, results)),
            Kind::Ellipsis(_) => return self.fail(node, "invalid use of ..."),
            _ => {
                self.discard(&[node]);
                return self.fail(node, format!("{} is not a type", self.text(node)));
            }
        };
        Some(self.store.intern(kind))
    }

    /// The object of a type's name, which may be generic.
    fn type_name(&mut self, node: Node) -> Option<Object> {
        let object = match self.tree.kind(node) {
            Kind::Ident(_) => Some(self.mention(node)?),
            Kind::Selector { base, member } if let Some(import) = self.import_named(base) => {
                Some(self.qualified(import, member)?)
            }
            _ => self.any(node).map(|_| None)?,
        };
        match object.map(|object| (object, self.store.object(object).kind)) {
            Some((object, ObjectKind::Defined { .. } | ObjectKind::TypeParam)) => Some(object),
            Some((object, ObjectKind::Alias)) => self.resolve(object).map(|()| object),
            _ => {
                object.inspect(|&object| self.store.set_flag(object, crate::object::Flags::USED));
                self.fail(node, format!("{} is not a type", self.text(node)))
            }
        }
    }

    pub(super) fn is_generic_type(&self, object: Object) -> bool {
        matches!(self.store.object(object).kind, ObjectKind::Defined { .. } | ObjectKind::Alias)
            && !self.store.own_type_params(object).is_empty()
    }

    /// The type of a name that is written without type arguments.
    pub(super) fn plain_type(&mut self, node: Node, object: Object) -> Option<Type> {
        if self.is_generic_type(object) {
            return self.fail(node, format!("cannot use generic type {} without instantiation", self.text(node)));
        }
        self.store.type_of(object).valid()
    }

    fn instance(&mut self, node: Node, base: Node, written: &[Node]) -> Option<Type> {
        self.require_version(node, 18, "type instantiation");
        let (store, object, args) = (self.store, self.type_name(base), self.type_arguments(written));
        let (object, args) = (object?, args?);
        if !self.is_generic_type(object) {
            store.type_of(object).valid()?;
            return self.fail(base, format!("{} is not a generic type", self.text(base)));
        }
        let (params, wanted) = (store.type_params(object), store.own_type_params(object).len());
        if args.len() != wanted {
            let message = format!("{} takes {}, not {}", self.text(base), counted(wanted, "type argument"), args.len());
            return self.fail(written.get(wanted).copied().unwrap_or(base), message);
        }
        let inherited = &store.list(params)[..store.list(params).len() - wanted];
        let args = store.tuple(&[inherited, &args].concat());
        self.check_type_arguments(params, args, inherited.len(), written, node);
        Some(store.substitute(store.type_of(object), params, args))
    }

    pub(super) fn type_arguments(&mut self, written: &[Node]) -> Option<Types> {
        let args: Types = written.iter().map(|&arg| self.value_type(arg)).collect();
        (!args.contains(&Type::INVALID)).then_some(args)
    }

    /// `written` has the arguments from `first` on, as far as they are not inferred. `node` stands for the others.
    pub(super) fn check_type_arguments(
        &mut self,
        params: Type,
        args: Type,
        first: usize,
        written: &[Node],
        node: Node,
    ) {
        for (index, (&param, &arg)) in self.store.list(params).iter().zip(self.store.list(args)).enumerate().skip(first)
        {
            let node = written.get(index - first).copied().unwrap_or(node);
            self.note_type_argument(node, param, arg);
            self.defer(node, Check::TypeArgument { params, args, index });
        }
    }

    fn array_length(&mut self, node: Node) -> Option<u64> {
        if let Kind::Ellipsis(_) = self.tree.kind(node) {
            return self.fail(node, "invalid use of [...] array outside a composite literal");
        }
        if let Kind::Ident(name) = self.tree.kind(node) {
            let object = self.mention(node)?;
            if !matches!(self.store.object(object).kind, ObjectKind::Constant | ObjectKind::Iota) {
                self.store.set_flag(object, crate::object::Flags::USED);
                return self.fail(node, format!("invalid array length {name}"));
            }
        }
        let x = self.value(node)?;
        let Mode::Constant(value) = &x.mode else {
            return self.fail(node, format!("array length {} must be constant", self.describe(&x)));
        };
        match value.to_i128().filter(|_| x.ty.is_untyped() || self.store.is(x.ty, Basic::INTEGER)) {
            Some(len) if (0..=i64::MAX.into()).contains(&len) => Some(len as u64),
            _ => self.fail(node, format!("invalid array length {}", self.describe(&x))),
        }
    }

    pub(super) fn member(&self, name: Name) -> Member {
        Member::new(name, self.id)
    }

    fn struct_type(&mut self, written: &[Node]) -> TypeKind {
        let (tree, mut fields, mut seen) = (self.tree, Vec::with_capacity(written.len()), FxHashSet::default());
        for &field in written {
            let Kind::Field { names, ty: node, tag } = tree.kind(field) else { continue };
            let (ty, embedded) = (self.value_type(node), names.is_empty());
            let tag: Box<[u8]> = tag.map(|tag| literal::string_value(tree.text(tag))).unwrap_or_default().into();
            let implied = embedded.then(|| self.embedded_name(node));
            if embedded {
                self.defer(node, Check::EmbeddedField(ty));
            }
            for &ident in tree.list(names).iter().chain(&implied) {
                let name = tree.name(ident);
                if name == Name::BLANK || seen.insert(name) {
                    fields.push(Field { member: self.member(name), ty, embedded, tag: tag.clone() });
                } else {
                    self.error(ident, format!("field {name} redeclared"));
                }
            }
        }
        TypeKind::Struct(fields.into())
    }

    fn embedded_name(&self, node: Node) -> Node {
        match self.tree.kind(node) {
            Kind::Unary { operand: inner, .. } | Kind::Index { base: inner, .. } => self.embedded_name(inner),
            Kind::Selector { member, .. } => member,
            _ => node,
        }
    }

    fn signature(&mut self, params: Node, results: Option<Node>) -> Signature {
        let (tree, params, results) = (self.tree, self.tree.items(params), self.tree.items(results));
        let names = params.iter().chain(results).flat_map(|&field| tree.field(field).0);
        let mut names: SmallVec<[_; 8]> = names.map(|&ident| (tree.name(ident), ident)).collect();
        names.sort_unstable_by_key(|&(name, ident)| (name.number(), ident));
        for pair in names.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].0 != Name::BLANK) {
            self.error(pair[1].1, format!("{} redeclared in this block", pair[1].0));
        }
        let (params, variadic) = self.parameter_types(params, true);
        Signature { params, results: self.parameter_types(results, false).0, variadic }
    }

    fn parameter_types(&mut self, fields: &[Node], may_be_variadic: bool) -> (Type, bool) {
        let (mut types, mut variadic) = (Types::new(), false);
        for (index, &field) in fields.iter().enumerate() {
            let (names, node) = self.tree.field(field);
            let ty = if let Kind::Ellipsis(Some(element)) = self.tree.kind(node) {
                variadic = may_be_variadic && index + 1 == fields.len() && names.len() <= 1;
                if !variadic {
                    self.error(node, "can only use ... with the final parameter");
                }
                let element = self.value_type(element);
                self.record_type(node, if variadic { self.store.slice(element) } else { element })
            } else {
                self.value_type(node)
            };
            types.extend(std::iter::repeat_n(ty, names.len().max(1)));
        }
        (self.store.tuple(&types), variadic)
    }
}
