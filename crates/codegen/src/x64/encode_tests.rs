//! Every form, at the boundaries of its registers, addresses and immediates, read back by an independent decoder.

use iced_x86::{Decoder, DecoderOptions, EncodingKind, OpKind, Register};

use super::abi::{RSP, xmm};
use super::assembler::Filling;
use super::encode::{Instruction, Rm, encode};
use super::forms::{Form, Immediate, Shape, Yields, is};
use super::inst::Cond;
use crate::emission::Assembly;
use crate::machine::Reg;

const NUMBERS: [u8; 9] = [0, 3, 4, 5, 7, 8, 12, 13, 15];
const CONDITIONS: [&str; 16] = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

#[derive(Debug, PartialEq)]
enum Seen {
    Reg(Reg),
    Memory(Rm, usize),
    Immediate(i32),
}

fn decode(bytes: &[u8]) -> iced_x86::Instruction {
    Decoder::new(64, bytes, DecoderOptions::NONE).decode()
}

fn reg_of(register: Register) -> Reg {
    assert!(![Register::AH, Register::CH, Register::DH, Register::BH].contains(&register));
    match register {
        Register::None => Reg::NONE,
        _ if register.is_vector_register() => xmm(register.number() as u8),
        _ => Reg(register.full_register().number() as u8),
    }
}

fn operands(decoded: &iced_x86::Instruction) -> Vec<Seen> {
    let operand = |index| match decoded.op_kind(index) {
        OpKind::Register => Seen::Reg(reg_of(decoded.op_register(index))),
        OpKind::Memory if decoded.is_ip_rel_memory_operand() => {
            Seen::Memory(Rm::Relative, decoded.memory_size().size())
        }
        OpKind::Memory => {
            let (base, index) = (reg_of(decoded.memory_base()), reg_of(decoded.memory_index()));
            let (shift, displacement) =
                (decoded.memory_index_scale().ilog2() as u8, decoded.memory_displacement64() as i32);
            Seen::Memory(Rm::Memory { base, index, shift, displacement }, decoded.memory_size().size())
        }
        _ => Seen::Immediate(decoded.immediate(index) as i32),
    };
    (0..decoded.op_count()).map(operand).collect()
}

fn expected_mnemonic(instruction: &Instruction, vex: bool) -> String {
    let (name, encoding) = (format!("{:?}", instruction.form), instruction.form.encoding());
    let word = name[..name[1..].find(char::is_uppercase).map_or(name.len(), |end| end + 1)].to_lowercase();
    let prefix = if vex && encoding.is(is::SSE) { "v" } else { "" };
    let suffix = if encoding.is(is::CONDITIONAL) { CONDITIONS[usize::from(instruction.cond.0)] } else { "" };
    format!("{prefix}{word}{suffix}")
}

fn expected_operands(instruction: &Instruction, vex: bool) -> Vec<Seen> {
    let (name, encoding) = (format!("{:?}", instruction.form), instruction.form.encoding());
    let bytes = match encoding.memory_bytes {
        _ if instruction.form == Form::Lea => 0,
        0 if instruction.wide => 8,
        0 => 4,
        bytes => bytes.into(),
    };
    let (reg, extra) = (Seen::Reg(instruction.reg), Seen::Reg(instruction.extra));
    let rm = if let Rm::Reg(reg) = instruction.rm { Seen::Reg(reg) } else { Seen::Memory(instruction.rm, bytes) };
    let rm_first = name.ends_with("To") || name.ends_with("From") || matches!(instruction.form, Form::Test | Form::Bt);
    let mut all = match encoding.shape {
        Shape::Binary if matches!(instruction.form, Form::Shlx | Form::Shrx | Form::Sarx | Form::Bzhi) => {
            vec![reg, rm, extra]
        }
        Shape::Binary | Shape::LowLane | Shape::Accumulate if vex => vec![reg, extra, rm],
        Shape::Masked => return vec![reg, extra, rm, Seen::Reg(xmm(instruction.immediate as u8 >> 4))],
        Shape::InPlace if vex => vec![extra, rm],
        Shape::InPlace | Shape::Single => vec![rm],
        Shape::Extract => vec![rm, reg],
        Shape::Pair if rm_first => vec![rm, reg],
        _ => vec![reg, rm],
    };
    all.extend(name.ends_with("Cl").then_some(Seen::Reg(Reg(1))));
    all.extend((encoding.immediate != Immediate::None).then_some(Seen::Immediate(instruction.immediate)));
    all
}

fn addresses() -> Vec<Rm> {
    let regs = || NUMBERS.map(Reg).into_iter().chain([Reg::NONE]);
    let displacements = [0, 1, 127, 128, -128, -129, i32::MAX, i32::MIN];
    let pairs = regs().flat_map(|base| regs().filter(|&index| index != RSP).map(move |index| (base, index)));
    let address = |((base, index), turn): (_, usize)| {
        let shift = if index == Reg::NONE { 0 } else { turn as u8 % 4 };
        [0, displacements[turn % 8]].map(|displacement| Rm::Memory { base, index, shift, displacement })
    };
    pairs.zip(0..).flat_map(address).chain([Rm::Relative]).collect()
}

/// The instructions to try for a form, without regard to width or VEX.
fn samples(form: Form) -> Vec<Instruction> {
    use Form::*;
    let encoding = form.encoding();
    let file = |is_vector: bool| if is_vector { xmm } else { Reg };
    let reads_integer = matches!(form, Movd | Movq | Cvtsi2ss | Cvtsi2sd | Pinsrb | Pinsrw | Pinsrd | Pinsrq);
    let reg_file = file(encoding.yields != Yields::Integer || encoding.shape == Shape::Extract);
    let rm_file = file(encoding.is(is::SSE) && !reads_integer && encoding.shape != Shape::Extract);
    let mut places = if encoding.is(is::DIRECT) { Vec::new() } else { addresses() };
    if !matches!(form, Lea | Movss | Movsd | MovssTo | MovsdTo) {
        places.extend(NUMBERS.iter().flat_map(|&number| [Rm::Reg(rm_file(number)); NUMBERS.len()]));
    }
    let immediates: &[i32] = match encoding.immediate {
        Immediate::None => &[0],
        Immediate::Byte => &[0, 1, 127],
        Immediate::Word => &[0, 128, 0xffff],
        Immediate::Long | Immediate::Shortest => &[0, 127, 128, -128, -129, i32::MAX, i32::MIN],
    };
    let sample = |(turn, rm): (usize, Rm)| Instruction {
        form,
        wide: false,
        length: 0,
        cond: Cond(turn as u8 % 16),
        reg: if matches!(encoding.shape, Shape::InPlace | Shape::Single) {
            Reg::NONE
        } else {
            reg_file(NUMBERS[turn % 9])
        },
        extra: file(encoding.is(is::SSE))(NUMBERS[turn / 2 % 9]),
        rm,
        immediate: immediates[turn % immediates.len()],
    };
    places.into_iter().enumerate().map(sample).collect()
}

#[test]
fn wide_forms_name_their_registers_and_scale_their_displacements() {
    use Form::*;
    let forms = [Movups, MovupsTo, Addps, Mulpd, Pmulld, Fmadd231ps, Broadcastss, Broadcastsd, PsllqImm, Pternlogd];
    for (form, length) in forms.into_iter().flat_map(|form| [(form, 1), (form, 2)]).filter(|&it| it != (Pternlogd, 1)) {
        let encoding = form.encoding();
        let bytes = encoding.memory_bytes_at(length);
        for (turn, mut it) in samples(form).into_iter().enumerate() {
            let raise = |reg: Reg, bit: usize| Reg(reg.0 + if length == 2 && turn & bit != 0 { 16 } else { 0 });
            (it.length, it.wide) = (length, matches!(form, Mulpd | Broadcastsd | PsllqImm));
            it.reg = it.reg.some().map_or(Reg::NONE, |reg| raise(reg, 1));
            it.extra = if matches!(encoding.shape, Shape::Unary | Shape::Pair) { Reg(0) } else { raise(it.extra, 2) };
            match &mut it.rm {
                Rm::Reg(reg) => *reg = raise(*reg, 4),
                Rm::Memory { displacement, .. } if turn & 2 != 0 => {
                    *displacement = displacement.wrapping_mul(bytes.into());
                }
                _ => {}
            }
            let (mut code, mut expected) = (Vec::new(), expected_operands(&it, true));
            encode(&mut code, &it, true);
            for operand in &mut expected {
                if let Seen::Memory(_, size) = operand {
                    *size = bytes.into();
                }
            }
            let decoded = decode(&code);
            assert_eq!(format!("{:?}", decoded.mnemonic()).to_lowercase(), expected_mnemonic(&it, true), "{it:?}");
            assert_eq!((operands(&decoded), decoded.len()), (expected, code.len()), "{it:?}");
            assert_eq!(decoded.op_register(u32::from(form == MovupsTo)).size(), 16 << length, "{it:?}");
        }
    }
}

fn check(mut instruction: Instruction, avx: bool) {
    let encoding = instruction.form.encoding();
    let vex = encoding.is(is::VEX) || avx && encoding.is(is::SSE);
    if encoding.is(is::LONG) {
        return;
    }
    if matches!(encoding.shape, Shape::Unary | Shape::Extract | Shape::Pair | Shape::Single) {
        instruction.extra = Reg(0);
    }
    let mut bytes = Vec::new();
    encode(&mut bytes, &instruction, avx);
    let decoded = decode(&bytes);
    let context = format!("{instruction:?} as {bytes:02x?}");
    assert_eq!(format!("{:?}", decoded.mnemonic()).to_lowercase(), expected_mnemonic(&instruction, vex), "{context}");
    assert_eq!(operands(&decoded), expected_operands(&instruction, vex), "{context}");
    assert_eq!((decoded.len(), decoded.encoding() == EncodingKind::VEX), (bytes.len(), vex), "{context}");
    if encoding.is(is::SIZED) && decoded.op0_kind() == OpKind::Register && decoded.op0_register().is_gpr() {
        assert_eq!(decoded.op0_register().size(), if instruction.wide { 8 } else { 4 }, "{context}");
    }
    // Shifts by a count of zero and the like leave the flags alone, so the table may only claim more than the decoder.
    assert!(encoding.is(is::FLAGGING) || decoded.rflags_modified() == 0, "{context}");
}

#[test]
fn every_form_decodes_as_itself() {
    for &form in Form::ALL {
        for instruction in samples(form) {
            for wide in [false, form.encoding().is(is::SIZED)] {
                check(Instruction { wide, ..instruction }, false);
                check(Instruction { wide, ..instruction }, true);
            }
        }
    }
}

#[test]
fn jumps_reach_their_labels_and_are_short_when_they_can_be() {
    for (distance, backwards, length) in [(127, false, 2), (128, false, 6), (126, true, 2), (127, true, 6)] {
        let mut assembler = Assembly::<Filling>::default();
        assembler.reset(0);
        let (start, end) = (assembler.label(), assembler.label());
        assembler.bind(start);
        assembler.raw(&vec![0x90; if backwards { distance } else { 0 }]);
        let branch = assembler.mark();
        assembler.branch(Cond::LESS, if backwards { start } else { end });
        assembler.raw(&vec![0x90; if backwards { 0 } else { distance }]);
        assembler.bind(end);
        let (code, _) = assembler.finish(1);
        let at = assembler.offset(branch) as usize;
        let decoded = Decoder::with_ip(64, &code[at..], at as u64, DecoderOptions::NONE).decode();
        assert_eq!((decoded.mnemonic(), decoded.len()), (iced_x86::Mnemonic::Jl, length));
        assert_eq!(decoded.near_branch_target(), if backwards { 0 } else { code.len() as u64 });
    }
}
