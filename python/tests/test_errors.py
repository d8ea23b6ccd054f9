"""Each invalid statement raises the conventional exception type, with a message that names the cause."""

import numpy as np
import pytest

import triga

CYCLIC_LIST = []
CYCLIC_LIST.append(CYCLIC_LIST)

ERROR_CASES = [
    ("x + x.T", ValueError, r"\[2, 3\].*\[3, 2\]"),
    ("x[2]", IndexError, "index 2"),
    ("x[0, 0, 0]", IndexError, "3 axes"),
    ("x[1.5]", IndexError, "float is not a valid index"),
    ("x[::0]", ValueError, "step"),
    ("x[triga.asarray([5])].tolist()", IndexError, "index 5 is out of range for an axis of length 2; indices"),
    ("x[0] = x", ValueError, "does not broadcast"),
    ("x[0] += x", ValueError, "in place"),
    ("x += 1j", TypeError, "complex64.*float32"),
    ("x @= x.T", ValueError, "in place"),
    ("x & x", TypeError, "float32"),
    ("x + np.ones(3)", TypeError, "numpy.ndarray.*triga.asarray"),
    ("np.ones(3) + x", TypeError, "triga.asarray"),
    ("x == [1, 2, 3]", TypeError, "list.*triga.asarray"),
    ("x + None", TypeError, "NoneType"),
    ("pow(x, 2, 3)", TypeError, "modulus"),
    ("hash(x)", TypeError, "unhashable"),
    ("bool(x)", ValueError, "any"),
    ("range(x[0, 0])", TypeError, "not an integer"),
    ("list(x[0, 0])", TypeError, "0-d"),
    ("np.asarray(x, copy=False)", ValueError, "copy"),
    ("triga.sum(np.ones(3))", TypeError, "triga.asarray"),
    ("triga.sum(x, axis=2)", IndexError, "axis 2"),
    ("triga.zeros(-1)", ValueError, "negative"),
    ("triga.zeros(2, dtype='float16')", TypeError, "float16.*float32"),
    ("triga.zeros(2, device=0)", TypeError, "selector"),
    ("triga.full(2, 300, dtype=triga.uint8)", ValueError, "300 does not fit in uint8"),
    ("triga.asarray([[1], [2, 3]])", ValueError, "inhomogeneous"),
    ("triga.asarray([1, [2]])", ValueError, "inhomogeneous"),
    ("triga.asarray([[2], 1])", ValueError, "inhomogeneous"),
    ("triga.asarray([[], 1])", ValueError, "inhomogeneous"),
    ("triga.asarray(CYCLIC_LIST)", ValueError, "64 deep"),
    ("triga.asarray(['1'])", TypeError, "str"),
    ("triga.asarray(np.ones(2, 'float16'))", TypeError, "format"),
    ("triga.asarray([1], copy=False)", ValueError, "copy=False"),
    ("triga.asarray(x, dtype=triga.int8, copy=False)", ValueError, "copy=False"),
    ("triga.from_dlpack([1])", AttributeError, "DLPack"),
    ("x.__dlpack__(dl_device=(10, 0))", BufferError, "10"),
    ("triga.eval(CYCLIC_LIST)", ValueError, "64 deep"),
    ("triga.eval(x, 'y')", TypeError, "str"),
    ("triga.eval(triga.zeros(1 << 50, dtype='int8'))", (MemoryError, ValueError), "bytes"),
    ("triga.select('cuda:99')", RuntimeError, "host"),
    ("triga.opencl.from_raw(0, 0)", (ValueError, RuntimeError), "null|OpenCL"),
    ("triga.opencl.from_raw(1 << 64, 0)", ValueError, "out of range"),
    ("triga.opencl.from_raw(x, 0)", TypeError, "int_ptr"),
    ("triga.cuda.stream('host')", ValueError, "CUDA"),
]


@pytest.mark.parametrize(("statement", "exception", "message"), ERROR_CASES, ids=[row[0] for row in ERROR_CASES])
def test_invalid_statement_raises(statement, exception, message):
    x = triga.ones((2, 3), dtype=triga.float32)
    with pytest.raises(exception, match=message):
        exec(statement, {"x": x, "np": np, "triga": triga, "CYCLIC_LIST": CYCLIC_LIST})
    assert x.tolist() == [[1] * 3] * 2
