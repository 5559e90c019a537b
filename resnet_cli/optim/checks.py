"""Refuse a solver that cannot work, and warn about one that is legal but almost surely not what was meant."""

import logging
import math
from collections.abc import Callable, Collection

from resnet_cli.config import error_at, locate, suggest
from resnet_cli.config import schema as pb
from resnet_cli.optim.rates import POLICIES, learning_rate
from resnet_cli.optim.rules import RULES

logger = logging.getLogger(__name__)

MAX_AVERAGE_LOSS = 1_000_000

_RANGES: list[tuple[str, Callable[[float], bool], str]] = [
    (
        "base_lr weight_decay final_lr power early_stop_delta max_iter display snapshot test_interval "
        "stepsize warmup_iter keep_last early_stop_patience device_id",
        lambda value: 0 <= value < math.inf,
        "0 or more",
    ),
    ("momentum momentum2 rms_decay ema_decay", lambda value: 0 <= value < 1, "at least 0 and below 1"),
    ("warmup_start", lambda value: 0 <= value <= 1, "from 0 to 1"),
    ("iter_size delta", lambda value: 0 < value < math.inf, "above 0"),
    ("muon_steps", lambda value: 1 <= value <= 20, "from 1 to 20"),
    ("average_loss", lambda value: 1 <= value <= MAX_AVERAGE_LOSS, f"from 1 to {MAX_AVERAGE_LOSS:,}"),
    ("gamma clip_gradients", math.isfinite, "a finite number"),
]


def check_solver(config: pb.SolverParameter) -> None:
    for fields, allowed, wording in _RANGES:
        for field in fields.split():
            if not allowed(value := getattr(config, field)):
                raise error_at(config, f"{field} is {value:g}; it must be {wording}.", field)
    _require(config, "base_lr", "the solver")
    _require(config, "max_iter", "the solver")
    if min(config.test_iter, default=1) < 1:
        raise error_at(config, f"test_iter is {min(config.test_iter)}; it must be at least 1.", "test_iter")
    _check_rule(config)
    _check_policy(config)
    _check_image_sizes(config)
    if config.snapshot_format == config.HDF5:
        message = "HDF5 snapshots are not supported; writing BINARYPROTO ones instead."
        _warn(config, "snapshot_format", message)
    for field in ("snapshot_diff", "debug_info"):
        if getattr(config, field):
            _warn(config, field, f"{field} is not supported; training is the same without it.")


def _check_rule(config: pb.SolverParameter) -> None:
    _check_choice(config, "type", RULES)
    _check_choice(config, "regularization_type", ("L1", "L2"))
    if config.type in ("AdaGrad", "RMSProp") and config.momentum:
        raise error_at(
            config, f"momentum is {config.momentum:g}, but {config.type} has none. Remove it.", "momentum"
        )
    if config.type in ("Adam", "AdamW", "AdaDelta", "Muon") and not config.HasField("momentum"):
        usual = 0.95 if config.type == "AdaDelta" else 0.9
        _warn(config, "type", f"{config.type} has no momentum, which defaults to 0. Add momentum: {usual}.")
    for field in ("muon_steps", "muon_rescale"):
        if config.HasField(field) and config.type != "Muon":
            _warn(config, field, f'{config.type} takes no notice of {field}; type "Muon" does.')


def _check_image_sizes(config: pb.SolverParameter) -> None:
    sizes, ends = list(config.image_size), list(config.image_size_until)
    if len(sizes) != len(ends):
        raise error_at(
            config,
            f"there are {len(sizes)} image_size and {len(ends)} image_size_until values. "
            "Give each size the iteration at which it ends.",
            "image_size" if sizes else "image_size_until",
        )
    if min(sizes, default=1) < 1:
        raise error_at(config, f"image_size is {min(sizes)}; it must be at least 1.", "image_size")
    if [0, *ends] != sorted([0, *ends]):
        message = f"the image_size_until values {ends} must be 0 or more, and in rising order."
        raise error_at(config, message, "image_size_until")
    if ends and ends[-1] >= config.max_iter:
        message = (
            f"the run ends (max_iter {config.max_iter}) before the images reach their full size at iteration "
            f"{ends[-1]}, so tests will see a size that the net never learnt. Lower image_size_until."
        )
        _warn(config, "image_size_until", message)


def _check_policy(config: pb.SolverParameter) -> None:
    _check_choice(config, "lr_policy", POLICIES)
    policy = f'lr_policy "{config.lr_policy}"'
    for field in POLICIES[config.lr_policy].needs:
        _require(config, field, policy)
    if config.lr_policy == "step" and config.stepsize == 0:
        raise error_at(config, f"stepsize is 0; {policy} needs at least 1.", "stepsize")
    if config.lr_policy != "sigmoid" and config.gamma < 0:
        raise error_at(config, f"gamma is {config.gamma:g}; for {policy} it must be 0 or more.", "gamma")
    if (boundaries := list(config.stepvalue)) != sorted(boundaries):
        raise error_at(
            config, f"the stepvalues {boundaries} are not in rising order. Sort them.", "stepvalue"
        )
    if boundaries and config.lr_policy != "multistep":
        _warn(config, "stepvalue", f'{policy} takes no notice of stepvalue; "multistep" does.')
    try:
        learning_rate(config, config.max_iter)
    except OverflowError:
        raise error_at(
            config, f"gamma is {config.gamma:g}, so the rate overflows. Use less than 1.", "gamma"
        ) from None


def _require(config: pb.SolverParameter, field: str, user: str) -> None:
    if field not in [descriptor.name for descriptor, _ in config.ListFields()]:
        place = "lr_policy" if user.startswith("lr_policy") else field
        raise error_at(config, f"{user} needs {field}, which is not set.", place)


def _check_choice(config: pb.SolverParameter, field: str, choices: Collection[str]) -> None:
    if (value := getattr(config, field)) not in choices:
        found = f"is '{value}'" if value else "is not set"
        message = f"{field} {found}; it must be one of {', '.join(choices)}.{suggest(value, choices)}"
        raise error_at(config, message, field)


def _warn(config: pb.SolverParameter, field: str, message: str) -> None:
    logger.warning("%s: %s", locate(config, field), message)
