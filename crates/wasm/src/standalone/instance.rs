//! The one instance of the module: its context is worked out while compiling, and completed when the program starts.

use aloop_codegen::Stub;
use aloop_link::PAGE_BYTES;

use super::words::*;
use super::{Runtime, bytes};
use crate::abi::{function_record, global_bytes, max_elements, request_record, reservation, table_record};
use crate::info::{ConstExpr, Item, Placement};
use crate::types::{TypeRegistry, WasmType};

/// What is added to a word of the context at the start.
#[derive(Clone, Copy)]
enum Base {
    Nothing,
    Context,
    Image,
    Server,
    RequestEntry,
    Mover,
    Filler,
}

/// The bytes of a context, and a [`Base`] for each word.
struct Template {
    bytes: Vec<u8>,
    bases: Vec<u8>,
}

impl Template {
    fn write(&mut self, offset: i32, bytes: &[u8]) {
        let at = self.bytes.len().wrapping_add_signed(offset as isize);
        self.bytes[at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn set(&mut self, offset: i32, base: Base, added: impl Into<i64>) {
        self.write(offset, &added.into().to_le_bytes());
        let index = self.bases.len().wrapping_add_signed(offset as isize / 8);
        self.bases[index] = base as u8;
    }

    fn set_request_record(&mut self, record: i32, subject: u32) {
        self.set(record + request_record::GATE, Base::Server, 0);
        self.set(record + request_record::SUBJECT, Base::Nothing, subject);
        self.set(record + request_record::ENTRY, Base::RequestEntry, 0);
    }
}

impl Runtime<'_> {
    pub(super) fn context(&self) -> Word {
        global("context").get()
    }

    /// The bits of a constant. A function is the offset of its record, which is never zero.
    pub(super) fn evaluate(&self, expression: &ConstExpr) -> u128 {
        let lookup = |item| match item {
            Item::Function(index) => Some(i64::from(self.layout.function(index)) as u128),
            Item::Global(index) => self.globals.get(index as usize).copied(),
            _ => None,
        };
        expression.evaluate(lookup).expect("the expression was validated")
    }

    fn template(&self) -> Template {
        let Self { info, layout, image, .. } = self;
        let mut template = Template { bytes: vec![0; layout.bytes], bases: vec![0; layout.bytes / 8] };
        for ((ty, place), bits) in info.globals.iter().zip(&layout.globals).zip(&self.globals) {
            match ty.content {
                WasmType::Ref { .. } if *bits != 0 => template.set(place.offset(), Base::Context, *bits as i64),
                _ => template.write(place.offset(), &bits.to_le_bytes()[..global_bytes(ty.content)]),
            }
        }
        template.set(layout.memmove, Base::Mover, 0);
        template.set(layout.memset, Base::Filler, 0);
        template.set_request_record(layout.request, 0);
        (0..info.tags.len() as u32).for_each(|tag| template.write(layout.tag(tag), &tag.to_le_bytes()));
        let type_ids = TypeRegistry::default().register(&info.types, &info.type_groups);
        (0..).zip(&type_ids).for_each(|(index, id)| template.write(layout.type_id(index), &id.to_le_bytes()));
        for (index, &ty) in (0..).zip(&info.functions) {
            let (code, context) = match u32::checked_sub(index, info.imported.functions) {
                Some(symbol) => (image.extents[symbol as usize].start, 0),
                None => {
                    template.set_request_record(layout.host_context(index), index);
                    (self.trampolines.to_host[&ty], layout.host_context(index))
                }
            };
            let record = layout.function(index);
            template.set(record + function_record::CODE, Base::Image, code);
            template.set(record + function_record::CONTEXT, Base::Context, context);
            template.write(record + function_record::TYPE, &type_ids[ty as usize].to_le_bytes());
        }
        for (table, &start) in info.dispatch_tables.iter().zip(&layout.dispatch_tables) {
            for (offset, &target) in (start..).step_by(8).zip(&table.targets) {
                template.set(offset, Base::Image, image.extents[target as usize].start);
            }
        }
        template
    }

    /// Everything up to the call of the start function.
    pub(super) fn instantiate(&self) {
        let fields = self.layout.bytes.next_multiple_of(PAGE_BYTES);
        let context =
            self.reserve_huge(self.info.memories.first().map_or(0, |&it| reservation(it)) + fields as u64) + fields;
        when(self.open(context - fields, fields).negative(), || {
            self.refuse("the system refused memory for the context")
        });
        global("context").set(context);

        let Template { bytes, bases } = self.template();
        let (suspend, mover, filler) = (self.stub(Stub::Suspend), bytes::mover(), bytes::filler());
        let addresses = record(words![0, context, self.image_start(), self.server(), suspend, mover, filler]);
        let (count, to, from) = (bases.len(), var(context - bytes.len()), var(constant("template", || bytes)));
        for_each(constant("bases", || bases), count, 1, |base| {
            to.advance(8).set(0, from.advance(8).get(0) + (addresses + base.get8(0) * 8).get(0));
        });

        for ((index, ty), value) in self.info.tables.iter().enumerate().zip(&self.info.table_values) {
            let elements = self.allocate(8 * max_elements(ty.bounds).max(1), 0);
            context.set(self.layout.tables[index].offset() + table_record::ELEMENTS, elements);
            let old =
                self.grow_table(words![index, self.reference((self.evaluate(value) as i64).into()), ty.bounds.min]);
            when(old.negative(), || self.refuse("a table is larger than a table can be"));
        }
        for (index, &bounds) in self.info.memories.iter().enumerate() {
            let base = if index == 0 { context } else { self.reserve_huge(reservation(bounds)) };
            context.set(self.layout.memories[index].base, base);
            when(self.grow_memory(words![index, bounds.min]).negative(), || self.refuse("the system refused a memory"));
        }
        let elements = self.info.elements.iter().map(|segment| &segment.active);
        self.apply_segments("active_elements", elements, Self::element_segment, Self::init_table);
        let data = self.info.data.iter().map(|segment| &segment.active);
        self.apply_segments("active_data", data, Self::data_segment, Self::init_memory);
    }

    /// Copies and drops the active segments of one kind.
    fn apply_segments<'a>(
        &self,
        name: &str,
        placements: impl Iterator<Item = &'a Option<Placement>>,
        find: fn(&Self, Word) -> Word,
        init: fn(&Self, [Word; 5]),
    ) {
        let row = |(index, placement): (i64, &Option<Placement>)| {
            placement.as_ref().map(|it| [it.target.into(), index, self.evaluate(&it.offset) as i64])
        };
        let active: Vec<_> = (0..).zip(placements).filter_map(row).collect();
        if !active.is_empty() {
            for_each(rows(name, active.iter().copied()), active.len(), 24, |row| {
                let segment = find(self, row.get(8));
                init(self, words![row.get(0), row.get(8), row.get(16), 0, segment.get(8)]);
                segment.set(8, 0);
            });
        }
    }
}
