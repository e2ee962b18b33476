#[cfg(feature = "command")]
mod command;
mod wasi;
