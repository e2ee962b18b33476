//! The numbers that fit inside an instruction.

use aloop_ir::Type;
use smallvec::{SmallVec, smallvec};

use super::forms::{Form, WIDE};

/// Twelve bits, which may be shifted up by twelve.
pub fn arithmetic(number: i64) -> Option<u32> {
    match number as u64 {
        low @ 0..0x1000 => Some(low as u32),
        high => (high & !0xff_f000 == 0).then_some((high >> 12 | 0x1000) as u32),
    }
}

/// A rotated run of ones that repeats to fill the type.
pub fn logical(ty: Type, bits: i64) -> Option<u32> {
    let bits = if ty.bits() == 32 { u64::from(bits as u32) * 0x1_0000_0001 } else { bits as u64 };
    let run_starts = bits & !bits.rotate_left(1);
    let period = 64u32.checked_div(run_starts.count_ones())?;
    if !run_starts.count_ones().is_power_of_two() || bits.rotate_left(period) != bits {
        return None;
    }
    let start = run_starts.trailing_zeros();
    let (rotation, ones) = ((period - start) % period, bits.rotate_right(start).trailing_ones());
    // Ones above a zero mark the period in the field that counts the run.
    Some(u32::from(period == 64) << 12 | rotation << 6 | !(2 * period - 1) & 0x3f | (ones - 1))
}

/// A sign, three bits of exponent around zero, and four of fraction.
pub fn float(ty: Type, bits: u64) -> Option<u32> {
    let (fraction_bits, bias) = if ty == Type::F32 { (23, 127) } else { (52, 1023) };
    let (sign, magnitude) = (bits >> (ty.bits() - 1), bits & !(1 << (ty.bits() - 1)));
    let fits =
        (bias - 3..=bias + 4).contains(&(magnitude >> fraction_bits)) && bits.trailing_zeros() >= fraction_bits - 4;
    fits.then_some((sign << 7 | magnitude >> (fraction_bits - 4) & 0x7f) as u32)
}

/// The `movi` that makes a vector, without its register.
pub fn vector(bits: u128) -> Option<u32> {
    let bytes = bits.to_le_bytes();
    let (form, byte) = if bytes.iter().all(|&byte| byte == bytes[0]) {
        (Form::MoviBytes, u32::from(bytes[0]))
    } else if bytes[..8] == bytes[8..] && bytes.iter().all(|byte| matches!(byte, 0 | 0xff)) {
        (Form::MoviMask, bytes[..8].iter().rev().fold(0, |mask, &byte| mask << 1 | u32::from(byte & 1)))
    } else {
        return None;
    };
    Some(form.encoding().bits | (byte >> 5) << 16 | (byte & 31) << 5)
}

/// The instructions that make any integer, without their register.
pub fn integer(bits: u64) -> SmallVec<[u32; 4]> {
    let (ty, wide) = if bits >> 32 == 0 { (Type::I32, 0) } else { (Type::I64, WIDE) };
    let parts = (0..ty.bits() / 16).map(|index| (index, u32::from((bits >> (16 * index)) as u16)));
    let count = |wanted| parts.clone().filter(|part| part.1 == wanted).count();
    let (background, first_form) = if count(0xffff) > count(0) { (0xffff, Form::Movn) } else { (0, Form::Movz) };
    let word = |form: Form, index: u32, part: u32| form.encoding().bits | wide | index << 21 | part << 5;
    let mut others = parts.filter(|part| part.1 != background);
    let (index, first) = others.next().unwrap_or((0, background));
    let mut words = smallvec![word(first_form, index, first ^ background)];
    words.extend(others.map(|(index, part)| word(Form::Movk, index, part)));
    match logical(ty, bits as i64) {
        Some(mask) if words.len() > 1 => smallvec![Form::OrrImm.encoding().bits | wide | mask << 10 | 31 << 5],
        _ => words,
    }
}
