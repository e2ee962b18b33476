//! The table of operations.
//!
//! Every operation is total: there is no poison and no undefined value. Integer arithmetic wraps, and shift counts
//! are taken modulo the width. Floats follow IEEE 754 with round-to-nearest; where arithmetic yields a NaN, it is
//! quiet, of either sign, and has the default payload or that of an operand.

use crate::Lane;
use crate::handle::named_enum;

/// How an operation's operands and result are typed. `T` is the result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// All operands and the result have one integer type.
    Int,
    /// All operands and the result have one float type.
    Float,
    /// Two integers (for `eq` and `ne`, also references) of one type give an i32 that is 0 or 1.
    IntCompare,
    /// Two floats of one type give an i32 that is 0 or 1.
    FloatCompare,
    /// The operand has the first type and the result the second.
    Convert(crate::Type, crate::Type),
    IntToFloat,
    FloatToInt,
    /// An integer to or from another scalar of its width.
    Bitcast,
    /// An integer of either width, then two of `T`.
    Select,
    /// All operands and the result are vectors.
    Vector,
    /// A vector and an i32 give a vector.
    VectorShift,
    /// A vector gives an i32.
    VectorTest,
    /// The lane's scalar gives a vector.
    FromLane,
    /// A vector gives the lane's scalar.
    ExtractLane,
    /// A vector and the lane's scalar give a vector.
    InsertLane,
    /// An address gives `T`.
    Load,
    /// An address and a value give nothing.
    Store,
    /// Stated with the operation.
    Special,
}

/// One row of the table of operations.
#[derive(Clone, Copy, Debug)]
pub struct OpInfo {
    /// The number of operands in the instruction itself. Calls and returns keep theirs in a list.
    pub arity: u8,
    pub typing: Typing,
    lanes: u8,
    flags: u16,
}

const PURE: u16 = 1;
const COMMUTES: u16 = 2;
const TRAPS: u16 = 4;
const CONSTANT: u16 = 8;
const LOAD: u16 = 16;
const STORE: u16 = 32;
const CALL: u16 = 64;
const ENDS: u16 = 128;
const LISTED: u16 = 256;
const ATOMIC: u16 = 512;
const WRITES: u16 = STORE | ATOMIC | CALL;
const SWAPS: u16 = PURE | COMMUTES;
const FIXED: u16 = 0;

const B: u8 = 1 << Lane::I8 as u8;
const H: u8 = 1 << Lane::I16 as u8;
const W: u8 = 1 << Lane::I32 as u8;
const Q: u8 = 1 << Lane::I64 as u8;
const FLOATS: u8 = 1 << Lane::F32 as u8 | 1 << Lane::F64 as u8;
const INTS: u8 = B | H | W | Q;
const ANY: u8 = INTS | FLOATS;

macro_rules! operations {
    ($($(#[$doc:meta])* $op:ident $text:literal $arity:literal $typing:expr, $flags:expr $(, $lanes:expr)?;)*) => {
        named_enum! {
            /// An operation.
            Op { $($(#[$doc])* $op = $text,)* }
        }

        static INFO: [OpInfo; Op::ALL.len()] = {
            use crate::Type::{F32, F64, I32, I64};
            use Typing::*;
            [$(OpInfo { arity: $arity, typing: $typing, flags: $flags, lanes: 0 $(| $lanes)? },)*]
        };
    };
}

operations! {
    /// A scalar constant of any type. A reference constant is null.
    Const "const" 0 Special, PURE | CONSTANT;
    VConst "vconst" 0 Special, PURE | CONSTANT;
    /// The i64 in the pinned context register.
    Context "context" 0 Special, PURE | CONSTANT;
    /// The address of a function or of data, as an i64 or a reference.
    SymbolAddress "symbol_address" 0 Special, PURE | CONSTANT;
    /// The address of a stack slot, as an i64 or a reference.
    SlotAddress "slot_address" 0 Special, PURE | CONSTANT;
    /// A block's parameter.
    Param "param" 0 Special, FIXED;
    /// Stands for its operand until [`Function::resolve_aliases`](crate::Function::resolve_aliases).
    Alias "alias" 1 Special, FIXED;

    Add "add" 2 Int, SWAPS;
    Sub "sub" 2 Int, PURE;
    Mul "mul" 2 Int, SWAPS;
    /// The upper half of the full product.
    MulHighS "mul_high_s" 2 Int, SWAPS;
    MulHighU "mul_high_u" 2 Int, SWAPS;
    /// Traps on a zero divisor, and on the minimum divided by -1.
    DivS "div_s" 2 Int, TRAPS;
    DivU "div_u" 2 Int, TRAPS;
    /// Traps only on a zero divisor. The result has the dividend's sign.
    RemS "rem_s" 2 Int, TRAPS;
    RemU "rem_u" 2 Int, TRAPS;
    And "and" 2 Int, SWAPS;
    Or "or" 2 Int, SWAPS;
    Xor "xor" 2 Int, SWAPS;
    Shl "shl" 2 Int, PURE;
    ShrS "shr_s" 2 Int, PURE;
    ShrU "shr_u" 2 Int, PURE;
    Rotl "rotl" 2 Int, PURE;
    Rotr "rotr" 2 Int, PURE;
    /// Leading zeros; the width for zero.
    Clz "clz" 1 Int, PURE;
    /// Trailing zeros; the width for zero.
    Ctz "ctz" 1 Int, PURE;
    Popcnt "popcnt" 1 Int, PURE;
    Bswap "bswap" 1 Int, PURE;
    /// Sign-extends the low byte in place.
    Sext8 "sext8" 1 Int, PURE;
    Sext16 "sext16" 1 Int, PURE;
    Sext "sext" 1 Convert(I32, I64), PURE;
    Zext "zext" 1 Convert(I32, I64), PURE;
    Wrap "wrap" 1 Convert(I64, I32), PURE;
    Eq "eq" 2 IntCompare, SWAPS;
    Ne "ne" 2 IntCompare, SWAPS;
    LtS "lt_s" 2 IntCompare, PURE;
    LtU "lt_u" 2 IntCompare, PURE;
    LeS "le_s" 2 IntCompare, PURE;
    LeU "le_u" 2 IntCompare, PURE;
    /// The second operand if the first is not zero, else the third.
    Select "select" 3 Select, PURE;

    FAdd "fadd" 2 Float, SWAPS;
    FSub "fsub" 2 Float, PURE;
    FMul "fmul" 2 Float, SWAPS;
    FDiv "fdiv" 2 Float, PURE;
    /// NaN if either operand is; -0 is below +0.
    FMin "fmin" 2 Float, SWAPS;
    FMax "fmax" 2 Float, SWAPS;
    /// Changes only the sign bit, as do `fabs` and `fcopysign`.
    FNeg "fneg" 1 Float, PURE;
    FAbs "fabs" 1 Float, PURE;
    FCopysign "fcopysign" 2 Float, PURE;
    FSqrt "fsqrt" 1 Float, PURE;
    FCeil "fceil" 1 Float, PURE;
    FFloor "ffloor" 1 Float, PURE;
    FTrunc "ftrunc" 1 Float, PURE;
    /// Rounds to an integer, ties to even.
    FNearest "fnearest" 1 Float, PURE;
    FEq "feq" 2 FloatCompare, SWAPS;
    /// The one comparison that is true for a NaN.
    FNe "fne" 2 FloatCompare, SWAPS;
    FLt "flt" 2 FloatCompare, PURE;
    FLe "fle" 2 FloatCompare, PURE;
    Promote "promote" 1 Convert(F32, F64), PURE;
    Demote "demote" 1 Convert(F64, F32), PURE;
    FromIntS "from_int_s" 1 IntToFloat, PURE;
    FromIntU "from_int_u" 1 IntToFloat, PURE;
    /// Truncates. A NaN traps as an invalid conversion, and a result out of range as an overflow.
    ToIntS "to_int_s" 1 FloatToInt, TRAPS;
    ToIntU "to_int_u" 1 FloatToInt, TRAPS;
    /// Truncates and saturates. A NaN gives zero.
    ToIntSatS "to_int_sat_s" 1 FloatToInt, PURE;
    ToIntSatU "to_int_sat_u" 1 FloatToInt, PURE;
    Bitcast "bitcast" 1 Bitcast, PURE;

    VAdd "vadd" 2 Vector, SWAPS, ANY;
    VSub "vsub" 2 Vector, PURE, ANY;
    VMul "vmul" 2 Vector, SWAPS, ANY & !B;
    VDiv "vdiv" 2 Vector, PURE, FLOATS;
    VNeg "vneg" 1 Vector, PURE, ANY;
    VAbs "vabs" 1 Vector, PURE, ANY;
    VSqrt "vsqrt" 1 Vector, PURE, FLOATS;
    /// `a * b + c` with one rounding. Only for targets that have it.
    VFma "vfma" 3 Vector, PURE, FLOATS;
    /// As `fmin`.
    VMin "vmin" 2 Vector, SWAPS, FLOATS;
    VMax "vmax" 2 Vector, SWAPS, FLOATS;
    /// `b < a ? b : a`.
    VPickMin "vpick_min" 2 Vector, PURE, FLOATS;
    /// `a < b ? b : a`.
    VPickMax "vpick_max" 2 Vector, PURE, FLOATS;
    VMinS "vmin_s" 2 Vector, SWAPS, B | H | W;
    VMinU "vmin_u" 2 Vector, SWAPS, B | H | W;
    VMaxS "vmax_s" 2 Vector, SWAPS, B | H | W;
    VMaxU "vmax_u" 2 Vector, SWAPS, B | H | W;
    VAddSatS "vadd_sat_s" 2 Vector, SWAPS, B | H;
    VAddSatU "vadd_sat_u" 2 Vector, SWAPS, B | H;
    VSubSatS "vsub_sat_s" 2 Vector, PURE, B | H;
    VSubSatU "vsub_sat_u" 2 Vector, PURE, B | H;
    /// `(a + b + 1) / 2` without overflow.
    VAvgU "vavg_u" 2 Vector, SWAPS, B | H;
    /// `(a * b + 0x4000) >> 15`, saturated.
    VQ15Mul "vq15_mul" 2 Vector, SWAPS, H;
    VPopcnt "vpopcnt" 1 Vector, PURE, B;
    VCeil "vceil" 1 Vector, PURE, FLOATS;
    VFloor "vfloor" 1 Vector, PURE, FLOATS;
    VTrunc "vtrunc" 1 Vector, PURE, FLOATS;
    VNearest "vnearest" 1 Vector, PURE, FLOATS;
    VAnd "vand" 2 Vector, SWAPS;
    VOr "vor" 2 Vector, SWAPS;
    VXor "vxor" 2 Vector, SWAPS;
    /// `a & !b`.
    VAndNot "vand_not" 2 Vector, PURE;
    VNot "vnot" 1 Vector, PURE;
    /// Bits of the second operand where the first has ones, else of the third.
    VSelect "vselect" 3 Vector, PURE;
    VShl "vshl" 2 VectorShift, PURE, INTS;
    VShrS "vshr_s" 2 VectorShift, PURE, INTS;
    VShrU "vshr_u" 2 VectorShift, PURE, INTS;
    /// Comparisons give lanes of all ones or all zeros.
    VEq "veq" 2 Vector, SWAPS, ANY;
    VNe "vne" 2 Vector, SWAPS, ANY;
    /// Signed for integers.
    VLt "vlt" 2 Vector, PURE, ANY;
    VLe "vle" 2 Vector, PURE, ANY;
    VLtU "vlt_u" 2 Vector, PURE, B | H | W;
    VLeU "vle_u" 2 Vector, PURE, B | H | W;
    VSplat "vsplat" 1 FromLane, PURE, ANY;
    /// The scalar in lane 0 and zeros elsewhere.
    VFromScalar "vfrom_scalar" 1 FromLane, PURE, W | Q | FLOATS;
    /// Narrow lanes are zero-extended.
    VExtract "vextract" 1 ExtractLane, PURE, ANY;
    VInsert "vinsert" 2 InsertLane, PURE, ANY;
    /// Bytes of the first two operands, chosen by the third: a constant whose bytes are below 32.
    VShuffle "vshuffle" 3 Vector, PURE;
    /// Bytes of the first operand, chosen by the second; zero for an index of 16 or more.
    VSwizzle "vswizzle" 2 Vector, PURE;
    VAnyTrue "vany_true" 1 VectorTest, PURE;
    VAllTrue "vall_true" 1 VectorTest, PURE, INTS;
    /// The lanes' sign bits.
    VBitmask "vbitmask" 1 VectorTest, PURE, INTS;
    /// Saturates the signed lanes of both operands to half their width. The lane is that of the operands, as for
    /// all operations that change it except `vfrom_int`.
    VNarrowS "vnarrow_s" 2 Vector, PURE, H | W;
    VNarrowU "vnarrow_u" 2 Vector, PURE, H | W;
    VWidenLowS "vwiden_low_s" 1 Vector, PURE, B | H | W;
    VWidenLowU "vwiden_low_u" 1 Vector, PURE, B | H | W;
    VWidenHighS "vwiden_high_s" 1 Vector, PURE, B | H | W;
    VWidenHighU "vwiden_high_u" 1 Vector, PURE, B | H | W;
    /// Widens and adds neighbouring lanes.
    VAddPairsS "vadd_pairs_s" 1 Vector, PURE, B | H;
    VAddPairsU "vadd_pairs_u" 1 Vector, PURE, B | H;
    /// Multiplies signed lanes to twice their width and adds neighbouring products.
    VDot "vdot" 2 Vector, SWAPS, H;
    /// Converts the lowest i32 lanes. The lane is that of the result.
    VFromIntS "vfrom_int_s" 1 Vector, PURE, FLOATS;
    VFromIntU "vfrom_int_u" 1 Vector, PURE, FLOATS;
    /// As `to_int_sat_s`, into the lowest i32 lanes; the others are zero.
    VToIntS "vto_int_s" 1 Vector, PURE, FLOATS;
    VToIntU "vto_int_u" 1 Vector, PURE, FLOATS;
    /// The lowest f32 lanes as f64.
    VPromote "vpromote" 1 Vector, PURE;
    /// The f64 lanes as the lowest f32 lanes; the others are zero.
    VDemote "vdemote" 1 Vector, PURE;

    /// A reference plus an i64. If the result is used, it lies in the same object, which it alone keeps alive.
    Offset "offset" 2 Special, PURE;
    /// Reads at the address plus a constant offset. An i64 or a reference is an absolute address. An i32 is
    /// zero-extended and added to the context; its offset is not negative, and the sum does not wrap.
    Load "load" 1 Load, LOAD;
    Load8U "load8_u" 1 Load, LOAD;
    Load8S "load8_s" 1 Load, LOAD;
    Load16U "load16_u" 1 Load, LOAD;
    Load16S "load16_s" 1 Load, LOAD;
    /// Gives an i64, as does `load32_s`.
    Load32U "load32_u" 1 Load, LOAD;
    Load32S "load32_s" 1 Load, LOAD;
    Store "store" 2 Store, STORE;
    Store8 "store8" 2 Store, STORE;
    Store16 "store16" 2 Store, STORE;
    /// Stores the low half of an i64.
    Store32 "store32" 2 Store, STORE;

    /// Atomic accesses take an i64 or a reference as an address, aligned for their lane. They are sequentially consistent, and order the
    /// other accesses of all regions too. All but the store give what was there, zero-extended to the lane's scalar.
    AtomicLoad "atomic_load" 1 Special, ATOMIC, INTS;
    AtomicStore "atomic_store" 2 Special, ATOMIC, INTS;
    AtomicSwap "atomic_swap" 2 Special, ATOMIC, INTS;
    AtomicAdd "atomic_add" 2 Special, ATOMIC, INTS;
    AtomicAnd "atomic_and" 2 Special, ATOMIC, INTS;
    AtomicOr "atomic_or" 2 Special, ATOMIC, INTS;
    AtomicXor "atomic_xor" 2 Special, ATOMIC, INTS;
    /// Stores the third operand if the memory equals the low bits of the second.
    AtomicCas "atomic_cas" 3 Special, ATOMIC, INTS;
    Fence "fence" 0 Special, ATOMIC;

    /// The address of an i64 number of new bytes, aligned to 16, which last until the function returns. Such a
    /// function has no references, `try_call` or `tail_call`.
    StackAllocate "stack_allocate" 1 Special, TRAPS;
    /// The i64 address of the running thread's copy of some data.
    ThreadAddress "thread_address" 0 Special, FIXED;
    /// The i64 address of the first argument that the caller put, or would put, on the stack.
    ArgumentsAddress "arguments_address" 0 Special, FIXED;
    /// Stores its second operand in the named slot whose address is its first. Only a debugger reads it.
    Reveal "reveal" 2 Special, FIXED;

    /// Traps if its integer operand is not zero.
    TrapIf "trap_if" 1 Special, TRAPS;
    /// Yields nothing itself. Its operands are the arguments, then the callee's context if the call switches it,
    /// then the callee's address if it is indirect.
    Call "call" 0 Special, CALL | LISTED;
    /// One result of the call that is its operand. Results stand directly after a `call`, or first in the normal
    /// successor of a `try_call`. Each appears at most once.
    Result "result" 1 Special, FIXED;
    /// The i64 that was thrown. It stands first, if at all, in the exceptional successor of a `try_call`.
    Caught "caught" 0 Special, FIXED;

    Jump "jump" 0 Special, ENDS;
    /// Takes edge 0 if its integer operand is not zero, else edge 1.
    Branch "branch" 1 Special, ENDS;
    /// Takes the edge that its table gives for an i32. An index past the table takes the table's last entry.
    Switch "switch" 1 Special, ENDS;
    Return "return" 0 Special, ENDS | LISTED;
    Trap "trap" 0 Special, ENDS | TRAPS;
    /// Both functions have the internal convention and the same results. If it switches the context, nothing
    /// switches it back, so calls to this function must switch it themselves.
    TailCall "tail_call" 0 Special, ENDS | CALL | LISTED;
    /// A call that takes edge 0 when it returns and edge 1 when it throws. Both successors have no parameters and
    /// no other predecessor.
    TryCall "try_call" 0 Special, ENDS | CALL | LISTED;
}

macro_rules! flag_tests {
    ($($(#[$doc:meta])* $name:ident = $flag:ident;)*) => {
        $($(#[$doc])* #[inline] pub fn $name(self) -> bool { self.info().flags & $flag != 0 })*
    };
}

impl Op {
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    flag_tests! {
        /// Whether its value depends on its operands alone and it has no effect.
        is_pure = PURE;
        /// Whether its first two operands may change places.
        commutes = COMMUTES;
        /// Whether some operands make it trap. Loads, stores and calls state that one by one instead.
        can_trap = TRAPS;
        /// Whether it belongs to no block and is available everywhere.
        is_constant = CONSTANT;
        is_load = LOAD;
        is_store = STORE;
        is_atomic = ATOMIC;
        /// Whether it is a store, an atomic operation or a call.
        may_write = WRITES;
        is_call = CALL;
        is_terminator = ENDS;
        /// Whether its operands are in a list outside the instruction.
        has_operand_list = LISTED;
    }

    /// Whether its instructions state a [`Lane`].
    pub fn has_lane(self) -> bool {
        self.info().lanes != 0
    }

    pub fn allows_lane(self, lane: Lane) -> bool {
        self.info().lanes & 1 << lane as u8 != 0
    }

    /// Whether it also works on wide vectors, where it does the same to each 128 bits. `lane` is its own, if it has one.
    pub fn widens(self, lane: Option<Lane>) -> bool {
        use Op::*;
        match (self, lane) {
            (VAnd | VOr | VXor | VAndNot | VNot | VSelect, _) => true,
            (_, None | Some(Lane::I8 | Lane::I16)) => false,
            (VSplat | VAdd | VSub | VNeg | VEq | VNe | VLt | VLe | VShl | VShrU, _) => true,
            (VMul | VAbs | VShrS | VMinS | VMaxS | VMinU | VMaxU, Some(Lane::I32)) => true,
            (VFromIntS | VToIntS, Some(lane)) => lane == Lane::F32,
            (VMul | VAbs | VDiv | VSqrt | VFma | VPickMin | VPickMax, Some(lane)) => lane.is_float(),
            (op, _) => matches!(op, VCeil | VFloor | VTrunc | VNearest),
        }
    }

    /// The bytes that a narrow load or store touches.
    #[inline]
    pub fn narrow_bytes(self) -> Option<u32> {
        match self {
            Self::Load8U | Self::Load8S | Self::Store8 => Some(1),
            Self::Load16U | Self::Load16S | Self::Store16 => Some(2),
            Self::Load32U | Self::Load32S | Self::Store32 => Some(4),
            _ => None,
        }
    }
}
