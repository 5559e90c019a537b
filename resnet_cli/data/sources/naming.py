"""What the names of folders, files and columns say about a data set."""

import re
import unicodedata
from collections.abc import Collection

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("val", "valid", "validation", "eval", "test", "testing")  # the first that exists is used
IMAGE_WORDS = ("image", "images", "img", "imgs", "photos", "pictures", "jpg", "jpeg", "jpegimages")
ANNOTATION_WORDS = (
    "annotation", "annotations", "labels", "mask", "masks", "segmentation", "segmentations", "trimaps",
)  # fmt: skip


def words_of(name: str) -> list[str]:
    """Both 'TrainImages' and 'train_images2' give train and images."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall("[a-z]+", spaced.lower())


def has_word(name: str, words: Collection[str]) -> bool:
    return any(word in words for word in words_of(name))


def part_named(name: str) -> str:
    """'train', the one of TEST_NAMES that `name` has, or nothing."""
    words = words_of(name)
    if any(word in (*TRAIN_NAMES, "trainval") for word in words):
        return "train"
    return next((word for word in TEST_NAMES if word in words), "")


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")
