//! The kernel's numbers on arm64, and the stubs of a program without a C library.

use crate::{Linux, Stub};

pub(super) const LINUX: Linux = Linux {
    system_calls: SYSTEM_CALLS,
    open_directory: 0x4000,
    open_no_follow: 0x8000,
    pc_at: 440,
    sp_at: 432,
    link_at: Some(424),
    stub,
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
        Stub::SignalReturn => &[
            0xd280_1168, // mov x8, #rt_sigreturn
            0xd400_0001, // svc #0
        ],
    };
    instructions.iter().flat_map(|word| word.to_le_bytes()).collect()
}
