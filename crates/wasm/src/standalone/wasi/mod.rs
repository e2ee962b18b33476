//! WASI preview 1 on Linux's system calls, with the behaviour of [`crate::wasi`].
//!
//! A routine gives an error as its negated code, and `checked` passes that on.

mod descriptors;
mod fd;
mod metadata;
mod path;
mod poll;
mod process;
mod resolve;
mod transfer;

use aloop_ir::Type;

use super::words::*;
use super::{HostFunction, Runtime};
use crate::abi::VALUE_BYTES;
use crate::info::Item;
use crate::wasi::Function;
use crate::wasi::abi::{Errno, Rights};

/// The kernel's codes for "interrupted" and "try again", as a call gives them.
const INTERRUPTED: i32 = -4;
const WOULD_BLOCK: i32 = -11;
const CLOSE_ON_EXEC: i32 = 0x8_0000;

impl From<Errno> for Word {
    fn from(error: Errno) -> Self {
        (-(error as i32)).into()
    }
}

impl From<Rights> for Word {
    fn from(rights: Rights) -> Self {
        rights.bits().into()
    }
}

fn fail_if(condition: Word, error: Errno) {
    when(condition, || give(error));
}

/// The result of a system call, with WASI's code in place of the kernel's.
fn translated(result: Word) -> Word {
    const CODES: i32 = 256;
    routine("translate_error", [result], |[result]| {
        when(result.negative().zero(), || give(result));
        let code = |number| Errno::from(rustix::io::Errno::from_raw_os_error(number)) as u8;
        let codes = constant("errors", || (1..=CODES).map(code).collect());
        Word::from(0) - (codes + (result ^ -1).least(CODES - 1)).get8(0)
    })
}

impl Runtime<'_> {
    /// Makes a system call, and returns from the routine if it fails.
    fn try_system<const N: usize>(&self, name: &str, args: [Word; N]) -> Word {
        translated(self.system(name, args)).checked()
    }

    /// The address of `count` aligned elements in the program's memory. If they are not there, the program ends.
    fn array(&self, pointer: Word, count: impl Into<Word>, size: i32, align: i32) -> Word {
        routine("guest_array", words![pointer, count.into() * size, align], |[pointer, length, align]| {
            let stop = |parts: &[(&str, Option<(Word, i32)>)]| {
                self.begin_error();
                self.print(global("wasi_function").get());
                for &(words, number) in parts {
                    self.print(text(words));
                    number.into_iter().for_each(|(number, base)| self.print_number(number, base, 0));
                }
                self.finish_abort();
            };
            let Some(Item::Memory(index)) = self.info.export("memory") else {
                when(pointer | length, || stop(&[(": the module exports no memory named `memory`", None)]));
                return 0.into();
            };
            let fields = self.layout.memories[index as usize];
            when((pointer + length).above(self.context().get(fields.size.offset())), || {
                stop(&[
                    (": ", Some((length, 10))),
                    (" bytes at 0x", Some((pointer, 16))),
                    (" are outside the exported memory", None),
                ]);
            });
            when(pointer.has_any(align - 1) & length.differs(0), || {
                stop(&[
                    (": the pointer 0x", Some((pointer, 16))),
                    (" is not aligned to ", Some((align, 10))),
                    (" bytes", None),
                ]);
            });
            self.context().get(fields.base) + pointer
        })
    }

    fn write_u32(&self, pointer: Word, value: Word) {
        self.array(pointer, 1, 4, 4).set32(0, value);
    }

    fn write_words<const N: usize>(&self, pointer: Word, words: [Word; N]) {
        self.array(pointer, N, 8, 8).set_all(words);
    }

    pub(super) fn start_wasi(&self, count: Word, arguments: Word) {
        let uses = |prefixes: &[&str]| {
            let is_such = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
            self.imports.iter().any(|import| matches!(import, HostFunction::Wasi(function) if is_such(function.name)))
        };
        let environment = arguments + (count + 1) * 8;
        global("arguments").set(arguments);
        if uses(&["environ_"]) {
            self.choose_variables(environment);
        }
        if uses(&["fd_", "path_", "poll_", "sock_"]) {
            self.inherit_streams();
            self.grant_folders(environment);
        }
    }

    /// The error code replaces the first argument.
    pub(super) fn call_wasi(&self, function: &Function, exchange: Word) {
        global("wasi_function").set(text(function.name));
        let outcome = routine(function.name, [exchange], |[exchange]| {
            let argument = |(at, &ty)| if ty == Type::I32 { exchange.get32(at) } else { exchange.get(at) };
            let arguments: Vec<_> = (0..).step_by(VALUE_BYTES).zip(function.params).map(argument).collect();
            self.define_wasi(function.name, &arguments);
        });
        if function.name.starts_with("path_") {
            self.close_walked_folders();
        }
        exchange.set(0, Word::from(0) - outcome);
    }

    fn define_wasi(&self, name: &str, arguments: &[Word]) {
        macro_rules! dispatch {
            ($($function:ident)*) => {
                match name {
                    $(stringify!($function) => self.$function(arguments.try_into().ok().expect("WASI fixes their number")),)*
                    _ => unreachable!("WASI has no function {name}"),
                }
            };
        }
        dispatch! {
            args_get args_sizes_get environ_get environ_sizes_get clock_res_get clock_time_get fd_advise fd_allocate
            fd_close fd_datasync fd_fdstat_get fd_fdstat_set_flags fd_fdstat_set_rights fd_filestat_get
            fd_filestat_set_size fd_filestat_set_times fd_pread fd_prestat_get fd_prestat_dir_name fd_pwrite fd_read
            fd_readdir fd_renumber fd_seek fd_sync fd_tell fd_write path_create_directory path_filestat_get
            path_filestat_set_times path_link path_open path_readlink path_remove_directory path_rename path_symlink
            path_unlink_file poll_oneoff proc_exit proc_raise sched_yield random_get sock_accept sock_recv sock_send
            sock_shutdown
        }
    }
}
