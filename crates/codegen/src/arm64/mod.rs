//! The arm64 back end.

mod platform;

pub(crate) use platform::ARCHITECTURE;
