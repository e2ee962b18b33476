//! Liveness of 64 things at a time, one bit each.
//!
//! Work and memory follow the blocks where something is live, not blocks times things. Blocks are numbered by the
//! caller, in an order in which most edges lead forwards.

#[derive(Clone, Copy, Debug, Default)]
struct Masks {
    defined: u64,
    live_in: u64,
    live_out: u64,
}

#[derive(Clone, Debug, Default)]
pub struct LiveMasks {
    masks: Vec<Masks>,
    /// A bit for each block whose predecessors have not seen its `live_in`.
    pending: Vec<u64>,
    /// A bit for each block with a mask that is not zero.
    touched: Vec<u64>,
}

#[inline]
fn set(bits: &mut [u64], index: usize) {
    bits[index / 64] |= 1 << (index % 64);
}

fn ones(bits: &[u64]) -> impl Iterator<Item = usize> {
    bits.iter().enumerate().flat_map(|(index, &word)| {
        let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
        rest.take_while(|&word| word != 0).map(move |word| index * 64 + word.trailing_zeros() as usize)
    })
}

impl LiveMasks {
    /// Forgets everything, and makes room for `blocks` blocks.
    pub fn reset(&mut self, blocks: usize) {
        for block in ones(&self.touched) {
            self.masks[block] = Masks::default();
        }
        if self.masks.len() < blocks {
            self.masks.resize(blocks, Masks::default());
        }
        self.touched.clear();
        self.touched.resize(blocks.div_ceil(64), 0);
        self.pending.resize(blocks.div_ceil(64), 0);
    }

    #[inline]
    pub fn define(&mut self, block: usize, mask: u64) {
        self.masks[block].defined |= mask;
        set(&mut self.touched, block);
    }

    /// Notes a use that no definition in the same block precedes.
    #[inline]
    pub fn use_on_entry(&mut self, block: usize, mask: u64) {
        self.masks[block].live_in |= mask;
        set(&mut self.touched, block);
        set(&mut self.pending, block);
    }

    pub fn solve<I: Iterator<Item = usize>>(&mut self, predecessors: impl Fn(usize) -> I) {
        // Whole sweeps from the last block to the first let the bits travel together.
        while let Some(last) = self.pending.iter().rposition(|&word| word != 0) {
            for word in (0..=last).rev() {
                let mut below = u64::MAX;
                while let Some(bit) = (self.pending[word] & below).checked_ilog2() {
                    self.pending[word] &= !(1 << bit);
                    below = (1 << bit) - 1;
                    let block = word * 64 + bit as usize;
                    let live = self.masks[block].live_in;
                    for predecessor in predecessors(block) {
                        let masks = &mut self.masks[predecessor];
                        masks.live_out |= live;
                        if live & !masks.defined & !masks.live_in != 0 {
                            masks.live_in |= live & !masks.defined;
                            set(&mut self.touched, predecessor);
                            set(&mut self.pending, predecessor);
                        }
                    }
                }
            }
        }
    }

    #[inline]
    pub fn defined(&self, block: usize) -> u64 {
        self.masks[block].defined
    }

    #[inline]
    pub fn live_in(&self, block: usize) -> u64 {
        self.masks[block].live_in
    }

    #[inline]
    pub fn live_out(&self, block: usize) -> u64 {
        self.masks[block].live_out
    }

    /// The blocks where something is defined or live, in order.
    pub fn touched(&self) -> impl Iterator<Item = usize> {
        ones(&self.touched)
    }
}
