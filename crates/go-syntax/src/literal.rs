//! The spelling of numbers, runes and strings: what is valid, and what it means.

use crate::Token;

/// A number literal taken apart. The digits may still hold underscores.
pub struct Number<'a> {
    pub radix: u32,
    pub whole: &'a [u8],
    pub fraction: &'a [u8],
    /// With its sign. It is a power of 2 in a hexadecimal literal, and otherwise of 10.
    pub exponent: &'a [u8],
    pub token: Token,
    /// The number of bytes that the literal takes.
    pub len: usize,
    pub error: Option<String>,
}

/// Reads the number that `text` starts with.
pub fn number(text: &[u8]) -> Number<'_> {
    let lower = |at: usize| text.get(at).map_or(0, u8::to_ascii_lowercase);
    let (mut radix, name, prefix) = match (lower(0), lower(1)) {
        (b'0', b'x') => (16, "hexadecimal", 2),
        (b'0', b'o') => (8, "octal", 2),
        (b'0', b'b') => (2, "binary", 2),
        _ => (10, "octal", 0),
    };
    let digits = |from: usize, hex: bool| {
        let is_part = |byte: &&u8| **byte == b'_' || byte.is_ascii_digit() || hex && byte.is_ascii_hexdigit();
        &text[from..from + text[from..].iter().take_while(is_part).count()]
    };
    let whole = digits(prefix, radix == 16);
    let mut len = prefix + whole.len();
    let has_point = lower(len) == b'.';
    let fraction = if has_point { digits(len + 1, radix == 16) } else { &[] };
    len += usize::from(has_point) + fraction.len();
    let marker = Some(lower(len)).filter(|marker| matches!(marker, b'e' | b'p'));
    let mut exponent: &[u8] = &[];
    if marker.is_some() {
        let sign = usize::from(matches!(lower(len + 1), b'+' | b'-'));
        exponent = &text[len + 1..][..sign + digits(len + 1 + sign, false).len()];
        len += 1 + exponent.len();
    }
    let mut token = if has_point || marker.is_some() { Token::Float } else { Token::Int };
    if lower(len) == b'i' {
        (token, len) = (Token::Imaginary, len + 1);
    }
    let is_digit = |at: usize| lower(at).is_ascii_digit() || radix == 16 && lower(at).is_ascii_hexdigit();
    let separates = |at: usize| (is_digit(at - 1) || at == 2 && prefix == 2) && at + 1 < len && is_digit(at + 1);
    let stray_underscore = (1..len).any(|at| text[at] == b'_' && !separates(at));
    if token == Token::Int && prefix == 0 && whole.len() > 1 && whole[0] == b'0' {
        radix = 8;
    }
    let invalid = whole.iter().find(|&&byte| byte != b'_' && !char::from(byte).is_digit(radix));
    let error = if has_point && radix < 10 {
        Some(format!("invalid radix point in {name} literal"))
    } else if whole.iter().chain(fraction).all(|&byte| byte == b'_') {
        Some(format!("{name} literal has no digits"))
    } else if marker == Some(b'e') && radix != 10 {
        Some("'e' exponent requires decimal mantissa".into())
    } else if marker == Some(b'p') && radix != 16 {
        Some("'p' exponent requires hexadecimal mantissa".into())
    } else if marker.is_some() && !exponent.iter().any(u8::is_ascii_digit) {
        Some("exponent has no digits".into())
    } else if marker.is_none() && has_point && radix == 16 {
        Some("hexadecimal mantissa requires a 'p' exponent".into())
    } else if let Some(&digit) = invalid {
        Some(format!("invalid digit '{}' in {name} literal", char::from(digit)))
    } else {
        stray_underscore.then(|| "'_' must separate successive digits".into())
    };
    Number { radix, whole, fraction, exponent, token, len, error }
}

pub(crate) enum Escape {
    Byte(u8),
    Char(char),
}

/// Reads what follows a backslash. Gives its meaning and the number of bytes used.
pub(crate) fn escape(text: &[u8], quote: u8) -> (Result<Escape, &'static str>, usize) {
    let (skip, count, radix) = match text.first().copied() {
        Some(b'0'..=b'7') => (0, 3, 8),
        Some(b'x') => (1, 2, 16),
        Some(b'u') => (1, 4, 16),
        Some(b'U') => (1, 8, 16),
        Some(byte) if byte == quote || byte == b'\\' => return (Ok(Escape::Byte(byte)), 1),
        letter => {
            return match b"abtnvfr".iter().position(|&known| Some(known) == letter) {
                Some(index) => (Ok(Escape::Byte(7 + index as u8)), 1),
                None => (Err("unknown escape sequence"), 0),
            };
        }
    };
    let digits = text[skip..].iter().take(count).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, found) = digits.fold((0, 0), |(value, found), digit| (value * radix + digit, found + 1));
    let meaning = match count {
        _ if found < count => Err("invalid character in escape sequence"),
        2 | 3 => u8::try_from(value).map(Escape::Byte).map_err(|_| "octal escape value is over 255"),
        _ => char::from_u32(value).map(Escape::Char).ok_or("escape sequence is an invalid Unicode code point"),
    };
    (meaning, skip + found)
}

/// The bytes that a valid string literal stands for.
pub fn string_value(literal: &[u8]) -> Vec<u8> {
    let [quote, rest @ .., _] = literal else { return Vec::new() };
    if *quote == b'`' {
        return rest.iter().copied().filter(|&byte| byte != b'\r').collect();
    }
    let (mut value, mut rest) = (Vec::with_capacity(rest.len()), rest);
    while let Some(at) = memchr::memchr(b'\\', rest) {
        value.extend_from_slice(&rest[..at]);
        let (meaning, len) = escape(&rest[at + 1..], b'"');
        match meaning {
            Ok(Escape::Byte(byte)) => value.push(byte),
            Ok(Escape::Char(char)) => value.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(_) => {}
        }
        rest = &rest[at + 1 + len..];
    }
    value.extend_from_slice(rest);
    value
}

/// The code point of a valid rune literal.
pub fn rune_value(literal: &[u8]) -> u32 {
    match literal {
        [_, b'\\', rest @ ..] => match escape(rest, b'\'').0 {
            Ok(Escape::Byte(byte)) => byte.into(),
            Ok(Escape::Char(char)) => char.into(),
            Err(_) => 0,
        },
        _ => String::from_utf8_lossy(literal).chars().nth(1).map_or(0, u32::from),
    }
}
