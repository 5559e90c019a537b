from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from resnet_cli import Solver
from resnet_cli.config import load_solver

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.mark.parametrize(
    ("fields", "odds"),
    [
        ("", 9),
        ("balance: 0.5", 3),
        ("balance: 1", 1),
        ("balance: 1 class_count: [3, 1]", 3),
        # Smoothed, the targets' odds are 0.7 to 0.3, and the offset is cut to 0.6 of log(0.75 / 0.25).
        ("balance: 1 label_smoothing: 0.5", 0.7 / 0.3 / 3**0.6),
    ],
)
def test_on_images_that_tell_nothing_the_net_learns_what_balance_leaves_of_the_odds(tmp_path, fields, odds):
    for name, count in {"common": 9, "rare": 1}.items():
        (folder := tmp_path / "train" / name).mkdir(parents=True)
        for index in range(count):
            Image.new("RGB", (1, 1), (index, 0, 0)).save(folder / f"{index}.png")
    (tmp_path / "net.cfg").write_text(
        f"""layer {{ name: "data" type: "ImageData" top: "data" top: "label" transform_param {{ scale: 1e-9 }}
          image_data_param {{ source: "{(tmp_path / "train").as_posix()}" batch_size: 10 holdout: 0 }} }}
        layer {{ name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
          inner_product_param {{ num_output: 2 }} }}
        layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss"
          loss_param {{ {fields} }} }}""",
        encoding="utf-8",
    )
    (tmp_path / "solver.cfg").write_text(
        'net: "net.cfg" base_lr: 2 lr_policy: "fixed" max_iter: 30', encoding="utf-8"
    )
    with closing(Solver(load_solver(tmp_path / "solver.cfg"))) as solver:
        solver.load()
        for _ in range(30):
            solver.step()
        common, rare = solver.net.params["fc"][1]
    assert np.exp(common - rare) == pytest.approx(odds, rel=1e-3)
