"""The variables that each launcher sets, and whether they make an MPI job."""

import pytest

from resnet_cli.system import launchers

SRUN = {"SLURM_STEP_NUM_TASKS": "4"}
PMI2 = SRUN | {"PMI_RANK": "0", "PMI_SIZE": "4"}
SHELL = {"SLURM_PTY_PORT": "40123"}
CASES = {
    "no launcher": ({}, 1),
    "MPICH": ({"PMI_SIZE": "2", "MPI_LOCALNRANKS": "2"}, 2),
    "Microsoft MPI": ({"PMI_SIZE": "2"}, 2),
    "Open MPI": ({"OMPI_COMM_WORLD_SIZE": "3", "PMIX_RANK": "0"}, 3),
    "srun --mpi=pmi2": (PMI2, 4),
    "srun --mpi=pmix": (SRUN | {"PMIX_RANK": "1"}, 4),
    "srun --mpi=none": (SRUN, 1),
    "srun --pty bash": (PMI2 | SHELL, 1),
    "MPICH in that shell": (PMI2 | SHELL | {"PMI_SIZE": "2", "MPI_LOCALNRANKS": "2"}, 2),
    "Open MPI in that shell": (PMI2 | SHELL | {"OMPI_COMM_WORLD_SIZE": "3"}, 3),
}


@pytest.mark.parametrize(("environment", "processes"), CASES.values(), ids=CASES)
def test_only_an_mpi_launcher_makes_a_job(environment, processes, monkeypatch):
    monkeypatch.setattr(launchers, "find_spec", lambda name: True)
    assert launchers.launched_processes(environment) == processes


def test_a_sweep_needs_no_mpi4py_where_srun_offers_mpi_to_all(monkeypatch):
    monkeypatch.setattr(launchers, "find_spec", lambda name: None)
    assert launchers.launched_processes(PMI2) == 1
