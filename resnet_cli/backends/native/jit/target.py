"""The processor that kernels are compiled for."""

import os
from dataclasses import dataclass, field
from functools import cache

import llvmlite.binding as llvm

from resnet_cli.backends.base import ceil_div
from resnet_cli.errors import ResnetError
from resnet_cli.system.cores import cache_bytes


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str = field(repr=False)
    lanes: int  # floats in a vector register
    registers: int
    cache_bytes: int  # a core's second-level cache

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def processor(self) -> tuple[str, str, str]:
        return self.triple, self.cpu, self.features

    def vectors(self, floats: int) -> int:
        return ceil_div(floats, self.lanes)


@cache
def host_target(lanes: int | None = None) -> Target:
    """This processor. `lanes` or $RESNET_LANES sets the vector width: 8 holds AVX-512 machines to AVX2."""
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM may have no list, as on Apple silicon; the processor's name then implies it
        features = llvm.FeatureMap()
    widest = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
    asked = str(lanes or os.environ.get("RESNET_LANES") or widest)
    if asked not in ("4", "8", "16"):
        raise ResnetError(f"RESNET_LANES is {asked!r}; it must be 4, 8 or 16.")
    if asked != "16":
        features.update({name: False for name in features if name.startswith(("avx512", "avx10"))})
    triple = llvm.get_process_triple()
    if triple.startswith("aarch64") and "windows" in triple:
        # LLVM cannot write the ELF objects that llvmlite loads for this triple. Linux's calls are the same,
        # except that Windows keeps a register for itself.
        triple, features["reserve-x18"] = "aarch64-unknown-linux-gnu", True
    registers = 16 if triple.startswith("x86") and asked != "16" else 32
    return Target(triple, llvm.get_host_cpu_name(), features.flatten(), int(asked), registers, cache_bytes())
