#![cfg(feature = "command")]

mod builder;
mod command;
mod scratch;
mod wasi;
