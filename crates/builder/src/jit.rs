//! A module that is compiled into this process.

use std::ptr;

use aloop_ir::{Symbol, Table};
use aloop_link::LoadedProgram;

use crate::ItemId;

/// A module's code and data in memory. Dropping it frees them, so nothing may be running them by then.
///
/// Panics and C++ exceptions unwind through its frames. A trap raises `SIGILL` or `SIGFPE`, and the handler of that
/// signal can ask [`Jit::trap_at`] for the cause.
#[derive(Debug)]
pub struct Jit {
    pub(crate) loaded: LoadedProgram,
    pub(crate) owners: Table<Symbol, u32>,
}

/// Why and where JIT code stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrapSite<'a> {
    /// The trap's name in IR text, such as `division_by_zero`.
    pub cause: &'static str,
    /// The name of the function.
    pub function: &'a str,
    /// The file, line and column, if the instruction has a position.
    pub position: Option<(&'a str, u32, u32)>,
}

impl Jit {
    /// The address of a function or of data. To call a function that has a [C signature](crate::Signature::c),
    /// transmute it to that `extern "C" fn`. Thread-local data has here the contents that each thread starts with.
    ///
    /// It gives nothing for an import, or for an item of another module.
    pub fn address(&self, item: impl Into<ItemId>) -> Option<*const ()> {
        let ItemId { symbol, owner } = item.into();
        self.loaded
            .address(symbol)
            .filter(|_| self.owners.get(symbol) == Some(&owner))
            .map(ptr::with_exposed_provenance)
    }

    /// What it means that the instruction at `address` raised a signal, if it is one that traps. It allocates nothing
    /// and takes no lock, so a signal handler may ask.
    pub fn trap_at(&self, address: *const ()) -> Option<TrapSite<'_>> {
        let (cause, function, place) = self.loaded.trap_at(address.addr())?;
        Some(TrapSite { cause: cause.name(), function, position: place.map(|it| (&*it.file, it.line, it.column)) })
    }
}

/// The address of a function or data of the C library, its maths library, or another that this process has loaded.
pub fn system_symbol(name: &str) -> Option<*const ()> {
    aloop_link::system_symbol(name).map(ptr::with_exposed_provenance)
}
