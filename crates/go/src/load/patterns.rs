//! What the arguments name: files, folders, import paths, `std`, and any of the last three with `...`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::workspace::{Kept, below};
use super::{Loader, Request, has_go_files, is_go_file};
use crate::{Diagnostic, GO_MINOR, PackageId};

impl Loader<'_> {
    /// The packages of each pattern. The named files of one folder make one package.
    pub(super) fn expand(&mut self, patterns: &[PathBuf]) -> Result<Vec<(PathBuf, Vec<PackageId>)>, Diagnostic> {
        let (mut matches, mut listed) = (Vec::new(), BTreeMap::<PathBuf, BTreeMap<_, PathBuf>>::new());
        for pattern in patterns {
            // A command that was built here may have the name of a standard package.
            let is_path = || !pattern.exists() || pattern.is_relative() && self.standard.join(pattern).is_dir();
            if pattern.is_dir() || !is_go_file(pattern) && is_path() {
                let requests = self.packages(pattern)?;
                matches.push((pattern.clone(), requests.into_iter().map(|request| self.request(request)).collect()));
            } else if !is_go_file(pattern) {
                return Err(Diagnostic::about(pattern, "the name of a Go file must end with .go"));
            } else {
                let folder =
                    pattern.metadata().and_then(|_| self.current.join(pattern).with_file_name("").canonicalize());
                let folder = folder.map_err(|error| Diagnostic::about(pattern, error))?;
                listed.entry(folder).or_default().insert(pattern.file_name(), pattern.clone());
            }
        }
        for (folder, files) in listed {
            let request = Request { files: files.into_values().collect(), ..self.folder_request(&folder)? };
            matches.push((folder, vec![self.request(request)]));
        }
        Ok(matches)
    }

    fn packages(&mut self, pattern: &Path) -> Result<Vec<Request>, Diagnostic> {
        let text = pattern.to_string_lossy();
        let canonical = |folder: &Path| folder.canonicalize().map_err(|error| Diagnostic::about(folder, error));
        let is_local = pattern.is_absolute() || text.starts_with('.');
        if text == "std" {
            return Ok(self.standard_packages("..."));
        }
        if let Some((fixed, _)) = text.split_once("...") {
            let start = fixed.rfind('/').map_or(0, |slash| slash + 1);
            let folder = Path::new(if start == 0 { "." } else { &text[..start] });
            return if is_local || start > 0 && folder.is_dir() {
                self.folders_below(&canonical(folder)?, &text[start..])
            } else {
                self.import_paths(&text)
            };
        }
        if is_local || pattern.is_dir() {
            return Ok(vec![self.folder_request(&canonical(pattern)?)?]);
        }
        let workspace = self.workspace_for(&self.current.clone())?;
        Ok(vec![self.locate(Some(workspace), &text).map_err(Diagnostic::general)?])
    }

    fn standard_packages(&self, pattern: &str) -> Vec<Request> {
        // `builtin` is only documentation, and `runtime/cgo` is half C.
        let is_library = |path: &String| !matches!(path.as_str(), "builtin" | "runtime/cgo");
        let paths = walk(&self.standard, pattern == "...", &|_| true).into_iter().filter(is_library);
        paths.filter(|path| matches(pattern, path)).map(|path| self.standard_request(path)).collect()
    }

    fn import_paths(&mut self, pattern: &str) -> Result<Vec<Request>, Diagnostic> {
        let workspace = self.workspace_for(&self.current.clone())?;
        let fixed = pattern.split("...").next().unwrap_or_default();
        let mut requests = self.standard_packages(pattern);
        for module in &self.workspaces[workspace].1.modules {
            if module.path.starts_with(fixed) || below(fixed, &module.path).is_some() {
                let paths =
                    walk(&module.root, false, &|_| true).into_iter().map(|rest| format!("{}/{rest}", module.path));
                for path in paths.filter(|path| matches(pattern, path.trim_end_matches('/'))) {
                    requests
                        .push(self.locate(Some(workspace), path.trim_end_matches('/')).map_err(Diagnostic::general)?);
                }
            }
        }
        Ok(requests)
    }

    fn folders_below(&mut self, top: &Path, pattern: &str) -> Result<Vec<Request>, Diagnostic> {
        let workspace = self.workspace_for(top)?;
        let modules = &self.workspaces[workspace].1.modules;
        let mains = || modules.iter().filter(|module| module.kept == Kept::Main);
        let is_ignored = |folder: &Path| {
            mains().filter(|main| folder.starts_with(&main.root)).any(|main| {
                main.ignores
                    .iter()
                    .any(|it| if it.starts_with("./") { folder == main.root.join(it) } else { folder.ends_with(it) })
            })
        };
        let mut roots = vec![top.to_owned()];
        roots.extend(mains().map(|main| main.root.clone()).filter(|root| root != top && root.starts_with(top)));
        let below_root = |root: PathBuf| {
            walk(&root, false, &|folder| !is_ignored(folder)).into_iter().map(move |rest| root.join(rest))
        };
        let is_wanted =
            |folder: &PathBuf| folder.strip_prefix(top).is_ok_and(|rest| matches(pattern, &rest.to_string_lossy()));
        let folders: Vec<_> = roots.into_iter().flat_map(below_root).filter(is_wanted).collect();
        folders.iter().map(|folder| self.folder_request(folder)).collect()
    }

    fn folder_request(&mut self, folder: &Path) -> Result<Request, Diagnostic> {
        if let Ok(path) = folder.strip_prefix(&self.standard)
            && !path.starts_with("cmd")
        {
            return Ok(self.standard_request(path.to_string_lossy().into()));
        }
        let workspace = self.workspace_for(folder)?;
        let (path, language) = match self.workspaces[workspace].1.owner(folder) {
            Some((module, path)) => (path, module.supported_language().map_err(Diagnostic::general)?),
            None if let Some(module) = folder.ancestors().find(|folder| folder.join("go.mod").is_file()) => {
                return Err(Diagnostic::about(
                    module,
                    "go.work does not list this module\nrun `go work use`, or set GOWORK=off",
                ));
            }
            None => ("command-line-arguments".into(), GO_MINOR),
        };
        Ok(Request {
            path,
            folder: folder.into(),
            files: Vec::new(),
            workspace: Some(workspace),
            language,
            role: super::Role::Package,
        })
    }
}

/// The folders with Go files in one module, from `top` down, as sorted relative paths.
fn walk(top: &Path, with_vendor: bool, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<String> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_special = name.starts_with(['.', '_']) || name == "testdata" || name == "vendor" && !with_vendor;
        entry.depth() == 0
            || entry.file_type().is_dir()
                && !is_special
                && !entry.path().join("go.mod").is_file()
                && is_wanted(entry.path())
    };
    let folders = walkdir::WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_entered).flatten();
    let relative = |entry: walkdir::DirEntry| Some(entry.path().strip_prefix(top).ok()?.to_string_lossy().into_owned());
    folders.filter(|entry| has_go_files(entry.path())).filter_map(relative).collect()
}

/// `...` stands for any text, and `/...` at the end also for none.
fn matches(pattern: &str, path: &str) -> bool {
    let parts: Vec<_> = pattern.split("...").collect();
    let [first, middle @ .., last] = &parts[..] else { return pattern == path };
    let rest = path
        .strip_prefix(first)
        .and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last))
        || pattern.strip_suffix("/...").is_some_and(|parent| matches(parent, path))
}
