//! The one vocabulary of effects that every pass consults.
//!
//! A trap observes all earlier writes and none of the later ones, and is never lost, even if the instruction's value
//! is unused. Two possible traps with no write between them may change places only if they have the same code.

use crate::handle::named_enum;
use crate::{Function, Op, Value};

named_enum! {
    /// Why a program stopped.
    TrapCode {
        Unreachable = "unreachable",
        MemoryOutOfBounds = "memory_out_of_bounds",
        TableOutOfBounds = "table_out_of_bounds",
        DivisionByZero = "division_by_zero",
        IntegerOverflow = "integer_overflow",
        InvalidConversion = "invalid_conversion",
        NullReference = "null_reference",
        NullFunction = "null_function",
        SignatureMismatch = "signature_mismatch",
        StackOverflow = "stack_overflow",
    }
}

/// A class of memory, numbered by the front door. Accesses to different regions never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region(u8);

impl Region {
    pub const COUNT: u8 = 64;

    /// # Panics
    /// If `number` is not below [`Region::COUNT`].
    pub const fn new(number: u8) -> Self {
        assert!(number < Self::COUNT);
        Self(number)
    }

    pub const fn number(self) -> u8 {
        self.0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegionSet(pub u64);

impl RegionSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self(!0);

    pub const fn of(region: Region) -> Self {
        Self(1 << region.0)
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// What the front door promises about one load or store. Accesses are little-endian and need no alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access(pub(crate) u16);

impl Access {
    const REGION: u16 = 0x3f;
    const CONSTANT: u16 = 0x40;
    const SPECULATABLE: u16 = 0x80;
    const TRAP_SHIFT: u16 = 8;

    /// An access that cannot fault where it stands. It may depend on an earlier check, so it is not moved above one.
    pub const fn new(region: Region) -> Self {
        Self(region.0 as u16)
    }

    /// The address may be unmapped, which traps with `code`.
    pub const fn trapping(self, code: TrapCode) -> Self {
        Self(self.0 & 0xff | (code as u16 + 1) << Self::TRAP_SHIFT)
    }

    pub const fn without_trap(self) -> Self {
        Self(self.0 & 0xff)
    }

    /// The memory does not change while the function runs.
    pub const fn constant(self) -> Self {
        Self(self.0 | Self::CONSTANT)
    }

    /// The load is safe wherever its address is defined.
    pub const fn speculatable(self) -> Self {
        Self(self.0 | Self::SPECULATABLE)
    }

    #[inline]
    pub const fn region(self) -> Region {
        Region((self.0 & Self::REGION) as u8)
    }

    #[inline]
    pub fn trap(self) -> Option<TrapCode> {
        TrapCode::ALL.get(usize::from(self.0 >> Self::TRAP_SHIFT).wrapping_sub(1)).copied()
    }

    #[inline]
    pub const fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    #[inline]
    pub const fn is_speculatable(self) -> bool {
        self.0 & Self::SPECULATABLE != 0
    }
}

/// What an instruction does besides yielding its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub reads: RegionSet,
    pub writes: RegionSet,
    pub may_trap: bool,
    /// It must not run on a path, or at an earlier point, where it did not run before.
    pub guarded: bool,
}

impl Effects {
    /// Whether it must run even if its value is unused.
    #[inline]
    pub fn is_observable(self) -> bool {
        self.may_trap || !self.writes.is_empty()
    }

    /// Whether it may run where it would not have. Its `reads` still limit how far it moves.
    #[inline]
    pub fn is_speculatable(self) -> bool {
        !self.is_observable() && !self.guarded
    }
}

impl Function {
    #[inline]
    pub fn effects(&self, value: Value) -> Effects {
        let inst = &self[value];
        let op = inst.op;
        let none = Effects::default();
        if op.is_pure() {
            none
        } else if op.is_load() {
            let access = inst.access();
            let reads = if access.is_constant() { RegionSet::EMPTY } else { RegionSet::of(access.region()) };
            Effects { reads, may_trap: access.trap().is_some(), guarded: !access.is_speculatable(), ..none }
        } else if op.is_store() {
            let access = inst.access();
            Effects { writes: RegionSet::of(access.region()), may_trap: access.trap().is_some(), guarded: true, ..none }
        } else if op.is_call() {
            Effects { reads: RegionSet::ALL, writes: self.call_site(value).writes, may_trap: true, guarded: true }
        } else {
            let divisor_is = |safe: fn(i64) -> bool| self.int_constant(inst.arg(1)).is_some_and(safe);
            match op {
                Op::DivU | Op::RemU | Op::RemS if divisor_is(|divisor| divisor != 0) => none,
                Op::DivS if divisor_is(|divisor| divisor != 0 && divisor != -1) => none,
                _ if op.is_atomic() => Effects { reads: RegionSet::ALL, writes: RegionSet::ALL, guarded: true, ..none },
                // Like a trap, it shows where the program has got to.
                Op::Reveal => Effects { may_trap: true, guarded: true, ..none },
                Op::Return => Effects { reads: RegionSet::ALL, guarded: true, ..none },
                _ => Effects { may_trap: op.can_trap(), guarded: true, ..none },
            }
        }
    }
}
