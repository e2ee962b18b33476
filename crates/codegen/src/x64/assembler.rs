//! Gathers a function's bytes, and settles what depends on their final places: the sizes of jumps, padding, and
//! distances to constants and jump tables.
//!
//! Jumps and padding are kept out of the bytes until the end. Every jump starts long and is shortened when even the
//! worst case lets it, so no step can invalidate an earlier one.

use std::ops::Range;

use aloop_ir::{Handle, Table, handle};
use rustc_hash::FxHashMap;

use super::encode::{Instruction, encode};
use super::inst::Cond;

handle! {
    pub Label, "label"
}

/// A place in the code, valid whatever sizes the gaps get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    bytes: u32,
    gaps: u32,
}

#[derive(Clone, Copy, Debug)]
enum Filling {
    Jump(Label),
    Branch(Cond, Label),
    /// Padding before a loop that ends at the label.
    AlignLoop(Label),
}

#[derive(Clone, Copy, Debug)]
struct Gap {
    at: u32,
    size: u8,
    filling: Filling,
}

/// Something after the instructions that they refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    Constant(u32),
    JumpTable(u32),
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

#[derive(Debug, Default)]
pub struct Assembler {
    pub avx: bool,
    bytes: Vec<u8>,
    gaps: Vec<Gap>,
    /// For each number of gaps: the summed size of that many.
    shifts: Vec<u32>,
    labels: Table<Label, Mark>,
    /// The end of an instruction, the length of its immediate, and what it refers to.
    references: Vec<(Mark, u8, Data)>,
    constants: Vec<u128>,
    constant_numbers: FxHashMap<u128, u32>,
    tables: Vec<Range<usize>>,
    table_entries: Vec<Label>,
    aligns_loops: bool,
}

impl Assembler {
    /// Starts a function with `labels` unbound labels.
    pub fn reset(&mut self, labels: usize) {
        self.bytes.clear();
        self.gaps.clear();
        self.labels.refill(labels, Mark::default());
        self.references.clear();
        self.constants.drain(..).for_each(|bits| _ = self.constant_numbers.remove(&bits));
        self.tables.clear();
        self.table_entries.clear();
        self.aligns_loops = false;
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Mark::default())
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.mark();
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// `data` is what a relative operand refers to.
    pub fn instruction(&mut self, instruction: &Instruction, data: Option<Data>) {
        let immediate_bytes = encode(&mut self.bytes, instruction, self.avx);
        if let Some(data) = data {
            self.references.push((self.mark(), immediate_bytes as u8, data));
        }
    }

    fn gap(&mut self, size: u8, filling: Filling) {
        self.gaps.push(Gap { at: self.bytes.len() as u32, size, filling });
    }

    pub fn jump(&mut self, target: Label) {
        self.gap(5, Filling::Jump(target));
    }

    pub fn branch(&mut self, cond: Cond, target: Label) {
        self.gap(6, Filling::Branch(cond, target));
    }

    pub fn align_loop(&mut self, end: Label) {
        self.aligns_loops = true;
        self.gap(MOST_PADDING, Filling::AlignLoop(end));
    }

    /// Sixteen aligned bytes.
    pub fn constant(&mut self, bits: u128) -> Data {
        Data::Constant(*self.constant_numbers.entry(bits).or_insert_with(|| {
            self.constants.push(bits);
            self.constants.len() as u32 - 1
        }))
    }

    /// Each entry is the 32-bit distance from the table to a label.
    pub fn jump_table(&mut self, entries: impl Iterator<Item = Label>) -> Data {
        let start = self.table_entries.len();
        self.table_entries.extend(entries);
        self.tables.push(start..self.table_entries.len());
        Data::JumpTable(self.tables.len() as u32 - 1)
    }

    /// The most bytes that the function can come to.
    pub fn size_bound(&self) -> usize {
        self.bytes.len() + 32 * self.gaps.len() + 16 * (self.constants.len() + 1) + 4 * self.table_entries.len()
    }

    /// Valid once the function is finished.
    #[inline]
    pub fn offset(&self, mark: Mark) -> u32 {
        mark.bytes + self.shifts[mark.gaps as usize]
    }

    pub fn label_offset(&self, label: Label) -> u32 {
        self.offset(self.labels[label])
    }

    pub fn alignment(&self) -> u32 {
        if self.aligns_loops { CACHE_LINE } else { 16 }
    }

    fn sum_gaps(&mut self) {
        self.shifts.clear();
        self.shifts.push(0);
        let mut total = 0;
        self.shifts.extend(self.gaps.iter().map(|gap| {
            total += u32::from(gap.size);
            total
        }));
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
        if self.aligns_loops {
            self.settle_padding();
            self.sum_gaps();
        }
        let text_bytes = self.offset(self.mark()) as usize;
        let tables_at = if self.tables.is_empty() { text_bytes } else { text_bytes.next_multiple_of(4) };
        let tables_end = tables_at + 4 * self.table_entries.len();
        let constants_at = if self.constants.is_empty() { tables_end } else { tables_end.next_multiple_of(16) };
        let mut code = Vec::with_capacity(constants_at + 16 * self.constants.len());
        self.write_text(&mut code);
        code.resize(tables_at, 0xcc);
        for table in &self.tables {
            let start = code.len() as u32;
            let distance = |&label| self.label_offset(label).wrapping_sub(start).to_le_bytes();
            code.extend(self.table_entries[table.clone()].iter().flat_map(distance));
        }
        code.resize(constants_at, 0xcc);
        code.extend(self.constants.iter().flat_map(|bits| bits.to_le_bytes()));
        for &(end, immediate_bytes, data) in &self.references {
            let target = match data {
                Data::Constant(number) => constants_at + 16 * number as usize,
                Data::JumpTable(number) => tables_at + 4 * self.tables[number as usize].start,
            };
            let end = self.offset(end) as usize;
            code[end - usize::from(immediate_bytes) - 4..][..4].copy_from_slice(&((target - end) as u32).to_le_bytes());
        }
        (code, text_bytes as u32)
    }

    fn write_text(&self, code: &mut Vec<u8>) {
        let mut copied = 0;
        for gap in &self.gaps {
            code.extend_from_slice(&self.bytes[copied..gap.at as usize]);
            copied = gap.at as usize;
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
        code.extend_from_slice(&self.bytes[copied..]);
    }
}

impl From<usize> for Label {
    fn from(index: usize) -> Self {
        Self::new(index)
    }
}
