//! What a function takes and gives, and by which convention.

use crate::Type;
use crate::handle::named_enum;

named_enum! {
    /// A calling convention. Each target describes them as data.
    Convention {
        /// Between compiled functions: any number of results, and tail calls.
        Internal = "internal",
        /// The platform's C convention for scalars; several results take the registers that a struct's parts would.
        /// The context register is preserved, but holds nothing of use on entry.
        C = "c",
        /// As `c`, but the first parameter, an i64, is in the register that the platform's C convention keeps for a
        /// hidden argument, such as the address of a large result.
        CExtra = "c_extra",
        /// A call to the kernel: up to six i64 give an i64. It is indirect, with its number for an address.
        System = "system",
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

/// As an import has it in the text form.
impl std::fmt::Display for Signature {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |types: &[Type]| types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
        write!(out, "({})", list(&self.params))?;
        if !self.results.is_empty() {
            write!(out, " -> ({})", list(&self.results))?;
        }
        if self.convention == Convention::Internal { Ok(()) } else { write!(out, " [{}]", self.convention) }
    }
}
