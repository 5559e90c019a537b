"""Public Caffe nets, against the shapes and counts that Caffe gave for them."""

import json

import pytest

from resnet_cli.config import filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.summary import summarize
from scripts.checks.against_caffe import compare_deploy_net, started_caffe


@pytest.fixture(scope="module")
def expectations(corpus):
    everything = json.loads((corpus / "expected.json").read_text())
    return {corpus / name: expected for name, expected in everything.items() if name.startswith("nets/")}


def test_nets_have_caffes_shapes_and_parameter_counts(expectations):
    built = {path: expected for path, expected in expectations.items() if "blobs" in expected}
    assert built
    for path, expected in built.items():
        model = Model(filter_net(load_net(path), pb.TEST), pb.TEST, expected["input_shapes"])
        assert {name: list(x.shape) for name, x in model.blobs.items()} == expected["blobs"], path.name
        assert sum(layer.parameters for layer in summarize(model)) == expected["parameters"], path.name


def test_nets_that_need_a_fork_of_caffe_load(expectations):
    reasons = {path: expected.get("caffe_rejects", "") for path, expected in expectations.items()}
    forked = [path for path, reason in reasons.items() if "ceil_mode" in reason or "Axpy" in reason]
    assert forked
    for path in forked:
        model = Model(filter_net(load_net(path), pb.TEST), pb.TEST)
        assert [x.shape[1:2] for x in model.outputs.values()] == [(1000,)], path.name


def test_small_deploy_nets_give_caffes_outputs(corpus, caffe_bin):
    """`python -m scripts.checks.against_caffe nets` takes the large ones too."""
    with started_caffe(caffe_bin) as caffe:
        for name in ("BVLC__caffe__lenet", "BVLC__caffe__cifar10_quick"):
            assert compare_deploy_net(corpus / "nets" / f"{name}.prototxt", caffe)[0] < 1e-4
