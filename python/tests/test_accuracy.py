"""Reductions and integer comparisons against exact values."""

import math

import numpy
import pytest

import triga

EPSILON = float(numpy.finfo("float32").eps)


def test_variance_ignores_an_offset():
    x = (1e6 + numpy.random.default_rng(1).random(1000)).astype("float32")
    expected = x.astype("float64").var()
    assert float(triga.var(triga.asarray(x))) == pytest.approx(expected, rel=4 * EPSILON)
    assert float(triga.std(triga.asarray(x))) == pytest.approx(math.sqrt(expected), rel=4 * EPSILON)


@pytest.mark.parametrize("scale", [1e20, 1e-30])
def test_norm_and_std_avoid_overflow_and_underflow(scale):
    x = triga.asarray([3 * scale, 4 * scale], dtype=triga.float32)
    assert float(triga.norm(x)) == pytest.approx(5 * scale, rel=2 * EPSILON, abs=0)
    assert float(triga.std(x)) == pytest.approx(0.5 * scale, rel=8 * EPSILON, abs=0)


def test_long_sum_is_accurate():
    total = triga.sum(triga.full(20_000_000, 0.1, dtype=triga.float32))
    assert float(total) == pytest.approx(2e7 * float(numpy.float32(0.1)), rel=EPSILON)


def test_product_with_a_zero_factor_is_zero():
    x = triga.arange(1000, dtype=triga.float32)
    assert float(triga.prod(x)) == 0
    assert triga.cumulative_prod(x).tolist() == [0] * 1000


def test_signed_integers_compare_exactly_with_uint64():
    signed = triga.asarray([-1, 2**53, 2**53 + 1])
    unsigned = triga.asarray([2**53, 2**64 - 1], dtype=triga.uint64)
    assert triga.isin(signed, unsigned).tolist() == [False, True, False]
    assert triga.isin(unsigned, signed).tolist() == [True, False]
    assert triga.searchsorted(unsigned, signed).tolist() == [0, 0, 1]
    assert triga.searchsorted(signed, unsigned, side="right").tolist() == [2, 3]
    assert triga.clip(signed, unsigned[:1], unsigned[1:]).tolist() == [2**53, 2**53, 2**53 + 1]


def test_clip_with_a_bound_outside_the_type():
    x = triga.asarray([1, 255], dtype=triga.uint8)
    assert triga.clip(x, min=triga.asarray([300], dtype=triga.int32)).tolist() == [255, 255]
    assert triga.clip(x, min=300.5).tolist() == [300.5, 300.5]


def test_bincount_widens_small_integer_weights():
    weights = triga.asarray([200, 100, 3], dtype=triga.uint8)
    assert triga.bincount(triga.asarray([1, 1, 0]), weights=weights).tolist() == [3, 300]


def test_sum_of_long_remainders():
    x = triga.full((256, 4096), 1e300)
    sums = numpy.asarray(triga.sum(x % 3e-300 + x % 7e-300, axis=0))
    numpy.testing.assert_allclose(sums, 256 * (1e300 % 3e-300 + 1e300 % 7e-300), rtol=1e-15)
