//! A test for each kind of miscompilation that other compilers have shipped. The expected results come from models in
//! Rust, so the translation from WebAssembly is tested too. `operations` and `stack_maps` have the other kinds.

use aloop_fuzz::Setting;
use aloop_wasm::{ErrorKind, Imports, Instance, Module, Store, Trap, Value};

const PAGE: u64 = 65536;
const OUTSIDE: Result<u64, Trap> = Err(Trap::MemoryOutOfBounds);

/// An instance whose functions take i64s and give one.
struct Subject {
    store: Store,
    instance: Instance,
    setting: Setting,
}

impl Subject {
    /// One for each setting. Memory 0, if it is exported, holds [`byte`]s.
    fn all(fields: &str) -> impl Iterator<Item = Self> {
        Setting::all().map(move |setting| Self::new(Store::new(), fields, &Imports::new(), setting))
    }

    fn new(mut store: Store, fields: &str, imports: &Imports, setting: Setting) -> Self {
        let module = Module::with_options(format!("(module {fields})"), &setting.options()).unwrap();
        let instance = Instance::new(&mut store, &module, imports).unwrap();
        let mut subject = Self { store, instance, setting };
        if subject.instance.memory(&subject.store, "memory").is_ok() {
            subject.memory().iter_mut().zip(0..).for_each(|(cell, address)| *cell = byte(address));
        }
        subject
    }

    fn memory(&mut self) -> &mut [u8] {
        self.instance.memory(&self.store, "memory").unwrap().data_mut(&mut self.store)
    }

    fn call(&mut self, name: &str, args: &[u64]) -> Result<u64, Trap> {
        let args: Vec<_> = args.iter().map(|&arg| Value::I64(arg as i64)).collect();
        match self.instance.func(&self.store, name).unwrap().call(&mut self.store, &args).as_deref() {
            Ok(&[Value::I64(result)]) => Ok(result as u64),
            Err(error) if let ErrorKind::Trap(trap) = error.kind() => Err(trap),
            other => panic!("{name} gave {other:?}"),
        }
    }

    #[track_caller]
    fn expect(&mut self, name: &str, args: &[u64], expected: Result<u64, Trap>) {
        assert_eq!(self.call(name, args), expected, "{name}{args:x?} at {}", self.setting);
    }
}

const MEMORY: &str = r#"(memory (export "memory") 1)"#;

fn byte(address: u64) -> u8 {
    (address * 7 + address / 256 + 1) as u8
}

fn load_byte(address: u128) -> Result<u64, Trap> {
    if address < PAGE.into() { Ok(byte(address as u64).into()) } else { OUTSIDE }
}

/// The parameters are `$a` and `$b`, and their low halves are in `$x` and `$y`.
fn function(name: &str, body: &str) -> String {
    format!(
        r#"(func (export "{name}") (param $a i64) (param $b i64) (result i64)
             (local $x i32) (local $y i32) (local $n i32) (local $sum i64)
             (local.set $x (i32.wrap_i64 (local.get $a))) (local.set $y (i32.wrap_i64 (local.get $b)))
             {body})"#
    )
}

#[test]
fn folded_addresses_keep_wrap_around_and_shift_masks() {
    let indices = [0, 3, 0x3fff_ffff, 0x4000_0001, 0x7fff_ffff, 1 << 31, 0xffff_fffc, 1 << 32 | 5, 1 << 62, u64::MAX];
    for bits in [32, 64] {
        let mut shapes = Vec::new();
        for shift in [0, 1, 2, 3, 31, 32, 34, 67] {
            for addend in [0i64, 16, -4, i32::MIN.into()] {
                shapes.extend(
                    [0u64, 8, 0x7fff_ffff, 1 << 31, u64::MAX >> (64 - bits)].map(|offset| (shift, addend, offset)),
                );
            }
        }
        let index = if bits == 32 { "$x" } else { "$a" };
        let mut fields = format!(r#"(memory (export "memory") i{bits} 1)"#);
        for shape @ (shift, addend, offset) in &shapes {
            let scaled = format!("(i{bits}.shl (local.get {index}) (i{bits}.const {shift}))");
            let load = format!("(i64.load8_u offset={offset} (i{bits}.add {scaled} (i{bits}.const {addend})))");
            fields += &function(&format!("{shape:?}"), &load);
        }
        for mut subject in Subject::all(&fields) {
            for (shape @ (shift, addend, offset), index) in
                shapes.iter().flat_map(|&it| indices.map(|index| (it, index)))
            {
                let address = (index << (shift % bits)).wrapping_add_signed(addend) & u64::MAX >> (64 - bits);
                subject.expect(&format!("{shape:?}"), &[index, 0], load_byte(u128::from(address) + u128::from(offset)));
            }
        }
    }
}

#[test]
fn a_spilled_index_is_not_sign_extended() {
    // Each of 40 values is live across an opaque call, then indexes the first page past 2 GiB.
    let each = |text: &dyn Fn(u32) -> String| (0..40).map(text).collect::<String>();
    let fields = format!(
        r#"(memory 32769) (data (i32.const 0x80000000) "{}") (table (export "table") funcref (elem $nothing))
           (func $nothing)
           (func (export "f") (param $a i64) (result i64) {}
             {} (call_indirect (i32.const 0)) (i64.const 0) {})"#,
        each(&|index| format!("\\{index:02x}")),
        each(&|index| format!("(local $v{index} i32)")),
        each(&|index| format!("(local.set $v{index} (i32.wrap_i64 (i64.xor (local.get $a) (i64.const {index}))))")),
        each(&|index| {
            format!("(i64.add (i64.load8_u (local.get $v{index}))) (i64.add (i64.extend_i32_u (local.get $v{index})))")
        }),
    );
    for mut subject in Subject::all(&fields) {
        for argument in [0x8000_0000, 0xffff_ffff_8000_0000, 0x1234_5678_8000_0000] {
            subject.expect("f", &[argument], Ok((0..40).map(|index| 0x8000_0000 + 2 * index).sum()));
        }
    }
}

#[test]
fn fused_loads_read_only_their_own_bytes() {
    let vector_loads = "load8x8_s:8 load16x4_u:8 load32x2_s:8 load8_splat:1 load16_splat:2 load32_splat:4 \
                        load64_splat:8 load32_zero:4 load64_zero:8";
    let scalar_loads = "load8_s:1 load8_u:1 load16_s:2 load16_u:2";
    // `@` is the load, and the result is an i64.
    let groups = [
        ("v128", vector_loads, "(i64x2.extract_lane 0 (i32x4.add (i64x2.splat (local.get $b)) @))"),
        ("v128", vector_loads, "(i64x2.extract_lane 0 (f64x2.promote_low_f32x4 @))"),
        ("v128", vector_loads, "(i64x2.extract_lane 1 (i16x8.extend_high_i8x16_u @))"),
        ("i32", scalar_loads, "(i64.extend_i32_u (i32.add (local.get $y) @))"),
        ("i32", scalar_loads, "(i64.extend_i32_u (i32.eq @ (i32.const 200)))"),
        ("i32", scalar_loads, "(i64.extend_i32_u (i32.eqz (i32.and @ (i32.const 0x180))))"),
        ("i32", scalar_loads, "(i64x2.extract_lane 0 (i32x4.replace_lane 1 (v128.const i64x2 0 0) @))"),
        ("i32", "load:4", "(i64.extend_i32_u (i32.and @ (i32.const 255)))"),
        ("i64", "load:8", "(i64.extend_i32_s (i32.wrap_i64 @))"),
        ("i64", "load32_u:4 load32_s:4", "(i64.mul (local.get $b) @)"),
        ("f32", "load:4", "(i64.extend_i32_u (i32.reinterpret_f32 (f32.copysign (f32.neg @) (f32.abs @))))"),
        ("f64", "load:8", "(i64.reinterpret_f64 (select @ (f64.const 1) (local.get $y)))"),
        ("v128", "load:16", "(i64x2.extract_lane 0 (i16x8.extend_low_i8x16_s @))"),
    ];
    let (mut fields, mut widths) = (MEMORY.to_owned(), Vec::new());
    for (ty, loads, usage) in groups {
        for (load, bytes) in loads.split(' ').map(|load| load.split_once(':').unwrap()) {
            fields +=
                &function(&widths.len().to_string(), &usage.replace('@', &format!("({ty}.{load} (local.get $x))")));
            widths.push(bytes.parse::<u64>().unwrap());
        }
    }
    for mut subject in Subject::all(&fields) {
        for (name, bytes) in widths.iter().enumerate().map(|(index, &bytes)| (index.to_string(), bytes)) {
            // The same bytes with others after them give the same result, and a load is never narrowed past its trap.
            subject.memory().copy_within((PAGE - bytes) as usize.., 0);
            let expected = subject.call(&name, &[0, 3]).unwrap();
            subject.expect(&name, &[PAGE - bytes, 3], Ok(expected));
            subject.expect(&name, &[PAGE - bytes + 1, 3], OUTSIDE);
        }
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    for bits in [32, 64] {
        let narrow = |value: i128| value << (128 - bits) >> (128 - bits);
        let powers = (5..bits).flat_map(|power| [-1, 0, 1].map(|near| (1i128 << power) + near));
        let divisors: Vec<_> = (0..30).chain([641, 1_000_000_007]).chain(powers).flat_map(|it| [it, -it]).collect();
        let mut divisors: Vec<_> = divisors.into_iter().map(narrow).collect();
        divisors.sort_unstable();
        divisors.dedup();
        let cases =
            || divisors.iter().flat_map(|&divisor| ["div_s", "div_u", "rem_s", "rem_u"].map(|op| (op, divisor)));
        let functions = cases().map(|(op, divisor)| {
            let body = match bits {
                32 => format!("(i64.extend_i32_s (i32.{op} (local.get $x) (i32.const {divisor})))"),
                _ => format!("(i64.{op} (local.get $a) (i64.const {divisor}))"),
            };
            function(&format!("{op} {divisor}"), &body)
        });
        for mut subject in Subject::all(&functions.collect::<String>()) {
            for (op, divisor) in cases() {
                let read = |value: i128| if op.ends_with('s') { narrow(value) } else { value & ((1 << bits) - 1) };
                // Rounding errors show at the multiples nearest the ends of the range.
                let ends = [0, divisor, -1, 1 << (bits - 1), (1 << (bits - 1)) - 1].map(read);
                let multiples = ends.map(|end| end - end.checked_rem(read(divisor)).unwrap_or(0));
                for dividend in ends.into_iter().chain(multiples).flat_map(|it| [it - 1, it, it + 1]).map(read) {
                    let exact = if op.starts_with("div") { i128::checked_div } else { i128::checked_rem };
                    let expected = match exact(dividend, read(divisor)) {
                        None => Err(Trap::DivisionByZero),
                        Some(result) if read(result) != result => Err(Trap::IntegerOverflow),
                        Some(result) => Ok(narrow(result) as u64),
                    };
                    subject.expect(&format!("{op} {divisor}"), &[dividend as u64, 0], expected);
                }
            }
        }
    }
}

#[test]
fn a_counter_that_overflows_keeps_its_checks() {
    // The counter is the top byte of an i32, so it overflows as a byte does. With an odd step it meets every value, and
    // the loop needs no other exit.
    type Test = (&'static str, fn(u8, u8) -> bool);
    const TESTS: [Test; 4] = [
        ("lt_u", |left, right| left < right),
        ("lt_s", |left, right| (left as i8) < right as i8),
        ("gt_u", |left, right| left > right),
        ("gt_s", |left, right| left as i8 > right as i8),
    ];
    let tests_of = |step: u8| if matches!(step, 1 | 2 | 254 | 255) { 0..4 } else { step / 2 % 4..step / 2 % 4 + 1 };
    let cases = || (1..=255).flat_map(|step| tests_of(step).map(move |test| (step, TESTS[usize::from(test)])));
    let functions = cases().map(|(step, (test, _))| {
        let fuel = if step % 2 == 0 { "(br_if $done (i32.eq (local.get $n) (i32.const 4)))" } else { "" };
        let body = format!(
            "(loop $pairs
               (local.set $x (i32.shl (i32.wrap_i64 (local.get $a)) (i32.const 24)))
               (local.set $y (i32.shl (i32.shr_u (i32.wrap_i64 (local.get $a)) (i32.const 8)) (i32.const 24)))
               (local.set $b (i64.extend_i32_u (local.get $x))) (local.set $n (i32.const 0))
               (block $done (loop $again
                 (br_if $done (i32.eqz (i32.{test} (local.get $x) (local.get $y))))
                 ;; True only once the counter has gone back past its start.
                 (if (i32.{test} (local.get $x) (i32.wrap_i64 (local.get $b)))
                   (then (local.set $sum (i64.add (local.get $sum) (i64.const 0x100000000)))))
                 (local.set $x (i32.add (local.get $x) (i32.const {})))
                 (local.set $n (i32.add (local.get $n) (i32.const 1))) {fuel} (br $again)))
               (local.set $sum (i64.add (local.get $sum) (i64.extend_i32_u (local.get $n))))
               (br_if $pairs (i64.ne (local.tee $a (i64.add (local.get $a) (i64.const 1))) (i64.const 65536))))
             (local.get $sum)",
            u32::from(step) << 24
        );
        function(&format!("{test} {step}"), &body)
    });
    let fields: String = functions.collect();
    let mut subjects: Vec<_> = Subject::all(&fields).collect();
    for (step, (test, holds)) in cases() {
        let mut sum = 0;
        for [start, limit] in (0..=u16::MAX).map(u16::to_le_bytes) {
            let counters = std::iter::successors(Some(start), |counter| Some(counter.wrapping_add(step)));
            let trips = counters.take_while(|&counter| holds(counter, limit)).take(if step % 2 == 0 { 4 } else { 256 });
            sum += trips.map(|counter| 1 + (u64::from(holds(counter, start)) << 32)).sum::<u64>();
        }
        subjects.iter_mut().for_each(|subject| subject.expect(&format!("{test} {step}"), &[0, 0], Ok(sum)));
    }
}

#[test]
fn two_names_may_reach_one_place() {
    let imported = r#"(import "" "memory" (memory $one 1)) (import "" "memory" (memory $two 1))
        (import "" "global" (global $one (mut i64))) (import "" "global" (global $two (mut i64)))
        (func $put (param i32 i64) (i64.store $two (local.get 0) (local.get 1)))"#;
    let memory = "(i64.store $one (i32.const 8) (i64.const 1)) (call $put (local.get $x) (local.get $b))
        (i64.load $one (i32.const 8))";
    let global = "(global.set $one (i64.const 0))
        (loop $again (global.set $two (i64.add (global.get $one) (local.get $b)))
          (br_if $again (local.tee $x (i32.sub (local.get $x) (i32.const 1)))))
        (global.get $one)";
    let fields = [imported, &function("store", memory), &function("global", global)].concat();
    for setting in Setting::all() {
        let owner = format!(r#"{MEMORY} (global (export "global") (mut i64) (i64.const 0))"#);
        let Subject { store, instance, .. } = Subject::new(Store::new(), &owner, &Imports::new(), setting);
        let mut imports = Imports::new();
        imports.instance("", &store, instance);
        let mut subject = Subject::new(store, &fields, &imports, setting);
        subject.expect("store", &[8, 5], Ok(5));
        subject.expect("store", &[15, 5], Ok(5 << 56 | 1));
        subject.expect("store", &[16, 5], Ok(1));
        subject.expect("global", &[7, 3], Ok(21));
    }
}

#[test]
fn overlapping_copies_go_element_by_element() {
    let copy = |access: &str, bytes: u64| {
        let body = format!(
            "(loop $again
               (i32.store{} (i32.add (local.get $x) (local.get $n))
                 (i32.add (i32.load{access} (i32.add (local.get $y) (local.get $n))) (i32.const 1)))
               (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const {bytes}))) (i32.const 200))))
             (i64.const 0)",
            access.trim_end_matches("_u")
        );
        function(&bytes.to_string(), &body)
    };
    for mut subject in Subject::all(&[MEMORY, &copy("8_u", 1), &copy("16_u", 2), &copy("", 4)].concat()) {
        // The last ones run off the end of the memory, and must have stored all that comes before.
        let pairs = (60..140).map(|to| (to, 100)).chain((PAGE - 210..PAGE - 150).flat_map(|at| [(at, 0), (0, at)]));
        for ((to, from), bytes) in pairs.flat_map(|pair| [1, 2, 4].map(|bytes| (pair, bytes))) {
            let mut expected = subject.memory().to_vec();
            let finished = (0..200).step_by(bytes).try_for_each(|at| {
                let mut word = [0; 8];
                word[..bytes].copy_from_slice(expected.get(from as usize + at..)?.get(..bytes)?);
                let word = (u64::from_le_bytes(word) + 1).to_le_bytes();
                expected.get_mut(to as usize + at..)?.get_mut(..bytes).map(|cell| cell.copy_from_slice(&word[..bytes]))
            });
            subject.expect(&bytes.to_string(), &[to, from], finished.map_or(OUTSIDE, |()| Ok(0)));
            assert!(subject.memory() == expected, "copying by {bytes} from {from} to {to} at {}", subject.setting);
        }
    }
}

#[test]
fn traps_are_neither_lost_nor_moved() {
    let (load, mark) = ("(i64.load (local.get $x))", "(i32.store8 (i32.const 0) (i32.const 0xee))");
    let divide = "(i64.div_u (local.get $a) (local.get $b))";
    let repeat = |body: &str| {
        format!(
            "(block $done (loop $again (br_if $done (i32.eq (local.get $n) (local.get $y))) {body}
               (local.set $n (i32.add (local.get $n) (i32.const 1))) (br $again))) (local.get $sum)"
        )
    };
    let accumulate = format!("(local.set $sum (i64.add (local.get $sum) {load}))");
    // The body, its second argument, its result, and whether it has left the mark. The first argument is a bad address.
    let cases = [
        (format!("(drop {load}) (i64.const 0)"), 0, OUTSIDE, false),
        (format!("(i64.and {load} (i64.const 0))"), 0, OUTSIDE, false),
        (format!("(i64.store (local.get $x) {load}) (i64.const 0)"), 0, OUTSIDE, false),
        (format!("(select {load} (i64.const 1) (local.get $y))"), 0, OUTSIDE, false),
        (
            format!("(local.set $sum {load}) (if (local.get $y) (then (return (local.get $sum)))) (i64.const 1)"),
            0,
            OUTSIDE,
            false,
        ),
        (format!("(if (result i64) (local.get $y) (then {load}) (else (i64.const 1)))"), 0, Ok(1), false),
        (format!("(if (result i64) (local.get $y) (then {divide}) (else (i64.const 1)))"), 0, Ok(1), false),
        (format!("{load} {mark} (i64.add (local.get $b))"), 0, OUTSIDE, false),
        (format!("{mark} (drop {load}) (i32.store8 (i32.const 0) (i32.const 1)) (i64.const 0)"), 0, OUTSIDE, true),
        (format!("(i64.add {load} {divide})"), 0, OUTSIDE, false),
        (format!("(i64.add {divide} {load})"), 0, Err(Trap::DivisionByZero), false),
        (format!("(drop {divide}) {mark} (i64.const 0)"), 0, Err(Trap::DivisionByZero), false),
        ("(i64.mul (i64.trunc_f32_s (f32.const nan)) (i64.const 0))".into(), 0, Err(Trap::InvalidConversion), false),
        (repeat(&accumulate), 0, Ok(0), false),
        (repeat(&format!("{mark} {accumulate}")), 3, OUTSIDE, true),
        (repeat(&format!("{accumulate} {mark}")), 3, OUTSIDE, false),
        (repeat("(i64.store (local.get $x) (i64.const 0))"), 0, Ok(0), false),
        (repeat(&format!("(i64.store (local.get $x) (i64.const 0)) {mark}")), 3, OUTSIDE, false),
    ];
    let functions = cases.iter().enumerate().map(|(index, case)| function(&index.to_string(), &case.0));
    for mut subject in Subject::all(&(MEMORY.to_owned() + &functions.collect::<String>())) {
        for (index, (body, argument, result, marks)) in cases.iter().enumerate() {
            subject.memory()[0] = 0;
            let outcome = (subject.call(&index.to_string(), &[PAGE - 7, *argument]), subject.memory()[0] == 0xee);
            assert_eq!(outcome, (*result, *marks), "{body} at {}", subject.setting);
        }
    }
}

#[test]
fn a_table_of_300_000_targets_reaches_each() {
    let target = |index: u64| index * index / 7 % 300;
    let table: String = (0..=300_000).map(|index| format!("{} ", target(index))).collect();
    let cases: String = (0..300).map(|case| format!("end i64.const {case} return ")).collect();
    let body = format!("{} local.get $x br_table {table} {cases}", "block ".repeat(300));
    for mut subject in Subject::all(&function("f", &body)) {
        for index in (0..300_000).step_by(997).chain([65_535, 65_536, 262_144, 299_999, 300_000, 1 << 31]) {
            subject.expect("f", &[index, 0], Ok(target(index.min(300_000))));
        }
    }
}

#[test]
fn a_frame_may_be_larger_than_the_stack_guard() {
    const COUNT: u64 = 10_000;
    let loads: String = (0..COUNT).map(|index| format!("local.get $x i64.load8_u offset={index} ")).collect();
    let body = format!("{loads} (i32.store8 (local.get $y) (i32.const 0)) {}", "i64.sub ".repeat(COUNT as usize - 1));
    let expected = (0..COUNT).rev().fold(0u64, |rest, index| u64::from(byte(index)).wrapping_sub(rest));
    for mut subject in Subject::all(&[MEMORY, &function("f", &body)].concat()) {
        subject.expect("f", &[0, PAGE - 1], Ok(expected));
    }
}
