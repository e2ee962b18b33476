// Ops that are defined by other ops. A file for `--ops` has the same form: see docs/graphs.md.

!t = tensor<*xf32>

func.func @Greater(%x: !t, %y: !t) -> !t {
  %result = tf.Less %y, %x
  return %result
}

func.func @GreaterEqual(%x: !t, %y: !t) -> !t {
  %result = tf.LessEqual %y, %x
  return %result
}

func.func @NotEqual(%x: !t, %y: !t) -> !t {
  %same = tf.Equal %x, %y
  %result = tf.LogicalNot %same
  return %result
}

func.func @IsNan(%x: !t) -> !t {
  %result = tf.NotEqual %x, %x
  return %result
}

func.func @ApproximateEqual(
    %x: !t,
    %y: !t,
    %tolerance: !t {aloop.attribute = "tolerance", aloop.default = 1.0e-5}) -> !t {
  %gap = tf.Sub %x, %y
  %size = tf.Abs %gap
  %result = tf.Less %size, %tolerance
  return %result
}

func.func @Square(%x: !t) -> !t {
  %result = tf.Mul %x, %x
  return %result
}

func.func @SquaredDifference(%x: !t, %y: !t) -> !t {
  %gap = tf.Sub %x, %y
  %result = tf.Square %gap
  return %result
}

func.func @Reciprocal(%x: !t) -> !t {
  %result = tf.Div 1, %x
  return %result
}

func.func @Inv(%x: !t) -> !t {
  %result = tf.Reciprocal %x
  return %result
}

func.func @Rsqrt(%x: !t) -> !t {
  %root = tf.Sqrt %x
  %result = tf.Reciprocal %root
  return %result
}

func.func @ClipByValue(%x: !t, %low: !t, %high: !t) -> !t {
  %capped = tf.Minimum %x, %high
  %result = tf.Maximum %capped, %low
  return %result
}

func.func @DivNoNan(%x: !t, %y: !t) -> !t {
  %zero = tf.Equal %y, 0
  %quotient = tf.Div %x, %y
  %result = tf.SelectV2 %zero, 0, %quotient
  return %result
}

func.func @MulNoNan(%x: !t, %y: !t) -> !t {
  %zero = tf.Equal %y, 0
  %product = tf.Mul %x, %y
  %result = tf.SelectV2 %zero, 0, %product
  return %result
}

func.func @Xdivy(%x: !t, %y: !t) -> !t {
  %zero = tf.Equal %x, 0
  %quotient = tf.Div %x, %y
  %result = tf.SelectV2 %zero, 0, %quotient
  return %result
}

func.func @Xlogy(%x: !t, %y: !t) -> !t {
  %log = tf.Log %y
  %result = tf.MulNoNan %log, %x
  return %result
}

func.func @Xlog1py(%x: !t, %y: !t) -> !t {
  %log = tf.Log1p %y
  %result = tf.MulNoNan %log, %x
  return %result
}

func.func @Atan(%x: !t) -> !t {
  %result = tf.Atan2 %x, 1
  return %result
}

func.func @Asin(%x: !t) -> !t {
  %below = tf.Sub 1, %x
  %above = tf.AddV2 1, %x
  %square = tf.Mul %below, %above
  %cosine = tf.Sqrt %square
  %result = tf.Atan2 %x, %cosine
  return %result
}

func.func @Acos(%x: !t) -> !t {
  %below = tf.Sub 1, %x
  %above = tf.AddV2 1, %x
  %square = tf.Mul %below, %above
  %sine = tf.Sqrt %square
  %result = tf.Atan2 %sine, %x
  return %result
}

func.func @Sinh(%x: !t) -> !t {
  %half = tf.Mul %x, 0.5
  %up = tf.Expm1 %half
  %minus = tf.Neg %half
  %down = tf.Expm1 %minus
  %gap = tf.Sub %up, %down
  %cosh = tf.Cosh %half
  %result = tf.Mul %gap, %cosh
  return %result
}

func.func @Cosh(%x: !t) -> !t {
  %size = tf.Abs %x
  %half = tf.Mul %size, 0.5
  %root = tf.Exp %half
  %part = tf.Mul %root, 0.5
  %up = tf.Mul %part, %root
  %down = tf.Div 0.25, %up
  %result = tf.AddV2 %up, %down
  return %result
}

func.func @Asinh(%x: !t) -> !t {
  %size = tf.Abs %x
  %inverse = tf.Reciprocal %size
  %square = tf.Square %inverse
  %sum = tf.AddV2 %square, 1
  %root = tf.Sqrt %sum
  %divisor = tf.AddV2 %inverse, %root
  %part = tf.Div %size, %divisor
  %whole = tf.AddV2 %size, %part
  %log = tf.Log1p %whole
  %sign = tf.Sign %x
  %result = tf.Mul %log, %sign
  return %result
}

func.func @Acosh(%x: !t) -> !t {
  %below = tf.Sub %x, 1
  %above = tf.AddV2 %x, 1
  %left = tf.Sqrt %below
  %right = tf.Sqrt %above
  %root = tf.Mul %left, %right
  %sum = tf.AddV2 %below, %root
  %result = tf.Log1p %sum
  return %result
}

func.func @Atanh(%x: !t) -> !t {
  %up = tf.Log1p %x
  %minus = tf.Neg %x
  %down = tf.Log1p %minus
  %gap = tf.Sub %up, %down
  %result = tf.Mul %gap, 0.5
  return %result
}

func.func @Relu(%x: !t) -> !t {
  %result = tf.Maximum %x, 0
  return %result
}

func.func @Relu6(%x: !t) -> !t {
  %result = tf.ClipByValue %x, 0, 6
  return %result
}

func.func @LeakyRelu(%x: !t, %alpha: !t {aloop.attribute = "alpha", aloop.default = 0.2}) -> !t {
  %positive = tf.Greater %x, 0
  %leak = tf.Mul %x, %alpha
  %result = tf.SelectV2 %positive, %x, %leak
  return %result
}

func.func @Elu(%x: !t) -> !t {
  %negative = tf.Less %x, 0
  %curve = tf.Expm1 %x
  %result = tf.SelectV2 %negative, %curve, %x
  return %result
}

func.func @Selu(%x: !t) -> !t {
  %negative = tf.Less %x, 0
  %curve = tf.Expm1 %x
  %low = tf.Mul %curve, 1.7580993408473768
  %high = tf.Mul %x, 1.0507009873554805
  %result = tf.SelectV2 %negative, %low, %high
  return %result
}

func.func @Softplus(%x: !t) -> !t {
  %size = tf.Abs %x
  %minus = tf.Neg %size
  %small = tf.Exp %minus
  %rest = tf.Log1p %small
  %most = tf.Relu %x
  %result = tf.AddV2 %most, %rest
  return %result
}

func.func @Softsign(%x: !t) -> !t {
  %size = tf.Abs %x
  %divisor = tf.AddV2 %size, 1
  %result = tf.Div %x, %divisor
  return %result
}

func.func @Softmax(%x: !t) -> !t {
  %last = arith.constant dense<-1> : tensor<i32>
  %most = tf.Max %x, %last {keep_dims = true}
  %shifted = tf.Sub %x, %most
  %weights = tf.Exp %shifted
  %total = tf.Sum %weights, %last {keep_dims = true}
  %result = tf.Div %weights, %total
  return %result
}

func.func @LogSoftmax(%x: !t) -> !t {
  %last = arith.constant dense<-1> : tensor<i32>
  %most = tf.Max %x, %last {keep_dims = true}
  %shifted = tf.Sub %x, %most
  %weights = tf.Exp %shifted
  %total = tf.Sum %weights, %last {keep_dims = true}
  %log = tf.Log %total
  %result = tf.Sub %shifted, %log
  return %result
}

func.func @SoftmaxCrossEntropyWithLogits(
    %x: !t,
    %labels: !t) -> (!t {aloop.name = "loss"}, !t {aloop.name = "backprop"}) {
  %last = arith.constant dense<-1> : tensor<i32>
  %logs = tf.LogSoftmax %x
  %terms = tf.Mul %logs, %labels
  %total = tf.Sum %terms, %last
  %loss = tf.Neg %total
  %shares = tf.Softmax %x
  %gradient = tf.Sub %shares, %labels
  return %loss, %gradient
}

func.func @L2Loss(%x: !t) -> !t {
  %last = arith.constant dense<-1> : tensor<i32>
  %all = arith.constant dense<-1> : tensor<1xi32>
  %flat = tf.Reshape %x, %all
  %squares = tf.Square %flat
  %total = tf.Sum %squares, %last
  %result = tf.Mul %total, 0.5
  return %result
}

func.func @Cross(%a: !t, %b: !t) -> !t {
  %last = arith.constant dense<-1> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %a1 = tf.Roll %a, %last, %last
  %a2 = tf.Roll %a, %one, %last
  %b1 = tf.Roll %b, %last, %last
  %b2 = tf.Roll %b, %one, %last
  %left = tf.Mul %a1, %b2
  %right = tf.Mul %a2, %b1
  %result = tf.Sub %left, %right
  return %result
}

func.func @BatchNormWithGlobalNormalization(
    %x: !t,
    %mean: !t,
    %variance: !t,
    %beta: !t,
    %gamma: !t,
    %variance_epsilon: !t {aloop.attribute = "variance_epsilon", aloop.default = 0.0},
    %scale_after_normalization: !t {aloop.attribute = "scale_after_normalization", aloop.default = false}) -> !t {
  %padded = tf.AddV2 %variance, %variance_epsilon
  %inverse = tf.Rsqrt %padded
  %gain = tf.SelectV2 %scale_after_normalization, %gamma, 1
  %scale = tf.Mul %inverse, %gain
  %centred = tf.Sub %x, %mean
  %scaled = tf.Mul %centred, %scale
  %result = tf.AddV2 %scaled, %beta
  return %result
}

func.func @SigmoidGrad(%y: !t, %dy: !t) -> !t {
  %rest = tf.Sub 1, %y
  %part = tf.Mul %dy, %y
  %result = tf.Mul %part, %rest
  return %result
}

func.func @TanhGrad(%y: !t, %dy: !t) -> !t {
  %square = tf.Square %y
  %slope = tf.Sub 1, %square
  %result = tf.Mul %dy, %slope
  return %result
}

func.func @SqrtGrad(%y: !t, %dy: !t) -> !t {
  %half = tf.Mul %dy, 0.5
  %result = tf.Div %half, %y
  return %result
}

func.func @RsqrtGrad(%y: !t, %dy: !t) -> !t {
  %cube = tf.Pow %y, 3
  %half = tf.Mul %dy, -0.5
  %result = tf.Mul %half, %cube
  return %result
}

func.func @ReciprocalGrad(%y: !t, %dy: !t) -> !t {
  %square = tf.Square %y
  %minus = tf.Neg %dy
  %result = tf.Mul %minus, %square
  return %result
}

func.func @ReluGrad(%dy: !t, %x: !t) -> !t {
  %positive = tf.Greater %x, 0
  %result = tf.SelectV2 %positive, %dy, 0
  return %result
}

func.func @Relu6Grad(%dy: !t, %x: !t) -> !t {
  %below = tf.Less %x, 6
  %passed = tf.ReluGrad %dy, %x
  %result = tf.SelectV2 %below, %passed, 0
  return %result
}

func.func @LeakyReluGrad(%dy: !t, %x: !t, %alpha: !t {aloop.attribute = "alpha", aloop.default = 0.2}) -> !t {
  %positive = tf.Greater %x, 0
  %leak = tf.Mul %dy, %alpha
  %result = tf.SelectV2 %positive, %dy, %leak
  return %result
}

func.func @EluGrad(%dy: !t, %y: !t) -> !t {
  %negative = tf.Less %y, 0
  %slope = tf.AddV2 %y, 1
  %low = tf.Mul %dy, %slope
  %result = tf.SelectV2 %negative, %low, %dy
  return %result
}

func.func @SeluGrad(%dy: !t, %y: !t) -> !t {
  %negative = tf.Less %y, 0
  %curve = tf.AddV2 %y, 1.7580993408473768
  %slope = tf.SelectV2 %negative, %curve, 1.0507009873554805
  %result = tf.Mul %dy, %slope
  return %result
}

func.func @SoftplusGrad(%dy: !t, %x: !t) -> !t {
  %slope = tf.Sigmoid %x
  %result = tf.Mul %dy, %slope
  return %result
}
