//! The kernel's numbers on arm64, and the stubs of a program without a C library.

use aloop_ir::Symbol;

use crate::{CompiledFunction, Linux, Relocation, Stub};

pub(super) const LINUX: Linux = Linux {
    system_calls: SYSTEM_CALLS,
    open_directory: 0x4000,
    open_no_follow: 0x8000,
    pc_at: 440,
    sp_at: 432,
    link_at: Some(424),
    stub,
    stack_handler,
};

#[rustfmt::skip]
const SYSTEM_CALLS: &[(&str, u16)] = &[
    ("accept4", 242), ("clock_getres", 114), ("clock_gettime", 113), ("close", 57), ("exit_group", 94),
    ("fadvise64", 223), ("fallocate", 47), ("fcntl", 25), ("fdatasync", 83), ("fsync", 82), ("ftruncate", 46),
    ("getdents64", 61), ("getrandom", 278), ("gettid", 178), ("ioctl", 29), ("linkat", 37), ("lseek", 62),
    ("madvise", 233), ("mkdirat", 34), ("mmap", 222), ("mprotect", 226), ("openat", 56), ("ppoll", 73), ("preadv", 69),
    ("pwritev", 70), ("readlinkat", 78), ("readv", 65), ("recvmsg", 212), ("renameat", 38), ("rt_sigaction", 134),
    ("sched_yield", 124), ("shutdown", 210), ("sigaltstack", 132), ("statx", 291), ("symlinkat", 36), ("tkill", 130),
    ("unlinkat", 35), ("utimensat", 88), ("write", 64), ("writev", 66),
];

fn stub(stub: Stub) -> Vec<u8> {
    let instructions: &[u32] = match stub {
        Stub::CallOnStack => &[
            0xa9bf_7bfd, // stp x29, x30, [sp, #-16]!
            0x9100_03fd, // mov x29, sp
            0x9100_009f, // mov sp, x4
            0xd63f_0060, // blr x3
            0x9100_03bf, // mov sp, x29
            0xa8c1_7bfd, // ldp x29, x30, [sp], #16
            0xd65f_03c0, // ret
        ],
        Stub::Suspend => &[
            0x9100_03e4, // mov x4, sp
            0xaa1e_03e5, // mov x5, x30
            0xa9ba_7bfd, // stp x29, x30, [sp, #-96]!
            0xa901_53f3, // stp x19, x20, [sp, #16]
            0xa902_5bf5, // stp x21, x22, [sp, #32]
            0xa903_63f7, // stp x23, x24, [sp, #48]
            0xa904_6bf9, // stp x25, x26, [sp, #64]
            0xa905_73fb, // stp x27, x28, [sp, #80]
            0xd63f_0000, // blr x0
            0xa8c6_7bfd, // ldp x29, x30, [sp], #96
            0xd65f_03c0, // ret
        ],
        Stub::Land => &[
            0x9100_005f, // mov sp, x2
            0xd61f_0020, // br x1
        ],
        Stub::Switch => &[
            0xa9b6_7bfd, // stp x29, x30, [sp, #-160]!
            0xa901_53f3, // stp x19, x20, [sp, #16]
            0xa902_5bf5, // stp x21, x22, [sp, #32]
            0xa903_63f7, // stp x23, x24, [sp, #48]
            0xa904_6bf9, // stp x25, x26, [sp, #64]
            0x6d06_27e8, // stp d8, d9, [sp, #96]
            0x6d07_2fea, // stp d10, d11, [sp, #112]
            0x6d08_37ec, // stp d12, d13, [sp, #128]
            0x6d09_3fee, // stp d14, d15, [sp, #144]
            0xf900_2bfb, // str x27, [sp, #80]
            0x9100_03e3, // mov x3, sp
            0xf900_0003, // str x3, [x0]
            0x9100_003f, // mov sp, x1
            0xaa02_03fc, // mov x28, x2
            0xa941_53f3, // ldp x19, x20, [sp, #16]
            0xa942_5bf5, // ldp x21, x22, [sp, #32]
            0xa943_63f7, // ldp x23, x24, [sp, #48]
            0xa944_6bf9, // ldp x25, x26, [sp, #64]
            0x6d46_27e8, // ldp d8, d9, [sp, #96]
            0x6d47_2fea, // ldp d10, d11, [sp, #112]
            0x6d48_37ec, // ldp d12, d13, [sp, #128]
            0x6d49_3fee, // ldp d14, d15, [sp, #144]
            0xf940_2bfb, // ldr x27, [sp, #80]
            0xa8ca_7bfd, // ldp x29, x30, [sp], #160
            0xd65f_03c0, // ret
        ],
        Stub::Here => &[
            0xaa1e_03e0, // mov x0, x30
            0x9100_03e1, // mov x1, sp
            0xd65f_03c0, // ret
        ],
        Stub::SetContext => &[
            0xaa00_03fc, // mov x28, x0
            0xd65f_03c0, // ret
        ],
        Stub::Clone => &[
            0xd280_1b88, // mov x8, #220
            0xd400_0001, // svc #0
            0xb400_0040, // cbz x0, #8
            0xd65f_03c0, // ret
            0xaa02_03fc, // mov x28, x2
            0xd63f_0060, // blr x3
            0x0000_0000, // udf #0
        ],
        Stub::SignalReturn => &[
            0xd280_1168, // mov x8, #rt_sigreturn
            0xd400_0001, // svc #0
        ],
    };
    instructions.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn stack_handler(symbol: Symbol) -> CompiledFunction {
    // stp or ldp of x0 to x11, and then of d0 to d7, in the words from [sp] on.
    let pairs = |loads: u32| {
        let pair = move |bits: u32, first: u32, word: u32| {
            bits | loads << 22 | word << 15 | (first + 1) << 10 | 31 << 5 | first
        };
        let integers = (0..12).step_by(2).map(move |first| pair(0xa900_0000, first, first));
        integers.chain((0..8).step_by(2).map(move |first| pair(0x6d00_0000, first, 12 + first)))
    };
    let mut words: Vec<u32> = vec![
        0xd102_c3ff, // sub sp, sp, #176
        0xf900_57fe, // str x30, [sp, #168]
    ];
    words.extend(pairs(0));
    let relocations =
        vec![Relocation { offset: 4 * words.len() as u32, symbol, kind: super::platform::CALL26, addend: 0 }];
    words.push(0x9400_0000); // bl
    words.extend(pairs(1).chain([
        0xf940_57fe, // ldr x30, [sp, #168]
        0x9102_c3ff, // add sp, sp, #176
        0xd65f_03c0, // ret
    ]));
    let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let frame = crate::linux::handler_frame(code, relocations[0].offset + 4, 176, 12);
    CompiledFunction { relocations, return_depth: Some(8), ..frame }
}
