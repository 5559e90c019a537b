"""BatchNorm, LayerNorm, GroupNorm, MVN and local response normalisation."""

from collections.abc import Iterable

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.fillers import checked_filler, constant
from resnet_cli.layer_types.geometry import MAX_PAD
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.damped import Standardize
from resnet_cli.ops.formula import sqrt, where
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.layout import GroupSum, NeighbourSum, reshape
from resnet_cli.ops.pointwise import Moments, PixelSum, pointwise, pointwise_many
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window


@layer_type("BatchNorm")
def batch_norm(layer: Layer, bottom: Tensor) -> Tensor:
    """Its blobs are decaying sums: of the means, of the unbiased variances, and of the weights of both."""
    settings = layer.definition.batch_norm_param
    fraction = settings.moving_average_fraction
    layer.check(0 <= fraction <= 1, "moving_average_fraction", fraction, "between 0 and 1")
    layer.check(settings.eps >= 0, "eps", settings.eps, "at least 0")
    x = bottom if len(bottom.shape) > 1 else reshape(bottom, (bottom.size, 1))
    channels = x.shape[1]
    sums = [layer.parameter((size,), constant(0), is_statistic=True) for size in (channels, channels, 1)]

    testing = layer.phase == pb.TEST
    is_set = settings.HasField("use_global_stats")
    layer.uses_stored_statistics = settings.use_global_stats if is_set else testing
    if layer.uses_stored_statistics:
        mean, variance = pointwise_many(
            lambda m, v, s: [where(s > 0, total / s, 0) for total in (m, v)], *sums
        )
    else:
        mean, variance = Moments().apply(x)
        _accumulate(layer, sums, mean, variance, count=x.size // channels)
        if testing:
            message = (
                "use_global_stats is false in a test net, so an image's result depends on its batch, and "
                "test images enter the stored statistics. Remove the field."
            )
            layer.warnings.append((message, "use_global_stats"))
    inverse = pointwise(lambda variance: 1 / sqrt(variance + settings.eps), variance)
    y = pointwise(lambda x, mean, inverse: (x - mean) * inverse, x, mean, inverse)
    if settings.scale_bias or settings.HasField("scale_filler") or settings.HasField("bias_filler"):
        y = _with_gain_and_bias(layer, y)
    return reshape(y, bottom.shape)


def check_batch_statistics(layers: Iterable[Layer]) -> None:
    """Refuse to train a BatchNorm that would take the mean of one value, and so give 0 whatever its input."""
    for layer in layers:
        if layer.definition.type == "BatchNorm" and not layer.uses_stored_statistics:
            (top,) = layer.tops
            if top.size == layer.parameters[0].tensor.size:
                raise layer.error(
                    f"BatchNorm gets only one value for each channel, in shape {top.shape}, so its output is "
                    "always 0 and nothing before it can learn. Use a batch_size above 1 (iter_size does not "
                    "help), or set use_global_stats: true."
                )


def _with_gain_and_bias(layer: Layer, x: Tensor) -> Tensor:
    """NVCaffe's BatchNorm has the work of a Scale layer built in."""
    settings, shape = layer.definition.batch_norm_param, x.shape[1:2]
    fill_gain = checked_filler(layer, settings.scale_filler, "scale_filler", shape)
    gain = layer.parameter(shape, fill_gain if settings.HasField("scale_filler") else constant(1))
    bias = layer.parameter(shape, checked_filler(layer, settings.bias_filler, "bias_filler", shape))
    return pointwise(lambda x, gain, bias: x * gain + bias, x, gain, bias)


def _accumulate(layer: Layer, sums: list[Tensor], mean: Tensor, variance: Tensor, count: int) -> None:
    fraction = layer.definition.batch_norm_param.moving_average_fraction
    unbiasing = count / max(count - 1, 1)
    means, variances, weights = layer.parameters
    means.updated, variances.updated = pointwise_many(
        lambda ms, vs, m, v: (ms * fraction + m, vs * fraction + v * unbiasing), *sums[:2], mean, variance
    )
    weights.updated = pointwise(lambda weight: weight * fraction + 1, sums[2])


@layer_type("LayerNorm")
def layer_norm(layer: Layer, x: Tensor) -> Tensor:
    """Standardises the channels of each pixel."""
    layer.check_axes(x, 2)
    channels = x.shape[1]
    mean = pointwise(lambda total: total / channels, PixelSum()(x))
    squares = PixelSum()(pointwise(lambda x, mean: (x - mean) ** 2, x, mean))
    variance = pointwise(lambda total: total / channels, squares)
    return _standardised(layer, x, mean, variance, layer.definition.layer_norm_param.eps)


@layer_type("GroupNorm")
def group_norm(layer: Layer, x: Tensor) -> Tensor:
    """Standardises each group of each sample's channels, over all pixels (Wu and He 2018)."""
    settings = layer.definition.group_norm_param
    layer.check_axes(x, 2)
    divides = settings.group > 0 and x.shape[1] % settings.group == 0
    layer.check(divides, "group", settings.group, f"a divisor of the {x.shape[1]} channels")
    size = x.shape[1] // settings.group

    def group_mean(values: Tensor) -> Tensor:
        return pointwise(lambda total: total / size, GroupSum(size)(values))

    means, variances = Moments(by_sample=True).apply(x)
    mean = group_mean(means)
    variance = group_mean(pointwise(lambda v, m, mean: v + (m - mean) ** 2, variances, means, mean))
    return _standardised(layer, x, mean, variance, settings.eps)


def _standardised(layer: Layer, x: Tensor, mean: Tensor, variance: Tensor, eps: float) -> Tensor:
    """The layer's blobs are a gain and a bias for each channel, as in PyTorch."""
    layer.check(eps >= 0, "eps", eps, "at least 0")
    gain, bias = (layer.parameter(x.shape[1:2], constant(start)) for start in (1, 0))
    inverse = pointwise(lambda variance: 1 / sqrt(variance + eps), variance)
    standard = pointwise(lambda x, mean, inverse: (x - mean) * inverse, x, mean, inverse)
    return pointwise(lambda x, gain, bias: x * gain + bias, standard, gain, bias)


@layer_type("LRN")
def local_response(layer: Layer, x: Tensor) -> Tensor:
    """x * (k + alpha * the mean of the squares nearby) ** -beta. Within a channel, Caffe takes k as 1."""
    settings, size = layer.definition.lrn_param, layer.definition.lrn_param.local_size
    layer.check_axes(x, 4, 4)
    layer.check(size % 2 == 1 and size <= MAX_PAD, "local_size", size, f"odd and below {MAX_PAD}")
    squares = pointwise(lambda x: x * x, x)
    if settings.norm_region == settings.ACROSS_CHANNELS:
        nearby, k, alpha = NeighbourSum(size // 2)(squares), settings.k, settings.alpha / size
    else:
        window = Window((size, size), pad=(size // 2, size // 2))
        nearby, k, alpha = Pooling(window, (x.shape[2], x.shape[3]), average=True)(squares), 1, settings.alpha
    return pointwise(lambda x, nearby: x * (nearby * alpha + k) ** -settings.beta, x, nearby)


@layer_type("MVN")
def mean_variance(layer: Layer, bottom: Tensor) -> Tensor:
    """Normalises each channel of each sample, or each whole sample. The top always has four axes."""
    settings = layer.definition.mvn_param
    layer.check(len(bottom.shape) <= 4, "bottom", layer.describe(0, bottom), "of at most 4 axes")
    layer.check(settings.eps >= 0, "eps", settings.eps, "at least 0")
    x, axis = reshape(bottom, (*bottom.shape, 1, 1, 1, 1)[:4]), 1 if settings.across_channels else 2
    return Standardize(tuple(range(axis, 4)), settings.eps, settings.normalize_variance)(x)
