//! The x86-64 back end.

pub(crate) mod abi;
mod assembler;
mod emit;
mod encode;
#[cfg(test)]
mod encode_tests;
mod forms;
pub(crate) mod inst;
mod platform;
pub(crate) mod select;

use aloop_ir::{Function, Timings};

pub(crate) use self::platform::ARCHITECTURE;
use crate::flow::Flow;
use crate::layout::Layout;
use crate::regalloc::{self, Allocator};
use crate::selection::Selection;
use crate::{CodegenError, CompiledFunction, Cpu, Options};

#[derive(Debug, Default)]
pub(crate) struct Backend {
    flow: Flow,
    selection: Selection<inst::Detail>,
    allocator: Allocator,
    layout: Layout,
    emission: emit::Scratch,
}

impl Backend {
    pub fn compile(
        &mut self,
        func: &mut Function,
        cpu: Cpu,
        options: Options,
        timings: &mut Timings,
    ) -> Result<CompiledFunction, CodegenError> {
        let Self { flow, selection, allocator, layout, emission } = self;
        timings.measure("frequencies", || flow.compute(func, options.optimize));
        let needs = timings.measure("select", || select::run(func, flow, cpu, selection))?;
        let registers = if needs.allocates { &abi::ANCHORED_REGISTERS } else { &abi::REGISTERS };
        allocator.run(&mut selection.code, flow, registers, options.optimize, timings);
        let Selection { code, details, .. } = &*selection;
        let allocation = &allocator.allocation;
        if options.check {
            let checked = timings.measure("check-registers", || regalloc::check(code, flow, registers, allocation));
            checked.map_err(|fault| CodegenError::new(func, format!("the register allocation is wrong: {fault}")))?;
        }
        let frame = emit::Frame::new(func, &needs, allocation)?;
        let input = emit::Input {
            func,
            flow,
            code,
            details,
            allocation,
            frame: &frame,
            cpu,
            optimize: options.optimize,
            debug: options.debug,
        };
        timings.measure("layout", || layout.compute(&input.for_layout(), |inst| input.uses_frame(inst)));
        timings.measure("encode", || emit::run(input, layout, emission))
    }
}
