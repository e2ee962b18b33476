//! Reading and setting the sizes and times of files.

use super::descriptors::{file, filetype};
use super::fail_if;
use super::process::{nanoseconds, timespec};
use crate::standalone::Runtime;
use crate::standalone::words::*;
use crate::wasi::abi::{Errno, Rights};

const NO_FOLLOW: i32 = 0x100;
const EMPTY_PATH: i32 = 0x1000;
const BASIC_STATUS: i32 = 0x7ff;
const TIME_NOW: i32 = (1 << 30) - 1;
const TIME_UNCHANGED: i32 = (1 << 30) - 2;

/// The offsets in the kernel's `struct statx`.
const LINKS: i32 = 16;
const MODE: i32 = 28;
const INODE: i32 = 32;
pub(super) const SIZE: i32 = 40;
const ACCESSED_MODIFIED_CHANGED: [i32; 3] = [64, 112, 96];
const DEVICE: i32 = 136;

impl Runtime<'_> {
    /// The status of a name in a folder, or for an empty name that of the file itself; else an error.
    pub(super) fn status(&self, folder: Word, name: Word) -> Word {
        routine("status", [folder, name], |[folder, name]| {
            let status = zeroed("statx", 256);
            self.try_system("statx", words![folder, name, NO_FOLLOW | EMPTY_PATH, BASIC_STATUS, status]);
            status
        })
    }

    /// Likewise, just the type.
    pub(super) fn filetype_of(&self, folder: Word, name: Word) -> Word {
        routine("filetype_of", [folder, name], |[folder, name]| {
            filetype(self.status(folder, name).checked().get16(MODE) >> 12)
        })
    }

    fn write_status(&self, folder: Word, name: Word, out: Word) {
        let outcome = routine("write_status", [folder, name, out], |[folder, name, out]| {
            let status = self.status(folder, name).checked();
            let (major, minor) = (status.get32(DEVICE), status.get32(DEVICE + 4));
            let device = (major >> 12) << 44 | (minor >> 8) << 20 | (major & 0xfff) << 8 | minor & 0xff;
            let [accessed, modified, changed] = ACCESSED_MODIFIED_CHANGED.map(|at| nanoseconds(status + at));
            let (filetype, links) = (filetype(status.get16(MODE) >> 12), status.get32(LINKS));
            self.write_words(
                out,
                [device, status.get(INODE), filetype, links, status.get(SIZE), accessed, modified, changed],
            );
        });
        outcome.checked();
    }

    pub(super) fn fd_filestat_get(&self, [fd, out]: [Word; 2]) {
        self.write_status(file(fd, Rights::FD_FILESTAT_GET), text(""), out);
    }

    pub(super) fn path_filestat_get(&self, [fd, lookup, path, length, out]: [Word; 5]) {
        let place = self.resolve_file(fd, Rights::PATH_FILESTAT_GET, [path, length], lookup);
        self.write_status(place.folder, place.name, out);
    }

    pub(super) fn fd_filestat_set_size(&self, [fd, size]: [Word; 2]) {
        self.try_system("ftruncate", [file(fd, Rights::FD_FILESTAT_SET_SIZE), size]);
    }

    pub(super) fn fd_filestat_set_times(&self, [fd, accessed, modified, flags]: [Word; 4]) {
        let file = file(fd, Rights::FD_FILESTAT_SET_TIMES);
        self.try_system("utimensat", words![file, 0, new_times(accessed, modified, flags), 0]);
    }

    pub(super) fn path_filestat_set_times(&self, [fd, lookup, path, length, accessed, modified, flags]: [Word; 7]) {
        let place = self.resolve_file(fd, Rights::PATH_FILESTAT_SET_TIMES, [path, length], lookup);
        self.try_system("utimensat", words![place.folder, place.name, new_times(accessed, modified, flags), NO_FOLLOW]);
    }
}

/// Two bits of `flags` say what becomes of each time.
fn new_times(accessed: Word, modified: Word, flags: Word) -> Word {
    let [first, second] = [(accessed, flags & 3), (modified, flags >> 2)].map(|(time, choice)| {
        fail_if(choice.above(2), Errno::Inval);
        let [seconds, rest] = timespec(time);
        [seconds, choice.equals(1).pick(rest, choice.pick(TIME_NOW, TIME_UNCHANGED))]
    });
    record([first[0], first[1], second[0], second[1]])
}
