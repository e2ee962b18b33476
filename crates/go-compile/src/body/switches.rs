//! `switch` statements on values and on types.

use aloop_go::types::{Basic, Type};
use aloop_go_syntax::{Kind, Node, Token, Tree};
use aloop_ir::{Block, Edge, Op, Type as Machine, Value, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Body, Exit, MEMORY, Operand};
use crate::world::HASH_AT;

/// Up to this many cases are tested one by one.
const FEW: usize = 4;
/// A table may have this many entries for each case.
const MAX_SPREAD: u64 = 8;

/// The blocks of a switch.
struct Clauses {
    blocks: Vec<Block>,
    /// Each case, with the block of its clause.
    cases: Vec<(Node, Block)>,
    otherwise: Block,
    done: Block,
}

/// A case without a type is `nil`.
type TypeCase = (Option<Type>, Block);

impl Body<'_, '_> {
    fn clauses(&mut self, node: Node, clauses: &[Node]) -> Clauses {
        let (tree, [done]) = (self.source.tree, self.blocks());
        let blocks: Vec<_> = clauses.iter().map(|_| self.builder.func.add_block()).collect();
        let default = clauses.iter().position(|&clause| tree.clause(clause).0.is_empty());
        let cases = clauses
            .iter()
            .zip(&blocks)
            .flat_map(|(&it, &block)| tree.clause(it).0.iter().map(move |&case| (case, block)));
        self.exits.insert(Exit::Break(node), done);
        Clauses { cases: cases.collect(), otherwise: default.map_or(done, |index| blocks[index]), blocks, done }
    }

    pub(super) fn switch(&mut self, node: Node, header: Node, body: Node) {
        let (source, tree) = (self.source, self.source.tree);
        let ([init, tag, _], clauses) = (tree.header(header), tree.items(body));
        if !self.opening(init) {
            return;
        }
        let Clauses { blocks, cases, otherwise, done } = self.clauses(node, clauses);
        let are_constant = cases.iter().all(|case| source.constant(case.0).is_some());
        match tag {
            None => {
                for (case, block) in cases {
                    let [next] = self.blocks();
                    self.locate_at(case);
                    if self.store.is_interface(source.ty(case)) {
                        let tag = Operand::new(Type::BOOL, &[self.flag(true)]);
                        self.match_cases(&tag, &[(case, block)]);
                        continue;
                    }
                    self.condition(case, block, next);
                    if !self.enter(next) {
                        break;
                    }
                }
            }
            Some(tag) if let Some(known) = source.constant(tag).filter(|_| are_constant) => {
                self.jump(
                    cases.iter().find(|case| source.constant(case.0) == Some(known)).map_or(otherwise, |case| case.1),
                );
            }
            Some(tag) => {
                let tag = self.evaluate(tag);
                let tag = self.own(tag);
                self.match_cases(&tag, &cases);
            }
        }
        self.jump(otherwise);
        for (index, &clause) in clauses.iter().enumerate() {
            if self.enter(blocks[index]) {
                let statements = tree.clause(clause).1;
                self.statements(statements);
                self.jump(if falls_through(tree, statements) { blocks[index + 1] } else { done });
            }
        }
        self.enter(done);
    }

    /// Goes on if none matches.
    fn match_cases(&mut self, tag: &Operand, cases: &[(Node, Block)]) {
        let (source, is_integer) = (self.source, self.world.is(tag.ty, Basic::INTEGER));
        let is_number = |case: &(Node, Block)| is_integer && source.constant(case.0).is_some();
        for run in cases.chunk_by(|one, other| is_number(one) && is_number(other)) {
            let ([next], (case, block)) = (self.blocks(), run[0]);
            if is_number(&run[0]) {
                let number = |it: &(Node, Block)| Some((source.constant(it.0)?.to_integer()?.to_i128()?, it.1));
                let mut numbers: Vec<_> = run.iter().filter_map(number).collect();
                numbers.sort_by_key(|number| number.0);
                numbers.dedup_by_key(|number| number.0);
                self.search(tag, &numbers, next);
            } else {
                self.locate_at(case);
                self.prepare(case);
                let matches = if source.is_nil(case) {
                    self.op_with(Op::Eq, tag.first(), 0)
                } else {
                    let ty = self.common_type(tag.ty, source.ty(case));
                    let (tag, value) = (self.assigned(tag.clone(), ty), self.value_as(case, ty));
                    self.equal(&tag, &value)
                };
                self.branch(matches, block, next);
            }
            self.enter(next);
        }
    }

    /// Finds an integer among sorted cases.
    fn search(&mut self, tag: &Operand, cases: &[(i128, Block)], otherwise: Block) {
        let (value, first, last) = (tag.first(), cases[0].0, cases[cases.len() - 1].0);
        let runs: Vec<_> = cases.chunk_by(|one, other| one.0 + 1 == other.0 && one.1 == other.1).collect();
        if runs.len() <= FEW {
            for run in runs {
                let ([next], distance) = (self.blocks(), self.op_with(Op::Sub, value, run[0].0 as i64));
                let is_within = match run.len() {
                    1 => self.op_with(Op::Eq, value, run[0].0 as i64),
                    len => self.op_with(Op::LtU, distance, len as i64),
                };
                self.branch(is_within, run[0].1, next);
                self.enter(next);
            }
            self.jump(otherwise);
        } else if last - first < (MAX_SPREAD * cases.len() as u64).into() {
            let (mut targets, mut index) =
                (vec![otherwise; (last - first) as usize + 2], self.op_with(Op::Sub, value, first as i64));
            cases.iter().for_each(|case| targets[(case.0 - first) as usize] = case.1);
            if self.machine(index) == Machine::I64 {
                let is_within = self.op_with(Op::LeU, index, (last - first) as i64);
                self.require(is_within, otherwise);
                index = self.builder.convert(Op::Wrap, Machine::I32, index);
            }
            self.jump_table(index, &targets);
        } else {
            let ((lower, upper), [below, above]) = (cases.split_at(cases.len() / 2), self.blocks());
            let op = if self.world.is(tag.ty, Basic::SIGNED) { Op::LtS } else { Op::LtU };
            let is_below = self.op_with(op, value, upper[0].0 as i64);
            self.branch(is_below, below, above);
            for (block, half) in [(below, lower), (above, upper)] {
                self.enter(block);
                self.search(tag, half, otherwise);
            }
        }
    }

    /// The last target is also that of any larger index.
    fn jump_table(&mut self, index: Value, targets: &[Block]) {
        let (mut edges, mut numbers) = (Vec::new(), FxHashMap::default());
        let number = |&target: &Block| {
            *numbers.entry(target).or_insert_with(|| {
                edges.push(Edge::from(target));
                edges.len() as u32 - 1
            })
        };
        let table = targets.iter().map(number).collect();
        self.reached.extend(targets);
        self.builder.switch(index, table, edges);
    }

    pub(super) fn type_switch(&mut self, node: Node, header: Node, body: Node) {
        let (source, tree) = (self.source, self.source.tree);
        let ([init, guard, _], clauses) = (tree.header(header), tree.items(body));
        if !self.opening(init) {
            return;
        }
        let guard = guard.expect("it has a guard");
        let assertion = if let Kind::Define { right, .. } = tree.kind(guard) { tree.list(right)[0] } else { guard };
        let Kind::Assert { base, .. } = tree.kind(tree.unparen(assertion)) else { unreachable!("it asserts") };
        let (operand, Clauses { blocks, cases, otherwise, done }) = (self.evaluate(base), self.clauses(node, clauses));
        let (dynamic, word) = (self.dynamic_type(&operand), self.builder.variable(Machine::I64));
        let case_type = |case: Node| (!source.is_nil(case)).then(|| source.ty(case));
        let cases: Vec<_> = cases.into_iter().map(|(case, block)| (case_type(case), block)).collect();
        let is_concrete = |case: &TypeCase| case.0.is_some_and(|ty| !source.store.is_interface(ty));
        for run in cases.chunk_by(|one, other| is_concrete(one) && is_concrete(other)) {
            let [next] = self.blocks();
            if run.len() > FEW {
                self.search_types(dynamic, word, run, next)
            } else {
                self.test_types(dynamic, word, run, next)
            }
            self.enter(next);
        }
        self.jump(otherwise);
        for (&clause, block) in clauses.iter().zip(blocks) {
            let (cases, statements) = tree.clause(clause);
            if !self.enter(block) {
                continue;
            }
            if let Some(object) = source.declared(clause) {
                let value = match *cases {
                    [only] if let Some(ty) = case_type(only) => {
                        let word = if self.store.is_interface(ty) { self.builder.get(word) } else { dynamic };
                        self.unwrap(&operand, ty, word)
                    }
                    _ => operand.clone(),
                };
                self.declare(object, Some(value));
            }
            self.statements(statements);
            self.jump(done);
        }
        self.enter(done);
    }

    /// The variable gets the first word of a matching interface.
    fn test_types(&mut self, dynamic: Value, word: Variable, cases: &[TypeCase], otherwise: Block) {
        for &(ty, block) in cases {
            let (matches, found) = match ty {
                Some(ty) => self.type_test(dynamic, ty),
                None => (self.op_with(Op::Eq, dynamic, 0), dynamic),
            };
            let [next] = self.blocks();
            self.builder.set(word, found);
            self.branch(matches, block, next);
            self.enter(next);
        }
        self.jump(otherwise);
    }

    /// Goes by some bits of the types' hashes, chosen so that few are alike.
    fn search_types(&mut self, dynamic: Value, word: Variable, cases: &[TypeCase], otherwise: Block) {
        let hashes: Vec<_> = cases.iter().filter_map(|case| Some(self.world.type_hash(case.0?))).collect();
        let mask = (2 * cases.len()).next_power_of_two() as u32 - 1;
        let distinct = |shift: &u32| hashes.iter().map(|hash| hash >> shift & mask).collect::<FxHashSet<_>>().len();
        let shift = (0..=mask.leading_zeros()).max_by_key(distinct).unwrap_or(0);
        let mut buckets = vec![Vec::new(); mask as usize + 1];
        hashes.iter().zip(cases).for_each(|(hash, &case)| buckets[(hash >> shift & mask) as usize].push(case));
        let is_set = self.op_with(Op::Ne, dynamic, 0);
        self.require(is_set, otherwise);
        let hash = self.builder.load(Op::Load, Machine::I32, dynamic, HASH_AT, MEMORY.constant());
        let shifted = self.op_with(Op::ShrU, hash, shift.into());
        let index = self.op_with(Op::And, shifted, mask.into());
        let targets: Vec<_> =
            buckets.iter().map(|it| if it.is_empty() { otherwise } else { self.builder.func.add_block() }).collect();
        self.jump_table(index, &targets);
        for (bucket, block) in buckets.iter().zip(targets).filter(|it| !it.0.is_empty()) {
            self.enter(block);
            self.test_types(dynamic, word, bucket, otherwise);
        }
    }
}

fn falls_through(tree: &Tree, statements: &[Node]) -> bool {
    match statements.iter().map(|&node| tree.kind(node)).rfind(|kind| *kind != Kind::Empty) {
        Some(Kind::Labeled { statement, .. }) => falls_through(tree, &[statement]),
        last => matches!(last, Some(Kind::Branch { keyword: Token::Fallthrough, .. })),
    }
}
