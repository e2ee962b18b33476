//! What the checker found out about each node of a file: all that lowering needs beside the tree.

use aloop_go_syntax::{Node, Tree};
use rustc_hash::FxHashMap;

use crate::constant::Value;
use crate::object::Object;
use crate::types::{Selection, Type};

macro_rules! builtins {
    (universe { $($plain:ident $name:literal)* } unsafe { $($qualified:ident $member:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Builtin { $($plain,)* $($qualified,)* }

        impl Builtin {
            pub(crate) const UNIVERSE: &[Self] = &[$(Self::$plain),*];
            pub(crate) const UNSAFE: &[Self] = &[$(Self::$qualified),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$plain => $name,)* $(Self::$qualified => $member,)* }
            }
        }
    };
}

builtins! {
    universe {
        Append "append" Cap "cap" Clear "clear" Close "close" Complex "complex" Copy "copy" Delete "delete" Imag "imag"
        Len "len" Make "make" Max "max" Min "min" New "new" Panic "panic" Print "print" Println "println" Real "real"
        Recover "recover"
    }
    unsafe {
        Add "Add" Alignof "Alignof" Offsetof "Offsetof" Sizeof "Sizeof" Slice "Slice" SliceData "SliceData"
        String "String" StringData "StringData"
    }
}

/// What a `range` clause goes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Over {
    Integer,
    String,
    Array,
    ArrayPointer,
    Slice,
    Map,
    Channel,
    Function,
}

/// What a node means, beyond its syntax and its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning<'a> {
    /// The syntax and the types of the operands say it all.
    Plain,
    /// The node is a type. As the callee of a call, it makes that a conversion.
    Type,
    /// The expression's operands are not evaluated. Its type is a type parameter if the value must still be converted.
    Constant(&'a Value),
    Nil,
    /// A use of a variable or function, possibly qualified by its package. Also a name that `:=` only assigns to.
    Use(Object),
    /// An identifier that declares, the field of a parameter with no name, or a type switch's clause with its variable.
    Declares(Object),
    /// A generic function with a tuple of all its type arguments, written or inferred.
    Instance(Object, Type),
    Builtin(Builtin),
    /// A field or a method. If the base is a type, this is a method expression.
    Selection(&'a Selection),
    /// A keyed element of a composite literal: the index of the field, or in the array or slice.
    Element(u64),
    /// A receive, assertion or map element that also yields a boolean. Its type is the tuple of the two.
    CommaOk,
    /// A function literal, with the outer locals that it or the literals in it mention, in order of first mention.
    Closure(&'a [Object]),
    /// A `break` or `continue` with the statement that it ends, or a `goto` with the labeled statement.
    Jump(Node),
    /// A range statement, whose type is the tuple of the values that it yields.
    Range(Over),
}

/// [`Meaning`] in 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fact {
    Plain,
    Type,
    Constant(u32),
    Nil,
    Use(Object),
    Declares(Object),
    Instance(u32),
    Builtin(Builtin),
    Selection(u32),
    CommaOk,
    Closure(u32),
    Jump(Node),
    Range(Over),
}

/// The side tables of one file.
#[derive(Default)]
pub struct Facts {
    pub(crate) types: Vec<Type>,
    pub(crate) facts: Vec<Fact>,
    pub(crate) constants: Vec<Value>,
    pub(crate) instances: Vec<(Object, Type)>,
    pub(crate) selections: Vec<Selection>,
    pub(crate) captures: Vec<Vec<Object>>,
    pub(crate) conversions: FxHashMap<Node, Type>,
    pub(crate) keys: FxHashMap<Node, u64>,
}

impl Facts {
    pub(crate) fn new(tree: &Tree) -> Self {
        Self {
            types: vec![Type::INVALID; tree.node_count()],
            facts: vec![Fact::Plain; tree.node_count()],
            ..Self::default()
        }
    }

    /// The type of an expression, a type or a declared name. A call with no result or several has a tuple.
    ///
    /// No value that is evaluated is left untyped.
    pub fn type_of(&self, node: Node) -> Type {
        self.types[node.index()]
    }

    pub fn meaning(&self, node: Node) -> Meaning<'_> {
        match self.facts[node.index()] {
            Fact::Plain => self.keys.get(&node).map_or(Meaning::Plain, |&index| Meaning::Element(index)),
            Fact::Type => Meaning::Type,
            Fact::Constant(index) => Meaning::Constant(&self.constants[index as usize]),
            Fact::Nil => Meaning::Nil,
            Fact::Use(object) => Meaning::Use(object),
            Fact::Declares(object) => Meaning::Declares(object),
            Fact::Instance(index) => {
                Meaning::Instance(self.instances[index as usize].0, self.instances[index as usize].1)
            }
            Fact::Builtin(builtin) => Meaning::Builtin(builtin),
            Fact::Selection(index) => Meaning::Selection(&self.selections[index as usize]),
            Fact::CommaOk => Meaning::CommaOk,
            Fact::Closure(index) => Meaning::Closure(&self.captures[index as usize]),
            Fact::Jump(target) => Meaning::Jump(target),
            Fact::Range(over) => Meaning::Range(over),
        }
    }

    /// The type that the value is converted to where it is used, if that is not its own.
    ///
    /// It is a tuple for an expression with several values, and for a range statement that assigns.
    pub fn converted_to(&self, node: Node) -> Option<Type> {
        self.conversions.get(&node).copied()
    }

    pub(crate) fn set(&mut self, node: Node, fact: Fact) {
        self.facts[node.index()] = fact;
    }

    pub(crate) fn set_type(&mut self, node: Node, ty: Type) {
        self.types[node.index()] = ty;
    }

    pub(crate) fn set_constant(&mut self, node: Node, value: Value) {
        match self.facts[node.index()] {
            Fact::Constant(index) => self.constants[index as usize] = value,
            _ => {
                self.set(node, Fact::Constant(self.constants.len() as u32));
                self.constants.push(value);
            }
        }
    }
}
