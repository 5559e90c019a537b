import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from resnet_cli import caffe
from resnet_cli import layers as L

PAGE = Path(__file__).parents[2] / "docs" / "pycaffe.md"


@pytest.mark.usefixtures("reference_backend")
def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    n = caffe.NetSpec()
    n.data = L.Input(shape=dict(dim=[4, 3, 16, 16]))
    n.pool2 = L.Pooling(n.data, pool="AVE", kernel_size=8, stride=8)
    n.score = L.InnerProduct(n.pool2, num_output=3, weight_filler=dict(type="xavier"))
    n.prob = L.Softmax(n.score)
    Path("deploy.prototxt").write_text(f"force_backward: true\n{n.to_proto()}")
    caffe.Net("deploy.prototxt", caffe.TEST).save("trained.caffemodel")
    Image.new("RGB", (16, 16), "red").save("photo.png")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)), names)
    weights = names["net"].params["score"][0].data[names["best"]].reshape(3, 2, 2)
    np.testing.assert_allclose(names["saliency"][0, ::8, ::8], np.abs(weights).max(axis=0) / 64, rtol=1e-5)
    assert issubclass(names["Gain"], caffe.Layer)
