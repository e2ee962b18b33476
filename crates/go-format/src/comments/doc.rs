//! Writes doc comments in the canonical form of <https://go.dev/doc/comment>.

use super::doc_blocks::{self, Block, dedented, list_marker};

/// The comments that replace a group, unless it is not of a kind that is rewritten.
pub fn tidied<'a>(group: impl ExactSizeIterator<Item = &'a str> + Clone) -> Option<Vec<String>> {
    if let (1, Some(text)) = (group.len(), group.clone().next()?.strip_prefix("/*")) {
        let is_starred = text.lines().skip(1).all(|line| line.trim_start_matches([' ', '\t']).starts_with('*'));
        let lines: Vec<&str> = text[..text.len() - 2].split('\n').collect();
        return (!is_starred).then(|| vec![format!("/*\n{}*/", canonical(&lines))]);
    }
    let bodies: Vec<&str> = group.map(|comment| comment.strip_prefix("//")).collect::<Option<_>>()?;
    let (directives, prose): (Vec<&str>, Vec<&str>) = bodies.iter().partition(|body| is_directive(body));
    let prose: Vec<&str> = prose.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    if prose.is_empty() {
        return None;
    }
    let marked = |line: &str| [if line.is_empty() || line.starts_with('\t') { "//" } else { "// " }, line].concat();
    let mut comments: Vec<String> = canonical(&prose).split_terminator('\n').map(marked).collect();
    comments.extend(directives.first().map(|_| "//".into()));
    comments.extend(directives.iter().map(|directive| ["//", directive].concat()));
    Some(comments)
}

fn is_directive(body: &str) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let (tool, rest) = body.as_bytes().split_at(body.bytes().take_while(is_plain).count());
    match rest {
        [b':', next, ..] => !tool.is_empty() && is_plain(next),
        [b' ', ..] => matches!(tool, b"line" | b"extern" | b"export"),
        _ => false,
    }
}

#[derive(Default)]
struct Doc<'a> {
    text: String,
    /// The text and address of each link definition.
    links: Vec<(&'a str, &'a str)>,
    /// Whatever the prose has in brackets.
    mentions: Vec<String>,
}

fn canonical(lines: &[&str]) -> String {
    let lines = dedented(lines);
    let mut doc = Doc::default();
    for block in doc_blocks::split(&lines) {
        match block {
            Block::Heading(title) => {
                doc.separate();
                doc.text.extend(["# ", title, "\n"]);
            }
            Block::Paragraph(lines) if doc.takes_links(lines) => {}
            Block::Paragraph(lines) => {
                doc.separate();
                doc.prose(lines, "");
            }
            Block::Code(lines) => {
                doc.separate();
                for line in dedented(lines) {
                    doc.text.extend([if line.is_empty() { "" } else { "\t" }, line, "\n"]);
                }
            }
            Block::List { lines, is_set_off } => doc.list(lines, is_set_off),
        }
    }
    doc.finish()
}

impl<'a> Doc<'a> {
    fn separate(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    /// Sets the lines aside if they all define links.
    fn takes_links(&mut self, lines: &[&'a str]) -> bool {
        let links: Option<Vec<_>> = lines.iter().map(|line| link_definition(line)).collect();
        links.map(|links| self.links.extend(links)).is_some()
    }

    fn prose(&mut self, lines: &[&str], hanging_indent: &str) {
        for (index, line) in lines.iter().enumerate() {
            self.text.push_str(if index > 0 { hanging_indent } else { "" });
            push_with_curly_quotes(&mut self.text, line);
            self.text.push('\n');
        }
        if lines.iter().any(|line| line.contains('[')) {
            let text = lines.join(" ").replace('\t', " ");
            self.mentions.extend(text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0.to_owned())));
        }
    }

    fn list(&mut self, lines: &[&'a str], is_set_off: bool) {
        const HANGING: &str = "    ";
        let is_numbered = list_marker(lines[0]).is_some_and(|(number, _)| !number.is_empty());
        let mut items: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in lines {
            match list_marker(line).filter(|(number, _)| number.is_empty() != is_numbered) {
                Some((number, rest)) => items.push((number, vec![rest.trim()])),
                None => items.last_mut().expect("a list starts with a marker").1.push(line.trim()),
            }
        }
        let mut paragraphs_of = |lines: &[&'a str]| -> Vec<Vec<&str>> {
            lines.split(|line| line.is_empty()).filter(|lines| !self.takes_links(lines)).map(<[_]>::to_vec).collect()
        };
        let items: Vec<_> = items.iter().map(|(number, lines)| (*number, paragraphs_of(lines))).collect();
        let is_loose = lines.contains(&"") || items.iter().any(|(_, paragraphs)| paragraphs.len() != 1);
        for (index, (number, paragraphs)) in items.iter().enumerate() {
            if is_loose || index == 0 && is_set_off {
                self.separate();
            }
            self.text.extend([" ", number, if is_numbered { ". " } else { " - " }]);
            for (index, paragraph) in paragraphs.iter().enumerate() {
                if index > 0 {
                    self.text.extend(["\n", HANGING]);
                }
                self.prose(paragraph, HANGING);
            }
        }
    }

    /// Adds the link definitions, the used ones first.
    fn finish(mut self) -> String {
        let mut mentioned: rustc_hash::FxHashSet<&str> = self.mentions.iter().map(String::as_str).collect();
        let (used, unused): (Vec<_>, Vec<_>) = self.links.iter().partition(|(text, _)| mentioned.remove(text));
        for links in [used, unused].iter().filter(|links| !links.is_empty()) {
            self.text.push('\n');
            links.iter().for_each(|&&(text, address)| self.text.extend(["[", text, "]: ", address, "\n"]));
        }
        self.text
    }
}

fn link_definition(line: &str) -> Option<(&str, &str)> {
    let (text, rest) = line.strip_prefix('[')?.split_once("]:")?;
    let address = rest.strip_prefix([' ', '\t'])?.trim();
    is_address(address).then_some((text, address))
}

fn is_address(text: &str) -> bool {
    matches!(text.split_once("://"), Some(("file" | "ftp" | "gopher" | "http" | "https" | "mailto" | "nntp", _)))
}

/// Two backquotes open a quotation and two apostrophes close one. More backquotes are taken for Markdown.
fn push_with_curly_quotes(out: &mut String, mut rest: &str) {
    while let Some(at) = memchr::memchr2(b'`', b'\'', rest.as_bytes()) {
        let quote = rest.as_bytes()[at];
        let run = rest[at..].bytes().take_while(|&byte| byte == quote).count();
        let (written, taken) = match (quote, run) {
            (b'`', 2) => ("“", 2),
            (b'\'', 2..) => ("”", 2),
            _ => (&rest[at..at + run], run),
        };
        out.extend([&rest[..at], written]);
        rest = &rest[at + taken..];
    }
    out.push_str(rest);
}
