//! Compiles the simplification rules to Rust.

use std::error::Error;
use std::path::Path;

use aloop_rules::{Purpose, RuleSet};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let set = RuleSet::from_folder(Purpose::Simplify, Path::new("rules")).map_err(|error| error.to_string())?;
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("rules.rs"), set.to_rust())?)
}
