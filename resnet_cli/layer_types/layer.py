"""A layer being lowered: its definition, and all that it adds to the net besides nodes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from resnet_cli.config import blob_fits, blob_shape, blob_to_array, error_at
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types.python.runner import Runner
from resnet_cli.ops.graph import Shape, Tensor
from resnet_cli.ops.layout import reshape

Fill: TypeAlias = Callable[[np.random.Generator], ArrayLike]  # values that broadcast to a tensor's shape


@dataclass(eq=False)
class Parameter:
    """A blob that snapshots hold. Layers that give it the same `param { name }` share one of these."""

    layer: str  # the first one that uses it
    tensor: Tensor
    fill: Fill
    spec: pb.ParamSpec
    is_statistic: bool = False  # one of BatchNorm's sums, which the forward pass moves and the solver leaves
    updated: Tensor | None = None  # a statistic's value after the forward pass, if that moves it

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def lr_mult(self) -> float:
        return 0 if self.is_statistic else self.spec.lr_mult

    @property
    def decay_mult(self) -> float:
        return 0 if self.is_statistic else self.spec.decay_mult

    @property
    def learns(self) -> bool:
        return self.lr_mult != 0


@dataclass(frozen=True)
class Generated:
    """A leaf that the net fills itself: once, or before every pass."""

    tensor: Tensor
    fill: Fill
    every_pass: bool = False


@dataclass(frozen=True)
class Scoring:
    """What a loss or an Accuracy layer expects of its labels."""

    scores: str
    labels: Tensor
    classes: int
    ignore_label: int | None
    divides_by_labels: bool  # its first top is a mean over the labels that count, and not over the batch


@dataclass(eq=False)
class Layer:
    definition: pb.LayerParameter
    phase: pb.Phase
    input_shapes: Mapping[str, Shape]  # what the caller knows of the tops of data layers
    named_parameters: dict[str, Parameter]  # one for the whole net
    runner: Runner | None = None  # of a Python layer

    tops: list[Tensor] = field(default_factory=list)
    loss_weights: list[float] = field(default_factory=list)
    parameters: list[Parameter] = field(default_factory=list)
    blob_shapes: list[Shape] = field(default_factory=list)  # differ from the parameters' only if PERMISSIVE
    generated: list[Generated] = field(default_factory=list)
    carried: dict[Tensor, Tensor] = field(default_factory=dict)  # a leaf, and its value in the next pass
    side_effects: list[Tensor] = field(default_factory=list)  # computed in every pass, though none reads them
    warnings: list[tuple[str, str]] = field(default_factory=list)  # (message, field)
    scoring: Scoring | None = None
    is_input: bool = False  # the caller fills its tops
    lacks_filler: bool = False  # its first parameter is a weight matrix that starts at zero
    uses_stored_statistics: bool = False

    @property
    def name(self) -> str:
        return self.definition.name

    def error(self, message: str, field: str = "") -> ResnetError:
        return error_at(self.definition, message, field)

    def describe(self, index: int, bottom: Tensor) -> str:
        """A bottom as messages name it."""
        return f"'{self.definition.bottom[index]}' of shape {bottom.shape}"

    def check(self, holds: bool, field: str, value: object, expected: str) -> None:
        if not holds:
            shown = f"{value:g}" if isinstance(value, float) else value
            raise self.error(f"{field} must be {expected}, but it is {shown}.", field)

    def check_count(self, field: str, found: int, expected: int, each: str) -> None:
        """For a repeated field that is either left out or given in full."""
        if found not in (0, expected):
            raise self.error(f"give one {field} for each {each} ({expected}), or none; found {found}.", field)

    def check_axes(self, x: Tensor, fewest: int, most: float = math.inf) -> None:
        if not fewest <= len(x.shape) <= most:
            needed = f"{fewest} axes" if fewest == most else f"at least {fewest} axes"
            raise self.error(
                f"{self.definition.type} needs {needed}, but got {self.describe(0, x)}.", "bottom"
            )

    def misfit(self, first: Tensor, index: int, other: Tensor, rule: str) -> ResnetError:
        """The error for a bottom whose shape does not go with the first one's."""
        pair = f"{self.describe(0, first)} and {self.describe(index, other)}"
        return self.error(f"the bottoms {pair} do not fit: {rule}.", f"bottom[{index}]")

    def axis(self, x: Tensor, axis: int, field: str = "axis") -> int:
        """An axis of the first bottom, where a negative one counts from the end."""
        self.check(-len(x.shape) <= axis < len(x.shape), field, axis, f"an axis of {self.describe(0, x)}")
        return axis % len(x.shape)

    def generate(self, shape: Shape, fill: Fill, every_pass: bool = False) -> Tensor:
        self.generated.append(Generated(Tensor(shape), fill, every_pass))
        return self.generated[-1].tensor

    def parameter(self, shape: Shape, fill: Fill, is_statistic: bool = False) -> Tensor:
        """The layer's next blob, in Caffe's order."""
        index, spec = len(self.parameters), pb.ParamSpec()
        if index < len(self.definition.param):
            spec.CopyFrom(self.definition.param[index])
        for name in ("lr_mult", "decay_mult"):
            self.check(math.isfinite(getattr(spec, name)), name, getattr(spec, name), "a finite number")
        if parameter := self.named_parameters.get(spec.name):
            self._share(parameter, shape, spec, is_statistic)
        else:
            parameter = Parameter(self.name, Tensor(shape), self._inline(shape) or fill, spec, is_statistic)
            if spec.name:
                self.named_parameters[spec.name] = parameter
        self.parameters.append(parameter)
        self.blob_shapes.append(shape)
        return reshape(parameter.updated or parameter.tensor, shape)

    def _inline(self, shape: Shape) -> Fill | None:
        """The next blob's values, if the definition itself holds them."""
        if len(self.parameters) >= len(self.definition.blobs):
            return None
        blob = self.definition.blobs[len(self.parameters)]
        self.check(blob_fits(blob, shape), "blobs", blob_shape(blob), f"of shape {shape}")
        return lambda _: blob_to_array(blob).reshape(shape)

    def _share(self, owned: Parameter, shape: Shape, spec: pb.ParamSpec, is_statistic: bool) -> None:
        start, where = f"it shares '{spec.name}' with layer '{owned.layer}'", f"param[{len(self.parameters)}]"
        permissive = spec.share_mode == pb.ParamSpec.PERMISSIVE and not is_statistic
        if shape != owned.shape and not (permissive and math.prod(shape) == owned.tensor.size):
            raise self.error(f"{start}, but needs shape {shape} where that one has {owned.shape}.", where)
        if is_statistic != owned.is_statistic:
            raise self.error(f"{start}, but only BatchNorm layers can share BatchNorm's sums.", where)
        for name in ("lr_mult", "decay_mult"):
            ours, theirs = getattr(spec, name), getattr(owned.spec, name)
            if spec.HasField(name) and owned.spec.HasField(name) and ours != theirs:
                raise self.error(f"{start}, but has {name} {ours:g} where that one has {theirs:g}.", where)
        owned.spec.MergeFrom(spec)
