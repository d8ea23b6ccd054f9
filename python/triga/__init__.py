"""Lazy, fused arrays and WGSL kernels on CUDA, OpenCL, wgpu and the CPU.

This module is a namespace of the Python Array API standard, revision 2025.12.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from triga._triga import *  # noqa: F403

# isort: split
# The extension module has already added these two submodules to `sys.modules`.
import triga.cuda as cuda  # noqa: F401
import triga.opencl as opencl  # noqa: F401
from triga._inspection import __array_namespace_info__ as __array_namespace_info__
from triga._triga import __version__ as __version__

__array_api_version__ = "2025.12"
newaxis = None
