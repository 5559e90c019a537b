"""Small graphs, and a way to run one on any back end with guard zones around every buffer."""

import numpy as np

from resnet_cli.backends import ReferenceBackend
from resnet_cli.engine.program import Plan
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.formula import maximum, sigmoid, sqrt
from resnet_cli.ops.gradients import gradients
from resnet_cli.ops.graph import Tensor, ancestors, laid_out
from resnet_cli.ops.pointwise import Moments, pointwise
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window

GUARD = 64
SENTINEL = 12345.0


def leaves(outputs):
    return list(dict.fromkeys(x for node in ancestors(outputs) for x in node.inputs if x.node is None))


def with_gradients(y, frozen=()):
    """`y`, and the gradients of all its leaves for a random dy."""
    return [y, *gradients({y: Tensor(y.shape)}, [x for x in leaves([y]) if x not in frozen])]


def random_values(outputs, seed=0):
    rng = np.random.default_rng(seed)
    return {x: rng.standard_normal(x.shape).astype(np.float32) for x in leaves(outputs)}


def run(backend, outputs, values):
    """Every tensor gets a NaN-filled buffer of its own between guards, which must come back untouched."""
    steps = Plan(backend, outputs).steps
    buffers, arrays = [], {}
    for x in {*values, *(y for step in steps for y in step.writes)}:
        buffers.append(backend.zeros(x.size + 2 * GUARD))
        buffers[-1][:] = SENTINEL
        arrays[x] = laid_out(buffers[-1][GUARD : GUARD + x.size], x.shape)
        backend.assign(arrays[x], values.get(x, np.nan))
    backend.link([step.bind(arrays) for step in steps])()
    for buffer in map(backend.to_host, buffers):
        assert (buffer[:GUARD] == SENTINEL).all() and (buffer[-GUARD:] == SENTINEL).all()
    return [backend.to_host(arrays[y]) for y in outputs]


def assert_matches_reference(backend, outputs, values=None, tolerance=1e-4):
    values = values or random_values(outputs)
    expected = run(ReferenceBackend(np.float64), outputs, values)
    for index, (got, want) in enumerate(zip(run(backend, outputs, values), expected, strict=True)):
        assert np.abs(got - want).max() <= tolerance * (np.abs(want).max() + 0.1), f"output {index}"


def convolve(x, channels, kernel=3, stride=1, groups=1):
    window = Window((kernel, kernel), (stride, stride), (kernel // 2, kernel // 2))
    return Convolution(window, groups)(x, Tensor((channels, x.shape[1] // groups, kernel, kernel)))


def normalize(x):
    """BatchNorm and Scale."""
    mean, variance = Moments().apply(x)
    inverse = pointwise(lambda variance: 1 / sqrt(variance + 1e-5), variance)
    standard = pointwise(lambda x, mean, inverse: (x - mean) * inverse, x, mean, inverse)
    return pointwise(lambda x, gain, bias: x * gain + bias, standard, Tensor(mean.shape), Tensor(mean.shape))


def relu(x):
    return pointwise(lambda x: maximum(x, 0), x)


def gated(x):
    """Squeeze and excitation."""
    squeezed = Pooling(Window(x.shape[2:]), (1, 1), average=True)(x)
    gate = pointwise(sigmoid, convolve(squeezed, x.shape[1], kernel=1))
    return pointwise(lambda x, gate: x * gate, x, gate)


def with_every_span(x):
    """A formula of `x` and an operand of each other kind, whose gradients are then all kinds of sums."""
    pixels, ones = x.shape[2:], (1,) * len(x.shape[2:])
    shapes = (), x.shape[1:2], (x.shape[0], 1, *ones), x.shape[:2] + ones, (x.shape[0], 1, *pixels)
    return pointwise(lambda x, a, b, c, d, e: (x * a + b) * c * d + e * x, x, *map(Tensor, shapes))


def residual_block(x, channels, stride=1):
    branch = normalize(convolve(relu(normalize(convolve(x, channels, stride=stride))), channels))
    shortcut = x if x.shape == branch.shape else normalize(convolve(x, channels, 1, stride))
    return relu(pointwise(lambda a, b: a + b, shortcut, branch))
