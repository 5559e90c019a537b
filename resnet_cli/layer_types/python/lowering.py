"""The Python layer as two ops, which call the user's code in the middle of a compiled pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.config import locate
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types.fillers import constant
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.python.runner import Runner
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.graph import Array, Gradients, Namespace, Node, Op, Shape, Tensor
from resnet_cli.ops.pointwise import filled


class ShapesChanged(ResnetError):
    """A Python layer has given its tops other shapes than the running pass was planned for."""


@layer_type("Python")
def python(layer: Layer, *bottoms: Tensor) -> list[Tensor]:
    shapes = [x.shape for x in bottoms]
    runner = layer.runner = layer.runner or Runner(layer.definition, layer.phase, shapes)
    runner.reshape(shapes)
    blobs = [layer.parameter(blob.shape, constant(blob.data.copy())) for blob in runner.layer.blobs]
    trigger = layer.generate((), constant(0))  # or a layer that reads only weights would count as constant
    done, *tops = PythonForward(runner, tuple(runner.top_shapes)).apply(trigger, *bottoms, *blobs)
    layer.side_effects.append(done)
    return tops


@dataclass(frozen=True)
class PythonForward(Op):
    """A trigger, the bottoms and the layer's blobs give a mark that it has run, and the tops.

    Unlike other ops it may change the blobs, as a layer does that keeps statistics in them.
    """

    runner: Runner
    top_shapes: tuple[Shape, ...]

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [(), *self.top_shapes]

    def forward(self, xp: Namespace, trigger: Array, *inputs: Array) -> tuple[Array, ...]:
        runner, count = self.runner, len(self.runner.bottom)
        own = list(zip(runner.layer.blobs, inputs[count:], strict=True))
        for blob, array in own:
            blob.assign(array)
        tops = runner.forward(inputs[:count])
        for blob, array in own:
            array[...] = blob.values.read()
        if tuple(runner.top_shapes) != self.top_shapes:
            raise ShapesChanged(
                f"{locate(runner.definition)}: its tops changed shape, from {list(self.top_shapes)} to "
                f"{runner.top_shapes}. Only a solver, a test and resnet_cli.caffe.Net can follow that."
            )
        return trigger, *tops

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        done, *tops = node.outputs
        allowed = self.runner.definition.propagate_down or [True] * len(self.runner.bottom)
        propagate_down = tuple(want and may for want, may in zip(wanted[1:], allowed, strict=False))
        diffs = [dy or filled(y.shape, 0) for y, dy in zip(tops, dys[1:], strict=True)]
        op = PythonBackward(self.runner, propagate_down, tuple(x.shape for x in node.inputs[1:]))
        return [None, *op.apply(done, *diffs)]


@dataclass(frozen=True)
class PythonBackward(Op):
    """The mark of the forward pass and the tops' gradients give those of the bottoms and the blobs."""

    runner: Runner
    propagate_down: tuple[bool, ...]
    input_shapes: tuple[Shape, ...]

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return self.input_shapes

    def forward(self, xp: Namespace, done: Array, *diffs: Array) -> tuple[Array, ...]:
        blobs = self.runner.layer.blobs
        for blob in blobs:
            blob.diff[...] = 0
        return *self.runner.backward(diffs, self.propagate_down), *(blob.gradient.read() for blob in blobs)
