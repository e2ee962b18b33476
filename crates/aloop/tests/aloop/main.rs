#![cfg(feature = "command")]

mod builder;
mod command;
mod go;
mod scratch;
mod wasi;
