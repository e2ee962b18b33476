//! Values that cross a call, in either direction.

use aloop_ir::{Block, Callee, Convention, Function, Op, Signature, Type, Value};
use smallvec::SmallVec;

use super::{Input, Select, Selector, results_among};
use crate::conventions::{Passed, Places};
use crate::frame::Base;
use crate::machine::{CLOBBERS_CALLER_SAVED, CLOBBERS_EVERYTHING, Operand, Role};
use crate::pipeline::Common;

/// Values that some instruction asked for, and where they arrive.
type Arrivals = SmallVec<[(Value, Passed); 8]>;

impl<I: Select> Selector<'_, I> {
    pub(super) fn receive_parameters(&mut self) {
        let mut places = I::CONVENTIONS.arguments(&self.func.signature);
        let params = self.func[Function::ENTRY].params.iter().map(|&param| (param, places.next(self.func.ty(param))));
        let arrivals: Arrivals = params.filter(|&(param, _)| self.out.demanded(param).is_some()).collect();
        let first = self.out.code.operands.len();
        self.receive(first, Common::Arrive, &arrivals, self.func.signature.convention, Base::Incoming);
    }

    /// Starts a block whose one predecessor ends in `terminator`, if that is a `try_call`.
    pub(super) fn continue_try_call(&mut self, terminator: Value, block: Block, has_thrown: bool) {
        if self.func[terminator].op != Op::TryCall {
            return;
        }
        let (signature, first) = (&self.func.call_site(terminator).signature, self.out.code.operands.len());
        if has_thrown {
            let caught = Some(self.func[block].insts[0]).filter(|&first| self.func[first].op == Op::Caught);
            let wanted = caught.filter(|&caught| self.out.demanded(caught).is_some());
            let place = Passed::Register(I::CONVENTIONS.internal.results[0][0]);
            let arrivals: Arrivals = wanted.map(|caught| (caught, place)).into_iter().collect();
            self.receive(first, Common::Land, &arrivals, Convention::Internal, Base::Outgoing);
        } else {
            let arrivals = self.results(signature, &self.func[block].insts);
            self.receive(first, Common::Arrive, &arrivals, signature.convention, Base::Outgoing);
        }
    }

    fn results(&self, signature: &Signature, following: &[Value]) -> Arrivals {
        let mut places = I::CONVENTIONS.results(signature);
        let places: SmallVec<[Passed; 4]> = signature.results.iter().map(|&ty| places.next(ty)).collect();
        let wanted = results_among(self.func, following).filter(|&result| self.out.demanded(result).is_some());
        wanted.map(|result| (result, places[self.func[result].result_index() as usize])).collect()
    }

    /// Pushes the instruction after which `arrivals` are in their places, and takes them from there.
    fn receive(&mut self, first: usize, action: Common, arrivals: &Arrivals, convention: Convention, stack: Base) {
        let mut unclean: SmallVec<[(Value, Input); 4]> = SmallVec::new();
        for &(value, place) in arrivals {
            let Passed::Register(reg) = place else { continue };
            let mut vreg = self.out.demand(self.func, value);
            // C leaves the upper half of an i32's register undefined.
            if convention != Convention::Internal && self.func.ty(value) == Type::I32 {
                vreg = self.out.temporary(Type::I64);
                unclean.push((value, Input::Temporary(vreg, Type::I32)));
            }
            self.operand(Operand::fixed(vreg, Role::Def, reg));
        }
        let is_call = action == Common::Call;
        self.out.push(first, if is_call { CLOBBERS_CALLER_SAVED } else { 0 }, is_call, self.common(action));
        for (value, raw) in unclean {
            let clean = I::clean_word(self, raw);
            self.define(value, clean);
        }
        for &(value, place) in arrivals {
            if let Passed::Stack(offset) = place {
                let loaded = I::load_from_stack(self, self.func.ty(value), stack, offset);
                self.define(value, loaded);
            }
        }
    }

    /// Stores the root's first `count` operands that go on the stack, and pushes the others as operands.
    /// Returns the index of the first of those.
    fn pass(&mut self, count: usize, mut places: Places, stack: Base) -> usize {
        let mut in_registers: SmallVec<[Operand; 8]> = SmallVec::new();
        for index in 0..count {
            let value = self.func.operands(self.root)[index];
            let (ty, value) = (self.func.ty(value), Input::Shared(value));
            match places.next(ty) {
                Passed::Register(reg) => in_registers.push(Operand::fixed(self.register(value), Role::Use, reg)),
                Passed::Stack(offset) => I::store_to_stack(self, value, stack, offset),
            }
        }
        let first = self.out.code.operands.len();
        self.out.code.operands.extend(in_registers);
        first
    }

    pub(super) fn call(&mut self, block: Block, index: usize) {
        let (op, site) = (self.func[self.root].op, self.func.call_site(self.root));
        let (count, convention) = (site.signature.params.len(), site.signature.convention);
        let extras = [
            (site.switches_context, I::CONVENTIONS.next_context),
            (site.callee == Callee::Indirect, I::CONVENTIONS.of(convention).callee),
        ];
        let stack_bytes = I::CONVENTIONS.call_bytes(&site.signature);
        self.needs.outgoing_bytes = self.needs.outgoing_bytes.max(stack_bytes);
        self.needs.calls |= op != Op::TailCall;
        self.needs.saves_context |= op == Op::TryCall || op == Op::Call && site.switches_context;
        let arrivals = self.results(&site.signature, &self.func[block].insts[index + 1..]);
        let first = self.pass(count, I::CONVENTIONS.arguments(&site.signature), Base::Outgoing);
        for (index, (_, reg)) in (count..).zip(extras.into_iter().filter(|extra| extra.0)) {
            let vreg = self.register(Input::Shared(self.func.operands(self.root)[index]));
            self.operand(Operand::fixed(vreg, Role::Use, reg));
        }
        match op {
            Op::Call => self.receive(first, Common::Call, &arrivals, convention, Base::Outgoing),
            Op::TryCall => self.out.push(first, CLOBBERS_EVERYTHING, true, self.common(Common::Leave)),
            _ => self.push(first, self.common(Common::Leave)),
        }
    }

    pub(super) fn ret(&mut self) {
        let signature = &self.func.signature;
        let first = self.pass(signature.results.len(), I::CONVENTIONS.results(signature), Base::Incoming);
        self.push(first, self.common(Common::Leave));
    }
}
