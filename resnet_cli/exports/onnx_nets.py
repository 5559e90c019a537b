"""A net's blobs as an ONNX model, with its batch and image sizes left open where its layers allow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.exports.free_sizes import FreeSize
from resnet_cli.exports.onnx_graph import ANY_BATCH, Graph, Port, Value, floats
from resnet_cli.exports.onnx_ops import translate
from resnet_cli.ops.graph import Shape, Tensor, ancestors

# Added to an image's height and width to try other sizes. They keep what divides a size, for nets that join
# maps of several scales.
_PROBES = (3 << 10, 5 << 10), (7 << 10, 2 << 10)


def blobs_to_onnx(net: Net, model: Model, names: Sequence[str]) -> bytes:
    """`model` is that of `net`, for any input shapes."""
    tensors = [model.blobs[name] for name in names]
    read = {x for node in ancestors(tensors) for x in node.inputs}.union(tensors)
    inputs = {name: x for name, x in model.inputs.items() if x in read}
    graph = Graph([Port(name, x.shape) for name, x in inputs.items()])
    values = translate(graph, tensors, {**{x: n for n, x in inputs.items()}, **constants(graph, model, net)})
    # A blob that is changed in place has one name for two values.
    ports = [Port(f"{name}_out" if name in inputs else name, model.blobs[name].shape) for name in names]
    return graph.to_model(net.definition.name, list(zip(ports, values, strict=True)))


def freest(net: Net, to_bytes: Callable[[Model], bytes]) -> bytes:
    """What `to_bytes` makes of the net's model, with as many of its input sizes open as it works for.

    A model holds for any image size if it comes out the same for two: no layer has written the size in.
    """
    for any_batch in (True, False):
        with suppress(ResnetError):
            first, second = (to_bytes(_model(net, any_batch, probe)) for probe in _PROBES)
            if first == second:
                return first
        with suppress(ResnetError):
            return to_bytes(_model(net, any_batch))
    return to_bytes(net.model)


def _model(net: Net, any_batch: bool, probe: tuple[int, int] | None = None) -> Model:
    model = Model(net.definition, net.phase, dict(_open_shapes(net, any_batch, probe)), like=net.model)
    for name, layer in model.weighted_layers.items():
        if layer.blob_shapes != net.model.weighted_layers[name].blob_shapes:
            raise layer.error("its weights fit only one input size.")
    return model


def _open_shapes(net: Net, any_batch: bool, probe: tuple[int, int] | None) -> Iterator[tuple[str, Shape]]:
    """The inputs that have the first one's batch size share it, and likewise the first image's size."""
    shapes = {name: x.shape for name, x in net.model.inputs.items()}
    image = next((shape[2:] for shape in shapes.values() if len(shape) == 4), None)
    if probe and not image:
        raise ResnetError("The net takes no images.")
    for name, shape in shapes.items():
        if any_batch and shape[:1] == (net.model.batch_size,):
            shape = (ANY_BATCH, *shape[1:])
        if probe and shape[2:] == image:
            shape = (
                *shape[:2],
                FreeSize(shape[2] + probe[0], "height"),
                FreeSize(shape[3] + probe[1], "width"),
            )
        yield name, shape


def constants(graph: Graph, model: Model, net: Net) -> Mapping[Tensor, Value]:
    """The leaves of `model` other than its inputs. `net` holds the weights, at any batch size."""
    values: dict[Tensor, Value] = {}
    for layer in model.layers:
        for parameter, array in zip(layer.parameters, net.params.get(layer.name, ()), strict=True):
            values[parameter.tensor] = floats(net.backend.to_host(array))
        for leaf in layer.generated:
            if leaf.every_pass:
                phase = pb.Phase.Name(layer.phase)
                raise layer.error(f"it draws random numbers in the {phase} phase, so it cannot be exported.")
            values[leaf.tensor] = graph.expand(floats(leaf.fill(np.random.default_rng())), leaf.tensor.shape)
    return values | {state: graph.expand(floats(0), state.shape) for state in model.carried}
