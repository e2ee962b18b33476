//! Proves an allocation right by running it on symbols.
//!
//! The state says which values each register and slot is sure to hold. Joins intersect their edges' states until
//! nothing changes, and every use must then find its value. Nothing here relies on the allocator's liveness.

use std::collections::BTreeSet;

use aloop_ir::Type;

use super::Allocation;
use crate::flow::Flow;
use crate::machine::{Code, Location, Move, Operand, Place, Reg, RegSet, Registers, Role, VReg};

/// A value. Constants are named by themselves, since many registers may stand for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    Constant(aloop_ir::Value),
    Value(VReg),
}

/// Pairs of a location and a symbol that it holds, indexed both ways.
#[derive(Clone, Debug, Default, PartialEq)]
struct State {
    by_location: BTreeSet<(Location, Symbol)>,
    by_symbol: BTreeSet<(Symbol, Location)>,
}

impl State {
    fn symbols(&self, location: Location) -> Vec<Symbol> {
        if let Location::Constant(constant) = location {
            return vec![Symbol::Constant(constant)];
        }
        let later = self.by_location.range((location, Symbol::Constant(aloop_ir::Value(0)))..);
        later.take_while(|pair| pair.0 == location).map(|pair| pair.1).collect()
    }

    fn locations(&self, symbol: Symbol) -> Vec<Location> {
        self.by_symbol
            .range((symbol, Location::Reg(Reg(0)))..)
            .take_while(|pair| pair.0 == symbol)
            .map(|pair| pair.1)
            .collect()
    }

    fn add(&mut self, location: Location, symbol: Symbol) {
        self.by_location.insert((location, symbol));
        self.by_symbol.insert((symbol, location));
    }

    fn remove(&mut self, location: Location, symbol: Symbol) {
        self.by_location.remove(&(location, symbol));
        self.by_symbol.remove(&(symbol, location));
    }

    fn set(&mut self, location: Location, symbols: &[Symbol]) {
        self.symbols(location).into_iter().for_each(|old| self.remove(location, old));
        symbols.iter().for_each(|&symbol| self.add(location, symbol));
    }

    fn forget(&mut self, symbol: Symbol) {
        self.locations(symbol).into_iter().for_each(|location| self.remove(location, symbol));
    }

    fn retain(&mut self, keep: impl Fn(Location, Symbol) -> bool) {
        self.by_location.retain(|&(location, symbol)| keep(location, symbol));
        self.by_symbol.retain(|&(symbol, location)| keep(location, symbol));
    }
}

struct Checker<'a> {
    code: &'a Code,
    flow: &'a Flow,
    registers: &'a Registers,
    allocation: &'a Allocation,
    has_references: bool,
    /// What a callee-saved register does not keep whole.
    too_wide: BTreeSet<Symbol>,
}

type Checked = Result<(), String>;

pub(crate) fn check(code: &Code, flow: &Flow, registers: &Registers, allocation: &Allocation) -> Checked {
    let has_references = code.vregs.values().iter().any(|data| data.ty == Type::Ref);
    let mut checker = Checker { code, flow, registers, allocation, has_references, too_wide: BTreeSet::new() };
    let too_wide = code.vregs.iter().filter(|(_, data)| data.ty.bytes() > registers.preserved_bytes);
    checker.too_wide = too_wide.map(|(vreg, _)| checker.symbol(vreg)).collect();
    let mut entries: Vec<Option<State>> = vec![None; flow.blocks.len()];
    entries[0] = Some(State::default());
    let mut pending = BTreeSet::from([0]);
    // States only shrink, so a use that fails before the end would also fail then.
    while let Some(block) = pending.pop_first() {
        let continues = block > 0 && flow.incoming[block].len() == 1;
        let mut state = if continues { entries[block].take() } else { entries[block].clone() }.unwrap_or_default();
        checker.block(block, &mut state)?;
        for edge in flow.outgoing(block) {
            let (target, mut state) = (flow.edges[edge].to as usize, state.clone());
            checker.edge(edge, &mut state)?;
            if let Some(known) = entries[target].as_ref().filter(|_| flow.incoming[target].len() > 1) {
                state.retain(|location, symbol| known.by_location.contains(&(location, symbol)));
                if state == *known {
                    continue;
                }
            }
            entries[target] = Some(state);
            pending.insert(target);
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn symbol(&self, vreg: VReg) -> Symbol {
        self.code.vregs[vreg].constant.map_or(Symbol::Value(vreg), Symbol::Constant)
    }

    fn check_written(&self, reg: Reg, ty: Type) -> Checked {
        let is_declared = self.allocation.written.contains(reg) || !self.registers.callee_saved.contains(reg);
        let is_legal = self.registers.usable_for(ty).contains(reg) && is_declared;
        if is_legal { Ok(()) } else { Err(format!("{reg:?} may not hold a {ty}")) }
    }

    fn apply(&self, step: &Move, state: &mut State) -> Checked {
        match step.to {
            Location::Reg(reg) => self.check_written(reg, step.ty)?,
            Location::Slot(slot) if slot.saturating_add(step.ty.bytes()) <= self.allocation.spill_bytes => {}
            _ => return Err(format!("{step:?} writes outside the spill area")),
        }
        let mut symbols = state.symbols(step.from);
        // A move carries no value that is wider than itself.
        symbols.retain(|symbol| !matches!(symbol, Symbol::Value(vreg) if self.code.vregs[*vreg].ty.bytes() > step.ty.bytes().max(8)));
        state.set(step.to, &symbols);
        Ok(())
    }

    fn block(&self, block: usize, state: &mut State) -> Checked {
        let insts = self.code.block_insts(block);
        let mut edits = self.allocation.edits_from(insts.start).iter().peekable();
        for inst in insts {
            while let Some((_, step)) = edits.next_if(|edit| edit.0 as usize == inst) {
                self.apply(step, state)?;
            }
            self.instruction(inst, state).map_err(|fault| format!("{fault} at instruction {inst} in block {block}"))?;
        }
        Ok(())
    }

    fn check_use(&self, operand: &Operand, state: &State) -> Checked {
        let location = match operand.reg.some() {
            Some(reg) => Location::Reg(reg),
            None if operand.place == Place::Anywhere => self.allocation.home(self.code, operand.vreg),
            None => return Err(format!("{} has no register", operand.vreg)),
        };
        let found = state.symbols(location).contains(&self.symbol(operand.vreg));
        if found { Ok(()) } else { Err(format!("{} is not in {location:?}", operand.vreg)) }
    }

    fn instruction(&self, index: usize, state: &mut State) -> Checked {
        let (inst, operands) = (&self.code.insts[index], self.code.operands(index));
        let with_role = |role| operands.iter().filter(move |operand| operand.role == role);
        let mut written = RegSet::EMPTY;
        for operand in with_role(Role::Temp).chain(with_role(Role::Def)) {
            self.check_written(operand.reg, self.code.vregs[operand.vreg].ty)?;
            if written.contains(operand.reg) {
                return Err(format!("{:?} is written twice", operand.reg));
            }
            written.insert(operand.reg);
        }
        with_role(Role::Temp).for_each(|operand| state.set(Location::Reg(operand.reg), &[]));
        with_role(Role::Use).try_for_each(|operand| self.check_use(operand, state))?;
        written |= self.registers.clobber_sets[usize::from(inst.clobbers)];
        written.iter().for_each(|reg| state.set(Location::Reg(reg), &[]));
        with_role(Role::LateUse).try_for_each(|operand| self.check_use(operand, state))?;
        if inst.is_call && !self.too_wide.is_empty() {
            state.retain(|location, symbol| !matches!(location, Location::Reg(_)) || !self.too_wide.contains(&symbol));
        }
        if inst.is_call && self.has_references {
            self.collect(index, state)?;
        }
        for operand in with_role(Role::Def) {
            state.forget(Symbol::Value(operand.vreg));
            state.add(Location::Reg(operand.reg), Symbol::Value(operand.vreg));
        }
        Ok(())
    }

    /// Acts as a moving collector: each slot in the stack map must hold a reference, and all other copies go stale.
    fn collect(&self, call: usize, state: &mut State) -> Checked {
        let is_reference = |symbol| matches!(symbol, Symbol::Value(vreg) if self.code.vregs[vreg].ty == Type::Ref);
        let mapped: Vec<Location> = self.allocation.references_at(call).map(Location::Slot).collect();
        if let Some(slot) = mapped.iter().find(|&&slot| !state.symbols(slot).into_iter().any(is_reference)) {
            return Err(format!("{slot:?} is in the stack map but holds no reference"));
        }
        state.retain(|location, symbol| !is_reference(symbol) || mapped.contains(&location));
        Ok(())
    }

    fn edge(&self, edge: usize, state: &mut State) -> Checked {
        self.allocation.edge_moves[edge].iter().try_for_each(|step| self.apply(step, state))?;
        let params = self.code.params(self.flow.edges[edge].to as usize);
        let places: Vec<_> = self.code.edge_args(edge).iter().map(|&arg| state.locations(self.symbol(arg))).collect();
        for (&param, places) in params.iter().zip(places) {
            state.forget(Symbol::Value(param));
            places.into_iter().for_each(|location| state.add(location, Symbol::Value(param)));
        }
        Ok(())
    }
}
