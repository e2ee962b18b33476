//! Walks the frames of the innermost call, for backtraces and for handlers. There are no frame pointers: the code's
//! tables give the size of each frame.

use aloop_link::CodePoint;

use super::State;
use super::code::Code;
use crate::error::{Error, Frame};

const MAX_BACKTRACE_FRAMES: usize = 100;

/// Where a walk starts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// At an instruction of generated code.
    Instruction { pc: usize, sp: usize },
    /// In something that generated code has called, with the return address at `sp`.
    Callee { sp: usize },
}

#[derive(Clone, Copy)]
pub(super) struct MachineFrame<'a> {
    code: &'a Code,
    pub point: CodePoint<'a>,
    /// The stack pointer at `point`.
    pub sp: usize,
    is_return_address: bool,
}

impl State {
    /// The frames of generated code, innermost first.
    pub(super) fn frames(&self, origin: Origin) -> impl Iterator<Item = MachineFrame<'_>> {
        let stack = &self.innermost_call().stack;
        let caller = move |return_slot: usize, sp: usize| {
            let address = stack.word(return_slot)?;
            let code = self.code.find(address.checked_sub(1)?)?;
            Some(MachineFrame { code, point: code.image().locate_return(address)?, sp, is_return_address: true })
        };
        let first = match origin {
            Origin::Callee { sp } => caller(sp, sp + size_of::<usize>()),
            Origin::Instruction { pc, sp } => self.code.find(pc).and_then(|code| {
                Some(MachineFrame { code, point: code.image().locate(pc)?, sp, is_return_address: false })
            }),
        };
        std::iter::successors(first, move |frame| {
            caller(frame.sp + frame.point.depth(), frame.sp + frame.point.frame_bytes())
        })
    }

    /// Adds the frames to those that the error has from deeper calls.
    pub(super) fn with_backtrace(&self, mut error: Error, origin: Origin) -> Error {
        let mut frames = self.frames(origin).flat_map(source_frames);
        let backtrace = error.backtrace_mut();
        backtrace.frames.extend(frames.by_ref().take(MAX_BACKTRACE_FRAMES.saturating_sub(backtrace.frames.len())));
        backtrace.truncated |= frames.next().is_some();
        error
    }
}

/// The WebAssembly functions in a frame: none for a trampoline, several after inlining.
fn source_frames(frame: MachineFrame<'_>) -> Vec<Frame> {
    let Code::Module(module) = frame.code else { return Vec::new() };
    let describe = |(symbol, offset)| {
        let function = module.info.function_of(symbol)?;
        let name = module.info.function_name(function).map(String::from);
        Some(Frame { function, name, offset: (offset != 0).then_some(offset) })
    };
    frame.point.sources(frame.is_return_address).into_iter().filter_map(describe).collect()
}
