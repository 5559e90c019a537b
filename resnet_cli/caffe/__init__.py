"""pycaffe's interface over our engine. docs/pycaffe.md describes it."""

import sys
from pathlib import Path

from resnet_cli.caffe import classifier, coord_map, draw, io, proto
from resnet_cli.caffe.classifier import Classifier, Detector
from resnet_cli.caffe.net import Net
from resnet_cli.caffe.settings import (
    Timer,
    has_nccl,
    init_log,
    layer_type_list,
    log,
    set_device,
    set_mode_cpu,
    set_mode_gpu,
    set_multiprocess,
    set_random_seed,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)
from resnet_cli.caffe.solver import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)
from resnet_cli.config import netspec as net_spec
from resnet_cli.config.netspec import NetSpec, layers, params, to_proto
from resnet_cli.config.schema_pb2 import TEST, TRAIN
from resnet_cli.layer_types.python.blob import Blob
from resnet_cli.layer_types.python.runner import UserLayer as Layer

__version__ = "1.0.0"  # the release of Caffe whose interface this is
__all__ = [
    "TEST", "TRAIN", "AdaDeltaSolver", "AdaGradSolver", "AdamSolver", "Blob", "Classifier", "Detector",
    "Layer", "NesterovSolver", "Net", "NetSpec", "RMSPropSolver", "SGDSolver", "Solver", "Timer",
    "classifier",
    "coord_map", "draw", "get_solver", "has_nccl", "init_log", "io", "layer_type_list", "layers", "log",
    "net_spec", "params", "proto", "set_device", "set_mode_cpu", "set_mode_gpu", "set_multiprocess",
    "set_random_seed", "set_solver_count", "set_solver_rank", "solver_count", "solver_rank", "to_proto",
]  # fmt: skip

_caffe = pycaffe = sys.modules[__name__]  # pycaffe's inner modules, which scripts import at times
detector = classifier
_SUBMODULES = ("_caffe", "classifier", "coord_map", "detector", "draw", "io", "net_spec", "proto", "pycaffe")


def install() -> None:
    """From now on, `import caffe` and the imports of its modules mean these."""
    package = sys.modules["caffe"] = sys.modules[__name__]
    sys.modules.update({f"caffe.{name}": getattr(package, name) for name in _SUBMODULES})
    sys.modules["caffe.proto.caffe_pb2"] = proto.caffe_pb2
    if (folder := str(Path(__file__).with_name("alias"))) not in sys.path:
        sys.path.insert(0, folder)


sys.modules[f"{__name__}.proto.caffe_pb2"] = proto.caffe_pb2
