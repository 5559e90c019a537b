"""Train ResNets and other Caffe classifiers from config files.

The names below are imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resnet_cli.config.netspec import NetSpec, layers, params, to_proto, write_solver
    from resnet_cli.config.schema_pb2 import TEST, TRAIN
    from resnet_cli.errors import ResnetError

__version__ = "0.1.0"
__all__ = ["TEST", "TRAIN", "NetSpec", "ResnetError", "layers", "params", "to_proto", "write_solver"]

_HOMES = {
    "config.netspec": ("NetSpec", "layers", "params", "to_proto", "write_solver"),
    "config.schema_pb2": ("TEST", "TRAIN"),
    "deploy.predict": ("predict",),
    "engine.net": ("Net",),
    "errors": ("ResnetError",),
    "training.run": ("train",),
    "training.solver": ("Solver",),
    "training.testing": ("test",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
