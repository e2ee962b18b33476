//! What a WASI program may reach, as `run` and `build` both take it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

#[derive(clap::Args)]
pub struct Grants {
    /// Let the program reach a folder, under the name GUEST if that is given
    #[arg(long = "dir", value_name = "HOST[::GUEST]")]
    folders: Vec<OsString>,
    /// Give the program a variable; a name alone passes on that of its process
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    variables: Vec<OsString>,
}

fn split_once<'a>(word: &'a OsStr, separator: &str) -> Option<(&'a OsStr, &'a OsStr)> {
    let bytes = word.as_bytes();
    let at = bytes.windows(separator.len()).position(|window| window == separator.as_bytes())?;
    Some((OsStr::from_bytes(&bytes[..at]), OsStr::from_bytes(&bytes[at + separator.len()..])))
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.variables.is_empty()
    }

    /// Each folder, and the program's name for it.
    pub fn folders(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.folders.iter().map(|folder| split_once(folder, "::").unwrap_or((folder, folder)))
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        self.variables
            .iter()
            .map(|word| split_once(word, "=").map_or((&**word, None), |(name, value)| (name, Some(value))))
    }
}
