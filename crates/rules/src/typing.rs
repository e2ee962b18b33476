//! Checks a rule's names and operands, and finds every assignment of types that suits it.

use std::collections::BTreeMap;

use aloop_ir::{Lane, Op, Type, Typing};

use crate::Purpose;
use crate::syntax::{Build, Declarations, Expression, Kind, Node, Pattern, Rule, Shape, Term};

/// One assignment of types to a rule.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The type of each node. Nodes whose type does not matter have `Void`.
    pub types: Vec<Type>,
    /// The nodes of the pattern whose types tell this instance from other code that has the same operations.
    pub deciding: Vec<Node>,
    /// The node that each name stands for.
    pub names: BTreeMap<String, Node>,
}

type Checked<T = ()> = Result<T, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
struct TypeSet(u8);

impl TypeSet {
    const INTS: Self = Self::of(&[Type::I32, Type::I64]);
    const FLOATS: Self = Self::of(&[Type::F32, Type::F64]);
    const NUMBERS: Self = Self(Self::INTS.0 | Self::FLOATS.0);
    const ANY: Self = Self(!Self::of(&[Type::Void]).0);

    const fn of(types: &[Type]) -> Self {
        match types {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }

    fn members(self) -> impl Iterator<Item = Type> {
        Type::ALL.iter().copied().filter(move |&ty| !ty.is_wide() && self.0 & 1 << ty as u8 != 0)
    }
}

struct Checker<'a> {
    purpose: Purpose,
    declarations: &'a Declarations,
    /// Nodes with one class have one type, from the set that is kept under the class's number.
    class: Vec<usize>,
    allowed: Vec<TypeSet>,
    names: BTreeMap<String, (Node, Kind)>,
    bitcasts: Vec<(Node, Node)>,
    pattern_nodes: usize,
}

pub(crate) fn instances(rule: &Rule, purpose: Purpose, declarations: &Declarations) -> Checked<Vec<Instance>> {
    let mut checker = Checker {
        purpose,
        declarations,
        class: (0..rule.node_count).collect(),
        allowed: vec![TypeSet::ANY; rule.node_count],
        names: BTreeMap::new(),
        bitcasts: Vec::new(),
        pattern_nodes: 0,
    };
    if !matches!(rule.pattern.shape, Shape::Operation(..)) {
        return Err("a pattern must be an operation".into());
    }
    checker.pattern(&rule.pattern)?;
    // The result may tie together types that the matched code does not, so each is still tested.
    let deciding: Vec<Node> = (0..checker.pattern_nodes).filter(|&node| checker.class[node] == node).collect();
    rule.guard.iter().try_for_each(|guard| checker.expression(guard))?;
    for step in &rule.steps {
        checker.term(&step.term)?;
        if let Some(name) = &step.name
            && checker.names.insert(name.clone(), (step.term.node, Kind::Value)).is_some()
        {
            return Err(format!("`{name}` is named twice"));
        }
    }
    if let (Purpose::Simplify, Some(result)) = (purpose, rule.steps.last()) {
        checker.same(rule.pattern.node, result.term.node);
    }
    checker.enumerate(&deciding)
}

impl Checker<'_> {
    fn limit(&mut self, node: Node, types: TypeSet) {
        self.allowed[self.class[node]].0 &= types.0;
    }

    fn fix(&mut self, node: Node, ty: Type) {
        self.limit(node, TypeSet::of(&[ty]));
    }

    fn same(&mut self, first: Node, second: Node) {
        let (kept, dropped) = (self.class[first].min(self.class[second]), self.class[first].max(self.class[second]));
        self.limit(kept, self.allowed[dropped]);
        self.class.iter_mut().filter(|class| **class == dropped).for_each(|class| *class = kept);
    }

    fn all(&mut self, nodes: &[Node], types: TypeSet) {
        nodes.iter().for_each(|&node| self.same(nodes[0], node));
        self.limit(nodes[0], types);
    }

    fn type_suffix(&mut self, node: Node, suffix: Option<&str>) -> Checked {
        if let Some(name) = suffix {
            self.fix(node, Type::from_name(name).ok_or_else(|| format!("there is no type `{name}`"))?);
        }
        Ok(())
    }

    fn operation(&mut self, op: Op, suffix: Option<&str>, result: Node, operands: &[Node]) -> Checked {
        if operands.len() != usize::from(op.info().arity) {
            return Err(format!("`{op}` takes {} operands", op.info().arity));
        }
        let mut scalar = TypeSet::NUMBERS;
        match suffix {
            Some(name) if op.has_lane() => {
                let lane = Lane::from_name(name).filter(|&lane| op.allows_lane(lane));
                scalar = TypeSet::of(&[lane.ok_or_else(|| format!("`{op}` has no lane `{name}`"))?.scalar()]);
            }
            _ => self.type_suffix(result, suffix)?,
        }
        let one = |ty| TypeSet::of(&[ty]);
        let (vector, word) = (one(Type::V128), one(Type::I32));
        let everything = [&[result], operands].concat();
        let separate: &[TypeSet] = match op.info().typing {
            Typing::Int | Typing::Float | Typing::Vector => {
                let numbers = if op.info().typing == Typing::Int { TypeSet::INTS } else { TypeSet::FLOATS };
                self.all(&everything, if op.info().typing == Typing::Vector { vector } else { numbers });
                &[]
            }
            Typing::IntCompare | Typing::FloatCompare => {
                self.all(
                    operands,
                    if op.info().typing == Typing::IntCompare { TypeSet::INTS } else { TypeSet::FLOATS },
                );
                &[word]
            }
            Typing::Select => {
                self.all(&[result, operands[1], operands[2]], TypeSet::ANY);
                &[TypeSet::ANY, TypeSet::INTS]
            }
            Typing::Bitcast => {
                self.bitcasts.push((result, operands[0]));
                &[TypeSet::NUMBERS; 2]
            }
            Typing::Convert(from, to) => &[one(to), one(from)],
            Typing::IntToFloat => &[TypeSet::FLOATS, TypeSet::INTS],
            Typing::FloatToInt => &[TypeSet::INTS, TypeSet::FLOATS],
            Typing::VectorShift => &[vector, vector, word],
            Typing::VectorTest => &[word, vector],
            Typing::FromLane => &[vector, scalar],
            Typing::ExtractLane => &[scalar, vector],
            Typing::InsertLane => &[vector, vector, scalar],
            Typing::Load | Typing::Store | Typing::Special => return Err(format!("a rule cannot hold `{op}`")),
        };
        everything.iter().zip(separate).for_each(|(&node, &types)| self.limit(node, types));
        Ok(())
    }

    fn pattern(&mut self, pattern: &Pattern) -> Checked {
        self.pattern_nodes += 1;
        let suffix = pattern.suffix.as_deref();
        match &pattern.shape {
            Shape::Operation(op, operands) => {
                let nodes: Vec<Node> = operands.iter().map(|operand| operand.node).collect();
                self.operation(*op, suffix, pattern.node, &nodes)?;
                operands.iter().try_for_each(|operand| self.pattern(operand))?;
            }
            Shape::Any => self.type_suffix(pattern.node, suffix)?,
            Shape::Constant => {
                self.limit(pattern.node, TypeSet::NUMBERS);
                self.type_suffix(pattern.node, suffix)?;
            }
            Shape::Integer(_) => self.limit(pattern.node, TypeSet::INTS),
        }
        let Some(name) = &pattern.name else { return Ok(()) };
        let kind = if matches!(pattern.shape, Shape::Constant) { Kind::Constant } else { Kind::Value };
        let (first, first_kind) = *self.names.entry(name.clone()).or_insert((pattern.node, kind));
        self.same(first, pattern.node);
        if kind == first_kind { Ok(()) } else { Err(format!("`{name}` is both a value and a constant")) }
    }

    fn lookup(&self, name: &str, kind: Kind) -> Checked<Node> {
        let what = if kind == Kind::Value { "value" } else { "constant" };
        let found = self.names.get(name).filter(|found| found.1 == kind);
        found.map(|found| found.0).ok_or_else(|| format!("there is no {what} `{name}`"))
    }

    fn expression(&self, expression: &Expression) -> Checked {
        match expression {
            Expression::Integer(_) => Ok(()),
            Expression::Constant(name) | Expression::Unsigned(name) => self.lookup(name, Kind::Constant).map(drop),
            Expression::Bits(name) => self.lookup(name, Kind::Constant).or(self.lookup(name, Kind::Value)).map(drop),
            Expression::Query(query, names) if self.declarations.queries.get(query) == Some(&names.len()) => {
                names.iter().try_for_each(|name| self.lookup(name, Kind::Value).map(drop))
            }
            Expression::Query(query, names) => Err(format!("there is no query `{query}` of {} values", names.len())),
            Expression::Unary(_, inner) => self.expression(inner),
            Expression::Binary(_, left, right) => self.expression(left).and(self.expression(right)),
        }
    }

    fn term(&mut self, term: &Term) -> Checked {
        let suffix = term.suffix.as_deref();
        match &term.build {
            Build::Variable(name) => {
                self.same(self.lookup(name, Kind::Value)?, term.node);
                self.type_suffix(term.node, suffix)
            }
            Build::Constant(expression) => {
                self.limit(term.node, TypeSet::NUMBERS);
                self.expression(expression).and(self.type_suffix(term.node, suffix))
            }
            Build::Apply(name, operands) => {
                operands.iter().try_for_each(|operand| self.term(operand))?;
                if self.purpose == Purpose::Select {
                    return self.form_or_helper(name, operands);
                }
                let op = Op::from_name(name).ok_or_else(|| format!("there is no operation `{name}`"))?;
                if op.has_lane() && suffix.is_none() || matches!(op, Op::VExtract | Op::VInsert) {
                    return Err(format!("the lane of `{op}` is not known"));
                }
                self.operation(op, suffix, term.node, &operands.iter().map(|operand| operand.node).collect::<Vec<_>>())
            }
        }
    }

    fn form_or_helper(&self, name: &str, operands: &[Term]) -> Checked {
        let Declarations { helpers, forms, .. } = self.declarations;
        let kinds = helpers.get(name).or(forms.get(name).map(|form| &form.1));
        let kinds = kinds.ok_or_else(|| format!("there is no form or helper `{name}`"))?;
        let fits = |(&kind, operand): (_, &Term)| kind == Kind::Value || matches!(operand.build, Build::Constant(_));
        let all_fit = kinds.len() == operands.len() && kinds.iter().zip(operands).all(fits);
        if all_fit { Ok(()) } else { Err(format!("`{name}` takes {kinds:?}")) }
    }

    fn enumerate(&self, deciding: &[Node]) -> Checked<Vec<Instance>> {
        let mut assignments = vec![vec![Type::Void; self.class.len()]];
        for class in (0..self.class.len()).filter(|&node| self.class[node] == node) {
            let allowed = self.allowed[class];
            if class >= self.pattern_nodes && self.purpose == Purpose::Select {
                continue;
            }
            let by_bitcast =
                self.bitcasts.iter().any(|&(to, from)| [self.class[to], self.class[from]].contains(&class));
            if class >= self.pattern_nodes && allowed.members().count() > 1 && !by_bitcast {
                return Err("a type in the result is not determined: add a suffix".into());
            }
            let assign = |types: &Vec<Type>, ty| {
                types.iter().zip(&self.class).map(|(&old, &of)| if of == class { ty } else { old }).collect()
            };
            assignments = assignments.iter().flat_map(|types| allowed.members().map(|ty| assign(types, ty))).collect();
        }
        let casts = |to: Type, from: Type| to != from && to.bits() == from.bits();
        assignments.retain(|types| self.bitcasts.iter().all(|&(to, from)| casts(types[to], types[from])));
        if assignments.is_empty() {
            return Err("no types suit this rule".into());
        }
        let names: BTreeMap<_, _> = self.names.iter().map(|(name, found)| (name.clone(), found.0)).collect();
        let instance = |types| Instance { types, deciding: deciding.to_vec(), names: names.clone() };
        Ok(assignments.into_iter().map(instance).collect())
    }
}
