//! Reading and writing, straight between the program's memory and a file, stream or socket.

use aloop_ir::Convention;

use super::descriptors::*;
use super::poll::{READABLE, WRITABLE};
use super::{CLOSE_ON_EXEC, INTERRUPTED, WOULD_BLOCK, fail_if, translated};
use crate::standalone::Runtime;
use crate::standalone::words::*;
use crate::wasi::abi::{Errno, FdFlags, Filetype, Rights};

/// The most buffers that one call moves, which is Linux's limit. Any others are left for the next call.
const MAX_BUFFERS: usize = 1024;
/// A pipe that polls as writable takes this many bytes without blocking.
const PIPE_BUF: i32 = 4096;

const PEEK: i32 = 2;
const TRUNCATED: i32 = 0x20;
const WAIT_FOR_ALL: i32 = 0x100;

fn must_not_block(descriptor: Word) -> Word {
    descriptor.get(FLAGS).has_any(FdFlags::NONBLOCK.bits()) & has_type(descriptor, Filetype::RegularFile).zero()
}

/// WASI cannot make a socket, but a standard stream may be one.
fn socket(fd: Word, rights: Rights) -> Word {
    fail_if(has_type(descriptor(fd), Filetype::SocketStream).zero(), Errno::NotSock);
    lookup(fd, rights).checked()
}

impl Runtime<'_> {
    /// The kernel's form of some `iovec`s, less the empty ones, and their number. Their total fits in 32 bits.
    fn buffers(&self, iovecs: Word, count: Word) -> [Word; 2] {
        let buffers = || zeroed("buffers", 16 * MAX_BUFFERS);
        let count = routine("take_buffers", [iovecs, count], |[iovecs, count]| {
            let (taken, total) = (var(0), var(0));
            for_each(self.array(iovecs, count, 8, 4), count, 8, |iovec| {
                let length = iovec.get32(4);
                when(length, || {
                    let start = self.array(iovec.get32(0), length, 1, 1);
                    when((total.advance(length) + length).above(u32::MAX) | taken.get().equals(MAX_BUFFERS), || {
                        give(taken.get())
                    });
                    (buffers() + taken.advance(1) * 16).set_all([start, length]);
                });
            });
            taken.get()
        });
        [buffers(), count]
    }

    /// Makes a system call on a descriptor, which blocks just if the program wants that.
    fn patiently(&self, descriptor: Word, event: i32, name: &str, [a, b, c]: [Word; 3]) -> Word {
        let args = words![descriptor, event, self.linux().system_call(name), a, b, c];
        let outcome = routine("patiently", args, |[descriptor, event, number, a, b, c]| {
            let (file, is_impatient) = (descriptor.get(HOST), must_not_block(descriptor));
            let polls = var(is_impatient);
            repeat(|_| {
                when(polls.get(), || {
                    fail_if(self.wait(record([file | event << 32]), 1.into(), is_impatient - 1).zero(), Errno::Again)
                });
                let result = call(Convention::System, number, &[file, a, b, c]);
                // Another process may have made a standard stream non-blocking.
                when(result.differs(WOULD_BLOCK) & result.differs(INTERRUPTED), || give(translated(result)));
                polls.set(1);
            });
        });
        outcome.checked()
    }

    pub(super) fn fd_read(&self, [fd, iovecs, count, out]: [Word; 4]) {
        let (descriptor, read) = (lookup(fd, Rights::FD_READ).checked(), var(0));
        let [buffers, count] = self.buffers(iovecs, count);
        when(count, || read.set(self.patiently(descriptor, READABLE, "readv", words![buffers, count, 0])));
        self.write_u32(out, read.get());
    }

    pub(super) fn fd_write(&self, [fd, iovecs, count, out]: [Word; 4]) {
        let (descriptor, written) = (lookup(fd, Rights::FD_WRITE).checked(), var(0));
        let ([buffers, count], is_impatient) = (self.buffers(iovecs, count), must_not_block(descriptor));
        when(is_impatient, || buffers.set(8, buffers.get(8).least(PIPE_BUF)));
        when(count, || {
            written.set(self.patiently(descriptor, WRITABLE, "writev", words![buffers, is_impatient.pick(1, count), 0]))
        });
        self.write_u32(out, written.get());
    }

    fn transfer_at(&self, name: &str, right: Rights, [fd, iovecs, count, offset, out]: [Word; 5]) {
        let file = file(fd, right | Rights::FD_SEEK);
        let [buffers, count] = self.buffers(iovecs, count);
        self.write_u32(out, self.try_system(name, words![file, buffers, count, offset, 0]));
    }

    pub(super) fn fd_pread(&self, arguments: [Word; 5]) {
        self.transfer_at("preadv", Rights::FD_READ, arguments);
    }

    pub(super) fn fd_pwrite(&self, arguments: [Word; 5]) {
        self.transfer_at("pwritev", Rights::FD_WRITE, arguments);
    }

    pub(super) fn sock_accept(&self, [fd, flags, out]: [Word; 3]) {
        let listener = socket(fd, Rights::SOCK_ACCEPT);
        fail_if(flags.without(FdFlags::NONBLOCK.bits()), Errno::Inval);
        let accepted = self.patiently(listener, READABLE, "accept4", words![0, 0, CLOSE_ON_EXEC]);
        self.write_u32(out, self.insert(accepted, Rights::all(), flags).checked());
    }

    pub(super) fn sock_recv(&self, [fd, iovecs, count, flags, out, flags_out]: [Word; 6]) {
        let (socket, read) = (socket(fd, Rights::FD_READ), var(0));
        fail_if(flags.above(3), Errno::Inval);
        let [buffers, count] = self.buffers(iovecs, count);
        let message = record(words![0, 0, buffers, count, 0, 0, 0]);
        let flags =
            flags.has_any(1).pick(PEEK, (flags.equals(2) & must_not_block(socket).zero()).pick(WAIT_FOR_ALL, 0));
        when(count, || read.set(self.patiently(socket, READABLE, "recvmsg", words![message, flags, 0])));
        self.array(flags_out, 1, 2, 2).set16(0, message.get32(48).has_any(TRUNCATED));
        self.write_u32(out, read.get());
    }

    pub(super) fn sock_send(&self, [fd, iovecs, count, flags, out]: [Word; 5]) {
        socket(fd, Rights::empty());
        fail_if(flags, Errno::Inval);
        self.fd_write([fd, iovecs, count, out]);
    }

    pub(super) fn sock_shutdown(&self, [fd, how]: [Word; 2]) {
        let socket = socket(fd, Rights::SOCK_SHUTDOWN);
        fail_if((how - 1).above(2), Errno::Inval);
        self.try_system("shutdown", [socket.get(HOST), how - 1]);
    }
}
