//! The public types. They are thin handles over the runtime's state.

#![warn(missing_docs)]

mod externs;
mod imports;
mod instance;
mod module;
mod store;
mod value;
mod wasi;

pub use externs::{Extern, Func, Global, Memory, Table, Tag};
pub use imports::Imports;
pub use instance::Instance;
pub use module::Module;
pub use store::{AsStore, Caller, Limits, Store};
pub use value::{Exception, FuncType, ValType, Value};
pub use wasi::{Capture, Wasi};

use crate::runtime::State;

/// An index or an address in one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Handle {
    store: u64,
    index: usize,
}

impl Handle {
    fn new(state: &State, index: usize) -> Self {
        Self { store: state.id, index }
    }

    fn get(self, state: &State) -> Option<usize> {
        (self.store == state.id).then_some(self.index)
    }

    #[track_caller]
    fn index(self, state: &State) -> usize {
        self.get(state).expect("a handle was used with a store that is not its own")
    }
}
