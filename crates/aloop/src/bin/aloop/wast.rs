//! `aloop wast`.

use std::io::Write;
use std::path::PathBuf;

use crate::failure::{Failure, say, shown};
use crate::{compile, files};

#[derive(clap::Args)]
pub struct Wast {
    /// The scripts
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: compile::Flags,
}

impl Wast {
    pub fn execute(self) -> Result<(), Failure> {
        let options = self.flags.options();
        let (mut passed, mut failed, mut skipped) = (0, 0, 0);
        for file in &self.files {
            let decode = |bytes| String::from_utf8(bytes).map_err(|error| Failure::about(file, error));
            let text = match files::read(file).and_then(decode) {
                Ok(text) => text,
                Err(failure) => {
                    failure.report();
                    failed += 1;
                    continue;
                }
            };
            let report = aloop_wasm::wast::run(&text, &options);
            for failure in &report.failures {
                say!("{}:{}:{}: {}", shown(file), failure.line, failure.column, failure.message);
            }
            passed += report.passed;
            failed += report.failures.len();
            skipped += report.skipped;
        }
        _ = writeln!(std::io::stdout(), "{passed} passed, {failed} failed, {skipped} skipped");
        if failed == 0 { Ok(()) } else { Err(Failure::silent(1)) }
    }
}
