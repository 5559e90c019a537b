"""Opening trained weights by any name that a user may give: a file, a run's folder or a model on the Hub."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import check_weights, copy_weights, require_loaded
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName
from resnet_cli.runs.files import find_runs
from resnet_cli.runs.pretrained import is_pretrained, read_pretrained
from resnet_cli.runs.snapshot_format import read_model, read_weights


@dataclass(frozen=True)
class Weights:
    name: str
    stored: pb.NetParameter  # empty for PyTorch's weights, which are read once there is a net to fit them to

    @property
    def from_pytorch(self) -> bool:
        return is_pretrained(self.name)

    def copy_into(self, net: Net) -> list[str]:
        """Fill the layers that `net` has too, and return their names."""
        blobs = read_pretrained(self.name, net) if self.from_pytorch else self.stored
        return copy_weights(net, blobs, self.name)


def open_weights(name: PathName, allow_state: bool = True) -> Weights:
    """With `allow_state`, a .solverstate stands for the weights that were saved with it."""
    if is_pretrained(name := weights_file(name)):
        return Weights(name, pb.NetParameter())
    return Weights(name, read_model(name) if allow_state else read_weights(Path(name)))


def fill_completely(net: Net, weights: Sequence[Weights]) -> None:
    """Later weights win. A layer that none of them fills is an error."""
    require_loaded(net, [layer for each in weights for layer in each.copy_into(net)])
    check_weights(net)


def weights_file(name: PathName) -> str:
    """`name` itself, unless it is the folder of a run, which stands for its best or newest weights."""
    if not os.path.isdir(name):
        return os.fspath(name)
    found = [str(path) for run in find_runs(Path(name)) if (path := run.final_weights())]
    if not found:
        raise ResnetError(f"{name} holds no snapshot yet.")
    if len(found) > 1:
        raise ResnetError(f"{name} holds several runs. Name one of their files: {', '.join(found)}")
    return found[0]
