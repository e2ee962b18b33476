//! Reads inputs of bounded size, and writes outputs whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::failure::Failure;

pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    aloop_input::read(path).map_err(|error| Failure::about(path, error))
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
    // Here `-` is only a name.
    write(&std::path::absolute(path)?, permissions.mode(), |out| out.write_all(contents))?;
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
