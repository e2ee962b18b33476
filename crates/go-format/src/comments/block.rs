//! Takes the old indentation off the lines of a `/* */` comment, and keeps what is the comment's own.

use std::borrow::Cow;

fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte <= b' ')
}

/// The white space and stars that both start with.
fn shared_margin<'a>(one: &'a str, other: &str) -> &'a str {
    &one[..one.bytes().zip(other.bytes()).take_while(|&(a, b)| a == b && (a <= b' ' || a == b'*')).count()]
}

/// `leaves_margin` says that the comment was in the first column and is being indented.
pub fn lines(comment: &str, leaves_margin: bool) -> Vec<Cow<'_, str>> {
    let Some((first, rest)) = comment.split_once('\n') else { return vec![comment.into()] };
    // As if it had been indented already, so that formatting again changes nothing.
    let rest: Vec<Cow<str>> =
        rest.split('\n').map(|line| if leaves_margin { format!("   {line}").into() } else { line.into() }).collect();
    let (last, inner) = rest.split_last().expect("a split has a part");
    let mut filled = inner.iter().filter(|line| !is_blank(line));
    let sample = filled.next().unwrap_or(last);
    let shared = filled.fold(shared_margin(sample, sample), |margin, line| shared_margin(margin, line));
    let (margin, closer) = match shared.split_once('*') {
        Some((margin, _)) => (margin.strip_suffix(' ').unwrap_or(margin), " */"),
        None => (without_own_indent(shared, &first[2..]), "*/"),
    };
    let ends_alone = is_blank(&last[..last.len() - 2]);
    let margin = if ends_alone { margin.len() } else { shared_margin(margin, last).len() };
    let cut = |line: &Cow<str>| if is_blank(line) { "".into() } else { line[margin..].to_owned().into() };
    let last = if ends_alone { closer.into() } else { cut(last) };
    [first.into()].into_iter().chain(inner.iter().map(cut)).chain([last]).collect()
}

/// The margin without the part that sets the text in from the `/*`, which `opening` follows.
fn without_own_indent<'a>(margin: &'a str, opening: &str) -> &'a str {
    if is_blank(opening) {
        return ["   ", "  ", " ", "\t"].iter().find_map(|indent| margin.strip_suffix(indent)).unwrap_or(margin);
    }
    let padding = &opening[..opening.bytes().take_while(|&byte| byte <= b' ').count()];
    let opener = if padding.starts_with('\t') { "" } else { "  " };
    margin.strip_suffix(padding).and_then(|rest| rest.strip_suffix(opener)).unwrap_or(margin)
}
