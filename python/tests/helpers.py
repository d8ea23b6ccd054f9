from pathlib import Path

import numpy as np

import triga


def assert_array_equal(actual, expected):
    """Asserts that `actual` has the shape, element type and elements of `expected`."""
    assert isinstance(actual, triga.Array)
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def assert_array_close(actual, expected):
    assert isinstance(actual, triga.Array)
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=2e-6, atol=1e-6, strict=True)


def make_array_pair(*shape, dtype="float32"):
    """Returns a Triga array and a NumPy array of the same unsorted integer values."""
    values = (np.arange(np.prod(shape, dtype=int)) * 37 % 23).astype(dtype).reshape(shape)
    return triga.asarray(values), values


def run_example(heading):
    """Runs the first Python code block under `heading` in docs/python.md."""
    section = (Path(__file__).parents[2] / "docs/python.md").read_text().split(f"# {heading}\n")[1]
    exec(section.split("```python\n")[1].split("```")[0], {"triga": triga, "np": np})
