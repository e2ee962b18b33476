//! WASI preview 1 as a set of imports.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, iter};

use crate::wasi::{self, Stop};
use crate::{Caller, Error, FuncType, Imports, Trap, ValType, Value};

/// What one WASI program can reach. At first it has no arguments, variables or folders, its input is empty and its
/// output is discarded.
///
/// The program must export its memory as `memory`. When it exits, the call to it fails with
/// [`ErrorKind::Exit`](crate::ErrorKind::Exit), even if the code is zero.
#[derive(Default)]
pub struct Wasi(wasi::Wasi);

impl Wasi {
    /// A program that can reach nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument. By convention, the first is the program's name.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args(iter::once(arg))
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().for_each(|arg| self.0.add_arg(arg.as_ref().as_bytes()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.0.set_variable(name.as_ref().as_bytes(), value.as_ref().as_bytes());
        self
    }

    /// Opens the folder `host`, and lets the program read and write all that is in it under the name `guest`.
    pub fn dir(mut self, host: impl AsRef<Path>, guest: impl AsRef<OsStr>) -> io::Result<Self> {
        self.0.add_folder(host.as_ref(), guest.as_ref().as_bytes()).map(|()| self)
    }

    /// Gives the program this process's standard input, output and error.
    pub fn inherit_stdio(mut self) -> io::Result<Self> {
        self.0.inherit_streams().map(|()| self)
    }

    /// Sets standard input. The store's deadline cannot interrupt `reader`, nor the writers below.
    pub fn stdin(mut self, reader: impl Read + Send + 'static) -> Self {
        self.0.set_stdin(Box::new(reader));
        self
    }

    /// Sets standard output. A [`Capture`] keeps it in memory.
    pub fn stdout(mut self, writer: impl Write + Send + 'static) -> Self {
        self.0.set_stdout(Box::new(writer));
        self
    }

    /// Sets standard error.
    pub fn stderr(mut self, writer: impl Write + Send + 'static) -> Self {
        self.0.set_stderr(Box::new(writer));
        self
    }

    /// Defines all functions of `wasi_snapshot_preview1`. Instances that import them share one set of open files.
    pub fn add_to(self, imports: &mut Imports) {
        let shared = Arc::new(Mutex::new(self.0));
        let types = |types: &'static [aloop_ir::Type]| {
            types.iter().map(|&ty| if ty == aloop_ir::Type::I64 { ValType::I64 } else { ValType::I32 })
        };
        for function in &wasi::FUNCTIONS {
            let (ty, shared) = (FuncType::new(types(function.params), types(function.results())), shared.clone());
            imports.func(wasi::MODULE, function.name, ty, move |caller, params, results| {
                results.fill(Value::I32(call(function, &mut lock(&shared), caller, params)?.into()));
                Ok(())
            });
        }
    }
}

fn call(function: &wasi::Function, wasi: &mut wasi::Wasi, caller: &mut Caller, params: &[Value]) -> Result<u16, Error> {
    let word = |param: &Value| match *param {
        Value::I32(word) => word as u64,
        Value::I64(word) => word as u64,
        _ => unreachable!("WASI has only integers"),
    };
    let (words, deadline) = (params.iter().map(word).collect::<smallvec::SmallVec<[u64; 9]>>(), caller.deadline());
    let memory = caller.memory();
    let has_memory = memory.is_some();
    function.call(wasi, memory.unwrap_or_default(), deadline, &words).map_err(|stop| match stop {
        Stop::Exit(code) => Error::exit(code),
        Stop::Deadline => Trap::Deadline.into(),
        _ if !has_memory => Error::host(format!("{}: the module exports no memory named `memory`", function.name)),
        _ => Error::host(format!("{}: {stop}", function.name)),
    })
}

/// No call leaves the state half changed, so a panic in a reader or a writer does not spoil it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Wasi {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Wasi").finish_non_exhaustive()
    }
}

/// Keeps what a program writes. Clones share the bytes.
#[derive(Clone, Debug)]
pub struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    limit: usize,
}

impl Capture {
    /// While it holds `limit` bytes, writing fails as on a full disk.
    pub fn new(limit: usize) -> Self {
        Self { bytes: Arc::default(), limit }
    }

    /// Removes and returns what has been written.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.bytes))
    }
}

impl Write for Capture {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let mut bytes = lock(&self.bytes);
        match self.limit - bytes.len() {
            0 if !buffer.is_empty() => Err(io::ErrorKind::StorageFull.into()),
            room => bytes.write(&buffer[..buffer.len().min(room)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
