#[cfg(feature = "command")]
mod command;
