//! Keeps compiled modules on disk. Nothing that goes wrong here is an error: the module is just compiled again.
//!
//! An entry is named by its key. It holds [`MAGIC`], a CRC-32 of the key and the artifact, and the artifact.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aloop_wasm::Artifact;
use sha2::{Digest, Sha256};

use crate::files;

const MAGIC: &[u8] = b"aloop cache 1\n";
/// Past this, the entries that were used longest ago are removed.
const MAX_BYTES: u64 = 1 << 30;

pub struct Entry {
    folder: PathBuf,
    key: String,
}

pub fn folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("aloop"))
}

impl Entry {
    /// The place for `source`, as this very executable compiles it with `settings`.
    pub fn new(source: &[u8], settings: &str) -> Option<Self> {
        let folder = folder()?;
        // The version alone would let a rebuilt compiler use its predecessor's code.
        let compiler = fs::metadata("/proc/self/exe").ok()?;
        let build = (env!("CARGO_PKG_VERSION"), compiler.len(), compiler.modified().ok()?);
        let digest = Sha256::new().chain_update(format!("{build:?} {settings}\n")).chain_update(source).finalize();
        Some(Self { folder, key: digest.iter().map(|byte| format!("{byte:02x}")).collect() })
    }

    fn checksum(&self, payload: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.key.as_bytes());
        hasher.update(payload);
        hasher.finalize().to_le_bytes()
    }

    pub fn load(&self) -> Option<Artifact> {
        let mut file = File::open(self.folder.join(&self.key)).ok()?;
        // An entry is machine code, so it must be the user's own.
        let metadata = file.metadata().ok()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.len() > MAX_BYTES {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, payload) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        if *checksum != self.checksum(payload) {
            return None;
        }
        _ = file.set_modified(SystemTime::now());
        Artifact::deserialize_trusted(payload).ok()
    }

    pub fn store(&self, artifact: &Artifact) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let payload = artifact.serialize();
        let parts = [MAGIC, &self.checksum(&payload), &payload];
        files::replace(&self.folder.join(&self.key), 0o600, |out| parts.iter().try_for_each(|it| out.write_all(it)))?;
        trim(&self.folder, MAX_BYTES)
    }
}

/// Temporary files that a killed process left behind age, and go, like any entry.
fn trim(folder: &Path, limit: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.blocks() * 512, entry.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort_unstable();
    let mut total = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        total += bytes;
        if total > limit {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[test]
fn trimming_keeps_the_entries_used_last() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["old", "newest", "new"].map(|name| folder.path().join(name));
    for (path, second) in paths.iter().zip([1, 3, 2]) {
        fs::write(path, [1; 8192]).unwrap();
        File::open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(second))
            .unwrap();
    }
    trim(folder.path(), 2 * 512 * paths[0].metadata().unwrap().blocks()).unwrap();
    assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
}
