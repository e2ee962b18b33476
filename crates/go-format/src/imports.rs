//! Sorts imports by moving their text, so that the comments on their lines go with them.

use aloop_go_syntax::{Kind, Node, Span, Token, literal};

use crate::source::Source;

/// The source with each run of imports sorted and without repeats, if that changes it.
pub fn sorted(source: &Source) -> Option<Vec<u8>> {
    let tree = source.tree;
    let mut edits: Vec<(Span, String)> = Vec::new();
    for &declaration in &tree.declarations {
        let Kind::Declaration { keyword: Token::Import, specs, open } = tree.kind(declaration) else { break };
        let (Some(open), specs @ [_, ..]) = (open, tree.list(specs)) else { continue };
        let close = tree.end(declaration) - 1;
        let mut imports: Vec<Import> = Vec::new();
        for (index, &spec) in specs.iter().enumerate() {
            let from = imports.last().map_or(open.get(), |import| import.span.end);
            imports.push(Import::new(source, spec, from, specs.get(index + 1).map_or(close, |&next| tree.start(next))));
        }
        let runs = imports.chunk_by(|above, below| source.first_line(below.spec) <= source.last_line(above.spec) + 1);
        edits.extend(runs.filter_map(|run| sorted_run(source, run)));
        edits.extend(closed_up(source, Span { start: imports[imports.len() - 1].span.end, end: close }));
    }
    edits.first()?;
    let (mut text, mut from) = (String::new(), 0);
    for (span, replacement) in &edits {
        text.extend([&source.text[from..span.start as usize], replacement]);
        from = span.end as usize;
    }
    Some((text + &source.text[from..]).into_bytes())
}

struct Import<'a> {
    spec: Node,
    /// With the comments on its line.
    span: Span,
    path: Vec<u8>,
    name: &'a [u8],
    remark: &'a str,
}

impl<'a> Import<'a> {
    /// The comments between `from` and `to` are not taken by another import.
    fn new(source: &Source<'a>, spec: Node, from: u32, to: u32) -> Self {
        let tree = source.tree;
        let Kind::ImportSpec { name, path } = tree.kind(spec) else { unreachable!("the file has no errors") };
        let Span { start, end } = tree.span(spec);
        let leading =
            tree.comments_in(from, start).iter().find(|comment| source.line(comment.start) == source.line(start));
        let trailing = tree.comments_in(end, to).iter().rfind(|comment| source.line(comment.end) == source.line(end));
        let span = Span { start: leading.map_or(start, |it| it.start), end: trailing.map_or(end, |it| it.end) };
        let remark = source.slice(Span { start: end, end: span.end }).trim_start_matches([' ', '\t', ';', '/', '*']);
        Self {
            spec,
            span,
            path: literal::string_value(tree.text(path)),
            name: name.map_or(&[], |name| tree.text(name)),
            remark,
        }
    }
}

fn sorted_run(source: &Source, run: &[Import]) -> Option<(Span, String)> {
    let mut order: Vec<&Import> = run.iter().collect();
    order.sort_by_key(|import| (&import.path, import.name, import.remark));
    let is_needed = |index: usize| {
        let Import { spec, span, path, name, .. } = order[index];
        *span != source.tree.span(*spec)
            || order.get(index + 1).is_none_or(|next| (&next.path, next.name) != (path, name))
    };
    let kept: Vec<Span> = (0..order.len()).filter(|&index| is_needed(index)).map(|index| order[index].span).collect();
    if kept.iter().eq(run.iter().map(|import| &import.span)) {
        return None;
    }
    let span = Span { start: run[0].span.start, end: run[run.len() - 1].span.end };
    let mut text = kept.iter().map(|&span| source.slice(span)).collect::<Vec<_>>().join("\n\t");
    // What follows on the line, a semicolon or the parenthesis, must not land in a line comment or on a line of its own.
    let after = &source.text[span.end as usize..];
    let separator = after.len() - after.trim_start_matches([' ', '\t', ';']).len();
    if !after[separator..].starts_with('\n') {
        text.push('\n');
    }
    Some((Span { end: span.end + separator as u32, ..span }, text))
}

/// The comments after the last import lose the empty lines around them.
fn closed_up(source: &Source, tail: Span) -> Option<(Span, String)> {
    let comments = source.tree.comments_in(tail.start, tail.end);
    let start = tail.start + source.slice(tail).find('\n')? as u32;
    let text: String = comments.iter().flat_map(|&comment| ["\n\t", source.slice(comment)]).collect();
    let end = if source.slice(*comments.last()?).starts_with("//") { "\n" } else { "" };
    (comments[0].start > start).then_some((Span { start, ..tail }, text + end))
}
