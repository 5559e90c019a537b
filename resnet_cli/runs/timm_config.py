"""timm's config.json: what architecture a file of weights is for, and how its images are prepared."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from resnet_cli.errors import ResnetError, require
from resnet_cli.runs.hub import HUB, WEIGHTS_FILE, HubFile

CONFIG_FILE = "config.json"  # also the key under which an exported file holds its own
IMAGENET_STATISTICS = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]  # RGB mean and std, for 0 to 255
_TRAINING_ONLY = {"num_classes", "drop_rate", "drop_path_rate"}  # model_args that leave the net as it is


@dataclass(frozen=True)
class TimmConfig:
    architecture: str
    classes: int = 1000
    shape: tuple[int, ...] = (3, 224, 224)
    mean: Sequence[float] = tuple(IMAGENET_STATISTICS[0])  # for pixels from 0 to 255, like `std`
    std: Sequence[float] = tuple(IMAGENET_STATISTICS[1])
    interpolation: str = "bicubic"
    crop_pct: float = 0.875  # the crop's side over the resized image's
    crop_mode: str = "center"  # "squash" resizes both sides, and not only the shorter one
    class_names: Sequence[str] = ()
    changes: dict[str, Any] = field(default_factory=dict)  # settings that alter the architecture

    def to_json(self) -> str:
        images = dict(
            input_size=self.shape,
            mean=[round(value / 255, 7) for value in self.mean],
            std=[round(value / 255, 7) for value in self.std],
            interpolation=self.interpolation,
            crop_pct=self.crop_pct,
            crop_mode=self.crop_mode,
        )
        model = dict(architecture=self.architecture, num_classes=self.classes, label_names=self.class_names)
        return json.dumps(model | {"pretrained_cfg": images})


def read_config(source: str) -> TimmConfig:
    """For weights on the Hub or in a file: the config that they hold, or else the one beside them."""
    if source.startswith(HUB):
        place = HubFile.of_weights(source)
        if PurePosixPath(place.filename).name == WEIGHTS_FILE:
            beside = place._replace(filename=str(PurePosixPath(place.filename).with_name(CONFIG_FILE)))
            return _parse(beside.fetch().read_bytes(), source)
        path = place.fetch()
    else:
        path = Path(source)
    if own := _metadata(path).get(CONFIG_FILE):
        return _parse(own, source)
    if path.name == WEIGHTS_FILE and path.with_name(CONFIG_FILE).is_file():
        return _parse(path.with_name(CONFIG_FILE).read_bytes(), source)
    raise ResnetError(
        f"{source} does not record its net. Name it {WEIGHTS_FILE} and put timm's {CONFIG_FILE} beside it, "
        "or give `predict` the net's file with -model."
    )


def find_config(source: str) -> TimmConfig | None:
    """For when the net is known, so that the weights may come from anywhere."""
    with suppress(ResnetError):
        return read_config(source)
    return None


def _metadata(path: Path) -> dict[str, str]:
    safetensors = require("safetensors", extra="pretrained")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as problem:
        raise ResnetError(f"Cannot read {path} as a safetensors file ({problem}).") from None


def _parse(content: str | bytes, source: str) -> TimmConfig:
    try:
        config = _from_fields(json.loads(content))
    except KeyError as problem:
        raise ResnetError(f"{source} is not a timm model: its {CONFIG_FILE} has no {problem}.") from None
    except (ValueError, TypeError, AttributeError) as problem:
        raise ResnetError(f"The {CONFIG_FILE} of {source} cannot be read ({problem}).") from None
    sizes_fit = len(config.shape) == 3 and len(config.mean) == len(config.std) == config.shape[0]
    is_positive = all(0 < value < math.inf for value in (*config.shape, *config.std, config.crop_pct))
    if not (sizes_fit and is_positive and all(map(math.isfinite, config.mean))):
        raise ResnetError(f"The {CONFIG_FILE} of {source} has a wrong input_size, mean, std or crop_pct.")
    return config


def _from_fields(fields: dict[str, Any]) -> TimmConfig:
    architecture = str(fields["architecture"])
    images = fields.get("pretrained_cfg", fields)  # older files have one level
    changes = {
        key: value for key, value in (fields.get("model_args") or {}).items() if key not in _TRAINING_ONLY
    }
    if fields.get("global_pool", "avg") != "avg":
        changes["global_pool"] = fields["global_pool"]
    names = fields.get("label_names") or fields.get("labels") or ()
    if isinstance(names, dict):  # by label
        names = [names[label] for label in sorted(names, key=int)]
    return TimmConfig(
        architecture,
        classes=int(fields.get("num_classes", images.get("num_classes", TimmConfig.classes))),
        shape=tuple(map(int, images["input_size"])),
        mean=[round(255 * float(value), 4) for value in images["mean"]],
        std=[round(255 * float(value), 4) for value in images["std"]],
        interpolation=str(images.get("interpolation", TimmConfig.interpolation)),
        crop_pct=float(images.get("crop_pct") or TimmConfig.crop_pct),
        crop_mode=str(images.get("crop_mode") or TimmConfig.crop_mode),
        class_names=[str(name) for name in names],
        changes=changes,
    )
