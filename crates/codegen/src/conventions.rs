//! Calling conventions, as data that each target fills in.

use aloop_ir::{Convention, Signature, Type};

use crate::machine::{Reg, Registers, class};

#[derive(Debug)]
pub(crate) struct Conventions {
    /// For a frame of fixed size, and for one that needs an anchor.
    pub registers: [Registers; 2],
    /// Holds the context to which a call switches.
    pub next_context: Reg,
    pub internal: Passing,
    pub c: Passing,
    pub c_extra: Passing,
    pub system: Passing,
}

#[derive(Debug)]
pub(crate) struct Passing {
    /// By register class.
    pub arguments: [&'static [Reg]; 2],
    pub results: [&'static [Reg]; 2],
    /// Holds the address of an indirect call.
    pub callee: Reg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passed {
    Register(Reg),
    /// The distance above the stack pointer before the call. Results lie above the arguments.
    Stack(u32),
}

impl Conventions {
    #[inline]
    pub fn of(&self, convention: Convention) -> &Passing {
        match convention {
            Convention::Internal => &self.internal,
            Convention::C => &self.c,
            Convention::CExtra => &self.c_extra,
            Convention::System => &self.system,
        }
    }

    #[inline]
    pub fn arguments(&self, signature: &Signature) -> Places {
        Places { registers: self.of(signature.convention).arguments, stack: 0 }
    }

    #[inline]
    pub fn results(&self, signature: &Signature) -> Places {
        Places { registers: self.of(signature.convention).results, stack: self.argument_bytes(signature) }
    }

    #[inline]
    fn argument_bytes(&self, signature: &Signature) -> u32 {
        self.arguments(signature).end_after(&signature.params)
    }

    /// The stack that a caller must have ready for arguments and results.
    #[inline]
    pub fn call_bytes(&self, signature: &Signature) -> u32 {
        self.results(signature).end_after(&signature.results)
    }

    /// An internal function removes its own stack arguments, which lets a tail call have more than its caller.
    #[inline]
    pub fn popped_bytes(&self, signature: &Signature) -> u32 {
        if signature.convention == Convention::Internal { self.argument_bytes(signature) } else { 0 }
    }
}

/// Gives out the places of a signature's arguments or results, in order.
pub(crate) struct Places {
    registers: [&'static [Reg]; 2],
    stack: u32,
}

impl Places {
    #[inline]
    pub fn next(&mut self, ty: Type) -> Passed {
        self.registers[class(ty)].split_off_first().map(|&reg| Passed::Register(reg)).unwrap_or_else(|| {
            let size = ty.bytes().max(8);
            self.stack = self.stack.next_multiple_of(size) + size;
            Passed::Stack(self.stack - size)
        })
    }

    #[inline]
    fn end_after(mut self, types: &[Type]) -> u32 {
        if types.len() > self.registers[0].len().min(self.registers[1].len()) {
            types.iter().for_each(|&ty| _ = self.next(ty));
        }
        self.stack.next_multiple_of(16)
    }
}
