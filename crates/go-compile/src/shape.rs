//! How values of Go's types lie in memory and in registers. `runtime/signatures.go` follows the same rules.

use std::rc::Rc;
use std::sync::Arc;

use aloop_go::types::{Basic, Store, Type, TypeKind};
use aloop_ir::{Convention, Op, Signature, Type as Machine};
use rustc_hash::{FxHashMap, FxHashSet};

pub const WORD: u64 = 8;
/// A value with more scalars than this stays in memory, and is passed by its address.
const MAX_LEAVES: usize = 10;
/// Memory with more scalars than this is copied and cleared in bulk.
const MAX_PIECES: usize = 12;

/// An integer narrower than 32 bits is held extended as its sign asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    U8,
    I8,
    U16,
    I16,
    I32,
    I64,
    F32,
    F64,
    Ref,
}

impl Scalar {
    pub fn machine(self) -> Machine {
        match self {
            Self::I64 => Machine::I64,
            Self::F32 => Machine::F32,
            Self::F64 => Machine::F64,
            Self::Ref => Machine::Ref,
            _ => Machine::I32,
        }
    }

    pub fn load(self) -> Op {
        match self {
            Self::U8 => Op::Load8U,
            Self::I8 => Op::Load8S,
            Self::U16 => Op::Load16U,
            Self::I16 => Op::Load16S,
            _ => Op::Load,
        }
    }

    pub fn store(self) -> Op {
        match self {
            Self::U8 | Self::I8 => Op::Store8,
            Self::U16 | Self::I16 => Op::Store16,
            _ => Op::Store,
        }
    }

    pub fn bytes(self) -> u32 {
        self.load().narrow_bytes().unwrap_or(self.machine().bytes())
    }

    /// The constant for some bits in memory.
    pub fn extend(self, bits: u64) -> i64 {
        let unused = 64 - 8 * self.bytes();
        if let Self::I8 | Self::I16 = self {
            (bits << unused) as i64 >> unused
        } else {
            (bits << unused >> unused) as i64
        }
    }

    fn of(basic: Basic) -> &'static [Self] {
        match basic {
            Basic::Bool | Basic::Uint8 => &[Self::U8],
            Basic::Int8 => &[Self::I8],
            Basic::Uint16 => &[Self::U16],
            Basic::Int16 => &[Self::I16],
            Basic::Int32 | Basic::Uint32 => &[Self::I32],
            Basic::Float32 => &[Self::F32],
            Basic::Float64 => &[Self::F64],
            Basic::Complex64 => &[Self::F32; 2],
            Basic::Complex128 => &[Self::F64; 2],
            Basic::String => &[Self::Ref, Self::I64],
            Basic::UnsafePointer | Basic::UntypedNil => &[Self::Ref],
            _ => &[Self::I64],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub offset: i32,
    pub scalar: Scalar,
}

#[derive(Debug)]
pub struct Shape {
    pub size: u64,
    pub align: u64,
    /// The length of the part that holds pointers.
    pub pointer_bytes: u64,
    /// Its scalars, if they are few.
    pub pieces: Option<Vec<Leaf>>,
    in_registers: bool,
    /// Whether equal values are equal bytes.
    pub is_plain: bool,
    /// Those of a struct's fields.
    pub offsets: Vec<u64>,
}

impl Shape {
    /// The scalars that stand for a value, unless it stays in memory.
    pub fn leaves(&self) -> Option<&[Leaf]> {
        self.pieces.as_deref().filter(|_| self.in_registers)
    }

    /// The pieces in which to copy or clear it in line, if they are few.
    pub fn moves(&self, most_bytes: u64) -> Option<Vec<Leaf>> {
        let is_coarse = |pieces: &&Vec<Leaf>| self.in_registers || pieces.iter().all(|it| it.scalar.bytes() >= 4);
        if let Some(pieces) = self.pieces.as_ref().filter(|pieces| self.has_pointers() || is_coarse(pieces)) {
            return Some(pieces.clone());
        }
        let scalar = [Scalar::I64, Scalar::I32, Scalar::U16, Scalar::U8]
            .into_iter()
            .find(|it| self.size >= it.bytes().into())?;
        let width = u64::from(scalar.bytes());
        // The last piece may overlap the one before it.
        let offsets = (0..self.size).step_by(width as usize).map(|at| at.min(self.size - width) as i32);
        (!self.has_pointers() && self.size <= most_bytes)
            .then(|| offsets.map(|offset| Leaf { offset, scalar }).collect())
    }

    pub fn has_pointers(&self) -> bool {
        self.pointer_bytes != 0
    }

    /// Whether an interface holds the value itself, and not a pointer to it.
    pub fn is_direct(&self) -> bool {
        self.size == WORD && self.has_pointers()
    }

    /// The leaves of the part at an offset.
    pub fn leaves_within(&self, offset: u64, size: u64) -> std::ops::Range<usize> {
        let leaves = self.leaves().unwrap_or_default();
        let before = |end: u64| leaves.partition_point(|leaf| (leaf.offset as u64) < end);
        before(offset)..before(offset + size)
    }

    fn add(&mut self, offset: u64, part: &Shape) {
        self.in_registers &= part.in_registers;
        self.is_plain &= part.is_plain;
        if part.has_pointers() {
            self.pointer_bytes = offset.saturating_add(part.pointer_bytes);
        }
        self.pieces = self.pieces.take().zip(part.pieces.as_ref()).and_then(|(mut pieces, more)| {
            pieces.extend(more.iter().map(|leaf| Leaf { offset: leaf.offset + offset as i32, ..*leaf }));
            (pieces.len() <= MAX_PIECES).then_some(pieces)
        });
    }
}

pub struct Shapes<'p> {
    store: &'p Store,
    known: FxHashMap<Type, Rc<Shape>>,
    signatures: FxHashSet<Arc<Signature>>,
}

impl<'p> Shapes<'p> {
    pub fn new(store: &'p Store) -> Self {
        Self { store, known: FxHashMap::default(), signatures: FxHashSet::default() }
    }

    pub fn of(&mut self, ty: Type) -> Rc<Shape> {
        if let Some(shape) = self.known.get(&ty) {
            return shape.clone();
        }
        let shape = Rc::new(self.compute(ty));
        self.known.insert(ty, shape.clone());
        shape
    }

    fn compute(&mut self, ty: Type) -> Shape {
        let store = self.store;
        let layout = store.layout(ty).expect("type parameters were substituted");
        let mut shape = Shape {
            size: layout.size,
            align: layout.align,
            pointer_bytes: 0,
            pieces: Some(Vec::new()),
            in_registers: true,
            is_plain: true,
            offsets: Vec::new(),
        };
        let (scalars, is_plain): (&[Scalar], bool) = match store.under(ty) {
            TypeKind::Basic(basic) => (Scalar::of(*basic), !basic.is(Basic::FLOAT | Basic::COMPLEX | Basic::STRING)),
            TypeKind::Slice(_) => (&[Scalar::Ref, Scalar::I64, Scalar::I64], false),
            // Types and method tables are never freed, so the collector need not see the first word.
            TypeKind::Interface(_) => (&[Scalar::I64, Scalar::Ref], false),
            TypeKind::Map { .. } | TypeKind::Func(_) => (&[Scalar::Ref], false),
            &TypeKind::Array { len, element } => {
                let element = self.of(element);
                let first = (0..len.min(MAX_PIECES as u64 + 1)).chain((len > MAX_PIECES as u64 + 1).then(|| len - 1));
                first.for_each(|index| shape.add(index.saturating_mul(element.size), &element));
                shape.in_registers &= len <= 1 || element.size == 0;
                shape.is_plain &= store.is_comparable(ty);
                (&[], true)
            }
            TypeKind::Struct(fields) => {
                shape.offsets = store.offsets(fields).expect("it has a layout");
                let mut compared_bytes = 0u64;
                for (index, field) in fields.iter().enumerate() {
                    let part = self.of(field.ty);
                    shape.add(shape.offsets[index], &part);
                    let is_compared = field.member.name != aloop_go_syntax::Name::BLANK;
                    compared_bytes = compared_bytes.saturating_add(if is_compared { part.size } else { 0 });
                }
                (&[], compared_bytes == shape.size)
            }
            _ => (&[Scalar::Ref], true),
        };
        let mut offset = 0;
        for &scalar in scalars {
            shape.pieces.iter_mut().for_each(|pieces| pieces.push(Leaf { offset, scalar }));
            offset += scalar.bytes() as i32;
            shape.pointer_bytes = if scalar == Scalar::Ref { offset as u64 } else { shape.pointer_bytes };
        }
        shape.is_plain &= is_plain;
        shape.in_registers &= shape.pieces.as_ref().is_some_and(|pieces| pieces.len() <= MAX_LEAVES);
        shape
    }

    /// That of a struct's field or an array's element.
    pub fn part_offset(&mut self, ty: Type, index: u64) -> u64 {
        match *self.store.under(ty) {
            TypeKind::Array { element, .. } => index * self.of(element).size,
            _ => self.of(ty).offsets[index as usize],
        }
    }

    /// A bit for each word up to the last pointer, lowest first.
    pub fn pointer_mask(&mut self, ty: Type) -> Vec<u8> {
        let mut mask = vec![0; self.of(ty).pointer_bytes.div_ceil(8 * WORD) as usize];
        self.mark_pointers(ty, 0, &mut mask);
        mask
    }

    fn mark_pointers(&mut self, ty: Type, start: u64, mask: &mut [u8]) {
        let shape = self.of(ty);
        match (&shape.pieces, self.store.under(ty)) {
            _ if !shape.has_pointers() => {}
            (Some(pieces), _) => {
                for leaf in pieces.iter().filter(|leaf| leaf.scalar == Scalar::Ref) {
                    let word = (start + leaf.offset as u64) / WORD;
                    mask[word as usize / 8] |= 1 << (word % 8);
                }
            }
            (_, &TypeKind::Array { len, element }) => {
                (0..len).for_each(|index| self.mark_pointers(element, start + index * (shape.size / len), mask));
            }
            (_, TypeKind::Struct(fields)) => {
                fields
                    .iter()
                    .zip(&shape.offsets)
                    .for_each(|(field, at)| self.mark_pointers(field.ty, start + at, mask));
            }
            _ => unreachable!("only arrays and structs are large"),
        }
    }

    pub fn intern(&mut self, params: Vec<Machine>, results: Vec<Machine>) -> Arc<Signature> {
        let signature = Signature { params, results, convention: Convention::Internal };
        if let Some(known) = self.signatures.get(&signature) {
            return known.clone();
        }
        let signature = Arc::new(signature);
        self.signatures.insert(signature.clone());
        signature
    }

    /// The address for each result that stays in memory follows the parameters.
    pub fn signature(&mut self, params: impl IntoIterator<Item = Type>, results: Type) -> Arc<Signature> {
        let (mut taken, mut given) = (Vec::new(), Vec::new());
        let params = params.into_iter().map(|ty| (ty, false));
        for (ty, is_result) in params.chain(self.store.list(results).iter().map(|&ty| (ty, true))) {
            match self.of(ty).leaves() {
                Some(leaves) => {
                    if is_result { &mut given } else { &mut taken }.extend(leaves.iter().map(|it| it.scalar.machine()));
                }
                None => taken.push(Machine::Ref),
            }
        }
        self.intern(taken, given)
    }
}
