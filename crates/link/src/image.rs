//! Joins compiled functions into one run of position-independent code.

use aloop_codegen::{CompiledFunction, Cpu, Relocation};
use aloop_ir::Handle;
use serde::{Deserialize, Serialize};

use crate::frames::{FrameTables, FunctionTables};

/// Calls reach across the image with 32-bit displacements.
pub const MAX_IMAGE_BYTES: usize = i32::MAX as usize;

/// A compiled function in the least memory, waiting for the others.
#[derive(Debug)]
pub struct PackedFunction {
    code: Box<[u8]>,
    text_bytes: u32,
    align: u32,
    relocations: Box<[Relocation]>,
    tables: FunctionTables,
}

impl From<CompiledFunction> for PackedFunction {
    fn from(function: CompiledFunction) -> Self {
        Self {
            // Copying, unlike shrinking, leaves no holes in the heap.
            code: function.code[..].into(),
            text_bytes: function.text_bytes,
            align: function.align.max(1),
            relocations: function.relocations[..].into(),
            tables: FunctionTables::new(&function),
        }
    }
}

/// Where a function lies in an [`Image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub start: u32,
    pub len: u32,
    /// The length of the instructions, which the function's constants follow.
    pub text_bytes: u32,
}

/// Code whose calls are resolved. It runs at any address that is a multiple of 4096.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Image {
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// By symbol, which is also by address.
    pub extents: Vec<Extent>,
    pub tables: FrameTables,
}

impl Image {
    /// Links the functions, each of which is the symbol with its index. None if they exceed [`MAX_IMAGE_BYTES`],
    /// or the reach of the target's calls.
    pub fn link(cpu: Cpu, functions: Vec<PackedFunction>) -> Option<Self> {
        let mut image = Self::default();
        image.append(cpu, functions).map(|()| image)
    }

    /// Like [`Image::link`], for the next symbols.
    pub fn append(&mut self, cpu: Cpu, functions: Vec<PackedFunction>) -> Option<()> {
        let (architecture, first, mut end) = (cpu.architecture(), self.extents.len(), self.code.len());
        for function in &functions {
            let start = end.next_multiple_of(function.align as usize);
            end = Some(start + function.code.len()).filter(|&end| end <= MAX_IMAGE_BYTES)?;
            let (len, text_bytes) = (function.code.len() as u32, function.text_bytes);
            self.extents.push(Extent { start: start as u32, len, text_bytes });
        }
        self.code.reserve_exact(end - self.code.len());
        for (function, extent) in functions.into_iter().zip(&self.extents[first..]) {
            self.code.resize(extent.start as usize, architecture.padding);
            self.code.extend_from_slice(&function.code);
            for relocation in &function.relocations {
                let field = extent.start + relocation.offset;
                let start = u64::from(self.extents[relocation.symbol.index()].start);
                let destination = start.wrapping_add_signed(relocation.addend.into());
                (architecture.patch)(&mut self.code[field as usize..], relocation.kind, field.into(), destination)?;
            }
            self.tables.push(function.tables, architecture.pushed_bytes);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use aloop_ir::Symbol;

    use super::*;

    #[test]
    fn aligns_functions_and_resolves_calls_both_ways() {
        let calling = |callee| CompiledFunction {
            code: vec![0xe8, 0, 0, 0, 0],
            align: 16,
            relocations: vec![Relocation { offset: 1, symbol: Symbol(callee), kind: 4, addend: -4 }],
            ..CompiledFunction::default()
        };
        let image = Image::link(Cpu::X86_64V2, vec![calling(1).into(), calling(0).into()]).unwrap();
        assert_eq!(image.extents[1].start, 16);
        assert_eq!(image.code[1..5], 11i32.to_le_bytes());
        assert_eq!(image.code[17..], (-21i32).to_le_bytes());
    }
}
