"""Layers that read class scores: Softmax, ArgMax and Accuracy."""

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.layer import Layer, Scoring
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.classes import Accuracy, Softmax, TopK
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.layout import Concat, reshape


def task_of(net: pb.NetParameter) -> pb.Task:
    """What the net's data layer says that its labels are."""
    tasks = (layer.image_data_param.task or layer.data_param.task for layer in net.layer)
    return next(filter(None, tasks), pb.CLASSES)


def class_scores(net: pb.NetParameter) -> str | None:
    """The blob that holds a net's class scores: what its last Accuracy reads, or else its last class loss.

    It is the last, because auxiliary classifiers come earlier. A net for measurements has those instead.
    """
    losses = ["SoftmaxWithLoss", "HingeLoss", "SigmoidCrossEntropyLoss"]
    for types in ["Accuracy"], ["HuberLoss", "EuclideanLoss"] if task_of(net) == pb.NUMBER else losses:
        if readers := [layer for layer in net.layer if layer.type in types and layer.bottom]:
            return readers[-1].bottom[0]
    return None


def ignored_label(settings: pb.LossParameter | pb.AccuracyParameter) -> int | None:
    return settings.ignore_label if settings.HasField("ignore_label") else None


def classify(
    layer: Layer,
    scores: Tensor,
    labels: Tensor,
    classes: int,
    ignored: int | None = None,
    divides_by_labels: bool = False,
) -> None:
    """Check the number of labels, and record their range for the data to be checked against."""
    if labels.size * classes != scores.size:
        rule = f"{classes} classes need {scores.size // classes} labels, each a class index"
        raise layer.misfit(scores, 1, labels, rule)
    layer.scoring = Scoring(layer.definition.bottom[0], labels, classes, ignored, divides_by_labels)


def _check_top_k(layer: Layer, top_k: int, classes: int) -> None:
    layer.check(1 <= top_k <= classes, "top_k", top_k, f"from 1 to the number of classes ({classes})")


@layer_type("Softmax")
def softmax(layer: Layer, scores: Tensor) -> Tensor:
    return Softmax(layer.axis(scores, layer.definition.softmax_param.axis))(scores)


@layer_type("Accuracy")
def accuracy(layer: Layer, scores: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    settings = layer.definition.accuracy_param
    axis, ignored = layer.axis(scores, settings.axis), ignored_label(settings)
    classify(layer, scores, labels, scores.shape[axis], ignored, divides_by_labels=True)
    _check_top_k(layer, settings.top_k, scores.shape[axis])
    per_class = len(layer.definition.top) > 1
    return Accuracy(axis, settings.top_k, ignored, per_class).apply(scores, labels)


@layer_type("ArgMax")
def arg_max(layer: Layer, scores: Tensor) -> Tensor:
    """With an axis, indices or values. Without, (N, 1, top_k) indices, and values in a second channel."""
    settings = layer.definition.argmax_param
    if settings.HasField("axis"):
        axis = layer.axis(scores, settings.axis)
        _check_top_k(layer, settings.top_k, scores.shape[axis])
        return TopK(axis, settings.top_k).apply(scores)[settings.out_max_val]
    layer.check_axes(scores, 1)
    rows = reshape(scores, (scores.shape[0], 1, scores.size // scores.shape[0]))
    _check_top_k(layer, settings.top_k, rows.shape[2])
    indices, values = TopK(2, settings.top_k).apply(rows)
    best = Concat(1)(indices, values) if settings.out_max_val else indices
    return reshape(best, best.shape + (1,) * (len(scores.shape) - 3))
