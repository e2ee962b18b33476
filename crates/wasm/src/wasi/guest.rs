//! The program's memory. Every pointer and length that it passes goes through here.
//!
//! As the specification asks, a pointer that is out of bounds or misaligned stops the program.

use std::ffi::OsStr;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use smallvec::SmallVec;

use super::abi::Errno;
use super::{Outcome, Stop};

/// The most buffers that one call moves, which is Linux's limit. Any others are left for the next call.
const MAX_BUFFERS: usize = 1024;

pub(super) struct Guest<'a>(pub &'a mut [u8]);

impl Guest<'_> {
    /// The bytes of `count` aligned elements.
    pub fn array(&self, pointer: u32, count: u32, size: u32, align: u32) -> Result<Range<usize>, Stop> {
        let length = u64::from(count) * u64::from(size);
        let end = u64::from(pointer) + length;
        if end > self.0.len() as u64 {
            Err(Stop::OutOfBounds { pointer, length })
        } else if !pointer.is_multiple_of(align) && count != 0 {
            Err(Stop::Misaligned { pointer, align })
        } else {
            Ok(pointer as usize..end as usize)
        }
    }

    pub fn bytes_mut(&mut self, pointer: u32, length: u32) -> Result<&mut [u8], Stop> {
        let range = self.array(pointer, length, 1, 1)?;
        Ok(&mut self.0[range])
    }

    pub fn path(&self, pointer: u32, length: u32) -> Outcome<&Path> {
        let bytes = &self.0[self.array(pointer, length, 1, 1)?];
        // Checked here so that no host function copies a path of gigabytes.
        if bytes.len() >= 4096 {
            return Err(Errno::NameTooLong.into());
        }
        Ok(Path::new(OsStr::from_bytes(bytes)))
    }

    /// Writes a record whose fields, with their padding, each fill a word of `N` bytes.
    pub fn write<const N: usize>(&mut self, pointer: u32, words: &[[u8; N]]) -> Outcome {
        let range = self.array(pointer, words.len() as u32, N as u32, N as u32)?;
        self.0[range].copy_from_slice(words.as_flattened());
        Ok(())
    }

    pub fn write_u32(&mut self, pointer: u32, value: u32) -> Outcome {
        self.write(pointer, &[value.to_le_bytes()])
    }

    pub fn write_u64(&mut self, pointer: u32, value: u64) -> Outcome {
        self.write(pointer, &[value.to_le_bytes()])
    }

    /// The buffers that an array of `iovec`s names, less the empty ones. Their total fits in 32 bits.
    fn buffer_ranges(&self, pointer: u32, count: u32) -> Result<SmallVec<[Range<usize>; 4]>, Stop> {
        let (words, _) = self.0[self.array(pointer, count, 8, 4)?].as_chunks::<4>();
        let (mut ranges, mut total) = (SmallVec::new(), 0u32);
        for iovec in words.chunks_exact(2) {
            let (start, length) = (u32::from_le_bytes(iovec[0]), u32::from_le_bytes(iovec[1]));
            if length != 0 {
                let range = self.array(start, length, 1, 1)?;
                let Some(sum) = total.checked_add(length).filter(|_| ranges.len() < MAX_BUFFERS) else { break };
                total = sum;
                ranges.push(range);
            }
        }
        Ok(ranges)
    }

    pub fn buffers(&self, pointer: u32, count: u32) -> Result<SmallVec<[IoSlice<'_>; 4]>, Stop> {
        Ok(self.buffer_ranges(pointer, count)?.into_iter().map(|range| IoSlice::new(&self.0[range])).collect())
    }

    /// If some buffers overlap, only the first is given, which makes a short read.
    pub fn buffers_mut(&mut self, pointer: u32, count: u32) -> Result<SmallVec<[IoSliceMut<'_>; 4]>, Stop> {
        let ranges = self.buffer_ranges(pointer, count)?;
        let mut by_address: SmallVec<[usize; 4]> = (0..ranges.len()).collect();
        by_address.sort_unstable_by_key(|&index| ranges[index].start);
        if by_address.windows(2).any(|pair| ranges[pair[0]].end > ranges[pair[1]].start) {
            by_address = SmallVec::from_slice(&[0]);
        }
        let mut buffers: SmallVec<_> = by_address.iter().map(|_| IoSliceMut::new(&mut [])).collect();
        let mut below = &mut *self.0;
        for &index in by_address.iter().rev() {
            let buffer;
            (below, buffer) = below[..ranges[index].end].split_at_mut(ranges[index].start);
            buffers[index] = IoSliceMut::new(buffer);
        }
        Ok(buffers)
    }
}
