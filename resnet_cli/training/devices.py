"""Choose a process's back end from the flags, the solver and its place among the ranks of its machine."""

import logging
from collections.abc import Sequence

from resnet_cli import backends
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.system.cores import compute_cores
from resnet_cli.system.processor import allowed_cpus
from resnet_cli.system.ranks import JobError, Ranks

logger = logging.getLogger(__name__)


def choose_backend(
    config: pb.SolverParameter, ranks: Ranks, threads: int | None = None, gpus: Sequence[int] | None = None
) -> backends.Backend:
    """`gpus` has a card for each rank on a machine; if it is empty, they count up from 0."""
    if gpus is not None:
        return backends.select(threads=threads, gpu=_card(gpus, ranks))
    if config.HasField("solver_mode") and config.solver_mode == config.GPU:
        try:
            return backends.select(threads=threads, gpu=config.device_id + ranks.local_rank)
        except backends.NoGpuError as problem:
            reason = str(problem).partition("\n")[0]
            logger.warning("solver_mode is GPU, but there is no usable GPU; running on the CPU. (%s)", reason)
    return backends.select(threads=threads)


def _card(gpus: Sequence[int], ranks: Ranks) -> int:
    if gpus and len(gpus) != ranks.local_size:
        remedy = f"mpiexec -n {len(gpus)} resnet train ..." if len(gpus) > 1 else "-gpu all"
        raise ResnetError(
            f"-gpu names {len(gpus)} card(s) for {ranks.local_size} process(es) on this machine, and each "
            f"process drives one. Use: {remedy}"
        )
    return gpus[ranks.local_rank] if gpus else ranks.local_rank


def check_same_backend(backend: backends.Backend, ranks: Ranks) -> None:
    """A rank that found no card of its own would hold up all the others from the CPU."""
    if len(set(names := ranks.gather(backend.name))) > 1:
        raise JobError(
            f"The ranks have different back ends: {', '.join(names)}. Start one rank for each GPU."
        )


def share_of_cores(ranks: Ranks) -> int:
    """This rank's part of the cores that it may run on. Ranks that a launcher has bound apart keep theirs."""
    cores = allowed_cpus()
    everyone = ranks.gather((ranks.machine, cores))
    rivals = sum(machine == ranks.machine and not cores.isdisjoint(theirs) for machine, theirs in everyone)
    return max(compute_cores() // rivals, 1)
