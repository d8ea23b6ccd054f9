"""The tests run on the default device, which `TRIGA_DEVICE` selects."""

from importlib.util import find_spec

import triga


def pytest_ignore_collect(collection_path):
    requirements = {
        "test_cuda_libraries.py": ("cuda", ["cupy", "torch"]),
        "test_pyopencl.py": ("opencl", ["pyopencl"]),
    }
    if collection_path.name in requirements:
        backend, libraries = requirements[collection_path.name]
        return backend in triga.absent_backends() or not any(map(find_spec, libraries)) or None
    return None
