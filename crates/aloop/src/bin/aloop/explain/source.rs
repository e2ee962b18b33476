//! The first column: the function as its author gave it.

use std::collections::{BTreeSet, HashMap};
use std::io;

use aloop_ir::{Function, Place};

use super::offsets;

/// The file name for the places of IR text that states none. No file has it.
pub const ITSELF: &str = "";

pub struct Source {
    pub lines: Vec<String>,
    /// The index in `lines` for the offset of a position.
    pub line_of: HashMap<u32, usize>,
}

impl Source {
    /// Other files that the text's places name are not opened: they show as `file:line`.
    pub fn of_ir(text: &[u8], places: &[Place], func: &Function) -> Self {
        let place = |offset: u32| places.get(offset as usize - 1).map(|place| (&*place.file, place.line as usize));
        let used: Vec<_> = offsets(func).filter_map(place).collect::<BTreeSet<_>>().into_iter().collect();
        let shown: Vec<_> = match used[..] {
            // The lines just outside the instructions are the function's header and its brace.
            [(ITSELF, first), ..] => (first - 1..=used[used.len() - 1].1 + 1).map(|line| (ITSELF, line)).collect(),
            _ => used,
        };
        let text = String::from_utf8_lossy(text);
        let own: Vec<_> = text.lines().collect();
        let show = |&(file, line): &(&str, usize)| match file {
            ITSELF => own.get(line.wrapping_sub(1)).copied().unwrap_or_default().to_owned(),
            _ => format!("{file}:{line}"),
        };
        let index = |offset| Some((offset, shown.binary_search(&place(offset)?).ok()?));
        Self { lines: shown.iter().map(show).collect(), line_of: offsets(func).filter_map(index).collect() }
    }

    /// The runtime's files are not on the disk, so their lines show as `file:line`.
    pub fn of_go(places: &[Place], func: &Function) -> Self {
        let place = |offset: u32| &places[offset as usize - 1];
        let Some(file) = offsets(func).next().map(|first| &place(first).file) else {
            return Self { lines: Vec::new(), line_of: HashMap::new() };
        };
        let own = || offsets(func).filter(|&it| place(it).file == *file).map(|it| (it, place(it).line.max(1) as usize));
        let (first, last) = own().fold((usize::MAX, 0), |(first, last), (_, line)| (first.min(line), last.max(line)));
        let text = std::fs::read(&**file).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let all: Vec<_> = text.lines().collect();
        // It is shown from its keyword to its brace, if they are where gofmt puts them.
        let find = |from: usize, start: &str, step: isize| {
            let numbers = std::iter::successors(Some(from), |it| it.checked_add_signed(step));
            numbers
                .map_while(|it| Some((it, all.get(it.checked_sub(1)?)?)))
                .find(|it| it.1.starts_with(start))
                .map_or(from, |it| it.0)
        };
        let first = find(first, "func", -1);
        let last = if first == last { last } else { find(last, "}", 1) };
        let show =
            |line: usize| all.get(line - 1).map_or_else(|| format!("{file}:{line}"), |text| text.replace('\t', "    "));
        Self {
            lines: (first..=last).map(show).collect(),
            line_of: own().map(|(it, line)| (it, line - first)).collect(),
        }
    }

    pub fn of_wasm(input: &[u8], func: &Function) -> Result<Self, String> {
        let binary = aloop_wasm::binary(input).map_err(|error| error.to_string())?;
        let within = offsets(func).min().unwrap_or(0).into();
        let mut excerpt = Excerpt { within, lines: Vec::new(), is_past: false };
        wasmprinter::Config::new().print(&binary, &mut excerpt).map_err(|error| error.to_string())?;
        let starts: Vec<_> = excerpt.lines.iter().map(|&(offset, _)| offset).collect();
        let index = |offset: u32| Some((offset, starts.partition_point(|&it| it <= offset.into()).checked_sub(1)?));
        let lines = excerpt.lines.into_iter().map(|(_, line)| line.strip_prefix("  ").unwrap_or(&line).to_owned());
        Ok(Self { lines: lines.collect(), line_of: offsets(func).filter_map(index).collect() })
    }
}

/// Keeps the lines of the one function that holds an offset, each with its own offset.
struct Excerpt {
    within: u64,
    lines: Vec<(u64, String)>,
    is_past: bool,
}

impl wasmprinter::Print for Excerpt {
    fn write_str(&mut self, text: &str) -> io::Result<()> {
        if let Some((_, line)) = self.lines.last_mut().filter(|_| !self.is_past) {
            line.push_str(text);
        }
        Ok(())
    }

    fn newline(&mut self) -> io::Result<()> {
        let Some((offset, line)) = self.lines.last().filter(|_| !self.is_past) else { return Ok(()) };
        // A field of the module has the least indentation. Fields are not printed in the order of their offsets.
        if line.starts_with("  (") || line == ")" {
            let (first, before) = (self.lines[0].0, self.lines.iter().rev().nth(1).map_or(*offset, |it| it.0));
            self.is_past = self.lines[0].1.starts_with("  (func") && (first..=before).contains(&self.within);
            let last = self.lines.len() - 1;
            self.lines.drain(if self.is_past { last..last + 1 } else { 0..last });
        }
        Ok(())
    }

    fn start_line(&mut self, offset: Option<u64>) {
        let last = self.lines.last().map_or(0, |&(offset, _)| offset);
        if !self.is_past {
            self.lines.push((offset.unwrap_or(last), String::new()));
        }
    }
}
