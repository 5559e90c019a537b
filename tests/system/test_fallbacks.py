"""Machines that lack something: llvmlite, a working GPU, room in a file."""

import subprocess
import sys

import pytest

from resnet_cli.backends import cuda
from resnet_cli.errors import ResnetError
from resnet_cli.training.command import train
from tests.support.cuda_stand_in import StandInBackend
from tests.support.tiny_run import settings

WITHOUT_LLVMLITE = "import sys; sys.modules['llvmlite'] = None; from resnet_cli.cli.main import main; main()"


def test_without_llvmlite_a_run_says_so_and_uses_the_reference(solver, monkeypatch):
    monkeypatch.delenv("RESNET_BACKEND", raising=False)
    command = [sys.executable, "-c", WITHOUT_LLVMLITE, "train", "-solver", solver]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    assert log.count("llvmlite is not installed") == 1 and "Running on reference" in log


@pytest.mark.parametrize("fails_at", ["start", "first convolution"])
def test_any_failure_of_the_gpu_falls_back_or_is_named(fails_at, solver, monkeypatch, caplog):
    class OldCard(StandInBackend):
        def __init__(self, gpu, strict):
            super().__init__()
            if fails_at == "start":
                raise OSError("no libnvrtc")

        def bind_convolution(self, op, arrays, result):
            raise ValueError("no plan for this card")

    monkeypatch.setenv("RESNET_BACKEND", "reference")
    monkeypatch.setattr(cuda, "_start", OldCard)
    cause = "no libnvrtc" if fails_at == "start" else "no plan for this card"
    with pytest.raises(ResnetError, match=f"GPU 0 cannot be used. {cause}"):
        train(solver, gpus=[0])
    assert train(solver, overrides=settings(solver_mode="GPU", max_iter=1)).iteration == 1
    assert "running on the CPU" in caplog.text and cause in caplog.text


def test_a_net_too_large_for_a_snapshot_is_refused_before_training(solver, edit_net, monkeypatch):
    """The limit is lowered to lie between one copy of the net's 1 MB of weights and Adam's two."""
    monkeypatch.setenv("RESNET_BACKEND", "reference")
    monkeypatch.setattr("resnet_cli.training.snapshot.MAX_BINARY_BYTES", (16 << 20) + 1_500_000)
    edit_net("num_output: 6", "num_output: 2600")
    with pytest.raises(ResnetError, match=r"would take 2\.\d MB in one file.*or SGD"):
        train(solver, overrides=settings(type="Adam"))
    assert not list(solver.parent.glob("run_*"))
    assert train(solver, overrides=settings(max_iter=1)).model.exists()
