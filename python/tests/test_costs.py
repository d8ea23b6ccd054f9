"""A loop's launches grow with its steps, and its memory with neither those nor the array."""

import numpy as np
import pytest

import triga


def count_launches_and_bytes(run):
    with triga.profile() as profile:
        run()
    rows = [row for row in profile.by_kernel() if row.name != "compile"]
    return sum(row.calls for row in rows), sum(row.bytes for row in rows)


@pytest.mark.parametrize("step_count", [100, 1000])
def test_a_loop_of_reshaped_views_is_linear(step_count):
    base = triga.zeros((4, 4), dtype=triga.int32)
    triga.eval(base)

    def run():
        view = base
        for _ in range(step_count):
            view = triga.reshape(view, (16,))
            view += 1
            view = triga.reshape(view, (4, 4))
        triga.eval(base)

    launch_count, _ = count_launches_and_bytes(run)
    assert launch_count <= 2 * step_count
    assert base.tolist() == [[step_count] * 4] * 4


def subtract_previous_row(a, i):
    a[i] -= 2 * a[i - 1]


def swap_elements(a, i):
    a[i, 0], a[i - 1, 1] = a[i - 1, 1], a[i, 0]


@pytest.mark.parametrize("step", [subtract_previous_row, swap_elements])
def test_an_update_moves_as_many_bytes_in_a_larger_array(step):
    costs = []
    for row_count in (200, 2000):
        expected = np.arange(row_count * 256, dtype="int32").reshape(row_count, 256)
        actual = triga.asarray(expected, copy=True)

        def run(array=actual):
            for i in range(1, 20):
                step(array, i)
            triga.eval(array)

        costs.append(count_launches_and_bytes(run))
        for i in range(1, 20):
            step(expected, i)
        np.testing.assert_array_equal(np.asarray(actual), expected)
    assert costs[0] == costs[1]
