//! The values of variables under `//go:embed`.

use std::collections::BTreeMap;

use aloop_go::types::{Type, TypeKind};
use aloop_go::{Diagnostic, Embedded};
use sha2::{Digest, Sha256};

use super::World;
use super::image::Image;
use crate::source::array_of;

/// `embed.file` is a name, the contents and half a hash.
const FILE_BYTES: u64 = 48;

impl World<'_> {
    pub(super) fn embedded_image(&mut self, embedded: &Embedded, is_string: bool) -> Image {
        let folder = &self.program.packages[self.store.object(embedded.variable).package.index()].unit.folder;
        let mut files = Vec::new();
        for path in &embedded.files {
            match std::fs::read(folder.join(path)) {
                Ok(bytes) => files.push((path.to_string_lossy().into_owned(), bytes)),
                Err(error) => self.errors.push(Diagnostic::about(&folder.join(path), error)),
            }
        }
        let mut image = Image::default();
        match (self.store.under(self.store.type_of(embedded.variable)), &files[..]) {
            (_, [(_, bytes)]) if is_string => self.put_string(&mut image, 0, bytes),
            (TypeKind::Slice(_), [(name, bytes)]) => {
                let ty = array_of(self.store, Type::UINT8, bytes.len() as u64);
                image.put_slice(0, self.add_value(name, ty, Image::of(&bytes[..]), true), 0, bytes.len() as u64);
            }
            _ => image.point(0, self.file_system(&files)),
        }
        image
    }

    /// The files and their folders, in order of folder and then of name, as package `embed` searches them.
    fn file_system(&mut self, files: &[(String, Vec<u8>)]) -> aloop_ir::Symbol {
        let mut entries = BTreeMap::new();
        for (path, bytes) in files {
            let folders = path.match_indices('/').map(|(at, _)| (&path[..=at], None));
            for (name, bytes) in folders.chain([(path.as_str(), Some(bytes))]) {
                let bare = name.trim_end_matches('/');
                entries.insert(bare.rsplit_once('/').unwrap_or((".", bare)), (name, bytes));
            }
        }
        let mut list = Image::default();
        for (index, (name, bytes)) in (0..).zip(entries.values()) {
            self.put_string(&mut list, index * FILE_BYTES, name.as_bytes());
            if let Some(bytes) = bytes {
                self.put_string(&mut list, index * FILE_BYTES + 16, bytes);
                list.put(index * FILE_BYTES + 32, &Sha256::digest(bytes)[..16]);
            }
        }
        let symbol = self.reserve("go:embed");
        self.define_list(symbol, entries.len(), FILE_BYTES, &list);
        symbol
    }
}
