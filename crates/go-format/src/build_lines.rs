//! Gathers a file's build constraints where they take effect, and derives `// +build` lines from `//go:build`.

use aloop_go_syntax::constraint::{self, Constraint};

/// `numbers` are the lines with a constraint, in order.
pub fn gathered(file: Vec<u8>, numbers: &[u32]) -> Vec<u8> {
    let Some(&first) = numbers.first() else { return file };
    let lines: Vec<&[u8]> = file.split_inclusive(|&byte| byte == b'\n').collect();
    let found = numbers.iter().map(|&number| lines[number as usize].trim_ascii());
    let (new, old): (Vec<&[u8]>, Vec<&[u8]>) = found.partition(|line| constraint::go_build(line).is_some());
    let stated = match new[..] {
        [] => old
            .iter()
            .map(|line| Constraint::parse_plus_build(constraint::plus_build(line)?))
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.len() <= constraint::MAX_TERMS)
            .and_then(|all| all.into_iter().reduce(Constraint::and)),
        [only] => constraint::go_build(only).and_then(Constraint::parse),
        _ => None,
    };
    // A constraint must come before the last empty line of the comments that open the file.
    let header = lines.iter().take_while(|line| **line == b"\n" || line.starts_with(b"//")).count();
    let latest = lines[..header].iter().rposition(|line| *line == b"\n").map_or(0, |empty| empty + 1);
    let first_new = numbers.iter().find(|&&number| constraint::go_build(lines[number as usize]).is_some());
    let place = [*first_new.unwrap_or(&first), first]
        .into_iter()
        .map(|it| it as usize)
        .find(|&it| it < latest)
        .unwrap_or(latest);

    let mut out = Vec::with_capacity(file.len());
    let mut follows_removed = false;
    for (number, line) in lines.iter().enumerate() {
        if number == place {
            match &stated {
                Some(stated) if old.is_empty() => out.extend(format!("//go:build {stated}\n").bytes()),
                Some(stated) => out.extend(format!("//go:build {stated}\n{}", plus_build_lines(stated)).bytes()),
                None => new.iter().chain(&old).for_each(|line| out.extend(line.iter().chain(b"\n"))),
            }
            out.push(b'\n');
        }
        let is_removed = numbers.binary_search(&(number as u32)).is_ok();
        let is_doubled =
            (follows_removed || number == place) && *line == b"\n" && (out.is_empty() || out.ends_with(b"\n\n"));
        if !is_removed && !is_doubled {
            out.extend_from_slice(line);
        }
        follows_removed = is_removed;
    }
    out.truncate(out.len() - usize::from(out.ends_with(b"\n\n")));
    out
}

/// A constraint, negated if the flag is set.
type Signed<'a> = (&'a Constraint, bool);

/// The operands of a conjunction, or else of a disjunction, with negations moved inwards.
fn operands((constraint, negated): Signed, conjunction: bool) -> Vec<Signed> {
    match constraint {
        Constraint::Not(inner) => operands((inner, !negated), conjunction),
        Constraint::And(left, right) | Constraint::Or(left, right)
            if (matches!(constraint, Constraint::And(..)) != negated) == conjunction =>
        {
            [operands((left, negated), conjunction), operands((right, negated), conjunction)].concat()
        }
        _ => vec![(constraint, negated)],
    }
}

/// All lines must hold, any option of a line, and all tags of an option.
fn plus_build_lines(constraint: &Constraint) -> String {
    let tag = |(term, negated): Signed| match term {
        Constraint::Tag(tag) => Some(format!("{}{tag}", if negated { "!" } else { "" })),
        _ => None,
    };
    let option = |option| Some(operands(option, true).into_iter().map(tag).collect::<Option<Vec<_>>>()?.join(","));
    let line = |line| Some(operands(line, false).into_iter().map(option).collect::<Option<Vec<_>>>()?.join(" "));
    let lines = match operands((constraint, false), true).into_iter().map(line).collect::<Option<Vec<_>>>() {
        Some(lines) if lines.iter().any(|line| line.contains(' ')) => lines,
        Some(tags) => vec![tags.join(",")],
        None => vec!["error: expression too complex for // +build lines".into()],
    };
    lines.iter().map(|line| format!("// +build {line}\n")).collect()
}
