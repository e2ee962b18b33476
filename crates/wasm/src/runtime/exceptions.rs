//! Exception objects, and their collection.
//!
//! Generated code holds an exception as a plain address, so the collector is conservative: it keeps each exception
//! whose address is in a word of a stack, in a preserved register, or in a global, a table or a kept payload.

use rustc_hash::FxHashMap;

use super::State;
use crate::abi::VALUE_BYTES;
use crate::error::{Error, Result};

/// What an exception costs besides its values.
const OVERHEAD_BYTES: usize = 48;

/// The least that is allocated between collections.
const MIN_ALLOWANCE_BYTES: usize = 256 << 10;

const MAX_LIVE_BYTES: usize = 64 << 20;

struct Exception {
    /// The tag, then the payload.
    values: Box<[u128]>,
    /// The host has seen it, so it lives as long as the store.
    pinned: bool,
    marked: bool,
}

impl Exception {
    fn bytes(&self) -> usize {
        OVERHEAD_BYTES + self.values.len() * VALUE_BYTES
    }
}

#[derive(Default)]
pub(crate) struct Exceptions {
    by_address: FxHashMap<usize, Exception>,
    /// The bytes that may be allocated before the next collection.
    allowance: usize,
}

impl Exceptions {
    pub(crate) fn pin(&mut self, address: usize) {
        if let Some(exception) = self.by_address.get_mut(&address) {
            exception.pinned = true;
        }
    }

    /// Frees what `roots` do not reach, and returns the bytes that remain.
    fn collect(&mut self, roots: impl Iterator<Item = usize>) -> usize {
        let mut scanned = 0;
        let mut pending: Vec<usize> = roots
            .inspect(|_| scanned += size_of::<usize>())
            .filter(|word| self.by_address.contains_key(word))
            .collect();
        pending.extend(self.by_address.iter().filter(|(_, it)| it.pinned).map(|(&address, _)| address));
        let mut live = 0;
        while let Some(address) = pending.pop() {
            if let Some(exception) = self.by_address.get_mut(&address).filter(|it| !it.marked) {
                exception.marked = true;
                live += exception.bytes();
                pending.extend(exception.values[1..].iter().map(|&bits| bits as usize));
            }
        }
        self.by_address.retain(|_, exception| std::mem::take(&mut exception.marked));
        // Allocating as much as was scanned keeps the cost of a throw constant on average.
        self.allowance = MIN_ALLOWANCE_BYTES.max(live + scanned);
        live
    }
}

#[cfg(feature = "interpreter")]
impl Exceptions {
    pub(super) fn stop_collecting(&mut self) {
        self.allowance = usize::MAX;
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut [u128]> {
        self.by_address.values_mut().map(|exception| &mut *exception.values)
    }
}

impl State {
    /// `values` are the store's index of the tag, then the payload, which must still be on the stack.
    pub(super) fn new_exception(&mut self, values: Box<[u128]>) -> Result<usize> {
        let exception = Exception { values, pinned: false, marked: false };
        if self.exceptions.allowance < exception.bytes() {
            let mut exceptions = std::mem::take(&mut self.exceptions);
            let live = exceptions.collect(self.exception_roots());
            self.exceptions = exceptions;
            if live > MAX_LIVE_BYTES {
                return Err(Error::limit(format!("the program holds over {} MiB of exceptions", MAX_LIVE_BYTES >> 20)));
            }
        }
        self.exceptions.allowance -= exception.bytes();
        let address = exception.values.as_ptr().expose_provenance();
        self.exceptions.by_address.insert(address, exception);
        Ok(address)
    }

    fn exception_roots(&self) -> impl Iterator<Item = usize> {
        let stacks = self.calls.iter().flat_map(|call| {
            let used = (call.suspension.sp..call.stack.open().end).step_by(size_of::<usize>());
            used.filter_map(|address| call.stack.word(address)).chain(call.suspension.preserved)
        });
        let globals = (0..self.globals.len()).filter(|&index| self.globals[index].ty.content.is_exception());
        let tables = self.tables.iter().filter(|table| table.ty.element.is_exception());
        stacks
            .chain(globals.map(|index| self.global(index) as usize))
            .chain(tables.flat_map(|table| table.elements.iter().map(|&element| element as usize)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_roots_pins_and_their_payloads() {
        let mut exceptions = Exceptions::default();
        for (address, payload) in [(16, 32), (32, 16), (48, 0), (64, 16), (80, 48)] {
            let exception = Exception { values: Box::new([0, payload]), pinned: false, marked: false };
            exceptions.by_address.insert(address, exception);
        }
        exceptions.pin(80);
        exceptions.collect([7, 16].into_iter());
        let mut kept: Vec<_> = exceptions.by_address.keys().copied().collect();
        kept.sort_unstable();
        assert_eq!(kept, [16, 32, 48, 80]);
    }
}
