//! Atomic operations and thread-local addresses.

use aloop_ir::{Inst, Lane, Op, Symbol};

use super::Emitter;
use super::moves::ADRP;
use crate::arm64::abi::{SCRATCH, SUMS};
use crate::arm64::forms::{A, D, Form, M, N};
use crate::arm64::inst::{Branch, Cond, Transfer, field, named};
use crate::arm64::platform::{TLSIE_ADR_GOTTPREL_PAGE21, TLSIE_LD64_GOTTPREL_LO12_NC};
use crate::machine::Reg;

const LOAD_ACQUIRE: u32 = 0x08df_fc00;
const STORE_RELEASE: u32 = 0x089f_fc00;
const LOAD_EXCLUSIVE: u32 = 0x085f_fc00;
const STORE_EXCLUSIVE: u32 = 0x0800_fc00;
const BARRIER: u32 = 0xd503_3bbf;
const READ_THREAD_POINTER: u32 = 0xd53b_d040;

impl Emitter<'_> {
    /// The word names the result, the address, and the other operands. Each load acquires and each store releases,
    /// which is sequentially consistent.
    pub(super) fn atomic(&mut self, inst: Inst, word: u32) {
        let [old, address, operand, replacement] = [D, N, M, A].map(|at| named(word, at));
        let (size, wide) = (inst.lane() as u32, inst.lane() == Lane::I64);
        let access = |bits: u32, data| bits | size << 30 | field(address, N) | field(data, D);
        match inst.op {
            Op::Fence => return self.put(BARRIER),
            Op::AtomicLoad => return self.put(access(LOAD_ACQUIRE, old)),
            Op::AtomicStore => return self.put(access(STORE_RELEASE, operand)),
            _ => self.flags = None,
        }
        let (again, done, failed) = (self.scratch.assembly.label(), self.scratch.assembly.label(), SUMS[0]);
        self.scratch.assembly.bind(again);
        self.put(access(LOAD_EXCLUSIVE, old));
        let mut combine = |form: Form| {
            self.put(form.word(wide, &[SCRATCH, old, operand], 0));
            SCRATCH
        };
        let new = match inst.op {
            Op::AtomicAdd => combine(Form::Add),
            Op::AtomicAnd => combine(Form::And),
            Op::AtomicOr => combine(Form::Orr),
            Op::AtomicXor => combine(Form::Eor),
            Op::AtomicSwap => operand,
            _ => {
                // The unsigned extensions are numbered as the lanes are.
                self.put(Form::CmpExtended.word(wide, &[old, operand], size << 3));
                self.scratch.assembly.branch(Branch::on(Cond::NOT_EQUAL), done);
                replacement
            }
        };
        self.put(access(STORE_EXCLUSIVE, new) | field(failed, M));
        self.scratch.assembly.branch(Branch::if_not_zero(false).of(failed), again);
        self.scratch.assembly.bind(done);
    }

    /// Linkers know the first two instructions, and replace them with a constant in an executable.
    pub(super) fn thread_address(&mut self, result: Reg, symbol: Symbol) {
        self.put(ADRP | field(result, D));
        self.relocate(symbol, TLSIE_ADR_GOTTPREL_PAGE21, 0);
        self.put(Transfer::load(8, false).at(result, result, 0).expect("it has no offset"));
        self.relocate(symbol, TLSIE_LD64_GOTTPREL_LO12_NC, 0);
        self.put(READ_THREAD_POINTER | field(SCRATCH, D));
        self.put(Form::Add.word(true, &[result, result, SCRATCH], 0));
    }
}
