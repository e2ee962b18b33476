//! Lists the files of the runtime, so that the compiler carries them.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=runtime");
    let folder = fs::canonicalize("runtime").expect("the runtime's folder");
    let entries = fs::read_dir(&folder).expect("the runtime's folder");
    let mut names: Vec<_> = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.ends_with(".go"));
    names.sort();
    let rows: Vec<_> = names.iter().map(|name| format!("({name:?}, include_str!({:?}))", folder.join(name))).collect();
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&out).join("runtime.rs"), format!("&[{}]", rows.join(", "))).expect("a writable folder");
}
