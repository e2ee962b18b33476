//! Lists whose items are optionals or lists, which the gradients of nested control flow keep. Each tensor in the items
//! goes to a list of its own.

use aloop_graph_format::{DType, Result, bail};

use crate::lower::trace::Trace;
use crate::lower::value::{List, Value};
use crate::scalar::{Expr, int};
use crate::tensor::Tensor;

/// It comes first in a tuple that stands for a list.
fn list_mark() -> Value {
    Value::Opaque("a list in a list".into())
}

/// Stores `item` at `index`, which is below `length`.
pub(super) fn set(trace: &mut Trace, parts: &Value, length: Expr, index: Tensor, item: &Value) -> Result<Value> {
    Ok(match (parts, item) {
        (_, Value::Dead) => parts.clone(),
        (Value::Dead | Value::Opaque(_), Value::Opaque(_)) => item.clone(),
        (Value::Dead, Value::Tensor(_)) => set(trace, &Value::List(List::new(int(0), None)), length, index, item)?,
        (Value::List(list), &Value::Tensor(item)) => {
            let length = trace.dimension(list.length.at_least(length))?;
            Value::List(list.clone().set(trace, length, index, item, "Update")?)
        }
        (Value::Dead, Value::Tuple(items)) => {
            set(trace, &Value::Tuple(vec![Value::Dead; items.len()]), length, index, item)?
        }
        (Value::Tuple(parts), Value::Tuple(items)) if parts.len() == items.len() => Value::Tuple(
            parts.iter().zip(items).map(|(part, it)| set(trace, part, length, index, it)).collect::<Result<_>>()?,
        ),
        (_, Value::List(list)) => {
            let (own, size) = (trace.scalar(DType::I64, list.length), |axis| Value::of(list.size(axis)));
            let sizes = list.rows.map_or(Value::Dead, |rows| Value::Tuple((0..rows.rank() - 1).map(size).collect()));
            let fields = vec![list_mark(), Value::Tensor(own), Value::of(list.rows), sizes, (*list.parts).clone()];
            set(trace, parts, length, index, &Value::Tuple(fields))?
        }
        _ => bail!("the list cannot hold {} beside its other items", item.describe()),
    })
}

pub(super) fn get(trace: &mut Trace, parts: &Value, index: Expr) -> Result<Value> {
    let items = match parts {
        Value::List(list @ List { rows: Some(rows), .. }) => {
            return list.get(trace, index, rows.dtype(), None).map(Value::Tensor);
        }
        Value::Tuple(parts) => parts.iter().map(|part| get(trace, part, index)).collect::<Result<Vec<_>>>()?,
        Value::Opaque(_) => return Ok(parts.clone()),
        _ => return Ok(Value::Dead),
    };
    match &items[..] {
        [mark, Value::Tensor(length), rows, sizes, parts] if *mark == list_mark() => {
            let (length, rows) = (trace.only(*length)?, rows.tensor());
            let sizes: Vec<_> =
                if let Value::Tuple(sizes) = sizes { sizes.iter().map(Value::tensor).collect() } else { Vec::new() };
            for table in sizes.iter().chain([&rows]).flatten() {
                trace.check(length.not_above(table.dim(0)), "an item of a list was never set")?;
            }
            Ok(Value::List(List {
                length: trace.dimension(length)?,
                rows,
                sizes,
                declared: None,
                parts: Box::new(parts.clone()),
            }))
        }
        _ => Ok(Value::Tuple(items)),
    }
}
