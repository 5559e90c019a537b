"""The cuda back end: cuDNN's convolutions, generated kernels for fused formulas, and CuPy for the rest.

Only `backend`, `capture` and `convolution` import NVIDIA's packages.
"""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING

from resnet_cli.backends.base import Backend, NoGpuError
from resnet_cli.errors import ResnetError, require
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.graph import laid_out

if TYPE_CHECKING:
    from resnet_cli.backends.cuda.lowering import KernelBackend

PRECISIONS = ("tf32", "fp32")


def open_gpu(gpu: int, precision: str | None = None) -> Backend:
    """A back end on card `gpu`. Convolutions use `precision`, else $RESNET_GPU_PRECISION, else tf32."""
    precision = (precision or os.environ.get("RESNET_GPU_PRECISION") or "tf32").lower()
    if precision not in PRECISIONS:
        raise ResnetError(f"Unknown precision {precision!r}; RESNET_GPU_PRECISION may be tf32 or fp32.")
    try:
        backend = _start(gpu, strict=precision == "fp32")
        _try_out(backend)
        return backend
    except Exception as error:  # drivers, loaders and compilers each have errors of their own
        raise NoGpuError(
            f"GPU {gpu} cannot be used. " + " ".join((str(error) or repr(error)).split())
        ) from error


def _start(gpu: int, strict: bool) -> KernelBackend:
    try:
        cupy = require("cupy", extra="cuda")
    except ResnetError as problem:
        raise ResnetError(
            f'{problem}, or ".[cuda12]" for a CUDA 12 driver, as on Colab and Kaggle.'
        ) from None
    if not 0 <= gpu < (count := cupy.cuda.runtime.getDeviceCount()):
        raise ResnetError(f"This machine has {count}, numbered from 0.")
    # cuDNN opens these by name, which fails for the copies that pip installs unless they are loaded.
    for library in ("cudart", "nvrtc", "cublasLt"):
        require("cuda.pathfinder", extra="cuda").load_nvidia_dynamic_lib(library)
    require("cudnn", extra="cuda")
    from resnet_cli.backends.cuda.backend import CudaBackend

    return CudaBackend(gpu, strict)


def _try_out(backend: KernelBackend) -> None:
    """A card that is too old for the libraries opens, and fails only at its first kernel or convolution."""
    shape = (8, 8, 1, 1)
    x, w, y = (laid_out(backend.zeros(math.prod(shape)), shape) for _ in range(3))
    backend.assign(x, 1)
    backend.bind_convolution(Convolution(), {"x": x, "w": w, "y": y}, "y")
    backend.synchronize()
