"""The arena, for random lifetimes."""

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from resnet_cli.backends.base import ALIGNMENT, Step
from resnet_cli.engine.memory import plan_memory
from resnet_cli.ops.graph import Tensor

STEPS = 12
moments = st.integers(0, STEPS - 1)


def steps_for(lives):
    def at(index, end):
        return [x for x, life in lives.items() if life[end] == index]

    return [Step([], "", at(index, 1), at(index, 0), None) for index in range(STEPS)]


@given(st.lists(st.tuples(st.integers(0, 900), moments, moments, st.sampled_from([False] * 4 + [True]))))
def test_tensors_that_are_alive_together_never_overlap(tensors):
    lives = {Tensor((size,)): sorted(ends) for size, *ends, _ in tensors}
    lasting = {x for x, (*_, lasts) in zip(lives, tensors, strict=True) if lasts}
    plan = plan_memory(steps_for(lives), lasting, set())
    assert all(plan.offsets[x] % ALIGNMENT == 0 and plan.offsets[x] + x.size <= plan.size for x in lives)
    for a, b in combinations(sorted(lives, key=plan.offsets.get), 2):
        if {a, b} & lasting or max(lives[a][0], lives[b][0]) <= min(lives[a][1], lives[b][1]):
            assert plan.offsets[a] + a.size <= plan.offsets[b]


def test_an_early_temporary_leaves_no_hole_at_the_fullest_step():
    lives = {Tensor((5000,)): (0, 1), Tensor((1000,)): (1, 9), Tensor((8000,)): (5, 6)}
    assert plan_memory(steps_for(lives), set(), set()).size <= 9000 + 2 * ALIGNMENT
