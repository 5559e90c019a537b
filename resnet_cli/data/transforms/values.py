"""The transforms that change values: colour jitter, mean, scale, std and mixup.

They run in the net's own input array, on the device if it is there, so only bytes are uploaded.
A batch is seen as (N, h * w * C): broadcasting along an axis of 3 would be several times slower.
"""

from collections.abc import Sequence

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.order import Draws
from resnet_cli.data.transforms.geometry import Cut
from resnet_cli.ops.graph import Array, Namespace

_LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in grey


class Arithmetic:
    def __init__(
        self, param: pb.TransformationParameter, train: bool, shape: Sequence[int], xp: Namespace = np
    ) -> None:
        """`shape` is (C, h, w), and `param` has its channel_order set."""
        channels, height, width = shape

        def per_value(per_channel: Array) -> Array:
            pixel = np.broadcast_to(per_channel, channels).astype(np.float32)
            return xp.asarray(np.tile(pixel, height * width))

        self._xp = xp
        self._mean = per_value(np.array(param.mean_value)) if param.mean_value else None
        gain = param.scale / np.array(param.std_value or [1])
        self._gain = per_value(gain) if (gain != 1).any() else None
        self._jitter = param.color_jitter if train and param.HasField("color_jitter") else None
        colour_luma = _LUMA[::-1] if param.channel_order == pb.BGR else _LUMA
        luma = colour_luma if channels == 3 else [1 / channels] * channels
        self._luma = xp.asarray(np.array(luma, np.float32))

    def write(self, cut: Cut, draws: Draws, output: Array, mixup_weight: float = 0) -> None:
        """Fill `output`, which has shape (N, C, h, w) over channels-last memory."""
        channels_last = output.transpose(0, 2, 3, 1)
        if not channels_last.flags.c_contiguous:
            raise ValueError("the input array of a net must lie in channels-last memory")
        values = channels_last.reshape(len(output), -1)

        def upload(batch: Array) -> Array:
            return self._xp.asarray(batch.reshape(len(batch), -1))

        values[...] = upload(cut.pixels)
        if self._jitter:
            self._jitter_colours(values, self._jitter, draws)
        if (mean := self._mean if cut.mean is None else upload(cut.mean)) is not None:
            values -= mean
        if self._gain is not None:
            values *= self._gain
        if cut.keep is not None:
            values *= upload(cut.keep)
        if mixup_weight:  # each sample's partner is the one before it
            partners = self._xp.roll(values, 1, axis=0)
            partners *= mixup_weight
            values *= 1 - mixup_weight
            values += partners

    def _jitter_colours(self, values: Array, jitter: pb.ColorJitter, draws: Draws) -> None:
        """In turn, move each image away from black, from its mean grey and from its own grey version."""
        xp, count, channels = self._xp, len(values), len(self._luma)
        for name in ("brightness", "contrast", "saturation"):
            if not (strength := getattr(jitter, name)):
                continue
            low, high = max(0, 1 - strength), 1 + strength
            factors = xp.asarray((low + (high - low) * draws[name][:, None]).astype(np.float32))
            if name == "brightness":
                values *= factors
            else:
                grey = (values.reshape(-1, channels) @ self._luma).reshape(count, -1)
                grey = (
                    grey.mean(axis=1, keepdims=True) if name == "contrast" else grey.repeat(channels, axis=1)
                )
                values *= factors
                values += (1 - factors) * grey
            xp.clip(values, 0, 255, out=values)
