"""Compares each function and operator with NumPy's, to detect a name that is bound to the wrong operation."""

import copy
import math
import operator

import numpy as np
import pytest
from helpers import assert_array_close, assert_array_equal, make_array_pair

import triga

UNARY = """abs acos asin asinh atan atanh ceil conj cos cosh exp expm1 floor imag isfinite isinf isnan log log10 log1p
    log2 logical_not negative positive real reciprocal round sign signbit sin sinh sqrt square tan tanh trunc"""
BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal logaddexp
    logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract"""
BITWISE = "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor"
X, Y = np.array([0.1, 0.5, 0.75], "float32"), np.array([0.3, 0.5, -2], "float32")


@pytest.mark.parametrize("name", UNARY.split())
def test_unary(name):
    assert_array_close(getattr(triga, name)(triga.asarray(X)), getattr(np, name)(X))


@pytest.mark.parametrize("name", BINARY.split() + BITWISE.split())
def test_binary(name):
    x, y = (np.array([5, 12, -7], "int32"), np.array([1, 3, 2], "int32")) if name in BITWISE.split() else (X, Y)
    assert_array_close(getattr(triga, name)(triga.asarray(x), triga.asarray(y)), getattr(np, name)(x, y))


def test_erf():
    assert_array_close(triga.erf(triga.asarray(X)), np.array([math.erf(x) for x in X], "float32"))


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
)
def test_operators(name):
    dtype = "float32" if name == "truediv" else "int32"
    forward, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    a, b = np.array([5, 2, 7], dtype), np.array([1, 4, 2], dtype)
    x, y = triga.asarray(a), triga.asarray(b)
    assert_array_close(forward(x, y), forward(a, b))
    assert_array_close(forward(x, 3), forward(a, 3))
    assert_array_close(forward(3, x), forward(3, a))
    assert in_place(x, y) is x
    assert_array_close(x, in_place(a, b))


@pytest.mark.parametrize("name", ["lt", "le", "eq", "ne", "gt", "ge"])
def test_comparisons(name):
    compare = getattr(operator, name)
    assert_array_equal(compare(triga.asarray(X), triga.asarray(Y)), compare(X, Y))
    assert_array_equal(compare(0.5, triga.asarray(X)), compare(0.5, X))


def multiply_in_place(xp, x):
    y = copy.copy(x)
    y @= x.T @ x
    return y


EXPRESSIONS = {
    "unary": lambda xp, x: (-x, +x, abs(x - 9), ~(x > 4), xp.acosh(x + 1), xp.bitwise_invert(x > 4)),
    "clip": lambda xp, x: (xp.clip(x, 3, 9), xp.clip(x, max=x[:1]), xp.clip(x)),
    "where": lambda xp, x: (xp.where(x > 9, x, -1), xp.where(x > 9, 0.5, x)),
    "fills": lambda xp, x: (xp.zeros((2, 3)), xp.ones(2, dtype=xp.int8), xp.full((), 2j), xp.full(2, True)),
    "like_functions": lambda xp, x: (xp.zeros_like(x), xp.ones_like(x, dtype=xp.uint8), xp.full_like(x, 3)),
    "ranges": lambda xp, x: (xp.arange(4), xp.arange(9, 0, -2.5), xp.linspace(0, 1, 4, endpoint=False)),
    "matrices": lambda xp, x: (xp.eye(2, 3, k=1), xp.tril(x, k=-1), xp.triu(x), x.T, x.mT, xp.matrix_transpose(x)),
    "out_of_range_diagonals": lambda xp, x: (xp.eye(2, k=1 << 70), xp.tril(x, k=9), xp.triu(x, k=9)),
    "grids": lambda xp, x: (*xp.meshgrid(x[0], x[:, 0]), *xp.meshgrid(x[0], x[:, 0], indexing="ij")),
    "broadcast": lambda xp, x: (xp.broadcast_to(x, (2, 3, 4)), *xp.broadcast_arrays(x[:1], x[:, :1])),
    "join": lambda xp, x: (xp.concat((x, x), axis=1), xp.concat([x, x], axis=None), xp.stack([x, -x], axis=-1)),
    "unstack": lambda xp, x: xp.unstack(x, axis=1),
    "shapes": lambda xp, x: (xp.reshape(x, (2, -1)), xp.expand_dims(x, axis=1), xp.squeeze(x[:1], axis=0)),
    "axes": lambda xp, x: (xp.flip(x), xp.flip(x, axis=1), xp.moveaxis(x[None], 0, 2), xp.permute_dims(x, (1, 0))),
    "roll": lambda xp, x: (xp.roll(x, 5), xp.roll(x, (1, -1), axis=(0, 1))),
    "copies": lambda xp, x: (xp.tile(x, (2, 1)), xp.repeat(x, 2), xp.repeat(x, xp.asarray([2, 0, 1]), axis=0)),
    "pad": lambda xp, x: (
        xp.pad(x, 1, constant_values=7),
        xp.pad(x, (1, 2), "edge"),
        xp.pad(x, [(1, 0), (0, 2)], "wrap"),
    ),
    "take": lambda xp, x: (xp.take(x, xp.asarray([2, -1]), axis=1), xp.take_along_axis(x, xp.argsort(x), axis=-1)),
    "index": lambda xp, x: (x[-1, ::-2], x[..., None], x[x > 9], x[[2, 0], 1:], x[np.array([1]), np.int8(2)], x[True]),
    "index_edges": lambda xp, x: (x[[]], x[-(10**30) : 10**30], x[:: -(10**30)], x[()]),
    "min_max": lambda xp, x: (xp.min(x), xp.max(x, axis=0), xp.argmin(x, axis=1), xp.argmax(x, keepdims=True)),
    "sum_prod": lambda xp, x: (xp.sum(x, axis=(0, 1)), xp.prod(x, axis=0), xp.sum(x > 4), xp.sum(x, dtype=xp.int16)),
    "moments": lambda xp, x: (xp.mean(x, axis=1, keepdims=True), xp.var(x, correction=1), xp.std(x, axis=0)),
    "logical_reductions": lambda xp, x: (xp.all(x), xp.any(x > 20, axis=0), xp.count_nonzero(x, axis=1)),
    "scans": lambda xp, x: (xp.cumulative_sum(x, axis=1, include_initial=True), xp.cumulative_prod(x[1])),
    "diff": lambda xp, x: (xp.diff(x, n=2), xp.diff(x, axis=0, prepend=x[:1], append=x[1:])),
    "sort": lambda xp, x: (xp.sort(x, axis=0), xp.argsort(x), *xp.nonzero(x > 9)),
    "search": lambda xp, x: (xp.searchsorted(x[0], x, side="right", sorter=xp.argsort(x[0])), xp.isin(x, x[0] + 5)),
    "isin": lambda xp, x: (xp.isin(x, 14, invert=True), xp.isin(14, x)),
    "unique": lambda xp, x: (*xp.unique_all(x // 5), *xp.unique_counts(x // 5), *xp.unique_inverse(x // 5)),
    "bincount": lambda xp, x: (xp.bincount(xp.astype(x[0], xp.int32), minlength=30),),
    "products": lambda xp, x: (x @ x.T, xp.matmul(x, x[0]), xp.dot(x, x.T), xp.vdot(x, x), xp.outer(x[0], x[1])),
    "tensors": lambda xp, x: (xp.tensordot(x, x), xp.tensordot(x, x, axes=([0], [0])), xp.einsum("ij,kj->ki", x, x)),
    "in_place_product": lambda xp, x: (xp.vecdot(x, x, axis=-2), multiply_in_place(xp, x)),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expressions(name):
    x, a = make_array_pair(3, 4)
    for actual, expected in zip(EXPRESSIONS[name](triga, x), EXPRESSIONS[name](np, a), strict=True):
        assert_array_close(actual, expected)


def test_functions_with_different_numpy_names():
    x, a = make_array_pair(3, 4)
    assert_array_equal(triga.sort(x, descending=True), np.sort(a)[:, ::-1])
    assert_array_equal(triga.unique_values(x // 5), np.unique(a // 5))
    assert_array_close(triga.norm(x), np.linalg.norm(a))
    assert_array_close(triga.norm(x, 1, axis=0), np.linalg.norm(a, 1, axis=0))
    assert_array_equal(triga.segment_sum(x, triga.asarray([1, 0, 1]), 2), np.stack([a[1], a[0] + a[2]]))
    triga.add_at(x[1], triga.asarray([2, 0, 2]), 0.5)
    np.add.at(a[1], [2, 0, 2], 0.5)
    triga.put(x, triga.asarray([11, 11]), x[0, :2])
    np.put(a, [11, 11], a[0, :2])
    assert_array_equal(x, a)


def test_random_numbers_follow_their_key_and_distribution():
    uniform, normal = np.asarray(triga.random_uniform(10_000, key=1)), np.asarray(triga.random_normal(10_000, key=1))
    assert_array_equal(triga.random_uniform(10_000, key=1), uniform)
    assert not np.array_equal(triga.random_uniform(10_000, key=2), uniform)
    assert [uniform.mean(), normal.mean(), normal.std()] == pytest.approx([0.5, 0, 1], abs=0.04)
    assert set(triga.random_integers(200, -1, 3, key=1).tolist()) == {-1, 0, 1, 2}


def test_dtype_functions():
    assert triga.result_type(triga.uint8, triga.ones(1, dtype="int8"), 1) is triga.int16
    assert triga.result_type(triga.float32, 1j) is triga.complex64
    assert triga.can_cast(triga.uint8, triga.int16) and not triga.can_cast(triga.int16, triga.uint8)
    assert triga.isdtype(triga.int8, ("real floating", triga.int8)) and not triga.isdtype(triga.bool, "numeric")
    assert triga.finfo(triga.complex64).eps == np.finfo("float32").eps
    assert triga.iinfo(triga.uint64).max == 2**64 - 1
    assert triga.broadcast_shapes((3, 1), (4,)) == (3, 4)
    for dtype_like in (np.float32, np.dtype("float32"), " Float32\n"):
        assert triga.zeros(1, dtype_like).dtype is triga.float32
    assert copy.deepcopy(triga.int8) is triga.int8
