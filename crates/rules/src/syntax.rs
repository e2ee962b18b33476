//! Rules as trees.

use std::collections::BTreeMap;

use aloop_ir::Op;

/// The number of a pattern or result within its rule.
pub type Node = usize;

#[derive(Clone, Debug)]
pub struct Rule {
    pub file: String,
    pub line: usize,
    pub text: String,
    pub pattern: Pattern,
    pub guard: Option<Expression>,
    /// The last step is the result.
    pub steps: Vec<Step>,
    pub node_count: usize,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub node: Node,
    pub name: Option<String>,
    pub suffix: Option<String>,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Any,
    Constant,
    Integer(i64),
    Operation(Op, Vec<Pattern>),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: Option<String>,
    pub term: Term,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub node: Node,
    pub suffix: Option<String>,
    pub build: Build,
}

#[derive(Clone, Debug)]
pub enum Build {
    Variable(String),
    Constant(Expression),
    /// An operation, a form or a helper.
    Apply(String, Vec<Term>),
}

#[derive(Clone, Debug)]
pub enum Expression {
    Integer(i64),
    /// The bits of a matched constant.
    Constant(String),
    /// The width of a matched value or constant.
    Bits(String),
    Unsigned(String),
    Query(String, Vec<String>),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<Expression>, Box<Expression>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Complement,
    Not,
    Ctz,
    Clz,
    Popcnt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Mul,
    Add,
    Sub,
    Shl,
    ShrS,
    ShrU,
    And,
    Xor,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Below,
    Both,
    Either,
}

/// What a form or helper takes in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Value,
    Constant,
}

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// Each query's number of operands.
    pub queries: BTreeMap<String, usize>,
    /// What is true of a query's `answer` about its one `value`.
    pub promises: BTreeMap<String, Expression>,
    pub helpers: BTreeMap<String, Vec<Kind>>,
    /// Each form's name in Rust, and its inputs.
    pub forms: BTreeMap<String, (String, Vec<Kind>)>,
    pub constants: BTreeMap<String, i64>,
}
