//! What generated code and the runtime agree on: the layout of an instance's context, and the requests.
//!
//! One register points at the end of the context, and also at the first byte of memory 0 if the module defines it:
//!
//! ```text
//!   ... dispatch tables | functions | type ids | tags | tables | memories | hot globals | memory 0 ... | guard
//!                                                                                       ^ context register
//! ```
//!
//! So the fields have negative offsets, and the busiest are near enough for a one-byte displacement.

use crate::error::{Error, Result};
use crate::info::ModuleInfo;
use crate::types::{Bounds, WASM_PAGE_BYTES, WasmType};

/// The bytes of a value as it passes between generated code and the runtime.
pub(crate) const VALUE_BYTES: usize = 16;

/// The bytes that fault after the largest memory. They catch any access whose offset fits an `i32`.
pub(crate) const GUARD_BYTES: u64 = (2 << 30) + (64 << 10);

/// The bytes to which a memory can grow. All of them are reserved from the start, so a memory never moves.
pub(crate) fn memory_capacity(bounds: Bounds) -> u64 {
    if bounds.is_64 { 64 << 30 } else { 4 << 30 }
}

/// The pages to which a memory can grow.
pub(crate) fn max_pages(bounds: Bounds) -> u64 {
    let capacity = memory_capacity(bounds) / WASM_PAGE_BYTES;
    bounds.max.unwrap_or(capacity).min(capacity)
}

/// The address space that a memory takes.
pub(crate) fn reservation(bounds: Bounds) -> u64 {
    memory_capacity(bounds) + GUARD_BYTES
}

/// The elements to which a table can grow.
pub(crate) fn max_elements(bounds: Bounds) -> u64 {
    bounds.max.unwrap_or(u64::MAX).min(10_000_000)
}

/// A function reference points at these fields.
pub(crate) mod function_record {
    pub(crate) const CODE: i32 = 0;
    pub(crate) const CONTEXT: i32 = 8;
    pub(crate) const TYPE: i32 = 16;
    pub(crate) const BYTES: usize = 24;
}

/// The fields that show generated code a table.
pub(crate) mod table_record {
    pub(crate) const ELEMENTS: i32 = 0;
    pub(crate) const LEN: i32 = 8;
    pub(crate) const BYTES: usize = 16;
}

/// An exception reference points at these fields.
pub(crate) mod exception_record {
    pub(crate) const TAG: i32 = 0;
    pub(crate) const PAYLOAD: i32 = super::VALUE_BYTES as i32;
}

/// The fields that making a [`Request`] needs. A host function's context has only these.
pub(crate) mod request_record {
    /// The store's pointer to its innermost call.
    pub(crate) const GATE: i32 = 0;
    /// The index of the instance, or of the host function.
    pub(crate) const SUBJECT: i32 = 8;
    /// The address to call, with the gate, the request, the subject and the address of the operands.
    pub(crate) const ENTRY: i32 = 16;
    pub(crate) const BYTES: usize = 24;
}

macro_rules! requests {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Work that generated code leaves to the runtime. The operands are an array of values; the answer is an i64.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Request { $($(#[$doc])* $name,)* }

        impl Request {
            pub(crate) const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

requests! {
    /// The arguments, which the results replace.
    CallHost,
    /// Memory, pages. Gives the old size or -1.
    MemoryGrow,
    /// Memory, segment, destination, source, length.
    MemoryInit,
    /// Segment.
    DataDrop,
    /// Table, element, count. Gives the old size or -1.
    TableGrow,
    /// Table, destination, element, length.
    TableFill,
    /// Destination table, source table, destination, source, length.
    TableCopy,
    /// Table, segment, destination, source, length.
    TableInit,
    /// Segment.
    ElementDrop,
    /// Tag, then the payload. Gives the exception.
    NewException,
    /// Exception. Does not return.
    Throw,
}

/// Where the state of a global, table or memory is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    /// At this offset in the context.
    Own(i32),
    /// In the context of the instance that defines it; its address is at this offset.
    Imported(i32),
}

impl Place {
    pub(crate) fn offset(self) -> i32 {
        let (Self::Own(offset) | Self::Imported(offset)) = self;
        offset
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryFields {
    /// The size in bytes.
    pub size: Place,
    /// The address of the first byte.
    pub base: i32,
}

/// The offsets of a context's fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub globals: Vec<Place>,
    pub memories: Vec<MemoryFields>,
    /// Each a [`table_record`].
    pub tables: Vec<Place>,
    /// The addresses of the C library's functions.
    pub memmove: i32,
    pub memset: i32,
    /// A [`request_record`].
    pub request: i32,
    host_contexts: i32,
    tags: i32,
    type_ids: i32,
    functions: i32,
    /// Each an array of code addresses.
    pub dispatch_tables: Vec<i32>,
    pub bytes: usize,
}

/// How many mutable globals get the nearest places. Compilers number their stack pointer and registers first.
const HOT_GLOBALS: usize = 10;

impl Layout {
    pub(crate) fn new(info: &ModuleInfo) -> Result<Self> {
        let mut layout = Self { globals: vec![Place::Own(0); info.globals.len()], ..Self::default() };
        let mut globals: Vec<usize> = (0..info.globals.len()).collect();
        globals.sort_by_key(|&index| !info.globals[index].mutable);
        let (hot, cold) = globals.split_at(globals.len().min(HOT_GLOBALS));
        layout.add_globals(info, hot);
        for index in 0..info.memories.len() {
            let size = layout.place(index < info.imported.memories as usize, 8);
            let base = layout.field(8);
            layout.memories.push(MemoryFields { size, base });
        }
        layout.memmove = layout.field(8);
        layout.memset = layout.field(8);
        for index in 0..info.tables.len() {
            let place = layout.place(index < info.imported.tables as usize, table_record::BYTES);
            layout.tables.push(place);
        }
        layout.add_globals(info, cold);
        layout.request = layout.field(request_record::BYTES);
        layout.host_contexts = layout.field(request_record::BYTES * info.imported.functions as usize);
        layout.tags = layout.field(4 * info.tags.len());
        layout.type_ids = layout.field(4 * info.types.len());
        layout.functions = layout.field(function_record::BYTES * info.functions.len());
        layout.dispatch_tables = info.dispatch_tables.iter().map(|it| layout.field(8 * it.targets.len())).collect();
        match i32::try_from(layout.bytes) {
            Ok(_) => Ok(layout),
            Err(_) => Err(Error::limit("the module's context is larger than 2 GiB")),
        }
    }

    /// For an output that is WebAssembly again. Its back end knows only the globals and the size of memory 0.
    #[cfg(feature = "wasm-output")]
    pub(crate) fn for_wasm(info: &ModuleInfo) -> Self {
        use aloop_codegen::wasm::{MEMORY_SIZE_OFFSET, global_offset};
        let globals = (0..info.globals.len() as u32).map(|index| Place::Own(global_offset(index))).collect();
        Self {
            globals,
            memories: vec![MemoryFields { size: Place::Own(MEMORY_SIZE_OFFSET), base: 0 }],
            ..Self::default()
        }
    }

    fn add_globals(&mut self, info: &ModuleInfo, indices: &[usize]) {
        for &index in indices {
            let bytes = global_bytes(info.globals[index].content);
            self.globals[index] = self.place(index < info.imported.globals as usize, bytes);
        }
    }

    fn place(&mut self, imported: bool, bytes: usize) -> Place {
        if imported { Place::Imported(self.field(8)) } else { Place::Own(self.field(bytes)) }
    }

    fn field(&mut self, bytes: usize) -> i32 {
        self.bytes = (self.bytes + bytes).next_multiple_of(if bytes == 16 { 16 } else { 8 });
        (self.bytes as i32).wrapping_neg()
    }

    /// A [`request_record`], for an imported function that turns out to be the host's.
    pub(crate) fn host_context(&self, function: u32) -> i32 {
        self.host_contexts + request_record::BYTES as i32 * function as i32
    }

    /// The store's number for a tag, an i32.
    pub(crate) fn tag(&self, index: u32) -> i32 {
        self.tags + 4 * index as i32
    }

    /// The store's number for a type, an i32.
    pub(crate) fn type_id(&self, index: u32) -> i32 {
        self.type_ids + 4 * index as i32
    }

    /// A [`function_record`].
    pub(crate) fn function(&self, index: u32) -> i32 {
        self.functions + function_record::BYTES as i32 * index as i32
    }
}

/// A global takes at least a word, whose unused bits stay zero.
pub(crate) fn global_bytes(ty: WasmType) -> usize {
    ty.ir().bytes().max(8) as usize
}
