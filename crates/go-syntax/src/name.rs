//! Identifiers, interned once for the whole process.

use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{LazyLock, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};
use unicode_general_category::{GeneralCategory, get_general_category};

/// An identifier. Its number depends on the timing of threads, so anything that is output must be ordered by its text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

const SHARDS: usize = 16;
const RECENT: usize = 1 << 12;
const FIXED: [&str; 4] = ["_", "init", "main", "."];

struct Interner {
    texts: boxcar::Vec<&'static str>,
    shards: [Mutex<Shard>; SHARDS],
}

#[derive(Default)]
struct Shard {
    names: FxHashMap<&'static [u8], Name>,
    /// What remains of the chunk that texts are cut from.
    spare: &'static mut [u8],
}

static INTERNER: LazyLock<Interner> =
    LazyLock::new(|| Interner { texts: FIXED.into_iter().collect(), shards: Default::default() });

thread_local! {
    /// A direct-mapped cache, which spares nearly all locking.
    static RECENT_NAMES: RefCell<Vec<(&'static [u8], Name)>> = RefCell::new(vec![(b"_", Name::BLANK); RECENT]);
}

impl Name {
    pub const BLANK: Self = Self(0);
    pub const INIT: Self = Self(1 << 1);
    pub const MAIN: Self = Self(2 << 1);
    /// The name of a dot import.
    pub const DOT: Self = Self(3 << 1);

    pub fn new(text: &str) -> Self {
        Self::from_utf8(text.as_bytes())
    }

    pub(crate) fn from_utf8(text: &[u8]) -> Self {
        let hash = FxBuildHasher.hash_one(text) as usize;
        RECENT_NAMES.with_borrow_mut(|recent| {
            let entry = &mut recent[hash % RECENT];
            if entry.0 != text {
                *entry = Self::intern(text, hash);
            }
            entry.1
        })
    }

    fn intern(text: &[u8], hash: usize) -> (&'static [u8], Self) {
        if let Some(index) = FIXED.iter().position(|fixed| fixed.as_bytes() == text) {
            return (FIXED[index].as_bytes(), Self((index as u32) << 1));
        }
        let mut shard = INTERNER.shards[(hash >> 20) % SHARDS].lock().expect("no panic while interning");
        if let Some((&text, &name)) = shard.names.get_key_value(text) {
            return (text, name);
        }
        if shard.spare.len() < text.len() {
            shard.spare = vec![0; text.len().max(1 << 13)].leak();
        }
        let (stored, spare) = std::mem::take(&mut shard.spare).split_at_mut(text.len());
        stored.copy_from_slice(text);
        shard.spare = spare;
        let stored: &'static [u8] = stored;
        let text = str::from_utf8(stored).unwrap_or("\u{fffd}");
        let exported = text.starts_with(|first| get_general_category(first) == GeneralCategory::UppercaseLetter);
        let name = Self((INTERNER.texts.push(text) as u32) << 1 | u32::from(exported));
        shard.names.insert(stored, name);
        (stored, name)
    }

    pub fn as_str(self) -> &'static str {
        INTERNER.texts[(self.0 >> 1) as usize]
    }

    /// A key for finding equal names. It says nothing about the order of their texts.
    pub fn number(self) -> u32 {
        self.0
    }

    pub fn is_exported(self) -> bool {
        self.0 & 1 != 0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}
