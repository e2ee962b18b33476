//! A compiled module before it has addresses: what objects, executables and the JIT are all made from.

use aloop_codegen::{CompiledFunction, Cpu};
use aloop_ir::{Data, NamedSlot, Place, Position, Storage, Symbol, Table};

use crate::Extent;

#[derive(Debug)]
pub struct Program {
    pub cpu: Cpu,
    pub items: Table<Symbol, Item>,
    /// What the offsets of positions stand for, from offset 1 on.
    pub places: Vec<Place>,
    /// Whether to write lines and variables for a debugger.
    pub debug: bool,
    /// Whether to leave out the symbols and frame tables, for a static executable that has tables of its own.
    pub is_stripped: bool,
}

#[derive(Debug)]
pub struct Item {
    pub name: String,
    pub is_exported: bool,
    pub contents: Contents,
}

/// Code refers only to what the program defines. Data may also point to imports.
#[derive(Debug)]
pub enum Contents {
    Code(Box<CompiledFunction>, Vec<NamedSlot>),
    /// Code that refers to nothing outside it and has no frame tables, with the functions in it. It runs at any
    /// multiple of its alignment.
    Packed {
        code: Vec<u8>,
        align: u32,
        functions: Vec<(String, Extent)>,
    },
    Data(Data),
    Import,
    Unused,
}

/// Why a program could not be linked.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the code and data are too large for the target's instructions to reach across")]
    TooLarge,
    #[error("only a static executable can hold a short pointer")]
    ShortPointer,
    #[error("the import {0:?} is not defined")]
    Undefined(String),
    #[error("the system refused memory for the code: {0}")]
    Memory(#[from] std::io::Error),
}

impl Item {
    pub(crate) fn code(&self) -> Option<&CompiledFunction> {
        if let Contents::Code(code, _) = &self.contents { Some(code) } else { None }
    }

    /// The functions in packed code.
    pub(crate) fn parts(&self) -> &[(String, Extent)] {
        if let Contents::Packed { functions, .. } = &self.contents { functions } else { &[] }
    }

    pub(crate) fn is_thread_local(&self) -> bool {
        matches!(self.contents, Contents::Data(Data { storage: Storage::ThreadLocal, .. }))
    }

    /// Whether the dynamic loader chooses its address. A program may move exported data into its own file.
    #[cfg(feature = "files")]
    pub(crate) fn is_bound_late(&self) -> bool {
        match self.contents {
            Contents::Data(_) => self.is_exported && !self.is_thread_local(),
            _ => matches!(self.contents, Contents::Import),
        }
    }
}

impl Program {
    pub fn place(&self, position: Position) -> Option<&Place> {
        self.places.get(position.offset.checked_sub(1)? as usize)
    }

    pub fn has_short_pointers(&self) -> bool {
        let is_short =
            |item: &Item| matches!(&item.contents, Contents::Data(data) if data.pointers.iter().any(|it| it.is_short));
        self.items.values().iter().any(is_short)
    }

    /// Drops what no export reaches.
    pub fn drop_unused(&mut self) {
        let mut is_used: Table<Symbol, bool> = self.items.values().iter().map(|item| item.is_exported).collect();
        let mut pending: Vec<Symbol> = is_used.keys().filter(|&symbol| is_used[symbol]).collect();
        while let Some(symbol) = pending.pop() {
            let reach = |other: Symbol| {
                if !std::mem::replace(&mut is_used[other], true) {
                    pending.push(other);
                }
            };
            match &self.items[symbol].contents {
                Contents::Code(code, _) => code.relocations.iter().map(|it| it.symbol).for_each(reach),
                Contents::Data(data) => data.pointers.iter().map(|it| it.symbol).for_each(reach),
                Contents::Packed { .. } | Contents::Import | Contents::Unused => {}
            }
        }
        is_used.keys().filter(|&symbol| !is_used[symbol]).for_each(|it| self.items[it].contents = Contents::Unused);
    }
}
