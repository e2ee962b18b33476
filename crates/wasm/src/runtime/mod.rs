//! Runs compiled modules.
//!
//! All that generated code can reach belongs to one [`State`], which frees nothing until it is dropped. The runtime
//! reads and writes it by address through a [`Space`], with checks, so only `sys` has `unsafe` code.

mod call;
mod code;
mod exceptions;
mod instantiate;
#[cfg(feature = "interpreter")]
mod interpret;
mod link;
mod memory;
mod requests;
mod space;
mod sys;
mod table;
mod unwind;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use self::code::CodeMap;
pub(crate) use self::code::LoadedModule;
use self::exceptions::Exceptions;
pub(crate) use self::link::Definition;
use self::memory::LinearMemory;
use self::space::Space;
use self::table::TableState;
use crate::abi::{function_record, global_bytes};
use crate::api::{Caller, Limits, Value};
use crate::error::{Error, Result};
use crate::info::Item;
use crate::types::{FunctionType, GlobalType, TypeId, TypeRegistry};

/// The contents of a store.
pub(crate) struct State {
    /// Tells this store's handles from those of others.
    pub id: u64,
    pub limits: Limits,
    pub deadline: Option<Instant>,
    pub types: TypeRegistry,
    pub instances: Vec<InstanceState>,
    pub memories: Vec<LinearMemory>,
    pub tables: Vec<TableState>,
    pub globals: Vec<GlobalState>,
    pub exceptions: Exceptions,
    tags: Vec<TypeId>,
    host_functions: Vec<BoundHostFunction>,
    /// The bytes of all memories and tables.
    used_bytes: u64,
    space: Space,
    code: CodeMap,
    gate: sys::Gate,
    /// The calls from the host that are under way, innermost last.
    calls: Vec<call::Call>,
}

/// One thing in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Object {
    /// The address of a [`function_record`].
    Function(usize),
    Table(usize),
    Memory(usize),
    Global(usize),
    Tag(usize),
}

/// An instance, with the store's index of each of its tables, memories, globals and tags.
pub(crate) struct InstanceState {
    pub module: Arc<LoadedModule>,
    context: usize,
    type_ids: Vec<TypeId>,
    tables: Vec<usize>,
    memories: Vec<usize>,
    globals: Vec<usize>,
    tags: Vec<usize>,
    /// The references in each element segment; none once it is dropped.
    elements: Vec<Vec<u64>>,
    dropped_data: Vec<bool>,
}

impl InstanceState {
    fn field(&self, offset: i32) -> usize {
        at(self.context, offset)
    }

    pub(crate) fn object(&self, item: Item) -> Object {
        match item {
            Item::Function(index) => Object::Function(self.field(self.module.layout.function(index))),
            Item::Table(index) => Object::Table(self.tables[index as usize]),
            Item::Memory(index) => Object::Memory(self.memories[index as usize]),
            Item::Global(index) => Object::Global(self.globals[index as usize]),
            Item::Tag(index) => Object::Tag(self.tags[index as usize]),
        }
    }

    pub(crate) fn export(&self, name: &str) -> Option<Object> {
        self.module.info.export(name).map(|item| self.object(item))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct GlobalState {
    pub ty: GlobalType,
    address: usize,
}

pub(crate) type HostBody = dyn Fn(&mut Caller<'_>, &[Value], &mut [Value]) -> Result<()> + Send + Sync;

pub(crate) struct HostFunction {
    pub ty: FunctionType,
    pub body: Box<HostBody>,
}

/// A host function, and the instance that imported it.
struct BoundHostFunction {
    function: Arc<HostFunction>,
    instance: usize,
}

impl State {
    pub(crate) fn new(limits: Limits) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            limits,
            deadline: None,
            types: TypeRegistry::default(),
            instances: Vec::new(),
            memories: Vec::new(),
            tables: Vec::new(),
            globals: Vec::new(),
            exceptions: Exceptions::default(),
            tags: Vec::new(),
            host_functions: Vec::new(),
            used_bytes: 0,
            space: Space::default(),
            code: CodeMap::default(),
            gate: sys::Gate::default(),
            calls: Vec::new(),
        }
    }

    pub(crate) fn function_type(&self, record: usize) -> TypeId {
        self.space.read(at(record, function_record::TYPE), size_of::<TypeId>()) as TypeId
    }

    pub(crate) fn global(&self, index: usize) -> u128 {
        let GlobalState { ty, address } = self.globals[index];
        self.space.read(address, global_bytes(ty.content))
    }

    pub(crate) fn set_global(&mut self, index: usize, bits: u128) {
        let GlobalState { ty, address } = self.globals[index];
        self.space.write(address, global_bytes(ty.content), bits);
    }

    /// Fails unless memories and tables may take `more` bytes.
    fn check_room(&self, more: u64) -> Result<()> {
        match self.limits.memory_bytes {
            Some(limit) if self.used_bytes.saturating_add(more) > limit => {
                Err(Error::limit(format!("memories and tables would pass the store's limit of {limit} bytes")))
            }
            _ => Ok(()),
        }
    }

    fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

fn at(address: usize, offset: i32) -> usize {
    address.wrapping_add_signed(offset as isize)
}

/// The indices `start..start + len`, if they are all below `size`.
fn range_within(start: u64, len: u64, size: usize) -> Option<std::ops::Range<usize>> {
    start.checked_add(len).filter(|&end| end <= size as u64).map(|end| start as usize..end as usize)
}
