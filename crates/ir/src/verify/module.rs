//! Checks that the items of a module fit together. Each function has been verified alone.

use rustc_hash::FxHashSet;

use super::{Check, require};
use crate::analysis::Cfg;
use crate::{Callee, Convention, Data, Definition, Function, Item, Module, Op, Symbol, Value};

/// The first broken rule that [`verify_module`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleError {
    pub symbol: Symbol,
    /// The instruction at fault, if the item is a function.
    pub value: Option<Value>,
    pub reason: String,
}

pub fn verify_module(module: &Module) -> Result<(), ModuleError> {
    let mut names = FxHashSet::default();
    for (symbol, item) in module.items.iter() {
        let blame = |value| move |reason| ModuleError { symbol, value, reason };
        check_item(module, item, &mut names).map_err(blame(None))?;
        let Some(func) = item.function() else { continue };
        for &block in Cfg::new(func).order() {
            let data = &func[block];
            for &value in &data.insts {
                check_inst(module, func, value).map_err(blame(Some(value)))?;
            }
            for &arg in data.edges.iter().flat_map(|edge| &edge.args) {
                check_operand(module, func, arg).map_err(blame(Some(data.terminator())))?;
            }
        }
    }
    Ok(())
}

fn check_item<'a>(module: &Module, item: &'a Item, names: &mut FxHashSet<&'a str>) -> Check {
    let name = &item.name;
    require!(!name.contains('\0'), "the name holds a NUL");
    if item.is_exported || item.is_imported() {
        require!(!name.is_empty(), "an import or an export needs a name");
        require!(names.insert(name), "another import or export is named {name:?}");
    }
    match &item.definition {
        Definition::Data(data) => check_data(module, data)?,
        Definition::ImportedFunction(signature) => {
            require!(signature.convention != Convention::System, "a function cannot have the system's convention");
        }
        Definition::Function(func) => {
            for inlined in &func.inlined {
                require!(find(module, inlined.callee)?.function().is_some(), "what was inlined is not a function");
            }
        }
        Definition::ImportedData => {}
    }
    Ok(())
}

fn check_data(module: &Module, data: &Data) -> Check {
    let Data { align, size, .. } = *data;
    require!(align.is_power_of_two() && align <= Data::MAX_ALIGN, "the alignment is not a power of two up to 4096");
    require!(size <= Data::MAX_SIZE, "the data is larger than 1 GiB");
    require!(data.bytes.len() as u64 <= size, "{} bytes do not fit a size of {size}", data.bytes.len());
    let mut free = 0;
    for pointer in &data.pointers {
        let (offset, bytes) = (pointer.offset, pointer.bytes());
        require!(
            offset.is_multiple_of(bytes) && u64::from(align) >= bytes,
            "the pointer at {offset} is not aligned to {bytes}"
        );
        require!(offset >= free, "the pointer at {offset} is not after the one before it");
        require!(offset < size / bytes * bytes, "the pointer at {offset} is outside the data");
        check_address(module, pointer.symbol)?;
        free = offset + bytes;
    }
    Ok(())
}

fn find(module: &Module, symbol: Symbol) -> Result<&Item, String> {
    module.items.get(symbol).ok_or_else(|| format!("there is no item {symbol}"))
}

fn check_address(module: &Module, symbol: Symbol) -> Check {
    let item = find(module, symbol)?;
    require!(!item.is_thread_local(), "{} is thread-local, so it has no one address", item.name);
    Ok(())
}

fn check_operand(module: &Module, func: &Function, value: Value) -> Check {
    if func[value].op == Op::SymbolAddress { check_address(module, func[value].symbol()) } else { Ok(()) }
}

fn check_inst(module: &Module, func: &Function, value: Value) -> Check {
    func.operands(value).iter().try_for_each(|&operand| check_operand(module, func, operand))?;
    let inst = &func[value];
    if inst.op == Op::ThreadAddress {
        let item = find(module, inst.symbol())?;
        require!(item.is_thread_local(), "{} is not thread-local", item.name);
    } else if inst.op.is_call()
        && let site = func.call_site(value)
        && let Callee::Direct(symbol) = site.callee
    {
        let item = find(module, symbol)?;
        let declared = item.signature().ok_or_else(|| format!("{} is not a function", item.name))?;
        require!(*declared == site.signature, "{} is {declared}, but is called as {}", item.name, site.signature);
    }
    Ok(())
}
