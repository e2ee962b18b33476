//! Writes the allocated instructions in the order of the layout, with their jumps and side tables.

mod assembly;
mod tables;

use std::fmt::Debug;

use aloop_ir::{Function, Op, StackCheck, Symbol, Value};
use rustc_hash::FxHashMap;

pub(crate) use self::assembly::{Assembly, Data, Gap, Label, Mark};
use self::tables::Tables;
use crate::flow::Flow;
use crate::frame::{Base, Frame, Needs};
use crate::layout::{self, Framing, Layout};
use crate::machine::{Code, Location, Move, Operand, Reg};
use crate::pipeline::{Common, Isa};
use crate::regalloc::Allocation;
use crate::{CodegenError, CompiledFunction, Cpu, SiteKind};

/// A target's part in emission. An `inst` is the index of a machine instruction.
pub(crate) trait Emit: Isa {
    /// What a [`Gap`] may hold.
    type Filling: Copy + Debug + Send + Sync;
    /// What the flags may be known to hold, so that setting them again can be skipped.
    type Flags: Copy + Debug + Send + Sync;
    /// Whatever else it remembers within a node of the layout.
    type State: Default;

    /// The most bytes that a function's jumps can span.
    const LARGEST_FUNCTION: usize;

    /// Lays out the frame, or says which limit it passes.
    fn frame<'a>(func: &Function, needs: &'a Needs, allocation: &Allocation) -> Result<Frame<'a>, &'static str>;

    fn dwarf_number(reg: Reg) -> u16;

    fn address_base(detail: &Self::Detail) -> Base;

    /// Goes to `short` unless the stack pointer, less `bytes`, is above the limit at that offset from the context.
    fn check_stack(emitter: &mut Emitter<Self>, limit_offset: u8, bytes: u32, short: Label);
    /// Calls a [`StackCheck::handler`] from a function that has no frame yet.
    fn call_stack_handler(emitter: &mut Emitter<Self>, handler: Symbol);
    fn prologue(emitter: &mut Emitter<Self>);

    /// One of the allocator's moves. It leaves the flags alone if `before`, the next instruction, reads them.
    fn step(emitter: &mut Emitter<Self>, step: &Move, before: Option<&Self::Detail>);

    /// Anything but a terminator, or a [`Common`] instruction other than a copy.
    fn instruction(emitter: &mut Emitter<Self>, inst: usize);

    /// Calls the callee of an IR instruction in its context, and ends at the return address.
    fn call(emitter: &mut Emitter<Self>, call: Value);

    /// Repairs the frame after a call that popped some bytes, and may have changed the context.
    fn resume(emitter: &mut Emitter<Self>, popped: u32, restores_context: bool);

    fn tail_call(emitter: &mut Emitter<Self>, call: Value);

    fn ret(emitter: &mut Emitter<Self>);

    /// An instruction that raises `SIGILL`.
    fn trap(emitter: &mut Emitter<Self>);

    fn jump(assembly: &mut Assembly<Self::Filling>, target: Label);

    /// Goes to `target` if the condition of `inst` is `wanted`. If not, it goes on, or to `otherwise`. It must forget
    /// any flags that it did not read, since those may differ between copies of its block.
    fn branch(emitter: &mut Emitter<Self>, inst: usize, wanted: bool, target: Label, otherwise: Label);

    /// `table` has `cases` entries.
    fn switch(emitter: &mut Emitter<Self>, inst: usize, table: Data, cases: usize, default: Label);

    /// May pad before an innermost loop, which ends at the label.
    fn align_loop(_: &mut Assembly<Self::Filling>, _end: Label) {}

    /// Settles the gaps, and returns the whole function and the length of its instructions.
    fn finish(assembly: &mut Assembly<Self::Filling>, optimize: bool) -> (Vec<u8>, u32);
}

pub(crate) struct Input<'a, I: Isa> {
    pub func: &'a Function,
    pub flow: &'a Flow,
    pub code: &'a Code,
    pub details: &'a [I::Detail],
    pub allocation: &'a Allocation,
    pub frame: &'a Frame<'a>,
    pub cpu: Cpu,
    pub optimize: bool,
    pub debug: bool,
}

impl<'a, I: Emit> Input<'a, I> {
    pub fn for_layout(&self) -> layout::Input<'a> {
        let Self { func, flow, code, allocation, optimize, frame, .. } = *self;
        let (registers, may_delay_frame) = (&I::CONVENTIONS.registers[0], frame.depth > 0 && !frame.is_anchored());
        layout::Input { func, flow, code, allocation, registers, optimize, may_delay_frame }
    }

    pub fn uses_frame(&self, inst: usize) -> bool {
        self.code.insts[inst].is_call || matches!(I::address_base(&self.details[inst]), Base::Slots | Base::Outgoing)
    }

    #[inline]
    fn terminator(&self, block: usize) -> Value {
        self.func[self.flow.blocks[block].block].terminator()
    }
}

#[derive(Debug)]
pub(crate) struct Scratch<I: Emit> {
    pub assembly: Assembly<I::Filling>,
    pub tables: Tables,
    /// A label, why and at which instruction code jumps there, and the frame's depth at that point.
    trap_stubs: Vec<(Label, aloop_ir::TrapCode, usize, u32)>,
    jump_tables: FxHashMap<usize, Data>,
    /// For each block that ends in a branch and has been written.
    flags_at_branch: Vec<Option<I::Flags>>,
}

impl<I: Emit> Default for Scratch<I> {
    fn default() -> Self {
        let (assembly, tables, trap_stubs, jump_tables, flags_at_branch) = Default::default();
        Self { assembly, tables, trap_stubs, jump_tables, flags_at_branch }
    }
}

/// Each target adds its own methods.
pub(crate) struct Emitter<'a, I: Emit> {
    pub input: Input<'a, I>,
    pub scratch: &'a mut Scratch<I>,
    /// How far the stack pointer is below where it was on entry.
    pub depth: u32,
    pub flags: Option<I::Flags>,
    pub state: I::State,
    /// Whether the current block may be written more than once, after different code.
    pub may_have_copies: bool,
    layout: &'a Layout,
    /// The node that comes next in the layout.
    next: Option<usize>,
}

pub(crate) fn run<I: Emit>(
    input: Input<I>,
    layout: &Layout,
    scratch: &mut Scratch<I>,
) -> Result<CompiledFunction, CodegenError> {
    scratch.assembly.reset(input.flow.blocks.len() + input.flow.edges.len());
    scratch.jump_tables.clear();
    scratch.flags_at_branch.clear();
    scratch.flags_at_branch.resize(input.flow.blocks.len(), None);
    let state = I::State::default();
    let mut emitter =
        Emitter { input, scratch, depth: 0, flags: None, state, may_have_copies: false, layout, next: None };
    let retry = emitter.check_stack();
    emitter.nodes();
    emitter.trap_stubs();
    if let Some((start, short, handler)) = retry {
        emitter.scratch.assembly.bind(short);
        emitter.set_depth(0);
        I::call_stack_handler(&mut emitter, handler);
        I::jump(&mut emitter.scratch.assembly, start);
    }
    let Emitter { input, scratch, .. } = emitter;
    if scratch.assembly.size_bound() > I::LARGEST_FUNCTION {
        *scratch = Scratch::default();
        let reason = format!("the machine code is over {} MiB", I::LARGEST_FUNCTION >> 20);
        return Err(CodegenError::new(input.func, reason));
    }
    let (code, text_bytes) = I::finish(&mut scratch.assembly, input.optimize);
    Ok(scratch.tables.finish(&input, &scratch.assembly, code, text_bytes))
}

impl<I: Emit> Emitter<'_, I> {
    #[inline]
    pub fn location(&self, operand: &Operand) -> Location {
        operand.reg.some().map_or_else(|| self.input.allocation.home(self.input.code, operand.vreg), Location::Reg)
    }

    /// A scalar's bits are zero-extended.
    pub fn constant_bits(&self, constant: Value) -> u128 {
        self.input.func.constant_value(constant).expect("it is no address")
    }

    /// The label to which `inst` jumps in order to trap.
    pub fn trap_stub(&mut self, inst: usize, code: aloop_ir::TrapCode) -> Label {
        let stub = self.scratch.assembly.label();
        self.scratch.trap_stubs.push((stub, code, inst, self.depth));
        stub
    }

    /// Gives the test's own label, the one where it goes if it fails, and the handler to call there.
    fn check_stack(&mut self) -> Option<(Label, Label, Symbol)> {
        let beyond_small = self.input.frame.depth.saturating_sub(StackCheck::SMALL_FRAME);
        let check = self.input.func.stack_check.filter(|check| !check.is_leaf || beyond_small > 0)?;
        let (start, short) = (self.scratch.assembly.label(), self.scratch.assembly.label());
        self.scratch.assembly.bind(start);
        I::check_stack(self, check.limit_offset, beyond_small, short);
        Some((start, short, check.handler))
    }

    fn nodes(&mut self) {
        let (flow, layout) = (self.input.flow, self.layout);
        let blocks = flow.blocks.len();
        // The end of the loop being aligned, and that loop.
        let mut aligned = None;
        for (index, &node) in layout.order.iter().enumerate() {
            let node = node as usize;
            self.next = layout.order.get(index + 1).map(|&next| next as usize);
            let block = if node < blocks { node } else { flow.edges[node - blocks].from as usize };
            let inner = flow.blocks[block].innermost.filter(|_| !flow.blocks[block].cold);
            if let Some((end, _)) = aligned.take_if(|&mut (_, open)| Some(open) != inner) {
                self.scratch.assembly.bind(end);
            }
            let starts_loop = |&inner: &_| {
                let header = flow.loops[inner].span.start as usize;
                flow.loops.is_leaf(inner) && (node == header || node >= blocks && self.next == Some(header))
            };
            if let Some(inner) = inner.filter(|inner| self.input.optimize && aligned.is_none() && starts_loop(inner)) {
                let end = self.scratch.assembly.label();
                I::align_loop(&mut self.scratch.assembly, end);
                aligned = Some((end, inner));
            }
            self.scratch.assembly.bind(node.into());
            self.set_depth(if layout.frameless[block] || node == 0 { 0 } else { self.input.frame.depth });
            (self.flags, self.state) = (self.flags_on_entry(node), I::State::default());
            if node == 0 && !layout.frameless[0] {
                I::prologue(self);
            }
            if node < blocks { self.block(node, true) } else { self.edge(node - blocks, true) }
        }
        aligned.into_iter().for_each(|(end, _)| self.scratch.assembly.bind(end));
    }

    /// A block that only one branch leads to starts with that branch's flags.
    fn flags_on_entry(&self, node: usize) -> Option<I::Flags> {
        let flow = self.input.flow;
        let &[edge] = flow.blocks.get(node).map_or(&[][..], |_| &flow.incoming[node]) else { return None };
        let flags = self.scratch.flags_at_branch[flow.edges[edge as usize].from as usize];
        flags.filter(|_| self.layout.exit(edge as usize) == node)
    }

    /// With `may_copy`, a jump at its end may be replaced by a copy of its target.
    fn block(&mut self, block: usize, may_copy: bool) {
        let Input { func, code, details, allocation, flow, .. } = self.input;
        let insts = code.block_insts(block);
        self.may_have_copies = flow.blocks[block].is_header;
        let mut edits = allocation.edits_from(insts.start).iter().peekable();
        for inst in insts.clone() {
            self.note_line(inst);
            while let Some((_, step)) = edits.next_if(|edit| edit.0 as usize == inst) {
                I::step(self, step, Some(&details[inst]));
            }
            match I::as_common(&details[inst]) {
                _ if inst + 1 == insts.end => {}
                Some(Common::Arrive) => {}
                Some(Common::Land) => self.land(block),
                Some(Common::Call) => _ = self.make_call(inst),
                _ => I::instruction(self, inst),
            }
        }
        let (last, edges) = (insts.end - 1, flow.outgoing(block));
        let origin = I::origin(&details[last]);
        match func[origin].op {
            Op::Switch if edges.len() > 1 => self.dispatch(block, last),
            Op::Jump | Op::Switch => self.edge(edges.start, may_copy),
            Op::Branch => self.fork(block, last, may_copy),
            Op::TryCall => {
                let return_address = self.make_call(last);
                self.scratch.tables.handlers.push((return_address, self.layout.exit(edges.start + 1).into()));
                self.go_to(self.layout.exit(edges.start));
            }
            Op::Return => I::ret(self),
            Op::TailCall => I::tail_call(self, origin),
            _ => {
                self.site(SiteKind::Trap(func[origin].trap_code()), origin);
                I::trap(self);
            }
        }
    }

    /// Returns the return address.
    fn make_call(&mut self, inst: usize) -> Mark {
        let call = I::origin(&self.input.details[inst]);
        let site = self.input.func.call_site(call);
        I::call(self, call);
        self.site(SiteKind::Call, call);
        let (popped, return_address) = (I::CONVENTIONS.popped_bytes(&site.signature), self.scratch.assembly.mark());
        let spills_at = self.input.frame.locals.spills_at - popped;
        let slots: Vec<u32> = self.input.allocation.references_at(inst).map(|slot| spills_at + slot).collect();
        if !slots.is_empty() {
            self.scratch.tables.stack_maps.push((return_address, slots));
        }
        I::resume(self, popped, site.switches_context);
        return_address
    }

    fn land(&mut self, block: usize) {
        let source = self.input.flow.predecessors(block).next().expect("a call leads here");
        let site = self.input.func.call_site(self.input.terminator(source));
        I::resume(self, I::CONVENTIONS.popped_bytes(&site.signature), true);
    }

    fn edge(&mut self, edge: usize, may_copy: bool) {
        let framing = self.layout.framing[edge];
        if framing == Framing::Build {
            I::prologue(self);
        }
        self.input.allocation.edge_moves[edge].iter().for_each(|step| I::step(self, step, None));
        let target = self.input.flow.edges[edge].to;
        if framing == Framing::Avoid {
            self.block(target as usize, false);
        } else {
            self.follow(edge, self.layout.entrance(target), may_copy);
        }
    }

    /// Goes to `node` along `edge`. A copy of a short block saves a jump, and gives a switch a prediction of its own.
    fn follow(&mut self, edge: usize, node: usize, may_copy: bool) {
        let Input { func, flow, code, frame, optimize, .. } = self.input;
        if optimize && may_copy && self.next != Some(node) && node < flow.blocks.len() && !flow.edges[edge].cold {
            let pays = match func[self.input.terminator(node)].op {
                Op::Switch => true,
                Op::Branch => flow.blocks[node].is_header && flow.edges[edge].from as usize > node,
                Op::Return => code.block_insts(node).len() <= 2 && frame.depth <= 32,
                _ => false,
            };
            if pays && self.input.for_layout().is_copyable(node) {
                return self.block(node, false);
            }
        }
        self.go_to(node);
    }

    fn go_to(&mut self, node: usize) {
        if self.next != Some(node) {
            I::jump(&mut self.scratch.assembly, node.into());
        }
    }

    fn fork(&mut self, block: usize, inst: usize, may_copy: bool) {
        let (flow, first) = (self.input.flow, self.input.flow.outgoing(block).start);
        let falls_into = |edge| self.next == Some(self.layout.exit(edge));
        let is_inverted = falls_into(first)
            || !falls_into(first + 1) && flow.edges[first + 1].frequency > flow.edges[first].frequency;
        let (taken, other) = if is_inverted { (first + 1, first) } else { (first, first + 1) };
        let (target, otherwise) = (self.layout.exit(taken), self.layout.exit(other));
        I::branch(self, inst, !is_inverted, target.into(), otherwise.into());
        self.scratch.flags_at_branch[block] = self.flags;
        self.follow(other, otherwise, may_copy);
    }

    fn dispatch(&mut self, block: usize, inst: usize) {
        let (layout, first_edge) = (self.layout, self.input.flow.outgoing(block).start);
        let label = |&edge: &u32| Label::from(layout.exit(first_edge + edge as usize));
        let entries = self.input.func.switch_table(self.input.terminator(block));
        let (default, cases) = entries.split_last().expect("a switch has a default");
        let Scratch { jump_tables, assembly, .. } = self.scratch;
        let table = *jump_tables.entry(block).or_insert_with(|| assembly.jump_table(cases.iter().map(label)));
        I::switch(self, inst, table, cases.len(), label(default));
    }

    fn trap_stubs(&mut self) {
        while let Some((label, code, inst, depth)) = self.scratch.trap_stubs.pop() {
            self.scratch.assembly.bind(label);
            self.set_depth(depth);
            self.note_line(inst);
            self.site(SiteKind::Trap(code), I::origin(&self.input.details[inst]));
            I::trap(self);
        }
    }
}
