"""Trading a little time for memory: the backward pass computes some maps again, so that they need no keeping.

This suits a step without matrix products whose inputs are kept anyway, such as a residual block's sum or a
pooling after BatchNorm. It gives the same bits.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from resnet_cli.backends.base import Call, Step
from resnet_cli.ops.graph import Array, Tensor

ROOMY_FLOATS = 64 << 20  # a net that keeps no more than this is left as it is
FLOPS_PER_MOVE = 2500  # a net needs so many for each float that is moved again, or it would slow by over 3%
MOVES_PER_GAIN = 4  # the most floats that a repeat may move for each that it frees
LONGEST_CHAIN = 4  # of repeats that feed each other, and so bring their results back together


def with_recomputation(steps: Sequence[Step], kept: Set[Tensor]) -> list[Step]:
    turn = max((index + 1 for index, step in enumerate(steps) if not step.nodes[0].backward), default=0)
    forward, backward = steps[:turn], steps[turn:]
    makers = {y: step for step in _worth_repeating(forward, backward, kept) for y in step.writes}
    twins: dict[Tensor, Tensor] = {}

    def after_repeats(step: Step) -> Iterator[Step]:
        for x in step.reads:
            if x in makers and x not in twins:
                twins.update({y: Tensor(y.shape) for y in makers[x].writes})
                yield from after_repeats(replace(makers[x], method=f"{makers[x].method} again"))
        yield _renamed(step, twins)

    return [*forward, *(each for step in backward for each in after_repeats(step))] if makers else list(steps)


def _worth_repeating(forward: Sequence[Step], backward: Sequence[Step], kept: Set[Tensor]) -> list[Step]:
    saved = {x for step in backward for x in step.reads} & {y for step in forward for y in step.writes}
    repeats = list(_repeatable(forward, saved, kept))
    is_large = sum(x.size for x in saved) > ROOMY_FLOATS
    has_time = sum(map(_moves, repeats)) * FLOPS_PER_MOVE <= sum(step.flops for step in (*forward, *backward))
    return repeats if is_large and has_time else []


def _repeatable(forward: Sequence[Step], saved: Set[Tensor], kept: Set[Tensor]) -> Iterator[Step]:
    chains: dict[Tensor, int] = {}
    for step in forward:
        chain = 1 + max((chains.get(x, 0) for x in step.reads), default=0)
        gain = sum(y.size for y in step.writes if y in saved and len(y.shape) > 2)
        is_cheap = not step.flops and step.is_compiled and _moves(step) <= MOVES_PER_GAIN * gain
        has_inputs = all(x in saved for x in step.reads if len(x.shape) > 1)
        if is_cheap and has_inputs and chain <= LONGEST_CHAIN and kept.isdisjoint(step.writes):
            chains.update(dict.fromkeys(step.writes, chain))
            yield step


def _moves(step: Step) -> int:
    return sum(x.size for x in (*step.reads, *step.writes))


def _renamed(step: Step, twins: Mapping[Tensor, Tensor]) -> Step:
    names = {x: twins.get(x, x) for x in (*step.reads, *step.writes)}

    def bind(arrays: Mapping[Tensor, Array]) -> Call:
        return step.bind({x: arrays[name] for x, name in names.items()})

    reads, writes = [names[x] for x in step.reads], [names[y] for y in step.writes]
    return replace(step, reads=reads, writes=writes, bind=bind)
