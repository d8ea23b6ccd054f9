"""Arrays are exchanged with CuPy and PyTorch without copies or explicit synchronization.

In the ordering tests, the producer's stream has slow work queued before the write that the consumer must see.
"""

import gc
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec

import numpy as np
import pytest

import triga

SIZE = 1 << 20


class CuPy:
    def __init__(self):
        import cupy

        self.xp = cupy
        self.from_dlpack, self.upload, self.download = cupy.from_dlpack, cupy.asarray, cupy.asnumpy

    def get_address(self, array):
        return array.data.ptr

    @contextmanager
    def use_new_stream(self):
        with self.xp.cuda.Stream(non_blocking=True) as stream:
            yield stream.ptr, lambda: stream.done

    def enqueue_slow_work(self):
        scratch = self.xp.ones(1 << 28, dtype="float32")
        for _ in range(200):
            scratch += 1


class Torch:
    def __init__(self):
        import torch

        self.xp = torch
        self.from_dlpack = torch.from_dlpack

    def upload(self, array):
        return self.xp.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def get_address(self, tensor):
        return tensor.data_ptr()

    @contextmanager
    def use_new_stream(self):
        stream = self.xp.cuda.Stream()
        with self.xp.cuda.stream(stream):
            yield stream.cuda_stream, stream.query

    def enqueue_slow_work(self):
        scratch = self.xp.ones(1 << 28, device="cuda")
        for _ in range(200):
            scratch += 1


@pytest.fixture(scope="module")
def gpu():
    return triga.select("cuda:0")


@pytest.fixture(params=[name for name in ("cupy", "torch") if find_spec(name)])
def library(request):
    return {"cupy": CuPy, "torch": Torch}[request.param]()


def make_test_data(dtype="float32"):
    return (np.arange(SIZE) % 251).astype(dtype)


def enqueue_slow_triga_work(gpu):
    scratch = triga.ones(1 << 28, dtype=triga.float32, device=gpu)
    for _ in range(200):
        scratch = scratch + 1
        triga.eval(scratch)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", "float32", "float64", "complex64"])
def test_round_trip_keeps_the_address(library, gpu, dtype):
    foreign = library.upload(make_test_data(dtype))
    array = triga.from_dlpack(foreign)
    exported = library.from_dlpack(array)
    assert array.device == gpu
    assert library.get_address(exported) == library.get_address(foreign)
    np.testing.assert_array_equal(np.asarray(array), make_test_data(dtype), strict=True)
    np.testing.assert_array_equal(library.download(exported), make_test_data(dtype), strict=True)


def test_every_export_shares_the_array_memory(library, gpu):
    array = triga.asarray(make_test_data(), device=gpu) * 2
    first_export, second_export, tail = (
        library.from_dlpack(array),
        library.from_dlpack(array),
        library.from_dlpack(array[5:]),
    )
    assert library.get_address(second_export) == library.get_address(first_export)
    assert library.get_address(tail) == library.get_address(first_export) + 5 * 4
    np.testing.assert_array_equal(library.download(tail), make_test_data()[5:] * 2)


def test_strides_are_preserved_in_both_directions(library, gpu):
    matrix = make_test_data().reshape(1024, -1)
    foreign = library.upload(matrix)[3::2, 1:].T
    array = triga.from_dlpack(foreign)
    np.testing.assert_array_equal(np.asarray(array + 1), matrix[3::2, 1:].T + 1)
    exported = library.from_dlpack(array.T)
    assert library.get_address(exported) == library.get_address(foreign)
    np.testing.assert_array_equal(library.download(exported), matrix[3::2, 1:])


def test_borrow_waits_for_the_producers_stream(library, gpu):
    with library.use_new_stream() as (_, is_idle):
        foreign = library.upload(make_test_data())
        # The first iteration compiles each side's kernels, which gives the stream time to become idle.
        for increment in (1, 2):
            library.enqueue_slow_work()
            foreign += 1
            with triga.borrow(foreign) as memory:
                doubled = memory.array() * 2
                triga.eval(doubled)
                was_busy = not is_idle()
            np.testing.assert_array_equal(np.asarray(doubled), (make_test_data() + increment) * 2)
        assert was_busy


@pytest.mark.parametrize("on_new_stream", [False, True])
def test_consumers_stream_waits_for_triga(library, gpu, on_new_stream):
    def exchange_arrays():
        source = triga.asarray(make_test_data(), device=gpu)
        for increment in (1, 2):
            enqueue_slow_triga_work(gpu)
            doubled = library.from_dlpack(source + increment) * 2
            np.testing.assert_array_equal(library.download(doubled), (make_test_data() + increment) * 2)

    if on_new_stream:
        with library.use_new_stream():
            exchange_arrays()
    else:
        exchange_arrays()


def test_exported_memory_is_not_reused_while_the_consumer_reads_it(library, gpu):
    source = triga.asarray(make_test_data(), device=gpu)
    with library.use_new_stream():
        for increment in (1, 2):
            foreign = library.from_dlpack(source + increment)
            library.enqueue_slow_work()
            doubled = foreign * 2
            del foreign
            triga.eval([source + offset for offset in range(100, 108)])
            np.testing.assert_array_equal(library.download(doubled), (make_test_data() + increment) * 2)


def test_import_keeps_producer_memory_alive(library, gpu):
    array = triga.from_dlpack(library.upload(make_test_data()))
    gc.collect()
    others = [library.upload(np.zeros(SIZE, "float32")) for _ in range(4)]
    assert library.get_address(library.from_dlpack(array)) not in map(library.get_address, others)
    np.testing.assert_array_equal(np.asarray(array), make_test_data())


def test_work_is_interleaved_on_an_adopted_stream(library, gpu):
    with library.use_new_stream() as (stream, _):
        device = triga.cuda.from_stream(stream)
        assert triga.cuda.stream(device) == stream
        assert triga.cuda.context(device) == triga.cuda.context(gpu)
        foreign, expected = library.upload(make_test_data()), make_test_data()
        for _ in range(2):
            library.enqueue_slow_work()
            foreign += 1
            with triga.cuda.borrow_mut(device, library.get_address(foreign), triga.float32, SIZE) as memory:
                memory.write(memory.array() * 2)
            foreign += 1
            with triga.borrow(foreign, device=device) as memory:
                memory.write(memory.array() - 3)
            expected = (expected + 1) * 2 + 1 - 3
        np.testing.assert_array_equal(library.download(foreign), expected)
        del device, memory


def test_asarray_copies(library, gpu):
    foreign = library.upload(make_test_data())
    array = triga.asarray(foreign, device=gpu)
    foreign += 1
    np.testing.assert_array_equal(library.download(foreign), make_test_data() + 1)
    np.testing.assert_array_equal(np.asarray(array), make_test_data())


@pytest.mark.parametrize("direction", ["import", "export"])
def test_expression_reads_shared_memory_between_the_other_sides_writes(library, gpu, direction):
    if direction == "import":
        foreign = library.upload(make_test_data())
        array = triga.from_dlpack(foreign)
    else:
        array = triga.asarray(make_test_data(), device=gpu)
        foreign = library.from_dlpack(array)
    # This also waits for the exchange, which happened in the default stream.
    np.testing.assert_array_equal(library.download(foreign), make_test_data())
    with library.use_new_stream():
        for increment in (1, 12):
            library.enqueue_slow_work()
            foreign += 1
            doubled, backup = array * 2, array.copy()
            foreign += 10
            np.testing.assert_array_equal(library.download(foreign), make_test_data() + increment + 10)
            np.testing.assert_array_equal(np.asarray(doubled), (make_test_data() + increment) * 2)
            np.testing.assert_array_equal(np.asarray(backup), make_test_data() + increment)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_write_to_an_import_is_ordered_between_the_producers(library, gpu, dtype):
    with library.use_new_stream():
        foreign, expected = library.upload(make_test_data(dtype)), make_test_data(dtype)
        array = triga.from_dlpack(foreign)
        for _ in range(2):
            library.enqueue_slow_work()
            foreign += 1
            array[1::3] *= 2
            foreign += 1
            expected += 1
            expected[1::3] *= 2
            expected += 1
        np.testing.assert_array_equal(library.download(foreign), expected)


@pytest.mark.parametrize("on_new_stream", [False, True])
def test_consumers_write_reaches_only_the_exported_array(library, gpu, on_new_stream):
    with library.use_new_stream() if on_new_stream else nullcontext():
        for _ in range(2):
            array = triga.asarray(make_test_data(), device=gpu)
            backup, pending = array.copy(), array * 2
            foreign = library.from_dlpack(array)
            library.enqueue_slow_work()
            foreign += 1
            del foreign
            np.testing.assert_array_equal(np.asarray(array + 0), make_test_data() + 1)
            np.testing.assert_array_equal(np.asarray(backup), make_test_data())
            np.testing.assert_array_equal(np.asarray(pending), make_test_data() * 2)


def test_copy_of_a_borrow_is_synchronous(library, gpu):
    with library.use_new_stream():
        foreign = library.upload(make_test_data())
        with triga.borrow(foreign) as memory:
            enqueue_slow_triga_work(gpu)
            backup = memory.array().copy()
            foreign += 1
            np.testing.assert_array_equal(library.download(foreign), make_test_data() + 1)
            np.testing.assert_array_equal(np.asarray(backup), make_test_data())


def test_negative_stride_view_is_exported_as_a_copy(library, gpu):
    array = triga.asarray(make_test_data(), device=gpu)
    np.testing.assert_array_equal(library.download(library.from_dlpack(array[::-1])), make_test_data()[::-1])
