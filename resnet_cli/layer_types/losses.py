"""Loss layers. The first top of each is one value."""

import math

from resnet_cli.config import blob_to_array, find_input, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.layer_types.activations import softplus
from resnet_cli.layer_types.fillers import constant
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.layer_types.scores import classify, ignored_label
from resnet_cli.ops.classes import Gains, SoftmaxLoss, Targets
from resnet_cli.ops.damped import SquaredShortfall
from resnet_cli.ops.formula import log, maximum, where
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.layout import Sum, detach, reshape
from resnet_cli.ops.pointwise import Total, pointwise

Loss = pb.LossParameter
_SHARE_OF_LEAD = 0.6
LEAST_PROBABILITY = 1e-20  # where InfogainLoss and MultinomialLogisticLoss cut the logarithm off


@layer_type("SoftmaxWithLoss", is_loss=True)
def softmax_loss(
    layer: Layer, scores: Tensor, labels: Tensor, mix: Tensor | None = None
) -> tuple[Tensor, ...]:
    """A second top holds the probabilities. `mix` holds (partner's label, partner's share) for mixup."""
    settings = layer.definition.loss_param
    axis, ignored = layer.axis(scores, layer.definition.softmax_param.axis), ignored_label(settings)
    classes, smoothing, weights = scores.shape[axis], settings.label_smoothing, list(settings.class_weight)
    divisor = _divisor(settings, Loss.VALID, math.prod(scores.shape[:axis]), labels.size)
    classify(layer, scores, labels, classes, ignored, divides_by_labels=divisor is None)
    layer.check(0 <= smoothing < 1, "label_smoothing", smoothing, "at least 0 and below 1")
    layer.check_count("class_weight", len(weights), classes, "class")
    usable = all(0 <= weight < math.inf for weight in weights) and any(weights or [1])
    layer.check(usable, "class_weight", weights, "finite, at least 0, and not all 0")
    if mix and mix.shape != (labels.size, 2):
        raise layer.misfit(scores, 2, mix, "mixup needs a partner's label and share for each label")

    extras = ([layer.generate((classes,), constant(weights))] if weights else []) + ([mix] if mix else [])
    op = Targets(scores.shape, axis, divisor, ignored, smoothing, weighted=bool(weights))
    targets = op(labels, *extras)
    loss, probabilities = SoftmaxLoss(axis).apply(_balanced(layer, scores, axis), targets)
    return (loss, probabilities) if len(layer.definition.top) > 1 else (loss,)


def _balanced(layer: Layer, scores: Tensor, axis: int) -> Tensor:
    """Logit adjustment (Menon et al. 2021): common classes get a head start that the net need not learn."""
    settings, classes = layer.definition.loss_param, scores.shape[axis]
    layer.check(0 <= settings.balance <= 1, "balance", settings.balance, "from 0 to 1")
    if not settings.balance or not settings.class_count:
        return scores
    layer.check(axis == 1, "axis", axis, "1 in a loss with balance")
    counts = [*settings.class_count, *[0] * classes][:classes]
    # A class with no images gets no handicap, or the net would never learn to rule it out.
    offsets = [settings.balance * math.log(count / max(counts)) if count else 0 for count in counts]
    if (
        smoothing := settings.label_smoothing
    ):  # it limits the right class's lead, which must outweigh any offset
        lead = math.log(1 + classes * (1 - smoothing) / smoothing)
        offsets = [max(offset, -_SHARE_OF_LEAD * lead) for offset in offsets]
    return pointwise(
        lambda score, offset: score + offset, scores, layer.generate((classes,), constant(offsets))
    )


@layer_type("SigmoidCrossEntropyLoss", is_loss=True)
def sigmoid_loss(layer: Layer, scores: Tensor, targets: Tensor) -> Tensor:
    settings, ignored = layer.definition.loss_param, ignored_label(layer.definition.loss_param)
    batch = _batch_size(layer, scores)
    targets = detach(_like(layer, scores, targets))
    costs = pointwise(lambda x, target: softplus(x) - x * target, scores, targets)
    if ignored is not None:
        counted = pointwise(lambda target: where(abs(target - ignored) > 0, 1, 0), targets)
        costs = pointwise(lambda cost, counted: cost * counted, costs, counted)
    if divisor := _divisor(settings, Loss.BATCH_SIZE, batch, scores.size):
        return _total(costs, divisor)
    return pointwise(lambda total, count: total / maximum(count, 1), Total()(costs), Total()(counted))


@layer_type("EuclideanLoss", is_loss=True)
def euclidean_loss(layer: Layer, x: Tensor, y: Tensor) -> Tensor:
    batch = _batch_size(layer, x)
    return _total(pointwise(lambda x, y: (x - y) ** 2, x, _like(layer, x, y)), 2 * batch)


@layer_type("HingeLoss", is_loss=True)
def hinge_loss(layer: Layer, scores: Tensor, labels: Tensor) -> Tensor:
    """One class against all others: the true class should score above 1, and the rest below -1."""
    settings, batch = layer.definition.hinge_loss_param, _batch_size(layer, scores)
    rows = reshape(scores, (batch, scores.size // batch))
    classify(layer, scores, labels, rows.shape[1])
    power = 2 if settings.norm == settings.L2 else 1
    one_hot = Targets(rows.shape, axis=1)(labels)
    costs = pointwise(lambda x, true: maximum(1 + x * (1 - 2 * true), 0) ** power, rows, one_hot)
    return _total(costs, batch)


@layer_type("InfogainLoss", is_loss=True)
def infogain_loss(
    layer: Layer, scores: Tensor, labels: Tensor, matrix: Tensor | None = None
) -> tuple[Tensor, ...]:
    """SoftmaxWithLoss whose target for a label is that row of a matrix, from a third bottom or a file."""
    settings, ignored = layer.definition.loss_param, ignored_label(layer.definition.loss_param)
    _batch_size(layer, scores)
    axis = layer.axis(scores, layer.definition.infogain_loss_param.axis)
    classes = scores.shape[axis]
    divisor = _divisor(settings, Loss.VALID, math.prod(scores.shape[:axis]), labels.size)
    classify(layer, scores, labels, classes, ignored, divides_by_labels=divisor is None)
    matrix = matrix or _stored_matrix(layer)
    if matrix.size != classes**2:
        raise layer.error(f"{classes} classes need a {classes}x{classes} matrix, not one of {matrix.shape}.")
    one_hot = Targets(scores.shape, axis, divisor, ignored)(labels)
    targets = Gains(axis)(one_hot, reshape(matrix, (classes, classes)))
    loss, probabilities = SoftmaxLoss(axis, -math.log(LEAST_PROBABILITY)).apply(scores, targets)
    return (loss, probabilities) if len(layer.definition.top) > 1 else (loss,)


def _stored_matrix(layer: Layer) -> Tensor:
    path = find_input(layer.definition.infogain_loss_param.source, layer.definition, "source")
    values = blob_to_array(read_binary(path, pb.BlobProto))
    return layer.generate(values.shape, constant(values))


@layer_type("MultinomialLogisticLoss", is_loss=True)
def multinomial_loss(layer: Layer, probabilities: Tensor, labels: Tensor) -> Tensor:
    batch = _batch_size(layer, probabilities)
    rows = reshape(probabilities, (batch, probabilities.size // batch))
    classify(layer, probabilities, labels, rows.shape[1])
    one_hot = Targets(rows.shape, axis=1)(labels)
    return _total(pointwise(lambda p, true: -true * log(maximum(p, LEAST_PROBABILITY)), rows, one_hot), batch)


@layer_type("ContrastiveLoss", is_loss=True)
def contrastive_loss(layer: Layer, x: Tensor, y: Tensor, similar: Tensor) -> Tensor:
    """Draws similar pairs together, and pushes the others at least `margin` apart."""
    settings, batch = layer.definition.contrastive_loss_param, _batch_size(layer, x)
    if similar.size != batch:
        raise layer.misfit(x, 2, similar, "each pair needs one label, 1 for similar and 0 for not")
    squares = Sum(0, 1)(pointwise(lambda x, y: (x - y) ** 2, x, _like(layer, x, y)))
    if settings.legacy_version:
        apart = pointwise(lambda squares: maximum(settings.margin - squares, 0), squares)
    else:
        apart = SquaredShortfall(settings.margin)(squares)
    labels = reshape(similar, (batch,))
    costs = pointwise(lambda label, near, apart: where(abs(label) >= 1, near, apart), labels, squares, apart)
    return _total(costs, 2 * batch)


def _divisor(settings: Loss, usual: int, batch: int, labels: int) -> int | None:
    """What the summed loss is divided by; None if that depends on which labels the batch holds."""
    mode = usual
    if settings.HasField("normalization"):
        mode = settings.normalization
    elif settings.HasField("normalize"):
        mode = Loss.VALID if settings.normalize else Loss.BATCH_SIZE
    if mode == Loss.VALID and (settings.HasField("ignore_label") or settings.class_weight):
        return None
    return 1 if mode == Loss.NONE else batch if mode == Loss.BATCH_SIZE else labels


def _batch_size(layer: Layer, x: Tensor) -> int:
    """The first check of each loss but SoftmaxWithLoss."""
    for field in ("label_smoothing", "class_weight", "balance"):
        if getattr(layer.definition.loss_param, field):
            raise layer.error(f"{field} is supported only in SoftmaxWithLoss. Remove it.", field)
    layer.check_axes(x, 1)
    return x.shape[0]


def _like(layer: Layer, x: Tensor, targets: Tensor) -> Tensor:
    if targets.shape[:1] != x.shape[:1] or targets.size != x.size:
        raise layer.misfit(x, 1, targets, "they must have the same number of samples and of values")
    return reshape(targets, x.shape)


def _total(costs: Tensor, divisor: float) -> Tensor:
    return pointwise(lambda total: total / divisor, Total()(costs))
