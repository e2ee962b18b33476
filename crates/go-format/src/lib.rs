//! Lays Go source out in the standard style, byte for byte as gofmt does.
//!
//! `syntax` walks the tree and asks for tokens and the gaps between them. `pen` settles each gap once it knows which
//! comments fall into it, and `page` lines up the columns. Like the parser, this needs a thread with a large stack.

mod build_lines;
mod comments;
mod imports;
mod page;
mod pen;
mod source;
mod syntax;

use aloop_go_syntax::{Mode, Tree, parse};

use crate::source::Source;

/// The formatted file, or else a tree that has its syntax errors.
pub fn format(source: &[u8]) -> Result<Vec<u8>, Box<Tree>> {
    let mut tree = parsed(source::normalized(source))?;
    if let Some(sorted) = imports::sorted(&Source::new(&tree)) {
        tree = parsed(sorted)?;
    }
    Ok(syntax::file(&Source::new(&tree)))
}

fn parsed(source: Vec<u8>) -> Result<Tree, Box<Tree>> {
    let tree = parse(source, Mode::Layout);
    if tree.errors.is_empty() { Ok(tree) } else { Err(tree.into()) }
}
