//! Reads input files, up to one limit of size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Each front door's limit, applied early so that an endless stream is refused.
const MAX_BYTES: u64 = 1 << 30;

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other("the file is larger than 1 GiB");
    let file = File::open(path)?;
    let size = Some(file.metadata()?.len()).filter(|&size| size <= MAX_BYTES).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size as usize);
    let read = file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if read as u64 > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}
