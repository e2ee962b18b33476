//! Gathers a function's bytes, constants and jump tables.
//!
//! What depends on final places, such as a jump or padding, is kept out of the bytes as a gap. Each gap starts at its
//! largest and shrinks when even the worst case lets it, so no step can invalidate an earlier one.

use std::ops::Range;

use aloop_ir::{Handle, Table, handle};
use rustc_hash::FxHashMap;

handle! {
    pub(crate) Label, "label"
}

impl From<usize> for Label {
    fn from(index: usize) -> Self {
        Self::new(index)
    }
}

/// A place in the code, valid whatever sizes the gaps get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    pub bytes: u32,
    gaps: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap<F> {
    pub at: u32,
    /// At most 32.
    pub size: u8,
    pub filling: F,
}

/// Something after the instructions that they refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Data {
    /// Its offset among the constants.
    Constant(u32),
    JumpTable(u32),
}

/// Where the parts of a function start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    pub text_bytes: usize,
    tables_at: usize,
    constants_at: usize,
}

/// `F` is what a gap may hold.
#[derive(Debug)]
pub(crate) struct Assembly<F> {
    pub bytes: Vec<u8>,
    pub gaps: Vec<Gap<F>>,
    /// For each number of gaps: the summed size of that many.
    pub shifts: Vec<u32>,
    /// The end of an instruction of fixed size, the bytes of it that follow its distance to some data, and that data.
    pub references: Vec<(Mark, u8, Data)>,
    /// What the function's first byte needs.
    pub alignment: u32,
    labels: Table<Label, Mark>,
    /// The bits and the size of each, and their bytes as they will lie.
    constants: Vec<(u128, u32)>,
    constant_bytes: Vec<u8>,
    constant_offsets: FxHashMap<(u128, u32), u32>,
    tables: Vec<Range<usize>>,
    table_entries: Vec<Label>,
}

impl<F> Default for Assembly<F> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            gaps: Vec::new(),
            shifts: Vec::new(),
            references: Vec::new(),
            alignment: 0,
            labels: Table::default(),
            constants: Vec::new(),
            constant_bytes: Vec::new(),
            constant_offsets: FxHashMap::default(),
            tables: Vec::new(),
            table_entries: Vec::new(),
        }
    }
}

impl<F: Copy> Assembly<F> {
    /// Starts a function with `labels` unbound labels.
    pub fn reset(&mut self, labels: usize) {
        self.bytes.clear();
        self.gaps.clear();
        self.labels.refill(labels, Mark::default());
        self.references.clear();
        self.constants.drain(..).for_each(|constant| _ = self.constant_offsets.remove(&constant));
        self.constant_bytes.clear();
        self.tables.clear();
        self.table_entries.clear();
        self.alignment = 16;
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

    #[inline]
    pub fn gap(&mut self, size: u8, filling: F) {
        self.gaps.push(Gap { at: self.bytes.len() as u32, size, filling });
    }

    /// The low bytes of `bits`, aligned to their number.
    pub fn constant(&mut self, bits: u128, size: u32) -> Data {
        Data::Constant(*self.constant_offsets.entry((bits, size)).or_insert_with(|| {
            let offset = self.constant_bytes.len().next_multiple_of(size as usize);
            self.constants.push((bits, size));
            self.constant_bytes.resize(offset, 0);
            self.constant_bytes.extend(bits.to_le_bytes().into_iter().cycle().take(size as usize));
            offset as u32
        }))
    }

    /// Each entry is the 32-bit distance from the table to a label.
    pub(super) fn jump_table(&mut self, entries: impl Iterator<Item = Label>) -> Data {
        let start = self.table_entries.len();
        self.table_entries.extend(entries);
        self.tables.push(start..self.table_entries.len());
        Data::JumpTable(self.tables.len() as u32 - 1)
    }

    /// The most bytes that the function can come to.
    pub fn size_bound(&self) -> usize {
        let gaps: usize = self.gaps.iter().map(|gap| usize::from(gap.size)).sum();
        self.bytes.len() + gaps + 32 + self.constant_bytes.len() + 4 * self.table_entries.len()
    }

    /// Brings offsets up to date with the sizes of the gaps.
    pub fn sum_gaps(&mut self) {
        self.shifts.clear();
        self.shifts.push(0);
        let mut total = 0;
        self.shifts.extend(self.gaps.iter().map(|gap| {
            total += u32::from(gap.size);
            total
        }));
    }

    #[inline]
    pub fn offset(&self, mark: Mark) -> u32 {
        mark.bytes + self.shifts[mark.gaps as usize]
    }

    #[inline]
    pub fn label_offset(&self, label: Label) -> u32 {
        self.offset(self.labels[label])
    }

    pub fn parts(&self) -> Parts {
        let text_bytes = self.offset(self.mark()) as usize;
        let tables_at = if self.tables.is_empty() { text_bytes } else { text_bytes.next_multiple_of(4) };
        let tables_end = tables_at + 4 * self.table_entries.len();
        let widest = self.constants.iter().map(|constant| constant.1).max().unwrap_or(1);
        Parts { text_bytes, tables_at, constants_at: tables_end.next_multiple_of(widest as usize) }
    }

    #[inline]
    pub fn data_offset(&self, parts: Parts, data: Data) -> usize {
        match data {
            Data::Constant(offset) => parts.constants_at + offset as usize,
            Data::JumpTable(number) => parts.tables_at + 4 * self.tables[number as usize].start,
        }
    }

    /// The whole function. `fill` appends the bytes of a gap, and `padding` goes between the parts.
    #[inline]
    pub fn write(&self, parts: Parts, padding: u8, fill: impl Fn(&mut Vec<u8>, Gap<F>)) -> Vec<u8> {
        let (mut code, mut copied) = (Vec::with_capacity(parts.constants_at + self.constant_bytes.len()), 0);
        for &gap in &self.gaps {
            code.extend_from_slice(&self.bytes[copied..gap.at as usize]);
            copied = gap.at as usize;
            fill(&mut code, gap);
        }
        code.extend_from_slice(&self.bytes[copied..]);
        code.resize(parts.tables_at, padding);
        for table in &self.tables {
            let start = code.len() as u32;
            let distance = |&label| self.label_offset(label).wrapping_sub(start).to_le_bytes();
            code.extend(self.table_entries[table.clone()].iter().flat_map(distance));
        }
        code.resize(parts.constants_at, padding);
        code.extend_from_slice(&self.constant_bytes);
        code
    }
}
