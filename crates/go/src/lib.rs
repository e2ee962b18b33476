//! Finds Go packages, and checks their types. The result is each file's syntax tree with [`Facts`] on its nodes.

mod check;
pub mod constant;
mod diagnostic;
mod facts;
mod load;
mod object;
mod program;
pub mod types;

pub use check::{Embedded, Initializer};
pub use diagnostic::{Diagnostic, Location};
pub use facts::{Builtin, Facts, Meaning, Over};
pub use load::{Platform, Role, SourceFile, Unit, is_go_file};
pub use object::{Flags, Object, ObjectData, ObjectKind, PackageId};
pub use program::{Options, Package, Program, Purpose, Supplied, check, list, thread_pool};

/// The N of the Go 1.N whose language and library this is for.
pub const GO_MINOR: u32 = 26;
