"""The values that one region of a random graph may use, and ways to get one that fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from reference import tf

Tensor = Any
DType = Any

# They lie on both sides of each width of vector, and of the sizes up to which aloop keeps a tensor as scalars.
SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 20, 33, 64, 70]
MAX_ELEMENTS = 6000
MAX_RANK = 5
BOUND = 8.0


@dataclass(eq=False)
class Dynamic:
    """A dimension that differs from call to call, or from trip to trip."""

    size: Tensor
    least: int
    most: int


Dim = int | Dynamic


def size_of(dim: Dim) -> Tensor:
    return dim.size if isinstance(dim, Dynamic) else dim


def least(dim: Dim) -> int:
    return dim.least if isinstance(dim, Dynamic) else dim


def most(dim: Dim) -> int:
    return dim.most if isinstance(dim, Dynamic) else dim


def most_elements(dims: Sequence[Dim]) -> int:
    return int(np.prod([max(most(dim), 1) for dim in dims]))


def static(dims: Sequence[Dim]) -> list[int | None]:
    return [None if isinstance(dim, Dynamic) else dim for dim in dims]


def sizes(dims: Sequence[Dim]) -> Tensor:
    return tf.stack([size_of(dim) for dim in dims]) if dims else tf.constant([], tf.int32)


@dataclass(eq=False)
class Value:
    """Rounding may move one that is not exact, so it feeds only what is continuous. Floats stay within BOUND."""

    tensor: Tensor
    dims: list[Dim]
    is_exact: bool
    is_used: bool = False

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def rank(self) -> int:
        return len(self.dims)


def bounded(tensor: Tensor) -> Tensor:
    return tf.clip_by_value(tensor, -BOUND, BOUND) if tensor.dtype.is_floating else tensor


def converted(tensor: Tensor, dtype: DType) -> Tensor:
    """A cast that is defined for every element, and keeps floats within BOUND."""
    if tensor.dtype.is_floating and dtype.is_integer:
        tensor = tf.cast(tensor * 4, tf.int32)
    elif tensor.dtype.is_integer and dtype.is_floating:
        tensor = tf.cast(tensor, tf.int64) % 9 - 4
    return tf.cast(tensor, dtype)


class Scope:
    def __init__(self, random: Random, outer: Sequence[Value] = (), depth: int = 0) -> None:
        self.random, self.values, self.depth, self.inherited = random, list(outer), depth, len(outer)

    def inner(self) -> "Scope":
        return Scope(self.random, self.values, self.depth + 1)

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def add(self, tensor: Tensor, dims: Sequence[Dim | None], is_exact: bool, limit: int = 70, floor: int = 0) -> Value:
        """A dimension that is None is what TensorFlow infers, or else from `floor` to `limit`."""
        inferred = tensor.shape.as_list() if tensor.shape.rank is not None else [None] * len(dims)
        own: list[Dim] = []
        for axis, (dim, known) in enumerate(zip(dims, inferred, strict=True)):
            if dim is None:
                dim = known if known is not None else Dynamic(tf.shape(tensor)[axis], floor, limit)
            own.append(dim)
        tensor.set_shape(static(own))
        self.values.append(Value(tensor, own, is_exact or not tensor.dtype.is_floating))
        return self.values[-1]

    def pick(self, fits: Callable[[Value], bool]) -> Value | None:
        """It favours the latest values, so that ops form chains."""
        fitting = [value for value in self.values if fits(value)]
        if not fitting:
            return None
        value = self.random.choice(fitting[-3:] if self.chance(0.6) else fitting)
        value.is_used = True
        return value

    def dim(self, room: int) -> Dim:
        """A dimension that is not empty, and at most `room`."""
        dynamic = [it for value in self.values for it in value.dims if isinstance(it, Dynamic)]
        dynamic = [it for it in dynamic if it.least > 0 and it.most <= room]
        return self.random.choice(dynamic) if dynamic and self.chance(0.3) else self.size(room)

    def size(self, room: int) -> int:
        return self.random.choice([size for size in SIZES if size <= max(room, 1)])

    def axis(self, value: Value) -> tuple[int, int]:
        """An axis, and the same as an op may spell it."""
        axis = self.random.randrange(value.rank)
        return axis, axis - value.rank * self.chance(0.3)

    def whole_numbers(self, dims: Sequence[Dim], limit: Dim) -> Tensor:
        """Numbers from 0 to below `limit` that look random."""
        if all(isinstance(dim, int) for dim in [*dims, limit]) and self.chance(0.8):
            draws = np.random.default_rng(self.random.getrandbits(32))
            return tf.constant(draws.integers(0, most(limit), [most(dim) for dim in dims]), tf.int32)
        count = tf.range(tf.reduce_prod(sizes(dims))) + self.random.randrange(99)
        return tf.reshape((count * count * 31 + count * 17) % 1009 % size_of(limit), sizes(dims))

    def fresh(self, dims: Sequence[Dim], dtype: DType) -> Tensor:
        """A constant, if its shape is static."""
        if all(isinstance(dim, int) for dim in dims):
            return tf.constant(random_array(self.random, [most(dim) for dim in dims], dtype))
        numbers = self.whole_numbers(dims, 33) - 16
        return tf.cast(numbers, dtype) / 8 if dtype.is_floating else tf.cast(numbers // 3, dtype)

    def like(self, dims: Sequence[Dim], dtype: DType, must_be_exact: bool = False) -> Value:
        """An earlier value of this shape, as this type, or else a new one."""

        def fits(value: Value) -> bool:
            can_convert = value.dtype == dtype or value.dtype.is_floating and dtype.is_floating
            return value.dims == list(dims) and (value.is_exact or can_convert and not must_be_exact)

        value = self.pick(fits) if self.chance(0.8) else None
        if value and not (value.dtype == tf.float32 and dtype == tf.float64 and not value.is_exact):
            return Value(converted(value.tensor, dtype), list(dims), value.is_exact)
        tensor = self.fresh(dims, dtype)
        if self.chance(0.3) and dtype.is_floating:
            tensor = tensor + tf.cast(self.number(3), dtype) / 4
        return Value(tensor, list(dims), True)

    def number(self, limit: Dim) -> Tensor:
        """A scalar from 0 to below `limit` that depends on the data."""
        value = self.pick(lambda it: it.is_exact)
        return (checksum(value.tensor) if value else tf.constant(self.random.randrange(99))) % size_of(limit)

    def unused(self) -> list[Value]:
        return [value for value in self.values[self.inherited :] if not value.is_used]

    def result(self, template: Value) -> Tensor:
        """A value like `template` that depends on all that this region would otherwise not use."""
        tensor = self.like(template.dims, template.dtype, template.is_exact).tensor
        for value in [it for it in self.unused() if it.is_exact or not template.is_exact]:
            value.is_used = True
            if not value.is_exact:
                flat = tf.reshape(tf.cast(value.tensor, template.dtype), [-1])
                weights = tf.cast(tf.range(tf.size(flat)) % 3 + 1, template.dtype)
                tensor += tf.reduce_sum(flat * weights) / (2 * tf.reduce_sum(weights) + 1)
            elif template.dtype == tf.bool:
                tensor = tf.not_equal(tensor, checksum(value.tensor) % 2 > 0)
            else:
                tensor += tf.cast(checksum(value.tensor) % 3, template.dtype)
        tensor = tf.identity(bounded(tensor))
        tensor.set_shape(static(template.dims))
        return tensor


def checksum(tensor: Tensor) -> Tensor:
    flat = tf.reshape(converted(tensor, tf.int32), [-1])
    return tf.reduce_sum(flat * (tf.range(tf.size(flat)) % 5 + 1))


def random_array(random: Random, shape: Sequence[int], dtype: DType) -> Any:
    draws = np.random.default_rng(random.getrandbits(32))
    numbers: Any
    if dtype.is_floating:
        quarters = random.random() < 0.3
        numbers = draws.integers(-8, 9, shape) / 4 if quarters else draws.uniform(-2, 2, shape)
    else:
        numbers = draws.integers(0, 2, shape) if dtype == tf.bool else draws.integers(-9, 10, shape)
    return np.asarray(numbers).astype(dtype.as_numpy_dtype)
