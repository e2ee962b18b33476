//! Finds the packages that patterns name, and all that they import.

mod embed;
mod header;
mod modfile;
mod patterns;
mod platform;
mod toolchain;
mod unit;
mod workspace;

use std::path::{Path, PathBuf};

use aloop_go_syntax::Name;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use embed::embedded_files;
pub use platform::Platform;
pub use unit::{Role, SourceFile, Unit};
use workspace::{Workspace, below};

use crate::{Diagnostic, GO_MINOR, Options, PackageId};

pub(crate) struct Loaded {
    pub units: Vec<Unit>,
    /// Each package after those that it imports.
    pub order: Vec<PackageId>,
}

/// All that decides what a package is.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    path: String,
    /// Canonical, as far as the module's root.
    folder: PathBuf,
    /// The files, if they were named one by one.
    files: Vec<PathBuf>,
    /// A package of GOROOT has none.
    workspace: Option<usize>,
    language: u32,
    role: Role,
}

struct Loader<'a> {
    options: &'a Options,
    /// GOROOT/src.
    standard: PathBuf,
    current: PathBuf,
    /// The folder whose tests are read.
    tested: Option<PathBuf>,
    workspaces: Vec<(Option<PathBuf>, Workspace)>,
    requests: Vec<Request>,
    ids: FxHashMap<Request, PackageId>,
    /// What each import path means in each workspace.
    resolved: FxHashMap<(Option<usize>, String), Result<PackageId, String>>,
}

/// Reads only the packages that the patterns name.
pub(crate) fn list(patterns: &[PathBuf], options: &Options) -> Result<Vec<Unit>, Diagnostic> {
    let mut loader = Loader::new(options)?;
    let named = loader.expand(patterns)?.into_iter().flat_map(|(_, ids)| ids).map(|id| &loader.requests[id.index()]);
    let requests: Vec<_> = named.flat_map(|request| [request.clone(), request.external_tests()]).collect();
    Ok(requests
        .par_iter()
        .map(|request| Unit::read(request, options, &loader.current, options.supplied.with_tests))
        .collect())
}

pub(crate) fn load(patterns: &[PathBuf], options: &Options) -> Result<Loaded, Diagnostic> {
    let mut loader = Loader::new(options)?;
    let mut matches = loader.expand(patterns)?;
    if let (Some(_), Some(tested)) = (&options.supplied.test_main, loader.requests.first().cloned()) {
        loader.tested = Some(tested.folder.clone());
        loader.request(Request {
            path: "main".into(),
            files: Vec::new(),
            role: Role::TestMain,
            language: GO_MINOR,
            ..tested
        });
        // A folder may hold external tests alone.
        matches.clear();
    }
    if !options.supplied.runtime.is_empty() {
        loader.request(loader.standard_request("runtime".into()));
    }
    let mut units = loader.read_all();
    if let Some((unit, workspace)) = units.first_mut().zip(loader.requests.first().and_then(|first| first.workspace)) {
        unit.godebug.clone_from(&loader.workspaces[workspace].1.godebug);
    }
    let platform = format!("{}/{}", options.platform.goos(), options.platform.goarch());
    for (pattern, ids) in matches {
        if ids.iter().all(|id| units[id.index()].is_absent()) {
            return Err(Diagnostic::about(&pattern, format!("there are no Go files for {platform}, apart from tests")));
        }
        ids.iter().for_each(|id| units[id.index()].is_named = true);
    }
    let kinds: Vec<_> = units.iter().map(|unit| (unit.is_absent(), unit.name == Name::MAIN)).collect();
    for (path, import) in units.iter_mut().filter(|unit| unit.role == Role::Package).flat_map(|unit| &mut unit.imports)
    {
        match import.as_ref().map(|id| kinds[id.index()]) {
            Ok((true, _)) => {
                *import = Err(format!("could not import {path}: it has no files for {platform} without cgo"))
            }
            Ok((_, true)) => *import = Err(format!("could not import {path}: it is a program, not a library")),
            _ => {}
        }
    }
    let order = cut_cycles(&mut units);
    Ok(Loaded { units, order })
}

impl Request {
    fn external_tests(&self) -> Self {
        Self { path: format!("{}_test", self.path), role: Role::ExternalTests, ..self.clone() }
    }
}

impl<'a> Loader<'a> {
    fn new(options: &'a Options) -> Result<Self, Diagnostic> {
        Ok(Self {
            options,
            standard: toolchain::standard_library(options.goroot.as_deref())?,
            current: std::env::current_dir().map_err(|error| Diagnostic::about(".".as_ref(), error))?,
            tested: None,
            workspaces: Vec::new(),
            requests: Vec::new(),
            ids: FxHashMap::default(),
            resolved: FxHashMap::default(),
        })
    }

    fn request(&mut self, request: Request) -> PackageId {
        *self.ids.entry(request).or_insert_with_key(|request| {
            self.requests.push(request.clone());
            PackageId(self.requests.len() as u32 - 1)
        })
    }

    /// Reads packages a layer of imports at a time, so that their numbers do not depend on timing.
    fn read_all(&mut self) -> Vec<Unit> {
        let mut units = Vec::new();
        while units.len() < self.requests.len() {
            let layer = &self.requests[units.len()..];
            let layer: Vec<_> = layer
                .par_iter()
                .map(|request| {
                    Unit::read(request, self.options, &self.current, self.tested.as_ref() == Some(&request.folder))
                })
                .collect();
            for mut unit in layer {
                unit.imports.iter_mut().for_each(|(path, import)| *import = self.import(units.len(), path));
                units.push(unit);
            }
        }
        units
    }

    fn import(&mut self, importer: usize, path: &str) -> Result<PackageId, String> {
        match (self.requests[importer].role, path) {
            (Role::TestMain, "_test") => return Ok(PackageId(0)),
            (Role::TestMain, "_xtest") => return Ok(self.request(self.requests[0].external_tests())),
            (Role::TestMain, _) => return Ok(self.request(self.standard_request(path.into()))),
            (Role::ExternalTests, _) if path == self.requests[0].path => return Ok(PackageId(0)),
            _ => {}
        }
        let key = (self.requests[importer].workspace, path.to_owned());
        if !self.resolved.contains_key(&key) {
            let found = self.locate(key.0, path).map(|request| self.request(request));
            self.resolved.insert(key.clone(), found);
        }
        let id = self.resolved[&key].clone()?;
        let (importer, imported) = (&self.requests[importer], &self.requests[id.index()]);
        let is_allowed = match format!("/{path}/").rfind("/internal/") {
            None => true,
            // Go's own tests lie beside its source, and use the internal packages.
            Some(_) if imported.workspace.is_none() => {
                self.standard.parent().is_some_and(|root| importer.folder.starts_with(root))
            }
            Some(at) => at == 0 || below(&importer.path, &path[..at - 1]).is_some(),
        };
        if is_allowed { Ok(id) } else { Err(format!("use of internal package {path} not allowed")) }
    }

    fn locate(&self, workspace: Option<usize>, path: &str) -> Result<Request, String> {
        let is_forbidden = |char: char| {
            char.is_whitespace() || char.is_control() || "!\"#$%&'()*,:;<=>?[\\]^`{|}\u{fffd}".contains(char)
        };
        if path == "C" {
            return Err(unit::NO_CGO.into());
        } else if path.split('/').any(|part| matches!(part, "." | "..")) {
            return Err(format!("the import path {path:?} is relative: write the module's path and the folder"));
        } else if path.split('/').any(str::is_empty) || path.contains(is_forbidden) {
            return Err(format!("invalid import path {path:?}"));
        }
        let standard_path =
            if workspace.is_none() && !looks_standard(path) { format!("vendor/{path}") } else { path.into() };
        if looks_standard(&standard_path)
            && below(path, "cmd").is_none()
            && has_go_files(&self.standard.join(&standard_path))
        {
            return Ok(self.standard_request(standard_path));
        }
        let find = || {
            let (module, folder) = self.workspaces[workspace.ok_or("it is not in GOROOT")?].1.find(path)?;
            Ok(Request {
                path: path.into(),
                folder,
                files: Vec::new(),
                workspace,
                language: module.supported_language()?,
                role: Role::Package,
            })
        };
        find().map_err(|why: String| format!("could not import {path}: {why}"))
    }

    fn standard_request(&self, path: String) -> Request {
        Request {
            folder: self.standard.join(&path),
            path,
            files: Vec::new(),
            workspace: None,
            language: GO_MINOR,
            role: Role::Package,
        }
    }

    fn workspace_for(&mut self, folder: &Path) -> Result<usize, Diagnostic> {
        let file = Workspace::file_for(folder);
        if let Some(known) = self.workspaces.iter().position(|(known, _)| *known == file) {
            return Ok(known);
        }
        let workspace = file.as_deref().map(Workspace::read).transpose()?.unwrap_or_default();
        self.workspaces.push((file, workspace));
        Ok(self.workspaces.len() - 1)
    }
}

/// Makes an error of each import that closes a cycle, and gives the packages with imports first.
fn cut_cycles(units: &mut [Unit]) -> Vec<PackageId> {
    let (mut order, mut seen, mut open) = (Vec::new(), vec![false; units.len()], vec![false; units.len()]);
    for root in 0..units.len() {
        let mut path: Vec<(usize, Vec<PackageId>)> = Vec::new();
        let mut next = Some(root);
        loop {
            if let Some(index) = next.filter(|&index| !std::mem::replace(&mut seen[index], true)) {
                open[index] = true;
                path.push((index, units[index].imported().collect()));
            }
            let Some((importer, rest)) = path.last_mut() else { break };
            let importer = *importer;
            next = rest.pop().map(PackageId::index);
            match next {
                Some(target) if open[target] => {
                    let members = path.iter().map(|step| step.0).skip_while(|&member| member != target).chain([target]);
                    let names: Vec<_> = members.map(|member| units[member].path.as_str()).collect();
                    let error = Err(format!("import cycle not allowed\n{}", names.join(" imports ")));
                    let closing =
                        units[importer].imports.values_mut().filter(|it| **it == Ok(PackageId(target as u32)));
                    closing.for_each(|import| *import = error.clone());
                }
                Some(_) => {}
                None => {
                    open[importer] = false;
                    order.push(PackageId(importer as u32));
                    path.pop();
                }
            }
        }
    }
    order
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    aloop_input::read(path).map_err(|error| Diagnostic::about(path, error))
}

/// Only the standard library may have paths with no dot in their first element.
fn looks_standard(path: &str) -> bool {
    path.split('/').next().is_some_and(|first| !first.contains('.'))
}

pub fn is_go_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("go"))
}

/// The names of the Go files in a folder, in no order.
fn go_files(folder: &Path) -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let is_file =
        |entry: &std::fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_file() || entry.path().is_file());
    entries
        .filter(is_file)
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .filter(|name| is_go_file(name.as_ref()))
}

fn has_go_files(folder: &Path) -> bool {
    go_files(folder).next().is_some()
}
