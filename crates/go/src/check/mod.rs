//! The type checker of one package.
//!
//! Declarations are resolved on demand, so their order does not matter. Naming a defined type does not resolve it:
//! only embedding it, containing it by value or using it in an expression does, so meeting a declaration that is still
//! in progress is always a true cycle. A function that gives `None` has reported why, or its input was already invalid.

mod assign;
mod builtins;
mod calls;
mod collect;
mod composite;
mod cycles;
mod declarations;
mod deferred;
mod embed;
mod expressions;
mod functions;
mod index;
mod infer;
mod interfaces;
mod jumps;
mod loops;
mod operand;
mod operators;
mod scope;
mod statements;
mod switches;
mod type_expressions;
mod unify;
mod universe;
mod untyped;

use std::sync::OnceLock;

use aloop_go_syntax::{MAX_DEPTH, Name, Node, Tree};
use rustc_hash::{FxHashMap, FxHashSet};

pub use cycles::Initializer;
pub use embed::Embedded;
pub(crate) use universe::Universe;

use crate::facts::Facts;
use crate::load::Unit;
use crate::object::{Object, PackageId};
use crate::types::{Store, Type};

pub type Scope = FxHashMap<Name, Object>;

/// What the checkers of all packages share.
pub(crate) struct Shared<'a> {
    pub store: &'a Store,
    pub universe: &'a Universe,
    pub units: &'a [Unit],
    /// Each package's names, once its declarations are checked. A package that did not parse never has any.
    pub scopes: &'a [OnceLock<Scope>],
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    pub file: u32,
    pub offset: u32,
    pub message: String,
}

/// All that checking a package gives, beside its scope.
#[derive(Default)]
pub(crate) struct Checked {
    pub facts: Vec<Facts>,
    pub initializers: Vec<Initializer>,
    pub embedded: Vec<Embedded>,
    pub problems: Vec<Problem>,
}

/// Where in the package the checker stands.
#[derive(Clone, Default)]
struct Place {
    file: u32,
    /// The package-level declaration that is being checked.
    owner: usize,
    iota: Option<i64>,
    /// Takes the errors of an expression that is repeated: an earlier constant's value, or the tag of a switch.
    blame: Option<Node>,
    locals: scope::Locals,
    /// The functions around this point, innermost last.
    frames: Vec<functions::Frame>,
    /// The type parameters of the declared function around this point.
    type_params: Option<Type>,
    /// Whether a call or a receive was met, which keeps `len` of an array from being constant.
    has_effects: bool,
}

pub(crate) struct Checker<'a> {
    shared: &'a Shared<'a>,
    store: &'a Store,
    id: PackageId,
    unit: &'a Unit,
    trees: &'a [Tree],
    tree: &'a Tree,
    place: Place,
    scope: Scope,
    file_scopes: Vec<collect::FileScope>,
    declarations: Vec<declarations::Declaration<'a>>,
    declaration_of: FxHashMap<Object, usize>,
    /// The objects whose declarations are in progress, outermost first.
    in_progress: Vec<Object>,
    /// Those of them that were found to be part of a cycle.
    cyclic: FxHashSet<Object>,
    /// The types all of whose parts are known to be resolved.
    complete: FxHashSet<Type>,
    /// Whether some type or signature may still be unresolved, so that checks on types must wait.
    early: bool,
    deferred: Vec<(u32, Node, deferred::Check)>,
    /// The function literals outside any function, whose bodies may mention the variable that they initialize.
    literals: Vec<(Place, Node)>,
    flows: Vec<cycles::Flow>,
    /// The pairs of types that were found to be assignable.
    assignable: FxHashSet<(Type, Type)>,
    /// Whether an import could not be had, which explains invalid types that have no error here.
    lacks_import: bool,
    depth: u32,
    out: Checked,
}

impl<'a> Checker<'a> {
    /// There is at least one tree, and none has a syntax error.
    pub fn new(shared: &'a Shared<'a>, id: PackageId, trees: &'a [Tree]) -> Self {
        Self {
            shared,
            store: shared.store,
            id,
            unit: &shared.units[id.index()],
            trees,
            tree: &trees[0],
            place: Place::default(),
            scope: Scope::default(),
            file_scopes: Vec::new(),
            declarations: Vec::new(),
            declaration_of: FxHashMap::default(),
            in_progress: Vec::new(),
            cyclic: FxHashSet::default(),
            complete: FxHashSet::default(),
            early: true,
            deferred: Vec::new(),
            literals: Vec::new(),
            flows: Vec::new(),
            assignable: FxHashSet::default(),
            lacks_import: false,
            depth: 0,
            out: Checked { facts: trees.iter().map(Facts::new).collect(), ..Checked::default() },
        }
    }

    /// Checks all that an importer can see, and gives the package's names.
    pub fn check_declarations(&mut self) -> Scope {
        self.collect();
        self.resolve_all();
        self.scope.clone()
    }

    /// Checks the rest: the bodies of functions, and what can be known only after them.
    pub fn check_bodies(&mut self) {
        self.check_initializers_and_functions();
        while let Some((place, literal)) = self.literals.pop() {
            self.within(place, |checker| checker.literal_body(literal));
        }
        self.order_initializers();
        self.check_instantiation_cycles();
        self.report_unused_imports();
        self.resolve_embeds();
    }

    pub fn finish(self) -> Checked {
        self.out
    }

    fn within<T>(&mut self, place: Place, check: impl FnOnce(&mut Self) -> T) -> T {
        self.tree = &self.trees[place.file as usize];
        let outer = std::mem::replace(&mut self.place, place);
        let result = check(self);
        self.tree = &self.trees[outer.file as usize];
        self.place = outer;
        result
    }

    fn in_file<T>(&mut self, file: u32, check: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Place { file, ..Place::default() }, check)
    }

    /// The parser bounds the depth of one declaration, but each may lead into another.
    #[inline]
    fn nested<T>(&mut self, node: Node, check: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth > 2 * MAX_DEPTH {
            return self.fail(node, format!("declarations depend on each other more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let result = check(self);
        self.depth -= 1;
        result
    }

    #[inline]
    fn facts(&mut self) -> &mut Facts {
        &mut self.out.facts[self.place.file as usize]
    }

    #[cold]
    fn error_at(&mut self, offset: u32, message: String) {
        let follows_another = self.lacks_import || !self.out.problems.is_empty();
        if !(follows_another && message.contains(crate::types::Basic::Invalid.name())) {
            let offset = self.place.blame.map_or(offset, |name| self.tree.start(name));
            self.out.problems.push(Problem { file: self.place.file, offset, message });
        }
    }

    #[cold]
    fn error(&mut self, node: Node, message: impl Into<String>) {
        self.error_at(self.tree.start(node), message.into());
    }

    #[cold]
    fn fail<T>(&mut self, node: Node, message: impl Into<String>) -> Option<T> {
        self.error(node, message);
        None
    }

    /// Reports an error where the object is declared.
    #[cold]
    fn error_at_object(&mut self, object: Object, message: String) {
        let data = self.store.object(object);
        let node = data.node.expect("the object is declared in this package");
        self.in_file(data.file, |checker| checker.error(node, message));
    }

    fn allows(&self, minor: u32) -> bool {
        self.unit.files[self.place.file as usize].language >= minor
    }

    /// Reports a feature that came after the file's version of the language.
    #[inline]
    fn require_version(&mut self, node: Node, minor: u32, feature: &str) {
        if !self.allows(minor) {
            let language = self.unit.files[self.place.file as usize].language;
            let advice = "raise the go line of go.mod, or the version in the file's //go:build line";
            self.error(node, format!("{feature} requires go1.{minor} or later, but this is go1.{language}\n{advice}"));
        }
    }

    fn show(&self, ty: Type) -> String {
        self.store.show(ty, self.id)
    }

    fn text(&self, node: Node) -> std::borrow::Cow<'a, str> {
        self.tree.excerpt(node)
    }
}

/// "1 value", or "2 values".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
