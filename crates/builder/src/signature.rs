//! What a function takes and gives, and how that becomes the scalars of the IR.

use std::sync::Arc;

use aloop_codegen::Target;
use aloop_codegen::c_abi::{Pieces, Place, Rules, Shape};
use aloop_ir::Convention;

use crate::{CType, Type};

/// Limits far above what C programs pass.
const MAX_STACK_BYTES: u32 = 60 << 10;
const MAX_COPIED_BYTES: u32 = 16 << 20;

/// What a function takes and gives, and by which convention.
#[derive(Clone, Debug)]
pub struct Signature(pub(crate) Form);

#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// The values are passed as they are.
    Plain(Arc<aloop_ir::Signature>),
    C(Arc<CSignature>),
}

#[derive(Debug)]
pub(crate) struct CSignature {
    pub params: Vec<CType>,
    pub result: Option<CType>,
    pub is_variadic: bool,
}

impl Signature {
    /// aloop's own convention, which has any number of results, and tail calls. Only aloop's code can call it.
    pub fn new(params: impl IntoIterator<Item = Type>, results: impl IntoIterator<Item = Type>) -> Self {
        let (params, results): (Vec<_>, Vec<_>) =
            (params.into_iter().map(Type::ir).collect(), results.into_iter().map(Type::ir).collect());
        Self(Form::Plain(Arc::new(aloop_ir::Signature::new(params, results, Convention::Internal))))
    }

    /// The target's C convention, which is also Rust's `extern "C"`.
    pub fn c(params: impl IntoIterator<Item = CType>, result: Option<CType>) -> Self {
        Self(Form::C(Arc::new(CSignature { params: params.into_iter().collect(), result, is_variadic: false })))
    }

    /// The C convention for a function whose parameters end in `...`.
    pub fn c_variadic(params: impl IntoIterator<Item = CType>, result: Option<CType>) -> Self {
        Self(Form::C(Arc::new(CSignature { params: params.into_iter().collect(), result, is_variadic: true })))
    }

    pub(crate) fn result_count(&self) -> usize {
        match &self.0 {
            Form::Plain(plain) => plain.results.len(),
            Form::C(c) => c.result.iter().len(),
        }
    }

    /// The signature of a function's own IR.
    pub(crate) fn lower(&self, target: Target) -> Result<Arc<aloop_ir::Signature>, String> {
        match &self.0 {
            Form::Plain(plain) => Ok(plain.clone()),
            Form::C(c) if c.is_simple() => Ok(c.simple()),
            Form::C(c) if c.is_variadic => Ok(Plan::new(c, &[], target)?.with_all_registers()),
            Form::C(c) => Ok(Plan::new(c, &[], target)?.signature),
        }
    }
}

impl CSignature {
    /// Whether it has only scalars, which the back ends place by themselves.
    pub(crate) fn is_simple(&self) -> bool {
        !self.is_variadic && self.params.iter().chain(&self.result).all(|ty| ty.scalar().is_some())
    }

    pub(crate) fn simple(&self) -> Arc<aloop_ir::Signature> {
        let types = |types: &[CType]| types.iter().map(CType::value_type).collect::<Vec<_>>();
        Arc::new(aloop_ir::Signature::new(types(&self.params), types(self.result.as_slice()), Convention::C))
    }
}

/// How a result comes back.
#[derive(Clone, Debug)]
pub(crate) enum Returned {
    Registers(Pieces),
    /// The caller gives its address, as the first parameter of the IR.
    Memory,
}

/// A C call as scalars: the extra register if it is used, the integer registers, the vector registers, and then the
/// words on the stack. If there are any of those, the integer registers are all listed, so that they stay there.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub rules: &'static Rules,
    pub signature: Arc<aloop_ir::Signature>,
    pub places: Vec<Place>,
    pub returned: Returned,
    /// The index among the parameters of the first integer register, vector register and word.
    pub starts: [usize; 3],
    /// The index of a result's address, and of the count of vector registers.
    pub result_address: Option<usize>,
    pub vector_count: Option<usize>,
}

impl Plan {
    pub(crate) fn new(c: &CSignature, more: &[CType], target: Target) -> Result<Self, String> {
        let unsupported =
            || format!("{target} has no C convention for structs, 128-bit integers or variadic functions");
        let rules = &target.baseline().ok_or_else(unsupported)?.architecture().c;
        if c.params.iter().chain(more).chain(&c.result).any(|ty| ty.size() > MAX_COPIED_BYTES) {
            return Err("a type of over 16 MiB cannot be passed by value".into());
        }
        let pieces = c.result.as_ref().map_or(Some(Pieces::new()), |result| (rules.split)(&result.shape()));
        let (mut placer, is_in_memory) = (rules.placer(), pieces.is_none());
        let counts = c.is_variadic && rules.counts_vectors;
        let extra = usize::from(counts || is_in_memory && rules.result_address_is_extra);
        let mut results: Vec<_> = pieces.iter().flatten().map(|piece| piece.ty).collect();
        if is_in_memory && !rules.result_address_is_extra {
            placer.next(&CType::POINTER.shape());
            results.push(aloop_ir::Type::I64);
        }
        let mut places = Vec::new();
        for ty in c.params.iter().chain(more) {
            places.push(placer.next(&passed_shape(rules, ty)));
            if placer.stack_bytes > MAX_STACK_BYTES {
                return Err("the arguments take over 60 KiB of stack".into());
            }
        }
        let integers = extra + if placer.stack_bytes > 0 { rules.registers[0] } else { placer.used[0] } as usize;
        let mut params = vec![aloop_ir::Type::I64; integers];
        for place in &places {
            if let Place::Registers(pieces) = place {
                params.extend(pieces.iter().filter(|(piece, _)| piece.class() == 1).map(|(piece, _)| piece.ty));
            }
        }
        let starts = [extra, integers, params.len()];
        params.resize(params.len() + placer.stack_bytes as usize / 8, aloop_ir::Type::I64);
        let convention = if extra == 1 { Convention::CExtra } else { Convention::C };
        Ok(Self {
            rules,
            signature: Arc::new(aloop_ir::Signature::new(params, results, convention)),
            places,
            returned: pieces.map_or(Returned::Memory, Returned::Registers),
            starts,
            result_address: is_in_memory.then_some(if rules.result_address_is_extra { 0 } else { extra }),
            vector_count: counts.then_some(0),
        })
    }

    /// What a variadic function takes: the extra register if it is used, and then every argument register.
    pub(crate) fn with_all_registers(&self) -> Arc<aloop_ir::Signature> {
        let [integers, vectors] = self.rules.registers.map(|count| count as usize);
        let params =
            [vec![aloop_ir::Type::I64; self.starts[0] + integers], vec![aloop_ir::Type::V128; vectors]].concat();
        Arc::new(aloop_ir::Signature { params, ..(*self.signature).clone() })
    }
}

/// The shape of what is really passed for an argument: a pointer in some cases, and an `int` for anything narrower.
pub(crate) fn passed_shape(rules: &Rules, ty: &CType) -> Shape {
    match ty.scalar() {
        Some((aloop_ir::Type::I32, _)) => CType::I32.shape(),
        _ if rules.is_indirect(&ty.shape()) => CType::POINTER.shape(),
        _ => ty.shape(),
    }
}
