"""`caffe.draw`: a net as a Graphviz diagram, with a box for each layer and an oval for each blob."""

from __future__ import annotations

import copy
import os
from pathlib import Path
from typing import Any

from resnet_cli.config import filter_net, upgrade_net
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError, require
from resnet_cli.files import PathName, write_atomically

_WEIGHTED_TYPES = ("Convolution", "Deconvolution", "InnerProduct", "Embed", "RNN", "LSTM")
_SHOWN_FIELDS = ("kernel_size", "stride", "pad", "group")


def get_pydot_graph(
    caffe_net: pb.NetParameter, rankdir: str, label_edges: bool = True, phase: pb.Phase | None = None
) -> Any:
    """`rankdir` is LR, TB or BT. Without a `phase`, the layers of all phases are drawn."""
    pydot, net = require("pydot", extra="caffe"), copy.deepcopy(caffe_net)
    upgrade_net(net)
    graph = pydot.Dot("net", graph_type="digraph", rankdir=rankdir, label=_quoted(net.name))
    blobs: dict[str, str] = {}

    def blob(name: str) -> str:
        if name not in blobs:
            blobs[name] = f"blob{len(blobs)}"
            graph.add_node(pydot.Node(blobs[name], label=_quoted(name), shape="oval"))
        return blobs[name]

    for index, layer in enumerate(net.layer if phase is None else filter_net(net, phase).layer):
        node, colour = f"layer{index}", "lightsteelblue" if layer.type in _WEIGHTED_TYPES else "whitesmoke"
        label = _quoted(layer.name, layer.type, *_settings(layer))
        graph.add_node(pydot.Node(node, label=label, shape="box", style="filled", fillcolor=colour))
        outputs = layer.convolution_param.num_output or layer.inner_product_param.num_output
        for name in layer.bottom:
            graph.add_edge(pydot.Edge(blob(name), node))
        for name in layer.top:
            graph.add_edge(
                pydot.Edge(node, blob(name), label=str(outputs) if label_edges and outputs else '""')
            )
    return graph


def draw_net(
    caffe_net: pb.NetParameter, rankdir: str, ext: str = "png", phase: pb.Phase | None = None
) -> bytes:
    """The content of an image file. The formats "raw", "dot" and "gv" are text, and need no Graphviz."""
    graph = get_pydot_graph(caffe_net, rankdir, phase=phase)
    if ext in ("raw", "dot", "gv"):
        return str(graph.to_string()).encode()
    try:
        return bytes(graph.create(format=ext, encoding="utf-8"))
    except OSError:
        raise ResnetError(f"Drawing a .{ext} needs Graphviz's `dot`. Install it, or draw a .dot.") from None


def draw_net_to_file(
    caffe_net: pb.NetParameter, filename: PathName, rankdir: str = "LR", phase: pb.Phase | None = None
) -> None:
    extension = os.path.splitext(filename)[1].removeprefix(".").lower()
    write_atomically(Path(filename), [draw_net(caffe_net, rankdir, extension, phase)])


def _settings(layer: pb.LayerParameter) -> list[str]:
    lines = [pb.PoolingParameter.PoolMethod.Name(layer.pooling_param.pool)] if layer.type == "Pooling" else []
    for group in (layer.convolution_param, layer.pooling_param):
        for field, value in group.ListFields():
            if field.name in _SHOWN_FIELDS:
                lines.append(f"{field.name} {value if isinstance(value, int) else 'x'.join(map(str, value))}")
    return lines


def _quoted(*lines: str) -> str:
    """A label in which the user's names stay text."""
    return '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"') for line in lines) + '"'
