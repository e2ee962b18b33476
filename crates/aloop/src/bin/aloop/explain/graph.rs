//! Draws a function's control flow as SVG.

use std::fmt::{self, Display, Formatter};

use aloop_ir::Function;
use aloop_ir::analysis::{Cfg, Loops};

const ROW: u32 = 34;
const BLOCK_WIDTH: u32 = 52;
const BLOCK_HEIGHT: u32 = 18;
/// How far a loop's box stands out from that of the next loop inside it.
const NESTING: u32 = 7;
/// The room on each side for edges.
const MARGIN: u32 = 70;

/// The blocks stand in one column, in an order that keeps each loop together, so that a loop is a box around its
/// blocks. Edges go down on the right and up on the left.
pub struct Graph<'a>(pub &'a Function);

impl Display for Graph<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (func, loops) = (self.0, Loops::new(&Cfg::new(self.0)));
        let deepest = loops.order().iter().map(|&block| loops.depth(block)).max().unwrap_or(0);
        let left = MARGIN + deepest * NESTING;
        let (right, top) = (left + BLOCK_WIDTH, |rank: u32| rank * ROW + ROW / 3);
        write!(out, r#"<svg width="{}" height="{}">"#, left + right, top(loops.order().len() as u32))?;

        for data in loops.all().map(|it| &loops[it]) {
            let (reach, kind) =
                ((deepest + 1 - data.depth) * NESTING, if data.irreducible { " irreducible" } else { "" });
            let (x, y, width) = (left - reach, top(data.span.start) - 5, BLOCK_WIDTH + 2 * reach);
            let height = (data.span.len() as u32 - 1) * ROW + BLOCK_HEIGHT + 10;
            write!(out, r#"<rect class="loop{kind}" x="{x}" y="{y}" width="{width}" height="{height}" rx="8">"#)?;
            write!(out, "<title>The{kind} loop at {}</title></rect>", data.header)?;
        }
        for (from, &block) in (0..).zip(loops.order()) {
            for edge in func[block].edges.iter() {
                let (to, rare) = (loops.rank(edge.target), if edge.unlikely { " unlikely" } else { "" });
                let (start, end, middle) = (top(from) + BLOCK_HEIGHT - 4, top(to) + 4, left + BLOCK_WIDTH / 2);
                let bulge = (24 + 8 * to.abs_diff(from)).min(left);
                let (kind, side, turn) =
                    if to > from { ("", right, right + bulge) } else { (" back", left, left - bulge) };
                let path = match to == from + 1 {
                    true => format!("M{middle} {}V{}", top(from) + BLOCK_HEIGHT, top(to)),
                    false => format!("M{side} {start}C{turn} {start} {turn} {end} {side} {end}"),
                };
                write!(out, r#"<path class="edge{kind}{rare}" d="{path}"/>"#)?;
            }
            write!(out, r#"<g class="name" data-name="{block}" transform="translate({left} {})">"#, top(from))?;
            write!(out, r#"<rect width="{BLOCK_WIDTH}" height="{BLOCK_HEIGHT}" rx="3"/>"#)?;
            write!(out, r#"<text x="{}" y="13">{block}</text></g>"#, BLOCK_WIDTH / 2)?;
        }
        write!(out, "</svg>")
    }
}
