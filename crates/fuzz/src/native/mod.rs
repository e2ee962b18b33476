//! Compiles and runs functions in the SSA form, with no front door.

mod guard;

use std::sync::Arc;

use aloop_codegen::Backend;
use aloop_ir::eval::Bits;
use aloop_ir::interpret::Stop;
use aloop_ir::{Access, Builder, CallSite, Callee, Convention, Function, Op, Region, Signature, Symbol, Timings, Type};
use aloop_link::{Image, LoadedImage, Mapping, PAGE_BYTES};
use aloop_opt::{Level, Optimizer};
use aloop_testkit::{GLOBAL_BYTES, HEAP_BYTES, Outcome, Program};
use aloop_wasm::OptLevel;

use crate::{Calls, Finding, Setting, without_panic};
use guard::{Guard, Interruption};

/// Compiled functions, with a memory laid out as a [`Program`] expects.
pub struct Native {
    image: LoadedImage,
    signature: Arc<Signature>,
    memory: Mapping,
    guard: Guard,
    /// For each call that references outlive, its return address and their slots.
    pub stack_maps: Vec<(usize, Vec<u32>)>,
}

impl Native {
    /// Compiles with all checks on. The functions call none but each other.
    pub fn compile(functions: &[Function], setting: Setting) -> Result<Self, String> {
        let optimize = setting.level == OptLevel::O2;
        let level = if optimize { Level::O2 } else { Level::O0 };
        let (callees, signature) = (functions.to_vec(), functions[0].signature.clone());
        let compiled = without_panic(|| {
            let mut optimizer = Optimizer::new(aloop_opt::Options { level, verify: true, ..Default::default() });
            let mut backend = Backend::new(setting.cpu, aloop_codegen::Options { optimize, check: true, debug: false });
            let mut compiled = Vec::new();
            for mut func in functions.iter().cloned().chain([entry(&signature)]) {
                optimizer.optimize(&mut func, &callees, &mut Timings::default()).map_err(|error| error.to_string())?;
                compiled.push(backend.compile(&mut func, &mut Timings::default()).map_err(|it| it.to_string())?);
            }
            Ok(compiled)
        })?;
        let image = Image::link(setting.cpu, compiled.iter().cloned().map(Into::into).collect()).expect("small code");
        let image = LoadedImage::new(image).expect("room for the code");
        let mut stack_maps = Vec::new();
        for (function, start) in compiled.into_iter().zip((0..).map(|index| image.address_of(Symbol(index)))) {
            stack_maps.extend(function.stack_maps.into_iter().map(|it| (start + it.return_address as usize, it.slots)));
        }
        let mut memory = Mapping::reserve(8 << 30, 0).expect("room for the memory");
        memory.extend(PAGE_BYTES).expect("a page of memory");
        Ok(Self { image, signature, memory, guard: Guard::new(), stack_maps })
    }

    /// The globals and then the heap, after which every address faults.
    pub fn memory(&mut self) -> &mut [u8] {
        let len = GLOBAL_BYTES + HEAP_BYTES;
        self.memory.bytes_mut(self.memory.open().end - len, len).expect("they fit in a page")
    }

    /// Calls a function with the first one's signature. A crash or an endless loop is [`Stop::Undefined`].
    #[allow(unsafe_code)]
    pub fn call(&mut self, symbol: Symbol, args: &[Bits]) -> Result<Vec<Bits>, Stop> {
        let mut values = args.to_vec();
        values.resize(self.signature.params.len().max(self.signature.results.len()), 0);
        let entry = self.image.address_of(Symbol(self.image.extents().len() as u32 - 1));
        let context = self.memory.open().end - HEAP_BYTES;
        let words = [self.image.address_of(symbol), context, values.as_mut_ptr().expose_provenance()];
        // SAFETY: `entry` is such a function, and the programs under test keep to their memory.
        match unsafe { self.guard.call(self.image.addresses(), entry, words) } {
            Ok(()) => Ok(self.signature.results.iter().zip(values).map(|(&ty, bits)| truncate(bits, ty)).collect()),
            Err(Interruption::Endless) => Err(Stop::Undefined("the code does not end".into())),
            Err(Interruption::Fault { signal, address }) => {
                let point = self.image.locate(address);
                let place = point.map_or("no function".into(), |it| format!("{}+{:#x}", it.symbol, it.offset));
                let crash = Stop::Undefined(format!("signal {signal} at {place}"));
                Err(point.and_then(|point| point.trap()).map_or(crash, Stop::Trap))
            }
        }
    }
}

fn truncate(bits: Bits, ty: Type) -> Bits {
    bits & Bits::MAX >> (128 - ty.bits())
}

/// A C function of the code to call, its context, and an array of the arguments, which the results replace.
fn entry(signature: &Arc<Signature>) -> Function {
    let mut builder = Builder::new("entry", Arc::new(Signature::new([Type::I64; 3], [], Convention::C)));
    let &[code, context, array] = &builder.func[Function::ENTRY].params[..] else { unreachable!("three parameters") };
    let (access, offsets) = (Access::new(Region::new(Region::COUNT - 1)), (0..).step_by(size_of::<Bits>()));
    let params = signature.params.iter().zip(offsets.clone());
    let args = params.map(|(&ty, offset)| builder.load(Op::Load, ty, array, offset, access));
    let operands: Vec<_> = args.chain([context, code]).collect();
    let site = CallSite { switches_context: true, ..CallSite::new(Callee::Indirect, signature.clone()) };
    for (result, offset) in builder.call(site, &operands).into_iter().zip(offsets) {
        builder.store(Op::Store, array, result, offset, access);
    }
    builder.ret(&[]);
    builder.finish().clone()
}

/// Compares a program's machine code with the interpreter, on a few lists of arguments.
fn check_program(program: &Program, settings: impl IntoIterator<Item = Setting>) -> Result<Calls, (Setting, String)> {
    let runs = (0..4).map(|seed| program.arguments(seed)).map(|args| (program.interpret(&args, Program::FUEL), args));
    let runs: Vec<_> = runs.filter(|(expected, _)| expected.is_defined()).collect();
    for setting in settings {
        let mut native = Native::compile(&program.functions, setting).map_err(|error| (setting, error))?;
        for (expected, args) in &runs {
            native.memory().copy_from_slice(&program.memory);
            let actual = Outcome { result: native.call(Symbol(0), args), memory: native.memory().to_vec() };
            if actual != *expected {
                let byte = actual.memory.iter().zip(&expected.memory).position(|(left, right)| left != right);
                let byte = byte.map(|it| format!("; byte {} differs first", it as isize - GLOBAL_BYTES as isize));
                let byte = byte.unwrap_or_default();
                return Err((setting, format!("for {args:x?}, expected {expected:?} but got {actual:?}{byte}")));
            }
        }
    }
    let returned = runs.iter().filter(|(expected, _)| expected.result.is_ok()).count();
    Ok(Calls { compared: runs.len() as u64, returned: returned as u64 })
}

/// Like [`check_program`] for all settings. A failure is described with the smallest program found to fail too.
pub(crate) fn check_and_reduce(mut program: Program) -> Result<Calls, Finding> {
    let (setting, mut problem) = match check_program(&program, Setting::all()) {
        Ok(calls) => return Ok(calls),
        Err(failure) => failure,
    };
    let memory = program.memory.clone();
    aloop_testkit::reduce(&mut program.functions, |functions| {
        let smaller = Program { functions: functions.to_vec(), memory: memory.clone() };
        check_program(&smaller, [setting]).map_err(|(_, latest)| problem = latest).is_err()
    });
    Err(Finding { problem: format!("at {setting}: {problem}"), program: program.to_string() })
}
