"""What the example scripts cannot show under Caffe 1.0: what is stored, mistakes, and later additions."""

import gc
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from resnet_cli import ResnetError, backends, caffe, write_solver
from resnet_cli import layers as L
from resnet_cli.config import array_to_blob, load_net
from resnet_cli.engine.sections import Section
from tests.support.cuda_stand_in import StandInBackend

pytestmark = pytest.mark.usefixtures("reference_backend", "script_folder")

FILLED = dict(weight_filler=dict(type="msra"))
IMAGES = np.random.default_rng(0).normal(size=(4, 2, 5, 5)).astype(np.float32)


@pytest.fixture(autouse=True)
def files(script_folder):
    n = caffe.NetSpec()
    n.data, n.label = L.Input(shape=[dict(dim=[4, 2, 5, 5]), dict(dim=[4])], ntop=2)
    n.conv = L.Convolution(n.data, num_output=3, kernel_size=3, **FILLED)
    n.tanh = L.TanH(n.conv)
    n.drop = L.Dropout(n.tanh)
    n.score = L.InnerProduct(n.drop, num_output=2, **FILLED)
    n.loss = L.SoftmaxWithLoss(n.score, n.label)
    Path("net.cfg").write_text(str(n.to_proto()))
    write_solver("solver.cfg", net="net.cfg", base_lr=0.1, momentum=0.9, lr_policy="fixed", random_seed=1)


def fed(net):
    net.blobs["data"].data[...], net.blobs["label"].data[...] = IMAGES, [0, 1, 1, 0]
    return net


def test_a_pass_stores_only_the_blobs_that_the_script_reads(monkeypatch):
    stored, run = [], Section.run
    monkeypatch.setattr(
        Section, "run", lambda self, results, v: stored.append(len(results)) or run(self, results, v)
    )
    net = fed(caffe.Net("net.cfg", caffe.TEST))
    assert [blob.data.ndim for blob in net.blobs.values()] == [4, 1, 4, 4, 4, 2, 0]
    for _ in range(3):
        net.forward()
        net.blobs["conv"].data.sum()
    net.forward()
    net.forward()
    assert stored == [1, 2, 2, 2, 2, 1]  # the first read runs the net again


def test_a_blob_that_is_read_late_is_that_of_its_own_pass():
    net = fed(caffe.Net("net.cfg", caffe.TRAIN))
    weights = net.params["score"][0].data.copy()
    net.forward()
    net.backward()
    net.blobs["data"].data[...] = 0
    net.params["score"][0].data[...] = 7
    net.forward(start="loss")
    drop, score = net.blobs["drop"], net.blobs["score"]
    assert 0.3 < np.mean(drop.data == 0) < 0.7
    np.testing.assert_allclose(drop.data.reshape(4, -1) @ weights.T, score.data, atol=1e-5)
    np.testing.assert_allclose(drop.diff.reshape(4, -1), score.diff @ weights, atol=1e-6)


def test_after_a_step_the_blobs_have_that_steps_noise():
    solver = caffe.get_solver("solver.cfg")
    fed(solver.net)
    solver.step(2)
    powers = np.exp(solver.net.blobs["score"].data)
    loss = -np.log((powers / powers.sum(axis=1, keepdims=True))[range(4), [0, 1, 1, 0]]).mean()
    assert solver.net.blobs["loss"].data == pytest.approx(loss, rel=1e-5)


def test_the_seed_decides_the_weights():
    def drawn(seed):
        caffe.set_random_seed(seed)
        return caffe.Net("net.cfg", caffe.TEST).params["conv"][0].data.tolist()

    assert drawn(1) == drawn(1) != drawn(2)


def test_callbacks_and_apply_update_act_on_the_gradients():
    solver, order = caffe.SGDSolver("solver.cfg"), []
    weights = solver.net.params["conv"][0]
    first = weights.data.copy()

    def replace_gradient():
        order.append(bool(weights.diff.any()))
        weights.diff[...] = 1

    solver.add_callback(lambda: order.append(fed(solver.net) and "start"), replace_gradient)
    solver.step(1)
    weights.diff[...] = 2
    solver.apply_update()
    assert order == ["start", True] and solver.iter == 2
    np.testing.assert_allclose(first - weights.data, 0.1 + (0.9 * 0.1 + 0.2), atol=1e-6)


def test_a_solver_writes_only_the_snapshots_that_are_asked_for(script_folder):
    for _ in range(2):  # a script may be run again
        solver = caffe.SGDSolver("solver.cfg")
        solver.step(1)
        solver.net.params["score"][1].data[...] = 5
        solver.snapshot()
    written = {path.name for path in script_folder.iterdir() if not path.name.startswith(".")}
    assert written == {"net.cfg", "solver.cfg", "solver_iter_1.caffemodel", "solver_iter_1.solverstate"}
    assert caffe.Net("net.cfg", "solver_iter_1.caffemodel", caffe.TEST).params["score"][1].data[0] == 5


def test_a_solver_that_is_dropped_frees_its_memory():
    solver = caffe.SGDSolver("solver.cfg")
    solver.step(1)
    blob = weakref.ref(solver.net.params["conv"][0])
    del solver
    gc.collect()
    assert blob() is None


def test_weights_go_through_hdf5():
    pytest.importorskip("h5py")
    net = caffe.Net("net.cfg", caffe.TEST)
    net.save_hdf5("weights.h5")
    other = caffe.Net("net.cfg", caffe.TEST, weights="weights.h5")
    np.testing.assert_array_equal(other.params["conv"][0].data, net.params["conv"][0].data)


def test_a_card_gives_the_numbers_of_the_host(monkeypatch):
    def results():
        solver = caffe.SGDSolver("solver.cfg")
        fed(solver.net)
        solver.step(2)
        solver.net.forward()
        solver.net.backward()
        return [
            solver.net.blobs["conv"].data,
            solver.net.blobs["conv"].diff,
            solver.net.params["conv"][0].diff,
        ]

    expected, opened = results(), []
    monkeypatch.setattr(backends, "open_gpu", lambda gpu: opened.append(gpu) or StandInBackend())
    caffe.set_mode_gpu()
    try:
        for found, wanted in zip(results(), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-6)
    finally:
        caffe.set_mode_cpu()
    assert opened == [0]


def test_an_infogain_matrix_is_read_from_its_file():
    Path("gains.binaryproto").write_bytes(array_to_blob([[[[2, 1], [0, 3]]]]).SerializeToString())
    n = caffe.NetSpec()
    n.scores, n.label = L.Input(shape=[dict(dim=[1, 2]), dict(dim=[1])], ntop=2)
    n.loss = L.InfogainLoss(n.scores, n.label, source="gains.binaryproto")
    Path("gains.cfg").write_text(str(n.to_proto()))
    outputs = caffe.Net("gains.cfg", caffe.TEST).forward(scores=np.log([[1, 3]]), label=np.zeros(1))
    assert outputs["loss"] == pytest.approx(-2 * np.log(0.25) - np.log(0.75))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda net: net.forward(end="cnov"), "no layer 'cnov'. Did you mean 'conv'"),
        (lambda net: net.forward(blobs=["scores"]), "no blob 'scores'. Did you mean 'score'"),
        (lambda net: net.forward(data=IMAGES), "must be all of the net's inputs"),
        (lambda net: net.forward(data=IMAGES[:1], label=np.zeros(1)), "Reshape the input blob first"),
        (
            lambda net: net.blobs["data"].reshape(4, 2, 9, 9) or net.reshape(),
            "layer 'score': with these input",
        ),
        (lambda net: net.params["conv"][1].reshape(5) or net.forward(), "reshaped to .5,."),
        (lambda net: net.set_input_arrays(IMAGES, np.zeros(4)), "needs a net with a MemoryData layer"),
        (lambda net: net.forward_all(data=IMAGES, label=np.zeros(3)), "the same number of samples"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(ResnetError, match=cause):
        mistake(caffe.Net("net.cfg", caffe.TEST))


@pytest.mark.parametrize(
    ("mode", "colour", "rgb"),
    [
        ("L", 51, [0.2] * 3),
        ("RGBA", (255, 0, 51, 9), [1, 0, 0.2]),
        ("I;16", 13107, [0.2] * 3),
        ("1", 1, [1] * 3),
    ],
)
def test_images_of_any_mode_load_as_rgb_from_0_to_1(mode, colour, rgb):
    Image.new(mode, (3, 2), colour).save("image.png")
    np.testing.assert_allclose(caffe.io.load_image("image.png"), np.broadcast_to(rgb, (2, 3, 3)), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*deprecated")  # in pydot's parser
def test_a_drawing_has_every_layer_and_keeps_names_as_text():
    pydot, net = pytest.importorskip("pydot"), load_net("net.cfg")
    net.layer[2].name = 'a" color="red'
    caffe.draw.draw_net_to_file(net, "net.dot", phase=caffe.TEST)
    (graph,) = pydot.graph_from_dot_file("net.dot")
    boxes = [node for node in graph.get_nodes() if node.get("shape") == "box"]
    assert len(boxes) == 6 and not any(node.get("color") for node in boxes)
    assert len(graph.get_edges()) == 13


def test_a_script_gets_its_arguments_its_folder_and_caffe_in_its_workers(script_folder, monkeypatch):
    (script_folder / "tools").mkdir()
    Path("tools/beside.py").write_text("from caffe.proto.caffe_pb2 import TEST")
    Path("tools/script.py").write_text(
        "import multiprocessing, sys\nimport beside, caffe.draw\n"
        "def name(): return caffe.Net.__module__\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(sys.argv[1:], beside.TEST, pool.apply(name))\n"
        "    sys.exit(3)"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path(caffe.__file__).parents[2]))
    command = [sys.executable, "-m", "resnet_cli.caffe", "tools/script.py", "--help", "x"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert (result.returncode, result.stdout) == (3, "['--help', 'x'] 1 resnet_cli.caffe.net\n")
