//! Vector constants, and the shapes of shuffles.

use aloop_ir::Value;

use super::{Input, Selector};
use crate::pipeline::Isa;

/// Which of 32 source bytes goes to each byte of the result.
pub(crate) type Choice = [u8; 16];

/// The choice as one of whole lanes of `16 / N` bytes, if it is that.
pub(crate) fn whole_lanes<const N: usize>(choice: &Choice) -> Option<[u8; N]> {
    let size = 16 / N;
    let lanes: [u8; N] = std::array::from_fn(|lane| choice[lane * size] / size as u8);
    (0..16)
        .all(|byte| usize::from(choice[byte]) == usize::from(lanes[byte / size]) * size + byte % size)
        .then_some(lanes)
}

impl<I: Isa> Selector<'_, I> {
    pub fn vector(&mut self, high: i64, low: i64) -> Input {
        Input::Shared(self.func.vector_constant((high as u128) << 64 | u128::from(low as u64)))
    }

    pub fn splat64(&mut self, bits: i64) -> Input {
        self.vector(bits, bits)
    }

    pub fn splat32(&mut self, bits: i64) -> Input {
        self.splat64(bits << 32 | bits & 0xffff_ffff)
    }

    pub fn splat16(&mut self, bits: i64) -> Input {
        self.splat32(bits << 16 | bits & 0xffff)
    }

    pub fn splat8(&mut self, bits: i64) -> Input {
        self.splat16(bits << 8 | bits & 0xff)
    }

    pub fn lane_index(&self, value: Value) -> i64 {
        self.func[value].lane_index().into()
    }
}
