//! Accepts a module in either format, and traces errors back to the text.

use std::borrow::Cow;

use wasmparser::{FromReader, Payload, SectionLimited};
use wast::Wat;
use wast::core::{FuncKind, ModuleField, ModuleKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;

use super::MAX_MODULE_BYTES;
use crate::error::{Error, ErrorKind, Location, Result, printable};

/// A module in the binary format, and the text that it came from, if any.
pub(crate) struct Source<'a> {
    pub binary: Cow<'a, [u8]>,
    text: Option<&'a str>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Result<Self> {
        let invalid = |message, offset| Error::new(ErrorKind::Invalid, message).at(Location::Offset(offset));
        if input.len() > MAX_MODULE_BYTES {
            return Err(Error::limit("the module is larger than 1 GiB"));
        }
        // No text begins with a zero byte, so a binary with a damaged header is reported as a binary.
        match input.first() {
            None => return Err(invalid("the input is empty", 0)),
            Some(0) => return Ok(Self { binary: input.into(), text: None }),
            Some(_) => {}
        }
        let text = str::from_utf8(input).map_err(|error| {
            invalid("not a WebAssembly module: neither the binary format nor UTF-8 text", error.valid_up_to() as u64)
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let encode = || parser::parse::<Wat>(&ParseBuffer::new(text)?)?.encode();
        Ok(Self { binary: encode().map_err(|error| text_error(&error, text))?.into(), text: Some(text) })
    }

    /// Replaces an offset in the binary by the place in the text of its instruction or declaration.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let (Some(text), Some(Location::Offset(offset))) = (self.text, error.location()) else { return error };
        let span = match instruction_at(&self.binary, offset) {
            Some((body, index)) => instruction_span(text, body, index),
            None => entry_at(&self.binary, offset).and_then(|(section, index)| entry_span(text, section, index)),
        };
        match span {
            Some(span) => error.at(location(span, text)),
            None => error,
        }
    }
}

/// Gives an error from instantiating the module `input` its place in the text, if `input` is text.
pub fn locate_error(input: &[u8], error: Error) -> Error {
    match Source::new(input) {
        Ok(source) => source.locate(error),
        Err(_) => error,
    }
}

fn text_error(error: &wast::Error, text: &str) -> Error {
    Error::new(ErrorKind::Invalid, printable(&error.message())).at(location(error.span(), text))
}

fn location(span: Span, text: &str) -> Location {
    let (line, column) = span.linecol_in(text);
    Location::Text { line: line + 1, column: column + 1 }
}

/// The index of the body that holds `offset`, and of the instruction in it.
fn instruction_at(binary: &[u8], offset: u64) -> Option<(usize, usize)> {
    let bodies = super::parser().parse_all(binary).filter_map(|payload| match payload {
        Ok(Payload::CodeSectionEntry(body)) => Some(body),
        _ => None,
    });
    let (index, body) = bodies.enumerate().find(|(_, body)| body.range().contains(&offset))?;
    let operators = body.get_operators_reader().ok()?.into_iter_with_offsets().map_while(Result::ok);
    Some((index, operators.take_while(|&(_, start)| start < offset).count()))
}

/// The id of the section that holds `offset`, and the index of the entry in it.
fn entry_at(binary: &[u8], offset: u64) -> Option<(u8, usize)> {
    fn index<'a, T: FromReader<'a>>(section: SectionLimited<'a, T>, offset: u64) -> usize {
        let entries = section.into_iter_with_offsets().map_while(Result::ok);
        entries.take_while(|&(start, _)| start <= offset).count().saturating_sub(1)
    }
    let mut payloads = super::parser().parse_all(binary).map_while(Result::ok);
    let payload = payloads.find(|payload| payload.as_section().is_some_and(|(_, range)| range.contains(&offset)))?;
    let id = payload.as_section()?.0;
    let index = match payload {
        Payload::TypeSection(section) => index(section, offset),
        Payload::ImportSection(section) => index(section, offset),
        Payload::FunctionSection(section) => index(section, offset),
        Payload::TableSection(section) => index(section, offset),
        Payload::MemorySection(section) => index(section, offset),
        Payload::GlobalSection(section) => index(section, offset),
        Payload::ExportSection(section) => index(section, offset),
        Payload::ElementSection(section) => index(section, offset),
        Payload::DataSection(section) => index(section, offset),
        Payload::TagSection(section) => index(section, offset),
        _ => 0,
    };
    Some((id, index))
}

fn entry_span(text: &str, section: u8, index: usize) -> Option<Span> {
    let buffer = ParseBuffer::new(text).ok()?;
    let Wat::Module(mut module) = parser::parse::<Wat>(&buffer).ok()? else { return None };
    // This expands abbreviations, after which each field is one entry of a section.
    module.resolve().ok()?;
    let ModuleKind::Text(fields) = &module.kind else { return None };
    let entries = fields.iter().filter_map(|field| {
        Some(match field {
            ModuleField::Type(it) => (1, it.span),
            ModuleField::Rec(it) => (1, it.span),
            ModuleField::Import(it) => (2, it.span),
            ModuleField::Func(it) => (3, it.span),
            ModuleField::Table(it) => (4, it.span),
            ModuleField::Memory(it) => (5, it.span),
            ModuleField::Global(it) => (6, it.span),
            ModuleField::Export(it) => (7, it.span),
            ModuleField::Start(it) => (8, it.span()),
            ModuleField::Elem(it) => (9, it.span),
            ModuleField::Data(it) => (11, it.span),
            ModuleField::Tag(it) => (13, it.span),
            ModuleField::Custom(_) => return None,
        })
    });
    entries.filter(|&(id, _)| id == section).nth(index).map(|(_, span)| span)
}

fn instruction_span(text: &str, body: usize, instruction: usize) -> Option<Span> {
    let mut buffer = ParseBuffer::new(text).ok()?;
    buffer.track_instr_spans(true);
    let Wat::Module(module) = parser::parse::<Wat>(&buffer).ok()? else { return None };
    let ModuleKind::Text(fields) = &module.kind else { return None };
    let mut bodies = fields.iter().filter_map(|field| match field {
        ModuleField::Func(wast::core::Func { span, kind: FuncKind::Inline { expression, .. }, .. }) => {
            Some((span, expression))
        }
        _ => None,
    });
    let (function, expression) = bodies.nth(body)?;
    // The final `end` is not written, so its errors belong to the function.
    Some(*expression.instr_spans.as_ref()?.get(instruction).unwrap_or(function))
}
