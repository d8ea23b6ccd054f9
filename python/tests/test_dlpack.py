"""Memory that is shared through DLPack behaves as it does between two NumPy arrays. These run on the host."""

import copy
import ctypes
import gc
import sys

import numpy as np
import pytest
from helpers import assert_array_equal, run_example

import triga

SIZE = 1 << 18
READ_ONLY, IS_COPIED = 1, 2


def make_host_array(size=4):
    return triga.arange(size, dtype=triga.float32, device="host")


def get_address(array):
    return np.from_dlpack(array).ctypes.data


def get_flags(capsule):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_uint64.from_address(get_pointer(capsule, b"dltensor_versioned") + 24).value


def count_launches():
    return triga.select("host").statistics().launches


def test_strided_memory_is_shared_in_both_directions():
    a = np.arange(24, dtype="float32").reshape(4, 6)
    x = triga.from_dlpack(a[1:, ::2])
    back = np.from_dlpack(x.T)
    assert x.device.backend == "host"
    assert back.ctypes.data == a[1:].ctypes.data and back.strides == a[1:, ::2].T.strides
    x[0, 1], back[2, 0], a[1, 0] = -1, -2, -3
    assert a[1].tolist() == [-3, 7, -1, 9, -2, 11]
    assert_array_equal(x + 1, a[1:, ::2] + 1)


def test_expression_reads_an_import_immediately():
    a = np.arange(SIZE, dtype="float32")
    x = triga.from_dlpack(a)
    doubled, element = x * 2, x[1]
    a += 10
    assert_array_equal(doubled, np.arange(SIZE, dtype="float32") * 2)
    assert (element.item(), x[1].item()) == (1, 11)


def assign_all(source):
    target = triga.zeros_like(source)
    target[:] = source
    return target


def assign_halves(source):
    target = triga.zeros_like(source)
    target[:5], target[5:] = source[:5], source[5:]
    return target


COPIES = {
    "copy": lambda f: f.copy(),
    "copy.copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "asarray": lambda f: triga.asarray(f, copy=True),
    "asarray_list": lambda f: triga.asarray([f])[0],
    "from_dlpack": lambda f: triga.from_dlpack(f, copy=True),
    "astype": lambda f: triga.astype(f, f.dtype),
    "reshape": lambda f: triga.reshape(f, -1, copy=True),
    "concat": lambda f: triga.concat([f]),
    "stack": lambda f: triga.stack([f])[0],
    "roll": lambda f: triga.roll(f, 0),
    "tile": lambda f: triga.tile(f, 1),
    "pad": lambda f: triga.pad(f, 0),
    "sum": lambda f: triga.sum(f[None], axis=0),
    "flipped_copy": lambda f: f[::-1].copy()[::-1],
    "assign_all": assign_all,
    "assign_halves": assign_halves,
}


@pytest.mark.parametrize("is_borrowed", [False, True])
@pytest.mark.parametrize("name", COPIES)
def test_copy_of_foreign_memory_is_independent(name, is_borrowed):
    a = np.arange(SIZE, dtype="float32")
    with triga.borrow(a) as memory:
        y = COPIES[name](memory.array() if is_borrowed else triga.from_dlpack(a))
        a[:] = -1
        assert_array_equal(y, np.arange(SIZE, dtype="float32"))


def test_borrow_fuses_its_reads():
    a = np.arange(4.0)
    with triga.borrow(a) as memory:
        launch_count = count_launches()
        assert (triga.sin(memory.array()[1:]) * 0 + memory.array()[:-1]).tolist() == [0, 1, 2]
        assert count_launches() == launch_count + 1


def test_consumers_write_reaches_only_the_array_and_its_views():
    x = make_host_array()
    triga.eval(x)
    backup, pending, view = x.copy(), x * 2, x[1:]
    assert view.tolist() == [1, 2, 3]
    exported = np.from_dlpack(x)
    later_backup, later_pending = x.copy(), x * 2
    exported[:] = -1
    assert backup.tolist() == later_backup.tolist() == [0, 1, 2, 3]
    assert pending.tolist() == later_pending.tolist() == [0, 2, 4, 6]
    assert (x.tolist(), view.tolist()) == ([-1] * 4, [-1] * 3)


def test_every_kind_of_write_reaches_a_consumer():
    x = make_host_array()
    exported = np.from_dlpack(x[1:])
    x += 1
    x[1] = 10
    x[x == 3] = 20
    triga.add_at(x[2:], [1, 1], 13)
    assert exported.tolist() == [10, 20, 30]
    triga.Kernel(
        """@group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() { y[1] += 5; }""",
        device="host",
    ).launch(threads=1, y=x)
    assert exported.tolist() == [15, 20, 30]


def test_array_is_lazy_again_after_its_last_consumer():
    x = make_host_array()
    first, second = np.from_dlpack(x), np.from_dlpack(x[2:])
    address = first.ctypes.data
    del first
    second[0] = 9
    del second
    launch_count = count_launches()
    doubled = x * 2
    assert count_launches() == launch_count
    assert doubled.tolist() == [0, 2, 18, 6]
    assert get_address(x) == address


def test_using_part_of_a_shared_array_copies_only_that_part():
    x, host = triga.from_dlpack(np.zeros((1000, 1000), "float32")), triga.select("host")
    bytes_in_use = host.statistics().bytes_in_use
    parts = [x[3] + 1, x[3, 4], x[[1, 2]], triga.broadcast_to(x[0], (1000, 1000)) + 1, triga.zeros_like(x), x.T.shape]
    assert host.statistics().bytes_in_use - bytes_in_use < 100_000
    assert parts[0][0] == 1


def test_failed_write_leaves_shared_memory_unchanged():
    a = np.arange(4.0)
    x = triga.from_dlpack(a)
    with pytest.raises(IndexError, match="99"):
        x[triga.asarray([1, 99], device="host")] = 7
    with pytest.raises(IndexError, match="99"):
        x[:2] = x[triga.asarray([1, 99], device="host")]
    assert a.tolist() == x.tolist() == [0, 1, 2, 3]


def test_export_sets_read_only_and_copied_flags():
    x = make_host_array()

    def get_export_flags(array, **options):
        return get_flags(array.__dlpack__(max_version=(1, 0), **options))

    assert get_export_flags(x) == get_export_flags(x[::-1], copy=None) == 0
    assert get_export_flags(x, copy=True) == IS_COPIED
    assert get_export_flags(triga.broadcast_to(x, (2, 4))) == READ_ONLY
    assert get_export_flags(x[::-1]) == get_export_flags(x[0]) == READ_ONLY | IS_COPIED


def test_two_imports_of_one_memory_do_not_race():
    a = np.arange(10_000.0)
    with triga.borrow(a) as memory:
        memory.write(triga.flip(triga.from_dlpack(a)))
    np.testing.assert_array_equal(a, np.arange(10_000.0)[::-1])
    with triga.borrow(a) as memory:
        triga.from_dlpack(a)[:] = triga.flip(memory.array()) + 1
    np.testing.assert_array_equal(a, np.arange(10_000.0) + 1)


def test_producer_is_released_after_its_last_use():
    a = np.arange(5.0)
    reference_count = sys.getrefcount(a)
    result, view = triga.from_dlpack(a) + 1, triga.from_dlpack(a)[1:]
    unused_capsule = triga.from_dlpack(a).__dlpack__()
    assert sys.getrefcount(a) == reference_count + 2
    assert_array_equal(view, a[1:])
    del unused_capsule, view
    gc.collect()
    # A reference that was dropped outside a call into the module is released by the next call.
    triga.synchronize("host")
    assert sys.getrefcount(a) == reference_count
    assert_array_equal(result, a + 1)


@pytest.mark.parametrize(
    "operation", [triga.from_dlpack, lambda a: triga.borrow(a, device="host"), lambda a: make_host_array()[a[0, ...]]]
)
def test_masked_array_is_rejected(operation):
    with pytest.raises(TypeError, match="masked array"):
        operation(np.ma.array([1, 2], mask=[False, True]))


def test_documentation_example_runs():
    run_example("DLPack")
