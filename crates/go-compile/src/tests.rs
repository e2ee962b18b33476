//! Finds a package's tests, and writes the `main` that runs them.

use std::fmt::Write;
use std::path::PathBuf;

use aloop_go::{Diagnostic, Role, Unit};
use aloop_go_syntax::{Kind, Lines, Mode, Node, Tree, parse};

use crate::Request;

pub struct TestedPackage {
    pub path: String,
    pub folder: PathBuf,
    /// What builds its tests, unless it has none.
    pub request: Result<Option<Request>, Diagnostic>,
}

/// The prefix of each kind of function, the type of its parameter, and its list in package `testing`.
const KINDS: [(&str, &str, &str); 4] = [
    ("Test", "T", "InternalTest"),
    ("Benchmark", "B", "InternalBenchmark"),
    ("Fuzz", "F", "InternalFuzzTarget"),
    ("Example", "", "InternalExample"),
];

#[derive(Default)]
struct Found {
    /// The elements of each kind's list.
    lists: [String; 4],
    main: Option<&'static str>,
    /// Each package, with the name that it is imported under.
    imports: Vec<(&'static str, &'static str)>,
}

impl Request {
    /// The packages that the patterns name.
    pub fn tested_packages(&self) -> Result<Vec<TestedPackage>, Diagnostic> {
        let units = aloop_go::list(&self.patterns, &self.loading(true)?)?;
        let are_files = self.patterns.iter().all(|pattern| aloop_go::is_go_file(pattern) && !pattern.is_dir());
        let package = |pair: &[Unit]| {
            let patterns = match () {
                () if are_files => self.patterns.clone(),
                () if pair[0].is_standard => vec![pair[0].path.clone().into()],
                () => vec![pair[0].folder.clone()],
            };
            let request = test_main(pair).map(|main| Some(Self { patterns, test_main: Some(main?), ..self.clone() }));
            TestedPackage { path: pair[0].path.clone(), folder: pair[0].folder.clone(), request }
        };
        Ok(units.chunks(2).map(package).collect())
    }
}

fn test_main(units: &[Unit]) -> Result<Option<String>, Diagnostic> {
    let (mut found, mut has_tests) = (Found::default(), false);
    for unit in units.iter().filter(|unit| !unit.files.is_empty()) {
        let (name, before) =
            (if unit.role == Role::ExternalTests { "_xtest" } else { "_test" }, (found.lists.clone(), found.main));
        for file in unit.files.iter().filter(|file| file.path.to_string_lossy().ends_with("_test.go")) {
            let tree = parse(file.read()?, Mode::Whole);
            has_tests = true;
            // Errors of syntax are reported when the package is checked.
            for &node in tree.declarations.iter().filter(|_| tree.errors.is_empty()) {
                let at =
                    |message| Diagnostic::in_source(&file.path, &tree, &Lines::new(&tree), tree.start(node), message);
                found.add(&tree, node, name).map_err(at)?;
            }
        }
        found.imports.push((name, if before == (found.lists.clone(), found.main) { "_" } else { name }));
    }
    Ok(has_tests.then(|| found.source(&units[0].path)))
}

impl Found {
    fn add(&mut self, tree: &Tree, node: Node, package: &'static str) -> Result<(), String> {
        let Kind::FuncDecl { receiver: None, name, function } = tree.kind(node) else { return Ok(()) };
        let Kind::Function { ty, body } = tree.kind(function) else { return Ok(()) };
        let Kind::FuncType { type_params, params, results } = tree.kind(ty) else { return Ok(()) };
        let name = tree.name(name).as_str();
        let is_kind =
            |prefix| name.strip_prefix(prefix).is_some_and(|rest: &str| !rest.starts_with(char::is_lowercase));
        let Some(kind) = KINDS.iter().position(|kind| is_kind(kind.0)) else { return Ok(()) };
        let takes = |wanted: &str| {
            let params: Vec<_> = tree.items(params).iter().map(|&field| tree.field(field)).collect();
            let fits = match params[..] {
                [] => wanted.is_empty(),
                [(names, ty)] => names.len() < 2 && pointed_name(tree, ty) == Some(wanted),
                _ => false,
            };
            fits && type_params.is_none() && tree.items(results).is_empty()
        };
        match KINDS[kind].1 {
            "T" if name == "TestMain" && takes("M") => self.main = Some(package),
            "" => {
                if let Some((output, is_unordered)) =
                    body.filter(|_| takes("")).and_then(|body| expected_output(tree, body))
                {
                    _ = writeln!(
                        self.lists[kind],
                        "{{{name:?}, {package}.{name}, {}, {is_unordered}}},",
                        quoted(&output)
                    );
                }
            }
            param if takes(param) => _ = writeln!(self.lists[kind], "{{{}, {package}.{name}}},", quoted(name)),
            param => {
                return Err(format!(
                    "wrong signature for {name}, must be: func {name}({} *testing.{param})",
                    param.to_lowercase()
                ));
            }
        }
        Ok(())
    }

    fn source(&self, path: &str) -> String {
        let mut out =
            "package main\nimport \"os\"\nimport \"testing\"\nimport \"testing/internal/testdeps\"\n".to_owned();
        self.imports.iter().for_each(|(path, name)| _ = writeln!(out, "import {name} \"{path}\""));
        if self.main.is_some() {
            out.push_str("import \"unsafe\"\nimport \"reflect\"\n");
        }
        _ = writeln!(out, "func init() {{ testdeps.ImportPath = {} }}", quoted(path));
        out.push_str("func main() {\nm := testing.MainStart(testdeps.TestDeps{}");
        KINDS.iter().zip(&self.lists).for_each(|(kind, list)| _ = write!(out, ", []testing.{}{{\n{list}}}", kind.2));
        _ = match self.main {
            None => writeln!(out, ")\nos.Exit(m.Run())\n}}"),
            // If it returns, the code is what `m.Run` has noted.
            Some(package) => writeln!(
                out,
                ")\n{package}.TestMain(m)\nfield, _ := reflect.TypeFor[testing.M]().FieldByName(\"exitCode\")\n\
                 os.Exit(*(*int)(unsafe.Add(unsafe.Pointer(m), field.Offset)))\n}}"
            ),
        };
        out
    }
}

/// The `T` of `*T` or `*testing.T`.
fn pointed_name(tree: &Tree, ty: Node) -> Option<&'static str> {
    let Kind::Unary { operand, .. } = tree.kind(ty) else { return None };
    Some(tree.name(if let Kind::Selector { member, .. } = tree.kind(operand) { member } else { operand }).as_str())
}

fn quoted(text: &str) -> String {
    let escaped =
        |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("\\x{byte:02x}") };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

/// What an example's last group of comments says that it prints, and whether in any order.
fn expected_output(tree: &Tree, body: Node) -> Option<(String, bool)> {
    let comments = tree.comments_in(tree.start(body), tree.end(body));
    let are_joined = |pair: &[aloop_go_syntax::Span]| {
        let between = &tree.source[pair[0].end as usize..pair[1].start as usize];
        between.trim_ascii().is_empty() && between.iter().filter(|&&byte| byte == b'\n').count() <= 1
    };
    let first = comments.windows(2).rposition(|pair| !are_joined(pair)).map_or(0, |at| at + 1);
    let text = |span: &aloop_go_syntax::Span| {
        let text = String::from_utf8_lossy(tree.slice(*span));
        match text.strip_prefix("//") {
            Some(line) => line.strip_prefix(' ').unwrap_or(line).to_owned() + "\n",
            None => text[2..text.len() - 2].to_owned() + "\n",
        }
    };
    let text: String = comments[first..].iter().map(text).collect();
    let mut lines: Vec<_> = text.trim_start().lines().map(str::trim_end).collect();
    lines.dedup_by(|one, other| one.is_empty() && other.is_empty());
    let text = lines.join("\n");
    let (heading, output) = text.split_once(':')?;
    let is_unordered = heading.eq_ignore_ascii_case("unordered output");
    (is_unordered || heading.eq_ignore_ascii_case("output"))
        .then(|| (output.trim_start().to_owned() + "\n", is_unordered))
}
