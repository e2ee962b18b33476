//! Checks packages in parallel. Each starts once the declarations of its imports are known, before their bodies are.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use aloop_go_syntax::{Lines, Mode, STACK_BYTES, Tree, parse};
use rayon::prelude::*;

use crate::check::{Checked, Checker, Problem, Scope, Shared, Universe};
use crate::load::{self, Platform, Unit};
use crate::types::Store;
use crate::{Diagnostic, Embedded, Facts, Initializer, PackageId};

pub struct Options {
    pub platform: Platform,
    /// More build tags than those of the platform.
    pub tags: Vec<String>,
    /// By default, the variable GOROOT, or else what `go env` says.
    pub goroot: Option<PathBuf>,
    pub purpose: Purpose,
    pub supplied: Supplied,
}

/// Source that the compiler brings.
#[derive(Clone, Default)]
pub struct Supplied {
    /// The names and texts of the files that stand for package `runtime`. With them, the standard library is read in its
    /// portable form, without assembly.
    pub runtime: &'static [(&'static str, &'static str)],
    /// Whether the named packages have their `_test.go` files.
    pub with_tests: bool,
    /// A package `main` that may import the one named package as `_test`, and its external tests as `_xtest`.
    pub test_main: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Only errors are wanted. No tree is kept, and a package of GOROOT that was not named is trusted to have none.
    Errors,
    /// Every package is checked whole and kept.
    Lowering,
}

pub struct Program {
    pub store: Store,
    /// Indexed by [`PackageId`].
    pub packages: Vec<Package>,
    /// Those of a package come after those of its imports, and in the order of its source.
    pub diagnostics: Vec<Diagnostic>,
}

impl Program {
    pub fn ids(&self) -> impl Iterator<Item = PackageId> + use<> {
        (0..self.packages.len() as u32).map(PackageId)
    }
}

pub struct Package {
    pub unit: Unit,
    /// The package-level names.
    pub scope: Scope,
    /// One for each of the unit's files.
    pub files: Vec<(Tree, Facts)>,
    /// In the order in which they must run.
    pub initializers: Vec<Initializer>,
    pub embedded: Vec<Embedded>,
}

/// Threads with the stacks that the deepest trees need. With 0, there is one for each core.
pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool, Diagnostic> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map_err(|error| Diagnostic::general(format!("cannot start threads: {error}")))
}

/// Checks the packages that the patterns name. Call it within a [`thread_pool`].
///
/// An `Err` means that nothing could be checked. Errors in the packages are in the program.
pub fn check(patterns: &[PathBuf], options: &Options) -> Result<Program, Diagnostic> {
    let load::Loaded { units, order } = load::load(patterns, options)?;
    let store = Store::new(units.iter().map(|unit| unit.name).collect());
    let scopes: Vec<_> = units.iter().map(|_| OnceLock::new()).collect();
    let shared = Shared { store: &store, universe: &Universe::new(&store), units: &units, scopes: &scopes };
    let mut outcomes = Schedule::new(&shared, options.purpose).run();
    let mut diagnostics: Vec<_> =
        order.iter().flat_map(|id| std::mem::take(&mut outcomes[id.index()].diagnostics)).collect();
    if store.is_exhausted() {
        diagnostics.push(Diagnostic::general("generic types are instantiated without end, or types nest too deeply"));
    }
    let package = |((unit, scope), Outcome { trees, checked, .. }): ((Unit, OnceLock<Scope>), Outcome)| Package {
        unit,
        scope: scope.into_inner().unwrap_or_default(),
        files: trees.into_iter().zip(checked.facts).collect(),
        initializers: checked.initializers,
        embedded: checked.embedded,
    };
    let packages = units.into_iter().zip(scopes).zip(outcomes).map(package).collect();
    Ok(Program { store, packages, diagnostics })
}

/// The packages that the patterns name, each followed by its external tests, with their files but not their imports.
pub fn list(patterns: &[PathBuf], options: &Options) -> Result<Vec<Unit>, Diagnostic> {
    load::list(patterns, options)
}

#[derive(Default)]
struct Outcome {
    trees: Vec<Tree>,
    checked: Checked,
    diagnostics: Vec<Diagnostic>,
}

struct Schedule<'a> {
    shared: &'a Shared<'a>,
    purpose: Purpose,
    importers: Vec<Vec<PackageId>>,
    /// For each package, how many of its imports are not declared yet.
    waiting: Vec<AtomicUsize>,
    outcomes: Vec<OnceLock<Outcome>>,
}

impl<'a> Schedule<'a> {
    fn new(shared: &'a Shared<'a>, purpose: Purpose) -> Self {
        let mut importers = vec![Vec::new(); shared.units.len()];
        for (index, unit) in shared.units.iter().enumerate() {
            unit.imported().for_each(|imported| importers[imported.index()].push(PackageId(index as u32)));
        }
        let waiting = shared.units.iter().map(|unit| unit.imported().count().into()).collect();
        Self { shared, purpose, importers, waiting, outcomes: shared.units.iter().map(|_| OnceLock::new()).collect() }
    }

    fn run(self) -> Vec<Outcome> {
        let leaves = self.shared.units.iter().enumerate().filter(|(_, unit)| unit.imported().next().is_none());
        rayon::scope(|tasks| leaves.for_each(|(index, _)| self.spawn(PackageId(index as u32), tasks)));
        self.outcomes.into_iter().map(|outcome| outcome.into_inner().expect("loading cuts import cycles")).collect()
    }

    fn spawn<'s>(&'s self, id: PackageId, tasks: &rayon::Scope<'s>) {
        tasks.spawn(move |tasks| {
            let outcome = self.check(id, |scope| {
                if let Some(scope) = scope {
                    self.shared.scopes[id.index()].get_or_init(|| scope);
                }
                let is_ready =
                    |importer: &&PackageId| self.waiting[importer.index()].fetch_sub(1, Ordering::AcqRel) == 1;
                self.importers[id.index()].iter().filter(is_ready).for_each(|&importer| self.spawn(importer, tasks));
            });
            self.outcomes[id.index()].get_or_init(|| outcome);
        });
    }

    fn check(&self, id: PackageId, publish: impl FnOnce(Option<Scope>)) -> Outcome {
        let unit = &self.shared.units[id.index()];
        if unit.is_unsafe() {
            publish(Some(self.shared.universe.unsafe_scope.clone()));
            return Outcome::default();
        }
        let trusted = self.purpose == Purpose::Errors && unit.is_standard && !unit.is_named;
        let trees = match parse_files(unit, if trusted { Mode::Declarations } else { Mode::Whole }) {
            Ok(trees) => trees,
            Err(diagnostics) => {
                publish(None);
                return Outcome { diagnostics, ..Outcome::default() };
            }
        };
        let mut checker = Checker::new(self.shared, id, &trees);
        publish(Some(checker.check_declarations()));
        if !trusted {
            checker.check_bodies();
        }
        let mut checked = checker.finish();
        let diagnostics = locate(unit, &trees, std::mem::take(&mut checked.problems));
        match self.purpose {
            Purpose::Errors => Outcome { diagnostics, ..Outcome::default() },
            Purpose::Lowering => Outcome { trees, checked, diagnostics },
        }
    }
}

fn parse_files(unit: &Unit, mode: Mode) -> Result<Vec<Tree>, Vec<Diagnostic>> {
    let parsed: Vec<_> = unit.files.par_iter().map(|file| file.read().map(|source| parse(source, mode))).collect();
    let (mut trees, mut diagnostics) = (Vec::new(), unit.problems.clone());
    for (file, tree) in unit.files.iter().zip(parsed) {
        match tree {
            Ok(tree) if tree.errors.iter().all(|error| error.is_slight) => trees.push(tree),
            Ok(tree) => diagnostics.extend(Diagnostic::syntax_errors(&file.path, &tree)),
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
    }
    if diagnostics.is_empty() && !trees.is_empty() { Ok(trees) } else { Err(diagnostics) }
}

fn locate(unit: &Unit, trees: &[Tree], mut problems: Vec<Problem>) -> Vec<Diagnostic> {
    for (file, tree) in (0..).zip(trees) {
        problems.extend(tree.errors.iter().map(|error| Problem {
            file,
            offset: error.offset,
            message: error.message.clone(),
        }));
    }
    problems.sort();
    problems.dedup();
    let of_file = |problems: &[Problem]| {
        let file = problems[0].file as usize;
        let (path, tree, lines) = (&unit.files[file].path, &trees[file], Lines::new(&trees[file]));
        problems
            .iter()
            .map(|it| Diagnostic::in_source(path, tree, &lines, it.offset, it.message.clone()))
            .collect::<Vec<_>>()
    };
    problems.chunk_by(|one, other| one.file == other.file).flat_map(of_file).collect()
}
