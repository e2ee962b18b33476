//! Bytes of data with the addresses in them.

use aloop_ir::{Data, Pointer, Storage, Symbol};

/// What is not written is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

impl Image {
    pub fn of(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), pointers: Vec::new() }
    }

    /// A slice that lies just before its own elements.
    pub fn slice(own: Symbol, len: usize, elements: &Self) -> Self {
        let mut image = Self::default();
        image.put_slice(0, own, 24, len as u64);
        image.paste(24, elements);
        image
    }

    pub fn put(&mut self, offset: u64, bytes: &[u8]) {
        if bytes.iter().any(|&byte| byte != 0) {
            let range = offset as usize..offset as usize + bytes.len();
            self.bytes.resize(self.bytes.len().max(range.end), 0);
            self.bytes[range].copy_from_slice(bytes);
        }
    }

    pub fn put_word(&mut self, offset: u64, word: u64) {
        self.put(offset, &word.to_le_bytes());
    }

    pub fn point(&mut self, offset: u64, symbol: Symbol) {
        self.point_into(offset, symbol, 0);
    }

    pub fn point_into(&mut self, offset: u64, symbol: Symbol, addend: i64) {
        self.pointers.push(Pointer { offset, symbol, addend, is_short: false });
    }

    pub fn point_short(&mut self, offset: u64, symbol: Symbol) {
        self.pointers.push(Pointer { offset, symbol, addend: 0, is_short: true });
    }

    pub fn put_slice(&mut self, offset: u64, symbol: Symbol, addend: u64, len: u64) {
        self.point_into(offset, symbol, addend as i64);
        [8, 16].into_iter().for_each(|at| self.put_word(offset + at, len));
    }

    pub fn paste(&mut self, offset: u64, part: &Self) {
        self.put(offset, &part.bytes);
        self.pointers.extend(part.pointers.iter().map(|it| Pointer { offset: offset + it.offset, ..*it }));
    }

    /// Up to eight bytes.
    pub fn read(&self, offset: u64, bytes: u32) -> u64 {
        let byte = |at: u64| u64::from(self.bytes.get((offset + at) as usize).copied().unwrap_or(0)) << (8 * at);
        (0..bytes.into()).map(byte).sum()
    }

    pub fn into_data(mut self, storage: Storage, size: u64, align: u64) -> Data {
        self.pointers.sort_by_key(|pointer| pointer.offset);
        Data { storage, align: align as u32, size, bytes: self.bytes, pointers: self.pointers }
    }
}

pub fn push_number(bytes: &mut Vec<u8>, number: impl Into<u64>) {
    leb128::write::unsigned(bytes, number.into()).expect("a vector takes any bytes");
}
