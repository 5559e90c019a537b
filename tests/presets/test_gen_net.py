import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from resnet_cli.cli import gen_net
from resnet_cli.cli.main import main
from resnet_cli.config import blob_to_array, load_net, load_solver, read_binary, solver_nets
from resnet_cli.config import schema as pb
from resnet_cli.data import open_feed
from resnet_cli.engine.model import Model
from resnet_cli.presets.blocks import ORDERS
from resnet_cli.presets.catalog import PRESETS

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 3, 32, 32), np.uint8)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A working directory with two sets of three classes: `photos` of many sizes, and `cifar`."""
    monkeypatch.chdir(tmp_path)
    for index, image in enumerate(PIXELS):
        folder = Path("photos", "abc"[index % 3])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).resize((40 + index, 50)).save(folder / f"{index}.png")
    records = np.column_stack([np.arange(24, dtype=np.uint8) % 3, PIXELS.reshape(24, -1)])
    Path("cifar").mkdir()
    records[:18].tofile("cifar/data_batch_1.bin")
    records[18:].tofile("cifar/test_batch.bin")


def resnet(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_no_preset_lists_them_all():
    table, architectures = resnet("gen-net").split("\n\n")
    assert [line.split()[0] for line in table.splitlines()] == list(PRESETS)
    assert "efficientnet_b0" in architectures
    assert tuple(ORDERS) == gen_net.ORDERS


def test_the_next_commands_are_printed():
    lines = resnet("gen-net mnist-resnet -ranks 2").splitlines()
    assert lines[-2:] == ["  resnet data download mnist", "  mpiexec -n 2 resnet train mnist-resnet"]
    assert "download" not in resnet("gen-net mnist-resnet -data cifar -out r")


def test_data_sets_the_classes_the_statistics_and_the_schedule():
    assert "3 classes, 18 training and 6 test images" in resnet(
        "gen-net cifar10-resnet20 -data cifar -out r -batch-size 2 -epochs 64"
    )
    net, solver = load_net("r/net.cfg"), load_solver("r/solver.cfg")
    assert net.layer[-3].inner_product_param.num_output == 3
    assert list(net.layer[0].transform_param.std_value) == pytest.approx(PIXELS[:18].std((0, 2, 3)), abs=0.06)
    assert solver.max_iter == pytest.approx(64 * 9, rel=0.05)
    assert list(solver.stepvalue) == [solver.max_iter // 2, solver.max_iter * 3 // 4]


def test_the_tutorial_gets_its_mean_image():
    resnet("gen-net cifar10-tutorial -data cifar -out r")
    mean = read_binary(load_net("r/net.cfg").layer[0].transform_param.mean_file, pb.BlobProto)
    np.testing.assert_allclose(blob_to_array(mean), PIXELS[None, :18].mean(1), rtol=1e-6)


def test_a_changed_file_is_overwritten_only_with_force():
    resnet("gen-net mnist-resnet -out r")
    resnet("gen-net mnist-resnet -out r")
    original = Path("r/solver.cfg").read_text()
    Path("r/solver.cfg").write_text("mine")
    Path("r/net.cfg").unlink()
    assert str(Path("r/solver.cfg")) in resnet("gen-net mnist-resnet -out r", status=1)
    assert Path("r/solver.cfg").read_text() == "mine"
    assert not Path("r/net.cfg").exists()
    resnet("gen-net mnist-resnet -out r -force")
    assert Path("r/solver.cfg").read_text() == original


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("cifar-resnet20", 1, "Did you mean 'cifar10-resnet20'"),
        ("resnet18 -shortcut none", 1, "no option -shortcut.*cifar10-resnet20"),
        ("finetune -depth 20", 1, "18, 34, 50"),
        ("demo -data absent", 1, "absent was not found"),
        ("demo -data cifar -classes 2", 1, "has 3 classes"),
        ("cifar10-tutorial -data photos", 1, "one size"),
        ("demo -batch-size 0", 2, "batch-size"),
        ("demo -holdout 0.1", 2, "needs -data"),
    ],
)
def test_mistakes_write_nothing(arguments, status, message):
    assert re.search(message, resnet(f"gen-net {arguments} -out r", status))
    assert not Path("r").exists()


@pytest.mark.parametrize("data", ["photos", "cifar"])
@pytest.mark.parametrize(
    "name", [name for name in PRESETS if name not in ("resnet34", "resnet101", "resnet152")]
)
def test_every_preset_fits_any_data_and_causes_no_warning(name, data, caplog):
    if (name, data) == ("cifar10-tutorial", "photos"):
        data = "cifar -holdout 0.3"
    resnet(f"gen-net {name} -data {data} -out r -batch-size 2")
    training, (test,) = solver_nets(load_solver("r/solver.cfg"))
    for net in training, test:
        shapes = dict(zip(net.layer[0].top, open_feed(net.layer[0], net.state.phase, 0).shapes, strict=True))
        model = Model(net, net.state.phase, shapes)
        model.log_warnings()
        assert sorted(model.outputs) == ["acc" if "tutorial" in name else "accuracy", "loss"]
    assert tuple(load_net("r/deploy.cfg").layer[0].input_param.shape[0].dim) == (1, *shapes["data"][1:])
    assert caplog.messages == []


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs/presets.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    training, _ = solver_nets(load_solver("solver.cfg"))
    assert Model(training, pb.TRAIN, {"data": (64, 1, 28, 28), "label": (64,)}).blobs["fc"].shape == (64, 10)


VARIANTS = [f"-order {order}" for order in ORDERS] + ["-shortcut zero-pad", "-shortcut none"]


@pytest.mark.parametrize(
    "preset",
    [f"cifar10-resnet20 -depth 8 {variant}" for variant in VARIANTS]
    + ["cifar10-fast -width 8", "mnist-rnn -width 16", "mnist-lstm -width 16"],
)
def test_variants_learn_three_colours(preset, monkeypatch):
    monkeypatch.setenv("RESNET_BACKEND", "reference")
    for index in range(12):
        Path(f"colours/{index % 3}").mkdir(parents=True, exist_ok=True)
        pixels = PIXELS[index, :, :8, :8].transpose(1, 2, 0) // 2
        pixels[..., index % 3] += 127
        Image.fromarray(pixels).save(f"colours/{index % 3}/{index}.png")
    resnet("data convert colours db")
    resnet(f"gen-net {preset} -data db -out r -batch-size 9 -epochs 25")
    settings = ["base_lr=0.05", "random_seed=1", "display=1", "test_interval=1000", "snapshot=0"]
    output = resnet("train -solver r/solver.cfg -set " + " -set ".join(settings))
    losses = [float(loss) for loss in re.findall(r"Train net output #1: loss = (\S+)", output)]
    assert losses[-1] < 0.7 * losses[0]
