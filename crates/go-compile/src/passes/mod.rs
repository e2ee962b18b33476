//! Work on the IR that only Go needs.

pub mod escape;
mod flows;
pub mod frames;
pub mod nil_checks;
