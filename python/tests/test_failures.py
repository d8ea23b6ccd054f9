"""An out-of-range index is reported, and a failed write leaves its target and the target's views readable."""

from contextlib import contextmanager

import numpy as np
import pytest
from helpers import assert_array_equal, make_array_pair

import triga

OUT_OF_RANGE_STATEMENTS = """
x[[1, 99]]
x[[1, 99]] = 7.0
x[[1, 99]] += 7.0
x[np.array([[0], [-4]], "int8")] = 7.0
x[..., np.array([4], "uint64")] = 7.0
x[None, [0, 1], [3, 4]] = 7.0
x[[True, False, True], [0, 4]] = 7.0
x[range(2, 4)] = 7.0
x.T[:, [3]] = 7.0
triga.take(x, [4], axis=-1)
triga.take(x, np.array([12]))
triga.take_along_axis(x, [[3]], axis=0)
triga.put(x, [0, 12], 7.0)
triga.add_at(x, np.array([0, 3]), 7.0)
triga.add_at(x[0], [-5], 7.0)
""".strip().splitlines()


@pytest.mark.parametrize("statement", OUT_OF_RANGE_STATEMENTS)
def test_invalid_host_index_raises_immediately(statement):
    x, a = make_array_pair(3, 4)
    with pytest.raises(IndexError, match="out of range"):
        exec(statement, {"x": x, "np": np, "triga": triga})
    assert_array_equal(x, a)


def test_host_indices_at_the_limits_are_accepted():
    x, a = make_array_pair(3, 4)
    x[[-3, 2], np.array([3, -4])] = a[[-3, 2], np.array([3, -4])] = 7
    triga.put(x, [-12, 11], 8)
    np.put(a, [-12, 11], 8)
    assert_array_equal(x[range(3)], a)
    assert_array_equal(x[[99], []], a[[99], []])


@pytest.mark.parametrize(
    ("statement", "exception"),
    [
        ("x += 1j", TypeError),
        ("x += x.T", ValueError),
        ("view *= x", ValueError),
        ("view @= x.T", ValueError),
        ("view[:] = x", ValueError),
        ("view[9] = 1", IndexError),
        ("triga.put(view, [0, 1], x)", ValueError),
        ("triga.add_at(view, [0.5], 1)", TypeError),
    ],
)
def test_failed_write_changes_nothing(statement, exception):
    x, a = make_array_pair(3, 4)
    view = x[1]
    with pytest.raises(exception):
        exec(statement, {"x": x, "view": view, "triga": triga})
    assert_array_equal(view, a[1])
    assert_array_equal(x, a)


def make_out_of_range_indices(device=None):
    return triga.asarray([1, 99, 2], "int32", device=device)


@pytest.mark.parametrize("expression", ["x[bad]", "x[bad][0]", "x[bad][:0]", "triga.sum(triga.take(x, bad)[::2])"])
def test_invalid_device_index_is_reported_by_every_read_of_the_result(expression):
    x, a = make_array_pair(4)
    result = eval(expression, {"x": x, "bad": make_out_of_range_indices(), "triga": triga})
    for read in (np.asarray, triga.Array.tolist, lambda array: np.from_dlpack(array, device="cpu")):
        with pytest.raises(IndexError, match="99"):
            read(result)
    assert_array_equal(x, a)


def test_invalid_device_index_is_reported_by_a_borrows_write():
    x, output = triga.arange(4.0, device="host"), np.zeros(3)
    with pytest.raises(IndexError, match="99"), triga.borrow(output) as memory:
        memory.write(x[make_out_of_range_indices("host")]).wait()
    assert output.tolist() == [0, 0, 0]


@pytest.mark.parametrize("reader", ["z", "view"])
@pytest.mark.parametrize(
    "statement",
    [
        "z[bad] = 7.0",
        "z[bad] += 7.0",
        "z[:3] = z[bad]",
        "view[bad] = 7.0",
        "view[:3] += z[bad]",
        "triga.imag(z)[bad] = 7.0",
        "triga.put(z, bad, 7.0)",
        "triga.put(view, bad, 7.0)",
        "triga.add_at(z, bad, 7.0)",
        "triga.add_at(view, bad, 7.0)",
    ],
)
def test_write_with_invalid_device_index_is_reported_once(statement, reader):
    z, a = make_array_pair(6, dtype="complex64")
    variables = {"z": z, "view": z[1:], "bad": make_out_of_range_indices(), "triga": triga}
    with pytest.raises(IndexError, match="99"):
        exec(f"{statement}; {reader}.tolist()", variables)
    # The valid indices, which select elements 1 to 3, may have been written.
    assert_array_equal(z[::4], a[::4])
    assert variables["view"].tolist() == z.tolist()[1:]


@contextmanager
def limit_free_memory(byte_count):
    device = triga.default_device()
    device.trim_pool()
    device.set_pool_limit(device.statistics().bytes_in_use + byte_count)
    try:
        yield
    finally:
        device.set_pool_limit(None)


@pytest.mark.parametrize("statement", ["x += 1", "x = x + 1", "view += 1", "x = triga.sort(x)", "x[0] = -1"])
def test_transient_out_of_memory_raises_and_preserves_arrays(statement):
    a = np.arange(1 << 20, dtype="int32")[::-1]
    x = triga.asarray(a)
    backup, variables, success_count = x.copy(), {"x": x, "view": x[...], "triga": triga}, 0
    with limit_free_memory(a.nbytes // 4), pytest.raises(MemoryError):
        for _ in range(200):
            exec(statement, variables)
            success_count += 1
    expected = {"x": a.copy(), "triga": np}
    expected["view"] = expected["x"][...]
    for _ in range(success_count):
        exec(statement, expected)
    assert_array_equal(variables["x"], expected["x"])
    assert_array_equal(variables["view"], expected["view"])
    assert_array_equal(backup, a)
