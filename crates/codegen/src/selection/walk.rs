//! The walk that selects instructions, and the operations that it can select without knowing the target.

use aloop_ir::{Block, Function, Inst, Op, Type, Value};

use super::{Input, Selection};
use crate::flow::Flow;
use crate::frame::{Base, Needs};
use crate::machine::{Operand, Place, Role};
use crate::pipeline::{Common, Isa};
use crate::{CodegenError, Cpu};

/// A target's part in selection.
pub(crate) trait Select: Isa {
    /// Selects the root, which is no call, jump, return or trap. Nothing if the CPU lacks it.
    fn operation(selector: &mut Selector<Self>, inst: Inst) -> Option<()>;

    fn load_from_stack(selector: &mut Selector<Self>, ty: Type, area: Base, offset: u32) -> Input;

    fn store_to_stack(selector: &mut Selector<Self>, value: Input, area: Base, offset: u32);

    /// An i32 that C left in a register, with the upper half as this target's code expects it.
    fn clean_word(selector: &mut Selector<Self>, raw: Input) -> Input;
}

/// Each target adds its own methods, and gives it to its rules as their host.
pub(crate) struct Selector<'a, I: Isa> {
    pub func: &'a mut Function,
    pub out: &'a mut Selection<I::Detail>,
    pub cpu: Cpu,
    /// The instruction being selected.
    pub root: Value,
    pub needs: Needs,
}

pub(crate) fn run<I: Select>(
    func: &mut Function,
    flow: &Flow,
    cpu: Cpu,
    out: &mut Selection<I::Detail>,
) -> Result<Needs, CodegenError> {
    let mut needs = Needs::default();
    for slot in func.slots.values() {
        let offset = needs.slot_bytes.next_multiple_of(slot.align.into());
        needs.slot_offsets.push(offset as u32);
        needs.slot_bytes = offset + u64::from(slot.size);
    }
    out.begin(func, flow);
    let mut selector = Selector::<I> { func, out, cpu, root: Value::default(), needs };
    for block in (0..flow.blocks.len()).rev() {
        selector.block(flow, block)?;
    }
    selector.out.end();
    let widest = selector.out.code.vregs.values().iter().map(|vreg| vreg.ty).filter(|ty| ty.is_wide());
    if let Some(ty) = widest.max_by_key(|ty| ty.bytes()) {
        if ty.bytes() > cpu.vector_bytes() {
            return Err(CodegenError::new(selector.func, format!("`{ty}` is not supported on {}", cpu.name())));
        }
        selector.needs.has_wide_vectors = true;
    }
    Ok(selector.needs)
}

impl<I: Select> Selector<'_, I> {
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

    fn instruction(&mut self, block: Block, index: usize) -> Result<(), CodegenError> {
        let (root, inst) = (self.root, self.func[self.root]);
        match inst.op {
            op if op.is_call() => self.call(block, index),
            Op::Result | Op::Caught => {}
            Op::Return => self.ret(),
            Op::Jump | Op::Trap => self.push(self.out.code.operands.len(), self.common(Common::Leave)),
            // The rules know only numbers.
            Op::Bitcast if [inst.ty, self.func.ty(inst.arg(0))].contains(&Type::Ref) => {
                self.define(root, Input::Shared(inst.arg(0)));
            }
            // Its register is already known to hold a reference.
            Op::Add if inst.ty == Type::Ref => {
                self.func[root].ty = Type::I64;
                return self.instruction(block, index);
            }
            _ if I::operation(self, inst).is_some() => {}
            op => {
                let reason = format!("`{op}` is not supported on {}", self.cpu.name());
                return Err(CodegenError {
                    position: self.func.position(root),
                    ..CodegenError::new(self.func, reason)
                });
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn common(&self, action: Common) -> I::Detail {
        I::common(action, self.root)
    }

    #[inline]
    pub fn operand(&mut self, operand: Operand) {
        self.out.code.operands.push(operand);
    }

    /// Adds an instruction that destroys no register, and whose operands start at `first_operand`.
    #[inline]
    pub fn push(&mut self, first_operand: usize, detail: I::Detail) {
        self.out.push(first_operand, 0, false, detail);
    }

    /// Makes `result` the register of `value`.
    pub fn define(&mut self, value: Value, result: Input) {
        let Some(wanted) = self.out.demanded(value) else { return };
        if !matches!(result, Input::Temporary(temporary, _) if self.out.rename(temporary, wanted)) {
            let first = self.out.code.operands.len();
            let source = self.register(result);
            self.operand(Operand::new(wanted, Role::Def, Place::Register));
            self.operand(Operand { tied: true, ..Operand::new(source, Role::Use, Place::Anywhere) });
            self.push(first, self.common(Common::Copy));
        }
    }
}
