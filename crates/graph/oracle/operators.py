"""Each op at its edges, as a function of arrays. `check_ops.py` runs each with static and with dynamic shapes."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from reference import tf, v1

raw, nn = tf.raw_ops, tf.nn
xla: Any = importlib.import_module("tensorflow.compiler.tf2xla.python.xla")
xla_data: Any = importlib.import_module("tensorflow.compiler.xla.xla_data_pb2")
draws = np.random.default_rng(0)


@dataclass
class Example:
    name: str
    function: Callable[..., Any]
    arrays: tuple[Any, ...]


EXAMPLES: list[Example] = []


def example(name: str, function: Callable[..., Any], *arrays: Any) -> None:
    EXAMPLES.append(Example(f"{name}_{len(EXAMPLES)}", function, arrays))


def apply(name: str, attrs: dict[str, Any], *operands: Any) -> Any:
    function = getattr(raw, name)
    names = [it for it in inspect.signature(function).parameters if it not in attrs]
    return function(**dict(zip(names, operands, strict=False)), **attrs)


def op(names: str, *operands: Any, keep: slice = slice(None), **attrs: Any) -> None:
    """Operands that are numpy's become inputs, and the others constants. `keep` chooses among the results."""
    for name in names.split():

        def function(*inputs: Any, name: str = name) -> Any:
            rest = iter(inputs)
            given = [next(rest) if isinstance(it, np.ndarray) else it for it in operands]
            return tf.nest.flatten(apply(name, attrs, *given))[keep]

        example(name, function, *(it for it in operands if isinstance(it, np.ndarray)))


def f(*shape: int, dtype: Any = np.float32) -> Any:
    return np.asarray(draws.uniform(-2, 2, shape), dtype)


def n(limit: int, *shape: int, dtype: Any = np.int32) -> Any:
    return np.asarray(draws.integers(0, limit, shape), dtype)


def i(numbers: Any, dtype: Any = np.int32) -> Any:
    return np.array(numbers, dtype)


def elementwise() -> None:
    edges = [
        0,
        -0.0,
        0.5,
        -0.5,
        1,
        -1,
        1.5,
        2.5,
        -2.5,
        3,
        0.01,
        -0.999,
        7.25,
        -20,
        60,
        -100,
        1e4,
        np.inf,
        -np.inf,
        np.nan,
    ]
    for dtype in (np.float32, np.float64):
        x = i(edges, dtype)
        op("Abs Neg Sqrt Rsqrt Floor Ceil Round Rint Sign Exp Expm1 Log Log1p Sigmoid Tanh Sin Cos Tan Erfc", x)
        # TensorFlow gives NaN for the error function of an infinite float64.
        op("Erf", x[~np.isinf(x)])
        op("Lgamma Digamma IsFinite IsInf IsNan Square Reciprocal Inv Atan Asin Acos Sinh Cosh Asinh Acosh Atanh", x)
        op("Elu Selu Softplus Softsign LeakyRelu Relu Relu6 Erfinv Ndtri ZerosLike OnesLike Snapshot DeepCopy", x)
        op("Add AddV2 Sub Mul Div RealDiv Maximum Minimum Atan2 Pow SquaredDifference NextAfter", x[:, None], x)
        op("Equal NotEqual Less LessEqual Greater GreaterEqual DivNoNan MulNoNan Xdivy Xlogy Xlog1py", x[:, None], x)
        op("FloorDiv FloorMod Mod TruncateMod TruncateDiv", x[:, None], x)
    op("SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad ApproximateEqual", f(21), f(21))
    op("ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad", f(21), f(21) * 4)
    for kind in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64):
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        x = i([low, low + 1, high, high - 1, *(it for it in (-7, -3, -2, 0, 1, 2, 5, 9, 33, 100) if it >= low)], kind)
        op("AddV2 Sub Mul Maximum Less BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", x[:, None], x)
        op("FloorDiv FloorMod TruncateDiv", x[:, None], x[x != 0])
        op("Invert PopulationCount", x)
        example(
            "Cast", lambda x: [tf.cast(x, it) for it in ["bool", "int8", "uint16", "int64", "float16", "float32"]], x
        )
    op("Abs Neg Sign Square", n(9, 20) - 4)
    op("Pow", n(9, 20) - 4, n(9, 20))
    op("LogicalAnd LogicalOr Equal", n(2, 3, 1, dtype=bool), n(2, 20, dtype=bool))
    op("LogicalNot ToBool", n(2, 20, dtype=bool))
    op("Add Mul RealDiv Maximum", f(40, dtype=np.float16), f(40, dtype=np.float16))
    op("ClipByValue", f(3, 9), -(f() ** 2), f() ** 2)
    op("BiasAdd", f(2, 5, 3, 4), f(5), data_format="NCHW")
    op("BiasAddV1", f(3, 4), f(4))
    op("BiasAddGrad", f(2, 5, 3))
    op("Select", n(2, 3, dtype=bool), f(3, 7), f(3, 7))
    op("SelectV2", n(2, 3, 1, dtype=bool), f(7), f())
    op("Cross", f(5, 3), f(5, 3))
    op("CheckNumerics CheckNumericsV2", f(9), message="finite")
    example("Bitcast", lambda x: [tf.bitcast(x, it) for it in (tf.int32, tf.uint8, tf.int16)], f(3, 2))
    example("Bitcast", lambda x: tf.bitcast(tf.reshape(x, [-1, 2]), tf.int64), f(3, 2))
    example("AddN", lambda *terms: tf.add_n(terms), f(2, 9), f(2, 9), f(2, 9))


def shapes() -> None:
    x = f(2, 3, 4)
    op("Shape Size Rank StopGradient PreventGradient GuaranteeConst", x)
    op("EnsureShape PlaceholderWithDefault", x, shape=[None, 3, None])
    op("Range", i(9), i(-4), i(-3))
    op("Range", i(0.5, np.float32), 7.0, 0.25)
    op("LinSpace", f(), f(), i(9))
    op("OneHot", n(6, 2, 3) - 1, 4, f(), f(), axis=1)
    op("Fill", [2, 9], f())
    op("Empty", [2, 3], dtype=tf.int32, init=True)
    example("BroadcastArgs", lambda x, y: raw.BroadcastArgs(s0=tf.shape(x), s1=tf.shape(y)), f(2, 1, 3), f(4, 1))
    example("BroadcastGradientArgs", lambda x, y: tf.gradients(tf.sin(x * y), [x, y]), f(2, 1, 3), f(4, 1))
    example("ConcatOffset", lambda x, y: tf.gradients(tf.sin(tf.concat([x, y], 1)), [x, y]), f(2, 1), f(2, 4))
    op("Reshape", x, [4, -1])
    op("Reshape", f(0, 3), [0, -1])
    op("Squeeze", f(1, 3, 1))
    op("Transpose ConjugateTranspose", x, [2, 0, 1])
    op("BroadcastTo", f(3, 1), [2, 3, 20])
    op("Tile", x, [2, 0, 1])
    op("Tile", x, [2, 1, 3])
    op("SplitV", x, [1, -1, 0], -1, num_split=3)
    op("Pad", x, [[0, 1], [2, 0], [1, 3]])
    op("PadV2", x, [[0, 1], [2, 0], [1, 3]], f())
    op("MirrorPad", x, [[0, 1], [2, 0], [1, 3]], mode="REFLECT")
    op("MirrorPad", x, [[2, 1], [3, 0], [1, 4]], mode="SYMMETRIC")
    op("Reverse", x, [True, False, True])
    op("ReverseSequence", x, i([4, 0, 2]), seq_dim=2, batch_dim=1)
    op("Roll", x, i([-5, 1, 2]), [2, 0, -1])
    op("SpaceToBatchND", f(2, 5, 4, 3), [2, 3], [[1, 0], [0, 2]])
    op("BatchToSpaceND", f(12, 3, 2, 3), [2, 3], [[1, 0], [0, 2]])
    op("SpaceToBatch BatchToSpace", f(4, 3, 2, 3), [[1, 0], [0, 2]], block_size=2)
    op("SpaceToDepth DepthToSpace", f(2, 4, 6, 8), block_size=2)
    op("MatrixBandPart", f(2, 5, 19), i(1), i(-1))
    op("Diag MatrixDiag MatrixDiagPart", f(2, 3))
    op("DiagPart", f(2, 3, 2, 3))
    op("MatrixDiagV2 MatrixDiagV3", f(2, 3), -1, -1, -1, 0.5)
    op("MatrixDiagPartV2 MatrixDiagPartV3", x, 2, 0.0)
    op("MatrixSetDiag", x, f(2, 3))
    op("MatrixSetDiagV2 MatrixSetDiagV3", x, f(2, 2), -1)
    op("Slice", x, i([1, 0, 1]), [-1, 2, 0])
    example("Concat", lambda x, y: raw.Concat(concat_dim=-1, values=[x, y, x]), x, f(2, 3, 0))
    example("StridedSlice", lambda x: [x[..., None, ::-2], x[-1, 5:], x[:, -9:9, 3:0:-1], x[None, 1, ..., 0]], x)
    example("StridedSliceGrad", lambda x: tf.gradients(x[1, ::-2, 1:] ** 2, x), x)
    op("TensorStridedSliceUpdate", x, [0, 2], [2, -9], [1, -2], f(2, 2, 4))
    op("InplaceUpdate InplaceAdd InplaceSub", f(5, 4), i([3, 0]), f(2, 4))
    example("XlaDynamicUpdateSlice", xla.dynamic_update_slice, f(5, 4), f(2, 3), i([2, 9]))
    op("UnravelIndex", n(24, 7), [2, 3, 4])


def indexing() -> None:
    x, ids = f(6, 5), i([0, 0, 2, 2, 2, 5])
    op("Gather", x, n(6, 2, 3))
    op("GatherV2", f(2, 3, 5, 4), n(5, 2, 7), 2, batch_dims=1)
    op("GatherV2", x, n(5, 0), -1)
    op("GatherNd", f(3, 4, 5), n(3, 2, 6, 2))
    op("ScatterNd", n(3, 9, 2), f(9, 5), [3, 4, 5])
    op("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax", x, n(5, 9, 2), f(9))
    op("ScatterNdNonAliasingAdd", x, n(6, 9, 1), f(9, 5))
    op("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", x, ids)
    op("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", x, n(5, 6) - 1, 7)
    op("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", x, n(6, 6), ids)
    op("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments", x, n(6, 6), ids, 8)
    op("SparseSegmentSqrtNWithNumSegments", x, n(6, 6), ids, 8)
    op("SparseToDense", i([[0, 1], [2, 0]]), [3, 4], f(2), f())
    op("SparseToDense", i([1, 4]), [6], f(), f())
    op("SparseTensorDenseMatMul", i([[0, 1], [2, 0], [2, 5]], np.int64), f(3), [4, 6], x)
    op("Bincount DenseBincount", n(9, 30), 7, f(30))
    op("Bincount", n(9, 30), 7, f(0))
    op("HistogramFixedWidth", f(50), [-1.0, 1.5], 6)
    op("InvertPermutation", i([2, 0, 3, 1]))
    op("Where", n(2, 3, 4, 2))
    op("DynamicPartition", x, n(3, 6), num_partitions=4)
    for stitch in (raw.DynamicStitch, raw.ParallelDynamicStitch):
        example(
            "DynamicStitch", partial(lambda how, x: how(indices=[[3, 0], 2, 1], data=[x[:2], x[4], x[5]]), stitch), x
        )
    for empty in (f(3, 0), n(5, 3, 0)):
        op("Sum Prod Max Min", empty, 1)
    op("Sum Prod Max Min Mean EuclideanNorm", f(3, 4, 19), [0, -1], keep_dims=True)
    op("Sum Max Mean", f(3, 4, 5), i([2, 0]))
    op("Max Min", i([[1, np.nan, 2] * 9, [np.inf, -np.inf, 0] * 9], np.float32), 1)
    op("Mean", n(99, 3, 7) - 50, 1)
    op("Any All", n(2, 9, 2, dtype=bool), 1)
    op("ArgMax ArgMin", n(3, 4, 37).astype(np.float32), 1)
    op("Cumsum Cumprod CumulativeLogsumexp", f(3, 6, 18), 1, exclusive=True, reverse=True)
    op("Softmax LogSoftmax L2Loss", f(3, 37) * 40)
    op("SoftmaxCrossEntropyWithLogits", x, f(6, 5))
    op("SparseSoftmaxCrossEntropyWithLogits", x, n(5, 6))
    op("TopKV2", n(5, 3, 40), i(7))
    op("TopKV2 NthElement", f(2, 9, dtype=np.float64), 4)
    op("NthElement", f(2, 9), 1, reverse=True)
    op("InTopKV2", x, n(6, 6), i(2))
    op("InTopK", x, n(5, 6), k=2)
    op("LowerBound UpperBound", np.sort(n(9, 2, 13)), n(11, 2, 20) - 1)
    op("Bucketize", f(30), boundaries=[-1.0, 0.0, 0.5])
    op("Unique UniqueWithCounts", n(9, 30))
    op("UniqueV2 UniqueWithCountsV2", n(9, 30), [0])
    op("ListDiff", n(9, 30), n(9, 4))


def products() -> None:
    op("MatMul", f(7, 3), f(20, 7), transpose_a=True, transpose_b=True)
    op("MatMul", f(3, 0), f(0, 20))
    op("BatchMatMul", f(2, 3, 4), f(2, 5, 4), adj_y=True)
    op("BatchMatMulV2", f(2, 1, 3, 4), f(5, 4, 17))
    op("BatchMatMulV3", n(9, 2, 3, 4, dtype=np.int8), n(9, 4, 5, dtype=np.int8), Tout=tf.int32)
    example("Einsum", lambda *it: raw.Einsum(inputs=it, equation="...ij,...jk->...ik"), f(2, 1, 3, 4), f(5, 4, 6))
    example("Einsum", lambda *it: raw.Einsum(inputs=it, equation="ii->i"), f(4, 4))
    example("Einsum", lambda *it: raw.Einsum(inputs=it, equation="i,j->ji"), f(3), f(20))
    square = f(2, 5, 5) + 4 * np.eye(5, dtype=np.float32)[::-1]
    op("MatrixInverse MatrixDeterminant LogMatrixDeterminant", square)
    op("MatrixSolve", square, f(2, 5, 3), adjoint=True)
    op("Cholesky", square @ square.transpose(0, 2, 1))
    for lower, adjoint in [(True, False), (False, False), (True, True)]:
        op("MatrixTriangularSolve", square[:, ::-1].copy(), f(5, 3), lower=lower, adjoint=adjoint)


def with_gradients(function: Callable[..., Any], *inputs: Any) -> Any:
    result = function(*inputs)
    return [result, *tf.gradients(tf.sin(result), inputs)]


def images() -> None:
    x, volume = f(2, 7, 6, 4), f(1, 4, 5, 6, 2)
    for padding, stride in [("SAME", 1), ("SAME", 2), ("VALID", 2)]:
        steps = [1, stride, stride, 1]
        for name, function, arrays in [
            ("Conv2D", partial(nn.conv2d, strides=stride, padding=padding), [x, f(3, 2, 4, 19)]),
            ("Conv3D", partial(nn.conv3d, strides=[1, 1, *steps[1:]], padding=padding), [volume, f(2, 3, 2, 2, 3)]),
            ("Depthwise", partial(nn.depthwise_conv2d, strides=steps, padding=padding), [x, f(3, 3, 4, 2)]),
            ("MaxPool", partial(nn.max_pool2d, ksize=3, strides=stride, padding=padding), [x.round()]),
            ("AvgPool", partial(nn.avg_pool2d, ksize=3, strides=stride, padding=padding), [x]),
            ("MaxPool3D", partial(nn.max_pool3d, ksize=2, strides=stride, padding=padding), [volume]),
            ("AvgPool3D", partial(nn.avg_pool3d, ksize=2, strides=stride, padding=padding), [volume]),
        ]:
            example(name, partial(with_gradients, function), *arrays)
        op("MaxPoolV2 MaxPoolWithArgmax", x, [1, 2, 3, 1], steps, padding)
        op("ExtractImagePatches", x, [1, 2, 3, 1], steps, [1, 2, 1, 1], padding)
        op("ExtractVolumePatches", volume, [1, 2, 3, 1, 1], [1, 1, *steps[1:]], padding)
        op("Dilation2D", x, f(2, 3, 4), steps, [1, 2, 1, 1], padding)
    op("Conv2D", x, f(2, 2, 2, 6), [1] * 4, "EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 3, 0, 0])
    op("Conv2D", x, f(2, 2, 4, 6), [1] * 4, "SAME", dilations=[1, 2, 3, 1])
    for padding in ("SAME", "VALID"):
        # These sizes take Winograd's transform.
        op("Conv2D", f(2, 19, 22, 17), (f(3, 3, 17, 20) / 8).tolist(), [1] * 4, padding)
    statistics = (f(4), f(4), f(4), f(4) ** 2)
    op("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", x, *statistics, is_training=False, keep=slice(1))
    op("FusedBatchNormV3", x, *statistics, exponential_avg_factor=0.1, keep=slice(3))
    example("Norm", partial(with_gradients, lambda *it: v1.nn.fused_batch_norm(*it)[0]), x, f(4), f(4))
    op("LRN", x, depth_radius=1, alpha=0.3, beta=0.75)
    for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        op("ResizeBilinear ResizeNearestNeighbor", x, [11, 4], keep=slice(1), **attrs)
    cell = (f(3, 4), f(3, 4), f(9, 16), f(4), f(4), f(4), f(16))
    op("LSTMBlockCell", f(3, 5), *cell, use_peephole=True, cell_clip=1.0)
    op("GRUBlockCell", f(3, 5), f(3, 4), f(9, 8), f(9, 4), f(8), f(4))


def quantized() -> None:
    x, ones = f(6, 4), [1] * 4
    op("FakeQuantWithMinMaxArgs", x, -1.3, 0.9, 5, True)
    op("FakeQuantWithMinMaxVars", x, 0.2, 1.5)
    op("FakeQuantWithMinMaxVarsPerChannel", x, -(f(4) ** 2), f(4) ** 2)
    op("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", x, 0.0, 0.0, num_bits=5)
    op("QuantizeAndDequantizeV3", x, -1.0, 1.5, 4)

    def codes(x: Any, mode: str = "MIN_FIRST", dtype: Any = tf.quint8) -> Any:
        return tf.quantization.quantize(x, -2.0, 2.5, dtype, mode)

    def real(parts: Any, mode: str = "MIN_FIRST") -> Any:
        return tf.quantization.dequantize(*parts, mode)

    def narrowed(sums: Any) -> Any:
        low, high = apply("RequantizationRange", {}, *sums)
        shrunk = apply("QuantizeDownAndShrinkRange", {"out_type": tf.quint8}, *sums)
        return [real(apply("Requantize", {"out_type": tf.quint8}, *sums, low, high)), real(shrunk)]

    def pair(name: str, attrs: dict[str, Any], x: Any, y: Any) -> Any:
        first, second = codes(x), codes(y)
        return narrowed(apply(name, attrs, first[0], second[0], *first[1:], *second[1:]))

    for mode in ("MIN_FIRST", "MIN_COMBINED", "SCALED"):
        for dtype in (tf.quint8, tf.qint8):
            example("QuantizeV2", partial(lambda mode, dtype, x: real(codes(x, mode, dtype), mode), mode, dtype), x)
    example("QuantizedMatMul", partial(pair, "QuantizedMatMul", {}), x, f(4, 19))
    window = {"strides": ones, "padding": "SAME"}
    example("QuantizedConv2D", partial(pair, "QuantizedConv2D", window), f(1, 5, 5, 2), f(3, 3, 2, 4))

    def added(x: Any, y: Any) -> Any:
        sums, _, high = apply("QuantizedAdd", {}, codes(x)[0], codes(y)[0], -2.0, 2.5, -2.0, 2.5)
        # TensorFlow rounds the offset of this wide range as a float32, so its own sum is off by 0.001.
        return tf.cast(tf.bitcast(sums, tf.int32), tf.float32) * (high / 2**31) / 20

    example("QuantizedAdd", added, x, f(4))
    for name, attrs in [("QuantizedMul", {}), ("QuantizedBiasAdd", {"out_type": tf.qint32})]:
        example(name, partial(pair, name, attrs), x, f(4))

    def single(name: str, **attrs: Any) -> None:
        example(name, lambda x: real(apply(name, attrs, *codes(x))), f(1, 5, 5, 2))

    single("QuantizedRelu")
    single("QuantizedRelu6")
    single("QuantizedMaxPool", ksize=[1, 2, 2, 1], **window)
    single("QuantizedAvgPool", ksize=[1, 2, 2, 1], **window)
    single("QuantizedReshape", shape=[-1])

    def limits(bits: int, *prefixes: str) -> dict[str, int]:
        ends = {"min": -(2 ** (bits - 1)), "max": 2 ** (bits - 1) - 1}
        return {f"{prefix}quantization_{end}_val": value for prefix in prefixes for end, value in ends.items()}

    def uniform(x: Any, bits: int = 8) -> Any:
        return apply("UniformQuantize", {"Tout": tf.qint8 if bits == 8 else tf.qint32, **limits(bits, "")}, x, 0.02, 3)

    def restored(x: Any, bits: int = 32) -> Any:
        return apply("UniformDequantize", {"Tout": tf.float32, **limits(bits, "")}, x, 0.03, -2)

    def product(name: str, attrs: dict[str, Any], x: Any, y: Any) -> Any:
        hybrid = apply(name + "Hybrid", {"Tout": tf.float32, **limits(8, "rhs_"), **attrs}, x, uniform(y), 0.02, 3)
        attrs = {"Tout": tf.qint32, **limits(8, "lhs_", "rhs_"), **limits(32, "output_"), **attrs}
        return [restored(apply(name, attrs, uniform(x), uniform(y), 0.02, 3, 0.02, 3, 0.03, -2)), hybrid]

    example("Dot", partial(product, "UniformQuantizedDot", {}), x, f(4, 9))
    example(
        "Convolution",
        partial(product, "UniformQuantizedConvolution", {"padding": "SAME"}),
        f(2, 2, 5, 6),
        f(3, 2, 3, 3),
    )
    attrs = {"Tout": tf.qint8, **limits(8, "input_", "output_")}
    example("Requantize", lambda x: restored(apply("UniformRequantize", attrs, uniform(x), 0.02, 3, 0.03, -2), 8), x)
    wide, scales = partial(uniform, bits=32), (0.02, 3, 0.05, 3, 0.03, -2)
    add = partial(apply, "UniformQuantizedAdd", limits(32, "lhs_", "rhs_", "output_"))
    example("Add", lambda x, y: restored(add(wide(x), wide(y), *scales)), x, f(4))
    clip = partial(apply, "UniformQuantizedClipByValue", limits(32, ""))
    example("Clip", lambda x: restored(clip(wide(x), wide(-1.0), wide(0.5), 0.02, 3)), x)
    dot = xla_data.DotDimensionNumbers(lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[2])
    dot.lhs_batch_dimensions.append(0)
    dot.rhs_batch_dimensions.append(1)
    small = partial(n, 99, dtype=np.int8)
    example(
        "XlaDotV2",
        lambda x, y: xla.dot_general(x, y, dot, preferred_element_type=np.int32, use_v2=True),
        small(2, 5, 3),
        small(4, 2, 5),
    )
    axes = xla_data.ConvolutionDimensionNumbers(input_feature_dimension=3, output_feature_dimension=3)
    axes.kernel_input_feature_dimension, axes.kernel_output_feature_dimension = 2, 3
    axes.input_spatial_dimensions[:] = axes.output_spatial_dimensions[:] = [1, 2]
    axes.kernel_spatial_dimensions[:] = [0, 1]
    geometry = ([2, 1], [[1, 0], [2, 1]], [1, 1], [1, 2], axes, 2, None, np.int32, None, True)
    example("XlaConvV2", lambda x, y: xla.conv(x, y, *geometry), small(2, 6, 5, 4), small(3, 2, 2, 6))


def in_order(*steps: Callable[[], Any]) -> list[Any]:
    """The tensors that the steps give, each of which waits for the one before."""
    done: list[Any] = []
    for step in steps:
        with tf.control_dependencies(done[-1:]):
            done.append(step())
    return [it for it in done if tf.is_tensor(it)]


def state() -> None:
    def resource(name: str, *operands: Any, **attrs: Any) -> None:
        def function(x: Any) -> Any:
            handle = raw.VarHandleOp(dtype=x.dtype, shape=None, shared_name="v")
            assign, read = (
                partial(raw.AssignVariableOp, resource=handle, value=x),
                partial(raw.ReadVariableOp, resource=handle, dtype=x.dtype),
            )
            return in_order(assign, partial(apply, name, attrs, handle, *operands), read)

        example(name, function, f(5, 3))

    def reference(name: str, *operands: Any) -> None:
        def function(x: Any) -> Any:
            variable = raw.VariableV2(shape=[5, 3], dtype=x.dtype)
            return in_order(lambda: raw.Assign(ref=variable, value=x).op, lambda: apply(name, {}, variable, *operands))

        example(name, function, f(5, 3))

    changes: list[Any] = [
        (f"Scatter{how}", [3, 0, 3], f(3, 3)) for how in ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"]
    ]
    changes += [(f"ScatterNd{how}", [[3], [0], [3]], f(3, 3)) for how in ["Update", "Add", "Sub", "Min", "Max"]]
    for name, *operands in [
        *changes,
        ("StridedSliceAssign", [1], [5], [2], f(2, 3)),
        ("ApplyGradientDescent", 0.1, f(5, 3)),
    ]:
        resource("Resource" + name, *operands)
        reference(name, *operands)
    reference("IsVariableInitialized")
    resource("ResourceGather", [4, 1], dtype=tf.float32)
    resource("ResourceGatherNd", [[4, 1]], dtype=tf.float32)
    resource("VariableShape")
    resource("VarIsInitializedOp")

    def counting(x: Any) -> Any:
        handle = raw.VarHandleOp(dtype=tf.float32, shape=[], shared_name="count")
        read = partial(raw.ReadVariableOp, resource=handle, dtype=tf.float32)

        def test(total: Any) -> Any:
            return in_order(lambda: raw.AssignAddVariableOp(resource=handle, value=total), read)[0] < 20

        start = partial(raw.AssignVariableOp, resource=handle, value=0.0)
        return in_order(start, lambda: tf.while_loop(test, lambda total: [total * 2], [tf.abs(x)])[0], read)

    example("ConditionWithEffect", counting, f())

    def lists(x: Any, lengths: Any) -> Any:
        parts = raw.TensorListSplit(tensor=x, element_shape=[-1, 3], lengths=lengths)
        rows = raw.TensorListScatterV2(tensor=x, indices=[4, 0, 1, 6, 2], element_shape=[3], num_elements=8)
        rows = raw.TensorListScatterIntoExistingList(input_handle=rows, tensor=x[:2], indices=[3, 0])
        rows = raw.TensorListResize(input_handle=rows, size=10)
        return [
            raw.TensorListGetItem(input_handle=parts, index=2, element_shape=-1, element_dtype=x.dtype),
            *raw.TensorListConcat(input_handle=parts, element_dtype=x.dtype),
            raw.TensorListStack(input_handle=rows, element_shape=[3], element_dtype=x.dtype),
            raw.TensorListElementShape(input_handle=rows, shape_type=tf.int32),
        ]

    example("TensorList", lists, f(5, 3), i([1, 0, 4], np.int64))

    def arrays(x: Any, lengths: Any) -> Any:
        handle, flow = raw.TensorArrayV3(size=3, dtype=x.dtype, clear_after_read=False)
        flow = raw.TensorArraySplitV3(handle=handle, value=x, lengths=lengths, flow_in=flow)
        item = raw.TensorArrayReadV3(handle=handle, index=2, flow_in=flow, dtype=x.dtype)
        return [item, *raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=x.dtype)]

    example("TensorArray", arrays, f(5, 3), i([1, 0, 4], np.int64))

    def optional(x: Any) -> Any:
        some = raw.OptionalFromValue(components=[x])
        held = raw.OptionalGetValue(optional=some, output_types=[x.dtype], output_shapes=[None])
        return [held, raw.OptionalHasValue(optional=some), raw.OptionalHasValue(optional=raw.OptionalNone())]

    example("Optional", optional, f(3))
    example("DeviceIndex", lambda x: x + raw.DeviceIndex(device_names=["GPU", "CPU"]), i(1))
    for dtype in (tf.float32, tf.float64):
        example("StatelessUniform", partial(tf.random.stateless_uniform, [3, 7], dtype=dtype), i([7, 11]))
        example("StatelessNormal", partial(tf.random.stateless_normal, [3, 7], dtype=dtype), i([7, -11], np.int64))
        op("StatelessRandomUniform StatelessRandomNormal", [9], i([1, 2]), dtype=dtype)
    example("StatelessInt", partial(tf.random.stateless_uniform, [21], minval=-3, maxval=99, dtype=tf.int32), i([7, 1]))
    op("StatelessRandomUniformInt", [9], i([1, 2]), i(-5, np.int64), i(1 << 40, np.int64))
    op("StatelessMultinomial", f(3, 9), 5, i([1, 2]))


for family in (elementwise, shapes, indexing, products, images, quantized, state):
    family()
