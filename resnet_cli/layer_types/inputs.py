"""Layers without bottoms. None of them opens data here: a data layer is only the shapes of its tops."""

from collections.abc import Sequence
from itertools import cycle
from typing import TypeVar

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.fillers import checked_filler
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.graph import Shape, Tensor

T = TypeVar("T")
INPUT_TYPES = ("Input", "MemoryData", "Data", "ImageData", "HDF5Data")


@layer_type(*INPUT_TYPES)
def fed(layer: Layer) -> list[Tensor]:
    """Tops that the caller fills. A shape from the caller replaces the layer's own."""
    layer.is_input = True
    _per_top(layer, layer.definition.input_param.shape, "shape")  # checks their number
    shapes = {**declared_shapes(layer.definition), **layer.input_shapes}
    for top in layer.definition.top:
        if top not in shapes:
            raise layer.error(f"the shape of '{top}' is not known. Use an Input layer that gives it.", "top")
    return [Tensor(tuple(shapes[top])) for top in layer.definition.top]


def declared_shapes(definition: pb.LayerParameter) -> dict[str, Shape]:
    """The shapes that an Input or MemoryData layer gives its tops."""
    shapes = [tuple(shape.dim) for shape in definition.input_param.shape]
    if definition.type == "MemoryData":
        settings = definition.memory_data_param
        batch = settings.batch_size
        shapes = [(batch, settings.channels, settings.height, settings.width), (batch,)]
    return dict(zip(definition.top, cycle(shapes) if len(shapes) == 1 else shapes, strict=False))


@layer_type("DummyData")
def dummy_data(layer: Layer) -> list[Tensor]:
    """Random tops are drawn afresh for every pass."""
    settings = layer.definition.dummy_data_param
    old = [_per_top(layer, getattr(settings, name), name) for name in ("num", "channels", "height", "width")]
    shapes = [tuple(shape.dim) for shape in _per_top(layer, settings.shape, "shape")]
    if any(old) if shapes else not all(old):
        raise layer.error("give either shape, or all of num, channels, height and width.", "dummy_data_param")
    fillers = _per_top(layer, settings.data_filler or [pb.FillerParameter()], "data_filler")
    return [
        layer.generate(shape, checked_filler(layer, filler, "data_filler", shape), filler.type != "constant")
        for shape, filler in zip(shapes or zip(*old, strict=True), fillers, strict=True)
    ]


def _per_top(layer: Layer, values: Sequence[T], field: str) -> list[T]:
    """A repeated field of which one value stands for all tops."""
    if len(values) == 1:
        return list(values) * len(layer.definition.top)
    layer.check_count(field, len(values), len(layer.definition.top), "top")
    return list(values)
