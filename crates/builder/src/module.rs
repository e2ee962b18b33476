//! A module under construction: its declarations, and the ways to compile it.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use aloop_codegen::Target;
use aloop_ir::{Definition, Place, Pointer, Position, Symbol, Table, Timings};
use rustc_hash::FxHashMap;

use crate::signature::Form;
use crate::{Error, FunctionBuilder, Jit, Options, Result, Signature, compile};

/// Tells the handles of one module or function from those of another. Zero is nobody's.
pub(crate) fn new_owner() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Relaxed)).find(|&owner| owner != 0).expect("the numbers never end")
}

/// A function of a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FuncId(pub(crate) ItemId);

/// Some data of a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataId(pub(crate) ItemId);

/// A function or some data: anything that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemId {
    pub(crate) symbol: Symbol,
    pub(crate) owner: u32,
}

impl From<FuncId> for ItemId {
    fn from(function: FuncId) -> Self {
        function.0
    }
}

impl From<DataId> for ItemId {
    fn from(data: DataId) -> Self {
        data.0
    }
}

/// Where an item is defined, and who sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// Outside the module, under its name.
    Import,
    /// In the module, for the module alone. Its name need not be unique.
    Local,
    /// In the module, and others find it by its name.
    Export,
}

/// What kind of memory holds some data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// Never written.
    Constant,
    /// Shared by all threads.
    Mutable,
    /// Each thread has its own copy. It cannot be imported.
    ThreadLocal,
}

/// The first contents of some data.
///
/// ```
/// # use aloop_builder::{Data, Linkage, Module, Storage, Target};
/// let mut module = Module::new(Target::X86_64Linux);
/// let text = module.declare_data("text", Linkage::Local, Storage::Constant);
/// module.define_data(text, Data::new("hello\0"))?;
/// let last_letter = module.declare_data("last_letter", Linkage::Export, Storage::Mutable);
/// module.define_data(last_letter, Data::zeroed(8).pointer(0, text, 4))?;
/// # Ok::<(), aloop_builder::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Data {
    bytes: Vec<u8>,
    size: u64,
    align: u32,
    pointers: Vec<(u64, ItemId, i64)>,
}

impl Data {
    /// These bytes, aligned to 16.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { size: bytes.len() as u64, bytes, align: 16, pointers: Vec::new() }
    }

    /// Up to 1 GiB of zeros, aligned to 16. Mutable ones take no room in a file.
    pub fn zeroed(size: u64) -> Self {
        Self { size, ..Self::new([]) }
    }

    /// Sets the alignment: a power of two, up to 4096.
    #[must_use]
    pub fn align(self, align: u32) -> Self {
        Self { align, ..self }
    }

    /// Makes the eight bytes at `offset`, a multiple of eight, hold the address of `item` plus `addend`.
    #[must_use]
    pub fn pointer(mut self, offset: u64, item: impl Into<ItemId>, addend: i64) -> Self {
        self.pointers.push((offset, item.into(), addend));
        self
    }
}

/// Functions and data for one target. Declare each item, define those that are not imported, and then compile.
///
/// It displays as IR text, which [`Module::from_text`] reads.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) ir: aloop_ir::Module,
    pub(crate) target: Target,
    pub(crate) declarations: Table<Symbol, Declaration>,
    positions: FxHashMap<Place, Position>,
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    /// A clone of a module shares the items so far, and no later ones.
    owner: u32,
    pub signature: Option<Signature>,
    pub awaits_definition: bool,
}

impl Module {
    /// An empty module. For JIT code, the target is [`Target::host`].
    pub fn new(target: Target) -> Self {
        Self {
            ir: aloop_ir::Module::default(),
            target,
            declarations: Table::default(),
            positions: FxHashMap::default(),
        }
    }

    /// Reads IR text. `file` names it in errors, and for a debugger if the text states no source of its own.
    pub fn from_text(text: &str, file: &str, target: Target) -> Result<Self> {
        let ir = aloop_ir::text::parse_module(text, Some(file)).map_err(|error| {
            Error::new(error.message).at(Some(Place { file: file.into(), line: error.line, column: error.column }))
        })?;
        let owner = new_owner();
        let declare = |item: &aloop_ir::Item| {
            let signature = item.signature().map(|plain| Signature(Form::Plain(plain.clone())));
            Declaration { owner, signature, awaits_definition: false }
        };
        Ok(Self { declarations: ir.items.values().iter().map(declare).collect(), ir, ..Self::new(target) })
    }

    /// The target that it was made for.
    pub fn target(&self) -> Target {
        self.target
    }

    fn declare(
        &mut self,
        name: &str,
        linkage: Linkage,
        definition: Definition,
        signature: Option<Signature>,
    ) -> ItemId {
        let (owner, awaits_definition) = (new_owner(), linkage != Linkage::Import);
        self.ir.items.push(aloop_ir::Item {
            name: name.to_owned(),
            is_exported: linkage == Linkage::Export,
            definition,
        });
        ItemId { symbol: self.declarations.push(Declaration { owner, signature, awaits_definition }), owner }
    }

    /// Adds a function. It fails if the target has no convention for the signature.
    pub fn declare_function(&mut self, name: &str, linkage: Linkage, signature: &Signature) -> Result<FuncId> {
        let lowered = signature.lower(self.target).map_err(|reason| Error::new(reason).in_item(name))?;
        Ok(FuncId(self.declare(name, linkage, Definition::ImportedFunction(lowered), Some(signature.clone()))))
    }

    /// Adds some data.
    pub fn declare_data(&mut self, name: &str, linkage: Linkage, storage: Storage) -> DataId {
        let ir_storage = match storage {
            Storage::Constant => aloop_ir::Storage::Constant,
            Storage::Mutable => aloop_ir::Storage::Mutable,
            Storage::ThreadLocal => aloop_ir::Storage::ThreadLocal,
        };
        let empty = aloop_ir::Data { storage: ir_storage, align: 1, size: 0, bytes: Vec::new(), pointers: Vec::new() };
        // An import of thread-local data stays marked as such, so that compiling can refuse it.
        let is_imported = linkage == Linkage::Import && storage != Storage::ThreadLocal;
        let linkage = if linkage == Linkage::Import && !is_imported { Linkage::Local } else { linkage };
        DataId(self.declare(
            name,
            linkage,
            if is_imported { Definition::ImportedData } else { Definition::Data(empty) },
            None,
        ))
    }

    /// The first function with this name. It takes time in proportion to the number of items.
    pub fn function(&self, name: &str) -> Option<FuncId> {
        self.find(name, true).map(FuncId)
    }

    /// The first data with this name. It takes time in proportion to the number of items.
    pub fn data(&self, name: &str) -> Option<DataId> {
        self.find(name, false).map(DataId)
    }

    fn find(&self, name: &str, is_function: bool) -> Option<ItemId> {
        let (symbol, _) =
            self.ir.items.iter().find(|(_, it)| it.name == name && it.signature().is_some() == is_function)?;
        Some(ItemId { symbol, owner: self.declarations[symbol].owner })
    }

    pub(crate) fn symbol(&self, item: ItemId) -> Result<Symbol, String> {
        let is_own = self.declarations.get(item.symbol).is_some_and(|it| it.owner == item.owner);
        if is_own { Ok(item.symbol) } else { Err("the item belongs to another module".into()) }
    }

    pub(crate) fn undefined(&self, item: ItemId) -> Result<Symbol> {
        let symbol = self.symbol(item).map_err(Error::new)?;
        let item = &self.ir.items[symbol];
        match self.declarations[symbol].awaits_definition {
            true => Ok(symbol),
            false if item.is_imported() => Err(Error::new("an import cannot be defined").in_item(&item.name)),
            false => Err(Error::new("it is already defined").in_item(&item.name)),
        }
    }

    /// Gives some data its contents.
    pub fn define_data(&mut self, id: DataId, data: Data) -> Result<()> {
        let (symbol, Data { bytes, size, align, pointers }) = (self.undefined(id.0)?, data);
        let pointer =
            |(offset, item, addend)| Ok(Pointer { offset, symbol: self.symbol(item)?, addend, is_short: false });
        let pointers: Result<Vec<_>, String> = pointers.into_iter().map(pointer).collect();
        let mut pointers = pointers.map_err(|reason| Error::new(reason).in_item(&self.ir.items[symbol].name))?;
        pointers.sort_by_key(|pointer| pointer.offset);
        let Definition::Data(data) = &mut self.ir.items[symbol].definition else {
            unreachable!("the handle is for data")
        };
        *data = aloop_ir::Data { storage: data.storage, align, size, bytes, pointers };
        self.declarations[symbol].awaits_definition = false;
        Ok(())
    }

    /// Starts a function's body, in its entry block. [`FunctionBuilder::finish`] ends it.
    pub fn define_function(&mut self, id: FuncId) -> Result<FunctionBuilder<'_>> {
        let symbol = self.undefined(id.0)?;
        Ok(FunctionBuilder::new(self, symbol))
    }

    pub(crate) fn position(&mut self, file: &str, line: u32, column: u32) -> Position {
        let places = &mut self.ir.places;
        let file =
            places.last().filter(|last| *last.file == *file).map_or_else(|| Arc::from(file), |last| last.file.clone());
        *self.positions.entry(Place { file, line, column }).or_insert_with_key(|place| {
            places.push(place.clone());
            Position::at(places.len() as u32)
        })
    }

    fn checked(self) -> Result<aloop_ir::Module> {
        if let Some((symbol, _)) = self.declarations.iter().find(|(_, it)| it.awaits_definition) {
            let item = &self.ir.items[symbol];
            let note = if item.is_thread_local() { ", and thread-local data cannot be imported" } else { "" };
            return Err(Error::new(format!("it is declared but not defined{note}")).in_item(&item.name));
        }
        compile::check(&self.ir, self.target).map(|()| self.ir)
    }

    /// Compiles the module into this process. `imports` gives the address for each imported name, as
    /// [`system_symbol`](crate::system_symbol) does for the C library's.
    pub fn jit(self, options: &Options, mut imports: impl FnMut(&str) -> Option<*const ()>) -> Result<Jit> {
        let (target, owners) = (self.target, self.declarations.values().iter().map(|it| it.owner).collect());
        let import = |name: &str| imports(name).map(<*const ()>::expose_provenance);
        Ok(Jit { loaded: compile::load(self.checked()?, target, options, &mut Timings::default(), import)?, owners })
    }

    /// Compiles the module to the bytes of a file. They depend on nothing but the module and the options.
    #[cfg(feature = "files")]
    pub fn emit(self, kind: crate::Emit, options: &Options) -> Result<Vec<u8>> {
        let target = self.target;
        compile::emit(self.checked()?, target, kind, options, &mut Timings::default())
    }
}

/// An item that is not yet defined shows as an import, or as empty data.
impl Display for Module {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.ir.fmt(out)
    }
}
