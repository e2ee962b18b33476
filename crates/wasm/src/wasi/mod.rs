//! WASI preview 1. It knows nothing of compiled code: a call gets the program's memory as a slice.
//!
//! Every path is resolved by cap-primitives beneath an open folder, so no `..`, symbolic link or absolute path leads
//! out of the folders that the program was given.

pub(crate) mod abi;
mod descriptor;
mod fd;
mod guest;
mod metadata;
mod path;
mod poll;
mod process;
#[cfg(test)]
mod tests;
mod transfer;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Instant;

use aloop_ir::Type;
use rustix::fs::{Mode, OFlags};

use abi::{Errno, Rights};
use descriptor::{Descriptor, Descriptors};
use guest::Guest;

/// The module from which programs import the functions.
pub const MODULE: &str = "wasi_snapshot_preview1";

/// What one program can reach. At first it has no arguments, variables or folders, its input is empty and its output
/// is discarded.
pub struct Wasi {
    args: Vec<Vec<u8>>,
    /// Each is `NAME=value`.
    environment: Vec<Vec<u8>>,
    descriptors: Descriptors,
}

impl Default for Wasi {
    fn default() -> Self {
        let mut descriptors = Descriptors::default();
        descriptors.insert(Descriptor::reader(Box::new(io::empty())));
        descriptors.insert(Descriptor::writer(Box::new(io::sink())));
        descriptors.insert(Descriptor::writer(Box::new(io::sink())));
        Self { args: Vec::new(), environment: Vec::new(), descriptors }
    }
}

impl Wasi {
    pub fn add_arg(&mut self, arg: &[u8]) {
        self.args.push(arg.to_vec());
    }

    pub fn set_variable(&mut self, name: &[u8], value: &[u8]) {
        let prefix = [name, b"="].concat();
        self.environment.retain(|entry| !entry.starts_with(&prefix));
        self.environment.push([&prefix, value].concat());
    }

    /// Lets the program reach the folder `host` under the name `guest`.
    pub fn add_folder(&mut self, host: &Path, guest: &[u8]) -> io::Result<()> {
        let folder = rustix::fs::open(host, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let folder = Descriptor::host(folder.into(), Rights::all())?;
        self.descriptors.insert(Descriptor { inheriting: Rights::all(), preopened: Some(guest.to_vec()), ..folder });
        Ok(())
    }

    pub fn set_stdin(&mut self, reader: Box<dyn Read + Send>) {
        self.descriptors.replace(0, Descriptor::reader(reader));
    }

    pub fn set_stdout(&mut self, writer: Box<dyn Write + Send>) {
        self.descriptors.replace(1, Descriptor::writer(writer));
    }

    pub fn set_stderr(&mut self, writer: Box<dyn Write + Send>) {
        self.descriptors.replace(2, Descriptor::writer(writer));
    }

    /// Gives the program copies of this process's standard streams.
    pub fn inherit_streams(&mut self) -> io::Result<()> {
        self.inherit(0, io::stdin(), Rights::FD_WRITE)?;
        self.inherit(1, io::stdout(), Rights::FD_READ)?;
        self.inherit(2, io::stderr(), Rights::FD_READ)
    }

    fn inherit(&mut self, fd: u32, stream: impl AsFd, withheld: Rights) -> io::Result<()> {
        let mut descriptor =
            Descriptor::host(File::from(stream.as_fd().try_clone_to_owned()?), Rights::of_stream(withheld))?;
        descriptor.flags.set(abi::FdFlags::APPEND, rustix::fs::fcntl_getfl(stream)?.contains(OFlags::APPEND));
        descriptor.shared = true;
        self.descriptors.replace(fd, descriptor);
        Ok(())
    }
}

/// Why a call does not return to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("the program exited with code {0}")]
    Exit(u32),
    #[error("the deadline passed")]
    Deadline,
    #[error("{length} bytes at {pointer:#x} are outside the exported memory")]
    OutOfBounds { pointer: u32, length: u64 },
    #[error("the pointer {pointer:#x} is not aligned to {align} bytes")]
    Misaligned { pointer: u32, align: u32 },
}

enum Failure {
    Error(Errno),
    Stop(Stop),
}

impl<E: Into<Errno>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// One call in progress. Each WASI function is a method of it.
struct Call<'a> {
    wasi: &'a mut Wasi,
    memory: Guest<'a>,
    deadline: Option<Instant>,
}

/// A function that programs can import.
pub struct Function {
    pub name: &'static str,
    pub params: &'static [Type],
    run: fn(&mut Call, &[u64]) -> Outcome,
}

impl Function {
    /// An error code, for all but the one function that cannot return.
    pub fn results(&self) -> &'static [Type] {
        if self.name == "proc_exit" { &[] } else { &[Type::I32] }
    }

    /// Takes a word for each parameter, and returns the error code. It never waits past `deadline`.
    pub fn call(
        &self,
        wasi: &mut Wasi,
        memory: &mut [u8],
        deadline: Option<Instant>,
        args: &[u64],
    ) -> Result<u16, Stop> {
        match (self.run)(&mut Call { wasi, memory: Guest(memory), deadline }, args) {
            Ok(()) => Ok(Errno::Success as u16),
            Err(Failure::Error(code)) => Ok(code as u16),
            Err(Failure::Stop(stop)) => Err(stop),
        }
    }
}

macro_rules! functions {
    (@word I32) => { u32 };
    (@word I64) => { u64 };
    ($($name:ident($($param:ident),*);)*) => {
        pub static FUNCTIONS: [Function; 46] = [$(Function {
            name: stringify!($name),
            params: &[$(Type::$param),*],
            run: |call, args| {
                let mut _words = args.iter().copied();
                call.$name($(_words.next().expect("a word for each parameter") as functions!(@word $param)),*)
            },
        }),*];
    };
}

functions! {
    args_get(I32, I32);
    args_sizes_get(I32, I32);
    environ_get(I32, I32);
    environ_sizes_get(I32, I32);
    clock_res_get(I32, I32);
    clock_time_get(I32, I64, I32);
    fd_advise(I32, I64, I64, I32);
    fd_allocate(I32, I64, I64);
    fd_close(I32);
    fd_datasync(I32);
    fd_fdstat_get(I32, I32);
    fd_fdstat_set_flags(I32, I32);
    fd_fdstat_set_rights(I32, I64, I64);
    fd_filestat_get(I32, I32);
    fd_filestat_set_size(I32, I64);
    fd_filestat_set_times(I32, I64, I64, I32);
    fd_pread(I32, I32, I32, I64, I32);
    fd_prestat_get(I32, I32);
    fd_prestat_dir_name(I32, I32, I32);
    fd_pwrite(I32, I32, I32, I64, I32);
    fd_read(I32, I32, I32, I32);
    fd_readdir(I32, I32, I32, I64, I32);
    fd_renumber(I32, I32);
    fd_seek(I32, I64, I32, I32);
    fd_sync(I32);
    fd_tell(I32, I32);
    fd_write(I32, I32, I32, I32);
    path_create_directory(I32, I32, I32);
    path_filestat_get(I32, I32, I32, I32, I32);
    path_filestat_set_times(I32, I32, I32, I32, I64, I64, I32);
    path_link(I32, I32, I32, I32, I32, I32, I32);
    path_open(I32, I32, I32, I32, I32, I64, I64, I32, I32);
    path_readlink(I32, I32, I32, I32, I32, I32);
    path_remove_directory(I32, I32, I32);
    path_rename(I32, I32, I32, I32, I32, I32);
    path_symlink(I32, I32, I32, I32, I32);
    path_unlink_file(I32, I32, I32);
    poll_oneoff(I32, I32, I32, I32);
    proc_exit(I32);
    proc_raise(I32);
    sched_yield();
    random_get(I32, I32);
    sock_accept(I32, I32, I32);
    sock_recv(I32, I32, I32, I32, I32, I32);
    sock_send(I32, I32, I32, I32, I32);
    sock_shutdown(I32, I32);
}
