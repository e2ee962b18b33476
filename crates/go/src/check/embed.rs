//! `//go:embed` directives, and the variables that they belong to.

use std::path::PathBuf;

use aloop_go_syntax::{Kind, Node, Span, Token};

use super::Checker;
use crate::facts::Meaning;
use crate::load::embedded_files;
use crate::object::Object;
use crate::types::{Type, TypeKind};

/// A variable that holds files.
#[derive(Clone, Debug)]
pub struct Embedded {
    pub variable: Object,
    /// In order, and relative to the package's folder.
    pub files: Vec<PathBuf>,
}

impl Checker<'_> {
    pub(super) fn resolve_embeds(&mut self) {
        (0..self.trees.len() as u32).for_each(|file| self.in_file(file, Self::resolve_file_embeds));
    }

    fn resolve_file_embeds(&mut self) {
        let tree = self.tree;
        let patterns = |comment: Span| {
            tree.slice(comment)
                .strip_prefix(b"//go:embed")
                .filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
        };
        let directives: Vec<_> =
            tree.comments.iter().filter_map(|&comment| Some((comment, patterns(comment)?))).collect();
        if directives.is_empty() {
            return;
        }
        // Each variable, with the stretch before it that has nothing but comments.
        let (mut variables, mut previous_end) = (Vec::new(), tree.package.map_or(0, |name| tree.end(name)));
        for &declaration in &tree.declarations {
            if let Kind::Declaration { keyword: Token::Var, specs, open } = tree.kind(declaration) {
                previous_end = open.map_or(previous_end, |open| open.get());
                for &spec in tree.list(specs) {
                    variables.push((previous_end, spec));
                    previous_end = tree.end(spec);
                }
            }
            previous_end = tree.end(declaration);
        }
        let owner = |comment: Span| {
            let next = variables.get(variables.partition_point(|&(_, spec)| tree.start(spec) < comment.start));
            next.filter(|&&(from, _)| from <= comment.start).map(|&(_, spec)| spec)
        };
        for group in directives.chunk_by(|one, other| owner(one.0).is_some() && owner(one.0) == owner(other.0)) {
            let embedded = owner(group[0].0)
                .ok_or("misplaced go:embed directive: it must come before a package-level variable".into());
            let text =
                group.iter().map(|(_, patterns)| String::from_utf8_lossy(patterns)).collect::<Vec<_>>().join(" ");
            match embedded.and_then(|spec| self.embed(spec, &text)) {
                Ok(embedded) => self.out.embedded.push(embedded),
                Err(message) => self.error_at(group[0].0.start, message),
            }
        }
    }

    fn embed(&mut self, spec: Node, patterns: &str) -> Result<Embedded, String> {
        let (store, tree) = (self.store, self.tree);
        let imports_embed = |spec| matches!(tree.kind(spec), Kind::ImportSpec { path, .. } if matches!(tree.text(path), [_, inner @ .., _] if inner == b"embed"));
        if !tree.specs(Token::Import).any(imports_embed) {
            return Err("go:embed is only allowed in a file that imports \"embed\"".into());
        }
        self.require_version(spec, 16, "go:embed");
        let variable = match tree.kind(spec) {
            Kind::ValueSpec { values, .. } if !values.is_empty() => {
                return Err("go:embed cannot apply to a variable with an initializer".into());
            }
            Kind::ValueSpec { names, .. }
                if let [name] = *tree.list(names)
                    && let Meaning::Declares(object) = self.facts().meaning(name) =>
            {
                object
            }
            _ => return Err("go:embed cannot apply to several variables".into()),
        };
        let (ty, files) = (store.type_of(variable), embedded_files(&self.unit.folder, patterns)?);
        let is_text = store.underlying(ty) == Type::STRING
            || matches!(store.under(ty), TypeKind::Slice(byte) if store.underlying(*byte) == Type::UINT8);
        let is_file_system = matches!(store.kind(ty), TypeKind::Named { object, .. }
            if self.shared.units.get(store.object(*object).package.index()).is_some_and(|unit| unit.path == "embed"));
        match files.len() {
            2.. if is_text => Err(format!("go:embed matches several files, but {} holds one", self.show(ty))),
            _ if is_text || is_file_system => Ok(Embedded { variable, files }),
            _ => Err(format!("go:embed cannot apply to a variable of type {}", self.show(ty))),
        }
    }
}
