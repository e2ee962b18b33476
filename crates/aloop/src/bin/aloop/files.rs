//! Reads inputs of bounded size, and writes outputs whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::failure::Failure;

/// The library's limit, applied early so that an endless stream is refused.
const MAX_INPUT_BYTES: u64 = 1 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let read = || {
        let too_large = || io::Error::other("the file is larger than 1 GiB");
        let file = File::open(path)?;
        let size = Some(file.metadata()?.len()).filter(|&size| size <= MAX_INPUT_BYTES).ok_or_else(too_large)?;
        let mut bytes = Vec::with_capacity(size as usize);
        let read = file.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
        if read as u64 > MAX_INPUT_BYTES { Err(too_large()) } else { Ok(bytes) }
    };
    read().map_err(|error: io::Error| Failure::about(path, error))
}

/// `-` is standard output. A device or a pipe is written in place, and a file is replaced.
pub fn write(path: &Path, mode: u32, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    match fs::metadata(path) {
        _ if path == "-" => buffered(io::stdout().lock(), contents),
        Ok(metadata) if !metadata.is_file() => buffered(File::create(path)?, contents),
        // A symbolic link stays one.
        Ok(_) => replace(&fs::canonicalize(path)?, mode, contents),
        Err(_) => replace(&std::path::absolute(path)?, mode, contents),
    }
}

/// Writes a temporary file, then gives it the absolute `path`.
pub fn replace(path: &Path, mode: u32, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().expect("the root is not a file");
    fs::metadata(folder)?;
    let temporary = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder);
    // The temporary file's name would only confuse.
    let temporary = temporary.map_err(|error| error.kind())?;
    buffered(temporary.as_file(), contents)?;
    temporary.persist(path)?;
    Ok(())
}

/// Replaces a file that may be written, and keeps its permissions.
pub fn rewrite(path: &Path, contents: &[u8]) -> io::Result<()> {
    let permissions = File::options().write(true).open(path)?.metadata()?.permissions();
    write(path, permissions.mode(), |out| out.write_all(contents))?;
    fs::set_permissions(path, permissions)
}

fn buffered(out: impl Write, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    contents(&mut out)?;
    out.flush()
}

pub fn refuse_replacing(input: &Path, output: &Path) -> Result<(), Failure> {
    let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    match identity(input).is_some_and(|input| Some(input) == identity(output)) {
        true => Err(Failure::about(output, "the output would replace the input")),
        false => Ok(()),
    }
}
