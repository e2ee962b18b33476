//! The numbers that WASI preview 1 fixes: error codes, rights, flags and file types.

use std::io;

use bitflags::bitflags;
use rustix::io::Errno as HostErrno;

macro_rules! error_codes {
    ($($name:ident $(= $host:ident)?),*) => {
        /// An error code. They are numbered in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Errno { $($name),* }

        impl From<HostErrno> for Errno {
            fn from(error: HostErrno) -> Self {
                match error {
                    $($(HostErrno::$host => Self::$name,)?)*
                    _ => Self::Io,
                }
            }
        }
    };
}

error_codes! {
    Success, TooBig = TOOBIG, Acces = ACCESS, AddrInUse = ADDRINUSE, AddrNotAvail = ADDRNOTAVAIL,
    AfNoSupport = AFNOSUPPORT, Again = AGAIN, Already = ALREADY, Badf = BADF, BadMsg = BADMSG, Busy = BUSY,
    Canceled = CANCELED, Child = CHILD, ConnAborted = CONNABORTED, ConnRefused = CONNREFUSED, ConnReset = CONNRESET,
    Deadlk = DEADLK, DestAddrReq = DESTADDRREQ, Dom = DOM, Dquot = DQUOT, Exist = EXIST, Fault = FAULT, Fbig = FBIG,
    HostUnreach = HOSTUNREACH, Idrm = IDRM, Ilseq = ILSEQ, InProgress = INPROGRESS, Intr = INTR, Inval = INVAL, Io = IO,
    IsConn = ISCONN, IsDir = ISDIR, Loop = LOOP, Mfile = MFILE, Mlink = MLINK, MsgSize = MSGSIZE, Multihop = MULTIHOP,
    NameTooLong = NAMETOOLONG, NetDown = NETDOWN, NetReset = NETRESET, NetUnreach = NETUNREACH, Nfile = NFILE,
    NoBufs = NOBUFS, NoDev = NODEV, NoEnt = NOENT, NoExec = NOEXEC, NoLck = NOLCK, NoLink = NOLINK, NoMem = NOMEM,
    NoMsg = NOMSG, NoProtoOpt = NOPROTOOPT, NoSpc = NOSPC, NoSys = NOSYS, NotConn = NOTCONN, NotDir = NOTDIR,
    NotEmpty = NOTEMPTY, NotRecoverable = NOTRECOVERABLE, NotSock = NOTSOCK, NotSup = NOTSUP, NotTy = NOTTY,
    Nxio = NXIO, Overflow = OVERFLOW, OwnerDead = OWNERDEAD, Perm = PERM, Pipe = PIPE, Proto = PROTO,
    ProtoNoSupport = PROTONOSUPPORT, ProtoType = PROTOTYPE, Range = RANGE, Rofs = ROFS, Spipe = SPIPE, Srch = SRCH,
    Stale = STALE, TimedOut = TIMEDOUT, TxtBsy = TXTBSY, Xdev = XDEV, NotCapable
}

const _: () = assert!(Errno::NoEnt as u16 == 44 && Errno::NotCapable as u16 == 76);

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        match (HostErrno::from_io_error(&error), error.kind()) {
            (Some(code), _) => code.into(),
            // This is how cap-primitives reports a path that leads out of its folder.
            (None, io::ErrorKind::PermissionDenied) => Self::Perm,
            (None, io::ErrorKind::InvalidInput) => Self::Inval,
            (None, io::ErrorKind::BrokenPipe) => Self::Pipe,
            (None, io::ErrorKind::WouldBlock) => Self::Again,
            (None, io::ErrorKind::Interrupted) => Self::Intr,
            (None, io::ErrorKind::StorageFull) => Self::NoSpc,
            (None, _) => Self::Io,
        }
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Rights: u64 {
        const FD_DATASYNC = 1 << 0;
        const FD_READ = 1 << 1;
        const FD_SEEK = 1 << 2;
        const FD_FDSTAT_SET_FLAGS = 1 << 3;
        const FD_SYNC = 1 << 4;
        const FD_TELL = 1 << 5;
        const FD_WRITE = 1 << 6;
        const FD_ADVISE = 1 << 7;
        const FD_ALLOCATE = 1 << 8;
        const PATH_CREATE_DIRECTORY = 1 << 9;
        const PATH_CREATE_FILE = 1 << 10;
        const PATH_LINK_SOURCE = 1 << 11;
        const PATH_LINK_TARGET = 1 << 12;
        const PATH_OPEN = 1 << 13;
        const FD_READDIR = 1 << 14;
        const PATH_READLINK = 1 << 15;
        const PATH_RENAME_SOURCE = 1 << 16;
        const PATH_RENAME_TARGET = 1 << 17;
        const PATH_FILESTAT_GET = 1 << 18;
        const PATH_FILESTAT_SET_SIZE = 1 << 19;
        const PATH_FILESTAT_SET_TIMES = 1 << 20;
        const FD_FILESTAT_GET = 1 << 21;
        const FD_FILESTAT_SET_SIZE = 1 << 22;
        const FD_FILESTAT_SET_TIMES = 1 << 23;
        const PATH_SYMLINK = 1 << 24;
        const PATH_REMOVE_DIRECTORY = 1 << 25;
        const PATH_UNLINK_FILE = 1 << 26;
        const POLL_FD_READWRITE = 1 << 27;
        const SOCK_SHUTDOWN = 1 << 28;
        const SOCK_ACCEPT = 1 << 29;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct FdFlags: u32 {
        const APPEND = 1 << 0;
        const DSYNC = 1 << 1;
        const NONBLOCK = 1 << 2;
        const RSYNC = 1 << 3;
        const SYNC = 1 << 4;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct OpenFlags: u32 {
        const CREATE = 1 << 0;
        const DIRECTORY = 1 << 1;
        const EXCLUSIVE = 1 << 2;
        const TRUNCATE = 1 << 3;
    }
}

impl Rights {
    /// A standard stream gives no reach into a folder, even if it is one, and no way to undo a shell's `>>`.
    pub fn of_stream(withheld: Self) -> Self {
        let withheld = withheld | Self::FD_FILESTAT_SET_SIZE | Self::FD_FILESTAT_SET_TIMES | Self::FD_ALLOCATE;
        (Self::applying_to(Filetype::RegularFile) | Self::applying_to(Filetype::SocketStream)) - withheld
    }

    /// The rights that mean something for a type of file. C libraries take a character device that cannot seek for
    /// a terminal.
    pub fn applying_to(filetype: Filetype) -> Self {
        let any = Self::FD_DATASYNC | Self::FD_SYNC | Self::FD_FDSTAT_SET_FLAGS | Self::FD_FILESTAT_GET;
        let stream = any | Self::FD_READ | Self::FD_WRITE | Self::POLL_FD_READWRITE;
        let socket = stream | Self::SOCK_SHUTDOWN | Self::SOCK_ACCEPT;
        let placed = Self::FD_SEEK | Self::FD_TELL | Self::FD_ADVISE | Self::FD_ALLOCATE | Self::FD_FILESTAT_SET_SIZE;
        match filetype {
            Filetype::Directory => (Self::all() - socket - placed) | any,
            Filetype::RegularFile | Filetype::BlockDevice | Filetype::CharacterDevice => {
                stream | placed | Self::FD_FILESTAT_SET_TIMES
            }
            Filetype::SocketStream => socket,
            Filetype::Unknown | Filetype::SymbolicLink => stream,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Filetype {
    /// Also a pipe.
    Unknown = 0,
    BlockDevice = 1,
    CharacterDevice = 2,
    Directory = 3,
    RegularFile = 4,
    SocketStream = 6,
    SymbolicLink = 7,
}

impl Filetype {
    pub fn from_mode(mode: u32) -> Self {
        rustix::fs::FileType::from_raw_mode(mode as _).into()
    }
}

impl From<rustix::fs::FileType> for Filetype {
    fn from(host: rustix::fs::FileType) -> Self {
        use rustix::fs::FileType as Host;
        match host {
            Host::RegularFile => Self::RegularFile,
            Host::Directory => Self::Directory,
            Host::Symlink => Self::SymbolicLink,
            Host::Socket => Self::SocketStream,
            Host::CharacterDevice => Self::CharacterDevice,
            Host::BlockDevice => Self::BlockDevice,
            Host::Fifo | Host::Unknown => Self::Unknown,
        }
    }
}

/// WASI's form of a time. One that it cannot hold becomes the nearest that it can.
pub(super) fn timestamp(seconds: i64, nanoseconds: i64) -> u64 {
    (i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds)).clamp(0, u64::MAX.into()) as u64
}
