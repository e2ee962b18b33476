//! The tables that describe frames, stored compactly.
//!
//! Frame depths and handlers are searched on every throw, so they stay arrays. Sites are many, and are read only for
//! a trap, so each function's are a stream of variable-length differences.

use aloop_codegen::{CompiledFunction, Site, SiteKind};
use aloop_ir::{Handle, InlinedCall, Position, Symbol, TrapCode};
use serde::{Deserialize, Serialize};

/// The step in code offset, the kind (zero for a call), the step in source offset, and the inlined call.
type SiteRecord = (u32, u8, i32, u32);

/// The callee, and the call's source offset and inlined call.
type InlinedRecord = (u32, u32, u32);

/// One function's share of the [`FrameTables`].
#[derive(Debug)]
pub(crate) struct FunctionTables {
    popped_bytes: u32,
    steps: Box<[(u32, u32)]>,
    handlers: Box<[(u32, u32)]>,
    /// The list of [`InlinedRecord`]s, then each [`SiteRecord`].
    sites: Box<[u8]>,
}

impl FunctionTables {
    pub(crate) fn new(function: &CompiledFunction) -> Self {
        let inlined: Vec<InlinedRecord> =
            function.inlined.iter().map(|it| (it.callee.0, it.call.offset, it.call.inlined)).collect();
        let mut sites = append(&inlined, Vec::with_capacity(5 * function.sites.len() + 1));
        let (mut code, mut source) = (0, 0);
        for site in &function.sites {
            let kind = match site.kind {
                SiteKind::Call => 0,
                SiteKind::Trap(code) => code as u8 + 1,
            };
            let source_step = site.position.offset.wrapping_sub(source) as i32;
            sites = append::<SiteRecord>(&(site.offset - code, kind, source_step, site.position.inlined), sites);
            (code, source) = (site.offset, site.position.offset);
        }
        Self {
            popped_bytes: function.popped_bytes,
            steps: function.frame_steps.iter().map(|step| (step.offset, step.depth)).collect(),
            handlers: function.handlers.iter().map(|handler| (handler.return_address, handler.landing)).collect(),
            sites: sites[..].into(),
        }
    }
}

fn append<T: Serialize>(record: &T, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(record, bytes).expect("integers always serialize")
}

/// Where a function's part of each table ends.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Row {
    popped_bytes: u32,
    steps: usize,
    handlers: usize,
    sites: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FrameTables {
    rows: Vec<Row>,
    steps: Vec<(u32, u32)>,
    handlers: Vec<(u32, u32)>,
    #[serde(with = "serde_bytes")]
    sites: Vec<u8>,
}

impl FrameTables {
    pub(crate) fn push(&mut self, function: FunctionTables) {
        self.steps.extend_from_slice(&function.steps);
        self.handlers.extend_from_slice(&function.handlers);
        self.sites.extend_from_slice(&function.sites);
        let (steps, handlers, sites) = (self.steps.len(), self.handlers.len(), self.sites.len());
        self.rows.push(Row { popped_bytes: function.popped_bytes, steps, handlers, sites });
    }

    fn bounds(&self, symbol: Symbol) -> (Row, Row) {
        let start = symbol.index().checked_sub(1).map_or_else(Row::default, |previous| self.rows[previous]);
        (start, self.rows[symbol.index()])
    }

    pub(crate) fn popped_bytes(&self, symbol: Symbol) -> u32 {
        self.rows[symbol.index()].popped_bytes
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
        let (inlined, mut rest) =
            postcard::take_from_bytes::<Vec<InlinedRecord>>(&self.sites[start.sites..end.sites]).unwrap_or_default();
        let call =
            |(callee, offset, inlined)| InlinedCall { callee: Symbol(callee), call: Position { offset, inlined } };
        let (mut code, mut source) = (0, 0u32);
        let sites = std::iter::from_fn(move || {
            let (code_step, kind, source_step, inlined): SiteRecord;
            ((code_step, kind, source_step, inlined), rest) = postcard::take_from_bytes(rest).ok()?;
            code += code_step;
            source = source.wrapping_add_signed(source_step);
            let kind = kind.checked_sub(1).map_or(SiteKind::Call, |code| SiteKind::Trap(TrapCode::ALL[code as usize]));
            Some(Site { offset: code, kind, position: Position { offset: source, inlined } })
        });
        (inlined.into_iter().map(call).collect(), sites)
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
            ],
            inlined: vec![InlinedCall { callee: Symbol(5), call: Position::at(12) }],
            frame_steps: vec![FrameStep { offset: 1, depth: 8 }, FrameStep { offset: 950, depth: 0 }],
            handlers: vec![Handler { return_address: 900, landing: 920 }],
            ..CompiledFunction::default()
        };
        let mut tables = FrameTables::default();
        tables.push(FunctionTables::new(&CompiledFunction::default()));
        tables.push(FunctionTables::new(&function));

        let (inlined, sites) = tables.sites(Symbol(1));
        assert_eq!((inlined, sites.collect()), (function.inlined, function.sites));
        assert_eq!(tables.sites(Symbol(0)).1.count(), 0);
        assert_eq!([0, 1, 949, 950].map(|offset| tables.depth(Symbol(1), offset)), [0, 8, 8, 0]);
        assert_eq!([7, 900].map(|offset| tables.landing(Symbol(1), offset)), [None, Some(920)]);
    }
}
