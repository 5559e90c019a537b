"""A run that trains in a moment, for the checks and tests of the training loop."""

import sys
from pathlib import Path

import lmdb
import numpy as np

from resnet_cli.config import blob_to_array, load_weights
from resnet_cli.config import schema as pb

RESNET = [sys.executable, "-m", "resnet_cli"]
CLASSES, TRAIN_SIZE, TEST_SIZE = 4, 50, 23

NET = """name: "tiny"
layer {{ name: "data" type: "Data" top: "data" top: "label" include {{ phase: TRAIN }}
  transform_param {{ scale: 0.02 mean_value: 128 crop_size: 6 {augment} }}
  data_param {{ source: "{folder}/train" backend: LMDB batch_size: {batch} {shuffle} }} }}
layer {{ name: "data" type: "Data" top: "data" top: "label" include {{ phase: TEST }}
  transform_param {{ scale: 0.02 mean_value: 128 crop_size: 6 }}
  data_param {{ source: "{folder}/test" backend: LMDB batch_size: 5 }} }}
layer {{ name: "conv" type: "Convolution" bottom: "data" top: "conv" param {{ lr_mult: 1 }}
  param {{ lr_mult: 2 decay_mult: 0 }}
  convolution_param {{ num_output: 6 kernel_size: 3 weight_filler {{ type: "msra" }} }} }}
{norm}
layer {{ name: "relu" type: "ReLU" bottom: "conv" top: "conv" }}
{dropout}
layer {{ name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
  inner_product_param {{ num_output: 4 weight_filler {{ type: "xavier" }} }} }}
layer {{ name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }}
layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }}
"""
NORM = """layer { name: "bn" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" scale_param { bias_term: true } }"""
DROPOUT = 'layer { name: "drop" type: "Dropout" bottom: "conv" top: "conv" }'
SOLVER = """net: "{folder}/net.cfg"
base_lr: 0.01
lr_policy: "multistep"
gamma: 0.5
stepvalue: 7
momentum: 0.9
weight_decay: 0.001
max_iter: 20
display: 2
average_loss: 3
test_iter: 2
test_interval: 5
snapshot: 10
snapshot_prefix: "{folder}/run"
random_seed: 1
solver_mode: CPU
"""


def write_lmdb(path: Path, count: int, side: int = 6) -> None:
    """Noisy images whose first two channels are bright or dark according to the label's two bits."""
    rng = np.random.default_rng(count)
    with lmdb.open(str(path), map_size=(count * 2 + 64) * (3 * side * side + 4096), sync=False) as database:
        for first in range(0, count, 1000):
            with database.begin(write=True) as transaction:
                for index in range(first, min(first + 1000, count)):
                    label = int(rng.integers(CLASSES))
                    pixels = rng.integers(0, 200, (3, side, side), np.uint8)
                    pixels += np.array([label % 2, label // 2, 0], np.uint8)[:, None, None] * 55
                    datum = pb.Datum(channels=3, height=side, width=side, data=pixels.tobytes(), label=label)
                    transaction.put(b"%08d" % index, datum.SerializeToString(), append=True)


def write_run(folder: Path, random: bool = True, norm: bool = True, batch: int = 8) -> Path:
    """Write the data and configs, and return the solver. Stock Caffe can follow a run without `random`."""
    folder.mkdir(parents=True, exist_ok=True)
    write_lmdb(folder / "train", TRAIN_SIZE)
    write_lmdb(folder / "test", TEST_SIZE)
    chance = dict(augment="mirror: true pad: 1", shuffle="shuffle: true", dropout=DROPOUT)
    parts = {name: text * random for name, text in chance.items()}
    net = NET.format(folder=folder.as_posix(), batch=batch, norm=NORM * norm, **parts)
    (folder / "net.cfg").write_text(net, encoding="utf-8")
    (folder / "solver.cfg").write_text(SOLVER.format(folder=folder.as_posix()), encoding="utf-8")
    return folder / "solver.cfg"


def settings(**fields: object) -> list[str]:
    return [f"{field}={value}" for field, value in fields.items()]


def train_command(solver: Path, *flags: str, **fields: object) -> list[str]:
    return [
        *RESNET,
        "train",
        "-solver",
        str(solver),
        *flags,
        *(f"-set={each}" for each in settings(**fields)),
    ]


def weights_in(model: Path) -> np.ndarray:
    blobs = (blob for layer in load_weights(model).layer for blob in layer.blobs)
    return np.concatenate([blob_to_array(blob).ravel() for blob in blobs])
