//! Linux on arm64, as Arm's procedure call standard and its ELF supplement define it.

use aloop_ir::Symbol;

use crate::c_abi::{self, ListLayout, Piece, Pieces, Rules, Shape};
use crate::pipeline::Pipeline;
use crate::{Architecture, CompiledFunction, Relocation, RelocationKinds, Target};

pub(super) const ADR_PREL_PG_HI21: u16 = 275;
pub(super) const ADD_ABS_LO12_NC: u16 = 277;
pub(super) const JUMP26: u16 = 282;
pub(super) const CALL26: u16 = 283;
pub(super) const TLSIE_ADR_GOTTPREL_PAGE21: u16 = 541;
pub(super) const TLSIE_LD64_GOTTPREL_LO12_NC: u16 = 542;

pub(crate) static ARCHITECTURE: Architecture = Architecture {
    target: Target::Aarch64Linux,
    runs_here: |_| cfg!(target_arch = "aarch64"),
    backend: if cfg!(any(test, feature = "aarch64", target_arch = "aarch64")) {
        Some(Pipeline::<super::Arm64>::boxed)
    } else {
        None
    },
    #[cfg(feature = "listing")]
    disassemble: super::listing::disassemble,
    elf_machine: 183,
    padding: 0,
    pushed_bytes: 0,
    stack_register: 31,
    anchor_register: 29,
    return_register: 30,
    relocations: RelocationKinds {
        address: 257,
        short_address: 258,
        distance: 261,
        own_address: 1027,
        thread_offset: 1030,
    },
    patch,
    thread_data_offset: |_, align| 16u64.next_multiple_of(align) as i64,
    entry,
    dynamic_loader: "/lib/ld-linux-aarch64.so.1",
    linux: super::linux::LINUX,
    c: Rules {
        registers: [8, 8],
        split,
        passes_copies: true,
        aligns_pairs: true,
        closes_registers: true,
        result_address_is_extra: true,
        counts_vectors: false,
        list: ListLayout { size: 32, stack_at: 0, bases_at: [8, 16], offsets_at: [24, 28], first_offsets: [-64, -128] },
    },
};

fn patch(code: &mut [u8], kind: u16, place: u64, destination: u64) -> Option<()> {
    let signed = |number: i64, bits: u32| {
        (-1 << (bits - 1)..1 << (bits - 1)).contains(&number).then_some(number as u32 & ((1 << bits) - 1))
    };
    let low = destination as u32 & 0xfff;
    let field = match kind {
        JUMP26 | CALL26 => signed(destination.wrapping_sub(place) as i64 >> 2, 26)?,
        ADR_PREL_PG_HI21 | TLSIE_ADR_GOTTPREL_PAGE21 => {
            let pages = signed((destination >> 12) as i64 - (place >> 12) as i64, 21)?;
            (pages & 3) << 29 | (pages >> 2) << 5
        }
        ADD_ABS_LO12_NC => low << 10,
        TLSIE_LD64_GOTTPREL_LO12_NC => (low >> 3) << 10,
        _ => return None,
    };
    let instruction = code.first_chunk_mut()?;
    *instruction = (u32::from_le_bytes(*instruction) | field).to_le_bytes();
    Some(())
}

fn entry(symbol: Symbol) -> CompiledFunction {
    let instructions: [u32; 4] = [
        0xaa00_03e1, // mov x1, x0
        0x9100_03e0, // mov x0, sp
        0x9400_0000, // bl
        0x0000_0000, // udf
    ];
    let code = instructions.map(u32::to_le_bytes).concat();
    let relocations = vec![Relocation { offset: 8, symbol, kind: CALL26, addend: 0 }];
    CompiledFunction { text_bytes: code.len() as u32, code, align: 16, relocations, ..CompiledFunction::default() }
}

/// Up to four floats or vectors of one type get a register each. Anything else is integers, if it is small.
fn split(shape: &Shape) -> Option<Pieces> {
    if let Some(&first) = shape.scalars.first()
        && first.class() == 1
        && shape.size <= 4 * first.bytes
        && shape.scalars.iter().all(|scalar| scalar.ty == first.ty)
    {
        return Some((0..shape.size).step_by(first.bytes as usize).map(|offset| Piece { offset, ..first }).collect());
    }
    (shape.size <= 16).then(|| c_abi::words(shape.size).collect())
}
