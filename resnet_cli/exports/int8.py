"""ONNX models with 8-bit weights, made by ONNX Runtime's static quantization and then tested."""

import copy
import logging
import math
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.fields import source_param, source_spec
from resnet_cli.data.feeds.images import ImageFeed
from resnet_cli.data.feeds.other_set import open_other_set
from resnet_cli.data.sources.open import open_source
from resnet_cli.data.sources.source import Source, Subset, evenly_spaced
from resnet_cli.data.sources.tables.columns import AS_IT_STANDS
from resnet_cli.errors import ResnetError, require
from resnet_cli.evaluation.opening import labelled_set, open_tester, open_tester_on
from resnet_cli.evaluation.targets import figures_of
from resnet_cli.files import PathName
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.runs.weights import open_weights

CALIBRATION_IMAGES = 200
_EARLY_SHARE = 0.012  # of the weights
_PRODUCTS = ["Conv", "Gemm"]  # a MatMul only resizes the image


@dataclass(frozen=True)
class Comparison:
    """Of the two ONNX models, in ONNX Runtime on the same test images."""

    figure: str  # accuracy, mAP or R²
    original: float
    quantized: float
    samples: int
    original_bytes: int
    quantized_bytes: int


def quantize(
    classifier: Classifier, weights: PathName, model: PathName | None, data: PathName | None, whole: bytes
) -> tuple[bytes, Comparison]:
    """`whole` is the classifier's ONNX model. `data` replaces the set that the weights were tested on."""
    require("onnxruntime", extra="onnx")
    opened, backend = open_weights(weights), classifier.net.backend
    if data:
        source = labelled_set(data, AS_IT_STANDS, opened.stored.record)
        tester = open_tester_on(source, [opened], backend, model)
    else:
        tester = open_tester([opened], backend, model)
    with closing(tester):
        feed, layer = next(iter(tester.fed.feeds), None), tester.fed.net.definition.layer[0]
    if not isinstance(feed, ImageFeed):
        raise ResnetError("-int8 needs a net that starts with a Data or ImageData layer, to measure it on.")
    training = feed.source if data else _training_part(layer, classifier) or feed.source
    examples = Subset(training, evenly_spaced(training.size, CALIBRATION_IMAGES))
    small = _quantized(whole, (feeds for feeds, _ in _inputs(examples, layer, classifier, whole)))
    figure, scores = _tested([whole, small], _inputs(feed.source, layer, classifier, whole), classifier)
    return small, Comparison(figure, scores[0], scores[1], feed.size, len(whole), len(small))


def _training_part(test_layer: pb.LayerParameter, classifier: Classifier) -> Source | None:
    """Of the test's source. If that has only one part, it is the test set again."""
    layer = copy.deepcopy(test_layer)
    source_param(layer).split = pb.TRAIN
    with suppress(ResnetError):
        return open_source(source_spec(layer, pb.TRAIN, classifier.class_names))
    return None


def _inputs(
    source: Source, layer: pb.LayerParameter, classifier: Classifier, model: bytes
) -> Iterator[tuple[dict[str, NDArray[Any]], NDArray[Any]]]:
    """Each image as the model takes it, with its label."""
    (port,) = _session(model).get_inputs()
    layer, deep = copy.deepcopy(layer), classifier.preprocessing.transform.pixel_range
    source_param(layer).batch_size = 1
    channels, height, width = classifier.preprocessor.shape
    with closing(open_other_set(layer, source, classifier.preprocessing, np, threads=1)) as feed:
        for index in range(source.size):
            if port.name == "data":  # a raw model
                values = np.empty((1, height, width, channels), np.float32).transpose(0, 3, 1, 2)
                feed.fill(index, [values])
            elif picture := feed.picture(index):
                values = np.atleast_3d(np.asarray(picture))[None]
                if port.type == "tensor(float)":
                    values = np.asarray(deep.low + values * ((deep.high - deep.low) / 255), np.float32)
            else:
                raise ResnetError(f"{source.name_of(index)} is no grey or colour image of bytes. Add -raw.")
            yield {port.name: np.ascontiguousarray(values)}, source.labels(np.array([index]))


def _session(model: bytes) -> Any:
    runtime = require("onnxruntime", extra="onnx")
    options = runtime.SessionOptions()  # two sessions take turns, so one must not spin while the other works
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _quantized(model: bytes, examples: Iterator[dict[str, NDArray[Any]]]) -> bytes:
    modules = "onnx", "onnxruntime", "onnxruntime.quantization"
    onnx, runtime, tools = (require(name, extra="onnx") for name in modules)
    with tempfile.TemporaryDirectory() as folder:
        folded, small = Path(folder, "folded.onnx"), Path(folder, "small.onnx")
        options = runtime.SessionOptions()  # the basic level folds BatchNorm into the weights
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        prepared = onnx.load(folded)
        for number, node in enumerate(prepared.graph.node):
            node.name = str(number)
        guard = logging.NullHandler()  # the tools log to the root, which would otherwise start to print
        logging.root.addHandler(guard)
        try:
            tools.quantize_static(
                prepared,
                small,
                SimpleNamespace(get_next=lambda: next(examples, None)),
                op_types_to_quantize=_PRODUCTS,
                nodes_to_exclude=_sensitive_nodes(prepared.graph),
                per_channel=True,
                extra_options={"OpTypesToExcludeOutputQuantization": _PRODUCTS, "QuantizeBias": False},
            )
        finally:
            logging.root.removeHandler(guard)
        result = onnx.load(small)
    del result.graph.value_info[:]  # in a small net, the shapes and names would take a tenth of the file
    for node in result.graph.node:
        node.ClearField("name")
    return bytes(result.SerializeToString())


def _sensitive_nodes(graph: Any) -> list[str]:
    """The earliest layers and the depthwise ones have few weights, and cause most of the error in 8 bits."""
    shapes = {constant.name: tuple(constant.dims) for constant in graph.initializer}
    layers = {node.name: shapes.get(node.input[1], ()) for node in graph.node if node.op_type in _PRODUCTS}
    so_far = np.cumsum([math.prod(shape) for shape in layers.values()])
    return [
        name
        for (name, shape), count in zip(layers.items(), so_far, strict=True)
        if count < _EARLY_SHARE * so_far[-1] or (len(shape) == 4 and shape[1] == 1)
    ]


def _tested(
    models: list[bytes],
    samples: Iterator[tuple[dict[str, NDArray[Any]], NDArray[Any]]],
    classifier: Classifier,
) -> tuple[str, list[float]]:
    """The task's main figure, and its value for each model."""
    sessions, labels, answers = list(map(_session, models)), [], []
    for feeds, label in samples:
        labels.append(label)
        answers.append([session.run(None, feeds)[0] for session in sessions])
    truth, results = np.concatenate(labels), np.concatenate(answers, axis=1)  # (N, ...) and (models, N, K)
    if not classifier.task:
        return "accuracy", [float(np.mean(each.argmax(axis=1) == truth)) for each in results]
    key = "mAP" if classifier.task == pb.TAGS else "r2"  # mAP depends only on the order of the scores
    tests = (figures_of(classifier.task, classifier.class_names, [(0, truth, x)]) for x in results)
    return key.replace("r2", "R²"), [test.outputs()[key] for test in tests]
