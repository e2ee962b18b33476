//! Open files, folders and streams, and the table that numbers them.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::MetadataExt;

use super::abi::{Errno, FdFlags, Filetype, Rights};

pub(super) enum Object {
    Host(File),
    Reader(Box<dyn Read + Send>),
    Writer(Box<dyn Write + Send>),
}

pub(super) struct DirectoryEntry {
    pub name: Vec<u8>,
    pub inode: u64,
    pub filetype: Filetype,
}

pub(super) struct Descriptor {
    pub object: Object,
    pub filetype: Filetype,
    pub rights: Rights,
    /// The most that a descriptor opened through this one may have.
    pub inheriting: Rights,
    /// `NONBLOCK` is honoured by polling first, whatever the flag of the host's file says.
    pub flags: FdFlags,
    /// Whether other processes may have the host's file, so that its flags must not change.
    pub shared: bool,
    /// The name of a folder that the program was given.
    pub preopened: Option<Vec<u8>>,
    /// A folder's entries when it was last read from the start. A cookie is an index into them.
    pub entries: Vec<DirectoryEntry>,
}

impl Descriptor {
    fn new(object: Object, filetype: Filetype, rights: Rights) -> Self {
        let rights = rights & Rights::applying_to(filetype);
        let (inheriting, flags) = (Rights::empty(), FdFlags::empty());
        Self { object, filetype, rights, inheriting, flags, shared: false, preopened: None, entries: Vec::new() }
    }

    /// It gets those of `rights` that apply to the file.
    pub fn host(file: File, mut rights: Rights) -> io::Result<Self> {
        let filetype = Filetype::from_mode(file.metadata()?.mode());
        if filetype == Filetype::CharacterDevice && file.is_terminal() {
            rights -= Rights::FD_SEEK | Rights::FD_TELL;
        }
        Ok(Self::new(Object::Host(file), filetype, rights))
    }

    pub fn reader(reader: Box<dyn Read + Send>) -> Self {
        Self::new(Object::Reader(reader), Filetype::Unknown, !Rights::FD_WRITE)
    }

    pub fn writer(writer: Box<dyn Write + Send>) -> Self {
        Self::new(Object::Writer(writer), Filetype::Unknown, !Rights::FD_READ)
    }

    /// Checks that it has the rights. If it could never have them, the error is the one that POSIX gives.
    #[inline]
    pub fn require(&self, rights: Rights) -> Result<(), Errno> {
        let missing = rights - self.rights;
        if missing.is_empty() { Ok(()) } else { Err(self.refusal(missing)) }
    }

    #[cold]
    fn refusal(&self, missing: Rights) -> Errno {
        if missing.intersects(Rights::FD_READ | Rights::FD_WRITE) {
            Errno::Badf
        } else if Rights::applying_to(self.filetype).contains(missing) {
            let terminal = matches!(&self.object, Object::Host(file) if file.is_terminal());
            if terminal { Errno::Spipe } else { Errno::NotCapable }
        } else if self.filetype == Filetype::Directory {
            Errno::Badf
        } else if missing.intersects(Rights::FD_SEEK | Rights::FD_TELL | Rights::FD_ADVISE | Rights::FD_ALLOCATE) {
            Errno::Spipe
        } else if missing.intersects(Rights::FD_FILESTAT_SET_SIZE | Rights::FD_FILESTAT_SET_TIMES) {
            Errno::Inval
        } else {
            Errno::NotDir
        }
    }

    /// The host's file, for an operation that needs `rights`.
    pub fn file(&self, rights: Rights) -> Result<&File, Errno> {
        self.require(rights)?;
        match &self.object {
            Object::Host(file) => Ok(file),
            Object::Reader(_) | Object::Writer(_) => Err(Errno::Inval),
        }
    }
}

#[derive(Default)]
pub(super) struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn get(&self, fd: u32) -> Result<&Descriptor, Errno> {
        self.0.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::Badf)
    }

    pub fn get_mut(&mut self, fd: u32) -> Result<&mut Descriptor, Errno> {
        self.0.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::Badf)
    }

    pub fn file(&self, fd: u32, rights: Rights) -> Result<&File, Errno> {
        self.get(fd)?.file(rights)
    }

    pub fn remove(&mut self, fd: u32) -> Result<Descriptor, Errno> {
        self.0.get_mut(fd as usize).and_then(Option::take).ok_or(Errno::Badf)
    }

    /// Gives it the lowest free number. The host's limit on open files bounds the table.
    pub fn insert(&mut self, descriptor: Descriptor) -> u32 {
        let fd = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        self.0.resize_with(self.0.len().max(fd + 1), || None);
        self.replace(fd as u32, descriptor);
        fd as u32
    }

    /// `fd` is, or once was, open.
    pub fn replace(&mut self, fd: u32, descriptor: Descriptor) {
        self.0[fd as usize] = Some(descriptor);
    }
}
