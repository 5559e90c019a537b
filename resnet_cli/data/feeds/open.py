"""From a data layer's definition to its feed: checks of the fields, then the parts in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from resnet_cli.config import error_at, find_input, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Decoder, channels_of
from resnet_cli.data.feeds.base import Feed
from resnet_cli.data.feeds.checks import check_channels, check_transform
from resnet_cli.data.feeds.fields import cache_bytes, source_param, source_spec
from resnet_cli.data.feeds.hdf5 import Hdf5Feed
from resnet_cli.data.feeds.images import ImageFeed
from resnet_cli.data.order import SampleOrder
from resnet_cli.data.sources.open import Choose, open_source
from resnet_cli.data.sources.screening import screened
from resnet_cli.data.sources.source import Source, evenly_spaced
from resnet_cli.data.transforms.preprocessor import decoder_for
from resnet_cli.ops.graph import Namespace
from resnet_cli.system.cores import usable_cores

FEED_TYPES = ("Data", "ImageData", "HDF5Data")
_RECORDED_FIELDS = (
    "scale", "crop_size", "mean_value", "std_value", "resize", "channel_order", "pixel_range",
    "fill_transparent", "interpolation", "round_centre",
)  # fmt: skip
_BLANK_SAMPLES = 200


def open_feed(
    layer: pb.LayerParameter,
    phase: int,
    seed: int,
    class_names: Sequence[str] = (),
    xp: Namespace = np,
    threads: int | None = None,
    choose: Choose | None = None,
) -> Feed:
    """The feed of a layer whose type is in FEED_TYPES, for filling arrays of the namespace `xp`.

    Give a test feed the `class_names` of the training feed or of a snapshot, so that they share one map.
    It reads and decodes on at most `threads` threads, by default one for each core.
    """
    param = layer.hdf5_data_param if layer.type == "HDF5Data" else source_param(layer)
    if layer.bottom or not layer.top:
        raise error_at(layer, f"a {layer.type} layer takes no bottom and needs a top.")
    if not param.batch_size:
        raise error_at(layer, "batch_size is missing or 0; it must be at least 1.", "batch_size")
    if isinstance(param, pb.HDF5DataParameter):
        if layer.HasField("transform_param"):
            raise error_at(
                layer, "HDF5Data does not transform its data. Remove transform_param.", "transform_param"
            )
        listing = find_input(param.source, layer, "source")
        return Hdf5Feed(listing, layer.top, param.batch_size, seed, param.shuffle, cache_bytes(layer), xp)

    train, threads = phase == pb.TRAIN, threads or usable_cores()
    check_transform(layer, train)
    source = screened(
        open_source(source_spec(layer, phase, class_names), choose), param.skip_corrupt, threads
    )
    preprocessing, decoder = _preprocessing(layer, source)
    check_channels(layer, preprocessing.channels)
    if _is_blank(source, decoder):
        message = (
            f"the images of {source.path} all decode to one blank colour. Caffe drops transparency and the "
            "low byte of deep images; fill_transparent and pixel_range in transform_param keep them, "
            "and gen-net sets both."
        )
        raise error_at(layer, message, "source")
    order = SampleOrder(
        source.size, seed, param.shuffle, param.rand_skip, layer.transform_param.alternate_mirror
    )
    feed = ImageFeed(
        layer, train, source, order, param.batch_size, decoder, preprocessing, cache_bytes(layer), xp, threads
    )
    if train:
        feed.warn_if_sorted()
    return feed


def _preprocessing(layer: pb.LayerParameter, source: Source) -> tuple[pb.Preprocessing, Decoder]:
    """The layer's transform as a snapshot stores it, and the decoder of the layer's own samples."""
    param, listed = layer.transform_param, layer.image_data_param
    first = source.sample(0)
    stored = isinstance(first, np.ndarray)
    color = param.force_color or layer.data_param.force_encoded_color
    forced = layer.type == "ImageData" or ((color or param.force_gray) and not stored)
    with source.blaming(0):
        if layer.type == "ImageData":
            channels, height, width = 3 if listed.is_color else 1, listed.new_height, listed.new_width
        else:
            channels, height, width = (3 if color else 1) if forced else channels_of(first), 0, 0
    result = pb.Preprocessing(channels=channels, height=height, width=width)
    if param.stretch_height:
        result.height, result.width, result.antialias = param.stretch_height, param.stretch_width, True
    for field, value in param.ListFields():
        if field.name in _RECORDED_FIELDS:
            result.transform.MergeFrom(pb.TransformationParameter(**{field.name: value}))
    if not param.HasField("channel_order") and source.order is not None:
        result.transform.channel_order = source.order
    if param.HasField("mean_file"):
        result.mean.CopyFrom(read_binary(find_input(param.mean_file, layer, "mean_file"), pb.BlobProto))
    # Left to choose the channels, OpenCV also leaves the EXIF rotation alone.
    decoder = replace(decoder_for(result), upright=forced)

    # The set's images have one size already. A new photo has to be brought to it.
    if not result.height and (stored or not param.resize) and (size := _common_size(source, decoder)):
        result.height, result.width = size
        result.antialias = not source.from_imageset
    return result, decoder


def _is_blank(source: Source, decoder: Decoder) -> bool:
    """Whether image files from all over the set decode to one colour, give or take a level."""
    colours = []
    for index in evenly_spaced(source.size, _BLANK_SAMPLES).tolist():
        if isinstance(sample := source.sample(index), np.ndarray):
            return False
        with source.blaming(index):
            image = decoder(sample)
        colours += [image.min(axis=(0, 1)), image.max(axis=(0, 1))]
        if np.ptp(colours, axis=0).max() > 1:
            return False
    return source.size > 1


def _common_size(source: Source, decoder: Decoder) -> tuple[int, int] | None:
    """The size of the images, if a few from all over the set share one."""
    sizes = set()
    for index in evenly_spaced(source.size, 16).tolist():
        sample = source.sample(index)
        with source.blaming(index):
            sizes.add(replace(decoder, shorter_side=0)(sample).shape[:2])
        if len(sizes) > 1:
            return None
    return sizes.pop()
