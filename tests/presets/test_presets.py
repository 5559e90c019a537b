import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from resnet_cli.backends import select
from resnet_cli.config import blob_to_array, filter_net, load_net, load_solver, load_weights, without_origins
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.presets.blocks import ORDERS, SHORTCUTS
from resnet_cli.presets.catalog import PRESETS
from resnet_cli.presets.generate import generate

ROOT = Path(__file__).parents[2]


def preset(name, **options):
    return generate(name, Path("run"), **options)


def cifar(**options):
    return preset("cifar10-resnet20", **options)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("cifar10-resnet20", 272_474),
        ("cifar10-tutorial", 272_490),
        ("flower-resnet18", 11_169_477),
        ("mnist-resnet", 41_514),
        ("cifar10-lenet", 40_010),
        ("mnist-rnn", (28 + 128 + 1) * 128 + (128 + 1) * 128 + 1290),
        ("mnist-lstm", 4 * (28 + 128 + 1) * 128 + 1290),
        ("resnet18", 11_689_512),
        ("resnet34", 21_797_672),
        ("resnet50", 25_557_032),
        ("resnet101", 44_549_160),
        ("resnet152", 60_192_808),
    ],
)
def test_published_parameter_counts(name, parameters):
    assert preset(name).parameters == parameters


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        (dict(shortcut="zero-pad"), 269_722),
        (dict(shortcut="none"), 269_722),
        (dict(shortcut="zero-pad", depth=56), 853_018),
        (dict(shortcut="zero-pad", depth=110), 1_727_962),
        (dict(order="bn-after-add"), 272_474),
        (dict(order="relu-before-add"), 272_474),
        (dict(order="relu-preact"), 272_474),
        (dict(order="full-preact"), 272_282),
        (dict(order="full-preact", depth=164), 1_703_258),
        (dict(order="full-preact", depth=1001), 10_327_706),
    ],
    ids=str,
)
def test_parameter_counts_of_the_cifar_family(options, parameters):
    assert cifar(**options).parameters == parameters


@pytest.mark.parametrize(
    ("order", "layers"),
    [
        ("original", "Convolution BatchNorm ReLU Convolution BatchNorm Eltwise ReLU"),
        ("bn-after-add", "Convolution BatchNorm ReLU Convolution Eltwise BatchNorm ReLU"),
        ("relu-before-add", "Convolution BatchNorm ReLU Convolution BatchNorm ReLU Eltwise"),
        ("relu-preact", "ReLU Convolution BatchNorm ReLU Convolution BatchNorm Eltwise"),
        ("full-preact", "BatchNorm ReLU Convolution BatchNorm ReLU Convolution Eltwise"),
    ],
)
def test_orders_are_those_of_the_paper(order, layers):
    net = cifar(order=order).deploy
    block = [layer for layer in net.layer if layer.name.removeprefix("bn").removeprefix("res")[:2] == "2b"]
    assert " ".join(layer.type for layer in block) == layers
    assert block[0].top != block[0].bottom, "the shortcut must see the block's untouched input"


@pytest.mark.parametrize(("depth", "convolutions"), [(20, 2), (110, 2), (164, 3), (29, 3), (170, 2)])
def test_the_depth_counts_weighted_layers(depth, convolutions):
    names = [
        layer.name
        for layer in cifar(depth=depth, shortcut="none").deploy.layer
        if layer.type == "Convolution"
    ]
    assert len(set(names)) == depth - 1
    assert sum(name.startswith("res2a_") for name in names) == convolutions
    assert ("res2ab_branch2a" in names) == (depth == 170)


def test_a_depth_that_fits_no_family_names_the_nearest():
    with pytest.raises(ResnetError, match="nearest are 20 and 26"):
        cifar(depth=21)
    with pytest.raises(ResnetError, match="nearest are 29 and 38"):
        cifar(depth=32, block="bottleneck")


def test_the_zero_pad_shortcut_subsamples_and_pads():
    definition = filter_net(cifar(depth=8, shortcut="zero-pad").net, pb.TRAIN)
    net = Net(definition, pb.TRAIN, {"data": (2, 3, 8, 8), "label": (2,)}, select("reference"))
    net.inputs["data"][...] = np.random.default_rng(0).normal(size=(2, 3, 8, 8))
    blobs = net.blobs
    assert blobs["res2a"].any()
    expected = np.pad(blobs["res2a"][:, :, ::2, ::2], [(0, 0), (0, 16), (0, 0), (0, 0)])
    np.testing.assert_array_equal(blobs["res3a_padded"], expected)


@pytest.mark.parametrize("name", ["mnist-rnn", "mnist-lstm"])
def test_recurrent_nets_read_each_image_alone_row_by_row(name):
    definition = filter_net(preset(name, width=4).net, pb.TEST)
    net = Net(definition, pb.TEST, {"data": (3, 1, 28, 28), "label": (3,)}, select("reference"))
    images = net.inputs["data"][...] = np.random.default_rng(0).normal(size=(3, 1, 28, 28)).astype(np.float32)
    blobs = net.blobs
    np.testing.assert_array_equal(blobs["sequence"], images[:, 0].swapaxes(0, 1))
    np.testing.assert_array_equal(blobs["markers"], [[0] * 3] + [[1] * 3] * 27)
    np.testing.assert_array_equal(blobs["state"], blobs[name.removeprefix("mnist-")][-1])


@pytest.mark.parametrize("depth", [18, 50])
def test_layers_have_torchvisions_names_and_shapes(depth, from_torch):
    def shapes():
        from torchvision.models import get_model

        return {name: weights.shape for name, weights in get_model(f"resnet{depth}").named_parameters()}

    ours = {
        f"{name.removesuffix('.scale')}.{kind}": list(parameter.shape)
        for name, layer in Model(preset(f"resnet{depth}").deploy, pb.TEST).weighted_layers.items()
        for kind, parameter in zip(("weight", "bias"), layer.parameters, strict=False)
        if not parameter.is_statistic
    }
    assert ours == from_torch(shapes)


@pytest.mark.parametrize(("freeze", "first"), [(0, "conv1"), (2, "layer3.0.downsample.0"), (4, "classifier")])
def test_finetune_freezes_leading_stages_with_their_statistics(freeze, first):
    definition = filter_net(preset("finetune", depth=18, freeze=freeze).net, pb.TRAIN)
    parameters = Model(definition, pb.TRAIN, {"data": (2, 3, 64, 64), "label": (2,)}).parameters
    moving = [p.layer for p in parameters if p.learns or p.updated]
    layers = [p.layer for p in parameters]
    assert moving == layers[layers.index(first) :]


def test_the_tutorial_is_its_source(corpus):
    def meaning(layer):
        convolution = layer.convolution_param
        multipliers = [(p.lr_mult, p.decay_mult) for p in layer.param]
        return (
            (layer.name, layer.type, list(layer.bottom), list(layer.top)),
            (convolution.num_output, convolution.bias_term, convolution.weight_filler.type),
            (list(convolution.kernel_size), list(convolution.stride), list(convolution.pad)),
            (layer.transform_param, layer.data_param, layer.scale_param, layer.pooling_param),
            (layer.batch_norm_param.moving_average_fraction, layer.inner_product_param.weight_filler),
            [pair for pair in multipliers if pair != (1, 1)],
        )

    run, theirs = preset("cifar10-tutorial"), load_net(corpus / "tutorial/train.prototxt")
    assert list(map(meaning, filter_net(run.net, pb.TRAIN).layer)) == list(map(meaning, theirs.layer))
    for field, value in load_solver(corpus / "tutorial/solver.prototxt").ListFields():
        if field.name not in ("train_net", "test_net", "snapshot_prefix", "origin"):
            assert getattr(run.solver, field.name) == value, field.name


def test_the_papers_schedule():
    solver = cifar().solver
    assert (solver.max_iter, list(solver.stepvalue)) == (64_000, [32_000, 48_000])
    assert (solver.test_interval, solver.snapshot, solver.warmup_iter) == (500, 5000, 0)
    assert cifar(depth=110).solver.warmup_iter > 0


def test_the_fast_presets_options():
    def widths(run):
        return [layer.convolution_param.num_output for layer in run.deploy.layer if layer.name[:-1] == "conv"]

    assert widths(preset("cifar10-fast", target=93, width=8)) == [16, 16, 64, 64, 64, 64]
    solver = preset("cifar10-fast", epochs=2, batch_size=2048).solver
    assert (solver.max_iter, list(solver.image_size), list(solver.image_size_until)) == (49, [24], [30])
    assert solver.base_lr == pytest.approx(2 * preset("cifar10-fast").solver.base_lr)
    with pytest.raises(ResnetError, match="not one of 91, 93, 94"):
        preset("cifar10-fast", target=92)


def test_ranks_scale_the_rate_and_the_schedule_but_not_the_batch():
    run = cifar(ranks=4)
    assert run.net == cifar().net
    assert (run.solver.max_iter, list(run.solver.stepvalue)) == (16_000, [8_000, 12_000])
    assert run.solver.base_lr == pytest.approx(0.4)
    assert run.solver.warmup_iter == pytest.approx(5 * 50_000 / 512, abs=1)
    assert preset("cifar10-lenet", ranks=4).solver.base_lr == pytest.approx(0.002)


@pytest.mark.parametrize("options", [dict(epochs=1), dict(batch_size=77, ranks=3), dict(batch_size=65_536)])
def test_any_schedule_ends_with_a_test(options):
    for name in "cifar10-resnet20", "mnist-resnet", "finetune":
        solver = preset(name, **options).solver
        assert solver.max_iter % solver.test_interval == 0
        assert solver.warmup_iter < solver.max_iter


def test_committed_configs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write_configs.py"], cwd=tmp_path, check=True)
    for name, file in itertools.product(PRESETS, ["net.cfg", "deploy.cfg", "solver.cfg"]):
        path = Path("configs", name, file)
        same = (ROOT / path).read_text() == (tmp_path / path).read_text()
        assert same, f"{path} is out of date: run `make configs`"


def test_the_docs_give_every_presets_parameter_count():
    page = (ROOT / "docs/presets.md").read_text(encoding="utf-8")
    for name in PRESETS:
        assert f"| `{name}` | {preset(name).parameters:,} |" in page


def test_deploy_nets_use_no_added_field():
    def added(message):
        for field, value in message.ListFields():
            if field.number >= 1000 or (field.name == "type" and value in ("fan_in_uniform", "identity")):
                yield field.name
            elif field.message_type:
                for item in value if hasattr(value, "extend") else [value]:
                    yield from added(item)

    for path in ROOT.glob("configs/*/deploy.cfg"):
        assert list(added(without_origins(load_net(path)))) == [], path


COMPARE = """
import sys, numpy, caffe
for folder in sys.argv[1:]:
    net = caffe.Net(folder + "/deploy.cfg", caffe.TEST)
    rng = numpy.random.RandomState(0)
    for name, blobs in net.params.items():
        for blob in blobs:
            fan_in = blob.data[0].size
            blob.data[...] = rng.normal(0, fan_in**-0.5, blob.data.shape) if fan_in > 1 else 0.5
    net.save(folder + "/weights")
    images = rng.normal(size=net.blobs["data"].data.shape)
    numpy.savez(folder + "/result", images=images, prob=net.forward(data=images)["prob"])
"""


def test_caffe_runs_the_deploy_nets_and_gives_our_outputs(caffe_bin, tmp_path):
    runs = [
        generate(name, tmp_path / name) for name in PRESETS if name.startswith(("demo", "cifar", "mnist"))
    ]
    for order, shortcut in itertools.product(ORDERS, set(SHORTCUTS) - {"zero-pad"}):
        folder = tmp_path / f"{order}-{shortcut}"
        runs.append(generate("cifar10-resnet20", folder, depth=14, order=order, shortcut=shortcut))
    for run in runs:
        run.write()
    folders = [run.folder for run in runs]
    subprocess.run([caffe_bin / "python", "-c", COMPARE, *folders], check=True, capture_output=True)
    for run in runs:
        net, theirs = (
            Net(run.deploy, pb.TEST, backend=select("reference")),
            np.load(run.folder / "result.npz"),
        )
        for layer in load_weights(run.folder / "weights").layer:
            for array, blob in zip(net.params.get(layer.name, ()), layer.blobs, strict=True):
                array[...] = blob_to_array(blob)
        net.inputs["data"][...] = theirs["images"]
        np.testing.assert_allclose(net.forward()["prob"], theirs["prob"], rtol=2e-3, atol=1e-7)
