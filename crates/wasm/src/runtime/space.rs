//! A store's contexts and memories, reached by address.

use aloop_link::{Mapping, PAGE_BYTES};

use crate::error::{Error, Result};

const INVARIANT: &str = "the runtime uses only addresses that it has opened";

#[derive(Default)]
pub(super) struct Space {
    /// Sorted by address.
    pub mappings: Vec<Mapping>,
}

impl Space {
    /// Returns an address with `fields` zeroed bytes before it, and `room` reserved bytes after it.
    pub(super) fn allocate(&mut self, fields: usize, room: u64) -> Result<usize> {
        let fields = fields.max(1).next_multiple_of(PAGE_BYTES);
        let map = || {
            let mut mapping = Mapping::reserve(fields + room as usize, 0)?;
            // Large memories run faster with fewer page faults and misses of the translation buffer.
            mapping.prefer_huge_pages();
            mapping.extend(fields).map(|()| mapping)
        };
        let mapping = map().map_err(|cause| Error::refused(&format!("{} MiB of address space", room >> 20), cause))?;
        let start = mapping.reserved().start;
        self.mappings.insert(self.count_up_to(start), mapping);
        Ok(start + fields)
    }

    #[inline]
    fn count_up_to(&self, address: usize) -> usize {
        self.mappings.partition_point(|mapping| mapping.reserved().start <= address)
    }

    /// Opens `more` bytes of the room after an address that [`Space::allocate`] gave.
    pub(super) fn extend(&mut self, address: usize, more: usize) -> Result<()> {
        let index = self.count_up_to(address) - 1;
        self.mappings[index].extend(more).map_err(|cause| Error::refused(&format!("{more} bytes of memory"), cause))
    }

    #[inline]
    pub(super) fn bytes(&self, address: usize, len: usize) -> &[u8] {
        self.mappings[self.count_up_to(address) - 1].bytes(address, len).expect(INVARIANT)
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self, address: usize, len: usize) -> &mut [u8] {
        let index = self.count_up_to(address) - 1;
        self.mappings[index].bytes_mut(address, len).expect(INVARIANT)
    }

    /// A little-endian number of `len` bytes.
    #[inline]
    pub(super) fn read(&self, address: usize, len: usize) -> u128 {
        let mut bytes = [0; 16];
        bytes[..len].copy_from_slice(self.bytes(address, len));
        u128::from_le_bytes(bytes)
    }

    #[inline]
    pub(super) fn write(&mut self, address: usize, len: usize, bits: u128) {
        self.bytes_mut(address, len).copy_from_slice(&bits.to_le_bytes()[..len]);
    }

    pub(super) fn word(&self, address: usize) -> usize {
        self.read(address, size_of::<usize>()) as usize
    }

    pub(super) fn set_word(&mut self, address: usize, word: usize) {
        self.write(address, size_of::<usize>(), word as u128);
    }
}
