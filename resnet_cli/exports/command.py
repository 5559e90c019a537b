"""Nets and trained classifiers as ONNX models, or as weights for PyTorch."""

import json
import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.exports.any_net import other_net
from resnet_cli.exports.int8 import Comparison, quantize
from resnet_cli.exports.onnx_graph import ANY_BATCH, Graph, Port
from resnet_cli.exports.onnx_images import image_port, preprocess
from resnet_cli.exports.onnx_nets import blobs_to_onnx, constants, freest
from resnet_cli.exports.onnx_ops import translate
from resnet_cli.exports.pytorch import to_safetensors
from resnet_cli.files import PathName, make_room, write_atomically
from resnet_cli.layer_types.scores import class_scores
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.prediction.preprocessing import describe

logger = logging.getLogger(__name__)


def export(weights: PathName, out: PathName, *, raw: bool = False, **options: Any) -> Path:
    """Write an ONNX model from `image`, uint8 (N, H, W, C) in RGB order, to `probabilities` (N, classes).

    A `raw` one leaves out the preprocessing, and takes float32 (N, C, h, w). It may be of any net: one that
    is no classifier keeps its own inputs and results. If `out` ends in .safetensors, it gets the weights for
    PyTorch instead. `options` are Classifier's.
    """
    path = Path(out)
    for_pytorch = path.suffix.lower() == ".safetensors"
    if for_pytorch and path.exists() and os.path.exists(weights) and path.samefile(weights):
        raise ResnetError(f"{path} holds the weights that are being exported. Give -out another name.")
    if for_pytorch:
        content = to_safetensors(Classifier(weights, **options))
    elif raw and not options.get("labels") and (other := other_net(weights, options.get("model"))):
        net = other.filled()
        content = freest(net, lambda model: blobs_to_onnx(net, model, other.results))
    else:
        content = _classifier_to_onnx(Classifier(weights, **options), raw)
    make_room(path, ".onnx", ".safetensors")
    write_atomically(path, [content])
    return path


def export_int8(
    weights: PathName, out: PathName, *, data: PathName | None = None, raw: bool = False, **options: Any
) -> Comparison:
    """As `export`, with 8-bit weights. Both forms are tested, on the run's test set or on `data`."""
    path = Path(out)
    make_room(path, ".onnx")
    classifier = Classifier(weights, **{"backend": "reference", **options})  # ONNX Runtime does all the work
    original = _classifier_to_onnx(classifier, raw)
    content, comparison = quantize(classifier, weights, options.get("model"), data, original)
    write_atomically(path, [content])
    return comparison


def _classifier_to_onnx(classifier: Classifier, raw: bool) -> bytes:
    try:
        model = classifier.model(ANY_BATCH)
    except ResnetError:
        model = classifier.net.model
        logger.warning("The net's layers fix its batch size, so the model takes %d images.", model.batch_size)
    to_bytes = partial(_probabilities_to_onnx, classifier, raw)
    return freest(classifier.net, to_bytes) if raw else to_bytes(model)


def _probabilities_to_onnx(classifier: Classifier, raw: bool, model: Model) -> bytes:
    (data,), (*_, output) = model.inputs.values(), model.outputs.values()
    batch, classes = output.shape[:2]
    if output.size != batch * classes:
        raise ResnetError("At this image size, the net gives a map of scores.")
    port = Port("data", data.shape) if raw else image_port(classifier.preprocessing, batch)
    graph = Graph([port])
    x = port.name if raw else preprocess(graph, port, classifier.preprocessing)
    (y,) = translate(graph, [output], {data: x, **constants(graph, model, classifier.net)})
    rows = y if len(output.shape) == 2 else graph.reshape(y, (batch, classes))
    metadata = {
        "class_names": json.dumps(classifier.class_names),
        "task": pb.Task.Name(classifier.task).lower(),
        "preprocessing": describe(classifier.preprocessing),
    }
    result = Port("values" if classifier.task == pb.NUMBER else "probabilities", (batch, classes))
    return graph.to_model(classifier.definition.name, [(result, rows)], metadata)


def to_onnx(net: Net, outputs: Sequence[str] = (), any_batch: bool = False) -> bytes:
    """The ONNX model of a TEST net, with its present weights, input shapes and blob names.

    It computes the blobs `outputs`: by default the class scores that a loss reads, else the net's outputs.
    With `any_batch`, the first axis of every input is left open.
    """
    shapes = {name: (ANY_BATCH, *x.shape[1:]) for name, x in net.model.inputs.items()}
    model = Model(net.definition, net.phase, shapes, like=net.model) if any_batch else net.model
    scores = class_scores(net.definition)
    names = outputs or ([scores] if scores else list(model.outputs))
    if unknown := [name for name in names if name not in model.blobs]:
        raise ResnetError(f"The net has no blob '{unknown[0]}'.")
    return blobs_to_onnx(net, model, names)
