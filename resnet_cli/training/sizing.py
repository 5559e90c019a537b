"""Summaries and timings of nets whose data may be elsewhere: all they need of it is its shape."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any

from resnet_cli import backends
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, open_feed
from resnet_cli.engine.limits import footprint
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.summary import summarize
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Shape

logger = logging.getLogger(__name__)

_STANDARD_IMAGES = {pb.DataParameter.CIFAR: (3, 32, 32), pb.DataParameter.IDX: (1, 28, 28)}


def has_inputs(definition: pb.NetParameter) -> bool:
    """False for a net that was filtered for a phase which its file does not cover."""
    return any(not layer.bottom for layer in definition.layer)


def input_shapes(definition: pb.NetParameter, image: Shape | None = None) -> dict[str, Shape]:
    """From `image`, which is (C, H, W) or (N, C, H, W); else from the data; else from the layers' fields."""
    shapes: dict[str, Shape] = {}
    for layer in definition.layer:
        if layer.type in FEED_TYPES:
            found = _for_images(layer, image) if image else _from_data(layer, definition.state.phase)
            shapes.update(zip(layer.top, found, strict=False))
        elif image and layer.type in ("Input", "MemoryData"):
            shapes.update(_with_image(layer, image))
    return shapes


def _with_image(layer: pb.LayerParameter, image: Shape) -> dict[str, Shape]:
    """The layer's own shapes, with `image` for each one of four axes. A new batch size holds for all."""
    own = Model(pb.NetParameter(layer=[layer]), pb.TEST).inputs
    return {
        name: (*(image[:-3] or x.shape[:1]), *(image[-3:] if len(x.shape) == 4 else x.shape[1:]))
        for name, x in own.items()
    }


def _for_images(layer: pb.LayerParameter, image: Shape) -> list[Shape]:
    groups = layer.data_param, layer.image_data_param, layer.hdf5_data_param
    batch = image[0] if len(image) == 4 else max(1, *(g.batch_size for g in groups))
    return [(batch, *image[-3:]), (batch,), (batch, 2)]  # images, labels, and mixup's partners


def _from_data(layer: pb.LayerParameter, phase: pb.Phase) -> list[Shape]:
    try:
        with closing(open_feed(layer, phase, seed=0)) as feed:
            return list(feed.shapes)
    except ResnetError as problem:
        if image := _declared_image(layer):
            shown = ",".join(map(str, image))
            logger.warning(
                "%s\nIts images are taken to be %s; -input-shape sets another shape.", problem, shown
            )
            return _for_images(layer, image)
        raise ResnetError(f"{problem}\nTo go without the data, give -input-shape C,H,W.") from None


def _declared_image(layer: pb.LayerParameter) -> Shape | None:
    transform, listed = layer.transform_param, layer.image_data_param
    channels, *size = _STANDARD_IMAGES.get(layer.data_param.backend, (3, listed.new_height, listed.new_width))
    if transform.force_gray or not listed.is_color or len(transform.mean_value) == 1:
        channels = 1
    height, width = (transform.crop_size or side for side in size)
    return (channels, height, width) if height and width else None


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
