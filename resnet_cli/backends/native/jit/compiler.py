"""Compiling traced kernels, and keeping their machine code on disk."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from resnet_cli.backends.cache import cached, is_cached
from resnet_cli.backends.native.jit.codegen import new_machine, object_file
from resnet_cli.backends.native.jit.target import Target
from resnet_cli.backends.native.jit.trace import Trace

_loading = threading.Lock()


class Kernel(ABC):
    """A frozen dataclass whose fields decide its code, so that its repr identifies that code."""

    @property
    @abstractmethod
    def name(self) -> str:
        """For `resnet time`."""

    @property
    @abstractmethod
    def arguments(self) -> Sequence[str]:
        """The names by which `trace` asks for its arrays."""

    @property
    @abstractmethod
    def tasks(self) -> int:
        """How many independent pieces its work has. Results never depend on which thread takes which."""

    @abstractmethod
    def trace(self, t: Trace) -> None:
        """Write the code for task `t.task`."""


def source_of(kernel: Kernel, target: Target) -> str:
    trace = Trace(_name(kernel, target), target, kernel.arguments)
    kernel.trace(trace)
    return trace.finish()


def machine_code(kernel: Kernel, target: Target) -> bytes:
    return object_file(source_of(kernel, target), target.processor)


@cache
def address_of(kernel: Kernel, target: Target) -> int:
    """The entry point of the compiled kernel, which stays loaded for the life of the process."""
    with _loading:
        engine = _engine(target)
        engine.add_object_file(llvm.ObjectFileRef.from_data(stored_code(kernel, target, machine_code)))
        engine.finalize_object()
        return int(engine.get_function_address(_name(kernel, target)))


def stored_code(kernel: Kernel, target: Target, make: Callable[[Kernel, Target], bytes]) -> bytes:
    return cached(_name(kernel, target), lambda: make(kernel, target))


def is_compiled(kernel: Kernel, target: Target) -> bool:
    return is_cached(_name(kernel, target))


@cache
def _name(kernel: Kernel, target: Target) -> str:
    identity = f"{code_version()} {target} {target.features} {kernel!r}"
    return "k" + hashlib.sha256(identity.encode()).hexdigest()[:40]


def traced_files() -> list[Path]:
    """All of our code that tracing can run."""
    package = Path(__file__).parents[3]
    return sorted(path for name in ("backends", "ops") for path in (package / name).rglob("*.py"))


@cache
def code_version() -> str:
    sources = b"".join(path.read_bytes() for path in traced_files())
    return f"{llvmlite.__version__} {np.__version__} {hashlib.sha256(sources).hexdigest()}"


@cache
def _engine(target: Target) -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), new_machine(target.processor))  # it owns that
