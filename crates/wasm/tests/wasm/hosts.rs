//! Host functions, values, and the things that a host reads and writes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use aloop_wasm::{Error, ErrorKind, FuncType, Imports, Instance, Limits, Memory, Store, Trap, ValType, Value};

use crate::{Program, compile, frame_names};

const CALLS_HOST: &str = r#"(module
    (import "host" "f" (func $host (param i32) (result i32)))
    (memory (export "memory") 1)
    (func $outer (export "outer") (param i32) (result i32) (i32.add (call $host (local.get 0)) (i32.const 1)))
    (func $guarded (export "guarded") (param i32) (result i32)
      (block (try_table (catch_all 0) (return (call $host (local.get 0))))) (i32.const -1))
    (func $divide (export "divide") (param i32) (result i32) (i32.div_u (i32.const 100) (local.get 0))))"#;

fn with_host(
    store: Store,
    body: impl Fn(&mut aloop_wasm::Caller<'_>, i32) -> Result<Value, Error> + Send + Sync + 'static,
) -> Program {
    let mut imports = Imports::new();
    imports.func("host", "f", FuncType::new([ValType::I32], [ValType::I32]), move |caller, arguments, results| {
        let [Value::I32(argument)] = *arguments else { panic!("{arguments:?}") };
        body(caller, argument).map(|result| results[0] = result)
    });
    Program::with(store, &compile(CALLS_HOST), &imports)
}

#[test]
fn many_values_of_every_type_pass_both_ways() {
    let row = |n: i32| {
        let vector = Value::V128(u128::MAX / 3 - n as u128);
        [
            (-n).into(),
            (i64::MIN + i64::from(n)).into(),
            (n as f32).into(),
            f64::from(n).into(),
            vector,
            Value::ExternRef(Some(!(n as u32))),
        ]
    };
    let values: Vec<Value> = (0..6).flat_map(row).collect();
    let types = || values.iter().map(Value::ty);
    let list = |types: Vec<ValType>| types.iter().map(|ty| format!(" {ty}")).collect::<String>();
    let signature = format!("(param{}) (result{})", list(types().collect()), list(types().rev().collect()));
    let arguments: String = (0..values.len()).map(|index| format!("local.get {index} ")).collect();
    let module = compile(&format!(
        r#"(module (import "host" "reverse" (func {signature})) (export "direct" (func 0))
            (func (export "plain") {signature} {arguments} call 0)
            (func (export "tail") {signature} {arguments} return_call 0))"#
    ));
    let mut imports = Imports::new();
    imports.func("host", "reverse", FuncType::new(types(), types().rev()), |_, arguments, results| {
        results.copy_from_slice(arguments);
        results.reverse();
        Ok(())
    });
    let mut program = Program::with(Store::new(), &module, &imports);
    for name in ["direct", "plain", "tail"] {
        assert!(program.call(name, &values).unwrap().iter().eq(values.iter().rev()), "{name}");
    }
}

#[test]
fn a_host_function_reaches_its_callers_memory() {
    let mut program = with_host(Store::new(), |caller, index| {
        let memory = caller.memory().unwrap();
        memory[index as usize + 1] = 9;
        Ok(Value::I32(memory[index as usize].into()))
    });
    let memory = program.instance.memory(&program.store, "memory").unwrap();
    assert_eq!(memory.grow(&mut program.store, 1).unwrap(), 1);
    memory.data_mut(&mut program.store)[70_000] = 41;
    assert_eq!(program.apply("outer", 70_000), 42);
    assert_eq!(memory.data(&program.store)[70_001], 9);
}

#[test]
fn a_host_error_passes_handlers_and_keeps_its_type() {
    let mut program = with_host(Store::new(), |_, code| match code {
        0 => Err(Error::host(std::fmt::Error)),
        1 => Ok(Value::F32(1.0)),
        _ => Err(Error::exit(code as u32)),
    });
    let error = program.call("guarded", &[0.into()]).unwrap_err();
    assert_eq!((error.kind(), error.downcast_ref()), (ErrorKind::Host, Some(&std::fmt::Error)));
    assert_eq!(frame_names(&error), ["guarded"]);
    assert_eq!(program.failure("guarded", &[1.into()]), ErrorKind::Usage);
    assert_eq!(program.failure("guarded", &[3.into()]), ErrorKind::Exit(3));
}

#[test]
fn a_host_panic_comes_out_of_the_call() {
    let mut program =
        with_host(Store::new(), |_, n| if n == 0 { std::panic::resume_unwind(Box::new(7u8)) } else { Ok(n.into()) });
    let panic = catch_unwind(AssertUnwindSafe(|| program.call("outer", &[0.into()]))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&7u8));
    assert_eq!(program.apply("outer", 1), 2);
}

#[test]
fn a_host_function_calls_back() {
    let mut program = with_host(Store::new(), |caller, n| {
        let (name, argument) = if n > 0 { ("outer", n - 1) } else { ("divide", -n) };
        Ok(caller.instance().func(caller, name)?.call(caller, &[argument.into()])?[0])
    });
    assert_eq!(program.apply("outer", -4), 26);
    let error = program.call("outer", &[2.into()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Trap(Trap::DivisionByZero));
    assert_eq!(frame_names(&error), ["divide", "outer", "outer", "outer"]);
    assert_eq!(program.failure("outer", &[i32::MAX.into()]), ErrorKind::Trap(Trap::StackOverflow));
}

#[test]
fn a_host_function_survives_a_trap_in_another_store() {
    let mut program = with_host(Store::new(), |_, n| {
        let kind = Program::new(r#"(module (func (export "f") unreachable))"#).failure("f", &[]);
        assert_eq!(kind, ErrorKind::Trap(Trap::Unreachable));
        Ok(n.into())
    });
    assert_eq!(program.apply("outer", 5), 6);
    assert_eq!(program.failure("divide", &[0.into()]), ErrorKind::Trap(Trap::DivisionByZero));
}

#[test]
fn a_host_function_does_not_use_the_programs_stack() {
    let mut limits = Limits::default();
    limits.stack_bytes = 64 << 10;
    let mut program = with_host(Store::with_limits(limits), |_, n| {
        Ok(Value::I32(std::hint::black_box([n as u8; 256 << 10])[200_000].into()))
    });
    assert_eq!(program.apply("outer", 5), 6);
}

#[test]
fn an_import_that_is_missing_or_wrong_is_named() {
    let (module, mut store, mut imports) = (compile(CALLS_HOST), Store::new(), Imports::new());
    let mut refusal = |imports: &Imports| {
        let error = Instance::new(&mut store, &module, imports).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Link);
        error.message().to_owned()
    };
    assert_eq!(refusal(&imports), "the import `host` `f` is not defined");
    imports.func("host", "f", FuncType::new([ValType::F64], []), |_, _, _| Ok(()));
    assert_eq!(
        refusal(&imports),
        "the import `host` `f` should be a function (i32) -> (i32), but is a function (f64) -> ()"
    );
    imports.define("host", "f", Memory::new(&mut Store::new(), 0, None).unwrap());
    assert_eq!(refusal(&imports), "the import `host` `f` belongs to another store");
}

#[test]
fn a_module_uses_the_hosts_memory() {
    let mut store = Store::new();
    let memory = Memory::new(&mut store, 1, Some(2)).unwrap();
    let module = compile(
        r#"(module (import "env" "memory" (memory 1)) (data (i32.const 3) "z")
            (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))"#,
    );
    let mut program = Program::with(store, &module, Imports::new().define("env", "memory", memory));
    assert_eq!([1, 1].map(|pages| program.apply("grow", pages)), [1, -1]);
    assert_eq!((memory.data(&program.store).len(), memory.data(&program.store)[3]), (2 << 16, b'z'));
}

#[test]
fn values_from_the_host_are_checked() {
    let text = r#"(module (type $seven (func (result i32)))
        (table (export "table") 1 (ref null $seven))
        (global (export "variable") (mut i64) (i64.const 1))
        (global (export "constant") i64 (i64.const 2))
        (func (export "seven") (type $seven) (i32.const 7))
        (func (export "first") (result i32) (call_indirect (type $seven) (i32.const 0)))
        (func (export "apply") (param (ref $seven)) (result i32) (call_ref $seven (local.get 0))))"#;
    let (mut program, other) = (Program::new(text), Program::new(text));
    let reference = |of: &Program, name| Value::FuncRef(Some(of.instance.func(&of.store, name).unwrap()));
    let (seven, apply) = (reference(&program, "seven"), reference(&program, "apply"));
    assert_eq!(program.call("apply", &[seven]).unwrap(), [7.into()]);
    for wrong in
        [&[][..], &[seven, seven], &[apply], &[Value::FuncRef(None)], &[8.into()], &[reference(&other, "seven")]]
    {
        assert_eq!(program.failure("apply", wrong), ErrorKind::Usage, "{wrong:?}");
    }

    let Program { store, instance } = &mut program;
    let [variable, constant] = ["variable", "constant"].map(|name| instance.global(store, name).unwrap());
    assert!(variable.set(store, 5.into()).is_err() && constant.set(store, 5i64.into()).is_err());
    variable.set(store, (-5i64).into()).unwrap();
    assert_eq!([variable.get(store), constant.get(store)], [(-5i64).into(), 2i64.into()]);

    let table = instance.table(store, "table").unwrap();
    assert!(table.set(store, 0, apply).is_err() && table.set(store, 1, seven).is_err());
    table.set(store, 0, seven).unwrap();
    assert_eq!((table.size(store), table.get(store, 0), table.get(store, 1)), (1, Some(seven), None));
    assert_eq!(program.call("first", &[]).unwrap(), [7.into()]);
}

#[test]
fn an_exception_that_the_host_holds_outlives_collections() {
    let mut program = Program::new(
        r#"(module (tag $t (param i32))
            (func $make (export "make") (param i32) (result exnref)
              (block (result exnref) (try_table (catch_all_ref 0) (throw $t (local.get 0))) unreachable))
            (func (export "churn") (param i32) (result i32)
              (loop (drop (call $make (local.get 0))) (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
              (i32.const 0))
            (func (export "read") (param exnref) (result i32)
              (try_table (catch $t 0) (throw_ref (local.get 0))) unreachable))"#,
    );
    let exception = program.call("make", &[(-3).into()]).unwrap();
    program.apply("churn", 50_000);
    assert_eq!(program.call("read", &exception).unwrap(), [(-3).into()]);
}

#[test]
fn threads_share_a_module_and_its_imports() {
    let (module, mut imports) = (compile(CALLS_HOST), Imports::new());
    imports.func("host", "f", FuncType::new([ValType::I32], [ValType::I32]), |caller, _, results| {
        let counter = &mut caller.memory().unwrap()[0];
        results[0] = Value::I32(std::mem::replace(counter, *counter + 1).into());
        Ok(())
    });
    let work = || {
        let mut program = Program::with(Store::new(), &module, &imports);
        for round in 1..=200 {
            assert_eq!(program.apply("outer", 0), round);
            assert_eq!(program.failure("divide", &[0.into()]), ErrorKind::Trap(Trap::DivisionByZero));
        }
        program
    };
    let programs = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|it| it.join().unwrap()));
    assert_eq!(programs.map(|mut program| program.apply("outer", 0)), [201; 4]);
}
