"""The ops of random graphs. Each recipe adds a few nodes that use one value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from reference import tf, v1
from scope import (
    MAX_ELEMENTS,
    MAX_RANK,
    Dim,
    Scope,
    Value,
    bounded,
    converted,
    least,
    most,
    most_elements,
    size_of,
    sizes,
)

FLOATS = [tf.float32, tf.float64]
WIDE = [*FLOATS, tf.int32, tf.int64]
INTEGERS = [tf.int32, tf.int64, tf.int8, tf.uint8, tf.int16]
NUMBERS = [*FLOATS, *INTEGERS]
ALL = [*NUMBERS, tf.bool]
MOVABLE = [*WIDE, tf.bool]
Build = Callable[[Scope, Value], object]
raw = tf.raw_ops


@dataclass
class Recipe:
    build: Build
    fits: Callable[[Value], bool]


RECIPES: list[Recipe] = []


def recipe(
    dtypes: list[Any], ranks: range = range(MAX_RANK + 1), weight: int = 1, exact: bool = False, filled: bool = False
) -> Callable[[Build], Build]:
    """`exact` and `filled` ask for an operand that is exact, and one that is never empty."""

    def fits(x: Value) -> bool:
        is_filled = all(least(dim) > 0 for dim in x.dims)
        is_plain = x.dtype in dtypes and x.rank in ranks and most_elements(x.dims) <= MAX_ELEMENTS
        return is_plain and (x.is_exact or not exact) and (is_filled or not filled)

    def register(build: Build) -> Build:
        RECIPES.extend([Recipe(build, fits)] * weight)
        return build

    return register


SHAPED = range(1, MAX_RANK + 1)
GROWABLE = range(MAX_RANK)
MATRICES = range(2, MAX_RANK)


def replaced(dims: list[Dim], axis: int, *others: Dim | None) -> list[Dim | None]:
    return [*dims[:axis], *others, *dims[axis + 1 :]]


def room(dims: list[Dim]) -> int:
    return MAX_ELEMENTS // most_elements(dims)


def partner(s: Scope, x: Value, must_be_exact: bool = False) -> Value:
    """A value that broadcasts to `x`."""
    dims = x.dims if s.chance(0.6) else [1 if s.chance(0.3) else it for it in x.dims[s.random.randint(0, x.rank) :]]
    return s.like(dims, x.dtype, must_be_exact)


@recipe(FLOATS, weight=8)
def smooth(s: Scope, x: Value) -> None:
    m, nn = tf.math, tf.nn
    anywhere = [m.tanh, m.sigmoid, m.sin, m.cos, m.atan, m.asinh, m.erf, m.erfc, m.exp, m.expm1, m.sinh, m.cosh]
    anywhere += [nn.softplus, nn.softsign, nn.elu, nn.selu, nn.leaky_relu, nn.gelu, nn.silu, m.log_sigmoid]
    positive = [m.log, m.log1p, m.sqrt, m.rsqrt, m.reciprocal, m.lgamma, m.digamma, lambda it: m.acosh(it + 1)]
    positive += [lambda it: m.pow(it, 0.7), lambda it: m.xlogy(x.tensor, it), lambda it: m.atan2(x.tensor, it)]
    choices = [(anywhere, x.tensor), (anywhere[:2], x.tensor), (positive, tf.abs(x.tensor) + 0.5)]
    functions, operand = s.random.choice([*choices, ([m.asin, m.acos, m.atanh, m.tan], x.tensor / 9)])
    s.add(bounded(s.random.choice(functions)(operand)), x.dims, False)


@recipe(WIDE, weight=3)
def piecewise_linear(s: Scope, x: Value) -> None:
    function = s.random.choice([tf.abs, tf.negative, tf.nn.relu, tf.nn.relu6, tf.square, tf.zeros_like, tf.ones_like])
    s.add(bounded(function(x.tensor)), x.dims, x.is_exact)


@recipe(FLOATS, exact=True)
def rounding(s: Scope, x: Value) -> None:
    s.add(s.random.choice([tf.floor, tf.math.ceil, tf.round, tf.math.rint, tf.sign])(x.tensor), x.dims, True)


@recipe(NUMBERS, weight=12)
def arithmetic(s: Scope, x: Value) -> None:
    y = partner(s, x)
    function = s.random.choice([tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.maximum, tf.minimum])
    operands = (x.tensor, y.tensor) if s.chance() else (y.tensor, x.tensor)
    s.add(bounded(function(*operands)), x.dims, x.is_exact and y.is_exact)


@recipe(WIDE, range(1, 3))
def outer(s: Scope, x: Value) -> None:
    y = s.like([s.dim(room(x.dims))], x.dtype)
    s.add(bounded(x.tensor[..., None] - y.tensor), [*x.dims, *y.dims], x.is_exact and y.is_exact)


@recipe(WIDE, weight=2, exact=True)
def division(s: Scope, x: Value) -> None:
    y = partner(s, x, True).tensor
    divisor = tf.where((y > -1) & (y < 1), tf.constant(3, x.dtype), y)
    divisor = divisor if x.dtype.is_floating else tf.where(tf.equal(divisor, -1), tf.constant(-2, x.dtype), divisor)
    function = s.random.choice([raw.Div, raw.FloorDiv, raw.FloorMod, raw.TruncateMod])
    s.add(bounded(function(x=x.tensor, y=divisor)), x.dims, True)


@recipe(INTEGERS, weight=2)
def bitwise(s: Scope, x: Value) -> None:
    b, y = tf.bitwise, partner(s, x).tensor
    shifts = [lambda p, q: b.left_shift(p, q & 7), lambda p, q: b.right_shift(p, q & 7), lambda p, _: b.invert(p)]
    s.add(s.random.choice([b.bitwise_and, b.bitwise_or, b.bitwise_xor, *shifts])(x.tensor, y), x.dims, True)


@recipe(NUMBERS, weight=3, exact=True)
def comparison(s: Scope, x: Value) -> None:
    function = s.random.choice([tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal])
    s.add(function(x.tensor, partner(s, x, True).tensor), x.dims, True)


@recipe([tf.bool], weight=2)
def logic(s: Scope, x: Value) -> None:
    function = s.random.choice([tf.logical_and, tf.logical_or, tf.equal, lambda it, _: tf.logical_not(it)])
    s.add(function(x.tensor, partner(s, x).tensor), x.dims, True)


@recipe(ALL, weight=3)
def select(s: Scope, x: Value) -> None:
    if s.chance():
        y = partner(s, x)
        chosen = tf.where(s.like(x.dims[s.random.randint(0, x.rank) :], tf.bool).tensor, x.tensor, y.tensor)
    else:
        y = s.like(x.dims, x.dtype)
        chosen = v1.where(s.like(x.dims[: s.random.choice([0, 1, 9])], tf.bool).tensor, y.tensor, x.tensor)
    s.add(chosen, x.dims, x.is_exact and y.is_exact)


@recipe(ALL, weight=4)
def cast(s: Scope, x: Value) -> None:
    tensor = x.tensor
    if x.is_exact and x.dtype == tf.float32 and s.chance(0.3):
        tensor = tf.cast(tensor, s.random.choice([tf.float16, tf.bfloat16]))
        tensor = tf.cast(tensor * tensor - tensor, tf.float32) / 16
    s.add(converted(tensor, s.random.choice(ALL + WIDE if x.is_exact else FLOATS)), x.dims, x.is_exact)


@recipe(MOVABLE, SHAPED, weight=6)
def reduction(s: Scope, x: Value) -> None:
    axes, keeps = s.random.sample(range(x.rank), s.random.randint(1, x.rank)), s.chance()
    functions = [tf.reduce_sum] + [tf.reduce_max, tf.reduce_min, tf.reduce_mean] * all(least(x.dims[it]) for it in axes)
    functions += [lambda it, *rest: tf.reduce_prod(1 + it / 64 if x.dtype.is_floating else it | 1, *rest)]
    function = s.random.choice([tf.reduce_any, tf.reduce_all] if x.dtype == tf.bool else functions)
    dims = [1 if axis in axes else dim for axis, dim in enumerate(x.dims) if keeps or axis not in axes]
    total, is_ordered = function(x.tensor, axes, keeps), function in (tf.reduce_max, tf.reduce_min)
    if function is tf.reduce_sum and x.dtype.is_floating:
        total /= most_elements([x.dims[it] for it in axes]) ** 0.5
    s.add(bounded(total), dims, x.is_exact and is_ordered)


@recipe(WIDE, SHAPED, exact=True, filled=True)
def arg_reduction(s: Scope, x: Value) -> None:
    (axis, spelled), dtype = s.axis(x), s.random.choice([tf.int32, tf.int64])
    s.add(s.random.choice([tf.argmax, tf.argmin])(x.tensor, spelled, dtype), replaced(x.dims, axis), True)


@recipe(WIDE, SHAPED)
def scan(s: Scope, x: Value) -> None:
    operand = x.tensor / 8 if x.dtype.is_floating else x.tensor
    s.add(bounded(tf.cumsum(operand, s.axis(x)[1], s.chance(), s.chance())), x.dims, False)


@recipe(FLOATS, SHAPED, weight=2, filled=True)
def normalization(s: Scope, x: Value) -> None:
    def standardize(it: Any, axis: int) -> Any:
        mean, variance = tf.nn.moments(it, [axis], keepdims=True)
        return (it - mean) * tf.math.rsqrt(variance + 0.5)

    function = s.random.choice([tf.nn.softmax, tf.nn.log_softmax, standardize])
    s.add(bounded(function(x.tensor, s.axis(x)[1] if s.chance() else -1)), x.dims, False)


def scaled_sums(s: Scope, sums: Any, dims: list[Dim | None], terms: int) -> None:
    limit = 2 * max(most(dim) for value in s.values for dim in [1, *value.dims])
    s.add(bounded(sums / terms**0.5 if sums.dtype.is_floating else sums), dims, False, limit, 1)


@recipe(WIDE, MATRICES, weight=6)
def product(s: Scope, x: Value) -> None:
    flips, batch = [s.chance(0.25), s.chance(0.25)], x.dims[:-2]
    rows, depth = x.dims[-2:][::-1] if flips[0] else x.dims[-2:]
    own_batch = batch if s.chance() else [1 if s.chance() else it for it in batch[s.random.randint(0, len(batch)) :]]
    columns = s.dim(min(room([*batch, rows]), room([*own_batch, depth])))
    y = s.like([*own_batch, *([columns, depth] if flips[1] else [depth, columns])], x.dtype)
    sums = tf.matmul(x.tensor, y.tensor, *flips)
    if s.chance():
        sums = tf.nn.relu(sums + s.like([columns], x.dtype).tensor)
    scaled_sums(s, sums, [*batch, rows, columns], max(most(depth), 1))


@recipe(FLOATS, range(1, 4), weight=2)
def einsum(s: Scope, x: Value) -> None:
    dims = dict(zip("abc", x.dims, strict=False)) | {"d": s.dim(room(x.dims))}
    second = s.random.sample(list(dims), s.random.randint(1, len(dims)))
    letters = sorted({*"abc"[: x.rank], *second})
    kept = s.random.sample(letters, s.random.randint(0, len(letters)))
    y = s.like([dims[it] for it in second], x.dtype)
    sums = tf.einsum(f"{'abc'[: x.rank]},{''.join(second)}->{''.join(kept)}", x.tensor, y.tensor)
    scaled_sums(s, sums, [dims[it] for it in kept], most_elements([dims[it] for it in letters if it not in kept]))


@recipe([tf.float32], range(2, 5), weight=5, filled=True)
def window(s: Scope, x: Value) -> None:
    if not isinstance(channels := x.dims[-1], int):
        return
    image, dims = x.tensor[(None,) * (4 - x.rank)], [*[1] * (4 - x.rank), *x.dims]
    padding, stride = s.random.choice(["SAME", "VALID"]), s.random.choice([1, 1, 2, 3])
    size = [s.random.randint(1, 3 if padding == "SAME" else min(3, least(dim))) for dim in dims[1:3]]
    dilation = s.random.choice([1, 2]) if padding == "SAME" and stride == 1 else 1
    kind, width = s.random.randrange(8), s.size(room(x.dims[:-1]) // 4)
    if kind < 3:
        result = tf.nn.conv2d(
            image, s.like([*size, channels, width], x.dtype).tensor, stride, padding, "NHWC", dilation
        )
    elif kind == 3:
        weights = s.fresh([*size, channels, s.random.choice([1, 1, 2])], x.dtype)
        result = tf.nn.depthwise_conv2d(image, weights, [1, stride, stride, 1], padding, dilations=[dilation] * 2)
    elif kind == 4:
        shape = [size_of(dims[0]), size_of(dims[1]) * 2, size_of(dims[2]) * 2, width]
        result = tf.nn.conv2d_transpose(image, s.fresh([*size, width, channels], x.dtype), shape, 2, "SAME")
    elif kind == 5:
        scale, shift, mean, spread = (s.like([channels], x.dtype).tensor for _ in range(4))
        result = v1.nn.fused_batch_norm(image, scale, shift, mean, tf.abs(spread) + 1, is_training=False)[0]
    else:
        result = s.random.choice([tf.nn.max_pool2d, tf.nn.avg_pool2d])(image, size, stride, padding)
    scaled_sums(s, result, [dims[0], None, None, None], channels * size[0] * size[1] if kind < 5 else 1)


@recipe(ALL, range(2, MAX_RANK + 1), weight=3)
def transpose(s: Scope, x: Value) -> None:
    order = s.random.sample(range(x.rank), x.rank)
    s.add(tf.transpose(x.tensor, order), [x.dims[axis] for axis in order], x.is_exact)


@recipe(ALL, GROWABLE, weight=3)
def reshape(s: Scope, x: Value) -> None:
    axis = s.random.randint(0, x.rank)
    head, tail = x.dims[:axis], x.dims[axis:]
    if tail and isinstance(tail[0], int) and tail[0] % 2 == 0 and s.chance():
        dims = [*head, 2, tail[0] // 2, *tail[1:]]
        s.add(tf.reshape(x.tensor, sizes(dims)), dims, x.is_exact)
    elif tail and all(map(least, head)) and s.chance():
        merged = tf.reshape(x.tensor, [*map(size_of, head), -1])
        s.add(merged, [*head, None], x.is_exact, most_elements(tail), int(all(map(least, tail))))
    elif tail and tail[0] == 1:
        s.add(tf.squeeze(x.tensor, [axis]), [*head, *tail[1:]], x.is_exact)
    else:
        s.add(tf.expand_dims(x.tensor, axis), [*head, 1, *tail], x.is_exact)


@recipe(ALL, SHAPED, weight=4)
def strided_slice(s: Scope, x: Value) -> None:
    def bound(dim: Dim) -> Any:
        return s.random.choice([None, None, s.random.randint(-most(dim) - 1, most(dim) + 1), s.number(most(dim) + 1)])

    entries: list[Any] = []
    dims: list[Dim | None] = []
    for dim in x.dims:
        if least(dim) and s.chance(0.25):
            entries.append(s.number(dim) if s.chance() else s.random.randrange(-least(dim), least(dim)))
        elif s.chance():
            entries.append(slice(bound(dim), bound(dim), s.random.choice([1, 1, 2, -1, -3])))
            dims.append(None)
        else:
            entries.append(slice(None))
            dims.append(dim)
    s.add(x.tensor[tuple(entries)], dims, x.is_exact, max(map(most, x.dims)))


@recipe(MOVABLE, SHAPED, weight=3)
def concat(s: Scope, x: Value) -> None:
    (axis, spelled), extra = s.axis(x), s.dim(min(room(x.dims), 20))
    y = s.like([*x.dims[:axis], extra, *x.dims[axis + 1 :]] if s.chance() else x.dims, x.dtype)
    whole, limit = tf.concat(s.random.sample([x.tensor, y.tensor], 2), spelled), most(x.dims[axis]) + most(y.dims[axis])
    s.add(whole, replaced(x.dims, axis, None), x.is_exact and y.is_exact, limit, least(y.dims[axis]))


@recipe(MOVABLE, GROWABLE)
def stack(s: Scope, x: Value) -> None:
    axis, y = s.random.randint(0, x.rank), s.like(x.dims, x.dtype)
    s.add(tf.stack([x.tensor, y.tensor], axis), [*x.dims[:axis], 2, *x.dims[axis:]], x.is_exact and y.is_exact)


@recipe(MOVABLE, SHAPED, weight=2)
def split(s: Scope, x: Value) -> None:
    axis, spelled = s.axis(x)
    dim = x.dims[axis]
    if isinstance(dim, int) and 0 < dim <= 3:
        for part in tf.unstack(x.tensor, dim, spelled):
            s.add(part, replaced(x.dims, axis), x.is_exact)
        return
    is_even = isinstance(dim, int) and dim % 2 == 0
    for part in tf.split(x.tensor, 2 if is_even else [s.random.randint(0, least(dim)), -1], spelled):
        s.add(part, replaced(x.dims, axis, None), x.is_exact, most(dim))


@recipe(WIDE, SHAPED, weight=2)
def pad(s: Scope, x: Value) -> None:
    mode = s.random.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    widest = [2 if mode == "CONSTANT" else min(2, max(least(dim) - 1, 0)) for dim in x.dims]
    margins = [[s.random.randint(0, it) for _ in range(2)] if s.chance() else [0, 0] for it in widest]
    dims = [None if any(margin) else dim for dim, margin in zip(x.dims, margins, strict=True)]
    if mode == "CONSTANT" or all(map(least, x.dims)):
        padded = tf.pad(x.tensor, margins, mode, s.random.choice([0, 2]))
        s.add(padded, dims, x.is_exact, max(map(most, x.dims)) + 4, 1)


@recipe(MOVABLE, SHAPED, weight=2)
def rearrange(s: Scope, x: Value) -> None:
    (axis, spelled), kind = s.axis(x), s.random.randrange(4)
    if kind == 0:
        tiled = tf.tile(x.tensor, [1 + (it == axis) for it in range(x.rank)])
        s.add(tiled, replaced(x.dims, axis, None), x.is_exact, 2 * most(x.dims[axis]), least(x.dims[axis]))
    elif kind == 1:
        s.add(tf.roll(x.tensor, s.number(9) - 4, spelled), x.dims, x.is_exact)
    elif kind == 2 and x.rank > 1:
        s.add(tf.linalg.band_part(x.tensor, -1, s.random.choice([-1, 0])), x.dims, x.is_exact)
    else:
        s.add(tf.reverse(x.tensor, [spelled]), x.dims, x.is_exact)


@recipe(MOVABLE, range(1, MAX_RANK), weight=3, filled=True)
def gather(s: Scope, x: Value) -> None:
    axis, spelled = s.axis(x)
    own = [s.dim(min(room(x.dims) * most(x.dims[axis]), 20))][: s.random.randint(0, 1)]
    indices = (s.whole_numbers(own, x.dims[axis]) + s.number(9)) % size_of(x.dims[axis])
    if s.chance():
        indices = tf.cast(indices, tf.int64)
    result = tf.gather_nd(x.tensor, indices[..., None]) if axis == 0 and s.chance() else None
    result = tf.gather(x.tensor, indices, axis=spelled) if result is None else result
    s.add(result, replaced(x.dims, axis, *own), x.is_exact)


@recipe(WIDE, SHAPED, weight=3, filled=True)
def scatter(s: Scope, x: Value) -> None:
    depth, count = s.random.randint(1, min(x.rank, 2)), s.dim(5)
    indices = tf.stack([(s.whole_numbers([count], dim) + s.number(9)) % size_of(dim) for dim in x.dims[:depth]], 1)
    new = s.like([count, *x.dims[depth:]], x.dtype)
    ways = [tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_sub, tf.tensor_scatter_nd_max]
    s.add(bounded(s.random.choice(ways)(x.tensor, indices, new.tensor)), x.dims, x.is_exact and new.is_exact)


@recipe(WIDE, SHAPED)
def segments(s: Scope, x: Value) -> None:
    count = s.dim(5)
    sums = tf.math.unsorted_segment_sum(x.tensor, s.whole_numbers(x.dims[:1], count), size_of(count))
    scaled_sums(s, sums, [count, *x.dims[1:]], most_elements(x.dims[:1]))


@recipe(WIDE, SHAPED, weight=2, exact=True, filled=True)
def ranking(s: Scope, x: Value) -> None:
    # Adding zero makes the two zeros of floats one, whose order would otherwise not be defined.
    if s.chance():
        s.add(tf.sort(x.tensor + 0, s.axis(x)[0], s.random.choice(["ASCENDING", "DESCENDING"])), x.dims, True)
        return
    count = s.random.randint(1, min(least(x.dims[-1]), 6))
    for part in tf.math.top_k(x.tensor + 0, count):
        s.add(part, [*x.dims[:-1], count], True)


@recipe(MOVABLE, SHAPED, weight=2)
def data_dependent_shape(s: Scope, x: Value) -> None:
    mask, limit = s.like(x.dims[:1], tf.bool).tensor, most(x.dims[0])
    if x.rank == 1 and x.dtype.is_integer:
        distinct, places = tf.unique(x.tensor)
        s.add(distinct, [None], True, limit)
        s.add(places, x.dims, True)
    elif x.dtype == tf.bool:
        s.add(tf.where(x.tensor), [None, x.rank], True, most_elements(x.dims))
    else:
        s.add(tf.gather(x.tensor, tf.where(mask)[:, 0]), [None, *x.dims[1:]], x.is_exact, limit)


@recipe([tf.int32, tf.int64], range(3))
def one_hot(s: Scope, x: Value) -> None:
    depth, axis = s.dim(room(x.dims)), s.random.randint(0, x.rank)
    s.add(tf.one_hot(x.tensor, size_of(depth), axis=axis), [*x.dims[:axis], depth, *x.dims[axis:]], True)


@recipe(ALL)
def shape_of(s: Scope, x: Value) -> None:
    s.add(tf.shape(x.tensor, s.random.choice([tf.int32, tf.int64])), [x.rank], True)
    s.add(tf.range(tf.size(x.tensor) % 23), [None], True, 23)


@recipe([tf.float32], exact=True)
def quantize(s: Scope, x: Value) -> None:
    rounded = tf.quantization.fake_quant_with_min_max_args(x.tensor, -4, 3.96875, narrow_range=False)
    s.add(rounded, x.dims, False)
