//! Lowers the region IR to the tensor program, by tracing it with symbolic shapes.
//!
//! Calls and compositions are inlined as they are met, constants fold, and variables and lists become plain tensors.

mod control;
pub(crate) mod trace;
pub(crate) mod value;

use std::collections::{BTreeMap, BTreeSet};

use aloop_graph_format::ir::{
    self, Attr, CALL, CASE, Function, IF, INITIAL_VALUE, MAX_NESTING, Module, Op, RESULT_NAMES,
};
use aloop_graph_format::ir::{Region, WHILE};
use aloop_graph_format::{Array, DType, LITERAL, Model, Result, bail, ensure, error};
use rustc_hash::FxHashMap;

use self::control::Snapshot;
use self::trace::{MAX_DIM, Trace, supported};
use self::value::{Form, Value};
use crate::ops::{self, Call};
use crate::program::{Block, Item, Program, Statement};
use crate::scalar::numbers::packed;
use crate::scalar::{Expr, Ty, int, truth};
use crate::tensor::{Definition, Tensor, point};
use crate::{MAX_RANK, Port};

/// The most ops that are traced, counting each inlined call and each round of a loop's shapes.
const MAX_TRACED: usize = 4_000_000;
/// The bound on regions, calls and compositions inside each other. A loop of functions takes two levels.
const MAX_DEPTH: usize = 3 * MAX_NESTING;

pub(crate) struct Lowerer<'a> {
    pub trace: Trace,
    /// The user's, and then aloop's own.
    compositions: &'a [&'a Module],
    /// For each loop in each call, what it carried when it was last traced.
    loops: FxHashMap<(*const Op, String), Snapshot<Form>>,
    traced: usize,
    depth: usize,
}

/// One call of a function.
pub(crate) struct Frame<'a> {
    module: &'a Module,
    values: FxHashMap<ir::Value, Value>,
    /// The same each time that this call is traced, and different for every other.
    path: String,
    is_composition: bool,
}

pub(crate) fn lower(model: &Model, inputs: &[Port], user: &[Module]) -> Result<Program> {
    let compositions: Vec<&Module> = user.iter().rev().chain([&*ops::COMPOSITIONS]).collect();
    let initial = survey(model, &compositions)?;
    // A variable is a constant unless the model turns out to change it.
    let mut changed = BTreeSet::new();
    loop {
        let (trace, loops) = Default::default();
        let mut lowerer = Lowerer { trace, compositions: &compositions, loops, traced: 0, depth: 0 };
        let known = changed.len();
        let program = lowerer.program(model, inputs, &initial, &mut changed)?;
        if changed.len() == known {
            return Ok(program);
        }
    }
}

pub(crate) fn check_ops(model: &Model, user: &[Module]) -> Result<()> {
    survey(model, &user.iter().chain([&*ops::COMPOSITIONS]).collect::<Vec<_>>()).map(drop)
}

/// Refuses all the unsupported ops at once, and gives the initial values of variables.
fn survey(model: &Model, compositions: &[&Module]) -> Result<BTreeMap<String, Array>> {
    let (mut missing, mut initial) = (BTreeMap::<&str, Vec<&Op>>::new(), BTreeMap::new());
    let mut count = |op: &Op| initial.extend(ops::counter_key(op).map(|key| (key, Array::scalar(DType::I64, 0))));
    for module in compositions.iter().copied().chain([&model.module]) {
        module.functions.values().for_each(|function| function.body.each_op(&mut count));
    }
    model.entry.each_op(&mut count);
    for body in std::iter::once(&model.entry).chain(model.module.functions.values().map(|function| &function.body)) {
        body.each_op(&mut |op| {
            if !ops::is_supported(&op.kind) && composition(compositions, &op.kind).is_none() {
                missing.entry(op.short_kind()).or_default().push(op);
            }
            if let Some(Attr::Array(value)) = op.attrs.get(INITIAL_VALUE) {
                initial.insert(ops::variable_key(op).unwrap_or_default(), value.clone());
            }
        });
    }
    let place = |op: &&Op| match (&*op.name, op.position) {
        ("", Some((line, column))) => format!("line {line}:{column}"),
        (name, Some((line, _))) => format!("{name:?} (line {line})"),
        (name, None) => format!("{name:?}"),
    };
    let line = |(kind, ops): (&&str, &Vec<&Op>)| {
        let more = if ops.len() > 5 { format!(" and {} more", ops.len() - 5) } else { String::new() };
        format!("\n  {kind}, at {}{more}", ops.iter().take(5).map(place).collect::<Vec<_>>().join(", "))
    };
    let lines: String = missing.iter().map(line).collect();
    ensure!(missing.is_empty(), "these ops are not supported, unless a file of compositions defines them:{lines}");
    Ok(initial)
}

fn composition<'a>(modules: &[&'a Module], kind: &str) -> Option<(&'a Module, &'a Function)> {
    let short = kind.strip_prefix("tf.").unwrap_or(kind);
    modules.iter().find_map(|&module| {
        Some((module, module.functions.get(kind).or(module.functions.get(short)).filter(|it| it.is_public())?))
    })
}

impl Lowerer<'_> {
    fn program(
        &mut self,
        model: &Model,
        ports: &[Port],
        initial: &BTreeMap<String, Array>,
        changed: &mut BTreeSet<String>,
    ) -> Result<Program> {
        let (mut statements, mut inputs, mut arguments, mut variables) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        self.trace.open(&mut statements);
        for port in ports {
            self.input(port, &mut inputs, &mut arguments)
                .map_err(|error| error.within(format_args!("the input {:?}", port.name)))?;
        }
        for (key, array) in initial {
            let mut value = self.trace.constant(array).map_err(|error| error.within(key))?;
            if changed.contains(key) {
                let lasting = Tensor::new(value.dtype(), &value.shape(), Definition::Given);
                variables.push(lasting);
                self.trace.push(Statement::Once(0, vec![Statement::Take(lasting, value)]));
                value = self.trace.map(value.dtype(), &value.shape(), |at| lasting.at(at))?;
            }
            self.trace.states.insert(key.clone(), Value::Tensor(value));
        }
        let before = self.trace.states.clone();
        let mut frame =
            Frame { module: &model.module, values: FxHashMap::default(), path: String::new(), is_composition: false };
        let results = self.region(&model.entry, arguments, &mut frame)?;
        let (mut yields, mut output_types) = (Vec::new(), Vec::new());
        for (value, key) in results.iter().zip(&model.outputs) {
            let Value::Tensor(tensor) = *value else { bail!("the output {key:?} is {}", value.describe()) };
            ensure!(tensor.rank() <= MAX_RANK, "the output {key:?} has over {MAX_RANK} dimensions");
            yields.push(Item::Tensor(self.output(tensor)));
            output_types.push(tensor.dtype());
        }
        for (key, lasting) in changed.iter().zip(&variables) {
            self.trace.subject = key.clone();
            let Value::Tensor(last) = self.trace.states[key] else { bail!("{key} is not left a tensor") };
            ensure!(last.dtype() == lasting.dtype(), "{key} changes its type");
            self.trace.same_shape(&lasting.shape(), &last.shape()).map_err(|error| error.within(key))?;
            yields.push(Item::Tensor(last));
        }
        changed.extend(before.into_iter().filter(|(key, value)| self.trace.states[key] != *value).map(|it| it.0));
        self.trace.close(&mut statements);
        let errors = std::mem::take(&mut self.trace.errors);
        Ok(Program { inputs, body: Block { statements, yields }, variables, output_types, errors })
    }

    fn input(&mut self, port: &Port, inputs: &mut Vec<Tensor>, arguments: &mut Vec<Value>) -> Result<()> {
        let (dtype, dims) = (
            supported(port.dtype)?,
            port.shape.as_ref().ok_or_else(|| error!("its rank is not known, so its shape must be given"))?,
        );
        ensure!(dims.len() <= MAX_RANK, "it has over {MAX_RANK} dimensions");
        ensure!(dims.iter().flatten().all(|&dim| dim <= MAX_DIM as usize), "a dimension is over 2^30");
        let shape: Vec<Expr> = dims
            .iter()
            .map(|dim| dim.map_or_else(|| Expr::symbol(Ty::I64, (0, MAX_DIM)), |it| int(it as i64)))
            .collect();
        let given = Tensor::packed(packed(dtype), &shape, Definition::Given);
        self.trace.subject = format!("the input {:?}", port.name);
        let tensor = self.trace.map(dtype, &shape, |at| given.at(at).unpack(dtype))?;
        let is_as_given = dtype == tensor.storage() && matches!(tensor.definition(), Definition::View(_));
        inputs.push(given);
        arguments.push(Value::Tensor(if is_as_given { given } else { tensor }));
        Ok(())
    }

    fn output(&mut self, tensor: Tensor) -> Tensor {
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        if dtype == tensor.storage() {
            return tensor;
        }
        let output = Tensor::packed(packed(dtype), &shape, Definition::Map(tensor.at(&point(&shape, 0)).pack(dtype)));
        self.trace.push(Statement::Define(output));
        output
    }

    fn region(&mut self, region: &Region, arguments: Vec<Value>, frame: &mut Frame) -> Result<Vec<Value>> {
        let (wanted, given) = (region.params.len(), arguments.len());
        ensure!(wanted == given, "a region or function with {wanted} parameters is given {given} values");
        ensure!(self.depth < MAX_DEPTH, "calls and regions nest over {MAX_DEPTH} deep, or a function calls itself");
        frame.values.extend(region.params.iter().copied().zip(arguments));
        self.depth += 1;
        let traced = region.ops.iter().try_for_each(|op| {
            let results =
                self.op(op, frame).map_err(|error| if frame.is_composition { error } else { error.at(op.position) })?;
            if results.len() < op.results.len() {
                return Err(op.blame(error!("it has {} results, not {}", results.len(), op.results.len())));
            }
            frame.values.extend(op.results.iter().copied().zip(results));
            Ok(())
        });
        self.depth -= 1;
        traced.and_then(|()| frame.all(&region.yields))
    }

    fn op(&mut self, op: &Op, frame: &mut Frame) -> Result<Vec<Value>> {
        self.traced += 1;
        ensure!(self.traced <= MAX_TRACED, "the model has over {MAX_TRACED} ops once its calls are inlined");
        let arguments = frame.all(&op.operands).map_err(|error| op.blame(error))?;
        if !frame.is_composition {
            self.trace.subject = op.position.map_or(op.to_string(), |(line, _)| format!("{op} at line {line}"));
        }
        let path = || format!("{}/{}", frame.path, op.results.first().or(op.operands.first()).map_or(0, |it| it.0));
        match &*op.kind {
            IF | CASE => self.conditional(op, &arguments, frame),
            WHILE => self.repetition(op, arguments, frame),
            CALL => {
                let name = op.function("f")?;
                let function =
                    frame.module.functions.get(name).ok_or_else(|| error!("the function {name:?} has no body"))?;
                self.region(
                    &function.body,
                    arguments,
                    &mut Frame { values: FxHashMap::default(), path: path(), ..*frame },
                )
            }
            LITERAL => Ok(vec![Value::Literal(op.float("value", None)?)]),
            _ => {
                let is_dead = arguments.contains(&Value::Dead);
                let results = self.apply(Call { op, arguments, module: frame.module, path: path() });
                // A later round of a loop's shapes may yet give the operand a value, or this path may never run.
                let results = results.or_else(|error| {
                    self.trace.check(truth(!is_dead), &error)?;
                    Err(error)
                });
                // The positions of a composition's own ops are in another file.
                results.map_err(|it| if frame.is_composition { error!("{op}: {it}") } else { op.blame(it) })
            }
        }
    }

    /// Lowers an op by a composition, or else by its rule.
    pub fn apply(&mut self, mut call: Call) -> Result<Vec<Value>> {
        let Some((module, function)) = composition(self.compositions, &call.op.kind) else {
            call.give_literals_types(&mut self.trace);
            return ops::lower(self, &call);
        };
        let (op, mut operands, mut arguments) = (call.op, call.arguments.into_iter(), Vec::new());
        for index in 0..function.body.params.len() {
            let attr = |name| function.param_attrs.get(index).and_then(|attrs| attrs.get(name));
            arguments.push(match attr("aloop.attribute").and_then(Attr::as_text) {
                None => operands.next().ok_or_else(|| error!("it has too few operands"))?,
                Some(name) => match op.attrs.get(name).or(attr("aloop.default")) {
                    Some(&Attr::Float(number)) => Value::Literal(number),
                    Some(&Attr::Int(number)) if module.ty(function.body.params[index]).dtype == Some(DType::I64) => {
                        Value::Tensor(self.trace.scalar(DType::I64, int(number)))
                    }
                    Some(&Attr::Int(number)) => Value::Literal(number as f64),
                    Some(&Attr::Bool(flag)) => {
                        Value::Tensor(self.trace.constant(&Array::scalar(DType::Bool, flag.into()))?)
                    }
                    Some(Attr::Array(array)) => Value::Tensor(self.trace.constant(array)?),
                    Some(_) => Value::Tensor(
                        self.trace.vector(DType::I64, &op.ints(name)?.into_iter().map(int).collect::<Vec<_>>()),
                    ),
                    None => bail!("the attribute {name} is missing"),
                },
            });
        }
        ensure!(operands.next().is_none(), "it has too many operands");
        let mut frame = Frame { module, values: FxHashMap::default(), path: call.path, is_composition: true };
        let results = self.region(&function.body, arguments, &mut frame)?;
        let named = |name: &Attr| {
            let has_name = |attrs: &ir::Attrs| {
                attrs.get("aloop.name").and_then(Attr::as_text).map(|it| format!("{it}:0")).as_deref() == name.as_text()
            };
            let index = function.result_attrs.iter().position(has_name).or((results.len() == 1).then_some(0));
            let result = index.and_then(|index| results.get(index).cloned());
            result.ok_or_else(|| error!("its composition has no result with the aloop.name of {name}"))
        };
        if op.attrs.contains_key(RESULT_NAMES) {
            op.list(RESULT_NAMES)?.iter().map(named).collect()
        } else {
            Ok(results)
        }
    }
}

impl Frame<'_> {
    fn all(&self, values: &[ir::Value]) -> Result<Vec<Value>> {
        let known =
            |value| self.values.get(value).cloned().ok_or_else(|| error!("a value is used before it is defined"));
        values.iter().map(known).collect()
    }
}
