//! A checkpoint: an index in LevelDB's table format, and shards of raw tensors.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use prost::Message;
use prost::encoding::decode_varint;
use rustc_hash::FxHashMap;

use super::attributes::{read_dims, read_type};
use super::proto::{BundleEntry, BundleHeader};
use crate::{Array, DType, Result, ensure, error};

const INDEX: &str = "variables/variables.index";
const FOOTER_BYTES: usize = 48;
/// Three bytes of Snappy stand for at most 64.
const MAX_SNAPPY_GROWTH: usize = 22;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;

pub(super) struct Checkpoint {
    folder: PathBuf,
    entries: FxHashMap<Vec<u8>, Vec<u8>>,
    shard_count: i32,
    shards: FxHashMap<i32, Vec<u8>>,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let index = aloop_input::read(&folder.join(INDEX)).map_err(|it| error!("{INDEX}: {it}"))?;
        let damaged = || error!("{INDEX} is truncated or damaged");
        let entries = table(&index).ok_or_else(damaged)?;
        let header = entries.get(&b""[..]).and_then(|it| BundleHeader::decode(&it[..]).ok()).ok_or_else(damaged)?;
        ensure!(header.endianness == 0, "the checkpoint is big-endian");
        Ok(Self { folder: folder.into(), entries, shard_count: header.num_shards, shards: FxHashMap::default() })
    }

    pub fn tensor(&mut self, key: &[u8]) -> Result<Array> {
        let name = String::from_utf8_lossy(key);
        let entry = self.entries.get(key).and_then(|it| BundleEntry::decode(&it[..]).ok());
        let entry = entry.ok_or_else(|| error!("the checkpoint has no variable {name:?}"))?;
        ensure!(entry.slices.is_empty(), "the variable {name:?} is partitioned, which is not supported");
        let file = format!("variables/variables.data-{:05}-of-{:05}", entry.shard_id, self.shard_count);
        let shard = match self.shards.entry(entry.shard_id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(
                aloop_input::read(&self.folder.join(&file))
                    .map_err(|it| error!("the checkpoint shard {file}: {it}"))?,
            ),
        };
        let bytes = shard.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size as usize));
        let bytes =
            bytes.ok_or_else(|| error!("the checkpoint shard {file} is truncated before the end of {name:?}"))?;
        let dtype = read_type(entry.dtype)?.dtype.unwrap_or(DType::F32);
        let array = Array::new(dtype, read_dims(&entry.shape)?, bytes).map_err(|it| it.within(&name))?;
        ensure!(checksum(bytes) == entry.crc32c, "the checkpoint shard {file} is damaged in {name:?}");
        Ok(array)
    }
}

/// A CRC-32C in the masked form that LevelDB stores.
fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn table(file: &[u8]) -> Option<FxHashMap<Vec<u8>, Vec<u8>>> {
    let mut footer = file.last_chunk::<FOOTER_BYTES>().filter(|it| it.ends_with(&MAGIC.to_le_bytes()))?.as_slice();
    // The first handle is that of a block of metadata.
    block(file, &mut footer)?;
    let mut entries = FxHashMap::default();
    for (_, handle) in block(file, &mut footer)? {
        entries.extend(block(file, &mut &handle[..])?);
    }
    Some(entries)
}

/// The keys and values of the block whose offset and size come next in `handle`.
fn block(file: &[u8], handle: &mut &[u8]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let number = |bytes: &mut &[u8]| decode_varint(bytes).ok().map(|it| it as usize);
    let (offset, size) = (number(handle)?, number(handle)?);
    // A byte for the kind of compression follows.
    let (summed, rest) = file.get(offset..)?.split_at_checked(size.checked_add(1)?)?;
    let contents = match summed.split_last().filter(|_| rest.starts_with(&checksum(summed).to_le_bytes()))? {
        (0, plain) => plain.to_vec(),
        (1, packed) if snap::raw::decompress_len(packed).ok()? <= MAX_SNAPPY_GROWTH * packed.len() => {
            snap::raw::Decoder::new().decompress_vec(packed).ok()?
        }
        _ => return None,
    };
    let (contents, restarts) = contents.split_last_chunk::<4>()?;
    let mut rest = &contents[..contents.len().checked_sub(u32::from_le_bytes(*restarts) as usize * 4)?];
    let (mut entries, mut key) = (Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (shared, own, value) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        key.truncate(shared);
        key.extend_from_slice(rest.split_off(..own)?);
        entries.push((key.clone(), rest.split_off(..value)?.to_vec()));
    }
    Some(entries)
}
