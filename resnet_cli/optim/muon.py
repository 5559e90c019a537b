"""Muon (Jordan et al. 2024): Nesterov's step for a weight matrix, with its singular values brought near 1.

The products are the engine's own inner products, so they run on its kernels and threads, or on the GPU.
"""

import math
from collections.abc import Callable, Sequence

from resnet_cli.config import schema as pb
from resnet_cli.layer_types import Parameter
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.formula import Expr, maximum, sqrt, where
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.pointwise import pointwise, pointwise_many, total_of_rows
from resnet_cli.optim.rules import Terms, weight_decay

LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315  # what a Newton-Schulz step does to each singular value
SMALLEST_NORM = 1e-7
STEPS_PER_GRAM = 3  # each step multiplies the Gram matrix's rounding errors by up to 12

Identity = Callable[[int], Tensor]  # gives the identity matrix of a size


def hidden_matrices(parameters: Sequence[Parameter]) -> list[Parameter]:
    """Those that Muon moves: all with two or more axes but the last, which gives the net's scores."""
    matrices = [parameter for parameter in parameters if len(parameter.shape) > 1]
    return [parameter for parameter in matrices[:-1] if parameter.learns]


def muon(
    config: pb.SolverParameter,
    parameter: Parameter,
    identity: Identity,
    scalars: Sequence[Tensor],
    gradient: Tensor,
    weight: Tensor,
    velocity: Tensor,
) -> tuple[Tensor, Tensor]:
    """The new weight and velocity, as (outputs, rest) matrices.

    `scalars` are whether to move at all, the gradient's scale and the rate.
    """
    (healthy, scale, rate), (rows, columns) = scalars, weight.shape

    def look_ahead(gradient: Expr, scale: Expr, velocity: Expr) -> Terms:
        velocity = velocity * config.momentum + gradient * scale
        return velocity, velocity * config.momentum + gradient * scale

    def move(weight: Expr, gain: Expr, direction: Expr, healthy: Expr, rate: Expr) -> Expr:
        step = direction * math.sqrt(max(1, rows / columns))  # so that a row's norm is near 1 in any shape
        if config.weight_decay * parameter.decay_mult:
            step += weight_decay(config, parameter.decay_mult, weight * gain)
        return where(healthy > 0, weight * gain - step * rate, weight)

    rate = pointwise(lambda rate: rate * parameter.lr_mult, rate)
    gain = _gain(weight, math.sqrt(rows)) if config.muon_rescale else pointwise(lambda: 1, shape=())
    velocity, direction = pointwise_many(look_ahead, gradient, scale, velocity)
    direction = orthogonalized(direction, config.muon_steps, identity)
    return pointwise(move, weight, gain, direction, healthy, rate), velocity


def orthogonalized(x: Tensor, steps: int, identity: Identity) -> Tensor:
    """Scales x to norm 1, then repeats X <- B X, where B = 3.4445 I - 4.775 A + 2.0315 A² and A = X Xᵀ.

    The next A is B A B, so several steps are taken on these small squares, and x meets their product once.
    A tall x is treated as its transpose would be.
    """
    rows, columns = x.shape
    eye = identity(min(rows, columns))
    x = pointwise(lambda x, gain: x * gain, x, _gain(x, 1))
    for done in range(0, steps, STEPS_PER_GRAM):
        gram = _times_transposed(x, x) if rows <= columns else _transposed_times(x, x, like=eye)
        product = factor = _step_factor(gram, eye)
        for _ in range(min(STEPS_PER_GRAM, steps - done) - 1):  # all these squares are symmetric
            gram = _times_transposed(_times_transposed(factor, gram), factor)
            factor = _step_factor(gram, eye)
            product = _times_transposed(factor, product)
        x = _times(product, x) if rows <= columns else _times_transposed(x, product)
    return x


def _step_factor(gram: Tensor, eye: Tensor) -> Tensor:
    square = _times_transposed(gram, gram)
    return pointwise(lambda i, a, aa: i * LINEAR + a * CUBIC + aa * QUINTIC, eye, gram, square)


def _gain(x: Tensor, norm: float) -> Tensor:
    """The factor that gives x this Frobenius norm."""
    squares = total_of_rows(pointwise(lambda x: x * x, x))
    return pointwise(lambda squares: norm / maximum(sqrt(squares), SMALLEST_NORM), squares)


def _times_transposed(a: Tensor, b: Tensor) -> Tensor:
    """a @ b.T is an inner product's forward pass."""
    return Convolution()(a, b)


def _times(a: Tensor, b: Tensor) -> Tensor:
    """a @ b is the gradient of an inner product's input."""
    return ConvolutionBackward(Convolution(), (a.shape[0], b.shape[1]))(a, b)


def _transposed_times(a: Tensor, b: Tensor, like: Tensor) -> Tensor:
    """a.T @ b is the gradient of an inner product's weights, which `like` stands in for."""
    return ConvolutionBackward(Convolution(), b.shape, to_input=False, to_weights=True)(a, like, b)
