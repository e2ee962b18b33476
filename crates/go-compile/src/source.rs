//! A file's tree and facts, seen through the type arguments of one instance.

use aloop_go::constant::Value;
use aloop_go::types::{Lookup, Member, Selected, Selection, Signature, Store, Type, TypeKind};
use aloop_go::{Builtin, Facts, Meaning, Object, Over, PackageId, Program};
use aloop_go_syntax::{Kind, Node, Tree};

#[derive(Clone, Copy)]
pub struct Source<'p> {
    pub store: &'p Store,
    pub package: PackageId,
    pub file: u32,
    pub tree: &'p Tree,
    pub facts: &'p Facts,
    /// Tuples of the type parameters in scope, and of what they stand for.
    pub params: Type,
    pub args: Type,
}

impl<'p> Source<'p> {
    pub fn new(program: &'p Program, package: PackageId, file: u32) -> Self {
        let (tree, facts) = &program.packages[package.index()].files[file as usize];
        Self { store: &program.store, package, file, tree, facts, params: Type::UNIT, args: Type::UNIT }
    }

    /// The file that declares an object, with the object's type arguments.
    pub fn of(program: &'p Program, object: Object, args: Type) -> Self {
        let data = program.store.object(object);
        let params = if args == Type::UNIT { args } else { program.store.type_params(object) };
        Self { params, args, ..Self::new(program, data.package, data.file) }
    }

    pub fn concrete(&self, ty: Type) -> Type {
        self.store.substitute(ty, self.params, self.args)
    }

    pub fn ty(&self, node: Node) -> Type {
        self.concrete(self.facts.type_of(node)).defaulted()
    }

    pub fn type_of(&self, object: Object) -> Type {
        self.concrete(self.store.type_of(object))
    }

    pub fn meaning(&self, node: Node) -> Meaning<'p> {
        self.facts.meaning(node)
    }

    pub fn constant(&self, node: Node) -> Option<&'p Value> {
        if let Meaning::Constant(value) = self.meaning(node) { Some(value) } else { None }
    }

    pub fn is_nil(&self, node: Node) -> bool {
        self.meaning(self.tree.unparen(node)) == Meaning::Nil
    }

    pub fn is_type(&self, node: Node) -> bool {
        self.meaning(self.tree.unparen(node)) == Meaning::Type
    }

    pub fn builtin(&self, callee: Node) -> Option<Builtin> {
        if let Meaning::Builtin(builtin) = self.meaning(self.tree.unparen(callee)) { Some(builtin) } else { None }
    }

    pub fn declared(&self, node: Node) -> Option<Object> {
        if let Meaning::Declares(object) = self.meaning(node) { Some(object) } else { None }
    }

    /// The declared function that an expression names, with its type arguments.
    pub fn function(&self, node: Node) -> Option<(Object, Type)> {
        match (self.meaning(node), self.tree.kind(node)) {
            (Meaning::Instance(object, args), _) => Some((object, self.concrete(args))),
            (Meaning::Use(object), _) if self.store.object(object).kind == aloop_go::ObjectKind::Function => {
                Some((object, Type::UNIT))
            }
            (_, Kind::Paren(inner)) => self.function(inner),
            _ => None,
        }
    }

    /// The base of a selector that is no qualified name, and what it selects.
    pub fn selection(&self, node: Node) -> Option<(Node, Member, Selection)> {
        let (Meaning::Selection(selection), Kind::Selector { base, member }) =
            (self.meaning(node), self.tree.kind(node))
        else {
            return None;
        };
        let member = Member::new(self.tree.name(member), self.package);
        let is_settled = !self.store.is_generic(self.facts.type_of(base));
        Some((base, member, if is_settled { selection.clone() } else { select(self.store, self.ty(base), member) }))
    }

    /// The offset of the token after a node, such as the bracket of an index.
    pub fn token_after(&self, node: Node) -> u32 {
        let mut at = self.tree.end(node);
        loop {
            at += self.tree.source[at as usize..].iter().take_while(|byte| byte.is_ascii_whitespace()).count() as u32;
            let [comment] = self.tree.comments_in(at, at + 1) else { return at };
            at = comment.end;
        }
    }

    pub fn is_method(&self, selector: Node) -> bool {
        matches!(self.meaning(selector), Meaning::Selection(it) if !matches!(it.selected, Selected::Field(_)))
    }

    /// Whether an expression has several values.
    pub fn is_tuple(&self, node: Node) -> bool {
        matches!(self.store.kind(self.facts.type_of(self.tree.unparen(node))), TypeKind::Tuple(_))
    }

    pub fn ranges_over(&self, operand: Node) -> Over {
        match self.store.under(self.ty(operand)) {
            TypeKind::Basic(aloop_go::types::Basic::String) => Over::String,
            TypeKind::Array { .. } => Over::Array,
            TypeKind::Pointer(_) => Over::ArrayPointer,
            TypeKind::Slice(_) => Over::Slice,
            TypeKind::Map { .. } => Over::Map,
            TypeKind::Chan { .. } => Over::Channel,
            TypeKind::Func(_) => Over::Function,
            _ => Over::Integer,
        }
    }

    /// The variables of a list of parameters or results.
    pub fn variables(&self, fields: Option<Node>) -> Vec<Object> {
        let declaring = |field: &'p Node| match self.tree.field(*field).0 {
            [] => std::slice::from_ref(field),
            names => names,
        };
        self.tree.items(fields).iter().flat_map(declaring).filter_map(|&node| self.declared(node)).collect()
    }

    /// The parameters, results and body of a literal or of the rest of a declaration.
    pub fn parts(&self, function: Node) -> (Node, Option<Node>, Option<Node>) {
        if let Kind::Function { ty, body } = self.tree.kind(function)
            && let Kind::FuncType { params, results, .. } = self.tree.kind(ty)
        {
            return (params, results, body);
        }
        unreachable!("it is a function")
    }

    /// The nodes below a root, last first, without those inside function literals.
    pub fn own_nodes(&self, root: Node) -> impl Iterator<Item = Node> + use<'p> {
        let (tree, mut literal_start) = (self.tree, u32::MAX);
        tree.subtree(root).filter(move |&node| {
            let is_own = tree.start(node) < literal_start;
            if is_own {
                literal_start = if let Kind::Function { .. } = tree.kind(node) { tree.start(node) } else { u32::MAX };
            }
            is_own
        })
    }

    /// Whether a body calls `recover` itself.
    pub fn recovers(&self, body: Node) -> bool {
        self.own_nodes(body).any(|node| self.meaning(node) == Meaning::Builtin(Builtin::Recover))
    }

    /// The type that a composite literal spells out. Where `&T` is left out, the node itself has a pointer's.
    pub fn literal_type(&self, literal: Node) -> Type {
        let ty = self.ty(literal);
        if let TypeKind::Pointer(to) = *self.store.under(ty) { to } else { ty }
    }

    fn literal_items(&self, literal: Node) -> &'p [Node] {
        let Kind::Composite { elements, .. } = self.tree.kind(literal) else { unreachable!("it is a literal") };
        self.tree.list(elements)
    }

    /// Those of a literal of a struct, array or slice.
    pub fn elements(&self, literal: Node) -> impl Iterator<Item = Element> + use<'p> {
        let (source, ty, mut next) = (*self, self.literal_type(literal), 0);
        self.literal_items(literal).iter().map(move |&item| {
            let (index, value) = match (source.meaning(item), source.tree.kind(item)) {
                (Meaning::Element(index), Kind::KeyValue { value, .. }) => (index, value),
                _ => (next, item),
            };
            next = index + 1;
            match source.store.under(ty) {
                TypeKind::Struct(fields) => {
                    let field = &fields[index as usize];
                    Element { index, value, ty: field.ty, is_blank: field.member.name == aloop_go_syntax::Name::BLANK }
                }
                _ => Element { index, value, ty: element_of(source.store, ty), is_blank: false },
            }
        })
    }

    pub fn literal_len(&self, literal: Node) -> u64 {
        self.elements(literal).map(|element| element.index + 1).max().unwrap_or(0)
    }

    pub fn map_entries(&self, literal: Node) -> impl Iterator<Item = (Node, Node)> + use<'p> {
        let tree = self.tree;
        self.literal_items(literal).iter().map(move |&item| match tree.kind(item) {
            Kind::KeyValue { key, value } => (key, value),
            _ => unreachable!("the entries of a map have keys"),
        })
    }

    /// Whether a node lies within another.
    pub fn encloses(&self, outer: Node, inner: Node) -> bool {
        self.tree.start(outer) <= self.tree.start(inner) && self.tree.end(inner) <= self.tree.end(outer)
    }
}

pub struct Element {
    pub index: u64,
    pub value: Node,
    /// That of the field or element.
    pub ty: Type,
    pub is_blank: bool,
}

/// A member that a type is known to have.
pub fn select(store: &Store, ty: Type, member: Member) -> Selection {
    let Lookup::Found(selection) = store.lookup(ty, member) else { unreachable!("the checker found {}", member.name) };
    selection
}

pub fn signature_of(store: &Store, ty: Type) -> Signature {
    let TypeKind::Func(signature) = store.under(ty) else { unreachable!("it is a function") };
    *signature
}

/// What a pointer, array, slice, map or channel holds.
pub fn element_of(store: &Store, ty: Type) -> Type {
    match *store.under(ty) {
        TypeKind::Pointer(element) | TypeKind::Slice(element) | TypeKind::Map { value: element, .. } => element,
        TypeKind::Array { element, .. } | TypeKind::Chan { element, .. } => element,
        _ => Type::UINT8,
    }
}

pub fn array_of(store: &Store, element: Type, len: u64) -> Type {
    store.intern(TypeKind::Array { len, element })
}

/// A struct for the compiler's own use.
pub fn record_of(store: &Store, types: impl IntoIterator<Item = Type>) -> Type {
    let field = |(index, ty): (usize, Type)| aloop_go::types::Field {
        member: Member::new(aloop_go_syntax::Name::new(&format!("F{index}")), PackageId::NONE),
        ty,
        embedded: false,
        tag: [].into(),
    };
    store.intern(TypeKind::Struct(types.into_iter().enumerate().map(field).collect()))
}
