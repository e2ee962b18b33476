//! Finds the standard library and the module cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Diagnostic, GO_MINOR};

/// The folder of the standard library's source.
pub(super) fn standard_library(given: Option<&Path>) -> Result<PathBuf, Diagnostic> {
    let advice =
        format!("install Go 1.{GO_MINOR}, and put `go` on the PATH or name its folder with --goroot or GOROOT");
    let root = given.map(PathBuf::from).or_else(|| setting("GOROOT"));
    let root = root.ok_or_else(|| Diagnostic::general(format!("cannot find Go's standard library\n{advice}")))?;
    let (Ok(version), Ok(source)) = (std::fs::read_to_string(root.join("VERSION")), root.join("src").canonicalize())
    else {
        return Err(Diagnostic::about(&root, format!("this is no GOROOT: it lacks VERSION or src\n{advice}")));
    };
    let version = version.lines().next().unwrap_or_default().trim();
    if version.strip_prefix("go").and_then(minor_version) != Some(GO_MINOR) {
        return Err(Diagnostic::about(&root, format!("this is {version}, but aloop is for Go 1.{GO_MINOR}\n{advice}")));
    }
    Ok(source)
}

pub(super) fn module_cache() -> PathBuf {
    setting("GOMODCACHE").unwrap_or_else(|| {
        let first = std::env::var_os("GOPATH").and_then(|list| std::env::split_paths(&list).next());
        first.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join("go")).join("pkg/mod")
    })
}

/// The N of `1.N`, `1.N.3` or `1.Nrc1`.
pub(super) fn minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.split(|char: char| !char.is_ascii_digit()).next()?.parse().ok()
}

/// A variable of the environment, or else what the `go` command has for it.
fn setting(name: &str) -> Option<PathBuf> {
    let ask = || {
        // Otherwise a go.mod that wants another toolchain would make it download one.
        let output =
            Command::new("go").args(["env", name]).env("GOTOOLCHAIN", "local").stdin(Stdio::null()).output().ok()?;
        String::from_utf8(output.stdout).ok().map(|text| text.trim_end().into())
    };
    let is_set = |value: &std::ffi::OsString| !value.is_empty();
    std::env::var_os(name).filter(is_set).or_else(ask).filter(is_set).map(PathBuf::from)
}
