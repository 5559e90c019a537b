"""The shapes of a net's inputs, found even when its data is not there."""

import logging
from contextlib import closing

from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, open_feed
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types.inputs import INPUT_TYPES, declared_shapes
from resnet_cli.layer_types.scores import task_of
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
            found = _for_images(layer, image, definition) if image else _from_data(layer, definition)
            shapes.update(zip(layer.top, found, strict=False))
        elif layer.type in INPUT_TYPES:
            shapes.update({top: _with_image(own, image) for top, own in declared_shapes(layer).items()})
    return shapes


def _with_image(own: Shape, image: Shape | None) -> Shape:
    """`image` replaces a shape of four axes. Its batch size, if it has one, holds for any shape."""
    if not image:
        return own
    batch = image[:1] if len(image) == 4 else own[:1]
    return batch + (image[-3:] if len(own) == 4 else own[1:])


def _for_images(layer: pb.LayerParameter, image: Shape, net: pb.NetParameter) -> list[Shape]:
    groups = layer.data_param, layer.image_data_param, layer.hdf5_data_param
    batch = image[0] if len(image) == 4 else max(1, *(g.batch_size for g in groups))
    labels = (batch, _last_width(net)) if task_of(net) else (batch,)
    return [(batch, *image[-3:]), labels, (batch, 2)]  # images, labels, and mixup's partners


def _last_width(net: pb.NetParameter) -> int:
    """The outputs of the last InnerProduct or Convolution: one for each tag or measurement."""
    widths = (x.inner_product_param.num_output or x.convolution_param.num_output for x in reversed(net.layer))
    return next(filter(None, widths), 1)


def _from_data(layer: pb.LayerParameter, net: pb.NetParameter) -> list[Shape]:
    try:
        with closing(open_feed(layer, net.state.phase, seed=0)) as feed:
            return list(feed.shapes)
    except ResnetError as problem:
        if image := _declared_image(layer):
            shown = ",".join(map(str, image))
            logger.warning(
                "%s\nIts images are taken to be %s; -input-shape sets another shape.", problem, shown
            )
            return _for_images(layer, image, net)
        raise ResnetError(f"{problem}\nTo go without the data, give -input-shape C,H,W.") from None


def _declared_image(layer: pb.LayerParameter) -> Shape | None:
    transform, listed = layer.transform_param, layer.image_data_param
    channels, *size = _STANDARD_IMAGES.get(layer.data_param.backend, (3, listed.new_height, listed.new_width))
    if transform.force_gray or not listed.is_color or len(transform.mean_value) == 1:
        channels = 1
    if transform.stretch_height:
        size = [transform.stretch_height, transform.stretch_width]
    height, width = (transform.crop_size or side for side in size)
    return (channels, height, width) if height and width else None
