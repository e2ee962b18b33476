//! Loads and stores. An access has an index or an offset but not both, so it may need a sum first, which the next
//! accesses can share. Neighbouring accesses become pairs.

use aloop_ir::{TrapCode, Value};

use super::Emitter;
use crate::SiteKind;
use crate::arm64::abi::{CONTEXT, SCRATCH, SP, SUMS};
use crate::arm64::forms::{D, Form, M, N};
use crate::arm64::immediates;
use crate::arm64::inst::{Action, Address, Index, Indexing, Transfer, field, named};
use crate::emission::Mark;
use crate::frame::Base;
use crate::machine::Reg;

type Trap = Option<(TrapCode, Value)>;

#[derive(Clone, Copy)]
pub struct LastAccess {
    end: Mark,
    transfer: Transfer,
    data: Reg,
    base: Reg,
    offset: i32,
    trap: Option<TrapCode>,
}

impl LastAccess {
    /// The one instruction that does both this access and the next.
    fn paired_with(&self, next: &Self) -> Option<u32> {
        let is_alike = self.transfer == next.transfer && self.base == next.base && self.trap == next.trap;
        let is_independent = if self.transfer.loads() {
            self.data != next.data && (self.data != self.base || self.transfer.is_vector())
        } else {
            // A pair that faults may have written either half or neither.
            self.trap.is_none()
        };
        let (low, high) = if self.offset < next.offset { (self, next) } else { (next, self) };
        let is_pair = is_alike && is_independent && high.offset.abs_diff(low.offset) == 1 << self.transfer.scale();
        is_pair.then(|| self.transfer.pair(Indexing::OFFSET, [low.data, high.data], self.base, low.offset))?
    }
}

impl Emitter<'_> {
    /// A register, and the distance from it to where an address starts. `operand` is the one that it names, if any.
    pub(super) fn origin_of(&self, base: Base, operand: Reg) -> (Reg, i32) {
        let frame = self.input.frame;
        match base {
            Base::Context => (CONTEXT, 0),
            Base::Slots => (frame.base, frame.locals.slots_at as i32),
            Base::Outgoing => (SP, 0),
            Base::Incoming => (frame.base, self.depth as i32),
            Base::Register | Base::Zero | Base::Absent => (operand, 0),
        }
    }

    pub(super) fn access(&mut self, inst: usize, word: u32) {
        let detail = &self.input.details[inst];
        let (Address { base, index, displacement }, transfer) = (detail.address, Transfer(word & Transfer::MASK));
        let (mut base, start) = self.origin_of(base, named(word, N));
        let (offset, trap) = (start + displacement, detail.trap.map(|code| (code, detail.origin)));
        let Some(index) = index else { return self.transfer(transfer, named(word, D), base, offset, trap) };
        let sum = Form::AddExtended.word(true, &[Reg(0), base, named(word, M)], index.operand());
        if offset == 0 && !self.known().sums.contains(&sum) && !self.next_needs_sum(inst) {
            self.note_trap(trap);
            return self.put(transfer.indexed(index) | word & (field(SP, D) | field(SP, M)) | field(base, N));
        }
        base = self.sum(sum);
        self.transfer(transfer, named(word, D), base, offset, trap);
    }

    /// Whether the next instruction has the same base and index, and an offset too.
    fn next_needs_sum(&self, inst: usize) -> bool {
        let (code, [this, next]) = (self.input.code, [inst, inst + 1].map(|inst| &self.input.details[inst]));
        let index = |inst| code.operands(inst).last().map(|operand| operand.vreg);
        next.action == Action::Access
            && next.address.displacement != 0
            && Address { displacement: 0, ..next.address } == Address { displacement: 0, ..this.address }
            && index(inst) == index(inst + 1)
    }

    /// The register that holds the result of an addition, which is written unless its result is still there.
    fn sum(&mut self, addition: u32) -> Reg {
        let known = self.known();
        let found = known.sums.iter().position(|&sum| sum == addition);
        let slot = found.unwrap_or(1 - known.latest);
        known.latest = slot;
        if found.is_none() {
            known.sums[slot] = addition;
            self.put(addition | field(SUMS[slot], D));
            self.wrote(SUMS[slot]);
        }
        SUMS[slot]
    }

    fn note_trap(&mut self, trap: Trap) {
        if let Some((code, origin)) = trap {
            self.site(SiteKind::Trap(code), origin);
        }
    }

    /// An access at any offset. It may use the scratch register, unless that is `data`.
    pub(super) fn transfer(&mut self, transfer: Transfer, data: Reg, mut base: Reg, mut offset: i32, trap: Trap) {
        if transfer.at(data, base, offset).is_none() {
            let (pages, rest) = (i64::from(offset & !0xfff), offset & 0xfff);
            let addition = immediates::arithmetic(pages.abs()).filter(|_| transfer.at(data, base, rest).is_some());
            let Some(addition) = addition else {
                debug_assert!(data != SCRATCH || transfer.loads() || transfer.is_vector());
                self.integer(SCRATCH, i64::from(offset) as u64);
                self.note_trap(trap);
                return self.put(transfer.indexed(Index::PLAIN) | field(data, D) | field(base, N) | field(SCRATCH, M));
            };
            let form = if pages < 0 { Form::SubImm } else { Form::AddImm };
            (base, offset) = (self.sum(form.word(true, &[Reg(0), base], addition)), rest);
        }
        let mut this =
            LastAccess { end: self.scratch.assembly.mark(), transfer, data, base, offset, trap: trap.map(|it| it.0) };
        if let Some(pair) =
            self.state.take().filter(|last| last.end == this.end).and_then(|last| last.paired_with(&this))
        {
            self.scratch.assembly.bytes.truncate(this.end.bytes as usize - 4);
            return self.put(pair);
        }
        self.note_trap(trap);
        self.put(transfer.at(data, base, offset).expect("the offset was made to fit"));
        this.end = self.scratch.assembly.mark();
        self.state = Some(this);
    }
}
