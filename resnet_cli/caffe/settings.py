"""What pycaffe sets for the whole process: the device, the seed and the log."""

import logging
import os
import sys
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np

from resnet_cli import backends
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types import LAYER_TYPES
from resnet_cli.runs.log import CaffeFormatter, attached

logger = logging.getLogger(__name__)

_GLOG_LEVELS = {"1": logging.WARNING, "2": logging.ERROR, "3": logging.CRITICAL}


@dataclass
class _Settings:
    wants_gpu: bool = False
    device: int = 0
    seeds: np.random.Generator = field(default_factory=np.random.default_rng)
    log_level: int | None = None


_settings = _Settings()


def set_mode_cpu() -> None:
    _settings.wants_gpu = False


def set_mode_gpu() -> None:
    """Nets made from now on use the GPU, if there is one."""
    _settings.wants_gpu = True


def set_device(device: int) -> None:
    _settings.device = device


def set_random_seed(seed: int) -> None:
    """Nets and solvers made from now on draw the same numbers in every run of the script."""
    _settings.seeds = np.random.default_rng(seed)


def next_seed() -> int:
    return int(_settings.seeds.integers(2**63))


def backend_for(nets: Iterable[pb.NetParameter]) -> backends.Backend:
    if _settings.wants_gpu and any(layer.type == "Python" for net in nets for layer in net.layer):
        logger.warning("A net with Python layers runs on the CPU.")
    elif _settings.wants_gpu:
        try:
            return backends.select(gpu=_settings.device)
        except backends.NoGpuError as problem:
            _settings.wants_gpu = False
            logger.warning(
                "There is no usable GPU; running on the CPU. (%s)", str(problem).partition("\n")[0]
            )
    return backends.select()


def init_log(level: int = 0, stderr: bool = True) -> None:
    """Show the log from this level on: 0 for everything, 1 for warnings, 2 for errors."""
    _settings.log_level = level


def log(message: str) -> None:
    with shown_log():
        logger.info("%s", message)


def shown_log() -> AbstractContextManager[None]:
    """Caffe's log lines go to stderr, unless `init_log` or GLOG_minloglevel says otherwise."""
    level = os.environ.get("GLOG_minloglevel") if _settings.log_level is None else _settings.log_level  # noqa: SIM112
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(CaffeFormatter())
    handler.setLevel(_GLOG_LEVELS.get(str(level), logging.INFO))
    return attached(handler)


def layer_type_list() -> list[str]:
    return sorted(LAYER_TYPES)


def has_nccl() -> bool:
    return False


def solver_count() -> int:
    return 1


def solver_rank() -> int:
    return 0


def set_solver_count(count: int) -> None:
    if count != 1:
        raise ResnetError(
            "A script runs one solver. To train on several GPUs, use mpiexec with resnet train."
        )


def set_solver_rank(rank: int) -> None:
    set_solver_count(rank + 1)


def set_multiprocess(enabled: bool) -> None:
    """It has no effect on a single solver."""


class Timer:
    """After `start` and `stop`, `ms` has the milliseconds between them."""

    ms = _started = 0.0

    def start(self) -> None:
        self._started = time.perf_counter()

    def stop(self) -> None:
        self.ms = (time.perf_counter() - self._started) * 1000
