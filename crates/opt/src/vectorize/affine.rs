//! How the values of a one-block loop change from round to round.

use aloop_ir::{Function, Inst, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::loops::SimpleLoop;
use crate::loops::induction::step;

/// A sum of multiples of counters and invariants, and a constant. It wraps at the width of its value.
#[derive(Clone, Default)]
pub(super) struct Affine {
    /// Sorted.
    pub terms: SmallVec<[(Value, i64); 4]>,
    pub constant: i64,
    /// What each round adds.
    pub stride: i64,
}

impl Affine {
    fn term(value: Value, stride: i64) -> Self {
        Self { terms: smallvec![(value, 1)], constant: 0, stride }
    }

    pub fn times(&self, factor: i64, ty: Type) -> Self {
        let scale = |number: i64| ty.canonical(number.wrapping_mul(factor));
        let terms = self.terms.iter().map(|&(value, multiple)| (value, scale(multiple))).collect();
        Self { terms, constant: scale(self.constant), stride: scale(self.stride) }
    }

    fn plus(mut self, other: &Self, ty: Type) -> Option<Self> {
        self.terms.extend_from_slice(&other.terms);
        self.terms.sort_unstable();
        self.constant = ty.canonical(self.constant.wrapping_add(other.constant));
        self.stride = ty.canonical(self.stride.wrapping_add(other.stride));
        (!self.terms.spilled()).then_some(self)
    }
}

pub(super) struct Evolution {
    /// Each value of the loop, with its form if it has one.
    forms: Vec<(Value, Option<Affine>)>,
}

impl Evolution {
    pub fn new(func: &Function, simple: SimpleLoop) -> Self {
        let (data, carried) = (&func[simple.block], simple.carried(func));
        let counter = |(&param, &next)| (param, step(func, param, next).map(|step| Affine::term(param, step)));
        let mut evolution = Self { forms: data.params.iter().zip(carried).map(counter).collect() };
        for &value in &data.insts {
            let inst = &func[value];
            let is_invariant = || inst.op.is_pure() && inst.args().iter().all(|&arg| evolution.is_invariant(func, arg));
            let form = evolution.linear(func, inst).or_else(|| is_invariant().then(|| Affine::term(value, 0)));
            evolution.forms.push((value, form));
        }
        evolution
    }

    fn linear(&self, func: &Function, inst: &Inst) -> Option<Affine> {
        let (ty, operand) = (inst.ty, |index| self.form(func, inst.arg(index)));
        match inst.op {
            Op::Add => operand(0)?.plus(&operand(1)?, ty),
            Op::Sub => operand(0)?.plus(&operand(1)?.times(-1, ty), ty),
            Op::Mul => Some(operand(0)?.times(func.int_constant(inst.arg(1))?, ty)),
            Op::Shl => Some(operand(0)?.times(1 << (func.int_constant(inst.arg(1))? as u32 % ty.bits()), ty)),
            Op::Wrap => Some(operand(0)?.times(1, ty)),
            _ => None,
        }
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.forms.iter().any(|entry| entry.0 == value)
    }

    pub fn form(&self, func: &Function, value: Value) -> Option<Affine> {
        match (func.int_constant(value), self.forms.iter().find(|entry| entry.0 == value)) {
            (Some(constant), _) => Some(Affine { constant, ..Affine::default() }),
            (None, Some((_, form))) => form.clone(),
            (None, None) => Some(Affine::term(value, 0)),
        }
    }

    pub fn is_invariant(&self, func: &Function, value: Value) -> bool {
        self.form(func, value).is_some_and(|form| form.stride == 0)
    }

    /// Computes a value that has a form, by way of `push`. `names` starts as the counters' values, and gains the rest.
    pub fn restate(
        &self,
        func: &mut Function,
        names: &mut Vec<(Value, Value)>,
        value: Value,
        push: &impl Fn(&mut Function, Inst) -> Value,
    ) -> Value {
        if let Some(name) = names.iter().find(|name| name.0 == value) {
            return name.1;
        } else if !self.is_inside(value) {
            return value;
        }
        // The recursion is no deeper than the loop is long.
        let mut inst = func[value];
        inst.args_mut().iter_mut().for_each(|arg| *arg = self.restate(func, names, *arg, push));
        let copy = push(func, inst);
        names.push((value, copy));
        copy
    }
}
