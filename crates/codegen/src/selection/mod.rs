//! Instruction selection, and what it keeps track of on any target.
//!
//! Blocks and instructions are visited last to first, so an instruction is reached after all its uses. A value that no
//! selected instruction asked for by then has been merged into its users or is dead, and gets no code.

mod calls;
mod inputs;
mod vectors;
mod walk;

use aloop_ir::{Function, Op, Table, Type, Value};

pub(crate) use self::inputs::Input;
pub(crate) use self::vectors::{Choice, whole_lanes};
pub(crate) use self::walk::{Select, Selector, run};
use crate::flow::Flow;
use crate::machine::{Code, MachineInst, Operand, Place, VReg, VRegData};

#[derive(Clone, Copy, Debug)]
struct Facts {
    vreg: VReg,
    /// For an instruction: its stretch, a part of one block within which loads may be delayed. For a constant: the
    /// first block of the loop, or the one block, for which `vreg` was made.
    stretch: u32,
    /// Saturates at two.
    uses: u8,
    /// A load that became another instruction's memory operand.
    folded: bool,
}

/// `D` is the target's own part of an instruction.
#[derive(Debug)]
pub(crate) struct Selection<D> {
    pub code: Code,
    pub details: Vec<D>,
    facts: Table<Value, Facts>,
    first_stretches: Vec<u32>,
    block: usize,
    /// The blocks that share the current block's constants.
    constant_scope: std::ops::Range<u32>,
    scope_is_loop: bool,
    stretch: u32,
    /// The first instruction and operand selected for the current root.
    root_start: (usize, usize),
}

impl<D> Default for Selection<D> {
    fn default() -> Self {
        Self {
            code: Code::default(),
            details: Vec::new(),
            facts: Table::default(),
            first_stretches: Vec::new(),
            block: 0,
            constant_scope: 0..0,
            scope_is_loop: false,
            stretch: 0,
            root_start: (0, 0),
        }
    }
}

impl<D> Selection<D> {
    pub fn begin(&mut self, func: &Function, flow: &Flow) {
        let code = &mut self.code;
        code.vregs.clear();
        code.insts.clear();
        code.operands.clear();
        code.block_starts.clear();
        code.block_starts.push(0);
        code.lists.clear();
        code.loop_constants.clear();
        code.params.resize(flow.blocks.len(), 0..0);
        code.edge_args.resize(flow.edges.len(), 0..0);
        self.details.clear();
        self.root_start = (0, 0);
        self.facts.refill(func.value_count(), UNSEEN);
        self.first_stretches.clear();
        let mut stretch = 0;
        for block in &flow.blocks {
            stretch += 1;
            self.first_stretches.push(stretch);
            let mut load_trap = None;
            for &value in &func[block.block].insts {
                self.count_uses(func.operands(value));
                let inst = &func[value];
                if inst.op.is_load() {
                    let trap = inst.access().trap();
                    stretch += u32::from(trap.is_some() && load_trap.is_some() && trap != load_trap);
                    load_trap = trap.or(load_trap);
                }
                self.facts[value].stretch = stretch;
                stretch += u32::from(!inst.op.is_pure() && !inst.op.is_load());
            }
            func[block.block].edges.iter().for_each(|edge| self.count_uses(&edge.args));
        }
    }

    #[inline]
    fn count_uses(&mut self, values: &[Value]) {
        for &value in values {
            let uses = &mut self.facts[value].uses;
            *uses = (*uses + 1).min(2);
        }
    }

    pub fn begin_block(&mut self, flow: &Flow, block: usize) {
        self.block = block;
        let leaf = flow.blocks[block].innermost.filter(|&inner| flow.loops.is_leaf(inner));
        self.scope_is_loop = leaf.is_some();
        self.constant_scope = leaf.map_or(block as u32..block as u32 + 1, |inner| flow.loops[inner].span.clone());
    }

    pub fn end_block(&mut self) {
        self.code.block_starts.push(self.code.insts.len() as u32);
    }

    #[inline]
    pub fn begin_root(&mut self, root: Value) {
        self.stretch = self.facts[root].stretch;
    }

    /// Closes the instructions pushed, in forward order, since the last call.
    #[inline]
    pub fn end_root(&mut self) {
        if self.details.len() > self.root_start.0 + 1 {
            self.code.insts[self.root_start.0..].reverse();
            self.details[self.root_start.0..].reverse();
        }
        self.root_start = (self.code.insts.len(), self.code.operands.len());
    }

    pub fn end(&mut self) {
        let total = self.code.insts.len() as u32;
        self.code.insts.reverse();
        self.details.reverse();
        self.code.block_starts.reverse();
        self.code.block_starts.iter_mut().for_each(|start| *start = total - *start);
    }

    /// Whether an instruction needs code of its own.
    #[inline]
    pub fn is_needed(&self, func: &Function, value: Value) -> bool {
        let (facts, op) = (&self.facts[value], func[value].op);
        if facts.vreg != VReg::NONE {
            return true;
        }
        !op.is_pure() && !facts.folded && (op.is_terminator() || func.effects(value).is_observable())
    }

    /// The register that a selected instruction asked for, if any did.
    #[inline]
    pub fn demanded(&self, value: Value) -> Option<VReg> {
        self.facts[value].vreg.some()
    }

    /// Asks for a value in a register of its own.
    #[inline]
    pub fn demand(&mut self, func: &Function, value: Value) -> VReg {
        let (inst, Some(facts)) = (&func[value], self.facts.get(value)) else {
            self.facts.resize(func.value_count(), UNSEEN);
            return self.demand(func, value);
        };
        debug_assert!(!facts.folded, "{value} is both folded and needed");
        let is_constant = inst.op.is_constant();
        if facts.vreg == VReg::NONE || is_constant && facts.stretch != self.constant_scope.start {
            let vreg = self.code.vregs.push(VRegData { ty: inst.ty, constant: is_constant.then_some(value) });
            self.facts[value].vreg = vreg;
            if is_constant {
                self.facts[value].stretch = self.constant_scope.start;
                if self.scope_is_loop {
                    self.code.loop_constants.push((vreg, self.constant_scope.clone()));
                }
            }
        }
        self.facts[value].vreg
    }

    #[inline]
    pub fn temporary(&mut self, ty: Type) -> VReg {
        self.code.vregs.push(VRegData { ty, constant: None })
    }

    /// Makes `temporary` stand for `wanted` in the current root's instructions. False if they do not define it.
    #[inline]
    pub fn rename(&mut self, temporary: VReg, wanted: VReg) -> bool {
        let operands = &mut self.code.operands[self.root_start.1..];
        let defined = operands.iter().any(|operand| operand.vreg == temporary && !operand.is_use());
        if defined {
            operands.iter_mut().filter(|operand| operand.vreg == temporary).for_each(|operand| operand.vreg = wanted);
            if temporary.0 as usize + 1 == self.code.vregs.len() {
                self.code.vregs.pop();
            }
        }
        defined
    }

    /// Whether an instruction is in the current block and has one use, so that its user may absorb it.
    #[inline]
    pub fn can_merge(&self, value: Value) -> bool {
        self.facts.get(value).is_some_and(|facts| facts.uses == 1 && facts.stretch >= self.first_stretches[self.block])
    }

    #[inline]
    pub fn is_in_block(&self, value: Value) -> bool {
        self.facts[value].stretch >= self.first_stretches[self.block]
    }

    /// Whether a load may be delayed until the current root. The caller must be its one user.
    #[inline]
    pub fn can_fold(&self, func: &Function, value: Value) -> bool {
        func[value].op.is_load() && {
            let facts = &self.facts[value];
            facts.uses == 1 && facts.stretch == self.stretch && facts.vreg == VReg::NONE
        }
    }

    #[inline]
    pub fn mark_folded(&mut self, load: Value) {
        self.facts[load].folded = true;
    }

    /// Adds an instruction whose operands are those pushed since there were `first_operand`.
    #[inline]
    pub fn push(&mut self, first_operand: usize, clobbers: u8, is_call: bool, detail: D) {
        let operands: &[Operand] = &self.code.operands[first_operand..];
        self.code.insts.push(MachineInst {
            first_operand: first_operand as u32,
            operand_count: operands.len() as u8,
            clobbers,
            is_call,
            constrained: clobbers != 0 || operands.iter().any(|operand| operand.place == Place::Fixed),
        });
        self.details.push(detail);
    }
}

/// The `result` instructions of a call, given the instructions that follow it.
fn results_among<'a>(func: &'a Function, following: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
    following.iter().copied().take_while(|&value| func[value].op == Op::Result)
}

const UNSEEN: Facts = Facts { vreg: VReg::NONE, stretch: 0, uses: 0, folded: false };
