"""The PyTorch twin of a Caffe net, built from the modules that a PyTorch user would choose."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn

from resnet_cli.engine.model import Model
from resnet_cli.layer_types import Layer

SCORING = ("Accuracy", "SoftmaxWithLoss", "Softmax")


def torch_twin(model: Model) -> nn.Module:
    """A module from images to a tuple of class scores, one per loss. Its weights are PyTorch's defaults."""
    graph, modules, scores = fx.Graph(), {}, []
    images = graph.placeholder("images")
    blobs: dict[str, fx.Node] = {}
    for index, layer in enumerate(model.layers):
        definition = layer.definition
        if layer.is_input:
            blobs[definition.top[0]] = images
            continue
        x = blobs[definition.bottom[0]]
        if definition.type in SCORING:
            scores += [x] * (definition.type != "Accuracy")
            continue
        if definition.type == "Slice":
            parts = graph.call_function(torch.split, (x, [top.shape[1] for top in layer.tops], 1))
            for number, name in enumerate(definition.top):
                blobs[name] = graph.call_function(operator.getitem, (parts, number))
            continue
        if definition.type == "Eltwise":
            terms = [blobs[name] for name in definition.bottom]
            x = functools.reduce(lambda a, b: graph.call_function(operator.add, (a, b)), terms)
        elif definition.type == "Concat":
            x = graph.call_function(torch.cat, ([blobs[name] for name in definition.bottom], 1))
        elif definition.type != "Scale":  # the BatchNorm before it has the gain and the bias
            modules[f"layer{index}"] = MODULES[definition.type](layer)
            x = graph.call_module(f"layer{index}", (x,))
        blobs[definition.top[0]] = x
    graph.output(tuple(scores or [x]))
    return fx.GraphModule(modules, graph).to(memory_format=torch.channels_last)


def _convolution(layer: Layer) -> nn.Module:
    fields, (outputs, inputs, *kernel) = layer.definition.convolution_param, layer.parameters[0].shape
    stride, pad = (fields.stride or [1])[0], (fields.pad or [0])[0]
    return nn.Conv2d(inputs * fields.group, outputs, kernel, stride, pad, 1, fields.group, fields.bias_term)


def _pooling(layer: Layer) -> nn.Module:
    fields = layer.definition.pooling_param
    is_max = fields.pool == fields.MAX
    if fields.global_pooling:
        return nn.AdaptiveMaxPool2d(1) if is_max else nn.AdaptiveAvgPool2d(1)
    rounds_up = fields.round_mode == fields.CEIL and fields.ceil_mode
    kind = nn.MaxPool2d if is_max else nn.AvgPool2d
    return kind(fields.kernel_size, fields.stride, fields.pad, ceil_mode=rounds_up)


def _inner_product(layer: Layer) -> nn.Module:
    outputs, inputs = layer.parameters[0].shape
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs, len(layer.parameters) > 1))


def _response_norm(layer: Layer) -> nn.Module:
    fields = layer.definition.lrn_param
    return nn.LocalResponseNorm(fields.local_size, fields.alpha, fields.beta, fields.k)


MODULES: dict[str, Callable[[Layer], Any]] = {
    "Convolution": _convolution,
    "Pooling": _pooling,
    "InnerProduct": _inner_product,
    "LRN": _response_norm,
    "BatchNorm": lambda layer: nn.BatchNorm2d(layer.tops[0].shape[1]),
    "ReLU": lambda layer: nn.ReLU(inplace=layer.definition.top == layer.definition.bottom),
    "Clip": lambda layer: nn.Hardtanh(layer.definition.clip_param.min, layer.definition.clip_param.max, True),
    "ShuffleChannel": lambda layer: nn.ChannelShuffle(layer.definition.shuffle_channel_param.group),
    "Dropout": lambda layer: nn.Dropout(layer.definition.dropout_param.dropout_ratio),
}
