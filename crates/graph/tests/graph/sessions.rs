//! What lasts from one call to the next, and what does not.

use aloop_builder::Options;

use crate::{call, floats, ints, model};

const TALLY: &str = r#"
module {
  "tf_saved_model.global_tensor"() {sym_name = "tally", value = dense<10.0> : tensor<20xf32>} : () -> ()
  func.func @main(%at: tensor<i32>, %tally: tensor<!tf_type.resource> {tf_saved_model.bound_input = @tally}) {
    %one = arith.constant dense<1.0> : tensor<20xf32>
    tf.AssignAddVariableOp %tally, %one
    %all = tf.ReadVariableOp %tally
    %some = tf.Gather %all, %at
    return %some
  }
}"#;

#[test]
fn each_session_has_its_own_variables_which_a_failed_call_leaves_alone() {
    let compiled = model(TALLY).unwrap().compile(&Options::default()).unwrap();
    let count = || {
        let mut session = compiled.session();
        for total in 11..1000 {
            assert!(call(&mut session, &[ints(&[], &[20.0])]).is_err());
            assert_eq!(call(&mut session, &[ints(&[], &[19.0])]).unwrap(), [floats(&[], &[total.into()])]);
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(count)));
}
