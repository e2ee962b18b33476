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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Package,
    /// The files of a folder whose package name ends with `_test`.
    ExternalTests,
    TestMain,
}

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
    pub role: Role,
    /// The N of its module's Go 1.N.
    pub language: u32,
    /// For the first package that is named: the `godebug` settings of its workspace.
    pub godebug: Vec<String>,
    /// What keeps it from being checked.
    pub(crate) problems: Vec<Diagnostic>,
}

pub struct SourceFile {
    pub path: PathBuf,
    /// The N of Go 1.N.
    pub language: u32,
    /// Its text, if the compiler supplies it.
    supplied: Option<String>,
}

impl SourceFile {
    pub fn read(&self) -> Result<Vec<u8>, Diagnostic> {
        self.supplied.as_ref().map_or_else(|| super::read(&self.path), |text| Ok(text.clone().into()))
    }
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
    pub(super) fn read(request: &Request, options: &Options, current: &Path, with_tests: bool) -> Self {
        let mut unit = Self {
            name: Name::BLANK,
            path: request.path.clone(),
            folder: request.folder.clone(),
            files: Vec::new(),
            imports: BTreeMap::new(),
            is_standard: request.workspace.is_none(),
            is_named: false,
            role: request.role,
            language: request.language,
            godebug: Vec::new(),
            problems: Vec::new(),
        };
        let is_portable = unit.is_standard && !options.supplied.runtime.is_empty();
        let has_no_processor = is_portable && platform::PORTABLE.contains(&request.path.trim_end_matches("_test"));
        let is_set = |tag: &str| match tag {
            // With the tag, this package would hash through reflection.
            "purego" if is_portable && request.path.starts_with("hash/maphash") => false,
            "purego" | "math_big_pure_go" if is_portable => true,
            "goexperiment.regabiargs" if is_portable => false,
            _ if has_no_processor && tag == options.platform.goarch() => false,
            _ => options.platform.sets(tag) || options.tags.iter().any(|given| given == tag),
        };
        let supplied: Vec<(&str, &str)> = match request.role {
            Role::TestMain => options.supplied.test_main.iter().map(|text| ("_testmain.go", text.as_str())).collect(),
            _ if is_portable && request.path == "runtime" => options.supplied.runtime.into(),
            _ => Vec::new(),
        };
        let text_of = |path: &Path| supplied.iter().find(|file| path.ends_with(file.0)).map(|file| file.1);
        let is_listed = !request.files.is_empty();
        let shown_folder = request.folder.strip_prefix(current).unwrap_or(&request.folder);
        let in_folder = || {
            let wanted = |name: &String| {
                !name.starts_with(['.', '_'])
                    && (with_tests || !name.ends_with("_test.go"))
                    && platform::name_matches(name, is_set)
            };
            super::go_files(&request.folder).filter(wanted).map(|name| shown_folder.join(name)).collect()
        };
        let mut paths: Vec<PathBuf> = match &supplied[..] {
            [] if is_listed => request.files.clone(),
            [] => in_folder(),
            files => files
                .iter()
                .filter(|file| platform::name_matches(file.0, is_set))
                .map(|file| Path::new(&request.path).join(file.0))
                .collect(),
        };
        paths.sort();
        let (mut headers, mut spares_cgo) = (Vec::new(), false);
        for path in paths {
            let is_test = with_tests && path.to_string_lossy().ends_with("_test.go");
            let header = match text_of(&path) {
                Some(text) => Ok(Header::of_text(path, text)),
                None => Header::read(path),
            };
            let read = header.and_then(|header| Ok((header.constraint()?, header)));
            let Ok((constraint, header)) = read.map_err(|problem| unit.problems.push(problem)) else { continue };
            let is_excluded = constraint.as_ref().is_some_and(|it| !it.holds(&is_set));
            if !is_listed && (is_excluded || header.package().is_some_and(|name| name.as_str() == "documentation")) {
                continue;
            }
            let is_external = is_test && header.package().is_some_and(|name| name.as_str().ends_with("_test"));
            if is_external != (request.role == Role::ExternalTests) {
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
            let supplied = text_of(&header.path).map(Into::into);
            unit.files.push(SourceFile {
                path: header.path,
                language: own_language.unwrap_or(request.language),
                supplied,
            });
        }
        unit
    }

    pub fn is_absent(&self) -> bool {
        self.files.is_empty() && self.problems.is_empty()
    }
}
