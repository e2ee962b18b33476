//! Which registers the plan has given away at each position.

use super::liveness::Span;
use crate::machine::RegSet;

/// Positions are summarized in chunks of this many, so that long spans are cheap.
const CHUNK: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Occupancy {
    positions: Vec<u64>,
    /// For each chunk: the registers taken throughout it, which `positions` omits, and those taken anywhere in it.
    throughout: Vec<u64>,
    anywhere: Vec<u64>,
    /// For each run of `CHUNK` chunks: the registers taken anywhere in it.
    far: Vec<u64>,
}

fn union(sets: &[u64]) -> u64 {
    sets.iter().fold(0, |all, set| all | set)
}

impl Occupancy {
    pub fn reset(&mut self, positions: usize) {
        let chunks = positions / CHUNK + 1;
        let lists = [&mut self.positions, &mut self.throughout, &mut self.anywhere, &mut self.far];
        for (list, len) in lists.into_iter().zip([positions, chunks, chunks, chunks / CHUNK + 1]) {
            list.clear();
            list.resize(len, 0);
        }
    }

    /// Those of `candidates` that are free all through `span`.
    #[inline]
    pub fn free(&self, span: Span, candidates: RegSet) -> RegSet {
        let (mut from, to, mut free) = (span.from as usize, span.to as usize, candidates.0);
        while from < to && free != 0 {
            let chunk = from / CHUNK;
            let mut end = to.min((chunk + 1) * CHUNK);
            if from.is_multiple_of(CHUNK * CHUNK) && to - from >= CHUNK * CHUNK {
                free &= !self.far[chunk / CHUNK];
                end = from + CHUNK * CHUNK;
            } else if end - from == CHUNK {
                free &= !self.anywhere[chunk];
            } else if free & self.anywhere[chunk] != 0 {
                free &= !(self.throughout[chunk] | union(&self.positions[from..end]));
            }
            from = end;
        }
        RegSet(free)
    }

    #[inline]
    pub fn take(&mut self, span: Span, regs: RegSet) {
        let (mut from, to) = (span.from as usize, span.to as usize);
        while from < to {
            let chunk = from / CHUNK;
            let end = to.min((chunk + 1) * CHUNK);
            self.anywhere[chunk] |= regs.0;
            self.far[chunk / CHUNK] |= regs.0;
            if end - from == CHUNK {
                self.throughout[chunk] |= regs.0;
            } else {
                self.positions[from..end].iter_mut().for_each(|taken| *taken |= regs.0);
            }
            from = end;
        }
    }
}
