//! Finds the paragraphs, headings, lists and code in the lines of a doc comment.

pub enum Block<'a, 'b> {
    Paragraph(&'b [&'a str]),
    Heading(&'a str),
    Code(&'b [&'a str]),
    /// `is_set_off` says that an empty line comes before it.
    List {
        lines: &'b [&'a str],
        is_set_off: bool,
    },
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// The lines without the indentation that they share, and without empty ones at either end.
pub fn dedented<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let shared =
        |one: &'a str, other: &'a str| &one[..one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count()];
    let margin =
        lines.iter().filter(|line| !line.is_empty()).map(|&line| indent_of(line)).reduce(shared).map_or(0, str::len);
    let cut = lines.iter().map(|line| if line.trim().is_empty() { "" } else { &line[margin..] });
    let mut lines: Vec<&str> = cut.skip_while(|line| line.is_empty()).collect();
    while lines.pop_if(|line| line.is_empty()).is_some() {}
    lines
}

/// The number of a list item, empty for a bullet, and the text after the marker.
pub fn list_marker(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (number, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    let text =
        if number.is_empty() { rest.strip_prefix(['•', '*', '+', '-']) } else { rest.strip_prefix(['.', ')']) }?;
    is_indented(text).then_some((number, text))
}

fn is_item(line: &str) -> bool {
    list_marker(line).is_some()
}

pub fn split<'a, 'b>(lines: &'b [&'a str]) -> Vec<Block<'a, 'b>> {
    let mut blocks = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        if lines[start].is_empty() {
            start += 1;
            continue;
        }
        let flush = lines[start..].iter().take_while(|line| !line.is_empty() && !is_indented(line)).count();
        let strays = stray_lines(&lines[start..start + flush], lines.get(start + flush));
        if flush > strays {
            let end = start + flush - strays;
            let title = (end == start + 1).then(|| heading(lines, start)).flatten();
            blocks.push(title.map_or(Block::Paragraph(&lines[start..end]), Block::Heading));
            start = end;
        }
        if flush == 0 || strays > 0 {
            let (is_set_off, block) =
                (start > 0 && lines[start - 1].is_empty(), indented_block(&lines[start..], strays));
            blocks.push(if is_item(block[0]) { Block::List { lines: block, is_set_off } } else { Block::Code(block) });
            start += block.len();
        }
    }
    blocks
}

/// How many last lines of a paragraph belong to the indented text below, though their author did not indent them.
fn stray_lines(paragraph: &[&str], next: Option<&&str>) -> usize {
    if next.is_none_or(|next| next.is_empty() || is_item(next)) {
        return 0;
    }
    let items = paragraph.iter().rev().take_while(|line| is_item(line)).count();
    items.max(paragraph.last().is_some_and(|last| last.ends_with(['{', '\\'])).into())
}

fn indented_block<'a, 'b>(lines: &'b [&'a str], strays: usize) -> &'b [&'a str] {
    let mut end = strays;
    if strays > 0 && is_item(lines[0]) {
        end += lines[end..].iter().take_while(|line| is_indented(line) || is_item(line)).count();
    }
    end += lines[end..].iter().take_while(|line| line.is_empty() || is_indented(line)).count();
    end -= lines[..end].iter().rev().take_while(|line| line.is_empty()).count();
    &lines[..end + usize::from(lines.get(end).is_some_and(|line| line.starts_with('}')))]
}

/// The title, if the lone line is a heading: one marked with `#`, or one that reads like a title between paragraphs.
fn heading<'a>(lines: &[&'a str], index: usize) -> Option<&'a str> {
    let line = lines[index].trim();
    if let Some(title) = line.strip_prefix('#') {
        return is_indented(title).then(|| title.trim());
    }
    let is_between_paragraphs = index > 0 && matches!(lines[index - 1..], ["", _, "", next, ..] if !is_indented(next));
    let is_possessive = |after: &str| after == "s" || after.starts_with("s ");
    let reads_like_title = || {
        line.starts_with(char::is_uppercase)
            && line.ends_with(char::is_alphanumeric)
            && !line.contains(|char| "!\"#%&*+/:;<=>?@[\\]^_{}~§°".contains(char))
            && !line.contains(". ")
            && line.match_indices('\'').all(|(at, _)| is_possessive(&line[at + 1..]))
    };
    (is_between_paragraphs && reads_like_title()).then_some(line)
}
