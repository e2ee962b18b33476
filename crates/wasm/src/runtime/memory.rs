//! Linear memories.

use super::{State, range_within};
use crate::abi::{max_pages, reservation};
use crate::error::{Error, Result, Trap};
use crate::types::{Bounds, WASM_PAGE_BYTES};

#[derive(Clone, Copy)]
pub(crate) struct LinearMemory {
    max: u64,
    /// The minimum is the present size.
    pub bounds: Bounds,
    pub(super) base: usize,
    /// Where generated code finds the size in bytes.
    pub(super) size_field: usize,
}

impl LinearMemory {
    fn len(self) -> usize {
        (self.bounds.min * WASM_PAGE_BYTES) as usize
    }
}

impl State {
    /// Adds a memory that belongs to no instance.
    pub(crate) fn add_lone_memory(&mut self, bounds: Bounds) -> Result<usize> {
        let base = self.space.allocate(size_of::<u64>(), reservation(bounds))?;
        self.add_memory(bounds, base, base - size_of::<u64>())
    }

    /// Adds a memory whose address space is reserved at `base`.
    pub(super) fn add_memory(&mut self, bounds: Bounds, base: usize, size_field: usize) -> Result<usize> {
        self.memories.push(LinearMemory {
            max: max_pages(bounds),
            bounds: Bounds { min: 0, ..bounds },
            base,
            size_field,
        });
        let index = self.memories.len() - 1;
        self.grow_memory(index, bounds.min).map(|_| index)
    }

    /// Returns the old size in pages.
    pub(crate) fn grow_memory(&mut self, index: usize, pages: u64) -> Result<u64> {
        let LinearMemory { max, bounds, base, size_field } = self.memories[index];
        if pages > max - bounds.min {
            return Err(Error::limit(format!("the memory cannot have more than {max} pages")));
        }
        let more = pages * WASM_PAGE_BYTES;
        self.check_room(more)?;
        self.space.extend(base, more as usize)?;
        self.used_bytes += more;
        self.memories[index].bounds.min += pages;
        self.space.set_word(size_field, self.memories[index].len());
        Ok(bounds.min)
    }

    pub(crate) fn memory(&self, index: usize) -> &[u8] {
        self.space.bytes(self.memories[index].base, self.memories[index].len())
    }

    pub(crate) fn memory_mut(&mut self, index: usize) -> &mut [u8] {
        self.space.bytes_mut(self.memories[index].base, self.memories[index].len())
    }

    /// `memory.init`, with the instance's own indices.
    pub(super) fn init_memory(&mut self, instance: usize, [memory, segment, to, from, len]: [u64; 5]) -> Result<()> {
        let instance = &self.instances[instance];
        let memory = self.memories[instance.memories[memory as usize]];
        let (segment, info) = (segment as usize, &instance.module.info);
        let data =
            if instance.dropped_data[segment] { &[] } else { &info.data_bytes[info.data[segment].bytes.clone()] };
        let ranges = range_within(to, len, memory.len()).zip(range_within(from, len, data.len()));
        let (to, from) = ranges.ok_or(Trap::MemoryOutOfBounds)?;
        self.space.bytes_mut(memory.base, memory.len())[to].copy_from_slice(&data[from]);
        Ok(())
    }
}
