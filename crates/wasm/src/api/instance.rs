//! An instantiated module, and its exports.

use super::{AsStore, Extern, Func, Global, Handle, Imports, Memory, Module, Table};
use crate::error::{Error, Result, printable};

/// A module with its own memories, tables and globals in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instance(pub(super) Handle);

macro_rules! typed_exports {
    ($($method:ident: $kind:ident, $noun:literal;)*) => {
        $(#[doc = concat!("The exported ", $noun, " with this name.")]
        pub fn $method(self, store: &impl AsStore, name: &str) -> Result<$kind> {
            match self.export(store, name) {
                Some(Extern::$kind(item)) => Ok(item),
                _ => Err(Error::usage(format!("the module exports no {} named `{}`", $noun, printable(name)))),
            }
        })*
    };
}

impl Instance {
    /// Links a module with its imports, initializes it, and runs its start function.
    pub fn new(store: &mut impl AsStore, module: &Module, imports: &Imports) -> Result<Self> {
        let state = store.state_mut();
        let index = state.instantiate(&module.0, |import| imports.get(&import.module, &import.name))?;
        Ok(Self(Handle::new(state, index)))
    }

    /// The export with this name.
    pub fn export(self, store: &impl AsStore, name: &str) -> Option<Extern> {
        let state = store.state();
        state.instances[self.0.index(state)].export(name).map(|object| Extern::new(state, object))
    }

    /// All exports, sorted by name.
    pub fn exports(self, store: &impl AsStore) -> impl Iterator<Item = (&str, Extern)> {
        let state = store.state();
        let instance = &state.instances[self.0.index(state)];
        instance.module.info.exports.iter().map(|(name, item)| (&**name, Extern::new(state, instance.object(*item))))
    }

    typed_exports! {
        func: Func, "function";
        memory: Memory, "memory";
        table: Table, "table";
        global: Global, "global";
    }
}
