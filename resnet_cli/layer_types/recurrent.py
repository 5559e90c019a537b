"""RNN and LSTM, unrolled over time.

The bottoms are x (T, N, ...), cont (T, N), which is 0 where a sequence starts, and optionally a static
input (N, ...). The top is (T, N, num_output). The last state of a pass is the first of the next, unless
`expose_hidden` makes those further bottoms and tops, (1, N, num_output) each. No gradient crosses them.
"""

import operator
from collections.abc import Sequence

from resnet_cli.layer_types.convolution import affine
from resnet_cli.layer_types.fillers import biases, weights
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.formula import sigmoid, tanh
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.layout import Broadcast, Concat, Slice, detach, reshape
from resnet_cli.ops.pointwise import pointwise

MAX_STEPS = 2048


@layer_type("RNN", "LSTM")
def recurrent(layer: Layer, x: Tensor, cont: Tensor, *others: Tensor) -> list[Tensor]:
    settings, is_lstm = layer.definition.recurrent_param, layer.definition.type == "LSTM"
    layer.check_axes(x, 3)
    if cont.shape != x.shape[:2]:
        raise layer.misfit(
            x, 1, cont, "the second must be (time steps, streams), like the first's first axes"
        )
    (steps, streams), width = cont.shape, settings.num_output
    layer.check(width > 0, "num_output", width, "set and above 0")
    if steps > MAX_STEPS:
        raise layer.error(f"{layer.describe(0, x)} has over {MAX_STEPS} time steps. Cut it up.", "bottom")

    static, first = _static_and_states(layer, x, others, states=2 if is_lstm else 1)
    gates = 4 * width if is_lstm else width
    drives = _drives(layer, x, static, gates)
    w_hidden = weights(layer, settings, (gates, width), width)
    by_step = Slice(0, (streams,) * steps)
    conts = Broadcast((cont.size, width), 0)(reshape(detach(cont), (cont.size,)))

    state, hidden = first, []
    for drive, going_on in zip(by_step.apply(drives), by_step.apply(conts), strict=True):
        total = pointwise(operator.add, drive, affine(pointwise(operator.mul, state[0], going_on), w_hidden))
        state = _lstm_step(total, state[1], going_on) if is_lstm else [pointwise(tanh, total)]
        hidden.append(state[0])

    y = Concat(0)(*hidden)
    if not is_lstm:
        w_output = weights(layer, settings, (width, width), width)
        y = pointwise(tanh, affine(y, w_output, biases(layer, settings, width, width)))
    y, last = reshape(y, (steps, streams, width)), [detach(part) for part in state]
    if settings.expose_hidden:
        return [y, *(reshape(part, (1, streams, width)) for part in last)]
    layer.carried.update(zip(first, last, strict=True))
    return [y]


def _static_and_states(
    layer: Layer, x: Tensor, others: Sequence[Tensor], states: int
) -> tuple[Tensor | None, list[Tensor]]:
    """The static input if there is one, and the first state: the hidden values, then LSTM's cells."""
    settings = layer.definition.recurrent_param
    exposed, shape = states * settings.expose_hidden, (x.shape[1], settings.num_output)
    statics = len(others) - exposed
    layer.check(
        statics in (0, 1),
        "bottom",
        f"given {len(others) + 2} times",
        f"given {exposed + 2} or {exposed + 3} times",
    )
    if statics and others[0].shape[:1] != shape[:1]:
        raise layer.misfit(x, 2, others[0], "a static input has one row for each stream")
    for index, given in enumerate(others[statics:], 2 + statics):
        if given.shape != (1, *shape):
            raise layer.misfit(x, index, given, f"a hidden state must have shape {(1, *shape)}")
    first = [reshape(detach(given), shape) for given in others[statics:]]
    return others[0] if statics else None, first or [Tensor(shape) for _ in range(states)]


def _drives(layer: Layer, x: Tensor, static: Tensor | None, gates: int) -> Tensor:
    """What the inputs add to the gates, for all steps at once: (T * N, gates)."""
    settings, (steps, streams) = layer.definition.recurrent_param, x.shape[:2]
    inputs = x.size // (steps * streams)
    drives = affine(
        x, weights(layer, settings, (gates, inputs), inputs), biases(layer, settings, gates, inputs)
    )
    if not static:
        return drives
    inputs = static.size // streams
    steady = affine(static, weights(layer, settings, (gates, inputs), inputs))
    return pointwise(operator.add, drives, Concat(0)(*[steady] * steps))


def _lstm_step(gates: Tensor, cells: Tensor, going_on: Tensor) -> list[Tensor]:
    admit, retain, emit, candidate = Slice(1, cells.shape[1:] * 4).apply(gates)
    kept = pointwise(lambda cells, gate, cont: cont * sigmoid(gate) * cells, cells, retain, going_on)
    cells = pointwise(lambda kept, gate, new: kept + sigmoid(gate) * tanh(new), kept, admit, candidate)
    return [pointwise(lambda gate, cells: sigmoid(gate) * tanh(cells), emit, cells), cells]
