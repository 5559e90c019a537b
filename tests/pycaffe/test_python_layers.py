"""Python layers in the commands. The example scripts check their numbers against Caffe."""

import sys

import numpy as np
import pytest

import resnet_cli
from resnet_cli import ResnetError, caffe
from resnet_cli import layers as L
from resnet_cli.config import blob_to_array, filter_net, load_net, load_weights
from tests.support.cuda_stand_in import StandInBackend

pytestmark = pytest.mark.usefixtures("reference_backend", "script_folder")

LAYERS = """
import caffe
import numpy as np

calls = []

class Lines(caffe.Layer):
    '''Points of y = 3x - 1, in batches of changing size.'''
    def setup(self, bottom, top):
        self.rng, self.size = np.random.RandomState(0), 4
    def reshape(self, bottom, top):
        top[0].reshape(self.size, 1)
        top[1].reshape(self.size, 1)
    def forward(self, bottom, top):
        top[0].data[...] = self.rng.randn(self.size, 1)
        top[1].data[...] = 3 * top[0].data - 1
        self.size = 4 + (self.size + 1) % 3
        calls.append(("data", self.phase))

class Double(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)
    def forward(self, bottom, top):
        top[0].data[...] = 2 * bottom[0].data
    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = 2 * top[0].diff

class Watch(caffe.Layer):
    def forward(self, bottom, top):
        calls.append(("watch", self.phase))

class Plain:
    pass
"""


def python(name, *bottoms, module="own_layers", **fields):
    return L.Python(*bottoms, module=module, layer=name, **fields)


@pytest.fixture
def project(script_folder):
    """A solver, a net and its layers, in a folder that is not the working directory."""
    folder = script_folder / "project"
    folder.mkdir()
    (folder / "own_layers.py").write_text(LAYERS)
    n = caffe.NetSpec()
    n.x, n.y = python("Lines", ntop=2)
    n.norm = L.BatchNorm(n.x, moving_average_fraction=1)
    n.unused = L.Silence(n.norm, ntop=0)
    n.fit = L.InnerProduct(n.x, num_output=1)
    n.doubled = python("Double", n.fit, in_place=True)
    n.watch = python("Watch", n.doubled, ntop=0)
    n.loss = L.EuclideanLoss(n.doubled, n.y)
    (folder / "net.cfg").write_text(str(n.to_proto()))
    schedule = dict(max_iter=60, test_iter=2, test_interval=30, snapshot=30, display=7)
    resnet_cli.write_solver(folder / "solver.cfg", net="net.cfg", base_lr=0.1, lr_policy="fixed", **schedule)
    return folder


def blobs_of(path, name):
    (layer,) = (layer for layer in load_weights(path).layer if layer.name == name)
    return [blob_to_array(blob).item() for blob in layer.blobs]


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_train_calls_each_layer_once_a_pass_while_shapes_change(project, resnet, monkeypatch, backend):
    monkeypatch.setenv("RESNET_BACKEND", backend)
    result = resnet("train", "-solver", project / "solver.cfg", "-threads", 1)
    assert result.exit_code == 0, result.output
    weights = project / "solver_iter_60.caffemodel"
    assert blobs_of(weights, "fit") == pytest.approx([1.5, -0.5], abs=1e-4)
    assert blobs_of(weights, "norm")[2] == 60  # a pass that starts again counts once
    calls = sys.modules["own_layers"].calls
    for name in "data", "watch":
        assert (calls.count((name, caffe.TRAIN)), calls.count((name, caffe.TEST))) == (60, 6)


def test_a_run_resumes_with_its_weights_and_new_layer_objects(project):
    resnet_cli.train(project / "solver.cfg", overrides=["max_iter=30"])
    run = resnet_cli.train(project / "solver.cfg", snapshot="latest")
    assert run.iteration == 60 and blobs_of(run.model, "norm")[2] == 60
    assert run.outputs["loss"] < 1e-6


def test_a_snapshot_alone_never_imports_code(project, resnet, monkeypatch):
    weights = resnet_cli.train(project / "solver.cfg").model.absolute()
    forged = load_weights(weights)
    forged.ClearField("checksum")
    for layer in forged.record.net.layer:
        layer.origin.CopyFrom(load_net(project / "net.cfg").layer[0].origin)
    (project / "forged.caffemodel").write_bytes(forged.SerializeToString())
    del sys.modules["own_layers"]
    monkeypatch.chdir(project)
    for snapshot in weights, project / "forged.caffemodel":
        result = resnet("test", "-snapshot", snapshot)
        assert result.exit_code and "give the net's file with -model" in result.output
        assert resnet("export", "-raw", "-weights", snapshot, "-out", "model.onnx").exit_code
    resnet("report", project)
    assert "own_layers" not in sys.modules
    assert resnet_cli.test(project / "net.cfg", weights, iterations=3).outputs["loss"] < 1e-6


def test_a_card_is_refused(project):
    with pytest.raises(ResnetError, match="layer 'x': Python layers run only on the CPU"):
        resnet_cli.Solver(project / "solver.cfg", StandInBackend())


def test_looking_at_an_engine_nets_blobs_calls_no_layer(project):
    net = resnet_cli.Net(filter_net(load_net(project / "net.cfg"), caffe.TRAIN), caffe.TRAIN)
    net.forward()
    blobs = net.blobs
    np.testing.assert_allclose(blobs["y"], 3 * blobs["x"] - 1, atol=1e-6)
    assert len(sys.modules["own_layers"].calls) == 2
    with pytest.raises(ResnetError, match="layer 'x': its tops changed shape"):
        net.forward()


@pytest.mark.parametrize(
    ("module", "name", "cause"),
    [
        ("no_such_module", "Double", "'no_such_module' is not on PYTHONPATH, nor in"),
        ("own_layers", "Doubel", "no class 'Doubel' derived from caffe.Layer. Did you mean 'Double'?"),
        ("own_layers", "Plain", "no class 'Plain' derived from caffe.Layer"),
        ("project/own_layers.py", "Double", "file_without_py"),
        ("", "", "give python_param"),
    ],
)
def test_a_layer_that_cannot_be_found_is_named(project, resnet, module, name, cause):
    (project / "wrong.cfg").write_text(str(python(name, module=module).to_proto()))
    result = resnet("summary", "-model", project / "wrong.cfg")
    assert result.exit_code and cause in " ".join(result.output.split())
