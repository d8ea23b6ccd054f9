"""Conversion to and from NumPy arrays, lists, numbers and strings."""

import array
import pickle

import numpy as np
import pytest
from helpers import assert_array_equal, make_array_pair

import triga


@pytest.mark.parametrize("dtype", [dtype.name for dtype in triga.default_device().dtypes])
def test_numpy_arrays_of_every_type_and_layout(dtype):
    _, a = make_array_pair(4, 6, dtype=dtype)
    for layout in (a, a.T, a[::-1, 1::2], a[1, 2], a[:0], np.broadcast_to(a[0], (2, 6))):
        assert_array_equal(triga.asarray(layout), layout)
        assert triga.asarray(layout).tolist() == layout.tolist()
    assert_array_equal(triga.asarray(a.astype(a.dtype.newbyteorder())), a)


@pytest.mark.parametrize(
    "value",
    [
        True,
        -3,
        2.5,
        1j,
        [],
        [[], []],
        [[1, 2], (3, 4.5)],
        [True, 2],
        range(3),
        [np.float32(1), np.float32(2)],
        [np.int8(1), 2],
        [np.arange(2, dtype="uint8"), np.ones(2, "int8")],
        array.array("h", [1, -2]),
    ],
    ids=repr,
)
def test_python_values_match_numpy_dtype_and_shape(value):
    assert_array_equal(triga.asarray(value), np.asarray(value))


def test_lists_may_contain_arrays():
    x, a = make_array_pair(2)
    assert_array_equal(triga.asarray([[7, x[0]], x, [x[1], 8]]), np.asarray([[7, a[0]], a, [a[1], 8]]))
    assert_array_equal(triga.asarray([x, x], dtype=triga.int8), np.asarray([a, a], "int8"))


def test_extreme_integers_round_trip():
    for dtype, value in (("uint64", 2**64 - 1), ("int64", -(2**63)), ("float64", 10**300)):
        assert triga.asarray(value, dtype).item() == np.asarray(value, dtype).item()


def test_upload_and_download_copy():
    x, a = make_array_pair(3)
    a[0], np.asarray(x)[1] = 100, 200
    assert x.tolist() == [0, 14, 5]


def test_copy_argument_controls_identity():
    x, _ = make_array_pair(3)
    assert triga.asarray(x) is x
    assert triga.astype(x, x.dtype, copy=False) is x
    assert x.to_device(x.device) is x
    for other in (triga.asarray(x, copy=True), triga.astype(x, x.dtype), triga.reshape(x, -1, copy=True), x.copy()):
        other[0] = 1
    assert x[0] == 0


def test_array_moves_between_devices():
    x, a = make_array_pair(2, 3)
    for entry in triga.devices():
        moved = x.to_device(entry)
        assert moved.device == entry.open() == triga.select(entry.selector)
        assert_array_equal(moved, a)


def test_array_is_a_sequence_and_can_be_pickled():
    x, a = make_array_pair(3, 2)
    assert [row.tolist() for row in reversed(x)] == a[::-1].tolist()
    assert_array_equal(pickle.loads(pickle.dumps(x.T)), a.T)


def test_single_elements_are_numbers():
    x = triga.asarray([[2.75]])
    assert (bool(x), int(x), float(x), complex(x), x.item()) == (True, 2, 2.75, 2.75, 2.75)
    assert "abc"[triga.asarray(1)] == "b"
    assert f"{x[0, 0]:.1f} {x}" == "2.8 [[2.75]]"


def test_numpy_scalars_are_operands_on_either_side():
    x, a = make_array_pair(3)
    assert_array_equal(np.float32(2) * x - np.int8(1), 2 * a - 1)


@pytest.mark.parametrize("dtype", ["bool", "int32", "float32", "complex64"])
def test_str_and_repr_match_numpy(dtype):
    x, a = make_array_pair(2, 3, dtype=dtype)
    assert (str(x), repr(x)) == (str(a), repr(a))


def test_dlpack_copies_are_independent():
    x, a = make_array_pair(3)
    imported, exported = triga.from_dlpack(a, copy=True), np.from_dlpack(x, device="cpu", copy=True)
    a[0] = exported[0] = 100
    imported[1] = 200
    assert (imported.tolist(), x.tolist(), a.tolist()) == ([0, 200, 5], [0, 14, 5], [100, 14, 5])


class LegacyProducer:
    """A producer from before DLPack 1.0, with no other protocol."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_unversioned_protocol_works_in_both_directions():
    _, a = make_array_pair(5)
    x = triga.asarray(LegacyProducer(a))
    assert x.device == triga.default_device()
    np.testing.assert_array_equal(np.from_dlpack(LegacyProducer(x.to_device("host"))), a)


def test_borrow_writes_to_owner_and_earlier_arrays_keep_their_values():
    a = np.arange(1 << 20, dtype="float32")
    with triga.borrow(a[::2]) as memory:
        before = memory.array()
        memory.write(before * 0 - 1)
    assert a[-4:].tolist() == [-1, (1 << 20) - 3, -1, (1 << 20) - 1]
    assert before[:3].tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match="has ended"):
        memory.array()


MASKED = np.ma.array([1, -9999, 0], mask=[False, True, False], dtype="int32")


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: triga.asarray(MASKED),
        lambda x: triga.asarray(MASKED, dtype=triga.float32),
        lambda x: triga.asarray([[MASKED, MASKED]]),
        lambda x: triga.asarray([1.0, np.ma.masked]),
        lambda x: triga.full(3, np.ma.masked),
        lambda x: x + np.ma.masked,
        lambda x: x[MASKED],
        lambda x: x[[MASKED]],
        lambda x: x.__setitem__(..., MASKED),
        lambda x: x.__setitem__(0, np.ma.masked),
    ],
)
def test_masked_array_is_rejected(operation):
    x, a = make_array_pair(3)
    with pytest.raises(TypeError, match=r"masked array.*filled"):
        operation(x)
    assert_array_equal(x, a)
