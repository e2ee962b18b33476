//! The rewrite-rule language of the aloop compiler. Build scripts turn rule files into Rust. It knows no rule set.
//!
//! # Syntax
//!
//! One rule or declaration a line; `//` starts a comment.
//!
//! ```text
//! add(x, 0) => x
//! add(add(x, #a), #b) => add(x, #(a + b))
//! mul(x, #c) if popcnt(unsigned(c)) == 1 => shl(x, #ctz(c))
//! vneg.i8(x) => zero = splat8(0); psubb(zero, x)
//! ```
//!
//! A **pattern** is an operation by its name in the text form, with patterns for operands; a variable `x`; `_`; an
//! integer; or `#c`, which matches a scalar constant and names its sign-extended bits. `v@add(x, y)` names a whole
//! operation. A name used twice must match the same thing. A suffix fixes a result's or variable's type (`add.i64`,
//! `x.f32`) or a vector operation's lane (`vadd.i8`). Operands that commute match in either order.
//!
//! A **guard** (`if`) and a computed constant (`#`) are expressions over wrapping 64-bit integers, with Rust's
//! precedence: `- ~ !`, `*`, `+ -`, `<< >> >>>` (counts modulo 64; `>>>` is unsigned), `&`, `^`, `|`, signed
//! comparisons, `&&`, `||`. False is 0 and true is 1. The functions are `ctz`, `clz`, `popcnt`, `below(a, b)`
//! (unsigned less-than), `bits(name)` (the width of its type), `unsigned(c)` (zero-extended from its type) and
//! declared queries. The language is closed so that a solver can read the same text.
//!
//! A **result** is a variable, a constant, or an operation on results. Steps that end in `;` may come first, each
//! optionally named.
//!
//! | declaration | meaning |
//! |---|---|
//! | `query name(value, ...)` | a fact about matched values, answered by the host's method `name` as an `i64` |
//! | `query name(value) where answer <= value` | the same, with what a proof may assume of the sign-extended value |
//! | `helper name(value, const, ...)` | in a selection set, a result built by the host's method `name` |
//! | `const NAME = 3` | a name for an integer |
//!
//! # Meaning
//!
//! A rule stands for each assignment of types that its operations allow, and is an error if there is none. The first
//! rule in the file that matches wins.
//!
//! # The generated code
//!
//! [`RuleSet::to_rust`] gives one function, `apply(cx: &mut Host, root: Value, inst: Inst) -> Option<_>`. The module
//! that includes it supplies the type `Host` and imports `Inst`, `Op`, `Type`, `Lane` and `Value`. Every host has
//! `inspect(Value) -> Inst`, which shows an operand to the patterns. A [`Purpose::Simplify`] host also has
//! `build(Inst) -> Value` and `constant(Type, i64) -> Value`, and keeps a constant on the right of an operation
//! that commutes. A [`Purpose::Select`] host has
//! `emit(Form, &[Input]) -> Input`, where `Input` has the variants `Value` (used once), `Shared` and `Immediate`.

mod parse;
mod rust;
mod smt;
pub mod syntax;
pub mod typing;

use std::path::{Path, PathBuf};

use syntax::{Declarations, Kind, Rule};

/// A fault in a rule file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct RuleError {
    pub file: String,
    pub line: usize,
    pub message: String,
}

/// What a set's results are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Operations of the IR, with the type of the pattern.
    Simplify,
    /// A target's instruction forms, and helpers.
    Select,
}

/// A rule, and each assignment of types to its nodes.
#[derive(Clone, Debug)]
pub struct TypedRule {
    pub rule: Rule,
    pub instances: Vec<typing::Instance>,
}

/// Checked rules from one or more files.
#[derive(Clone, Debug)]
pub struct RuleSet {
    pub purpose: Purpose,
    pub declarations: Declarations,
    pub rules: Vec<TypedRule>,
}

impl RuleSet {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, declarations: Declarations::default(), rules: Vec::new() }
    }

    /// Reads the `.rules` files in a folder, in the order of their names.
    pub fn from_folder(purpose: Purpose, folder: &Path) -> Result<Self, RuleError> {
        let unreadable = |path: &Path, error: std::io::Error| RuleError {
            file: path.display().to_string(),
            line: 0,
            message: error.to_string(),
        };
        let listing = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = listing.map_err(|error| unreadable(folder, error))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
        paths.sort();
        let mut set = Self::new(purpose);
        for path in &paths {
            let text = std::fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
            set.add_file(&path.file_name().unwrap_or_default().to_string_lossy(), &text)?;
        }
        Ok(set)
    }

    /// Lets selection rules use the host's `Form::Name` as `name`.
    pub fn declare_form(&mut self, name: &str, inputs: Vec<Kind>) {
        self.declarations.forms.insert(name.to_lowercase(), (name.to_owned(), inputs));
    }

    /// Parses and checks a file, and adds its rules after the earlier ones.
    pub fn add_file(&mut self, file: &str, text: &str) -> Result<(), RuleError> {
        for (line, text) in (1..).zip(text.lines()) {
            let fail = |message| RuleError { file: file.to_owned(), line, message };
            if let Some(rule) = parse::line(file, line, text, &mut self.declarations).map_err(fail)? {
                let instances = typing::instances(&rule, self.purpose, &self.declarations).map_err(fail)?;
                self.rules.push(TypedRule { rule, instances });
            }
        }
        Ok(())
    }

    /// A question in SMT-LIB whose answer is `unsat` just if a simplification holds at the instance's types.
    /// The error says why the rule cannot be put to a solver.
    pub fn to_smt(&self, rule: &Rule, instance: &typing::Instance) -> Result<String, String> {
        smt::question(&self.declarations, rule, instance)
    }

    /// The rules as a decision tree in Rust.
    pub fn to_rust(&self) -> String {
        rust::generate(self)
    }
}
