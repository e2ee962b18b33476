//! Constant strings. A sum keeps its parts until the bytes are asked for, so a long chain of `+` takes linear time.

use std::sync::{Arc, OnceLock};

#[derive(Debug)]
pub struct Text {
    len: u64,
    parts: Option<[Arc<Text>; 2]>,
    bytes: OnceLock<Box<[u8]>>,
}

impl Text {
    pub(super) fn new(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { len: bytes.len() as u64, parts: None, bytes: OnceLock::from(bytes.into_boxed_slice()) })
    }

    pub(super) fn concat(left: &Arc<Self>, right: &Arc<Self>) -> Arc<Self> {
        match left.len + right.len {
            0..=256 => Self::new([left.bytes(), right.bytes()].concat()),
            len if len == left.len => left.clone(),
            len if len == right.len => right.clone(),
            len => Arc::new(Self { len, parts: Some([left.clone(), right.clone()]), bytes: OnceLock::new() }),
        }
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| self.prefix(self.len as usize).into())
    }

    /// At least the first `len` bytes, if there are that many.
    pub(super) fn prefix(&self, len: usize) -> Vec<u8> {
        let (mut bytes, mut pending) = (Vec::with_capacity(len), vec![self]);
        while let Some(text) = pending.pop().filter(|_| bytes.len() < len) {
            match (text.bytes.get(), &text.parts) {
                (None, Some([left, right])) => pending.extend([&**right, left]),
                _ => bytes.extend_from_slice(text.bytes()),
            }
        }
        bytes
    }
}

/// Without recursion, since the last owner may be on a small stack.
impl Drop for Text {
    fn drop(&mut self) {
        let mut pending: Vec<_> = self.parts.take().into_iter().flatten().collect();
        while let Some(part) = pending.pop() {
            pending.extend(Arc::into_inner(part).and_then(|mut text| text.parts.take()).into_iter().flatten());
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.bytes() == other.bytes()
    }
}

impl Eq for Text {}

impl std::hash::Hash for Text {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}
