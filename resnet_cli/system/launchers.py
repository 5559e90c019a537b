"""What mpiexec and srun tell the processes that they start, and how they bind them to cores."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec

import psutil

from resnet_cli.system.processor import allowed_cpus, processor

_OPEN_MPI = "OMPI_COMM_WORLD_SIZE"
# The flags and variables with which a user tells Open MPI where the ranks go.
_PLACEMENT = re.compile(
    r"--?(bind-to|map-by|cpu-|cpus-|rankfile)|\w+_MCA_\w*(_policy|cpu_list|cpu_set|rankfile)"
)


def launched_processes(environment: Mapping[str, str]) -> int:
    """How many processes an MPI launcher started, this one among them."""

    def number(name: str) -> int:
        return int(environment[name]) if environment.get(name, "").isdecimal() else 0

    if size := number(_OPEN_MPI) or number("MV2_COMM_WORLD_SIZE"):  # Open MPI and MVAPICH
        return size
    if number("MPI_LOCALNRANKS") or not number("SLURM_STEP_NUM_TASKS"):  # MPICH, Intel's and Microsoft's MPI
        return number("PMI_SIZE") or 1
    # srun also starts shells and tasks that have nothing to do with MPI, and may offer it to all of them.
    offers_mpi = "PMI_RANK" in environment or "PMIX_RANK" in environment
    is_shell = "SLURM_PTY_PORT" in environment
    return number("SLURM_STEP_NUM_TASKS") if offers_mpi and not is_shell and find_spec("mpi4py") else 1


def undo_default_binding() -> None:
    """Open MPI ties each of one or two ranks to a single core, unasked. Take the launcher's cores instead."""
    if sys.platform != "linux" or _OPEN_MPI not in os.environ or processor(allowed_cpus()).cores > 1:
        return
    with suppress(psutil.Error, OSError, StopIteration):
        launcher = next(parent for parent in psutil.Process().parents() if _OPEN_MPI not in parent.environ())
        if not any(map(_PLACEMENT.match, [*launcher.cmdline(), *os.environ])):
            os.sched_setaffinity(0, launcher.cpu_affinity())
