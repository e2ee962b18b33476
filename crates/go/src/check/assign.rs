//! Assignability, and the statements that assign or define.

use aloop_go_syntax::{Kind, Name, Node, Token};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::deferred::Check;
use super::operand::{Mode, Operand};
use super::type_expressions::Types;
use super::{Checker, counted};
use crate::facts::Fact;
use crate::object::{Flags, ObjectKind};
use crate::types::{Basic, Type};

/// The type that a value is assigned to, or `None` where the value decides.
pub(super) type Target = Option<Type>;

impl Checker<'_> {
    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> bool {
        if from == to || to == Type::ANY || self.assignable.contains(&(from, to)) {
            return true;
        }
        let holds = self.store.is_assignable(from, to);
        if holds && !self.early {
            self.assignable.insert((from, to));
        }
        holds
    }

    #[inline]
    pub(super) fn assign(&mut self, x: &mut Operand, target: Type, context: &str) -> Option<()> {
        if x.ty == target { Some(()) } else { self.assign_other_type(x, target, context) }
    }

    fn assign_other_type(&mut self, x: &mut Operand, target: Type, context: &str) -> Option<()> {
        self.complete(x.node, target, false);
        self.store.underlying(target).valid()?;
        let why = match self.give_type(x, target) {
            Err(unfit) => unfit.note().to_owned(),
            Ok(()) if self.is_assignable(x.ty, target) => {
                self.note_conversion(x, target);
                return Some(());
            }
            Ok(()) => match self.why_not_implemented(x.ty, target) {
                Some(why) => format!(": {why}"),
                None if self.store.implements(target, x.ty) => ": need type assertion".into(),
                None => String::new(),
            },
        };
        self.reject("cannot use ", x, &format!(" as {} value in {context}{why}", self.show(target)))
    }

    pub(super) fn note_conversion(&mut self, x: &Operand, target: Type) {
        if x.ty != target && x.mode != Mode::Part {
            self.facts().conversions.insert(x.node, target);
        }
        if self.early {
            self.defer(x.node, Check::Implements { ty: x.ty, interface: target });
        }
    }

    /// Notes the types that the several values of one expression are assigned to.
    pub(super) fn note_conversions(&mut self, node: Node, targets: &[Type]) {
        let (store, facts) = (self.store, self.facts());
        if store.list(facts.type_of(node)) != targets {
            facts.conversions.insert(node, store.tuple(targets));
        }
    }

    /// Checks an expression and assigns it.
    pub(super) fn value_for(&mut self, node: Node, target: Type, context: &str) -> Option<Operand> {
        let x = self.any(node)?;
        let mut x = self.single(x, Some(target))?;
        self.assign(&mut x, target, context).map(|()| x)
    }

    pub(super) fn assign_to(&mut self, x: Operand, target: &mut Target, context: &str) -> Option<()> {
        let mut x = self.single(x, *target)?;
        match *target {
            Some(ty) => self.assign(&mut x, ty, context),
            None => self.give_default_type(&mut x, context).map(|()| *target = Some(x.ty)),
        }
    }

    /// Assigns a list of values, or the several values of one expression. It says whether all went well.
    pub(super) fn assign_all(
        &mut self,
        targets: &mut [Target],
        values: &[Node],
        statement: Node,
        context: &str,
    ) -> bool {
        if targets.len() == values.len() {
            let mut all_valid = true;
            for (target, &node) in targets.iter_mut().zip(values) {
                all_valid &= self.any(node).and_then(|x| self.assign_to(x, target, context)).is_some();
            }
            return all_valid;
        }
        let Some(mut operands) = self.values(values) else { return false };
        let comma_ok = matches!(&*operands, [Operand { mode: Mode::CommaOk | Mode::MapElement, .. }])
            && targets.len() == 2
            && !matches!(self.tree.kind(statement), Kind::Return(_));
        if comma_ok {
            operands[0].mode = Mode::Part;
            operands.push(Operand::new(values[0], Type::UNTYPED_BOOL, Mode::Part));
        }
        if operands.len() != targets.len() {
            self.report_count(statement, targets.len(), &operands);
            return false;
        }
        let (first, mut all_valid) = (operands[0].ty, true);
        for (target, x) in targets.iter_mut().zip(operands) {
            all_valid &= self.assign_to(x, target, context).is_some();
        }
        let targets: Types = targets.iter().map(|target| target.unwrap_or(Type::INVALID)).collect();
        if comma_ok {
            let ok = if self.store.is_all(targets[1], Basic::BOOLEAN) { targets[1] } else { Type::BOOL };
            let (pair, bare) = (self.store.tuple(&[first, ok]), self.tree.unparen(values[0]));
            self.facts().set(bare, Fact::CommaOk);
            [values[0], bare].into_iter().for_each(|node| self.facts().set_type(node, pair));
        }
        self.note_conversions(values[0], &targets);
        all_valid
    }

    fn report_count(&mut self, statement: Node, wanted: usize, values: &[Operand]) {
        let have = counted(values.len(), "value");
        if let Kind::Return(_) = self.tree.kind(statement) {
            let (node, amount) =
                values.get(wanted).map_or((values[values.len() - 1].node, "not enough"), |x| (x.node, "too many"));
            self.error(node, format!("{amount} return values: have {have}, want {wanted}"));
        } else {
            self.error(statement, format!("assignment mismatch: {} but {have}", counted(wanted, "variable")));
        }
    }

    /// The type of what stands left of `=`, which is `None` for `_`.
    pub(super) fn target(&mut self, node: Node) -> Target {
        let (store, bare) = (self.store, self.tree.unparen(node));
        if self.tree.kind(bare) == Kind::Ident(Name::BLANK) {
            return None;
        }
        // Being assigned to is no use of a variable.
        if let Kind::Ident(name) = self.tree.kind(bare)
            && let Some((object, Some(_))) = self.find(name)
            && store.object(object).kind == ObjectKind::Local
        {
            self.mention(bare);
            store.set_flag(object, Flags::REASSIGNED);
            self.facts().set(bare, Fact::Use(object));
            [node, bare].into_iter().for_each(|node| self.facts().set_type(node, store.type_of(object)));
            return Some(store.type_of(object));
        }
        Some(self.value(node).and_then(|x| self.require_assignable(&x).map(|()| x.ty)).unwrap_or(Type::INVALID))
    }

    fn require_assignable(&mut self, x: &Operand) -> Option<()> {
        if !matches!(x.mode, Mode::Variable | Mode::MapElement) {
            return self.reject("cannot assign to ", x, ": it is neither addressable nor a map element");
        }
        self.mark_variable(x.node, Flags::REASSIGNED);
        Some(())
    }

    pub(super) fn assignment(&mut self, statement: Node, left: &[Node], right: &[Node]) {
        let mut targets: SmallVec<[Target; 4]> = left.iter().map(|&node| self.target(node)).collect();
        if !self.assign_all(&mut targets, right, statement, "assignment") {
            left.iter().for_each(|&node| self.mark_variable(node, Flags::USED));
        }
    }

    /// `target op= value`, or with no value `target++` or `target--`.
    pub(super) fn update(&mut self, target: Node, op: (Token, u32), value: Option<Node>) -> Option<()> {
        let (x, y) = (self.value(target), value.map(|value| self.value(value)));
        let x = x?;
        match y {
            Some(y) => {
                let mut result = self.operate(target, x.clone(), op, y?)?;
                self.require_assignable(&x)?;
                self.assign(&mut result, x.ty, "assignment")
            }
            None if self.store.is_all(x.ty, Basic::NUMERIC) => self.require_assignable(&x),
            None => self.reject("invalid operation: ", &x, &format!("{} needs a number", op.0)),
        }
    }

    pub(super) fn definition(&mut self, statement: Node, left: &[Node], right: &[Node], at: u32) {
        let (mut targets, mut new) = (SmallVec::<[Target; 4]>::new(), SmallVec::<[_; 4]>::new());
        let (mut seen, mut well_formed) = (FxHashSet::default(), true);
        for (index, &node) in left.iter().enumerate() {
            let name = self.tree.name(node);
            let problem = match self.tree.kind(node) {
                Kind::Ident(_) if left.len() == 1 || name == Name::BLANK || seen.insert(name) => None,
                Kind::Ident(_) => Some(format!("{name} repeated on left side of :=")),
                _ => Some(format!("non-name {} on left side of :=", self.text(node))),
            };
            if let Some(problem) = problem {
                self.error(node, problem);
                self.discard(&left[index..=index][..usize::from(!self.tree.is_ident(node))]);
                well_formed = false;
                targets.push(None);
            } else if self.in_this_block(name).is_some() {
                targets.push(self.target(node));
            } else {
                new.push((index, self.new_object(node, ObjectKind::Local, Type::INVALID)));
                targets.push(None);
            }
        }
        let succeeded = self.assign_all(&mut targets, right, statement, "assignment");
        if well_formed && new.iter().all(|&(index, _)| self.tree.name(left[index]) == Name::BLANK) {
            self.error_at(at, "no new variables on left side of :=".into());
        }
        for (index, object) in new {
            self.set_type(object, targets[index].unwrap_or(Type::INVALID));
            self.bind(left[index], object, succeeded);
        }
        self.note_variable(statement);
    }
}
