//! Traces conditionals and loops. The states of variables, arrays and stacks go through them as further values.

use std::collections::{BTreeMap, BTreeSet};

use aloop_graph_format::ir::{CASE, Op, Region};
use aloop_graph_format::{DType, Result, bail, ensure};

use super::trace::Trace;
use super::value::{Boundary, Form, Value};
use super::{Frame, Lowerer};
use crate::program::{Block, Item, Statement};
use crate::scalar::{Expr, Ty, truth};

const PATIENT_ROUNDS: usize = 8;

/// A traced region. One that ends in a failed check has no values.
struct Path {
    statements: Vec<Statement>,
    outcome: Option<Snapshot>,
}

/// Values, or their forms: those of a region, and the states.
#[derive(Clone, PartialEq)]
pub(super) struct Snapshot<T = Value> {
    values: Vec<T>,
    states: BTreeMap<String, T>,
}

impl Snapshot<Form> {
    fn dead(count: usize) -> Self {
        Self { values: vec![Form::DEAD; count], states: BTreeMap::new() }
    }

    fn forms(&self) -> impl Iterator<Item = &Form> {
        self.values.iter().chain(self.states.values())
    }

    fn join(mut self, other: Option<&Snapshot>, boundary: Boundary) -> Result<Self> {
        let Some(other) = other else { return Ok(self) };
        let (wanted, given) = (self.values.len(), other.values.len());
        ensure!(wanted == given, "a region gives {given} values where {wanted} are wanted");
        let keys: BTreeSet<&String> = other.states.keys().collect();
        keys.into_iter().for_each(|key| _ = self.states.entry(key.clone()).or_insert(Form::DEAD));
        let states = self.states.iter_mut().filter_map(|(key, form)| Some((form, other.states.get(key)?)));
        for (form, value) in self.values.iter_mut().zip(&other.values).chain(states) {
            *form = std::mem::replace(form, Form::DEAD).join(value, boundary)?;
        }
        Ok(self)
    }

    fn flatten(&self, own: Option<&Snapshot>, trace: &mut Trace) -> Result<Vec<Item>> {
        let values = (0..self.values.len()).map(|index| own.map(|own| &own.values[index]));
        let values = values.chain(self.states.keys().map(|key| own?.states.get(key)));
        let mut items = Vec::new();
        for (form, value) in self.forms().zip(values) {
            form.flatten(value.unwrap_or(&Value::Dead), trace, &mut items)?;
        }
        Ok(items)
    }

    fn block(&self, mut path: Path, trace: &mut Trace) -> Result<Block> {
        let yields = trace.within(&mut path.statements, |trace| self.flatten(path.outcome.as_ref(), trace))?;
        Ok(Block { statements: path.statements, yields })
    }

    fn declare(&self) -> Vec<Item> {
        let mut items = Vec::new();
        self.forms().for_each(|form| form.declare(&mut items));
        items
    }

    /// Sets the trace's states, and gives the other values.
    fn assemble(&self, items: &[Item], trace: &mut Trace) -> Vec<Value> {
        let items = &mut items.iter();
        let values = self.values.iter().map(|form| form.assemble(trace, items)).collect();
        trace.states = self.states.iter().map(|(key, form)| (key.clone(), form.assemble(trace, items))).collect();
        values
    }
}

impl Lowerer<'_> {
    fn path(&mut self, trace: impl FnOnce(&mut Self) -> Result<Vec<Value>>) -> Result<Path> {
        let (mut statements, states) = (Vec::new(), self.trace.states.clone());
        self.trace.open(&mut statements);
        let values = trace(self);
        self.trace.close(&mut statements);
        let states = std::mem::replace(&mut self.trace.states, states);
        match values {
            Err(_) if std::mem::take(&mut self.trace.has_failed_check) => Ok(Path { statements, outcome: None }),
            values => Ok(Path { statements, outcome: Some(Snapshot { values: values?, states }) }),
        }
    }

    fn condition(&mut self, values: &[Value]) -> Result<Expr> {
        let [Value::Tensor(tensor), ..] = *values else { bail!("its condition is not a tensor") };
        Ok(crate::ops::to_bool(&mut self.trace, tensor))
    }

    pub(super) fn conditional(&mut self, op: &Op, arguments: &[Value], frame: &mut Frame) -> Result<Vec<Value>> {
        ensure!(
            !op.regions.is_empty() && (op.kind == CASE || op.regions.len() == 2),
            "it has {} regions",
            op.regions.len()
        );
        let selector = match *arguments {
            [Value::Tensor(index)] if op.kind == CASE && index.ty() == Ty::I32 => self.trace.only(index)?,
            _ if op.kind == CASE => bail!("its index is not an int32"),
            _ => (!self.condition(arguments)?).cast(Ty::I32),
        };
        if let Some(index) = selector.as_int() {
            return self.region(
                op.regions.get(index as usize).unwrap_or(&op.regions[op.regions.len() - 1]),
                Vec::new(),
                frame,
            );
        }
        let (boundary, mut forms, mut paths) = (Boundary::here(), Snapshot::dead(op.results.len()), Vec::new());
        for region in &op.regions {
            let path = self.path(|this| this.region(region, Vec::new(), frame))?;
            forms = forms.join(path.outcome.as_ref(), boundary).map_err(|error| op.blame(error))?;
            paths.push(path);
        }
        let always_fails = paths.iter().all(|path| path.outcome.is_none());
        let branches = paths.into_iter().map(|path| forms.block(path, &mut self.trace)).collect::<Result<_>>()?;
        let results = forms.declare();
        self.trace.push(Statement::Branch { selector, branches, results: results.clone() });
        self.trace.check(truth(!always_fails), "every branch fails").map_err(|error| op.blame(error))?;
        Ok(forms.assemble(&results, &mut self.trace))
    }

    pub(super) fn repetition(&mut self, op: &Op, mut arguments: Vec<Value>, frame: &mut Frame) -> Result<Vec<Value>> {
        let [test, body] = &op.regions[..] else { bail!("it has {} regions", op.regions.len()) };
        if let Some(results) = self.widen(op, Some(test), body, arguments.clone(), frame)? {
            return Ok(results);
        }
        // The condition changes a state, so it runs before the loop and after each trip, and the loop carries its result.
        arguments.push(self.flag(test, arguments.clone(), frame)?);
        Ok(self.widen(op, None, body, arguments, frame)?.expect("reading a flag changes no state"))
    }

    fn flag(&mut self, test: &Region, values: Vec<Value>, frame: &mut Frame) -> Result<Value> {
        let values = self.region(test, values, frame)?;
        let goes_on = self.condition(&values)?;
        Ok(Value::Tensor(self.trace.scalar(DType::Bool, goes_on)))
    }

    /// Assumes that nothing changes, traces a trip, and widens what did change, until a trip fits what was assumed.
    /// Without `test`, the last value is the condition. It gives nothing if `test` changes a state.
    fn widen(
        &mut self,
        op: &Op,
        test: Option<&Region>,
        body: &Region,
        values: Vec<Value>,
        frame: &mut Frame,
    ) -> Result<Option<Vec<Value>>> {
        let (boundary, start) = (Boundary::here(), Snapshot { values, states: self.trace.states.clone() });
        let mut forms = Snapshot::dead(start.values.len()).join(Some(&start), boundary)?;
        // An inner loop is traced again for each round of the outer ones, and need not find all this out each time.
        let place = (std::ptr::from_ref(op), frame.path.clone());
        if let Some(known) = self.loops.get(&place) {
            let states = forms.states.iter_mut().filter_map(|(key, form)| Some((form, known.states.get(key)?)));
            forms.values.iter_mut().zip(&known.values).chain(states).for_each(|(form, known)| form.loosen_like(known));
        }
        let mut rounds = 0;
        loop {
            let carried = forms.declare();
            let Some(header) = self.test(test, &forms, &carried, frame)? else { return Ok(None) };
            let trip = match header.yields == [Item::Scalar(truth(false))] {
                true => Path { statements: Vec::new(), outcome: None },
                false => self.path(|this| {
                    let mut values = forms.assemble(&carried, &mut this.trace);
                    values.pop_if(|_| test.is_none());
                    let mut values = this.region(body, values, frame)?;
                    values
                        .extend(test.is_none().then(|| this.flag(&op.regions[0], values.clone(), frame)).transpose()?);
                    Ok(values)
                })?,
            };
            let widened = forms.clone().join(trip.outcome.as_ref(), boundary).map_err(|error| op.blame(error))?;
            if widened != forms {
                (forms, rounds) = (widened, rounds + 1);
                // A change that passes from each value to the next would take a round for each.
                if rounds == PATIENT_ROUNDS {
                    forms.values.iter_mut().for_each(Form::let_data_vary);
                }
                continue;
            }
            self.loops.insert(place, forms.clone());
            let (first, body) = (forms.flatten(Some(&start), &mut self.trace)?, forms.block(trip, &mut self.trace)?);
            self.trace.push(Statement::Loop { carried: carried.clone(), first, test: header, body });
            return Ok(Some(forms.assemble(&carried, &mut self.trace)));
        }
    }

    fn test(
        &mut self,
        region: Option<&Region>,
        forms: &Snapshot<Form>,
        carried: &[Item],
        frame: &mut Frame,
    ) -> Result<Option<Block>> {
        let (mut goes_on, mut is_pure) = (truth(false), true);
        let path = self.path(|this| {
            let mut values = forms.assemble(carried, &mut this.trace);
            let states = this.trace.states.clone();
            let values = match region {
                Some(region) => this.region(region, values, frame)?,
                None => values.pop().into_iter().collect(),
            };
            is_pure = states.iter().all(|(key, it)| this.trace.states.get(key) == Some(it));
            goes_on = this.condition(&values)?;
            Ok(Vec::new())
        })?;
        Ok(is_pure.then(|| Block { statements: path.statements, yields: vec![Item::Scalar(goes_on)] }))
    }
}
