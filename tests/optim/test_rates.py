import math

import pytest

from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.optim.checks import check_solver
from resnet_cli.optim.rates import learning_rate


def config(**fields):
    return pb.SolverParameter(**dict(base_lr=1, max_iter=100, lr_policy="fixed") | fields)


@pytest.mark.parametrize(
    ("policy", "fields", "expected"),
    [
        ("fixed", {}, {0: 1, 99: 1}),
        ("step", dict(gamma=0.5, stepsize=10), {9: 1, 10: 0.5, 35: 0.125}),
        ("multistep", dict(gamma=0.5, stepvalue=[3, 8, 8]), {2: 1, 3: 0.5, 8: 0.25, 9: 0.125}),
        ("exp", dict(gamma=0.5), {0: 1, 3: 0.125}),
        ("inv", dict(gamma=0.5, power=2), {0: 1, 6: 1 / 16}),
        ("poly", dict(power=0.5), {0: 1, 75: 0.5, 100: 0}),
        ("sigmoid", dict(gamma=-50, stepsize=50), {0: 1, 50: 0.5, 99: 0}),
        ("cosine", dict(final_lr=0.5), {0: 1, 25: 0.75 + math.sqrt(2) / 8, 50: 0.75, 100: 0.5}),
        ("linear", dict(warmup_iter=20), {0: 0.05, 9: 0.5, 20: 1, 60: 0.5, 100: 0}),
        ("step", dict(gamma=0.5, stepsize=50, warmup_iter=10, warmup_start=0.5), {0: 0.5, 5: 0.75, 50: 0.5}),
    ],
)
def test_a_policy_follows_its_definition(policy, fields, expected):
    solver = config(lr_policy=policy, **fields)
    check_solver(solver)
    assert {step: learning_rate(solver, step) for step in expected} == pytest.approx(expected)


def test_one_cycle_is_pytorchs(from_torch):
    def rates():
        import torch

        optimizer, found = torch.optim.SGD([torch.zeros(1)], lr=1), []
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=100, cycle_momentum=False)
        for _ in range(99):
            found += schedule.get_last_lr()
            optimizer.step()
            schedule.step()
        return found

    # PyTorch reaches each end of a phase one step before the phase is over.
    solver = config(lr_policy="one_cycle", max_iter=99, warmup_iter=29, warmup_start=1 / 25, final_lr=4e-6)
    assert [learning_rate(solver, step) for step in range(99)] == pytest.approx(from_torch(rates), rel=1e-5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (dict(lr_policy="multstep"), "Did you mean 'multistep'"),
        (dict(lr_policy=""), "lr_policy is not set"),
        (dict(lr_policy="step", stepsize=5), "needs gamma"),
        (dict(lr_policy="step", gamma=0.1), "needs stepsize"),
        (dict(lr_policy="step", gamma=0.1, stepsize=0), "stepsize is 0"),
        (dict(lr_policy="multistep", gamma=0.1, stepvalue=[9, 3]), "rising order"),
        (dict(lr_policy="exp", gamma=1e30), "overflows"),
        (dict(type="adam"), "Did you mean 'Adam'"),
        (dict(type="RMSProp", momentum=0.9), "RMSProp has none"),
        (dict(momentum=9), "momentum is 9"),
        (dict(base_lr=math.nan), "base_lr is nan"),
        (dict(iter_size=0), "iter_size is 0"),
        (dict(regularization_type="L3"), "L1, L2"),
    ],
)
def test_a_solver_that_cannot_work_is_refused(fields, message):
    with pytest.raises(ResnetError, match=message):
        check_solver(config(**fields))


def test_adam_without_momentum_is_a_warning(caplog):
    check_solver(config(type="Adam", momentum=0.9))
    assert not caplog.text
    check_solver(config(type="Adam"))
    assert "Add momentum: 0.9" in caplog.text
