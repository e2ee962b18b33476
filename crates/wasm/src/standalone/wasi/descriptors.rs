//! Open files, folders and streams, and the table that numbers them.

use super::process::find_variable;
use super::{CLOSE_ON_EXEC, fail_if};
use crate::standalone::words::*;
use crate::standalone::{Runtime, bytes};
use crate::wasi::abi::{Errno, FdFlags, Filetype, Rights};

/// The words of a descriptor, as in [`crate::wasi`].
pub(super) const IS_OPEN: i32 = 0;
pub(super) const HOST: i32 = 8;
pub(super) const FILETYPE: i32 = 16;
pub(super) const RIGHTS: i32 = 24;
pub(super) const INHERITING: i32 = 32;
pub(super) const FLAGS: i32 = 40;
pub(super) const IS_SHARED: i32 = 48;
pub(super) const PREOPENED: i32 = 56;
const IS_TERMINAL: i32 = 64;
pub(super) const DESCRIPTOR_BYTES: usize = 72;

const MAX_DESCRIPTORS: usize = 1 << 16;

/// The variable in which whoever starts the program lists more folders, with `;` between them.
const FOLDERS_VARIABLE: &str = "ALOOP_DIRS";

pub(super) const GET_FLAGS: i32 = 3;
pub(super) const APPEND: i32 = 0x400;
const WORKING_FOLDER: i32 = -100;
const GET_TERMINAL_SETTINGS: i32 = 0x5401;

fn table() -> Word {
    zeroed("descriptors", MAX_DESCRIPTORS * DESCRIPTOR_BYTES)
}

/// The type of a file, for the top four bits of its mode.
pub(super) fn filetype(kind: Word) -> Word {
    (constant("filetypes", || (0..16).map(|kind| Filetype::from_mode(kind << 12) as u8).collect()) + (kind & 15))
        .get8(0)
}

pub(super) fn has_type(descriptor: Word, filetype: Filetype) -> Word {
    descriptor.get(FILETYPE).equals(filetype as u8)
}

fn applying_to(filetype: Word) -> Word {
    let mut rights = [[0]; 8];
    for filetype in (0..16).map(|kind| Filetype::from_mode(kind << 12)) {
        rights[filetype as usize] = [Rights::applying_to(filetype).bits() as i64];
    }
    (rows("rights", rights.into_iter()) + filetype * 8).get(0)
}

/// The descriptor if it is open and has the rights, or else an error.
pub(super) fn lookup(fd: Word, rights: impl Into<Word>) -> Word {
    routine("descriptor", [fd, rights.into()], |[fd, rights]| {
        let descriptor = table() + fd * DESCRIPTOR_BYTES;
        fail_if(fd.above(MAX_DESCRIPTORS - 1), Errno::Badf);
        fail_if(descriptor.get(IS_OPEN).zero(), Errno::Badf);
        let missing = rights.without(descriptor.get(RIGHTS));
        when(missing.zero(), || give(descriptor));
        fail_if(missing.has_any(Rights::FD_READ | Rights::FD_WRITE), Errno::Badf);
        let could_have = missing.without(applying_to(descriptor.get(FILETYPE))).zero();
        when(could_have, || give(descriptor.get(IS_TERMINAL).pick(Errno::Spipe, Errno::NotCapable)));
        fail_if(has_type(descriptor, Filetype::Directory), Errno::Badf);
        fail_if(
            missing.has_any(Rights::FD_SEEK | Rights::FD_TELL | Rights::FD_ADVISE | Rights::FD_ALLOCATE),
            Errno::Spipe,
        );
        missing.has_any(Rights::FD_FILESTAT_SET_SIZE | Rights::FD_FILESTAT_SET_TIMES).pick(Errno::Inval, Errno::NotDir)
    })
}

pub(super) fn descriptor(fd: Word) -> Word {
    lookup(fd, 0).checked()
}

/// The kernel's number for a descriptor that has the rights.
pub(super) fn file(fd: Word, rights: impl Into<Word>) -> Word {
    lookup(fd, rights).checked().get(HOST)
}

impl Runtime<'_> {
    /// Fills a descriptor with those of the rights that apply to the file, or gives an error.
    fn describe(&self, descriptor: Word, host: Word, rights: impl Into<Word>) -> Word {
        routine("describe", [descriptor, host, rights.into()], |[descriptor, host, rights]| {
            let (filetype, is_terminal) = (self.filetype_of(host, text("")).checked(), var(0));
            when(filetype.equals(Filetype::CharacterDevice as u8), || {
                is_terminal.set(self.system("ioctl", words![host, GET_TERMINAL_SETTINGS, local(64)]).zero());
            });
            let rights =
                (rights & applying_to(filetype)).without(is_terminal.get().pick(Rights::FD_SEEK | Rights::FD_TELL, 0));
            descriptor.set_all(words![1, host, filetype, rights, 0, 0, 0, 0, is_terminal.get()]);
            descriptor
        })
    }

    /// Gives a file the lowest free number, or closes it and gives an error.
    pub(super) fn insert(&self, host: Word, rights: impl Into<Word>, flags: Word) -> Word {
        routine("insert", [host, rights.into(), flags], |[host, rights, flags]| {
            let outcome = var(Errno::Mfile);
            for_each(table(), MAX_DESCRIPTORS, DESCRIPTOR_BYTES, |descriptor| {
                when(descriptor.get(IS_OPEN).zero() & outcome.get().equals(Errno::Mfile), || {
                    outcome.set(self.describe(descriptor, host, rights));
                    descriptor.set(FLAGS, flags);
                    when(outcome.get().negative().zero(), || give((descriptor - table()) / DESCRIPTOR_BYTES));
                });
            });
            self.system("close", [host]);
            outcome.get()
        })
    }

    /// A standard stream stays open in the process, which may yet report an error on it.
    pub(super) fn close(&self, descriptor: Word) {
        when(descriptor.get(IS_SHARED).zero(), || self.system("close", [descriptor.get(HOST)]));
        descriptor.set(IS_OPEN, 0);
    }

    pub(super) fn inherit_streams(&self) {
        let withheld = [Rights::FD_WRITE, Rights::FD_READ, Rights::FD_READ];
        let streams = rows("streams", (0..3).map(|fd| [fd as i64, Rights::of_stream(withheld[fd]).bits() as i64]));
        for_each(streams, 3, 16, |stream| {
            let (fd, descriptor) = (stream.get(0), table() + stream.get(0) * DESCRIPTOR_BYTES);
            // A file must not get the number of a stream that the process started without.
            let flags = self.system("fcntl", words![fd, GET_FLAGS]);
            when(flags.negative(), || self.system("openat", words![WORKING_FOLDER, text("/dev/null"), 2]));
            self.describe(descriptor, fd, stream.get(8));
            descriptor.set(FLAGS, (flags.has_any(APPEND) & flags.negative().zero()).pick(FdFlags::APPEND.bits(), 0));
            descriptor.set(IS_SHARED, 1);
        });
    }

    fn grant(&self, host: Word, guest: Word) {
        routine("grant", [host, guest], |[host, guest]| {
            let folder =
                self.system("openat", words![WORKING_FOLDER, host, self.linux().open_directory | CLOSE_ON_EXEC]);
            when(folder.negative(), || {
                self.begin_error();
                [text("cannot open the folder "), host, text("\n")].into_iter().for_each(|part| self.print(part));
                self.exit(1);
            });
            let descriptor = descriptor(self.insert(folder, Rights::all(), 0.into()));
            descriptor.set(INHERITING, Rights::all());
            descriptor.set(PREOPENED, guest);
        });
    }

    pub(super) fn grant_folders(&self, environment: Word) {
        self.settings.folders.iter().for_each(|[host, guest]| self.grant(text(host), text(guest)));
        let entry = find_variable(environment, FOLDERS_VARIABLE.as_bytes());
        when(entry, || {
            let size = bytes::length(entry) + 2;
            let list = self.allocate(size, 0);
            bytes::copy(list, entry, size - 2);
            let next = var(list + FOLDERS_VARIABLE.len() + 1);
            repeat_while(
                || next.get().get8(0),
                || {
                    let (host, guest) = (next.get(), var(next.get()));
                    let end = bytes::find(host, b';');
                    end.set8(0, 0);
                    next.set(end + 1);
                    for_each(host, end - host, 1, |at| {
                        when(guest.get().equals(host) & at.get16(0).equals(u32::from_le_bytes(*b"::\0\0")), || {
                            at.set8(0, 0);
                            guest.set(at + 2);
                        });
                    });
                    when(host.below(end), || self.grant(host, guest.get()));
                },
            );
        });
    }
}
