//! The whole program as it is discovered: a symbol for each thing that reachable code mentions, and the work that is
//! left to define them. Nothing here iterates over a hash map, so the output does not depend on the checker's threads.

mod declarations;
mod descriptors;
mod embedded;
mod globals;
pub mod image;
mod mentions;
mod methods;
pub mod names;
mod startup;
mod statics;
mod symbols;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use aloop_go::types::{Member, Store, Type};
use aloop_go::{Builtin, Diagnostic, Object, PackageId, Platform, Program};
use aloop_go_syntax::{Lines, Node};
use aloop_ir::{Block, Definition, Module, Place, Position, Signature, Storage, Symbol, Table, Value};
use rustc_hash::FxHashMap;

pub use self::declarations::{Declarations, Pragmas};
pub use self::descriptors::{HASH_AT, MAX_SLOT_BYTES};
use self::image::Image;
pub use self::methods::{ITAB_METHODS_AT, ITAB_TYPE_AT};
pub use self::statics::{Purity, constant_bits};
use crate::body::Literal;
use crate::shape::Shapes;
use crate::source::Source;

/// Its path, and where its lines start.
type SourceFile = Rc<(Arc<str>, Lines)>;

pub struct World<'p> {
    pub program: &'p Program,
    pub store: &'p Store,
    pub platform: Platform,
    pub module: Module,
    pub shapes: Shapes<'p>,
    pub declarations: Declarations<'p>,
    pub traits: Table<Symbol, Traits>,
    /// The pointer mask of each tag that a stack slot may have. Tag zero has no pointers.
    pub slot_masks: Vec<Vec<u8>>,
    /// Mutable data that holds pointers, with the descriptor of its layout.
    pub roots: Vec<(Symbol, Symbol)>,
    pub errors: Vec<Diagnostic>,
    /// How many function literals each package has outside its functions.
    pub outer_literals: FxHashMap<PackageId, u32>,
    jobs: VecDeque<(Symbol, Job<'p>)>,
    symbols: FxHashMap<Key, Symbol>,
    slot_tags: FxHashMap<Type, u32>,
    tagged: FxHashMap<(Arc<Signature>, Callable), Arc<Signature>>,
    callables: FxHashMap<usize, Callable>,
    /// The size and pointer mask of each class of small objects.
    classes: Vec<(u64, u64)>,
    class_numbers: FxHashMap<(u64, u64), usize>,
    methods: methods::Methods,
    globals: globals::Globals<'p>,
    gated: Vec<(Gate, Symbol, Job<'p>)>,
    files: FxHashMap<(PackageId, u32), SourceFile>,
    positions: FxHashMap<(PackageId, u32, [u32; 2]), Position>,
}

/// What the passes after lowering must know of a function.
#[derive(Default)]
pub struct Traits {
    pub class: Class,
    /// The package whose source it comes from.
    pub package: Option<PackageId>,
    /// Where it is declared.
    pub position: Position,
    /// Whether it may become part of a function of another class.
    pub is_portable: bool,
    /// Tracebacks leave it out.
    pub is_hidden: bool,
    pub notes: Vec<(Value, Note)>,
    /// How many of its last parameters are room for results.
    pub rooms: usize,
    /// The heads of the loops that count nothing, and so may wait for long in each round.
    pub open_loops: Vec<Block>,
    /// The loads of the references that its closure holds, which count as further parameters.
    pub captured: Vec<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Class {
    /// It may be preempted on entry or by a signal.
    #[default]
    User,
    /// Its stack may grow, but it stops only where it asks to.
    Runtime,
    /// It runs in the room below the stack's limit.
    Unchecked,
}

/// What a call means to the passes, beyond what its callee does.
#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    /// It allocates a zeroed value, which may become a stack slot.
    Site(Type),
    /// It allocates a copy of its one i64.
    Box,
    /// No real call: it gives room for such a value if that can be on the stack, and else null.
    Buffer(Type),
    /// No real call: its operands reach the heap after so many dereferences.
    Leak(u8),
    /// No real call: its operands are those that a closure of the function holds.
    Captures(Symbol),
    /// No real call: it gives its operand, and analysis loses track of that.
    Hide,
    /// It copies pointers from its second operand to its first.
    Copy,
    Harmless,
    /// Its operands escape, whatever its body seems to do.
    Opaque,
    /// It calls the method at this index of an interface.
    Invoke(Type, u32),
}

/// What a function waits for before it is lowered.
#[derive(Clone, Copy)]
enum Gate {
    Reached(&'static str),
    /// An interface may hold a float or a complex number.
    LiveFloat,
}

/// What a call goes to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    /// With its type arguments.
    Declared(Object, Type),
    /// The first argument is the closure, whose code may be known.
    Closure(Option<Symbol>),
    /// The first argument is the interface.
    Invoke(u32),
    Builtin(Builtin),
}

/// What an indirect call can reach.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callable {
    Closure,
    /// The method at this index of an interface.
    Method(Type, u32),
    /// A type's function for hashing or equality, which at most panics.
    Algorithm,
}

/// A closure that holds the first arguments of a call: a method value, or the work of `go` or `defer`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thunk {
    pub target: Target,
    /// Tuples: what it holds, what it takes, and what the target gives.
    pub held: Type,
    pub params: Type,
    pub results: Type,
    pub drops_results: bool,
    /// So many of the last things that it holds are pointers that it only keeps alive.
    pub kept: usize,
}

/// A function that is yet to be lowered.
pub enum Job<'p> {
    Declared(Object, Type),
    Literal(Box<Literal<'p>>),
    /// A method as a type has it. If the flag is set, the receiver is an interface's data word.
    Method(Type, Member, bool),
    Thunk(Thunk),
    Hash(Type),
    Equal(Type),
    Initializer(PackageId, usize),
    /// Calls each in turn.
    Sequence(Vec<Symbol>),
    /// The ways from reflection into code of a signature, and back.
    CallAdapter(Arc<Signature>),
    EntryAdapter(Arc<Signature>),
    /// What a WebAssembly host calls, and what that runs on a goroutine.
    Export(Object),
    ExportBody(Object),
    Unreachable,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Function(Object, Type),
    Method(Type, Member, bool),
    Thunk(Thunk),
    Hash(Type),
    Equal(Type),
    Closure(Symbol),
    Global(Object),
    Bytes(Vec<u8>),
    Descriptor(Type),
    Layout(u64, Vec<u8>),
    MapLayout(Type),
    Itab(Type, Type),
    /// Something that the back end defines.
    Import(String),
}

impl<'p> World<'p> {
    pub fn new(program: &'p Program, platform: Platform, strings: &[(String, String)]) -> Self {
        let declarations = Declarations::new(program);
        let mut errors = Vec::new();
        Self {
            program,
            store: &program.store,
            platform,
            module: Module::default(),
            shapes: Shapes::new(&program.store),
            globals: globals::Globals::new(program, &declarations, strings, &mut errors),
            declarations,
            traits: Table::default(),
            slot_masks: vec![Vec::new()],
            roots: Vec::new(),
            errors,
            outer_literals: FxHashMap::default(),
            jobs: VecDeque::new(),
            symbols: FxHashMap::default(),
            slot_tags: FxHashMap::default(),
            tagged: FxHashMap::default(),
            callables: FxHashMap::default(),
            classes: Vec::new(),
            class_numbers: FxHashMap::default(),
            methods: methods::Methods::default(),
            gated: Vec::new(),
            files: FxHashMap::default(),
            positions: FxHashMap::default(),
        }
    }

    pub fn is_wasm(&self) -> bool {
        self.platform == Platform::Wasip1
    }

    pub fn add(&mut self, name: String, definition: Definition) -> Symbol {
        self.traits.push(Traits::default());
        self.module.add(name, definition)
    }

    pub fn add_function(&mut self, name: String, signature: Arc<Signature>, job: Job<'p>) -> Symbol {
        let symbol = self.add(name, Definition::ImportedFunction(signature));
        self.jobs.push_back((symbol, job));
        symbol
    }

    /// Data that [`World::define`] fills in later.
    pub fn reserve(&mut self, name: impl Into<String>) -> Symbol {
        self.add(name.into(), Definition::Data(Image::default().into_data(Storage::Constant, 0, 1)))
    }

    pub fn define(&mut self, symbol: Symbol, image: Image, size: u64) {
        self.module.items[symbol].definition = Definition::Data(image.into_data(Storage::Constant, size, 8));
    }

    pub fn add_constant(&mut self, name: &str, image: Image, size: u64) -> Symbol {
        let symbol = self.reserve(name);
        self.define(symbol, image, size);
        symbol
    }

    fn once(&mut self, key: Key, make: impl FnOnce(&mut Self) -> Symbol) -> Symbol {
        if let Some(&symbol) = self.symbols.get(&key) {
            return symbol;
        }
        let symbol = make(self);
        self.symbols.insert(key, symbol);
        symbol
    }

    pub fn signature(&self, function: Symbol) -> Arc<Signature> {
        self.module.items[function].signature().expect("it is a function").clone()
    }

    fn file(&mut self, source: &Source<'p>) -> SourceFile {
        let file = self.files.entry((source.package, source.file)).or_insert_with(|| {
            let unit = &self.program.packages[source.package.index()].unit;
            let path = &unit.files[source.file as usize].path;
            let is_supplied = source.package == self.declarations.runtime;
            let whole = std::path::absolute(path).ok().filter(|_| !is_supplied);
            Rc::new((whole.as_ref().unwrap_or(path).to_string_lossy().into(), Lines::new(source.tree)))
        });
        file.clone()
    }

    /// The position of a line.
    pub fn position(&mut self, source: &Source<'p>, offset: u32) -> Position {
        let file = self.file(source);
        let (path, lines) = &*file;
        let position = lines.position(offset);
        let distinct = if position.file.is_some() { offset } else { lines.line_start(offset) };
        *self.positions.entry((source.package, source.file, [distinct, position.line])).or_insert_with(|| {
            let file = match position.file {
                None => path.clone(),
                Some("") => "??".into(),
                Some(named) => named.into(),
            };
            self.module.places.push(Place { file, line: position.line, column: 0 });
            Position::at(self.module.places.len() as u32)
        })
    }

    pub fn refuse_declaration(&mut self, object: Object, message: String) {
        let node = self.store.object(object).node.unwrap_or_else(|| self.declarations.function(object).function);
        self.refuse(&Source::of(self.program, object, Type::UNIT), node, message);
    }

    pub fn refuse(&mut self, source: &Source<'p>, node: Node, message: String) {
        let path = &self.program.packages[source.package.index()].unit.files[source.file as usize].path;
        let lines = &self.file(source).1;
        self.errors.push(Diagnostic::in_source(path, source.tree, lines, source.tree.start(node), message));
    }
}
