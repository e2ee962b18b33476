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
  %share = tf.Reciprocal %total
  %result = tf.Mul %weights, %share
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

func.func @InvGrad(%y: !t, %dy: !t) -> !t {
  %result = tf.ReciprocalGrad %y, %dy
  return %result
}

func.func @SoftsignGrad(%dy: !t, %x: !t) -> !t {
  %size = tf.Abs %x
  %divisor = tf.AddV2 %size, 1
  %square = tf.Square %divisor
  %result = tf.Div %dy, %square
  return %result
}

func.func @SparseSoftmaxCrossEntropyWithLogits(%x: !t, %labels: !t) -> (!t, !t) {
  %one = arith.constant 1 : i32
  %logs = tf.LogSoftmax %x
  %own = tf.GatherV2 %logs, %labels, %one {batch_dims = 1}
  %loss = tf.Neg %own
  %shape = tf.Shape %x
  %classes = tf.Gather %shape, %one
  %hot = tf.OneHot %labels, %classes, %one, 0
  %is_own = tf.Equal %hot, 1
  %shares = tf.Softmax %x
  %less = tf.Sub %shares, 1
  %gradient = tf.SelectV2 %is_own, %less, %shares
  return %loss, %gradient
}

func.func @TopK(%x: !t, %k: i64 {aloop.attribute = "k"}) -> (!t, !t) {
  %values, %indices = tf.TopKV2 %x, %k
  return %values, %indices
}

func.func @InTopK(%x: !t, %targets: !t, %k: i64 {aloop.attribute = "k"}) -> !t {
  %result = tf.InTopKV2 %x, %targets, %k
  return %result
}

func.func @NthElement(%x: !t, %n: !t, %reverse: i1 {aloop.attribute = "reverse", aloop.default = false}) -> !t {
  %last = arith.constant -1 : i32
  %length = call @columns(%x) : (!t) -> !t
  %top = tf.Sub %length, 1
  %from_top = tf.Sub %top, %n
  %place = tf.SelectV2 %reverse, %n, %from_top
  %count = tf.AddV2 %place, 1
  %values, %indices = tf.TopKV2 %x, %count
  %result = tf.GatherV2 %values, %place, %last
  return %result
}

func.func @ResourceApplyGradientDescent(%variable: !t, %rate: !t, %gradient: !t) {
  %step = tf.Mul %rate, %gradient
  tf.AssignSubVariableOp %variable, %step
  return
}

func.func @LSTMBlockCell(
    %x: !t, %cell: !t, %h: !t, %weights: !t, %peep_in: !t, %peep_forget: !t, %peep_out: !t, %bias: !t,
    %forget_bias: !t {aloop.attribute = "forget_bias", aloop.default = 1.0},
    %clip: !t {aloop.attribute = "cell_clip", aloop.default = 3.0},
    %peeps: i1 {aloop.attribute = "use_peephole", aloop.default = false}) -> (!t, !t, !t, !t, !t, !t, !t) {
  %one = arith.constant 1 : i32
  %sums = call @dense(%x, %h, %weights, %bias) : (!t, !t, !t, !t) -> !t
  %part:4 = tf.Split %one, %sums
  %in = call @gate(%part#0, %cell, %peep_in, %peeps) : (!t, !t, !t, i1) -> !t
  %biased = tf.AddV2 %part#2, %forget_bias
  %forget = call @gate(%biased, %cell, %peep_forget, %peeps) : (!t, !t, !t, i1) -> !t
  %candidate = tf.Tanh %part#1
  %added = tf.Mul %candidate, %in
  %kept = tf.Mul %cell, %forget
  %free = tf.AddV2 %added, %kept
  %ones = tf.OnesLike %free
  %high = tf.Mul %ones, %clip
  %low = tf.Neg %high
  %clipped = tf.ClipByValue %free, %low, %high
  %clips = tf.Greater %high, 0
  %next = tf.SelectV2 %clips, %clipped, %free
  %out = call @gate(%part#3, %next, %peep_out, %peeps) : (!t, !t, !t, i1) -> !t
  %shown = tf.Tanh %next
  %result = tf.Mul %shown, %out
  return %in, %next, %forget, %out, %candidate, %shown, %result
}

func.func @GRUBlockCell(%x: !t, %h: !t, %gate_weights: !t, %weights: !t, %gate_bias: !t, %bias: !t) -> (!t, !t, !t, !t) {
  %one = arith.constant 1 : i32
  %gate_sums = call @dense(%x, %h, %gate_weights, %gate_bias) : (!t, !t, !t, !t) -> !t
  %gates = tf.Sigmoid %gate_sums
  %reset, %update = tf.Split %one, %gates
  %recalled = tf.Mul %h, %reset
  %sums = call @dense(%x, %recalled, %weights, %bias) : (!t, !t, !t, !t) -> !t
  %candidate = tf.Tanh %sums
  %gap = tf.Sub %h, %candidate
  %kept = tf.Mul %update, %gap
  %result = tf.AddV2 %kept, %candidate
  return %reset, %update, %candidate, %result
}

func.func private @dense(%x: !t, %h: !t, %weights: !t, %bias: !t) -> !t {
  %one = arith.constant 1 : i32
  %both = tf.ConcatV2 %x, %h, %one
  %products = tf.MatMul %both, %weights
  %result = tf.BiasAdd %products, %bias
  return %result
}

func.func private @gate(%sum: !t, %cell: !t, %peephole: !t, %peeps: i1) -> !t {
  %seen = tf.Mul %cell, %peephole
  %with = tf.AddV2 %sum, %seen
  %chosen = tf.SelectV2 %peeps, %with, %sum
  %result = tf.Sigmoid %chosen
  return %result
}

func.func @MatrixInverse(%a: !t, %adjoint: i1 {aloop.attribute = "adjoint", aloop.default = false}) -> !t {
  %diagonal = tf.MatrixDiagPart %a
  %ones = tf.OnesLike %diagonal
  %identity = tf.MatrixDiag %ones
  %result = call @solve(%a, %identity, %adjoint) : (!t, !t, i1) -> !t
  return %result
}

func.func @MatrixSolve(%a: !t, %b: !t, %adjoint: i1 {aloop.attribute = "adjoint", aloop.default = false}) -> !t {
  %result = call @solve(%a, %b, %adjoint) : (!t, !t, i1) -> !t
  return %result
}

func.func @MatrixDeterminant(%a: !t) -> !t {
  %last = arith.constant -1 : i32
  %unused, %pivots = call @eliminate(%a, %a) : (!t, !t) -> (!t, !t)
  %result = tf.Prod %pivots, %last
  return %result
}

func.func @LogMatrixDeterminant(%a: !t) -> (!t, !t) {
  %last = arith.constant -1 : i32
  %unused, %pivots = call @eliminate(%a, %a) : (!t, !t) -> (!t, !t)
  %signs = tf.Sign %pivots
  %sign = tf.Prod %signs, %last
  %sizes = tf.Abs %pivots
  %logs = tf.Log %sizes
  %log = tf.Sum %logs, %last
  return %sign, %log
}

func.func @MatrixTriangularSolve(
    %given: !t,
    %b: !t,
    %lower: i1 {aloop.attribute = "lower", aloop.default = true},
    %adjoint: i1 {aloop.attribute = "adjoint", aloop.default = false}) -> !t {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %a, %size, %places, %rows = call @square(%given, %adjoint) : (!t, i1) -> (!t, !t, !t, !t)
  %goes_down = tf.NotEqual %lower, %adjoint
  %top = tf.Sub %size, 1
  %last = arith.constant -1 : i32
  %blanks = tf.ZerosLike %a
  %blank = tf.Sum %blanks, %last {keep_dims = true}
  %start = tf.AddV2 %b, %blank
  %result = scf.for %step = %zero to %size step %one iter_args(%x = %start) -> (!t) {
    %from_top = tf.Sub %top, %step
    %at = tf.SelectV2 %goes_down, %step, %from_top
    %column = call @column(%a, %at) : (!t, !t) -> !t
    %pivot = call @row(%column, %at) : (!t, !t) -> !t
    %own = call @row(%x, %at) : (!t, !t) -> !t
    %found = tf.Div %own, %pivot
    %share = tf.Mul %column, %found
    %rest = tf.Sub %x, %share
    %is_below = tf.Greater %rows, %at
    %is_later = tf.Equal %is_below, %goes_down
    %others = tf.SelectV2 %is_later, %rest, %x
    %is_own = tf.Equal %rows, %at
    %next = tf.SelectV2 %is_own, %found, %others
    scf.yield %next
  }
  return %result
}

func.func @Cholesky(%given: !t) -> !t {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %no = arith.constant false
  %a, %size, %places, %rows = call @square(%given, %no) : (!t, i1) -> (!t, !t, !t, !t)
  %result = scf.for %at = %zero to %size step %one iter_args(%m = %a) -> (!t) {
    %column = call @column(%m, %at) : (!t, !t) -> !t
    %pivot = call @row(%column, %at) : (!t, !t) -> !t
    %root = tf.Sqrt %pivot
    %scaled = tf.Div %column, %root
    %is_above = tf.Less %rows, %at
    %found = tf.SelectV2 %is_above, 0, %scaled
    %across = tf.Einsum %found {equation = "...ij->...ji"}
    %share = tf.Mul %found, %across
    %rest = tf.Sub %m, %share
    %is_own = tf.Equal %places, %at
    %next = tf.SelectV2 %is_own, %found, %rest
    scf.yield %next
  }
  return %result
}

func.func private @solve(%given: !t, %b: !t, %adjoint: i1) -> !t {
  %flat = arith.constant dense<-1> : tensor<1xi32>
  %a, %size, %places, %rows = call @square(%given, %adjoint) : (!t, i1) -> (!t, !t, !t, !t)
  %result, %pivots = call @eliminate(%a, %b) : (!t, !t) -> (!t, !t)
  %all = tf.Reshape %pivots, %flat
  %are_sound = tf.NotEqual %all, 0
  %is_invertible = tf.All %are_sound, %flat
  tf.Assert %is_invertible
  return %result
}

// Gauss-Jordan elimination with partial pivoting. It gives the solution, and the factors of the determinant.
func.func private @eliminate(%given: !t, %b: !t) -> (!t, !t) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %last = arith.constant -1 : i32
  %down = arith.constant -2 : i32
  %no = arith.constant false
  %a, %size, %places, %rows = call @square(%given, %no) : (!t, i1) -> (!t, !t, !t, !t)
  %diagonal = tf.MatrixDiagPart %a
  %end:3 = scf.for %at = %zero to %size step %one iter_args(%m = %a, %x = %b, %pivots = %diagonal) -> (!t, !t, !t) {
    %column = call @column(%m, %at) : (!t, !t) -> !t
    %sizes = tf.Abs %column
    %is_done = tf.Less %rows, %at
    %scores = tf.SelectV2 %is_done, -1, %sizes
    %best = tf.ArgMax %scores, %down {output_type = i32}
    %chosen = tf.ExpandDims %best, %last
    %is_chosen = tf.Equal %rows, %chosen
    %is_own = tf.Equal %rows, %at
    %factors, %pivot = call @exchange(%column, %is_chosen, %at) : (!t, !t, !t) -> (!t, !t)
    %next_m = call @clear(%m, %is_chosen, %is_own, %at, %factors, %pivot) : (!t, !t, !t, !t, !t, !t) -> !t
    %next_x = call @clear(%x, %is_chosen, %is_own, %at, %factors, %pivot) : (!t, !t, !t, !t, !t, !t) -> !t
    %number = tf.Squeeze %pivot {squeeze_dims = [-1]}
    %opposite = tf.Neg %number
    %stays = tf.Equal %best, %at
    %factor = tf.SelectV2 %stays, %number, %opposite
    %is_place = tf.Equal %places, %at
    %next_pivots = tf.SelectV2 %is_place, %factor, %pivots
    scf.yield %next_m, %next_x, %next_pivots
  }
  return %end#1, %end#2
}

// The matrix with the row `at` in place of the chosen one, and the chosen one.
func.func private @exchange(%m: !t, %is_chosen: !t, %at: !t) -> (!t, !t) {
  %down = arith.constant -2 : i32
  %alone = tf.SelectV2 %is_chosen, %m, 0
  %chosen = tf.Sum %alone, %down {keep_dims = true}
  %own = call @row(%m, %at) : (!t, !t) -> !t
  %result = tf.SelectV2 %is_chosen, %own, %m
  return %result, %chosen
}

func.func private @clear(%m: !t, %is_chosen: !t, %is_own: !t, %at: !t, %factors: !t, %pivot: !t) -> !t {
  %exchanged, %chosen = call @exchange(%m, %is_chosen, %at) : (!t, !t, !t) -> (!t, !t)
  %unit = tf.DivNoNan %chosen, %pivot
  %share = tf.Mul %factors, %unit
  %rest = tf.Sub %exchanged, %share
  %result = tf.SelectV2 %is_own, %unit, %rest
  return %result
}

// A square matrix or its transpose, its size, and its indices as a row and as a column.
func.func private @square(%a: !t, %transposes: i1) -> (!t, !t, !t, !t) {
  %one = arith.constant 1 : i32
  %across = tf.Einsum %a {equation = "...ij->...ji"}
  %result = tf.Select %transposes, %across, %a
  %size = call @columns(%result) : (!t) -> !t
  %places = tf.Range 0, %size, 1
  %rows = tf.ExpandDims %places, %one
  return %result, %size, %places, %rows
}

func.func private @columns(%x: !t) -> !t {
  %shape = tf.Shape %x
  %rank = tf.Rank %x
  %last = tf.Sub %rank, 1
  %result = tf.Gather %shape, %last
  return %result
}

func.func private @row(%m: !t, %at: !t) -> !t {
  %axis = arith.constant -2 : i32
  %index = tf.Pack %at
  %result = tf.GatherV2 %m, %index, %axis
  return %result
}

func.func private @column(%m: !t, %at: !t) -> !t {
  %axis = arith.constant -1 : i32
  %index = tf.Pack %at
  %result = tf.GatherV2 %m, %index, %axis
  return %result
}
