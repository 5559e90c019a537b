"""The processes of a job. `Ranks` is a job of one process; under a launcher, `MpiRanks` takes its place."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from resnet_cli.errors import ResnetError, require
from resnet_cli.system.launchers import launched_processes, undo_default_binding

T = TypeVar("T")


class JobError(ResnetError):
    """An error that every rank raises at the same point, so that none is left waiting for another."""


class Ranks:
    rank, size = 0, 1
    local_rank, local_size = 0, 1  # among the ranks on this machine
    machine = 0  # the first rank on this machine

    @property
    def leads(self) -> bool:
        """Whether this is the rank that logs and saves."""
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        return [value]

    def broadcast(self, value: T) -> T:
        """The leading rank's value."""
        return value

    def any_bits(self, bits: int) -> int:
        """The bits that any rank has set."""
        return bits

    def shares(self, problem: Exception) -> bool:
        """Whether all ranks are handling `problem`, and so can still act together."""
        return self.size == 1 or isinstance(problem, JobError)

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block fails on any rank, all raise that error. The block itself must not communicate."""
        yield

    @contextmanager
    def supervised(self) -> Iterator[None]:
        """Whatever error leaves the block ends the whole job, and is shown once."""
        yield


class MpiRanks(Ranks):
    def __init__(self, communicator: Any) -> None:
        self._mpi = mpi = _import_mpi()
        self._world = communicator
        self.rank, self.size = self._world.Get_rank(), self._world.Get_size()
        machine = self._world.Split_type(mpi.COMM_TYPE_SHARED)
        self.local_rank, self.local_size = machine.Get_rank(), machine.Get_size()
        self.machine = machine.bcast(self.rank)
        self._pending: list[Any] = []

    def gather(self, value: T) -> list[T]:
        return list(self._world.allgather(value))

    def broadcast(self, value: T) -> T:
        from mpi4py.util import pkl5  # a plain broadcast takes 2 GiB, and a snapshot may have twice that

        received: T = pkl5.Intracomm(self._world).bcast(value)
        return received

    def any_bits(self, bits: int) -> int:
        buffer = np.array([bits], np.int32)
        self._world.Allreduce(self._mpi.IN_PLACE, buffer, self._mpi.BOR)
        return int(buffer[0])

    def start_sum(self, array: np.ndarray[Any, Any]) -> None:
        """Begin to replace `array` with its sum over the ranks."""
        self._pending.append(self._world.Iallreduce(self._mpi.IN_PLACE, array))
        self.progress()

    def progress(self) -> None:
        """MPI advances the sums under way only when it is called."""
        self._mpi.Request.Testall(self._pending)

    def finish_sums(self) -> None:
        self._mpi.Request.Waitall(self._pending)
        self._pending.clear()

    @contextmanager
    def together(self) -> Iterator[None]:
        cause = ""
        try:
            yield
        except (ResnetError, OSError) as problem:
            cause = str(problem) or repr(problem)
        if self.any_bits(bool(cause)):
            causes = self.gather(cause)
            first = next(rank for rank, cause in enumerate(causes) if cause)
            raise JobError(causes[first] if len(set(causes)) == 1 else f"Rank {first}: {causes[first]}")

    @contextmanager
    def supervised(self) -> Iterator[None]:
        try:
            yield
        except JobError:
            if self.leads:
                raise
            raise SystemExit(1) from None
        except BaseException as problem:  # the others may be waiting for this rank, and would for ever
            expected = isinstance(problem, ResnetError | OSError | MemoryError | KeyboardInterrupt)
            cause = (str(problem) or repr(problem)) if expected else traceback.format_exc()
            print(f"Error: Rank {self.rank}: {cause}", file=sys.stderr, flush=True)
            self._world.Abort(1)


def join_job(task: object) -> Ranks:
    """The processes that were started together with this one, and for the same `task`.

    Those with other tasks are a sweep, and train on their own. Without a launcher, MPI is not even imported.
    """
    undo_default_binding()
    if (started := launched_processes(os.environ)) < 2:
        return Ranks()
    world = _import_mpi().COMM_WORLD
    if world.Get_size() != started:
        raise ResnetError(
            f"The launcher started {started} processes, but MPI sees {world.Get_size()}, so each would train "
            "alone. Use the launcher of the MPI library that mpi4py loads."
        )
    tasks = world.allgather(task)
    if tasks.count(task) == started:
        return MpiRanks(world)
    team = world.Split(color=tasks.index(task))
    return MpiRanks(team) if team.Get_size() > 1 else Ranks()


def _import_mpi() -> Any:
    try:
        return require("mpi4py.MPI", extra="mpi")
    except RuntimeError as problem:  # mpi4py is there, and MPI itself is not
        raise ResnetError(f"{problem}\nInstall an MPI library, for example: pip install mpich") from None
