//! The phases that a function goes through on any native target, and what a target supplies to them.

use std::fmt::Debug;

use aloop_ir::{Function, Timings, Value};

use crate::conventions::Conventions;
use crate::emission::{self, Emit};
use crate::flow::Flow;
use crate::layout::Layout;
use crate::regalloc::{self, Allocator};
use crate::selection::{self, Select, Selection};
use crate::{CodegenError, CompiledFunction, Cpu, Options};

/// An instruction set. It also implements [`Select`] and [`Emit`].
pub(crate) trait Isa: Debug + Default + Send + Sync + 'static {
    /// Its own part of a machine instruction.
    type Detail: Copy + Debug + Send + Sync;

    const CONVENTIONS: &'static Conventions;

    /// `origin` is the IR instruction that gives its position, and a call's tables.
    fn common(action: Common, origin: Value) -> Self::Detail;

    fn origin(detail: &Self::Detail) -> Value;

    fn as_common(detail: &Self::Detail) -> Option<Common>;
}

/// The machine instructions that every target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Common {
    /// Copies its input to its result, which need not have the same type.
    Copy,
    /// Defines values that arrive in fixed registers.
    Arrive,
    /// Starts the exceptional successor of a call.
    Land,
    Call,
    /// A terminator that chooses no edge by a value. The IR tells which it is.
    Leave,
}

/// A back end with the tables that it reuses from one function to the next.
pub(crate) trait Compile: Send + Sync {
    fn compile(
        &mut self,
        func: &mut Function,
        cpu: Cpu,
        options: Options,
        timings: &mut Timings,
    ) -> Result<CompiledFunction, CodegenError>;
}

pub(crate) struct Pipeline<I: Select + Emit> {
    flow: Flow,
    selection: Selection<I::Detail>,
    allocator: Allocator,
    layout: Layout,
    emission: emission::Scratch<I>,
}

impl<I: Select + Emit> Pipeline<I> {
    pub fn boxed() -> Box<dyn Compile> {
        let (flow, selection, allocator, layout, emission) = Default::default();
        Box::new(Self { flow, selection, allocator, layout, emission })
    }
}

impl<I: Select + Emit> Compile for Pipeline<I> {
    fn compile(
        &mut self,
        func: &mut Function,
        cpu: Cpu,
        options: Options,
        timings: &mut Timings,
    ) -> Result<CompiledFunction, CodegenError> {
        let Self { flow, selection, allocator, layout, emission } = self;
        let Options { optimize, check, debug } = options;
        timings.measure("frequencies", || flow.compute(func, optimize));
        let needs = timings.measure("select", || selection::run::<I>(func, flow, cpu, selection))?;
        let registers = &I::CONVENTIONS.registers[usize::from(needs.allocates)];
        allocator.run(&mut selection.code, flow, registers, optimize, timings);
        let Selection { code, details, .. } = &*selection;
        let allocation = &allocator.allocation;
        if check {
            let checked = timings.measure("check-registers", || regalloc::check(code, flow, registers, allocation));
            checked.map_err(|fault| CodegenError::new(func, format!("the register allocation is wrong: {fault}")))?;
        }
        let frame = &I::frame(func, &needs, allocation).map_err(|reason| CodegenError::new(func, reason.into()))?;
        let input = emission::Input::<I> { func, flow, code, details, allocation, frame, cpu, optimize, debug };
        timings.measure("layout", || layout.compute(&input.for_layout(), |inst| input.uses_frame(inst)));
        timings.measure("encode", || emission::run(input, layout, emission))
    }
}
