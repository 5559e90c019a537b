"""Kernel sizes, strides and pads, which Caffe lets one write for both axes or for each."""

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.layer import Layer
from resnet_cli.ops.window import Pair, Window

MAX_PAD = 1024  # padding takes time and memory that no blob's shape shows


def read_window(layer: Layer, settings: pb.ConvolutionParameter | pb.PoolingParameter) -> Window:
    kernel = _pair(layer, settings, "kernel_size", default=0)
    stride = _pair(layer, settings, "stride", default=1)
    pad = _pair(layer, settings, "pad", default=0)
    dilation = _pair(layer, settings, "dilation", default=1)
    for field, pair in (("kernel_size", kernel), ("stride", stride), ("dilation", dilation)):
        layer.check(min(pair) > 0, field, _shown(pair), "set and above 0")
    layer.check(max(pad) <= MAX_PAD, "pad", _shown(pad), f"at most {MAX_PAD}")
    return Window(kernel, stride, pad, dilation)


def describe_window(window: Window) -> str:
    pairs = {"kernel": window.kernel, "stride": window.stride, "pad": window.pad}
    if window.dilation != (1, 1):
        pairs["dilation"] = window.dilation
    return ", ".join(f"{name} {_shown(pair)}" for name, pair in pairs.items())


def _shown(pair: Pair) -> str:
    return str(pair[0]) if pair[0] == pair[1] else f"{pair[0]}x{pair[1]}"


def _pair(
    layer: Layer, settings: pb.ConvolutionParameter | pb.PoolingParameter, field: str, default: int
) -> Pair:
    given = {descriptor.name: value for descriptor, value in settings.ListFields()}
    height, width = (field.removesuffix("_size") + suffix for suffix in ("_h", "_w"))
    if height in given or width in given:
        if field in given:
            raise layer.error(f"give either {field}, or {height} and {width}, but not both.", field)
        return given.get(height, 0), given.get(width, 0)
    value = given.get(field, default)
    values = [value] if isinstance(value, int) else list(value)
    if len(values) > 2:
        raise layer.error(f"{field} has {len(values)} values, but only 2-D convolution is supported.", field)
    return values[0], values[-1]
