//! The arm64 back end.

mod abi;
mod assembler;
mod emit;
#[cfg(test)]
mod encode_tests;
mod forms;
mod immediates;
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
pub(crate) struct Arm64;

impl Isa for Arm64 {
    type Detail = Detail;

    const CONVENTIONS: &'static Conventions = &abi::CONVENTIONS;

    #[inline]
    fn common(action: Common, origin: Value) -> Detail {
        Detail::new(Action::Common(action), 0, origin)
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
