"""Training on shrunken images at first: a twin of the net for each of the solver's `image_size` values."""

import math
from bisect import bisect_right
from functools import cache

import numpy as np

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Array, Namespace, Shape
from resnet_cli.ops.window import to_map

CROP_PLACES = 16  # that the images of a batch share; a place for each would cost a copy for each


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

    def __init__(self, full: Net, size: int, crop: bool) -> None:
        self._full, self._crop, self._images = full, crop, _image_input(full)
        self.net = full.resized(_input_shapes(full, size))

    def fill(self, position: int) -> None:
        for name, small in self.net.inputs.items():
            large = self._full.inputs[name]
            if name != self._images:
                small[...] = large
            elif self._crop:
                _crop(
                    to_map(large), to_map(small), np.random.default_rng([self.net.seed % 2**64, 2, position])
                )
            else:
                _resize(to_map(large), to_map(small), self.net.backend.xp)


def _image_input(net: Net) -> str:
    return next(name for name, x in net.inputs.items() if x.ndim == 4)


def _input_shapes(net: Net, size: int) -> dict[str, Shape]:
    shapes, images = {name: tuple(x.shape) for name, x in net.inputs.items()}, _image_input(net)
    batch, channels, *sides = shapes[images]
    return shapes | {images: (batch, channels, *(round(side * size / min(sides)) for side in sides))}


def _crop(large: Array, small: Array, rng: np.random.Generator) -> None:
    """Both are (N, H, W, C)."""
    height, width = small.shape[1:3]
    slack = large.shape[1] - height, large.shape[2] - width
    for first, (y, x) in enumerate(rng.integers(slack, size=(CROP_PLACES, 2), endpoint=True).tolist()):
        small[first::CROP_PLACES] = large[first::CROP_PLACES, y : y + height, x : x + width]


def _resize(large: Array, small: Array, xp: Namespace) -> None:
    """Both are (N, H, W, C). Rows are taken whole, as an axis of 3 would be several times slower."""
    (count, old_height, old_width, channels), (height, width) = large.shape, small.shape[1:3]
    rows: Array = large.reshape(count, old_height, -1)
    rows = sum(rows.take(at, 1) * weights[:, None] for at, weights in _taps(old_height, height, 1, xp))
    rows = sum(rows.take(at, 2) * weights for at, weights in _taps(old_width, width, channels, xp))
    small[...] = rows.reshape(small.shape)


@cache
def _taps(old: int, new: int, channels: int, xp: Namespace) -> list[tuple[Array, Array]]:
    """Pillow's antialiased bilinear filter along one axis: each tap's places and weights."""
    ratio = old / new
    distances = (np.arange(new) + 0.5) * ratio - (np.arange(old)[:, None] + 0.5)  # (old, new)
    weights = np.maximum(1 - np.abs(distances) / ratio, 0).astype(np.float32)
    pixels = np.argsort(-weights, axis=0)[: math.ceil(2 * ratio)]
    weights = np.take_along_axis(weights / weights.sum(axis=0), pixels, axis=0).repeat(channels, axis=1)
    places = (pixels[..., None] * channels + np.arange(channels)).reshape(weights.shape)
    return [(xp.asarray(at), xp.asarray(weight)) for at, weight in zip(places, weights, strict=True)]
