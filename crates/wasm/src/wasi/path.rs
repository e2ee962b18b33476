//! The functions that name a file by a path beneath an open folder.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_fs_ext::OpenOptionsFollowExt;
use cap_primitives::fs::{self as beneath, DirOptions, FollowSymlinks, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::abi::{Errno, FdFlags, Filetype, OpenFlags, Rights};
use super::descriptor::Descriptor;
use super::{Call, Outcome};

#[expect(clippy::too_many_arguments, reason = "WASI fixes them")]
impl Call<'_> {
    pub fn locate(&self, fd: u32, rights: Rights, path: u32, length: u32) -> Outcome<(&File, &Path)> {
        Ok((self.wasi.descriptors.file(fd, rights)?, self.memory.path(path, length)?))
    }

    /// The rights asked for only choose between reading and writing. The others are all that the folder passes on,
    /// because the widely used hosts ignore them, and so programs ask for too few.
    pub fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        how: u32,
        asked: u64,
        _inheriting: u64,
        flags: u32,
        out: u32,
    ) -> Outcome {
        let (how, flags) = OpenFlags::from_bits(how).zip(FdFlags::from_bits(flags)).ok_or(Errno::Inval)?;
        if how.contains(OpenFlags::DIRECTORY) && how != OpenFlags::DIRECTORY {
            return Err(Errno::Inval.into());
        }
        let mut needed = Rights::PATH_OPEN;
        needed.set(Rights::PATH_CREATE_FILE, how.contains(OpenFlags::CREATE));
        needed.set(Rights::PATH_FILESTAT_SET_SIZE, how.contains(OpenFlags::TRUNCATE));
        let (folder, path) = self.locate(fd, needed, path, length)?;
        let inheriting = self.wasi.descriptors.get(fd)?.inheriting;
        let access = Rights::from_bits_truncate(asked) & (Rights::FD_READ | Rights::FD_WRITE);
        if !inheriting.contains(access) {
            return Err(Errno::NotCapable.into());
        }

        let writes = access.contains(Rights::FD_WRITE);
        let mut host_flags = host_flags(how, flags);
        // Opening a named pipe would otherwise wait for its other end.
        host_flags.set(OFlags::NONBLOCK, self.deadline.is_some() || flags.contains(FdFlags::NONBLOCK));
        let mut options = OpenOptions::new();
        options.read(access.contains(Rights::FD_READ) || !writes).write(writes);
        options.follow(follows(lookup)?).custom_flags(host_flags.bits() as i32);
        let file = beneath::open(folder, path, &options)?;

        let withheld = (Rights::FD_READ | Rights::FD_WRITE) - access;
        let mut descriptor = Descriptor { flags, ..Descriptor::host(file, inheriting - withheld)? };
        if descriptor.filetype == Filetype::Directory {
            descriptor.inheriting = inheriting;
        }
        let fd = self.wasi.descriptors.insert(descriptor);
        self.memory.write_u32(out, fd)
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, length: u32) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_CREATE_DIRECTORY, path, length)?;
        Ok(beneath::create_dir(folder, path, &DirOptions::new())?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, length: u32) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_REMOVE_DIRECTORY, path, length)?;
        Ok(beneath::remove_dir(folder, path)?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_UNLINK_FILE, path, length)?;
        Ok(beneath::remove_file(folder, path)?)
    }

    pub fn path_rename(&mut self, fd: u32, old: u32, old_length: u32, new_fd: u32, new: u32, length: u32) -> Outcome {
        let (old_folder, old) = self.locate(fd, Rights::PATH_RENAME_SOURCE, old, old_length)?;
        let (new_folder, new) = self.locate(new_fd, Rights::PATH_RENAME_TARGET, new, length)?;
        Ok(beneath::rename(old_folder, old, new_folder, new)?)
    }

    pub fn path_link(
        &mut self,
        fd: u32,
        lookup: u32,
        old: u32,
        old_length: u32,
        new_fd: u32,
        new: u32,
        length: u32,
    ) -> Outcome {
        let (old_folder, old) = self.locate(fd, Rights::PATH_LINK_SOURCE, old, old_length)?;
        let (new_folder, new) = self.locate(new_fd, Rights::PATH_LINK_TARGET, new, length)?;
        Ok(beneath::hard_link(old_folder, &resolve(old_folder, old, lookup)?, new_folder, new)?)
    }

    pub fn path_symlink(&mut self, target: u32, target_length: u32, fd: u32, path: u32, length: u32) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_SYMLINK, path, length)?;
        Ok(beneath::symlink(self.memory.path(target, target_length)?, folder, path)?)
    }

    /// A target that is longer than the buffer is cut short, as in POSIX.
    pub fn path_readlink(&mut self, fd: u32, path: u32, length: u32, buffer: u32, capacity: u32, out: u32) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_READLINK, path, length)?;
        let target = beneath::read_link(folder, path)?;
        let used = target.as_os_str().len().min(capacity as usize);
        self.memory.bytes_mut(buffer, capacity)?[..used].copy_from_slice(&target.as_os_str().as_bytes()[..used]);
        self.memory.write_u32(out, used as u32)
    }
}

pub(super) fn follows(lookup: u32) -> Result<FollowSymlinks, Errno> {
    match lookup {
        0 => Ok(FollowSymlinks::No),
        1 => Ok(FollowSymlinks::Yes),
        _ => Err(Errno::Inval),
    }
}

/// A path for an operation that never follows a final symbolic link, when `lookup` may ask to.
pub(super) fn resolve<'a>(folder: &File, path: &'a Path, lookup: u32) -> Result<Cow<'a, Path>, Errno> {
    Ok(match follows(lookup)? {
        FollowSymlinks::Yes => beneath::canonicalize(folder, path)?.into(),
        FollowSymlinks::No => path.into(),
    })
}

fn host_flags(how: OpenFlags, flags: FdFlags) -> OFlags {
    let choices = [
        (how.contains(OpenFlags::CREATE), OFlags::CREATE),
        (how.contains(OpenFlags::DIRECTORY), OFlags::DIRECTORY),
        (how.contains(OpenFlags::EXCLUSIVE), OFlags::EXCL),
        (how.contains(OpenFlags::TRUNCATE), OFlags::TRUNC),
        (flags.contains(FdFlags::APPEND), OFlags::APPEND),
        (flags.contains(FdFlags::DSYNC), OFlags::DSYNC),
        (flags.contains(FdFlags::RSYNC), OFlags::RSYNC),
        (flags.contains(FdFlags::SYNC), OFlags::SYNC),
    ];
    choices.into_iter().filter(|(chosen, _)| *chosen).fold(OFlags::NOCTTY, |all, (_, flag)| all | flag)
}
