"""Compiling traced kernels, and keeping their machine code on disk."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from resnet_cli.backends.cache import cached, is_cached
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


def machine_code(kernel: Kernel, target: Target, name: str = "kernel") -> bytes:
    """An object file that defines the function `name`."""
    trace = Trace(name, target, kernel.arguments)
    kernel.trace(trace)
    machine = _machine(target)
    module = llvm.parse_assembly(trace.finish())
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()  # the trace is already unrolled and vectorised
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


@cache
def address_of(kernel: Kernel, target: Target) -> int:
    """The entry point of the compiled kernel, which stays loaded for the life of the process."""
    with _loading:
        engine = _engine(target)
        engine.add_object_file(llvm.ObjectFileRef.from_data(stored_code(kernel, target)))
        engine.finalize_object()
        return int(engine.get_function_address(_name(kernel, target)))


def stored_code(kernel: Kernel, target: Target) -> bytes:
    name = _name(kernel, target)
    return cached(name, lambda: machine_code(kernel, target, name))


def is_compiled(kernel: Kernel, target: Target) -> bool:
    return is_cached(_name(kernel, target))


@cache
def _name(kernel: Kernel, target: Target) -> str:
    identity = f"{_code_version()} {target} {target.features} {kernel!r}"
    return "k" + hashlib.sha256(identity.encode()).hexdigest()[:40]


def traced_files() -> list[Path]:
    """All of our code that tracing can run."""
    package = Path(__file__).parents[3]
    return sorted(path for name in ("backends", "ops") for path in (package / name).rglob("*.py"))


@cache
def _code_version() -> str:
    sources = b"".join(path.read_bytes() for path in traced_files())
    return f"{llvmlite.__version__} {np.__version__} {hashlib.sha256(sources).hexdigest()}"


def _new_machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, jit=True)


_machine = cache(_new_machine)


@cache
def _engine(target: Target) -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine(target))  # it owns its machine
