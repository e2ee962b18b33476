//! The arm64 part of a machine instruction: its word, with gaps for the registers.
//!
//! An i32 in a register or a slot always has its upper half zero, so it serves as an i64 or an index as it is.

use aloop_ir::{Op, TrapCode, Type, Value};

use super::abi::is_vector;
use super::forms::{A, D, Form, N, WIDE};
use crate::frame::Base;
use crate::machine::{Reg, class};
use crate::pipeline::Common;

/// A register's number in the field that starts at a bit.
#[inline]
pub fn field(reg: Reg, at: u8) -> u32 {
    u32::from(reg.0 & 31) << at
}

/// The general register that a field names.
#[inline]
pub fn named(word: u32, at: u8) -> Reg {
    Reg((word >> at & 31) as u8)
}

impl Form {
    /// The whole instruction. The registers are its result, if it has one, and then its inputs.
    #[inline]
    pub fn word(self, wide: bool, regs: &[Reg], immediate: u32) -> u32 {
        let encoding = self.encoding();
        let fields = regs.iter().rev().zip(encoding.inputs.iter().rev().chain([&D]));
        fields.fold(self.blank(wide, immediate), |word, (&reg, &at)| word | field(reg, at))
    }

    /// The instruction without its registers.
    #[inline]
    pub fn blank(self, wide: bool, immediate: u32) -> u32 {
        let encoding = self.encoding();
        encoding.bits | if wide { encoding.wide_bits } else { 0 } | immediate << encoding.immediate.unwrap_or(0)
    }
}

/// A test of the flags, numbered as in the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl Cond {
    pub const EQUAL: Self = Self(0);
    pub const NOT_EQUAL: Self = Self(1);
    pub const HIGHER_OR_SAME: Self = Self(2);
    pub const LOWER: Self = Self(3);
    /// After floats: less, and ordered.
    pub const MINUS: Self = Self(4);
    /// After floats: unordered.
    pub const OVERFLOW: Self = Self(6);
    pub const HIGHER: Self = Self(8);
    /// After floats: less or equal, and ordered.
    pub const LOWER_OR_SAME: Self = Self(9);
    pub const GREATER_OR_EQUAL: Self = Self(10);
    pub const LESS: Self = Self(11);
    pub const GREATER: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(13);

    /// What holds after comparing the operands of an operation, if it is a comparison of scalars.
    pub fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Eq | Op::FEq => Self::EQUAL,
            Op::Ne | Op::FNe => Self::NOT_EQUAL,
            Op::LtS => Self::LESS,
            Op::LtU => Self::LOWER,
            Op::LeS => Self::LESS_OR_EQUAL,
            Op::LeU | Op::FLe => Self::LOWER_OR_SAME,
            Op::FLt => Self::MINUS,
            _ => return None,
        })
    }

    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The same test once two integers have changed places.
    pub fn swapped(self) -> Self {
        match self {
            Self::HIGHER_OR_SAME | Self::LOWER | Self::HIGHER | Self::LOWER_OR_SAME => Self(11 - self.0),
            Self::GREATER_OR_EQUAL | Self::LESS | Self::GREATER | Self::LESS_OR_EQUAL => Self(23 - self.0),
            _ => self,
        }
    }

    /// Flags for which it holds.
    pub fn example(self) -> u32 {
        const NEGATIVE: u32 = 8;
        const ZERO: u32 = 4;
        const CARRY: u32 = 2;
        [ZERO, 0, CARRY, 0, NEGATIVE, 0, 1, 0, CARRY, 0, 0, NEGATIVE, 0, ZERO][usize::from(self.0)]
    }
}

/// A conditional branch, without its distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch(pub u32);

impl Branch {
    const ON_FLAGS: u32 = 1 << 30;
    const ON_BIT: u32 = 1 << 25;

    pub fn on(cond: Cond) -> Self {
        Self(0x5400_0000 | u32::from(cond.0))
    }

    pub fn if_not_zero(wide: bool) -> Self {
        Self(0x3500_0000 | if wide { WIDE } else { 0 })
    }

    pub fn if_bit(bit: u32) -> Self {
        Self(0x3700_0000 | (bit >> 5) << 31 | (bit & 31) << 19)
    }

    pub fn of(self, reg: Reg) -> Self {
        Self(self.0 | field(reg, D))
    }

    pub fn reads_flags(self) -> bool {
        self.0 & Self::ON_FLAGS != 0
    }

    pub fn inverse(self) -> Self {
        Self(self.0 ^ if self.reads_flags() { 1 } else { 1 << 24 })
    }

    /// The instruction, if it reaches so many bytes.
    pub fn to(self, distance: i32) -> Option<u32> {
        let bits = if self.0 & Self::ON_BIT != 0 { 14 } else { 19 };
        let words = distance >> 2;
        (-1 << (bits - 1)..1 << (bits - 1)).contains(&words).then_some(self.0 | (words as u32 & ((1 << bits) - 1)) << 5)
    }
}

/// A load or a store, without its registers or its way of addressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer(pub u32);

/// How a base register and an offset make an address, as the bits for one register and for a pair.
#[derive(Clone, Copy, Debug)]
pub struct Indexing(u32, u32);

impl Indexing {
    pub const OFFSET: Self = Self(0, 2 << 23);
    /// The sum is the address, and replaces the base.
    pub const BEFORE: Self = Self(3 << 10, 3 << 23);
    /// The base is the address, and the sum then replaces it.
    pub const AFTER: Self = Self(1 << 10, 1 << 23);
}

impl Transfer {
    pub const MASK: u32 = 0xfcc0_0000;
    const VECTOR: u32 = 1 << 26;
    const LOAD: u32 = 1 << 22;
    /// Sign extension for a general register, and all 16 bytes for a vector.
    const SPECIAL: u32 = 1 << 23;

    pub fn store(bytes: u32, is_vector: bool) -> Self {
        let size = if bytes == 16 { Self::SPECIAL } else { bytes.ilog2() << 30 };
        Self(0x3800_0000 | size | if is_vector { Self::VECTOR } else { 0 })
    }

    pub fn load(bytes: u32, is_vector: bool) -> Self {
        Self(Self::store(bytes, is_vector).0 | Self::LOAD)
    }

    pub fn of_load(op: Op, ty: Type) -> Self {
        let bytes = op.narrow_bytes().unwrap_or(ty.bytes());
        match op {
            Op::Load8S | Op::Load16S | Op::Load32S if ty == Type::I64 => {
                Self(Self::store(bytes, false).0 | Self::SPECIAL)
            }
            Op::Load8S | Op::Load16S => Self(Self::load(bytes, false).0 | Self::SPECIAL),
            _ => Self::load(bytes, class(ty) == 1),
        }
    }

    /// For all that a call preserves of a register.
    pub fn of_register(reg: Reg, loads: bool) -> Self {
        if loads { Self::load(8, is_vector(reg)) } else { Self::store(8, is_vector(reg)) }
    }

    pub fn is_vector(self) -> bool {
        self.0 & Self::VECTOR != 0
    }

    pub fn loads(self) -> bool {
        self.0 & Self::LOAD != 0 || self.0 & Self::SPECIAL != 0 && !self.is_vector()
    }

    /// The logarithm of its bytes.
    pub fn scale(self) -> u32 {
        if self.is_vector() && self.0 & Self::SPECIAL != 0 { 4 } else { self.0 >> 30 }
    }

    /// The instruction, if the offset fits.
    #[inline]
    pub fn at(self, data: Reg, base: Reg, offset: i32) -> Option<u32> {
        let steps = (offset as u32).rotate_right(self.scale());
        if steps < 0x1000 {
            return Some(self.0 | 1 << 24 | steps << 10 | field(base, N) | field(data, D));
        }
        self.near(Indexing::OFFSET, data, base, offset)
    }

    pub fn near(self, indexing: Indexing, data: Reg, base: Reg, offset: i32) -> Option<u32> {
        let word = self.0 | indexing.0 | (offset as u32 & 0x1ff) << 12 | field(base, N) | field(data, D);
        (-256..256).contains(&offset).then_some(word)
    }

    /// The instruction for two registers at neighbouring addresses, if there is one.
    pub fn pair(self, indexing: Indexing, data: [Reg; 2], base: Reg, offset: i32) -> Option<u32> {
        let kind = match (self.scale(), self.is_vector()) {
            (scale @ 2..=4, true) => scale - 2,
            (2, false) => u32::from(self.0 & Self::SPECIAL != 0),
            (3, false) => 2,
            _ => return None,
        };
        let steps = offset >> self.scale();
        let head = 0x2800_0000 | kind << 30 | self.0 & Self::VECTOR | indexing.1 | u32::from(self.loads()) << 22;
        let word = head | (steps as u32 & 0x7f) << 15 | field(data[1], A) | field(base, N) | field(data[0], D);
        ((-64..64).contains(&steps) && steps << self.scale() == offset).then_some(word)
    }

    /// The instruction, without its registers, for a base and an index.
    pub fn indexed(self, index: Index) -> u32 {
        self.0 | 1 << 21 | (index.extension as u32) << 13 | u32::from(index.shift != 0) << 12 | 2 << 10
    }
}

/// What an instruction makes of a register before it adds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Byte,
    Half,
    Word,
    Whole,
    SignedByte,
    SignedHalf,
    SignedWord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index {
    pub extension: Extension,
    /// At most 4.
    pub shift: u8,
}

impl Index {
    pub const PLAIN: Self = Self { extension: Extension::Whole, shift: 0 };

    /// As the immediate of an extended form.
    pub fn operand(self) -> u32 {
        (self.extension as u32) << 3 | u32::from(self.shift)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: Option<Index>,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Compute,
    /// Sets the flags from registers alone.
    Compare,
    /// Sets them from the flags before, too.
    CompareAgain,
    /// The word is a [`Transfer`], and its fields name the data, the base and the index.
    Access,
    /// Makes its address.
    Locate,
    /// The atomic operation that is its origin.
    Atomic,
    StackAllocate,
    ThreadAddress,
    /// The word is a [`Branch`], for these two.
    TrapIf,
    Branch,
    /// The word is 1 if the index cannot pass the table.
    Switch,
    Common(Common),
}

#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub action: Action,
    pub word: u32,
    /// The field of each operand.
    pub fields: [u8; 4],
    pub trap: Option<TrapCode>,
    pub address: Address,
    /// The IR instruction that gives its position, and a call's or a switch's tables.
    pub origin: Value,
}

impl Detail {
    #[inline]
    pub fn new(action: Action, word: u32, origin: Value) -> Self {
        let address = Address { base: Base::Absent, index: None, displacement: 0 };
        Self { action, word, fields: [0; 4], trap: None, address, origin }
    }
}
