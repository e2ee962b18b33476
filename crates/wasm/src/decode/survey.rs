//! Validates the function bodies, and notes on the way the few instructions that matter to the whole module.

use aloop_ir::Timings;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{
    FrameKind, FrameStack, FuncToValidate, FuncValidatorAllocations, FunctionBody, ValidatorResources, VisitOperator,
    VisitSimdOperator,
};

use super::malformed;
use crate::error::Result;
use aloop_builder::compile::{Workers, map_in_parallel};

/// What some of the bodies do.
#[derive(Debug, Default)]
pub(super) struct Survey {
    pub changed_tables: FxHashSet<u32>,
    /// How many `call_indirect`s there are for each table and type.
    pub indirect_calls: FxHashMap<(u32, u32), u32>,
    pub tail_called_tables: FxHashSet<u32>,
    /// The least index that a `return_call` names.
    pub first_tail_callee: Option<u32>,
    pub tail_calls_references: bool,
    /// By function index.
    pub roles: Vec<Role>,
    calls_seen: usize,
    has_seen_try: bool,
}

/// A function's part in the graph of direct calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Role {
    pub is_called: bool,
    pub calls: bool,
    /// Whether it has a `try_table`.
    pub catches: bool,
}

impl Survey {
    fn note_tail_callee(&mut self, function: u32) {
        self.first_tail_callee = Some(self.first_tail_callee.map_or(function, |first| first.min(function)));
    }

    fn merge(&mut self, other: Self) {
        self.changed_tables.extend(other.changed_tables);
        for (key, count) in other.indirect_calls {
            *self.indirect_calls.entry(key).or_default() += count;
        }
        self.tail_called_tables.extend(other.tail_called_tables);
        other.first_tail_callee.into_iter().for_each(|function| self.note_tail_callee(function));
        self.tail_calls_references |= other.tail_calls_references;
        for (role, other) in self.roles.iter_mut().zip(other.roles) {
            role.is_called |= other.is_called;
            role.calls |= other.calls;
            role.catches |= other.catches;
        }
    }
}

type Unvalidated<'a> = (FuncToValidate<ValidatorResources>, FunctionBody<'a>);

pub(super) fn validate(functions: &[Unvalidated<'_>], workers: Workers, timings: &mut Timings) -> Result<Survey> {
    let count = functions.last().map_or(0, |(last, _)| last.index as usize + 1);
    let empty = || Survey { roles: vec![Role::default(); count], ..Survey::default() };
    let mut states = workers.states(|| (empty(), FuncValidatorAllocations::default()));
    let size = |index: usize| functions[index].1.as_bytes().len();
    map_in_parallel(&mut states, functions.len(), size, timings, |(survey, allocations), index, timings| {
        timings.measure("validate", || validate_body(&functions[index], survey, allocations).map_err(malformed))
    })?;
    let mut total = empty();
    states.into_iter().for_each(|(survey, _)| total.merge(survey));
    Ok(total)
}

fn validate_body(
    (function, body): &Unvalidated<'_>,
    survey: &mut Survey,
    allocations: &mut FuncValidatorAllocations,
) -> wasmparser::Result<()> {
    let FuncToValidate { ref resources, index, ty, features } = *function;
    let mut validator = FuncToValidate { resources, index, ty, features }.into_validator(std::mem::take(allocations));
    let mut reader = body.get_binary_reader();
    validator.read_locals(&mut reader)?;
    let calls_before = survey.calls_seen;
    while !reader.eof() {
        reader.visit_operator(&mut Surveyor { validator: validator.visitor(reader.original_position()), survey })??;
    }
    survey.roles[index as usize].calls = survey.calls_seen > calls_before;
    survey.roles[index as usize].catches = std::mem::take(&mut survey.has_seen_try);
    reader.finish_expression(&validator.visitor(reader.original_position()))?;
    *allocations = validator.into_allocations();
    Ok(())
}

/// Passes each instruction to the validator, and notes it if it is valid.
struct Surveyor<'s, V> {
    validator: V,
    survey: &'s mut Survey,
}

macro_rules! note {
    ($survey:expr, Call $function:ident) => {
        $survey.roles[$function as usize].is_called = true;
        $survey.calls_seen += 1
    };
    ($survey:expr, CallIndirect $ty:ident $table:ident) => {
        *$survey.indirect_calls.entry(($table, $ty)).or_default() += 1
    };
    ($survey:expr, ReturnCall $function:ident) => {
        $survey.note_tail_callee($function)
    };
    ($survey:expr, ReturnCallIndirect $ty:ident $table:ident) => {
        note!($survey, CallIndirect $ty $table);
        $survey.tail_called_tables.insert($table)
    };
    ($survey:expr, ReturnCallRef $ty:ident) => {
        $survey.tail_calls_references = true
    };
    ($survey:expr, TryTable $table:ident) => {
        $survey.has_seen_try = true
    };
    ($survey:expr, TableSet $table:ident) => {
        $survey.changed_tables.insert($table)
    };
    ($survey:expr, TableGrow $table:ident) => {
        $survey.changed_tables.insert($table)
    };
    ($survey:expr, TableFill $table:ident) => {
        $survey.changed_tables.insert($table)
    };
    ($survey:expr, TableCopy $destination:ident $source:ident) => {
        $survey.changed_tables.insert($destination)
    };
    ($survey:expr, TableInit $segment:ident $table:ident) => {
        $survey.changed_tables.insert($table)
    };
    ($survey:expr, $($other:ident)*) => {};
}

macro_rules! validate_and_note {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        $(#[inline]
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Self::Output {
            self.validator.$visit($($($arg),*)?)?;
            note!(self.survey, $op $($($arg)*)?);
            Ok(())
        })*
    };
}

impl<'a, V: VisitOperator<'a, Output = wasmparser::Result<()>>> VisitOperator<'a> for Surveyor<'_, V> {
    type Output = wasmparser::Result<()>;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        self.validator.simd_visitor()
    }

    wasmparser::for_each_visit_operator!(validate_and_note);
}

impl<V: FrameStack> FrameStack for Surveyor<'_, V> {
    #[inline]
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.current_frame()
    }
}
