//! A program in this process's memory.

mod registry;
mod threads;

use aloop_codegen::SiteKind;
use aloop_ir::{Place, Symbol, Table, TrapCode};

use self::registry::{DebuggerEntry, UnwinderEntry};
use self::threads::ThreadData;
pub use self::threads::{THREAD_ADDRESS, THREAD_OWNER};
use crate::program::{LinkError, Program};
use crate::sections::{DATA, Destination, FRAMES, LOADED, Layout};
use crate::{Mapping, PAGE_BYTES, elf};

/// Dropping it frees the code and the data.
#[derive(Debug)]
pub struct LoadedProgram {
    pub program: Program,
    addresses: Table<Symbol, Option<usize>>,
    // The entries point into the memory, so they go first.
    _unwinder: UnwinderEntry,
    _debugger: Option<DebuggerEntry>,
    _memory: Mapping,
    _threads: ThreadData,
}

impl LoadedProgram {
    /// `import` gives the address for a name. The program has no thread-local items: it calls [`THREAD_ADDRESS`].
    pub fn new(program: Program, mut import: impl FnMut(&str) -> Option<usize>) -> Result<Self, LinkError> {
        let mut layout = Layout::new(&program)?;
        // A word of zeros ends the frames.
        layout.sections[FRAMES].reserve(4, 1);
        let (mut end, mut constant_bytes) = (0u64, 0);
        for (index, section) in layout.sections[..LOADED].iter_mut().enumerate() {
            if index == DATA {
                constant_bytes = (end as usize).next_multiple_of(PAGE_BYTES);
                end = constant_bytes as u64;
            }
            section.address = end.next_multiple_of(section.align);
            end = section.address + section.size;
        }
        let mut memory = Mapping::writable(end as usize)?;
        layout.sections[..LOADED].iter_mut().for_each(|section| section.address += memory.open().start as u64);
        let threads = ThreadData::default();
        layout.resolve(|symbol| {
            let name = &program.items[symbol].name;
            let address = threads.import(name).or_else(|| import(name));
            address.map(|address| address as u64).ok_or_else(|| LinkError::Undefined(name.clone()))
        })?;
        for section in &layout.sections[..LOADED] {
            let bytes = memory.bytes_mut(section.address as usize, section.bytes.len());
            bytes.expect("the mapping was made to fit").copy_from_slice(&section.bytes);
        }
        memory.make_executable(constant_bytes)?;
        let address = |symbol| layout.address(Destination::Symbol(symbol)).map(|address| address as usize);
        Ok(Self {
            addresses: program.items.keys().map(address).collect(),
            _unwinder: UnwinderEntry::new(&memory, layout.sections[FRAMES].address as usize),
            _debugger: program.debug.then(|| DebuggerEntry::new(elf::describe_loaded(&program, layout))),
            _memory: memory,
            _threads: threads,
            program,
        })
    }

    /// Nothing for an import.
    pub fn address(&self, symbol: Symbol) -> Option<usize> {
        *self.addresses.get(symbol)?
    }

    /// For an instruction that traps: the cause, the function's name and the place. It allocates nothing.
    pub fn trap_at(&self, address: usize) -> Option<(TrapCode, &str, Option<&Place>)> {
        let (program, (symbol, offset)) = (&self.program, self.locate(address)?);
        let code = program.items[symbol].code()?;
        code.sites.iter().filter(|site| site.offset == offset).find_map(|site| {
            let SiteKind::Trap(cause) = site.kind else { return None };
            let source =
                site.position.inlined.checked_sub(1).map_or(symbol, |index| code.inlined[index as usize].callee);
            Some((cause, &*program.items[source].name, program.place(site.position)))
        })
    }

    /// The function that holds an address, and the offset in it. It allocates nothing, so a signal handler may ask.
    pub fn locate(&self, address: usize) -> Option<(Symbol, u32)> {
        self.program.items.iter().find_map(|(symbol, item)| {
            let offset = u32::try_from(address.checked_sub(self.address(symbol)?)?).ok()?;
            (offset < item.code()?.text_bytes).then_some((symbol, offset))
        })
    }
}
