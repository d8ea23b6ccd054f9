#!/usr/bin/env python3
"""Times every family of array functions on Triga and on CuPy, and checks that their results agree.

Each function is one expression for both, over four types, three layouts and four odd shapes. It prints one JSON line
for each case, and a summary to standard error.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

import triga

SHAPES = {"small": (37, 29), "tall": (1_000_003, 17), "wide": (17, 1_000_003), "square": (4099, 4093)}
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "contiguous": lambda a: a,
    "strided": lambda a: a[:, ::2],
    "transposed": lambda a: a.T,
}
FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "int32")
ALL = (*NUMBERS, "bool")
BATCH_SECONDS = 0.001
SLOWDOWN_THRESHOLD = 1.5


@dataclass
class Inputs:
    """Two operands, a mask, indices of rows and a few values, all on one library's device."""

    layout: str
    stored_x: Any
    stored_y: Any
    mask: Any
    rows: Any
    few: Any

    # Each use creates a new view, or Triga would reuse the contiguous copy from an earlier use.
    @property
    def x(self) -> Any:
        return LAYOUTS[self.layout](self.stored_x)

    @property
    def y(self) -> Any:
        return LAYOUTS[self.layout](self.stored_y)


def assign_into_ones(xp: Any, a: Inputs, where: Any, value: Any) -> Any:
    target = xp.ones(a.x.shape, dtype=a.x.dtype)
    target[where] = value
    return target


def add_at_rows(xp: Any, a: Inputs) -> Any:
    target = xp.zeros(a.x.shape[0], dtype=a.x.dtype)
    (cupy.add.at if xp is cupy else xp.add_at)(target, a.rows, a.x[:, 0])
    return target


def flatten(xp: Any, x: Any) -> Any:
    return xp.reshape(x, (-1,))


def compute_gram(a: Inputs) -> Any:
    return a.x.T @ a.y if a.x.shape[0] > a.x.shape[1] else a.x @ a.y.T


FUNCTIONS: dict[str, tuple[tuple[str, ...], Callable[[Any, Inputs], Any]]] = {
    "create/full": (ALL, lambda xp, a: xp.ones_like(a.x)),
    "create/arange": (NUMBERS, lambda xp, a: xp.arange(min(a.x.size, 1 << 24), dtype=a.x.dtype)),
    "create/tril": (ALL, lambda xp, a: xp.tril(a.x)),
    "elementwise/add": (NUMBERS, lambda xp, a: a.x + a.y),
    "elementwise/broadcast": (NUMBERS, lambda xp, a: a.x * a.y[:, :1]),
    "elementwise/floor_divide": (NUMBERS, lambda xp, a: a.x // a.y),
    "elementwise/compare": (ALL, lambda xp, a: a.x == a.y),
    "elementwise/bitwise": (("int32", "bool"), lambda xp, a: a.x ^ a.y),
    "elementwise/where": (ALL, lambda xp, a: xp.where(a.mask, a.x, a.y)),
    "elementwise/sin": (FLOATS, lambda xp, a: xp.sin(a.x)),
    "elementwise/log": (FLOATS, lambda xp, a: xp.log(a.x)),
    "elementwise/pow": (FLOATS, lambda xp, a: a.x**a.y),
    "move/concat": (ALL, lambda xp, a: (cupy.concatenate if xp is cupy else xp.concat)((a.x, a.y), axis=1)),
    "move/stack": (ALL, lambda xp, a: xp.stack((a.x, a.y), axis=-1)),
    "move/roll": (ALL, lambda xp, a: xp.roll(a.x, 3, axis=1)),
    "move/repeat": (ALL, lambda xp, a: xp.repeat(a.x, 2, axis=0)),
    "move/pad": (ALL, lambda xp, a: xp.pad(a.x, 1)),
    "index/take": (ALL, lambda xp, a: xp.take(a.x, a.rows, axis=0)),
    "index/mask": (ALL, lambda xp, a: a.x[a.mask]),
    "index/assign_slice": (ALL, lambda xp, a: assign_into_ones(xp, a, np.s_[1:, 1:], a.x[:-1, :-1])),
    "index/assign_mask": (ALL, lambda xp, a: assign_into_ones(xp, a, a.mask, False)),
    "index/add_at": (NUMBERS, add_at_rows),
    "index/bincount": (("int32",), lambda xp, a: xp.bincount(flatten(xp, a.x))),
    "reduce/sum": (ALL, lambda xp, a: xp.sum(a.x)),
    "reduce/sum_0": (ALL, lambda xp, a: xp.sum(a.x, axis=0)),
    "reduce/sum_1": (ALL, lambda xp, a: xp.sum(a.x, axis=1)),
    "reduce/max_1": (NUMBERS, lambda xp, a: xp.max(a.x, axis=1)),
    "reduce/argmax": (NUMBERS, lambda xp, a: xp.argmax(a.x)),
    "reduce/argmax_0": (NUMBERS, lambda xp, a: xp.argmax(a.x, axis=0)),
    "reduce/any_1": (ALL, lambda xp, a: xp.any(a.x, axis=1)),
    "reduce/std_0": (FLOATS, lambda xp, a: xp.std(a.x, axis=0)),
    "scan/sum_0": (ALL, lambda xp, a: (cupy.cumsum if xp is cupy else xp.cumulative_sum)(a.x, axis=0)),
    "scan/sum_1": (ALL, lambda xp, a: (cupy.cumsum if xp is cupy else xp.cumulative_sum)(a.x, axis=1)),
    "scan/diff": (NUMBERS, lambda xp, a: xp.diff(a.x)),
    "sort/flat": (NUMBERS, lambda xp, a: xp.sort(flatten(xp, a.x))),
    "sort/rows": (NUMBERS, lambda xp, a: xp.sort(a.x, axis=1)),
    "sort/argsort": (NUMBERS, lambda xp, a: xp.argsort(flatten(xp, a.x))),
    "search/searchsorted": (NUMBERS, lambda xp, a: xp.searchsorted(a.few, a.x)),
    "search/nonzero": (ALL, lambda xp, a: xp.nonzero(a.x)),
    "sets/unique": (ALL, lambda xp, a: (cupy.unique if xp is cupy else xp.unique_values)(a.x)),
    "sets/isin": (NUMBERS, lambda xp, a: xp.isin(a.x, a.few)),
    "products/matmul": (NUMBERS, lambda xp, a: compute_gram(a)),
    "products/matvec": (NUMBERS, lambda xp, a: a.x @ a.y[0, :]),
    "products/einsum": (NUMBERS, lambda xp, a: xp.einsum("ij,ij->i", a.x, a.y)),
}


def make_inputs(dtype: str, layout: str, shape: tuple[int, int]) -> tuple[Inputs, Inputs]:
    """The same values for CuPy and for Triga."""
    rows, columns = shape
    stored = {"contiguous": shape, "strided": (rows, 2 * columns), "transposed": (columns, rows)}[layout]
    random = cupy.random.default_rng(0)

    def generate_values(shape: Any) -> Any:
        uniform = random.random(shape)
        return uniform < 0.5 if dtype == "bool" else (1 + uniform * (99 if dtype == "int32" else 1)).astype(dtype)

    few = cupy.asarray(np.sort(generate_values(101).get()))
    arrays = (
        generate_values(stored),
        generate_values(stored),
        random.random(shape) < 0.5,
        random.integers(0, rows, rows),
        few,
    )
    return Inputs(layout, *arrays), Inputs(layout, *(triga.from_dlpack(array, copy=True) for array in arrays))


def measure_microseconds(step: Callable[[], Any], wait: Callable[[], Any]) -> float:
    def time_batch(iterations: int) -> float:
        start = time.perf_counter()
        for _ in range(iterations):
            step()
        wait()
        return (time.perf_counter() - start) / iterations

    once = time_batch(1)
    iterations = max(1, int(BATCH_SECONDS / once))
    return round(1e6 * min(once, time_batch(iterations), time_batch(iterations)), 1)


def is_equivalent(cupy_result: Any, triga_result: Any) -> bool:
    if isinstance(cupy_result, tuple):
        return all(map(is_equivalent, cupy_result, triga_result))
    triga_result = cupy.from_dlpack(triga_result)
    # CuPy's long sums in f32 drift by about this much.
    same = (
        cupy.allclose(cupy_result, triga_result, rtol=2e-3)
        if cupy_result.dtype.kind == "f"
        else cupy.array_equal(cupy_result, triga_result)
    )
    return cupy_result.shape == triga_result.shape and bool(same)


def run_cases(names: list[str], dtype: str, layout: str, timed: bool = True) -> Iterator[dict[str, Any]]:
    for shape in SHAPES:
        cupy_inputs, triga_inputs = make_inputs(dtype, layout, SHAPES[shape])
        for name in (name for name in names if dtype in FUNCTIONS[name][0]):

            def run_cupy(function: Callable = FUNCTIONS[name][1], operands: Inputs = cupy_inputs) -> Any:
                return function(cupy, operands)

            def run_triga(function: Callable = FUNCTIONS[name][1], operands: Inputs = triga_inputs) -> Any:
                result = function(triga, operands)
                triga.eval(result)
                return result

            case: dict[str, Any] = {"function": name, "dtype": dtype, "layout": layout, "shape": shape}
            case["agrees"] = is_equivalent(run_cupy(), run_triga())
            if timed:
                case["cupy_us"] = measure_microseconds(run_cupy, cupy.cuda.Device().synchronize)
                case["us"] = measure_microseconds(run_triga, triga.synchronize)
            yield case


def compile_kernels(names: list[str], dtype: str, layout: str) -> None:
    list(run_cases(names, dtype, layout, timed=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="*", default=[""], help="only functions whose names contain one of these")
    filters = parser.parse_args().filter
    names = [name for name in FUNCTIONS if any(text.lower() in name for text in filters)]
    groups = [(names, *group) for group in itertools.product(ALL, LAYOUTS)]
    # Compiling takes far longer than timing, so other processes fill both libraries' disk caches first.
    with multiprocessing.get_context("spawn").Pool(min(len(groups), os.cpu_count() or 1)) as pool:
        pool.starmap(compile_kernels, groups)

    results = []
    for case in itertools.chain.from_iterable(itertools.starmap(run_cases, groups)):
        print(json.dumps(case), flush=True)
        results.append(case)
    for family, members in itertools.groupby(sorted(results, key=get_family), get_family):
        speedups = [case["cupy_us"] / case["us"] for case in members]
        mean, slow = statistics.geometric_mean(speedups), sum(speedup < 1 / SLOWDOWN_THRESHOLD for speedup in speedups)
        print(f"| {family} | {len(speedups)} | {mean:.1f} | {min(speedups):.2f} | {slow} |", file=sys.stderr)
    if wrong := [case for case in results if not case["agrees"]]:
        sys.exit(f"{len(wrong)} results differ from CuPy's, first {wrong[0]}")


def get_family(case: dict[str, Any]) -> str:
    return case["function"].partition("/")[0]


if __name__ == "__main__":
    main()
