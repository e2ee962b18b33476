//! The kernel's numbers on x86-64, and the stubs of a program without a C library.

use crate::{Linux, Stub};

pub(super) const LINUX: Linux = Linux {
    system_calls: SYSTEM_CALLS,
    open_directory: 0x1_0000,
    open_no_follow: 0x2_0000,
    pc_at: 168,
    sp_at: 160,
    link_at: None,
    stub,
};

#[rustfmt::skip]
const SYSTEM_CALLS: &[(&str, u16)] = &[
    ("accept4", 288), ("clock_getres", 229), ("clock_gettime", 228), ("close", 3), ("exit_group", 231),
    ("fadvise64", 221), ("fallocate", 285), ("fcntl", 72), ("fdatasync", 75), ("fsync", 74), ("ftruncate", 77),
    ("getdents64", 217), ("getrandom", 318), ("gettid", 186), ("ioctl", 16), ("linkat", 265), ("lseek", 8),
    ("madvise", 28), ("mkdirat", 258), ("mmap", 9), ("mprotect", 10), ("openat", 257), ("ppoll", 271), ("preadv", 295),
    ("pwritev", 296), ("readlinkat", 267), ("readv", 19), ("recvmsg", 47), ("renameat", 264), ("rt_sigaction", 13),
    ("sched_yield", 24), ("shutdown", 48), ("sigaltstack", 131), ("statx", 332), ("symlinkat", 266), ("tkill", 200),
    ("unlinkat", 263), ("utimensat", 280), ("write", 1), ("writev", 20),
];

fn stub(stub: Stub) -> Vec<u8> {
    let instructions: &[&[u8]] = match stub {
        Stub::CallOnStack => &[
            &[0x55],             // push rbp
            &[0x48, 0x89, 0xe5], // mov rbp, rsp
            &[0x4c, 0x89, 0xc4], // mov rsp, r8
            &[0xff, 0xd1],       // call rcx
            &[0xc9, 0xc3],       // leave; ret
        ],
        Stub::Suspend => &[
            &[0x4c, 0x8d, 0x44, 0x24, 0x08],                   // lea r8, [rsp+8]
            &[0x4c, 0x8b, 0x0c, 0x24],                         // mov r9, [rsp]
            &[0x53, 0x55, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56], // push rbx, rbp, r12, r13, r14
            &[0xff, 0xd7],                                     // call rdi
            &[0x48, 0x83, 0xc4, 0x28, 0xc3],                   // add rsp, 40; ret
        ],
        Stub::Land => &[
            &[0x48, 0x89, 0xf8], // mov rax, rdi
            &[0x48, 0x89, 0xd4], // mov rsp, rdx
            &[0xff, 0xe6],       // jmp rsi
        ],
        Stub::SignalReturn => &[
            &[0xb8, 15, 0, 0, 0], // mov eax, rt_sigreturn
            &[0x0f, 0x05],        // syscall
        ],
    };
    instructions.concat()
}
