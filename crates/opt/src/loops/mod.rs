//! Passes on loops. They leave irreducible loops alone, but not the loops inside or around them.

pub(crate) mod hoist;
pub(crate) mod preheaders;
