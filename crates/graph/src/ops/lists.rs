//! TensorLists, TensorArrays and stacks. All are a [`List`], whose items are the rows of one tensor.

use aloop_graph_format::{DType, Result, bail, ensure, error};

use super::Rule::{Many, One};
use super::gather::{self, index_at};
use super::state::handle;
use super::{Call, Rules, elementwise, layout, nested, ranked, reduce, same_type, slices, spliced, values};
use crate::lower::trace::{MAX_ELEMENTS, Trace};
use crate::lower::value::{List, Value};
use crate::program::{Block, Item, Statement};
use crate::scalar::{Expr, Ty, int, truth};
use crate::tensor::{Combiner, Definition, Tensor};

pub(super) const RULES: Rules = &[
    ("EmptyTensorList TensorListReserve TensorArrayV3 StackV2", Many(create)),
    ("TensorListFromTensor", Many(from_tensor)),
    (
        "TensorListLength TensorArraySizeV3",
        One(|trace, call| Ok(trace.scalar(DType::I32, operand(trace, call)?.length))),
    ),
    ("TensorListElementShape", One(element_shape)),
    ("TensorListGetItem TensorArrayReadV3", Many(get_op)),
    ("TensorListSetItem TensorArrayWriteV3 TensorListPushBack StackPushV2", Many(set_op)),
    ("TensorListPopBack StackPopV2", Many(pop)),
    ("TensorListResize", Many(resize)),
    ("TensorListStack", One(stack_op)),
    ("TensorListGather TensorArrayGatherV3", One(gather_op)),
    ("TensorListScatter TensorListScatterV2 TensorListScatterIntoExistingList TensorArrayScatterV3", Many(scatter)),
    ("TensorListConcat TensorListConcatV2 TensorArrayConcatV3", Many(concat)),
    ("TensorListSplit TensorArraySplitV3", Many(split)),
    ("TensorArrayGradV3", Many(gradient)),
];

/// The handles of arrays that grow when they are written past their end, and of those whose writes add up, start so.
const GROWING: &str = "growing";
const GRADIENT: &str = "gradient";

type Declared = Option<Vec<Option<Expr>>>;

/// The list that the first operand is, or is the handle of.
fn operand(trace: &Trace, call: &Call) -> Result<List> {
    let value = if let Value::Handle(key) = call.value(0)? {
        trace.states.get(key).unwrap_or(&Value::Dead)
    } else {
        call.value(0)?
    };
    match value {
        Value::List(list) => Ok(list.clone()),
        Value::Dead => Ok(List::new(int(0), None)),
        other => bail!("operand 1 is {}, not a list", other.describe()),
    }
}

/// The result of an op that changes its list. For an array that is its flow, which only orders ops.
fn changed(trace: &mut Trace, call: &Call, list: List) -> Result<Vec<Value>> {
    let Value::Handle(key) = call.value(0)? else { return Ok(vec![Value::List(list)]) };
    trace.states.insert(key.clone(), Value::List(list));
    Ok(vec![call.value(call.arguments.len() - 1)?.clone()])
}

fn has_kind(call: &Call, kind: &str) -> bool {
    handle(call).is_ok_and(|key| key.starts_with(kind))
}

/// The shape that a list op's operand, or else an array op's attribute, declares for items.
fn declared(trace: &mut Trace, call: &Call, operand: usize) -> Result<Declared> {
    let dims = match call.name().starts_with("TensorArray")
        || call.name().starts_with("Stack")
        || operand >= call.arguments.len()
    {
        true => call.op.shape("element_shape")?.map(|dims| dims.into_iter().map(int).collect()),
        false if call.tensor(operand)?.rank() == 0 => None,
        false => Some(call.integers(trace, operand)?),
    };
    let known = |dim: Expr| Some(dim).filter(|dim| dim.range().0 >= 0 && dim.range().1 <= MAX_ELEMENTS);
    Ok(dims.map(|dims: Vec<Expr>| dims.into_iter().map(known).collect()))
}

fn item_type(call: &Call, result: usize) -> Result<DType> {
    call.dtype(result, "element_dtype", None)
}

impl List {
    pub(super) fn size(&self, axis: usize) -> Option<Tensor> {
        self.sizes.get(axis).copied().flatten()
    }

    /// Its rows. If no item was set, those are zeros of the declared shape.
    fn rows(&self, trace: &mut Trace, dtype: DType, hint: Declared) -> Result<Tensor> {
        if let Some(rows) = self.rows {
            ensure!(rows.dtype() == dtype, "the list holds {}, not {dtype}", rows.dtype());
            return Ok(rows);
        }
        let dims = match (self.declared.clone(), hint) {
            (Some(own), Some(hint)) if own.len() == hint.len() => {
                Some(own.into_iter().zip(hint).map(|(a, b)| a.or(b)).collect())
            }
            (own, hint) => own.or(hint),
        };
        let dims: Option<Vec<Expr>> = dims.and_then(|dims| dims.into_iter().collect());
        trace.check(truth(dims.is_some()), "no item was set, and their shape is not declared")?;
        trace.fill(dtype, &[vec![self.length], dims.unwrap_or_default()].concat(), Ty::of(dtype).int(0))
    }

    pub(super) fn get(&self, trace: &mut Trace, index: Expr, dtype: DType, hint: Declared) -> Result<Tensor> {
        trace.check(index.indexes(self.length), "an index is out of range for the list")?;
        let rows = self.rows(trace, dtype, hint)?;
        let dim = |axis: usize| {
            self.size(axis - 1)
                .map_or(rows.dim(axis), |sizes| trace.settle(sizes.at(&[index]).at_least(0).at_most(rows.dim(axis))))
        };
        let shape: Vec<Expr> = (1..rows.rank()).map(dim).collect();
        let item = trace.map(dtype, &shape, |at| rows.at(&[&[index], at].concat()))?;
        Ok(trace.detach(item))
    }

    /// Writes the rows of `items` at `indices`, which must be in range for the new `length`.
    pub(super) fn set(
        mut self,
        trace: &mut Trace,
        length: Expr,
        indices: Tensor,
        items: Tensor,
        how: &str,
    ) -> Result<Self> {
        let mut shape = items.shape()[indices.rank()..].to_vec();
        let declared = self.declared.clone().unwrap_or(vec![None; shape.len()]);
        shape = trace.same_shape(
            &declared
                .iter()
                .zip(shape.iter().chain([int(-1)].iter().cycle()))
                .map(|(a, &b)| a.unwrap_or(b))
                .collect::<Vec<_>>(),
            &shape,
        )?;
        let zeros = |trace: &mut Trace| trace.fill(items.dtype(), &[&[length], &shape[..]].concat(), items.ty().int(0));
        let (rows, grows) = (self.rows.map_or_else(|| zeros(trace), Ok)?, length != self.length && self.rows.is_some());
        ensure!(rows.rank() == shape.len() + 1, "the items of a list differ in rank, which is not supported");
        let mut room = rows.shape();
        self.sizes.resize(shape.len(), None);
        for (axis, &dim) in shape.iter().enumerate() {
            if declared[axis].is_some() && self.size(axis).is_none() {
                trace.same_shape(&[room[axis + 1]], &[dim])?;
            } else if room[axis + 1] != dim || self.size(axis).is_some() {
                let sizes = self.size(axis).map_or_else(|| trace.fill(DType::I64, &room[..1], room[axis + 1]), Ok)?;
                let sizes =
                    with_room(trace, sizes, &[if grows { doubled(sizes.dim(0), length) } else { sizes.dim(0) }])?;
                let new = trace.fill(DType::I64, &indices.shape(), dim)?;
                self.sizes[axis] = Some(gather::scatter_rows(trace, sizes, indices, new, "Update")?);
                room[axis + 1] = room[axis + 1].at_least(dim);
            }
        }
        if grows {
            room[0] = doubled(room[0], length);
        }
        let rows = with_room(trace, rows, &room)?;
        let rows = gather::scatter(trace, rows, items, indices.rank(), how, |at| vec![index_at(indices, at)])?;
        Ok(Self { length, rows: Some(rows), ..self })
    }

    /// The rows that are items, which must have one shape but for the axes before `from`.
    fn stacked(&self, trace: &mut Trace, dtype: DType, hint: Declared, from: usize) -> Result<Tensor> {
        let rows = self.rows(trace, dtype, hint)?;
        let mut shape = spliced(&rows.shape(), 0, &[self.length]);
        for (axis, sizes) in (from..rows.rank() - 1).filter_map(|axis| Some((axis, self.size(axis)?))) {
            let most = trace.reduce(Combiner::Max, DType::I64, &[], &[self.length], |_, at| sizes.at(at))?;
            let most = trace.only(most)?.at_least(0).at_most(rows.dim(axis + 1));
            // An item that was never set has no size.
            trace.check_all(
                &[self.length],
                |at| sizes.at(at).equals(most) | sizes.at(at).equals(0),
                "the items differ in shape",
            )?;
            shape[axis + 1] = trace.settle(most);
        }
        slices::window(trace, rows, &vec![int(0); rows.rank()], &shape)
    }
}

/// A capacity that is enough for `length`. Doubling keeps the time of adding items in step with their number.
fn doubled(capacity: Expr, length: Expr) -> Expr {
    length.not_above(capacity).select(capacity, length.at_least((capacity * 2).at_most(MAX_ELEMENTS)))
}

/// Enlarges a tensor to `shape`, and copies it only if that is larger.
fn with_room(trace: &mut Trace, x: Tensor, shape: &[Expr]) -> Result<Tensor> {
    let shape: Vec<Expr> = shape.iter().map(|&dim| trace.settle(dim)).collect();
    let fits = shape.iter().zip(x.shape()).fold(truth(true), |all, (&dim, own)| all & dim.equals(own));
    if fits.is_const() {
        return layout::enlarge(trace, x, &shape);
    }
    let mut statements = Vec::new();
    let larger = trace.within(&mut statements, |trace| layout::enlarge(trace, x, &shape))?;
    let branch = |statements, tensor| Block { statements, yields: vec![Item::Tensor(tensor)] };
    let (result, branches) =
        (Tensor::new(x.dtype(), &shape, Definition::Given), vec![branch(statements, larger), branch(Vec::new(), x)]);
    trace.push(Statement::Branch { selector: fits.cast(Ty::I32), branches, results: vec![Item::Tensor(result)] });
    Ok(result)
}

fn create(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let length = match call.name() {
        "TensorListReserve" => call.integer(trace, 1)?,
        "TensorArrayV3" => call.integer(trace, 0)?,
        _ => int(0),
    };
    let list = Value::List(List::new(trace.dimension(length)?, declared(trace, call, 0)?));
    if call.name().contains("List") {
        return Ok(vec![list]);
    }
    let key = format!("{} at {}.", if call.op.flag("dynamic_size", false)? { GROWING } else { "array" }, call.path);
    trace.states.retain(|other, _| !other.ends_with(&key));
    trace.states.insert(key.clone(), list);
    Ok(vec![Value::Handle(key), Value::Tensor(trace.scalar(DType::F32, int(0)))])
}

fn from_tensor(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let rows = ranked(call.tensor(0)?, 1..)?;
    Ok(vec![Value::List(List { rows: Some(rows), ..List::new(rows.dim(0), declared(trace, call, 1)?) })])
}

fn element_shape(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let dtype = call.index_type(0, "shape_type", DType::I32)?;
    Ok(match operand(trace, call)?.declared {
        Some(dims) => trace.vector(dtype, &dims.into_iter().map(|dim| dim.unwrap_or(int(-1))).collect::<Vec<_>>()),
        None => trace.scalar(dtype, int(-1)),
    })
}

/// The item at an index, which is the op's result number `result`.
fn item(trace: &mut Trace, call: &Call, list: &List, index: Expr, result: usize, hint: Declared) -> Result<Value> {
    if list.rows.is_some() || *list.parts == Value::Dead {
        return list.get(trace, index, item_type(call, result)?, hint).map(Value::Tensor);
    }
    trace.check(index.indexes(list.length), "an index is out of range for the list")?;
    nested::get(trace, &list.parts, index)
}

fn get_op(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (list, index, hint) = (operand(trace, call)?, call.integer(trace, 1)?, declared(trace, call, 2)?);
    Ok(vec![item(trace, call, &list, index, 0, hint)?])
}

fn set_op(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (list, pushes) = (operand(trace, call)?, call.name().contains("Push"));
    let (index, item) = if pushes { (list.length, call.value(1)?) } else { (call.integer(trace, 1)?, call.value(2)?) };
    let grows = pushes || has_kind(call, GROWING) || call.op.flag("resize_if_index_out_of_bounds", false)?;
    let length = if grows { trace.dimension(list.length.at_least(index + 1))? } else { list.length };
    trace.check(index.indexes(length), "an index is out of range for the list")?;
    let index = trace.scalar(DType::I64, index);
    let list = match *item {
        Value::Tensor(item) => {
            list.set(trace, length, index, item, if has_kind(call, GRADIENT) { "Add" } else { "Update" })?
        }
        _ => List { length, parts: Box::new(nested::set(trace, &list.parts, length, index, item)?), ..list },
    };
    changed(trace, call, list)
}

fn pop(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (mut list, hint, is_stack) = (operand(trace, call)?, declared(trace, call, 1)?, call.name() == "StackPopV2");
    let item = item(trace, call, &list, list.length - 1, usize::from(!is_stack), hint)?;
    list.length = (list.length - 1).at_least(0);
    // Spare rows are zeros, since a list can grow past them without setting them.
    if let Some(rows) = list.rows.filter(|_| !is_stack) {
        let (index, zero) = (trace.scalar(DType::I64, list.length), trace.scalar(rows.dtype(), int(0)));
        list.rows = Some(gather::scatter_rows(trace, rows, index, zero, "Update")?);
    }
    let rest = changed(trace, call, list)?;
    Ok(rest.into_iter().filter(|_| !is_stack).chain([item]).collect())
}

fn resized(trace: &mut Trace, list: List, length: Expr) -> Result<List> {
    let mut resize = |x: Option<Tensor>| {
        let Some(x) = x.filter(|_| length != list.length) else { return Ok(x) };
        let kept =
            slices::window(trace, x, &vec![int(0); x.rank()], &spliced(&x.shape(), 0, &[length.at_most(list.length)]))?;
        layout::enlarge(trace, kept, &spliced(&x.shape(), 0, &[length])).map(Some)
    };
    Ok(List {
        length,
        rows: resize(list.rows)?,
        sizes: list.sizes.iter().map(|&it| resize(it)).collect::<Result<_>>()?,
        ..list
    })
}

fn resize(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (list, length) = (operand(trace, call)?, call.integer(trace, 1)?);
    let length = trace.dimension(length)?;
    Ok(vec![Value::List(resized(trace, list, length)?)])
}

fn stack_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (list, hint, count) = (operand(trace, call)?, declared(trace, call, 1)?, call.op.int("num_elements", -1)?);
    let length = if count < 0 { list.length } else { trace.same_shape(&[list.length], &[int(count)])?[0] };
    List { length, ..list }.stacked(trace, item_type(call, 0)?, hint, 0)
}

fn gather_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (list, hint, indices) = (operand(trace, call)?, declared(trace, call, 2)?, ranked(call.indices(1)?, 1..=1)?);
    gather::check_indices(trace, indices, list.length)?;
    let (dtype, rows) = (item_type(call, 0)?, list.rows(trace, item_type(call, 0)?, hint)?);
    let mut chosen = |x: Tensor| gather::gather(trace, x, indices, 0, 0);
    let sizes = list.sizes.iter().map(|it| it.map(&mut chosen).transpose()).collect::<Result<_>>()?;
    List { rows: Some(chosen(rows)?), sizes, ..List::new(indices.dim(0), None) }.stacked(trace, dtype, None, 0)
}

fn scatter(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (items, indices, list) = match call.name() {
        "TensorArrayScatterV3" => (2, 1, operand(trace, call)?),
        "TensorListScatterIntoExistingList" => (1, 2, operand(trace, call)?),
        _ => {
            let length = if call.arguments.len() > 3 { call.integer(trace, 3)?.at_least(0) } else { int(0) };
            (0, 1, List::new(trace.dimension(length)?, declared(trace, call, 2)?))
        }
    };
    let (items, indices) = (ranked(call.tensor(items)?, 1..)?, call.indices(indices)?);
    trace.same_shape(&items.shape()[..1], &indices.shape())?;
    let grows = call.name().contains("List") || has_kind(call, GROWING);
    let length = if grows { list.length.at_least(gather::span(trace, indices)?) } else { list.length };
    gather::check_indices(trace, indices, length)?;
    let list = list.set(trace, length, indices, items, if has_kind(call, GRADIENT) { "Add" } else { "Update" })?;
    changed(trace, call, list)
}

/// Where each of the parts with these lengths starts, and their total.
fn starts(trace: &mut Trace, lengths: Tensor) -> Result<(Tensor, Expr)> {
    let total = trace.reduce(Combiner::Sum, DType::I64, &[], &lengths.shape(), |_, at| lengths.at(at))?;
    let total = trace.only(total)?;
    Ok((reduce::scan(trace, lengths, 0, true, false, int(0), |a, b| a + b)?, trace.dimension(total)?))
}

fn concat(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (list, hint) = (operand(trace, call)?, declared(trace, call, 1)?);
    let rows = list.stacked(trace, item_type(call, 0)?, hint, 1)?;
    let shape = ranked(rows, 2..)?.shape();
    let Some(sizes) = list.size(0) else {
        let lengths = trace.fill(DType::I64, &shape[..1], shape[1])?;
        return Ok(values([layout::reshape(trace, rows, &spliced(&shape[1..], 0, &[shape[0] * shape[1]]))?, lengths]));
    };
    let lengths = slices::window(trace, sizes, &[int(0)], &shape[..1])?;
    let (starts, total) = starts(trace, lengths)?;
    // Each row overwrites the padding of the one before.
    let blank = trace.fill(rows.dtype(), &spliced(&shape[1..], 0, &[total + shape[1]]), rows.ty().int(0))?;
    let all = gather::scatter(trace, blank, rows, 2, "Update", |at| vec![starts.at(&at[..1]) + at[1]])?;
    Ok(values([slices::window(trace, all, &vec![int(0); all.rank()], &spliced(&all.shape(), 0, &[total]))?, lengths]))
}

fn split(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let is_array = call.name().contains("Array");
    let x = ranked(call.tensor(is_array.into())?, 1..)?;
    ensure!(
        !is_array || operand(trace, call)?.rows.is_none(),
        "splitting into an array that has items is not supported"
    );
    let lengths = elementwise::cast(trace, ranked(call.indices(2)?, 1..=1)?, DType::I64)?;
    gather::check_indices(trace, lengths, x.dim(0) + 1)?;
    let ((starts, total), longest) = (starts(trace, lengths)?, (gather::span(trace, lengths)? - 1).at_least(0));
    trace.same_shape(&[total], &x.shape()[..1])?;
    let padded = layout::enlarge(trace, x, &spliced(&x.shape(), 0, &[x.dim(0) + longest]))?;
    let shape = spliced(&x.shape(), 0, &[lengths.dim(0), longest]);
    let rows = trace.map(x.dtype(), &shape, |at| padded.at(&spliced(&at[1..], 0, &[starts.at(&at[..1]) + at[1]])))?;
    changed(trace, call, List { rows: Some(rows), sizes: vec![Some(lengths)], ..List::new(shape[0], None) })
}

/// The array that gathers the gradients of another's items.
fn gradient(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (key, forward) =
        (format!("{GRADIENT} {:?} of {}", call.op.text("source", "")?, handle(call)?), operand(trace, call)?);
    let list = match trace.states.get(&key).cloned() {
        // A loop that makes the array finds it empty on its first trip.
        Some(Value::List(mut list)) => {
            let length = list.length.at_least(forward.length);
            let length = trace.settle(length);
            let mut grown = |x: Tensor| with_room(trace, x, &spliced(&x.shape(), 0, &[x.dim(0).at_least(length)]));
            (list.rows, list.length) = (list.rows.map(&mut grown).transpose()?, length);
            List { sizes: list.sizes.iter().map(|it| it.map(&mut grown).transpose()).collect::<Result<_>>()?, ..list }
        }
        _ => zeros_like(trace, &forward)?,
    };
    trace.states.insert(key.clone(), Value::List(list));
    Ok(vec![Value::Handle(key), call.value(1)?.clone()])
}

pub(super) fn zeros_like(trace: &mut Trace, list: &List) -> Result<List> {
    let rows = list.rows.map(|rows| trace.fill(rows.dtype(), &rows.shape(), rows.ty().int(0))).transpose()?;
    Ok(List { rows, ..list.clone() })
}

pub(super) fn add(trace: &mut Trace, a: List, b: List) -> Result<List> {
    let length = trace.same_shape(&[a.length], &[b.length])?[0];
    let Some((left, right)) = a.rows.zip(b.rows) else { return Ok(if a.rows.is_some() { a } else { b }) };
    let dtype = same_type(&[super::Class::Numbers.admit(left)?, right])?;
    let [left, right] = [a, b].map(|list| List { length, ..list }.stacked(trace, dtype, None, 0).map(Value::Tensor));
    match elementwise::add_all(trace, &[left?, right?])? {
        Value::Tensor(rows) => Ok(List { rows: Some(rows), ..List::new(length, None) }),
        other => Err(error!("the sum is {}", other.describe())),
    }
}
