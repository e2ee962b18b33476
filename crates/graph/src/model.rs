//! A model that has been read, and what can be made of it.

use std::fmt::{self, Display};
use std::path::Path;

use aloop_builder::{Emit, Options, Target};
use aloop_graph_format::ir::{Module, Type};
use aloop_graph_format::{
    self as format, Array, DType, Error, Loops, Result, Selection, bail, ensure, error, parse_mlir,
};

use crate::emit::{self, Built};
use crate::program::{Item, Program};
use crate::schedule::PASSES;
use crate::{Compiled, header, lower};

/// Reading and lowering recurse to the stated limits of nesting.
const STACK_BYTES: usize = 256 << 20;

/// A TensorFlow graph or an MLIR function, with its inputs and outputs chosen.
#[derive(Clone, Debug)]
pub struct Model {
    graph: format::Model,
    inputs: Vec<Port>,
    compositions: Vec<Module>,
}

/// An input or an output. It displays as `name: float32[?, 3]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its key.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Nothing if the rank is not known, and otherwise each dimension that is the same in every call.
    pub shape: Option<Vec<Option<usize>>>,
}

/// The kinds of file that a model converts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// MLIR text.
    Mlir,
    /// A binary GraphDef.
    GraphDef,
    /// A GraphDef in protobuf's text format.
    GraphDefText,
}

/// A model compiled for other programs to call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Library {
    /// The object, shared library, WebAssembly module or listing.
    pub bytes: Vec<u8>,
    /// The C header that declares its functions.
    pub header: String,
}

/// A step of compiling, and the model's text after it.
#[doc(hidden)]
pub struct Stage {
    pub name: &'static str,
    pub language: &'static str,
    pub text: String,
}

/// The model in the core's IR, with what its callers must know.
pub(crate) struct Lowered {
    pub built: Built,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// Also gives the work its own tables of expressions and tensors, which end with the thread.
fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(Error::new)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Port {
    fn new(name: &str, ty: &Type) -> Option<Self> {
        let shape = ty.shape.as_ref().map(|dims| dims.iter().map(|&dim| usize::try_from(dim).ok()).collect());
        Some(Self { name: name.into(), dtype: ty.dtype?, shape })
    }

    /// Whether a key is its name, with or without the `:0` of a tensor.
    pub fn is_named(&self, key: &str) -> bool {
        self.name.strip_suffix(":0").unwrap_or(&self.name) == key.strip_suffix(":0").unwrap_or(key)
    }
}

/// The array for each port.
pub(crate) fn matched<'a, K: AsRef<str>>(ports: &[Port], inputs: &'a [(K, Array)]) -> Result<Vec<&'a Array>> {
    if let Some((key, _)) = inputs.iter().find(|(key, _)| !ports.iter().any(|port| port.is_named(key.as_ref()))) {
        bail!("there is no input {:?}; it has {}", key.as_ref(), format::some_of(ports.iter().map(|port| &port.name)));
    }
    let array = |port: &Port| {
        let given = inputs.iter().find(|it| port.is_named(it.0.as_ref()));
        let array = &given.ok_or_else(|| error!("the input {port} is missing"))?.1;
        let fits = |dims: &Vec<Option<usize>>| {
            dims.len() == array.shape().len() && dims.iter().zip(array.shape()).all(|(a, b)| a.is_none_or(|a| a == *b))
        };
        // numpy has plain integers in place of the quantized types.
        let is_alike = array.dtype() == port.dtype || port.dtype.to_string() == format!("q{}", array.dtype());
        ensure!(
            is_alike && port.shape.as_ref().is_none_or(fits),
            "the input {port} is given as {}{:?}",
            array.dtype(),
            array.shape()
        );
        Ok(array)
    };
    ports.iter().map(array).collect()
}

impl Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims = |dims: &Vec<Option<usize>>| {
            dims.iter().map(|dim| dim.map_or("?".into(), |it| it.to_string())).collect::<Vec<_>>().join(", ")
        };
        write!(out, "{}: {}[{}]", self.name.escape_debug(), self.dtype, self.shape.as_ref().map_or("...".into(), dims))
    }
}

impl Model {
    /// Reads a GraphDef, MLIR text, or a SavedModel's folder. The contents tell which it is.
    pub fn open(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        let path = path.as_ref();
        Self::new(on_own_thread(|| format::Model::open(path, selection))?)
    }

    /// Reads a GraphDef, MLIR text, or a `saved_model.pb` whose signature needs no variables.
    pub fn from_bytes(bytes: &[u8], selection: &Selection) -> Result<Self> {
        Self::new(on_own_thread(|| format::Model::from_bytes(bytes, None, selection))?)
    }

    #[doc(hidden)]
    pub fn from_file(bytes: &[u8], path: &Path, selection: &Selection) -> Result<Self> {
        Self::new(on_own_thread(|| format::Model::from_bytes(bytes, path.parent(), selection))?)
    }

    fn new(graph: format::Model) -> Result<Self> {
        let port = |(name, &param): (&String, _)| {
            Port::new(name, graph.module.ty(param)).ok_or_else(|| error!("the type of the input {name:?} is not known"))
        };
        let inputs = graph.inputs.iter().zip(&graph.entry.params).map(port).collect::<Result<_>>()?;
        Ok(Self { graph, inputs, compositions: Vec::new() })
    }

    /// Its inputs, in the order in which compiled code takes them.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The keys of its outputs, in order.
    pub fn output_names(&self) -> &[String] {
        &self.graph.outputs
    }

    /// Its outputs, with the types and shapes that follow from those of its inputs.
    pub fn outputs(&self) -> Result<Vec<Port>> {
        on_own_thread(|| Ok(self.outputs_of(&lower::lower(&self.graph, &self.inputs, &self.compositions)?)))
    }

    /// Lists all the ops that are not supported, as compiling would.
    #[doc(hidden)]
    pub fn check_ops(&self) -> Result<()> {
        on_own_thread(|| lower::check_ops(&self.graph, &self.compositions))
    }

    /// Checks the keys, types and shapes of inputs, as a call would.
    #[doc(hidden)]
    pub fn check_inputs(&self, inputs: &[(String, Array)]) -> Result<()> {
        matched(&self.inputs, inputs).map(drop)
    }

    /// Replaces each call by the body of its function. This changes only what [`Model::convert`] writes.
    pub fn inline_calls(&mut self) -> Result<()> {
        on_own_thread(|| self.graph.inline_calls())
    }

    /// States an input's rank, and the dimensions that are the same in every call. Compiling needs the rank of each
    /// input, and makes better code for dimensions that it knows.
    pub fn set_shape(&mut self, input: &str, shape: &[Option<usize>]) -> Result<()> {
        let index = self
            .inputs
            .iter()
            .position(|port| port.is_named(input))
            .ok_or_else(|| error!("there is no input {input:?}"))?;
        let own = self.inputs[index].shape.clone().unwrap_or(shape.into());
        let agrees =
            own.len() == shape.len() && own.iter().zip(shape).all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b));
        ensure!(agrees, "that shape does not fit the input {}", self.inputs[index]);
        let dims: Vec<Option<usize>> = own.iter().zip(shape).map(|(a, b)| a.or(*b)).collect();
        let param = self.graph.entry.params[index];
        self.graph.module.types[param.0 as usize].shape =
            Some(dims.iter().map(|dim| dim.map_or(-1, |it| it as i64)).collect());
        self.inputs[index].shape = Some(dims);
        Ok(())
    }

    /// Defines ops by MLIR functions that have their names. These replace any earlier definitions, and aloop's own.
    pub fn add_ops(&mut self, mlir: &str) -> Result<()> {
        self.compositions.push(on_own_thread(|| parse_mlir(mlir))?);
        Ok(())
    }

    /// The model as a file of another kind, which has the same inputs and outputs.
    pub fn convert(&self, format: Format, loops: Loops) -> Result<Vec<u8>> {
        on_own_thread(|| match format {
            Format::Mlir => self.graph.to_mlir(loops).map(Into::into),
            Format::GraphDef => self.graph.to_graph_def(loops),
            Format::GraphDefText => self.graph.to_graph_def_text(loops).map(Into::into),
        })
    }

    /// Compiles it into this process.
    pub fn compile(&self, options: &Options) -> Result<Compiled> {
        let target = options.cpu_or_host().map_err(Error::new)?.target();
        Compiled::new(self.lower(target, options, "")?, options)
    }

    /// Compiles it to a file. The names of its C functions and types start with `prefix`.
    pub fn emit(&self, target: Target, kind: Emit, prefix: &str, options: &Options) -> Result<Library> {
        let is_name = !prefix.starts_with(|it: char| it.is_ascii_digit())
            && prefix.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        ensure!(is_name, "the prefix {prefix:?} cannot start a name in C");
        ensure!(kind != Emit::Executable, "a model is not a program; it can be an object or a shared library");
        let lowered = self.lower(target, options, prefix)?;
        let header = header::text(&lowered, prefix);
        Ok(Library { bytes: lowered.built.module.emit(kind, options).map_err(Error::new)?, header })
    }

    /// The model after each step of compiling.
    #[doc(hidden)]
    pub fn stages(&self, target: Target, options: &Options) -> Result<Vec<Stage>> {
        let text = on_own_thread(|| self.graph.to_mlir(Loops::Structured))?;
        let mut stages = vec![Stage { name: "structure", language: "MLIR", text }];
        on_own_thread(|| {
            let watch =
                |name, program: &Program| stages.push(Stage { name, language: "tensors", text: program.to_string() });
            self.scheduled(watch).map(drop)
        })?;
        for (name, language, kind) in [("optimize", "SSA", Emit::Ir), ("assemble", target.name(), Emit::Assembly)] {
            let text = String::from_utf8_lossy(&self.emit(target, kind, "model_", options)?.bytes).into();
            stages.push(Stage { name, language, text });
        }
        Ok(stages)
    }

    /// `watch` sees the program after each pass.
    fn scheduled(&self, mut watch: impl FnMut(&'static str, &Program)) -> Result<Program> {
        let mut program = lower::lower(&self.graph, &self.inputs, &self.compositions)?;
        watch("trace", &program);
        for (name, pass) in PASSES {
            pass(&mut program);
            watch(name, &program);
        }
        Ok(program)
    }

    fn outputs_of(&self, program: &Program) -> Vec<Port> {
        let port = |((item, &dtype), name): ((&Item, _), &String)| {
            let Item::Tensor(tensor) = item else { unreachable!("each output is a tensor") };
            let shape = tensor.shape().iter().map(|dim| dim.as_int().map(|it| it as usize)).collect();
            Port { name: name.clone(), dtype, shape: Some(shape) }
        };
        program.body.yields.iter().zip(&program.output_types).zip(&self.graph.outputs).map(port).collect()
    }

    fn lower(&self, target: Target, options: &Options, prefix: &str) -> Result<Lowered> {
        let cpu = (target != Target::Wasm32Wasip1).then(|| options.cpu_for(target)).transpose().map_err(Error::new)?;
        on_own_thread(|| {
            let program = self.scheduled(|_, _| ())?;
            let names: Vec<&str> = self.inputs.iter().map(|port| &*port.name).collect();
            let built = emit::build(&program, &names, target, cpu, prefix).map_err(Error::new)?;
            Ok(Lowered { built, inputs: self.inputs.clone(), outputs: self.outputs_of(&program) })
        })
    }
}
