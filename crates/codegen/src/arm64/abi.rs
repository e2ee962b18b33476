//! Registers and calling conventions, as data.

use crate::conventions::{Conventions, Passing};
use crate::machine::{Reg, RegSet, Registers};

/// Never allocated. It holds nothing from one machine instruction or move to the next.
pub const SCRATCH: Reg = Reg(16);
/// Never allocated. They hold the last sums that addresses needed, for the next accesses to use again.
pub const SUMS: [Reg; 2] = [Reg(17), Reg(18)];
pub const CONTEXT: Reg = Reg(28);
/// In a function that allocates on its stack, it stays where the stack pointer was after the prologue.
pub const ANCHOR: Reg = Reg(29);
pub const LINK: Reg = Reg(30);
/// The instruction decides which of these two its number means.
pub const SP: Reg = Reg(31);
pub const ZERO: Reg = Reg(31);
pub const VECTOR_SCRATCH: Reg = vector(31);

const fn vector(number: u8) -> Reg {
    Reg(32 + number)
}

pub fn is_vector(reg: Reg) -> bool {
    reg >= vector(0)
}

const fn span(first: Reg, last: Reg) -> u64 {
    u64::MAX << first.0 & u64::MAX >> (63 - last.0)
}

const fn run<const N: usize>(first: Reg) -> [Reg; N] {
    let (mut regs, mut index) = ([first; N], 0);
    while index < N {
        regs[index].0 += index as u8;
        index += 1;
    }
    regs
}

const SAVED_GENERAL: u64 = span(Reg(19), Reg(27)) | 1 << ANCHOR.0;
const GENERAL: RegSet = RegSet(span(Reg(0), Reg(15)) | SAVED_GENERAL);
const VECTOR: RegSet = RegSet(span(vector(0), vector(30)));
pub const CALLEE_SAVED: RegSet = RegSet(SAVED_GENERAL | span(vector(8), vector(15)));

const REGISTERS: Registers = Registers {
    allocatable: [GENERAL, VECTOR],
    widest_only: RegSet::EMPTY,
    callee_saved: CALLEE_SAVED,
    preserved_bytes: 8,
    clobber_sets: &[RegSet::EMPTY, RegSet((GENERAL.0 | VECTOR.0) & !CALLEE_SAVED.0), RegSet(GENERAL.0 | VECTOR.0)],
};

const fn passing(arguments: &'static [Reg], results: &'static [Reg], callee: Reg) -> Passing {
    const VECTORS: &[Reg] = &run::<8>(vector(0));
    Passing { arguments: [arguments, VECTORS], results: [results, VECTORS], callee }
}

const TWELVE: &[Reg] = &run::<12>(Reg(0));
const EIGHT: &[Reg] = &run::<8>(Reg(0));
const TWO: &[Reg] = &run::<2>(Reg(0));

pub static CONVENTIONS: Conventions = Conventions {
    registers: [
        REGISTERS,
        Registers { allocatable: [RegSet(GENERAL.0 & !RegSet::of(&[ANCHOR]).0), VECTOR], ..REGISTERS },
    ],
    next_context: Reg(14),
    internal: passing(TWELVE, TWELVE, Reg(15)),
    c: passing(EIGHT, TWO, Reg(15)),
    c_extra: passing(&[Reg(8), Reg(0), Reg(1), Reg(2), Reg(3), Reg(4), Reg(5), Reg(6), Reg(7)], TWO, Reg(15)),
    system: passing(&run::<6>(Reg(0)), &[Reg(0)], Reg(8)),
};
