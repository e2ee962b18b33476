//! The start of a source file: its build constraint, package clause and imports.

use std::io::Read;
use std::path::{Path, PathBuf};

use aloop_go_syntax::constraint::{self, Constraint};
use aloop_go_syntax::{Kind, Lines, Mode, Name, Token, Tree, literal, parse};

use crate::Diagnostic;

/// Nearly every file's imports end within this many bytes.
const HEAD_BYTES: usize = 1 << 13;

pub(super) struct Header {
    pub path: PathBuf,
    tree: Tree,
}

impl Header {
    pub fn read(path: PathBuf) -> Result<Self, Diagnostic> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        let read = std::fs::File::open(&path).and_then(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut head));
        let is_cut = read.map_err(|error| Diagnostic::about(&path, error))? == HEAD_BYTES;
        let mut tree = parse(head, Mode::Imports);
        if is_cut && (!tree.errors.is_empty() || tree.parsed_to as usize + "import".len() >= HEAD_BYTES) {
            tree = parse(super::read(&path)?, Mode::Imports);
        }
        Ok(Self { path, tree })
    }

    pub fn of_text(path: PathBuf, text: &str) -> Self {
        Self { path, tree: parse(text.into(), Mode::Imports) }
    }

    /// `None` if the clause has a syntax error.
    pub fn package(&self) -> Option<Name> {
        self.tree.package.map(|name| self.tree.name(name))
    }

    pub fn imports(&self) -> impl Iterator<Item = String> {
        self.tree.specs(Token::Import).filter_map(|spec| match self.tree.kind(spec) {
            Kind::ImportSpec { path, .. } => {
                Some(String::from_utf8_lossy(&literal::string_value(self.tree.text(path))).into())
            }
            _ => None,
        })
    }

    pub fn constraint(&self) -> Result<Option<Constraint>, Diagnostic> {
        let tree = &self.tree;
        let comments = tree.comments_in(0, tree.package_at);
        let mut lines =
            comments.iter().filter_map(|&comment| Some((comment, constraint::go_build(tree.slice(comment))?)));
        match (lines.next(), lines.next()) {
            (_, Some((second, _))) => Err(self.error(second.start, "there is more than one //go:build line".into())),
            (Some((comment, text)), None) => Constraint::parse(text)
                .map(Some)
                .ok_or_else(|| self.error(comment.start, "malformed //go:build line".into())),
            (None, _) => {
                // The older lines count only above the last blank line of the leading `//` comments.
                let leading = comments.iter().take_while(|&&comment| tree.slice(comment)[1] == b'/').count();
                let blank_follows = |comment: &aloop_go_syntax::Span| {
                    let gap = tree.source[comment.end as usize..].iter().take_while(|byte| byte.is_ascii_whitespace());
                    gap.filter(|&&byte| byte == b'\n').count() > 1
                };
                let counted =
                    &comments[..comments[..leading].iter().rposition(blank_follows).map_or(0, |last| last + 1)];
                let options = counted.iter().filter_map(|&comment| constraint::plus_build(tree.slice(comment)));
                Ok(options.filter_map(Constraint::parse_plus_build).reduce(Constraint::and))
            }
        }
    }

    pub fn mixed_packages(&self, first: (Name, &Path)) -> Diagnostic {
        let (name, other) = (self.package().unwrap_or(Name::BLANK), first.1.display());
        self.error(self.tree.package_at, format!("this is package {name}, but {other} is package {}", first.0))
    }

    fn error(&self, offset: u32, message: String) -> Diagnostic {
        Diagnostic::in_source(&self.path, &self.tree, &Lines::new(&self.tree), offset, message)
    }
}
