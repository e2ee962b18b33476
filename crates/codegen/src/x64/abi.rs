//! Registers and calling conventions, as data.

use crate::conventions::{Conventions, Passing};
use crate::machine::{Reg, RegSet, Registers};

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
/// In a function that allocates on its stack, it stays where the stack pointer was after the prologue.
pub const ANCHOR: Reg = Reg(5);
const RSI: Reg = Reg(6);
const RDI: Reg = Reg(7);
const R8: Reg = Reg(8);
const R9: Reg = Reg(9);
const R10: Reg = Reg(10);
const R11: Reg = Reg(11);
pub const CONTEXT: Reg = Reg(15);

pub const fn xmm(number: u8) -> Reg {
    Reg(16 + number)
}

pub fn is_xmm(reg: Reg) -> bool {
    reg >= xmm(0)
}

/// Never allocated, so that moves between slots need no other register.
pub const SCRATCH: Reg = xmm(15);

const GENERAL: RegSet = RegSet(0xffff & !RegSet::of(&[RSP, CONTEXT]).0);
const VECTOR: RegSet = RegSet(0x7fff << 16);
const UPPER_VECTOR: RegSet = RegSet(0xffff << 32);
pub const CALLEE_SAVED: RegSet = RegSet::of(&[RBX, ANCHOR, Reg(12), Reg(13), Reg(14)]);

pub const CLOBBERS_RAX_AND_RDX: u8 = 3;

const REGISTERS: Registers = Registers {
    allocatable: [GENERAL, VECTOR],
    widest_only: UPPER_VECTOR,
    callee_saved: CALLEE_SAVED,
    preserved_bytes: 8,
    clobber_sets: &[
        RegSet::EMPTY,
        RegSet((GENERAL.0 | VECTOR.0 | UPPER_VECTOR.0) & !CALLEE_SAVED.0),
        RegSet(GENERAL.0 | VECTOR.0 | UPPER_VECTOR.0),
        RegSet::of(&[RAX, RDX]),
    ],
};

const fn passing(arguments: &'static [Reg], results: &'static [Reg], callee: Reg) -> Passing {
    const VECTORS: &[Reg] = &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)];
    Passing { arguments: [arguments, VECTORS], results: [results, VECTORS], callee }
}

pub static CONVENTIONS: Conventions = Conventions {
    registers: [
        REGISTERS,
        Registers { allocatable: [RegSet(GENERAL.0 & !RegSet::of(&[ANCHOR]).0), VECTOR], ..REGISTERS },
    ],
    next_context: RAX,
    internal: passing(&[RDI, RSI, RDX, RCX, R8, R9, R10], &[RAX, RDX, RCX, RSI, RDI, R8, R9, R10], R11),
    c: passing(&[RDI, RSI, RDX, RCX, R8, R9], &[RAX, RDX], R11),
    c_extra: passing(&[RAX, RDI, RSI, RDX, RCX, R8, R9], &[RAX, RDX], R11),
    system: passing(&[RDI, RSI, RDX, R10, R8, R9], &[RAX], RAX),
};
