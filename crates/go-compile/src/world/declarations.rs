//! Where each function is declared, what its directives ask, and which definition a declaration stands for.

use aloop_go::types::Type;
use aloop_go::{Object, ObjectKind, PackageId, Program};
use aloop_go_syntax::{Kind, Name, Node, Token};
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{object_name, package_path};
use crate::source::Source;

#[derive(Clone, Copy, Default)]
pub struct Pragmas<'p> {
    pub no_inline: bool,
    pub no_split: bool,
    pub no_escape: bool,
    /// Pointers that are passed to it as integers must last through the call.
    pub keeps_pointers: bool,
    /// A function of the runtime that is safe to inline into code that may be preempted.
    pub inline: bool,
    /// The module and the name.
    pub wasm_import: Option<(&'p str, &'p str)>,
}

#[derive(Clone, Copy)]
pub struct Declaration<'p> {
    pub receiver: Option<Node>,
    pub function: Node,
    pub has_body: bool,
    pub pragmas: Pragmas<'p>,
}

pub struct Declarations<'p> {
    program: &'p Program,
    pub runtime: PackageId,
    functions: FxHashMap<Object, Declaration<'p>>,
    /// The `init` functions of each package.
    pub inits: Vec<Vec<Object>>,
    pub wasm_exports: Vec<(&'p str, Object)>,
    packages: FxHashMap<&'p str, PackageId>,
    link_names: FxHashMap<Object, &'p str>,
    /// Functions with a body, by the name under which they offer it.
    offered: FxHashMap<&'p str, Object>,
    /// Functions of the runtime that replace others, or run after them with their parameters and results.
    replacements: FxHashMap<Object, Object>,
    pub hooks: FxHashMap<Object, Object>,
    variable_aliases: FxHashMap<Object, Object>,
    /// Variables that have another name, under which anything may be done to them.
    pub shared_variables: FxHashSet<Object>,
}

impl<'p> Declarations<'p> {
    pub fn new(program: &'p Program) -> Self {
        let packages: FxHashMap<_, _> = program.ids().map(|id| (package_path(program, id), id)).collect();
        let mut this = Self {
            program,
            runtime: packages["runtime"],
            functions: FxHashMap::default(),
            inits: vec![Vec::new(); program.packages.len()],
            wasm_exports: Vec::new(),
            packages,
            link_names: FxHashMap::default(),
            offered: FxHashMap::default(),
            replacements: FxHashMap::default(),
            hooks: FxHashMap::default(),
            variable_aliases: FxHashMap::default(),
            shared_variables: FxHashSet::default(),
        };
        for package in program.ids() {
            for file in 0..program.packages[package.index()].files.len() as u32 {
                this.read_file(&Source::new(program, package, file));
            }
        }
        this
    }

    fn read_file(&mut self, source: &Source<'p>) {
        let (tree, mut previous_end) = (source.tree, 0);
        for &node in &tree.declarations {
            let between = std::mem::replace(&mut previous_end, tree.end(node))..tree.start(node);
            let Kind::FuncDecl { receiver, name, function } = tree.kind(node) else { continue };
            let Some(object) = source.declared(name) else { continue };
            if receiver.is_none() && tree.name(name) == Name::INIT {
                self.inits[source.package.index()].push(object);
            }
            let mut pragmas = Pragmas::default();
            for words in directives(source, between) {
                self.read_pragma(object, &words, &mut pragmas);
            }
            let has_body = source.parts(function).2.is_some();
            self.functions.insert(object, Declaration { receiver, function, has_body, pragmas });
        }
        for words in directives(source, 0..u32::MAX) {
            let ["go:linkname", local, ref other @ ..] = words[..] else { continue };
            let scope = &self.program.packages[source.package.index()].scope;
            let Some(&object) = scope.get(&Name::new(local)) else { continue };
            match (self.functions.get(&object), other) {
                (Some(function), &[name]) if function.has_body => _ = self.offered.insert(name, object),
                _ if source.store.object(object).kind == ObjectKind::Global => self.link_variable(object, other),
                (_, &[name]) => _ = self.link_names.insert(object, name),
                _ => {}
            }
        }
    }

    fn read_pragma(&mut self, object: Object, words: &[&'p str], pragmas: &mut Pragmas<'p>) {
        let is_own = self.program.store.object(object).package == self.runtime;
        match *words {
            ["go:noinline"] => pragmas.no_inline = true,
            ["go:nosplit"] => pragmas.no_split = true,
            ["go:noescape"] => pragmas.no_escape = true,
            ["go:uintptrescapes" | "go:uintptrkeepalive"] => pragmas.keeps_pointers = true,
            ["go:wasmimport", module, name] => pragmas.wasm_import = Some((module, name)),
            ["go:wasmexport", name] => self.wasm_exports.push((name, object)),
            ["aloop:inline"] if is_own => pragmas.inline = true,
            ["aloop:provides", ref names @ ..] if is_own => {
                for name in names {
                    self.offered.insert(name, object);
                    self.replacements.extend(self.find(name).map(|replaced| (replaced, object)));
                }
            }
            ["aloop:after", name] if is_own => self.hooks.extend(self.find(name).map(|hooked| (hooked, object))),
            _ => {}
        }
    }

    /// The one with an initial value is the definition.
    fn link_variable(&mut self, local: Object, other: &[&'p str]) {
        self.shared_variables.insert(local);
        let is_other = |&it: &Object| it != local && self.program.store.object(it).kind == ObjectKind::Global;
        let Some(&name) = other.first() else { return };
        let Some(other) = self.find(name).filter(is_other) else {
            // A name in another package may only be the one under which this variable is offered.
            return self.link_names.extend(name.starts_with("runtime.").then_some((local, name)));
        };
        let source = Source::of(self.program, local, Type::UNIT);
        let has_value = source.tree.specs(Token::Var).any(|spec| {
            matches!(source.tree.kind(spec), Kind::ValueSpec { names, values, .. }
                if !values.is_empty() && source.tree.list(names).iter().any(|&it| source.declared(it) == Some(local)))
        });
        let (alias, definition) = if has_value { (other, local) } else { (local, other) };
        self.shared_variables.insert(other);
        self.variable_aliases.insert(alias, definition);
    }

    pub fn variable(&self, object: Object) -> Object {
        self.variable_aliases.get(&object).copied().unwrap_or(object)
    }

    pub fn link_name(&self, object: Object) -> Option<&str> {
        self.link_names.get(&object).copied()
    }

    pub fn function(&self, object: Object) -> Declaration<'p> {
        self.functions[&object]
    }

    /// The object with a name such as `os.Args` or `bytes.(*Buffer).Len`, if its package is in the program.
    pub fn find(&self, name: &str) -> Option<Object> {
        let last = name.rfind('/').map_or(0, |at| at + 1);
        let mut dots = name[last..].match_indices('.').map(|(at, _)| last + at);
        let (package, rest) =
            dots.find_map(|at| Some((self.packages.get(&*name[..at].replace("%2e", "."))?, &name[at + 1..])))?;
        let scope = &self.program.packages[package.index()].scope;
        let Some((receiver, method)) = rest.split_once('.') else { return scope.get(&Name::new(rest)).copied() };
        let base = scope.get(&Name::new(receiver.trim_matches(['(', '*', ')'])))?;
        self.program.store.methods(*base)?.get(&Name::new(method)).copied()
    }

    pub fn of_runtime(&self, name: &str) -> Object {
        let found = self.program.packages[self.runtime.index()].scope.get(&Name::new(name));
        *found.unwrap_or_else(|| panic!("the runtime declares {name}"))
    }

    /// The function whose body a call runs. It may have none.
    pub fn definition(&self, mut object: Object) -> Object {
        const MOST_STEPS: usize = 4;
        for _ in 0..MOST_STEPS {
            if let Some(&replacement) = self.replacements.get(&object) {
                return replacement;
            }
            if self.functions[&object].has_body {
                break;
            }
            let own_name = object_name(self.program, object);
            let name = self.link_names.get(&object).copied().unwrap_or(&own_name);
            let named = || self.find(name).filter(|it| self.functions.contains_key(it));
            object = self.offered.get(name).copied().or_else(named).unwrap_or(object);
        }
        object
    }
}

/// The words of each comment that starts like a directive.
fn directives<'p>(source: &Source<'p>, range: std::ops::Range<u32>) -> impl Iterator<Item = Vec<&'p str>> + use<'p> {
    let tree = source.tree;
    let texts = tree.comments_in(range.start, range.end).iter().map(|&span| &tree.slice(span)[2..]);
    texts
        .filter(|text| text.starts_with(b"go:") || text.starts_with(b"aloop:"))
        .filter_map(|text| Some(str::from_utf8(text).ok()?.split_ascii_whitespace().collect()))
}
