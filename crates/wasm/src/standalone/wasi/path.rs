//! The functions that name a file by a path beneath an open folder.

use super::descriptors::*;
use super::resolve::{MAX_PATH_BYTES, Place};
use super::{CLOSE_ON_EXEC, fail_if};
use crate::standalone::words::*;
use crate::standalone::{Runtime, bytes};
use crate::wasi::abi::{Errno, FdFlags, Filetype, OpenFlags, Rights};

const NO_TERMINAL: i32 = 0x100;
const REMOVE_FOLDER: i32 = 0x200;

/// The kernel's flags for WASI's.
const OPEN_FLAGS: [(OpenFlags, i32); 3] =
    [(OpenFlags::CREATE, 0x40), (OpenFlags::EXCLUSIVE, 0x80), (OpenFlags::TRUNCATE, 0x200)];
const FD_FLAGS: [(FdFlags, i32); 5] = [
    (FdFlags::APPEND, APPEND),
    (FdFlags::NONBLOCK, 0x800),
    (FdFlags::DSYNC, 0x1000),
    (FdFlags::RSYNC, 0x10_1000),
    (FdFlags::SYNC, 0x10_1000),
];

impl Runtime<'_> {
    pub(super) fn path_open(&self, [fd, lookup, path, length, how, asked, _inheriting, flags, out]: [Word; 9]) {
        let wants = |flag: OpenFlags| how.has_any(flag.bits());
        fail_if(how.without(OpenFlags::all().bits()) | flags.without(FdFlags::all().bits()), Errno::Inval);
        fail_if(wants(OpenFlags::DIRECTORY) & how.differs(OpenFlags::DIRECTORY.bits()), Errno::Inval);
        let needed = wants(OpenFlags::CREATE).pick(Rights::PATH_CREATE_FILE, 0)
            | wants(OpenFlags::TRUNCATE).pick(Rights::PATH_FILESTAT_SET_SIZE, 0);
        // A file that must be new is not made through a link.
        let lookup = lookup.without(wants(OpenFlags::CREATE) & wants(OpenFlags::EXCLUSIVE));
        let place = self.resolve_file(fd, needed | Rights::PATH_OPEN, [path, length], lookup);
        let (inheriting, access) = (descriptor(fd).get(INHERITING), asked & (Rights::FD_READ | Rights::FD_WRITE));
        fail_if(access.without(inheriting), Errno::NotCapable);
        fail_if(place.ends_in_slash & wants(OpenFlags::CREATE), Errno::IsDir);

        let mode = access.has_any(Rights::FD_WRITE) << access.has_any(Rights::FD_READ);
        let chosen = OPEN_FLAGS.into_iter().chain([(OpenFlags::DIRECTORY, self.linux().open_directory)]);
        let chosen = chosen.map(|(flag, host)| wants(flag).pick(host, 0));
        let chosen = chosen.chain(FD_FLAGS.map(|(flag, host)| flags.has_any(flag.bits()).pick(host, 0)));
        let host_flags =
            chosen.fold(mode | (NO_TERMINAL | CLOSE_ON_EXEC | self.linux().open_no_follow), |all, flag| all | flag);
        let file = self.try_system("openat", words![place.folder, place.name, host_flags, 0o666]);
        let fd = self.insert(file, inheriting.without(Rights::FD_READ | Rights::FD_WRITE) | access, flags).checked();
        let opened = descriptor(fd);
        opened.set(INHERITING, has_type(opened, Filetype::Directory).pick(inheriting, 0));
        self.write_u32(out, fd);
    }

    fn entry(&self, fd: Word, rights: Rights, path: Word, length: Word) -> Place {
        self.resolve_entry("last_path", fd, rights, [path, length])
    }

    pub(super) fn path_create_directory(&self, [fd, path, length]: [Word; 3]) {
        let place = self.entry(fd, Rights::PATH_CREATE_DIRECTORY, path, length);
        self.try_system("mkdirat", words![place.folder, place.name, 0o777]);
    }

    pub(super) fn path_remove_directory(&self, [fd, path, length]: [Word; 3]) {
        let place = self.entry(fd, Rights::PATH_REMOVE_DIRECTORY, path, length);
        self.try_system("unlinkat", words![place.folder, place.name, REMOVE_FOLDER]);
    }

    pub(super) fn path_unlink_file(&self, [fd, path, length]: [Word; 3]) {
        let place = self.entry(fd, Rights::PATH_UNLINK_FILE, path, length);
        self.try_system("unlinkat", words![place.folder, place.name, 0]);
    }

    pub(super) fn path_rename(&self, [fd, old, old_length, new_fd, new, length]: [Word; 6]) {
        let old = self.resolve_entry("first_path", fd, Rights::PATH_RENAME_SOURCE, [old, old_length]);
        let new = self.entry(new_fd, Rights::PATH_RENAME_TARGET, new, length);
        self.try_system("renameat", [old.folder, old.name, new.folder, new.name]);
    }

    pub(super) fn path_link(&self, [fd, lookup, old, old_length, new_fd, new, length]: [Word; 7]) {
        let old = self.resolve_file(fd, Rights::PATH_LINK_SOURCE, [old, old_length], lookup);
        let new = self.entry(new_fd, Rights::PATH_LINK_TARGET, new, length);
        self.try_system("linkat", words![old.folder, old.name, new.folder, new.name, 0]);
    }

    pub(super) fn path_symlink(&self, [target, target_length, fd, path, length]: [Word; 5]) {
        let place = self.entry(fd, Rights::PATH_SYMLINK, path, length);
        let target =
            self.take_path([target, target_length], zeroed("link_target", MAX_PATH_BYTES) + MAX_PATH_BYTES - 1);
        self.try_system("symlinkat", [target, place.folder, place.name]);
    }

    pub(super) fn path_readlink(&self, [fd, path, length, buffer, capacity, out]: [Word; 6]) {
        let place = self.resolve_file(fd, Rights::PATH_READLINK, [path, length], 0.into());
        let target = zeroed("link_target", MAX_PATH_BYTES);
        let used =
            self.try_system("readlinkat", words![place.folder, place.name, target, MAX_PATH_BYTES]).least(capacity);
        fail_if(target.get8(0).equals(b'/'), Errno::Perm);
        bytes::copy(self.array(buffer, capacity, 1, 1), target, used);
        self.write_u32(out, used);
    }
}
