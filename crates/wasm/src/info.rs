//! All that a module declares, apart from its code. Each index space lists its imports first.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::types::{Bounds, FunctionType, GlobalType, TableType, TypeId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ModuleInfo {
    pub types: Vec<FunctionType>,
    /// The sizes of the recursion groups into which `types` divides.
    pub type_groups: Vec<u32>,
    pub imports: Vec<Import>,
    pub imported: ImportCounts,
    pub functions: Vec<TypeId>,
    pub tables: Vec<TableType>,
    pub memories: Vec<Bounds>,
    pub globals: Vec<GlobalType>,
    pub tags: Vec<TypeId>,
    /// The initial element of each defined table.
    pub table_values: Vec<ConstExpr>,
    /// The initial value of each defined global.
    pub global_values: Vec<ConstExpr>,
    /// Sorted by name.
    pub exports: Vec<(String, Item)>,
    pub start: Option<u32>,
    pub elements: Vec<ElementSegment>,
    pub data: Vec<DataSegment>,
    /// The bytes of all data segments, of which there may be 100,000.
    #[serde(with = "serde_bytes")]
    pub data_bytes: Vec<u8>,
    /// Sorted by function.
    pub names: Vec<(u32, String)>,
    pub dispatch_tables: Vec<DispatchTable>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ImportCounts {
    pub functions: u32,
    pub tables: u32,
    pub memories: u32,
    pub globals: u32,
    pub tags: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Import {
    pub module: String,
    pub name: String,
    pub item: Item,
    /// Where the binary module declares it.
    pub offset: u64,
}

/// An index into one of the module's index spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Item {
    Function(u32),
    Table(u32),
    Memory(u32),
    Global(u32),
    Tag(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ElementSegment {
    /// A declarative segment has no items.
    pub items: Vec<ConstExpr>,
    pub active: Option<Placement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DataSegment {
    /// Its part of [`ModuleInfo::data_bytes`].
    pub bytes: std::ops::Range<usize>,
    pub active: Option<Placement>,
}

/// The table or memory into which a segment is copied at instantiation, and where.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub target: u32,
    pub offset: ConstExpr,
}

/// The code addresses that `call_indirect` of one type reaches through a table that never changes.
///
/// An element that is null or has another type gets a function that traps, so the call needs no check of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DispatchTable {
    /// The symbol of each element.
    pub targets: Vec<u32>,
}

/// A constant expression, in postfix order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ConstExpr(pub SmallVec<[ConstStep; 1]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ConstStep {
    /// The zero-extended bits of a number, or zero for a null reference.
    Scalar(u64),
    Vector([u8; 16]),
    Function(u32),
    Global(u32),
    Add {
        bits: u8,
    },
    Sub {
        bits: u8,
    },
    Mul {
        bits: u8,
    },
}

impl ConstExpr {
    pub(crate) fn of(step: ConstStep) -> Self {
        Self(SmallVec::from_buf([step]))
    }

    /// The bits of the result. `lookup` gives those of a function reference or a global.
    pub(crate) fn evaluate(&self, lookup: impl Fn(Item) -> Option<u128>) -> Option<u128> {
        let mut stack = SmallVec::<[u128; 4]>::new();
        for &step in &self.0 {
            let mut arithmetic = |operation: fn(u128, u128) -> u128, bits: u8| {
                let (right, left) = (stack.pop()?, stack.pop()?);
                Some(operation(left, right) & ((1 << bits) - 1))
            };
            let value = match step {
                ConstStep::Scalar(bits) => bits.into(),
                ConstStep::Vector(bytes) => u128::from_le_bytes(bytes),
                ConstStep::Function(index) => lookup(Item::Function(index))?,
                ConstStep::Global(index) => lookup(Item::Global(index))?,
                ConstStep::Add { bits } => arithmetic(u128::wrapping_add, bits)?,
                ConstStep::Sub { bits } => arithmetic(u128::wrapping_sub, bits)?,
                ConstStep::Mul { bits } => arithmetic(u128::wrapping_mul, bits)?,
            };
            stack.push(value);
        }
        stack.pop()
    }

    /// The bits of the result, if every instance gets the same.
    pub(crate) fn known(&self) -> Option<u128> {
        self.evaluate(|_| None)
    }

    /// Like [`ConstExpr::known`], but in constant time: it gives up on an expression of several steps.
    pub(crate) fn single_value(&self) -> Option<u128> {
        if self.0.len() == 1 { self.known() } else { None }
    }
}

impl ModuleInfo {
    pub(crate) fn defined_functions(&self) -> u32 {
        self.functions.len() as u32 - self.imported.functions
    }

    /// Whether the first byte of memory 0 is where the context pointer points.
    pub(crate) fn has_memory_at_context(&self) -> bool {
        self.imported.memories == 0 && !self.memories.is_empty()
    }

    pub(crate) fn export(&self, name: &str) -> Option<Item> {
        self.exports.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok().map(|index| self.exports[index].1)
    }

    pub(crate) fn function_name(&self, function: u32) -> Option<&str> {
        self.names.binary_search_by_key(&function, |&(index, _)| index).ok().map(|index| self.names[index].1.as_str())
    }

    /// The function that a symbol stands for. The defined functions come first; the rest are the traps of the
    /// dispatch tables.
    pub(crate) fn function_of(&self, symbol: aloop_ir::Symbol) -> Option<u32> {
        (symbol.0 < self.defined_functions()).then(|| symbol.0 + self.imported.functions)
    }

    /// A name for listings and profiles.
    pub(crate) fn symbol_name(&self, symbol: aloop_ir::Symbol) -> std::borrow::Cow<'_, str> {
        match self.function_of(symbol) {
            Some(index) => self.function_name(index).map_or_else(|| format!("function{index}").into(), Into::into),
            None => format!("dispatch_trap{}", symbol.0 - self.defined_functions()).into(),
        }
    }
}
