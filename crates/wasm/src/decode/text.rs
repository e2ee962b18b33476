//! Accepts a module in either format, and traces errors back to the text.

use std::borrow::Cow;

use wasmparser::Payload;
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

    /// Replaces an offset in the binary by a place in the text, if it is that of an instruction.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let (Some(text), Some(Location::Offset(offset))) = (self.text, error.location()) else { return error };
        match instruction_at(&self.binary, offset).and_then(|(body, index)| instruction_span(text, body, index)) {
            Some(span) => error.at(location(span, text)),
            None => error,
        }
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
