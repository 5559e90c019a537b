"""What `resnet summary` and `resnet time` work on: nets whose data may be elsewhere."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from resnet_cli import backends
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.limits import footprint
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.summary import summarize
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.shapes import has_inputs, input_shapes
from resnet_cli.ops.graph import Shape

logger = logging.getLogger(__name__)


def describe_net(
    net: pb.NetParameter, image: Shape | None = None, stages: Sequence[str] = (), level: int | None = None
) -> dict[str, Any]:
    """What `resnet summary -json` prints. It describes the TEST phase, unless the net has only the other."""
    testing, training = (filter_net(net, phase, stages, level) for phase in (pb.TEST, pb.TRAIN))
    shown = testing if has_inputs(testing) or not has_inputs(training) else training
    models = [Model(shown, shown.state.phase, input_shapes(shown, image))]
    if shown is testing and has_inputs(training):
        try:
            models.append(Model(training, pb.TRAIN, input_shapes(training, image)))
        except ResnetError as problem:
            logger.warning("The memory to train is left out. %s", problem)
    backend, memory = backends.select(), {}
    for model in models:
        model.log_warnings()
        if model.phase == pb.TEST or model.losses:
            planned = footprint(model, backend, backward=model.phase == pb.TRAIN).total
            memory[pb.Phase.Name(model.phase).lower()] = {"bytes": planned, "batch_size": model.batch_size}
    layers = summarize(models[0])
    return {
        "name": net.name,
        "parameters": sum(layer.parameters for layer in layers),
        "flops": sum(layer.flops for layer in layers),
        "batch_size": models[0].batch_size,
        "memory": memory,
        "blobs": {name: list(x.shape) for name, x in models[0].blobs.items()},
        "layers": [asdict(layer) for layer in layers],
    }


def net_to_time(
    net: pb.NetParameter,
    backend: backends.Backend,
    phase: str | None = None,
    image: Shape | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
) -> Net:
    """The net of the named phase. Without a name that is TRAIN, unless it has no inputs or no loss."""
    definition = filter_net(net, pb.TEST if phase == "TEST" else pb.TRAIN, stages, level)
    if phase or has_inputs(definition):
        shapes = input_shapes(definition, image)
        if phase or Model(definition, pb.TRAIN, shapes).losses:
            return Net(definition, definition.state.phase, shapes, backend)
    return net_to_time(net, backend, "TEST", image, stages, level)
