//! Settles what depends on final places: the sizes of jumps, padding, and distances to constants and jump tables.

use super::ARCHITECTURE;
use super::inst::Cond;
use crate::emission::{Assembly, Gap, Label};

#[derive(Clone, Copy, Debug)]
pub enum Filling {
    Jump(Label),
    Branch(Cond, Label),
    /// Padding before a loop that ends at the label.
    AlignLoop(Label),
}

const SHORT_JUMP: u8 = 2;
const CACHE_LINE: u32 = 64;
const MOST_PADDING: u8 = 31;

/// The recommended instructions that do nothing, by length.
const NOPS: [&[u8]; 10] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

impl Assembly<Filling> {
    pub fn jump(&mut self, target: Label) {
        self.gap(5, Filling::Jump(target));
    }

    pub fn branch(&mut self, cond: Cond, target: Label) {
        self.gap(6, Filling::Branch(cond, target));
    }

    pub fn align_loop(&mut self, end: Label) {
        self.alignment = CACHE_LINE;
        self.gap(MOST_PADDING, Filling::AlignLoop(end));
    }

    /// Returns whether any jump became short.
    fn shorten_jumps(&mut self) -> bool {
        let mut changed = false;
        for index in 0..self.gaps.len() {
            let gap = self.gaps[index];
            let (Filling::Jump(target) | Filling::Branch(_, target)) = gap.filling else { continue };
            let (start, end) = (gap.at + self.shifts[index], gap.at + self.shifts[index + 1]);
            let target = self.label_offset(target);
            let reaches =
                if target >= end { target - end <= 127 } else { start + u32::from(SHORT_JUMP) - target <= 128 };
            if reaches && gap.size != SHORT_JUMP {
                self.gaps[index].size = SHORT_JUMP;
                changed = true;
            }
        }
        changed
    }

    /// Pads before a loop only if that makes it span fewer cache lines.
    fn settle_padding(&mut self) {
        let mut total = 0;
        for index in 0..self.gaps.len() {
            let gap = self.gaps[index];
            if let Filling::AlignLoop(end) = gap.filling {
                let size = self.label_offset(end) - (gap.at + self.shifts[index + 1]);
                let into_line = (gap.at + total) % CACHE_LINE;
                let helps = (into_line + size).div_ceil(CACHE_LINE) > size.div_ceil(CACHE_LINE);
                let padding = CACHE_LINE - into_line;
                self.gaps[index].size = if helps && padding <= MOST_PADDING.into() { padding as u8 } else { 0 };
            }
            total += u32::from(self.gaps[index].size);
        }
    }

    /// Returns the whole function, and the length of its instructions.
    pub fn finish(&mut self, rounds: usize) -> (Vec<u8>, u32) {
        self.sum_gaps();
        for _ in 0..rounds {
            if !self.shorten_jumps() {
                break;
            }
            self.sum_gaps();
        }
        if self.alignment == CACHE_LINE {
            self.settle_padding();
            self.sum_gaps();
        }
        let parts = self.parts();
        let mut code = self.write(parts, ARCHITECTURE.padding, |code, gap| self.fill(code, gap));
        for &(end, immediate_bytes, data) in &self.references {
            let target = self.data_offset(parts, data);
            let end = self.offset(end) as usize;
            code[end - usize::from(immediate_bytes) - 4..][..4].copy_from_slice(&((target - end) as u32).to_le_bytes());
        }
        (code, parts.text_bytes as u32)
    }

    #[inline]
    fn fill(&self, code: &mut Vec<u8>, gap: Gap<Filling>) {
        let end = code.len() + usize::from(gap.size);
        let distance = |target| self.label_offset(target).wrapping_sub(end as u32).to_le_bytes();
        match gap.filling {
            Filling::Jump(target) if gap.size == SHORT_JUMP => code.extend([0xeb, distance(target)[0]]),
            Filling::Jump(target) => code.extend([0xe9].into_iter().chain(distance(target))),
            Filling::Branch(cond, target) if gap.size == SHORT_JUMP => {
                code.extend([0x70 + cond.0, distance(target)[0]])
            }
            Filling::Branch(cond, target) => code.extend([0x0f, 0x80 + cond.0].into_iter().chain(distance(target))),
            Filling::AlignLoop(_) => {
                while code.len() < end {
                    code.extend_from_slice(NOPS[(end - code.len()).min(NOPS.len() - 1)]);
                }
            }
        }
    }
}
