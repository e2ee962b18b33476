//! Walks the tree and says which tokens and gaps it is made of.

mod declarations;
mod expressions;
mod lists;
mod operators;
mod statements;
mod types;

use aloop_go_syntax::{Node, Tree};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::build_lines;
use crate::comments::Queue;
use crate::page::Page;
use crate::pen::Pen;
use crate::source::Source;

pub fn file(source: &Source) -> Vec<u8> {
    let page = Page::with_capacity(source.text.len() + source.text.len() / 8);
    let pen = Pen::new(source, page, Queue::new(source, &source.tree.comments));
    let mut printer =
        Printer { source, tree: source.tree, pen, widths: FxHashMap::default(), tall: FxHashSet::default() };
    printer.file();
    build_lines::gathered(printer.pen.page.finish(), &printer.pen.constraint_lines)
}

struct Printer<'a> {
    source: &'a Source<'a>,
    tree: &'a Tree,
    pen: Pen<'a>,
    /// What trials have shown, so that nested constructs are not tried again at each level.
    widths: FxHashMap<Node, Option<usize>>,
    tall: FxHashSet<Node>,
}

impl Printer<'_> {
    /// The bytes that `print` writes, without comments, if they make one line.
    fn trial(&mut self, print: impl FnOnce(&mut Self)) -> Option<usize> {
        let real = std::mem::replace(&mut self.pen, Pen::new(self.source, Page::dry(), Queue::EMPTY));
        print(self);
        let page = std::mem::replace(&mut self.pen, real).page;
        (page.line == 0).then_some(page.column)
    }

    /// Whether this is a trial whose answer is known.
    fn trial_is_over(&self) -> bool {
        self.pen.page.is_dry() && self.pen.page.line > 0
    }

    /// A trial of a statement or a type, whose own layout may depend on trials.
    fn remembered_width(&mut self, node: Node) -> Option<usize> {
        if let Some(&width) = self.widths.get(&node) {
            return width;
        }
        let width = self.trial(|printer| printer.statement(node, false));
        self.widths.insert(node, width);
        width
    }

    /// Writes the items on lines of their own. One that takes several lines ends the columns.
    fn rows(&mut self, items: &[Node], mut print: impl FnMut(&mut Self, usize, Node)) {
        let mut was_tall = false;
        for (index, &item) in items.iter().enumerate() {
            if index > 0 {
                self.pen.follow(self.source.first_line(item), 1, was_tall);
            }
            was_tall = self.breaks_within(|printer| print(printer, index, item)) > 0;
        }
    }

    /// The number of line breaks between the first and last token that `print` writes.
    fn breaks_within(&mut self, print: impl FnOnce(&mut Self)) -> u32 {
        let outer = std::mem::replace(&mut self.pen.item_line, u32::MAX);
        print(self);
        let breaks = self.pen.page.line.saturating_sub(self.pen.item_line);
        self.pen.item_line = self.pen.item_line.min(outer);
        breaks
    }

    /// The offset of the bracket that the node ends with.
    fn closer(&self, node: Node) -> u32 {
        self.tree.end(node) - 1
    }
}
