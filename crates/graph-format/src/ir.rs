//! The region IR that every model becomes. It has the structure of MLIR, and its control flow is only [`IF`], [`CASE`],
//! [`WHILE`] and [`CALL`]. The ops of a region run in order.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Array, DType, Error, Result, bail, error};

/// Takes a condition, and has two regions.
pub const IF: &str = "tf.IfRegion";
/// Takes an index, and has a region for each. The last is also the default.
pub const CASE: &str = "tf.CaseRegion";
/// Carries its operands. The first region yields the condition, and the second the next values.
pub const WHILE: &str = "tf.WhileRegion";
/// Calls the function that its attribute `f` names.
pub const CALL: &str = "tf.StatefulPartitionedCall";
/// Marks a constant that stands where there is no value, such as a result of a branch that was not taken.
pub const DEAD: &str = "_aloop_dead";
/// The attribute of a variable that holds its value from the checkpoint.
pub const INITIAL_VALUE: &str = "_aloop_initial_value";
/// For an op that has no known signature, the names by which a function's body refers to its results.
pub const RESULT_NAMES: &str = "_aloop_result_names";
/// How deeply regions, calls and attributes may nest.
pub const MAX_NESTING: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: BTreeMap<String, Function>,
    pub types: Vec<Type>,
    /// The version of the GraphDef, on which the meaning of some attributes depends.
    pub producer: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub body: Region,
    pub attrs: Attrs,
    /// These have an entry for each parameter and result, or none at all.
    pub param_attrs: Vec<Attrs>,
    pub result_attrs: Vec<Attrs>,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: Vec<Value>,
    pub ops: Vec<Op>,
    pub yields: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    /// The dialect and the op, such as `tf.AddV2`.
    pub kind: String,
    /// The node's name, if it has one.
    pub name: String,
    pub position: Option<(u32, u32)>,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub attrs: Attrs,
    pub regions: Vec<Region>,
}

/// What a file says of a value. Compiling infers the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Type {
    pub dtype: Option<DType>,
    /// A dimension that is not known is -1.
    pub shape: Option<Vec<i64>>,
    pub is_ref: bool,
    /// The value only orders ops.
    pub is_control: bool,
    pub quantization: Option<Arc<Quantization>>,
    /// What a resource or a variant holds.
    pub held: Option<Arc<Type>>,
}

/// An element `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
    /// The dimension along which they vary.
    pub axis: Option<usize>,
}

pub type Attrs = BTreeMap<String, Attr>;

#[derive(Clone, Debug, PartialEq)]
pub enum Attr {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Vec<u8>),
    Type(Type),
    Shape(Option<Vec<i64>>),
    Array(Array),
    Strings(Vec<usize>, Vec<Vec<u8>>),
    Function(String),
    List(Vec<Attr>),
    Dict(Attrs),
    /// Something that aloop has no use for, described.
    Other(String),
}

impl Type {
    pub fn of(dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..Self::default() }
    }

    pub fn shaped(dtype: DType, shape: &[usize]) -> Self {
        Self { shape: Some(shape.iter().map(|&dim| dim as i64).collect()), ..Self::of(dtype) }
    }

    pub fn control() -> Self {
        Self { is_control: true, ..Self::default() }
    }

    /// The type of a tensor with the same elements and any shape.
    pub fn unshaped(&self) -> Self {
        Self { shape: None, ..self.clone() }
    }
}

impl Attr {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }
}

impl Module {
    pub fn value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.types[value.0 as usize]
    }

    /// A new value for each of these, with its type of element.
    pub fn values_like(&mut self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.value(self.ty(value).unshaped())).collect()
    }

    /// Appends an op that has one result.
    pub fn push(&mut self, ops: &mut Vec<Op>, kind: &str, operands: &[Value], ty: Type) -> Value {
        let result = self.value(ty);
        ops.push(Op::new(kind, operands.to_vec(), vec![result]));
        result
    }

    pub fn constant(&mut self, ops: &mut Vec<Op>, array: Array) -> Value {
        let result = self.value(Type::shaped(array.dtype(), array.shape()));
        ops.push(Op::new("tf.Const", vec![], vec![result]).with("value", Attr::Array(array)));
        result
    }

    /// A stand-in for a value that does not exist on this path.
    pub fn dead(&mut self, ops: &mut Vec<Op>, like: Value) -> Value {
        let dtype = self.ty(like).dtype.unwrap_or(DType::F32);
        let result = self.value(Type::of(dtype));
        let op = match dtype {
            DType::Variant => Op::new("tf.OptionalNone", vec![], vec![result]),
            DType::Resource => Op::new("tf.VarHandleOp", vec![], vec![result])
                .with("dtype", Attr::Type(Type::of(DType::F32)))
                .with("shape", Attr::Shape(None)),
            DType::String => {
                Op::new("tf.Const", vec![], vec![result]).with("value", Attr::Strings(vec![], vec![vec![]]))
            }
            _ => {
                let zero = Array::new(dtype, [], vec![0; dtype.bytes()]).expect("the other types have a size");
                Op::new("tf.Const", vec![], vec![result]).with("value", Attr::Array(zero))
            }
        };
        ops.push(op.with(DEAD, Attr::Bool(true)));
        result
    }

    /// A copy with new values. `renamed` gives the replacements for those that it uses, and learns those it defines.
    pub fn copy_op(&mut self, op: &Op, renamed: &mut FxHashMap<Value, Value>) -> Op {
        let operands = op.operands.iter().map(|it| *renamed.get(it).unwrap_or(it)).collect();
        let regions = op.regions.iter().map(|region| self.copy_region(region, renamed)).collect();
        let results = self.rename(&op.results, renamed);
        let (kind, name, attrs) = (op.kind.clone(), op.name.clone(), op.attrs.clone());
        Op { kind, name, position: op.position, operands, results, attrs, regions }
    }

    pub fn copy_region(&mut self, region: &Region, renamed: &mut FxHashMap<Value, Value>) -> Region {
        let params = self.rename(&region.params, renamed);
        let ops = region.ops.iter().map(|op| self.copy_op(op, renamed)).collect();
        Region { params, ops, yields: region.yields.iter().map(|it| *renamed.get(it).unwrap_or(it)).collect() }
    }

    fn rename(&mut self, values: &[Value], renamed: &mut FxHashMap<Value, Value>) -> Vec<Value> {
        let copies: Vec<Value> = values.iter().map(|&value| self.value(self.ty(value).clone())).collect();
        renamed.extend(values.iter().copied().zip(copies.iter().copied()));
        copies
    }

    /// The functions that a region calls, directly or not, each once.
    pub fn callees<'a>(&'a self, region: &'a Region) -> Vec<(&'a str, &'a Function)> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![region]);
        while let Some(region) = pending.pop() {
            region.each_op(&mut |op| {
                if let Some((name, function)) = op.callee().and_then(|name| self.functions.get_key_value(name))
                    && seen.insert(name)
                {
                    found.push((name.as_str(), function));
                    pending.push(&function.body);
                }
            });
        }
        found
    }
}

impl Function {
    pub fn is_public(&self) -> bool {
        self.attrs.get("sym_visibility") != Some(&Attr::text("private"))
    }
}

impl Region {
    pub fn each_op<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        for op in &self.ops {
            visit(op);
            op.regions.iter().for_each(|region| region.each_op(visit));
        }
    }

    pub fn replace_uses(&mut self, replace: &impl Fn(Value) -> Value) {
        self.ops.iter_mut().for_each(|op| op.replace_uses(replace));
        self.yields.iter_mut().for_each(|value| *value = replace(*value));
    }
}

impl Op {
    pub fn new(kind: &str, operands: Vec<Value>, results: Vec<Value>) -> Self {
        Self { kind: kind.into(), operands, results, ..Self::default() }
    }

    pub fn with(mut self, name: &str, attr: Attr) -> Self {
        self.attrs.insert(name.into(), attr);
        self
    }

    pub fn with_regions(self, regions: Vec<Region>) -> Self {
        Self { regions, ..self }
    }

    /// Takes the name and the position of the op that it replaces.
    pub fn instead_of(self, other: &Op) -> Self {
        Self { name: other.name.clone(), position: other.position, ..self }
    }

    /// The kind without the dialect, if that is TensorFlow's.
    pub fn short_kind(&self) -> &str {
        self.kind.strip_prefix("tf.").unwrap_or(&self.kind)
    }

    pub fn callee(&self) -> Option<&str> {
        match self.attrs.get("f") {
            Some(Attr::Function(name)) if self.kind == CALL => Some(name),
            _ => None,
        }
    }

    /// Its operands, and the outer values that its regions use, each once.
    pub fn uses(&self) -> Vec<Value> {
        let (mut uses, mut seen) = (Vec::new(), FxHashSet::default());
        self.collect_uses(&mut uses, &mut seen);
        uses
    }

    fn collect_uses(&self, uses: &mut Vec<Value>, seen: &mut FxHashSet<Value>) {
        uses.extend(self.operands.iter().filter(|&&value| seen.insert(value)));
        for region in &self.regions {
            seen.extend(&region.params);
            for op in &region.ops {
                op.collect_uses(uses, seen);
                seen.extend(&op.results);
            }
            uses.extend(region.yields.iter().filter(|&&value| seen.insert(value)));
        }
    }

    pub fn replace_uses(&mut self, replace: &impl Fn(Value) -> Value) {
        self.operands.iter_mut().for_each(|value| *value = replace(*value));
        self.regions.iter_mut().for_each(|region| region.replace_uses(replace));
    }

    /// Names the op in an error.
    pub fn blame(&self, error: Error) -> Error {
        error.within(self).at(self.position)
    }

    fn attr<'a, T>(&'a self, name: &str, default: Option<T>, read: impl Fn(&'a Attr) -> Option<T>) -> Result<T> {
        match (self.attrs.get(name), default) {
            (Some(attr), _) => read(attr).ok_or_else(|| error!("the attribute {name} has the wrong type")),
            (None, Some(default)) => Ok(default),
            (None, None) => bail!("the attribute {name} is missing"),
        }
    }

    /// An attribute. Without a default, it must be there.
    pub fn int(&self, name: &str, default: impl Into<Option<i64>>) -> Result<i64> {
        self.attr(name, default.into(), |attr| if let Attr::Int(number) = attr { Some(*number) } else { None })
    }

    pub fn float(&self, name: &str, default: impl Into<Option<f64>>) -> Result<f64> {
        self.attr(name, default.into(), |attr| match *attr {
            Attr::Float(number) => Some(number),
            Attr::Int(number) => Some(number as f64),
            _ => None,
        })
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.attr(name, Some(default), |attr| if let Attr::Bool(flag) = attr { Some(*flag) } else { None })
    }

    pub fn text<'a>(&'a self, name: &str, default: impl Into<Option<&'a str>>) -> Result<&'a str> {
        self.attr(name, default.into(), Attr::as_text)
    }

    /// A text that need not be UTF-8, and is empty if the attribute is missing.
    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        self.attr(name, Some(&[][..]), |attr| if let Attr::Text(bytes) = attr { Some(&bytes[..]) } else { None })
    }

    pub fn list(&self, name: &str) -> Result<&[Attr]> {
        self.attr(name, Some(&[][..]), |attr| if let Attr::List(items) = attr { Some(&items[..]) } else { None })
    }

    /// A list of integers, which is empty if the attribute is missing.
    pub fn ints(&self, name: &str) -> Result<Vec<i64>> {
        self.attr(name, Some(Vec::new()), |attr| match attr {
            Attr::List(items) => items.iter().map(|it| if let Attr::Int(it) = it { Some(*it) } else { None }).collect(),
            Attr::Array(array) => Some((0..array.count()).map(|index| array.bits(index)).collect()),
            _ => None,
        })
    }

    /// A shape, whose rank is not known if the attribute is missing.
    pub fn shape(&self, name: &str) -> Result<Option<Vec<i64>>> {
        self.attr(name, Some(None), |attr| if let Attr::Shape(shape) = attr { Some(shape.clone()) } else { None })
    }

    pub fn function(&self, name: &str) -> Result<&str> {
        self.attr(name, None, |attr| if let Attr::Function(name) = attr { Some(name.as_str()) } else { None })
    }
}

/// How messages name it.
impl Display for Op {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.short_kind();
        if self.name.is_empty() { out.write_str(kind) } else { write!(out, "{kind} {:?}", self.name) }
    }
}
