//! Wasmtime as an oracle, through its Python package, so that nothing of it is built or linked.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use aloop_wasm::Value;
use serde_json::json;

use crate::modules::Step;

pub struct Wasmtime {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Wasmtime {
    /// Needs `python3` with the package `wasmtime`.
    pub fn start() -> io::Result<Self> {
        let mut command = Command::new("python3");
        command
            .args(["-c", include_str!("oracle.py"), &crate::modules::TORN_BYTES.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut wasmtime = Self { child, answers };
        wasmtime.answer()?;
        Ok(wasmtime)
    }

    fn answer(&mut self) -> io::Result<Vec<String>> {
        let mut line = String::new();
        match self.answers.read_line(&mut line)? {
            0 => Err(io::Error::other("the Python process that runs Wasmtime has ended")),
            _ => Ok(serde_json::from_str(&line)?),
        }
    }

    pub(crate) fn observe(&mut self, text: &str, steps: &[Step]) -> io::Result<Vec<String>> {
        // JSON has no infinity, so a float is a string.
        let argument = |value: &Value| match *value {
            Value::I32(value) => json!(value),
            Value::I64(value) => json!(value),
            Value::F32(value) => json!(f64::from(value).to_string()),
            Value::F64(value) => json!(value.to_string()),
            _ => unreachable!("the plan for Wasmtime has only scalars"),
        };
        let steps: Vec<_> =
            steps.iter().map(|it| json!([it.name, it.args.iter().map(argument).collect::<Vec<_>>()])).collect();
        let request = json!({ "text": text, "steps": steps }).to_string() + "\n";
        self.child.stdin.as_mut().expect("it is piped").write_all(request.as_bytes())?;
        self.answer()
    }
}

impl Drop for Wasmtime {
    fn drop(&mut self) {
        // This closes its input, at which it ends.
        _ = self.child.wait();
    }
}
