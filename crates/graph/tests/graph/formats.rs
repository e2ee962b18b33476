//! Reading and writing.

use aloop_builder::Options;
use aloop_graph::{Format, Loops, Model, Selection, read_npz, write_npz};

use crate::{COLLATZ, call, floats, ints, model, session};

pub const FORMS: [(Format, Loops); 6] = [
    (Format::Mlir, Loops::Structured),
    (Format::Mlir, Loops::Frames),
    (Format::GraphDef, Loops::Structured),
    (Format::GraphDef, Loops::Frames),
    (Format::GraphDefText, Loops::Structured),
    (Format::GraphDefText, Loops::Frames),
];

#[track_caller]
fn check_collatz(bytes: &[u8]) -> Model {
    let model = Model::from_bytes(bytes, &Selection::default()).unwrap();
    let mut session = model.compile(&Options::default()).unwrap().session();
    for path in [&[6.0, 3.0, 10.0, 5.0, 16.0, 8.0, 4.0, 2.0, 1.0][..], &[1.0]] {
        assert_eq!(session.run(&[("start", ints(&[], &path[..1]))]).unwrap(), [ints(&[path.len()], path)]);
    }
    model
}

#[test]
fn a_model_keeps_its_meaning_through_every_form() {
    for (format, loops) in FORMS {
        let bytes = model(COLLATZ).unwrap().convert(format, loops).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes).contains("NextIteration"), loops == Loops::Frames);
        let mut read = check_collatz(&bytes);
        read.inline_calls().unwrap();
        let text = String::from_utf8(read.convert(Format::Mlir, Loops::Structured).unwrap()).unwrap();
        assert!(text.contains("tf.WhileRegion") && text.contains("tf.IfRegion") && !text.contains("Call"), "{text}");
        check_collatz(text.as_bytes());
    }
}

#[test]
fn text_from_windows_reads_the_same() {
    for format in [Format::Mlir, Format::GraphDefText] {
        let text = String::from_utf8(model(COLLATZ).unwrap().convert(format, Loops::Frames).unwrap()).unwrap();
        check_collatz(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes());
    }
}

#[test]
fn separators_divide_a_file_into_modules() {
    let text = format!("func.func @main(%x: f32) {{\nreturn %x\n}}\n// -----\n{COLLATZ}");
    assert_eq!(
        model(&text).unwrap_err().to_string(),
        "the parts 1, 2 each have a function to run, so one must be chosen"
    );
    let mut selection = Selection::default();
    selection.part = Some(2);
    assert_eq!(Model::from_bytes(text.as_bytes(), &selection).unwrap().output_names(), ["path"]);
}

#[test]
fn loops_of_the_scf_and_cf_dialects_run() {
    let mut session = session(
        "func.func @main(%n: i32) -> (i32, i32) {
           %zero = arith.constant 0 : i32
           %one = arith.constant 1 : i32
           %squares = scf.for %i = %zero to %n step %one iter_args(%sum = %zero) -> (i32) : i32 {
             %square = arith.muli %i, %i : i32
             %more = arith.addi %sum, %square : i32
             scf.yield %more : i32
           }
           cf.br ^test(%n, %one : i32, i32)
         ^test(%left: i32, %product: i32):
           %goes_on = arith.cmpi sgt, %left, %zero : i32
           cf.cond_br %goes_on, ^step, ^done
         ^step:
           %larger = arith.muli %product, %left : i32
           %fewer = arith.subi %left, %one : i32
           cf.br ^test(%fewer, %larger : i32, i32)
         ^done:
           return %squares, %product : i32, i32
         }",
    );
    for (n, squares, factorial) in [(5.0, 30.0, 120.0), (0.0, 0.0, 1.0)] {
        assert_eq!(call(&mut session, &[ints(&[], &[n])]).unwrap(), [ints(&[], &[squares]), ints(&[], &[factorial])]);
    }
}

#[test]
fn a_composition_defines_an_op_with_its_attributes() {
    let mut model =
        model("func.func @main(%x: tensor<2xf32>) {\n%y = tf.Hypot %x, %x {scale = 0.5}\nreturn %y\n}").unwrap();
    assert!(model.outputs().unwrap_err().to_string().contains("Hypot, at line 2"));
    let hypot = r#"func.func @Hypot(%x: f32, %y: f32, %scale: f32 {aloop.attribute = "scale"}) {
                     %shrunk = tf.Mul %y, 0.75
                     %a = tf.Square %x
                     %b = tf.Square %shrunk
                     %sum = tf.AddV2 %a, %b
                     %root = tf.Sqrt %sum
                     %scaled = tf.Mul %root, %scale
                     return %scaled
                   }"#;
    model.add_ops(hypot).unwrap();
    let mut session = model.compile(&Options::default()).unwrap().session();
    assert_eq!(call(&mut session, &[floats(&[2], &[4.0, -8.0])]).unwrap(), [floats(&[2], &[2.5, 5.0])]);
}

#[test]
fn an_archive_reads_back_and_refuses_damage() {
    let arrays = [("x:0".to_owned(), floats(&[2, 1], &[1.5, -2.0])), ("n".to_owned(), ints(&[], &[7.0]))];
    let bytes = write_npz(&arrays).unwrap();
    assert_eq!(read_npz(&bytes).unwrap(), arrays);
    assert!((0..bytes.len()).all(|length| read_npz(&bytes[..length]).is_err()));
}
