//! A lowered program as a static executable for Linux.

mod tables;

use std::sync::{Mutex, PoisonError};

use aloop_builder::compile::{self, Emit};
use aloop_builder::{Error, Options, Result, Target};
use aloop_codegen::{CompiledFunction, Stub};
use aloop_ir::analysis::Cfg;
use aloop_ir::{Definition, Function, Handle, Op, StackCheck, Symbol, Timings};
use aloop_link::{Contents, ENTRY_NAME, Item, Program};

use crate::passes::frames::{Frames, is_leaf};
use crate::passes::nil_checks;
use crate::reach::first_users;
use crate::world::{Class, World};
use crate::{Built, stored_bytes};

/// The slots of a function without calls stay on the machine's stack, up to this size.
const MAX_LEAF_SLOT_BYTES: u32 = 512;

const STUBS: [(&str, Stub); 7] = [
    ("runtime.here", Stub::Here),
    ("runtime.stubSwitch", Stub::Switch),
    ("runtime.stubSetContext", Stub::SetContext),
    ("runtime.stubClone", Stub::Clone),
    ("runtime.stubCallOnStack", Stub::CallOnStack),
    ("runtime.stubLand", Stub::Land),
    ("runtime.stubSignalReturn", Stub::SignalReturn),
];

/// The functions that no Go code calls.
pub fn add_roots(world: &mut World<'_>) {
    ["start", "moreStack", "moreRuntimeStack", "moreFrames", "memclr"]
        .iter()
        .for_each(|name| _ = world.runtime_function(name));
}

pub fn emit(
    mut world: World<'_>,
    target: Target,
    kind: Emit,
    options: &Options,
    strips: bool,
    timings: &mut Timings,
) -> Result<Built> {
    if matches!(kind, Emit::Object | Emit::SharedLibrary) {
        return Err(Error::new("native Go is only built as an executable; a library needs --target wasm32-wasip1"));
    }
    let (cpu, signature) = (options.cpu_for(target)?, world.shapes.intern(Vec::new(), Vec::new()));
    let handlers =
        ["runtime.stackHandler", "runtime.runtimeStackHandler"].map(|name| world.import(name, signature.clone()));
    let frames = Frames::new(&mut world);
    let limits = ["limit", "runtimeLimit"].map(|name| world.runtime_offset("registers", name) as u8);
    let check = |class: Class, is_leaf: bool| {
        let kind = usize::from(class != Class::User);
        (class != Class::Unchecked).then_some(StackCheck {
            limit_offset: limits[kind],
            handler: handlers[kind],
            is_leaf,
        })
    };
    // The inliner keeps functions with different checks apart, and lets one without a check go anywhere.
    for (item, traits) in world.module.items.values_mut().iter_mut().zip(world.traits.values()) {
        if let Definition::Function(func) = &mut item.definition {
            let goes_anywhere =
                traits.is_portable && (traits.class != Class::User || is_leaf(func, Cfg::new(func).order()));
            func.stack_check = check(traits.class, false).filter(|_| !goes_anywhere);
        }
    }
    let mut module = std::mem::take(&mut world.module);
    if kind == Emit::Ir {
        compile::optimize(&mut module, cpu.target(), options, timings)?;
        return Ok(Built::of_text(module.to_string()));
    }
    let panics_on_faults = world.reached("runtime/debug.SetPanicOnFault").is_some();
    let (traits, long_masks) = (&world.traits, Mutex::new(Vec::new()));
    let adapt = |symbol: Symbol, func: &mut Function| {
        nil_checks::as_faults(func);
        if panics_on_faults {
            nil_checks::expect_faults(func);
        }
        let cfg = Cfg::new(func);
        let slot_bytes: u64 = func.slots.values().iter().map(|slot| u64::from(slot.size)).sum();
        let is_leaf = is_leaf(func, cfg.order()) && slot_bytes <= MAX_LEAF_SLOT_BYTES.into();
        func.stack_check = check(traits[symbol].class, is_leaf);
        if !is_leaf {
            let lands = cfg.order().iter().any(|&block| func[func[block].terminator()].op == Op::TryCall);
            let mask = frames.move_slots(func, symbol.0, lands).long_mask();
            long_masks.lock().unwrap_or_else(PoisonError::into_inner).extend(mask.map(|mask| (symbol, mask)));
        }
    };
    let mut program = compile::program_with(module, cpu, options, timings, adapt)?;
    let architecture = cpu.architecture();
    let code = |code: CompiledFunction| Contents::Code(Box::new(code), Vec::new());
    for item in program.items.values_mut().iter_mut().filter(|item| matches!(item.contents, Contents::Import)) {
        if let Some(&(_, stub)) = STUBS.iter().find(|stub| stub.0 == item.name) {
            let bytes = (architecture.linux.stub)(stub);
            item.contents =
                code(CompiledFunction { text_bytes: bytes.len() as u32, code: bytes, align: 16, ..Default::default() });
        }
    }
    for (handler, name) in handlers.into_iter().zip(["moreStack", "moreRuntimeStack"]) {
        program.items[handler].contents = code((architecture.linux.stack_handler)(world.runtime_function(name)));
    }
    let start = world.runtime_function("start");
    let entry = program.items.push(Item {
        name: ENTRY_NAME.into(),
        is_exported: true,
        contents: code((architecture.entry)(start)),
    });
    program.is_stripped = strips;
    let long_masks = long_masks.into_inner().unwrap_or_else(PoisonError::into_inner);
    timings.measure("tables", || tables::write(&world, &mut program, handlers, long_masks));
    let bytes = timings.measure("link", || compile::write(&program, kind))?;
    Ok(Built { bytes, items: inventory(&program, entry), places: program.places })
}

fn inventory(program: &Program, entry: Symbol) -> Vec<crate::Item> {
    let users = first_users(program.items.len(), &[entry], |user| match &program.items[user].contents {
        Contents::Code(code, _) => code.relocations.iter().map(|it| it.symbol).collect(),
        // The table of functions would be the shortest way to any.
        Contents::Data(data) if program.items[user].name != "runtime.functions" => {
            data.pointers.iter().map(|it| it.symbol).collect()
        }
        _ => Vec::new(),
    });
    let item = |(symbol, item): (Symbol, &Item)| {
        let (is_code, bytes) = match &item.contents {
            Contents::Code(code, _) => (true, code.code.len()),
            Contents::Data(data) => (false, stored_bytes(data)),
            _ => (false, 0),
        };
        crate::Item { name: item.name.clone(), is_code, bytes, user: users[symbol].map(Symbol::index) }
    };
    program.items.iter().map(item).collect()
}
