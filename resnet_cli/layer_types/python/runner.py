"""Importing a user's layer, and calling it in Caffe's order."""

import importlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from resnet_cli.config import error_at, suggest
from resnet_cli.config import schema as pb
from resnet_cli.config.origins import is_stored
from resnet_cli.layer_types.python.blob import Blob, BlobList, Floats
from resnet_cli.ops.graph import Shape


class UserLayer:
    """`caffe.Layer`: the base of a layer written in Python, and what `net.layers` shows of any other."""

    type = "Python"
    param_str = ""
    phase: int = pb.TEST

    def __init__(self, definition: pb.LayerParameter | None = None) -> None:
        self.blobs = BlobList()

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Called once: read `param_str`, check the bottoms, and add any blobs of its own."""

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Called after `setup` and before each `forward`: give the tops their shapes."""

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Fill each top's data."""
        raise NotImplementedError(f"{self.__class__.__name__} has no forward method.")

    def backward(self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]) -> None:
        """Fill the diff of each bottom that `propagate_down` marks, and add to those of its own blobs."""
        raise NotImplementedError(f"{self.__class__.__name__} has no backward method, but needs a gradient.")


class Runner:
    """A user's layer with its bottoms and tops. It lives on when the net is planned for other shapes."""

    def __init__(self, definition: pb.LayerParameter, phase: pb.Phase, shapes: Sequence[Shape]) -> None:
        self.definition = definition
        self.passes = 0
        self.is_paused = False  # `forward` gives its last results again, and calls nothing
        self.bottom = [Blob(*shape) for shape in shapes]
        in_place = dict(zip(definition.bottom, self.bottom, strict=True))
        self.top = [in_place.get(name) or Blob() for name in definition.top]
        self.layer: UserLayer = _layer_class(definition)(definition)
        vars(self.layer).setdefault("blobs", BlobList())  # its own __init__ may not call the base's
        self.layer.param_str, self.layer.phase = definition.python_param.param_str, phase
        self.layer.setup(self.bottom, self.top)
        self.layer.reshape(self.bottom, self.top)
        self._shapes = list(shapes)

    @property
    def top_shapes(self) -> list[Shape]:
        return [blob.shape for blob in self.top]

    def reshape(self, shapes: Sequence[Shape]) -> None:
        """Tell the layer of its bottoms' shapes, if they are new. A data layer may load data when told."""
        if list(shapes) != self._shapes:
            self._shapes = list(shapes)
            for blob, shape in zip(self.bottom, shapes, strict=True):
                blob.reshape(*shape)
            self.layer.reshape(self.bottom, self.top)

    def forward(self, bottoms: Sequence[Floats]) -> list[Floats]:
        if not self.is_paused:
            self._shapes = [values.shape for values in bottoms]
            for blob, values in zip(self.bottom, bottoms, strict=True):
                blob.assign(values)
            self.layer.reshape(self.bottom, self.top)
            self.layer.forward(self.bottom, self.top)
            self.passes += 1
        return [blob.values.read() for blob in self.top]

    def backward(self, diffs: Sequence[Floats], propagate_down: Sequence[bool]) -> list[Floats]:
        """The bottoms' diffs, from the tops'."""
        for blob, values in zip(self.top, diffs, strict=True):
            blob.gradient.assign(values)
        self.layer.backward(self.top, list(propagate_down), self.bottom)
        return [blob.gradient.read() for blob in self.bottom]


@contextmanager
def paused(runners: Iterable[Runner]) -> Iterator[None]:
    """Lets a pass be repeated without calling these layers twice."""
    runners = list(runners)
    for runner in runners:
        runner.is_paused = True
    try:
        yield
    finally:
        for runner in runners:
            runner.is_paused = False


def _layer_class(definition: pb.LayerParameter) -> Any:
    module_name, class_name = definition.python_param.module, definition.python_param.layer
    if is_stored(definition):
        raise error_at(
            definition,
            "it is a Python layer, and no code is run on a snapshot's word. "
            "If you trust the code, give the net's file with -model.",
        )
    if not all(part.isidentifier() for part in (*module_name.replace("-", "_").split("."), class_name)):
        raise error_at(definition, 'give python_param { module: "file_without_py" layer: "Class" }.', "type")

    # The module will `import caffe`, which must mean ours. That package is built on this one.
    importlib.import_module("resnet_cli.caffe").install()
    folders = [Path.cwd(), Path(os.fsdecode(definition.origin.file)).absolute().parent]
    folders = list(dict.fromkeys(folders if definition.origin.file else folders[:1]))
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
    importlib.invalidate_caches()  # the script may just have written the module
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as problem:
        if not f"{module_name}.".startswith(f"{problem.name}."):
            raise error_at(definition, f"'{module_name}' cannot be imported: {problem}.", "module") from None
        places = " or ".join(map(str, folders))
        message = f"the module '{module_name}' is not on PYTHONPATH, nor in {places}."
        raise error_at(definition, message, "module") from None

    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, UserLayer)):
        hint = "" if found else suggest(class_name, vars(module))
        where = getattr(module, "__file__", module_name)
        message = f"{where} has no class '{class_name}' derived from caffe.Layer.{hint}"
        raise error_at(definition, message, "python_param.layer")
    return found
