"""Write nets and solvers in Python. The spelling and the resulting nets are pycaffe's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.config.origins import M, suggest
from resnet_cli.config.text import is_repeated, to_text, unknown_field
from resnet_cli.errors import ResnetError

FIRST_ADDED_FIELD = 1000

# The group of settings that takes a layer type's keywords: "ReLU" -> "relu_param".
_GROUPS = {
    field.message_type.name.removesuffix("Parameter"): field.name
    for field in pb.DESCRIPTOR.message_types_by_name["LayerParameter"].fields
    if field.message_type and field.name.endswith("_param")
} | {
    "ConvolutionDepthwise": "convolution_param",
    "DepthwiseConvolution": "convolution_param",
    "Deconvolution": "convolution_param",
    "LSTM": "recurrent_param",
    "RNN": "recurrent_param",
    "SoftmaxWithLoss": "loss_param",
}


def fill(message: M, **fields: Any) -> M:
    """Set fields from Python values. A dict fills a message; a repeated field takes a list or one value."""
    for name, value in fields.items():
        if name not in message.DESCRIPTOR.fields_by_name:
            raise ResnetError(unknown_field(message.DESCRIPTOR.name, name))
        try:
            _assign(message, name, value)
        except (TypeError, ValueError, AttributeError) as problem:
            raise ResnetError(f"{message.DESCRIPTOR.name}.{name} cannot be {value!r}: {problem}") from None
    return message


def _assign(message: Message, name: str, value: Any) -> None:
    if value is None:
        raise TypeError("leave the field out instead")
    if is_repeated(message, name):
        for item in value if isinstance(value, list | tuple | range) else [value]:
            if isinstance(item, Mapping):
                fill(getattr(message, name).add(), **item)
            else:
                message.MergeFrom(type(message)(**{name: [item]}))
    elif isinstance(value, Mapping):
        fill(getattr(message, name), **value)
        # pycaffe leaves out an empty group, but one of ours turns a feature on by being there.
        if message.DESCRIPTOR.fields_by_name[name].number >= FIRST_ADDED_FIELD:
            getattr(message, name).SetInParent()
    else:
        message.MergeFrom(type(message)(**{name: value}))


def write_solver(path: str | PathLike[str], **fields: Any) -> None:
    """Write a solver file, as in `write_solver("solver.cfg", base_lr=0.1, stepvalue=[32000, 48000])`."""
    Path(path).write_text(to_text(fill(pb.SolverParameter(), **fields)), encoding="utf-8")


@dataclass(eq=False, repr=False)
class Top:
    """One output of a layer."""

    fn: LayerSpec
    n: int

    def to_proto(self) -> pb.NetParameter:
        """The layers that compute this top, named automatically."""
        return to_proto(self)


class LayerSpec:
    """A layer with its bottoms and settings, not yet named."""

    def __init__(
        self, type_name: str, /, *inputs: Top, ntop: int = 1, in_place: bool = False, **settings: Any
    ) -> None:
        for index, bottom in enumerate(inputs):
            if not isinstance(bottom, Top):
                raise TypeError(f"Bottom {index} of {type_name} is a {type(bottom).__name__}, not a top.")
        self.type_name = type_name
        self.inputs = inputs
        self.in_place = in_place
        self.params = settings
        self.tops = tuple(Top(self, n) for n in range(ntop))

    def configure(self, layer: pb.LayerParameter) -> None:
        """A keyword goes to the type's own group of settings, unless only the layer has such a field."""
        group = getattr(layer, _GROUPS[self.type_name]) if self.type_name in _GROUPS else layer
        for name, value in self.params.items():
            general = name in layer.DESCRIPTOR.fields_by_name and name not in group.DESCRIPTOR.fields_by_name
            fill(layer if general else group, **{name: value})


def _in_order(wanted: Iterable[Top | LayerSpec]) -> Iterator[LayerSpec]:
    """Each needed layer once, after its bottoms. An explicit stack lets a net be of any depth."""
    done: set[LayerSpec] = set()
    stack = [(item.fn if isinstance(item, Top) else item, False) for item in wanted][::-1]
    while stack:
        layer, bottoms_done = stack.pop()
        if layer in done:
            continue
        if bottoms_done:
            done.add(layer)
            yield layer
        else:
            stack.append((layer, True))
            stack.extend((bottom.fn, False) for bottom in reversed(layer.inputs))


def _build(wanted: Iterable[Top | LayerSpec], names: dict[Top | LayerSpec, str]) -> pb.NetParameter:
    counts: Counter[str] = Counter()

    def name(item: Top | LayerSpec, type_name: str) -> str:
        if item not in names:
            counts[type_name] += 1
            names[item] = f"{type_name}{counts[type_name]}"
        return names[item]

    net = pb.NetParameter()
    written: dict[LayerSpec, pb.LayerParameter] = {}
    for fn in _in_order(wanted):
        bottoms = [written[bottom.fn].top[bottom.n] for bottom in fn.inputs]
        tops = bottoms if fn.in_place else [name(top, fn.type_name) for top in fn.tops]
        layer_name = name(fn.tops[0] if fn.tops else fn, fn.type_name)
        written[fn] = net.layer.add(name=layer_name, type=fn.type_name, bottom=bottoms, top=tops)
        fn.configure(written[fn])
    return net


def to_proto(*tops: Top) -> pb.NetParameter:
    """The layers that compute `tops`, named automatically."""
    return _build(tops, {})


class NetSpec:
    """A net under construction. Assigning a top to an attribute or a key names it and its layer."""

    tops: dict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = {}

    def __setitem__(self, name: str, top: Top | LayerSpec) -> None:
        self.tops[name] = top

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __setattr__(self, name: str, top: Any) -> None:
        self[name] = top

    def __getattr__(self, name: str) -> Any:
        tops = vars(self).get("tops", {})
        if name not in tops:
            raise AttributeError(f"The net has no top '{name}'.{suggest(name, tops)}")
        return tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tops)

    def to_proto(self) -> pb.NetParameter:
        """Every named layer, and the layers that those need."""
        for name, top in self.tops.items():
            if not isinstance(top, Top | LayerSpec):
                raise TypeError(f"'{name}' was given a {type(top).__name__}, not one top of a layer.")
        return _build(self.tops.values(), {top: name for name, top in self.tops.items()})


class _Layers:
    """`layers.Convolution(bottom, ...)` gives a top; a tuple of them with `ntop` above 1."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        if type_name.startswith("_"):
            raise AttributeError(type_name)

        def make(*bottoms: Top, **settings: Any) -> Top | LayerSpec | tuple[Top, ...]:
            layer = LayerSpec(type_name, *bottoms, **settings)
            return layer.tops[0] if len(layer.tops) == 1 else layer.tops or layer

        return make


class _Params:
    """`params.Pooling.AVE` is that value of PoolingParameter's enum."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pb, f"{name}Parameter")


layers = _Layers()
params = _Params()
