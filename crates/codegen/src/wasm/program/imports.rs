//! What the name of an imported function means.

use aloop_ir::Signature;
use aloop_ir::Type::{self, I32, I64};
use wasm_encoder::InstructionSink;

use super::failure;
use crate::CodegenError;
use crate::wasm::emit::THROWN_TAG;

/// The module and the field.
pub(super) fn split_name(name: &str) -> (&str, &str) {
    name.split_once('.').unwrap_or(("env", name))
}

/// An import from the module `wasm`, which is an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intrinsic {
    MemorySize,
    MemoryGrow,
    MemoryCopy,
    MemoryFill,
    Throw,
}

const INTRINSICS: &[(&str, Intrinsic, &[Type], &[Type])] = &[
    ("memory.size", Intrinsic::MemorySize, &[], &[I32]),
    ("memory.grow", Intrinsic::MemoryGrow, &[I32], &[I32]),
    ("memory.copy", Intrinsic::MemoryCopy, &[I64, I64, I64], &[]),
    ("memory.fill", Intrinsic::MemoryFill, &[I64, I32, I64], &[]),
    ("throw", Intrinsic::Throw, &[I64], &[]),
];

impl Intrinsic {
    pub fn find(name: &str, signature: &Signature) -> Result<Option<Self>, CodegenError> {
        let ("wasm", field) = split_name(name) else { return Ok(None) };
        let Some(&(_, intrinsic, params, results)) = INTRINSICS.iter().find(|row| row.0 == field) else {
            let names: Vec<_> = INTRINSICS.iter().map(|row| row.0).collect();
            return Err(failure(name, format!("the module \"wasm\" has only {}", names.join(", "))));
        };
        let wanted = Signature::new(params, results, signature.convention);
        if *signature == wanted { Ok(Some(intrinsic)) } else { Err(failure(name, format!("it must be {wanted}"))) }
    }

    /// Whether its i64 operands are addresses and lengths, which the instruction takes as i32.
    pub fn takes_addresses(self) -> bool {
        matches!(self, Self::MemoryCopy | Self::MemoryFill)
    }

    pub fn write<'a, 'b>(self, sink: &'a mut InstructionSink<'b>) -> &'a mut InstructionSink<'b> {
        match self {
            Self::MemorySize => sink.memory_size(0),
            Self::MemoryGrow => sink.memory_grow(0),
            Self::MemoryCopy => sink.memory_copy(0, 0),
            Self::MemoryFill => sink.memory_fill(0),
            Self::Throw => sink.throw(THROWN_TAG),
        }
    }
}
