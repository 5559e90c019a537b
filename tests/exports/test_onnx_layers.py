"""ONNX Runtime, an independent implementation of each operator, must give the engine's numbers."""

import numpy as np
import pytest

from resnet_cli import ResnetError
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.exports.command import to_onnx
from resnet_cli.exports.onnx_nets import blobs_to_onnx, freest
from resnet_cli.prediction.trimming import layers_behind
from resnet_cli.presets.generate import generate
from tests.support.exported_nets import parsed, with_random_weights
from tests.support.random_nets import BLOCKS, random_net

pytestmark = pytest.mark.usefixtures("reference_backend")

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def assert_agrees(content, net, values):
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    for name, array in net.inputs.items():
        array[...] = values[name][: len(array)]
    results = session.run(None, {x.name: np.array(net.inputs[x.name]) for x in session.get_inputs()})
    blobs = net.blobs
    for output, result in zip(session.get_outputs(), results, strict=True):
        assert result.shape == blobs[output.name].shape
        np.testing.assert_allclose(result, blobs[output.name], rtol=1e-3, atol=1e-4, err_msg=output.name)


@pytest.mark.parametrize("seed", range(3 * len(BLOCKS)))
def test_random_nets(seed):
    draft = random_net(seed)
    net = with_random_weights(draft.ours)
    scoring = [layer for layer in draft.ours.layer if layer.type.endswith(("Loss", "Accuracy"))]
    blobs = net.model.blobs.keys() - {top for layer in scoring for top in layer.top} - net.inputs.keys()
    assert_agrees(to_onnx(net, sorted(blobs)), net, draft.samples)


@pytest.mark.parametrize("method", ["MAX", "AVE"])
@pytest.mark.parametrize("size", [6, 7, 8])
def test_pooling_windows_that_overhang(method, size):
    windows = [(3, 2, 0), (3, 2, 1), (2, 2, 1), (5, 3, 2), (9, 4, 0)]
    layers = [
        f'type: "Pooling" pooling_param {{ pool: {method} round_mode: {mode} '
        f"kernel_size: {k} stride: {s} pad: {p} }}"
        for k, s, p in windows
        for mode in ["CEIL", "FLOOR"][: 1 + (k <= size)]
    ]
    net = with_random_weights(parsed((2, 3, size, size + 1), *layers))
    assert_agrees(to_onnx(net), net, {"x": np.random.default_rng(0).normal(-1, 1, (2, 3, size, size + 1))})


def test_gelu():
    net = with_random_weights(parsed((1, 41), 'type: "GELU"'))
    assert_agrees(to_onnx(net), net, {"x": np.linspace(-5, 5, 41)[None]})


def test_argmax_gives_ties_to_the_higher_class():
    net = with_random_weights(parsed((1, 4), 'type: "ArgMax" argmax_param { top_k: 3 axis: 1 }'))
    (best,) = onnxruntime.InferenceSession(to_onnx(net)).run(None, {"x": np.float32([[5, 1, 5, 2]])})
    assert best.tolist() == [[2, 0, 3]]


@pytest.mark.parametrize(
    "preset, options",
    [
        ("mnist-lstm", {"width": 8}),
        ("mnist-rnn", {"width": 8}),
        ("cifar10-resnet20", {"depth": 8, "shortcut": "zero-pad"}),
    ],
)
def test_one_model_takes_any_batch_size(preset, options, tmp_path):
    net = with_random_weights(generate(preset, tmp_path, **options).deploy)
    content = to_onnx(net, any_batch=True)
    images = np.random.default_rng(0).normal(size=(3, *net.inputs["data"].shape[1:]))
    for batch in 1, 3:
        assert_agrees(content, net.with_batch(batch), {"data": images})


def test_a_runtime_can_fold_normalisation_into_the_convolutions(tmp_path):
    net = with_random_weights(generate("demo", tmp_path).deploy)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "folded.onnx")
    onnxruntime.InferenceSession(to_onnx(net), options)
    kinds = [node.op_type for node in onnx.load(tmp_path / "folded.onnx").graph.node]
    assert "Mul" not in kinds and "Max" not in kinds
    assert kinds.count("Add") <= 4  # three shortcuts and the classifier's bias


def test_a_training_net_gives_its_class_scores(tmp_path):
    net = with_random_weights(generate("demo", tmp_path).net, {"data": (2, 1, 28, 28), "label": (2,)})
    session = onnxruntime.InferenceSession(to_onnx(net))
    assert [x.name for x in (*session.get_inputs(), *session.get_outputs())] == ["data", "fc"]
    with pytest.raises(ResnetError, match="'loss' cannot be exported"):
        to_onnx(net, ["loss"])


@pytest.mark.parametrize("seed", range(len(BLOCKS)))
def test_a_model_is_right_at_every_size_that_it_leaves_open(seed):
    draft = random_net(seed)
    last = draft.last_map
    kept, _ = layers_behind([last], filter_net(draft.ours, pb.TEST).layer)
    net = with_random_weights(pb.NetParameter(layer=kept))
    content = freest(net, lambda model: blobs_to_onnx(net, model, [last]))
    declared = {x.name: x.shape for x in onnxruntime.InferenceSession(content).get_inputs()}
    other = {"batch": draft.batch + 1, "height": 13, "width": 10}
    shapes = {name: tuple(other.get(size, size) for size in shape) for name, shape in declared.items()}
    assert_agrees(content, net, draft.samples)
    try:
        resized = net.resized(shapes)
    except ResnetError:
        return  # Caffe would not run the net at this size either
    rng = np.random.default_rng(seed)
    values = {name: rng.random(x.shape) for name, x in resized.inputs.items()}
    assert_agrees(content, resized, values)


@pytest.mark.parametrize("method", ["MAX", "AVE", "AVE count_pad: false"])
def test_pooling_takes_any_image_size(method):
    layers = [
        f'type: "Pooling" pooling_param {{ pool: {method} round_mode: {mode} '
        f"kernel_size: {k} stride: {s} pad: {p} }}"
        for k, s, p in [(3, 2, 0), (3, 2, 1), (2, 2, 1), (5, 3, 2), (3, 1, 1)]
        for mode in ["CEIL", "FLOOR"]
    ]
    net = with_random_weights(parsed((2, 3, 8, 8), *layers))
    content = freest(net, lambda model: blobs_to_onnx(net, model, list(model.outputs)))
    for shape in (1, 3, 6, 7), (3, 3, 8, 11):
        assert_agrees(
            content, net.resized({"x": shape}), {"x": np.random.default_rng(0).normal(-1, 1, shape)}
        )
