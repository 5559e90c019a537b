"""The map between class names and labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from resnet_cli.config import suggest
from resnet_cli.data.sources.text import read_class_names, unquoted
from resnet_cli.errors import ResnetError

_NUMBERED = re.compile(r"([0-9]{1,18})(?:\s*[,;:|=]|\.?\s)\s*(.+)")


def loosely(name: str) -> str:
    """`name` without the differences that typing brings. A and a stay apart, for sets of letters."""
    plain = " ".join(unicodedata.normalize("NFKC", name).rstrip(".").split())
    if plain.isdecimal():
        return plain.lstrip("0") or "0"
    return plain.casefold() if len(plain) > 1 else plain


def in_label_order(names: Iterable[str]) -> list[str]:
    """Sorted, with whole numbers first and by value, so that folders 0 to 10 get labels 0 to 10."""
    return sorted(set(names), key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, name))


def names_by_number(path: Path, in_use: set[int], first: int = 0) -> dict[int, str]:
    """The classes in a classes.txt: by the numbers that start its lines, or else counted from `first`."""
    lines = read_class_names(path, len(in_use))
    matches = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    numbered = {int(match[1]): unquoted(match[2]) for match in matches}
    # One line may be a header. In "1 star", "2 stars", "3 stars" the numbers are part of the names.
    if len(set(numbered.values())) == len(matches) >= len(lines) - 1 and in_use <= numbered.keys():
        return numbered
    return dict(enumerate(lines, first))


class ClassMap:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._labels = {loosely(name): label for label, name in enumerate(names)}
        self._labels.update({name: label for label, name in enumerate(names)})

    def label(self, name: str, where: str) -> int:
        label = self._labels.get(name, self._labels.get(loosely(name)))
        if label is None:
            hint = suggest(name, self.names) or " Add it to the training set, or leave it out here."
            raise ResnetError(f"{where}: '{name}' is not one of the {len(self.names)} known classes.{hint}")
        return label
