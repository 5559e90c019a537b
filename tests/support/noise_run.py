"""A linear net on class folders of noise, on which any score far from 50% comes from a leak."""

import numpy as np
from PIL import Image

LAYER = """layer {{ name: "data" type: "ImageData" top: "data" top: "label" include {{ phase: {phase} }}
  transform_param {{ mean_value: 128 scale: 0.01 }}
  image_data_param {{ source: "{source}" batch_size: 10 {fields} }} }}
"""
BODY = """layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
  inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = """net: "net.cfg" base_lr: 0.02 momentum: 0.9 lr_policy: "fixed" max_iter: 20 random_seed: 1
test_iter: 1 test_interval: 10 test_whole_set: true test_initialization: false
"""


def write_photos(folder, count, first=0):
    """`count` images in each of the classes a and b. An image depends only on its class and number."""
    for label, name in enumerate("ab"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(first, first + count):
            pixels = np.random.RandomState([label, number]).randint(0, 256, (8, 8, 3), np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{number:03}.png")
    return folder


def write_configs(folder, source="../photos", test_source=None, train_fields="", test_fields=""):
    """Returns the solver."""
    folder.mkdir(parents=True, exist_ok=True)
    train = LAYER.format(phase="TRAIN", source=source, fields=f"shuffle: true {train_fields}")
    test = LAYER.format(phase="TEST", source=test_source or source, fields=test_fields)
    (folder / "net.cfg").write_text(train + test + BODY, encoding="utf-8")
    (folder / "solver.cfg").write_text(SOLVER, encoding="utf-8")
    return folder / "solver.cfg"
