//! Does what compiled code asks for, on the program's own stack.

use aloop_ir::{CallSite, Callee, Definition, Symbol};

use super::unwind::suspension;
use super::words::*;
use super::{HostFunction, Runtime, bytes};
use crate::abi::{Request, VALUE_BYTES, max_elements, max_pages, table_record};
use crate::error::Trap;
use crate::types::WASM_PAGE_BYTES;

/// A memory, a table or a segment, as a run of elements.
#[derive(Clone, Copy)]
struct Span {
    start: Word,
    len: Word,
}

impl Runtime<'_> {
    /// What [`Stub::Suspend`](aloop_codegen::Stub::Suspend) calls.
    pub(super) fn server(&self) -> Symbol {
        procedure("serve", |[_, request, subject, exchange, sp, pc]| {
            let outer = suspension().map(Var::get);
            suspension().into_iter().zip([pc, sp]).for_each(|(saved, now)| saved.set(now));
            let answer = routine(
                "perform",
                [request, subject, exchange, outer[0], outer[1]],
                |[request, subject, exchange, pc, sp]| {
                    give_case(request, Request::ALL.len(), |it| {
                        self.perform(Request::ALL[it], subject, exchange, [pc, sp])
                    });
                },
            );
            suspension().into_iter().zip(outer).for_each(|(saved, outer)| saved.set(outer));
            answer
        })
    }

    fn perform(&self, request: Request, subject: Word, exchange: Word, outer_suspension: [Word; 2]) -> Word {
        fn operands<const N: usize>(exchange: Word) -> [Word; N] {
            std::array::from_fn(|index| exchange.get((index * VALUE_BYTES) as i32))
        }
        let (has_tables, has_tags) = (!self.info.tables.is_empty(), !self.info.tags.is_empty());
        match request {
            Request::CallHost => self.call_host(subject, exchange),
            Request::MemoryGrow => return self.grow_memory(operands(exchange)),
            Request::MemoryInit => self.init_memory(operands(exchange)),
            Request::DataDrop => self.data_segment(exchange.get(0)).set(8, 0),
            Request::TableGrow if has_tables => return self.grow_table(operands(exchange)),
            Request::TableFill if has_tables => {
                let [table, to, element, len] = operands(exchange);
                for_each(self.within(self.table(table), to, len, 8, Trap::TableOutOfBounds), len, 8, |at| {
                    at.set(0, element)
                });
            }
            Request::TableCopy if has_tables => {
                let [target, source, to, from, len] = operands(exchange);
                let place = |table, at| self.within(self.table(table), at, len, 8, Trap::TableOutOfBounds);
                bytes::copy(place(target, to), place(source, from), len * 8);
            }
            Request::TableInit if has_tables => self.init_table(operands(exchange)),
            Request::ElementDrop => self.element_segment(exchange.get(0)).set(8, 0),
            Request::NewException if has_tags => return self.new_exception(exchange),
            Request::Throw if has_tags => self.throw(exchange.get(0), outer_suspension),
            // A valid module cannot ask for these.
            Request::TableGrow | Request::TableFill | Request::TableCopy | Request::TableInit => {}
            Request::NewException | Request::Throw => {}
        }
        0.into()
    }

    fn call_host(&self, index: Word, exchange: Word) {
        routine("call_host", [index, exchange], |[index, exchange]| {
            give_case(index, self.imports.len(), |index| {
                match self.imports[index] {
                    HostFunction::Wasi(function) => self.call_wasi(function, exchange),
                    HostFunction::C(name, ref signature) => {
                        let callee =
                            item(&format!("import.{name}"), || Definition::ImportedFunction(signature.clone()));
                        publish(callee, name);
                        let offsets = (0..).step_by(VALUE_BYTES);
                        let args: Vec<_> =
                            offsets.zip(&signature.params).map(|(at, &ty)| exchange.get_value(ty, at)).collect();
                        let results = build(|builder| {
                            builder.call(CallSite::new(Callee::Direct(callee), signature.clone()), &args)
                        });
                        results.into_iter().for_each(|result| exchange.set_value(0, result));
                    }
                }
                0.into()
            });
        });
    }

    /// The address of `len` elements of a span, from `at` on. It traps if they are not all there.
    fn within(&self, span: Span, at: Word, len: Word, size: i32, trap: Trap) -> Word {
        when(at.above(span.len) | len.above(span.len - at), || self.trap(trap));
        span.start + at * size
    }

    /// The addresses of a memory's size and of its base, and its most pages.
    pub(super) fn memory_fields(&self, index: Word) -> [Word; 3] {
        let fields = self.layout.memories.iter().zip(&self.info.memories);
        let fields =
            fields.map(|(fields, &bounds)| [fields.size.offset().into(), fields.base.into(), max_pages(bounds) as i64]);
        let row = rows("memories", fields) + index * 24;
        [self.context() + row.get(0), self.context() + row.get(8), row.get(16)]
    }

    pub(super) fn grow_memory(&self, operands: [Word; 2]) -> Word {
        routine("grow_memory", operands, |[memory, pages]| {
            let [size, base, max] = self.memory_fields(memory);
            let (old, more) = (size.get(0), pages * WASM_PAGE_BYTES);
            when(pages.above(max - old / WASM_PAGE_BYTES), || give(-1));
            when(self.open(base.get(0) + old, more).negative(), || give(-1));
            size.set(0, old + more);
            old / WASM_PAGE_BYTES
        })
    }

    /// A segment's offset among all the bytes, and its length.
    pub(super) fn data_segment(&self, index: Word) -> Word {
        rows("data_segments", self.info.data.iter().map(|it| [it.bytes.start as i64, it.bytes.len() as i64]))
            + index * 16
    }

    pub(super) fn init_memory(&self, operands: [Word; 5]) {
        routine("init_memory", operands, |[memory, segment, to, from, len]| {
            let ([size, base, _], segment) = (self.memory_fields(memory), self.data_segment(segment));
            let source =
                Span { start: constant("data", || self.info.data_bytes.clone()) + segment.get(0), len: segment.get(8) };
            let place = |span, at| self.within(span, at, len, 1, Trap::MemoryOutOfBounds);
            bytes::copy(place(Span { start: base.get(0), len: size.get(0) }, to), place(source, from), len);
        });
    }

    /// The address of a table's record, and its most elements.
    pub(super) fn table_fields(&self, index: Word) -> [Word; 2] {
        let tables = self.layout.tables.iter().zip(&self.info.tables);
        let row = rows("tables", tables.map(|(place, ty)| [place.offset().into(), max_elements(ty.bounds) as i64]))
            + index * 16;
        [self.context() + row.get(0), row.get(8)]
    }

    fn table(&self, index: Word) -> Span {
        let [record, _] = self.table_fields(index);
        Span { start: record.get(table_record::ELEMENTS), len: record.get(table_record::LEN) }
    }

    /// Room for all its elements was reserved, and is zero until it is used.
    pub(super) fn grow_table(&self, operands: [Word; 3]) -> Word {
        routine("grow_table", operands, |[table, element, count]| {
            let ([record, max], Span { start, len }) = (self.table_fields(table), self.table(table));
            when(count.above(max - len), || give(-1));
            when(element, || for_each(start + len * 8, count, 8, |at| at.set(0, element)));
            record.set(table_record::LEN, len + count);
            len
        })
    }

    /// The index of a segment's first item among all, and their number.
    pub(super) fn element_segment(&self, index: Word) -> Word {
        let spans = self.info.elements.iter().scan(0, |end, segment| {
            *end += segment.items.len() as i64;
            Some([*end - segment.items.len() as i64, segment.items.len() as i64])
        });
        rows("element_segments", spans) + index * 16
    }

    /// The reference for what [`Runtime::evaluate`] gave.
    pub(super) fn reference(&self, offset: Word) -> Word {
        offset.pick(self.context() + offset, 0)
    }

    pub(super) fn init_table(&self, operands: [Word; 5]) {
        routine("init_table", operands, |[table, segment, to, from, len]| {
            let items = self.info.elements.iter().flat_map(|segment| &segment.items);
            let items =
                constant("elements", || items.flat_map(|item| (self.evaluate(item) as i32).to_le_bytes()).collect());
            let segment = self.element_segment(segment);
            let source = Span { start: items + segment.get(0) * 4, len: segment.get(8) };
            let to = var(self.within(self.table(table), to, len, 8, Trap::TableOutOfBounds));
            let from = self.within(source, from, len, 4, Trap::TableOutOfBounds);
            for_each(from, len, 4, |item| to.advance(8).set(0, self.reference(item.get32_signed(0))));
        });
    }
}
