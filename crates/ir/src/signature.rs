//! What a function takes and gives, and by which convention.

use crate::Type;
use crate::handle::named_enum;

named_enum! {
    /// A calling convention. Each target describes them as data.
    Convention {
        /// Between compiled functions: any number of results, and tail calls.
        Internal = "internal",
        /// The platform's C convention, with at most one result. The context register is preserved, but holds
        /// nothing of use on entry.
        C = "c",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub convention: Convention,
}

impl Signature {
    pub fn new(params: impl Into<Vec<Type>>, results: impl Into<Vec<Type>>, convention: Convention) -> Self {
        Self { params: params.into(), results: results.into(), convention }
    }
}
