//! What the runtime is told of the build.

use std::collections::BTreeMap;

use aloop_go::{GO_MINOR, Program, Role};
use aloop_go_syntax::Kind;

/// The oldest Go whose behaviour GODEBUG can bring back.
const OLDEST: u32 = 20;

/// The values of the library's string variables that gc's linker would set.
pub fn strings(program: &Program, is_test: bool) -> Vec<(String, String)> {
    let runtime = program.packages.iter().find(|it| it.unit.is_standard && it.unit.path == "runtime");
    let root = runtime.and_then(|it| it.unit.folder.ancestors().nth(2)).expect("the runtime is in GOROOT");
    let version = std::fs::read_to_string(root.join("VERSION")).unwrap_or_default();
    let strings = [
        ("runtime.buildRoot", root.to_string_lossy().into_owned()),
        ("runtime.buildVersion", version.lines().next().unwrap_or_default().trim().into()),
        ("runtime.defaultGODEBUG", default_godebug(program)),
        ("testing.testBinary", if is_test { "1" } else { "0" }.into()),
    ];
    strings.map(|(name, value)| (name.to_owned(), value)).into()
}

/// The settings that the main module's version of Go implies, then those of its go.mod, then `//go:debug` lines.
fn default_godebug(program: &Program) -> String {
    let named = || {
        program.packages.iter().take(1).chain(program.packages.iter().filter(|it| it.unit.role == Role::ExternalTests))
    };
    let mut given: Vec<_> = named().take(1).flat_map(|package| package.unit.godebug.iter().cloned()).collect();
    for (tree, _) in named().flat_map(|package| &package.files) {
        let lines =
            tree.comments_in(0, tree.package_at).iter().filter_map(|&span| str::from_utf8(tree.slice(span)).ok());
        given.extend(lines.filter_map(|line| Some(line.strip_prefix("//go:debug ")?.trim().to_owned())));
    }
    let mut given: BTreeMap<_, _> = given.iter().filter_map(|setting| setting.split_once('=')).collect();
    let chosen =
        given.remove("default").and_then(|version| version.strip_prefix("go1.")?.split('.').next()?.parse().ok());
    let language = chosen.or(named().next().map(|package| package.unit.language)).unwrap_or(GO_MINOR).max(OLDEST);
    let mut settings = old_settings(program, language);
    settings.extend(given.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
    settings.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
}

/// Reads the library's own table, which is in any program that has settings.
fn old_settings(program: &Program, language: u32) -> BTreeMap<String, String> {
    let table = program.packages.iter().filter(|it| it.unit.is_standard && it.unit.path == "internal/godebugs");
    let mut settings = BTreeMap::from_iter((language < 21).then(|| ("panicnil".into(), "1".into())));
    for (tree, _) in table.flat_map(|package| &package.files) {
        for node in tree.nodes() {
            let Kind::Composite { ty: None, elements, .. } = tree.kind(node) else { continue };
            let field = |wanted: &str| {
                tree.list(elements).iter().find_map(|&element| match tree.kind(element) {
                    Kind::KeyValue { key, value } if tree.name(key).as_str() == wanted => {
                        Some(String::from_utf8_lossy(tree.text(value)).trim_matches('"').to_owned())
                    }
                    _ => None,
                })
            };
            if field("Changed").and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|changed| changed > language) {
                settings.extend(field("Name").zip(field("Old")));
            }
        }
    }
    settings
}
