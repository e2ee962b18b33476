//! What a host offers to modules.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{AsStore, Caller, Extern, FuncType, Instance, Value};
use crate::error::Result;
use crate::runtime::{Definition, HostFunction};

/// Definitions for imports, by module name and name. A later definition replaces an earlier one.
///
/// While it holds only host functions, it can serve any number of stores and threads.
#[derive(Clone, Default)]
pub struct Imports {
    modules: BTreeMap<String, BTreeMap<String, Definition>>,
}

impl Imports {
    /// No definitions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Defines a host function.
    ///
    /// `body` gets the caller, the arguments, and the results to set, which start as zeros and nulls. If it returns
    /// an error or panics, the WebAssembly calls above it end, and the error or the panic comes out of
    /// [`Func::call`](crate::Func::call). The program cannot catch either.
    pub fn func(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        body: impl Fn(&mut Caller<'_>, &[Value], &mut [Value]) -> Result<()> + Send + Sync + 'static,
    ) -> &mut Self {
        self.insert(module, name, Definition::Host(Arc::new(HostFunction { ty: ty.to_wasm(), body: Box::new(body) })))
    }

    /// Defines an import as something that a store already has.
    pub fn define(&mut self, module: &str, name: &str, item: impl Into<Extern>) -> &mut Self {
        self.insert(module, name, item.into().definition())
    }

    /// Makes the exports of an instance the only definitions of `module`.
    pub fn instance(&mut self, module: &str, store: &impl AsStore, instance: Instance) -> &mut Self {
        let exports = instance.exports(store).map(|(name, item)| (name.to_owned(), item.definition()));
        self.modules.insert(module.to_owned(), exports.collect());
        self
    }

    fn insert(&mut self, module: &str, name: &str, definition: Definition) -> &mut Self {
        self.modules.entry(module.to_owned()).or_default().insert(name.to_owned(), definition);
        self
    }

    pub(super) fn get(&self, module: &str, name: &str) -> Option<&Definition> {
        self.modules.get(module)?.get(name)
    }
}

impl fmt::Debug for Imports {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.modules.iter().map(|(module, names)| (module, names.keys()))).finish()
    }
}
