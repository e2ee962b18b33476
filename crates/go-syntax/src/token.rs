//! The kinds of token.

macro_rules! tokens {
    (others { $($other:ident $text:literal)* } keywords { $($keyword:ident $word:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Token { $($other,)* $($keyword,)* }

        impl Token {
            /// The spelling, or a description if there are many.
            pub const fn text(self) -> &'static str {
                match self { $(Self::$other => $text,)* $(Self::$keyword => $word,)* }
            }
        }

        const KEYWORDS: &[Token] = &[$(Token::$keyword),*];
    };
}

tokens! {
    others {
        End "EOF" Ident "name" Int "integer" Float "number" Imaginary "imaginary number" Rune "rune" String "string"
        Add "+" Sub "-" Mul "*" Div "/" Rem "%" And "&" Or "|" Xor "^" Shl "<<" Shr ">>" AndNot "&^"
        AndAnd "&&" OrOr "||" Eq "==" Ne "!=" Lt "<" Le "<=" Gt ">" Ge ">=" Not "!" Tilde "~" Arrow "<-"
        Inc "++" Dec "--" Assign "=" Define ":=" Update "op="
        LParen "(" RParen ")" LBracket "[" RBracket "]" LBrace "{" RBrace "}"
        Comma "," Semicolon ";" Colon ":" Dot "." Ellipsis "..."
    }
    keywords {
        Break "break" Case "case" Chan "chan" Const "const" Continue "continue" Default "default" Defer "defer"
        Else "else" Fallthrough "fallthrough" For "for" Func "func" Go "go" Goto "goto" If "if" Import "import"
        Interface "interface" Map "map" Package "package" Range "range" Return "return" Select "select"
        Struct "struct" Switch "switch" Type "type" Var "var"
    }
}

const fn keyword_slot(word: &[u8]) -> usize {
    (word[0] as usize * 2 + word[1] as usize * 10 + word.len()) % 256
}

const KEYWORD_TABLE: [Token; 256] = {
    let mut table = [Token::Ident; 256];
    let mut index = 0;
    while index < KEYWORDS.len() {
        let slot = keyword_slot(KEYWORDS[index].text().as_bytes());
        assert!(matches!(table[slot], Token::Ident), "two keywords share a slot");
        table[slot] = KEYWORDS[index];
        index += 1;
    }
    table
};

impl Token {
    /// The keyword with this spelling, or else [`Token::Ident`].
    pub(crate) fn of_word(word: &[u8]) -> Self {
        if word.len() < 2 {
            return Self::Ident;
        }
        let candidate = KEYWORD_TABLE[keyword_slot(word)];
        if candidate != Self::Ident && candidate.text().as_bytes() == word { candidate } else { Self::Ident }
    }

    /// From 1 for `||` to 5 for `*`, or 0 if this is no binary operator.
    pub fn precedence(self) -> u8 {
        match self {
            Self::OrOr => 1,
            Self::AndAnd => 2,
            Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge => 3,
            Self::Add | Self::Sub | Self::Or | Self::Xor => 4,
            Self::Mul | Self::Div | Self::Rem | Self::And | Self::Shl | Self::Shr | Self::AndNot => 5,
            _ => 0,
        }
    }

    pub fn is_comparison(self) -> bool {
        self.precedence() == 3
    }

    pub fn is_literal(self) -> bool {
        matches!(self, Self::Int | Self::Float | Self::Imaginary | Self::Rune | Self::String)
    }

    pub fn is_keyword(self) -> bool {
        self as u8 >= Self::Break as u8
    }

    /// Whether a line break after this token stands for a semicolon.
    pub fn ends_statement(self) -> bool {
        use Token::*;
        self.is_literal()
            || matches!(self, Ident | Inc | Dec | RParen | RBracket | RBrace | Break | Continue | Fallthrough | Return)
    }
}

impl std::fmt::Display for Token {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.text())
    }
}
