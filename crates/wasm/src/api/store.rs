//! The owner of instances.

use std::fmt;
use std::time::Instant;

use super::{Handle, Instance};
use crate::runtime::{Object, State};

/// What a [`Store`] may use. Start from [`Limits::default`] and set fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes in all memories and tables together. Past it, instantiation fails, and `memory.grow` and
    /// `table.grow` give -1. The default is no limit.
    pub memory_bytes: Option<u64>,
    /// The bytes of stack for each call from the host. Only the pages that are touched take memory. The default is
    /// 64 MiB.
    pub stack_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: None, stack_bytes: 64 << 20 }
    }
}

/// Owns instances, with their memories, tables and globals, and frees them all when it is dropped.
///
/// A store can move between threads, and runs on one at a time. To run in parallel, give each thread its own store;
/// they can share a [`Module`](crate::Module).
///
/// Handles such as [`Instance`] and [`Func`](crate::Func) belong to the store that made them. Their methods panic if
/// they are given another.
pub struct Store(Box<State>);

impl Store {
    /// An empty store with the default limits and no deadline.
    pub fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    /// An empty store with no deadline.
    pub fn with_limits(limits: Limits) -> Self {
        Self(Box::new(State::new(limits)))
    }

    /// Sets the time at which running code stops with [`Trap::Deadline`](crate::Trap::Deadline).
    ///
    /// A host function is not interrupted: the program stops when the function returns.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.0.deadline = deadline;
    }
}

impl Default for Store {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Store").field("instances", &self.0.instances.len()).finish_non_exhaustive()
    }
}

/// A host function's view of the store that called it. It serves wherever a store is wanted.
pub struct Caller<'a> {
    pub(crate) state: &'a mut State,
    pub(crate) instance: usize,
}

impl Caller<'_> {
    /// The instance that imported the host function.
    pub fn instance(&self) -> Instance {
        Instance(Handle::new(self.state, self.instance))
    }

    /// The bytes of the memory that this instance exports as `memory`.
    pub fn memory(&mut self) -> Option<&mut [u8]> {
        match self.state.instances[self.instance].export("memory")? {
            Object::Memory(index) => Some(self.state.memory_mut(index)),
            _ => None,
        }
    }

    /// The store's deadline. A host function that waits should not wait past it.
    pub fn deadline(&self) -> Option<Instant> {
        self.state.deadline
    }
}

impl fmt::Debug for Caller<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Caller").field("instance", &self.instance).finish_non_exhaustive()
    }
}

/// A [`Store`], or the [`Caller`] that stands for it in a host function.
#[expect(private_bounds, reason = "a host function must not get at the state, which it could replace under its caller")]
pub trait AsStore: HasState {}

impl AsStore for Store {}
impl AsStore for Caller<'_> {}

pub(crate) trait HasState {
    fn state(&self) -> &State;
    fn state_mut(&mut self) -> &mut State;
}

impl HasState for Store {
    fn state(&self) -> &State {
        &self.0
    }

    fn state_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl HasState for Caller<'_> {
    fn state(&self) -> &State {
        self.state
    }

    fn state_mut(&mut self) -> &mut State {
        self.state
    }
}
