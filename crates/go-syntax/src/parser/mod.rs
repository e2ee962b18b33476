//! A recursive-descent parser. After an error it skips to a token that the construct in hand could end with.

mod declarations;
mod expressions;
mod statements;
mod types;

use std::num::NonZeroU32;

use rustc_hash::FxHashSet;

use crate::scanner::{Lexeme, Scanner};
use crate::tree::NodeData;
use crate::{Kind, List, MAX_DEPTH, MAX_FILE_BYTES, Name, Node, Span, SyntaxError, Token, Tree};

/// How much of a file is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Whole,
    /// Everything, but identifiers are not interned: each is named `_`, and only its text tells them apart.
    Layout,
    /// Everything but the bodies of declared functions, which are left empty.
    Declarations,
    /// The package clause and the imports.
    Imports,
}

pub fn parse(source: Vec<u8>, mode: Mode) -> Tree {
    if source.len() > MAX_FILE_BYTES {
        let errors = vec![SyntaxError { offset: 0, message: "the file is larger than 1 GiB".into(), is_slight: false }];
        return Tree { errors, ..Tree::default() };
    }
    let mut parser = Parser {
        scanner: Scanner::new(&source),
        tree: Tree::default(),
        mode,
        previous_end: 0,
        pending: Vec::new(),
        depth: 0,
        deepest: 0,
        in_header: false,
        in_function: false,
        gave_up: false,
        type_param_lists: FxHashSet::default(),
        guards: Vec::new(),
    };
    if mode != Mode::Imports {
        parser.tree.nodes.reserve(source.len() / 8);
        parser.scanner.check_encoding();
    }
    parser.tree.nodes.push(NodeData { kind: Kind::Bad, span: Span::default() });
    parser.file();
    let parsed_to = parser.start();
    let Parser { mut tree, scanner: Scanner { comments, mut errors, .. }, .. } = parser;
    errors.sort_by_key(|error| error.offset);
    errors.dedup_by(|later, first| {
        let shares_line = !source[first.offset as usize..later.offset as usize].contains(&b'\n');
        first.is_slight &= later.is_slight || !shares_line;
        shares_line
    });
    if let Some(first) = errors.first_mut().filter(|_| source.contains(&b'\r') && !source.contains(&b'\n')) {
        first.message += "\nthe lines of this file end with CR alone: save it with LF or CRLF";
    }
    tree.nodes.shrink_to_fit();
    Tree { source, comments, errors, parsed_to, ..tree }
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    tree: Tree,
    mode: Mode,
    previous_end: u32,
    /// The members of the lists that are still open, innermost last.
    pending: Vec<Node>,
    depth: u32,
    /// The greatest depth in the expression being parsed, which each operator to its right pushes further down.
    deepest: u32,
    /// Whether a brace after a type name starts a block, not a composite literal.
    in_header: bool,
    in_function: bool,
    gave_up: bool,
    /// The brackets found to hold type parameters, so that none is looked into twice.
    type_param_lists: FxHashSet<u32>,
    /// Each `x.(type)` that no switch has claimed.
    guards: Vec<Node>,
}

/// A point that the parser can return to.
struct Checkpoint {
    lexeme: Lexeme,
    previous_end: u32,
    lengths: [usize; 5],
}

impl Parser<'_> {
    fn token(&self) -> Token {
        self.scanner.current.token
    }

    fn at(&self, token: Token) -> bool {
        self.token() == token
    }

    fn start(&self) -> u32 {
        self.scanner.current.span.start
    }

    fn bump(&mut self) {
        self.previous_end = self.scanner.current.span.end;
        self.scanner.advance();
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.at(token);
        if found {
            self.bump();
        }
        found
    }

    fn expect(&mut self, token: Token) {
        if !self.eat(token) {
            self.unexpected(&format!(", expected {token}"));
            self.bump();
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        let Self { scanner, tree, guards, .. } = self;
        let lengths = [scanner.comments.len(), scanner.errors.len(), tree.nodes.len(), tree.lists.len(), guards.len()];
        Checkpoint { lexeme: scanner.current, previous_end: self.previous_end, lengths }
    }

    fn rewind(&mut self, Checkpoint { lexeme, previous_end, lengths }: Checkpoint) {
        if self.gave_up {
            return;
        }
        (self.scanner.current, self.previous_end) = (lexeme, previous_end);
        self.scanner.comments.truncate(lengths[0]);
        self.scanner.errors.truncate(lengths[1]);
        self.tree.nodes.truncate(lengths[2]);
        self.tree.lists.truncate(lengths[3]);
        self.guards.truncate(lengths[4]);
    }

    /// Adds a node that ends with the last token.
    #[inline]
    fn node(&mut self, start: u32, kind: Kind) -> Node {
        let index = NonZeroU32::new(self.tree.nodes.len() as u32).expect("the first node is a placeholder");
        self.tree.nodes.push(NodeData { kind, span: Span { start, end: self.previous_end.max(start) } });
        Node(index)
    }

    fn bad(&mut self) -> Node {
        self.node(self.start(), Kind::Bad)
    }

    /// Makes a list of the nodes that became pending after `mark`.
    fn finish_list(&mut self, mark: usize) -> List {
        let Some(len) = NonZeroU32::new((self.pending.len() - mark) as u32) else { return List::EMPTY };
        self.tree.lists.push(Node(len));
        let list = List(self.tree.lists.len() as u32);
        self.tree.lists.extend(self.pending.drain(mark..));
        list
    }

    fn list_of(&mut self, nodes: &[Node]) -> List {
        self.pending.extend_from_slice(nodes);
        self.finish_list(self.pending.len() - nodes.len())
    }

    /// Parses items up to and including `close`. The last separator is optional.
    fn separated(&mut self, separator: Token, close: Token, place: &str, mut item: impl FnMut(&mut Self)) {
        while !self.at(close) && !self.at(Token::End) {
            item(self);
            if !self.eat(separator) && !self.at(close) {
                let missing = if separator == Token::Comma { "comma" } else { "semicolon or newline" };
                self.unexpected(&format!(" in {place}; possibly missing {missing} or {close}"));
                self.skip_to(&[Token::RParen, Token::RBracket, Token::RBrace]);
                if !self.at(close) {
                    return;
                }
            }
        }
        self.expect(close);
    }

    /// Like [`Self::separated`], for items that are nodes.
    fn list(
        &mut self,
        separator: Token,
        close: Token,
        place: &str,
        mut item: impl FnMut(&mut Self) -> Option<Node>,
    ) -> List {
        let mark = self.pending.len();
        self.separated(separator, close, place, |parser| {
            let node = item(parser);
            parser.pending.extend(node);
        });
        self.finish_list(mark)
    }

    fn ident(&mut self) -> Node {
        let Span { start, end } = self.scanner.current.span;
        if !self.at(Token::Ident) {
            self.unexpected(", expected name");
            self.bump();
            return self.node(start, Kind::Bad);
        }
        let text = &self.scanner.source[start as usize..end as usize];
        let name = if self.mode == Mode::Layout { Name::BLANK } else { Name::from_utf8(text) };
        self.bump();
        self.node(start, Kind::Ident(name))
    }

    fn ident_list(&mut self, first: Node) -> List {
        let mark = self.pending.len();
        self.pending.push(first);
        while self.eat(Token::Comma) {
            let name = self.ident();
            self.pending.push(name);
        }
        self.finish_list(mark)
    }

    fn literal(&mut self) -> Node {
        let (start, token) = (self.start(), self.token());
        self.bump();
        self.node(start, Kind::Literal(token))
    }

    /// Parses one level further down the tree.
    #[inline]
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Node) -> Node {
        self.depth += 1;
        let outer = std::mem::replace(&mut self.deepest, self.depth - 1);
        self.deepen();
        let node = if self.gave_up { self.bad() } else { parse(self) };
        self.deepest = self.deepest.max(outer);
        self.depth -= 1;
        node
    }

    /// Notes that what was parsed at this level gets a parent.
    #[inline]
    fn deepen(&mut self) {
        self.deepest += 1;
        if self.deepest > MAX_DEPTH && !self.gave_up {
            self.error(self.start(), &format!("nesting is deeper than the limit of {MAX_DEPTH}"));
            self.gave_up = true;
            let end = self.scanner.source.len() as u32;
            self.scanner.current = Lexeme { token: Token::End, op: Token::End, span: Span { start: end, end } };
        }
    }

    /// Parses within brackets, where a composite literal is never ambiguous.
    #[inline]
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.in_header, false);
        let result = parse(self);
        self.in_header = outer;
        result
    }

    #[cold]
    fn error(&mut self, offset: u32, message: &str) {
        // An early end is nearly always the result of an earlier error.
        if !self.at(Token::End) || self.scanner.errors.is_empty() {
            self.scanner.error(offset as usize, format!("syntax error: {message}"));
        }
    }

    #[cold]
    fn slight_error(&mut self, offset: u32, message: &str) {
        let known = self.scanner.errors.len();
        self.error(offset, message);
        self.scanner.errors[known..].iter_mut().for_each(|error| error.is_slight = true);
    }

    #[cold]
    fn unexpected(&mut self, detail: &str) {
        let Lexeme { token, span, .. } = self.scanner.current;
        let text = &self.scanner.source[span.start as usize..span.end as usize];
        let text = String::from_utf8_lossy(&text[..text.len().min(60)]);
        let text = text.lines().next().unwrap_or_default();
        let mut offset = span.start;
        let found = match token {
            Token::Semicolon if text.is_empty() && span.start as usize == self.scanner.source.len() => "EOF".into(),
            Token::Semicolon if text.is_empty() => {
                offset -= u32::from(self.scanner.source[..offset as usize].ends_with(b"\r"));
                "newline".into()
            }
            Token::End => {
                // The end belongs to the last line that has text.
                offset = self.scanner.source.trim_ascii_end().len() as u32;
                "EOF".into()
            }
            Token::Ident => format!("name {text}"),
            _ if token.is_literal() => format!("literal {text}"),
            _ if token.is_keyword() => format!("keyword {text}"),
            _ => text.to_owned(),
        };
        self.error(offset, &format!("unexpected {found}{detail}"));
    }

    /// Skips to one of the tokens, or within a function to a keyword that starts a statement.
    #[cold]
    fn skip_to(&mut self, wanted: &[Token]) {
        use Token::*;
        const STARTS: &[Token] =
            &[Break, Const, Continue, Defer, Fallthrough, For, Go, Goto, If, Return, Select, Switch, Type, Var];
        while !(self.at(End) || wanted.contains(&self.token()) || self.in_function && STARTS.contains(&self.token())) {
            self.bump();
        }
    }
}
