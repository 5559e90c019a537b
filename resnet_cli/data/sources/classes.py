"""The map between class names and labels."""

import unicodedata
from collections.abc import Iterable, Sequence

from resnet_cli.config import suggest
from resnet_cli.errors import ResnetError


def loosely(name: str) -> str:
    """`name` without the differences that typing brings. A and a stay apart, for sets of letters."""
    plain = " ".join(unicodedata.normalize("NFKC", name).rstrip(".").split())
    return plain.casefold() if len(plain) > 1 else plain


def in_label_order(names: Iterable[str]) -> list[str]:
    """Sorted, with whole numbers first and by value, so that folders 0 to 10 get labels 0 to 10."""
    return sorted(set(names), key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, name))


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
