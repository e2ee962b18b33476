//! Walks the frames of the innermost call, for backtraces and for handlers. There are no frame pointers: the code's
//! tables give the size of each frame.

use aloop_link::CodePoint;

use super::State;
use super::code::Code;
use crate::error::{Error, Frame};

const MAX_BACKTRACE_FRAMES: usize = 100;

/// The state of a thread at a signal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Registers {
    pub pc: usize,
    pub sp: usize,
    /// On a processor whose calls leave the return address in a register.
    pub link: Option<usize>,
}

/// Where a walk starts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// At an instruction of generated code.
    Instruction(Registers),
    /// In something that generated code has called, with the stack pointer as it will be after the return.
    Callee { return_address: usize, sp: usize },
}

#[derive(Clone, Copy)]
pub(super) struct MachineFrame<'a> {
    code: &'a Code,
    pub point: CodePoint<'a>,
    /// The stack pointer at `point`.
    pub sp: usize,
    is_return_address: bool,
    link: Option<usize>,
}

impl State {
    /// The frames of generated code, innermost first.
    pub(super) fn frames(&self, origin: Origin) -> impl Iterator<Item = MachineFrame<'_>> {
        let stack = &self.innermost_call().stack;
        let caller = move |address: usize, sp: usize| {
            let code = self.code.find(address.checked_sub(1)?)?;
            Some(MachineFrame {
                code,
                point: code.image().locate_return(address)?,
                sp,
                is_return_address: true,
                link: None,
            })
        };
        let first = match origin {
            Origin::Callee { return_address, sp } => caller(return_address, sp),
            Origin::Instruction(Registers { pc, sp, link }) => self.code.find(pc).and_then(|code| {
                Some(MachineFrame { code, point: code.image().locate(pc)?, sp, is_return_address: false, link })
            }),
        };
        std::iter::successors(first, move |frame| {
            let address = frame.point.return_slot().map_or(frame.link, |above| stack.word(frame.sp + above))?;
            caller(address, frame.sp + frame.point.frame_bytes())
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
