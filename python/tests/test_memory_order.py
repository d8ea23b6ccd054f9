"""Each function's result is a view, a scalar or a new array as NumPy's is, and its axes have NumPy's order in memory.

The memory order determines whether a later `reshape` is a view. The tests read it from a DLPack copy's strides.
"""

import copy
import itertools
import pickle

import numpy as np
import pytest

import triga

EXPRESSIONS = """
x + 1; -x; x * y; y * x; x + y[0]; x[:1] + y[:, :1]; x * np.int64(2); xp.where(x > 4, y, 0); xp.clip(x, 2, y)
xp.real(x); xp.imag(x); xp.conj(x); xp.round(x); xp.imag(x + 1j); xp.astype(x, xp.float32); xp.asarray(x, copy=True)
x.copy(); copy.copy(x); copy.deepcopy(x); pickle.loads(pickle.dumps(x)); xp.zeros_like(x); xp.full_like(x, 2)
xp.asarray(np.from_dlpack(x, device="cpu", copy=True)); xp.asarray([x, y])
xp.sum(x, axis=1); xp.max(x, axis=0, keepdims=True); xp.argmax(x, axis=1); xp.var(x, axis=2); xp.any(x, axis=0)
xp.count_nonzero(x, axis=0); xp.sum(x, axis=())
xp.cumulative_sum(x, axis=1); xp.cumulative_sum(x, axis=0, include_initial=True)
xp.diff(x); xp.diff(x, n=0); xp.diff(x, axis=0, prepend=y); xp.sort(x); xp.argsort(x); xp.isin(x, y)
xp.concat([x]); xp.concat([x, x], axis=1); xp.concat([x, y]); xp.stack([x, x], axis=1); xp.stack([x, y], axis=-1)
xp.roll(x, 1); xp.roll(x, 0, axis=1); xp.tile(x, (1, 1, 1, 1)); xp.tile(x, 2); xp.repeat(x, 1, axis=0); xp.pad(x, 1)
xp.pad(x, 0, "edge"); xp.tril(x); xp.triu(x); xp.take(x, [1, 0], axis=1); xp.take_along_axis(x, y % 2, axis=1)
x[[1, 0]]; x[:, [1, 0]]; x[..., [1, 0]]; x[[1, 0], :, [1, 0]]; x[0, :, [1, 0]]; x[:, None, [1, 0]]; x[y[0] % 2]
x[:, y[0] % 2]; x[0, 0][y % 4]; x[x[:, :, 0] >= 0]
x[:, x[0] >= 0]; x[xp.asarray(1)]; x[xp.argmin(x[0, 0] * 0)]; x[True]
x @ y.mT; x[:, :, None] @ y[..., None]; x @ y[0, 0]
xp.vecdot(x, y); xp.dot(x, y.mT); xp.tensordot(x, y, axes=([0], [0]))
xp.einsum("ijk", x); xp.einsum("kji", x)
xp.einsum("i...->...", x); xp.einsum("ijk,ijl->lki", x, y); xp.einsum("...k,...k", x, y)
xp.einsum("iji->ij", x[:2, :, :2]); xp.einsum("ijk,ijk->kij", x, y); xp.outer(x[0, 0], y[0, 0])
xp.reshape(x, (-1, 4)); xp.reshape(x, (2, -1)); xp.reshape(x, (2, 3, 2, 2)); xp.reshape(x, x.shape, copy=True)
xp.moveaxis(x, (0, 2), (1, 0)); xp.flip(x, axis=1); xp.squeeze(x[:1], axis=0); xp.unstack(x, axis=1)[1]; x.mT
xp.broadcast_arrays(x, y[0])[0]; xp.meshgrid(x[0, 0], y[0, 0])[0]; xp.broadcast_to(x[0], x.shape) + y
s; s + 1; s[...]; s[()]; s[None]
s.T; s.copy(); xp.asarray(s); xp.astype(s, xp.float32); xp.reshape(s, ()); xp.reshape(s, (1,))
xp.imag(s); xp.zeros_like(s); xp.where(s > 1, s, 0); xp.clip(s, 0, 1)
xp.sum(x); xp.argmax(x); xp.take(x, 1); xp.isin(s, x)
xp.dot(x, s); xp.dot(x[0], s); xp.dot(x[0] * 0.5, s)
xp.vdot(x, y); x[0, 0] @ y[0, 0]; xp.tensordot(x, y, axes=3); xp.einsum("ijk->", x); xp.searchsorted(x[0, 0] * 0, 1)
z; z + 1; z[...]; z[()]; z.T; z.copy(); xp.flip(z); xp.einsum("", z); xp.roll(z, 1); xp.reshape(z, (1,)); xp.real(z)
""".strip()


def make_operand(xp, order, step):
    """Returns an array of shape (2, 3, 4) with memory order `order`, whose innermost axis has stride `step`."""
    shape = [(2, 3, 4)[axis] for axis in order]
    base = xp.asarray(np.arange(24 * abs(step), dtype="int32").reshape(*shape[:2], -1))
    return xp.permute_dims(base[..., ::step], tuple(np.argsort(order).tolist()))


def observe_result(xp, expression, x_order, y_order, step):
    """Returns the strides of a copy of the result of `expression`, and the effect of an in-place write to it."""
    x, y = make_operand(xp, x_order, step), make_operand(xp, y_order, 1)
    variables = {"x": x, "y": y, "s": x[1, 1, 1], "z": x[1, 1, 1, ...]}
    result = alias = eval(expression, {"xp": xp, "np": np, "copy": copy, "pickle": pickle}, variables)
    packed = np.from_dlpack(xp.asarray(result), device="cpu", copy=True)
    strides = [stride // packed.itemsize for stride, extent in zip(packed.strides, packed.shape) if extent > 1]
    try:
        alias *= False
    except ValueError:
        return strides, "read-only"
    return strides, "in place" if alias is result else "rebound", np.asarray(x).tolist()


@pytest.mark.parametrize("expression", [item for line in EXPRESSIONS.splitlines() for item in line.split("; ")])
def test_result_has_numpys_aliasing_and_order(expression):
    """Runs on the host, since aliasing and memory order do not depend on the device."""
    orders = list(itertools.permutations(range(3)))
    default_device = triga.default_device()
    triga.set_default_device("host")
    try:
        for x_order, (y_order, step) in itertools.product(orders, [(orders[0], 1), (orders[3], -2), (orders[5], 1)]):
            arguments = expression, x_order, y_order, step
            assert observe_result(triga, *arguments) == observe_result(np, *arguments), arguments
    finally:
        triga.set_default_device(default_device)
