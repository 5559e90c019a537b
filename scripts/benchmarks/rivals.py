"""What is timed of PyTorch, ONNX Runtime and Caffe. Each is imported only in its own process."""

from __future__ import annotations

import subprocess
import timeit
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.system.cores import usable_cores
from scripts.benchmarks.harness import Action

# Keeps freed memory in the process, which saves PyTorch the page faults of allocating it again.
TORCH_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
TORCH_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def _module(net: pb.NetParameter, compiled: bool, device: str = "cpu") -> tuple[Any, Any]:
    """The twin of a net with an Input layer, and a channels-last batch for it."""
    import torch

    from scripts.benchmarks.torch_net import torch_twin

    torch.set_num_threads(usable_cores())
    model = Model(net, pb.TRAIN)
    module, images = torch_twin(model).to(device), torch.randn(model.inputs["data"].shape, device=device)
    if compiled:
        module = torch.compile(module, dynamic=False, mode="reduce-overhead" if device == "cuda" else None)
    return module, images.contiguous(memory_format=torch.channels_last)


def _trainer(module: Any, bf16: bool = False) -> Callable[[Any, Any], None]:
    import torch

    optimizer = torch.optim.SGD(module.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4, fused=True)

    def train(images: Any, labels: Any) -> None:
        optimizer.zero_grad()
        with torch.autocast(images.device.type, enabled=bf16):
            loss = torch.nn.functional.cross_entropy(module(images)[0], labels)
        loss.backward()
        optimizer.step()

    return train


def torch_step(
    net: pb.NetParameter, compiled: bool = False, bf16: bool = False, device: str = "cpu"
) -> Action:
    """It trains on one batch that is already in memory."""
    import torch

    module, images = _module(net, compiled, device)
    train, labels = _trainer(module, bf16), torch.randint(5, images.shape[:1], device=device)
    return lambda: train(images, labels)


def torch_forward(net: pb.NetParameter, compiled: bool = False) -> Action:
    """Compiling also folds BatchNorm and packs the weights."""
    import torch
    import torch._inductor.config

    torch._inductor.config.freezing = True
    module, images = _module(net, compiled)
    module.eval()
    return torch.no_grad()(lambda: module(images))


def onnx_runtime_forward(model: bytes) -> Action:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(model, options)
    images = np.random.default_rng(0).standard_normal(session.get_inputs()[0].shape, np.float32)
    return lambda: session.run(None, {"data": images})


class Photos:
    """Class folders, stretched to 224 pixels."""

    def __init__(self, folder: Path) -> None:
        classes = sorted(path for path in folder.iterdir() if path.is_dir())
        self.samples = [(path, label) for label, each in enumerate(classes) for path in each.glob("*.jpg")]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        from PIL import Image

        path, label = self.samples[index]
        return np.array(Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)), label


class Records:
    """An LMDB of raw Datums, mirrored at random."""

    def __init__(self, folder: Path) -> None:
        import lmdb

        with lmdb.open(str(folder), readonly=True, lock=False) as database, database.begin() as records:
            self.records = list(records.cursor().iternext(keys=False))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        datum = pb.Datum.FromString(self.records[index])
        pixels = np.frombuffer(datum.data, np.uint8).reshape(datum.channels, datum.height, datum.width)
        return pixels.transpose(1, 2, 0)[:, :: 1 if np.random.rand() < 0.5 else -1].copy(), datum.label


def _fastest(choices: Iterable[Any], trial: Callable[[Any], Action]) -> Any:
    """The choice whose action takes least time, after one call to warm up."""
    return min(choices, key=lambda choice: sum(timeit.repeat(trial(choice), number=1, repeat=4)[1:]))


def torch_epoch(
    net: pb.NetParameter, kind: type, train: Path, test: Path | None, modes: list[bool]
) -> Action:
    """In the mode, and with the number of workers, that a few batches show to be fastest."""
    import torch

    def batches(images: Any, size: int, workers: int) -> Iterator[tuple[Any, Any]]:
        forked = {"multiprocessing_context": "fork"} if workers else {}
        loader = torch.utils.data.DataLoader(
            images, size, True, drop_last=True, num_workers=workers, **forked
        )
        return (((x.permute(0, 3, 1, 2).float() - 128) / 64, labels) for x, labels in loader)

    def stepping(workers: int) -> Action:
        stream = batches(training, len(example), workers)
        return lambda: step(*next(stream))

    def score(stream: Iterable[tuple[Any, Any]]) -> int:
        module.eval()
        with torch.no_grad():
            return sum((module(x)[0].argmax(1) == labels).sum().item() for x, labels in stream)

    def run() -> None:
        module.train()
        for batch in batches(training, len(example), workers):
            step(*batch)
        if testing:
            score(batches(testing, 100, workers))

    module, example = _module(net, _fastest(modes, partial(torch_step, net)))
    step, training, testing = _trainer(module), kind(train), test and kind(test)
    workers = _fastest({0, usable_cores() // 2, usable_cores()}, stepping)
    if testing:
        score([next(batches(testing, 100, 0))])  # compiles
    return run


_CAFFE_SERVER = """
import os, sys, caffe
solver = caffe.get_solver(sys.argv[1])
solver.snapshot()
state = sys.argv[2] + "_iter_0.solverstate"
actions = {"step": lambda: solver.step(1), "write": solver.snapshot, "read": lambda: solver.restore(state)}
actions["write and sync"] = lambda: (solver.snapshot(), os.sync())
for line in sys.stdin:
    actions[line.strip()]()
    print(flush=True)
"""


def caffe(prefix: Path, solver: Path, snapshot_prefix: str, action: str) -> Action:
    """Real Caffe, in its own Python. `action` is one of the server's."""
    command = [str(prefix / "bin" / "python"), "-c", _CAFFE_SERVER, str(solver), snapshot_prefix]
    server = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    )

    def run() -> None:
        server.stdin.write(f"{action}\n".encode())
        if not server.stdout.readline():
            raise RuntimeError(f"Caffe failed on {solver}")

    return run
