//! Step 4: run the module in this process, or write an executable for any target.

mod body;
mod items;
mod print;
mod tokens;

use std::error::Error;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use aloop::builder::{Emit, Module};
use aloop::{Options, Target};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let (mut options, debug) = (Options::default(), args.first().is_some_and(|it| it == "-g"));
    options.debug = debug;
    let outcome = match &args[debug.into()..] {
        [file] => run(file, &options),
        [file, target, output] => build(file, target, Path::new(output), &options),
        _ => Err("usage: tiny [-g] FILE [TARGET OUTPUT]".into()),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn read(file: &str, target: Target) -> Result<Module, Box<dyn Error>> {
    items::compile(file, &std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?, target)
}

#[allow(unsafe_code)]
fn run(file: &str, options: &Options) -> Result<ExitCode, Box<dyn Error>> {
    let module = read(file, Target::host().ok_or("aloop has no target for this machine")?)?;
    let main = module.function("main").ok_or("the module has no `main`")?;
    let jit = module.jit(options, |_import| None)?;
    let address = jit.address(main).ok_or("`main` is not compiled")?;
    // SAFETY: `main` was declared with this signature, and `jit` outlives the call.
    let main: extern "C" fn() -> i32 = unsafe { std::mem::transmute(address) };
    Ok(ExitCode::from(main() as u8))
}

fn build(file: &str, target: &str, output: &Path, options: &Options) -> Result<ExitCode, Box<dyn Error>> {
    let bytes = read(file, target.parse()?)?.emit(Emit::Executable, options)?;
    let folder = output.parent().ok_or("the output needs a file name")?;
    let mut temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder)?;
    temporary.write_all(&bytes)?;
    temporary.persist(output)?;
    Ok(ExitCode::SUCCESS)
}
