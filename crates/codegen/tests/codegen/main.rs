//! The shape of the code for small functions. `aloop-fuzz` runs code to see that it is right; these tests notice when
//! it gets worse. `UPDATE_EXPECT=1` accepts new listings.

mod frames;
mod registers;
mod selection;

use std::fmt::Write;

use aloop_codegen::{Backend, CodegenError, CompiledFunction, Cpu, Options};
use aloop_ir::{Timings, text, verify};
use expect_test::Expect;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};

fn compile(cpu: Cpu, source: &str) -> Result<CompiledFunction, CodegenError> {
    let mut func = text::parse(&format!("{}\n{source}", text::HEADER)).unwrap().remove(0);
    verify(&func).unwrap();
    Backend::new(cpu, Options { optimize: true, check: true, debug: false }).compile(&mut func, &mut Timings::default())
}

fn check_on(cpu: Cpu, source: &str, expected: Expect) {
    let compiled = compile(cpu, source).unwrap();
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_show_branch_size(false);
    let mut listing = String::new();
    for inst in Decoder::new(64, &compiled.code[..compiled.text_bytes as usize], DecoderOptions::NONE) {
        if inst.mnemonic() != Mnemonic::Nop {
            write!(listing, "{:02X} ", inst.ip()).unwrap();
            formatter.format(&inst, &mut listing);
            listing.push('\n');
        }
    }
    expected.assert_eq(&listing);
}

fn check(source: &str, expected: Expect) {
    check_on(Cpu::X86_64V3, source, expected);
}
