"""Layers that multiply by a weight matrix: the convolutions and InnerProduct."""

import math
import operator

from resnet_cli.layer_types.fillers import biases, weights
from resnet_cli.layer_types.geometry import describe_window, read_window
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.layout import Transpose, reshape
from resnet_cli.ops.pointwise import pointwise

_DEPTHWISE = ("ConvolutionDepthwise", "DepthwiseConvolution")  # as two forks spell it


@layer_type("Convolution", "Deconvolution", *_DEPTHWISE)
def convolution(layer: Layer, x: Tensor, *others: Tensor) -> list[Tensor]:
    """Each bottom gives one top, through the same weights."""
    settings, transposed = layer.definition.convolution_param, layer.definition.type == "Deconvolution"
    axis = layer.axis(x, settings.axis)
    if len(x.shape) - axis != 3:
        raise layer.error(
            f"only 2-D convolution is supported, so channels, height and width must follow axis {axis}, "
            f"but the bottom is {layer.describe(0, x)}. For 1-D data, Reshape it to a height of 1.",
            "bottom",
        )
    for index, other in enumerate(others, 1):
        if other.shape != x.shape:
            raise layer.misfit(x, index, other, "they must have the same shape")

    leading, (channels, *size), outputs = x.shape[:axis], x.shape[axis:], settings.num_output
    groups = channels if layer.definition.type in _DEPTHWISE else settings.group
    layer.check(outputs > 0, "num_output", outputs, "set and above 0")
    divides = groups > 0 and channels % groups == outputs % groups == 0
    layer.check(divides, "group", groups, f"a divisor of the {channels} channels and the {outputs} outputs")

    window = read_window(layer, settings)
    spread = (window.reach(a, size[a]) - 2 * window.pad[a] for a in (0, 1))
    positions = tuple(spread) if transposed else window.positions(tuple(size))
    if min(positions) < 1:
        raise layer.error(
            f"{describe_window(window)} leaves no output from {layer.describe(0, x)}. "
            "Change them, or use a larger input.",
            "kernel_size",
        )

    rows, columns = (channels, outputs) if transposed else (outputs, channels)
    fan_in = columns // groups * math.prod(window.kernel)
    if settings.weight_filler.type == "whitening":
        _check_whitening(layer, x, fan_in)
    w = weights(layer, settings, (rows, columns // groups, *window.kernel), fan_in)
    b = biases(layer, settings, outputs, fan_in) if settings.bias_term else None
    batch, direct = math.prod(leading), Convolution(window, groups)
    op = ConvolutionBackward(direct, (batch, outputs, *positions)) if transposed else direct
    results = (op(reshape(bottom, (batch, channels, *size)), w) for bottom in (x, *others))
    return [reshape(_plus(y, b), (*leading, outputs, *positions)) for y in results]


def _check_whitening(layer: Layer, x: Tensor, patch_size: int) -> None:
    settings, most = layer.definition.convolution_param, 2 * patch_size
    if x.node or len(x.shape) != 4:
        raise layer.error("the whitening filler needs images that come straight from a data layer.", "bottom")
    layer.check(settings.group == 1, "group", settings.group, "1 for the whitening filler")
    fits = settings.num_output % 2 == 0 and settings.num_output <= most
    expected = f"even and at most {most} (twice the values in a patch) for the whitening filler"
    layer.check(fits, "num_output", settings.num_output, expected)


@layer_type("InnerProduct")
def inner_product(layer: Layer, x: Tensor) -> Tensor:
    settings = layer.definition.inner_product_param
    axis, outputs = layer.axis(x, settings.axis), settings.num_output
    layer.check(outputs > 0, "num_output", outputs, "set and above 0")
    inputs = math.prod(x.shape[axis:])
    if settings.transpose:
        w = Transpose((1, 0))(weights(layer, settings, (inputs, outputs), inputs))
    else:
        w = weights(layer, settings, (outputs, inputs), inputs)
    b = biases(layer, settings, outputs, inputs) if settings.bias_term else None
    return reshape(affine(x, w, b), (*x.shape[:axis], outputs))


def affine(x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
    """x @ w.T + b, with `x` cut into rows as long as those of `w`."""
    return _plus(Convolution()(reshape(x, (x.size // w.shape[1], w.shape[1])), w), b)


def _plus(y: Tensor, b: Tensor | None) -> Tensor:
    return pointwise(operator.add, y, b) if b else y
