"""Filling the kernel cache on all cores, in processes because llvmlite lets one thread in at a time."""

import pickle
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from resnet_cli.backends.cache import open_cache
from resnet_cli.backends.native.jit import codegen, compiler
from resnet_cli.backends.native.jit.compiler import Kernel, is_compiled, source_of, stored_code
from resnet_cli.backends.native.jit.target import Target

LEAST_SHARE = 6  # kernels; fewer would not repay a process's start
_HELPER = "import runpy, sys; _, job, *sys.path = sys.argv; runpy.run_path(job, run_name='__main__')"


def compile_ahead(kernels: Iterable[Kernel], target: Target, cores: int) -> None:
    """Only a short cut: a kernel that is not stored here is compiled when it is needed."""
    missing = [kernel for kernel in dict.fromkeys(kernels) if not is_compiled(kernel, target)]
    helpers = min(cores, len(missing) // LEAST_SHARE) - 1
    if helpers < 1 or not open_cache():
        return
    queue = iter(missing)  # each worker takes the next
    with ThreadPoolExecutor(helpers) as pool:
        for _ in range(helpers):
            pool.submit(_delegate, queue, target)
        try:
            for kernel in queue:
                stored_code(kernel, target, compiler.machine_code)
        finally:
            missing.clear()  # so that Ctrl-C stops the helpers too


def _delegate(kernels: Iterator[Kernel], target: Target) -> None:
    def machine_code(kernel: Kernel, target: Target) -> bytes:
        assert helper.stdin and helper.stdout
        pickle.dump((source_of(kernel, target), target.processor), helper.stdin)
        helper.stdin.flush()
        return bytes(pickle.load(helper.stdout))

    command = [sys.executable, "-c", _HELPER, codegen.__file__, *map(str, sys.path)]
    with suppress(OSError, EOFError), Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as helper:
        for kernel in kernels:
            stored_code(kernel, target, machine_code)
