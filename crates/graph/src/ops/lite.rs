//! TensorFlow Lite's ops, as TensorFlow's. Those on quantized types go through [`lite_integer`].

use aloop_graph_format::ir::{Attr, Attrs, Op};
use aloop_graph_format::{DType, Result, bail, ensure};

use super::{Call, elementwise, layout, lite_integer, products, ranked, values};
use crate::lower::Lowerer;
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, int, math};
use crate::tensor::{Combiner, Tensor};

/// Those whose operands and attributes are TensorFlow's own. The first group only moves elements, whatever they stand for.
const MOVES: &str = "reshape=Reshape transpose=Transpose expand_dims=ExpandDims squeeze=Squeeze slice=Slice \
    strided_slice=StridedSlice pack=Pack unpack=Unpack split=Split split_v=SplitV tile=Tile gather_nd=GatherNd \
    reverse_v2=ReverseV2 broadcast_to=BroadcastTo space_to_depth=SpaceToDepth depth_to_space=DepthToSpace \
    batch_to_space_nd=BatchToSpaceND reverse_sequence=ReverseSequence select=Select select_v2=SelectV2 \
    resize_nearest_neighbor=ResizeNearestNeighbor reduce_max=Max reduce_min=Min maximum=Maximum minimum=Minimum \
    mirror_pad=MirrorPad matrix_diag=MatrixDiag matrix_set_diag=MatrixSetDiag embedding_lookup=Gather \
    concatenation=ConcatV2 gather=GatherV2 max_pool_2d=MaxPool average_pool_2d=AvgPool";
const COMPUTES: &str = "add=AddV2 sub=Sub mul=Mul div=Div floor_div=FloorDiv floor_mod=FloorMod pow=Pow abs=Abs \
    neg=Neg exp=Exp log=Log sqrt=Sqrt rsqrt=Rsqrt square=Square sin=Sin cos=Cos tanh=Tanh logistic=Sigmoid floor=Floor \
    ceil=Ceil round=Round sign=Sign relu=Relu relu6=Relu6 elu=Elu leaky_relu=LeakyRelu atan2=Atan2 add_n=AddN \
    squared_difference=SquaredDifference equal=Equal not_equal=NotEqual less=Less less_equal=LessEqual greater=Greater \
    greater_equal=GreaterEqual logical_and=LogicalAnd logical_or=LogicalOr logical_not=LogicalNot cast=Cast \
    shape=Shape rank=Rank fill=Fill range=Range zeros_like=ZerosLike one_hot=OneHot sum=Sum mean=Mean reduce_prod=Prod \
    reduce_any=Any reduce_all=All arg_max=ArgMax arg_min=ArgMin topk_v2=TopKV2 cumsum=Cumsum where=Where pad=Pad \
    padv2=PadV2 space_to_batch_nd=SpaceToBatchND scatter_nd=ScatterNd batch_matmul=BatchMatMulV2 \
    broadcast_args=BroadcastArgs log_softmax=LogSoftmax softmax=Softmax resize_bilinear=ResizeBilinear \
    unique=Unique segment_sum=SegmentSum unsorted_segment_sum=UnsortedSegmentSum unsorted_segment_max=UnsortedSegmentMax \
    unsorted_segment_min=UnsortedSegmentMin unsorted_segment_prod=UnsortedSegmentProd sparse_to_dense=SparseToDense \
    bucketize=Bucketize bitcast=Bitcast bitwise_xor=BitwiseXor right_shift=RightShift local_response_normalization=LRN \
    var_handle=VarHandleOp read_variable=ReadVariableOp assign_variable=AssignVariableOp \
    dynamic_update_slice=XlaDynamicUpdateSlice";
const OWN: &str = "conv_2d depthwise_conv_2d fully_connected quantize dequantize no_value gelu hard_swish prelu \
    transpose_conv conv_3d relu_n1_to_1 relu_0_to_1 l2_normalization";

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    [MOVES, COMPUTES, OWN].into_iter().flat_map(str::split_whitespace).map(|it| it.split('=').next().unwrap_or(it))
}

fn equal(group: &'static str, name: &str) -> Option<&'static str> {
    group.split_whitespace().find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
}

pub(super) fn lower(lowerer: &mut Lowerer, call: &Call) -> Result<Vec<Value>> {
    let name = &call.op.kind["tfl.".len()..];
    let types =
        || call.op.operands.iter().chain(&call.op.results).filter_map(|&it| call.module.ty(it).quantization.as_ref());
    let Some(first) = types().next() else { return activated(lowerer, call, call.arguments.clone()) };
    if equal(MOVES, name).is_some() && types().all(|it| it == first) {
        let results = compute(lowerer, call, call.arguments.clone())?;
        return results.into_iter().map(|it| lite_integer::activate(&mut lowerer.trace, call, it)).collect();
    } else if let Some(result) = lite_integer::lower(lowerer, call, name)? {
        return Ok(values([result]));
    }
    let real = |index| lite_integer::dequantize(&mut lowerer.trace, call, index);
    let arguments = (0..call.arguments.len()).map(real).collect::<Result<_>>()?;
    let results = activated(lowerer, call, arguments)?.into_iter().enumerate();
    results.map(|(index, result)| lite_integer::quantize(&mut lowerer.trace, call, index, result)).collect()
}

/// The bounds of the op's fused activation.
pub(super) fn bounds(call: &Call) -> Result<(f64, f64)> {
    Ok(match call.op.text("fused_activation_function", "NONE")? {
        "NONE" => (f64::NEG_INFINITY, f64::INFINITY),
        "RELU" => (0.0, f64::INFINITY),
        "RELU6" => (0.0, 6.0),
        "RELU_N1_TO_1" => (-1.0, 1.0),
        other => bail!("the activation {other} is not supported"),
    })
}

fn activated(lowerer: &mut Lowerer, call: &Call, arguments: Vec<Value>) -> Result<Vec<Value>> {
    let (results, (low, high)) = (compute(lowerer, call, arguments)?, bounds(call)?);
    match results[..] {
        [Value::Tensor(x)] if low.is_finite() => {
            Ok(values([elementwise::apply(&mut lowerer.trace, &[x], |x| x[0].at_least(low).at_most(high))?]))
        }
        _ => Ok(results),
    }
}

/// The op without its activation, on these values in place of its operands.
pub(super) fn compute(lowerer: &mut Lowerer, call: &Call, mut arguments: Vec<Value>) -> Result<Vec<Value>> {
    let (op, name, trace) = (call.op, &call.op.kind["tfl.".len()..], &mut lowerer.trace);
    let given = Call { arguments: arguments.clone(), path: String::new(), ..*call };
    let mut attrs: Attrs = op.attrs.clone();
    let windows = [
        ("strides", "stride_h", "stride_w"),
        ("ksize", "filter_height", "filter_width"),
        ("dilations", "dilation_h_factor", "dilation_w_factor"),
    ];
    for (list, height, width) in windows.into_iter().filter(|it| op.attrs.contains_key(it.1)) {
        attrs
            .insert(list.into(), Attr::List([1, op.int(height, None)?, op.int(width, None)?, 1].map(Attr::Int).into()));
    }
    let kind = match name {
        "no_value" => return Ok(vec![Value::Dead]),
        "quantize" | "dequantize" => return Ok(values([elementwise::cast(trace, given.tensor(0)?, DType::F32)?])),
        "fully_connected" => return biased(lowerer, &given, None),
        "conv_2d" | "depthwise_conv_2d" => return biased(lowerer, &given, Some(attrs)),
        "transpose_conv" | "conv_3d" => return with_bias_last(lowerer, &given, attrs),
        "l2_normalization" => return Ok(values([unit_length(trace, given.tensor(0)?)?])),
        "gelu" | "hard_swish" | "prelu" | "relu_n1_to_1" | "relu_0_to_1" => {
            return Ok(values([activation(lowerer, &given, name)?]));
        }
        _ => equal(MOVES, name)
            .or(equal(COMPUTES, name))
            .ok_or_else(|| aloop_graph_format::error!("it is not supported"))?,
    };
    match name {
        "concatenation" | "gather" => arguments.push(Value::Tensor(trace.scalar(DType::I64, int(op.int("axis", 0)?)))),
        "embedding_lookup" => arguments.reverse(),
        "local_response_normalization" => _ = attrs.insert("depth_radius".into(), Attr::Int(op.int("radius", None)?)),
        "mirror_pad" => {
            let reflects = op.attrs.get("mode").is_some_and(|mode| mode.to_string().contains("REFLECT"));
            attrs.insert("mode".into(), Attr::text(if reflects { "REFLECT" } else { "SYMMETRIC" }));
        }
        "softmax" => {
            let (x, beta) = (super::Class::Floats.admit(given.tensor(0)?)?, op.float("beta", 1.0)?);
            arguments[0] = Value::Tensor(elementwise::apply(trace, &[x], |x| x[0] * beta)?);
        }
        _ => {}
    }
    let op = Op { attrs, ..Op::new(&format!("tf.{kind}"), op.operands.clone(), op.results.clone()) };
    lowerer.apply(Call { op: &op, arguments, module: call.module, path: call.path.clone() })
}

fn activation(lowerer: &mut Lowerer, call: &Call, name: &str) -> Result<Tensor> {
    let operands = if name == "prelu" {
        call.alike::<2>(super::Class::Floats)?.to_vec()
    } else {
        call.alike::<1>(super::Class::Floats)?.to_vec()
    };
    let is_approximate = call.op.flag("approximate", false)?;
    elementwise::apply(&mut lowerer.trace, &operands, |operands| match (name, operands[0]) {
        ("prelu", x) => x.below(0.0).select(x * operands[1], x),
        ("relu_n1_to_1", x) => x.at_least(-1.0).at_most(1.0),
        ("relu_0_to_1", x) => x.at_least(0.0).at_most(1.0),
        ("hard_swish", x) => x * (x + 3.0).at_least(0.0).at_most(6.0) / 6.0,
        (_, x) if is_approximate => {
            x * 0.5 * (math::tanh((x * x * x * 0.044715 + x) * (2.0 / std::f64::consts::PI).sqrt()) + 1.0)
        }
        (_, x) => x * 0.5 * math::erfc(x * -std::f64::consts::FRAC_1_SQRT_2),
    })
}

fn unit_length(trace: &mut Trace, x: Tensor) -> Result<Tensor> {
    let last = ranked(super::Class::Floats.admit(x)?, 1..)?.rank() - 1;
    let square = |row: &[Expr], at: &[Expr]| x.at(&[row, at].concat()) * x.at(&[row, at].concat());
    let sums = trace.reduce(Combiner::Sum, x.dtype(), &x.shape()[..last], &[x.dim(last)], square)?;
    trace.map(x.dtype(), &x.shape(), |at| (x.at(at) / sums.at(&at[..last]).sqrt().at_least(1e-6)).fit(x.dtype()))
}

/// A convolution of volumes, or a transposed one of images.
fn with_bias_last(lowerer: &mut Lowerer, call: &Call, mut attrs: Attrs) -> Result<Vec<Value>> {
    let (kind, operands) = if call.op.kind == "tfl.conv_3d" {
        for (list, depth) in [("strides", "stride_d"), ("dilations", "dilation_d_factor")] {
            if let Some(Attr::List(steps)) = attrs.get_mut(list) {
                steps.insert(steps.len().min(1), Attr::Int(call.op.int(depth, 1)?));
            }
        }
        ("Conv3D", call.tensors(0..2)?)
    } else {
        let filter = layout::transpose(&mut lowerer.trace, call.tensor(1)?, &[1, 2, 0, 3])?;
        ("Conv2DBackpropInput", vec![call.tensor(0)?, filter, call.tensor(2)?])
    };
    let sums = call.apply(lowerer, kind, attrs, &operands)?;
    let Some(&Value::Tensor(bias)) = call.arguments.get(operands.len()) else { return Ok(values([sums])) };
    Ok(values([call.apply(lowerer, "BiasAdd", Attrs::new(), &[sums, bias])?]))
}

/// A convolution, which has a `window`, or a dense layer. Their weights have the output channels first.
fn biased(lowerer: &mut Lowerer, call: &Call, window: Option<Attrs>) -> Result<Vec<Value>> {
    let (trace, x, weights) = (&mut lowerer.trace, call.tensor(0)?, call.tensor(1)?);
    let sums = if let Some(attrs) = window {
        let (weights, depth) = (ranked(weights, 4..=4)?, ranked(x, 4..=4)?.dim(3));
        let (kind, filter) = if call.op.kind == "tfl.conv_2d" {
            ("tf.Conv2D", layout::transpose(trace, weights, &[1, 2, 3, 0])?)
        } else {
            let shape = [weights.dim(1), weights.dim(2), depth, weights.dim(3) / depth];
            trace.same_shape(&[weights.count()], &[crate::scalar::product(&shape)])?;
            ("tf.DepthwiseConv2dNative", layout::reshape(trace, weights, &shape)?)
        };
        let op = Op { attrs, ..Op::new(kind, Vec::new(), Vec::new()) };
        super::windows::convolution(
            trace,
            &Call { op: &op, arguments: Vec::new(), module: call.module, path: String::new() },
            x,
            filter,
        )?
    } else {
        ensure!(call.op.text("weights_format", "DEFAULT")? == "DEFAULT", "shuffled weights are not supported");
        let (width, depth) = (ranked(weights, 2..=2)?.dim(0), weights.dim(1));
        let rows = [x.count() / depth, depth];
        trace.same_shape(&[x.count()], &[rows[0] * depth])?;
        let rows = layout::reshape(trace, x, &rows)?;
        let sums = products::product(trace, [rows, weights], [false, true])?;
        if call.op.flag("keep_num_dims", false)? {
            trace.same_shape(&x.shape()[ranked(x, 1..)?.rank() - 1..], &[depth])?;
            layout::reshape(trace, sums, &super::spliced(&x.shape(), x.rank() - 1, &[width]))?
        } else {
            sums
        }
    };
    let Some(&Value::Tensor(bias)) = call.arguments.get(2) else { return Ok(values([sums])) };
    ensure!(
        bias.ty() == sums.ty() && bias.ty() != Ty::Bool,
        "its bias is {}, and its sums are {}",
        bias.dtype(),
        sums.dtype()
    );
    Ok(values([elementwise::apply(trace, &[bias, sums], |x| x[0] + x[1])?]))
}
