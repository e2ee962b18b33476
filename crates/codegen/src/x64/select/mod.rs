//! Instruction selection. Pure operations go through the rules in `../rules`; memory, calls and control are here.

mod address;
mod arithmetic;
mod call;
mod condition;
mod memory;
mod operands;
mod vector;

use aloop_ir::{Function, Inst, Lane, Op, Type, Value};

use super::forms::Form;
use super::inst::{Action, Detail};
use crate::flow::Flow;
use crate::machine::{Operand, Place, Role, VReg};
use crate::selection::Selection;
use crate::{CodegenError, Cpu};

/// What a form can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    /// A value that the root reads just here, so that the instruction that makes it may be absorbed.
    Value(Value),
    Shared(Value),
    Temporary(VReg, Type),
    Immediate(i64),
}

/// What the selected code needs of the frame.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    /// The offset of each of the function's stack slots, and their total size.
    pub slot_offsets: Vec<u32>,
    pub slot_bytes: u64,
    pub outgoing_bytes: u32,
    pub calls: bool,
    pub allocates: bool,
    pub saves_context: bool,
}

struct Host<'a> {
    func: &'a mut Function,
    out: &'a mut Selection<Detail>,
    cpu: Cpu,
    root: Value,
    needs: Needs,
}

include!(concat!(env!("OUT_DIR"), "/x64_rules.rs"));

pub(crate) fn run(
    func: &mut Function,
    flow: &Flow,
    cpu: Cpu,
    out: &mut Selection<Detail>,
) -> Result<Needs, CodegenError> {
    let mut needs = Needs::default();
    for slot in func.slots.values() {
        let offset = needs.slot_bytes.next_multiple_of(slot.align.into());
        needs.slot_offsets.push(offset as u32);
        needs.slot_bytes = offset + u64::from(slot.size);
    }
    out.begin(func, flow);
    let mut host = Host { func, out, cpu, root: Value::default(), needs };
    for block in (0..flow.blocks.len()).rev() {
        host.block(flow, block)?;
    }
    host.out.end();
    Ok(host.needs)
}

impl Host<'_> {
    fn block(&mut self, flow: &Flow, number: usize) -> Result<(), CodegenError> {
        let block = flow.blocks[number].block;
        self.out.begin_block(flow, number);
        for (index, edge) in flow.outgoing(number).enumerate() {
            let start = self.out.code.lists.len() as u32;
            for arg in 0..self.func[block].edges[index].args.len() {
                let vreg = self.register(Input::Shared(self.func[block].edges[index].args[arg]));
                self.out.code.lists.push(vreg);
            }
            self.out.code.edge_args[edge] = start..self.out.code.lists.len() as u32;
        }
        for index in (0..self.func[block].insts.len()).rev() {
            let root = self.func[block].insts[index];
            if self.out.is_needed(self.func, root) {
                self.root = root;
                self.out.begin_root(root);
                self.instruction(block, index)?;
                self.out.end_root();
            }
        }
        let start = self.out.code.lists.len() as u32;
        if number == 0 {
            self.receive_parameters();
        } else {
            for &param in &self.func[block].params {
                let vreg = self.out.demand(self.func, param);
                self.out.code.lists.push(vreg);
            }
            if let &[edge] = &flow.incoming[number] {
                let source = &flow.blocks[flow.edges[edge as usize].from as usize];
                self.continue_try_call(self.func[source.block].terminator(), block, edge != source.edges.start);
            }
        }
        self.out.code.params[number] = start..self.out.code.lists.len() as u32;
        self.out.end_root();
        self.out.end_block();
        Ok(())
    }

    fn instruction(&mut self, block: aloop_ir::Block, index: usize) -> Result<(), CodegenError> {
        let (root, inst) = (self.root, self.func[self.root]);
        let first = self.out.code.operands.len();
        match inst.op {
            op if op.is_load() => self.load(inst),
            op if op.is_store() => self.store(inst),
            op if op.is_call() => self.call(block, index),
            op if op.is_atomic() => self.atomic(inst),
            Op::StackAllocate | Op::ThreadAddress | Op::ArgumentsAddress => self.special_address(inst),
            Op::Result | Op::Caught => {}
            Op::Return => self.ret(),
            Op::Jump => self.push(first, self.detail(Action::Jump)),
            Op::Trap => self.push(first, Detail { trap: Some(inst.trap_code()), ..self.detail(Action::Trap) }),
            Op::TrapIf => {
                let cond = self.condition(Input::Value(inst.arg(0)), false);
                self.trap_if(cond, inst.trap_code());
            }
            Op::Branch => {
                let cond = self.condition(Input::Value(inst.arg(0)), true);
                self.push(self.out.code.operands.len(), Detail { cond, ..self.detail(Action::Branch) });
            }
            Op::Switch => self.switch(inst.arg(0)),
            // The rules know only numbers.
            Op::Eq | Op::Ne if self.func.ty(inst.arg(0)) == Type::Ref => {
                let result = self.truth();
                self.define(root, result);
            }
            Op::Bitcast if [inst.ty, self.func.ty(inst.arg(0))].contains(&Type::Ref) => {
                self.define(root, Input::Shared(inst.arg(0)));
            }
            _ => {
                let Some(result) = apply(self, root, inst) else {
                    let reason = format!("`{}` is not supported on {}", inst.op, self.cpu.name());
                    return Err(CodegenError {
                        position: self.func.position(root),
                        ..CodegenError::new(self.func, reason)
                    });
                };
                self.define(root, result);
            }
        }
        Ok(())
    }

    fn switch(&mut self, index: Value) {
        let entries = self.func.switch_table(self.root).len() as u64 - 1;
        let is_bounded = self.upper_bound(index, 2) < entries;
        let first = self.out.code.operands.len();
        let index = self.register(Input::Shared(index));
        self.operand(Operand::new(index, Role::LateUse, Place::Register));
        for _ in 0..2 {
            let scratch = self.out.temporary(Type::I64);
            self.operand(Operand::new(scratch, Role::Temp, Place::Register));
        }
        self.push(first, Detail { immediate: i32::from(is_bounded), ..self.detail(Action::Switch) });
    }

    /// Makes `result` the register of `value`.
    fn define(&mut self, value: Value, result: Input) {
        let Some(wanted) = self.out.demanded(value) else { return };
        if !matches!(result, Input::Temporary(temporary, _) if self.out.rename(temporary, wanted)) {
            let first = self.out.code.operands.len();
            let source = self.register(result);
            self.operand(Operand::new(wanted, Role::Def, Place::Register));
            self.operand(Operand { tied: true, ..Operand::new(source, Role::Use, Place::Anywhere) });
            self.push(first, self.detail(Action::Copy));
        }
    }

    /// An operand as the rules see it. One that has other users, or lies in another block, is opaque.
    #[inline]
    fn inspect(&self, value: Value) -> Inst {
        let inst = self.func[value];
        if inst.op.is_constant() || self.out.can_merge(value) { inst } else { Inst::new(Op::Param, inst.ty, &[]) }
    }

    /// Whether the CPU has AVX2, BMI and the like.
    #[inline]
    fn v3(&self) -> i64 {
        i64::from(self.cpu >= Cpu::X86_64V3)
    }
}
