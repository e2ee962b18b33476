//! Compiles functions in the SSA form to WebAssembly, and has Wasmtime run them.
//!
//! The program's heap ends where the module's memory does, so an access past it traps as the interpreter's does.

use std::sync::Arc;

use aloop_builder::compile::{self, Emit};
use aloop_codegen::Target;
use aloop_ir::Type::{I32, I64};
use aloop_ir::interpret::Stop;
use aloop_ir::{
    Access, Builder, CallSite, Callee, Convention, Data, Definition, Edge, Function, Module, Op, Region, Signature,
    Storage, Symbol, Timings, TrapCode, Type, Value,
};
use aloop_testkit::{GLOBAL_BYTES, HEAP_BYTES, Outcome, Program};
use aloop_wasm::{OptLevel, Options};

use crate::modules::Step;
use crate::{Calls, Finding, Wasmtime, without_panic};

pub(crate) const LEVELS: [OptLevel; 2] = [OptLevel::O0, OptLevel::O2];

const MEMORY_BYTES: i64 = (GLOBAL_BYTES + HEAP_BYTES) as i64;
const DIGEST_FACTOR: i64 = 0x1_0000_01b3;

/// With all checks on.
pub(crate) fn wasm_options(level: OptLevel) -> Options {
    let mut options = Options::default();
    (options.opt_level, options.jobs, options.verify) = (level, Some(std::num::NonZeroUsize::MIN), true);
    options
}

/// Compares a program with the interpreter at each level, and reduces it if they disagree. Like a generated one, it must
/// take two i64 and give one; any other is left alone.
pub fn check_wasm_target(mut program: Program, wasmtime: &mut Wasmtime) -> Result<Calls, Finding> {
    let mut problem = match check(&program, wasmtime) {
        Ok(calls) => return Ok(calls),
        Err(problem) => problem,
    };
    let memory = program.memory.clone();
    aloop_testkit::reduce(&mut program.functions, |functions| {
        let smaller = Program { functions: functions.to_vec(), memory: memory.clone() };
        check(&smaller, wasmtime).map_err(|latest| problem = latest).is_err()
    });
    Err(Finding { problem, program: program.to_string() })
}

fn check(program: &Program, wasmtime: &mut Wasmtime) -> Result<Calls, String> {
    let (mut steps, mut expected, mut calls) = (Vec::new(), vec!["instantiated".to_owned()], Calls::default());
    if program.functions[0].signature != signature(&[I64; 2], &[I64]) {
        return Ok(calls);
    }
    for args in (0..4).map(|seed| program.arguments(seed)) {
        let outcome = program.interpret(&args, Program::FUEL);
        if outcome.is_defined() {
            let args = args.iter().map(|&bits| aloop_wasm::Value::I64(bits as i64)).collect();
            steps.extend(
                [("reset", Vec::new()), ("run", args), ("digest", Vec::new())]
                    .map(|(name, args)| Step { name: name.into(), args }),
            );
            expected.extend(lines(&outcome));
            calls += Calls { compared: 1, returned: outcome.result.is_ok().into() };
        }
    }
    for level in LEVELS {
        let blame = |problem: String| format!("for wasm32-wasip1 at -{level:?}: {problem}");
        let text = without_panic(|| {
            let (options, timings) = (wasm_options(level), &mut Timings::default());
            compile::emit(harness(program), Target::Wasm32Wasip1, Emit::Assembly, &options, timings)
                .map_err(|it| it.to_string())
        });
        let actual = wasmtime.observe(&String::from_utf8_lossy(&text.map_err(blame)?), &steps);
        let actual = actual.map_err(|error| blame(error.to_string()))?;
        if actual != expected {
            return Err(blame(format!("expected {expected:?} but got {actual:?}")));
        }
    }
    Ok(calls)
}

/// What `reset`, `run` and `digest` give, spelled as in `oracle.py`.
fn lines(outcome: &Outcome) -> [String; 3] {
    use TrapCode::*;
    let result = match &outcome.result {
        Ok(results) => format!("[{}]", results[0] as i64),
        Err(Stop::Trap(TableOutOfBounds | NullReference | NullFunction | SignatureMismatch)) => "Unreachable".into(),
        Err(Stop::Trap(code)) => format!("{code:?}"),
        Err(_) => "Exception".into(),
    };
    let words = outcome.memory.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word));
    let digest = words.fold(0i64, |digest, word| (digest.wrapping_mul(DIGEST_FACTOR) ^ word).rotate_left(5));
    ["[]".into(), result, format!("[{digest}]")]
}

fn signature(params: &[Type], results: &[Type]) -> Arc<Signature> {
    Arc::new(Signature::new(params, results, Convention::Internal))
}

/// The program as a module with the exports `reset`, `run` and `digest`.
fn harness(program: &Program) -> Module {
    let mut module = Module::default();
    for func in &program.functions {
        module.add(func.name.clone(), Definition::Function(Box::new(func.clone())));
    }
    module.add("wasm.throw", Definition::ImportedFunction(Arc::new(Signature::new([I64], [], Convention::C))));
    let [grow, size, copy] = [
        ("wasm.memory.grow", signature(&[I32], &[I32])),
        ("wasm.memory.size", signature(&[], &[I32])),
        ("wasm.memory.copy", signature(&[I64; 3], &[])),
    ]
    .map(|(name, it)| CallSite::new(Callee::Direct(module.add(name, Definition::ImportedFunction(it.clone()))), it));
    let (bytes, pointers) = (program.memory.clone(), Vec::new());
    let first = Data { storage: Storage::Constant, align: 8, size: bytes.len() as u64, bytes, pointers };
    let first = module.add("first", Definition::Data(first));
    let below_end = |builder: &mut Builder, bytes: i64| {
        let pages = builder.call(size.clone(), &[])[0];
        let pages = builder.convert(Op::Zext, I64, pages);
        let end = builder.binary_constant(Op::Shl, pages, 16);
        builder.binary_constant(Op::Sub, end, bytes)
    };
    export(&mut module, "reset", signature(&[], &[]), |builder| {
        let one = builder.func.constant(I32, 1);
        builder.call(grow, &[one]);
        let operands = [
            below_end(builder, MEMORY_BYTES),
            builder.func.symbol_address(first),
            builder.func.constant(I64, MEMORY_BYTES),
        ];
        builder.call(copy, &operands).to_vec()
    });
    export(&mut module, "run", signature(&[I64; 2], &[I64]), |builder| {
        let mut operands = builder.func[Function::ENTRY].params.to_vec();
        operands.push(below_end(builder, HEAP_BYTES as i64));
        let site = CallSite::new(Callee::Direct(Symbol(0)), builder.func.signature.clone());
        builder.call(CallSite { switches_context: true, ..site }, &operands).to_vec()
    });
    export(&mut module, "digest", signature(&[], &[I64]), |builder| {
        let (start, zero) = (below_end(builder, MEMORY_BYTES), builder.func.zero(I64));
        let (body, done) = (builder.func.add_block(), builder.func.add_block());
        let [offset, digest] = [I64; 2].map(|ty| builder.func.add_param(body, ty));
        builder.jump(Edge::new(body, &[zero, zero]));
        builder.switch_to(body);
        let address = builder.binary(Op::Add, start, offset);
        let word = builder.load(Op::Load, I64, address, 0, Access::new(Region::new(0)));
        let digest = builder.binary_constant(Op::Mul, digest, DIGEST_FACTOR);
        let digest = builder.binary(Op::Xor, digest, word);
        let digest = builder.binary_constant(Op::Rotl, digest, 5);
        let next = builder.binary_constant(Op::Add, offset, 8);
        let goes_on = builder.binary_constant(Op::LtU, next, MEMORY_BYTES);
        builder.branch(goes_on, Edge::new(body, &[next, digest]), done);
        builder.switch_to(done);
        vec![digest]
    });
    module
}

fn export(module: &mut Module, name: &str, signature: Arc<Signature>, body: impl FnOnce(&mut Builder) -> Vec<Value>) {
    let mut builder = Builder::new(name, signature);
    let results = body(&mut builder);
    builder.ret(&results);
    let symbol = module.add(name, Definition::Function(Box::new(builder.into_function())));
    module.items[symbol].is_exported = true;
}
