"""From the names in a list to files. Each folder is read once, however many files are looked up in it."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from resnet_cli.data.pictures import is_image_name
from resnet_cli.data.sources.listing import Listing, listing
from resnet_cli.data.sources.naming import ANNOTATION_WORDS, has_word, is_visible
from resnet_cli.errors import ResnetError

_ELSEWHERE = re.compile(r"/|\w+:/")  # an absolute path or a URL, perhaps of another computer
_MAX_DEPTH = 5


def _loose(name: str) -> str:
    """Without letter case, Unicode's two spellings of an accent, or what a spreadsheet does to a number."""
    if name.isascii():
        digits = name.removesuffix(".0")
        return digits.lstrip("0") or "0" if digits.isdigit() else name.lower()
    return unicodedata.normalize("NFC", name).casefold()


def _keys(name: str) -> list[str]:
    """The names under which a list may have the file."""
    return [_loose(name), _loose(name.rpartition(".")[0])] if is_image_name(name) else [_loose(name)]


class _Folder:
    def __init__(self, path: str) -> None:
        self.prefix = os.path.join(path, "")
        try:
            found = listing(path or ".")
        except OSError:
            found = Listing([], [], [], [])
        self.files, self.folders = {*found.images, *found.others, *found.hidden}, found.folders

    def matches(self, name: str) -> list[str]:
        return [self.prefix + name] if name in self.files else self._loose_files.get(_loose(name), [])

    @cached_property
    def _loose_files(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for name in self.files:
            for key in _keys(name):
                files[key].append(self.prefix + name)
        return files


class Finder:
    """A name starts from `root`, and then from the working directory or from the list's folder."""

    def __init__(self, table: Path, root: str = "", search: bool = False) -> None:
        """With `search`, a name may start from any folder below `root`."""
        self._table, self._beside, self._root = table, os.path.dirname(table), root
        self._tree = Tree(root or self._beside or ".") if search else None
        self._folders: dict[str, _Folder] = {}
        self._places: dict[str, list[_Folder]] = {}
        # Caffe puts no separator after the root, and lists made on Windows have backslashes.
        self._prefixes = list(dict.fromkeys([os.path.join(root, ""), root]))

    def matches(self, name: str) -> list[str]:
        """The files that `name` could mean."""
        if self._tree:
            return self._tree.matches(name)
        for spelling in (name, name.replace("\\", "/")) if "\\" in name else (name,):
            for prefix in (*self._prefixes, "") if self._root and os.path.isabs(spelling) else self._prefixes:
                folder, slash, file = (prefix + spelling).replace(os.sep, "/").rpartition("/")
                if found := [x for place in self._places_of(folder or slash) for x in place.matches(file)]:
                    return found
        return []

    def has(self, name: str) -> bool:
        return bool(self.matches(name))

    def find_all(self, names: Iterable[str], lines: Iterable[int]) -> tuple[list[str], list[int]]:
        """The files, and the indices of those that are nowhere. These keep their names, for messages."""
        files: list[str] = []
        missing = []
        plain: dict[str, _Folder] = {}  # by the folder in a name, the only place that it can mean
        for name, line in zip(names, lines, strict=True):
            folder, _, file = name.rpartition("/")
            if (place := plain.get(folder)) and file in place.files:
                files.append(place.prefix + file)
                continue
            if (
                not place
                and not self._tree
                and len(places := self._places_of(self._prefixes[0] + folder)) == 1
            ):
                plain[folder] = places[0]
            if not (found := self.matches(name)):
                missing.append(len(files))
                found = [os.path.join(self._root, name)]
            if len(found) > 1 and not all(os.path.samefile(found[0], other) for other in found[1:]):
                both = " and ".join(sorted(map(os.path.abspath, found))[:2])
                raise ResnetError(
                    f"{self._table}:{line}: '{name}' could mean both {both}. Write the full path."
                )
            files.append(found[0])
        return files, missing

    def _places_of(self, folder: str) -> list[_Folder]:
        if folder not in self._places:
            paths = (self._on_disk(os.path.join(start, folder)) for start in ("", self._beside))
            found = [path for path in dict.fromkeys(paths) if path is not None]
            if len(found) == 2 and os.path.samefile(found[0] or ".", found[1] or "."):
                found.pop()
            self._places[folder] = list(map(self._folder, found))
        return self._places[folder]

    def _folder(self, path: str) -> _Folder:
        if path not in self._folders:
            self._folders[path] = _Folder(path)
        return self._folders[path]

    def _on_disk(self, folder: str) -> str | None:
        """The folder as the disk spells it."""
        if os.path.isdir(folder or "."):
            return folder
        above, name = os.path.split(folder.rstrip("/"))
        if not name or folder.count("/") > 100 or (parent := self._on_disk(above)) is None:
            return None
        alike = [each for each in self._folder(parent).folders if _loose(each) == _loose(name)]
        return os.path.join(parent, alike[0]) if len(alike) == 1 else None


class Tree:
    """The images in and below a folder, to be looked up by the end of their paths."""

    def __init__(self, top: str) -> None:
        self._top = os.path.abspath(top)
        self._files: dict[str, list[str]] = defaultdict(list)
        self._folder_names: set[str] = set()
        seen = set()
        for folder, folders, files in os.walk(self._top, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            is_deep = folder.count(os.sep) >= self._top.count(os.sep) + _MAX_DEPTH
            folders[:] = [] if is_deep else sorted(filter(is_visible, folders))
            self._folder_names.update(map(_loose, folders))
            for name in filter(is_image_name, files):
                for key in _keys(name):
                    self._files[key].append(folder + os.sep + name)

    def matches(self, name: str) -> list[str]:
        """Masks often have the names of their images, and count only where there is nothing else."""
        *folders, file = self._steps(name)
        found = self._files.get(file, [])
        if folders:
            found = [x for x in found if [*map(_loose, x.split(os.sep)[-len(folders) - 1 : -1])] == folders]
        if len(found) > 1:
            inside = {x: os.path.dirname(x[len(self._top) :]) for x in found}
            return [x for x in found if not has_word(inside[x], ANNOTATION_WORDS)] or found
        return found

    def root_of(self, name: str, file: str) -> str | None:
        """The folder from which `name` leads to `file`, which is one of its matches."""
        if _ELSEWHERE.match(name.replace("\\", "/")) or ".." in name:
            return None
        return file.rsplit(os.sep, len(self._steps(name)))[0]

    def _steps(self, name: str) -> list[str]:
        name = name.replace("\\", "/")
        steps = [_loose(step) for step in name.split("/") if step not in ("", ".")] or [""]
        if _ELSEWHERE.match(name) or ".." in steps:  # only its end can be of use here
            kept = 1
            while kept < len(steps) and steps[-kept - 1] in self._folder_names:
                kept += 1
            return steps[-kept:]
        return steps
