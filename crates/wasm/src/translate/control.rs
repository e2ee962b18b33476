//! Structured control flow. A label gets a block only when something branches to it.

use aloop_ir::{Block, Edge, Value};
use wasmparser::{BlockType, BrTable, Operator};

use super::Translator;
use crate::decode::malformed;
use crate::error::Result;
use crate::types::TypeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameKind {
    Function,
    /// Also the `else` arm of an `if`.
    Block,
    Loop,
    /// The second edge of the branch that ends `head` holds the parameters, and waits for its target.
    If {
        head: Block,
    },
    Try,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    kind: FrameKind,
    ty: BlockType,
    /// The height of the operand stack below the frame.
    height: usize,
    label: Option<Block>,
    /// How many values a branch to the label carries.
    arity: usize,
    /// The label's edge in the `br_table` being translated.
    switch_edge: Option<u32>,
}

impl Translator<'_> {
    pub(super) fn begin_function(&mut self, ty: TypeId) {
        let (kind, arity) = (FrameKind::Function, self.builder.func.signature.results.len());
        self.frames.push(Frame { kind, ty: BlockType::FuncType(ty), height: 0, label: None, arity, switch_edge: None });
    }

    /// Returns how many parameters the frame has.
    #[inline]
    pub(super) fn begin(&mut self, kind: FrameKind, ty: BlockType) -> usize {
        let (params, results) = match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => {
                let ty = &self.info.types[index as usize];
                (ty.params.len(), ty.results.len())
            }
        };
        let arity = if kind == FrameKind::Loop { params } else { results };
        self.frames.push(Frame { kind, ty, height: self.stack.len() - params, label: None, arity, switch_edge: None });
        params
    }

    pub(super) fn begin_loop(&mut self, ty: BlockType) {
        let params = self.begin(FrameKind::Loop, ty);
        let edge = self.edge_to(0);
        let header = edge.target;
        self.builder.jump(edge);
        self.enter(header, self.stack.len() - params);
    }

    pub(super) fn begin_if(&mut self, ty: BlockType) {
        let condition = self.pop();
        let head = self.builder.current_block().expect("the `if` can be reached");
        let params = self.begin(FrameKind::If { head }, ty);
        let then = self.new_block();
        self.builder.branch(condition, then, Edge::new(then, &self.stack[self.stack.len() - params..]));
        self.builder.switch_to(then);
    }

    pub(super) fn begin_else(&mut self) {
        self.fall_to_label();
        let otherwise = self.new_block();
        let frame = self.frames.last_mut().expect("an `else` is in a frame");
        let FrameKind::If { head } = std::mem::replace(&mut frame.kind, FrameKind::Block) else {
            unreachable!("an `else` follows an `if`")
        };
        let waiting = std::mem::replace(&mut self.builder.func[head].edges[1], otherwise.into());
        self.stack.truncate(frame.height);
        self.stack.extend_from_slice(&waiting.args);
        self.builder.switch_to(otherwise);
    }

    pub(super) fn end(&mut self) {
        let Frame { kind, height, label, .. } = *self.frame(0);
        let joins = match kind {
            FrameKind::Function => return self.end_function(),
            FrameKind::Loop => false,
            FrameKind::Block => label.is_some(),
            FrameKind::If { head } => {
                self.builder.func[head].edges[1].target = self.label(0);
                true
            }
            FrameKind::Try => label.is_some() || self.handler_is_used(),
        };
        if joins {
            self.fall_to_label();
        }
        let label = self.frames.pop().and_then(|frame| frame.label);
        if kind == FrameKind::Try {
            self.end_handler();
        }
        if let Some(label) = label.filter(|_| joins) {
            self.enter(label, height);
        }
    }

    fn end_function(&mut self) {
        if self.builder.current_block().is_some() {
            self.leave_function();
        }
        if let Some(label) = self.frame(0).label {
            self.enter(label, 0);
            self.leave_function();
        }
    }

    pub(super) fn leave_function(&mut self) {
        self.builder.ret(&self.stack[self.stack.len() - self.frames[0].arity..]);
    }

    /// Follows only the nesting, until a label that can be reached.
    #[inline(never)]
    pub(super) fn unreachable_operator(&mut self, operator: Operator<'_>) {
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                self.dead_depth += 1;
            }
            Operator::Else if self.dead_depth == 0 => self.begin_else(),
            Operator::End if self.dead_depth == 0 => self.end(),
            Operator::End => self.dead_depth -= 1,
            _ => {}
        }
    }

    fn fall_to_label(&mut self) {
        if self.builder.current_block().is_some() {
            let edge = self.edge_to(0);
            self.builder.jump(edge);
        }
    }

    /// Goes on in `block`, with its parameters above `height` on the operand stack.
    fn enter(&mut self, block: Block, height: usize) {
        self.builder.switch_to(block);
        self.stack.truncate(height);
        self.stack.extend_from_slice(&self.builder.func[block].params);
    }

    #[inline]
    fn frame(&mut self, depth: u32) -> &mut Frame {
        let index = self.frames.len() - 1 - depth as usize;
        &mut self.frames[index]
    }

    #[inline]
    pub(super) fn label(&mut self, depth: u32) -> Block {
        self.frame(depth).label.unwrap_or_else(|| self.make_label(depth))
    }

    fn make_label(&mut self, depth: u32) -> Block {
        let Frame { kind, ty, .. } = *self.frame(depth);
        let block = self.new_block();
        match ty {
            BlockType::Type(ty) if kind != FrameKind::Loop => _ = self.builder.func.add_param(block, self.ir_type(ty)),
            BlockType::FuncType(index) => {
                let ty = &self.info.types[index as usize];
                for ty in if kind == FrameKind::Loop { &ty.params } else { &ty.results } {
                    self.builder.func.add_param(block, ty.ir_with(self.reference_type()));
                }
            }
            _ => {}
        }
        *self.frame(depth).label.insert(block)
    }

    /// An edge to a label, carrying the top of the operand stack.
    #[inline]
    fn edge_to(&mut self, depth: u32) -> Edge {
        let (label, arity) = (self.label(depth), self.frame(depth).arity);
        Edge::new(label, &self.stack[self.stack.len() - arity..])
    }

    pub(super) fn br(&mut self, depth: u32) {
        if self.frame(depth).kind == FrameKind::Function {
            return self.leave_function();
        }
        let edge = self.edge_to(depth);
        self.builder.jump(edge);
    }

    pub(super) fn br_if(&mut self, condition: Value, depth: u32) {
        let (taken, next) = (self.edge_to(depth), self.new_block());
        self.builder.branch(condition, taken, next);
        self.builder.switch_to(next);
    }

    pub(super) fn br_table(&mut self, targets: &BrTable<'_>) -> Result<()> {
        let index = self.pop();
        let mut table = Vec::with_capacity(targets.len() as usize + 1);
        let mut depths = Vec::new();
        for depth in targets.targets().chain([Ok(targets.default())]) {
            let depth = depth.map_err(malformed)?;
            table.push(*self.frame(depth).switch_edge.get_or_insert_with(|| {
                depths.push(depth);
                depths.len() as u32 - 1
            }));
        }
        depths.iter().for_each(|&depth| self.frame(depth).switch_edge = None);
        if let [only] = depths[..] {
            self.br(only);
        } else {
            let edges: Vec<Edge> = depths.into_iter().map(|depth| self.edge_to(depth)).collect();
            self.builder.switch(index, table, edges);
        }
        Ok(())
    }
}
