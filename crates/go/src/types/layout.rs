//! Sizes, alignments and offsets, which are the same on every target and the same as gc's.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Basic, Field, Store, Type, TypeKind};
use crate::object::Flags;

const WORD: u64 = 8;

/// A size that does not fit is `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

fn align_up(offset: u64, align: u64) -> u64 {
    offset.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}

impl Store {
    /// `None` if it depends on a type parameter.
    pub fn layout(&self, ty: Type) -> Option<Layout> {
        const VARIES: u8 = u8::MAX;
        let data = self.data(ty);
        match data.align.load(Acquire) {
            0 => {}
            VARIES => return None,
            align => return Some(Layout { size: data.size.load(Relaxed), align: align.into() }),
        }
        let mut layout = self.compute_layout(ty);
        if let (TypeKind::Named { object, .. }, Some(layout)) = (&data.kind, &mut layout)
            && self.has_flag(*object, Flags::ALIGN_64)
        {
            layout.align = 8;
        }
        data.size.store(layout.map_or(0, |layout| layout.size), Relaxed);
        data.align.store(layout.map_or(VARIES, |layout| layout.align as u8), Release);
        layout
    }

    fn compute_layout(&self, ty: Type) -> Option<Layout> {
        let words = |count: u64| Layout { size: count * WORD, align: WORD };
        Some(match self.under(ty) {
            TypeKind::Basic(basic) => {
                let size = u64::from(basic.bits().unwrap_or(8) / 8);
                Layout { size, align: if basic.is(Basic::COMPLEX) { size.div_ceil(2) } else { size.min(WORD) } }
            }
            TypeKind::Slice(_) => words(3),
            TypeKind::Interface(_) => words(2),
            TypeKind::Array { len, element } => {
                let element = self.layout(*element)?;
                Layout { size: element.size.saturating_mul(*len), ..element }
            }
            TypeKind::Struct(fields) => self.place(fields, |_| {})?,
            TypeKind::Param(_) => return None,
            _ => words(1),
        })
    }

    /// The offset of each field of a struct.
    pub fn offsets(&self, fields: &[Field]) -> Option<Vec<u64>> {
        let mut offsets = Vec::with_capacity(fields.len());
        self.place(fields, |offset| offsets.push(offset)).map(|_| offsets)
    }

    fn place(&self, fields: &[Field], mut placed: impl FnMut(u64)) -> Option<Layout> {
        let (mut end, mut align, mut last_size) = (0, 1, 0);
        for field in fields {
            let layout = self.layout(field.ty)?;
            let offset = align_up(end, layout.align);
            placed(offset);
            (end, align, last_size) = (offset.saturating_add(layout.size), align.max(layout.align), layout.size);
        }
        // The address of an empty last field must not point at the next object.
        let padding = u64::from(end > 0 && last_size == 0);
        Some(Layout { size: align_up(end.saturating_add(padding), align), align })
    }
}
