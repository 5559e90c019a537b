"""The pieces that every preset is made of. docs/presets.md shows how to use them in your own nets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

from resnet_cli.config.netspec import LayerSpec, NetSpec, Top
from resnet_cli.config.netspec import params as P
from resnet_cli.errors import ResnetError

Step = Literal["norm", "relu"]
Fields = dict[str, Any]

FROZEN = {"lr_mult": 0, "decay_mult": 0}
EXPANSION = 4  # a bottleneck's output channels over its inner ones
REDUCTION = 16  # a block's output channels over the hidden ones of its gate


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

    @staticmethod
    def of_modules(convolution: str, norm: str, activation: str) -> "Unit":
        """From PyTorch's names, where the norm includes the Scale."""
        return Unit(convolution, norm, f"{norm}.scale", activation)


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


def _torchvision_unit(block: str, number: int, projection: int = 0) -> Unit:
    """`projection` is the place of the shortcut's convolution among its modules."""
    shortcut = f"downsample.{projection}", f"downsample.{projection + 1}"
    convolution, norm = (f"conv{number}", f"bn{number}") if number else shortcut
    return Unit.of_modules(f"{block}.{convolution}", f"{block}.{norm}", f"{block}.relu{number}")


CAFFE_NAMES = Naming(Unit.named("conv1"), lambda stage, i: f"res{stage + 2}{_letters(i)}", _caffe_unit)
TORCHVISION_NAMES = Naming(
    Unit.of_modules("conv1", "bn1", "relu"), lambda stage, i: f"layer{stage + 1}.{i}", _torchvision_unit
)
POOLED_SHORTCUT_NAMES = TORCHVISION_NAMES._replace(unit=partial(_torchvision_unit, projection=1))


@dataclass(frozen=True)
class Blocks:
    """Adds layers to `net` in one style. `dataclasses.replace` gives another style for the same net."""

    net: NetSpec = field(default_factory=NetSpec)
    naming: Naming = CAFFE_NAMES
    filler: str = "msra"
    bias: bool = False  # in convolutions
    norm: bool = True  # BatchNorm and Scale
    moving_average: float | None = 0.9  # Caffe's own 0.999 (None) lags for a thousand iterations
    keeps_statistics: bool = False  # BatchNorm stays with those of the pretrained weights
    scale_params: Sequence[Fields] = ()  # multipliers for Scale's gain and bias
    frozen: bool = False  # nothing learns, and BatchNorm uses its stored statistics
    bottleneck: bool = False
    order: str = "original"
    shortcut: str = "projection"
    pooled_shortcut: bool = False  # a projection averages 2x2 pixels, and does not skip three of them
    groups: int = 1  # in a bottleneck's 3x3 convolution
    widening: int = 1  # multiplies a bottleneck's inner channels
    gated: bool = False  # a branch ends in squeeze and excitation
    drop_path: float = 0  # the chance that training skips the last block's branch for a sample
    activation: str = "ReLU"  # a layer type, or "ReLU6"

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
                x = self.rectify(names.relu, x, in_place)
            elif self.norm:
                x = self._normalise(names, x, in_place)
                in_place = True
        return x

    def rectify(self, name: str, x: Top, in_place: bool = True) -> Top:
        """The style's activation."""
        if self.activation == "ReLU6":
            return self.add(name, "Clip", x, in_place=in_place, min=0, max=6)
        return self.add(name, self.activation, x, in_place=in_place)

    def _normalise(self, names: Unit, x: Top, in_place: bool) -> Top:
        moving = {"moving_average_fraction": self.moving_average}
        statistics = {"use_global_stats": True} if self.frozen or self.keeps_statistics else moving
        x = self.add(names.norm, "BatchNorm", x, in_place=in_place, **statistics)
        param = [FROZEN] * 2 if self.frozen else self.scale_params
        return self.add(names.scale, "Scale", x, in_place=True, bias_term=True, param=param)

    def unit(self, names: Unit, x: Top, width: int, kernel: int, stride: int = 1, **settings: Any) -> Top:
        """Convolution, BatchNorm, Scale and ReLU."""
        return self.activate(names, self.convolution(names.convolution, x, width, kernel, stride, **settings))

    def gate(
        self,
        name: str,
        x: Top,
        channels: int,
        hidden: int,
        modules: tuple[str, str] = ("fc1", "fc2"),
        squashing: str = "Sigmoid",
    ) -> Top:
        """Squeeze and excitation (Hu et al. 2018): the channels' means decide a gain for each channel."""
        biased = replace(self, bias=True)
        gain = biased.convolution(f"{name}.{modules[0]}", self.global_pool(f"{name}.pool", x), hidden, 1)
        gain = biased.convolution(f"{name}.{modules[1]}", self.rectify(f"{name}.act", gain), channels, 1)
        gain = self.add(f"{name}.gate", squashing, gain, in_place=True)
        return self.add(name, "Scale", x, self.add(f"{name}.flat", "Flatten", gain), axis=0)

    def join(self, name: str, shortcut: Top, branch: Top) -> Top:
        """A block's sum, with stochastic depth (Huang et al. 2016) if the style has it."""
        if self.drop_path:
            dropping = dict(dropout_ratio=self.drop_path, per_sample=True)
            branch = self.add(f"{name}.drop_path", "Dropout", branch, in_place=True, **dropping)
        return self.add(name, "Eltwise", shortcut, branch)

    def for_block(self, place: int, count: int, frozen: bool) -> "Blocks":
        """The style for one of `count` blocks. The chance of being skipped rises from 0 in the first."""
        chance = 0 if frozen else round(self.drop_path * place / max(count - 1, 1), 4)
        return replace(self, frozen=self.frozen or frozen, drop_path=chance)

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
        total = self.join(name, x, self._branch(name, entry, width, stride))
        return self.activate(Unit.named(name), total, order.after)

    def _branch(self, block: str, x: Top, width: int, stride: int) -> Top:
        unit, outputs = partial(self.naming.unit, block), self.outputs(width)
        if self.bottleneck:
            inner, groups = width * self.widening, self.groups if self.groups > 1 else None
            x = self.unit(unit(2), self.unit(unit(1), x, inner, 1), inner, 3, stride, group=groups)
            names, kernel = unit(3), 1
        else:
            x = self.unit(unit(1), x, width, 3, stride)
            names, kernel = unit(2), 3
        x = self.convolution(names.convolution, x, outputs, kernel)
        x = self.activate(names, x, ORDERS[self.order].tail)
        return self.gate(f"{block}.se", x, outputs, max(outputs // REDUCTION, 8)) if self.gated else x

    def _project(self, block: str, x: Top, width: int, stride: int) -> Top:
        names = self.naming.unit(block, 0)
        if self.pooled_shortcut and stride > 1:
            x = self.add(f"{block}.pool", "Pooling", x, pool=P.Pooling.AVE, kernel_size=stride, stride=stride)
            stride = 1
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
        layout = [(number, i, stage) for number, stage in enumerate(stages) for i in range(stage.blocks)]
        for place, (number, index, stage) in enumerate(layout):
            blocks = self.for_block(place, len(layout), frozen=number < frozen)
            name, stride = self.naming.block(number, index), 1 if index else stage.stride
            x = blocks.residual(name, x, channels, stage.width, stride, activated=place == 0)
            channels = self.outputs(stage.width)
        return self.activate(Unit.named("last"), x, ORDERS[self.order].before)
