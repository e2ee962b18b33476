//! What a function needs of its frame, and where its target put each part.

use smallvec::SmallVec;

use crate::machine::Reg;

pub(crate) const LARGEST_FRAME: u64 = 256 << 20;

/// What the selected code needs of the frame.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    /// The offset of each of the function's stack slots, and their total size.
    pub slot_offsets: Vec<u32>,
    pub slot_bytes: u64,
    pub outgoing_bytes: u32,
    pub calls: bool,
    pub allocates: bool,
    pub saves_context: bool,
    pub has_wide_vectors: bool,
}

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    /// The instruction has no address.
    Absent,
    Zero,
    /// An operand.
    Register,
    Context,
    /// The function's stack slots, the arguments of the calls that it makes, and its own arguments.
    Slots,
    Outgoing,
    Incoming,
}

/// The parts of a frame that the function's body uses, by their distances above its bottom.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Locals {
    pub spills_at: u32,
    pub slots_at: u32,
    pub context_at: Option<u32>,
    /// A multiple of 8.
    pub end: u64,
}

impl Locals {
    /// Spill slots from `spills_at`, a multiple of 16, then the function's own slots and the saved context.
    pub fn new(needs: &Needs, spills_at: u32, spill_bytes: u32) -> Self {
        let mut end = u64::from(spills_at) + u64::from(spill_bytes);
        if needs.slot_bytes > 0 {
            end = end.next_multiple_of(16);
        }
        let slots_at = end as u32;
        end = (end + needs.slot_bytes).next_multiple_of(8);
        let context_at = needs.saves_context.then_some(end as u32);
        // An anchored frame is never empty, so that its depth tells whether the anchor is set.
        end += 8 * u64::from(needs.saves_context || needs.allocates);
        Self { spills_at, slots_at, context_at, end }
    }
}

#[derive(Debug)]
pub(crate) struct Frame<'a> {
    pub needs: &'a Needs,
    /// In the order of their saving, each with its distance below the stack pointer on entry.
    pub saved: SmallVec<[(Reg, u32); 8]>,
    /// The register that all but outgoing arguments are found from: the stack pointer, or else the anchor.
    pub base: Reg,
    /// How far the prologue lowers the stack pointer.
    pub depth: u32,
    pub locals: Locals,
    pub popped_bytes: u32,
    /// As in [`CompiledFunction`](crate::CompiledFunction).
    pub return_depth: Option<u32>,
}

impl Frame<'_> {
    #[inline]
    pub fn is_anchored(&self) -> bool {
        self.needs.allocates
    }

    /// The distance of a stack slot above the base.
    #[inline]
    pub fn slot_at(&self, slot: aloop_ir::Slot) -> u32 {
        self.locals.slots_at + self.needs.slot_offsets[slot.0 as usize]
    }
}
