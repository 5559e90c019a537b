"""Initial values. Each filler is a function of a random generator, its settings and the blob's shape."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from resnet_cli.config import schema as pb
from resnet_cli.config import suggest
from resnet_cli.layer_types.layer import Fill, Layer
from resnet_cli.ops.graph import Shape, Tensor

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Blob:
    """What a filler knows of the blob that it fills."""

    settings: pb.FillerParameter
    shape: Shape
    layer_fan_in: int | None  # the inputs to each of the layer's outputs; the same for weights and bias

    def fan(self, axis: int) -> int:
        """Caffe's fan_in for axis 0, and its fan_out for axis 1."""
        return math.prod(self.shape) // (*self.shape, 1, 1)[axis]

    @property
    def chosen_fan(self) -> float:
        return (self.fan(0), self.fan(1), (self.fan(0) + self.fan(1)) / 2)[self.settings.variance_norm]

    def uniform(self, rng: Generator, low: float, high: float) -> Floats:
        return np.asarray(rng.random(self.shape, np.float32) * (high - low) + low)

    def within(self, rng: Generator, bound: float) -> Floats:
        return self.uniform(rng, -bound, bound)

    def normal(self, rng: Generator, std: float) -> Floats:
        return np.asarray(rng.standard_normal(self.shape, np.float32) * std)


def _gaussian(rng: Generator, blob: Blob) -> ArrayLike:
    values = blob.normal(rng, blob.settings.std) + blob.settings.mean
    if blob.settings.sparse >= 0:  # the mean number of nonzero weights that leave one input
        return values * (blob.uniform(rng, 0, (*blob.shape, 1)[0]) < blob.settings.sparse)
    return values


def _positive_unitball(rng: Generator, blob: Blob) -> ArrayLike:
    values = 1 - blob.uniform(rng, 0, 1)
    return np.asarray(values / np.sum(values, tuple(range(1, len(blob.shape))), keepdims=True))


def _bilinear(rng: Generator, blob: Blob) -> ArrayLike:
    factor = math.ceil(blob.shape[3] / 2)
    centre = (2 * factor - 1 - factor % 2) / (2 * factor)
    ramp = 1 - np.abs(np.arange(blob.shape[3]) / factor - centre)
    return np.outer(ramp, ramp)


def _fan_in_uniform(rng: Generator, blob: Blob) -> Floats:
    """PyTorch's default, for weights and biases alike."""
    return blob.within(rng, (blob.layer_fan_in or blob.fan(0)) ** -0.5)


def _identity(rng: Generator, blob: Blob) -> ArrayLike:
    """The first filters pass their own channel through; any others are random."""
    values, passing = _fan_in_uniform(rng, blob), np.arange(min(blob.shape[:2]))
    values[passing] = 0
    centre = np.zeros(blob.shape[2:], np.float32)
    centre[tuple(size // 2 for size in centre.shape)] = 1
    values[passing, passing] = centre
    return values


FILLERS: dict[str, Callable[[Generator, Blob], ArrayLike]] = {
    "constant": lambda rng, blob: blob.settings.value,
    "uniform": lambda rng, blob: blob.uniform(rng, blob.settings.min, blob.settings.max),
    "gaussian": _gaussian,
    "xavier": lambda rng, blob: blob.within(rng, math.sqrt(3 / blob.chosen_fan)),
    "msra": lambda rng, blob: blob.normal(rng, math.sqrt(2 / blob.chosen_fan)),
    "positive_unitball": _positive_unitball,
    "bilinear": _bilinear,
    "fan_in_uniform": _fan_in_uniform,
    "identity": _identity,
    "whitening": _fan_in_uniform,  # until a solver has images to work from: see training/whitening.py
}


def constant(value: ArrayLike) -> Fill:
    return lambda _: value


def checked_filler(
    layer: Layer, settings: pb.FillerParameter, field: str, shape: Shape, fan_in: int | None = None
) -> Fill:
    """The filler that `settings`, the layer's `field`, describe."""
    kind = settings.type
    if kind not in FILLERS:
        hint = suggest(kind, FILLERS) or f" The types are {', '.join(FILLERS)}."
        raise layer.error(f"there is no filler type '{kind}'.{hint}", f"{field}.type")
    for name in ("value", "min", "max", "mean", "std"):
        layer.check(math.isfinite(value := getattr(settings, name)), f"{field}.{name}", value, "finite")
    layer.check(kind != "gaussian" or settings.std > 0, f"{field}.std", settings.std, "above 0")
    is_ordered = settings.min <= settings.max
    layer.check(kind != "uniform" or is_ordered, f"{field}.min", settings.min, "at most max")
    layer.check(kind == "gaussian" or settings.sparse < 0, f"{field}.type", kind, "gaussian to be sparse")
    if kind == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise layer.error(f"the bilinear filler needs square kernels, but the blob has shape {shape}.", field)
    if kind == "identity" and len(shape) < 2:
        raise layer.error(f"the identity filler is for weights, but the blob has shape {shape}.", field)
    if kind == "whitening" and (layer.definition.type, field) != ("Convolution", "weight_filler"):
        raise layer.error("the whitening filler is for the weights of a Convolution.", field)
    return lambda rng: FILLERS[kind](rng, Blob(settings, shape, fan_in))


Weighted = pb.ConvolutionParameter | pb.InnerProductParameter | pb.RecurrentParameter


def weights(layer: Layer, settings: Weighted, shape: Shape, fan_in: int) -> Tensor:
    layer.lacks_filler = not settings.HasField("weight_filler")
    fill = checked_filler(layer, settings.weight_filler, "weight_filler", shape, fan_in)
    return layer.parameter(shape, fill)


def biases(layer: Layer, settings: Weighted, count: int, fan_in: int) -> Tensor:
    fill = checked_filler(layer, settings.bias_filler, "bias_filler", (count,), fan_in)
    return layer.parameter((count,), fill)


def factors(
    layer: Layer, settings: pb.ScaleParameter | pb.PReLUParameter, shape: Shape, usual: float
) -> Tensor:
    """A parameter that starts at `usual`, and not at zero, if it has no filler."""
    if settings.HasField("filler"):
        return layer.parameter(shape, checked_filler(layer, settings.filler, "filler", shape))
    return layer.parameter(shape, constant(usual))
