//! `aloop size`: what takes the room in a program, and why it is there.

mod module;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write;
use std::path::PathBuf;

use aloop_builder::Target;
use aloop_builder::compile::Emit;
use aloop_go_compile::Item;

use crate::failure::Failure;
use crate::{compile, files, go};

#[derive(clap::Args)]
pub struct Size {
    /// A Go file or folder, or a WebAssembly module
    file: PathBuf,
    /// Show the chain of uses that keeps this function, variable or package
    #[arg(long, value_name = "NAME")]
    why: Option<String>,
    /// How many packages, and how many functions, to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// For Go: x86_64-linux, aarch64-linux or wasm32-wasip1 [default: wasm32-wasip1]
    #[arg(long)]
    target: Option<Target>,
    /// For Go: measure the library that `build --emit shared` makes
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    flags: compile::Flags,
    #[command(flatten)]
    go: go::build::GoFlags,
}

impl Size {
    pub fn execute(self) -> Result<(), Failure> {
        let (total, items) = if go::build::is_go(&self.file) {
            let target = self.flags.target(&self.file, self.target.or(Some(Target::Wasm32Wasip1)), None)?;
            let kind = if self.shared { Emit::SharedLibrary } else { Emit::Executable };
            let built =
                go::build::build(&self.go.request(vec![self.file.clone()], target, kind), self.flags.options())?;
            (built.bytes.len(), built.items)
        } else {
            self.go.refuse_for(&self.file)?;
            if self.target.is_some() || self.shared {
                return Err(Failure::about(&self.file, "--target and --shared are for Go"));
            }
            let input = files::read(&self.file)?;
            let binary = aloop_wasm::binary(&input).map_err(|error| Failure::of_module(&self.file, error))?;
            (binary.len(), module::items(&binary).map_err(|error| Failure::about(&self.file, error))?)
        };
        let text = match &self.why {
            Some(name) => why(&items, name).ok_or_else(|| Failure::about(&self.file, absence(&items, name)))?,
            None => report(total, &items, self.top),
        };
        // A reader such as `head` may have seen enough.
        _ = std::io::stdout().write_all(text.as_bytes());
        Ok(())
    }
}

/// The import path that a Go name starts with, or what kind of thing the compiler made.
fn package(name: &str) -> &str {
    if let Some(("type" | "go", _)) = name.split_once(':') {
        return if name == "go:string" { "(strings)" } else { "(types and wrappers)" };
    }
    let plain = &name[..name.find(['[', '(']).unwrap_or(name.len())];
    let last = plain.rfind('/').unwrap_or(0);
    plain[last..].find('.').map_or("(others)", |dot| &name[..last + dot])
}

fn report(total: usize, items: &[Item], top: usize) -> String {
    let (mut packages, mut functions) = (BTreeMap::<_, [usize; 2]>::new(), BTreeMap::<_, usize>::new());
    for item in items.iter().filter(|item| item.bytes > 0) {
        packages.entry(package(&item.name)).or_default()[usize::from(!item.is_code)] += item.bytes;
        if item.is_code {
            *functions.entry(&item.name).or_default() += item.bytes;
        }
    }
    let [code, data] = [0, 1].map(|kind| packages.values().map(|sizes| sizes[kind]).sum::<usize>());
    let mut text = format!("{total} bytes: {code} of code, and {data} of data before runs of zeros are dropped\n");
    let (mut packages, mut functions) = (Vec::from_iter(packages), Vec::from_iter(functions));
    packages.sort_by_key(|(_, [code, data])| Reverse(code + data));
    functions.sort_by_key(|&(_, bytes)| Reverse(bytes));
    _ = writeln!(text, "\n{:>9} {:>9}  package", "code", "data");
    packages
        .iter()
        .take(top)
        .for_each(|(name, [code, data])| _ = writeln!(text, "{code:9} {data:9}  {}", name.escape_debug()));
    _ = writeln!(text, "\n{:>9}  function", "code");
    functions.iter().take(top).for_each(|(name, bytes)| _ = writeln!(text, "{bytes:9}  {}", name.escape_debug()));
    text
}

/// The shortest chain from an export to anything of that name or package.
fn why(items: &[Item], name: &str) -> Option<String> {
    let chain = |last: usize| {
        let users = std::iter::successors(Some(last), |&index| items[index].user.filter(|&user| user != index));
        users.collect::<Vec<_>>()
    };
    let is_wanted = |item: &Item| item.user.is_some() && (item.name == name || package(&item.name) == name);
    let shortest = (0..items.len()).filter(|&index| is_wanted(&items[index])).map(chain).min_by_key(Vec::len)?;
    let line = |(step, &index): (usize, &usize)| {
        format!("{}{}\n", if step == 0 { "" } else { "  uses " }, items[index].name.escape_debug())
    };
    Some(shortest.iter().rev().enumerate().map(line).collect())
}

fn absence(items: &[Item], name: &str) -> String {
    if items.iter().any(|item| item.name == name) {
        return format!("{name:?} is not kept: it is unused, or inlined wherever it is called");
    }
    let alike = items.iter().filter(|item| item.user.is_some() && item.name.contains(name)).map(|item| &item.name);
    match &alike.take(8).collect::<Vec<_>>()[..] {
        [] => format!("nothing named {name:?} is kept"),
        names => format!("nothing named {name:?} is kept; some names are {names:?}"),
    }
}
