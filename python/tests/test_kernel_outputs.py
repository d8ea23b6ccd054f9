"""The outputs of one launch must not overlap."""

import random

import numpy as np
import pytest

import triga

SOURCE = """
@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;

@compute @workgroup_size(1)
fn main() { a[0] = 1; b[1] = 2; }
"""


@pytest.fixture(scope="module")
def host_kernel():
    return triga.Kernel(SOURCE, device="host")


def test_array_and_its_view_are_rejected():
    kernel, x = triga.Kernel(SOURCE), triga.zeros(4, dtype=triga.float32)
    for a, b in [(x, x), (x, x[:2]), (x[1:], x[:2])]:
        with pytest.raises(ValueError, match="same memory"):
            kernel.launch(threads=1, a=a, b=b)
    assert x.tolist() == [0, 0, 0, 0]
    kernel.launch(threads=1, a=x[::2], b=x[1::2])
    assert x.tolist() == [1, 0, 0, 2]


def test_parts_of_a_complex_array_are_disjoint(host_kernel):
    z = triga.zeros(2, dtype=triga.complex64, device="host")
    host_kernel.launch(threads=1, a=triga.real(z), b=triga.imag(z))
    assert z.tolist() == [1, 2j]


def test_imports_and_borrows_of_one_memory_are_rejected(host_kernel):
    a = np.zeros(4, "float32")
    with pytest.raises(ValueError, match="same memory"):
        host_kernel.launch(threads=1, a=triga.from_dlpack(a), b=triga.from_dlpack(a[:2]))
    with pytest.raises(ValueError, match="same memory"), triga.borrow(a) as memory:
        host_kernel.launch(threads=1, a=memory, b=triga.from_dlpack(a)[:2])
    host_kernel.launch(threads=1, a=triga.from_dlpack(a[:2]), b=triga.from_dlpack(a[2:]))
    assert a.tolist() == [1, 0, 0, 2]


def test_random_views_are_rejected_exactly_when_they_overlap(host_kernel):
    choose = random.Random(0).choice
    x, expected = triga.zeros((6, 12), dtype=triga.float32, device="host"), np.zeros((6, 12), "float32")
    for _ in range(200):
        keys = [tuple(slice(choose([2, 3, 4]), None, choose([2, 3, -2, -3, 5])) for _ in range(2)) for _ in range(2)]
        a, b = (expected[key] for key in keys)
        if np.shares_memory(a, b):
            with pytest.raises(ValueError, match="same memory"):
                host_kernel.launch(threads=1, a=x[keys[0]], b=x[keys[1]])
        else:
            host_kernel.launch(threads=1, a=x[keys[0]], b=x[keys[1]])
            a.flat[:1], b.flat[1:2] = 1, 2
    assert x.tolist() == expected.tolist()
