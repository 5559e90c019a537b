"""The code that all back ends share, with arrays that are not the host's: on a stand-in, and on a GPU."""

import sys
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from resnet_cli import NetSpec, Solver, backends, train, write_solver
from resnet_cli import layers as L
from resnet_cli import params as P
from resnet_cli.backends import ReferenceBackend
from resnet_cli.cli.main import main
from resnet_cli.config import blob_to_array, filter_net, load_weights
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.noise import Noise
from resnet_cli.presets.blocks import Blocks, Stage, Unit
from tests.support.cuda_stand_in import Device, StandInBackend
from tests.support.graphs import run
from tests.support.random_nets import BLOCKS, random_net, random_weights


@pytest.fixture
def solver_file(tmp_path, monkeypatch):
    """A small residual net with every augmentation, on 40 random images."""
    monkeypatch.setenv("RESNET_BACKEND", "reference")
    records = np.random.default_rng(0).integers(256, size=(40, 3073), dtype=np.uint8)
    records[:, 0] %= 10
    records.tofile(tmp_path / "images.bin")
    jitter = dict(brightness=0.2, contrast=0.2, saturation=0.2)
    transform = dict(
        crop_size=12, pad=2, mirror=True, cutout=3, mean_value=128, scale=0.02, color_jitter=jitter
    )
    source = dict(source=str(tmp_path / "images.bin"), backend=P.Data.CIFAR, batch_size=16)
    n = NetSpec()
    n.data, n.label, n.mix = L.Data(**source, transform_param=transform | dict(mixup=0.4), ntop=3)
    blocks = Blocks(n)
    x = blocks.stages(blocks.unit(Unit.named("conv1"), n.data, 4, 3), 4, [Stage(8, blocks=1)])
    n.dropped = L.Dropout(blocks.global_pool("pool", x), dropout_ratio=0.1)
    scores = blocks.dense("fc", n.dropped, 10)
    n.accuracy, n.loss = L.Accuracy(scores, n.label), L.SoftmaxWithLoss(scores, n.label, n.mix)
    (tmp_path / "net.cfg").write_text(str(n.to_proto()))
    schedule = dict(max_iter=6, display=2, snapshot=3, test_interval=3, test_iter=3, test_whole_set=True)
    rule = dict(base_lr=0.05, lr_policy="fixed", momentum=0.9, weight_decay=1e-3, random_seed=1)
    write_solver(tmp_path / "solver.cfg", net="net.cfg", **schedule, **rule)
    return tmp_path / "solver.cfg"


@pytest.fixture
def as_card(device, monkeypatch):
    monkeypatch.setattr(backends, "open_gpu", lambda gpu: device)


def trained(solver_file, name, *overrides, **options):
    """The weights and the last test's loss."""
    prefix = f"snapshot_prefix={solver_file.with_name(name)}"
    result = train(solver_file, overrides=[prefix, *overrides], **options)
    blobs = (
        blob_to_array(blob).ravel() for layer in load_weights(result.model).layer for blob in layer.blobs
    )
    return np.concatenate([*blobs, [result.outputs["loss"]]])


def test_the_stand_in_refuses_to_mix_arrays():
    xp, host = Device(), np.ones(3)
    array = xp.asarray(host)
    mixes = [array.__add__, array.__iadd__, lambda x: x * array, xp.exp, lambda x: xp.stack([array, x])]
    for mix in [*mixes, lambda x: array.__setitem__(..., x), lambda x: x.__setitem__(..., array)]:
        with pytest.raises(TypeError, match="host array"):
            mix(host)


@pytest.mark.parametrize("phase", [pb.TRAIN, pb.TEST])
@pytest.mark.parametrize("seed", range(len(BLOCKS)))
def test_random_nets_over_three_batches(device, seed, phase):
    draft, results = random_net(seed), []
    for backend in (device, ReferenceBackend(np.float64)):
        net = Net(filter_net(draft.ours, phase), phase, backend=backend)
        for name, blobs in random_weights(net.model, np.random.RandomState(seed)).items():
            for array, values in zip(net.params[name], blobs, strict=True):
                backend.assign(array, values)
        for key in range(3):
            for name, samples in draft.samples.items():
                backend.assign(net.inputs[name], np.split(samples, 3)[key])
            (net.forward_backward if phase == pb.TRAIN else net.forward)(key)
        results.append(map(backend.to_host, [*net.outputs.values(), net.store.values, net.store.gradients]))
    for got, want in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=2e-4 * (np.abs(want).max(initial=0) + 0.1))


def test_dropout_draws_the_noise_of_the_cpu(device):
    key = Tensor((2,))
    outputs, values = [Noise((4, 5, 6, 7))(key)], {key: np.array([12345, 678], np.float32)}
    np.testing.assert_array_equal(run(device, outputs, values), run(ReferenceBackend(), outputs, values))


@pytest.mark.usefixtures("as_card")
@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["type=Adam", "delta=0.01", "iter_size=2", "clip_gradients=1", "ema_decay=0.5"],
        ["type=Muon", "muon_rescale=true", "image_size=8", "image_size_until=4"],
    ],
)
def test_a_whole_run_gives_the_weights_of_the_cpu(solver_file, overrides):
    on_card, on_cpu = (
        trained(solver_file, "card", *overrides, gpus=[0]),
        trained(solver_file, "cpu", *overrides),
    )
    np.testing.assert_allclose(on_card, on_cpu, rtol=1e-3, atol=1e-4)


@pytest.mark.usefixtures("as_card")
def test_snapshots_move_between_card_and_cpu(solver_file):
    on_card = trained(solver_file, "card", gpus=[0])
    halfway = solver_file.with_name("card_iter_3.solverstate")
    trained(solver_file, "moved", "max_iter=4", snapshot=halfway)
    moved_back = trained(solver_file, "moved", snapshot="latest", gpus=[0])
    np.testing.assert_allclose(moved_back, on_card, rtol=1e-3, atol=1e-4)


@pytest.mark.usefixtures("gpu")
def test_a_resumed_run_has_the_same_bits(solver_file):
    whole, halfway = trained(solver_file, "card", gpus=[0]), solver_file.with_name("card_iter_3.solverstate")
    np.testing.assert_array_equal(trained(solver_file, "again", snapshot=halfway, gpus=[0]), whole)


@pytest.mark.usefixtures("as_card")
def test_divergence_is_noticed(solver_file):
    with pytest.raises(ResnetError, match="not finite"):
        trained(solver_file, "card", "base_lr=1e30", gpus=[0])


def test_a_step_reads_nothing_back_and_its_passes_upload_nothing(solver_file):
    with closing(Solver(solver_file, StandInBackend())) as solver:
        device = solver.backend.xp
        device.downloads = 0
        solver.step()
        device.uploads = 0
        solver.net.training.run()
        assert (device.uploads, device.downloads) == (0, 0)


def test_without_cupy_only_an_explicit_gpu_is_an_error(solver_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    command = ["train", "-solver", str(solver_file), "-set", "max_iter=1"]
    explicit = CliRunner().invoke(main, [*command, "-gpu", "0"])
    assert explicit.exit_code == 1 and '".[cuda]"' in explicit.output
    implicit = CliRunner().invoke(main, [*command, "-set", "solver_mode=GPU"])
    assert implicit.exit_code == 0 and "running on the CPU" in implicit.output


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("RESNET_GPU_PRECISION", "fp16")
    with pytest.raises(ResnetError, match="tf32 or fp32"):
        backends.select(gpu=0)
