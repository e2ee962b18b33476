//! The side tables of a function, gathered by marks until its offsets are known.

use aloop_ir::{Symbol, Value};

use super::{Assembly, Emit, Emitter, Input, Label, Mark};
use crate::pipeline::Common;
use crate::{CompiledFunction, FrameStep, Handler, Relocation, Save, Site, SiteKind, StackMap};

#[derive(Debug, Default)]
pub(crate) struct Tables {
    /// Each with the end of its four bytes, its kind and its addend.
    relocations: Vec<(Mark, Symbol, u16, i16)>,
    lines: Vec<(Mark, Value)>,
    pub sites: Vec<(Mark, SiteKind, Value)>,
    pub(super) handlers: Vec<(Mark, Label)>,
    /// A depth, and the most registers that are saved there.
    frame_steps: Vec<(Mark, u32, u8)>,
    pub(super) stack_maps: Vec<(Mark, Vec<u32>)>,
}

impl<I: Emit> Emitter<'_, I> {
    #[inline]
    pub fn site(&mut self, kind: SiteKind, origin: Value) {
        self.scratch.tables.sites.push((self.scratch.assembly.mark(), kind, origin));
    }

    /// Makes the last four bytes refer to a symbol.
    pub fn relocate(&mut self, symbol: Symbol, kind: u16, addend: i16) {
        self.scratch.tables.relocations.push((self.scratch.assembly.mark(), symbol, kind, addend));
    }

    #[inline]
    pub(super) fn note_line(&mut self, inst: usize) {
        let detail = &self.input.details[inst];
        if self.input.debug && I::as_common(detail) != Some(Common::Arrive) {
            self.scratch.tables.lines.push((self.scratch.assembly.mark(), I::origin(detail)));
        }
    }

    /// From here on, the frame has this depth, and holds each saved register whose place lies within it.
    #[inline]
    pub fn set_depth(&mut self, depth: u32) {
        if self.depth != depth {
            self.set_frame(depth, u8::MAX);
        }
    }

    /// Like [`Emitter::set_depth`], but only the first registers are saved.
    pub fn set_frame(&mut self, depth: u32, saved: u8) {
        self.depth = depth;
        self.scratch.tables.frame_steps.push((self.scratch.assembly.mark(), depth, saved));
    }
}

impl Tables {
    /// Leaves the tables empty.
    pub(super) fn finish<I: Emit>(
        &mut self,
        input: &Input<I>,
        assembly: &Assembly<I::Filling>,
        code: Vec<u8>,
        text_bytes: u32,
    ) -> CompiledFunction {
        let (at, Input { func, frame, debug, .. }) = (|mark| assembly.offset(mark), input);
        let step = |(mark, depth, most): (_, _, u8)| FrameStep {
            offset: at(mark),
            depth,
            saved: most.min(frame.saved.iter().take_while(|save| save.1 <= depth).count() as u8),
            is_anchored: frame.is_anchored() && depth == frame.depth,
        };
        let mut frame_steps: Vec<FrameStep> = self.frame_steps.drain(..).rev().map(step).collect();
        frame_steps.dedup_by_key(|step| step.offset);
        frame_steps.reverse();
        let site = |(mark, kind, origin)| Site { offset: at(mark), kind, position: func.position(origin) };
        let relocation = |(end, symbol, kind, addend)| Relocation { offset: at(end) - 4, symbol, kind, addend };
        let handler = |(mark, landing)| Handler { return_address: at(mark), landing: assembly.label_offset(landing) };
        let stack_map = |(mark, slots)| StackMap { return_address: at(mark), slots };
        let slot_depth = |slot| frame.depth - frame.slot_at(slot);
        CompiledFunction {
            code,
            text_bytes,
            align: assembly.alignment,
            popped_bytes: frame.popped_bytes,
            return_depth: frame.return_depth,
            relocations: self.relocations.drain(..).map(relocation).collect(),
            sites: self.sites.drain(..).map(site).collect(),
            handlers: self.handlers.drain(..).map(handler).collect(),
            frame_steps,
            saves: frame.saved.iter().map(|&(reg, depth)| Save { register: I::dwarf_number(reg), depth }).collect(),
            lines: self.lines.drain(..).map(|(mark, origin)| (at(mark), func.position(origin))).collect(),
            slot_depths: if *debug { func.slots.keys().map(slot_depth).collect() } else { Vec::new() },
            stack_maps: self.stack_maps.drain(..).map(stack_map).collect(),
            inlined: func.inlined.clone(),
        }
    }
}
