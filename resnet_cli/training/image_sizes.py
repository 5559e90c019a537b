"""Training on shrunken images at first: a twin of the net for each of the solver's `image_size` values."""

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Shape
from resnet_cli.ops.window import to_map


def image_size_at(config: pb.SolverParameter, step: int) -> int | None:
    """The images' shorter side in this iteration; None once they have the data layer's own size."""
    turn = bisect_right(config.image_size_until, step)
    return config.image_size[turn] if turn < len(config.image_size) else None


def check_image_sizes(config: pb.SolverParameter, net: Net) -> None:
    """Refuse now a size that the net would fail on later in the run."""
    sides = [min(x.shape[2:]) for x in net.inputs.values() if x.ndim == 4]
    for size in config.image_size:
        if not sides:
            raise error_at(config, "image_size is set, but the training net reads no images.", "image_size")
        if size > sides[0]:
            message = f"image_size is {size}, but the data layer's images have only {sides[0]} pixels a side."
            raise error_at(config, message, "image_size")
        try:
            twin = Model(net.definition, net.phase, _input_shapes(net, size))
        except ResnetError as problem:
            raise error_at(
                config, f"image_size {size} does not suit the net.\n{problem}", "image_size"
            ) from None
        for name, layer in twin.weighted_layers.items():
            if layer.blob_shapes != net.model.weighted_layers[name].blob_shapes:
                raise layer.error(
                    f"its weights depend on the size of the images, so image_size {size} cannot be used. "
                    "Put a Pooling layer with global_pooling: true before it."
                )


class ShrunkenNet:
    """`net` shares the weights of `full`, and `fill` gives it that net's batch with smaller images."""

    def __init__(self, full: Net, size: int) -> None:
        self._full, self.net = full, full.resized(_input_shapes(full, size))
        self._images = _image_input(full)
        (_, channels, *old), (_, _, *new) = (net.inputs[self._images].shape for net in (full, self.net))
        down, across = map(_shrinking, old, new)
        across = np.kron(across, np.eye(channels, dtype=np.float32))  # a row holds its channels interleaved
        self._down, self._across = map(full.backend.xp.asarray, (down, across.T.copy()))

    def fill(self) -> None:
        for name, small in self.net.inputs.items():
            large = self._full.inputs[name]
            if name == self._images:
                rows = to_map(large).reshape(len(large), large.shape[2], -1)  # (N, H, W * C)
                to_map(small)[...] = (self._down @ rows @ self._across).reshape(to_map(small).shape)
            else:
                small[...] = large


def _image_input(net: Net) -> str:
    return next(name for name, x in net.inputs.items() if x.ndim == 4)


def _input_shapes(net: Net, size: int) -> dict[str, Shape]:
    shapes, images = {name: tuple(x.shape) for name, x in net.inputs.items()}, _image_input(net)
    batch, channels, *sides = shapes[images]
    return shapes | {images: (batch, channels, *(round(side * size / min(sides)) for side in sides))}


def _shrinking(old: int, new: int) -> NDArray[np.float32]:
    """(new, old): the weights of an antialiased bilinear resize along one axis, as Pillow does it."""
    ratio = old / new
    distances = (np.arange(new)[:, None] + 0.5) * ratio - (np.arange(old) + 0.5)
    weights = np.maximum(1 - np.abs(distances) / ratio, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
