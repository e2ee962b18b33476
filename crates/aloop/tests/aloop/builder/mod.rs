//! The builder, as the author of a language uses it.

#![allow(unsafe_code)]

mod c_signatures;
mod mistakes;
mod wide;

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use aloop::builder::{
    CType, Data, Emit, FuncId, FunctionBuilder, Jit, Lane, Linkage, Module, Signature, Storage, Type, Value,
};
use aloop::{Imports, Instance, OptLevel, Options, Store, Target};

use crate::scratch::{Native, Scratch};

fn unary() -> Signature {
    Signature::c([CType::I64], Some(CType::I64))
}

/// Exports `long test(long)`.
fn define(module: &mut Module, body: impl FnOnce(&mut FunctionBuilder<'_>, Value) -> Value) -> FuncId {
    let id = module.declare_function("test", Linkage::Export, &unary()).unwrap();
    let mut f = module.define_function(id).unwrap();
    let argument = f.param(0);
    let result = body(&mut f, argument);
    f.ret(&[result]);
    f.finish().unwrap();
    id
}

fn levels() -> [Options; 2] {
    [OptLevel::O0, OptLevel::O2].map(|level| {
        let mut options = Options::default();
        (options.opt_level, options.verify) = (level, true);
        options
    })
}

fn entry(jit: &Jit, id: FuncId) -> extern "C-unwind" fn(i64) -> i64 {
    // SAFETY: `define` gave it this signature, and each test keeps its `Jit` while it calls.
    unsafe { std::mem::transmute(jit.address(id).unwrap()) }
}

/// Checks a function by JIT, as an object and a shared library for each native target, and as WebAssembly.
fn everywhere(cases: &[(i64, i64)], body: impl Fn(&mut FunctionBuilder<'_>, Value) -> Value) {
    let built = |target| {
        let mut module = Module::new(target);
        let id = define(&mut module, &body);
        (module, id)
    };
    let (inputs, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    let calls: String = inputs.iter().map(|input| format!(r#"printf("%ld ", test({input}));"#)).collect();
    let scratch = Scratch::with("main.c", format!("#include <stdio.h>\nlong test(long); int main(void) {{ {calls} }}"));
    for options in levels() {
        let (module, id) = built(Target::host().unwrap());
        let reread = Module::from_text(&module.to_string(), "text", module.target()).unwrap();
        for (id, module) in [(id, module), (reread.function("test").unwrap(), reread)] {
            let jit = module.jit(&options, |_| None).unwrap();
            assert_eq!(inputs.iter().map(|&input| entry(&jit, id)(input)).collect::<Vec<_>>(), expected);
        }

        for (native, kind) in Native::ALL.into_iter().flat_map(|it| [(it, Emit::Object), (it, Emit::SharedLibrary)]) {
            scratch.write("ours", built(native.0).0.emit(kind, &options).unwrap());
            let Some(output) =
                native.gcc(&scratch, "main.c ./ours -o both").then(|| native.run(&scratch, "both")).flatten()
            else {
                continue;
            };
            let printed: Vec<i64> = output.succeeds().split_whitespace().map(|it| it.parse().unwrap()).collect();
            assert_eq!(printed, expected, "{} as {kind:?}", native.0);
        }

        let binary = built(Target::Wasm32Wasip1).0.emit(Emit::SharedLibrary, &options).unwrap();
        let mut store = Store::new();
        let instance = Instance::new(&mut store, &aloop::Module::new(binary).unwrap(), &Imports::new()).unwrap();
        let test = instance.func(&store, "test").unwrap();
        for &(input, result) in cases {
            assert_eq!(test.call(&mut store, &[aloop::Value::I64(input)]).unwrap(), [aloop::Value::I64(result)]);
        }
    }
}

#[test]
fn a_switch_takes_dense_and_far_cases() {
    let keys = [-3, 0, 1, 2, 3, 4, 6, 1000, 1 << 40, -(1 << 62)];
    let misses = [-4, 5, 7, 999, (1 << 32) + 1, i64::MAX].map(|key| (key, -1));
    everywhere(&keys.into_iter().zip(10..).chain(misses).collect::<Vec<_>>(), |f, key| {
        let (cases, otherwise) = (keys.map(|key| (key, f.block())), f.block());
        f.switch(key, &cases, otherwise);
        for ((_, block), number) in cases.into_iter().zip(10..) {
            f.switch_to(block);
            let number = f.i64(number);
            f.ret(&[number]);
        }
        f.switch_to(otherwise);
        f.i64(-1)
    });
}

#[test]
fn data_points_at_data_and_functions() {
    everywhere(&[(0, 7), (1, 15), (5, 27)], |f, number| {
        let (module, signature) = (f.module(), Signature::new([Type::I64], [Type::I64]));
        let triple = module.declare_function("triple", Linkage::Local, &signature).unwrap();
        let mut inner = module.define_function(triple).unwrap();
        let (argument, three) = (inner.param(0), inner.i64(3));
        let product = inner.mul(argument, three);
        inner.ret(&[product]);
        inner.finish().unwrap();
        let bytes = module.declare_data("bytes", Linkage::Local, Storage::Mutable);
        module.define_data(bytes, Data::new([1, 7])).unwrap();
        let table = module.declare_data("table", Linkage::Local, Storage::Constant);
        module.define_data(table, Data::zeroed(16).pointer(0, triple, 0).pointer(8, bytes, 1)).unwrap();

        let table = f.address_of(table);
        let (function, byte) = (f.load(Type::I64, table, 0), f.load(Type::I64, table, 8));
        let (tripled, old, twelve) =
            (f.call_indirect(&signature, function, &[number])[0], f.load8_u(Type::I64, byte, 0), f.i64(12));
        f.store8(byte, 0, twelve);
        f.add(tripled, old)
    });
}

#[test]
fn a_tail_call_takes_no_stack() {
    everywhere(&[(0, 45), (3_000_001, 3_000_046)], |f, count| {
        let signature = Signature::new([Type::I64; 11], [Type::I64]);
        let spin = f.module().declare_function("spin", Linkage::Local, &signature).unwrap();
        let mut inner = f.module().define_function(spin).unwrap();
        let mut args: Vec<_> = (0..11).map(|index| inner.param(index)).collect();
        let (more, done, zero, one) = (inner.block(), inner.block(), inner.i64(0), inner.i64(1));
        let goes_on = inner.ne(args[0], zero);
        inner.branch(goes_on, more, done);
        inner.switch_to(done);
        let sum = args.iter().fold(zero, |sum, &arg| inner.add(sum, arg));
        inner.ret(&[sum]);
        inner.switch_to(more);
        (args[0], args[10]) = (inner.sub(args[0], one), inner.add(args[10], one));
        args[1..].rotate_left(1);
        inner.tail_call(spin, &args);
        inner.finish().unwrap();
        let args: Vec<_> = [count].into_iter().chain((0..10).map(|number| f.i64(number))).collect();
        f.call(spin, &args)[0]
    });
}

#[test]
fn dynamic_and_aligned_slots_keep_their_contents() {
    everywhere(&[(8, 19), (100_000, 200_003)], |f, size| {
        let (aligned, first, second) = (f.stack_slot(8, 16), f.stack_allocate(size), f.stack_allocate(size));
        let (first_end, second_end, three, low_bits) = (f.add(first, size), f.add(second, size), f.i64(3), f.i64(15));
        f.store(aligned, 0, three);
        f.store(first_end, -8, size);
        f.store(second_end, -8, size);
        let parts = [(aligned, 0), (first_end, -8), (second_end, -8)].map(|(at, offset)| f.load(Type::I64, at, offset));
        let misalignment = f.and(aligned, low_bits);
        parts.into_iter().fold(misalignment, |sum, part| f.add(sum, part))
    });
}

#[test]
fn vectors_atomics_and_thread_data_work_on_every_target() {
    everywhere(&[(3, 109), (4, 125)], |f, number| {
        let total = f.module().declare_data("total", Linkage::Local, Storage::ThreadLocal);
        f.module().define_data(total, Data::new(100i64.to_le_bytes())).unwrap();
        let (total, narrow) = (f.address_of(total), f.wrap(number));
        let lanes = f.vsplat(Lane::I32, narrow);
        let squares = f.vmul(Lane::I32, lanes, lanes);
        let square = f.vextract(Lane::I32, 2, squares);
        let square = f.zext(square);
        f.atomic_add(Lane::I64, total, square);
        f.atomic_load(Lane::I64, total)
    });
}

#[test]
fn threads_share_atomics_but_not_thread_data() {
    static SHARED: AtomicU64 = AtomicU64::new(0);
    let mut module = Module::new(Target::host().unwrap());
    let (own, shared) = (
        module.declare_data("own", Linkage::Local, Storage::ThreadLocal),
        module.declare_data("shared", Linkage::Import, Storage::Mutable),
    );
    module.define_data(own, Data::new(5i64.to_le_bytes())).unwrap();
    let id = define(&mut module, |f, step| {
        let (own, shared) = (f.address_of(own), f.address_of(shared));
        f.atomic_add(Lane::I64, shared, step);
        let old = f.load(Type::I64, own, 0);
        let new = f.add(old, step);
        f.store(own, 0, new);
        new
    });
    let jit = module.jit(&Options::default(), |_| Some(SHARED.as_ptr().cast_const().cast())).unwrap();
    let add = entry(&jit, id);
    let threads = [1, 2, 3].map(|step| std::thread::spawn(move || (0..100_000).fold(0, |_, _| add(step))));
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [100_005, 200_005, 300_005]);
    assert_eq!(SHARED.load(Ordering::Relaxed), 600_000);
}

#[test]
fn a_panic_unwinds_through_jit_code() {
    extern "C-unwind" fn host(number: i64) -> i64 {
        std::panic::resume_unwind(Box::new(number))
    }
    for options in levels() {
        let mut module = Module::new(Target::host().unwrap());
        let host_id = module.declare_function("host", Linkage::Import, &unary()).unwrap();
        let id = define(&mut module, |f, number| {
            let (room, square) = (f.stack_allocate(number), f.mul(number, number));
            f.store(room, 0, square);
            let result = f.call(host_id, &[square])[0];
            f.add(result, number)
        });
        let jit = module.jit(&options, |_| Some(host as *const ())).unwrap();
        let (test, kept) = (entry(&jit, id), black_box(17));
        let payload = std::panic::catch_unwind(|| test(9)).unwrap_err();
        assert_eq!((payload.downcast_ref::<i64>(), kept), (Some(&81), 17));
    }
}

#[test]
fn dropping_a_jit_frees_its_memory() {
    let mut module = Module::new(Target::host().unwrap());
    let room = module.declare_data("room", Linkage::Local, Storage::Mutable);
    module.define_data(room, Data::zeroed(1 << 30)).unwrap();
    let id = define(&mut module, |f, _| f.address_of(room));
    let address = |_| entry(&module.clone().jit(&Options::default(), |_| None).unwrap(), id) as usize;
    // Memory that was kept would give a new address every time.
    let distinct: std::collections::HashSet<_> = (0..200).map(address).collect();
    assert!(distinct.len() < 200);
}
