//! Tables of references.

use std::ops::Range;

use super::{State, at, range_within};
use crate::abi::{max_elements, table_record};
use crate::error::{Error, Result, Trap};
use crate::types::TableType;

pub(crate) struct TableState {
    /// The minimum is the present size.
    pub ty: TableType,
    pub elements: Vec<u64>,
    /// The address of its [`table_record`].
    pub(super) record: usize,
}

fn elements_at(start: u64, len: u64, elements: &[u64]) -> Result<Range<usize>> {
    Ok(range_within(start, len, elements.len()).ok_or(Trap::TableOutOfBounds)?)
}

impl State {
    pub(super) fn add_table(&mut self, mut ty: TableType, record: usize, element: u64) -> Result<usize> {
        let size = std::mem::take(&mut ty.bounds.min);
        self.tables.push(TableState { ty, elements: Vec::new(), record });
        let index = self.tables.len() - 1;
        self.grow_table(index, element, size).map(|_| index)
    }

    /// Returns the old size.
    pub(super) fn grow_table(&mut self, index: usize, element: u64, count: u64) -> Result<u64> {
        let bounds = self.tables[index].ty.bounds;
        let max = max_elements(bounds);
        if count > max - bounds.min {
            return Err(Error::limit(format!("the table cannot have more than {max} elements")));
        }
        let more = count * size_of::<u64>() as u64;
        self.check_room(more)?;
        let TableState { ty, elements, record } = &mut self.tables[index];
        elements.try_reserve(count as usize).map_err(|cause| Error::refused("memory for a table", cause.into()))?;
        ty.bounds.min += count;
        elements.resize(ty.bounds.min as usize, element);
        self.used_bytes += more;
        self.space.set_word(at(*record, table_record::ELEMENTS), elements.as_mut_ptr().expose_provenance());
        self.space.set_word(at(*record, table_record::LEN), elements.len());
        Ok(bounds.min)
    }

    /// `table.fill`, with the instance's own indices, as the next two have.
    pub(super) fn fill_table(&mut self, instance: usize, [table, to, element, len]: [u64; 4]) -> Result<()> {
        let elements = &mut self.tables[self.instances[instance].tables[table as usize]].elements;
        let to = elements_at(to, len, elements)?;
        elements[to].fill(element);
        Ok(())
    }

    pub(super) fn copy_table(&mut self, instance: usize, [target, source, to, from, len]: [u64; 5]) -> Result<()> {
        let [target, source] = [target, source].map(|table| self.instances[instance].tables[table as usize]);
        let to = elements_at(to, len, &self.tables[target].elements)?;
        let from = elements_at(from, len, &self.tables[source].elements)?;
        match self.tables.get_disjoint_mut([target, source]) {
            Ok([target, source]) => target.elements[to].copy_from_slice(&source.elements[from]),
            Err(_) => self.tables[target].elements.copy_within(from, to.start),
        }
        Ok(())
    }

    pub(super) fn init_table(&mut self, instance: usize, [table, segment, to, from, len]: [u64; 5]) -> Result<()> {
        let instance = &self.instances[instance];
        let elements = &mut self.tables[instance.tables[table as usize]].elements;
        let segment = &instance.elements[segment as usize];
        let (to, from) = (elements_at(to, len, elements)?, elements_at(from, len, segment)?);
        elements[to].copy_from_slice(&segment[from]);
        Ok(())
    }
}
