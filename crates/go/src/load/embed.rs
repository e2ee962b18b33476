//! The files that the patterns of `//go:embed` match.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aloop_go_syntax::literal::string_value;

/// Gives paths relative to the package's folder, in order of their bytes.
pub(crate) fn embedded_files(folder: &Path, patterns: &str) -> Result<Vec<PathBuf>, String> {
    let patterns = split(patterns).ok_or("invalid quoted string in go:embed")?;
    let mut files = BTreeSet::new();
    for pattern in &patterns {
        let matched = matching(folder, pattern).map_err(|why| format!("go:embed pattern {pattern}: {why}"))?;
        files.extend(
            matched.iter().filter_map(|file| file.strip_prefix(folder).ok()).map(|file| file.as_os_str().to_owned()),
        );
    }
    if patterns.is_empty() {
        Err("go:embed needs a pattern".into())
    } else {
        Ok(files.into_iter().map(PathBuf::from).collect())
    }
}

fn split(mut text: &str) -> Option<Vec<String>> {
    let mut patterns = Vec::new();
    loop {
        text = text.trim_start();
        let (word, rest) = match super::modfile::quoted_len(text)? {
            0 => text.split_at(text.find(char::is_whitespace).unwrap_or(text.len())),
            len => text.split_at(len),
        };
        match word.chars().next() {
            None => return Some(patterns),
            Some('"' | '`') => patterns.push(String::from_utf8(string_value(word.as_bytes())).ok()?),
            Some(_) => patterns.push(word.into()),
        }
        text = rest;
    }
}

fn matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let (with_hidden, pattern) = pattern.strip_prefix("all:").map_or((false, pattern), |rest| (true, rest));
    if pattern.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err("a pattern may have no `.`, `..` or empty element".into());
    }
    let full = format!("{}/{}", glob::Pattern::escape(&folder.to_string_lossy()), to_glob(pattern));
    let is_foreign = |path: &Path| {
        let is_version_control = [".git", ".hg", ".svn", ".bzr"].iter().any(|name| path.ends_with(name));
        is_version_control || path.join("go.mod").is_file()
    };
    let mut files = Vec::new();
    for path in glob::glob(&full).map_err(|error| error.msg)? {
        let path = path.map_err(|error| error.to_string())?;
        if path.ancestors().take_while(|&step| step != folder).any(|step| is_foreign(step) || step.is_symlink()) {
            return Err(format!("{} is reached through a link, or is no part of this module", path.display()));
        }
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_hidden = entry.file_name().to_string_lossy().starts_with(['.', '_']);
            entry.depth() == 0 || (with_hidden || !is_hidden) && !is_foreign(entry.path())
        };
        let before = files.len();
        for entry in walkdir::WalkDir::new(&path).into_iter().filter_entry(is_wanted) {
            let entry = entry.map_err(|error| error.to_string())?;
            files.extend(entry.file_type().is_file().then(|| entry.into_path()));
        }
        if files.len() == before {
            return Err(format!("{} has no files that can be embedded", path.display()));
        }
    }
    if files.is_empty() { Err("no matching files found".into()) } else { Ok(files) }
}

/// Go's patterns negate a class with `^`, escape with a backslash, and have no `**`.
fn to_glob(pattern: &str) -> String {
    let (mut glob, mut chars) = (String::new(), pattern.chars());
    while let Some(char) = chars.next() {
        match char {
            '\\' => glob.extend(chars.next().map(|escaped| glob::Pattern::escape(&escaped.to_string()))),
            '^' if glob.ends_with('[') => glob.push('!'),
            '*' if glob.ends_with('*') => {}
            _ => glob.push(char),
        }
    }
    glob
}
