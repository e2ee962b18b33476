// The Collatz sequence from `start`. Its length is not known until the loop ends.
func.func @main(%start: tensor<i32>) -> tensor<?xi32>
    attributes {tf.entry_function = {inputs = "start", outputs = "path"}} {
  %zero = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %two = arith.constant dense<2> : tensor<i32>
  %three = arith.constant dense<3> : tensor<i32>
  %first = "tf.ExpandDims"(%start, %zero) : (tensor<i32>, tensor<i32>) -> tensor<?xi32>
  %last, %path = "tf.WhileRegion"(%start, %first) ({
  ^test(%n: tensor<i32>, %so_far: tensor<?xi32>):
    %goes_on = "tf.Greater"(%n, %one) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%goes_on) : (tensor<i1>) -> ()
  }, {
  ^body(%n: tensor<i32>, %so_far: tensor<?xi32>):
    %odd = "tf.FloorMod"(%n, %two) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %is_odd = "tf.Equal"(%odd, %one) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %next = "tf.IfRegion"(%is_odd) ({
      %tripled = "tf.Mul"(%n, %three) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %up = "tf.AddV2"(%tripled, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "tf.Yield"(%up) : (tensor<i32>) -> ()
    }, {
      %down = "tf.FloorDiv"(%n, %two) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "tf.Yield"(%down) : (tensor<i32>) -> ()
    }) {is_stateless = true} : (tensor<i1>) -> tensor<i32>
    %item = "tf.ExpandDims"(%next, %zero) : (tensor<i32>, tensor<i32>) -> tensor<1xi32>
    %longer = "tf.ConcatV2"(%so_far, %item, %zero) : (tensor<?xi32>, tensor<1xi32>, tensor<i32>) -> tensor<?xi32>
    "tf.Yield"(%next, %longer) : (tensor<i32>, tensor<?xi32>) -> ()
  }) {is_stateless = true, shape_invariant} : (tensor<i32>, tensor<?xi32>) -> (tensor<i32>, tensor<?xi32>)
  return %path : tensor<?xi32>
}
