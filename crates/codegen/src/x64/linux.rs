//! The kernel's numbers on x86-64, and the stubs of a program without a C library.

use aloop_ir::Symbol;

use crate::{CompiledFunction, Linux, Relocation, Stub};

pub(super) const LINUX: Linux = Linux {
    system_calls: SYSTEM_CALLS,
    open_directory: 0x1_0000,
    open_no_follow: 0x2_0000,
    pc_at: 168,
    sp_at: 160,
    link_at: None,
    stub,
    stack_handler,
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
        Stub::Switch => &[
            &[0x53, 0x55, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56], // push rbx; push rbp; push r12; push r13; push r14
            &[0x48, 0x89, 0x27],                               // mov [rdi], rsp
            &[0x48, 0x89, 0xf4],                               // mov rsp, rsi
            &[0x49, 0x89, 0xd7],                               // mov r15, rdx
            &[0x41, 0x5e, 0x41, 0x5d, 0x41, 0x5c, 0x5d, 0x5b], // pop r14; pop r13; pop r12; pop rbp; pop rbx
            &[0xc3],                                           // ret
        ],
        Stub::Here => &[
            &[0x48, 0x8b, 0x04, 0x24],       // mov rax, [rsp]
            &[0x48, 0x8d, 0x54, 0x24, 0x08], // lea rdx, [rsp+8]
            &[0xc3],                         // ret
        ],
        Stub::SetContext => &[
            &[0x49, 0x89, 0xff], // mov r15, rdi
            &[0xc3],             // ret
        ],
        Stub::Clone => &[
            &[0x49, 0x89, 0xc9],                         // mov r9, rcx
            &[0xb8, 0x38, 0x00, 0x00, 0x00, 0x0f, 0x05], // mov eax, 56; syscall
            &[0x48, 0x85, 0xc0],                         // test rax, rax
            &[0x74, 0x01, 0xc3],                         // jz past the next; ret
            &[0x49, 0x89, 0xd7],                         // mov r15, rdx
            &[0x41, 0xff, 0xd1, 0x0f, 0x0b],             // call r9; ud2
        ],
        Stub::SignalReturn => &[
            &[0xb8, 15, 0, 0, 0], // mov eax, rt_sigreturn
            &[0x0f, 0x05],        // syscall
        ],
    };
    instructions.concat()
}

fn stack_handler(symbol: Symbol) -> CompiledFunction {
    // movq between xmm0 to xmm7 and the words from [rsp+56] on.
    let floats = |opcode: [u8; 3]| {
        (0..8).flat_map(move |number| [&opcode[..], &[0x44 | number << 3, 0x24, 56 + 8 * number]].concat())
    };
    let before: &[&[u8]] = &[
        &[0x48, 0x83, 0xec, 0x48],                                     // sub rsp, 72
        &[0x41, 0x52, 0x41, 0x51, 0x41, 0x50, 0x51, 0x52, 0x56, 0x57], // push r10; push r9; push r8; push rcx; push rdx; push rsi; push rdi
    ];
    let after: &[&[u8]] = &[
        &[0x5f, 0x5e, 0x5a, 0x59, 0x41, 0x58, 0x41, 0x59, 0x41, 0x5a], // pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop r10
        &[0x48, 0x83, 0xc4, 0x48],                                     // add rsp, 72
        &[0xc3],                                                       // ret
    ];
    let mut code = before.concat();
    code.extend(floats([0x66, 0x0f, 0xd6]).chain([0xe8, 0, 0, 0, 0]));
    let relocations =
        vec![Relocation { offset: code.len() as u32 - 4, symbol, kind: super::platform::PLT32, addend: -4 }];
    let returns_to = code.len() as u32;
    code.extend(floats([0xf3, 0x0f, 0x7e]).chain(after.concat()));
    CompiledFunction { relocations, return_depth: Some(0), ..crate::linux::handler_frame(code, returns_to, 128, 7) }
}
