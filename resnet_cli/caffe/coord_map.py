"""`caffe.coord_map`: lining up two tops of a NetSpec, as fully convolutional nets must."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.config.netspec import LayerSpec, Top
from resnet_cli.errors import ResnetError

# A step and a start, each for (rows, columns): pixel i of a top lies at step * i + start in an earlier one.
Grid: TypeAlias = tuple[NDArray[Any], NDArray[Any]]
_UNPLACED_TYPES = ("InnerProduct", "Flatten", "Reshape", "Permute", "SPP", "Reduction", "Tile")


def coord_map_from_to(top_from: Top, top_to: Top) -> tuple[int, NDArray[Any], NDArray[Any]]:
    """(channel axis, a, b), where pixel i of `top_from` lies at a * i + b in `top_to`."""
    ours, theirs = _grids(top_from), _grids(top_to)
    if (common := next((top for top in theirs if top in ours), None)) is None:
        raise ResnetError("The two tops do not come from one image through convolutions and poolings.")
    (step, start), (their_step, their_start) = ours[common], theirs[common]
    both = np.stack([step, start - their_start]) / their_step
    scale, shift = both[:, :1] if (both[:, 0] == both[:, 1]).all() else both
    return 1, scale, shift


def crop(top_from: Top, top_to: Top) -> Top:
    """A Crop layer that cuts out of `top_from` the pixels that lie over those of `top_to`."""
    _, scale, shift = coord_map_from_to(top_from, top_to)
    if not np.allclose(scale, 1) or (shift > 0).any() or not np.allclose(shift, shift.round()):
        raise ResnetError(
            f"No crop lines these tops up: pixel i of the first lies at {scale} * i + {shift} in the second. "
            "They need the same scale, and the first must start a whole number of pixels earlier."
        )
    offsets = [round(-value) for value in shift.tolist()]
    return LayerSpec("Crop", top_from, top_to, crop_param=dict(axis=2, offset=offsets)).tops[0]


def _grids(top: Top) -> dict[Top, Grid]:
    """Where the pixels of `top` lie in each top that it is computed from, nearest first."""
    grids, pending = {top: (np.ones(2), np.zeros(2))}, [top]
    for later in pending:
        if later.fn.type_name not in _UNPLACED_TYPES:
            (step, start), (inner_step, inner_start) = _layer_grid(later.fn), grids[later]
            for bottom in later.fn.inputs[: 1 if later.fn.type_name == "Crop" else None]:
                if bottom not in grids:
                    grids[bottom] = step * inner_step, step * inner_start + start
                    pending.append(bottom)
    return grids


def _layer_grid(spec: LayerSpec) -> Grid:
    """Where the pixels of a layer's top lie in its bottom."""
    layer = pb.LayerParameter()
    spec.configure(layer)
    if spec.type_name == "Crop":
        return np.ones(2), np.resize(list(layer.crop_param.offset)[-2:] or 0, 2)
    if spec.type_name not in ("Convolution", "Deconvolution", "Pooling"):
        return np.ones(2), np.zeros(2)
    settings = layer.pooling_param if spec.type_name == "Pooling" else layer.convolution_param
    given = {field.name: value for field, value in settings.ListFields()}

    def pair(name: str, default: int) -> NDArray[Any]:
        both, stem = np.resize(given.get(name, default), 2), name.removesuffix("_size")
        return np.array([given.get(f"{stem}_h", both[0]), given.get(f"{stem}_w", both[1])], float)

    stride = pair("stride", 1)
    centre = (pair("kernel_size", 1) - 1) * pair("dilation", 1) / 2 - pair("pad", 0)
    return (1 / stride, -centre / stride) if spec.type_name == "Deconvolution" else (stride, centre)
