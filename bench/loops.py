"""Times element loops through the Python module, for a new index in each step and for a repeated one."""

import json
import statistics
import time
from collections.abc import Callable, Sequence

import triga

ROW_COUNT = 4096
BATCH_COUNT = 5
FIRST_TIMED_ROW = 5


def scale_row(a: triga.Array, i: int) -> None:
    a[i, :] = a[i, :] * 0.5 + 1


def subtract_dot_product(a: triga.Array, i: int) -> None:
    a[i, 0] -= a[:i, 1] @ a[:i, 2]


def subtract_previous_row(a: triga.Array, i: int) -> None:
    a[i] -= 0.3 * a[i - 1]


def swap_elements(a: triga.Array, i: int) -> None:
    a[i, 0], a[i - 1, 1] = a[i - 1, 1], a[i, 0]


def time_loop(step: Callable[[triga.Array, int], None], indices: Sequence[int]) -> float:
    """Returns the microseconds for each step."""
    a = triga.full((ROW_COUNT, 2048), 0.01, dtype=triga.float32)
    triga.eval(a)
    triga.synchronize()
    start = time.perf_counter()
    for i in indices:
        step(a, i)
    triga.eval(a)
    triga.synchronize()
    return (time.perf_counter() - start) / len(indices) * 1e6


def main() -> None:
    for step in (scale_row, subtract_dot_product, subtract_previous_row, swap_elements):
        # A sum of at most four terms has a kernel for its length. Those and one residue class warm up the kernels, so
        # that no timed batch has seen its indices.
        time_loop(step, range(1, FIRST_TIMED_ROW))
        batches = [range(FIRST_TIMED_ROW + residue, ROW_COUNT, BATCH_COUNT + 1) for residue in range(BATCH_COUNT + 1)]
        new = [time_loop(step, indices) for indices in batches][1:]
        repeated = [time_loop(step, [ROW_COUNT // 2] * len(indices)) for indices in batches][1:]
        new_us, repeated_us = statistics.median(new), statistics.median(repeated)
        record = {"new_us": new_us, "repeated_us": repeated_us, "ratio": new_us / repeated_us}
        print(json.dumps({"workload": step.__name__} | {name: round(value, 2) for name, value in record.items()}))


if __name__ == "__main__":
    main()
