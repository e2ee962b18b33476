//! Shrinks the text of a module by removing and unwrapping its lists.

use std::ops::Range;

use wast::lexer::{Lexer, TokenKind};

struct List {
    range: Range<usize>,
    children: Vec<Range<usize>>,
}

/// In the order of their opening parentheses, so that the largest cuts are tried first.
fn lists(text: &str) -> Vec<List> {
    let (mut lists, mut open) = (Vec::<List>::new(), Vec::new());
    for token in Lexer::new(text).iter(0).map_while(Result::ok) {
        if token.kind == TokenKind::LParen {
            open.push(lists.len());
            lists.push(List { range: token.offset..text.len(), children: Vec::new() });
        } else if token.kind == TokenKind::RParen
            && let Some(index) = open.pop()
        {
            lists[index].range.end = token.offset + 1;
            let range = lists[index].range.clone();
            open.last().into_iter().for_each(|&parent| lists[parent].children.push(range.clone()));
        }
    }
    lists
}

/// Applies every cut that leaves the text `is_interesting`, until none does.
pub fn reduce(mut text: String, mut is_interesting: impl FnMut(&str) -> bool) -> String {
    let mut shrank = true;
    while std::mem::take(&mut shrank) {
        let (mut current, mut index) = (lists(&text), 0);
        while let Some(List { range, children }) = current.get(index) {
            let contents = children.first().zip(children.last()).map(|(first, last)| first.start..last.end);
            let inner = current[index + 1..].iter().take(8).map(|list| list.range.clone());
            let inner = inner.take_while(|inner| inner.end < range.end).chain(children.last().cloned());
            let kept = contents.into_iter().chain(inner).map(|kept| &text[kept]);
            let constants =
                ["(i32.const 0)", "(i64.const 0)", "(f32.const 0)", "(f64.const 0)", "(v128.const i64x2 0 0)"];
            let before = text[..range.start].trim_end_matches([' ', '\n']);
            let smaller = std::iter::once("")
                .chain(constants.into_iter().filter(|constant| !children.is_empty() && constant.len() < range.len()))
                .chain(kept)
                .map(|new| {
                    [if new.is_empty() { before } else { &text[..range.start] }, new, &text[range.end..]].concat()
                })
                .find(|candidate| is_interesting(candidate));
            match smaller {
                Some(smaller) => (current, text, shrank) = (lists(&smaller), smaller, true),
                None => index += 1,
            }
        }
    }
    text
}

#[test]
fn keeps_only_what_matters() {
    let text =
        "(module (memory 1) (func (result i32) (nop) (i32.add (i32.const 1) (i32.clz (i32.load (i32.const 2))))))";
    let reduced = reduce(text.into(), |text| text.contains("clz") && aloop_wasm::Module::new(text.as_bytes()).is_ok());
    assert_eq!(reduced.trim(), "(func (result i32) (i32.clz (i32.const 0)))");
}
