//! A package before it is parsed: the files that belong to it, and what they import.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aloop_go_syntax::Name;

use super::header::Header;
use super::{Request, platform};
use crate::{Diagnostic, Options, PackageId};

/// A file's `//go:build` line can set its language, but to nothing older than this.
const OLDEST_FILE_LANGUAGE: u32 = 21;
pub(super) const NO_CGO: &str =
    "cgo is not supported\nmove the code that imports \"C\" behind `//go:build cgo`, with a version in Go for `!cgo`";

pub struct Unit {
    pub name: Name,
    /// The import path.
    pub path: String,
    pub folder: PathBuf,
    /// In order of name.
    pub files: Vec<SourceFile>,
    /// The package of each import path, or why there is none.
    pub imports: BTreeMap<String, Result<PackageId, String>>,
    /// Whether it is in GOROOT.
    pub is_standard: bool,
    /// Whether a pattern names it.
    pub is_named: bool,
    /// What keeps it from being checked.
    pub(crate) problems: Vec<Diagnostic>,
}

pub struct SourceFile {
    pub path: PathBuf,
    /// The N of Go 1.N.
    pub language: u32,
}

impl Unit {
    pub fn imported(&self) -> impl Iterator<Item = PackageId> {
        self.imports.values().flatten().copied()
    }

    pub fn is_unsafe(&self) -> bool {
        self.is_standard && self.path == "unsafe"
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.is_standard && matches!(self.path.as_str(), "sync/atomic" | "internal/runtime/atomic")
    }

    /// Chooses the files. The imports are left unresolved, and a unit with no files and no problems is no package.
    pub(super) fn read(request: &Request, options: &Options, current: &Path) -> Self {
        let mut unit = Self {
            name: Name::BLANK,
            path: request.path.clone(),
            folder: request.folder.clone(),
            files: Vec::new(),
            imports: BTreeMap::new(),
            is_standard: request.workspace.is_none(),
            is_named: false,
            problems: Vec::new(),
        };
        let is_set = |tag: &str| options.platform.sets(tag) || options.tags.iter().any(|given| given == tag);
        let is_listed = !request.files.is_empty();
        let shown_folder = request.folder.strip_prefix(current).unwrap_or(&request.folder);
        let in_folder = || {
            let wanted = |name: &String| {
                !name.starts_with(['.', '_']) && !name.ends_with("_test.go") && platform::name_matches(name, is_set)
            };
            super::go_files(&request.folder).filter(wanted).map(|name| shown_folder.join(name)).collect()
        };
        let mut paths: Vec<PathBuf> = if is_listed { request.files.clone() } else { in_folder() };
        paths.sort();
        let (mut headers, mut spares_cgo) = (Vec::new(), false);
        for path in paths {
            let read = Header::read(path).and_then(|header| Ok((header.constraint()?, header)));
            let Ok((constraint, header)) = read.map_err(|problem| unit.problems.push(problem)) else { continue };
            let is_excluded = constraint.as_ref().is_some_and(|it| !it.holds(&is_set));
            if !is_listed && (is_excluded || header.package().is_some_and(|name| name.as_str() == "documentation")) {
                continue;
            }
            spares_cgo |= constraint.as_ref().is_some_and(|it| !it.holds(&|tag| tag == "cgo" || is_set(tag)));
            headers.push((constraint, header));
        }
        // Files that need cgo are left out if there is one to replace them. Otherwise their import is the error.
        headers.retain(|(_, header)| !spares_cgo || header.imports().all(|import| import != "C"));
        let mut first = None;
        for (constraint, header) in headers {
            match (header.package(), &first) {
                (Some(name), None) => (unit.name, first) = (name, Some(header.path.clone())),
                (Some(name), Some(first)) if name != unit.name => {
                    unit.problems.push(header.mixed_packages((unit.name, first)))
                }
                _ => {}
            }
            unit.imports.extend(header.imports().map(|import| (import, Err(String::new()))));
            let own_language = constraint.and_then(|it| it.oldest_go()).map(|minor| minor.max(OLDEST_FILE_LANGUAGE));
            unit.files.push(SourceFile { path: header.path, language: own_language.unwrap_or(request.language) });
        }
        unit
    }

    pub(super) fn is_absent(&self) -> bool {
        self.files.is_empty() && self.problems.is_empty()
    }
}
