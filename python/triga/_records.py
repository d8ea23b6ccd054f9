"""The named tuples that functions return."""

from typing import NamedTuple

from triga._triga import Array, DType


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class Statistics(NamedTuple):
    """A device's compilation and launch counts since it was opened, and its memory pool's usage in bytes."""

    kernels_compiled: int
    launches: int
    bytes_in_use: int
    bytes_idle: int
    bytes_at_peak: int


class ProfileRow(NamedTuple):
    """Statistics for one kernel, one kind of transfer, or one scope. Times are in seconds."""

    name: str
    calls: int
    total: float
    min: float
    max: float
    bytes: int
