"""What `predict` writes on request: sorted copies, heat maps and features."""

import filecmp
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from resnet_cli.data.decoding import to_picture
from resnet_cli.data.transforms.preprocessor import decoder_for
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.features import Rows
from resnet_cli.evaluation.heat_maps import HeatMaps, overlay
from resnet_cli.files import own_name, replacing
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.prediction.command import NONE_OF_THESE, Batch

_PHOTO_SIDE = 320  # the shorter side of a heat map
_MARK = b"resnet predict -explain"  # a heat map's JPEG comment
_UNFIT = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')  # for a folder's name, on some system
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|", re.IGNORECASE)  # by Windows


class Keeper(ABC):
    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    def finish(self) -> None:
        """After the last batch."""
        return


class SortedCopies(Keeper):
    """A copy of each file in the folder of its likeliest class."""

    def __init__(self, folder: Path, classifier: Classifier) -> None:
        self._folder = _made(folder)
        self._names = _folder_names([*classifier.class_names, NONE_OF_THESE])  # whose label is -1

    def add(self, batch: Batch) -> None:
        for prediction in batch.predictions:
            self._copy(Path(prediction.image), _made(self._folder / self._names[prediction.labels[0]]))

    def _copy(self, file: Path, folder: Path) -> None:
        target = own_name(folder / file.name, lambda other: filecmp.cmp(file, other, shallow=False))
        if not target.exists() or not target.stat().st_size:
            with file.open("rb") as content, replacing(target) as copy:
                shutil.copyfileobj(content, copy)
            stamps = file.stat()
            os.utime(target, ns=(stamps.st_atime_ns, stamps.st_mtime_ns))


class Explanations(Keeper):
    """For each file, a JPEG that shows which parts spoke for its likeliest class."""

    def __init__(self, folder: Path, classifier: Classifier, batch_size: int) -> None:
        last = classifier.definition.layer[-1]
        self._maps = HeatMaps(classifier.net.with_batch(batch_size), last.top[0], last.type == "Softmax")
        self._folder, self._preprocessor = _made(folder), classifier.preprocessor
        self._is_cropped = bool(classifier.preprocessing.transform.crop_size)
        own = decoder_for(classifier.preprocessing)
        self._decoder = replace(own, channels=3, bgr=False, size=None, shorter_side=_PHOTO_SIDE)
        self._written: set[Path] = set()

    def add(self, batch: Batch) -> None:
        net = self._maps.net
        (images,) = net.inputs.values()
        for target, image in zip(images, batch.inputs, strict=False):
            net.backend.assign(target, image)
        _, maps = self._maps(batch.results.probabilities.argmax(axis=1).tolist())
        for prediction, heat in zip(batch.predictions, maps, strict=True):
            file = Path(prediction.image)
            picture = overlay(to_picture(self._decoder(file)), heat, self._share_seen(file))
            target = own_name(self._folder / f"{file.stem}.jpg", self._is_an_old_map)
            with replacing(target) as content:
                picture.save(content, "jpeg", quality=90, comment=_MARK)
            self._written.add(target)

    def _share_seen(self, file: Path) -> tuple[float, float]:
        if not self._is_cropped:
            return 1, 1
        (_, rows, columns), (height, width, _) = (
            self._preprocessor.shape,
            self._preprocessor.pixels(file).shape,
        )
        return rows / height, columns / width

    def _is_an_old_map(self, path: Path) -> bool:
        with Image.open(path) as image:
            return path not in self._written and image.info.get("comment") == _MARK


class FeatureFile(Keeper):
    """One array (images, features), with a row for each result that is printed."""

    def __init__(self, path: Path, classifier: Classifier) -> None:
        if path.suffix.lower() != ".npy" or path.is_dir():
            raise ResnetError(f"-features writes a NumPy file. Give it a name that ends in .npy, not {path}.")
        classifier.check_has_features()
        self._path, self._rows = _made(path.parent) / path.name, list[Rows]()

    def add(self, batch: Batch) -> None:
        self._rows.append(batch.results.features)

    def finish(self) -> None:
        if self._rows:
            with replacing(self._path) as file:
                np.save(file, np.concatenate(self._rows))


def _made(folder: Path) -> Path:
    if folder.exists() and not folder.is_dir():
        raise ResnetError(f"{folder} is a file, but a folder of that name is needed.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _folder_names(classes: Sequence[str]) -> list[str]:
    """Names that any system takes. Those that would share a folder get their label too."""
    names = [_UNFIT.sub("_", name.encode(errors="replace")[:200].decode(errors="ignore")) for name in classes]
    names = [f"_{name}" if _RESERVED.fullmatch(name) else name for name in names]
    uses = Counter(name.casefold() for name in names)
    return [name if uses[name.casefold()] == 1 else f"{name} ({label})" for label, name in enumerate(names)]
