//! Finds what a path names beneath a folder. It opens one folder at a time, and the kernel never follows a link or a
//! `..` for it, so no path leads out even while others rename things.

use super::descriptors::file;
use super::{CLOSE_ON_EXEC, fail_if};
use crate::standalone::words::*;
use crate::standalone::{Runtime, bytes};
use crate::wasi::abi::{Errno, Filetype};

pub(super) const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: i32 = 40;
/// A path lies at the end of its buffer, and the target of each link is put before the rest.
const BUFFER_BYTES: usize = 16 * MAX_PATH_BYTES;
const MAX_WALKED: usize = 4096;
const ONLY_PATH: i32 = 0x20_0000;

/// What becomes of a last name that is a link. The first two are WASI's lookup flags.
const STOP_AT_LINK: i32 = 0;
/// For a call that works on the folder's entry, and so follows nothing even before a slash.
const ENTRY: i32 = 2;

/// A folder that stays open until the call ends, and a name in it that must not be followed.
pub(super) struct Place {
    pub folder: Word,
    pub name: Word,
    pub ends_in_slash: Word,
}

/// The folders that the call has opened, and their number.
fn walked() -> (Word, Var) {
    (zeroed("walked", 8 * MAX_WALKED), global("walked_count"))
}

impl Runtime<'_> {
    /// Copies a path from the program to end at `end`, where it puts a NUL. It gives its start.
    pub(super) fn take_path(&self, [path, length]: [Word; 2], end: Word) -> Word {
        let outcome = routine("take_path", [path, length, end], |[path, length, end]| {
            let path = self.array(path, length, 1, 1);
            fail_if(length.above(MAX_PATH_BYTES - 1), Errno::NameTooLong);
            bytes::copy(end - length, path, length);
            end.set8(0, 0);
            fail_if(bytes::length(end - length).differs(length), Errno::Inval);
            fail_if(length.zero(), Errno::NoEnt);
            fail_if(path.get8(0).equals(b'/'), Errno::Perm);
            end - length
        });
        outcome.checked()
    }

    /// For a call that works on a file, and may follow a last link.
    pub(super) fn resolve_file(&self, fd: Word, rights: impl Into<Word>, path: [Word; 2], lookup: Word) -> Place {
        let root = file(fd, rights);
        fail_if(lookup.above(1), Errno::Inval);
        self.resolve("first_path", root, path, lookup)
    }

    /// `buffer` names the memory that holds the result.
    pub(super) fn resolve_entry(&self, buffer: &str, fd: Word, rights: impl Into<Word>, path: [Word; 2]) -> Place {
        self.resolve(buffer, file(fd, rights), path, ENTRY.into())
    }

    fn resolve(&self, buffer: &str, root: Word, path: [Word; 2], mode: Word) -> Place {
        let (buffer, found) = (zeroed(buffer, BUFFER_BYTES + 16), local(16));
        let start = self.take_path(path, buffer + BUFFER_BYTES);
        let folder = routine("resolve", [root, buffer, start, mode, found], |it| self.walk(it)).checked();
        Place { folder, name: found.get(0), ends_in_slash: found.get(8) }
    }

    fn walk(&self, [root, buffer, start, mode, found]: [Word; 5]) {
        let ((folders, count), next, links) = (walked(), var(start), var(0));
        let (floor, top) = (count.get(), || folders + (count.get() - 1) * 8);
        repeat(|names| {
            let (name, end) = (next.get(), bytes::find(next.get(), b'/'));
            next.set(end);
            repeat_while(|| next.get().get8(0).equals(b'/'), || next.advance(1));
            let (is_last, has_slash) = (next.get().get8(0).zero(), end.get8(0).differs(0));
            let is_dots = (end - name).at_most(2) & name.get8(0).equals(b'.') & (end - 1).get8(0).equals(b'.');
            when(is_dots & (end - name).equals(2), || {
                fail_if(count.get().equals(floor), Errno::Perm);
                self.system("close", [top().get(0)]);
                count.advance(-1);
            });
            let folder = var(root);
            when(count.get().above(floor), || folder.set(top().get(0)));
            let folder = folder.get();
            found.set_all([is_dots.pick(text("."), name), has_slash]);
            when(is_last & (is_dots | mode.equals(ENTRY) | mode.equals(STOP_AT_LINK) & has_slash.zero()), || {
                give(folder)
            });
            when(is_dots, || names.again());

            end.set8(0, 0);
            let target = zeroed("link_target", MAX_PATH_BYTES);
            let length = self.system("readlinkat", words![folder, name, target, MAX_PATH_BYTES]);
            when(Word::from(0).less_signed(length), || {
                fail_if(links.advance(1).equals(MAX_LINKS), Errno::Loop);
                fail_if(target.get8(0).equals(b'/'), Errno::Perm);
                fail_if(length.above(end - buffer), Errno::NameTooLong);
                end.set8(0, has_slash.pick(b'/', 0));
                next.set(end - length);
                bytes::copy(next.get(), target, length);
                names.again();
            });
            when(is_last, || {
                when(has_slash, || {
                    let filetype = self.filetype_of(folder, name);
                    fail_if(filetype.negative().zero() & filetype.differs(Filetype::Directory as u8), Errno::NotDir);
                });
                give(folder);
            });
            fail_if(count.get().equals(MAX_WALKED), Errno::NameTooLong);
            let flags = ONLY_PATH | self.linux().open_directory | self.linux().open_no_follow | CLOSE_ON_EXEC;
            let inner = self.try_system("openat", words![folder, name, flags]);
            (folders + count.advance(1) * 8).set(0, inner);
        });
    }

    pub(super) fn close_walked_folders(&self) {
        routine("close_walked_folders", [], |[]| {
            let (folders, count) = walked();
            for_each(folders, count.get(), 8, |folder| self.system("close", [folder.get(0)]));
            count.set(0);
        });
    }
}
