//! The x86-64 back end.

mod abi;
mod assembler;
mod emit;
mod encode;
#[cfg(test)]
mod encode_tests;
mod forms;
mod inst;
mod linux;
#[cfg(feature = "listing")]
mod listing;
mod platform;
mod select;

use aloop_ir::Value;

use self::inst::{Action, Detail};
pub(crate) use self::platform::ARCHITECTURE;
use crate::conventions::Conventions;
use crate::pipeline::{Common, Isa};

#[derive(Debug, Default)]
pub(crate) struct X64;

impl Isa for X64 {
    type Detail = Detail;

    const CONVENTIONS: &'static Conventions = &abi::CONVENTIONS;

    #[inline]
    fn common(action: Common, origin: Value) -> Detail {
        Detail::new(Action::Common(action), origin)
    }

    #[inline]
    fn origin(detail: &Detail) -> Value {
        detail.origin
    }

    #[inline]
    fn as_common(detail: &Detail) -> Option<Common> {
        if let Action::Common(action) = detail.action { Some(action) } else { None }
    }
}
