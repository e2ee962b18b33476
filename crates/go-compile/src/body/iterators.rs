//! Loops over functions. The body becomes a closure, which tells through a shared cell how it ended.

use aloop_go::types::Type;
use aloop_go::{Meaning, Object, ObjectKind};
use aloop_go_syntax::{Kind, Node};
use aloop_ir::{Op, Type as Machine, Value};

use super::calls::Plan;
use super::closures::Literal;
use super::{Body, Exit, MEMORY, Operand};
use crate::source::signature_of;
use crate::world::Target;

/// The states of a loop, as `runtime.panicRangeState` knows them. Each way out of the body has one from `LEFT` on.
const READY: i64 = 0;
const RUNNING: i64 = 1;
const FINISHED: i64 = 2;
const LEFT: i64 = 3;

/// What a loop's body gets from the function around it, beside variables.
pub(super) struct Iteration {
    exits: Vec<Exit>,
    results: Vec<Object>,
}

impl<'p> Body<'_, 'p> {
    /// The variables from outside that a loop's body, or the assignment to its variables, mentions.
    pub(super) fn mentioned(&self, node: Node) -> Vec<Object> {
        let (source, store) = (self.source, self.store);
        let Kind::Range { over, .. } = source.tree.kind(node) else { unreachable!("it ranges") };
        let is_outer = |object: Object| {
            let data = store.object(object);
            data.kind == ObjectKind::Local && !data.node.is_some_and(|name| source.encloses(node, name))
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let used = source.tree.subtree(node).filter(|&it| !source.encloses(over, it)).filter_map(|it| {
            match source.meaning(it) {
                Meaning::Use(object) if is_outer(object) && seen.insert(object) => Some(object),
                _ => None,
            }
        });
        used.collect()
    }

    fn exits_from(&self, node: Node, body: Node) -> Vec<Exit> {
        let mut exits = vec![Exit::Break(node)];
        for exit in self.source.own_nodes(body).filter_map(|statement| self.exit_of(statement)) {
            let stays = match exit {
                Exit::Break(target) | Exit::Continue(target) | Exit::Goto(target) => self.source.encloses(node, target),
                Exit::Return => false,
            };
            if !stays && !exits.contains(&exit) {
                exits.push(exit);
            }
        }
        exits
    }

    pub(super) fn range_function(&mut self, node: Node, over: Node, body: Node) {
        let (function, exits, mut variables) = (self.evaluate(over), self.exits_from(node, body), self.mentioned(node));
        let results = if exits.contains(&Exit::Return) { self.results.variables.clone() } else { Vec::new() };
        variables.retain(|variable| !results.contains(variable));
        variables.extend(&results);
        self.locate_at(node);
        let state = self.allocate(Type::INT);
        let extras = vec![Operand::new(Type::UNSAFE_POINTER, &[state]), self.recovery_token(), self.defer_list(body)];
        let ty = self.store.list(signature_of(self.store, function.ty).params)[0];
        self.iterations += 1;
        let name = format!("{}-range{}", self.builder.func.name, self.iterations);
        let iteration = Iteration { exits: exits.clone(), results };
        let (closure, _) = self.make_closure(name, ty, node, &variables, extras, Some(iteration));
        let target = match self.source.function(over) {
            Some((object, args)) => Target::Declared(object, args),
            None => Target::Closure(None),
        };
        let callee = (target == Target::Closure(None)).then_some(function);
        self.perform(Plan::new(target, callee.into_iter().chain([closure]).collect(), Type::UNIT));
        let last = self.builder.load(Op::Load, Machine::I64, state, 0, MEMORY);
        let has_ended = self.op_with(Op::Ne, last, RUNNING);
        self.check(has_ended, "panicRangeRecovered", &[]);
        self.set_state(state, FINISHED);
        for (code, exit) in (LEFT..).zip(exits).skip(1) {
            let is_taken = self.op_with(Op::Eq, last, code);
            self.when(is_taken, false, |body| body.take(exit));
        }
    }

    fn set_state(&mut self, cell: Value, state: i64) {
        let state = self.int(state);
        self.builder.store(Op::Store, cell, state, 0, MEMORY);
    }

    pub(super) fn iteration_function(&mut self, literal: &Literal<'p>, iteration: &Iteration, extras: &[Operand]) {
        let (node, tree, state) = (literal.node, self.source.tree, extras[0].first());
        let Kind::Range { variables, body, .. } = tree.kind(node) else { unreachable!("it ranges") };
        self.survey(body);
        self.inherit_defers(extras[1].first(), extras[2].first());
        self.results.variables.clone_from(&iteration.results);
        let signature = signature_of(self.store, literal.ty);
        let values = self.parameters(self.store.list(signature.params), signature.results);
        let last = self.builder.load(Op::Load, Machine::I64, state, 0, MEMORY);
        let is_ready = self.op_with(Op::Eq, last, READY);
        self.check(is_ready, "panicRangeState", &[last]);
        self.set_state(state, RUNNING);
        let ends = (LEFT..).zip(iteration.exits.iter().copied()).chain([(READY, Exit::Continue(node))]);
        let ends: Vec<_> = ends.map(|(code, exit)| (code, exit, self.builder.func.add_block())).collect();
        self.exits.extend(ends.iter().map(|end| (end.1, end.2)));
        self.set_range_variables(tree.list(variables), values);
        self.statement(body);
        self.take(Exit::Continue(node));
        for (code, _, block) in ends {
            if self.enter(block) {
                self.set_state(state, code);
                let continues = self.flag(code == READY);
                self.builder.ret(&[continues]);
            }
        }
    }
}
