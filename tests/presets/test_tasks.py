"""Tags and measurements, from a table to an exported model."""

import json

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.data import describe
from resnet_cli.data.sources.tables.columns import Reading
from resnet_cli.engine.model import Model
from resnet_cli.evaluation.shapes import input_shapes
from resnet_cli.presets.catalog import PRESETS
from resnet_cli.presets.datasets import for_presets
from resnet_cli.presets.generate import generate
from tests.support.shapes import write_discs

pytestmark = pytest.mark.usefixtures("reference_backend")
TABLES = {"tags": "tags.csv", "number": "sizes.csv"}


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("tasks") / "discs", 200)


@pytest.fixture(scope="module")
def runs(resnet, discs, reference_backend):
    for task, table in TABLES.items():
        run, flags = discs.parent / task, ["-batch-size", 16, "-epochs", 8]
        made = resnet("gen-net", "cifar10-lenet", "-data", discs / table, "-task", task, "-out", run, *flags)
        assert made.exit_code == 0, made.stderr
        assert resnet("train", run, "-set", "random_seed=1", "-set", "base_lr=0.002").exit_code == 0
    return {task: discs.parent / task for task in TABLES}


def answer_of_onnx(file, image):
    session = pytest.importorskip("onnxruntime").InferenceSession(file)
    with Image.open(image) as picture:
        return session.get_outputs()[0].name, session.run(None, {"image": np.asarray(picture)[None]})[0][0]


def test_tags_are_learnt_and_predicted(resnet, runs, discs):
    result = json.loads(resnet("test", runs["tags"], "-json").stdout)
    assert result["outputs"]["mAP"] > 0.98
    assert (result["trained_on"], [tag["name"] for tag in result["tags"]]) == (0, ["blue", "green", "red"])
    truth = dict(line.split(",") for line in (discs / "tags.csv").read_text().splitlines()[1:21])
    found = json.loads(resnet("predict", runs["tags"], *(discs / name for name in truth), "-json").stdout)
    assert [";".join(sorted(each["classes"])) for each in found] == list(truth.values())

    fullest = max(found, key=lambda each: len(each["labels"]))
    name, answer = answer_of_onnx(resnet_cli.export(runs["tags"], runs["tags"] / "m.onnx"), fullest["image"])
    assert name == "probabilities"
    np.testing.assert_allclose(answer[fullest["labels"]], fullest["probabilities"], atol=1e-4)


def test_numbers_are_learnt_in_the_tables_units(resnet, runs, discs):
    run, image = runs["number"], discs / "0.png"
    area, light = json.loads(resnet("test", run, "-json").stdout)["measurements"]
    assert min(area["r2"], light["r2"]) > 0.7
    assert "test_r2" in (run / "solver_metrics.csv").read_text()
    (found,) = json.loads(resnet("predict", run, image, "-json").stdout)
    truth = np.array((discs / "sizes.csv").read_text().splitlines()[1].split(",")[1:], float)
    assert (np.abs(found["values"] - truth) < [0.001, 800]).all()
    assert resnet("predict", run, image, "-csv").stdout.startswith("image,area_mm2,light_lux\n")
    assert resnet_cli.predict(run, image, model=run / "deploy.cfg")[0].values == found["values"]

    name, answer = answer_of_onnx(resnet_cli.export(run, run / "m.onnx"), image)
    assert name == "values"
    np.testing.assert_allclose(answer, found["values"], rtol=1e-3)


def test_resuming_gives_the_unbroken_run_and_notices_changed_values(resnet, tmp_path, caplog):
    table, run = write_discs(tmp_path / "discs", 20) / "sizes.csv", tmp_path / "run"
    resnet("gen-net", "cifar10-lenet", "-data", table, "-task", "number", "-out", run, "-epochs", 2)
    unbroken = resnet_cli.train(run, overrides=["snapshot=1", "keep_best=true", "monitor=r2"])
    assert resnet_cli.train(run, run / "solver_iter_1.solverstate").outputs == unbroken.outputs
    table.write_text(table.read_text().replace(",5", ",6"))
    resnet_cli.train(run, "latest", overrides=["max_iter=3"])
    assert "The training set has changed" in caplog.text


def test_the_report_has_the_figures_of_both_tasks(runs, tmp_path):
    for extra in "matplotlib", "jinja2":
        pytest.importorskip(extra)
    page = resnet_cli.report(list(runs.values()), tmp_path / "both.html").read_text(encoding="utf-8")
    for words in "average precision", "light_lux", "predicted against true values", "Worst mistakes":
        assert words in page


@pytest.mark.parametrize("task", TABLES)
def test_the_whole_table_is_known_to_hold_training_images(resnet, runs, discs, task):
    held_out = resnet_cli.test(runs[task]).samples
    assert f"{200 - held_out} of the 200" in resnet("test", runs[task], "-data", discs / TABLES[task]).stdout


@pytest.mark.parametrize(("task", "figure"), [("tags", "mAP"), ("number", "r2")])
def test_the_int8_model_is_small_and_scores_alike(runs, tmp_path, task, figure):
    pytest.importorskip("onnxruntime")
    result = resnet_cli.export_int8(runs[task], tmp_path / "small.onnx")
    assert result.original == pytest.approx(resnet_cli.test(runs[task]).outputs[figure], abs=1e-3)
    assert result.quantized > result.original - 0.01
    assert (tmp_path / "small.onnx").stat().st_size < 0.35 * result.original_bytes


@pytest.mark.parametrize("task", TABLES)
def test_every_preset_takes_the_task_and_sees_whole_images(discs, tmp_path, task):
    data = for_presets(describe(discs / TABLES[task], given=Reading(task=pb.Task.Value(task.upper()))))
    for name in PRESETS.keys() - {"cifar10-tutorial", "resnet34", "resnet50", "resnet101", "resnet152"}:
        run = generate(name, tmp_path, data)
        net = filter_net(run.net, pb.TRAIN)
        assert list(Model(net, pb.TRAIN, input_shapes(net)).outputs) == ["loss"], name
        transform = net.layer[0].transform_param
        assert not transform.crop_size
        if task == "number":
            assert not (transform.mirror or transform.pad or transform.HasField("random_resized_crop"))
