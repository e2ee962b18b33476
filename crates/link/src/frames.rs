//! The tables that describe frames, stored compactly.
//!
//! Frame depths and handlers are searched on every throw, so they stay arrays. Sites are many, and are read only for
//! a trap, so each function's are a stream of words, most of them differences from the site before.

use aloop_codegen::{CompiledFunction, Site, SiteKind};
use aloop_ir::{Handle, InlinedCall, Position, Symbol, TrapCode};
use serde::{Deserialize, Serialize};

/// A site's word has its kind in the lowest bits, then the step in code offset, then the signed step in source offset.
const KIND_BITS: u32 = 4;
const CODE_BITS: u32 = 12;

/// In place of a kind: the real kind is above it, and the offset and the position follow in three words.
const LONG_FORM: u32 = (1 << KIND_BITS) - 1;
const _: () = assert!(TrapCode::ALL.len() < LONG_FORM as usize);

/// For a reader outside this crate: the bits of a site's kind and of its step in the code.
pub const SITE_FORMAT: [u32; 2] = [KIND_BITS, CODE_BITS];

/// What the first site of a function differs from.
const ORIGIN: Site = Site { offset: 0, kind: SiteKind::Call, position: Position::at(0) };

/// One function's share of the [`FrameTables`].
#[derive(Debug)]
pub(crate) struct FunctionTables {
    popped_bytes: u32,
    return_depth: Option<u32>,
    steps: Box<[(u32, u32)]>,
    handlers: Box<[(u32, u32)]>,
    /// The number of inlined calls, three words for each, then the sites.
    sites: Box<[u8]>,
}

impl FunctionTables {
    pub(crate) fn new(function: &CompiledFunction) -> Self {
        let mut sites = Vec::with_capacity(4 * (function.sites.len() + 8));
        let mut put = |word: u32| sites.extend_from_slice(&word.to_le_bytes());
        put(function.inlined.len() as u32);
        function.inlined.iter().flat_map(|it| [it.callee.0, it.call.offset, it.call.inlined]).for_each(&mut put);
        let mut last = ORIGIN;
        for &site in &function.sites {
            let Site { offset, position, .. } = site;
            let kind = match site.kind {
                SiteKind::Call => 0,
                SiteKind::Trap(code) => code as u32 + 1,
            };
            let code_step = offset - last.offset;
            match i16::try_from(position.offset.wrapping_sub(last.position.offset) as i32) {
                Ok(source_step) if code_step >> CODE_BITS == 0 && position.inlined == last.position.inlined => {
                    put(kind | code_step << KIND_BITS | (source_step as u32) << (KIND_BITS + CODE_BITS));
                }
                _ => [LONG_FORM | kind << KIND_BITS, offset, position.offset, position.inlined]
                    .into_iter()
                    .for_each(&mut put),
            }
            last = site;
        }
        let mut steps: Vec<_> = function.frame_steps.iter().map(|step| (step.offset, step.depth)).collect();
        steps.dedup_by_key(|step| step.1);
        Self {
            popped_bytes: function.popped_bytes,
            return_depth: function.return_depth,
            steps: steps[..].into(),
            handlers: function.handlers.iter().map(|handler| (handler.return_address, handler.landing)).collect(),
            sites: sites[..].into(),
        }
    }
}

/// Where a function's part of each table ends.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    /// How far above its place on entry the stack pointer is once the function has returned.
    pub released_bytes: u32,
    /// As in [`CompiledFunction`].
    pub return_depth: Option<u32>,
    pub steps: usize,
    pub handlers: usize,
    pub sites: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FrameTables {
    pub rows: Vec<Row>,
    /// Offsets, each with the depth from there on.
    pub steps: Vec<(u32, u32)>,
    /// Return addresses and their landings.
    pub handlers: Vec<(u32, u32)>,
    #[serde(with = "serde_bytes")]
    pub sites: Vec<u8>,
}

impl FrameTables {
    pub(crate) fn push(&mut self, function: FunctionTables, pushed_bytes: u32) {
        self.steps.extend_from_slice(&function.steps);
        self.handlers.extend_from_slice(&function.handlers);
        self.sites.extend_from_slice(&function.sites);
        let (steps, handlers, sites) = (self.steps.len(), self.handlers.len(), self.sites.len());
        let (released_bytes, return_depth) = (pushed_bytes + function.popped_bytes, function.return_depth);
        self.rows.push(Row { released_bytes, return_depth, steps, handlers, sites });
    }

    fn bounds(&self, symbol: Symbol) -> (Row, Row) {
        let start = symbol.index().checked_sub(1).map_or_else(Row::default, |previous| self.rows[previous]);
        (start, self.rows[symbol.index()])
    }

    pub(crate) fn depth(&self, symbol: Symbol, offset: u32) -> u32 {
        let (start, end) = self.bounds(symbol);
        let steps = &self.steps[start.steps..end.steps];
        steps[..steps.partition_point(|&(from, _)| from <= offset)].last().map_or(0, |&(_, depth)| depth)
    }

    pub(crate) fn landing(&self, symbol: Symbol, return_address: u32) -> Option<u32> {
        let (start, end) = self.bounds(symbol);
        let handlers = &self.handlers[start.handlers..end.handlers];
        handlers.binary_search_by_key(&return_address, |&(address, _)| address).ok().map(|index| handlers[index].1)
    }

    pub(crate) fn sites(&self, symbol: Symbol) -> (Vec<InlinedCall>, impl Iterator<Item = Site>) {
        let (start, end) = self.bounds(symbol);
        let mut words = self.sites[start.sites..end.sites].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let position =
            |offset: Option<u32>, inlined: Option<u32>| Some(Position { offset: offset?, inlined: inlined? });
        let count = words.next().unwrap_or(0);
        let call = |_| Some(InlinedCall { callee: Symbol(words.next()?), call: position(words.next(), words.next())? });
        let inlined = (0..count).map_while(call).collect();
        let kind = |number: u32| {
            number.checked_sub(1).map_or(SiteKind::Call, |code| SiteKind::Trap(TrapCode::ALL[code as usize]))
        };
        let mut site = ORIGIN;
        let sites = std::iter::from_fn(move || {
            let word = words.next()?;
            if word & LONG_FORM == LONG_FORM {
                site.kind = kind(word >> KIND_BITS);
                site.offset = words.next()?;
                site.position = position(words.next(), words.next())?;
            } else {
                site.kind = kind(word & LONG_FORM);
                site.offset += word >> KIND_BITS & ((1 << CODE_BITS) - 1);
                site.position.offset = site.position.offset.wrapping_add_signed(word as i32 >> (KIND_BITS + CODE_BITS));
            }
            Some(site)
        });
        (inlined, sites)
    }
}

#[cfg(test)]
mod tests {
    use aloop_codegen::{FrameStep, Handler};

    use super::*;

    #[test]
    fn tables_give_back_what_went_in() {
        let function = CompiledFunction {
            sites: vec![
                Site { offset: 7, kind: SiteKind::Call, position: Position::at(u32::MAX) },
                Site { offset: 7, kind: SiteKind::Trap(TrapCode::Unreachable), position: Position::at(3) },
                Site { offset: 900, kind: SiteKind::Call, position: Position { offset: 70_000, inlined: 1 } },
                Site { offset: 4995, kind: SiteKind::Call, position: Position { offset: 37_232, inlined: 1 } },
                Site { offset: 9091, kind: SiteKind::Call, position: Position { offset: 37_233, inlined: 1 } },
            ],
            inlined: vec![InlinedCall { callee: Symbol(5), call: Position::at(12) }],
            frame_steps: vec![
                FrameStep { offset: 1, depth: 8, saved: 0, is_anchored: false },
                FrameStep { offset: 950, depth: 0, saved: 0, is_anchored: false },
            ],
            handlers: vec![Handler { return_address: 900, landing: 920 }],
            ..CompiledFunction::default()
        };
        let mut tables = FrameTables::default();
        tables.push(FunctionTables::new(&CompiledFunction::default()), 8);
        tables.push(FunctionTables::new(&function), 8);

        let (inlined, sites) = tables.sites(Symbol(1));
        assert_eq!((inlined, sites.collect()), (function.inlined, function.sites));
        assert_eq!(tables.sites(Symbol(0)).1.count(), 0);
        assert_eq!([0, 1, 949, 950].map(|offset| tables.depth(Symbol(1), offset)), [0, 8, 8, 0]);
        assert_eq!([7, 900].map(|offset| tables.landing(Symbol(1), offset)), [None, Some(920)]);
    }
}
