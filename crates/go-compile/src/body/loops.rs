//! `for` statements.

use aloop_go::types::{Type, TypeKind};
use aloop_go::{Builtin, Object, Over};
use aloop_go_syntax::{Kind, Name, Node, Token};
use aloop_ir::{Block, Op, Type as Machine, Value, Variable};

use super::places::Place;
use super::{Body, Exit, MEMORY, Operand};
use crate::source::element_of;

/// From this version of Go on, each iteration has variables of its own.
const FRESH_VARIABLES: u32 = 22;

/// The parts of a range statement.
#[derive(Clone, Copy)]
struct Range<'p> {
    node: Node,
    variables: &'p [Node],
    body: Node,
    done: Block,
}

impl<'p> Body<'_, 'p> {
    fn has_fresh_variables(&self) -> bool {
        let unit = &self.world.program.packages[self.source.package.index()].unit;
        unit.files[self.source.file as usize].language >= FRESH_VARIABLES
    }

    /// Lowers a loop's body, and goes on where `continue` does if anything gets there.
    fn loop_body(&mut self, node: Node, body: Node, done: Block) -> bool {
        let [next] = self.blocks();
        self.exits.extend([(Exit::Break(node), done), (Exit::Continue(node), next)]);
        self.statement(body);
        self.fall_into(next)
    }

    pub(super) fn for_statement(&mut self, node: Node, header: Node, body: Node) {
        let (tree, [head, first, done]) = (self.source.tree, self.blocks());
        let [init, condition, post] = tree.header(header);
        if !self.opening(init) {
            return;
        }
        // A variable that others can reach is made anew for each iteration. Only its value goes round the loop, so
        // that its cell need not be on the heap.
        let carried = self.carried_variables(init);
        let is_later = self.builder.variable(Machine::I32);
        self.carry(&carried, is_later, false);
        self.fall_into(head);
        self.traits.open_loops.extend(post.is_none().then_some(head));
        if !carried.is_empty() {
            for (object, between) in &carried {
                let value = self.read(between.clone());
                self.declare_in(*object, Some(value), true);
            }
            let is_later = self.builder.get(is_later);
            self.when(is_later, false, |body| _ = body.opening(post));
        }
        match condition {
            Some(condition) => self.condition(condition, first, done),
            None => self.jump(first),
        }
        if self.enter(first) && self.loop_body(node, body, done) {
            self.carry(&carried, is_later, true);
            self.opening(post.filter(|_| carried.is_empty()));
            self.jump(head);
        }
        self.enter(done);
    }

    fn carried_variables(&mut self, init: Option<Node>) -> Vec<(Object, Place)> {
        let source = self.source;
        let Some(Kind::Define { left, .. }) =
            init.map(|init| source.tree.kind(init)).filter(|_| self.has_fresh_variables())
        else {
            return Vec::new();
        };
        let mut declared: Vec<_> = source.tree.list(left).iter().filter_map(|&name| source.declared(name)).collect();
        declared.retain(|&object| self.homes.contains_key(&object) && self.needs_cell(object, false));
        declared.into_iter().map(|object| (object, self.scratch(source.type_of(object)))).collect()
    }

    fn carry(&mut self, carried: &[(Object, Place)], flag: Variable, is_later: bool) {
        for (object, between) in carried {
            let (value, is_later) = (self.read(self.homes[object].clone()), self.flag(is_later));
            self.write(between.clone(), value);
            self.builder.set(flag, is_later);
        }
    }

    pub(super) fn range_statement(&mut self, node: Node) {
        let (source, tree, [done]) = (self.source, self.source.tree, self.blocks());
        let Kind::Range { variables, over, body, .. } = tree.kind(node) else { unreachable!("it ranges") };
        let range = Range { node, variables: tree.list(variables), body, done };
        if !self.has_fresh_variables() {
            for object in range.variables.iter().filter_map(|&name| source.declared(name)) {
                let in_cell = self.needs_cell(object, true);
                self.declare_in(object, None, in_cell);
            }
        }
        match source.ranges_over(over) {
            Over::Function => return self.range_function(node, over, body),
            Over::Integer => {
                let count = self.evaluate(over);
                self.count_up(range, &count, |_, _| None);
            }
            Over::Array | Over::ArrayPointer | Over::Slice => self.range_elements(range, over),
            Over::String => self.range_string(range, over),
            Over::Map => self.range_map(range, over),
            Over::Channel => {
                let (channel, [head]) = (self.evaluate(over), self.blocks());
                self.fall_into(head);
                self.traits.open_loops.push(head);
                let [value, is_open] = self.receive(&channel);
                self.require(is_open.first(), done);
                self.iterate(range, vec![value]);
                self.jump(head);
            }
        }
        self.enter(done);
    }

    fn wants_element(&self, range: Range<'p>) -> bool {
        range.variables.get(1).is_some_and(|&node| self.source.tree.kind(node) != Kind::Ident(Name::BLANK))
    }

    /// Gives the variables their values, and runs the body.
    fn iterate(&mut self, range: Range<'p>, values: Vec<Operand>) -> bool {
        self.set_range_variables(range.variables, values);
        let continues = self.loop_body(range.node, range.body, range.done);
        self.locate_at(range.node);
        continues
    }

    pub(super) fn set_range_variables(&mut self, variables: &[Node], values: Vec<Operand>) {
        let variables = &variables[..variables.len().min(values.len())];
        let shared = |node: &Node| self.homes.get(&self.source.declared(*node)?).cloned();
        let homes: Vec<_> = variables.iter().map(shared).collect();
        if homes.iter().all(Option::is_none) {
            return self.assign_values(variables, values);
        }
        homes
            .into_iter()
            .zip(values)
            .for_each(|(home, value)| home.into_iter().for_each(|it| self.write(it, value.clone())));
    }

    fn counter(&mut self, machine: Machine) -> (Variable, Block) {
        let (counter, zero, [head]) = (self.builder.variable(machine), self.builder.func.zero(machine), self.blocks());
        self.builder.set(counter, zero);
        self.fall_into(head);
        (counter, head)
    }

    fn count_up(
        &mut self,
        range: Range<'p>,
        count: &Operand,
        element: impl FnOnce(&mut Self, Value) -> Option<Operand>,
    ) {
        let (counter, head) = self.counter(self.machine(count.first()));
        let index = self.builder.get(counter);
        let key = Operand::new(count.ty, &[index]);
        let is_within = self.compare(Token::Lt, &key, count);
        self.require(is_within, range.done);
        let element = element(self, index);
        if self.iterate(range, [key].into_iter().chain(element).collect()) {
            let next = self.op_with(Op::Add, index, 1);
            self.builder.set(counter, next);
            self.jump(head);
        }
    }

    fn range_elements(&mut self, range: Range<'p>, over: Node) {
        let (ty, wants_element) = (self.source.ty(over), self.wants_element(range));
        self.prepare(over);
        let bare = self.store.strip_pointer(self.store.underlying(ty)).0;
        if let (&TypeKind::Array { len, .. }, false) = (self.store.under(bare), wants_element) {
            // Without calls, its length is a constant and it is not evaluated.
            if self.has_prepared_part(over) {
                let mut place = self.place(over);
                self.settle(&mut place);
            }
            let len = Operand::new(Type::INT, &[self.int(len as i64)]);
            return self.count_up(range, &len, |_, _| None);
        }
        let whole = self.value(over);
        let whole = self.own(whole);
        let len = Operand::new(Type::INT, &[self.length(Builtin::Len, &whole)]);
        self.count_up(range, &len, |body, index| {
            let place = match *body.store.under(ty) {
                _ if !wants_element => return None,
                TypeKind::Slice(element) => body.element(element, whole.first(), index),
                _ => {
                    let array = body.through_pointer(whole.into());
                    body.array_element(array, index)
                }
            };
            Some(body.read(place))
        });
    }

    fn range_string(&mut self, range: Range<'p>, over: Node) {
        let [pointer, len] = self.evaluate(over).parts();
        let (counter, head) = self.counter(Machine::I64);
        let index = self.builder.get(counter);
        let is_within = self.op(Op::LtS, index, len);
        self.require(is_within, range.done);
        let place = self.element(Type::UINT8, pointer, index);
        let (byte, next) = (self.read(place).first(), self.op_with(Op::Add, index, 1));
        let is_long = self.op_with(Op::And, byte, 0x80);
        let [rune, next] = self.choose((is_long, true), [byte, next], |body| {
            let decoded = body.runtime("decodeRune", &[pointer, len, index]);
            [decoded[0], decoded[1]]
        });
        self.builder.set(counter, next);
        self.iterate(range, vec![Operand::new(Type::INT, &[index]), Operand::new(Type::INT32, &[rune])]);
        self.jump(head);
    }

    fn range_map(&mut self, range: Range<'p>, over: Node) {
        let (map, [head]) = (self.evaluate(over), self.blocks());
        let (iterator, layout) = (self.temporary(self.world.runtime_type("mapIterator")), self.map_layout(map.ty));
        self.runtime("mapIterStart", &[layout, map.first(), iterator]);
        self.fall_into(head);
        // An iterator starts with the addresses of the key and the element.
        let addresses = [0, 8].map(|offset| self.builder.load(Op::Load, Machine::Ref, iterator, offset, MEMORY));
        let is_entry = self.op_with(Op::Ne, addresses[0], 0);
        self.require(is_entry, range.done);
        let types = [self.key_type(map.ty), element_of(self.store, map.ty)];
        let count = if self.wants_element(range) { 2 } else { 1 };
        let values = (0..count).map(|part| self.read(Place::memory(types[part], addresses[part]))).collect();
        if self.iterate(range, values) {
            self.runtime("mapIterNext", &[iterator]);
            self.jump(head);
        }
    }
}
