"""The `summary` and `time` commands."""

import json
import re

import pytest
from click.testing import CliRunner

from resnet_cli.cli.main import main
from tests.support.small_nets import inputs, layer

BODY = (
    layer("Convolution", "convolution_param { num_output: 4 kernel_size: 3 }", "data", "conv")
    + layer("BatchNorm", "", "conv", "conv", name="[bold]bn")
    + layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", "conv", "pool")
    + layer("InnerProduct", "inner_product_param { num_output: 5 }", "pool", "fc")
)
LOSS = layer("SoftmaxWithLoss", "", "fc label", "loss")


def data(phase, batch, extra=""):
    fields = (
        f'include {{ phase: {phase} }} data_param {{ source: "absent" batch_size: {batch} backend: LMDB }}'
    )
    return layer("Data", f"{fields} {extra}", "", "data label", name="data")


@pytest.fixture
def run(tmp_path):
    def run(command, text, *flags):
        (tmp_path / "net.cfg").write_text(text)
        arguments = [command, "-model", str(tmp_path / "net.cfg"), *flags]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def summary(run, text, *flags):
    return json.loads(run("summary", text, "-json", *flags).stdout.splitlines()[-1])


def test_summary_counts_shapes_parameters_and_flops_without_data(run):
    found = summary(run, data("TRAIN", 8) + data("TEST", 2) + BODY + LOSS, "-input-shape", "3,8,6")
    assert found["blobs"] == dict(
        data=[2, 3, 8, 6], label=[2], conv=[2, 4, 6, 4], pool=[2, 4, 1, 1], fc=[2, 5], loss=[]
    )
    assert found["parameters"] == (4 * 27 + 4) + (5 * 4 + 5)
    assert found["flops"] == 2 * 2 * (4 * 6 * 4 * 27 + 5 * 4)
    assert found["memory"]["train"]["batch_size"] == 8
    assert found["memory"]["train"]["bytes"] > found["memory"]["test"]["bytes"] > 4 * 2 * 3 * 8 * 6


def test_summary_allocates_nothing(run):
    found = summary(run, inputs(data=(1, 3, 8, 8)) + BODY, "-input-shape", "1000000,3,500,500")
    assert found["memory"]["test"]["bytes"] > 3e12


def test_the_table_shows_names_as_they_are(run):
    table = run("summary", inputs(data=(2, 3, 8, 6)) + BODY).stdout
    assert re.search(r"^\[bold\]bn +BatchNorm +2x4x6x4$", table, re.MULTILINE)
    assert "Parameters: 137\n" in table


def test_missing_data_is_replaced_by_the_crop_size_or_else_named(run):
    cropped = data("TRAIN", 8, "transform_param { crop_size: 5 }") + BODY + LOSS
    assert summary(run, cropped)["blobs"]["data"] == [8, 3, 5, 5]
    refused = run("summary", data("TEST", 2) + BODY + LOSS)
    assert (
        refused.exit_code == 1
        and "'absent' was not found" in refused.output
        and "-input-shape" in refused.output
    )
    assert run("summary", cropped, "-input-shape", "3,0").exit_code == 2


def milliseconds(output):
    return {name: float(value) for name, value in re.findall(r"^(.+): (\S+) ms\.$", output, re.MULTILINE)}


def test_time_shows_each_step_and_caffes_totals(run):
    output = run("time", data("TRAIN", 2) + BODY + LOSS, "-input-shape", "3,8,6", "-iterations", "3").stdout
    assert re.search(
        r"^conv\S* +ConvolutionBackward +backward +[\d.]+ +[\d.]+ +(native|reference)", output, re.MULTILINE
    )
    times = milliseconds(output)
    both = times["Average Forward pass"] + times["Average Backward pass"]
    assert times["Average Backward pass"] > 0
    assert (times["Average Forward-Backward"], times["Total Time"]) == pytest.approx(
        (both, 3 * both), rel=1e-4
    )


def test_a_deploy_net_is_timed_forward_only(run):
    output = run("time", inputs(data=(2, 3, 8, 6)) + BODY, "-iterations=1").stdout
    assert " backward " not in output and milliseconds(output)["Average Forward pass"] > 0
