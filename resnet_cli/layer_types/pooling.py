"""Pooling, with Caffe's rule for the number of windows."""

import math

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.geometry import MAX_PAD, describe_window, read_window
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.indexing import MaxPlaces
from resnet_cli.ops.layout import Concat, reshape
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window


@layer_type("Pooling")
def pooling(layer: Layer, x: Tensor) -> list[Tensor]:
    """MAX may have a second top: where each maximum lies in the bottom."""
    settings = layer.definition.pooling_param
    layer.check_axes(x, 4, 4)
    if settings.pool == settings.STOCHASTIC:
        raise layer.error("STOCHASTIC pooling is not supported. Use MAX or AVE.", "pool")
    average = settings.pool == settings.AVE
    if settings.global_pooling:
        op = Pooling(_whole_image(layer, x), (1, 1), average)
    else:
        op = _pooling_op(layer, x, read_window(layer, settings), average)
    return [op(x), MaxPlaces(op)(x)] if len(layer.definition.top) > 1 and not op.average else [op(x)]


@layer_type("SPP")
def spatial_pyramid(layer: Layer, x: Tensor) -> Tensor:
    """Level k pools the image into 2**k by 2**k bins. Several levels are flattened and joined."""
    settings = layer.definition.spp_param
    layer.check_axes(x, 4, 4)
    layer.check(settings.pool != settings.STOCHASTIC, "pool", "STOCHASTIC", "MAX or AVE")
    layer.check(settings.pyramid_height > 0, "pyramid_height", 0, "set and above 0")
    levels = []
    for level in range(settings.pyramid_height):
        bins, (height, width) = 2**level, x.shape[2:]
        kernel = -(-height // bins), -(-width // bins)
        pad = (kernel[0] * bins - height + 1) // 2, (kernel[1] * bins - width + 1) // 2
        if pad[0] >= kernel[0] or pad[1] >= kernel[1]:
            raise layer.error(
                f"{layer.describe(0, x)} is too small for {bins}x{bins} bins. Lower pyramid_height.",
                "pyramid_height",
            )
        levels.append(_pooling_op(layer, x, Window(kernel, kernel, pad), settings.pool == settings.AVE)(x))
    if len(levels) == 1:
        return levels[0]
    return Concat(1)(*(reshape(y, (y.shape[0], math.prod(y.shape[1:]))) for y in levels))


def _pooling_op(layer: Layer, x: Tensor, window: Window, average: bool) -> Pooling:
    if any(pad >= kernel for pad, kernel in zip(window.pad, window.kernel, strict=True)):
        raise layer.error(f"pad must be below the kernel size, but it has {describe_window(window)}.", "pad")
    overhang = _overhang(layer, window, axis=0), _overhang(layer, window, axis=1)
    rows, columns = (_count_windows(layer, x, window, axis, overhang[axis]) for axis in (0, 1))
    return Pooling(window, (rows, columns), average, layer.definition.pooling_param.count_pad, overhang)


def _overhang(layer: Layer, window: Window, axis: int) -> int:
    """Rounding up is as much more padding at the end. With a pad, no window may start beyond the image."""
    settings = layer.definition.pooling_param
    if settings.round_mode == settings.FLOOR or not settings.ceil_mode:
        return 0
    most = window.stride[axis] - 1
    return min(most, window.kernel[axis] - 1 - window.pad[axis]) if any(window.pad) else most


def _whole_image(layer: Layer, x: Tensor) -> Window:
    settings = pb.PoolingParameter()
    settings.CopyFrom(layer.definition.pooling_param)
    sized = any(settings.HasField(field) for field in ("kernel_size", "kernel_h", "kernel_w"))
    settings.kernel_h, settings.kernel_w = size = x.shape[2], x.shape[3]
    if sized or read_window(layer, settings) != Window(size):
        raise layer.error(
            "global_pooling takes no kernel size, pad or stride. Remove them.", "global_pooling"
        )
    return Window(size)


def _count_windows(layer: Layer, x: Tensor, window: Window, axis: int, overhang: int) -> int:
    size, stride, pad = x.shape[2 + axis], window.stride[axis], window.pad[axis]
    room = size + 2 * pad - window.kernel[axis]
    count = (room + overhang) // stride + 1
    if count < 1 or -room > MAX_PAD:
        raise layer.error(
            f"the window ({describe_window(window)}) is larger than {layer.describe(0, x)}. "
            "Use a smaller kernel, or global_pooling: true.",
            "kernel_size",
        )
    if (count - 1) * stride >= size + pad:
        raise layer.error(
            f"with {describe_window(window)}, the last window falls outside {layer.describe(0, x)}, "
            "where Caffe gives -FLT_MAX or NaN. Add round_mode: FLOOR.",
            "stride",
        )
    return count
