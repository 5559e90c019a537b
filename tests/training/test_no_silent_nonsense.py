import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import resnet_cli
from resnet_cli import NetSpec, ResnetError, Solver, backends, train
from resnet_cli import layers as L
from tests.support.noise_run import write_configs, write_photos
from tests.support.tiny_run import weights_in

pytestmark = pytest.mark.usefixtures("reference_backend")


def solver_of(folder, net, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "net.cfg").write_text(str(net.to_proto()), encoding="utf-8")
    text = f'net: "net.cfg" base_lr: 0.1 lr_policy: "fixed" max_iter: 6 random_seed: 1 {more}'
    (folder / "solver.cfg").write_text(text, encoding="utf-8")
    return folder / "solver.cfg"


def test_threads_that_share_a_classifier_get_their_own_results(photo_run, photos):
    classifier, files = resnet_cli.Classifier(photo_run), sorted(photos.glob("val/*/*"))
    alone = [resnet_cli.predict(classifier, file) for file in files]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda file: resnet_cli.predict(classifier, file), files * 3)) == alone * 3
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_solver_goes_on_as_its_parent_does(tmp_path):
    def losses():
        for _ in range(5):
            solver.step()
        return solver.recent_losses

    write_photos(tmp_path / "photos", 10)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    with closing(Solver(write_configs(tmp_path / "run"))) as solver:
        solver.step()
        child = context.Process(target=lambda: results.put(losses()), daemon=True)
        child.start()
        assert results.get(timeout=120) == losses()
    child.join()


def test_a_recurrent_state_is_resumed(tmp_path):
    n = NetSpec()
    shapes = [{"dim": dims} for dims in ([3, 2, 4], [3, 2], [3, 2, 4])]
    fillers = [{"type": "gaussian"}, {"value": 1}, {"value": 0.5}]
    n.x, n.cont, n.y = L.DummyData(shape=shapes, data_filler=fillers, ntop=3)
    n.h = L.LSTM(n.x, n.cont, recurrent_param={"num_output": 4, "weight_filler": {"type": "xavier"}})
    n.loss = L.EuclideanLoss(n.h, n.y)
    solver = solver_of(tmp_path, n, "snapshot: 3")
    unbroken = weights_in(train(solver).model)
    assert (weights_in(train(solver, tmp_path / "solver_iter_3.solverstate").model) == unbroken).all()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("ELU", {}), ("Clip", {"min": 0, "max": 6}), ("ReLU6", {}), ("Eltwise", {"operation": "MAX"})],
)
def test_nan_passes_through_native_formulas(kind, settings):
    n = NetSpec()
    n.a, n.b = L.Input(shape={"dim": [1, 2]}, ntop=2)
    n.y = getattr(L, kind)(*([n.a, n.b] if kind == "Eltwise" else [n.a]), **settings)
    net = resnet_cli.Net(n.to_proto(), resnet_cli.TEST, backend=backends.select("native", 1))
    net.inputs["a"], net.inputs["b"] = [[np.nan, 1]], [[1, np.nan]]
    assert np.isnan(net.forward()["y"]).tolist() == [[True, kind == "Eltwise"]]


def test_assigning_to_an_input_fills_it():
    n = NetSpec()
    n.x = L.Input(shape={"dim": [1, 2]})
    n.y = L.AbsVal(n.x)
    net = resnet_cli.Net(n.to_proto(), resnet_cli.TEST)
    net.inputs["x"] = np.array([[-1, 2]])
    assert net.forward()["y"].tolist() == [[1, 2]]
    with pytest.raises(ResnetError, match=r"has shape \(1, 2\), not \(2,\)"):
        net.inputs["x"] = np.ones(2)


def test_batch_norm_over_one_value_is_not_trained(tmp_path, resnet):
    n = NetSpec()
    n.x, n.y = L.DummyData(shape=[{"dim": [1, 4]}] * 2, ntop=2)
    n.fc = L.InnerProduct(n.x, num_output=4, weight_filler={"type": "xavier"})
    n.norm = L.BatchNorm(n.fc)
    n.loss = L.EuclideanLoss(n.norm, n.y)
    with pytest.raises(ResnetError, match="layer 'norm': BatchNorm gets only one value"):
        train(solver_of(tmp_path, n, "iter_size: 4"))
    assert (
        "only one value"
        in resnet("gen-net", "cifar10-resnet10", "-batch-size", 1, "-out", tmp_path / "new").stderr
    )


def test_paired_layers_shuffle_and_hold_out_together(tmp_path):
    def net(shuffles):
        n = NetSpec()
        n.a, n.b = (
            L.ImageData(source=f"../{name}", batch_size=4, shuffle=shuffle)
            for name, shuffle in zip("ab", shuffles, strict=True)
        )
        n.fc = L.Scale(n.a)
        n.loss = L.EuclideanLoss(n.fc, n.b)
        return solver_of(tmp_path / "run", n)

    for name in "ab":
        write_photos(tmp_path / name, 10)
    with pytest.raises(ResnetError, match="only one has shuffle"):
        Solver(net([True, False]))
    (tmp_path / "b/a/001.png").write_bytes(
        (tmp_path / "b/a/000.png").read_bytes()
    )  # alone, b would split otherwise
    with closing(Solver(net([True, True]))) as solver:
        first, second = ([feed.name_of(n)[-9:] for n in range(feed.size)] for feed in solver.fed.feeds)
    assert first == second


def test_export_refuses_a_suffix_that_it_does_not_write(photo_run, tmp_path):
    with pytest.raises(ResnetError, match=r"would be a \.onnx file"):
        resnet_cli.export(photo_run, tmp_path / "model.tflite")
