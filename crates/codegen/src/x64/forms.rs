//! The table of instruction forms. One row gives the operands, the width of a memory operand and the bytes.
//!
//! The first word of a form's name is its mnemonic, less the `v` of a VEX encoding. The build script reads this file
//! too, to check the selection rules against it.

/// Which values a form reads and writes. The last input is the one that may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `result = op(a, b)`. Without VEX, the result overwrites `a`.
    Binary,
    /// `result = op(a)`, with an opcode extension. Without VEX, the result overwrites `a`.
    InPlace,
    /// `result = op(a)`.
    Unary,
    /// `result = op(a)` in the low lane only, so it waits for whatever the other lanes came from.
    LowLane,
    /// `result = op(a)`, with the result in the field that usually names memory.
    Extract,
    /// `result = op(a, b, c)`, overwriting `a`.
    Accumulate,
    /// `result = op(a, b, c)`, where the upper half of the immediate byte names the register `a`.
    Masked,
    /// `op(a, b)` sets the flags, or changes the memory `b`.
    Pair,
    /// `op(a)` with an opcode extension sets the flags, changes the memory `a`, or has implicit operands.
    Single,
}

impl Shape {
    pub const fn inputs(self) -> usize {
        match self {
            Self::InPlace | Self::Unary | Self::LowLane | Self::Extract | Self::Single => 1,
            Self::Binary | Self::Pair => 2,
            Self::Accumulate | Self::Masked => 3,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    Byte,
    Word,
    Long,
    /// Four bytes, or one with the opcode's sign-extension bit.
    Shortest,
}

/// What a form yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yields {
    /// An integer as wide as the operation.
    Integer,
    F32,
    F64,
    Vector,
}

/// Properties of a form.
pub mod is {
    /// 64 bits wide if its first input is.
    pub const SIZED: u16 = 1;
    pub const WIDE: u16 = 1 << 1;
    pub const COMMUTING: u16 = 1 << 2;
    /// Encoded with VEX on CPUs that have AVX.
    pub const SSE: u16 = 1 << 3;
    pub const VEX: u16 = 1 << 4;
    /// Changes the flags.
    pub const FLAGGING: u16 = 1 << 5;
    /// Leaves the zero and sign flags describing its result.
    pub const TESTING: u16 = 1 << 6 | FLAGGING;
    /// Its register operands are bytes.
    pub const BYTEWISE: u16 = 1 << 7;
    /// A condition is added to its opcode.
    pub const CONDITIONAL: u16 = 1 << 8;
    /// Its last input cannot be in memory.
    pub const DIRECT: u16 = 1 << 9;
    /// The register is added to its opcode.
    pub const SHORT: u16 = 1 << 10;
    /// It exists only for vectors of over 128 bits.
    pub const LONG: u16 = 1 << 11 | VEX;
}

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub shape: Shape,
    pub yields: Yields,
    /// The mandatory prefix, or zero.
    pub prefix: u8,
    /// 0 for one-byte opcodes; 1, 2 and 3 for those after `0f`, `0f 38` and `0f 3a`.
    pub map: u8,
    pub opcode: u8,
    pub extension: u8,
    pub immediate: Immediate,
    /// The bytes of a memory operand; zero for those of the operation.
    pub memory_bytes: u8,
    properties: u16,
}

impl Encoding {
    #[inline]
    pub const fn is(&self, property: u16) -> bool {
        self.properties & property == property
    }

    /// The bytes of a memory operand, if the vectors have `16 << length`.
    #[inline]
    pub const fn memory_bytes_at(&self, length: u8) -> u8 {
        if self.memory_bytes == 16 { 16 << length } else { self.memory_bytes }
    }

    const fn digit(self, extension: u8) -> Self {
        Self { extension, ..self }
    }

    const fn imm(self, immediate: Immediate) -> Self {
        Self { immediate, ..self }
    }

    const fn ib(self) -> Self {
        self.imm(Immediate::Byte)
    }

    const fn reads(self, memory_bytes: u8) -> Self {
        Self { memory_bytes, ..self }
    }

    const fn gives(self, yields: Yields) -> Self {
        Self { yields, ..self }
    }
}

/// `bytes` is the opcode as the manuals write it: prefix, escapes, opcode.
const fn int(shape: Shape, bytes: u32, properties: u16) -> Encoding {
    let (map, prefix) = match bytes.to_be_bytes() {
        [prefix, 0x0f, 0x38, _] => (2, prefix),
        [prefix, 0x0f, 0x3a, _] => (3, prefix),
        [_, prefix, 0x0f, _] => (1, prefix),
        [_, _, prefix, _] => (0, prefix),
    };
    let (yields, immediate) = (Yields::Integer, Immediate::None);
    Encoding { shape, yields, prefix, map, opcode: bytes as u8, extension: 0, immediate, memory_bytes: 0, properties }
}

const fn packed(shape: Shape, bytes: u32, properties: u16) -> Encoding {
    int(shape, bytes, properties | is::SSE).reads(16).gives(Yields::Vector)
}

const fn single(shape: Shape, bytes: u32, properties: u16) -> Encoding {
    packed(shape, bytes, properties).reads(4).gives(Yields::F32)
}

const fn double(shape: Shape, bytes: u32, properties: u16) -> Encoding {
    packed(shape, bytes, properties).reads(8).gives(Yields::F64)
}

macro_rules! forms {
    ($($name:ident = $encoding:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Form { $($name,)* }

        impl Form {
            #[allow(dead_code, reason = "the build script and the tests go through all forms")]
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }

        static ENCODINGS: [Encoding; Form::ALL.len()] = {
            use {Immediate::{Long, Shortest, Word}, Shape::*, Yields::*, is::*};
            const C: u16 = COMMUTING;
            [$($encoding,)*]
        };
    };
}

impl Form {
    #[inline]
    pub fn encoding(self) -> &'static Encoding {
        &ENCODINGS[self as usize]
    }

    #[allow(dead_code, reason = "the build script has no use for it")]
    pub fn compares_lanes(self) -> bool {
        matches!(self, Self::Cmpps | Self::Cmppd | Self::Pcmpeqd | Self::Pcmpeqq | Self::Pcmpgtd | Self::Pcmpgtq)
    }

    /// The form that takes a constant in place of this one's second input.
    #[inline]
    pub fn with_constant(self) -> Option<Self> {
        Some(match self {
            Self::Add => Self::AddImm,
            Self::Sub => Self::SubImm,
            Self::And => Self::AndImm,
            Self::Or => Self::OrImm,
            Self::Xor => Self::XorImm,
            Self::Imul => Self::ImulImm,
            Self::Cmp => Self::CmpImm,
            Self::Test => Self::TestImm,
            _ => return None,
        })
    }
}

forms! {
    Add = int(Binary, 0x03, SIZED | TESTING | C);
    Or = int(Binary, 0x0b, SIZED | TESTING | C);
    And = int(Binary, 0x23, SIZED | TESTING | C);
    Sub = int(Binary, 0x2b, SIZED | TESTING);
    Xor = int(Binary, 0x33, SIZED | TESTING | C);
    Imul = int(Binary, 0x0f_af, SIZED | FLAGGING | C);
    Cmov = int(Binary, 0x0f_40, SIZED | CONDITIONAL);
    AddImm = int(InPlace, 0x81, SIZED | TESTING).digit(0).imm(Shortest);
    OrImm = int(InPlace, 0x81, SIZED | TESTING).digit(1).imm(Shortest);
    AndImm = int(InPlace, 0x81, SIZED | TESTING).digit(4).imm(Shortest);
    SubImm = int(InPlace, 0x81, SIZED | TESTING).digit(5).imm(Shortest);
    XorImm = int(InPlace, 0x81, SIZED | TESTING).digit(6).imm(Shortest);
    ImulImm = int(Unary, 0x69, SIZED | FLAGGING).imm(Shortest);
    AddTo = int(Pair, 0x01, SIZED | FLAGGING);
    OrTo = int(Pair, 0x09, SIZED | FLAGGING);
    AndTo = int(Pair, 0x21, SIZED | FLAGGING);
    SubFrom = int(Pair, 0x29, SIZED | FLAGGING);
    XorTo = int(Pair, 0x31, SIZED | FLAGGING);
    AddImmTo = int(Single, 0x81, SIZED | FLAGGING).digit(0).imm(Shortest);
    OrImmTo = int(Single, 0x81, SIZED | FLAGGING).digit(1).imm(Shortest);
    AndImmTo = int(Single, 0x81, SIZED | FLAGGING).digit(4).imm(Shortest);
    SubImmFrom = int(Single, 0x81, SIZED | FLAGGING).digit(5).imm(Shortest);
    XorImmTo = int(Single, 0x81, SIZED | FLAGGING).digit(6).imm(Shortest);
    Not = int(InPlace, 0xf7, SIZED).digit(2);
    Neg = int(InPlace, 0xf7, SIZED | TESTING).digit(3);
    Bswap = int(InPlace, 0x0f_c8, SIZED | SHORT | DIRECT);
    MulFull = int(Single, 0xf7, SIZED | FLAGGING).digit(4);
    ImulFull = int(Single, 0xf7, SIZED | FLAGGING).digit(5);
    Div = int(Single, 0xf7, SIZED | FLAGGING).digit(6);
    Idiv = int(Single, 0xf7, SIZED | FLAGGING).digit(7);
    RolImm = int(InPlace, 0xc1, SIZED | FLAGGING).digit(0).ib();
    ShlImm = int(InPlace, 0xc1, SIZED | FLAGGING).digit(4).ib();
    ShrImm = int(InPlace, 0xc1, SIZED | FLAGGING).digit(5).ib();
    SarImm = int(InPlace, 0xc1, SIZED | FLAGGING).digit(7).ib();
    RolCl = int(InPlace, 0xd3, SIZED | FLAGGING).digit(0);
    RorCl = int(InPlace, 0xd3, SIZED | FLAGGING).digit(1);
    ShlCl = int(InPlace, 0xd3, SIZED | FLAGGING).digit(4);
    ShrCl = int(InPlace, 0xd3, SIZED | FLAGGING).digit(5);
    SarCl = int(InPlace, 0xd3, SIZED | FLAGGING).digit(7);
    // The count comes first in these four.
    Shlx = int(Binary, 0x660f_38f7, SIZED | VEX);
    Sarx = int(Binary, 0xf30f_38f7, SIZED | VEX);
    Shrx = int(Binary, 0xf20f_38f7, SIZED | VEX);
    Bzhi = int(Binary, 0x0f_38f5, SIZED | VEX | FLAGGING);
    Rorx = int(Unary, 0xf20f_3af0, SIZED | VEX).ib();
    Andn = int(Binary, 0x0f_38f2, SIZED | VEX | TESTING);
    Blsr = int(InPlace, 0x0f_38f3, SIZED | VEX | TESTING).digit(1);
    Blsi = int(InPlace, 0x0f_38f3, SIZED | VEX | TESTING).digit(3);
    Bsf = int(Unary, 0x0f_bc, SIZED | FLAGGING);
    Bsr = int(Unary, 0x0f_bd, SIZED | FLAGGING);
    Tzcnt = int(Unary, 0xf3_0fbc, SIZED | FLAGGING);
    Lzcnt = int(Unary, 0xf3_0fbd, SIZED | FLAGGING);
    Popcnt = int(Unary, 0xf3_0fb8, SIZED | FLAGGING);
    Cmp = int(Pair, 0x3b, SIZED | FLAGGING);
    Test = int(Pair, 0x85, SIZED | FLAGGING | C);
    Bt = int(Pair, 0x0f_a3, SIZED | FLAGGING | DIRECT);
    CmpImm = int(Single, 0x81, SIZED | FLAGGING).digit(7).imm(Shortest);
    TestImm = int(Single, 0xf7, SIZED | FLAGGING).digit(0).imm(Long);
    CmpByte = int(Pair, 0x3a, BYTEWISE | FLAGGING).reads(1);
    CmpByteImm = int(Single, 0x80, BYTEWISE | FLAGGING).digit(7).ib().reads(1);
    CmpWordImm = int(Single, 0x66_83, FLAGGING).digit(7).ib().reads(2);
    TestByteImm = int(Single, 0xf6, BYTEWISE | FLAGGING).digit(0).ib().reads(1);
    Set = int(Single, 0x0f_90, BYTEWISE | CONDITIONAL).reads(1);
    Lea = int(Unary, 0x8d, SIZED);
    Mov = int(Unary, 0x8b, SIZED);
    MovLong = int(Unary, 0x8b, 0);
    MovzxByte = int(Unary, 0x0f_b6, BYTEWISE).reads(1);
    MovzxWord = int(Unary, 0x0f_b7, 0).reads(2);
    MovsxByte = int(Unary, 0x0f_be, SIZED | BYTEWISE).reads(1);
    MovsxWord = int(Unary, 0x0f_bf, SIZED).reads(2);
    Movsxd = int(Unary, 0x63, WIDE).reads(4);
    MovTo = int(Pair, 0x89, SIZED);
    MovByteTo = int(Pair, 0x88, BYTEWISE).reads(1);
    MovWordTo = int(Pair, 0x66_89, 0).reads(2);
    MovImmTo = int(Single, 0xc7, SIZED).imm(Long);
    MovByteImmTo = int(Single, 0xc6, BYTEWISE).ib().reads(1);
    MovWordImmTo = int(Single, 0x66_c7, 0).imm(Word).reads(2);
    MovImm = int(Single, 0xb8, SHORT | DIRECT).imm(Long);
    XchgTo = int(Pair, 0x87, SIZED);
    XchgByteTo = int(Pair, 0x86, BYTEWISE).reads(1);
    XchgWordTo = int(Pair, 0x66_87, 0).reads(2);
    XaddTo = int(Pair, 0x0f_c1, SIZED | FLAGGING);
    XaddByteTo = int(Pair, 0x0f_c0, BYTEWISE | FLAGGING).reads(1);
    XaddWordTo = int(Pair, 0x66_0fc1, FLAGGING).reads(2);
    CmpxchgTo = int(Pair, 0x0f_b1, SIZED | FLAGGING);
    CmpxchgByteTo = int(Pair, 0x0f_b0, BYTEWISE | FLAGGING).reads(1);
    CmpxchgWordTo = int(Pair, 0x66_0fb1, FLAGGING).reads(2);
    Push = int(Single, 0x50, SHORT | DIRECT);
    Pop = int(Single, 0x58, SHORT | DIRECT);
    Call = int(Single, 0xff, FLAGGING).digit(2).reads(8);
    Jmp = int(Single, 0xff, 0).digit(4).reads(8);

    // Scalars are loaded and stored with these four; between registers they would merge lanes.
    Movss = single(Unary, 0xf3_0f10, 0);
    Movsd = double(Unary, 0xf2_0f10, 0);
    MovssTo = single(Pair, 0xf3_0f11, 0);
    MovsdTo = double(Pair, 0xf2_0f11, 0);
    Movups = packed(Unary, 0x0f_10, 0);
    MovupsTo = packed(Pair, 0x0f_11, 0);
    Movaps = packed(Unary, 0x0f_28, 0);
    Movd = packed(Unary, 0x66_0f6e, 0).reads(4);
    Movq = packed(Unary, 0x66_0f6e, WIDE).reads(8);
    MovdOut = packed(Extract, 0x66_0f7e, 0).reads(4).gives(Integer);
    MovqOut = packed(Extract, 0x66_0f7e, WIDE).reads(8).gives(Integer);
    MovqLow = packed(Unary, 0xf3_0f7e, 0).reads(8);
    Addss = single(Binary, 0xf3_0f58, C);
    Addsd = double(Binary, 0xf2_0f58, C);
    Mulss = single(Binary, 0xf3_0f59, C);
    Mulsd = double(Binary, 0xf2_0f59, C);
    Subss = single(Binary, 0xf3_0f5c, 0);
    Subsd = double(Binary, 0xf2_0f5c, 0);
    Minss = single(Binary, 0xf3_0f5d, 0);
    Minsd = double(Binary, 0xf2_0f5d, 0);
    Divss = single(Binary, 0xf3_0f5e, 0);
    Divsd = double(Binary, 0xf2_0f5e, 0);
    Maxss = single(Binary, 0xf3_0f5f, 0);
    Maxsd = double(Binary, 0xf2_0f5f, 0);
    Cmpss = single(Binary, 0xf3_0fc2, 0).ib();
    Cmpsd = double(Binary, 0xf2_0fc2, 0).ib();
    Sqrtss = single(LowLane, 0xf3_0f51, 0);
    Sqrtsd = double(LowLane, 0xf2_0f51, 0);
    Roundss = single(LowLane, 0x660f_3a0a, 0).ib();
    Roundsd = double(LowLane, 0x660f_3a0b, 0).ib();
    Ucomiss = single(Pair, 0x0f_2e, FLAGGING);
    Ucomisd = double(Pair, 0x66_0f2e, FLAGGING);
    Cvtss2sd = double(LowLane, 0xf3_0f5a, 0).reads(4);
    Cvtsd2ss = single(LowLane, 0xf2_0f5a, 0).reads(8);
    Cvtsi2ss = single(LowLane, 0xf3_0f2a, SIZED).reads(0);
    Cvtsi2sd = double(LowLane, 0xf2_0f2a, SIZED).reads(0);
    Cvttss2si = single(Unary, 0xf3_0f2c, 0).gives(Integer);
    Cvttsd2si = double(Unary, 0xf2_0f2c, 0).gives(Integer);
    Cvttss2siWide = single(Unary, 0xf3_0f2c, WIDE).gives(Integer);
    Cvttsd2siWide = double(Unary, 0xf2_0f2c, WIDE).gives(Integer);

    Andps = packed(Binary, 0x0f_54, C);
    Andnps = packed(Binary, 0x0f_55, 0);
    Orps = packed(Binary, 0x0f_56, C);
    Xorps = packed(Binary, 0x0f_57, C);
    Addps = packed(Binary, 0x0f_58, C);
    Addpd = packed(Binary, 0x66_0f58, C);
    Mulps = packed(Binary, 0x0f_59, C);
    Mulpd = packed(Binary, 0x66_0f59, C);
    Subps = packed(Binary, 0x0f_5c, 0);
    Subpd = packed(Binary, 0x66_0f5c, 0);
    Minps = packed(Binary, 0x0f_5d, 0);
    Minpd = packed(Binary, 0x66_0f5d, 0);
    Divps = packed(Binary, 0x0f_5e, 0);
    Divpd = packed(Binary, 0x66_0f5e, 0);
    Maxps = packed(Binary, 0x0f_5f, 0);
    Maxpd = packed(Binary, 0x66_0f5f, 0);
    Cmpps = packed(Binary, 0x0f_c2, 0).ib();
    Cmppd = packed(Binary, 0x66_0fc2, 0).ib();
    Sqrtps = packed(Unary, 0x0f_51, 0);
    Sqrtpd = packed(Unary, 0x66_0f51, 0);
    Roundps = packed(Unary, 0x660f_3a08, 0).ib();
    Roundpd = packed(Unary, 0x660f_3a09, 0).ib();
    Fmadd231ps = packed(Accumulate, 0x660f_38b8, VEX);
    Fmadd231pd = packed(Accumulate, 0x660f_38b8, VEX | WIDE);
    Blendvps = packed(Masked, 0x660f_3a4a, VEX).ib();
    Blendvpd = packed(Masked, 0x660f_3a4b, VEX).ib();
    Pblendvb = packed(Masked, 0x660f_3a4c, VEX).ib();
    Cvtdq2ps = packed(Unary, 0x0f_5b, 0);
    Cvtdq2pd = packed(Unary, 0xf3_0fe6, 0).reads(8);
    Cvttps2dq = packed(Unary, 0xf3_0f5b, 0);
    Cvttpd2dq = packed(Unary, 0x66_0fe6, 0);
    Cvtps2pd = packed(Unary, 0x0f_5a, 0).reads(8);
    Cvtpd2ps = packed(Unary, 0x66_0f5a, 0);
    Shufps = packed(Binary, 0x0f_c6, 0).ib();
    Insertps = packed(Binary, 0x660f_3a21, 0).ib().reads(4);
    Movddup = packed(Unary, 0xf2_0f12, 0).reads(8);
    Movmskps = packed(Unary, 0x0f_50, DIRECT).gives(Integer);
    Movmskpd = packed(Unary, 0x66_0f50, DIRECT).gives(Integer);
    Broadcastsd = packed(Unary, 0x660f_3819, LONG).reads(8);
    Pternlogd = packed(Accumulate, 0x660f_3a25, LONG).ib();
    Pmovm2d = packed(Unary, 0xf30f_3838, LONG | DIRECT);
    Broadcastss = packed(Unary, 0x660f_3818, VEX).reads(4);

    Pand = packed(Binary, 0x66_0fdb, C);
    Pandn = packed(Binary, 0x66_0fdf, 0);
    Por = packed(Binary, 0x66_0feb, C);
    Pxor = packed(Binary, 0x66_0fef, C);
    Ptest = packed(Pair, 0x660f_3817, FLAGGING);
    Paddb = packed(Binary, 0x66_0ffc, C);
    Paddw = packed(Binary, 0x66_0ffd, C);
    Paddd = packed(Binary, 0x66_0ffe, C);
    Paddq = packed(Binary, 0x66_0fd4, C);
    Psubb = packed(Binary, 0x66_0ff8, 0);
    Psubw = packed(Binary, 0x66_0ff9, 0);
    Psubd = packed(Binary, 0x66_0ffa, 0);
    Psubq = packed(Binary, 0x66_0ffb, 0);
    Paddsb = packed(Binary, 0x66_0fec, C);
    Paddsw = packed(Binary, 0x66_0fed, C);
    Paddusb = packed(Binary, 0x66_0fdc, C);
    Paddusw = packed(Binary, 0x66_0fdd, C);
    Psubsb = packed(Binary, 0x66_0fe8, 0);
    Psubsw = packed(Binary, 0x66_0fe9, 0);
    Psubusb = packed(Binary, 0x66_0fd8, 0);
    Psubusw = packed(Binary, 0x66_0fd9, 0);
    Pmullw = packed(Binary, 0x66_0fd5, C);
    Pmulld = packed(Binary, 0x660f_3840, C);
    Pmuludq = packed(Binary, 0x66_0ff4, C);
    Pmuldq = packed(Binary, 0x660f_3828, C);
    Pmulhrsw = packed(Binary, 0x660f_380b, C);
    Pmaddwd = packed(Binary, 0x66_0ff5, C);
    Pmaddubsw = packed(Binary, 0x660f_3804, 0);
    Pavgb = packed(Binary, 0x66_0fe0, C);
    Pavgw = packed(Binary, 0x66_0fe3, C);
    Pabsb = packed(Unary, 0x660f_381c, 0);
    Pabsw = packed(Unary, 0x660f_381d, 0);
    Pabsd = packed(Unary, 0x660f_381e, 0);
    Pminsb = packed(Binary, 0x660f_3838, C);
    Pminsw = packed(Binary, 0x66_0fea, C);
    Pminsd = packed(Binary, 0x660f_3839, C);
    Pminub = packed(Binary, 0x66_0fda, C);
    Pminuw = packed(Binary, 0x660f_383a, C);
    Pminud = packed(Binary, 0x660f_383b, C);
    Pmaxsb = packed(Binary, 0x660f_383c, C);
    Pmaxsw = packed(Binary, 0x66_0fee, C);
    Pmaxsd = packed(Binary, 0x660f_383d, C);
    Pmaxub = packed(Binary, 0x66_0fde, C);
    Pmaxuw = packed(Binary, 0x660f_383e, C);
    Pmaxud = packed(Binary, 0x660f_383f, C);
    Pcmpeqb = packed(Binary, 0x66_0f74, C);
    Pcmpeqw = packed(Binary, 0x66_0f75, C);
    Pcmpeqd = packed(Binary, 0x66_0f76, C);
    Pcmpeqq = packed(Binary, 0x660f_3829, C);
    Pcmpgtb = packed(Binary, 0x66_0f64, 0);
    Pcmpgtw = packed(Binary, 0x66_0f65, 0);
    Pcmpgtd = packed(Binary, 0x66_0f66, 0);
    Pcmpgtq = packed(Binary, 0x660f_3837, 0);
    Psllw = packed(Binary, 0x66_0ff1, 0);
    Pslld = packed(Binary, 0x66_0ff2, 0);
    Psllq = packed(Binary, 0x66_0ff3, 0);
    Psrlw = packed(Binary, 0x66_0fd1, 0);
    Psrld = packed(Binary, 0x66_0fd2, 0);
    Psrlq = packed(Binary, 0x66_0fd3, 0);
    Psraw = packed(Binary, 0x66_0fe1, 0);
    Psrad = packed(Binary, 0x66_0fe2, 0);
    PsllwImm = packed(InPlace, 0x66_0f71, DIRECT).digit(6).ib();
    PslldImm = packed(InPlace, 0x66_0f72, DIRECT).digit(6).ib();
    PsllqImm = packed(InPlace, 0x66_0f73, DIRECT).digit(6).ib();
    PsrlwImm = packed(InPlace, 0x66_0f71, DIRECT).digit(2).ib();
    PsrldImm = packed(InPlace, 0x66_0f72, DIRECT).digit(2).ib();
    PsrlqImm = packed(InPlace, 0x66_0f73, DIRECT).digit(2).ib();
    PsrawImm = packed(InPlace, 0x66_0f71, DIRECT).digit(4).ib();
    PsradImm = packed(InPlace, 0x66_0f72, DIRECT).digit(4).ib();
    Packsswb = packed(Binary, 0x66_0f63, 0);
    Packssdw = packed(Binary, 0x66_0f6b, 0);
    Packuswb = packed(Binary, 0x66_0f67, 0);
    Packusdw = packed(Binary, 0x660f_382b, 0);
    Punpcklbw = packed(Binary, 0x66_0f60, 0);
    Punpcklwd = packed(Binary, 0x66_0f61, 0);
    Punpckldq = packed(Binary, 0x66_0f62, 0);
    Punpcklqdq = packed(Binary, 0x66_0f6c, 0);
    Punpckhbw = packed(Binary, 0x66_0f68, 0);
    Punpckhwd = packed(Binary, 0x66_0f69, 0);
    Punpckhdq = packed(Binary, 0x66_0f6a, 0);
    Punpckhqdq = packed(Binary, 0x66_0f6d, 0);
    Pmovsxbw = packed(Unary, 0x660f_3820, 0).reads(8);
    Pmovsxwd = packed(Unary, 0x660f_3823, 0).reads(8);
    Pmovsxdq = packed(Unary, 0x660f_3825, 0).reads(8);
    Pmovzxbw = packed(Unary, 0x660f_3830, 0).reads(8);
    Pmovzxwd = packed(Unary, 0x660f_3833, 0).reads(8);
    Pmovzxdq = packed(Unary, 0x660f_3835, 0).reads(8);
    Pshufb = packed(Binary, 0x660f_3800, 0);
    Pshufd = packed(Unary, 0x66_0f70, 0).ib();
    Pshuflw = packed(Unary, 0xf2_0f70, 0).ib();
    Palignr = packed(Binary, 0x660f_3a0f, 0).ib();
    Pblendw = packed(Binary, 0x660f_3a0e, 0).ib();
    Pbroadcastb = packed(Unary, 0x660f_3878, VEX).reads(1);
    Pbroadcastw = packed(Unary, 0x660f_3879, VEX).reads(2);
    Pmovmskb = packed(Unary, 0x66_0fd7, DIRECT).gives(Integer);
    Pinsrb = packed(Binary, 0x660f_3a20, 0).ib().reads(1);
    Pinsrw = packed(Binary, 0x66_0fc4, 0).ib().reads(2);
    Pinsrd = packed(Binary, 0x660f_3a22, 0).ib().reads(4);
    Pinsrq = packed(Binary, 0x660f_3a22, WIDE).ib().reads(8);
    Pextrb = packed(Extract, 0x660f_3a14, 0).ib().reads(1).gives(Integer);
    Pextrw = packed(Extract, 0x660f_3a15, 0).ib().reads(2).gives(Integer);
    Pextrd = packed(Extract, 0x660f_3a16, 0).ib().reads(4).gives(Integer);
    Pextrq = packed(Extract, 0x660f_3a16, WIDE).ib().reads(8).gives(Integer);
}
