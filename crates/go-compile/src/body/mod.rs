//! Lowers one function to IR.

mod adapters;
mod assign;
mod builtins;
mod calls;
mod channels;
mod closures;
mod compare;
mod composite;
mod convert;
mod defers;
mod emit;
mod expressions;
mod functions;
mod generated;
mod interfaces;
mod intrinsics;
mod iterators;
mod loops;
mod maps;
mod memory;
mod operators;
mod places;
mod slices;
mod statements;
mod switches;

use aloop_go::Object;
use aloop_go::types::{Store, Type};
use aloop_go_syntax::Node;
use aloop_ir::{Access, Block, Builder, Definition, Inlining, Region, Symbol, Value, ValueList};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::closures::Literal;
pub use self::memory::{MAX_INLINE_BYTES, MAX_SLOT_BYTES};
use self::places::Place;
use crate::source::Source;
use crate::world::{Job, Traits, World};

/// All memory that Go code can name. With `unsafe`, any two types may share it.
pub const MEMORY: Access = Access::new(Region::new(0));
/// The goroutine's registers and its records of deferred calls. What is stored there does not outlive its frame.
pub const BOOKKEEPING: Access = Access::new(Region::new(1));

/// A value of a Go type.
#[derive(Clone)]
struct Operand {
    ty: Type,
    held: Held,
}

#[derive(Clone)]
enum Held {
    Leaves(ValueList),
    /// At an address where the next assignment or call may change it.
    Borrowed(Value),
    /// At an address that nothing else knows.
    Owned(Value),
}

impl Operand {
    fn new(ty: Type, leaves: &[Value]) -> Self {
        Self { ty, held: Held::Leaves(leaves.into()) }
    }

    /// Its scalars, or else its address.
    fn values(&self) -> &[Value] {
        match &self.held {
            Held::Leaves(leaves) => leaves,
            Held::Borrowed(address) | Held::Owned(address) => std::slice::from_ref(address),
        }
    }

    fn first(&self) -> Value {
        self.values()[0]
    }

    fn parts<const N: usize>(&self) -> [Value; N] {
        std::array::from_fn(|index| self.values()[index])
    }

    fn retyped(self, ty: Type) -> Self {
        Self { ty, ..self }
    }
}

/// Where a statement sends control. Each has the statement that it ends or goes to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Exit {
    Break(Node),
    Continue(Node),
    Goto(Node),
    Return,
}

struct Body<'w, 'p> {
    world: &'w mut World<'p>,
    store: &'p Store,
    source: Source<'p>,
    builder: Builder,
    symbol: Symbol,
    traits: Traits,
    /// The blocks that some lowered edge leads to. Code in the others is left out, with all that it mentions.
    reached: FxHashSet<Block>,
    homes: FxHashMap<Object, Place>,
    /// Variables that are always one function literal.
    known_literals: FxHashMap<Object, Symbol>,
    /// Variables that the body of a loop over a function mentions.
    shared: FxHashSet<Object>,
    /// The values of expressions that were evaluated ahead of those around them.
    prepared: FxHashMap<Node, Vec<Operand>>,
    exits: FxHashMap<Exit, Block>,
    results: functions::Results,
    defers: defers::Defers,
    /// Whether it is the initializer of a package-level variable.
    runs_once: bool,
    /// How many function literals and loops over functions it has had, by which they are named.
    literals: u32,
    iterations: u32,
    is_literal: bool,
}

pub fn lower<'p>(world: &mut World<'p>, symbol: Symbol, job: Job<'p>) {
    let mut builder = Builder::new(&world.module.items[symbol].name, world.signature(symbol));
    builder.func.inlining = Inlining::Eager;
    let mut body = Body {
        store: world.store,
        source: Source::new(world.program, world.declarations.runtime, 0),
        world,
        builder,
        symbol,
        traits: Traits { is_portable: true, ..Traits::default() },
        reached: FxHashSet::default(),
        homes: FxHashMap::default(),
        known_literals: FxHashMap::default(),
        shared: FxHashSet::default(),
        prepared: FxHashMap::default(),
        exits: FxHashMap::default(),
        results: functions::Results::default(),
        defers: defers::Defers::default(),
        runs_once: false,
        literals: 0,
        iterations: 0,
        is_literal: false,
    };
    body.traits.is_hidden = !matches!(job, Job::Declared(..) | Job::Literal(_) | Job::Initializer(..));
    match job {
        Job::Declared(object, args) => body.declared_function(object, args),
        Job::Literal(literal) => body.literal_function(&literal),
        Job::Method(ty, member, takes_word) => body.method_wrapper(ty, member, takes_word),
        Job::Thunk(thunk) => body.thunk_function(thunk),
        Job::Hash(ty) => body.hash_function(ty),
        Job::Equal(ty) => body.equality_function(ty),
        Job::Initializer(package, index) => body.initializer(package, index),
        Job::Sequence(steps) => body.sequence(&steps),
        Job::CallAdapter(signature) => body.call_adapter(signature),
        Job::EntryAdapter(signature) => body.entry_adapter(&signature),
        Job::Export(object) => body.exported_function(object),
        Job::ExportBody(object) => body.export_body(object),
        Job::Unreachable => body.unreachable(),
    }
    body.traits.package = Some(body.source.package);
    let Body { world, builder, traits, .. } = body;
    world.traits[symbol] = traits;
    world.module.items[symbol].definition = Definition::Function(Box::new(builder.into_function()));
}
