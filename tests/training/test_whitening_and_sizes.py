"""The whitening filler, images that grow during a run, and resuming a run that uses all such means."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from resnet_cli import backends
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.runs.files import RunFiles
from resnet_cli.training.command import train
from resnet_cli.training.solver import Solver
from tests.support.data_sets import lmdb_of, raw_datum
from tests.support.small_nets import layer, parse
from tests.support.tiny_run import weights_in

pytestmark = pytest.mark.usefixtures("reference_backend")

# (N, C, H, W), in which neighbouring pixels are alike, as in photos.
IMAGES = np.random.default_rng(0).integers(0, 25, (12, 3, 10, 15)).cumsum(axis=2).astype(np.uint8)


@pytest.fixture
def config(tmp_path):
    source = lmdb_of(tmp_path / "db", [raw_datum(image, index % 2) for index, image in enumerate(IMAGES)])

    def make(outputs=24, before="", augment="", pooling="global_pooling: true", **fields):
        data = (
            f"transform_param {{ mean_value: 60 scale: 0.03 {augment} }} "
            f'data_param {{ source: "{source.as_posix()}" backend: LMDB batch_size: 4 }}'
        )
        white = f'num_output: {outputs} kernel_size: 2 bias_term: false weight_filler {{ type: "whitening" }}'
        msra = 'num_output: 2 weight_filler { type: "msra" }'
        net = (
            layer("Data", data, "", "x label", name="data")
            + before
            + layer("Convolution", f"param {{ lr_mult: 0 }} convolution_param {{ {white} }}", "x", "white")
            + layer("Convolution", f"convolution_param {{ kernel_size: 2 {msra} }}", "white", "conv")
            + layer("BatchNorm", "", "conv", "norm")
            + layer("Pooling", f"pooling_param {{ {pooling} }}", "norm", "pool")
            + layer("InnerProduct", f"inner_product_param {{ {msra} }}", "pool", "fc")
            + layer("SoftmaxWithLoss", "", "fc label", "loss")
        )
        common = dict(base_lr=0.01, lr_policy="fixed", max_iter=8, random_seed=1, solver_mode="CPU")
        return pb.SolverParameter(net_param=parse(net), **common | fields)

    return make


def loaded(config):
    solver = Solver(config, backends.select())
    solver.load()
    return solver


@pytest.mark.parametrize("outputs", [24, 6])
def test_whitened_patches_are_uncorrelated_and_come_with_their_negatives(config, outputs):
    solver, maps = loaded(config(outputs)), []
    for _ in range(3):
        solver.step()
        maps.append(solver.net.blobs["white"])
    first, second = np.split(np.concatenate(maps).swapaxes(0, 1).reshape(outputs, -1), 2)
    np.testing.assert_allclose(first @ first.T / first.shape[1], np.eye(outputs // 2), atol=0.03)
    np.testing.assert_allclose(second, -first, atol=1e-5)
    gains = np.linalg.norm(solver.net.params["white"][0].reshape(outputs, -1), axis=1)
    assert gains[0] < 0.5 and (np.diff(gains[: outputs // 2]) > 0).all(), "the strongest come first"


def test_images_shrink_as_in_pillow_until_their_iteration(config):
    solver, sizes = loaded(config(image_size=[4, 7], image_size_until=[1, 3])), []
    for batch in [*np.split(IMAGES, 3), IMAGES[:4]]:
        solver.step()
        images = solver.running.inputs["x"]
        sizes.append(images.shape[2:])
        plane = Image.fromarray((batch[3, 1] - np.float32(60)) * np.float32(0.03))
        expected = plane.resize(sizes[-1][::-1], Image.Resampling.BILINEAR)
        np.testing.assert_allclose(images[3, 1], expected, atol=1e-5)
        np.testing.assert_array_equal(solver.running.inputs["label"], [0, 1, 0, 1])
    assert sizes == [(4, 6), (7, 10), (7, 10), (10, 15)]


def test_crops_come_from_every_place_in_the_image(config):
    solver, places = loaded(config(image_size=[8], image_size_until=[99], image_size_crop=True)), set()
    for _ in range(20):
        solver.step()
        for whole, crop in zip(solver.net.inputs["x"], solver.running.inputs["x"], strict=True):
            windows = sliding_window_view(whole, (3, 8, 12))[0]
            (place,) = np.argwhere((windows == crop).all(axis=(2, 3, 4)))
            places.add(tuple(place))
    assert len(places) == 3 * 4


@pytest.mark.parametrize("iteration", [2, 4])
def test_resuming_is_exact_within_a_size_and_at_its_end(config, tmp_path, iteration):
    fields = dict(
        type="Muon",
        momentum=0.7,
        muon_rescale=True,
        image_size=[6],
        image_size_until=[4],
        image_size_crop=True,
    )
    solver = tmp_path / "run.cfg"
    solver.write_text(str(config(augment="mirror: true alternate_mirror: true", snapshot=2, **fields)))
    unbroken = weights_in(train(solver).model)
    resumed = train(solver, RunFiles(tmp_path / "run").state(iteration))
    assert weights_in(resumed.model).tobytes() == unbroken.tobytes()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (dict(outputs=26), "num_output must be even and at most 24"),
        (dict(before=layer("ReLU", "", "x", "x", name="relu")), "straight from a data layer"),
        (dict(image_size=[6]), "1 image_size and 0 image_size_until"),
        (dict(image_size=[6, 8], image_size_until=[3, 2]), "rising order"),
        (dict(image_size=[11], image_size_until=[3]), "only 10 pixels"),
        (dict(image_size=[8, 2], image_size_until=[3, 4]), "(?s)image_size 2 .*leaves no output"),
        (dict(image_size=[6], image_size_until=[3], pooling="kernel_size: 1"), "global_pooling: true"),
    ],
)
def test_mistakes_are_named_before_training(config, fields, message):
    with pytest.raises(ResnetError, match=message):
        loaded(config(**fields))
