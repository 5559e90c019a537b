"""The pieces that every preset is made of. docs/presets.md shows how to use them in your own nets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

from resnet_cli.config.netspec import LayerSpec, NetSpec, Top
from resnet_cli.config.netspec import params as P
from resnet_cli.errors import ResnetError

Step = Literal["norm", "relu"]
Fields = dict[str, Any]

FROZEN = {"lr_mult": 0, "decay_mult": 0}
EXPANSION = 4  # a bottleneck's output channels over its inner ones


class BlockOrder(NamedTuple):
    """Where a residual block normalises and rectifies, apart from between its convolutions."""

    before: tuple[Step, ...] = ()  # at the start of the branch
    tail: tuple[Step, ...] = ()  # at the end of the branch
    after: tuple[Step, ...] = ()  # after the addition


# He et al. 2016, "Identity Mappings in Deep Residual Networks".
ORDERS = {
    "original": BlockOrder(tail=("norm",), after=("relu",)),
    "bn-after-add": BlockOrder(after=("norm", "relu")),
    "relu-before-add": BlockOrder(tail=("norm", "relu")),
    "relu-preact": BlockOrder(before=("relu",), tail=("norm",)),
    "full-preact": BlockOrder(before=("norm", "relu")),
}
SHORTCUTS = ("projection", "zero-pad", "none")


class Stage(NamedTuple):
    """A run of residual blocks of one width. Only the first has the stride."""

    width: int
    blocks: int
    stride: int = 2


class Unit(NamedTuple):
    """The names of a convolution and of the layers that follow it."""

    convolution: str
    norm: str
    scale: str
    relu: str

    @staticmethod
    def named(name: str) -> "Unit":
        suffix = name[3:] if name.startswith("res") else f"_{name}"
        return Unit(name, f"bn{suffix}", f"scale{suffix}", f"{name}_relu")


class Naming(NamedTuple):
    """How a family names its layers."""

    stem: Unit
    block: Callable[[int, int], str]  # from the stage and the place in it, both counted from 0
    unit: Callable[[str, int], Unit]  # from the block and the convolution's number; 0 is the projection


def _letters(index: int) -> str:
    """a to z, then aa, ab and so on."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + ascii_lowercase[index % 26]


def _caffe_unit(block: str, number: int) -> Unit:
    return Unit.named(f"{block}_branch2{_letters(number - 1)}" if number else f"{block}_branch1")


def _torchvision_unit(block: str, number: int) -> Unit:
    parts = (f"conv{number}", f"bn{number}") if number else ("downsample.0", "downsample.1")
    convolution, norm = (f"{block}.{part}" for part in parts)
    return Unit(convolution, norm, f"{norm}.scale", f"{block}.relu{number}")


CAFFE_NAMES = Naming(Unit.named("conv1"), lambda stage, i: f"res{stage + 2}{_letters(i)}", _caffe_unit)
TORCHVISION_NAMES = Naming(
    Unit("conv1", "bn1", "bn1.scale", "relu"), lambda stage, i: f"layer{stage + 1}.{i}", _torchvision_unit
)


@dataclass(frozen=True)
class Blocks:
    """Adds layers to `net` in one style. `dataclasses.replace` gives another style for the same net."""

    net: NetSpec = field(default_factory=NetSpec)
    naming: Naming = CAFFE_NAMES
    filler: str = "msra"
    bias: bool = False  # in convolutions
    norm: bool = True  # BatchNorm and Scale
    moving_average: float | None = 0.9  # Caffe's own 0.999 (None) lags for a thousand iterations
    scale_params: Sequence[Fields] = ()  # multipliers for Scale's gain and bias
    frozen: bool = False  # nothing learns, and BatchNorm uses its stored statistics
    bottleneck: bool = False
    order: str = "original"
    shortcut: str = "projection"

    def __post_init__(self) -> None:
        for name, value, choices in ("order", self.order, ORDERS), ("shortcut", self.shortcut, SHORTCUTS):
            if value not in choices:
                raise ResnetError(f"The {name} '{value}' is not one of {', '.join(choices)}.")

    def add(self, name: str, type_name: str, *bottoms: Top, **settings: Any) -> Top:
        """Any layer, and its first top. Settings of None are left out."""
        given = {key: value for key, value in settings.items() if value is not None}
        top = self.net[name] = LayerSpec(type_name, *bottoms, **given).tops[0]
        return top

    def convolution(
        self, name: str, x: Top, width: int, kernel: int, stride: int = 1, **settings: Any
    ) -> Top:
        """Padded to keep the image's size, unless `pad` is given."""
        shape = dict(num_output=width, kernel_size=kernel, stride=stride, pad=kernel // 2)
        return self.add(name, "Convolution", x, **shape | self._parameters(self.bias) | settings)

    def dense(self, name: str, x: Top, width: int, **settings: Any) -> Top:
        return self.add(name, "InnerProduct", x, num_output=width, **self._parameters(True) | settings)

    def _parameters(self, bias: bool) -> Fields:
        filler = {"type": self.filler}
        return dict(
            weight_filler=filler,
            bias_term=None if bias else False,
            bias_filler=filler if bias and self.filler == "fan_in_uniform" else None,
            param=[FROZEN] * (1 + bias) if self.frozen else None,
        )

    def max_pool(self, name: str, x: Top, kernel: int = 2, **settings: Any) -> Top:
        return self.add(name, "Pooling", x, pool=P.Pooling.MAX, kernel_size=kernel, stride=2, **settings)

    def global_pool(self, name: str, x: Top, method: int = P.Pooling.AVE) -> Top:
        return self.add(name, "Pooling", x, pool=method, global_pooling=True)

    def activate(
        self, names: Unit, x: Top, steps: Iterable[Step] = ("norm", "relu"), in_place: bool = True
    ) -> Top:
        """BatchNorm with Scale, and ReLU. Turn `in_place` off when `x` has another reader."""
        for step in steps:
            if step == "relu":
                x = self.add(names.relu, "ReLU", x, in_place=in_place)
            elif self.norm:
                x = self._normalise(names, x, in_place)
                in_place = True
        return x

    def _normalise(self, names: Unit, x: Top, in_place: bool) -> Top:
        moving = {"moving_average_fraction": self.moving_average}
        statistics = {"use_global_stats": True} if self.frozen else moving
        x = self.add(names.norm, "BatchNorm", x, in_place=in_place, **statistics)
        param = [FROZEN] * 2 if self.frozen else self.scale_params
        return self.add(names.scale, "Scale", x, in_place=True, bias_term=True, param=param)

    def unit(self, names: Unit, x: Top, width: int, kernel: int, stride: int = 1, **settings: Any) -> Top:
        """Convolution, BatchNorm, Scale and ReLU."""
        return self.activate(names, self.convolution(names.convolution, x, width, kernel, stride, **settings))

    def outputs(self, width: int) -> int:
        """The channels that leave a block of this width."""
        return width * EXPANSION if self.bottleneck else width

    def residual(
        self, name: str, x: Top, channels: int, width: int, stride: int = 1, activated: bool = False
    ) -> Top:
        """One block on an input of `channels`. An `activated` input needs no pre-activation."""
        order = ORDERS[self.order]
        entry = x if activated else self.activate(Unit.named(f"{name}_pre"), x, order.before, in_place=False)
        if self.shortcut == "none":
            return self.activate(Unit.named(name), self._branch(name, entry, width, stride), order.after)
        if stride > 1 or channels != self.outputs(width):
            if self.shortcut == "projection":
                x = self._project(name, entry, self.outputs(width), stride)
            else:
                x = self._zero_pad(name, x, self.outputs(width) // channels, stride)
        total = self.add(name, "Eltwise", x, self._branch(name, entry, width, stride))
        return self.activate(Unit.named(name), total, order.after)

    def _branch(self, block: str, x: Top, width: int, stride: int) -> Top:
        basic = [(width, 3, stride), (width, 3, 1)]
        bottleneck = [(width, 1, 1), (width, 3, stride), (self.outputs(width), 1, 1)]
        *leading, last = bottleneck if self.bottleneck else basic
        for number, shape in enumerate(leading, 1):
            x = self.unit(self.naming.unit(block, number), x, *shape)
        names = self.naming.unit(block, len(leading) + 1)
        return self.activate(names, self.convolution(names.convolution, x, *last), ORDERS[self.order].tail)

    def _project(self, block: str, x: Top, width: int, stride: int) -> Top:
        names = self.naming.unit(block, 0)
        x = self.convolution(names.convolution, x, width, 1, stride)
        return x if "norm" in ORDERS[self.order].before else self.activate(names, x, ["norm"])

    def _zero_pad(self, block: str, x: Top, growth: int, stride: int) -> Top:
        """Option A of He et al. 2015: take every other pixel, and add channels of zeros."""
        if stride > 1:
            every_other = dict(kernel_size=1, stride=stride, round_mode=P.Pooling.FLOOR)
            x = self.add(f"{block}_subsample", "Pooling", x, pool=P.Pooling.AVE, **every_other)
        zeros = self.add(f"{block}_zeros", "Power", x, scale=0)
        return self.add(f"{block}_padded", "Concat", x, *[zeros] * (growth - 1))

    def stages(self, x: Top, channels: int, stages: Iterable[Stage], frozen: int = 0) -> Top:
        """A residual trunk on an activated input of `channels`. The first `frozen` stages do not learn."""
        for number, stage in enumerate(stages):
            blocks = replace(self, frozen=True) if number < frozen else self
            for index in range(stage.blocks):
                name, stride = self.naming.block(number, index), 1 if index else stage.stride
                x = blocks.residual(name, x, channels, stage.width, stride, activated=number == index == 0)
                channels = self.outputs(stage.width)
        return self.activate(Unit.named("last"), x, ORDERS[self.order].before)
