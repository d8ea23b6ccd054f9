"""A write is visible in the same arrays as in NumPy, or raises an exception."""

import pickle
import random

import numpy as np
import pytest
from helpers import assert_array_equal, make_array_pair

import triga

STATEMENTS = """
a[0][1] = 5
a[1:][::-1][0, 2:] = 7
a.T[1] = a[:, 0]
a.mT[2][:2] += 100
a[1:] += a[:-1]
a[:, 1] *= 2
a[0][1] -= 3
a[[2, 0]] += 1
a[a > 9] = 0
a[1][a[1] > 9] = -1
a[1:, :2][[1, 0], [0, 1]] = [8, 9]
a[xp.argmax(a[:, 0])][1] = 5
a[xp.argmax(a[:, 0])][xp.asarray([3, 1])] = 5
a[1, 1, ...][()] = 5
a[:0][:] = 1
xp.reshape(a, (2, 6))[1, 1:4] = 5
xp.flip(a, axis=1)[0, 0] = 5
xp.moveaxis(a, 0, 1)[3] = np.arange(3)
xp.permute_dims(a, (1, 0))[3, 0] = 5
xp.squeeze(xp.expand_dims(a, axis=0), axis=0)[2] = 5
xp.unstack(a, axis=1)[2][0] = 5
xp.asarray(a)[0] = 5
for row in a: row += 1
v = a[1]; a[1, 0] = 50; a[0] = v
v = a[1]; b = v + 0; a[1, 0] = 7; a[2] = v + b; a[1, 1] = 8; a[0] = v
v = a[1]; a += 1; a[0] = v
v, w = a[1:], a[:2]; v[0] = 9; a[2] = w[1]
b = a + 0; v = b[0]; a[0] = 0; del b; v[1] = 9; a[1] = v
a[0, 0], a[0, 1] = a[0, 1], a[0, 0]
s = a[0, 1]; s += 1
b = a[[0, 1]]; b[0] = 5
b = a * 2; a[0] = 1; a += b
b = a; b += 1
s = a[0, 0]; t = s; t += 1; a[1, 1] = s; a[1, 2] = t
s = xp.sum(a); t = s; t *= 2; t **= 2; a[1, 1] = s
s = xp.max(a) + 1; t = s; t -= 1; a[1, 1] = s
s = xp.asarray(xp.max(a)); t = s; t -= 1; a[1, 1] = s
s = xp.unstack(a[0])[1]; s += 1
s = xp.flip(a[0, 1, ...]); s += 1
for s in a[0]: s += 1
a[xp.asarray(1)][0] = 5
a[np.asarray(1)][0] = 5
a[np.int8(1)][0] = 5
f = xp.reshape(a[:, :2], (-1,)); f -= 100
f = xp.reshape(a[:, ::2], (-1,)); f -= 100
f = xp.reshape(a.T, (-1,)); f -= 100
f = xp.reshape(a.T, (2, 2, 3)); f[0] = 100
b = a.T + 1; xp.reshape(b, (-1,))[0] = 5; xp.reshape(b.T, (-1,))[1] = 6; a[...] = b.T
b = (a + 1)[:, :2]; xp.reshape(b, (-1,))[0] = 5; a[:, 2:] = b
xp.einsum("ii->i", a[:, 1:])[...] = -1
xp.einsum("ij->ji", a)[0, 1:] = -1
xp.einsum("iji->ji", xp.reshape(a, (2, 3, 2)))[[0, 2], 1] += 50
xp.einsum("ij->i", a[:, :1])[...] = -1
xp.real(a)[0] = -1
xp.conj(a)[0] = -1
xp.diff(a, n=0)[0] = -1
xp.meshgrid(a[0])[0][0] = -1
z = a + 1j; xp.imag(z)[1:] = a[:2]; xp.real(z.T)[0] *= 2; a[...] = xp.real(z) - xp.imag(z)
z = a + 1j; r = xp.real(z); xp.imag(z)[a > 9] = np.inf; z[0] = 7; a[...] = r
b = xp.broadcast_to(a[0], (2, 4)); a[0, 0] = 1; a[1:] = b
b, c = xp.broadcast_arrays(a[0], a); a[0, 0] = 1; c[1] = b[2]
""".strip().splitlines()


@pytest.mark.parametrize("statement", STATEMENTS)
def test_statement_has_numpys_effect(statement):
    x, a = make_array_pair(3, 4)
    exec(statement, {"a": x, "xp": triga, "np": np})
    exec(statement, {"a": a, "xp": np, "np": np})
    assert_array_equal(x, a)


@pytest.mark.parametrize("seed", range(20))
def test_nested_slices_read_and_write_their_base(seed):
    rng = random.Random(seed)
    v, w = x, a = make_array_pair(40, 30, dtype="int32")
    for step in range(8):
        bounds = [rng.choice([None, None, None, 1, -2, 50]) for _ in range(4)]
        key = slice(*bounds[:2], rng.choice([1, -1, 2])), slice(*bounds[2:], rng.choice([1, -1, -3]))
        key = key[: rng.choice([1, 2])]
        v, w = v[key], w[key]
        v += step
        w += step
        assert_array_equal(v, w)
    assert_array_equal(x, a)


def test_long_chain_of_slices_stays_a_view():
    v, w = x, a = make_array_pair(100_000)
    for _ in range(99_990):
        v, w = v[1:], w[1:]
    v[0] = w[0] = -1
    assert_array_equal(x, a)


@pytest.mark.parametrize(
    "make_array",
    [
        lambda a: triga.broadcast_to(triga.asarray(a), (2, 3)),
        lambda a: triga.broadcast_arrays(triga.asarray(a), triga.zeros((2, 1)))[0],
        lambda a: triga.from_dlpack(np.broadcast_to(a, a.shape)),
        lambda a: triga.borrow(a).array(),
    ],
)
def test_write_to_read_only_array_raises(make_array):
    x = make_array(np.ones((1, 3)))
    with pytest.raises(ValueError, match="read-only"):
        x[0][1] = 5
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    writable = x.copy()
    writable[0][1] = 5
    assert (x[0, 1].item(), writable[0, 1].item()) == (1, 5)


def test_imaginary_part_of_a_real_array_is_read_only():
    zeros = triga.imag(make_array_pair(3)[0])
    with pytest.raises(ValueError, match="read-only"):
        zeros[0] = 1
    assert zeros.tolist() == [0, 0, 0]


def test_scalar_is_immutable_through_pickling():
    for scalar in (make_array_pair(3)[0][1], pickle.loads(pickle.dumps(make_array_pair(3)[0][1]))):
        with pytest.raises(TypeError, match="immutable"):
            scalar[...] = 1
        assert scalar.item() == 14


def test_reshape_without_a_copy_is_a_view_or_raises():
    x, _ = make_array_pair(3, 4)
    triga.reshape(x[:, ::2], (-1,), copy=False)[1] = -1
    assert x[0, 2] == -1
    with pytest.raises(ValueError, match="copy=False"):
        triga.reshape(x.T, (-1,), copy=False)


def test_live_view_does_not_make_writes_copy_the_base():
    x = triga.asarray(np.zeros((1000, 100), "float32"))
    row = x[3]
    with triga.profile() as profile:
        x[3][1] = 5
        x[3, :2] += 1
        row[2] = 7
    assert row[:4].tolist() == [1, 6, 7, 0]
    assert sum(row.bytes for row in profile.by_kernel()) < 1000
    assert sum(row.calls for row in profile.by_kernel() if row.name != "compile") <= 4


def test_repeated_slicing_does_not_accumulate_views():
    x = triga.arange(20_001)
    for _ in range(20_000):
        x = x[1:]
    assert x.tolist() == [20_000]
