//! Exception objects, which are cells of one size, and their conservative collection.

use super::words::*;
use super::{Runtime, bytes};
use crate::abi::{VALUE_BYTES, exception_record, table_record};

const ARENA_BYTES: usize = 128 << 20;
/// The least that is allocated between collections.
const MIN_ALLOWANCE_BYTES: usize = 256 << 10;

/// Beside its tag, a cell has its state, and the next cell that is free or waits to be scanned.
const STATE: i32 = 4;
const NEXT: i32 = 8;
const FREE: i32 = 0;
const USED: i32 = 1;
const MARKED: i32 = 2;

/// Where the cells start, the bytes of them that were ever used, and the first free one among those.
fn arena() -> [Var; 3] {
    ["arena", "arena_used", "free_exception"].map(global)
}

impl Runtime<'_> {
    fn payload_counts(&self) -> impl Iterator<Item = usize> {
        self.info.tags.iter().map(|&ty| self.info.types[ty as usize].params.len())
    }

    fn cell_bytes(&self) -> usize {
        (1 + self.payload_counts().max().unwrap_or(0)) * VALUE_BYTES
    }

    /// `exchange` has the tag and the payload.
    pub(super) fn new_exception(&self, exchange: Word) -> Word {
        routine("new_exception", [exchange], |[exchange]| {
            let ([start, used, free], limit) = (arena(), global("arena_limit"));
            when(start.get().zero(), || start.set(self.allocate(ARENA_BYTES, 0)));
            let is_full = || free.get().zero() & (used.get() + self.cell_bytes()).above(limit.get());
            when(is_full(), || {
                // Allocating as much as was scanned keeps the cost of a throw constant on average.
                let scanned = self.collect_exceptions() * 2 + MIN_ALLOWANCE_BYTES;
                limit.set(scanned.above(used.get()).pick(scanned, used.get()).least(ARENA_BYTES));
                when(is_full(), || {
                    self.abort(&format!("the program holds over {} MiB of exceptions", ARENA_BYTES >> 20))
                });
            });
            when(free.get().zero(), || free.set(start.get() + used.advance(self.cell_bytes())));
            let (cell, tag) = (free.get(), exchange.get(0));
            free.set(cell.get(NEXT));
            let size =
                (rows("payloads", self.payload_counts().map(|count| [(count * VALUE_BYTES) as i64])) + tag * 8).get(0);
            bytes::copy(cell + exception_record::PAYLOAD, exchange + VALUE_BYTES, size);
            cell.set32(exception_record::TAG, tag);
            cell.set32(STATE, USED);
            cell
        })
    }

    /// Frees the cells that no word of the stack, a global, a table or a kept payload points to. It gives the bytes
    /// that it scanned.
    fn collect_exceptions(&self) -> Word {
        routine("collect_exceptions", [], |[]| {
            let ([start, used, free], scanned, pending) = (arena(), var(0), global("pending_exception"));
            let scan = |words: Word, count: Word| {
                scanned.advance(count * 8);
                routine("mark_exceptions", [words, count], |[words, count]| {
                    let ([start, used, _], pending) = (arena(), global("pending_exception"));
                    for_each(words, count, 8, |word| {
                        let (cell, offset) = (word.get(0), word.get(0) - start.get());
                        when(offset.below(used.get()) & (offset % self.cell_bytes()).zero(), || {
                            when(cell.get32(STATE).equals(USED), || {
                                cell.set32(STATE, MARKED);
                                cell.set(NEXT, pending.get());
                                pending.set(cell);
                            });
                        });
                    });
                });
            };
            // This frame lies below the registers that the request saved.
            let lowest = local(8);
            scan(lowest, (self.stack_top() - lowest) / 8);
            let globals =
                self.info.globals.iter().zip(&self.layout.globals).filter(|(ty, _)| ty.content.is_exception());
            let offsets = rows("exception_globals", globals.clone().map(|(_, place)| [place.offset().into()]));
            for_each(offsets, globals.count(), 8, |offset| scan(self.context() + offset.get(0), 1.into()));
            for (_, place) in
                self.info.tables.iter().zip(&self.layout.tables).filter(|(ty, _)| ty.element.is_exception())
            {
                let record = self.context() + place.offset();
                scan(record.get(table_record::ELEMENTS), record.get(table_record::LEN));
            }
            repeat_while(
                || pending.get(),
                || {
                    let cell = pending.get();
                    pending.set(cell.get(NEXT));
                    scan(cell, (self.cell_bytes() / 8).into());
                },
            );
            for_each(start.get(), used.get() / self.cell_bytes(), self.cell_bytes(), |cell| {
                let is_kept = cell.get32(STATE).equals(MARKED);
                cell.set32(STATE, is_kept.pick(USED, FREE));
                cell.set(NEXT, is_kept.pick(0, free.get()));
                free.set(is_kept.pick(free.get(), cell));
            });
            scanned.get()
        })
    }
}
