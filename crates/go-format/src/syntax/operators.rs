//! Binary operators. Spaces show what binds more loosely, and are left out in deeply nested places.

use aloop_go_syntax::{Kind, Node, Token};
use smallvec::SmallVec;

use super::Printer;

const SUM: u8 = 4;
const PRODUCT: u8 = 5;

/// The operators of an expression, outside parentheses.
#[derive(Clone, Copy, Default)]
struct Mix {
    /// A bit for each precedence.
    present: u8,
    /// The highest precedence of one that would fuse with the unary operator after it.
    fusing: u8,
}

impl Mix {
    fn with(self, other: Self) -> Self {
        Self { present: self.present | other.present, fusing: self.fusing.max(other.fusing) }
    }

    /// The highest precedence that gets spaces.
    fn spaced_up_to(self, depth: u32) -> u8 {
        let both = 1 << SUM | 1 << PRODUCT;
        match self.fusing {
            0 if depth > 0 => SUM - 1,
            0 if self.present & both == both => SUM,
            0 => PRODUCT,
            fusing => fusing,
        }
    }
}

/// One operator of `a op b op c`, with its right operand.
struct Link {
    op: Token,
    at: u32,
    right: Node,
    depth: u32,
}

impl Printer<'_> {
    pub(super) fn binary(&mut self, node: Node, depth: u32) {
        let (first, links) = self.chain(node, depth);
        self.nested(first, links[0].depth + 1);
        let mut mix = Mix::default();
        for Link { op, at, right, depth } in links {
            mix = mix.with(self.mix_of(op, right));
            let is_spaced = op.precedence() <= mix.spaced_up_to(depth);
            let (left_line, right_line) = (self.pen.line(), self.source.first_line(right));
            self.pen.space_if(is_spaced).token_at(at, op);
            if left_line == right_line {
                self.pen.space_if(is_spaced);
                self.nested(right, depth + 1);
            } else {
                self.pen.open().follow(right_line, 1, true);
                self.nested(right, depth + 1);
                self.pen.close();
            }
        }
    }

    /// The leftmost operand, and what follows it in order.
    fn chain(&self, mut node: Node, mut depth: u32) -> (Node, SmallVec<[Link; 4]>) {
        let mut links: SmallVec<[Link; 4]> = SmallVec::new();
        while let Kind::Binary { op, left, right, at } = self.tree.kind(node) {
            depth += u32::from(links.last().is_some_and(|outer| outer.op.precedence() != op.precedence()));
            links.push(Link { op, at, right, depth });
            node = left;
        }
        links.reverse();
        (node, links)
    }

    fn mix_of(&self, op: Token, right: Node) -> Mix {
        use Token::*;
        let own = Mix { present: 1 << op.precedence(), fusing: 0 };
        match self.tree.kind(right) {
            Kind::Binary { .. } => {
                self.chain(right, 0).1.iter().fold(own, |mix, link| mix.with(self.mix_of(link.op, link.right)))
            }
            Kind::Unary { op: next, .. }
                if matches!((op, next), (Div, Mul) | (And, And | Xor) | (Add, Add) | (Sub, Sub)) =>
            {
                Mix { fusing: op.precedence(), ..own }
            }
            _ => own,
        }
    }
}
