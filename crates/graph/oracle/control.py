"""The loops, conditions, calls and variables of random graphs, and the graphs themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from case import Arrays
from operations import ALL, FLOATS, MOVABLE, RECIPES
from reference import tf, v1
from scope import (
    MAX_ELEMENTS,
    MAX_RANK,
    SIZES,
    Dim,
    Dynamic,
    Scope,
    Tensor,
    Value,
    bounded,
    least,
    most,
    most_elements,
    random_array,
    size_of,
    static,
)

MAX_DEPTH = 3
MAX_TRIPS = 3


@dataclass
class Graph:
    graph_def: bytes
    fetches: list[str]
    input_sets: list[Arrays]


def generate(seed: int) -> Graph:
    """Odd seeds make frames of Switch and Merge nodes, and even ones make While, If and Case."""
    random = Random(seed)
    (v1.disable_control_flow_v2 if seed % 2 else v1.enable_control_flow_v2)()
    with tf.Graph().as_default() as graph:
        s = Scope(random)
        input_sets = add_inputs(s)
        inputs = list(s.values)
        fill(s, random.randint(0, 4))
        random.choice([loop, loop, condition])(s)
        fill(s, random.randint(0, 5))
        outputs = s.unused() or s.values[-1:]
        fetches = [tf.identity(value.tensor, name=f"output{index}").name for index, value in enumerate(outputs)]
        # Every input is then needed, as the sets of inputs assume.
        fetches.append(tf.stack([tf.raw_ops.Size(input=it.tensor) for it in inputs], name="sizes").name)
    return Graph(graph.as_graph_def().SerializeToString(), fetches, input_sets)


def add_inputs(s: Scope) -> list[Arrays]:
    input_sets: list[Arrays] = [{}, {}]
    lengths: dict[Dynamic, list[int]] = {}
    for index in range(s.random.randint(1, 3)):
        dims: list[Dim] = []
        for _ in range(s.random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])):
            room = MAX_ELEMENTS // 4 // most_elements(dims)
            dims.append(s.dim(room))
            if s.chance(0.3):
                drawn = [s.random.choice([size for size in SIZES if size <= room]) for _ in input_sets]
                dims[-1] = dynamic = Dynamic(None, 1, max(drawn))
                lengths[dynamic] = drawn
        dtype = s.random.choice([tf.float32] * 8 + MOVABLE + ALL)
        tensor = v1.placeholder(dtype, static(dims), name=f"input{index}")
        for axis, dim in enumerate(dims):
            if isinstance(dim, Dynamic) and dim.size is None:
                dim.size = tf.shape(tensor)[axis]
        s.values.append(Value(tensor, dims, True, True))
        for number, inputs in enumerate(input_sets):
            shape = [lengths[dim][number] if isinstance(dim, Dynamic) else dim for dim in dims]
            inputs[f"input{index}"] = random_array(s.random, shape, dtype)
    return input_sets


def fill(s: Scope, count: int) -> None:
    """Adds that many ops, any of which may have regions."""
    for _ in range(count):
        if s.depth < MAX_DEPTH and s.chance(0.2):
            s.random.choice([loop, loop, loop, condition, condition, condition, mapping, call, variable, gradient])(s)
            continue
        for recipe in s.random.sample(RECIPES, 8):
            if value := s.pick(recipe.fits):
                recipe.build(s, value)
                break


def some_values(s: Scope, most_count: int) -> list[Value]:
    """Values to start from, each of which also stands for the form of those that will replace it."""
    picked = [s.pick(lambda it: most_elements(it.dims) <= MAX_ELEMENTS) for _ in range(s.random.randint(1, most_count))]
    return [
        Value(it.tensor, it.dims, it.is_exact and (not it.dtype.is_floating or s.chance(0.3))) for it in picked if it
    ]


def adopt(s: Scope, tensors: Any, forms: list[Value]) -> None:
    for tensor, form in zip(tf.nest.flatten(tensors), forms, strict=True):
        s.add(tensor, form.dims, form.is_exact)


def region(outer: Scope, forms: list[Value], *arguments: Tensor) -> list[Tensor]:
    s = outer.inner()
    adopt(s, [tf.identity(it) for it in arguments], forms[: len(arguments)])
    fill(s, s.random.randint(0, 4))
    return [s.result(form) for form in forms]


def condition(s: Scope) -> None:
    forms, count = some_values(s, 3), s.random.choice([2, 2, 2, 3, 4])

    def branch() -> list[Tensor]:
        # The last result has another length in each branch.
        return [*region(s, forms), tf.range(s.random.randrange(20)) * s.number(5)]

    if count == 2:
        results = tf.cond(s.number(2) > 0, branch, branch)
    else:
        results = tf.switch_case(s.number(count + 1) - s.chance(), [branch] * count)
    adopt(s, results[:-1], forms)
    if s.chance(0.3):
        s.add(results[-1], [None], True, 20)


def loop(s: Scope) -> None:
    forms = some_values(s, 3)
    first = forms[0]
    can_collect = first.rank < MAX_RANK and first.dtype in MOVABLE
    grows, collects, is_open = can_collect and s.chance(0.25), can_collect and s.chance(0.35), s.chance()
    fewest = int(collects and None in static(first.dims))
    trips = s.number(MAX_TRIPS + 1 - fewest) + fewest if s.chance(0.7) else s.random.randint(fewest, MAX_TRIPS)
    stop = s.random.randrange(7) if not collects and s.chance(0.3) else None

    def test(trip: Tensor, carried: list[Tensor], *_: Any) -> Tensor:
        if stop is None:
            return trip < trips
        inner = s.inner()
        adopt(inner, [tf.identity(it) for it in carried], forms)
        return (trip < trips) & tf.not_equal(inner.number(7), stop)

    def body(trip: Tensor, carried: list[Tensor], grown: list[Tensor], arrays: list[Any]) -> list[Any]:
        inner = s.inner()
        inner.add(tf.identity(trip), [], True).is_used = True
        adopt(inner, [tf.identity(it) for it in carried], forms)
        for tensor in grown:
            inner.add(tf.identity(tensor), [None, *first.dims], first.is_exact, MAX_TRIPS + 1, 1).is_used = True
        fill(inner, s.random.randint(1, 5))
        grown = [tf.concat([it, inner.result(first)[None]], 0) for it in grown]
        arrays = [it.write(trip, inner.result(first)) for it in arrays]
        return [trip + 1, [inner.result(form) for form in forms], grown, arrays]

    shape = tf.TensorShape(static(first.dims))
    arrays = [tf.TensorArray(first.dtype, 0 if is_open else trips, is_open, element_shape=shape)] if collects else []
    start = [0, [tf.identity(form.tensor) for form in forms], [first.tensor[None]] if grows else [], arrays]
    shapes = [tf.TensorShape(static(form.dims)) for form in forms]
    invariants = [tf.TensorShape([]), shapes, [[None] + shape] * grows, [tf.TensorShape(None)] * collects]
    _, results, grown, arrays = v1.while_loop(test, body, start, invariants, parallel_iterations=1)
    adopt(s, results, forms)
    for tensor in grown + [it.stack() for it in arrays]:
        s.add(tensor, [None, *first.dims], first.is_exact, MAX_TRIPS + 1)


def mapping(s: Scope) -> None:
    x = s.pick(lambda it: it.rank > 0 and it.dtype in MOVABLE and least(it.dims[0]) > 0 and most(it.dims[0]) <= 9)
    if not x:
        return
    row, kind = Value(x.tensor[0], x.dims[1:], x.is_exact), s.random.randrange(3)
    row.tensor.set_shape(static(row.dims))

    def step(*arguments: Tensor) -> Tensor:
        inner = s.inner()
        adopt(inner, [tf.identity(it) for it in arguments], [row] * len(arguments))
        fill(inner, s.random.randint(1, 3))
        return inner.result(row)

    if kind == 0:
        s.add(tf.map_fn(step, x.tensor), x.dims, x.is_exact)
    elif kind == 1:
        s.add(tf.scan(step, x.tensor, row.tensor, reverse=s.chance()), x.dims, x.is_exact)
    else:
        s.add(tf.foldl(step, x.tensor, row.tensor), row.dims, x.is_exact)


def call(s: Scope) -> None:
    if v1.control_flow_v2_enabled():
        forms = some_values(s, 2)
        adopt(s, tf.function(partial(region, s, forms), autograph=False)(*(it.tensor for it in forms)), forms)


def variable(s: Scope) -> None:
    """A resource that a loop changes under a condition. Control edges order all that touches it."""
    forms = [it for it in some_values(s, 1) if it.dtype in [*FLOATS, tf.int32, tf.int64] and s.depth == 0]
    if not forms:
        return
    form, raw = forms[0], tf.raw_ops
    handle = raw.VarHandleOp(dtype=form.dtype, shape=None, shared_name=f"variable{len(s.values)}")

    def after(done: Any, then: Callable[[], Tensor]) -> Tensor:
        with tf.control_dependencies([done]):
            return then()

    def read() -> Tensor:
        return tf.ensure_shape(raw.ReadVariableOp(resource=handle, dtype=form.dtype), static(form.dims))

    def change(trip: Tensor) -> Tensor:
        way = s.random.choice([raw.AssignVariableOp, raw.AssignAddVariableOp, raw.AssignSubVariableOp])
        done = way(resource=handle, value=region(s, forms, bounded(after(trip, read)))[0])
        return after(done, lambda: trip + 1)

    def body(trip: Tensor) -> Tensor:
        return tf.cond(tf.equal(trip, skipped), lambda: trip + 1, lambda: change(trip))

    skipped, trips = s.number(MAX_TRIPS), s.number(MAX_TRIPS + 1)
    start = after(raw.AssignVariableOp(resource=handle, value=form.tensor), lambda: tf.identity(trips * 0))
    end = tf.nest.flatten(v1.while_loop(lambda trip: trip < trips, body, [start], parallel_iterations=1))[0]
    s.add(bounded(after(end, read)), form.dims, form.is_exact)


def gradient(s: Scope) -> None:
    """The gradient of a loop keeps the values of each trip on stacks or in lists."""
    x = s.pick(lambda it: it.dtype in FLOATS and it.rank == 2 and all(map(least, it.dims)) and most(it.dims[1]) <= 20)
    if not x or s.depth > 0:
        return
    weights, start = tf.identity(s.fresh([x.dims[1]] * 2, x.dtype)), tf.identity(x.tensor)
    scale, trips = 1 / tf.cast(size_of(x.dims[1]), x.dtype), s.number(MAX_TRIPS + 1)
    first, second = (s.random.choice([tf.tanh, tf.sigmoid, tf.sin, tf.nn.softplus, tf.nn.softmax]) for _ in range(2))

    def body(trip: Tensor, state: Tensor) -> list[Tensor]:
        mixed = state @ weights * scale
        mixed = tf.cond(tf.equal(trip, 1), lambda: first(mixed), lambda: second(mixed) * state / 4) if forks else mixed
        return [trip + 1, tf.ensure_shape(first(mixed), static(x.dims))]

    forks = s.chance()
    weights.set_shape(static([x.dims[1]] * 2))
    end = v1.while_loop(lambda trip, _: trip < trips, body, [0, start])[1]
    slopes = tf.gradients(tf.reduce_sum(end * end) / 4, [start, weights])
    s.add(bounded(slopes[0]), x.dims, False)
    s.add(bounded(slopes[1] / most(x.dims[0])), [x.dims[1]] * 2, False)
