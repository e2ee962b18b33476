//! A whole program: functions and data under their names.

use std::sync::Arc;

use crate::handle::named_enum;
use crate::{Function, Position, Signature, Symbol, Table};

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The one target that the functions suit, if they follow its C convention in detail.
    pub target: Option<String>,
    pub items: Table<Symbol, Item>,
    /// What the offsets of positions stand for, from offset 1 on.
    pub places: Vec<Place>,
}

#[derive(Clone, Debug)]
pub struct Item {
    /// Only local items may share a name.
    pub name: String,
    pub is_exported: bool,
    pub definition: Definition,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Function(Box<Function>),
    Data(Data),
    ImportedFunction(Arc<Signature>),
    ImportedData,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    pub storage: Storage,
    /// A power of two, at most [`Data::MAX_ALIGN`].
    pub align: u32,
    /// The bytes are followed by zeros up to this size.
    pub size: u64,
    pub bytes: Vec<u8>,
    /// In order of their offsets.
    pub pointers: Vec<Pointer>,
}

impl Data {
    pub const MAX_ALIGN: u32 = 4096;
    /// Code reaches data by 32-bit distances.
    pub const MAX_SIZE: u64 = 1 << 30;
}

named_enum! {
    /// What kind of memory holds some data.
    Storage {
        Constant = "constant",
        Mutable = "mutable",
        /// Each thread has a copy, which `thread_address` finds.
        ThreadLocal = "thread_local",
    }
}

/// Aligned bytes of data that start as an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub offset: u64,
    pub symbol: Symbol,
    pub addend: i64,
    /// Whether it has four bytes, not eight. Only a static executable and a WebAssembly module can hold that.
    pub is_short: bool,
}

impl Pointer {
    pub fn bytes(&self) -> u64 {
        if self.is_short { 4 } else { 8 }
    }
}

/// A place in a source file. Lines and columns count from one, and column zero is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(out, ":{}", self.column) }
    }
}

impl Module {
    pub fn add(&mut self, name: impl Into<String>, definition: Definition) -> Symbol {
        self.items.push(Item { name: name.into(), is_exported: false, definition })
    }

    pub fn place(&self, position: Position) -> Option<&Place> {
        self.places.get(position.offset.checked_sub(1)? as usize)
    }

    pub fn functions(&self) -> impl Iterator<Item = (Symbol, &Function)> {
        self.items.iter().filter_map(|(symbol, item)| Some((symbol, item.function()?)))
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.items.values_mut().iter_mut().filter_map(|item| match &mut item.definition {
            Definition::Function(func) => Some(&mut **func),
            _ => None,
        })
    }

    pub fn find_export(&self, name: &str) -> Option<Symbol> {
        self.items.iter().find(|(_, item)| item.is_exported && item.name == name).map(|(symbol, _)| symbol)
    }
}

impl Item {
    pub fn function(&self) -> Option<&Function> {
        if let Definition::Function(func) = &self.definition { Some(func) } else { None }
    }

    pub fn signature(&self) -> Option<&Arc<Signature>> {
        match &self.definition {
            Definition::Function(func) => Some(&func.signature),
            Definition::ImportedFunction(signature) => Some(signature),
            Definition::Data(_) | Definition::ImportedData => None,
        }
    }

    pub fn is_imported(&self) -> bool {
        matches!(self.definition, Definition::ImportedFunction(_) | Definition::ImportedData)
    }

    pub fn is_thread_local(&self) -> bool {
        matches!(self.definition, Definition::Data(Data { storage: Storage::ThreadLocal, .. }))
    }
}
