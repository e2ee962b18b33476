//! Checks that a function keeps every rule of the SSA form: its structure, dominance and types.

mod module;
mod typing;

pub use module::{ModuleError, verify_module};
pub use typing::check as verify_types;

use crate::analysis::{Cfg, Dominators};
use crate::{Block, Convention, Function, Handle, Op, Position, Table, Type, Value};

/// The first broken rule that [`verify`] found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{function}: {block}{}: {reason}", value.map(|value| format!(", {value}")).unwrap_or_default())]
pub struct VerifyError {
    pub function: String,
    pub block: Block,
    pub value: Option<Value>,
    pub position: Position,
    pub reason: String,
}

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($reason:tt)*) => {
        if $condition {
        } else {
            return Err(format!($($reason)*));
        }
    };
}
use require;

/// Checks the blocks that the entry reaches.
pub fn verify(func: &Function) -> Result<(), VerifyError> {
    let blame = |block: Block, value: Option<Value>| {
        move |reason| {
            let position = value.map_or_else(Position::default, |value| func.position(value));
            VerifyError { function: func.name.clone(), block, value, position, reason }
        }
    };
    check_header(func).map_err(blame(Function::ENTRY, None))?;
    for (block, data) in func.blocks.iter() {
        if let Some(edge) = data.edges.iter().find(|edge| edge.target.index() >= func.blocks.len()) {
            return Err(blame(block, None)(format!("there is no block {}", edge.target)));
        }
    }
    let cfg = Cfg::new(func);
    let places = Table::filled(func.value_count(), None);
    let mut verifier = Verifier { func, dominators: Dominators::new(&cfg), cfg: &cfg, places };
    for &block in cfg.order() {
        verifier.place_values(block).map_err(blame(block, None))?;
    }
    let mut insts = cfg.order().iter().flat_map(|&block| &func[block].insts);
    let allocates = insts.any(|&value| func[value].op == Op::StackAllocate);
    for &block in cfg.order() {
        for (index, &value) in func[block].insts.iter().enumerate() {
            if allocates {
                check_beside_allocation(func, value).map_err(blame(block, Some(value)))?;
            }
            verifier.check_inst(block, index).map_err(blame(block, Some(value)))?;
        }
        verifier.check_edges(block).map_err(blame(block, Some(func[block].terminator())))?;
    }
    Ok(())
}

fn check_header(func: &Function) -> Check {
    let params = &func[Function::ENTRY].params;
    let types = params.iter().map(|&param| func.ty(param));
    require!(types.eq(func.signature.params.iter().copied()), "the entry's parameters are not the function's");
    typing::check_signature(&func.signature)?;
    require!(func.signature.convention != Convention::System, "a function cannot have the system's convention");
    for variable in &func.variables {
        let fits = func.slots.get(variable.slot).is_some_and(|slot| slot.size >= variable.ty.bytes());
        require!(fits && !variable.name.contains('\0'), "the variable {:?} has a NUL or no room", variable.name);
    }
    require!(func.extent.is_none_or(|extent| extent.most <= 1 << 32), "the extent is beyond an i32 address");
    for (slot, data) in func.slots.iter() {
        require!(data.align.is_power_of_two() && data.align <= 16, "{slot} has an alignment of {}", data.align);
    }
    for (index, inlined) in func.inlined.iter().enumerate() {
        require!(inlined.call.inlined as usize <= index, "an inlined call must come after the one that holds it");
    }
    Ok(())
}

/// Handlers, stack maps and tail calls all count from a stack pointer that stays put.
fn check_beside_allocation(func: &Function, value: Value) -> Check {
    let op = func[value].op;
    require!(!matches!(op, Op::TryCall | Op::TailCall), "a function with stack_allocate cannot have a {op}");
    let is_reference = |&it: &Value| it.index() < func.value_count() && func.ty(it) == Type::Ref;
    require!(!func.operands(value).iter().any(is_reference), "a function with stack_allocate cannot use references");
    Ok(())
}

struct Verifier<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    dominators: Dominators,
    /// Each value's block and its index there. Parameters have index zero, and instructions count from one.
    places: Table<Value, Option<(Block, u32)>>,
}

impl Verifier<'_> {
    fn place_values(&mut self, block: Block) -> Check {
        let data = &self.func[block];
        let params = data.params.iter().map(|&param| (param, 0));
        for (value, index) in params.chain(data.insts.iter().copied().zip(1..)) {
            require!(value.index() < self.func.value_count(), "there is no value {value}");
            let op = self.func[value].op;
            require!(self.places[value].replace((block, index)).is_none(), "{value} is defined twice");
            require!((op == Op::Param) == (index == 0), "{value} is a {op} in the wrong list");
            require!(!op.is_constant() && op != Op::Alias, "{value} is a {op}, which belongs in no block");
            require!(op != Op::Param || self.func.ty(value) != Type::Void, "the parameter {value} has no type");
            require!(!op.is_terminator() || index as usize == data.insts.len(), "{value} ends the block too early");
        }
        require!(data.insts.last().is_some_and(|&last| self.func[last].op.is_terminator()), "there is no terminator");
        Ok(())
    }

    /// Checks a use by the instruction at `index` in `block`.
    fn check_use(&self, used: Value, block: Block, index: usize) -> Check {
        require!(used.index() < self.func.value_count(), "there is no value {used}");
        let inst = &self.func[used];
        if inst.op.is_constant() {
            require!(inst.op != Op::SlotAddress || self.func.slots.get(inst.slot()).is_some(), "{used} has no slot");
            return typing::check(self.func, used);
        }
        let Some((home, place)) = self.places[used] else {
            return Err(format!("{used} ({}) is in no reachable block", inst.op));
        };
        let dominates = if home == block { place as usize <= index } else { self.dominators.dominates(home, block) };
        require!(dominates, "{used} does not dominate this use");
        Ok(())
    }

    fn check_inst(&self, block: Block, index: usize) -> Check {
        let func = self.func;
        let value = func[block].insts[index];
        let op = func[value].op;
        require!(func.position(value).inlined as usize <= func.inlined.len(), "the position names no inlined call");
        for &operand in func.operands(value) {
            self.check_use(operand, block, index)?;
            require!(func.ty(operand) != Type::Void || op == Op::Result, "{operand} yields nothing");
        }
        match op {
            Op::Result => self.check_result(block, index)?,
            Op::Caught => require!(
                index == 0 && self.try_call_before(block, 1).is_some(),
                "caught must stand first in the exceptional successor of a try_call"
            ),
            _ => {}
        }
        typing::check(func, value)
    }

    /// The `try_call` whose edge number `edge` leads to `block`.
    fn try_call_before(&self, block: Block, edge: u32) -> Option<Value> {
        let predecessor = self.cfg.predecessors(block).first().filter(|predecessor| predecessor.edge == edge)?;
        Some(self.func[predecessor.block].terminator()).filter(|&last| self.func[last].op == Op::TryCall)
    }

    fn check_result(&self, block: Block, index: usize) -> Check {
        let func = self.func;
        let inst = &func[func[block].insts[index]];
        let mut earlier = func[block].insts[..index].iter().rev();
        let call = loop {
            match earlier.next() {
                Some(&other) if func[other].op == Op::Result => {
                    require!(func[other].result_index() != inst.result_index(), "{other} is the same result");
                }
                Some(&other) => break Some(other).filter(|&other| func[other].op == Op::Call),
                None => break self.try_call_before(block, 0),
            }
        };
        require!(call == Some(inst.arg(0)), "a result must stand directly after its call");
        Ok(())
    }

    fn check_edges(&self, block: Block) -> Check {
        let func = self.func;
        let data = &func[block];
        let op = func[data.terminator()].op;
        let expected = match op {
            Op::Jump => 1,
            Op::Branch | Op::TryCall => 2,
            Op::Switch => count_switch_edges(func.switch_table(data.terminator()))?,
            _ => 0,
        };
        require!(data.edges.len() == expected, "this {op} needs {expected} edges, not {}", data.edges.len());
        for edge in &data.edges {
            let (target, params) = (edge.target, &func[edge.target].params);
            require!(target != Function::ENTRY, "no edge may lead to the entry");
            require!(edge.args.len() == params.len(), "{target} takes {} values", params.len());
            for (&arg, &param) in edge.args.iter().zip(params) {
                self.check_use(arg, block, data.insts.len() - 1)?;
                require!(
                    func.ty(arg) == func.ty(param),
                    "{arg} is {}, but {param} is {}",
                    func.ty(arg),
                    func.ty(param)
                );
            }
            let is_private = params.is_empty() && self.cfg.predecessors(target).len() == 1;
            require!(op != Op::TryCall || is_private, "{target} must have no parameters and no other predecessor");
        }
        Ok(())
    }
}

fn count_switch_edges(table: &[u32]) -> Result<usize, String> {
    let mut named = table.to_vec();
    named.sort_unstable();
    named.dedup();
    require!(named.last().is_some_and(|&last| last as usize + 1 == named.len()), "the table must name every edge");
    Ok(named.len())
}
