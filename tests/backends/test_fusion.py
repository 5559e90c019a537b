"""Which nodes share a pass. The expected groups are worked out by hand from docs/architecture.md."""

from resnet_cli.backends.fusion import MOST_GROUP_NODES, Fusible, Reduction, fuse
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.formula import exp
from resnet_cli.ops.graph import Tensor, ancestors
from resnet_cli.ops.layout import reshape
from resnet_cli.ops.pointwise import ChannelSum, pointwise
from tests.support.graphs import convolve, gated, normalize, relu

SHAPE = (2, 4, 6, 6)
FUNCTIONS = {"add", "subtract", "multiply", "divide", "sqrt", "maximum", "sigmoid"}


def groups_of(*kept, convolutions=Fusible(inputs=[0], outputs=1)):  # noqa: B008
    def fusible(node):
        return convolutions if isinstance(node.op, Convolution) else Fusible()

    return fuse(ancestors(kept), set(kept), FUNCTIONS, fusible)


def stored_maps(groups):
    return [y for group in groups for y in group.stores if len(y.shape) == 4]


def test_the_worked_example():
    x = Tensor(SHAPE)
    a = convolve(x, 4)
    b = convolve(relu(normalize(a)), 4)
    y = relu(pointwise(lambda b, x: b + x, normalize(b), x))
    first, first_totals, second, second_totals, last = groups = groups_of(y)
    assert [group.anchor for group in groups] == [a.node, None, b.node, None, None]
    assert stored_maps(groups) == [a, b, y]
    assert [total.squared for total in first.sums] == [False, True]
    assert (first.totals, second.totals) == ({(4,): first_totals}, {(4,): second_totals})
    assert a in second.reads  # its prologue normalises and rectifies
    assert {b, x} < set(last.reads)


def test_a_formula_of_two_maps_joins_the_convolution_that_makes_the_last():
    x = Tensor(SHAPE)
    y = pointwise(lambda a, x: a + x, convolve(x, 4), x)
    (group,) = groups_of(y)
    assert (list(group.stores), group.reads) == ([y], [x])


def test_a_formula_of_one_map_is_stored_only_if_it_is_kept():
    rectified = relu(Tensor(SHAPE))
    y, z = convolve(rectified, 4), convolve(rectified, 4)
    assert stored_maps(groups_of(y, z)) == [y, z]
    assert stored_maps(groups_of(y, z, rectified)) == [rectified, y, z]


def test_an_anchor_that_fuses_nothing_reads_and_writes_memory():
    rectified = relu(Tensor(SHAPE))
    y = relu(convolve(rectified, 4))
    before, anchored, after = groups_of(y, convolutions=Fusible())
    assert (list(before.stores), anchored.stores, list(after.stores)) == ([rectified], {}, [y])


def test_a_function_that_the_back_end_lacks_is_left_to_array_code():
    y = pointwise(exp, relu(Tensor(SHAPE)))
    assert [group.anchor for group in groups_of(y)] == [None, y.node]


def test_sums_that_differ_by_a_factor_per_channel_are_taken_once():
    x, gain = Tensor(SHAPE), Tensor(SHAPE[1:2])
    plain, scaled = ChannelSum()(x), ChannelSum()(pointwise(lambda x, gain: x * gain, x, gain))
    summing, totals = groups_of(plain, scaled)
    assert [type(result) for result in totals.results] == [Reduction]
    assert (summing.reads, list(totals.stores)) == ([x], [plain, scaled])


def test_a_gate_needs_no_pass_of_its_own():
    a = convolve(Tensor(SHAPE), 4)
    y = convolve(gated(relu(a)), 4)
    first, _, gate, last = groups = groups_of(y)
    assert [total.samples for total in first.sums] == [2]  # the squeeze
    assert [x for x in stored_maps(groups) if x.shape == SHAPE] == [a, y]
    assert set(last.reads) == {a, *gate.stores}


def test_a_reshape_that_moves_nothing_is_no_step():
    y = Convolution()(reshape(convolve(Tensor((2, 4, 1, 1)), 4), (2, 4)), Tensor((3, 4)))
    assert [type(group.anchor.op) for group in groups_of(y)] == [Convolution] * 2


def test_equal_groups_have_equal_formulas_and_so_share_a_kernel():
    (one,), (other,) = (groups_of(relu(convolve(Tensor(SHAPE), 4))) for _ in range(2))
    assert one.formulas == other.formulas and one.tensors != other.tensors


def test_a_long_chain_is_cut_into_small_kernels():
    chain = [Tensor(SHAPE)]
    for _ in range(MOST_GROUP_NODES + 1):
        chain.append(relu(chain[-1]))
    assert [len(group.nodes) for group in groups_of(*chain[1:])] == [MOST_GROUP_NODES, 1]
