//! Reading and setting the sizes and times of files.

use std::time::{Duration, UNIX_EPOCH};

use cap_primitives::fs::{self as beneath, Metadata, MetadataExt, SystemTimeSpec};
use cap_primitives::time::SystemTime;
use rustix::fs::{Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::abi::{Errno, Filetype, Rights, timestamp};
use super::descriptor::Object;
use super::path::{follows, resolve};
use super::{Call, Outcome};

impl Call<'_> {
    pub fn fd_filestat_get(&mut self, fd: u32, out: u32) -> Outcome {
        let descriptor = self.wasi.descriptors.get(fd)?;
        descriptor.require(Rights::FD_FILESTAT_GET)?;
        match &descriptor.object {
            Object::Host(file) => self.memory.write(out, &filestat(&Metadata::from_file(file)?)),
            Object::Reader(_) | Object::Writer(_) => self.memory.write(out, &[[0; 8]; 8]),
        }
    }

    pub fn path_filestat_get(&mut self, fd: u32, lookup: u32, path: u32, length: u32, out: u32) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_FILESTAT_GET, path, length)?;
        // A final slash asks for a folder, which the library checks only when it follows links.
        let wants_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let metadata = beneath::stat(folder, path, follows(lookup | u32::from(wants_folder))?)?;
        self.memory.write(out, &filestat(&metadata))
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Outcome {
        Ok(rustix::fs::ftruncate(self.wasi.descriptors.file(fd, Rights::FD_FILESTAT_SET_SIZE)?, size)?)
    }

    pub fn fd_filestat_set_times(&mut self, fd: u32, accessed: u64, modified: u64, flags: u32) -> Outcome {
        let file = self.wasi.descriptors.file(fd, Rights::FD_FILESTAT_SET_TIMES)?;
        let [last_access, last_modification] = new_times(accessed, modified, flags)?.map(|time| match time {
            NewTime::Unchanged => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            NewTime::Now => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
            NewTime::At(time) => Timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() },
        });
        Ok(rustix::fs::futimens(file, &Timestamps { last_access, last_modification })?)
    }

    #[expect(clippy::too_many_arguments, reason = "WASI fixes them")]
    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Outcome {
        let (folder, path) = self.locate(fd, Rights::PATH_FILESTAT_SET_TIMES, path, length)?;
        let [accessed, modified] = new_times(accessed, modified, flags)?.map(|time| match time {
            NewTime::Unchanged => None,
            NewTime::Now => Some(SystemTimeSpec::SymbolicNow),
            NewTime::At(time) => Some(SystemTime::from_std(UNIX_EPOCH + time).into()),
        });
        // The library's own following variant opens the file, which blocks on a named pipe.
        let path = resolve(folder, path, lookup)?;
        Ok(beneath::set_times_nofollow(folder, &path, accessed, modified)?)
    }
}

fn filestat(metadata: &Metadata) -> [[u8; 8]; 8] {
    [
        metadata.dev(),
        metadata.ino(),
        Filetype::from_mode(metadata.mode()) as u64,
        metadata.nlink(),
        metadata.size(),
        timestamp(metadata.atime(), metadata.atime_nsec()),
        timestamp(metadata.mtime(), metadata.mtime_nsec()),
        timestamp(metadata.ctime(), metadata.ctime_nsec()),
    ]
    .map(u64::to_le_bytes)
}

enum NewTime {
    Unchanged,
    Now,
    At(Duration),
}

/// Two bits of `flags` say what becomes of each time.
fn new_times(accessed: u64, modified: u64, flags: u32) -> Result<[NewTime; 2], Errno> {
    let choose = |time, bits| match bits {
        0 => Ok(NewTime::Unchanged),
        1 => Ok(NewTime::At(Duration::from_nanos(time))),
        2 => Ok(NewTime::Now),
        _ => Err(Errno::Inval),
    };
    Ok([choose(accessed, flags & 3)?, choose(modified, flags >> 2)?])
}
