//! Checks the encodings against an independent disassembler.

use aloop_ir::{Op, Type};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Operand};

use super::forms::{Form, MNEMONICS, TIED, Yields};
use super::immediates;
use super::inst::{Branch, Cond, Extension, Index, Indexing, Transfer, field};
use crate::machine::Reg;

fn decode(word: u32) -> Instruction {
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes()));
    decoded.unwrap_or_else(|error| panic!("{word:#010x}: {error}"))
}

fn text(word: u32) -> String {
    decode(word).to_string()
}

/// An immediate for which the form has no other name.
fn example(form: Form) -> u32 {
    use Form::*;
    match (form, form.encoding().immediate) {
        (Sbfm | Ubfm, _) => 2 * 64 + 9,
        (Sshll | Sshll2 | Ushll | Ushll2 | Shl | Sshr | Ushr, _) => 9,
        (Movn | Movz | Movk, _) => 5 << 5,
        (_, None | Some(0)) => 0,
        _ => 1,
    }
}

#[test]
fn every_form_has_its_name_and_its_registers_in_order() {
    for &(form, mnemonic) in MNEMONICS {
        for wide in [false, true] {
            let encoding = form.encoding();
            let result = (!matches!(encoding.yields, Yields::Flags | Yields::MoreFlags)).then_some(&0);
            let fields: Vec<u8> = result.into_iter().chain(encoding.inputs).copied().filter(|&at| at != TIED).collect();
            let word = (21..)
                .zip(&fields)
                .fold(form.blank(wide, example(form)), |word, (reg, &at)| word | field(Reg(reg), at));
            let text = text(word);
            let (name, operands) = text.split_once(' ').unwrap();
            // This disassembler spells a vector's `dup` of a lane like a scalar's.
            assert_eq!(name, if form == Form::DupLane { "mov" } else { mnemonic }, "{form:?}: {text}");
            let number =
                |operand: &str| operand.strip_prefix(char::is_alphabetic)?.split(['.', '}']).next()?.parse::<u8>().ok();
            let registers: Vec<u8> = operands.split(", ").filter_map(|it| number(it.trim_start_matches('{'))).collect();
            assert_eq!(registers, (21..).take(fields.len()).collect::<Vec<_>>(), "{form:?}: {text}");
        }
    }
}

#[test]
fn every_mask_is_found_and_nothing_else() {
    let mut count = 0;
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation))) {
            let mask = (0..64)
                .step_by(period)
                .fold(0u64, |mask, at| mask | ((1 << ones) - 1) << at)
                .rotate_left(rotation as u32);
            let immediate = immediates::logical(Type::I64, mask as i64).unwrap();
            assert_eq!(decode(Form::AndImm.blank(true, immediate)).operands[2], Operand::Imm64(mask));
            count += 1;
        }
    }
    assert_eq!(count, 5334);
    for other in [0, -1, 5, 0x0101, 0x1_0000_0003, 0x0001_0001_0000_0001] {
        assert_eq!(immediates::logical(Type::I64, other), None, "{other:#x}");
    }
    assert_eq!(
        text(Form::AndImm.blank(false, immediates::logical(Type::I32, -256).unwrap())),
        "and w0, w0, #0xffffff00"
    );
}

#[test]
fn every_small_float_is_found() {
    for immediate in 0..256 {
        let Operand::ImmediateDouble(number) = decode(Form::FmovImm.blank(true, immediate << 13)).operands[1] else {
            panic!("it has a number");
        };
        assert_eq!(immediates::float(Type::F64, number.to_bits()), Some(immediate));
        assert_eq!(immediates::float(Type::F32, (number as f32).to_bits().into()), Some(immediate));
    }
    assert_eq!([0.0, 0.1, 32.0, 0.0625].map(|it: f64| immediates::float(Type::F64, it.to_bits())), [None; 4]);
}

#[test]
fn accesses_and_branches() {
    let (data, other, base) = (Reg(1), Reg(2), Reg(3));
    let scaled = Index { extension: Extension::SignedWord, shift: 2 };
    let words = [
        Transfer::of_load(Op::Load8S, Type::I32).at(data, base, 4095),
        Transfer::of_load(Op::Load16S, Type::I64).at(data, base, -256),
        Transfer::of_load(Op::Load, Type::V128).at(data, base, 65520),
        Transfer::store(8, false).at(data, base, 3),
        Some(Transfer::store(4, true).indexed(scaled)),
        Transfer::of_load(Op::Load32S, Type::I64).pair(Indexing::OFFSET, [data, other], base, -256),
        Transfer::store(8, true).pair(Indexing::BEFORE, [data, other], base, -16),
        Transfer::load(16, true).pair(Indexing::AFTER, [data, other], base, 1008),
        Transfer::load(8, false).near(Indexing::AFTER, data, base, 240),
        Branch::on(Cond::LOWER).inverse().to(-(1 << 20)),
        Branch::if_not_zero(true).of(data).inverse().to(8),
        Branch::if_bit(37).of(data).to((1 << 15) - 4),
    ];
    expect_test::expect![[r#"
        ldrsb w1, [x3, #0xfff]
        ldursh x1, [x3, #-0x100]
        ldr q1, [x3, #0xfff0]
        stur x1, [x3, #0x3]
        str s0, [x0, w0, sxtw #2]
        ldpsw x1, x2, [x3, #-0x100]
        stp d1, d2, [x3, #-0x10]!
        ldp q1, q2, [x3], #0x3f0
        ldr x1, [x3], #0xf0
        b.hs $-0x100000
        cbz x1, $+0x8
        tbnz x1, #0x25, $+0x7ffc
    "#]]
    .assert_eq(&words.map(|word| text(word.unwrap()) + "\n").concat());
    assert_eq!([Transfer::load(4, false).at(data, base, 257), Branch::if_bit(0).to(1 << 15)], [None; 2]);
}
