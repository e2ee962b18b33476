//! The time from nothing to a callable small function, through aloop's builder and through cranelift-jit.
//!
//! A sample makes a module, builds a loop that sums squares, compiles it, and calls it once. Freeing is not counted.
//! The engines take turns, and the figures are medians. Cranelift runs in two ways: with its defaults, and tuned, which
//! is with its verifier off and its target made once outside the samples. aloop always verifies what was built.

use std::error::Error;
use std::time::{Duration, Instant};

use aloop::builder::{Linkage, Module, Signature, Type};
use aloop::{OptLevel, Options, Target};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module as _, default_libcall_names};

const TURNS: usize = 100;
const SAMPLES_PER_TURN: usize = 50;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn check(address: *const ()) {
    // SAFETY: both functions have this signature, and their memory is still there.
    let sum_of_squares: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(address) };
    assert_eq!(sum_of_squares(10), 285);
}

fn with_aloop(options: &Options) -> Result<Duration> {
    let start = Instant::now();
    let mut module = Module::new(Target::host().ok_or("no target")?);
    let id =
        module.declare_function("f", Linkage::Export, &Signature::c([Type::I64.into()], Some(Type::I64.into())))?;
    let mut f = module.define_function(id)?;
    let (index, sum) = (f.variable(Type::I64), f.variable(Type::I64));
    let (count, zero, one) = (f.param(0), f.i64(0), f.i64(1));
    let (test, body, done) = (f.block(), f.block(), f.block());
    f.set(index, zero);
    f.set(sum, zero);
    f.jump(test);
    f.switch_to(test);
    let (i, so_far) = (f.get(index), f.get(sum));
    let goes_on = f.lt_s(i, count);
    f.branch(goes_on, body, done);
    f.switch_to(body);
    let square = f.mul(i, i);
    let (larger, next) = (f.add(so_far, square), f.add(i, one));
    f.set(sum, larger);
    f.set(index, next);
    f.jump(test);
    f.switch_to(done);
    f.ret(&[so_far]);
    f.finish()?;
    let jit = module.jit(options, |_| None)?;
    check(jit.address(id).ok_or("no address")?);
    Ok(start.elapsed())
}

fn with_cranelift(builder: impl Fn() -> Result<JITBuilder>) -> Result<Duration> {
    let start = Instant::now();
    let mut module = JITModule::new(builder()?);
    let frontend = module.target_config();
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature.params.push(AbiParam::new(types::I64));
    context.func.signature.returns.push(AbiParam::new(types::I64));
    let id = module.declare_function("f", cranelift_module::Linkage::Export, &context.func.signature)?;
    let mut f = FunctionBuilder::new(&mut context.func, &mut scratch);
    let (index, sum) = (f.declare_var(types::I64), f.declare_var(types::I64));
    let [entry, test, body, done] = [(); 4].map(|()| f.create_block());
    f.append_block_params_for_function_params(entry);
    f.switch_to_block(entry);
    let (count, zero, one) = (f.block_params(entry)[0], f.ins().iconst(types::I64, 0), f.ins().iconst(types::I64, 1));
    f.def_var(index, zero);
    f.def_var(sum, zero);
    f.ins().jump(test, &[]);
    f.switch_to_block(test);
    let (i, so_far) = (f.use_var(index), f.use_var(sum));
    let goes_on = f.ins().icmp(IntCC::SignedLessThan, i, count);
    f.ins().brif(goes_on, body, &[], done, &[]);
    f.switch_to_block(body);
    let square = f.ins().imul(i, i);
    let (larger, next) = (f.ins().iadd(so_far, square), f.ins().iadd(i, one));
    f.def_var(sum, larger);
    f.def_var(index, next);
    f.ins().jump(test, &[]);
    f.switch_to_block(done);
    f.ins().return_(&[so_far]);
    f.seal_all_blocks();
    f.finalize(frontend);
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    check(module.get_finalized_function(id).cast());
    let elapsed = start.elapsed();
    // SAFETY: the function is not running, and is never called again.
    unsafe { module.free_memory() };
    Ok(elapsed)
}

fn main() -> Result<()> {
    println!("| level | aloop, µs | cranelift-jit, µs | ratio | cranelift-jit tuned, µs | ratio |");
    println!("|---|---|---|---|---|---|");
    for (ours, theirs) in [(OptLevel::O2, "speed"), (OptLevel::O0, "none")] {
        let (mut options, mut flags) = (Options::default(), settings::builder());
        options.opt_level = ours;
        flags.set("opt_level", theirs)?;
        flags.set("enable_verifier", "false")?;
        let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags))?;
        let engines: [&dyn Fn() -> Result<Duration>; 3] = [
            &|| with_aloop(&options),
            &|| with_cranelift(|| Ok(JITBuilder::with_flags(&[("opt_level", theirs)], default_libcall_names())?)),
            &|| with_cranelift(|| Ok(JITBuilder::with_isa(isa.clone(), default_libcall_names()))),
        ];
        let mut times = [const { Vec::new() }; 3];
        for turn in 0..TURNS * engines.len() {
            for _ in 0..SAMPLES_PER_TURN {
                times[turn % engines.len()].push(engines[turn % engines.len()]()?);
            }
        }
        let [aloop, plain, tuned] =
            times.map(|mut times| times.select_nth_unstable(TURNS * SAMPLES_PER_TURN / 2).1.as_secs_f64() * 1e6);
        let (to_plain, to_tuned) = (aloop / plain, aloop / tuned);
        println!("| {ours:?}, `{theirs}` | {aloop:.0} | {plain:.0} | {to_plain:.2} | {tuned:.0} | {to_tuned:.2} |");
    }
    Ok(())
}
