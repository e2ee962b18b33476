//! Compiles each target's selection rules against its table of instruction forms.

use std::path::PathBuf;

use aloop_rules::syntax::Kind;
use aloop_rules::{Purpose, RuleSet};

#[allow(dead_code)]
#[path = "src/arm64/forms.rs"]
mod arm64;
#[allow(dead_code)]
#[path = "src/x64/forms.rs"]
mod x64;

fn main() -> Result<(), String> {
    let x64_form = |form: &x64::Form| {
        let encoding = form.encoding();
        (format!("{form:?}"), encoding.shape.inputs(), encoding.immediate != x64::Immediate::None)
    };
    let arm64_form = |(form, _): &(arm64::Form, _)| {
        (format!("{form:?}"), form.encoding().inputs.len(), form.encoding().immediate.is_some())
    };
    compile("x64", x64::Form::ALL.iter().map(x64_form))?;
    compile("arm64", arm64::MNEMONICS.iter().map(arm64_form))
}

/// Each form has a name, a number of inputs, and perhaps an immediate.
fn compile(target: &str, forms: impl Iterator<Item = (String, usize, bool)>) -> Result<(), String> {
    let mut set = RuleSet::new(Purpose::Select);
    for (name, inputs, has_immediate) in forms {
        set.declare_form(
            &name,
            vec![Kind::Value; inputs].into_iter().chain(has_immediate.then_some(Kind::Constant)).collect(),
        );
    }
    for file in ["integer", "float", "vector"].map(|name| format!("src/{target}/rules/{name}.rules")) {
        println!("cargo::rerun-if-changed={file}");
        let text = std::fs::read_to_string(&file).map_err(|error| format!("{file}: {error}"))?;
        set.add_file(&file, &text).map_err(|error| error.to_string())?;
    }
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("Cargo did not set OUT_DIR")?);
    std::fs::write(folder.join(format!("{target}_rules.rs")), set.to_rust()).map_err(|error| error.to_string())
}
