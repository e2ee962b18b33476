use std::fs;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::abi::{Errno, FdFlags, Filetype, OpenFlags, Rights};
use super::descriptor::Descriptor;
use super::{FUNCTIONS, Stop, Wasi};

const ROOT: u64 = 3;
const FOLLOW: u64 = 1;
const SIZE: u64 = 1 << 16;
/// Where calls put their results, and where they put longer ones.
const OUT: u64 = 0;
const BUFFER: u64 = 1024;

/// A program that was given the folder `inside`, which has the file `secret` beside it.
struct Program {
    wasi: Wasi,
    memory: Vec<u8>,
    free: usize,
    deadline: Option<Instant>,
    scratch: tempfile::TempDir,
}

impl Program {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir_all(scratch.path().join("inside/sub")).unwrap();
        fs::write(scratch.path().join("inside/file"), "0123456789").unwrap();
        fs::write(scratch.path().join("secret"), "secret").unwrap();
        let mut wasi = Wasi::default();
        wasi.add_folder(&scratch.path().join("inside"), b"/data").unwrap();
        Self { wasi, memory: vec![0; SIZE as usize], free: 8192, deadline: None, scratch }
    }

    fn host(&self, path: &str) -> PathBuf {
        self.scratch.path().join("inside").join(path)
    }

    fn try_call(&mut self, name: &str, args: &[u64]) -> Result<u16, Stop> {
        let function = FUNCTIONS.iter().find(|function| function.name == name).unwrap();
        assert_eq!(function.params.len(), args.len(), "{name}");
        function.call(&mut self.wasi, &mut self.memory, self.deadline, args)
    }

    #[track_caller]
    fn expect(&mut self, name: &str, args: &[u64], code: Errno) {
        assert_eq!(self.try_call(name, args), Ok(code as u16), "{name} should give {code:?}");
    }

    /// Returns the word at `OUT`.
    #[track_caller]
    fn call(&mut self, name: &str, args: &[u64]) -> u64 {
        self.memory[..8].fill(0);
        self.expect(name, args, Errno::Success);
        self.word(OUT)
    }

    fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(self.bytes(address, 8).try_into().unwrap())
    }

    fn bytes(&self, address: u64, length: u64) -> &[u8] {
        &self.memory[address as usize..][..length as usize]
    }

    fn put(&mut self, bytes: impl AsRef<[u8]>) -> [u64; 2] {
        let (start, bytes) = (self.free, bytes.as_ref());
        self.memory[start..][..bytes.len()].copy_from_slice(bytes);
        self.free = (start + bytes.len()).next_multiple_of(8);
        [start as u64, bytes.len() as u64]
    }

    fn put_words(&mut self, words: &[u64]) -> u64 {
        self.put(words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())[0]
    }

    fn iovecs(&mut self, buffers: &[[u64; 2]]) -> u64 {
        self.put_words(&buffers.iter().map(|[start, length]| start | length << 32).collect::<Vec<_>>())
    }

    fn open_args(&mut self, path: &str, how: OpenFlags, rights: Rights) -> [u64; 9] {
        let [path, length] = self.put(path);
        [ROOT, FOLLOW, path, length, how.bits().into(), rights.bits(), 0, 0, OUT]
    }

    #[track_caller]
    fn open(&mut self, path: &str, how: OpenFlags, rights: Rights) -> u64 {
        let args = self.open_args(path, how, rights);
        self.call("path_open", &args)
    }

    fn adopt(&mut self, stream: impl Into<OwnedFd>) -> u64 {
        self.wasi.descriptors.insert(Descriptor::host(stream.into().into(), Rights::all()).unwrap()).into()
    }

    #[track_caller]
    fn read(&mut self, fd: u64, length: u64) -> String {
        let iovecs = self.iovecs(&[[BUFFER, length]]);
        let read = self.call("fd_read", &[fd, iovecs, 1, OUT]);
        String::from_utf8(self.bytes(BUFFER, read).to_vec()).unwrap()
    }

    #[track_caller]
    fn write(&mut self, fd: u64, text: &str) {
        let text = self.put(text);
        let iovecs = self.iovecs(&[text]);
        assert_eq!(self.call("fd_write", &[fd, iovecs, 1, OUT]), text[1]);
    }

    /// Returns each event's user data, error and byte count.
    fn poll(&mut self, subscriptions: &[[u64; 6]]) -> Vec<(u64, u16, u64)> {
        let input = self.put_words(subscriptions.as_flattened());
        let count = self.call("poll_oneoff", &[input, BUFFER, subscriptions.len() as u64, OUT]);
        let event = |at| (self.word(at), self.word(at + 8) as u16, self.word(at + 16));
        (0..count).map(|index| event(BUFFER + 32 * index)).collect()
    }
}

const PLAIN: OpenFlags = OpenFlags::empty();
const HOUR: u64 = 3600 * 1_000_000_000;

#[test]
fn arguments_and_variables_are_laid_out_as_c_strings() {
    let mut program = Program::new();
    program.wasi.add_arg(b"ab");
    program.wasi.add_arg(b"");
    program.wasi.set_variable(b"K", b"old");
    program.wasi.set_variable(b"K", b"v");
    assert_eq!(program.call("args_sizes_get", &[OUT, OUT + 4]), 2 | 4 << 32);
    assert_eq!(program.call("args_get", &[OUT, BUFFER]), BUFFER | (BUFFER + 3) << 32);
    assert_eq!(program.bytes(BUFFER, 4), b"ab\0\0");
    assert_eq!(program.call("environ_sizes_get", &[OUT, OUT + 4]), 1 | 4 << 32);
    program.call("environ_get", &[OUT, BUFFER]);
    assert_eq!(program.bytes(BUFFER, 4), b"K=v\0");
}

#[test]
fn folders_are_found_by_name() {
    let mut program = Program::new();
    assert_eq!(program.call("fd_prestat_get", &[ROOT, OUT]), 5 << 32);
    program.call("fd_prestat_dir_name", &[ROOT, BUFFER, 5]);
    assert_eq!(program.bytes(BUFFER, 5), b"/data");
    program.expect("fd_prestat_dir_name", &[ROOT, BUFFER, 4], Errno::NameTooLong);
    program.expect("fd_prestat_get", &[ROOT + 1, OUT], Errno::Badf);
    program.expect("fd_prestat_get", &[0, OUT], Errno::Badf);
}

#[test]
fn files_are_read_written_and_sought() {
    let mut program = Program::new();
    let fd = program.open("file", PLAIN, Rights::FD_READ | Rights::FD_WRITE);
    assert_eq!(program.read(fd, 3), "012");
    assert_eq!(program.call("fd_seek", &[fd, -2i64 as u64, 2, OUT]), 8);
    program.write(fd, "abc");
    assert_eq!(program.call("fd_tell", &[fd, OUT]), 11);
    program.expect("fd_seek", &[fd, -1i64 as u64, 0, OUT], Errno::Inval);

    let backwards = program.iovecs(&[[BUFFER + 4, 2], [SIZE + 1, 0], [BUFFER, 4]]);
    assert_eq!(program.call("fd_pread", &[fd, backwards, 3, 5, OUT]), 6);
    assert_eq!(program.bytes(BUFFER, 6), b"7abc56");
    assert_eq!(program.call("fd_pwrite", &[fd, backwards, 3, 0, OUT]), 6);
    let overlapping = program.iovecs(&[[BUFFER + 1, 2], [BUFFER, 4]]);
    assert_eq!(program.call("fd_pread", &[fd, overlapping, 2, 0, OUT]), 2);

    program.call("fd_filestat_set_size", &[fd, 7]);
    program.call("fd_fdstat_set_flags", &[fd, FdFlags::APPEND.bits().into()]);
    program.write(fd, "!");
    assert_eq!(fs::read_to_string(program.host("file")).unwrap(), "567abc6!");
}

#[test]
fn opening_gives_the_errors_of_posix() {
    let mut program = Program::new();
    symlink("loop", program.host("loop")).unwrap();
    for (path, how, rights, code) in [
        ("missing", PLAIN, Rights::FD_READ, Errno::NoEnt),
        ("", PLAIN, Rights::FD_READ, Errno::NoEnt),
        ("file", OpenFlags::CREATE | OpenFlags::EXCLUSIVE, Rights::FD_WRITE, Errno::Exist),
        ("file", OpenFlags::DIRECTORY, Rights::FD_READ, Errno::NotDir),
        ("file/", PLAIN, Rights::FD_READ, Errno::NotDir),
        ("sub", PLAIN, Rights::FD_WRITE, Errno::IsDir),
        ("loop", PLAIN, Rights::FD_READ, Errno::Loop),
        ("fi\0le", PLAIN, Rights::FD_READ, Errno::Inval),
        (&"a/".repeat(3000), PLAIN, Rights::FD_READ, Errno::NameTooLong),
    ] {
        let args = program.open_args(path, how, rights);
        program.expect("path_open", &args, code);
    }
}

#[test]
fn no_path_leads_out_of_the_folder() {
    let mut program = Program::new();
    let outside = program.scratch.path().to_owned();
    symlink("..", program.host("up")).unwrap();
    symlink(&outside, program.host("absolute")).unwrap();
    symlink("../secret", program.host("link")).unwrap();
    let ([file, file_length], [fresh, fresh_length]) = (program.put("file"), program.put("fresh"));
    let absolute = outside.join("secret");
    for escape in ["../secret", "sub/../../secret", "up/secret", "absolute/secret", absolute.to_str().unwrap(), "link"]
    {
        let [path, length] = program.put(escape);
        let open = program.open_args(escape, OpenFlags::CREATE | OpenFlags::TRUNCATE, Rights::FD_WRITE);
        program.expect("path_open", &open, Errno::Perm);
        program.expect("path_filestat_get", &[ROOT, FOLLOW, path, length, BUFFER], Errno::Perm);
        program.expect("path_filestat_set_times", &[ROOT, FOLLOW, path, length, 0, 0, 5], Errno::Perm);
        program.expect("path_link", &[ROOT, FOLLOW, path, length, ROOT, fresh, fresh_length], Errno::Perm);
        if escape == "link" {
            continue; // The other functions act on the link itself.
        }
        program.expect("path_link", &[ROOT, 0, file, file_length, ROOT, path, length], Errno::Perm);
        program.expect("path_rename", &[ROOT, path, length, ROOT, fresh, fresh_length], Errno::Perm);
        program.expect("path_rename", &[ROOT, file, file_length, ROOT, path, length], Errno::Perm);
        program.expect("path_symlink", &[file, file_length, ROOT, path, length], Errno::Perm);
        program.expect("path_readlink", &[ROOT, path, length, BUFFER, 64, OUT], Errno::Perm);
        for name in ["path_create_directory", "path_remove_directory", "path_unlink_file"] {
            program.expect(name, &[ROOT, path, length], Errno::Perm);
        }
    }
    for escape in ["..", "up/", "sub/../..", "/"] {
        let [path, length] = program.put(escape);
        program.expect("path_filestat_get", &[ROOT, 0, path, length, BUFFER], Errno::Perm);
        program.expect("path_filestat_set_times", &[ROOT, 0, path, length, 0, 0, 5], Errno::Perm);
    }
    assert_eq!(fs::read_to_string(absolute).unwrap(), "secret");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 2);
}

#[test]
fn links_and_folders_are_made_moved_and_removed() {
    let mut program = Program::new();
    let [[new, new_length], [link, link_length], [target, target_length], [hard, hard_length]] =
        ["new", "new/link", "../file", "hard"].map(|path| program.put(path));
    program.call("path_create_directory", &[ROOT, new, new_length]);
    program.call("path_symlink", &[target, target_length, ROOT, link, link_length]);
    assert_eq!(program.call("path_readlink", &[ROOT, link, link_length, BUFFER, 4, OUT]), 4);
    assert_eq!(program.bytes(BUFFER, 5), b"../f\0");
    program.call("path_link", &[ROOT, FOLLOW, link, link_length, ROOT, hard, hard_length]);
    program.call("path_filestat_set_times", &[ROOT, FOLLOW, link, link_length, 0, 5_000_000_000, 4]);
    program.call("path_filestat_get", &[ROOT, 0, hard, hard_length, BUFFER]);
    let filestat = [16, 24, 32, 48].map(|offset| program.word(BUFFER + offset));
    assert_eq!(filestat, [Filetype::RegularFile as u64, 2, 10, 5_000_000_000]);
    program.call("path_filestat_get", &[ROOT, 0, link, link_length, BUFFER]);
    assert_eq!(program.word(BUFFER + 16), Filetype::SymbolicLink as u64);

    program.expect("path_remove_directory", &[ROOT, new, new_length], Errno::NotEmpty);
    program.expect("path_unlink_file", &[ROOT, new, new_length], Errno::IsDir);
    program.call("path_rename", &[ROOT, link, link_length, ROOT, hard, hard_length]);
    program.call("path_unlink_file", &[ROOT, hard, hard_length]);
    program.call("path_remove_directory", &[ROOT, new, new_length]);
    assert_eq!(fs::read_dir(program.host(".")).unwrap().count(), 2);
}

#[test]
fn cookies_resume_a_listing_while_its_files_are_removed() {
    let mut program = Program::new();
    let mut expected: Vec<_> = (0..50).map(|index| format!("file {index:02}")).collect();
    expected.iter().for_each(|name| fs::write(program.host("sub").join(name), "").unwrap());
    expected.splice(..0, [".".into(), "..".into()]);
    let fd = program.open("sub", OpenFlags::DIRECTORY, Rights::FD_READDIR);
    let (mut names, mut cookie) = (Vec::new(), 0);
    // The buffer holds one entry and a part of the next.
    while program.call("fd_readdir", &[fd, BUFFER, 40, cookie, OUT]) != 0 {
        cookie = program.word(BUFFER);
        let name = String::from_utf8(program.bytes(BUFFER + 24, program.word(BUFFER + 16) & 0xffff).to_vec()).unwrap();
        assert_eq!(fs::remove_file(program.host("sub").join(&name)).is_ok(), name.starts_with("file"));
        names.push(name);
    }
    names[2..].sort();
    assert_eq!(names, expected);
    assert_eq!(program.call("fd_readdir", &[fd, BUFFER, 1000, 0, OUT]), 24 + 1 + 24 + 2);
    assert_eq!(program.call("fd_readdir", &[fd, BUFFER, 1000, u64::MAX, OUT]), 0);
}

#[test]
fn dropped_rights_stay_dropped() {
    let mut program = Program::new();
    let fd = program.open("file", PLAIN, Rights::FD_READ);
    program.expect("fd_write", &[fd, BUFFER, 0, OUT], Errno::Badf);
    program.expect("fd_readdir", &[fd, BUFFER, 64, 0, OUT], Errno::NotDir);
    program.expect("fd_seek", &[ROOT, 0, 0, OUT], Errno::Badf);
    program.expect("fd_seek", &[0, 0, 0, OUT], Errno::Spipe);
    program.call("fd_fdstat_set_rights", &[fd, Rights::FD_READ.bits(), 0]);
    program.expect("fd_seek", &[fd, 0, 0, OUT], Errno::NotCapable);
    program.expect("fd_fdstat_set_rights", &[fd, (Rights::FD_READ | Rights::FD_SEEK).bits(), 0], Errno::NotCapable);

    program.call("fd_fdstat_set_rights", &[ROOT, Rights::PATH_OPEN.bits(), Rights::FD_READ.bits()]);
    for (how, rights) in [(PLAIN, Rights::FD_WRITE), (OpenFlags::TRUNCATE, Rights::FD_READ)] {
        let args = program.open_args("file", how, rights);
        program.expect("path_open", &args, Errno::NotCapable);
    }
    let fd = program.open("file", PLAIN, !Rights::FD_WRITE);
    program.call("fd_fdstat_get", &[fd, BUFFER]);
    assert_eq!(program.word(BUFFER + 8), Rights::FD_READ.bits());
}

#[test]
fn renumbering_moves_a_descriptor_onto_an_open_one() {
    let mut program = Program::new();
    let fd = program.open("out", OpenFlags::CREATE, Rights::FD_WRITE);
    program.expect("fd_renumber", &[fd, 99], Errno::Badf);
    program.call("fd_renumber", &[fd, fd]);
    program.call("fd_renumber", &[fd, 1]);
    program.expect("fd_close", &[fd], Errno::Badf);
    program.write(1, "moved");
    assert_eq!(fs::read_to_string(program.host("out")).unwrap(), "moved");
}

#[test]
fn bad_pointers_stop_the_program() {
    let mut program = Program::new();
    let outside = |pointer, length| Err(Stop::OutOfBounds { pointer: pointer as u32, length });
    let iovecs = program.iovecs(&[[SIZE - 1, 2]]);
    assert_eq!(program.try_call("fd_write", &[1, iovecs, 1, OUT]), outside(SIZE - 1, 2));
    assert_eq!(program.try_call("fd_read", &[0, 8, 1 << 29, OUT]), outside(8, 1 << 32));
    assert_eq!(program.try_call("random_get", &[u32::MAX.into(), 2]), outside(u32::MAX.into(), 2));
    assert_eq!(program.try_call("clock_time_get", &[0, 0, 4]), Err(Stop::Misaligned { pointer: 4, align: 8 }));
}

#[test]
fn no_arguments_make_a_function_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let words = [0, 1, 2, 3, 3, 4, 8, 64, SIZE - 8, SIZE - 1, SIZE, 1 << 31, u32::MAX.into(), u64::MAX];
    let mut returned = 0;
    for function in &FUNCTIONS {
        let mut program = Program::new();
        program.deadline = Some(Instant::now());
        for _ in 0..300 {
            let args: Vec<_> = function.params.iter().map(|_| random.choice(words).unwrap()).collect();
            returned += usize::from(program.try_call(function.name, &args).is_ok_and(|code| code <= 76));
        }
    }
    assert!(returned > 5000);
}

#[test]
fn polling_reports_what_is_ready() {
    let mut program = Program::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let pipe = program.adopt(reader);
    let (soon, late, readable) = ([1, 0, 1, 1000, 0, 0], [2, 0, 1, HOUR, 0, 0], [3, 1, pipe, 0, 0, 0]);
    assert_eq!(program.poll(&[soon, late, readable]), [(1, 0, 0)]);
    writer.write_all(b"four").unwrap();
    assert_eq!(program.poll(&[late, readable]), [(3, 0, 4)]);
    let (past, closed) = ([4, 0, 0, HOUR, 0, 1], [5, 2, 99, 0, 0, 0]);
    assert_eq!(program.poll(&[late, past, closed]), [(4, 0, 0), (5, Errno::Badf as u16, 0)]);
    program.expect("poll_oneoff", &[BUFFER, BUFFER, 0, OUT], Errno::Inval);

    assert_eq!(program.read(pipe, 9), "four");
    program.call("fd_fdstat_set_flags", &[pipe, FdFlags::NONBLOCK.bits().into()]);
    let iovecs = program.iovecs(&[[BUFFER, 1]]);
    program.expect("fd_read", &[pipe, iovecs, 1, OUT], Errno::Again);
}

#[test]
fn blocked_calls_end_at_the_deadline() {
    let mut program = Program::new();
    let ((empty, _writer), (_reader, unread)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    let (empty, unread) = (program.adopt(empty), program.adopt(unread));
    let (sleep, iovecs) = (program.put_words(&[0, 0, 1, u64::MAX, 0, 0]), program.iovecs(&[[0, SIZE]; 64]));
    for (name, args) in [
        ("poll_oneoff", [sleep, BUFFER, 1, OUT]),
        ("fd_read", [empty, iovecs, 1, OUT]),
        ("fd_write", [unread, iovecs, 64, OUT]),
    ] {
        program.deadline = Some(Instant::now() + Duration::from_millis(20));
        assert_eq!(program.try_call(name, &args), Err(Stop::Deadline), "{name}");
    }
}

#[test]
fn a_stream_may_be_a_socket() {
    let mut program = Program::new();
    let (near, mut far) = UnixStream::pair().unwrap();
    let fd = program.adopt(near);
    far.write_all(b"ping").unwrap();
    let iovecs = program.iovecs(&[[BUFFER, 4]]);
    for flags in [1, 2] {
        assert_eq!(program.call("sock_recv", &[fd, iovecs, 1, flags, OUT, OUT + 4]), 4);
    }
    program.call("sock_send", &[fd, iovecs, 1, 0, OUT]);
    program.call("sock_shutdown", &[fd, 2]);
    let mut echo = String::new();
    far.read_to_string(&mut echo).unwrap();
    assert_eq!(echo, "ping");
    program.expect("sock_shutdown", &[1, 2], Errno::NotSock);
    program.expect("sock_accept", &[99, 0, OUT], Errno::Badf);
}
