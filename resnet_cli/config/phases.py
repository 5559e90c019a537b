"""Choose a net's layers by phase, stage and level, and a solver's training and test nets."""

from collections.abc import Iterable

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.config.loading import load_net
from resnet_cli.config.origins import error_at, find_input

_TRAINING_SOURCES = ("net", "net_param", "train_net", "train_net_param")


def filter_net(
    net: pb.NetParameter, phase: pb.Phase, stages: Iterable[str] = (), level: int | None = None
) -> pb.NetParameter:
    """A copy of `net` with the layers of one state. `stages` add to the net's own; `level` replaces its."""
    return _filter(net, net.state, pb.NetState(phase=phase, stage=stages, level=level))


def solver_nets(
    solver: pb.SolverParameter, stages: Iterable[str] = (), level: int | None = None
) -> tuple[pb.NetParameter, list[pb.NetParameter]]:
    """The filtered training net and test nets. As in Caffe, `stages` and `level` affect only the first."""
    sources = [field for field in _TRAINING_SOURCES if solver.HasField(field)]
    if len(sources) != 1:
        found = " and ".join(sources) or "none"
        raise error_at(solver, f"set exactly one of {', '.join(_TRAINING_SOURCES)}; found {found}.", "net")
    field = sources[0]
    source = getattr(solver, field)
    net = load_net(find_input(source, solver, field)) if isinstance(source, str) else source
    tests = _test_definitions(solver, net if field in ("net", "net_param") else None)
    states = list(solver.test_state) or [pb.NetState()] * len(tests)
    if len(states) != len(tests):
        found = f"{len(states)} test_state for {len(tests)} test nets"
        raise error_at(
            solver, f"give one test_state for each test net, or none; found {found}.", "test_state"
        )
    flags = pb.NetState(stage=stages, level=level)
    return _filter(net, pb.NetState(phase=pb.TRAIN), net.state, solver.train_state, flags), [
        _filter(test, pb.NetState(phase=pb.TEST), test.state, state)
        for test, state in zip(tests, states, strict=True)
    ]


def _test_definitions(solver: pb.SolverParameter, general: pb.NetParameter | None) -> list[pb.NetParameter]:
    """Inline test nets, then test net files, then the `general` net once for each test_iter left over."""
    tests = list(solver.test_net_param)
    tests += [load_net(find_input(name, solver, f"test_net[{i}]")) for i, name in enumerate(solver.test_net)]
    spare = len(solver.test_iter) - len(tests)
    if spare < 0 or (spare > 0 and general is None):
        found = f"{len(solver.test_iter)} test_iter for {len(tests)} test nets"
        raise error_at(solver, f"give one test_iter for each test net; found {found}.", "test_iter")
    if general is not None:
        tests += [general] * spare
    if tests and solver.test_interval <= 0:
        raise error_at(solver, "a solver with a test net needs a test_interval above 0.", "test_interval")
    return tests


def _filter(net: pb.NetParameter, *states: pb.NetState) -> pb.NetParameter:
    """Keep the layers of the merged `states`: a later phase or level wins, and stages add up."""
    filtered = pb.NetParameter()
    filtered.CopyFrom(net)
    filtered.ClearField("layer")
    filtered.ClearField("state")
    for state in states:
        filtered.state.MergeFrom(state)
    filtered.layer.extend(layer for layer in net.layer if _is_included(layer, filtered.state))
    return filtered


def _is_included(layer: pb.LayerParameter, state: pb.NetState) -> bool:
    if layer.include and layer.exclude:
        raise error_at(layer, "it has both include and exclude rules. Use only one kind.", "exclude")
    if layer.include:
        return any(_matches(rule, state) for rule in layer.include)
    return not any(_matches(rule, state) for rule in layer.exclude)


def _matches(rule: pb.NetStateRule, state: pb.NetState) -> bool:
    stages = set(state.stage)
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or rule.min_level <= state.level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and stages.issuperset(rule.stage)
        and stages.isdisjoint(rule.not_stage)
    )
