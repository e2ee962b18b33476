//! Build constraints: the expressions of `//go:build` and the older `// +build` lines.

use std::fmt;

/// The most operands in one constraint, which also bounds its depth.
pub const MAX_TERMS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint {
    Tag(String),
    Not(Box<Self>),
    And(Box<Self>, Box<Self>),
    Or(Box<Self>, Box<Self>),
}

fn is_tag_char(char: char) -> bool {
    char.is_alphanumeric() || matches!(char, '_' | '.')
}

fn after_word<'a>(text: &'a [u8], word: &str) -> Option<&'a str> {
    let rest = str::from_utf8(text.strip_prefix(word.as_bytes())?).ok()?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
}

/// The expression of a `//go:build` comment.
pub fn go_build(comment: &[u8]) -> Option<&str> {
    after_word(comment, "//go:build")
}

/// The options of a `// +build` comment.
pub fn plus_build(comment: &[u8]) -> Option<&str> {
    after_word(comment.strip_prefix(b"//")?.trim_ascii_start(), "+build")
}

impl Constraint {
    pub fn parse(text: &str) -> Option<Self> {
        let mut reader = Reader { rest: text, budget: MAX_TERMS };
        reader.any().filter(|_| reader.rest.trim().is_empty())
    }

    /// Spaces separate alternatives, and commas conditions.
    pub fn parse_plus_build(text: &str) -> Option<Self> {
        if text.split([' ', '\t', ',']).count() > MAX_TERMS {
            return None;
        }
        let never = || Self::Tag("ignore".into());
        let tag =
            |tag: &str| if !tag.is_empty() && tag.chars().all(is_tag_char) { Self::Tag(tag.into()) } else { never() };
        let term = |term: &str| match term.strip_prefix('!') {
            Some(rest) if rest.is_empty() || rest.starts_with('!') => never(),
            Some(rest) => Self::Not(tag(rest).into()),
            None => tag(term),
        };
        let options = text.split_whitespace().filter_map(|option| option.split(',').map(term).reduce(Self::and));
        Some(options.reduce(|left, right| Self::Or(left.into(), right.into())).unwrap_or_else(never))
    }

    pub fn and(self, other: Self) -> Self {
        Self::And(self.into(), other.into())
    }

    pub fn holds(&self, is_set: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Tag(tag) => is_set(tag),
            Self::Not(inner) => !inner.holds(is_set),
            Self::And(left, right) => left.holds(is_set) && right.holds(is_set),
            Self::Or(left, right) => left.holds(is_set) || right.holds(is_set),
        }
    }

    /// The N of the oldest Go 1.N that the constraint admits, if it sets a bound.
    pub fn oldest_go(&self) -> Option<u32> {
        self.bound(false)
    }

    fn bound(&self, negated: bool) -> Option<u32> {
        match (self, negated) {
            (Self::Tag(tag), false) => tag.strip_prefix("go1.")?.parse().ok(),
            (Self::Tag(_), true) => None,
            (Self::Not(inner), _) => inner.bound(!negated),
            (Self::And(left, right), false) | (Self::Or(left, right), true) => {
                left.bound(negated).max(right.bound(negated))
            }
            (Self::And(left, right) | Self::Or(left, right), _) => left.bound(negated).min(right.bound(negated)),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |inner: &Self| match (self, inner) {
            (Self::Not(_) | Self::Or(..), Self::And(..)) | (Self::Not(_) | Self::And(..), Self::Or(..)) => {
                format!("({inner})")
            }
            _ => inner.to_string(),
        };
        match self {
            Self::Tag(tag) => out.write_str(tag),
            Self::Not(inner) => write!(out, "!{}", operand(inner)),
            Self::And(left, right) => write!(out, "{} && {}", operand(left), operand(right)),
            Self::Or(left, right) => write!(out, "{} || {}", operand(left), operand(right)),
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    budget: usize,
}

impl Reader<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn any(&mut self) -> Option<Constraint> {
        let mut left = self.all()?;
        while self.eat("||") {
            left = Constraint::Or(left.into(), self.all()?.into());
        }
        Some(left)
    }

    fn all(&mut self) -> Option<Constraint> {
        let mut left = self.term()?;
        while self.eat("&&") {
            left = left.and(self.term()?);
        }
        Some(left)
    }

    fn term(&mut self) -> Option<Constraint> {
        self.budget = self.budget.checked_sub(1)?;
        let negated = self.eat("!");
        let atom = if self.eat("(") {
            self.any().filter(|_| self.eat(")"))?
        } else {
            let (tag, rest) = self.rest.split_at(self.rest.find(|char| !is_tag_char(char)).unwrap_or(self.rest.len()));
            self.rest = rest;
            (!tag.is_empty()).then(|| Constraint::Tag(tag.into()))?
        };
        Some(if negated { Constraint::Not(atom.into()) } else { atom })
    }
}
