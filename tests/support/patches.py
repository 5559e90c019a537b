"""Noisy pictures whose class is the colour of one small patch, and a net that learns them in a moment."""

import numpy as np
from PIL import Image

COLOURS = {"blue": (0, 0, 255), "green": (0, 255, 0), "red": (255, 0, 0)}
HEIGHT, WIDTH, PATCH, CROP = 16, 24, 4, 16

DATA = """layer {{ name: "data" type: "ImageData" top: "data" top: "label" include {{ phase: {phase} }}
  transform_param {{ scale: 0.02 mean_value: 128 crop_size: {crop} }}
  image_data_param {{ source: "{source}" batch_size: 12 shuffle: true }} }}
"""
BODY = """layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 16 kernel_size: 2 stride: 2 weight_filler { type: "msra" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
  pooling_param { pool: AVE global_pooling: true } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc" inner_product_param { num_output: 3 } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = """net: "net.cfg" type: "Adam" base_lr: 0.03 momentum: 0.9 lr_policy: "fixed" max_iter: 40
display: 10 test_iter: 1 test_interval: 20 test_whole_set: true snapshot: 20 random_seed: 1 calibrate: true
"""


def write_patches(folder, count, seed):
    """`count` files a class, whose names end in the patch's top and left. The crop holds the patch."""
    rng = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = rng.integers(108, 148, (HEIGHT, WIDTH, 3), np.uint8)
            top, left = rng.integers(CROP - PATCH + 1, size=2) + np.array([0, (WIDTH - CROP) // 2])
            pixels[top : top + PATCH, left : left + PATCH] = colour
            Image.fromarray(pixels).save(folder / name / f"{name}{index}_{top}_{left}.png")
    return folder


def write_run(folder, data):
    folder.mkdir()
    layers = (
        DATA.format(phase=phase, crop=CROP, source=(data / part).as_posix())
        for phase, part in (("TRAIN", "train"), ("TEST", "val"))
    )
    (folder / "net.cfg").write_text("".join(layers) + BODY, encoding="utf-8")
    (folder / "solver.cfg").write_text(SOLVER, encoding="utf-8")
    return folder
