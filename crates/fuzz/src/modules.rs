//! Runs a module in each engine and compares all that can be seen: results, traps, globals and memories.

use std::time::{Duration, Instant};

use aloop_ir::{Function, Type};
use aloop_testkit::interesting_bits;
use aloop_wasm::{Error, ErrorKind, Extern, Imports, Instance, Module, OptLevel, Options, Store, Trap, ValType, Value};
use fastrand::Rng;

use crate::wasm_target::{LEVELS, wasm_options};
use crate::{Calls, Finding, Setting, Wasmtime, without_panic};

/// The instructions that the interpreter runs in one call before it gives up.
const FUEL: u64 = 2_000_000;
/// Machine code that takes this long, where the interpreter finished, is in an endless loop.
const PATIENCE: Duration = Duration::from_secs(2);

/// A call to an exported function, or a look at an exported global or memory.
pub(crate) struct Step {
    pub name: String,
    pub args: Vec<Value>,
}

#[derive(Clone, Copy, Debug)]
enum Engine {
    Interpreter,
    Native(Setting),
    /// It runs the module as it is, or as aloop rewrites it at some level.
    Wasmtime(Option<OptLevel>),
}

/// A module with no imports, what to do with it, and what the interpreter saw: a line for instantiating, and one for
/// each step.
struct Case<'a> {
    text: &'a str,
    steps: Vec<Step>,
    expected: Vec<String>,
}

impl<'a> Case<'a> {
    /// With `scalars_only`, no step has a vector or a reference.
    fn new(text: &'a str, scalars_only: bool) -> Result<Self, String> {
        let options = unoptimized();
        let module = Module::with_options(text, &options).map_err(|error| error.to_string())?;
        let ir = aloop_wasm::ir_text(text.as_bytes(), &options).map_err(|error| error.to_string())?;
        let functions = aloop_ir::text::parse(&ir).map_err(|error| format!("the IR's text is unreadable: {error}"))?;
        let mut store = Store::new();
        store.set_deadline(Some(Instant::now() + PATIENCE));
        let instance = Instance::new(&mut store, &module, &Imports::new());
        let mut steps = instance.map(|instance| plan(&mut store, instance, scalars_only)).unwrap_or_default();
        let mut expected = observe(&module, &steps, Some(&functions));
        // Engines run out of time and stack at different points.
        if let Some(end) = expected.iter().position(|line| line == "Deadline" || line == "StackOverflow") {
            expected.truncate(end);
            steps.truncate(end.saturating_sub(1));
        }
        match expected.iter().find(|line| line.starts_with("Internal")) {
            Some(problem) => Err(problem.clone()),
            None => Ok(Self { text, steps, expected }),
        }
    }

    fn compare(&self, engine: Engine, wasmtime: Option<&mut Wasmtime>) -> Result<(), String> {
        let actual = match (engine, wasmtime) {
            (Engine::Native(setting), _) => without_panic(|| {
                let module = Module::with_options(self.text, &setting.options()).map_err(|error| error.to_string())?;
                Ok(observe(&module, &self.steps, None))
            })?,
            (Engine::Wasmtime(level), Some(wasmtime)) => {
                let rewritten = level.map(|level| without_panic(|| rewrite(self.text, level))).transpose()?;
                wasmtime.observe(rewritten.as_deref().unwrap_or(self.text), &self.steps).map_err(|it| it.to_string())?
            }
            _ => return Ok(()),
        };
        let Some(line) = self.expected.iter().zip(&actual).position(|(left, right)| left != right) else {
            return Ok(());
        };
        let step = line.checked_sub(1).map(|index| &self.steps[index]);
        let step = step.map_or("instantiating".into(), |Step { name, args }| format!("{name:?} {args:?}"));
        Err(format!("{step} gives {}, but {} in the interpreter", actual[line], self.expected[line]))
    }
}

fn rewrite(text: &str, level: OptLevel) -> Result<String, String> {
    let rewritten = aloop_wasm::rewrite(text.as_bytes(), &wasm_options(level)).map_err(|error| error.to_string())?;
    wasmprinter::print_bytes(rewritten.binary).map_err(|error| error.to_string())
}

fn unoptimized() -> Options {
    let mut options = Options::default();
    options.opt_level = OptLevel::O0;
    options.jobs = Some(std::num::NonZeroUsize::MIN);
    options
}

/// Calls each function a few times, and looks at the globals and memories after each round.
fn plan(store: &mut Store, instance: Instance, scalars_only: bool) -> Vec<Step> {
    let exports: Vec<_> = instance.exports(store).map(|(name, item)| (name.to_owned(), item)).collect();
    let usable =
        |ty: &ValType| !scalars_only || matches!(ty, ValType::I32 | ValType::I64 | ValType::F32 | ValType::F64);
    let mut steps = Vec::new();
    for round in 0..3 {
        let mut looks = Vec::new();
        for (name, item) in &exports {
            let step = |args| Step { name: name.clone(), args };
            match *item {
                Extern::Func(func) => {
                    // The arguments stay the same while a reducer removes other functions.
                    let (ty, mut random) =
                        (func.ty(store), Rng::with_seed(round << 32 | u64::from(crc32fast::hash(name.as_bytes()))));
                    if ty.params().iter().chain(ty.results()).all(usable) {
                        steps.push(step(ty.params().iter().map(|&ty| argument(ty, &mut random)).collect()));
                    }
                }
                Extern::Global(global) if usable(&global.get(store).ty()) => looks.push(step(Vec::new())),
                Extern::Memory(_) => looks.push(step(Vec::new())),
                _ => {}
            }
        }
        steps.append(&mut looks);
    }
    steps
}

/// A NaN is the canonical one, which is the only one that reaches Wasmtime unchanged.
fn argument(ty: ValType, random: &mut Rng) -> Value {
    let mut bits = |ty| interesting_bits(random, ty);
    match ty {
        ValType::I32 => Value::I32(bits(Type::I32) as i32),
        ValType::I64 => Value::I64(bits(Type::I64) as i64),
        ValType::F32 => {
            Value::F32(Some(f32::from_bits(bits(Type::F32) as u32)).filter(|it| !it.is_nan()).unwrap_or(f32::NAN))
        }
        ValType::F64 => {
            Value::F64(Some(f64::from_bits(bits(Type::F64) as u64)).filter(|it| !it.is_nan()).unwrap_or(f64::NAN))
        }
        ValType::V128 => Value::V128(bits(Type::V128)),
        ValType::ExternRef => Value::ExternRef(Some(7)),
        ValType::ExnRef => Value::ExnRef(None),
        _ => Value::FuncRef(None),
    }
}

/// On arm64, a store that crosses a memory's end may write the bytes inside before it traps. Every engine clears them.
pub(crate) const TORN_BYTES: usize = if cfg!(target_arch = "aarch64") { 15 } else { 0 };

/// Interprets the module if its IR is given. The lines are spelled as in `oracle.py`.
fn observe(module: &Module, steps: &[Step], ir: Option<&[Function]>) -> Vec<String> {
    let mut store = Store::new();
    store.set_deadline(Some(Instant::now() + PATIENCE));
    let instance = match Instance::new(&mut store, module, &Imports::new()) {
        Ok(instance) => instance,
        Err(error) => return vec![show_failure(&error)],
    };
    let mut lines = vec!["instantiated".to_owned()];
    for Step { name, args } in steps {
        lines.push(match instance.export(&store, name) {
            Some(Extern::Func(func)) => {
                store.set_deadline(Some(Instant::now() + PATIENCE));
                let results = match ir {
                    Some(functions) => func.interpret(&mut store, args, functions, FUEL),
                    None => func.call(&mut store, args),
                };
                let shown = results.map(|results| results.into_iter().map(show).collect::<Vec<_>>());
                shown.map_or_else(|error| show_failure(&error), |results| format!("[{}]", results.join(" ")))
            }
            Some(Extern::Global(global)) => show(global.get(&mut store)),
            Some(Extern::Memory(memory)) => {
                let bytes = memory.data(&store);
                format!("{} bytes, CRC {:08x}", bytes.len(), crc32fast::hash(bytes))
            }
            _ => unreachable!("the plan names no other export"),
        });
        if lines.last() == Some(&format!("{:?}", Trap::MemoryOutOfBounds)) {
            for step in steps {
                if let Some(Extern::Memory(memory)) = instance.export(&store, &step.name) {
                    memory.data_mut(&mut store).iter_mut().rev().take(TORN_BYTES).for_each(|byte| *byte = 0);
                }
            }
        }
        if lines.last().is_some_and(|line| line == "Deadline") {
            break;
        }
    }
    lines
}

fn show(value: Value) -> String {
    match value {
        Value::F32(value) => show(Value::F64(value.into())),
        Value::F64(value) if value.is_nan() => "nan".into(),
        Value::F64(value) => format!("{:016x}", value.to_bits()),
        _ => value.to_string(),
    }
}

fn show_failure(error: &Error) -> String {
    match error.kind() {
        // Wasmtime draws the line between these two elsewhere.
        ErrorKind::Trap(Trap::NullFunction) => format!("{:?}", Trap::NullReference),
        ErrorKind::Trap(trap) => format!("{trap:?}"),
        ErrorKind::Exception => "Exception".into(),
        _ => format!("{error:?}"),
    }
}

fn check(text: &str, engines: &[Engine], mut wasmtime: Option<&mut Wasmtime>) -> Result<Calls, (Engine, String)> {
    let mut calls = Calls::default();
    for scalars_only in [false, true] {
        let mut engines = engines.iter().filter(|it| matches!(it, Engine::Wasmtime(_)) == scalars_only).peekable();
        if engines.peek().is_none() {
            continue;
        }
        let case = without_panic(|| Case::new(text, scalars_only)).map_err(|problem| (Engine::Interpreter, problem))?;
        engines.try_for_each(|&engine| case.compare(engine, wasmtime.as_deref_mut()).map_err(|it| (engine, it)))?;
        // A result starts with a bracket, and a failure with a capital.
        let count =
            |wanted: fn(char) -> bool| case.expected.iter().filter(|line| line.starts_with(wanted)).count() as u64;
        let returned = count(|first| first == '[');
        calls += Calls { compared: returned + count(char::is_uppercase), returned };
    }
    Ok(calls)
}

/// Compares a module that has no imports with the interpreter: at each setting, and in Wasmtime if it is given.
pub(crate) fn check_and_reduce(text: &str, mut wasmtime: Option<&mut Wasmtime>) -> Result<Calls, Finding> {
    let mut engines: Vec<_> = Setting::all().map(Engine::Native).collect();
    if wasmtime.is_some() {
        engines.extend([None].into_iter().chain(LEVELS.map(Some)).map(Engine::Wasmtime));
    }
    let (engine, mut problem) = match check(text, &engines, wasmtime.as_deref_mut()) {
        Ok(calls) => return Ok(calls),
        Err(failure) => failure,
    };
    let is_valid = |text: &str| {
        let error = without_panic(|| Ok(aloop_wasm::ir_text(text.as_bytes(), &unoptimized()).err()));
        !matches!(error, Ok(Some(error)) if error.kind() != ErrorKind::Internal)
    };
    let program = crate::reduce::reduce(text.into(), |text| {
        is_valid(text)
            && check(text, &[engine], wasmtime.as_deref_mut()).map_err(|(_, latest)| problem = latest).is_err()
    });
    let problem = match engine {
        Engine::Interpreter => format!("before any comparison: {problem}"),
        Engine::Native(setting) => format!("at {setting}: {problem}"),
        Engine::Wasmtime(None) => format!("in Wasmtime: {problem}"),
        Engine::Wasmtime(Some(level)) => format!("rewritten at -{level:?}, in Wasmtime: {problem}"),
    };
    Err(Finding { problem, program })
}
