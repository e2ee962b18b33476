//! Linux on x86-64, as the System V ABI defines it.

use aloop_ir::{Symbol, Type};

use crate::c_abi::{self, ListLayout, Piece, Pieces, Rules, Shape};
use crate::pipeline::Pipeline;
use crate::{Architecture, CompiledFunction, Cpu, Relocation, RelocationKinds, Target};

pub(super) const PC32: u16 = 2;
pub(super) const PLT32: u16 = 4;
pub(super) const GOTTPOFF: u16 = 22;

/// By the processor's own numbers.
pub(super) const DWARF_REGISTERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

pub(crate) static ARCHITECTURE: Architecture = Architecture {
    target: Target::X86_64Linux,
    runs_here,
    backend: if cfg!(any(test, feature = "x86_64", target_arch = "x86_64")) {
        Some(Pipeline::<super::X64>::boxed)
    } else {
        None
    },
    #[cfg(feature = "listing")]
    disassemble: super::listing::disassemble,
    elf_machine: 62,
    padding: 0xcc,
    pushed_bytes: 8,
    stack_register: 7,
    anchor_register: 6,
    return_register: 16,
    relocations: RelocationKinds { address: 1, short_address: 10, distance: 2, own_address: 8, thread_offset: 18 },
    patch,
    thread_data_offset: |size, align| -(size.next_multiple_of(align) as i64),
    entry,
    dynamic_loader: "/lib64/ld-linux-x86-64.so.2",
    linux: super::linux::LINUX,
    c: Rules {
        registers: [6, 8],
        split,
        passes_copies: false,
        aligns_pairs: false,
        closes_registers: false,
        result_address_is_extra: false,
        counts_vectors: true,
        list: ListLayout { size: 24, stack_at: 8, bases_at: [16, 16], offsets_at: [0, 4], first_offsets: [0, 48] },
    },
};

#[cfg(target_arch = "x86_64")]
fn runs_here(cpu: Cpu) -> bool {
    use std::arch::is_x86_feature_detected as has;
    match cpu {
        Cpu::X86_64V2 => has!("ssse3") && has!("sse4.1") && has!("sse4.2") && has!("popcnt"),
        Cpu::X86_64V4 => {
            let foundation = runs_here(Cpu::X86_64V3) && has!("avx512f");
            foundation && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl")
        }
        _ => has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("fma"),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn runs_here(_: Cpu) -> bool {
    false
}

/// Every kind is a distance of 32 bits.
fn patch(code: &mut [u8], _: u16, place: u64, destination: u64) -> Option<()> {
    let distance = i32::try_from(destination.wrapping_sub(place) as i64).ok()?;
    code[..4].copy_from_slice(&distance.to_le_bytes());
    Some(())
}

fn entry(symbol: Symbol) -> CompiledFunction {
    let instructions: [&[u8]; 4] = [
        &[0x48, 0x89, 0xe7], // mov rdi, rsp
        &[0x48, 0x89, 0xd6], // mov rsi, rdx
        &[0xe8, 0, 0, 0, 0], // call
        &[0x0f, 0x0b],       // ud2
    ];
    let code = instructions.concat();
    let relocations = vec![Relocation { offset: 7, symbol, kind: PLT32, addend: -4 }];
    CompiledFunction { text_bytes: code.len() as u32, code, align: 16, relocations, ..CompiledFunction::default() }
}

/// Eight bytes go in a vector register if they hold no integer. A vector keeps its halves together if it can.
fn split(shape: &Shape) -> Option<Pieces> {
    let within = |word: Piece| {
        shape.scalars.iter().filter(move |it| it.offset < word.offset + 8 && word.offset < it.offset + it.bytes)
    };
    let typed = |word: Piece| match word.bytes {
        _ if within(word).any(|scalar| scalar.class() == 0) => word,
        4 => Piece { ty: Type::F32, ..word },
        _ => Piece { ty: Type::F64, ..word },
    };
    let pieces: Pieces = (shape.size <= 16).then(|| c_abi::words(shape.size).map(typed).collect())?;
    Some(match pieces[..] {
        [low, high] if low.class() == 1 && within(high).all(|scalar| scalar.ty == Type::V128) => {
            [Piece { offset: 0, bytes: 16, ty: Type::V128 }].into_iter().collect()
        }
        _ => pieces,
    })
}
