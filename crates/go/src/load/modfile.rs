//! Reads go.mod and go.work.

use std::path::{Path, PathBuf};

use aloop_go_syntax::literal::string_value;

use super::toolchain::minor_version;
use crate::Diagnostic;

/// What the modules reference assumes of a module with no `go` line.
pub(super) const UNSTATED_LANGUAGE: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Release {
    pub module: String,
    pub version: String,
}

#[derive(Clone)]
pub(super) enum Origin {
    Folder(PathBuf),
    Release(Release),
}

#[derive(Clone)]
pub(super) struct Replacement {
    pub module: String,
    /// Without one, every version is replaced.
    pub version: Option<String>,
    pub by: Origin,
}

#[derive(Default)]
pub(super) struct ModFile {
    pub module: Option<String>,
    pub language: Option<u32>,
    pub requires: Vec<Release>,
    pub excludes: Vec<Release>,
    pub replacements: Vec<Replacement>,
    pub uses: Vec<PathBuf>,
    pub ignores: Vec<String>,
    pub godebug: Vec<String>,
}

impl ModFile {
    /// A dependency's file is not `strict`: it may have directives from a later Go.
    pub fn read(path: &Path, strict: bool) -> Result<Self, Diagnostic> {
        let bytes = super::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut file, mut block) = (Self::default(), None);
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let fail = |message: String| Diagnostic::on_line(path, number, message);
            let words = words(line).ok_or_else(|| fail("string not terminated".into()))?;
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let (verb, arguments) = match (&block, &words[..]) {
                (_, []) | (None, [_, "(", ")"]) => continue,
                (Some(_), [")"]) | (None, [_, "("]) => {
                    block = block.is_none().then(|| (words[0].to_owned(), number));
                    continue;
                }
                (Some((verb, _)), arguments) => (verb.as_str(), arguments),
                (None, [verb, arguments @ ..]) => (*verb, arguments),
            };
            if file.add(verb, arguments, path).is_none() && strict {
                return Err(fail(format!("unknown or malformed directive: {verb} {}", arguments.join(" "))));
            }
        }
        match block {
            Some((verb, line)) => Err(Diagnostic::on_line(path, line, format!("the {verb} block is not closed"))),
            None => Ok(file),
        }
    }

    fn add(&mut self, verb: &str, arguments: &[&str], path: &Path) -> Option<()> {
        let release = |module: &str, version: &str| {
            let release = Release { module: module.into(), version: version.into() };
            release.number().map(|_| release)
        };
        match (verb, arguments) {
            ("module", [name]) => self.module = Some(name.to_string()),
            ("go", [version]) => self.language = Some(minor_version(version)?),
            ("require", [module, version]) => self.requires.push(release(module, version)?),
            ("exclude", [module, version]) => self.excludes.push(release(module, version)?),
            ("use", [folder]) => self.uses.push(path.parent()?.join(folder)),
            ("ignore", [folder]) => self.ignores.push(folder.to_string()),
            ("replace", _) => {
                let (old, new) = arguments.split_at(arguments.iter().position(|&word| word == "=>")?);
                let by = match new {
                    [_, folder] => Origin::Folder(path.parent()?.join(folder)),
                    [_, module, version] => Origin::Release(release(module, version)?),
                    _ => return None,
                };
                let version = old.get(1).map(|version| version.to_string());
                self.replacements.push(Replacement { module: old.first()?.to_string(), version, by });
            }
            ("godebug", settings) => self.godebug.extend(settings.iter().map(|&setting| setting.to_owned())),
            ("toolchain" | "retract" | "tool", _) => {}
            _ => return None,
        }
        Some(())
    }
}

impl Release {
    pub fn number(&self) -> Option<semver::Version> {
        self.version.strip_prefix('v')?.parse().ok()
    }
}

/// The words of a line without its comment. A parenthesis is a word too.
fn words(mut line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    loop {
        line = line.trim_start();
        let len = match line.as_bytes() {
            [] | [b'/', b'/', ..] => return Some(words),
            [b'(' | b')', ..] => 1,
            [b'"' | b'`', ..] => quoted_len(line)?,
            _ => {
                let word = line.split(|char: char| char.is_whitespace() || "()".contains(char)).next()?;
                word.find("//").unwrap_or(word.len())
            }
        };
        let (word, rest) = line.split_at(len);
        let is_quoted = word.starts_with(['"', '`']);
        words.push(if is_quoted {
            String::from_utf8_lossy(&string_value(word.as_bytes())).into()
        } else {
            word.into()
        });
        line = rest;
    }
}

/// The length of the Go string that the text starts with: 0 if it starts with none, and `None` if that never ends.
pub(super) fn quoted_len(text: &str) -> Option<usize> {
    let [quote @ (b'"' | b'`'), rest @ ..] = text.as_bytes() else { return Some(0) };
    let mut at = 0;
    while rest.get(at)? != quote {
        at += if rest[at] == b'\\' && *quote == b'"' { 2 } else { 1 };
    }
    Some(at + 2)
}
