//! The x86-64 part of a machine instruction.
//!
//! Operands come in the order: result, register inputs, then an address's base and index. An i32 in a register or a
//! slot always has its upper half zero, so it serves as an i64 or an index as it is.

use aloop_ir::{TrapCode, Type, Value};

use super::forms::Form;
use crate::frame::Base;
use crate::pipeline::Common;

/// What [`Detail::length`] is for a type.
#[inline]
pub fn length_of(ty: Type) -> u8 {
    (ty.bytes() / 32) as u8
}

/// A test of the flags, numbered as in the opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl Cond {
    pub const BELOW: Self = Self(2);
    pub const ABOVE_OR_EQUAL: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const SIGN: Self = Self(8);
    pub const NOT_SIGN: Self = Self(9);
    pub const UNORDERED: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER_OR_EQUAL: Self = Self(13);
    pub const LESS_OR_EQUAL: Self = Self(14);
    pub const GREATER: Self = Self(15);
    /// Equal and ordered. It and its inverse take two jumps, and only branches have them.
    pub const FLOAT_EQUAL: Self = Self(16);
    pub const FLOAT_NOT_EQUAL: Self = Self(17);

    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The same test once the operands of the comparison have changed places.
    pub fn swapped(self) -> Self {
        match self {
            Self::BELOW | Self::ABOVE_OR_EQUAL | Self::BELOW_OR_EQUAL | Self::ABOVE => Self(9 - self.0),
            Self::LESS | Self::GREATER_OR_EQUAL | Self::LESS_OR_EQUAL | Self::GREATER => Self(27 - self.0),
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    /// The shift of the index operand, if there is one.
    pub shift: Option<u8>,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The form, with whatever move its shape needs.
    Form,
    /// `test a, a` for a reader of only the zero and sign flags.
    TestResult,
    /// The condition as 0 or 1.
    Materialize,
    /// A conditional move between vector registers, by a branch.
    VectorSelect,
    /// Extends `rax` into `rdx` and divides.
    Divide,
    /// As `Divide`, but a divisor of -1 leaves zero in `rdx`.
    GuardedRemainder,
    /// The atomic operation that is its origin. It leaves the old value in `rax`, and may use `rdx`.
    Atomic,
    StackAllocate,
    ThreadAddress,
    TrapIf,
    Branch,
    Switch,
    Common(Common),
}

#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub action: Action,
    pub form: Form,
    pub wide: bool,
    /// Its vectors have `16 << length` bytes.
    pub length: u8,
    pub cond: Cond,
    pub trap: Option<TrapCode>,
    pub address: Address,
    pub immediate: i32,
    /// The IR instruction that gives its position, and a call's or a switch's tables.
    pub origin: Value,
}

impl Detail {
    #[inline]
    pub fn new(action: Action, origin: Value) -> Self {
        let address = Address { base: Base::Absent, shift: None, displacement: 0 };
        let (form, cond) = (Form::Mov, Cond(0));
        Self { action, form, wide: false, length: 0, cond, trap: None, address, immediate: 0, origin }
    }

    #[inline]
    pub fn reads_flags(&self) -> bool {
        matches!(self.action, Action::Materialize | Action::VectorSelect | Action::TrapIf | Action::Branch)
            || self.form == Form::Cmov
    }
}
