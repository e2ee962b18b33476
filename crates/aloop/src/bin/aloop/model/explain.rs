//! `aloop explain` for a model: one page that shows it after each step of compiling.

use std::collections::HashSet;
use std::fmt::{self, Formatter};
use std::path::Path;

use aloop::{Options, Target};
use aloop_graph::Stage;
use html_escape::{encode_double_quoted_attribute, encode_text};

use super::{Choice, Source, write};
use crate::explain::{SCRIPT, write_head};
use crate::failure::{Failure, shown};

/// A longer line is cut. Only the elements of constants make one.
const MAX_COLUMNS: usize = 400;

pub fn execute(
    source: &Source,
    choice: &Choice,
    output: &Path,
    target: Target,
    options: &Options,
) -> Result<(), Failure> {
    let stages = choice.open(source, &[])?.stages(target, options).map_err(|error| source.failure(error))?;
    let name = shown(source.path.file_name().map_or(source.path, Path::new));
    write(output, 0o666, fmt::from_fn(|out| write_page(out, &name, &stages)).to_string().as_bytes())
}

fn write_page(out: &mut Formatter<'_>, name: &str, stages: &[Stage]) -> fmt::Result {
    write_head(out, name)?;
    for (index, Stage { name, language, text }) in stages.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &stages[index]).filter(|it| it.language == *language);
        if before.is_some_and(|it| it.text == *text) {
            writeln!(out, r#"<section class="idle" title="No change"><h2>{name}</h2></section>"#)?;
            continue;
        }
        let old: Option<HashSet<&str>> = before.map(|it| it.text.lines().collect());
        writeln!(out, r#"<section><h2>{name} <small>{language}</small></h2><div class="scroll">"#)?;
        for line in text.lines() {
            let is_new = old.as_ref().is_some_and(|old| !old.contains(line));
            write!(out, r#"<div class="line{}">"#, if is_new { " changed" } else { "" })?;
            let end = line.char_indices().nth(MAX_COLUMNS).map_or(line.len(), |it| it.0);
            write_line(out, &line[..end])?;
            writeln!(out, "{}</div>", if end < line.len() { " …" } else { "" })?;
        }
        writeln!(out, "</div></section>")?;
    }
    writeln!(out, "</main><script>{SCRIPT}</script></body></html>")
}

/// Makes each name of a value, a tensor, a scalar or a kernel something to click on.
fn write_line(out: &mut Formatter<'_>, line: &str) -> fmt::Result {
    let is_separator = |it: char| !it.is_ascii_alphanumeric() && !"%_".contains(it);
    for piece in line.split_inclusive(is_separator) {
        let (word, rest) = piece.split_at(piece.trim_end_matches(is_separator).len());
        let number = ["%", "t", "s", "kernel"].iter().find_map(|stem| word.strip_prefix(stem)?.parse::<u32>().ok());
        match number {
            Some(_) => {
                write!(out, r#"<a class="name" data-name="{}">{word}</a>"#, encode_double_quoted_attribute(word))?
            }
            None => write!(out, "{word}")?,
        }
        write!(out, "{}", encode_text(rest))?;
    }
    Ok(())
}
