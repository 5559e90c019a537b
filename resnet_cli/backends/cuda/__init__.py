"""The cuda back end: cuDNN's convolutions, generated kernels for fused formulas, and CuPy for the rest.

Only `backend`, `capture` and `convolution` import NVIDIA's packages.
"""

import os

from resnet_cli.backends.base import Backend, NoGpuError
from resnet_cli.errors import ResnetError, require

PRECISIONS = ("tf32", "fp32")


def open_gpu(gpu: int, precision: str | None = None) -> Backend:
    """A back end on card `gpu`. Convolutions use `precision`, else $RESNET_GPU_PRECISION, else tf32."""
    precision = (precision or os.environ.get("RESNET_GPU_PRECISION") or "tf32").lower()
    if precision not in PRECISIONS:
        raise ResnetError(f"Unknown precision {precision!r}; RESNET_GPU_PRECISION may be tf32 or fp32.")
    try:
        count = require("cupy", extra="cuda").cuda.runtime.getDeviceCount()
        if not 0 <= gpu < count:
            raise ResnetError(f"This machine has {count}, numbered from 0.")
        # cuDNN opens these by name, which fails for the copies that pip installs unless they are loaded.
        for library in ("cudart", "nvrtc", "cublasLt"):
            require("cuda.pathfinder", extra="cuda").load_nvidia_dynamic_lib(library)
        require("cudnn", extra="cuda")
        from resnet_cli.backends.cuda.backend import CudaBackend

        return CudaBackend(gpu, strict=precision == "fp32")
    except (ResnetError, RuntimeError) as error:
        raise NoGpuError(f"GPU {gpu} cannot be used. " + " ".join(str(error).split())) from error
