//! The functions on a descriptor that move no data.

use std::num::NonZeroU64;

use rustix::fs::{Advice, FallocateFlags, OFlags, SeekFrom};

use super::abi::{Errno, FdFlags, Rights};
use super::descriptor::DirectoryEntry;
use super::{Call, Outcome};

impl Call<'_> {
    pub fn fd_close(&mut self, fd: u32) -> Outcome {
        self.wasi.descriptors.remove(fd)?;
        Ok(())
    }

    pub fn fd_renumber(&mut self, fd: u32, to: u32) -> Outcome {
        let descriptors = &mut self.wasi.descriptors;
        descriptors.get(to)?;
        let moved = descriptors.remove(fd)?;
        descriptors.replace(to, moved);
        Ok(())
    }

    pub fn fd_advise(&mut self, fd: u32, offset: u64, length: u64, advice: u32) -> Outcome {
        use Advice::{DontNeed, NoReuse, Normal, Random, Sequential, WillNeed};
        let file = self.wasi.descriptors.file(fd, Rights::FD_ADVISE)?;
        let kinds = [Normal, Sequential, Random, WillNeed, DontNeed, NoReuse];
        let advice = *kinds.get(advice as usize).ok_or(Errno::Inval)?;
        Ok(rustix::fs::fadvise(file, offset, NonZeroU64::new(length), advice)?)
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, length: u64) -> Outcome {
        let file = self.wasi.descriptors.file(fd, Rights::FD_ALLOCATE)?;
        Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), offset, length)?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Outcome {
        Ok(self.wasi.descriptors.file(fd, Rights::FD_DATASYNC)?.sync_data()?)
    }

    pub fn fd_sync(&mut self, fd: u32) -> Outcome {
        Ok(self.wasi.descriptors.file(fd, Rights::FD_SYNC)?.sync_all()?)
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Outcome {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let head = descriptor.filetype as u64 | u64::from(descriptor.flags.bits()) << 16;
        self.memory.write(out, &[head, descriptor.rights.bits(), descriptor.inheriting.bits()].map(u64::to_le_bytes))
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Outcome {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        descriptor.require(Rights::FD_FDSTAT_SET_FLAGS)?;
        let flags = FdFlags::from_bits(flags).ok_or(Errno::Inval)?;
        let changed = (flags ^ descriptor.flags) - FdFlags::NONBLOCK;
        if changed == FdFlags::APPEND && !descriptor.shared {
            let file = descriptor.file(Rights::empty())?;
            rustix::fs::fcntl_setfl(file, rustix::fs::fcntl_getfl(file)? ^ OFlags::APPEND)?;
        } else if !changed.is_empty() {
            // Linux fixes how a file is synchronized when it is opened.
            return Err(Errno::NotSup.into());
        }
        descriptor.flags = flags;
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: u32, rights: u64, inheriting: u64) -> Outcome {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        let (rights, inheriting) = (Rights::from_bits_retain(rights), Rights::from_bits_retain(inheriting));
        if !descriptor.rights.contains(rights) || !descriptor.inheriting.contains(inheriting) {
            return Err(Errno::NotCapable.into());
        }
        descriptor.rights = if rights.contains(Rights::FD_SEEK) { rights | Rights::FD_TELL } else { rights };
        descriptor.inheriting = inheriting;
        Ok(())
    }

    pub fn fd_prestat_get(&mut self, fd: u32, out: u32) -> Outcome {
        let name = self.wasi.descriptors.get(fd)?.preopened.as_ref().ok_or(Errno::Badf)?;
        self.memory.write(out, &[0, name.len() as u32].map(u32::to_le_bytes))
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, length: u32) -> Outcome {
        let name = self.wasi.descriptors.get(fd)?.preopened.as_ref().ok_or(Errno::Badf)?;
        self.memory.bytes_mut(buffer, length)?.get_mut(..name.len()).ok_or(Errno::NameTooLong)?.copy_from_slice(name);
        Ok(())
    }

    pub fn fd_seek(&mut self, fd: u32, offset: u64, whence: u32, out: u32) -> Outcome {
        let (from, right) = match whence {
            0 => (SeekFrom::Start(offset), Rights::FD_SEEK),
            1 => (SeekFrom::Current(offset as i64), if offset == 0 { Rights::FD_TELL } else { Rights::FD_SEEK }),
            2 => (SeekFrom::End(offset as i64), Rights::FD_SEEK),
            _ => return Err(Errno::Inval.into()),
        };
        let position = rustix::fs::seek(self.wasi.descriptors.file(fd, right)?, from)?;
        self.memory.write_u64(out, position)
    }

    pub fn fd_tell(&mut self, fd: u32, out: u32) -> Outcome {
        self.fd_seek(fd, 0, 1, out)
    }

    /// Fills the buffer to its end, cutting the last entry short if need be: a full buffer means that there is more.
    pub fn fd_readdir(&mut self, fd: u32, buffer: u32, length: u32, cookie: u64, out: u32) -> Outcome {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        let folder = descriptor.file(Rights::FD_READDIR)?;
        if cookie == 0 || descriptor.entries.is_empty() {
            let entries = rustix::fs::Dir::read_from(folder)?.map(|entry| {
                entry.map(|entry| DirectoryEntry {
                    name: entry.file_name().to_bytes().to_vec(),
                    inode: entry.ino(),
                    filetype: entry.file_type().into(),
                })
            });
            descriptor.entries = entries.collect::<Result<_, _>>()?;
            descriptor.entries.sort_by_key(|entry| (entry.name != b".", entry.name != b".."));
        }
        let mut free = self.memory.bytes_mut(buffer, length)?;
        for (index, entry) in descriptor.entries.iter().enumerate().skip(cookie.try_into().unwrap_or(usize::MAX)) {
            let head = [index as u64 + 1, entry.inode, entry.name.len() as u64 | (entry.filetype as u64) << 32];
            for part in [head.map(u64::to_le_bytes).as_flattened(), &entry.name] {
                let target;
                (target, free) = free.split_at_mut(part.len().min(free.len()));
                target.copy_from_slice(&part[..target.len()]);
            }
            if free.is_empty() {
                break;
            }
        }
        let used = length - free.len() as u32;
        self.memory.write_u32(out, used)
    }
}
