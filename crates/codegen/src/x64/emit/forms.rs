//! Instructions other than terminators, now that their operands have places.

use super::{Emitter, Flags};
use crate::frame::Base;
use crate::machine::{Operand, Reg};
use crate::pipeline::Common;
use crate::x64::abi::{CONTEXT, RDX, RSP, is_xmm};
use crate::x64::encode::{Instruction, Rm};
use crate::x64::forms::{Form, Shape, is};
use crate::x64::inst::{Action, Cond, Detail};
use crate::{Cpu, SiteKind};

impl Emitter<'_> {
    #[inline]
    fn copy(&mut self, to: Reg, from: &Operand) {
        if from.reg != to {
            self.load(to, self.location(from), self.input.code.vregs[from.vreg].ty);
        }
    }

    /// The last input: an address made of `operands`, or the first of them.
    #[inline]
    fn last_input(&mut self, detail: &Detail, operands: &[Operand]) -> Rm {
        let frame = self.input.frame;
        let (base, offset) = match detail.address.base {
            Base::Absent => return self.rm(self.location(&operands[0])),
            Base::Zero => (Reg::NONE, 0),
            Base::Register => (operands[0].reg, 0),
            Base::Context => (CONTEXT, 0),
            Base::Slots => (frame.base, frame.locals.slots_at),
            Base::Outgoing => (RSP, 0),
            Base::Incoming => (frame.base, self.depth + 8),
        };
        let (index, shift) =
            detail.address.shift.map_or((Reg::NONE, 0), |shift| (operands[operands.len() - 1].reg, shift));
        Rm::Memory { base, index, shift, displacement: detail.address.displacement.wrapping_add(offset as i32) }
    }

    pub(super) fn instruction(&mut self, inst: usize) {
        let (detail, operands) = (&self.input.details[inst], self.input.code.operands(inst));
        self.state.flags_are_live = detail.reads_flags();
        match detail.action {
            Action::Form => self.form(detail, operands),
            Action::TestResult => self.test(detail.wide, &operands[0]),
            Action::Common(Common::Copy) => self.copy(operands[0].reg, &operands[1]),
            Action::Materialize => {
                let reg = operands[0].reg;
                self.put(Instruction { cond: detail.cond, ..Instruction::single(Form::Set, false, Rm::Reg(reg), 0) });
                self.put(Instruction::new(Form::MovzxByte, false, reg, Rm::Reg(reg)));
            }
            Action::VectorSelect => {
                let (result, swaps) = (operands[0].reg, operands[0].reg == operands[2].reg);
                let (kept, moved, keeps) = if swaps { (2, 1, detail.cond) } else { (1, 2, detail.cond.inverse()) };
                let done = self.scratch.assembly.label();
                self.copy(result, &operands[kept]);
                self.scratch.assembly.branch(keeps, done);
                self.copy(result, &operands[moved]);
                self.scratch.assembly.bind(done);
            }
            Action::Divide | Action::GuardedRemainder => self.divide(detail, &operands[2]),
            Action::TrapIf => {
                let stub = self.trap_stub(inst, detail.trap.expect("a trap has a code"));
                self.scratch.assembly.branch(detail.cond, stub);
            }
            Action::Atomic => self.atomic(self.input.func[detail.origin], &operands[1..]),
            Action::ThreadAddress => self.thread_address(operands[0].reg, self.input.func[detail.origin].symbol()),
            Action::StackAllocate => {
                self.copy(operands[0].reg, &operands[1]);
                self.allocate(operands[0].reg);
            }
            Action::Common(_) | Action::Branch | Action::Switch => unreachable!("the caller writes these"),
        }
    }

    fn test(&mut self, wide: bool, operand: &Operand) {
        match self.rm(self.location(operand)) {
            Rm::Reg(reg) if self.flags == Some(Flags::Result(reg, wide)) => {}
            Rm::Reg(reg) => {
                self.put(Instruction::new(Form::Test, wide, reg, Rm::Reg(reg)));
                self.flags = Some(Flags::Result(reg, wide));
            }
            memory => self.put(Instruction::single(Form::CmpImm, wide, memory, 0)),
        }
    }

    fn divide(&mut self, detail: &Detail, divisor: &Operand) {
        let (divisor, done) = (self.rm(self.location(divisor)), self.scratch.assembly.label());
        if detail.form == Form::Div || detail.action == Action::GuardedRemainder {
            self.put(Instruction::new(Form::Xor, false, RDX, Rm::Reg(RDX)));
        }
        if detail.action == Action::GuardedRemainder {
            self.put(Instruction::single(Form::CmpImm, detail.wide, divisor, -1));
            self.scratch.assembly.branch(Cond::EQUAL, done);
        }
        if detail.form == Form::Idiv {
            let sign_extend_rax: &[u8] = if detail.wide { &[0x48, 0x99] } else { &[0x99] };
            self.scratch.assembly.raw(sign_extend_rax);
        }
        self.put_trapping(detail, Instruction::single(detail.form, detail.wide, divisor, 0));
        self.scratch.assembly.bind(done);
    }

    #[inline]
    fn put_trapping(&mut self, detail: &Detail, instruction: Instruction) {
        if let Some(code) = detail.trap {
            self.site(SiteKind::Trap(code), detail.origin);
        }
        self.put(instruction);
    }

    fn form(&mut self, detail: &Detail, operands: &[Operand]) {
        let encoding = detail.form.encoding();
        let three_operands = encoding.is(is::VEX) || encoding.is(is::SSE) && self.input.cpu >= Cpu::X86_64V3;
        let first = operands.first().map_or(Reg::NONE, |operand| operand.reg);
        let mut out = Instruction {
            cond: detail.cond,
            length: detail.length,
            immediate: detail.immediate,
            ..Instruction::new(detail.form, detail.wide, first, Rm::Relative)
        };
        match encoding.shape {
            Shape::Binary if three_operands && operands[1].reg == Reg::NONE => {
                // Selection lets only a form that commutes have its first input at home.
                if operands[2].reg == Reg::NONE {
                    self.copy(first, &operands[2]);
                }
                (out.extra, out.rm) =
                    (operands[2].reg.some().unwrap_or(first), self.last_input(detail, &operands[1..]));
            }
            Shape::Binary if three_operands => {
                (out.extra, out.rm) = (operands[1].reg, self.last_input(detail, &operands[2..]))
            }
            Shape::InPlace if three_operands => {
                (out.reg, out.extra, out.rm) = (Reg::NONE, first, self.last_input(detail, &operands[1..]))
            }
            Shape::Binary | Shape::InPlace if self.add_elsewhere(detail, operands) => return,
            Shape::Binary
                if detail.address.base == Base::Absent && operands[2].reg == first && operands[1].reg != first =>
            {
                // Selection lets only a form that commutes have its result where its second input is.
                (out.cond, out.rm) = (detail.cond.inverse(), self.last_input(detail, &operands[1..]));
            }
            Shape::Binary => {
                self.copy(first, &operands[1]);
                out.rm = self.last_input(detail, &operands[2..]);
            }
            Shape::InPlace => {
                self.copy(first, &operands[1]);
                (out.reg, out.rm) = (Reg::NONE, Rm::Reg(first));
            }
            Shape::Accumulate => {
                self.copy(first, &operands[1]);
                (out.extra, out.rm) = (operands[2].reg, self.last_input(detail, &operands[3..]));
            }
            Shape::Masked => {
                out.immediate = i32::from(operands[1].reg.0 & 15) << 4;
                (out.extra, out.rm) = (operands[2].reg, self.last_input(detail, &operands[3..]));
            }
            Shape::Unary => out.rm = self.last_input(detail, &operands[1..]),
            Shape::LowLane => {
                let source = operands.get(1).map(|operand| operand.reg).filter(|&reg| reg != Reg::NONE && is_xmm(reg));
                out.extra = source.filter(|&source| three_operands || source == first).unwrap_or_else(|| {
                    self.put(Instruction {
                        extra: first,
                        ..Instruction::new(Form::Xorps, false, first, Rm::Reg(first))
                    });
                    first
                });
                out.rm = self.last_input(detail, &operands[1..]);
            }
            Shape::Extract => (out.reg, out.rm) = (operands[1].reg, Rm::Reg(first)),
            Shape::Pair => out.rm = self.last_input(detail, &operands[1..]),
            Shape::Single => {
                // A full multiplication's first operands are implicit.
                let skipped = if detail.address.base == Base::Absent { operands.len() - 1 } else { 0 };
                (out.reg, out.rm) = (Reg::NONE, self.last_input(detail, &operands[skipped..]));
            }
        }
        if detail.length == 2 && detail.form.compares_lanes() {
            // The outcome is in a mask register, which no value lives in.
            const MASK: Reg = Reg(1);
            self.put_trapping(detail, Instruction { reg: MASK, ..out });
            self.put(Instruction { length: 2, ..Instruction::new(Form::Pmovm2d, detail.wide, first, Rm::Reg(MASK)) });
            return;
        }
        let only_compares = matches!(detail.form, Form::Cmp | Form::CmpImm | Form::Ucomiss | Form::Ucomisd)
            && matches!(out.rm, Rm::Reg(_));
        if only_compares && self.flags == Some(Flags::Comparison(out)) {
            return;
        }
        self.put_trapping(detail, out);
        if only_compares {
            self.flags = Some(Flags::Comparison(out));
        } else if encoding.is(is::TESTING) {
            self.flags = Some(Flags::Result(first, detail.wide));
        }
    }

    /// Uses `lea` for a sum or small shift whose result is in none of its inputs' registers, if it is one.
    #[inline]
    fn add_elsewhere(&mut self, detail: &Detail, operands: &[Operand]) -> bool {
        let (result, source) = (operands[0].reg, operands[1].reg);
        if source == result || source == Reg::NONE || detail.address.base != Base::Absent {
            return false;
        }
        let (base, index, shift, displacement) = match (detail.form, detail.immediate) {
            (Form::Add, _) if operands[2].reg != Reg::NONE && operands[2].reg != result => {
                (source, operands[2].reg, 0, 0)
            }
            (Form::AddImm, added) => (source, Reg::NONE, 0, added),
            (Form::SubImm, taken) if taken != i32::MIN => (source, Reg::NONE, 0, -taken),
            (Form::ShlImm, 1) => (source, source, 0, 0),
            _ => return false,
        };
        self.put(Instruction::new(Form::Lea, detail.wide, result, Rm::Memory { base, index, shift, displacement }));
        true
    }
}
