//! The last column: machine instructions, each with the value that it was selected for.

use std::collections::HashSet;

use aloop::{Cpu, Options};
use aloop_codegen::{Backend, Line, Reference};
use aloop_ir::{Function, Handle, Position, Timings, Value};

pub struct Instruction {
    pub offset: u64,
    pub is_labelled: bool,
    pub text: String,
    pub origin: Option<Value>,
}

pub fn list(optimized: &Function, cpu: Cpu, options: &Options, names: &[String]) -> Result<Vec<Instruction>, String> {
    // With each value's number as its position, the line table leads back to values.
    let (mut func, count) = (optimized.clone(), optimized.value_count() as u32);
    (0..count).for_each(|number| func.set_position(Value(number), Position::at(number + 1)));
    let mut backend = Backend::new(cpu, aloop_codegen::Options { debug: true, ..options.for_backend() });
    let compiled = backend.compile(&mut func, &mut Timings::default()).map_err(|error| error.reason)?;
    let lines = (cpu.architecture().disassemble)(&compiled.code[..compiled.text_bytes as usize], 0);

    let mut relocations = compiled.relocations;
    relocations.sort_by_key(|relocation| relocation.offset);
    let ends: Vec<_> = lines.iter().skip(1).map(|line| line.address).chain([compiled.text_bytes.into()]).collect();
    let (mut labels, mut listing) = (HashSet::new(), Vec::new());
    for (Line { address, mut text, reference }, end) in lines.into_iter().zip(ends) {
        let next = relocations.get(relocations.partition_point(|it| u64::from(it.offset) < address));
        let name = next.filter(|it| u64::from(it.offset) < end).map(|it| names[it.symbol.index()].clone());
        let mut describe = |target: u64| {
            labels.insert(target);
            format!(".L{target:x}")
        };
        match (reference, name) {
            (Some(Reference::Operand(target)), name) => text += &name.unwrap_or_else(|| describe(target)),
            (_, Some(name)) => text += &format!("  ; {name}"),
            (Some(Reference::Remark(target)), None) => text += &format!("  ; {}", describe(target)),
            (None, None) => {}
        }
        let row = compiled.lines.partition_point(|&(start, _)| u64::from(start) <= address).checked_sub(1);
        let origin = row.and_then(|row| compiled.lines[row].1.offset.checked_sub(1)).map(Value);
        listing.push(Instruction { offset: address, is_labelled: false, text, origin });
    }
    listing.iter_mut().for_each(|line| line.is_labelled = labels.contains(&line.offset));
    Ok(listing)
}
