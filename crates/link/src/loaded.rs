//! An image in executable memory, and what can be learnt from an address in it.

use std::io;
use std::ops::Range;

use aloop_codegen::SiteKind;
use aloop_ir::{Handle, Symbol, TrapCode};

use crate::frames::FrameTables;
use crate::{ExecutableMemory, Extent, Image};

#[derive(Debug)]
pub struct LoadedImage {
    memory: ExecutableMemory,
    extents: Vec<Extent>,
    tables: FrameTables,
}

impl LoadedImage {
    pub fn new(image: Image) -> io::Result<Self> {
        Ok(Self { memory: ExecutableMemory::new(&image.code)?, extents: image.extents, tables: image.tables })
    }

    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        self.memory.addresses()
    }

    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }

    #[inline]
    pub fn address_of(&self, symbol: Symbol) -> usize {
        self.addresses().start + self.extents[symbol.index()].start as usize
    }

    /// The instruction at `address`, if a function has one there. It allocates nothing, so a signal handler may ask.
    pub fn locate(&self, address: usize) -> Option<CodePoint<'_>> {
        let offset = u32::try_from(address.checked_sub(self.addresses().start)?).ok()?;
        let index = self.extents.partition_point(|extent| extent.start <= offset).checked_sub(1)?;
        let offset = offset - self.extents[index].start;
        (offset < self.extents[index].len).then(|| CodePoint { image: self, symbol: Symbol::new(index), offset })
    }

    /// Like [`LoadedImage::locate`] for a return address, which may lie just past its function.
    pub fn locate_return(&self, address: usize) -> Option<CodePoint<'_>> {
        self.locate(address.checked_sub(1)?).map(|point| CodePoint { offset: point.offset + 1, ..point })
    }
}

/// A place in a function's code.
#[derive(Clone, Copy, Debug)]
pub struct CodePoint<'a> {
    image: &'a LoadedImage,
    pub symbol: Symbol,
    pub offset: u32,
}

impl CodePoint<'_> {
    /// How far above the stack pointer the return address is, unless it is still in its register.
    pub fn return_slot(self) -> Option<usize> {
        let tables = &self.image.tables;
        let above = tables.depth(self.symbol, self.offset).checked_sub(tables.rows[self.symbol.index()].return_depth?);
        above.map(|above| above as usize)
    }

    /// How far the stack pointer rises from here until the function has returned.
    pub fn frame_bytes(self) -> usize {
        let tables = &self.image.tables;
        (tables.depth(self.symbol, self.offset) + tables.rows[self.symbol.index()].released_bytes) as usize
    }

    /// The address that catches for the call that returns here.
    pub fn landing(self) -> Option<usize> {
        let landing = self.image.tables.landing(self.symbol, self.offset)?;
        Some(self.image.address_of(self.symbol) + landing as usize)
    }

    /// What a fault of this instruction means.
    pub fn trap(self) -> Option<TrapCode> {
        self.image.tables.sites(self.symbol).1.find_map(|site| match site.kind {
            SiteKind::Trap(code) if site.offset == self.offset => Some(code),
            _ => None,
        })
    }

    /// The functions and source offsets of the call that returns here, or else of the trap here: the innermost
    /// inlined function first. An offset is zero if it is unknown.
    pub fn sources(self, is_return_address: bool) -> Vec<(Symbol, u32)> {
        let (inlined, mut sites) = self.image.tables.sites(self.symbol);
        let site = sites.find(|site| site.offset == self.offset && (site.kind == SiteKind::Call) == is_return_address);
        let mut position = site.map(|site| site.position).unwrap_or_default();
        let mut sources = Vec::new();
        while let Some(index) = position.inlined.checked_sub(1) {
            sources.push((inlined[index as usize].callee, position.offset));
            position = inlined[index as usize].call;
        }
        sources.push((self.symbol, position.offset));
        sources
    }
}
