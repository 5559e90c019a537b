"""Filling the kernel cache on all cores, in processes because llvmlite lets one thread in at a time."""

import pickle
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from resnet_cli.backends.cache import open_cache
from resnet_cli.backends.native.jit.compiler import Kernel, is_compiled, stored_code
from resnet_cli.backends.native.jit.target import Target

LEAST_SHARE = 12  # kernels; fewer would not repay a process's start
_HELPER = f"import sys; sys.path = sys.argv[1:]; import {__name__} as job; job.compile_from_input()"


def compile_ahead(kernels: Iterable[Kernel], target: Target, cores: int) -> None:
    """Only a short cut: a kernel that a helper does not store is compiled when it is needed."""
    missing = [kernel for kernel in dict.fromkeys(kernels) if not is_compiled(kernel, target)]
    missing.sort(key=lambda kernel: type(kernel).__name__)  # so that each share has as many of each kind
    if (helpers := min(cores, len(missing) // LEAST_SHARE)) > 1 and open_cache():
        with ThreadPoolExecutor(helpers) as pool:
            list(pool.map(lambda first: _delegate(missing[first::helpers], target), range(helpers)))


def _delegate(kernels: Sequence[Kernel], target: Target) -> None:
    command = [sys.executable, "-c", _HELPER, *map(str, sys.path)]
    with suppress(OSError):
        subprocess.run(command, input=pickle.dumps((kernels, target)), capture_output=True, check=False)


def compile_from_input() -> None:
    kernels, target = pickle.load(sys.stdin.buffer)
    for kernel in kernels:
        stored_code(kernel, target)
