//! Compiles each target's selection rules against its table of instruction forms.

use std::path::PathBuf;

use aloop_rules::syntax::Kind;
use aloop_rules::{Purpose, RuleSet};

#[allow(dead_code)]
#[path = "src/x64/forms.rs"]
mod forms;

const X64_RULES: &[&str] = &["src/x64/rules/integer.rules", "src/x64/rules/float.rules", "src/x64/rules/vector.rules"];

fn main() -> Result<(), String> {
    let mut set = RuleSet::new(Purpose::Select);
    for form in forms::Form::ALL {
        let encoding = form.encoding();
        let mut inputs = vec![Kind::Value; encoding.shape.inputs()];
        inputs.extend((encoding.immediate != forms::Immediate::None).then_some(Kind::Constant));
        set.declare_form(&format!("{form:?}"), inputs);
    }
    for file in X64_RULES {
        println!("cargo::rerun-if-changed={file}");
        let text = std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
        set.add_file(file, &text).map_err(|error| error.to_string())?;
    }
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("Cargo did not set OUT_DIR")?);
    std::fs::write(folder.join("x64_rules.rs"), set.to_rust()).map_err(|error| error.to_string())
}
