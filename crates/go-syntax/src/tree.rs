//! The syntax tree: nodes of 24 bytes in one array, children before their parents.

use std::borrow::Cow;
use std::num::NonZeroU32;

use crate::{Name, Token};

/// A node of one [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub(crate) NonZeroU32);

impl Node {
    /// For side tables of [`Tree::node_count`] entries.
    pub fn index(self) -> usize {
        self.0.get() as usize
    }
}

/// A sequence of nodes, read with [`Tree::list`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List(pub(crate) u32);

impl List {
    pub const EMPTY: Self = Self(0);

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }
}

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Both,
    Send,
    Receive,
}

/// What a node is. An expression may stand as a statement, with no node around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Kind {
    /// Stands where a syntax error was reported.
    Bad,

    Ident(Name),
    /// Its value is in [`Tree::text`].
    Literal(Token),
    /// `open` is the offset of the brace.
    Composite { ty: Option<Node>, elements: List, open: u32 },
    KeyValue { key: Node, value: Node },
    /// A function literal, or the rest of a declaration, which alone may lack a body.
    Function { ty: Node, body: Option<Node> },
    Paren(Node),
    Selector { base: Node, member: Node },
    /// An element or an instantiation.
    Index { base: Node, indices: List },
    Slice { base: Node, bounds: Node },
    Bounds { low: Option<Node>, high: Option<Node>, max: Option<Node> },
    /// Without a type, `base.(type)`.
    Assert { base: Node, ty: Option<Node> },
    /// `open` is the offset of the parenthesis, and `spread` says that `...` follows the arguments.
    Call { callee: Node, args: List, open: u32, spread: bool },
    /// Also a pointer type, and `~T`.
    Unary { op: Token, operand: Node },
    /// Also a union. `at` is the offset of the operator.
    Binary { op: Token, left: Node, right: Node, at: u32 },

    ArrayType { len: Node, element: Node },
    SliceType(Node),
    /// The type of a variadic parameter, or with no element the length in `[...]T`.
    Ellipsis(Option<Node>),
    MapType { key: Node, value: Node },
    ChanType { direction: Direction, element: Node },
    StructType { fields: List, open: u32 },
    /// A method is a field with one name, and an embedded element is a field with none.
    InterfaceType { elements: List, open: u32 },
    /// Each part is a [`Kind::Fields`].
    FuncType { type_params: Option<Node>, params: Node, results: Option<Node> },
    /// Not `enclosed` for a lone result without parentheses.
    Fields { list: List, enclosed: bool },
    Field { names: List, ty: Node, tag: Option<Node> },

    /// A lone semicolon, or the nothing after a last label.
    Empty,
    Send { channel: Node, value: Node },
    IncDec { op: Token, target: Node },
    /// `at` is the offset of the operator, here and in the next two.
    Assign { left: List, right: List, at: u32 },
    Define { left: List, right: List, at: u32 },
    /// `target op= value`.
    Update { op: Token, target: Node, value: Node, at: u32 },
    Labeled { label: Node, statement: Node },
    Go(Node),
    Defer(Node),
    Return(List),
    /// `break`, `continue`, `goto` or `fallthrough`.
    Branch { keyword: Token, label: Option<Node> },
    Block(List),
    /// What stands between `if`, `for` or `switch` and the brace.
    Header { init: Option<Node>, condition: Option<Node>, post: Option<Node> },
    If { header: Node, then: Node, otherwise: Option<Node> },
    For { header: Node, body: Node },
    Range { variables: List, define: bool, over: Node, body: Node },
    /// The body is a block of clauses, here and in the next two.
    Switch { header: Node, body: Node },
    /// The header's condition is `x.(type)`, or a definition of one name by it.
    TypeSwitch { header: Node, body: Node },
    Select { body: Node },
    /// `default` has no cases, and a clause of `select` has one statement for them.
    Clause { cases: List, body: List, colon: u32 },

    /// `import`, `const`, `type` or `var`. `open` is the offset of a group's parenthesis.
    Declaration { keyword: Token, specs: List, open: Option<NonZeroU32> },
    ImportSpec { name: Option<Node>, path: Node },
    ValueSpec { names: List, ty: Option<Node>, values: List },
    TypeSpec { name: Node, type_params: Option<Node>, alias: bool, ty: Node },
    FuncDecl { receiver: Option<Node>, name: Node, function: Node },
}

#[derive(Clone, Copy)]
pub(crate) struct NodeData {
    pub kind: Kind,
    pub span: Span,
}

const _: () = assert!(size_of::<NodeData>() == 24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub offset: u32,
    pub message: String,
    /// Whether the tree is well formed all the same, so that its types can be checked.
    pub is_slight: bool,
}

/// One parsed file. If it has an error that is not slight, its shape promises nothing.
#[derive(Default)]
pub struct Tree {
    pub source: Vec<u8>,
    /// The offset of the keyword `package`.
    pub package_at: u32,
    pub package: Option<Node>,
    pub declarations: Vec<Node>,
    /// In order. A line comment's span leaves out the line feed.
    pub comments: Vec<Span>,
    /// In order, and at most one for a line.
    pub errors: Vec<SyntaxError>,
    /// The offset of the first token that the parser did not use.
    pub parsed_to: u32,
    pub(crate) nodes: Vec<NodeData>,
    /// Each list is its length and then its nodes.
    pub(crate) lists: Vec<Node>,
}

impl Tree {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn kind(&self, node: Node) -> Kind {
        self.nodes[node.index()].kind
    }

    #[inline]
    pub fn span(&self, node: Node) -> Span {
        self.nodes[node.index()].span
    }

    #[inline]
    pub fn start(&self, node: Node) -> u32 {
        self.span(node).start
    }

    #[inline]
    pub fn end(&self, node: Node) -> u32 {
        self.span(node).end
    }

    #[inline]
    pub fn list(&self, list: List) -> &[Node] {
        let at = list.0 as usize;
        if at == 0 { &[] } else { &self.lists[at..at + self.lists[at - 1].index()] }
    }

    #[inline]
    pub fn slice(&self, span: Span) -> &[u8] {
        &self.source[span.start as usize..span.end as usize]
    }

    #[inline]
    pub fn text(&self, node: Node) -> &[u8] {
        self.slice(self.span(node))
    }

    /// The node's source on one short line, for a message.
    pub fn excerpt(&self, node: Node) -> Cow<'_, str> {
        const MOST: usize = 100;
        let text = self.text(node);
        let line = text[..text.len().min(MOST)].split(|&byte| byte == b'\n').next().unwrap_or_default();
        let shown = String::from_utf8_lossy(line.trim_ascii_end());
        if line.len() < text.len() { format!("{shown}…").into() } else { shown }
    }

    /// The identifier's name, or `_` for any other node.
    #[inline]
    pub fn name(&self, node: Node) -> Name {
        if let Kind::Ident(name) = self.kind(node) { name } else { Name::BLANK }
    }

    pub fn is_ident(&self, node: Node) -> bool {
        matches!(self.kind(node), Kind::Ident(_))
    }

    pub fn unparen(&self, mut node: Node) -> Node {
        while let Kind::Paren(inner) = self.kind(node) {
            node = inner;
        }
        node
    }

    /// The members of a block or a field list.
    pub fn items(&self, node: impl Into<Option<Node>>) -> &[Node] {
        match node.into().map(|node| self.kind(node)) {
            Some(Kind::Block(list) | Kind::Fields { list, .. }) => self.list(list),
            _ => &[],
        }
    }

    /// A field's names and type.
    pub fn field(&self, node: Node) -> (&[Node], Node) {
        if let Kind::Field { names, ty, .. } = self.kind(node) { (self.list(names), ty) } else { (&[], node) }
    }

    /// A header's initial statement, condition and post statement.
    pub fn header(&self, node: Node) -> [Option<Node>; 3] {
        if let Kind::Header { init, condition, post } = self.kind(node) { [init, condition, post] } else { [None; 3] }
    }

    /// A clause's cases and body.
    pub fn clause(&self, node: Node) -> (&[Node], &[Node]) {
        match self.kind(node) {
            Kind::Clause { cases, body, .. } => (self.list(cases), self.list(body)),
            _ => (&[], &[]),
        }
    }

    /// The specs of all top-level declarations with this keyword.
    pub fn specs(&self, wanted: Token) -> impl Iterator<Item = Node> {
        self.declarations.iter().flat_map(move |&declaration| match self.kind(declaration) {
            Kind::Declaration { keyword, specs, .. } if keyword == wanted => self.list(specs).iter().copied(),
            _ => [].iter().copied(),
        })
    }

    /// Every node, children before their parents.
    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (1..self.nodes.len() as u32).filter_map(NonZeroU32::new).map(Node)
    }

    /// The node and all below it, parents before their children.
    pub fn subtree(&self, root: Node) -> impl Iterator<Item = Node> {
        let earlier = (1..=root.0.get()).rev().filter_map(NonZeroU32::new).map(Node);
        earlier.take_while(move |&node| self.start(node) >= self.start(root))
    }

    /// Whether the expression has an operand that can only be a type.
    pub fn has_type_literal(&self, node: Node) -> bool {
        use Kind::*;
        match self.kind(node) {
            ArrayType { .. } | SliceType(_) | StructType { .. } | FuncType { .. } | InterfaceType { .. } => true,
            MapType { .. } | ChanType { .. } | Unary { op: Token::Tilde, .. } => true,
            Unary { operand: inner, .. } | Paren(inner) => self.has_type_literal(inner),
            Binary { left, right, .. } => self.has_type_literal(left) || self.has_type_literal(right),
            _ => false,
        }
    }

    /// The comments that start within a range of offsets.
    pub fn comments_in(&self, start: u32, end: u32) -> &[Span] {
        let rest = &self.comments[self.comments.partition_point(|comment| comment.start < start)..];
        &rest[..rest.partition_point(|comment| comment.start < end)]
    }
}
