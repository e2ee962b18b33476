//! The ways in to checking an expression, and names, selectors and assertions.

use aloop_go_syntax::{Kind, Node, Token};
use smallvec::SmallVec;

use super::Checker;
use super::operand::{Mode, Operand};
use crate::constant::Value;
use crate::facts::Fact;
use crate::object::{Flags, Object, ObjectKind};
use crate::types::{Lookup, Selected, Signature, Type, TypeKind};

pub(super) type Operands = SmallVec<[Operand; 4]>;

impl Checker<'_> {
    /// An expression or a type.
    pub(super) fn any(&mut self, node: Node) -> Option<Operand> {
        let x = self.nested(node, |checker| checker.evaluate(node));
        self.record(node, x)
    }

    pub(super) fn record(&mut self, node: Node, x: Option<Operand>) -> Option<Operand> {
        if self.early {
            if x.is_none() && self.out.problems.is_empty() && !self.lacks_import {
                return self.fail(node, format!("{} needs a type that is still being declared", self.text(node)));
            }
            let x = x.as_ref()?;
            self.complete(node, x.ty, x.mode != Mode::Type)?;
        }
        let x = Operand { node, ..x? };
        match &x.mode {
            Mode::Type => self.facts().set(node, Fact::Type),
            Mode::Constant(value) => self.facts().set_constant(node, value.clone()),
            _ => _ = self.store.underlying(x.ty).valid()?,
        }
        self.facts().set_type(node, x.ty);
        x.ty.valid().map(|_| x)
    }

    /// Exactly one value.
    pub(super) fn value(&mut self, node: Node) -> Option<Operand> {
        let x = self.any(node)?;
        self.single(x, None)
    }

    /// Requires one value. A generic function gets its type arguments from `target`, if there is one.
    #[inline]
    pub(super) fn single(&mut self, x: Operand, target: Option<Type>) -> Option<Operand> {
        match x.mode {
            Mode::Builtin(_) => self.reject("", &x, " must be called"),
            Mode::Type => self.reject("", &x, " is not an expression"),
            Mode::Generic(..) => self.instantiate_value(x, target),
            Mode::Value if x.ty == Type::UNIT => self.reject("", &x, " used as value"),
            Mode::Value if !self.store.list(x.ty).is_empty() => {
                self.reject("multiple-value ", &x, " in single-value context")
            }
            _ => Some(x),
        }
    }

    /// The values of a list, or of the one call in it. Generic functions are left as they are.
    pub(super) fn values(&mut self, nodes: &[Node]) -> Option<Operands> {
        let (mut operands, mut all_valid) = (Operands::new(), true);
        for &node in nodes {
            let x = match self.any(node) {
                Some(x) if matches!(x.mode, Mode::Generic(..)) => Some(x),
                Some(x) if nodes.len() == 1 && !self.store.list(x.ty).is_empty() => {
                    let parts = self.store.list(x.ty);
                    return Some(parts.iter().map(|&ty| Operand::new(node, ty, Mode::Part)).collect());
                }
                x => x.and_then(|x| self.single(x, None)),
            };
            all_valid &= x.is_some();
            operands.extend(x);
        }
        all_valid.then_some(operands)
    }

    /// Checks expressions after an error around them, so that their variables and imports count as used.
    pub(super) fn discard(&mut self, nodes: &[Node]) {
        for &node in nodes {
            match self.tree.kind(node) {
                Kind::KeyValue { key, value } if self.tree.is_ident(key) && self.peek(key).is_none() => {
                    self.discard(&[value])
                }
                Kind::KeyValue { key, value } => self.discard(&[key, value]),
                Kind::Composite { ty: None, elements, .. } => self.discard(self.tree.list(elements)),
                Kind::Ident(aloop_go_syntax::Name::BLANK) => {}
                _ => _ = self.any(node),
            }
        }
    }

    fn evaluate(&mut self, node: Node) -> Option<Operand> {
        let tree = self.tree;
        match tree.kind(node) {
            Kind::Ident(_) => {
                let object = self.mention(node)?;
                self.named(node, object)
            }
            Kind::Literal(token) => self.literal(node, token),
            Kind::Paren(inner) => match self.any(inner)? {
                // Inference does not reach through parentheses.
                x @ Operand { mode: Mode::Generic(..), .. } => self.instantiate_value(x, None),
                x => Some(x),
            },
            Kind::Selector { base, member } => self.selector(node, base, member),
            Kind::Call { callee, args, spread, .. } => self.call(node, callee, tree.list(args), spread),
            Kind::Binary { op, left, right, at } => self.binary(node, left, (op, at), right),
            Kind::Unary { op, operand } => self.unary(node, op, operand),
            Kind::Index { base, indices } => self.index(node, base, tree.list(indices)),
            Kind::Slice { base, bounds } => self.slice(node, base, bounds),
            Kind::Composite { .. } => self.composite(node, None),
            Kind::Function { ty, .. } => Some(Operand::value(node, self.function_literal(node, ty))),
            Kind::Assert { base, ty: Some(ty) } => self.assertion(node, base, ty),
            Kind::ArrayType { .. } | Kind::SliceType(_) | Kind::MapType { .. } | Kind::ChanType { .. } => {
                self.type_operand(node)
            }
            Kind::StructType { .. } | Kind::InterfaceType { .. } | Kind::FuncType { .. } => self.type_operand(node),
            _ => self.fail(node, format!("{} is not an expression", self.text(node))),
        }
    }

    pub(super) fn type_operand(&mut self, node: Node) -> Option<Operand> {
        Some(Operand::new(node, self.type_expression(node).valid()?, Mode::Type))
    }

    fn named(&mut self, node: Node, object: Object) -> Option<Operand> {
        let (store, data) = (self.store, self.store.object(object));
        let (mode, fact) = match data.kind {
            ObjectKind::Local => {
                store.set_flag(object, Flags::USED);
                (Mode::Variable, Fact::Use(object))
            }
            ObjectKind::Constant | ObjectKind::Global | ObjectKind::Function | ObjectKind::Method { .. } => {
                self.depend_on(object);
                self.resolve(object)?;
                let mode = match data.kind {
                    ObjectKind::Constant => Mode::Constant(store.constant(object)?.clone()),
                    ObjectKind::Global => Mode::Variable,
                    _ if store.type_params(object) == Type::UNIT => Mode::Value,
                    _ => Mode::Generic(object, Type::UNIT),
                };
                (mode, Fact::Use(object))
            }
            ObjectKind::Defined { .. } | ObjectKind::Alias | ObjectKind::TypeParam => {
                if data.kind == ObjectKind::Alias {
                    self.resolve(object)?;
                }
                return Some(Operand::new(node, self.plain_type(node, object)?, Mode::Type));
            }
            ObjectKind::Import(_) => {
                return self.fail(node, format!("use of package {} without selector", data.name));
            }
            ObjectKind::Builtin(builtin) => (Mode::Builtin(builtin), Fact::Builtin(builtin)),
            ObjectKind::Nil => (Mode::Value, Fact::Nil),
            ObjectKind::Iota => match self.place.iota {
                Some(iota) => (Mode::Constant(Value::Int(iota)), Fact::Plain),
                None => return self.fail(node, "cannot use iota outside constant declaration"),
            },
        };
        self.facts().set(node, fact);
        Some(Operand::new(node, store.type_of(object), mode))
    }

    fn literal(&mut self, node: Node, token: Token) -> Option<Operand> {
        let text = self.tree.text(node);
        let ty = match token {
            Token::Int => Type::UNTYPED_INT,
            Token::Float => Type::UNTYPED_FLOAT,
            Token::Imaginary => Type::UNTYPED_COMPLEX,
            Token::Rune => Type::UNTYPED_RUNE,
            _ => Type::UNTYPED_STRING,
        };
        if !self.allows(13) && !matches!(token, Token::Rune | Token::String) {
            let prefix = text.get(..2).unwrap_or_default().to_ascii_lowercase();
            if text.contains(&b'_') || prefix == b"0b" || prefix == b"0o" || prefix == b"0x" && token != Token::Int {
                self.require_version(node, 13, "this form of number");
            }
        }
        match Value::of_literal(token, text).filter(|value| !value.overflows()) {
            Some(value) => Some(Operand::new(node, ty, Mode::Constant(value))),
            None => self.fail(node, format!("constant {} is too large", self.text(node))),
        }
    }

    fn selector(&mut self, node: Node, base: Node, ident: Node) -> Option<Operand> {
        if let Some(import) = self.import_named(base) {
            let object = self.qualified(import, ident)?;
            return self.named(node, object);
        }
        let (store, name) = (self.store, self.tree.name(ident));
        let x = self.any(base)?;
        let x = if x.mode == Mode::Type { self.complete(base, x.ty, true).map(|()| x) } else { self.single(x, None) }?;
        let selection = match store.lookup(x.ty, self.member(name)) {
            Lookup::Found(selection) => selection,
            Lookup::Unknown => return None,
            Lookup::Ambiguous => return self.fail(ident, format!("ambiguous selector {}", self.text(node))),
            Lookup::Missing => {
                let why = match store.under(store.strip_pointer(x.ty).0) {
                    TypeKind::Interface(_) if !store.is_interface(x.ty) => {
                        "is a pointer to an interface, not an interface".into()
                    }
                    _ => format!("has no field or method {name}"),
                };
                return self.fail(ident, format!("{} undefined (type {} {why})", self.text(node), self.show(x.ty)));
            }
        };
        if let Selected::Method { object, .. } = selection.selected {
            self.depend_on(object);
            self.resolve(object)?;
        }
        let (mut ty, mut mode) = (store.selected_type(&selection), Mode::Value);
        match (selection.selected, &x.mode) {
            (Selected::Field(_), Mode::Type) => {
                return self.fail(ident, format!("{} is a field of a type, not of a value", self.text(node)));
            }
            (Selected::Field(_), _) if selection.indirect || x.mode == Mode::Variable => mode = Mode::Variable,
            (Selected::Field(_), _) => {}
            _ if selection.is_in_method_set() => {}
            (_, Mode::Variable) => self.mark_variable(base, Flags::ADDRESSED),
            _ => return self.fail(node, format!("cannot use pointer method {name} on {}", self.describe(&x))),
        }
        if let (Mode::Type, TypeKind::Func(signature)) = (&x.mode, store.kind(ty)) {
            let params = store.tuple(&[&[x.ty], store.list(signature.params)].concat());
            ty = store.intern(TypeKind::Func(Signature { params, ..*signature }));
        }
        let facts = self.facts();
        facts.set(node, Fact::Selection(facts.selections.len() as u32));
        facts.selections.push(selection);
        Some(Operand::new(node, ty, mode))
    }

    /// Sets the flag of the variable that an addressable expression is a part of, if no pointer is between them.
    pub(super) fn mark_variable(&mut self, mut node: Node, flag: Flags) {
        let (store, tree, facts) = (self.store, self.tree, &self.out.facts[self.place.file as usize]);
        loop {
            node = match (facts.facts[node.index()], tree.kind(node)) {
                (Fact::Use(object), _) => return store.set_flag(object, flag),
                (Fact::Selection(index), Kind::Selector { base, .. }) if !facts.selections[index as usize].indirect => {
                    base
                }
                (_, Kind::Index { base, .. })
                    if !store.each_under(facts.type_of(base), |kind| !matches!(kind, TypeKind::Array { .. })) =>
                {
                    base
                }
                (_, Kind::Paren(inner)) => inner,
                _ => return,
            };
        }
    }

    /// The operand of an assertion or a type switch.
    pub(super) fn interface_value(&mut self, node: Node) -> Option<Operand> {
        let x = self.value(node)?;
        if self.store.is_interface(x.ty) {
            Some(x)
        } else {
            self.reject("invalid operation: ", &x, " is not an interface")
        }
    }

    fn assertion(&mut self, node: Node, base: Node, written: Node) -> Option<Operand> {
        let (x, ty) = (self.interface_value(base), self.value_type(written));
        self.check_can_hold(node, &x?, ty.valid()?, "type assertion");
        Some(Operand::new(node, ty, Mode::CommaOk))
    }

    pub(super) fn check_can_hold(&mut self, node: Node, x: &Operand, ty: Type, what: &str) {
        if !self.store.is_interface(ty)
            && !self.store.is_param(ty)
            && let Some(why) = self.why_not_implemented(ty, x.ty)
        {
            self.error(node, format!("impossible {what}: {}\n{why}", self.text(node)));
        }
    }
}
