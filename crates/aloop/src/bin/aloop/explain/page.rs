//! Writes the page's HTML.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use aloop::Cpu;
use aloop_ir::{Callee, Function, Handle, Value};
use aloop_opt::Stage;
use html_escape::encode_text;

use super::assembly::Instruction;
use super::graph::Graph;
use super::own_offset;
use super::source::Source;

/// A graph of more blocks starts folded.
const MAX_OPEN_BLOCKS: usize = 16;

pub const SCRIPT: &str = include_str!("page.js");

/// All that comes before the columns.
pub fn write_head(out: &mut Formatter<'_>, name: &str) -> fmt::Result {
    write!(out, include_str!("head.html"), name = encode_text(name), style = include_str!("page.css"))
}

pub struct Page<'a> {
    pub source: &'a Source,
    pub stages: &'a [Stage],
    pub assembly: &'a [Instruction],
    pub cpu: Cpu,
    /// For each symbol.
    pub names: &'a [String],
}

impl Display for Page<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_head(out, &self.stages[0].func.name)?;
        writeln!(out, r#"<section><h2>source</h2><div class="scroll">"#)?;
        for (index, line) in self.source.lines.iter().enumerate() {
            writeln!(out, r#"<div class="line source" data-source="{index}">{}</div>"#, encode_text(line))?;
        }
        writeln!(out, "</div></section>")?;
        let texts: Vec<_> = self.stages.iter().map(|stage| lines(&stage.func)).collect();
        for (index, stage) in self.stages.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| &texts[index][..]);
            match before == Some(&texts[index]) {
                true => writeln!(out, r#"<section class="idle" title="No change"><h2>{}</h2></section>"#, stage.pass)?,
                false => self.write_stage(out, stage, &texts[index], before.unwrap_or(&texts[index]))?,
            }
        }
        self.write_assembly(out)?;
        writeln!(out, "</main><script>{SCRIPT}</script></body></html>")
    }
}

impl Page<'_> {
    fn write_stage(&self, out: &mut Formatter<'_>, stage: &Stage, lines: &[String], before: &[String]) -> fmt::Result {
        let Stage { pass, func } = stage;
        let (old, new): (HashSet<_>, HashSet<_>) = (before.iter().collect(), lines.iter().collect());
        let still_defined: HashSet<_> = lines.iter().filter_map(|line| words(line).next()).collect();
        let is_gone = |line: &&String| words(line).next().is_some_and(|name| !still_defined.contains(name));
        let removed: Vec<_> = before.iter().filter(is_gone).collect();
        write!(out, "<section><h2>{pass}")?;
        if lines != before {
            write!(out, " <small>{} new or changed, {} removed</small>", new.difference(&old).count(), removed.len())?;
        }
        let blocks = 1 + lines.iter().filter(|line| line.starts_with('b')).count();
        let open = if blocks <= MAX_OPEN_BLOCKS { " open" } else { "" };
        writeln!(out, r#"</h2><div class="scroll">"#)?;
        for line in lines {
            let value = words(line).next().and_then(|word| word.strip_prefix('v')?.parse().ok()).map(Value);
            self.open_line(out, if old.contains(line) { "" } else { " changed" }, func, value)?;
            write_code(out, line)?;
            let callee = value.filter(|&it| func[it].op.is_call()).map(|it| func.call_site(it).callee);
            if let Some(Callee::Direct(symbol)) = callee {
                write!(out, "  <small>{}</small>", encode_text(&self.names[symbol.index()]))?;
            }
            writeln!(out, "</div>")?;
        }
        for line in removed {
            write!(out, r#"<div class="line removed">"#)?;
            write_code(out, line)?;
            writeln!(out, "</div>")?;
        }
        writeln!(out, "<details{open}><summary>control flow</summary>{}</details></div></section>", Graph(func))
    }

    fn write_assembly(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, r#"<section><h2>assembly <small>{}</small></h2><div class="scroll">"#, self.cpu.name())?;
        for Instruction { offset, is_labelled, text, origin } in self.assembly {
            if *is_labelled {
                writeln!(out, r#"<div class="line">.L{offset:x}:</div>"#)?;
            }
            self.open_line(out, "", &self.stages[self.stages.len() - 1].func, *origin)?;
            writeln!(out, "<small>{offset:5x}</small>  {}</div>", encode_text(text))?;
        }
        writeln!(out, "</div></section>")
    }

    fn open_line(&self, out: &mut Formatter<'_>, class: &str, func: &Function, value: Option<Value>) -> fmt::Result {
        write!(out, r#"<div class="line{class}""#)?;
        if let Some(value) = value {
            write!(out, r#" data-value="{value}""#)?;
        }
        if let Some(line) = value.and_then(|value| self.source.line_of.get(&own_offset(func, value))) {
            write!(out, r#" data-source="{line}""#)?;
        }
        write!(out, ">")
    }
}

/// The function's text with the numbers that values keep through every pass, and without positions.
fn lines(func: &Function) -> Vec<String> {
    let is_position = |tail: &str| tail.bytes().all(|byte| byte.is_ascii_digit() || byte == b'/');
    let trim = |line: &str| line.rsplit_once(" @").filter(|it| is_position(it.1)).map_or(line, |it| it.0).to_owned();
    format!("{func:#}").lines().map(trim).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(is_separator).filter(|word| !word.is_empty())
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric() && character != '_'
}

/// Makes each name of a value or a block something to click on. Text in quotes has none.
fn write_code(out: &mut Formatter<'_>, line: &str) -> fmt::Result {
    let (quoted, code) = line.split_at(line.rfind('"').map_or(0, |end| end + 1));
    write!(out, "{}", encode_text(quoted))?;
    for piece in code.split_inclusive(is_separator) {
        let (word, rest) = piece.split_at(piece.trim_end_matches(is_separator).len());
        match word.strip_prefix(['v', 'b']).is_some_and(|number| number.parse::<u32>().is_ok()) {
            true => write!(out, r#"<a class="name" data-name="{word}">{word}</a>{}"#, encode_text(rest))?,
            false => write!(out, "{}", encode_text(piece))?,
        }
    }
    Ok(())
}
