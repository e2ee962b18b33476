//! The functions on a descriptor that move no data.

use super::descriptors::*;
use super::fail_if;
use crate::standalone::words::*;
use crate::standalone::{Runtime, bytes};
use crate::wasi::abi::{Errno, FdFlags, Rights};

const SET_FLAGS: i32 = 4;
const FROM_HERE: i32 = 1;
const ENTRIES_BYTES: usize = 8192;

impl Runtime<'_> {
    pub(super) fn fd_close(&self, [fd]: [Word; 1]) {
        self.close(descriptor(fd));
    }

    pub(super) fn fd_renumber(&self, [fd, to]: [Word; 2]) {
        let (to, moved) = (descriptor(to), descriptor(fd));
        when(to.differs(moved), || {
            self.close(to);
            bytes::copy(to, moved, DESCRIPTOR_BYTES.into());
            moved.set(IS_OPEN, 0);
        });
    }

    pub(super) fn fd_advise(&self, [fd, offset, length, advice]: [Word; 4]) {
        let file = file(fd, Rights::FD_ADVISE);
        fail_if(advice.above(5), Errno::Inval);
        // The kernel has "sequential" and "random" the other way round.
        self.try_system("fadvise64", [file, offset, length, (advice - 1).below(2).pick(advice ^ 3, advice)]);
    }

    pub(super) fn fd_allocate(&self, [fd, offset, length]: [Word; 3]) {
        self.try_system("fallocate", words![file(fd, Rights::FD_ALLOCATE), 0, offset, length]);
    }

    pub(super) fn fd_datasync(&self, [fd]: [Word; 1]) {
        self.try_system("fdatasync", [file(fd, Rights::FD_DATASYNC)]);
    }

    pub(super) fn fd_sync(&self, [fd]: [Word; 1]) {
        self.try_system("fsync", [file(fd, Rights::FD_SYNC)]);
    }

    pub(super) fn fd_fdstat_get(&self, [fd, out]: [Word; 2]) {
        let it = descriptor(fd);
        self.write_words(out, [it.get(FILETYPE) | it.get(FLAGS) << 16, it.get(RIGHTS), it.get(INHERITING)]);
    }

    pub(super) fn fd_fdstat_set_flags(&self, [fd, flags]: [Word; 2]) {
        let descriptor = lookup(fd, Rights::FD_FDSTAT_SET_FLAGS).checked();
        fail_if(flags.without(FdFlags::all().bits()), Errno::Inval);
        let (changed, host) = ((flags ^ descriptor.get(FLAGS)).without(FdFlags::NONBLOCK.bits()), descriptor.get(HOST));
        when(changed, || {
            fail_if(changed.differs(FdFlags::APPEND.bits()) | descriptor.get(IS_SHARED), Errno::NotSup);
            self.try_system(
                "fcntl",
                words![host, SET_FLAGS, self.try_system("fcntl", words![host, GET_FLAGS]) ^ APPEND],
            );
        });
        descriptor.set(FLAGS, flags);
    }

    pub(super) fn fd_fdstat_set_rights(&self, [fd, rights, inheriting]: [Word; 3]) {
        let it = descriptor(fd);
        fail_if(rights.without(it.get(RIGHTS)) | inheriting.without(it.get(INHERITING)), Errno::NotCapable);
        it.set(RIGHTS, rights | rights.has_any(Rights::FD_SEEK).pick(Rights::FD_TELL, 0));
        it.set(INHERITING, inheriting);
    }

    pub(super) fn fd_prestat_get(&self, [fd, out]: [Word; 2]) {
        let name = descriptor(fd).get(PREOPENED);
        fail_if(name.zero(), Errno::Badf);
        self.array(out, 2, 4, 4).set(0, bytes::length(name) << 32);
    }

    pub(super) fn fd_prestat_dir_name(&self, [fd, buffer, length]: [Word; 3]) {
        let name = descriptor(fd).get(PREOPENED);
        fail_if(name.zero(), Errno::Badf);
        let (buffer, needed) = (self.array(buffer, length, 1, 1), bytes::length(name));
        fail_if(needed.above(length), Errno::NameTooLong);
        bytes::copy(buffer, name, needed);
    }

    pub(super) fn fd_seek(&self, [fd, offset, whence, out]: [Word; 4]) {
        fail_if(whence.above(2), Errno::Inval);
        let right = (whence.equals(FROM_HERE) & offset.zero()).pick(Rights::FD_TELL, Rights::FD_SEEK);
        self.write_words(out, [self.try_system("lseek", [file(fd, right), offset, whence])]);
    }

    pub(super) fn fd_tell(&self, [fd, out]: [Word; 2]) {
        self.fd_seek(words![fd, 0, FROM_HERE, out]);
    }

    /// A cookie is the kernel's own. A full buffer, whose last entry may be cut short, means that there is more.
    pub(super) fn fd_readdir(&self, [fd, buffer, length, cookie, out]: [Word; 5]) {
        let (folder, entries) = (file(fd, Rights::FD_READDIR), zeroed("entries", ENTRIES_BYTES));
        let (buffer, used) = (self.array(buffer, length, 1, 1), var(0));
        let append = |part: Word, size: Word| {
            let size = size.least(length - used.get());
            bytes::copy(buffer + used.advance(size), part, size);
        };
        self.try_system("lseek", words![folder, cookie, 0]);
        repeat(|reads| {
            reads.leave_if(used.get().equals(length));
            let (next, end) =
                (var(entries), entries + self.try_system("getdents64", words![folder, entries, ENTRIES_BYTES]));
            reads.leave_if(end.equals(entries));
            repeat_while(
                || next.get().below(end),
                || {
                    let entry = next.advance(next.get().get16(16));
                    let (name, size) = (entry + 19, bytes::length(entry + 19));
                    append(record([entry.get(8), entry.get(0), size | filetype(entry.get8(18)) << 32]), 24.into());
                    append(name, size);
                },
            );
        });
        self.write_u32(out, used.get());
    }
}
