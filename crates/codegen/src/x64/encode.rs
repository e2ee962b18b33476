//! From a form and its operands to bytes.

use super::forms::{Form, Immediate, Shape, is};
use super::inst::Cond;
use crate::machine::Reg;

/// The operand that the ModRM byte's last field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(Reg),
    /// Either register may be [`Reg::NONE`].
    Memory {
        base: Reg,
        index: Reg,
        shift: u8,
        displacement: i32,
    },
    /// Relative to the next instruction. The distance is patched in later.
    Relative,
}

impl Rm {
    pub const fn at(base: Reg, displacement: i32) -> Self {
        Self::Memory { base, index: Reg::NONE, shift: 0, displacement }
    }
}

/// One instruction, ready to encode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub form: Form,
    /// For 512 bits, whether the lanes have 64.
    pub wide: bool,
    /// Its vectors have `16 << length` bytes.
    pub length: u8,
    pub cond: Cond,
    /// Ignored by forms that have an opcode extension.
    pub reg: Reg,
    /// The extra register of a VEX encoding.
    pub extra: Reg,
    pub rm: Rm,
    pub immediate: i32,
}

impl Instruction {
    #[inline]
    pub fn new(form: Form, wide: bool, reg: Reg, rm: Rm) -> Self {
        Self { form, wide, length: 0, cond: Cond(0), reg, extra: Reg(0), rm, immediate: 0 }
    }

    /// For a form with an opcode extension.
    #[inline]
    pub fn single(form: Form, wide: bool, rm: Rm, immediate: i32) -> Self {
        Self { immediate, ..Self::new(form, wide, Reg::NONE, rm) }
    }
}

/// The longest instruction has 15 bytes.
struct Bytes {
    data: [u8; 32],
    len: usize,
}

impl Bytes {
    #[inline]
    fn byte(&mut self, byte: u8) {
        self.data[self.len & 15] = byte;
        self.len += 1;
    }

    #[inline]
    fn number(&mut self, number: i32, bytes: usize) {
        self.data[self.len & 15..][..4].copy_from_slice(&number.to_le_bytes());
        self.len += bytes;
    }
}

#[inline]
fn fits_byte(number: i32) -> bool {
    i8::try_from(number).is_ok()
}

/// Appends the instruction, and returns the length of its immediate.
#[inline]
pub fn encode(out: &mut Vec<u8>, instruction: &Instruction, avx: bool) -> usize {
    let Instruction { form, cond, extra, rm, immediate, length, .. } = *instruction;
    let encoding = form.encoding();
    let wide = encoding.is(is::WIDE) || instruction.wide && encoding.is(is::SIZED);
    let reg = instruction.reg.some().map_or(encoding.extension, |reg| reg.0 & 15);
    let high = |reg: Reg| u8::from(reg != Reg::NONE && reg.0 & 8 != 0);
    let high_bits = (reg >> 3) << 2
        | match rm {
            Rm::Reg(rm) => high(rm),
            Rm::Memory { base, index, .. } => high(index) << 1 | high(base),
            Rm::Relative => 0,
        };
    let mut bytes = Bytes { data: [0; 32], len: 0 };
    let mut unit = 0;
    if encoding.is(is::VEX) || avx && encoding.is(is::SSE) {
        let prefix = match encoding.prefix {
            0x66 => 1,
            0xf3 => 2,
            0xf2 => 3,
            _ => 0,
        };
        let tail = (!extra.0 & 15) << 3 | (length & 1) << 2 | prefix;
        if length == 2 {
            // EVEX has a fifth bit for each vector register, and counts a short displacement in whole operands.
            let upper = |reg: Reg| u8::from(reg != Reg::NONE && reg.0 >= 32);
            let high_bits = high_bits | if let Rm::Reg(rm) = rm { upper(rm) << 1 } else { 0 };
            bytes.byte(0x62);
            bytes.byte((!high_bits & 7) << 5 | (1 - upper(instruction.reg)) << 4 | encoding.map);
            bytes.byte(u8::from(wide || instruction.wide) << 7 | tail | 4);
            bytes.byte(0x40 | (1 - upper(extra)) << 3);
            unit = encoding.memory_bytes_at(length).ilog2();
        } else if encoding.map == 1 && !wide && high_bits & 3 == 0 {
            bytes.byte(0xc5);
            bytes.byte((!high_bits & 4) << 5 | tail);
        } else {
            bytes.byte(0xc4);
            bytes.byte((!high_bits & 7) << 5 | encoding.map);
            bytes.byte(u8::from(wide) << 7 | tail);
        }
    } else {
        if encoding.prefix != 0 {
            bytes.byte(encoding.prefix);
        }
        // Without a REX prefix, byte registers 4 to 7 are the second bytes of registers 0 to 3.
        let names_low_byte = encoding.is(is::BYTEWISE)
            && (matches!(rm, Rm::Reg(Reg(4..8))) || encoding.shape == Shape::Pair && (4..8).contains(&reg));
        if wide || high_bits != 0 || names_low_byte {
            bytes.byte(0x40 | u8::from(wide) << 3 | high_bits);
        }
        if encoding.map != 0 {
            bytes.byte(0x0f);
        }
        if encoding.map > 1 {
            bytes.byte(if encoding.map == 2 { 0x38 } else { 0x3a });
        }
    }
    let (immediate_bytes, opcode) = match encoding.immediate {
        Immediate::None if encoding.is(is::CONDITIONAL) => (0, encoding.opcode + cond.0),
        Immediate::None => (0, encoding.opcode),
        Immediate::Byte => (1, encoding.opcode),
        Immediate::Word => (2, encoding.opcode),
        Immediate::Shortest if fits_byte(immediate) => (1, encoding.opcode | 2),
        Immediate::Long | Immediate::Shortest => (4, encoding.opcode),
    };
    match rm {
        Rm::Reg(rm) if encoding.is(is::SHORT) => bytes.byte(opcode + (rm.0 & 7)),
        _ => {
            bytes.byte(opcode);
            encode_rm(&mut bytes, (reg & 7) << 3, rm, unit);
        }
    }
    bytes.number(immediate, immediate_bytes);
    // A copy of fixed length is much cheaper than one of the true length.
    let end = out.len() + bytes.len;
    out.extend_from_slice(&bytes.data[..16]);
    out.truncate(end);
    immediate_bytes
}

#[inline]
fn encode_rm(bytes: &mut Bytes, reg_field: u8, rm: Rm, unit: u32) {
    const WITH_INDEX_BYTE: u8 = 4;
    const WITHOUT_BASE: u8 = 5;
    match rm {
        Rm::Reg(rm) => bytes.byte(0xc0 | reg_field | rm.0 & 7),
        Rm::Relative => {
            bytes.byte(reg_field | WITHOUT_BASE);
            bytes.number(0, 4);
        }
        Rm::Memory { base, index, shift, displacement } => {
            let base_field = base.some().map_or(WITHOUT_BASE, |base| base.0 & 7);
            let (mode, displacement_bytes) = match displacement {
                _ if base == Reg::NONE => (0, 4),
                0 if base_field != WITHOUT_BASE => (0, 0),
                _ if displacement.trailing_zeros() >= unit && fits_byte(displacement >> unit) => (0x40, 1),
                _ => (0x80, 4),
            };
            if index == Reg::NONE && base != Reg::NONE && base_field != WITH_INDEX_BYTE {
                bytes.byte(mode | reg_field | base_field);
            } else {
                bytes.byte(mode | reg_field | WITH_INDEX_BYTE);
                bytes.byte(shift << 6 | index.some().map_or(4, |index| index.0 & 7) << 3 | base_field);
            }
            bytes.number(if mode == 0x40 { displacement >> unit } else { displacement }, displacement_bytes);
        }
    }
}
