//! Each fault is named, with its place.

use aloop_builder::Options;
use aloop_graph::{Format, Loops, Model, Selection};
use expect_test::{Expect, expect};

use crate::{COLLATZ, call, floats, ints, model, session};

#[track_caller]
fn check(text: &str, expected: Expect) {
    let error = model(text).and_then(|model| model.compile(&Options::default())).unwrap_err();
    expected.assert_eq(&format!("{:?}: {error}", error.position()));
}

/// A GraphDef in text with a placeholder `x`, from lines of `NAME OP INPUT...`.
fn graph(lines: &str) -> String {
    let node = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let inputs: String = words[2..].iter().map(|input| format!("input: '{input}' ")).collect();
        let attrs = "attr { key: 'T' value { type: DT_BOOL } } attr { key: 'N' value { i: 2 } } \
                     attr { key: 'frame_name' value { s: 'loop' } }";
        format!("node {{ name: '{}' op: '{}' {inputs}{attrs} }}\n", words[0], words[1])
    };
    let x = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_BOOL } } \
             attr { key: 'shape' value { shape { dim { size: 1 } } } } }\n";
    x.to_owned() + &lines.split(';').map(node).collect::<String>()
}

#[test]
fn all_unsupported_ops_are_listed_at_once() {
    check(
        &graph("a Qr x; b DecodeJpeg a; c Qr b"),
        expect![[r#"
        None: these ops are not supported, unless a file of compositions defines them:
          DecodeJpeg, at "b" (line 3)
          Qr, at "a" (line 2), "c" (line 4)"#]],
    );
}

#[test]
fn a_cycle_is_refused() {
    check(
        &graph("a LogicalAnd x b; b Identity a; y Identity b"),
        expect![[r#"Some((2, 1)): LogicalAnd "a": it is in a cycle that no NextIteration closes"#]],
    );
}

#[test]
fn malformed_frames_are_refused() {
    let whole =
        "in Enter x; m Merge in next; c LoopCond m; s Switch m c; n LogicalNot s:1; next NextIteration n; y Exit s";
    assert_eq!(model(&graph(whole)).unwrap().outputs().unwrap()[0].to_string(), "y:0: bool[1]");
    check(
        &graph(&whole.replace("c LoopCond", "c Identity")),
        expect![[r#"None: malformed frame "loop": it has no LoopCond"#]],
    );
    check(
        &graph(&whole.replace("in Enter", "in Identity")),
        expect![[r#"Some((4, 1)): LoopCond "c": malformed frame: no Enter leads to it"#]],
    );
    check(
        &graph(&whole.replace("LogicalNot s:1", "LogicalAnd s:1 x")),
        expect![[r#"Some((6, 1)): LogicalAnd "n": malformed frame: its inputs are in different frames"#]],
    );
}

#[test]
fn types_and_shapes_that_do_not_fit_name_their_op() {
    let product = |second: &str| {
        format!("func.func @main(%a: tensor<2x3xf32>, %b: {second}) {{\n%c = tf.MatMul %a, %b\nreturn %c\n}}")
    };
    check(
        &product("tensor<4x5xf32>"),
        expect!["Some((2, 1)): MatMul: the inner dimensions of float32[2, 3] and float32[4, 5] differ"],
    );
    check(
        &product("tensor<3x5xi32>"),
        expect!["Some((2, 1)): MatMul: its operands are float32 and int32, which must be one type"],
    );
    check(
        &product("tensor<*xf32>"),
        expect![[r#"None: the input "arg1": its rank is not known, so its shape must be given"#]],
    );
    check(
        &product("tensor<3x5xcomplex<f32>>"),
        expect![[r#"None: the input "arg1": elements of type complex64 are not supported"#]],
    );
}

#[test]
fn nesting_and_recursion_are_bounded() {
    check(
        &format!("func.func @main() {}", "{ scf.execute_region ".repeat(100_000)),
        expect!["Some((1, 2140)): the text nests over 100 deep"],
    );
    check(
        "func.func @main(%x: tensor<f32>) {\n%y = call @main(%x) : (tensor<f32>) -> tensor<f32>\nreturn %y\n}",
        expect!["Some((2, 1)): calls and regions nest over 300 deep, or a function calls itself"],
    );
}

#[test]
fn a_bad_call_is_an_error_and_the_session_goes_on() {
    let mut session = session(
        "func.func @main(%x: tensor<?xf32>, %at: tensor<?xi32>) {
           %y = tf.Gather %x, %at
           %z = tf.AddV2 %x, %y
           return %z
         }",
    );
    let x = floats(&[3], &[1.0, 2.0, 3.0]);
    let mut fails = |at| call(&mut session, &[x.clone(), at]).unwrap_err().to_string();
    for index in [3.0, -1.0, 2e9] {
        assert_eq!(fails(ints(&[1], &[index])), "Gather at line 2: an index is out of range");
    }
    expect!["AddV2 at line 3: the shapes [?] and [?] do not broadcast"].assert_eq(&fails(ints(&[2], &[0.0, 1.0])));
    expect!["the input arg1: int32[?] is given as float32[1]"].assert_eq(&fails(floats(&[1], &[0.0])));
    expect!["the input arg1: int32[?] is given as int32[]"].assert_eq(&fails(ints(&[], &[0.0])));
    assert_eq!(call(&mut session, &[x, ints(&[1], &[2.0])]).unwrap(), [floats(&[3], &[4.0, 5.0, 6.0])]);
}

#[test]
fn a_damaged_file_is_refused_or_compiled() {
    let (original, mut random) = (model(COLLATZ).unwrap(), fastrand::Rng::with_seed(2));
    let mut options = Options::default();
    options.opt_level = aloop_builder::OptLevel::O0;
    for (format, loops) in crate::formats::FORMS {
        let (whole, mut refused) = (original.convert(format, loops).unwrap(), 0);
        for round in 0..300 {
            let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
            match round % 3 {
                0 => bytes.truncate(at),
                1 => bytes[at] = whole[random.usize(..whole.len())],
                _ => drop(bytes.drain(at..whole.len().min(at + random.usize(1..40)))),
            }
            let model = Model::from_bytes(&bytes, &Selection::default());
            _ = model.as_ref().map(|model| model.convert(Format::GraphDef, Loops::Frames));
            refused += usize::from(model.and_then(|model| model.compile(&options)).is_err());
        }
        assert!(refused > 150, "only {refused} of the files in {format:?} were refused");
    }
}
