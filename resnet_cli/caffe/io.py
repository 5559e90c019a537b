"""`caffe.io`: images as (H, W, C) floats from 0 to 1, and Caffe's messages as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from resnet_cli.config import array_to_blob, blob_shape
from resnet_cli.config import schema as caffe_pb2
from resnet_cli.errors import ResnetError, require

Array: TypeAlias = NDArray[Any]
_LUMINANCE = np.array([0.2125, 0.7154, 0.0721])  # scikit-image's weights, which pycaffe gets


def blobproto_to_array(blob: caffe_pb2.BlobProto, return_diff: bool = False) -> Array:
    return np.array(blob.diff if return_diff else blob.data, np.float64).reshape(blob_shape(blob))


def array_to_blobproto(arr: ArrayLike, diff: ArrayLike | None = None) -> caffe_pb2.BlobProto:
    blob = array_to_blob(arr)
    if diff is not None:
        blob.diff.extend(array_to_blob(diff).data)
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[ArrayLike]) -> bytes:
    return caffe_pb2.BlobProtoVector(blobs=map(array_to_blob, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(content: bytes) -> list[Array]:
    return list(map(blobproto_to_array, caffe_pb2.BlobProtoVector.FromString(content).blobs))


def array_to_datum(arr: Array, label: int | None = None) -> caffe_pb2.Datum:
    """A (C, H, W) array as an LMDB record: bytes if it is uint8, else floats."""
    if arr.ndim != 3:
        raise ValueError(f"A Datum holds an array of shape (C, H, W), not {arr.shape}.")
    values: dict[str, Any] = {"data": arr.tobytes()} if arr.dtype == np.uint8 else {"float_data": arr.flat}
    channels, height, width = arr.shape
    number = None if label is None else int(label)
    return caffe_pb2.Datum(channels=channels, height=height, width=width, label=number, **values)


def datum_to_array(datum: caffe_pb2.Datum) -> Array:
    if datum.encoded:
        raise ValueError("The Datum holds an image file. Decode it: load_image(io.BytesIO(datum.data)).")
    values = (
        np.frombuffer(bytearray(datum.data), np.uint8) if datum.data else np.array(datum.float_data, float)
    )
    return values.reshape(datum.channels, datum.height, datum.width)


def load_image(filename: Any, color: bool = True) -> Array:
    """RGB, or with one channel if not `color`. As in pycaffe, a photo's EXIF rotation is not applied."""
    with Image.open(filename) as opened:
        image = opened.copy()
    if image.mode.startswith("I;16"):
        pixels = np.asarray(image)[..., None] / 65535
    elif image.mode in ("1", "L", "LA"):
        pixels = np.asarray(image.convert("L"))[..., None] / 255
    else:
        pixels = np.asarray(image.convert("RGB")) / 255
    if color and pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    elif not color and pixels.shape[2] == 3:
        pixels = pixels @ _LUMINANCE[:, None]
    return np.asarray(pixels, np.float32)


def resize_image(im: Array, new_dims: Sequence[int], interp_order: int = 1) -> Array:
    """Grey and colour images are smoothed and sampled as scikit-image does it; others corner to corner."""
    ndimage, image = require("scipy.ndimage", extra="caffe"), np.asarray(im, np.float64)
    zoom = np.array([new_dims[0] / image.shape[0], new_dims[1] / image.shape[1]])
    is_picture = image.shape[2] in (1, 3)

    def resized(channel: Array) -> Array:
        if is_picture:
            channel = ndimage.gaussian_filter(channel, np.maximum(1 / zoom - 1, 0) / 2, mode="mirror")
        return np.asarray(
            ndimage.zoom(channel, zoom, order=interp_order, mode="mirror", grid_mode=is_picture)
        )

    result = np.stack([resized(channel) for channel in np.moveaxis(image, 2, 0)], axis=2)
    return (result.clip(image.min(), image.max()) if is_picture else result).astype(np.float32)


def oversample(images: Sequence[Array] | Array, crop_dims: Sequence[int]) -> Array:
    """Ten crops of each image: its four corners and its centre, and then those mirrored."""
    stack, (height, width) = np.asarray(images, np.float32), crop_dims
    down, across = stack.shape[1] - height, stack.shape[2] - width
    if min(down, across) < 0:
        raise ValueError(f"Images of {stack.shape[1:3]} are too small for crops of {(height, width)}.")
    corners = [(0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)]
    crops = np.stack([stack[:, top : top + height, left : left + width] for top, left in corners], axis=1)
    return np.concatenate([crops, crops[:, :, :, ::-1]], axis=1).reshape(-1, *crops.shape[2:])


class Transformer:
    """Turns images into a net's inputs and back. `inputs` has the (N, C, H, W) of each, by name.

    An image is resized, transposed and has its channels swapped. Then it becomes
    (image * raw_scale - mean) * input_scale.
    """

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, Array] = {}
        self.input_scale: dict[str, float] = {}

    def preprocess(self, in_: str, data: Array) -> Array:
        size, x = self._shape(in_)[2:], np.array(data, np.float32)
        x = x if x.shape[:2] == size else resize_image(x, size)
        x = x.transpose(self.transpose.get(in_, range(x.ndim)))
        x = x.take(self.channel_swap[in_], axis=0) if in_ in self.channel_swap else x
        x *= self.raw_scale.get(in_, 1)
        x -= self.mean.get(in_, 0)
        x *= self.input_scale.get(in_, 1)
        return x

    def deprocess(self, in_: str, data: Array) -> Array:
        """The reverse, but for the resizing. `data` may be a batch of one."""
        self._shape(in_)
        x = data.reshape(data.shape[-3:]) / self.input_scale.get(in_, 1)
        x += self.mean.get(in_, 0)
        x /= self.raw_scale.get(in_, 1)
        x = x.take(np.argsort(self.channel_swap[in_]), axis=0) if in_ in self.channel_swap else x
        return x.transpose(np.argsort(self.transpose[in_])) if in_ in self.transpose else x.squeeze()

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """(2, 0, 1) moves an image's channels to the front."""
        self.transpose[in_] = _permutation(order, len(self._shape(in_)) - 1, "axes")

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """(2, 1, 0) turns RGB into BGR."""
        self.channel_swap[in_] = _permutation(order, self._shape(in_)[1], "channels")

    def set_raw_scale(self, in_: str, scale: float) -> None:
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        self._shape(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """A value for each channel, or a whole image of shape (C, H, W)."""
        sample, values = self._shape(in_)[1:], np.asarray(mean)
        if values.shape == sample[:1]:
            values = values.reshape(-1, 1, 1)
        elif sample not in (values.shape, (1, *values.shape)):
            raise ValueError(
                f"The mean has shape {values.shape}, and '{in_}' needs {sample[:1]} or {sample}. "
                "For a value a channel, give mean.mean(axis=(1, 2))."
            )
        self.mean[in_] = values

    def _shape(self, name: str) -> tuple[int, ...]:
        if name not in self.inputs:
            raise ResnetError(f"The transformer has the inputs {list(self.inputs)}, and no '{name}'.")
        return tuple(self.inputs[name])


def _permutation(order: Sequence[int], count: int, things: str) -> Sequence[int]:
    if len(order) != count:
        raise ValueError(f"The input has {count} {things}, but the order {tuple(order)} has {len(order)}.")
    return order
