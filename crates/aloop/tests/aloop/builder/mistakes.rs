//! Misuse gives an error that names the place, and never a panic or code.

use aloop::builder::{CType, Data, Emit, FunctionBuilder, Lane, Linkage, Module, Signature, Storage, Type, Value};
use aloop::{Cpu, Options, Target};

use super::{define, unary};

/// What goes wrong in a function, given its argument and a value of another function.
type Mistake = fn(&mut FunctionBuilder<'_>, Value, Value);

#[test]
fn a_function_names_its_first_mistake() {
    let mistakes: &[(Mistake, &str)] = &[
        (|f, x, _| _ = f.fadd(x, x), "fadd"),
        (|f, x, stranger| _ = f.add(x, stranger), "another function"),
        (|f, _, _| _ = f.param(1), "param"),
        (|f, _, _| f.ret(&[]), "ret"),
        (|f, x, _| _ = f.vany_true(x), "vany_true"),
        (|f, x, _| _ = f.vextract(Lane::I32, 4, x), "vextract"),
        (|f, _, _| _ = f.stack_slot(8, 3), "stack_slot"),
        (|f, x, _| _ = f.load32_u(Type::F32, x, 0), "load32_u"),
        (|f, _, _| _ = f.va_start(), "va_start"),
        (|f, x, _| _ = f.call_indirect(&unary(), x, &[x, x]), "(call): the number of arguments"),
        (|f, x, _| f.tail_call_indirect(&unary(), x, &[x]), "tail_call"),
        (|f, x, _| _ = f.system_call(1, &[x; 7]), "system_call"),
        (|f, x, _| (f.ret(&[x]), f.ret(&[x])).0, "ended"),
        (
            |f, x, _| {
                let variable = f.variable(Type::F32);
                f.set(variable, x);
            },
            "set",
        ),
        (
            |f, x, _| {
                let block = f.block();
                f.switch(x, &[(1, block), (1, block)], block);
            },
            "switch",
        ),
        (
            |f, x, _| {
                let (left, join, condition) = (f.block(), f.block(), f.wrap(x));
                f.branch(condition, left, join);
                f.switch_to(left);
                let only_left = f.mul(x, x);
                f.jump(join);
                f.switch_to(join);
                f.ret(&[only_left]);
            },
            "dominate",
        ),
    ];
    for (mistake, phrase) in mistakes {
        let (mut module, mut stranger) = (Module::new(Target::X86_64Linux), None);
        define(&mut module, |_, argument| *stranger.insert(argument));
        let id = module.declare_function("wrong", Linkage::Export, &unary()).unwrap();
        let mut f = module.define_function(id).unwrap();
        f.set_position("a.src", 3, 4);
        let argument = f.param(0);
        mistake(&mut f, argument, stranger.unwrap());
        if !f.has_ended() {
            f.ret(&[argument]);
        }
        let error = f.finish().expect_err(phrase);
        assert!(error.to_string().contains(phrase), "{phrase} in {error}");
        assert_eq!((error.item(), error.position()), (Some("wrong"), Some(("a.src", 3, 4))), "{error}");
        assert!(module.emit(Emit::Object, &Options::default()).unwrap_err().to_string().contains("not defined"));
    }
}

#[test]
fn a_module_refuses_what_does_not_fit() {
    let reason = |target, change: fn(&mut Module, &mut Options)| {
        let (mut module, mut options) = (Module::new(target), Options::default());
        define(&mut module, |_, argument| argument);
        change(&mut module, &mut options);
        module.jit(&options, |_| None).unwrap_err().to_string()
    };
    let host = Target::host().unwrap();
    assert!(reason(Target::Wasm32Wasip1, |_, _| ()).contains("wasm32-wasip1"));
    assert!(reason(Target::X86_64Linux, |_, options| options.cpu = Some(Cpu::Armv8)).contains("not a CPU of"));
    assert!(reason(host, |module, _| _ = define(module, |_, argument| argument)).contains("test"));
    let missing = reason(host, |module, _| {
        let absent = module.declare_function("absent", Linkage::Import, &Signature::c([CType::I32], None)).unwrap();
        let table = module.declare_data("table", Linkage::Export, Storage::Constant);
        module.define_data(table, Data::zeroed(8).pointer(0, absent, 0)).unwrap();
    });
    assert!(missing.contains("absent"), "{missing}");

    let id = Module::new(host).declare_data("elsewhere", Linkage::Local, Storage::Mutable);
    assert!(Module::new(host).define_data(id, Data::zeroed(1)).unwrap_err().to_string().contains("another module"));
}
