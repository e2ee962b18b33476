//! Where C puts arguments and results of any type. Each target states its [`Rules`].

use aloop_ir::Type;
use smallvec::SmallVec;

/// What a convention looks at in a C type.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub size: u32,
    pub align: u32,
    /// The scalars in it, if it has at most [`Shape::MAX_DESCRIBED`] bytes. Those of a union overlap.
    pub scalars: SmallVec<[Piece; 4]>,
}

impl Shape {
    /// No target passes more than this in registers.
    pub const MAX_DESCRIBED: u32 = 64;
}

/// Some bytes of a value, and the type that holds them. An integer of any size is an i64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    pub bytes: u32,
    pub ty: Type,
}

impl Piece {
    /// Its register file: 0 for integers, 1 for floats and vectors.
    pub fn class(&self) -> usize {
        crate::machine::class(self.ty)
    }
}

pub type Pieces = SmallVec<[Piece; 4]>;

#[derive(Debug)]
pub struct Rules {
    /// The number of argument registers in each class.
    pub registers: [u32; 2],
    /// A register's worth at a time; nothing if the value stays in memory.
    pub split: fn(&Shape) -> Option<Pieces>,
    /// Whether an argument that stays in memory is copied and passed as a pointer, rather than put on the stack.
    pub passes_copies: bool,
    /// Whether integers aligned to 16 start in an even register.
    pub aligns_pairs: bool,
    /// Whether an argument that finds too few registers leaves none for later ones.
    pub closes_registers: bool,
    /// Whether the address for a result in memory is in the extra register of `c_extra`. If not, it is the first
    /// argument, and is returned too.
    pub result_address_is_extra: bool,
    /// Whether a variadic call puts the number of its vector registers in the extra register.
    pub counts_vectors: bool,
    pub list: ListLayout,
}

/// The fields of `va_list`. The next argument of each class is at a base plus a 32-bit offset, which grows by 8 for an
/// integer register and 16 for a vector one. When the registers are used up, it is on the stack.
#[derive(Clone, Copy, Debug)]
pub struct ListLayout {
    pub size: u32,
    pub stack_at: i32,
    pub bases_at: [i32; 2],
    pub offsets_at: [i32; 2],
    /// The offset that stands for each class's first register.
    pub first_offsets: [i32; 2],
}

/// The bytes in which `va_list` keeps a register of each class.
pub const SAVED_BYTES: [u32; 2] = [8, 16];

/// Where one argument goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// Each piece, with the number of its register among the arguments of its class.
    Registers(SmallVec<[(Piece, u32); 4]>),
    /// The offset of its bytes among the arguments on the stack.
    Stack(u32),
}

/// Gives out the places of a call's arguments, in order.
#[derive(Clone, Debug)]
pub struct Placer {
    rules: &'static Rules,
    pub used: [u32; 2],
    pub stack_bytes: u32,
}

impl Rules {
    pub fn placer(&'static self) -> Placer {
        Placer { rules: self, used: [0; 2], stack_bytes: 0 }
    }

    /// Whether a pointer to a copy is passed in the value's place.
    pub fn is_indirect(&self, shape: &Shape) -> bool {
        self.passes_copies && (self.split)(shape).is_none()
    }
}

impl Placer {
    /// `shape` is not [indirect](Rules::is_indirect).
    pub fn next(&mut self, shape: &Shape) -> Place {
        let rules = self.rules;
        if let Some(pieces) = (rules.split)(shape) {
            let mut used = self.used;
            if rules.aligns_pairs && shape.align == 16 && pieces.iter().any(|piece| piece.class() == 0) {
                used[0] = used[0].next_multiple_of(2);
            }
            let mut take = |piece: Piece| {
                used[piece.class()] += 1;
                (piece, used[piece.class()] - 1)
            };
            let placed = pieces.into_iter().map(&mut take).collect();
            let Some(short) = (0..2).find(|&class| used[class] > rules.registers[class]) else {
                self.used = used;
                return Place::Registers(placed);
            };
            if rules.closes_registers {
                self.used[short] = rules.registers[short];
            }
        }
        let offset = self.stack_bytes.next_multiple_of(shape.align.max(8));
        self.stack_bytes = offset + shape.size.next_multiple_of(8);
        Place::Stack(offset)
    }
}

/// A value cut into integers of eight bytes, and a shorter last one.
pub fn words(size: u32) -> impl Iterator<Item = Piece> {
    (0..size).step_by(8).map(move |offset| Piece { offset, bytes: (size - offset).min(8), ty: Type::I64 })
}
