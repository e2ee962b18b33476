//! Source lines, functions, inlined calls and variables.

use aloop_codegen::CompiledFunction;
use aloop_ir::{NamedSlot, Place, Symbol, Type};
use gimli::write::{
    AttributeValue as Attribute, DwarfUnit, Expression, FileId, LineProgram, LineString, Range, RangeList, Sections,
    UnitEntryId, Writer,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;

use super::{Recorder, code_address};
use crate::program::{Contents, Program};
use crate::sections::{Layout, TEXT};

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };

pub(crate) fn add_info(program: &Program, layout: &mut Layout) {
    let mut unit = Unit::new(program, layout.sections[TEXT].size);
    for (symbol, item) in program.items.iter() {
        if let Contents::Code(code, variables) = &item.contents {
            let start = layout.code_offset(symbol);
            unit.add_lines(code, start);
            let function = unit.add_function(symbol, code, start);
            variables.iter().for_each(|variable| unit.add_variable(function, code, variable));
            unit.add_inlined(function, code, start);
        }
    }
    let mut sections = Sections::new(Recorder::new());
    unit.dwarf.write(&mut sections).expect("the entries are well formed");
    let mut written = Vec::new();
    let Ok(()) = sections.for_each_mut(|id, recorder| {
        written.extend((recorder.len() > 0).then(|| (id, std::mem::replace(recorder, Recorder::new()))));
        Ok::<_, std::convert::Infallible>(())
    });
    let (first, ids) = (layout.sections.len(), written.iter().map(|(id, _)| *id).collect::<Vec<_>>());
    let index_of = |id| first + ids.iter().position(|&known| known == id).expect("what is referred to was written");
    layout.sections.extend(written.iter_mut().map(|(id, recorder)| recorder.take_section(*id, 1, index_of)));
}

/// DWARF's strings end at a NUL, and its lists of files at an empty one.
fn string(text: &str) -> Vec<u8> {
    if text.is_empty() { "?".into() } else { text.replace('\0', "?").into() }
}

struct Unit<'a> {
    program: &'a Program,
    dwarf: DwarfUnit,
    types: FxHashMap<Type, UnitEntryId>,
    /// The entry that stands for each inlined function.
    origins: FxHashMap<Symbol, UnitEntryId>,
}

impl<'a> Unit<'a> {
    fn new(program: &'a Program, code_bytes: u64) -> Self {
        let (mut dwarf, name) = (DwarfUnit::new(ENCODING), string(program.places.first().map_or("", |it| &it.file)));
        // The folder is left out, so that the output does not depend on it.
        let (folder, file) = (LineString::String(".".into()), LineString::String(name.clone()));
        dwarf.unit.line_program = LineProgram::new(ENCODING, LineEncoding::default(), folder, None, file, None);
        let root = dwarf.unit.get_mut(dwarf.unit.root());
        root.set(gimli::DW_AT_producer, Attribute::String(concat!("aloop ", env!("CARGO_PKG_VERSION")).into()));
        root.set(gimli::DW_AT_language, Attribute::Language(gimli::DW_LANG_C));
        root.set(gimli::DW_AT_name, Attribute::String(name));
        root.set(gimli::DW_AT_low_pc, Attribute::Address(code_address(0)));
        root.set(gimli::DW_AT_high_pc, Attribute::Udata(code_bytes));
        Self { program, dwarf, types: FxHashMap::default(), origins: FxHashMap::default() }
    }

    fn add(&mut self, parent: Option<UnitEntryId>, tag: DwTag, attributes: Vec<(DwAt, Attribute)>) -> UnitEntryId {
        let unit = &mut self.dwarf.unit;
        let entry = unit.add(parent.unwrap_or(unit.root()), tag);
        attributes.into_iter().for_each(|(name, value)| unit.get_mut(entry).set(name, value));
        entry
    }

    fn file(&mut self, place: &Place) -> FileId {
        let lines = &mut self.dwarf.unit.line_program;
        lines.add_file(LineString::String(string(&place.file)), lines.default_directory(), None)
    }

    fn add_lines(&mut self, code: &CompiledFunction, start: u64) {
        let program = self.program;
        let ends = code.lines.iter().skip(1).map(|line| line.0).chain([code.text_bytes]);
        let lines = code.lines.iter().zip(ends).filter(|(line, end)| line.0 < *end);
        let mut rows: Vec<_> = lines.filter_map(|(line, _)| Some((line.0, program.place(line.1)?))).collect();
        rows.dedup_by_key(|row| row.1);
        let Some(&(body, first)) = rows.first() else { return };
        self.dwarf.unit.line_program.begin_sequence(Some(code_address(start)));
        for (offset, place) in (body > 0).then_some((0, first)).into_iter().chain(rows) {
            let file = self.file(place);
            let row = self.dwarf.unit.line_program.row();
            (row.address_offset, row.file, row.prologue_end) = (offset.into(), file, offset == body);
            (row.line, row.column) = (place.line.into(), place.column.into());
            self.dwarf.unit.line_program.generate_row();
        }
        self.dwarf.unit.line_program.end_sequence(code.text_bytes.into());
    }

    fn add_function(&mut self, symbol: Symbol, code: &CompiledFunction, start: u64) -> UnitEntryId {
        let (item, mut frame) = (&self.program.items[symbol], Expression::new());
        frame.op(gimli::DW_OP_call_frame_cfa);
        let attributes = vec![
            (gimli::DW_AT_name, Attribute::String(string(&item.name))),
            (gimli::DW_AT_external, Attribute::Flag(item.is_exported)),
            (gimli::DW_AT_low_pc, Attribute::Address(code_address(start))),
            (gimli::DW_AT_high_pc, Attribute::Udata(code.text_bytes.into())),
            (gimli::DW_AT_frame_base, Attribute::Exprloc(frame)),
        ];
        self.add(None, gimli::DW_TAG_subprogram, attributes)
    }

    fn add_variable(&mut self, function: UnitEntryId, code: &CompiledFunction, variable: &NamedSlot) {
        let above = self.program.cpu.architecture().pushed_bytes + code.popped_bytes;
        let mut location = Expression::new();
        location.op_fbreg(-i64::from(above + code.slot_depths[variable.slot.0 as usize]));
        let attributes = vec![
            (gimli::DW_AT_name, Attribute::String(string(&variable.name))),
            (gimli::DW_AT_type, Attribute::UnitRef(self.type_entry(variable.ty))),
            (gimli::DW_AT_location, Attribute::Exprloc(location)),
        ];
        self.add(Some(function), gimli::DW_TAG_variable, attributes);
    }

    fn type_entry(&mut self, ty: Type) -> UnitEntryId {
        if let Some(&entry) = self.types.get(&ty) {
            return entry;
        }
        let encoding = match ty {
            Type::F32 | Type::F64 => gimli::DW_ATE_float,
            Type::I32 | Type::I64 => gimli::DW_ATE_signed,
            _ => gimli::DW_ATE_unsigned,
        };
        let attributes = vec![
            (gimli::DW_AT_name, Attribute::String(ty.name().into())),
            (gimli::DW_AT_encoding, Attribute::Encoding(encoding)),
            (gimli::DW_AT_byte_size, Attribute::Udata(ty.bytes().into())),
        ];
        let entry = self.add(None, gimli::DW_TAG_base_type, attributes);
        *self.types.entry(ty).or_insert(entry)
    }

    fn origin(&mut self, symbol: Symbol) -> UnitEntryId {
        if let Some(&entry) = self.origins.get(&symbol) {
            return entry;
        }
        let attributes = vec![
            (gimli::DW_AT_name, Attribute::String(string(&self.program.items[symbol].name))),
            (gimli::DW_AT_inline, Attribute::Inline(gimli::DW_INL_inlined)),
        ];
        let entry = self.add(None, gimli::DW_TAG_subprogram, attributes);
        *self.origins.entry(symbol).or_insert(entry)
    }

    fn add_inlined(&mut self, function: UnitEntryId, code: &CompiledFunction, start: u64) {
        let mut entries = vec![function];
        for (inlined, spans) in code.inlined.iter().zip(inlined_spans(code)) {
            let parent = entries[inlined.call.inlined as usize];
            if spans.is_empty() {
                entries.push(parent);
                continue;
            }
            let range = |span: (u32, u32)| Range::OffsetPair {
                begin: start + u64::from(span.0),
                end: start + u64::from(span.1),
            };
            let ranges = self.dwarf.unit.ranges.add(RangeList(spans.into_iter().map(range).collect()));
            let mut attributes = vec![
                (gimli::DW_AT_abstract_origin, Attribute::UnitRef(self.origin(inlined.callee))),
                (gimli::DW_AT_ranges, Attribute::RangeListRef(ranges)),
            ];
            if let Some(place) = self.program.place(inlined.call) {
                attributes.push((gimli::DW_AT_call_file, Attribute::FileIndex(Some(self.file(place)))));
                attributes.push((gimli::DW_AT_call_line, Attribute::Udata(place.line.into())));
            }
            entries.push(self.add(Some(parent), gimli::DW_TAG_inlined_subroutine, attributes));
        }
    }
}

/// For each inlined call: the code that came from it, or from the calls inlined into it.
fn inlined_spans(code: &CompiledFunction) -> Vec<Vec<(u32, u32)>> {
    let mut spans: Vec<Vec<(u32, u32)>> = vec![Vec::new(); code.inlined.len()];
    let ends = code.lines.iter().skip(1).map(|line| line.0).chain([code.text_bytes]);
    for (&(start, mut position), end) in code.lines.iter().zip(ends).filter(|(line, end)| line.0 < *end) {
        while let Some(index) = position.inlined.checked_sub(1) {
            match spans[index as usize].last_mut() {
                Some(last) if last.1 == start => last.1 = end,
                _ => spans[index as usize].push((start, end)),
            }
            position = code.inlined[index as usize].call;
        }
    }
    spans
}
