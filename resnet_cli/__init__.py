"""Train ResNets and other Caffe classifiers from config files.

The names below are imported on first use, so that the command line starts quickly.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resnet_cli.config.netspec import NetSpec, layers, params, to_proto, write_solver
    from resnet_cli.config.schema_pb2 import TEST, TRAIN
    from resnet_cli.engine.net import Net
    from resnet_cli.errors import ResnetError
    from resnet_cli.evaluation.command import test
    from resnet_cli.exports.command import export, export_int8, to_onnx
    from resnet_cli.prediction.classifier import Classifier
    from resnet_cli.prediction.command import Prediction, predict
    from resnet_cli.reports.command import report
    from resnet_cli.training.command import train
    from resnet_cli.training.solver import Solver

logging.getLogger(__name__).addHandler(logging.NullHandler())  # a library prints nothing unasked

__version__ = "0.1.0"
__all__ = [
    "TEST", "TRAIN", "Classifier", "Net", "NetSpec", "Prediction", "ResnetError", "Solver", "export",
    "export_int8", "layers", "params", "predict", "report", "test", "to_onnx", "to_proto", "train",
    "write_solver",
]  # fmt: skip

_HOMES = {
    "config.netspec": ("NetSpec", "layers", "params", "to_proto", "write_solver"),
    "config.schema_pb2": ("TEST", "TRAIN"),
    "prediction.classifier": ("Classifier",),
    "exports.command": ("export", "export_int8", "to_onnx"),
    "prediction.command": ("Prediction", "predict"),
    "reports.command": ("report",),
    "engine.net": ("Net",),
    "errors": ("ResnetError",),
    "training.command": ("train",),
    "training.solver": ("Solver",),
    "evaluation.command": ("test",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
