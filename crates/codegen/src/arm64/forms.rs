//! The instructions that compute in registers, as a table. The build script reads it too, to check the rules.

/// The lowest bits of the fields that name registers.
pub const D: u8 = 0;
pub const N: u8 = 5;
pub const M: u8 = 16;
pub const A: u8 = 10;
/// In place of a field: the input is what the result's register holds beforehand.
pub const TIED: u8 = 32;

/// The bits that are set when the first input has 64 bits.
const FIXED: u32 = 0;
pub const WIDE: u32 = 1 << 31;
const BITFIELD: u32 = WIDE | DOUBLE;
pub const DOUBLE: u32 = 1 << 22;

/// Where immediates start.
const NONE: Option<u8> = None;
/// A shift, an extension, a mask or a number, as the instruction encodes it.
const OPERAND: Option<u8> = Some(10);
const CONDITION: Option<u8> = Some(12);
/// A lane's number or a shift, above a bit that tells the size of the lanes.
const ELEMENT: Option<u8> = Some(16);
/// The logarithm of a lane's bytes; for floats, less two.
const SIZE: Option<u8> = Some(22);
/// Several fields, each in its place.
const RAW: Option<u8> = Some(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yields {
    /// The type of its first input.
    Same,
    I32,
    I64,
    F32,
    F64,
    Vector,
    Flags,
    /// Flags that depend on those before.
    MoreFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub bits: u32,
    pub inputs: &'static [u8],
    pub wide_bits: u32,
    pub yields: Yields,
    pub immediate: Option<u8>,
}

macro_rules! forms {
    ($($form:ident $mnemonic:literal $bits:literal [$($input:ident)*] $wide:ident $yields:ident $immediate:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Form {
            $($form,)*
        }

        static ENCODINGS: &[Encoding] = &[$(
            Encoding { bits: $bits, inputs: &[$($input),*], wide_bits: $wide, yields: Yields::$yields, immediate: $immediate },
        )*];

        /// Each form, and what a disassembler calls it.
        #[allow(dead_code, reason = "the build script and the tests read it")]
        pub const MNEMONICS: &[(Form, &str)] = &[$((Form::$form, $mnemonic),)*];
    };
}

impl Form {
    #[inline]
    pub fn encoding(self) -> &'static Encoding {
        &ENCODINGS[self as usize]
    }

    /// Whether register 31 is the stack pointer, and not zero, as its first input.
    #[inline]
    pub fn reads_stack_pointer(self) -> bool {
        use Form::*;
        matches!(self, AddImm | SubImm | CmpImm | CmnImm | AddExtended | SubExtended | CmpExtended)
    }
}

forms! {
    Mov "mov" 0x2a0003e0 [M] WIDE Same NONE;
    MovLow "mov" 0x2a0003e0 [M] FIXED I32 NONE;
    Add "add" 0x0b000000 [N M] WIDE Same OPERAND;
    Sub "sub" 0x4b000000 [N M] WIDE Same OPERAND;
    Cmp "cmp" 0x6b00001f [N M] WIDE Flags OPERAND;
    AddImm "add" 0x11000000 [N] WIDE Same OPERAND;
    SubImm "sub" 0x51000000 [N] WIDE Same OPERAND;
    CmpImm "cmp" 0x7100001f [N] WIDE Flags OPERAND;
    CmnImm "cmn" 0x3100001f [N] WIDE Flags OPERAND;
    AddExtended "add" 0x0b200000 [N M] WIDE Same OPERAND;
    SubExtended "sub" 0x4b200000 [N M] WIDE Same OPERAND;
    CmpExtended "cmp" 0x6b20001f [N M] WIDE Flags OPERAND;
    And "and" 0x0a000000 [N M] WIDE Same OPERAND;
    Orr "orr" 0x2a000000 [N M] WIDE Same OPERAND;
    Eor "eor" 0x4a000000 [N M] WIDE Same OPERAND;
    Tst "tst" 0x6a00001f [N M] WIDE Flags OPERAND;
    Bic "bic" 0x0a200000 [N M] WIDE Same OPERAND;
    Orn "orn" 0x2a200000 [N M] WIDE Same OPERAND;
    Eon "eon" 0x4a200000 [N M] WIDE Same OPERAND;
    Bics "bics" 0x6a20001f [N M] WIDE Flags OPERAND;
    AndImm "and" 0x12000000 [N] WIDE Same OPERAND;
    OrrImm "orr" 0x32000000 [N] WIDE Same OPERAND;
    EorImm "eor" 0x52000000 [N] WIDE Same OPERAND;
    TstImm "tst" 0x7200001f [N] WIDE Flags OPERAND;
    Movn "mov" 0x12800000 [] WIDE Same RAW;
    Movz "mov" 0x52800000 [] WIDE Same RAW;
    Movk "movk" 0x72800000 [] WIDE Same RAW;
    Mul "mul" 0x1b007c00 [N M] WIDE Same NONE;
    Madd "madd" 0x1b000000 [N M A] WIDE Same NONE;
    Msub "msub" 0x1b008000 [N M A] WIDE Same NONE;
    Smaddl "smaddl" 0x9b200000 [N M A] FIXED I64 NONE;
    Umaddl "umaddl" 0x9ba00000 [N M A] FIXED I64 NONE;
    Smulh "smulh" 0x9b407c00 [N M] FIXED I64 NONE;
    Umulh "umulh" 0x9bc07c00 [N M] FIXED I64 NONE;
    Udiv "udiv" 0x1ac00800 [N M] WIDE Same NONE;
    Sdiv "sdiv" 0x1ac00c00 [N M] WIDE Same NONE;
    Lslv "lsl" 0x1ac02000 [N M] WIDE Same NONE;
    Lsrv "lsr" 0x1ac02400 [N M] WIDE Same NONE;
    Asrv "asr" 0x1ac02800 [N M] WIDE Same NONE;
    Rorv "ror" 0x1ac02c00 [N M] WIDE Same NONE;
    Sbfm "sbfx" 0x13000000 [N] BITFIELD Same OPERAND;
    Ubfm "ubfx" 0x53000000 [N] BITFIELD Same OPERAND;
    Sxtw "sxtw" 0x93407c00 [N] FIXED I64 NONE;
    Extr "extr" 0x13800000 [N M] BITFIELD Same OPERAND;
    Rbit "rbit" 0x5ac00000 [N] WIDE Same NONE;
    Rev32 "rev" 0x5ac00800 [N] FIXED I32 NONE;
    Rev64 "rev" 0xdac00c00 [N] FIXED I64 NONE;
    Clz "clz" 0x5ac01000 [N] WIDE Same NONE;
    Csel "csel" 0x1a800000 [N M] WIDE Same CONDITION;
    Csinc "csinc" 0x1a800400 [N M] WIDE Same CONDITION;
    Csinv "csinv" 0x5a800000 [N M] WIDE Same CONDITION;
    Csneg "csneg" 0x5a800400 [N M] WIDE Same CONDITION;
    Ccmp "ccmp" 0x7a400000 [N M] WIDE MoreFlags RAW;
    CcmpImm "ccmp" 0x7a400800 [N] WIDE MoreFlags RAW;
    CcmnImm "ccmn" 0x3a400800 [N] WIDE MoreFlags RAW;

    Fmul "fmul" 0x1e200800 [N M] DOUBLE Same NONE;
    Fdiv "fdiv" 0x1e201800 [N M] DOUBLE Same NONE;
    Fadd "fadd" 0x1e202800 [N M] DOUBLE Same NONE;
    Fsub "fsub" 0x1e203800 [N M] DOUBLE Same NONE;
    Fmax "fmax" 0x1e204800 [N M] DOUBLE Same NONE;
    Fmin "fmin" 0x1e205800 [N M] DOUBLE Same NONE;
    Fnmul "fnmul" 0x1e208800 [N M] DOUBLE Same NONE;
    Fabs "fabs" 0x1e20c000 [N] DOUBLE Same NONE;
    Fneg "fneg" 0x1e214000 [N] DOUBLE Same NONE;
    Fsqrt "fsqrt" 0x1e21c000 [N] DOUBLE Same NONE;
    Frintn "frintn" 0x1e244000 [N] DOUBLE Same NONE;
    Frintp "frintp" 0x1e24c000 [N] DOUBLE Same NONE;
    Frintm "frintm" 0x1e254000 [N] DOUBLE Same NONE;
    Frintz "frintz" 0x1e25c000 [N] DOUBLE Same NONE;
    FcvtUp "fcvt" 0x1e22c000 [N] FIXED F64 NONE;
    FcvtDown "fcvt" 0x1e624000 [N] FIXED F32 NONE;
    Fcmp "fcmp" 0x1e202000 [N M] DOUBLE Flags NONE;
    FcmpZero "fcmp" 0x1e202008 [N] DOUBLE Flags NONE;
    Fccmp "fccmp" 0x1e200400 [N M] DOUBLE MoreFlags RAW;
    Fcsel "fcsel" 0x1e200c00 [N M] DOUBLE Same CONDITION;
    FmovImm "fmov" 0x1e201000 [] DOUBLE Same RAW;
    ScvtfS "scvtf" 0x1e220000 [N] WIDE F32 NONE;
    ScvtfD "scvtf" 0x1e620000 [N] WIDE F64 NONE;
    UcvtfS "ucvtf" 0x1e230000 [N] WIDE F32 NONE;
    UcvtfD "ucvtf" 0x1e630000 [N] WIDE F64 NONE;
    FcvtzsW "fcvtzs" 0x1e380000 [N] DOUBLE I32 NONE;
    FcvtzsX "fcvtzs" 0x9e380000 [N] DOUBLE I64 NONE;
    FcvtzuW "fcvtzu" 0x1e390000 [N] DOUBLE I32 NONE;
    FcvtzuX "fcvtzu" 0x9e390000 [N] DOUBLE I64 NONE;
    FmovToW "fmov" 0x1e260000 [N] FIXED I32 NONE;
    FmovToX "fmov" 0x9e660000 [N] FIXED I64 NONE;
    FmovFromW "fmov" 0x1e270000 [N] FIXED Vector NONE;
    FmovFromX "fmov" 0x9e670000 [N] FIXED Vector NONE;

    VAnd "and" 0x4e201c00 [N M] FIXED Vector NONE;
    VBic "bic" 0x4e601c00 [N M] FIXED Vector NONE;
    VOrr "orr" 0x4ea01c00 [N M] FIXED Vector NONE;
    VOrn "orn" 0x4ee01c00 [N M] FIXED Vector NONE;
    VEor "eor" 0x6e201c00 [N M] FIXED Vector NONE;
    Bsl "bsl" 0x6e601c00 [TIED N M] FIXED Vector NONE;
    Bit "bit" 0x6ea01c00 [TIED N M] FIXED Vector NONE;
    VNot "mvn" 0x6e205800 [N] FIXED Vector NONE;
    Cnt "cnt" 0x4e205800 [N] FIXED Vector NONE;
    MoviBytes "movi" 0x4f00e400 [] FIXED Vector RAW;
    MoviMask "movi" 0x6f00e400 [] FIXED Vector RAW;
    VAdd "add" 0x4e208400 [N M] FIXED Vector SIZE;
    VSub "sub" 0x6e208400 [N M] FIXED Vector SIZE;
    VMul "mul" 0x4e209c00 [N M] FIXED Vector SIZE;
    Mla "mla" 0x4e209400 [TIED N M] FIXED Vector SIZE;
    Mls "mls" 0x6e209400 [TIED N M] FIXED Vector SIZE;
    VNeg "neg" 0x6e20b800 [N] FIXED Vector SIZE;
    VAbs "abs" 0x4e20b800 [N] FIXED Vector SIZE;
    Smax "smax" 0x4e206400 [N M] FIXED Vector SIZE;
    Smin "smin" 0x4e206c00 [N M] FIXED Vector SIZE;
    Umax "umax" 0x6e206400 [N M] FIXED Vector SIZE;
    Umin "umin" 0x6e206c00 [N M] FIXED Vector SIZE;
    Sqadd "sqadd" 0x4e200c00 [N M] FIXED Vector SIZE;
    Uqadd "uqadd" 0x6e200c00 [N M] FIXED Vector SIZE;
    Sqsub "sqsub" 0x4e202c00 [N M] FIXED Vector SIZE;
    Uqsub "uqsub" 0x6e202c00 [N M] FIXED Vector SIZE;
    Urhadd "urhadd" 0x6e201400 [N M] FIXED Vector SIZE;
    Sqrdmulh "sqrdmulh" 0x6e20b400 [N M] FIXED Vector SIZE;
    Sshl "sshl" 0x4e204400 [N M] FIXED Vector SIZE;
    Ushl "ushl" 0x6e204400 [N M] FIXED Vector SIZE;
    Cmeq "cmeq" 0x6e208c00 [N M] FIXED Vector SIZE;
    Cmgt "cmgt" 0x4e203400 [N M] FIXED Vector SIZE;
    Cmge "cmge" 0x4e203c00 [N M] FIXED Vector SIZE;
    Cmhi "cmhi" 0x6e203400 [N M] FIXED Vector SIZE;
    Cmhs "cmhs" 0x6e203c00 [N M] FIXED Vector SIZE;
    CmeqZero "cmeq" 0x4e209800 [N] FIXED Vector SIZE;
    CmltZero "cmlt" 0x4e20a800 [N] FIXED Vector SIZE;
    Addp "addp" 0x4e20bc00 [N M] FIXED Vector SIZE;
    Umaxp "umaxp" 0x6e20a400 [N M] FIXED Vector SIZE;
    Addv "addv" 0x4e31b800 [N] FIXED Vector SIZE;
    Uminv "uminv" 0x6e31a800 [N] FIXED Vector SIZE;
    Saddlp "saddlp" 0x4e202800 [N] FIXED Vector SIZE;
    Uaddlp "uaddlp" 0x6e202800 [N] FIXED Vector SIZE;
    Smull "smull" 0x0e20c000 [N M] FIXED Vector SIZE;
    Smull2 "smull2" 0x4e20c000 [N M] FIXED Vector SIZE;
    Umull "umull" 0x2e20c000 [N M] FIXED Vector SIZE;
    Umull2 "umull2" 0x6e20c000 [N M] FIXED Vector SIZE;
    Sqxtn "sqxtn" 0x0e214800 [N] FIXED Vector SIZE;
    Sqxtn2 "sqxtn2" 0x4e214800 [TIED N] FIXED Vector SIZE;
    Sqxtun "sqxtun" 0x2e212800 [N] FIXED Vector SIZE;
    Sqxtun2 "sqxtun2" 0x6e212800 [TIED N] FIXED Vector SIZE;
    Uqxtn "uqxtn" 0x2e214800 [N] FIXED Vector SIZE;
    Sshll "sshll" 0x0f00a400 [N] FIXED Vector ELEMENT;
    Sshll2 "sshll2" 0x4f00a400 [N] FIXED Vector ELEMENT;
    Ushll "ushll" 0x2f00a400 [N] FIXED Vector ELEMENT;
    Ushll2 "ushll2" 0x6f00a400 [N] FIXED Vector ELEMENT;
    Shl "shl" 0x4f005400 [N] FIXED Vector ELEMENT;
    Sshr "sshr" 0x4f000400 [N] FIXED Vector ELEMENT;
    Ushr "ushr" 0x6f000400 [N] FIXED Vector ELEMENT;
    Dup "dup" 0x4e000c00 [N] FIXED Vector ELEMENT;
    DupLane "dup" 0x4e000400 [N] FIXED Vector ELEMENT;
    DupScalar "mov" 0x5e000400 [N] FIXED Vector ELEMENT;
    Ins "mov" 0x4e001c00 [TIED N] FIXED Vector ELEMENT;
    InsLane "mov" 0x6e000400 [TIED N] FIXED Vector ELEMENT;
    UmovW "umov" 0x0e003c00 [N] FIXED I32 ELEMENT;
    UmovHigh "mov" 0x4e183c00 [N] FIXED I64 NONE;
    Smov "smov" 0x0e002c00 [N] FIXED I32 ELEMENT;
    Uzp1 "uzp1" 0x4e001800 [N M] FIXED Vector SIZE;
    Trn1 "trn1" 0x4e002800 [N M] FIXED Vector SIZE;
    Zip1 "zip1" 0x4e003800 [N M] FIXED Vector SIZE;
    Uzp2 "uzp2" 0x4e005800 [N M] FIXED Vector SIZE;
    Trn2 "trn2" 0x4e006800 [N M] FIXED Vector SIZE;
    Zip2 "zip2" 0x4e007800 [N M] FIXED Vector SIZE;
    VRev64 "rev64" 0x4e200800 [N] FIXED Vector SIZE;
    VRev32 "rev32" 0x6e200800 [N] FIXED Vector SIZE;
    VRev16 "rev16" 0x4e201800 [N] FIXED Vector NONE;
    Ext "ext" 0x6e000000 [N M] FIXED Vector RAW;
    Tbl "tbl" 0x4e000000 [N M] FIXED Vector NONE;
    Tbx "tbx" 0x4e001000 [TIED N M] FIXED Vector NONE;

    VFadd "fadd" 0x4e20d400 [N M] FIXED Vector SIZE;
    VFsub "fsub" 0x4ea0d400 [N M] FIXED Vector SIZE;
    VFmul "fmul" 0x6e20dc00 [N M] FIXED Vector SIZE;
    VFdiv "fdiv" 0x6e20fc00 [N M] FIXED Vector SIZE;
    VFmax "fmax" 0x4e20f400 [N M] FIXED Vector SIZE;
    VFmin "fmin" 0x4ea0f400 [N M] FIXED Vector SIZE;
    Fmla "fmla" 0x4e20cc00 [TIED N M] FIXED Vector SIZE;
    Fmls "fmls" 0x4ea0cc00 [TIED N M] FIXED Vector SIZE;
    Fcmeq "fcmeq" 0x4e20e400 [N M] FIXED Vector SIZE;
    Fcmge "fcmge" 0x6e20e400 [N M] FIXED Vector SIZE;
    Fcmgt "fcmgt" 0x6ea0e400 [N M] FIXED Vector SIZE;
    VFabs "fabs" 0x4ea0f800 [N] FIXED Vector SIZE;
    VFneg "fneg" 0x6ea0f800 [N] FIXED Vector SIZE;
    VFsqrt "fsqrt" 0x6ea1f800 [N] FIXED Vector SIZE;
    VFrintn "frintn" 0x4e218800 [N] FIXED Vector SIZE;
    VFrintm "frintm" 0x4e219800 [N] FIXED Vector SIZE;
    VFrintp "frintp" 0x4ea18800 [N] FIXED Vector SIZE;
    VFrintz "frintz" 0x4ea19800 [N] FIXED Vector SIZE;
    VScvtf "scvtf" 0x4e21d800 [N] FIXED Vector SIZE;
    VUcvtf "ucvtf" 0x6e21d800 [N] FIXED Vector SIZE;
    VFcvtzs "fcvtzs" 0x4ea1b800 [N] FIXED Vector SIZE;
    VFcvtzu "fcvtzu" 0x6ea1b800 [N] FIXED Vector SIZE;
    Fcvtl "fcvtl" 0x0e617800 [N] FIXED Vector NONE;
    Fcvtn "fcvtn" 0x0e616800 [N] FIXED Vector NONE;
}
