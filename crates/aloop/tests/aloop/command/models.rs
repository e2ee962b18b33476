//! TensorFlow graphs and MLIR.

use aloop::graph::{Array, DType, read_npz, write_npz};

use super::*;

const COLLATZ: &str = include_str!("../../../../../examples/collatz.mlir");
const PRINTED: &str = "path: int32[9] = [6, 3, 10, 5, 16, 8, 4, 2, 1]\n";

fn collatz() -> Scratch {
    let scratch = Scratch::with("collatz.mlir", COLLATZ);
    let start = Array::new(DType::I32, [], 6i32.to_le_bytes()).unwrap();
    scratch.write("in.npz", write_npz(&[("start".into(), start)]).unwrap());
    scratch
}

#[test]
fn run_lists_prints_saves_and_times() {
    let scratch = collatz();
    assert_eq!(scratch.aloop("run collatz.mlir").succeeds(), "input start: int32[]\noutput path: int32[?]\n");
    assert_eq!(scratch.aloop("run collatz.mlir --inputs in.npz").succeeds(), PRINTED);
    assert_eq!(scratch.aloop("run --inputs in.npz -O0 collatz.mlir --threads 2").succeeds(), PRINTED);
    let output = scratch.aloop("run collatz.mlir --inputs in.npz --save out.npz --repeat 3");
    assert!(output.stderr.strip_prefix("median ").unwrap().trim().parse::<f64>().is_ok() && output.stdout.is_empty());
    let saved = read_npz(&fs::read(scratch.path("out.npz")).unwrap()).unwrap();
    assert_eq!((&*saved[0].0, saved[0].1.to_f64()[2]), ("path", 10.0));
}

#[test]
fn convert_writes_each_format_and_the_contents_tell_which() {
    let scratch = collatz();
    for (name, passes) in [("a.pb", "raise"), ("b.PBTXT", "lower-to-frames"), ("c.mlir", "inline,lower-to-frames")] {
        scratch.aloop(&format!("convert collatz.mlir -o {name} --passes {passes}")).succeeds();
        fs::rename(scratch.path(name), scratch.path("modèle")).unwrap();
        assert_eq!(scratch.aloop("run modèle --inputs in.npz --fetch path").succeeds(), PRINTED);
    }
    scratch.aloop("convert collatz.mlir -o out.onnx").fails(1, &["out.onnx: the name must end in"]);
    scratch.aloop("convert collatz.mlir -o collatz.mlir").fails(1, &["would replace the input"]);
}

#[test]
fn a_c_program_links_the_object_and_nothing_else() {
    let scratch = collatz();
    scratch.write("main.c", include_str!("../../../../../examples/collatz.c"));
    for (native, file) in Native::ALL.into_iter().flat_map(|it| [(it, "model.o"), (it, "./model.so")]) {
        scratch.aloop(&format!("build collatz.mlir -o {file} --target {}", native.0)).succeeds();
        if native.gcc(&scratch, &format!("-Wall -Werror main.c {file} -o main"))
            && let Some(output) = native.run(&scratch, "main")
        {
            assert_eq!(output.succeeds(), "6\n3\n10\n5\n16\n8\n4\n2\n1\n");
        }
    }
}

#[test]
fn trips_and_later_calls_allocate_nothing() {
    let scratch = Scratch::with(
        "relax.mlir",
        "func.func @main(%start: tensor<?x?xf32>, %trips: i32) {
           %zero = arith.constant 0 : i32
           %one = arith.constant 1 : i32
           %end = scf.for %trip = %zero to %trips step %one iter_args(%x = %start) -> (tensor<?x?xf32>) {
             %product = tf.MatMul %x, %start
             %next = tf.Softmax %product
             scf.yield %next
           }
           return %end
         }",
    );
    scratch.write("main.c", include_str!("allocations.c"));
    let native = Native(aloop::Target::host().unwrap());
    scratch.aloop("build relax.mlir -o model.o").succeeds();
    if native.gcc(&scratch, "main.c model.o -Wl,--wrap=aligned_alloc -o main") {
        let counts = native.run(&scratch, "main").unwrap().succeeds();
        let [few_trips, many_trips, again] = counts.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{counts}")
        };
        assert!(few_trips != "0" && many_trips == few_trips && again == "0", "{counts}");
    }
}

#[test]
fn names_stay_text_in_the_header_and_the_page() {
    let scratch = Scratch::with("odd.mlir", COLLATZ.replace("\"start\"", r#""*/ <script>\0A#error""#));
    scratch.aloop("build odd.mlir -o odd.o --emit obj").succeeds();
    Native::ALL[0].gcc(&scratch, "-Wall -Werror -fsyntax-only odd.h");
    let page = scratch.aloop("explain odd.mlir -o -").succeeds();
    assert_eq!(page.matches("<script>").count(), 1);
    assert!(
        ["structure", "trace", "fuse", "optimize", "assemble"].iter().all(|it| page.contains(&format!("<h2>{it}")))
    );
}

#[test]
fn a_fault_names_its_file() {
    let scratch = collatz();
    scratch.write("typo.mlir", COLLATZ.replace("tf.Mul", "tf.Times"));
    scratch.write("ops.mlir", "func.func @Times(%x: i32, %y: i32) {\n%z = tf.Mul %x, %y\nreturn %z\n}");
    scratch.write("cut.mlir", &COLLATZ[..900]);
    scratch.write("empty.pb", "");
    scratch.write("add.wat", ADD);
    scratch.aloop("run typo.mlir --inputs in.npz").fails(1, &["typo.mlir: ", "Times, at line 18"]);
    assert_eq!(scratch.aloop("run typo.mlir --inputs in.npz --ops ops.mlir").succeeds(), PRINTED);
    scratch.aloop("run typo.mlir --ops cut.mlir").fails(1, &["cut.mlir:16:41:"]);
    scratch.aloop("build cut.mlir -o cut.o").fails(1, &["cut.mlir:16:41:"]);
    assert!(!scratch.path("cut.o").exists() && !scratch.path("cut.h").exists());
    scratch.aloop("run empty.pb").fails(1, &["empty.pb: it is not a GraphDef"]);
    scratch.aloop("run collatz.mlir --inputs add.wat").fails(1, &["add.wat: not a whole .npz file"]);
    scratch.aloop("run collatz.mlir --fetch way").fails(1, &["no output \"way\"; it has \"path\""]);
    scratch.aloop("run collatz.mlir --repeat 1").fails(1, &["the input start: int32[] is missing"]);
    scratch.aloop("run --inputs in.npz add.wat").fails(1, &["are for TensorFlow graphs"]);
}

#[test]
fn a_damaged_checkpoint_names_its_cause() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/graphs/cases/keras_mlp/saved_model/");
    if !fs::exists(source).unwrap() {
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{source} is missing");
        return eprintln!("skipped: it needs {source}");
    }
    let (scratch, shard) = (Scratch::new(), "variables/variables.data-00000-of-00001");
    let read = |name: &str| fs::read(source.to_owned() + name).unwrap();
    let steps = [("saved_model.pb", "variables.index: No such"), ("variables/variables.index", "checkpoint shard")];
    for (name, next_fault) in steps {
        scratch.write(&format!("saved/{name}"), &read(name)[..99]);
        scratch.aloop("run saved").fails(1, &[name, "truncated or damaged"]);
        scratch.write(&format!("saved/{name}"), read(name));
        scratch.aloop("run saved").fails(1, &[next_fault]);
    }
    scratch.write(&format!("saved/{shard}"), &read(shard)[..5000]);
    scratch.aloop("run saved").fails(1, &[shard, "is truncated"]);
    scratch.write(&format!("saved/{shard}"), read(shard));
    assert_eq!(scratch.aloop("run saved").succeeds(), "input x: float32[?, 256]\noutput scores: float32[?, 10]\n");
}
