//! Questions about the input's layout, which the output follows in many ways.

use aloop_go_syntax::{Node, Span, Tree};

/// The bytes without a byte-order mark, and with plain line feeds.
pub fn normalized(source: &[u8]) -> Vec<u8> {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let (mut plain, mut from) = (Vec::with_capacity(source.len()), 0);
    for at in memchr::memmem::find_iter(source, b"\r\n") {
        plain.extend_from_slice(&source[from..at]);
        from = at + 1;
    }
    plain.extend_from_slice(&source[from..]);
    plain
}

pub struct Source<'a> {
    pub tree: &'a Tree,
    pub text: &'a str,
    /// For each 64 bytes, the line they start on and a bit for each line feed.
    chunks: Vec<(u32, u64)>,
}

impl<'a> Source<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let text = str::from_utf8(&tree.source).expect("the parser checks the encoding");
        let mut chunks = vec![(0, 0u64); text.len() / 64 + 1];
        memchr::memchr_iter(b'\n', &tree.source).for_each(|at| chunks[at / 64].1 |= 1 << (at % 64));
        let mut line = 1;
        for (first, feeds) in &mut chunks {
            *first = line;
            line += feeds.count_ones();
        }
        Self { tree, text, chunks }
    }

    #[inline]
    pub fn line(&self, offset: u32) -> u32 {
        let (first, feeds) = self.chunks[offset as usize / 64];
        first + (feeds & !(u64::MAX << (offset % 64))).count_ones()
    }

    pub fn first_line(&self, node: Node) -> u32 {
        self.line(self.tree.start(node))
    }

    pub fn last_line(&self, node: Node) -> u32 {
        self.line(self.tree.end(node))
    }

    pub fn is_one_line(&self, node: Node) -> bool {
        self.first_line(node) == self.last_line(node)
    }

    pub fn slice(&self, span: Span) -> &'a str {
        &self.text[span.start as usize..span.end as usize]
    }

    /// The number of bytes before the offset on its line.
    pub fn column(&self, offset: u32) -> usize {
        let before = &self.tree.source[..offset as usize];
        before.len() - memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)
    }

    pub fn starts_line(&self, offset: u32) -> bool {
        matches!(self.tree.source[..offset as usize], [] | [.., b'\n'])
    }

    /// The offset of the token after the node, for punctuation that the tree does not keep.
    pub fn token_after(&self, node: Node) -> u32 {
        self.token_from(self.tree.end(node))
    }

    pub fn token_from(&self, mut offset: u32) -> u32 {
        loop {
            offset = match self.tree.source[offset as usize..] {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => offset + 1,
                [b'/', b'/' | b'*', ..] => self.tree.comments_in(offset, offset + 1)[0].end,
                _ => return offset,
            };
        }
    }

    /// Whether comments follow the node, and no more code, on its last line.
    pub fn has_trailing_comment(&self, node: Node) -> bool {
        let (mut offset, mut found) = (self.tree.end(node), false);
        loop {
            match self.tree.source[offset as usize..] {
                [b' ' | b'\t' | b'\r' | b';', ..] => offset += 1,
                [b'/', b'/', ..] => return true,
                [b'/', b'*', ..] => (offset, found) = (self.tree.comments_in(offset, offset + 1)[0].end, true),
                [] | [b'\n', ..] => return found,
                _ => return false,
            }
        }
    }
}
