//! `precompile TRIPLE MODULE OUTPUT` writes the ELF file that Wasmtime makes of a module for a target.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, triple, module, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: precompile TRIPLE MODULE OUTPUT".into());
    };
    let engine = wasmtime::Engine::new(wasmtime::Config::new().target(triple)?)?;
    Ok(std::fs::write(output, engine.precompile_module(&std::fs::read(module)?)?)?)
}
