//! The modules that a folder's imports can come from.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::modfile::{ModFile, Origin, Release, Replacement, UNSTATED_LANGUAGE};
use super::toolchain;
use crate::{Diagnostic, GO_MINOR};

/// From this version on, a go.mod lists every module that its packages need.
const COMPLETE_REQUIREMENTS: u32 = 17;
/// From this version on, a vendor folder is used whenever it is there.
const VENDOR_BY_DEFAULT: u32 = 14;

static MODULE_CACHE: LazyLock<PathBuf> = LazyLock::new(toolchain::module_cache);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kept {
    Main,
    Replaced,
    Vendored,
    Cached,
}

pub(super) struct Module {
    pub path: String,
    pub root: PathBuf,
    pub kept: Kept,
    pub language: u32,
    /// The folders that a pattern with `...` leaves out.
    pub ignores: Vec<String>,
}

#[derive(Default)]
pub(super) struct Workspace {
    /// The settings of its go.work, or else of its one go.mod.
    pub godebug: Vec<String>,
    /// Longest path first. There are none outside any module.
    pub modules: Vec<Module>,
}

impl Workspace {
    /// The go.work or go.mod that governs an absolute folder.
    pub fn file_for(folder: &Path) -> Option<PathBuf> {
        let above = |name: &str| folder.ancestors().map(|folder| folder.join(name)).find(|file| file.is_file());
        let work = match std::env::var_os("GOWORK") {
            Some(setting) if setting == "off" => None,
            Some(setting) if !setting.is_empty() && setting != "auto" => std::path::absolute(setting).ok(),
            _ => above("go.work"),
        };
        work.or_else(|| above("go.mod"))
    }

    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (file, folder) = (ModFile::read(path, true)?, path.parent().unwrap_or(path));
        let is_work = !path.ends_with("go.mod");
        let roots = if is_work { file.uses.clone() } else { vec![folder.into()] };
        let (mut modules, mut mains) = (Vec::new(), Vec::new());
        for root in roots {
            let root = root.canonicalize().map_err(|error| Diagnostic::about(&root, error))?;
            let (go_mod, kept) = (root.join("go.mod"), Kept::Main);
            let main = ModFile::read(&go_mod, true)?;
            let path = main.module.clone().ok_or_else(|| Diagnostic::on_line(&go_mod, 1, "there is no module line"))?;
            let language = main.language.unwrap_or(UNSTATED_LANGUAGE);
            modules.push(Module { path, root, kept, language, ignores: main.ignores.clone() });
            mains.push(main);
        }
        let list = folder.join("vendor/modules.txt");
        let vendor =
            if list.is_file() { Some(String::from_utf8_lossy(&super::read(&list)?).into_owned()) } else { None };
        let applies =
            |text: &String| text.starts_with("## workspace") == is_work && file.language >= Some(VENDOR_BY_DEFAULT);
        let dependencies = match vendor.filter(applies) {
            Some(text) => vendored(&list, &text, &mains)?,
            None => Selection::new(is_work.then_some(&file), &mains).modules()?,
        };
        let is_main = |module: &Module| mains.iter().any(|main| main.module.as_ref() == Some(&module.path));
        modules.extend(dependencies.into_iter().filter(|module| !is_main(module)));
        modules.sort_by(|one, other| (other.path.len(), &one.path).cmp(&(one.path.len(), &other.path)));
        Ok(Self { modules, godebug: file.godebug })
    }

    /// The module and folder of an import path, or else what to do about its absence.
    pub fn find(&self, import: &str) -> Result<(&Module, PathBuf), String> {
        let mut advice = None;
        for module in &self.modules {
            let Some(rest) = below(import, &module.path) else { continue };
            let folder = module.root.join(rest);
            if super::has_go_files(&folder) && (module.kept == Kept::Vendored || module.contains(&folder)) {
                return Ok((module, folder));
            }
            advice.get_or_insert_with(|| match module.kept {
                Kept::Cached if !module.root.is_dir() => {
                    format!("module {} is not downloaded: run `go mod download`", module.path)
                }
                Kept::Vendored => "it is not in the vendor folder: run `go mod vendor`".into(),
                _ => format!("module {} has no Go files in {}", module.path, folder.display()),
            });
        }
        Err(advice.unwrap_or_else(|| match self.modules.is_empty() {
            _ if super::looks_standard(import) => {
                "it is not in the standard library, nor in a module of this build".into()
            }
            true => "there is no go.mod here or above: run `go mod init`, then `go mod tidy`".into(),
            false => format!("no required module provides it: run `go get {import}`, then `go mod download`"),
        }))
    }

    /// The module of a canonical folder, and the folder's import path.
    pub fn owner(&self, folder: &Path) -> Option<(&Module, String)> {
        let owners = self.modules.iter().filter(|module| module.contains(folder));
        let module = owners.max_by_key(|module| module.root.as_os_str().len())?;
        let rest = folder.strip_prefix(&module.root).ok()?.to_string_lossy();
        Some((module, if rest.is_empty() { module.path.clone() } else { format!("{}/{rest}", module.path) }))
    }
}

impl Module {
    /// A folder with its own go.mod belongs to another module.
    fn contains(&self, folder: &Path) -> bool {
        folder.starts_with(&self.root)
            && !folder
                .ancestors()
                .take_while(|&folder| folder != self.root)
                .any(|folder| folder.join("go.mod").is_file())
    }

    pub fn supported_language(&self) -> Result<u32, String> {
        match self.language {
            language @ ..=GO_MINOR => Ok(language),
            later => Err(format!("module {} needs Go 1.{later}, but aloop is for Go 1.{GO_MINOR}", self.path)),
        }
    }
}

/// What follows `prefix` in a path with slashes, if it is that path or one of its parents.
pub(super) fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') })
}

fn vendored(list: &Path, text: &str, mains: &[ModFile]) -> Result<Vec<Module>, Diagnostic> {
    let (mut modules, mut versions) = (Vec::<Module>::new(), FxHashSet::default());
    for line in text.lines() {
        match line.split([' ', ';']).collect::<Vec<_>>()[..] {
            ["#", path, version, ..] if version != "=>" => {
                versions.insert((path, version));
                let (root, language) = (list.with_file_name(path), UNSTATED_LANGUAGE);
                modules.push(Module { path: path.into(), root, kept: Kept::Vendored, language, ignores: Vec::new() });
            }
            ["##", .., "go", version]
                if let (Some(module), Some(minor)) = (modules.last_mut(), toolchain::minor_version(version)) =>
            {
                module.language = minor;
            }
            _ => {}
        }
    }
    let is_missing = |required: &&Release| !versions.contains(&(&required.module, &required.version));
    match mains {
        [main] if let Some(Release { module, version }) = main.requires.iter().find(is_missing) => {
            Err(Diagnostic::about(
                list,
                format!("go.mod requires {module} {version}, which is not listed\nrun `go mod vendor`"),
            ))
        }
        _ => Ok(modules),
    }
}

/// Minimal version selection: of each module, the highest version that is required.
struct Selection<'a> {
    mains: &'a [ModFile],
    /// The first that matches applies.
    replacements: Vec<&'a Replacement>,
    is_complete: bool,
}

impl<'a> Selection<'a> {
    fn new(work: Option<&'a ModFile>, mains: &'a [ModFile]) -> Self {
        let specific_first = |file: &'a ModFile| {
            let (specific, general): (Vec<_>, Vec<_>) = file.replacements.iter().partition(|it| it.version.is_some());
            specific.into_iter().chain(general)
        };
        let replacements = work.into_iter().chain(mains).flat_map(specific_first).collect();
        Self {
            mains,
            replacements,
            is_complete: matches!(mains, [main] if main.language >= Some(COMPLETE_REQUIREMENTS)),
        }
    }

    fn modules(&self) -> Result<Vec<Module>, Diagnostic> {
        let is_old = |file: &ModFile| file.language < Some(COMPLETE_REQUIREMENTS);
        // Each release comes with whether its own requirements count, and whether theirs do too.
        let direct =
            |main: &'a ModFile| main.requires.iter().map(|release| (release.clone(), !self.is_complete, is_old(main)));
        let mut work: Vec<_> = self.mains.iter().flat_map(direct).collect();
        let (mut seen, mut highest) = (FxHashSet::default(), FxHashMap::<String, Release>::default());
        while let Some(entry @ (_, is_followed, is_deep)) = work.pop() {
            let release = entry.0.clone();
            let is_left_out =
                |main: &ModFile| main.excludes.contains(&release) || main.module.as_ref() == Some(&release.module);
            if self.mains.iter().any(is_left_out) || !seen.insert(entry) {
                continue;
            }
            if is_followed {
                let file = self.go_mod(&release).ok_or_else(|| {
                    let Release { module, version } = &release;
                    Diagnostic::general(format!("the go.mod of {module} {version} is not here\nrun `go mod download`"))
                })??;
                let is_deep = is_deep || is_old(&file);
                work.extend(file.requires.into_iter().map(|required| (required, is_deep, is_deep)));
            }
            if highest.get(&release.module).is_none_or(|known| known.number() < release.number()) {
                highest.insert(release.module.clone(), release);
            }
        }
        highest.into_values().map(|release| self.module(release)).collect()
    }

    fn module(&self, release: Release) -> Result<Module, Diagnostic> {
        let language = self.go_mod(&release).transpose()?.and_then(|file| file.language).unwrap_or(UNSTATED_LANGUAGE);
        let (root, kept) = match self.origin(&release) {
            Origin::Folder(folder) => (folder, Kept::Replaced),
            Origin::Release(it) => (MODULE_CACHE.join(escape(&format!("{}@{}", it.module, it.version))), Kept::Cached),
        };
        Ok(Module {
            path: release.module,
            root: root.canonicalize().unwrap_or(root),
            kept,
            language,
            ignores: Vec::new(),
        })
    }

    fn origin(&self, release: &Release) -> Origin {
        let matches = |it: &&&Replacement| {
            it.module == release.module && it.version.as_ref().is_none_or(|only| *only == release.version)
        };
        self.replacements
            .iter()
            .find(matches)
            .map_or_else(|| Origin::Release(release.clone()), |found| found.by.clone())
    }

    fn go_mod(&self, release: &Release) -> Option<Result<ModFile, Diagnostic>> {
        let path = match self.origin(release) {
            Origin::Folder(folder) => folder.join("go.mod"),
            Origin::Release(it) => {
                MODULE_CACHE.join(escape(&format!("cache/download/{}/@v/{}.mod", it.module, it.version)))
            }
        };
        path.is_file().then(|| ModFile::read(&path, false))
    }
}

/// The module cache writes each capital as `!` and the small letter.
fn escape(name: &str) -> String {
    name.chars()
        .flat_map(|char| char.is_ascii_uppercase().then_some('!').into_iter().chain([char.to_ascii_lowercase()]))
        .collect()
}
