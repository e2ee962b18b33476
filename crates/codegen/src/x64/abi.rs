//! Registers and calling conventions, as data.

use aloop_ir::{Convention, Signature, Type};

use crate::machine::{Reg, RegSet, Registers, class};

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
/// Holds the context to which a call switches.
pub const NEXT_CONTEXT: Reg = RAX;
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
const CALLEE_SAVED: RegSet = RegSet::of(&[RBX, ANCHOR, Reg(12), Reg(13), Reg(14)]);

/// Indices into [`Registers::clobber_sets`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clobbers {
    Nothing,
    RaxAndRdx,
    CallerSaved,
    /// A throw restores no register.
    Everything,
}

pub static REGISTERS: Registers = Registers {
    allocatable: [GENERAL, VECTOR],
    callee_saved: CALLEE_SAVED,
    clobber_sets: &[
        RegSet::EMPTY,
        RegSet::of(&[RAX, RDX]),
        RegSet((GENERAL.0 | VECTOR.0) & !CALLEE_SAVED.0),
        RegSet(GENERAL.0 | VECTOR.0),
    ],
};

pub static ANCHORED_REGISTERS: Registers =
    Registers { allocatable: [RegSet(GENERAL.0 & !RegSet::of(&[ANCHOR]).0), VECTOR], ..REGISTERS };

/// Holds the address of an indirect call.
pub fn callee_register(convention: Convention) -> Reg {
    if convention == Convention::System { RAX } else { R11 }
}

struct Rules {
    /// By register class.
    arguments: [&'static [Reg]; 2],
    results: [&'static [Reg]; 2],
    /// Which lets a tail call have more stack arguments than its caller.
    callee_pops: bool,
}

const XMM_ARGUMENTS: &[Reg] = &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)];

fn rules(convention: Convention) -> &'static Rules {
    match convention {
        Convention::Internal => &Rules {
            arguments: [&[RDI, RSI, RDX, RCX, R8, R9, R10], XMM_ARGUMENTS],
            results: [&[RAX, RDX, RCX, RSI, RDI, R8, R9, R10], XMM_ARGUMENTS],
            callee_pops: true,
        },
        Convention::C => &Rules {
            arguments: [&[RDI, RSI, RDX, RCX, R8, R9], XMM_ARGUMENTS],
            results: [&[RAX, RDX], XMM_ARGUMENTS],
            callee_pops: false,
        },
        Convention::CExtra => &Rules {
            arguments: [&[RAX, RDI, RSI, RDX, RCX, R8, R9], XMM_ARGUMENTS],
            results: [&[RAX, RDX], XMM_ARGUMENTS],
            callee_pops: false,
        },
        Convention::System => &Rules {
            arguments: [&[RDI, RSI, RDX, R10, R8, R9], XMM_ARGUMENTS],
            results: [&[RAX], XMM_ARGUMENTS],
            callee_pops: false,
        },
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    Register(Reg),
    /// The distance above the stack pointer before the call. Results lie above the arguments.
    Stack(u32),
}

/// Gives out the places of a signature's arguments or results, in order.
pub struct Places {
    registers: [&'static [Reg]; 2],
    stack: u32,
}

impl Places {
    pub fn of_arguments(signature: &Signature) -> Self {
        Self { registers: rules(signature.convention).arguments, stack: 0 }
    }

    pub fn of_results(signature: &Signature) -> Self {
        Self { registers: rules(signature.convention).results, stack: argument_bytes(signature) }
    }

    pub fn next(&mut self, ty: Type) -> Passed {
        self.registers[class(ty)].split_off_first().map(|&reg| Passed::Register(reg)).unwrap_or_else(|| {
            let size = ty.bytes().max(8);
            self.stack = self.stack.next_multiple_of(size) + size;
            Passed::Stack(self.stack - size)
        })
    }

    fn end_after(mut self, types: &[Type]) -> u32 {
        if types.len() > self.registers[0].len() {
            types.iter().for_each(|&ty| _ = self.next(ty));
        }
        self.stack.next_multiple_of(16)
    }
}

pub fn argument_bytes(signature: &Signature) -> u32 {
    Places::of_arguments(signature).end_after(&signature.params)
}

/// The stack that a caller must have ready for arguments and results.
pub fn call_bytes(signature: &Signature) -> u32 {
    Places::of_results(signature).end_after(&signature.results)
}

pub fn popped_bytes(signature: &Signature) -> u32 {
    if rules(signature.convention).callee_pops { argument_bytes(signature) } else { 0 }
}
