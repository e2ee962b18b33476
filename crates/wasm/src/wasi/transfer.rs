//! Reading and writing, straight between the program's memory and a file, stream or socket.

use std::fs::File;
use std::io::{IoSlice, Read, Write};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno as HostErrno;
use rustix::net::{RecvAncillaryBuffer, RecvFlags, ReturnFlags, Shutdown, SocketFlags};

use super::abi::{Errno, FdFlags, Filetype, Rights};
use super::descriptor::{Descriptor, Object};
use super::poll::wait;
use super::{Call, Failure, Outcome};

/// A pipe that polls as writable takes this many bytes without blocking.
const PIPE_BUF: usize = 4096;

/// How long an operation on one descriptor may block.
#[derive(Clone, Copy)]
struct Patience {
    nonblocking: bool,
    deadline: Option<Instant>,
    /// Whether the operation could block for longer than it may.
    polls_first: bool,
}

impl Patience {
    fn new(descriptor: &Descriptor, deadline: Option<Instant>) -> Self {
        let nonblocking = descriptor.flags.contains(FdFlags::NONBLOCK);
        let polls_first = descriptor.filetype != Filetype::RegularFile && (nonblocking || deadline.is_some());
        Self { nonblocking, deadline, polls_first }
    }

    fn run<T>(self, file: &File, direction: PollFlags, mut action: impl FnMut() -> Result<T, HostErrno>) -> Outcome<T> {
        let mut polls = self.polls_first;
        loop {
            if polls && !wait(&mut [PollFd::new(file, direction)], self.nonblocking.then(Instant::now), self.deadline)?
            {
                return Err(Errno::Again.into());
            }
            match action() {
                // Another process may have made a standard stream non-blocking.
                Err(HostErrno::AGAIN | HostErrno::INTR) => polls = true,
                result => return Ok(result?),
            }
        }
    }

    /// Writes everything, unless that fails or would block once something is written.
    fn write(self, file: &File, mut buffers: &mut [IoSlice]) -> Outcome<usize> {
        let mut total = 0;
        while let Some(first) = buffers.first() {
            let write = || match self.polls_first {
                true => rustix::io::write(file, &first[..first.len().min(PIPE_BUF)]),
                false => rustix::io::writev(file, buffers),
            };
            match self.run(file, PollFlags::OUT, write) {
                Ok(0) => break,
                Ok(written) => {
                    total += written;
                    IoSlice::advance_slices(&mut buffers, written);
                }
                Err(Failure::Error(_)) if total != 0 => break,
                Err(failure) => return Err(failure),
            }
        }
        Ok(total)
    }
}

impl Call<'_> {
    pub fn fd_read(&mut self, fd: u32, iovecs: u32, count: u32, out: u32) -> Outcome {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        descriptor.require(Rights::FD_READ)?;
        let patience = Patience::new(descriptor, self.deadline);
        let mut buffers = self.memory.buffers_mut(iovecs, count)?;
        let read = match &mut descriptor.object {
            _ if buffers.is_empty() => 0,
            Object::Host(file) => patience.run(file, PollFlags::IN, || rustix::io::readv(&*file, &mut buffers))?,
            Object::Reader(reader) => reader.read_vectored(&mut buffers)?,
            Object::Writer(_) => return Err(Errno::Badf.into()),
        };
        drop(buffers);
        self.memory.write_u32(out, read as u32)
    }

    pub fn fd_write(&mut self, fd: u32, iovecs: u32, count: u32, out: u32) -> Outcome {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        descriptor.require(Rights::FD_WRITE)?;
        let patience = Patience::new(descriptor, self.deadline);
        let mut buffers = self.memory.buffers(iovecs, count)?;
        let written = match &mut descriptor.object {
            Object::Host(file) => patience.write(file, &mut buffers)?,
            Object::Writer(writer) => {
                buffers.iter().try_for_each(|buffer| writer.write_all(buffer))?;
                writer.flush()?;
                buffers.iter().map(|buffer| buffer.len()).sum()
            }
            Object::Reader(_) => return Err(Errno::Badf.into()),
        };
        drop(buffers);
        self.memory.write_u32(out, written as u32)
    }

    pub fn fd_pread(&mut self, fd: u32, iovecs: u32, count: u32, offset: u64, out: u32) -> Outcome {
        let file = self.wasi.descriptors.file(fd, Rights::FD_READ | Rights::FD_SEEK)?;
        let read = rustix::io::preadv(file, &mut self.memory.buffers_mut(iovecs, count)?, offset)?;
        self.memory.write_u32(out, read as u32)
    }

    pub fn fd_pwrite(&mut self, fd: u32, iovecs: u32, count: u32, offset: u64, out: u32) -> Outcome {
        let file = self.wasi.descriptors.file(fd, Rights::FD_WRITE | Rights::FD_SEEK)?;
        let written = rustix::io::pwritev(file, &self.memory.buffers(iovecs, count)?, offset)?;
        self.memory.write_u32(out, written as u32)
    }

    /// WASI cannot make a socket, but a standard stream may be one.
    fn socket(&self, fd: u32) -> Result<&Descriptor, Errno> {
        Some(self.wasi.descriptors.get(fd)?).filter(|it| it.filetype == Filetype::SocketStream).ok_or(Errno::NotSock)
    }

    pub fn sock_accept(&mut self, fd: u32, flags: u32, out: u32) -> Outcome {
        let listener = self.socket(fd)?;
        let flags = FdFlags::from_bits(flags).filter(|&flags| FdFlags::NONBLOCK.contains(flags)).ok_or(Errno::Inval)?;
        let file = listener.file(Rights::SOCK_ACCEPT)?;
        let accept = || rustix::net::accept_with(file, SocketFlags::CLOEXEC);
        let socket = Patience::new(listener, self.deadline).run(file, PollFlags::IN, accept)?;
        let fd = self.wasi.descriptors.insert(Descriptor { flags, ..Descriptor::host(socket.into(), Rights::all())? });
        self.memory.write_u32(out, fd)
    }

    pub fn sock_recv(&mut self, fd: u32, iovecs: u32, count: u32, flags: u32, out: u32, flags_out: u32) -> Outcome {
        let patience = Patience::new(self.socket(fd)?, self.deadline);
        let (peek, wait_for_all) = match flags {
            0..4 => (flags & 1 != 0, flags == 2),
            _ => return Err(Errno::Inval.into()),
        };
        let flags = if peek { RecvFlags::PEEK } else { RecvFlags::empty() };
        let file = self.wasi.descriptors.file(fd, Rights::FD_READ)?;
        let mut buffers = self.memory.buffers_mut(iovecs, count)?;
        let (mut rest, mut total, mut truncated) = (&mut buffers[..], 0, false);
        while !rest.is_empty() {
            let receive = || rustix::net::recvmsg(file, rest, &mut RecvAncillaryBuffer::default(), flags);
            let message = match patience.run(file, PollFlags::IN, receive) {
                Err(Failure::Error(_)) if total != 0 => break,
                result => result?,
            };
            total += message.bytes;
            truncated |= message.flags.contains(ReturnFlags::TRUNC);
            if message.bytes == 0 || !wait_for_all {
                break;
            }
            std::io::IoSliceMut::advance_slices(&mut rest, message.bytes);
        }
        drop(buffers);
        self.memory.write(flags_out, &[u16::from(truncated).to_le_bytes()])?;
        self.memory.write_u32(out, total as u32)
    }

    pub fn sock_send(&mut self, fd: u32, iovecs: u32, count: u32, flags: u32, out: u32) -> Outcome {
        self.socket(fd)?;
        if flags == 0 { self.fd_write(fd, iovecs, count, out) } else { Err(Errno::Inval.into()) }
    }

    pub fn sock_shutdown(&mut self, fd: u32, how: u32) -> Outcome {
        let file = self.socket(fd)?.file(Rights::SOCK_SHUTDOWN)?;
        let how = match how {
            1 => Shutdown::Read,
            2 => Shutdown::Write,
            3 => Shutdown::Both,
            _ => return Err(Errno::Inval.into()),
        };
        Ok(rustix::net::shutdown(file, how)?)
    }
}
