//! Decides what is computed where: which tensors get memory, and which loops are fused.

mod inline;
mod kernels;
mod prune;
pub(crate) mod vectors;

pub(crate) use self::kernels::by_offsets;
use crate::program::Program;

type Pass = fn(&mut Program);

/// The passes in order, with their names. After them, the program has kernels in place of definitions.
pub(crate) const PASSES: &[(&str, Pass)] = &[
    ("prune", prune::run),
    ("inline", inline::run),
    ("prune", prune::run),
    ("fuse", kernels::run),
    ("prune", prune::run),
];
