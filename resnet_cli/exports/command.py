"""Nets and trained classifiers as ONNX models, or as weights for PyTorch."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.exports.onnx_graph import ANY_BATCH, Graph, Port, Value, floats
from resnet_cli.exports.onnx_images import image_port, preprocess
from resnet_cli.exports.onnx_ops import translate
from resnet_cli.exports.pytorch import to_safetensors
from resnet_cli.files import PathName, make_room, write_atomically
from resnet_cli.layer_types.scores import class_scores
from resnet_cli.ops.graph import Tensor, ancestors
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.prediction.preprocessing import describe

logger = logging.getLogger(__name__)


def export(weights: PathName, out: PathName, *, raw: bool = False, **options: Any) -> Path:
    """Write an ONNX model from `image`, uint8 (N, H, W, C) in RGB order, to `probabilities` (N, classes).

    A `raw` one leaves out the preprocessing, and takes float32 (N, C, h, w). If `out` ends in .safetensors,
    it gets the weights for PyTorch instead. `options` are Classifier's.
    """
    classifier, path = Classifier(weights, **options), Path(out)
    for_pytorch = path.suffix.lower() == ".safetensors"
    if for_pytorch and path.exists() and os.path.exists(weights) and path.samefile(weights):
        raise ResnetError(f"{path} holds the weights that are being exported. Give -out another name.")
    make_room(path, ".onnx", ".safetensors")
    write_atomically(
        path, [to_safetensors(classifier) if for_pytorch else _classifier_to_onnx(classifier, raw)]
    )
    return path


def _classifier_to_onnx(classifier: Classifier, raw: bool) -> bytes:
    try:
        model = classifier.model(ANY_BATCH)
    except ResnetError:
        model = classifier.net.model
        logger.warning("The net's layers fix its batch size, so the model takes %d images.", model.batch_size)
    (data,), (*_, output) = model.inputs.values(), model.outputs.values()
    batch, classes = output.shape[:2]
    port = Port("data", data.shape) if raw else image_port(classifier.preprocessing, batch)
    graph = Graph([port])
    x = port.name if raw else preprocess(graph, port, classifier.preprocessing)
    (y,) = translate(graph, [output], {data: x, **_constants(graph, model, classifier.net)})
    rows = y if len(output.shape) == 2 else graph.reshape(y, (batch, classes))
    metadata = {
        "class_names": json.dumps(classifier.class_names),
        "preprocessing": describe(classifier.preprocessing),
    }
    probabilities = Port("probabilities", (batch, classes))
    return graph.to_model(classifier.definition.name, [(probabilities, rows)], metadata)


def to_onnx(net: Net, outputs: Sequence[str] = (), any_batch: bool = False) -> bytes:
    """The ONNX model of a TEST net, with its present weights, input shapes and blob names.

    It computes the blobs `outputs`: by default the class scores that a loss reads, else the net's outputs.
    With `any_batch`, the first axis of every input is left open.
    """
    shapes = {name: (ANY_BATCH, *x.shape[1:]) for name, x in net.model.inputs.items()}
    model = Model(net.definition, net.phase, shapes) if any_batch else net.model
    scores = class_scores(net.definition)
    names = outputs or ([scores] if scores else list(model.outputs))
    if unknown := [name for name in names if name not in model.blobs]:
        raise ResnetError(f"The net has no blob '{unknown[0]}'.")
    tensors = [model.blobs[name] for name in names]
    read = {x for node in ancestors(tensors) for x in node.inputs}.union(tensors)
    inputs = {name: x for name, x in model.inputs.items() if x in read}
    graph = Graph([Port(name, x.shape) for name, x in inputs.items()])
    values = translate(graph, tensors, {**{x: n for n, x in inputs.items()}, **_constants(graph, model, net)})
    # A blob that is changed in place has one name for two values.
    ports = [Port(f"{name}_out" if name in inputs else name, model.blobs[name].shape) for name in names]
    return graph.to_model(net.definition.name, list(zip(ports, values, strict=True)))


def _constants(graph: Graph, model: Model, net: Net) -> Mapping[Tensor, Value]:
    """The leaves of `model` other than its inputs. `net` holds the weights, at any batch size."""
    values: dict[Tensor, Value] = {}
    for layer in model.layers:
        for parameter, array in zip(layer.parameters, net.params.get(layer.name, ()), strict=True):
            values[parameter.tensor] = floats(net.backend.to_host(array))
        for leaf in layer.generated:
            if leaf.every_pass:
                phase = pb.Phase.Name(layer.phase)
                raise layer.error(f"it draws random numbers in the {phase} phase, so it cannot be exported.")
            values[leaf.tensor] = graph.expand(floats(leaf.fill(np.random.default_rng())), leaf.tensor.shape)
    return values | {state: graph.expand(floats(0), state.shape) for state in model.carried}
