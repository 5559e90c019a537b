"""Layers that rearrange, pick or look up values."""

import itertools
import math
import operator

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.fillers import checked_filler, constant
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.indexing import Crop, Take, Tile
from resnet_cli.ops.layout import ChannelShuffle, Concat, Slice, Transpose, reshape, with_axis
from resnet_cli.ops.pointwise import pointwise


@layer_type("Split")
def split(layer: Layer, x: Tensor) -> list[Tensor]:
    return [x] * max(len(layer.definition.top), 1)


@layer_type("Silence")
def silence(layer: Layer, x: Tensor, *others: Tensor) -> list[Tensor]:
    return []


@layer_type("Concat")
def concat(layer: Layer, first: Tensor, *others: Tensor) -> Tensor:
    axis = _axis(layer, first, layer.definition.concat_param, "concat_dim")
    for index, x in enumerate(others, 1):
        if len(x.shape) != len(first.shape) or with_axis(x.shape, axis, first.shape[axis]) != first.shape:
            raise layer.misfit(first, index, x, f"they may differ only along axis {axis}")
    return Concat(axis)(first, *others) if others else first


@layer_type("Slice")
def slice_(layer: Layer, x: Tensor) -> tuple[Tensor, ...]:
    settings, count = layer.definition.slice_param, max(len(layer.definition.top), 1)
    axis = _axis(layer, x, settings, "slice_dim")
    length, points = x.shape[axis], list(settings.slice_point)
    layer.check_count("slice_point", len(points), count - 1, "top after the first")
    if not points and length % count:
        raise layer.error(
            f"axis {axis} of {layer.describe(0, x)} has no {count} equal parts. Give slice_point."
        )
    bounds = [0, *points, length] if points else range(0, length + 1, length // count)
    sizes = tuple(stop - start for start, stop in itertools.pairwise(bounds))
    expected = f"rising, and inside axis {axis} of {layer.describe(0, x)}"
    layer.check(min(sizes) > 0, "slice_point", points, expected)
    return Slice(axis, sizes).apply(x)


def _axis(layer: Layer, x: Tensor, settings: pb.ConcatParameter | pb.SliceParameter, old_name: str) -> int:
    given = [descriptor.name for descriptor, _ in settings.ListFields()]
    if old_name in given and "axis" in given:
        raise layer.error(f"give either axis or {old_name}, but not both.", old_name)
    field = old_name if old_name in given else "axis"
    return layer.axis(x, getattr(settings, field), field)


@layer_type("Flatten")
def flatten(layer: Layer, x: Tensor) -> Tensor:
    settings = layer.definition.flatten_param
    start, stop = layer.axis(x, settings.axis), layer.axis(x, settings.end_axis, "end_axis") + 1
    layer.check(start <= stop, "end_axis", settings.end_axis, f"axis {start} or a later one")
    return reshape(x, (*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


@layer_type("Reshape")
def reshape_(layer: Layer, x: Tensor) -> Tensor:
    """The given dims replace `num_axes` axes from `axis` on. A dim of 0 is copied, and one of -1 inferred."""
    settings, rank = layer.definition.reshape_param, len(x.shape)
    start = settings.axis if settings.axis >= 0 else rank + settings.axis + 1
    stop = rank if settings.num_axes == -1 else start + settings.num_axes
    layer.check(0 <= start <= rank, "axis", settings.axis, f"within {layer.describe(0, x)}")
    layer.check(start <= stop <= rank, "num_axes", settings.num_axes, f"from -1 to {rank - start}")
    dims = [
        dim or (x.shape[axis] if axis < rank else 0) for axis, dim in enumerate(settings.shape.dim, start)
    ]
    shape = [*x.shape[:start], *dims, *x.shape[stop:]]
    if shape.count(-1) == 1 and (others := -math.prod(shape)):
        shape[shape.index(-1)] = x.size // others
    if math.prod(shape) != x.size or min(shape, default=1) < 1:
        raise layer.error(
            f"{layer.describe(0, x)} does not fit the dims {list(settings.shape.dim)}.", "shape"
        )
    return reshape(x, shape)


@layer_type("Permute")
def permute(layer: Layer, x: Tensor) -> Tensor:
    """Axes that `order` leaves out follow, in their own order."""
    given, axes = list(layer.definition.permute_param.order), range(len(x.shape))
    order = (*given, *(axis for axis in axes if axis not in given))
    layer.check(sorted(order) == list(axes), "order", given, f"different axes of {layer.describe(0, x)}")
    return x if order == tuple(axes) else Transpose(order)(x)


@layer_type("ShuffleChannel")
def shuffle_channel(layer: Layer, x: Tensor) -> Tensor:
    groups = layer.definition.shuffle_channel_param.group
    layer.check_axes(x, 4, 4)
    divides = groups > 0 and x.shape[1] % groups == 0
    layer.check(divides, "group", groups, f"a divisor of the {x.shape[1]} channels")
    return ChannelShuffle(groups)(x)


@layer_type("Crop")
def crop(layer: Layer, x: Tensor, like: Tensor) -> Tensor:
    """From `axis` on, the top has the sizes of the second bottom, whose values are not read."""
    settings = layer.definition.crop_param
    axis = layer.axis(x, settings.axis)
    if len(like.shape) != len(x.shape):
        raise layer.misfit(x, 1, like, "they must have the same number of axes")
    cropped, offsets = len(x.shape) - axis, list(settings.offset) or [0]
    if len(offsets) > 1:
        layer.check_count("offset", len(offsets), cropped, "cropped axis")
    starts = (0,) * axis + tuple(offsets if len(offsets) > 1 else offsets * cropped)
    shape = x.shape[:axis] + like.shape[axis:]
    if any(start + size > whole for start, size, whole in zip(starts, shape, x.shape, strict=True)):
        raise layer.misfit(x, 1, like, f"at offset {offsets}, the second must lie inside the first")
    return Crop(starts, shape)(x)


@layer_type("Tile")
def tile(layer: Layer, x: Tensor) -> Tensor:
    settings = layer.definition.tile_param
    layer.check(settings.tiles > 0, "tiles", settings.tiles, "set and above 0")
    return Tile(layer.axis(x, settings.axis), settings.tiles)(x)


@layer_type("BatchReindex")
def batch_reindex(layer: Layer, x: Tensor, indices: Tensor) -> Tensor:
    layer.check_axes(x, 1)
    if len(indices.shape) != 1:
        raise layer.misfit(x, 1, indices, "the second must be a list of sample numbers, with one axis")
    return Take()(x, indices)


@layer_type("Embed")
def embed(layer: Layer, indices: Tensor) -> Tensor:
    """Each value of the bottom picks a row of the weights, which becomes a new last axis."""
    settings = layer.definition.embed_param
    for field in ("num_output", "input_dim"):
        layer.check(getattr(settings, field) > 0, field, 0, "set and above 0")
    shape = settings.input_dim, settings.num_output
    table = layer.parameter(shape, checked_filler(layer, settings.weight_filler, "weight_filler", shape))
    rows = Take()(table, reshape(indices, (indices.size,)))
    if settings.bias_term:
        fill = checked_filler(layer, settings.bias_filler, "bias_filler", shape[1:])
        rows = pointwise(operator.add, rows, layer.parameter(shape[1:], fill))
    return reshape(rows, (*indices.shape, settings.num_output))


@layer_type("Parameter")
def parameter(layer: Layer) -> Tensor:
    """Its top is its one blob, which starts at zero and learns."""
    return layer.parameter(tuple(layer.definition.parameter_param.shape.dim), constant(0))
