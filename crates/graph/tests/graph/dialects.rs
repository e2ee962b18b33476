//! The ops of MLIR that TensorFlow's package cannot run, against values worked out from their definitions.

use aloop_graph::DType;

use crate::{array, call, floats, session};

/// The results of an op on `%a` and `%b`.
fn results(op: &str, dtype: DType, a: &[f64], b: &[f64]) -> Vec<f64> {
    let ty = format!("tensor<?x{}>", dtype.mlir());
    let op = op.replace("TYPE", &ty);
    let mut session = session(&format!("func.func @main(%a: {ty}, %b: {ty}) {{\n%c = {op}\nreturn %c\n}}"));
    call(&mut session, &[a, b].map(|it| array(dtype, &[it.len()], it))).unwrap()[0].to_f64()
}

#[test]
fn each_predicate_of_floats_holds_where_it_should() {
    // The operands are less, equal, greater and unordered in turn.
    let table = "false 0000, oeq 0100, ogt 0010, oge 0110, olt 1000, ole 1100, one 1010, ord 1110, \
                 ueq 0101, ugt 0011, uge 0111, ult 1001, ule 1101, une 1011, uno 0001, true 1111";
    for (name, expected) in table.split(", ").filter_map(|row| row.split_once(' ')) {
        let flags =
            results(&format!("arith.cmpf {name}, %a, %b : TYPE"), DType::F32, &[1.0, 2.0, 3.0, f64::NAN], &[2.0; 4]);
        assert_eq!(flags.iter().map(f64::to_string).collect::<String>(), expected, "{name}");
    }
}

#[test]
fn integers_are_signed_or_not_as_each_op_says() {
    let table = [
        ("arith.cmpi ult, %a, %b : TYPE", [0.0, 0.0, 1.0]),
        ("arith.cmpi slt, %a, %b : TYPE", [1.0, 0.0, 0.0]),
        ("arith.divui %a, %b : TYPE", [124.0, 3.0, 0.0]),
        ("arith.divsi %a, %b : TYPE", [-3.0, 3.0, -1.0]),
        ("arith.ceildivsi %a, %b : TYPE", [-3.0, 4.0, -1.0]),
        ("arith.remui %a, %b : TYPE", [1.0, 1.0, 6.0]),
        ("arith.maxui %a, %b : TYPE", [-7.0, 7.0, -6.0]),
        ("arith.extui %a : TYPE to tensor<?xi32>", [249.0, 7.0, 6.0]),
        ("arith.extsi %a : TYPE to tensor<?xi32>", [-7.0, 7.0, 6.0]),
        ("arith.trunci %a : TYPE to tensor<?xi1>", [1.0, 1.0, 0.0]),
    ];
    for (op, expected) in table {
        assert_eq!(results(op, DType::I8, &[-7.0, 7.0, 6.0], &[2.0, 2.0, -6.0]), expected, "{op}");
    }
    assert_eq!(
        results("arith.maxnumf %a, %b : TYPE", DType::F64, &[f64::NAN, 1.0, 5.0], &[2.0, f64::NAN, 4.0]),
        [2.0, 1.0, 5.0]
    );
}

#[test]
fn a_composite_function_between_casts_multiplies_integers() {
    let text = r#"
        !x = tensor<?x5x!quant.uniform<i8:f32, 0.5:-3>>
        !w = tensor<5x2x!quant.uniform<i8<-127:127>:f32:1, {0.25, 2.0}>>
        !y = tensor<?x2x!quant.uniform<i8:f32, 0.125:1>>
        func.func @main(%x: tensor<?x5xf32>) {
          %codes = "quantfork.qcast"(%x) : (tensor<?x5xf32>) -> !x
          %left = "quantfork.dcast"(%codes) : (!x) -> tensor<?x5xf32>
          %stored = arith.constant dense<[[1, 0], [2, 0], [3, 1], [-4, 0], [5, -1]]> : tensor<5x2xi8>
          %weights = "quantfork.scast"(%stored) : (tensor<5x2xi8>) -> !w
          %right = "quantfork.dcast"(%weights) : (!w) -> tensor<5x2xf32>
          %sums = "tf.PartitionedCall"(%left, %right) {_tfl_quant_trait = "fully_quantizable", f = @composite_matmul_fn}
            : (tensor<?x5xf32>, tensor<5x2xf32>) -> tensor<?x2xf32>
          %narrow = "quantfork.qcast"(%sums) : (tensor<?x2xf32>) -> !y
          %y = "quantfork.dcast"(%narrow) : (!y) -> tensor<?x2xf32>
          return %y
        }
        func.func private @composite_matmul_fn(%a: tensor<?x5xf32>, %b: tensor<5x2xf32>) -> tensor<?x2xf32> {
          %c = "tf.MatMul"(%a, %b) : (tensor<?x5xf32>, tensor<5x2xf32>) -> tensor<?x2xf32>
          return %c : tensor<?x2xf32>
        }"#;
    let x = floats(&[1, 5], &[1.1, 2.0, -0.6, 3.0, 4.4]);
    assert_eq!(call(&mut session(text), &[x]).unwrap(), [floats(&[1, 2], &[3.5, -10.0])]);
    let stages = crate::model(text).unwrap().stages(aloop_builder::Target::Wasm32Wasip1, &Default::default()).unwrap();
    let sums: Vec<&str> = stages[1].text.lines().filter(|line| line.contains("Sum over [5]")).collect();
    assert!(sums.len() == 1 && sums[0].contains("int32["), "{}", stages[1].text);
}

#[test]
fn replicas_and_devices_run_on_the_cpu() {
    let mut session = session(
        r#"func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) {
             %each:2 = tf_device.replicate([%a, %b] as %own: tensor<2xf32>) {n = 2 : i32} {
               %product = "tf_device.launch"() ({
                 %inner = "tf.Mul"(%own, %a) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
                 tf_device.return %inner : tensor<2xf32>
               }) {device = "TPU_REPLICATED_CORE_0"} : () -> tensor<2xf32>
               tf_device.return %product : tensor<2xf32>
             }
             return %each#0, %each#1
           }"#,
    );
    let [a, b, squares, products] = [[2.0, 3.0], [5.0, 7.0], [4.0, 9.0], [10.0, 21.0]].map(|it| floats(&[2], &it));
    assert_eq!(call(&mut session, &[a, b]).unwrap(), [squares, products]);
}

/// The elements of all the results of a function without parameters.
fn constants(text: &str) -> Vec<f64> {
    call(&mut session(text), &[]).unwrap().iter().flat_map(|result| result.to_f64()).collect()
}

#[test]
fn a_condition_may_pass_other_values_to_the_body() {
    let text = r#"func.func @main() {
        %zero = arith.constant 0 : i32
        %end = "tf.WhileRegion"(%zero) ({
        ^test(%n: i32):
          %goes_on = tf.Less %n, 5
          %more = tf.AddV2 %n, 2
          tf.Yield %goes_on, %more
        }, {
        ^body(%n: i32):
          %twice = tf.Mul %n, 2
          tf.Yield %twice
        }) : (i32) -> i32
        return %end
    }"#;
    assert_eq!(constants(text), [14.0]);
}

#[test]
fn replicas_sum_within_their_groups() {
    let text = r#"func.func @main() {
        %all = arith.constant dense<[1.0, 2.0, 4.0, 8.0]> : tensor<4xf32>
        %each:4 = tf.Unpack %all
        %own = tf.TPUReplicatedInput %each#0, %each#1, %each#2, %each#3
        %device = tf.TPUOrdinalSelector
        %square = tf.TPUPartitionedCall %own, %device {f = @square}
        %groups = arith.constant dense<[[0, 2], [3, 1]]> : tensor<2x2xi32>
        %sum = tf.CrossReplicaSum %square, %groups
        %sums:4 = tf.TPUReplicatedOutput %sum
        return %sums#0, %sums#1, %sums#2, %sums#3
    }
    func.func private @square(%x: f32) {
        call @nothing() : () -> ()
        %y = tf.Square %x
        return %y
    }
    func.func private @nothing() { return }"#;
    assert_eq!(constants(text), [17.0, 68.0, 17.0, 68.0]);
}

#[test]
fn an_initializer_runs_once() {
    let text = r#""tf_saved_model.session_initializer"() {initializers = [@start]} : () -> ()
    func.func @start() {
        %count = tf.VarHandleOp {shared_name = "count"}
        %five = arith.constant 5 : i32
        tf.AssignVariableOp %count, %five
        return
    }
    func.func @main() {
        %count = tf.VarHandleOp {shared_name = "count"}
        %one = arith.constant 1 : i32
        tf.AssignAddVariableOp %count, %one
        %now = tf.ReadVariableOp %count
        return %now
    }"#;
    let mut session = session(text);
    assert_eq!([(); 2].map(|()| call(&mut session, &[]).unwrap()[0].to_f64()[0]), [6.0, 7.0]);
    let error = crate::model(&text.replace("tf.AssignVariableOp", "tf.AssignSubVariableOp")).unwrap_err();
    assert!(error.to_string().contains("an initializer can only assign constants"), "{error}");
}

#[test]
fn constants_may_be_resources_or_protobuf() {
    let tensor = r#"tftensor$dtype: DT_QINT8 tensor_shape { dim { size: 2 } } tensor_content: "\001\377""#;
    let text = r#"func.func @main() {
        %codes = tf.Const {value = #tf_type<tensor_proto : "0xHEX"> : tensor<2x!tf_type.qint8>}
        %weights = tf.Const {value = dense_resource<weights> : tensor<2xf32>}
        return %codes, %weights
    }
    {-# dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } } #-}"#;
    let hex: String = tensor.bytes().map(|byte| format!("{byte:02X}")).collect();
    assert_eq!(constants(&text.replace("HEX", &hex)), [1.0, -1.0, 1.0, 2.0]);
}
