"""A NumPy scalar takes part in promotion with its own type, and a Python number does not."""

import numpy as np
import pytest
from helpers import assert_array_equal

import triga

DTYPES = [dtype.name for dtype in triga.default_device().dtypes]

EXPRESSIONS = """
x * np.int64(70000)
np.int64(70000) * x
xp.multiply(x, np.asarray(70000))
xp.astype(x, xp.uint8) + np.int16(250)
xp.astype(x, xp.float32) + np.float64(0.1)
xp.astype(x, xp.float32) + 0.1
xp.astype(x, xp.float32) * np.complex128(0.5j)
xp.astype(x, xp.float32) / 4 + 0.1 > np.float64(0.35)
xp.asarray([2**63 - 1]) < np.uint64(2**63)
xp.where(x > 1, np.float32(1), 0)
xp.where(x > 1, x, np.int64(2**40))
xp.maximum(x, np.uint32(2**31))
xp.clip(x, np.int64(2**40), None)
xp.isin(xp.astype(x, xp.float32), np.float64(1 + 1e-12))
xp.searchsorted(xp.astype(x, xp.float32), np.float64(1 + 1e-12))
xp.full(2, np.float32(1))
xp.full(2, x[0])
xp.linspace(np.float32(0), 1, 3)
xp.linspace(np.int8(0), 1, 3)
""".strip().splitlines()


@pytest.mark.skipif("float64" not in DTYPES, reason="needs 64-bit types")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_has_numpys_type_and_value(expression):
    actual, expected = (
        eval(expression, {"xp": xp, "np": np, "x": xp.asarray([1, 70000], "int32")}) for xp in (triga, np)
    )
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion_of_every_pair_is_numpys(dtype):
    x = triga.ones(2, dtype)
    for scalar in (np.dtype(name).type(1) for name in DTYPES):
        expected = np.result_type(dtype, scalar)
        assert (x + scalar).dtype == (scalar * x).dtype == triga.result_type(x, scalar) == expected


@pytest.mark.skipif("float64" not in DTYPES, reason="needs 64-bit types")
def test_in_place_operator_computes_in_the_promoted_type():
    x, a = triga.asarray([70000], "int32"), np.asarray([70000], "int32")
    x //= np.int64(2**32 + 1)
    a //= np.int64(2**32 + 1)
    assert_array_equal(x, a)
    with pytest.raises(TypeError, match="in place"):
        x *= np.float32(2)


def test_negative_power_of_an_integer_is_rejected():
    x = triga.asarray([1, 2], "int8")
    with pytest.raises(ValueError, match="powers of -1"):
        x ** np.int32(-1)
    with pytest.raises(ValueError, match="powers of -1"):
        x **= np.int32(-1)
    assert_array_equal(np.int32(-1) ** x, np.asarray([-1, 1], "int32"))
