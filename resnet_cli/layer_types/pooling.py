"""Pooling, with Caffe's rule for the number of windows."""

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.geometry import MAX_PAD, describe_window, read_window
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window


@layer_type("Pooling")
def pooling(layer: Layer, x: Tensor) -> Tensor:
    settings = layer.definition.pooling_param
    layer.check_axes(x, 4, 4)
    if settings.pool == settings.STOCHASTIC:
        raise layer.error("STOCHASTIC pooling is not supported. Use MAX or AVE.", "pool")
    if len(layer.definition.top) == 2:
        raise layer.error(
            "a second top, for the places of the maxima, is not supported. Remove it.", "top[1]"
        )
    window = _whole_image(layer, x) if settings.global_pooling else read_window(layer, settings)
    if any(pad >= kernel for pad, kernel in zip(window.pad, window.kernel, strict=True)):
        raise layer.error(f"pad must be below the kernel size, but it has {describe_window(window)}.", "pad")
    positions = _count_windows(layer, x, window, axis=0), _count_windows(layer, x, window, axis=1)
    return Pooling(window, positions, settings.pool == settings.AVE, settings.count_pad)(x)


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


def _count_windows(layer: Layer, x: Tensor, window: Window, axis: int) -> int:
    settings = layer.definition.pooling_param
    size, stride, pad = x.shape[2 + axis], window.stride[axis], window.pad[axis]
    room = size + 2 * pad - window.kernel[axis]
    rounds_down = settings.round_mode == settings.FLOOR or not settings.ceil_mode
    count = (room // stride if rounds_down else -(-room // stride)) + 1
    if any(window.pad) and (count - 1) * stride >= size + pad:
        count -= 1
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
