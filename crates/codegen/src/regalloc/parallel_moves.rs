//! Orders moves that are meant to happen at once.

use crate::machine::{Location, Move};

#[derive(Debug, Default)]
pub(super) struct ParallelMoves {
    /// No two have one destination.
    moves: Vec<Move>,
    /// For each move: the unfinished moves that read its destination, or `DONE`.
    readers: Vec<u32>,
}

const DONE: u32 = u32::MAX;

impl ParallelMoves {
    #[inline]
    pub fn add(&mut self, step: Move) {
        if step.from != step.to {
            self.moves.push(step);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty()
    }

    /// The move that overwrites what move `index` reads.
    fn overwriter(&self, index: usize) -> Option<usize> {
        self.moves.binary_search_by_key(&self.moves[index].from, |step| step.to).ok()
    }

    /// Emits and forgets the moves. `spare` gives a place outside all of them to hold the source of a move in a cycle.
    #[inline]
    pub fn drain(&mut self, spare: impl FnMut(&Move) -> Location, mut emit: impl FnMut(Move)) {
        // Most short lists are right as they stand.
        let overwrites_later =
            |(index, step): (usize, &Move)| self.moves[index + 1..].iter().any(|later| later.from == step.to);
        if self.moves.len() <= 8 && !self.moves.iter().enumerate().any(overwrites_later) {
            self.moves.iter().for_each(|&step| emit(step));
        } else {
            self.order(spare, emit);
        }
        self.moves.clear();
    }

    fn order(&mut self, mut spare: impl FnMut(&Move) -> Location, mut emit: impl FnMut(Move)) {
        self.moves.sort_unstable_by_key(|step| step.to);
        self.readers.clear();
        self.readers.resize(self.moves.len(), 0);
        for index in 0..self.moves.len() {
            if let Some(overwriter) = self.overwriter(index) {
                self.readers[overwriter] += 1;
            }
        }
        for index in 0..self.moves.len() {
            self.emit_chain(index, &mut emit);
        }
        // Only cycles remain, in which each move has one reader.
        for index in 0..self.moves.len() {
            if let Some(overwriter) = self.overwriter(index).filter(|_| self.readers[index] != DONE) {
                let held = spare(&self.moves[index]);
                emit(Move { to: held, ..self.moves[index] });
                self.moves[index].from = held;
                self.readers[overwriter] = 0;
                self.emit_chain(overwriter, &mut emit);
            }
        }
    }

    /// Emits a move if nothing still reads its destination, then the move that waited for it, and so on.
    fn emit_chain(&mut self, mut index: usize, emit: &mut impl FnMut(Move)) {
        while self.readers[index] == 0 {
            emit(self.moves[index]);
            self.readers[index] = DONE;
            let Some(overwriter) = self.overwriter(index) else { return };
            self.readers[overwriter] -= 1;
            index = overwriter;
        }
    }
}
