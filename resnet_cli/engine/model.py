"""A net's definition as a graph: its shapes, parameters and gradients, with nothing allocated or compiled."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from resnet_cli.backends import Backend
from resnet_cli.config import locate, suggest
from resnet_cli.config import schema as pb
from resnet_cli.engine.program import Plan
from resnet_cli.layer_types import Generated, Layer, Parameter, Scoring, lower
from resnet_cli.layer_types.arithmetic import weighted_sum
from resnet_cli.layer_types.fillers import constant
from resnet_cli.ops.gradients import gradients
from resnet_cli.ops.graph import Shape, Tensor, label
from resnet_cli.ops.layout import Reshape, detach
from resnet_cli.ops.pointwise import Total

logger = logging.getLogger(__name__)


class Model:
    """`definition` holds the layers of one phase. `input_shapes` has those of its data layers' tops.

    Python layers are imported and set up, unless those of `like`, a model of the same layers, can serve.
    """

    def __init__(
        self,
        definition: pb.NetParameter,
        phase: pb.Phase,
        input_shapes: Mapping[str, Shape] | None = None,
        like: "Model | None" = None,
    ) -> None:
        self.definition, self.phase = definition, phase
        self.layers: list[Layer] = []
        self.weighted_layers: dict[str, Layer] = {}  # those with parameters, by name
        self.blobs: dict[str, Tensor] = {}  # an in-place top takes its bottom's place
        self.inputs: dict[str, Tensor] = {}
        self._unread: set[str] = set()
        named_parameters: dict[str, Parameter] = {}
        for index, written in enumerate(definition.layer):
            own_phase = written.phase if written.HasField("phase") else phase
            runner = like.layers[index].runner if like else None
            self._add(Layer(written, own_phase, input_shapes or {}, named_parameters, runner))

        self.outputs = {name: self.blobs[name] for name in sorted(self._unread)}
        self.parameters = list(dict.fromkeys(p for layer in self.layers for p in layer.parameters))
        self.carried = {leaf: value for layer in self.layers for leaf, value in layer.carried.items()}
        self.generated = [leaf for layer in self.layers for leaf in layer.generated]
        self.runners = [layer.runner for layer in self.layers if layer.runner]
        self.losses = [
            (top, weight)
            for layer in self.layers
            for top, weight in zip(layer.tops, layer.loss_weights, strict=True)
            if weight
        ]
        self.loss_weights = {
            name: weight
            for layer in self.layers
            for name, top, weight in zip(layer.definition.top, layer.tops, layer.loss_weights, strict=False)
            if weight and self.blobs[name] is top
        }
        self.loss = self._total_loss() if self.losses else self._constant(0)
        self._one = self._constant(1)

    def _add(self, layer: Layer) -> None:
        definition = layer.definition
        layer.check_count("propagate_down", len(definition.propagate_down), len(definition.bottom), "bottom")
        lower(layer, [self._bottom(layer, index) for index in range(len(definition.bottom))])
        moved = (parameter.updated for parameter in layer.parameters if parameter.updated)
        label([*layer.tops, *layer.side_effects, *layer.carried.values(), *moved], layer.name)

        self._unread.difference_update(definition.bottom)
        for index, (name, top) in enumerate(zip(definition.top, layer.tops, strict=False)):
            if name in self.blobs and [name] != definition.bottom[index : index + 1]:
                raise layer.error(
                    f"an earlier layer has a top '{name}' too. Rename one, or give them different phases.",
                    f"top[{index}]",
                )
            self.blobs[name] = top
            self._unread.add(name)
            if layer.is_input:
                self.inputs[name] = top
        if layer.parameters and self.weighted_layers.setdefault(layer.name, layer) is not layer:
            raise layer.error(
                "an earlier layer has this name too, and weights go by name. Rename one.", "name"
            )
        self.layers.append(layer)

    def _bottom(self, layer: Layer, index: int) -> Tensor:
        name, flags = layer.definition.bottom[index], layer.definition.propagate_down
        if name not in self.blobs:
            later = any(
                name in other.top
                for other in self.definition.layer[len(self.layers) + 1 :]
                if name not in other.bottom
            )
            hint = " Layers run in file order: move this one down." if later else suggest(name, self.blobs)
            phase = pb.Phase.Name(self.phase)
            raise layer.error(
                f"no earlier layer of the {phase} net has a top '{name}'.{hint}", f"bottom[{index}]"
            )
        return self.blobs[name] if not flags or flags[index] else detach(self.blobs[name])

    def _constant(self, value: float) -> Tensor:
        self.generated.append(Generated(Tensor(()), constant(value)))
        return self.generated[-1].tensor

    def _total_loss(self) -> Tensor:
        totals = [Total()(top) if top.shape else top for top, _ in self.losses]
        loss = weighted_sum(totals, [weight for _, weight in self.losses])
        label([loss], "(loss)")
        return loss

    @cached_property
    def gradients(self) -> dict[Parameter, Tensor]:
        """The loss's gradient for each parameter that learns."""
        learning = [parameter for parameter in self.parameters if parameter.learns]
        found = gradients({self.loss: self._one}, [parameter.tensor for parameter in learning])
        for parameter, gradient in zip(learning, found, strict=True):
            label([gradient], parameter.layer, backward=True)
        return dict(zip(learning, found, strict=True))

    @property
    def batch_size(self) -> int:
        return next((x.shape[0] for x in self.blobs.values() if x.shape), 1)

    @property
    def scorings(self) -> list[Scoring]:
        return [layer.scoring for layer in self.layers if layer.scoring]

    def scorings_of(self, name: str) -> list[Scoring]:
        """The losses and Accuracy layers that take the input `name` as their labels."""
        return [each for each in self.scorings if _before_reshaping(each.labels) is self.inputs[name]]

    @property
    def unchanging(self) -> list[Tensor]:
        """The parameters that a forward pass leaves as they are."""
        return [parameter.tensor for parameter in self.parameters if not parameter.updated]

    def effects(self, backward: bool) -> list[Tensor]:
        """What a pass must leave behind in memory of its own."""
        moved = [parameter.updated for parameter in self.parameters if parameter.updated]
        return [*moved, *self.carried.values(), *(self.gradients.values() if backward else ())]

    def results(self, backward: bool, extra: Iterable[Tensor] = ()) -> list[Tensor]:
        """All that a pass computes. Everything else may be fused away."""
        side_effects = (x for layer in self.layers for x in layer.side_effects)
        return [*self.outputs.values(), self.loss, *extra, *side_effects, *self.effects(backward)]

    def plan(self, backend: Backend, backward: bool) -> Plan:
        stored = set(self.effects(backward))
        return Plan(backend, self.results(backward), stored, () if backward else self.unchanging)

    def log_warnings(self) -> None:
        by_warning = defaultdict(list)
        for layer in self.layers:
            for warning in layer.warnings:
                by_warning[warning].append(layer)
        for (message, field), layers in by_warning.items():
            warn_about(layers, message, field)


def warn_about(layers: list[Layer], message: str, field: str = "") -> None:
    """One warning for all `layers`, at the line of the first."""
    if layers:
        more = f" (and {len(layers) - 1} more)" if len(layers) > 1 else ""
        logger.warning("%s%s: %s", locate(layers[0].definition, field), more, message)


def _before_reshaping(x: Tensor) -> Tensor:
    while x.node and isinstance(x.node.op, Reshape):
        x = x.node.inputs[0]
    return x
