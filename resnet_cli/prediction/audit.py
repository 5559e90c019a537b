"""`data audit`: the images of a set that deserve a second look, judged by a pretrained net's features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from resnet_cli.config import schema as pb
from resnet_cli.data import Preprocessor
from resnet_cli.data.copies.fingerprints import fingerprints
from resnet_cli.data.copies.matching import copy_groups
from resnet_cli.data.decoding import Decoder, to_picture
from resnet_cli.data.sources.screening import screened
from resnet_cli.data.sources.source import Advance, Source
from resnet_cli.data.tools.describe import DataSet
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.features import Rows, passes_over, read_features
from resnet_cli.files import PathName
from resnet_cli.prediction import suspects
from resnet_cli.prediction.classifier import USUAL_BATCH, Classifier
from resnet_cli.presets.finetune import DEFAULT_BACKBONE
from resnet_cli.presets.inputs import TINY
from resnet_cli.runs.hub import HUB

_SIDE, _SIDE_IF_TINY = 192, 128  # at which the default backbone sees images
_NEAR_DUPLICATE = 0.85  # cosine
_OUTLIER = 2.5  # standard deviations


@dataclass(frozen=True)
class Entry:
    """One image of the set."""

    source: Source
    index: int
    label: str

    @property
    def image(self) -> str:
        return str(self.source.file_of(self.index) or self.source.name_of(self.index))


@dataclass(frozen=True)
class Findings:
    """Each list starts with its worst."""

    data: DataSet
    images: int
    suspects: list[tuple[Entry, str, float]] = field(default_factory=list)  # the likely class, and its lead
    duplicates: list[tuple[Entry, Entry, float]] = field(default_factory=list)  # with their similarity
    outliers: list[tuple[Entry, float]] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        """What `-json` prints."""
        return {
            "suspects": [
                {"image": each.image, "label": each.label, "likely": likely, "score": score}
                for each, likely, score in self.suspects
            ],
            "duplicates": [
                {"images": [one.image, other.image], "labels": [one.label, other.label], "similarity": score}
                for one, other, score in self.duplicates
            ],
            "outliers": [
                {"image": each.image, "label": each.label, "score": score} for each, score in self.outliers
            ],
            "images": self.images,
        }

    def picture(self, entry: Entry, side: int) -> Image.Image:
        """A file is decoded at no more than the shorter `side`; stored pixels stay as they are."""
        sample = entry.source.sample(entry.index)
        if isinstance(sample, np.ndarray):
            return to_picture(sample[..., ::-1] if entry.source.order == pb.BGR else sample)
        return to_picture(
            Decoder(shorter_side=side, pixel_range=self.data.pixel_range, fill_transparent=True)(sample)
        )


def audit(
    data: DataSet, weights: PathName | None = None, advance: Advance = lambda _: None, **options: Any
) -> Findings:
    """Of both parts of the set. `weights` are by default finetune's backbone; `options` are Classifier's."""
    classifier = Classifier(weights or HUB + DEFAULT_BACKBONE, **options)
    parts = [data.train.whole] if data.test.spec.holdout else [data.train.whole, data.test.whole]
    sources = [screened(part, skip_corrupt=True) for part in parts]
    preprocessing = classifier.preprocessing if weights else _whole_images(classifier.preprocessing, data)
    features = _features(classifier, preprocessing, sources, advance)
    labels, names = (
        np.concatenate([source.all_labels() for source in sources]),
        dict(enumerate(data.class_names)),
    )
    if labels.min() < 0:
        raise ResnetError(f"{data.path} has the label {labels.min()}, but classes count from 0.")

    def name(label: int) -> str:
        return names.get(label, str(label))

    def entry(index: int) -> Entry:
        place = (sources[0], index) if index < sources[0].size else (sources[1], index - sources[0].size)
        return Entry(*place, name(int(labels[index])))

    found, strangeness = Findings(data, len(labels)), suspects.strangeness(features, labels)
    for index in _worst_first(strangeness, _OUTLIER):
        found.outliers.append((entry(index), round(float(strangeness[index]), 2)))
    features = suspects.standardised(features)
    margins, rivals = suspects.label_margins(features, labels)
    for index in _worst_first(-margins, 0):
        found.suspects.append((entry(index), name(int(rivals[index])), round(-float(margins[index]), 4)))
    for (one, other), similarity in sorted(_pairs(features, sources).items(), key=lambda pair: -pair[1]):
        found.duplicates.append((entry(one), entry(other), round(similarity, 4)))
    return found


def _whole_images(own: pb.Preprocessing, data: DataSet) -> pb.Preprocessing:
    """The backbone's arithmetic, on images that are stretched instead of cropped."""
    side = _SIDE_IF_TINY if data.shape and max(data.shape[1:]) <= TINY else _SIDE
    whole = pb.Preprocessing(channels=3, height=side, width=side, antialias=True, transform=own.transform)
    whole.transform.ClearField("resize")
    whole.transform.ClearField("crop_size")
    if data.pixel_range:
        whole.transform.pixel_range.low, whole.transform.pixel_range.high = data.pixel_range
    return whole


def _features(
    classifier: Classifier, preprocessing: pb.Preprocessing, sources: Sequence[Source], advance: Advance
) -> Rows:
    head, (image,) = classifier.check_has_features(), classifier.net.inputs
    net = classifier.net.resized({image: (USUAL_BATCH, *Preprocessor(preprocessing).shape)})
    rows = []
    for source in sources:
        for count in passes_over(source, net, image, preprocessing):
            rows.append(read_features(net, head, USUAL_BATCH)[:count])
            advance(count)
    return np.concatenate(rows)


def _worst_first(scores: suspects.Scores, above: float) -> list[int]:
    return list(np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > above)].tolist())


def _pairs(features: Rows, sources: Sequence[Source]) -> dict[tuple[int, int], float]:
    """Copies of one picture, which count as 1, and pictures with nearly the same features."""
    nearest, cosines = suspects.nearest_neighbours(features)
    groups = copy_groups(np.concatenate([fingerprints(source) for source in sources]))
    pairs = {}
    for index in np.flatnonzero((cosines > _NEAR_DUPLICATE) & (groups != groups[nearest])).tolist():
        one, other = sorted(groups[[index, nearest[index]]].tolist())
        pairs[one, other] = min(float(cosines[index]), 1.0)
    copies = np.flatnonzero(groups != np.arange(len(groups))).tolist()
    return {(int(groups[index]), index): 1.0 for index in copies} | pairs
