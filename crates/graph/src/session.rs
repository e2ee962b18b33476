//! Calls a model that is compiled into this process.

#![allow(unsafe_code)]

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use aloop_builder::{Jit, Options, system_symbol};
use aloop_graph_format::{Array, Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::model::{Lowered, matched};
use crate::{MAX_RANK, Port};

type Run = unsafe extern "C" fn(*mut usize, *const Described, *mut Described) -> i32;
type Task = unsafe extern "C" fn(usize, usize, usize);

/// An input or output, as the header declares it.
#[repr(C)]
#[derive(Clone, Copy)]
struct Described {
    data: *const u8,
    rank: usize,
    shape: [usize; MAX_RANK],
}

/// A model as machine code. Cloning it is cheap, and threads may share it.
#[derive(Clone)]
pub struct Compiled(Arc<Loaded>);

struct Loaded {
    _code: Jit,
    run: Run,
    release: unsafe extern "C" fn(*mut usize),
    context_words: usize,
    errors: Vec<String>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// The buffers and variables for a series of calls. Once the buffers have reached their sizes, the model allocates nothing.
pub struct Session {
    model: Compiled,
    context: Vec<usize>,
    /// The context points to it.
    pool: Option<Box<ThreadPool>>,
}

impl Compiled {
    pub(crate) fn new(Lowered { built, inputs, outputs }: Lowered, options: &Options) -> Result<Self> {
        let code = built.module.jit(options, system_symbol).map_err(Error::new)?;
        let [run, release] = [built.run, built.release].map(|id| code.address(id).expect("the function is defined"));
        // SAFETY: the functions were declared with these C signatures, and `Loaded` keeps their code.
        let (run, release) = unsafe {
            (
                std::mem::transmute::<*const (), Run>(run),
                std::mem::transmute::<*const (), unsafe extern "C" fn(*mut usize)>(release),
            )
        };
        Ok(Self(Arc::new(Loaded {
            _code: code,
            run,
            release,
            context_words: built.context_bytes / 8,
            errors: built.errors,
            inputs,
            outputs,
        })))
    }

    /// Its inputs.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// Its outputs, with the shapes that were inferred.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// A session whose variables have their first values, and which runs on the calling thread.
    pub fn session(&self) -> Session {
        Session { model: self.clone(), context: vec![0; self.0.context_words], pool: None }
    }
}

impl Session {
    /// Splits large ops among this many threads. The results do not depend on the number.
    pub fn set_threads(&mut self, threads: NonZeroUsize) -> Result<()> {
        let pool = (threads.get() > 1).then(|| ThreadPoolBuilder::new().num_threads(threads.get() - 1).build());
        self.pool = pool.transpose().map_err(Error::new)?.map(Box::new);
        let hook = |pool: &ThreadPool| [run_parts as *const () as usize, std::ptr::from_ref(pool).expose_provenance()];
        self.context[..2].copy_from_slice(&self.pool.as_deref().map_or([0; 2], hook));
        Ok(())
    }

    /// Takes an array for each input, by its key, and gives the outputs in order. After an error, the variables are as
    /// they were.
    pub fn run<K: AsRef<str>>(&mut self, inputs: &[(K, Array)]) -> Result<Vec<Array>> {
        let model = &*self.model.0;
        let described = |array: &Array| Described {
            data: array.bytes().as_ptr(),
            rank: array.shape().len(),
            shape: std::array::from_fn(|axis| array.shape().get(axis).copied().unwrap_or(0)),
        };
        let inputs: Vec<Described> = matched(&model.inputs, inputs)?.into_iter().map(described).collect();
        let mut outputs =
            vec![Described { data: std::ptr::null(), rank: 0, shape: [0; MAX_RANK] }; model.outputs.len()];
        // SAFETY: the context has its size, and each input has the elements that its type and shape promise. The code
        // checks every index.
        let status = unsafe { (model.run)(self.context.as_mut_ptr(), inputs.as_ptr(), outputs.as_mut_ptr()) };
        if let Some(index) = (status as usize).checked_sub(1) {
            return Err(Error::new(&model.errors[index]));
        }
        let array = |(output, port): (&Described, &Port)| {
            let shape = &output.shape[..output.rank];
            let size = shape.iter().product::<usize>() * port.dtype.bytes();
            // SAFETY: the call succeeded, so the output's elements are there until the context is next used.
            let bytes = (size > 0).then(|| unsafe { std::slice::from_raw_parts(output.data, size) });
            Array::new(port.dtype, shape, bytes.unwrap_or_default())
        };
        outputs.iter().zip(&model.outputs).map(array).collect()
    }
}

extern "C" fn run_parts(pool: &ThreadPool, task: Task, arguments: usize) {
    let parts = pool.current_num_threads() + 1;
    // SAFETY: the model asks for just this, and the scope ends before its arguments do.
    let run = move |part| unsafe { task(arguments, part, parts) };
    pool.in_place_scope(|scope| {
        (1..parts).for_each(|part| scope.spawn(move |_| run(part)));
        run(0);
    });
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: the context is this model's, and nothing uses it any more.
        unsafe { (self.model.0.release)(self.context.as_mut_ptr()) }
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Compiled").field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session").field("model", &self.model).finish_non_exhaustive()
    }
}
