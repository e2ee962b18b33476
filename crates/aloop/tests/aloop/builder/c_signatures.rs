//! Random C signatures, with gcc on the other side of each call in both directions.
//!
//! Arguments and results start in C's globals and are stored into others, so that no mistake can cancel another.

use std::fmt::Write;

use aloop::builder::{CType, Emit, FunctionBuilder, Linkage, Module, Signature, Storage, Type, Value};
use aloop::{OptLevel, Options};
use fastrand::Rng;

use crate::scratch::{Native, Scratch};

const SIGNATURES: usize = 150;
const PRELUDE: &str = r#"#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef int vector __attribute__((vector_size(16)));
static int checks;
#define CHECK(holds) if (checks++, !(holds)) printf("line %d: %s\n", __LINE__, #holds)
#define SAME(a, b) CHECK(!memcmp(&(a), &(b), sizeof(a)))
#define FILL(it) for (size_t at = 0; at < sizeof(it); at++) ((char *)&(it))[at] = rand()
"#;

/// The first five are those that `...` would promote.
const SCALARS: [(&str, CType, Option<Type>); 10] = [
    ("signed char", CType::I8, Some(Type::I32)),
    ("unsigned char", CType::U8, Some(Type::I32)),
    ("short", CType::I16, Some(Type::I32)),
    ("unsigned short", CType::U16, Some(Type::I32)),
    ("float", CType::F32, Some(Type::F32)),
    ("int", CType::I32, Some(Type::I32)),
    ("long", CType::I64, Some(Type::I64)),
    ("double", CType::F64, Some(Type::F64)),
    ("vector", CType::V128, Some(Type::V128)),
    ("__int128", CType::I128, None),
];

#[derive(Clone)]
struct Kind {
    name: String,
    ty: CType,
    /// None for what is handled by its address.
    value: Option<Type>,
    /// The path to each scalar in it.
    leaves: Vec<String>,
}

impl Kind {
    fn scalar(index: usize) -> Self {
        let (name, ty, value) = SCALARS[index].clone();
        Self { name: name.into(), ty, value, leaves: vec![String::new()] }
    }

    /// Adds its definition to `c`. Drawing from few scalars makes the homogeneous aggregates that go in registers.
    fn random(rng: &mut Rng, c: &mut String, scalars: &[usize], depth: u32) -> Self {
        if rng.u32(..3) >= depth {
            return Self::scalar(*rng.choice(scalars).unwrap());
        }
        let scalars: Vec<_> = (0..rng.usize(1..4)).map(|_| *rng.choice(scalars).unwrap()).collect();
        let (mut members, mut types, mut leaves) = (String::new(), Vec::new(), Vec::new());
        for field in 0..rng.usize(1..5) {
            let (inner, count) = (Self::random(rng, c, &scalars, depth - 1), rng.u32(1..5));
            let is_array = rng.u8(..5) == 0;
            let places: Vec<_> =
                if is_array { (0..count).map(|at| format!("[{at}]")).collect() } else { vec!["".into()] };
            write!(members, "{} f{field}{}; ", inner.name, if is_array { format!("[{count}]") } else { "".into() })
                .unwrap();
            leaves.extend(
                places.iter().flat_map(|at| inner.leaves.iter().map(move |leaf| format!(".f{field}{at}{leaf}"))),
            );
            types.push(if is_array { CType::array(&inner.ty, count) } else { inner.ty });
        }
        let (keyword, ty) =
            if rng.u8(..5) == 0 { ("union", CType::union(types)) } else { ("struct", CType::structure(types)) };
        let name = format!("t{}", c.len());
        writeln!(c, "typedef {keyword} {{ {members}}} {name}; _Static_assert(sizeof({name}) == {});", ty.size())
            .unwrap();
        Self { name, ty, value: None, leaves }
    }

    fn is_narrow(&self) -> bool {
        self.value == Some(Type::I32) && self.ty.size() < 4
    }

    /// C statements that compare two of them. A narrow integer is seen as the `int` that it was extended to.
    fn compare(&self, a: &str, b: &str) -> String {
        match self.is_narrow() {
            true => format!("CHECK({a} == {b}); "),
            false => self.leaves.iter().map(|leaf| format!("SAME({a}{leaf}, {b}{leaf}); ")).collect(),
        }
    }

    fn load(&self, f: &mut FunctionBuilder<'_>, global: &str) -> Value {
        let address = address_of(f, global);
        let load = match &*self.name {
            "signed char" => FunctionBuilder::load8_s,
            "unsigned char" => FunctionBuilder::load8_u,
            "short" => FunctionBuilder::load16_s,
            "unsigned short" => FunctionBuilder::load16_u,
            _ => FunctionBuilder::load,
        };
        self.value.map_or(address, |ty| load(f, ty, address, 0))
    }

    fn store(&self, f: &mut FunctionBuilder<'_>, global: &str, value: Value) {
        let address = address_of(f, global);
        if self.value.is_some() { f.store(address, 0, value) } else { f.copy(address, value, self.ty.size()) }
    }
}

fn address_of(f: &mut FunctionBuilder<'_>, global: &str) -> Value {
    let known = f.module().data(global);
    let data = known.unwrap_or_else(|| f.module().declare_data(global, Linkage::Import, Storage::Mutable));
    f.address_of(data)
}

/// `kinds` are the result and then the arguments, of which the first `named` are not among the `...`.
struct Case {
    number: usize,
    kinds: Vec<Kind>,
    named: usize,
}

impl Case {
    fn random(rng: &mut Rng, c: &mut String, number: usize) -> Self {
        let count = rng.usize(1..16);
        let named = if rng.u8(..3) == 0 { rng.usize(1..=count) } else { count };
        let mut kinds: Vec<_> = (0..=count).map(|_| Kind::random(rng, c, &Vec::from_iter(0..10), 2)).collect();
        for kind in
            kinds.iter_mut().skip(named).filter(|kind| named < count && (kind.is_narrow() || kind.name == "float"))
        {
            *kind = Kind::scalar(rng.usize(5..10));
        }
        Self { number, kinds, named }
    }

    fn is_variadic(&self) -> bool {
        self.named + 1 < self.kinds.len()
    }

    fn global(&self, role: &str, index: usize) -> String {
        format!("{role}{}_{index}", self.number)
    }

    fn write_c(&self, c: &mut String) -> std::fmt::Result {
        let (Self { number, kinds, named }, result) = (self, &self.kinds[0].name);
        let each = |from, text: &dyn Fn(usize, &Kind) -> String| -> Vec<_> {
            kinds.iter().enumerate().skip(from).map(|(index, kind)| text(index, kind)).collect()
        };
        let (given, seen) = (|index| self.global("given", index), |index| self.global("seen", index));
        for (index, kind) in kinds.iter().enumerate() {
            let wide = if kind.is_narrow() { "int" } else { &kind.name };
            writeln!(c, "{} {}; {wide} {};", kind.name, given(index), seen(index))?;
        }
        let dots = if self.is_variadic() { ", ..." } else { "" };
        let params = each(1, &|index, kind| format!("{} a{index}", kind.name))[..*named].join(", ") + dots;
        writeln!(c, "{result} our_callee{number}({params}); void our_caller{number}(void);")?;
        writeln!(c, "{result} their_callee{number}({params}) {{")?;
        if self.is_variadic() {
            let takes = each(named + 1, &|index, Kind { name, .. }| format!("{name} a{index} = va_arg(list, {name});"));
            writeln!(c, "va_list list; va_start(list, a{named}); {} va_end(list);", takes.concat())?;
        }
        let checks = each(1, &|index, kind| kind.compare(&format!("a{index}"), &given(index)));
        writeln!(c, "{}\nreturn {}; }}", checks.join("\n"), given(0))?;

        writeln!(
            c,
            "static void test{number}(void) {{ {}",
            each(0, &|index, _| format!("FILL({});", given(index))).concat()
        )?;
        writeln!(c, "{result} result = our_callee{number}({});", each(1, &|index, _| given(index)).join(", "))?;
        writeln!(c, "{}\nour_caller{number}();", kinds[0].compare("result", &given(0)))?;
        writeln!(c, "{}\n}}", each(0, &|index, kind| kind.compare(&seen(index), &given(index))).join("\n"))
    }

    fn build(&self, module: &mut Module) -> aloop::builder::Result<()> {
        let Self { number, kinds, named } = self;
        let (params, result) = (kinds[1..=*named].iter().map(|kind| kind.ty.clone()), Some(kinds[0].ty.clone()));
        let signature =
            if self.is_variadic() { Signature::c_variadic(params, result) } else { Signature::c(params, result) };

        let callee = module.declare_function(&format!("our_callee{number}"), Linkage::Export, &signature)?;
        let mut f = module.define_function(callee)?;
        let list = self.is_variadic().then(|| f.va_start());
        for (index, kind) in kinds.iter().enumerate().skip(1) {
            let value = if index <= *named { f.param(index - 1) } else { f.va_arg(list.unwrap(), &kind.ty) };
            kind.store(&mut f, &self.global("seen", index), value);
        }
        let result = kinds[0].load(&mut f, &self.global("given", 0));
        f.ret(&[result]);
        f.finish()?;

        let theirs = module.declare_function(&format!("their_callee{number}"), Linkage::Import, &signature)?;
        let caller =
            module.declare_function(&format!("our_caller{number}"), Linkage::Export, &Signature::c([], None))?;
        let mut f = module.define_function(caller)?;
        let load = |(index, kind): (usize, &Kind)| (kind.ty.clone(), kind.load(&mut f, &self.global("given", index)));
        let mut args: Vec<_> = kinds.iter().enumerate().skip(1).map(load).collect();
        let more = args.split_off(*named);
        let args: Vec<_> = args.into_iter().map(|(_, value)| value).collect();
        let results = if self.is_variadic() { f.call_variadic(theirs, &args, &more) } else { f.call(theirs, &args) };
        kinds[0].store(&mut f, &self.global("seen", 0), results[0]);
        f.ret(&[]);
        f.finish()
    }
}

/// `ALOOP_SEED` chooses other signatures.
#[test]
fn calls_agree_with_gcc_in_both_directions() {
    let seed = std::env::var("ALOOP_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut rng, mut c) = (Rng::with_seed(seed), PRELUDE.to_owned());
    let cases: Vec<_> = (0..SIGNATURES).map(|number| Case::random(&mut rng, &mut c, number)).collect();
    cases.iter().for_each(|case| case.write_c(&mut c).unwrap());
    let tests: String = (0..SIGNATURES).map(|number| format!("test{number}();")).collect();
    writeln!(c, r#"int main(void) {{ {tests} printf("%d checks\n", checks); }}"#).unwrap();
    let checks: usize = cases.iter().flat_map(|case| &case.kinds).map(|kind| 2 * kind.leaves.len()).sum();

    let scratch = Scratch::with("theirs.c", &c);
    for native in Native::ALL.into_iter().filter(|native| native.gcc(&scratch, "-c theirs.c")) {
        let mut module = Module::new(native.0);
        cases.iter().for_each(|case| case.build(&mut module).unwrap());
        for level in [OptLevel::O0, OptLevel::O2] {
            let mut options = Options::default();
            (options.opt_level, options.verify) = (level, true);
            scratch.write("ours.o", module.clone().emit(Emit::Object, &options).unwrap());
            native.gcc(&scratch, "theirs.o ours.o -o both");
            let Some(output) = native.run(&scratch, "both") else { break };
            let report = output.succeeds();
            if report != format!("{checks} checks\n") {
                panic!("{} at {level:?}, with the C in {:?}:\n{report:.2000}", native.0, scratch.0.keep());
            }
        }
    }
}
