//! Machine instructions as the target-independent phases see them: operands with roles, and nothing else.
//!
//! The code is still in SSA form. Each target keeps what its instructions mean in an array of its own, in step with
//! [`Code::insts`]. Moves that the allocator adds never change the flags between an instruction that sets them and
//! one that reads them, so flags need no register class: selection recomputes them next to each reader.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

use aloop_ir::{Table, Type, Value, handle};

/// A machine register, numbered by the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(pub u8);

impl Reg {
    pub const COUNT: usize = 64;
    pub const NONE: Self = Self(u8::MAX);

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }

    #[inline]
    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub const fn of(mut regs: &[Reg]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = regs {
            (bits, regs) = (bits | 1 << first.0, rest);
        }
        Self(bits)
    }

    /// Empty for [`Reg::NONE`].
    #[inline]
    pub fn maybe(reg: Reg) -> Self {
        Self(u64::from(reg != Reg::NONE) << reg.index())
    }

    /// False for [`Reg::NONE`].
    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0.checked_shr(reg.0.into()).is_some_and(|bits| bits & 1 != 0)
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.index();
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.index());
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn lowest(self) -> Option<Reg> {
        (!self.is_empty()).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn highest(self) -> Option<Reg> {
        self.0.checked_ilog2().map(|number| Reg(number as u8))
    }

    /// This set, or `other` if it is empty.
    #[inline]
    pub fn or_else(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    #[inline]
    pub fn iter(self) -> Regs {
        Regs(self)
    }
}

/// A set's registers, from the lowest.
#[derive(Clone)]
pub(crate) struct Regs(RegSet);

impl Iterator for Regs {
    type Item = Reg;

    #[inline(always)]
    fn next(&mut self) -> Option<Reg> {
        let lowest = self.0.lowest()?;
        self.0.0 &= self.0.0 - 1;
        Some(lowest)
    }
}

impl BitOr for RegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The register file that holds a type: 0 for integers and references, 1 for floats and vectors.
#[inline]
pub(crate) fn class(ty: Type) -> usize {
    usize::from(matches!(ty, Type::F32 | Type::F64 | Type::V128 | Type::V256 | Type::V512))
}

/// What the allocator must know of a target.
#[derive(Debug)]
pub(crate) struct Registers {
    /// By [`class`].
    pub allocatable: [RegSet; 2],
    /// Registers that only the instructions for 512 bits can name.
    pub widest_only: RegSet,
    pub callee_saved: RegSet,
    /// How many low bytes of a callee-saved register a call preserves.
    pub preserved_bytes: u32,
    /// The sets that [`MachineInst::clobbers`] chooses from: the empty one, the two named here, then a target's own.
    pub clobber_sets: &'static [RegSet],
}

pub(crate) const CLOBBERS_CALLER_SAVED: u8 = 1;
/// A throw restores no register.
pub(crate) const CLOBBERS_EVERYTHING: u8 = 2;

impl Registers {
    #[inline]
    pub fn usable_for(&self, ty: Type) -> RegSet {
        self.allocatable[class(ty)] | if ty == Type::V512 { self.widest_only } else { RegSet::EMPTY }
    }

    /// Whether a value outlives a call only in its slot: a collector may move it, or no register keeps all of it.
    #[inline]
    pub fn needs_slot_at_calls(&self, ty: Type) -> bool {
        ty == Type::Ref || ty.bytes() > self.preserved_bytes
    }
}

handle! {
    /// A value that needs a register or a slot.
    pub(crate) VReg, "r"
}

impl VReg {
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct VRegData {
    pub ty: Type,
    /// A constant has no defining instruction and no slot: it is made again wherever it is needed.
    pub constant: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Read before anything is written.
    Use,
    /// Read after the results are written, so it shares a register with none of them.
    LateUse,
    Def,
    /// Scratch that shares a register with no other operand.
    Temp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Register,
    /// A use that may also be read from its slot, or be the constant itself.
    Anywhere,
    /// The register that the operand already names.
    Fixed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub vreg: VReg,
    pub role: Role,
    pub place: Place,
    /// The instruction is shorter if its first result gets this use's register.
    pub tied: bool,
    /// The allocator's choice; none for a use that is read from its home.
    pub reg: Reg,
}

impl Operand {
    #[inline]
    pub fn new(vreg: VReg, role: Role, place: Place) -> Self {
        Self { vreg, role, place, tied: false, reg: Reg::NONE }
    }

    #[inline]
    pub fn fixed(vreg: VReg, role: Role, reg: Reg) -> Self {
        Self { vreg, role, place: Place::Fixed, tied: false, reg }
    }

    #[inline]
    pub fn is_use(&self) -> bool {
        matches!(self.role, Role::Use | Role::LateUse)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MachineInst {
    pub first_operand: u32,
    pub operand_count: u8,
    /// An index into [`Registers::clobber_sets`].
    pub clobbers: u8,
    /// A safepoint: references that outlive it must be in their slots alone.
    pub is_call: bool,
    /// Whether it has clobbers or fixed operands.
    pub constrained: bool,
}

impl MachineInst {
    #[inline]
    pub fn operands(&self) -> Range<usize> {
        self.first_operand as usize..self.first_operand as usize + usize::from(self.operand_count)
    }
}

#[inline]
pub(crate) fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// One function's instructions. Blocks and edges are numbered as in [`crate::flow::Flow`].
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub vregs: Table<VReg, VRegData>,
    pub insts: Vec<MachineInst>,
    pub operands: Vec<Operand>,
    /// Each block's first instruction, then the number of instructions. A block's last one defines nothing.
    pub block_starts: Vec<u32>,
    /// Ranges of `lists`: each block's parameters, and each edge's arguments.
    pub params: Vec<Range<u32>>,
    pub edge_args: Vec<Range<u32>>,
    pub lists: Vec<VReg>,
    /// Constants that a whole loop shares, with that loop's blocks. Any other constant is used in one block.
    pub loop_constants: Vec<(VReg, Range<u32>)>,
}

impl Code {
    #[inline]
    pub fn block_insts(&self, block: usize) -> Range<usize> {
        self.block_starts[block] as usize..self.block_starts[block + 1] as usize
    }

    #[inline]
    pub fn operands(&self, inst: usize) -> &[Operand] {
        &self.operands[self.insts[inst].operands()]
    }

    #[inline]
    pub fn params(&self, block: usize) -> &[VReg] {
        &self.lists[indices(&self.params[block])]
    }

    #[inline]
    pub fn edge_args(&self, edge: usize) -> &[VReg] {
        &self.lists[indices(&self.edge_args[edge])]
    }

    #[inline]
    pub fn class(&self, vreg: VReg) -> usize {
        class(self.vregs[vreg].ty)
    }

    #[inline]
    pub fn is_constant(&self, vreg: VReg) -> bool {
        self.vregs[vreg].constant.is_some()
    }
}

/// Where a value can be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Location {
    Reg(Reg),
    /// An offset into the frame's spill area.
    Slot(u32),
    Constant(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub from: Location,
    pub to: Location,
    pub ty: Type,
}

impl Default for Move {
    fn default() -> Self {
        Self { from: Location::Slot(0), to: Location::Slot(0), ty: Type::Void }
    }
}
