//! Writes the allocated instructions in the order of the layout, with their jumps and side tables.

mod forms;
mod frame;
mod moves;
mod threads;

use aloop_ir::{Function, Symbol, Value};
use rustc_hash::FxHashMap;

use super::abi::REGISTERS;
use super::assembler::{Assembler, Data, Label, Mark};
use super::encode::{Instruction, Rm};
use super::forms::{Form, is};
use super::inst::{Action, Base, Cond, Detail};
use crate::flow::Flow;
use crate::layout::{self, Framing, Layout};
use crate::machine::{Code, Reg};
use crate::regalloc::Allocation;
use crate::{CodegenError, CompiledFunction, Cpu, FrameStep, Handler, Relocation, Site, SiteKind, StackMap};

pub(super) use frame::Frame;

/// Jumps reach twice as far.
const LARGEST_FUNCTION: usize = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub func: &'a Function,
    pub flow: &'a Flow,
    pub code: &'a Code,
    pub details: &'a [Detail],
    pub allocation: &'a Allocation,
    pub frame: &'a Frame<'a>,
    pub cpu: Cpu,
    pub optimize: bool,
    pub debug: bool,
}

impl<'a> Input<'a> {
    pub fn for_layout(&self) -> layout::Input<'a> {
        let Self { func, flow, code, allocation, optimize, .. } = *self;
        layout::Input {
            func,
            flow,
            code,
            allocation,
            registers: &REGISTERS,
            optimize,
            may_delay_frame: self.frame.depth() > 0 && !self.frame.is_anchored(),
        }
    }

    pub fn uses_frame(&self, inst: usize) -> bool {
        self.code.insts[inst].is_call || matches!(self.details[inst].address.base, Base::Slots | Base::Outgoing)
    }
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    assembler: Assembler,
    /// Each with the end of its four bytes.
    relocations: Vec<(Mark, Symbol, u16)>,
    lines: Vec<(Mark, Value)>,
    sites: Vec<(Mark, SiteKind, Value)>,
    handlers: Vec<(Mark, Label)>,
    frame_steps: Vec<(Mark, u32)>,
    stack_maps: Vec<(Mark, Vec<u32>)>,
    /// That of the latest call.
    return_address: Mark,
    /// A label, the instruction that jumps there, and the frame's depth at that point.
    trap_stubs: Vec<(Label, usize, u32)>,
    jump_tables: FxHashMap<usize, Data>,
    /// For each block that ends in a branch and has been written.
    flags_at_branch: Vec<Option<Flags>>,
}

/// What the flags are known to hold, so that setting them again can be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flags {
    /// The zero and sign flags describe this register, at this width.
    Result(Reg, bool),
    Comparison(Instruction),
}

impl Flags {
    #[inline]
    fn depends_on(self, reg: Reg) -> bool {
        match self {
            Self::Result(described, _) => described == reg,
            Self::Comparison(comparison) => comparison.reg == reg || comparison.rm == Rm::Reg(reg),
        }
    }
}

struct Emitter<'a> {
    input: Input<'a>,
    layout: &'a Layout,
    scratch: &'a mut Scratch,
    /// The node that comes next in the layout.
    next: Option<usize>,
    depth: u32,
    flags: Option<Flags>,
    /// Whether the current instruction reads flags that were set before its moves.
    flags_are_live: bool,
    /// What the next instruction's relative operand refers to.
    data: Option<Data>,
}

pub(super) fn run(input: Input, layout: &Layout, scratch: &mut Scratch) -> Result<CompiledFunction, CodegenError> {
    scratch.assembler.reset(input.flow.blocks.len() + input.flow.edges.len());
    scratch.assembler.avx = input.cpu >= Cpu::X86_64V3;
    scratch.jump_tables.clear();
    scratch.flags_at_branch.clear();
    scratch.flags_at_branch.resize(input.flow.blocks.len(), None);
    let mut emitter =
        Emitter { input, layout, scratch, next: None, depth: 0, flags: None, flags_are_live: false, data: None };
    emitter.nodes();
    emitter.trap_stubs();
    let Scratch { assembler, relocations, lines, sites, handlers, frame_steps, stack_maps, .. } = scratch;
    if assembler.size_bound() > LARGEST_FUNCTION {
        *scratch = Scratch::default();
        return Err(CodegenError::new(input.func, "the machine code is over 1 GiB".into()));
    }
    let (code, text_bytes) = assembler.finish(if input.optimize { 3 } else { 1 });
    let at = |mark| assembler.offset(mark);
    let frame = input.frame;
    let step = |(mark, depth)| FrameStep {
        offset: at(mark),
        depth,
        is_anchored: frame.is_anchored() && depth == frame.depth(),
    };
    let mut steps: Vec<FrameStep> = frame_steps.drain(..).rev().map(step).collect();
    steps.dedup_by_key(|step| step.offset);
    steps.reverse();
    let site = |(mark, kind, origin)| Site { offset: at(mark), kind, position: input.func.position(origin) };
    let relocation = |(end, symbol, kind)| Relocation { offset: at(end) - 4, symbol, kind, addend: -4 };
    let handler = |(mark, landing)| Handler { return_address: at(mark), landing: assembler.label_offset(landing) };
    Ok(CompiledFunction {
        code,
        text_bytes,
        align: assembler.alignment(),
        popped_bytes: input.frame.popped_bytes,
        relocations: relocations.drain(..).map(relocation).collect(),
        sites: sites.drain(..).map(site).collect(),
        handlers: handlers.drain(..).map(handler).collect(),
        frame_steps: steps,
        saves: frame.saves(),
        lines: lines.drain(..).map(|(mark, origin)| (at(mark), input.func.position(origin))).collect(),
        slot_depths: if input.debug { frame.slot_depths() } else { Vec::new() },
        stack_maps: stack_maps.drain(..).map(|(mark, slots)| StackMap { return_address: at(mark), slots }).collect(),
        inlined: input.func.inlined.clone(),
    })
}

impl Emitter<'_> {
    #[inline]
    fn put(&mut self, instruction: Instruction) {
        if let Some(flags) = self.flags {
            let encoding = instruction.form.encoding();
            // Any register that it names may be the one that it writes, unless it only stores.
            let named =
                [instruction.reg, instruction.extra, if let Rm::Reg(reg) = instruction.rm { reg } else { Reg::NONE }];
            let may_write = encoding.shape != super::forms::Shape::Pair
                && named.iter().any(|&reg| reg != Reg::NONE && flags.depends_on(reg));
            if encoding.is(is::FLAGGING) || may_write {
                self.flags = None;
            }
        }
        self.scratch.assembler.instruction(&instruction, self.data.take());
    }

    #[inline]
    fn site(&mut self, kind: SiteKind, origin: Value) {
        self.scratch.sites.push((self.scratch.assembler.mark(), kind, origin));
    }

    /// Makes the last four bytes the distance from their end to a symbol.
    fn relocate(&mut self, symbol: Symbol, kind: u16) {
        self.scratch.relocations.push((self.scratch.assembler.mark(), symbol, kind));
    }

    #[inline]
    fn note_line(&mut self, inst: usize) {
        let detail = &self.input.details[inst];
        if self.input.debug && detail.action != Action::Arrive {
            self.scratch.lines.push((self.scratch.assembler.mark(), detail.origin));
        }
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
                self.scratch.assembler.bind(end);
            }
            let starts_loop = |&inner: &_| {
                let header = flow.loops[inner].span.start as usize;
                flow.loops.is_leaf(inner) && (node == header || node >= blocks && self.next == Some(header))
            };
            if let Some(inner) = inner.filter(|inner| self.input.optimize && aligned.is_none() && starts_loop(inner)) {
                let end = self.scratch.assembler.label();
                self.scratch.assembler.align_loop(end);
                aligned = Some((end, inner));
            }
            self.scratch.assembler.bind(node.into());
            self.set_depth(if layout.frameless[block] || node == 0 { 0 } else { self.input.frame.depth() });
            self.flags = self.flags_on_entry(node);
            if node == 0 && !layout.frameless[0] {
                self.prologue();
            }
            if node < blocks { self.block(node, true) } else { self.edge(node - blocks, true) }
        }
        aligned.into_iter().for_each(|(end, _)| self.scratch.assembler.bind(end));
    }

    /// A block that only one branch leads to starts with that branch's flags.
    fn flags_on_entry(&self, node: usize) -> Option<Flags> {
        let flow = self.input.flow;
        let &[edge] = flow.blocks.get(node).map_or(&[][..], |_| &flow.incoming[node]) else { return None };
        let flags = self.scratch.flags_at_branch[flow.edges[edge as usize].from as usize];
        flags.filter(|_| self.layout.exit(edge as usize) == node)
    }

    /// With `may_copy`, a jump at its end may be replaced by a copy of its target.
    fn block(&mut self, block: usize, may_copy: bool) {
        let Input { code, details, allocation, flow, .. } = self.input;
        let insts = code.block_insts(block);
        let mut edits = allocation.edits_from(insts.start).iter().peekable();
        for inst in insts.clone() {
            self.flags_are_live = details[inst].reads_flags();
            self.note_line(inst);
            while let Some((_, step)) = edits.next_if(|edit| edit.0 as usize == inst) {
                self.step(step);
            }
            if inst + 1 < insts.end {
                self.instruction(inst);
            }
        }
        self.flags_are_live = false;
        let (last, edges) = (insts.end - 1, flow.outgoing(block));
        let detail = &details[last];
        match detail.action {
            Action::Switch if edges.len() > 1 => self.switch(block, last),
            Action::Jump | Action::Switch => self.edge(edges.start, may_copy),
            Action::Branch => {
                self.scratch.flags_at_branch[block] = self.flags;
                self.branch(detail.cond, edges.start, may_copy);
            }
            Action::TryCall => {
                self.call(last, detail.origin);
                self.scratch.handlers.push((self.scratch.return_address, self.layout.exit(edges.start + 1).into()));
                self.go_to(self.layout.exit(edges.start));
            }
            Action::Return => self.ret(),
            Action::TailCall => self.tail_call(detail.origin),
            _ => self.trap(detail),
        }
    }

    fn edge(&mut self, edge: usize, may_copy: bool) {
        let framing = self.layout.framing[edge];
        if framing == Framing::Build {
            self.prologue();
        }
        self.input.allocation.edge_moves[edge].iter().for_each(|step| self.step(step));
        let target = self.input.flow.edges[edge].to;
        if framing == Framing::Avoid {
            self.block(target as usize, false);
        } else {
            self.follow(edge, self.layout.entrance(target), may_copy);
        }
    }

    /// Goes to `node` along `edge`. A copy of a short block saves a jump, and gives a switch a prediction of its own.
    fn follow(&mut self, edge: usize, node: usize, may_copy: bool) {
        let Input { flow, code, details, frame, optimize, .. } = self.input;
        if optimize && may_copy && self.next != Some(node) && node < flow.blocks.len() && !flow.edges[edge].cold {
            let pays = match details[code.block_insts(node).end - 1].action {
                Action::Switch => true,
                Action::Branch => flow.blocks[node].is_header && flow.edges[edge].from as usize > node,
                Action::Return => code.block_insts(node).len() <= 2 && frame.depth() <= 32,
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
            self.scratch.assembler.jump(node.into());
        }
    }

    fn branch(&mut self, mut cond: Cond, first_edge: usize, may_copy: bool) {
        let (mut taken, mut other) = (first_edge, first_edge + 1);
        let falls_into = |edge| self.next == Some(self.layout.exit(edge));
        let frequency = |edge: usize| self.input.flow.edges[edge].frequency;
        if falls_into(taken) || !falls_into(other) && frequency(other) > frequency(taken) {
            (cond, taken, other) = (cond.inverse(), other, taken);
        }
        let (target, otherwise) = (self.layout.exit(taken), self.layout.exit(other));
        let assembler = &mut self.scratch.assembler;
        if cond == Cond::FLOAT_EQUAL || cond == Cond::FLOAT_NOT_EQUAL {
            let is_equality = cond == Cond::FLOAT_EQUAL;
            assembler.branch(Cond::UNORDERED, if is_equality { otherwise } else { target }.into());
            cond = if is_equality { Cond::EQUAL } else { Cond::NOT_EQUAL };
        }
        assembler.branch(cond, target.into());
        self.follow(other, otherwise, may_copy);
    }

    fn switch(&mut self, block: usize, inst: usize) {
        let (detail, layout, first_edge) =
            (&self.input.details[inst], self.layout, self.input.flow.outgoing(block).start);
        let label = |&edge: &u32| Label::from(layout.exit(first_edge + edge as usize));
        let (default, cases) =
            self.input.func.switch_table(detail.origin).split_last().expect("a switch has a default");
        let [index, table, target] = [0, 1, 2].map(|slot| self.input.code.operands(inst)[slot].reg);
        let is_bounded = detail.immediate != 0;
        if !is_bounded {
            self.put(Instruction::single(Form::CmpImm, false, Rm::Reg(index), cases.len() as i32));
            self.scratch.assembler.branch(Cond::ABOVE_OR_EQUAL, label(default));
        }
        let Scratch { jump_tables, assembler, .. } = self.scratch;
        self.data = Some(*jump_tables.entry(block).or_insert_with(|| assembler.jump_table(cases.iter().map(label))));
        self.put(Instruction::new(Form::Lea, true, table, Rm::Relative));
        self.put(Instruction::new(
            Form::Movsxd,
            true,
            target,
            Rm::Memory { base: table, index, shift: 2, displacement: 0 },
        ));
        self.put(Instruction::new(Form::Add, true, target, Rm::Reg(table)));
        self.put(Instruction::single(Form::Jmp, false, Rm::Reg(target), 0));
    }

    fn trap(&mut self, detail: &Detail) {
        const UNDEFINED_INSTRUCTION: [u8; 2] = [0x0f, 0x0b];
        self.site(SiteKind::Trap(detail.trap.expect("a trap has a code")), detail.origin);
        self.scratch.assembler.raw(&UNDEFINED_INSTRUCTION);
    }

    fn trap_stubs(&mut self) {
        while let Some((label, inst, depth)) = self.scratch.trap_stubs.pop() {
            self.scratch.assembler.bind(label);
            self.set_depth(depth);
            self.note_line(inst);
            self.trap(&self.input.details[inst]);
        }
    }
}
