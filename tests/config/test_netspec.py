import subprocess
import sys

import pytest
from google.protobuf import text_format

import resnet_cli
from resnet_cli import NetSpec, ResnetError, write_solver
from resnet_cli import layers as L
from resnet_cli import params as P
from resnet_cli.config import load_solver
from resnet_cli.config import schema as pb

SCRIPT = """
import caffe
from caffe import layers as L, params as P

n = caffe.NetSpec()
n.data, n.label = L.Data(source="db", backend=P.Data.LMDB, ntop=2, include=dict(phase=caffe.TRAIN),
                         transform_param=dict(mean_value=[1, 2]), loss_param=dict())
n.conv = L.Convolution(n.data, kernel_size=3, param=[dict(lr_mult=2), dict(decay_mult=0)])
n["relu"] = L.ReLU(n.conv, in_place=True)
left, right = L.Slice(L.ReLU(L.TanH(n.relu), in_place=True), ntop=2, slice_point=1)
n.sum = L.Eltwise(L.TanH(right), L.TanH(left), operation=P.Eltwise.MAX, name="renamed", loss_weight=2)
n.quiet = L.Silence(n.label, ntop=0)
n.old_name = n.new_name = L.Sigmoid(n.sum)
print(n.to_proto())
print(L.Silence(L.DummyData(shape=dict(dim=[1, 2]))).to_proto())
"""
PYCAFFE_OUTPUT = """
layer { name: "data" type: "Data" top: ["data", "label"] include { phase: TRAIN }
        transform_param { mean_value: [1, 2] } data_param { source: "db" backend: LMDB } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" param { lr_mult: 2 }
        param { decay_mult: 0 } convolution_param { kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "TanH1" type: "TanH" bottom: "conv" top: "TanH1" }
layer { name: "ReLU1" type: "ReLU" bottom: "TanH1" top: "TanH1" }
layer { name: "Slice1" type: "Slice" bottom: "TanH1" top: ["Slice1", "Slice2"]
        slice_param { slice_point: 1 } }
layer { name: "TanH2" type: "TanH" bottom: "Slice2" top: "TanH2" }
layer { name: "TanH3" type: "TanH" bottom: "Slice1" top: "TanH3" }
layer { name: "renamed" type: "Eltwise" bottom: ["TanH2", "TanH3"] top: "sum" loss_weight: 2
        eltwise_param { operation: MAX } }
layer { name: "quiet" type: "Silence" bottom: "label" }
layer { name: "new_name" type: "Sigmoid" bottom: "sum" top: "new_name" }
layer { name: "DummyData1" type: "DummyData" top: "DummyData1" dummy_data_param { shape { dim: [1, 2] } } }
layer { name: "Silence1" type: "Silence" bottom: "DummyData1" top: "Silence1" }
"""


def parsed(text):
    return text_format.Parse(text, pb.NetParameter())


def with_our_imports(script):
    return script.replace("import caffe", "import resnet_cli as caffe").replace(
        "from caffe", "from resnet_cli"
    )


def test_a_pycaffe_script_gives_the_same_net(capsys):
    exec(with_our_imports(SCRIPT), {})
    assert parsed(capsys.readouterr().out) == parsed(PYCAFFE_OUTPUT)


def test_the_expected_net_is_pycaffes(caffe_bin):
    printed = subprocess.run([caffe_bin / "python", "-c", SCRIPT], capture_output=True, check=True).stdout
    assert parsed(printed) == parsed(PYCAFFE_OUTPUT)


def test_the_tutorial_script_gives_its_published_nets(corpus):
    script = (corpus / "tutorial/v2_fixed.py").read_text(encoding="utf-8").partition("import sys")[0]
    scope = {"__file__": "examples/ResNet/script.py"}
    exec(with_our_imports(script), scope)
    for phase, name in ("train", "train"), ("test", "val"):
        assert parsed(scope["ResNet"](phase)) == parsed((corpus / f"tutorial/{name}.prototxt").read_text())


def test_depth_is_no_limit():
    top = L.Input()
    for _ in range(5000):
        top = L.Eltwise(top, L.ReLU(top))
    assert len(top.to_proto().layer) == 10001


def test_an_empty_added_group_is_kept():
    (layer,) = L.Data(transform_param=dict(random_resized_crop={})).to_proto().layer
    assert layer.transform_param.HasField("random_resized_crop")


def test_mistakes_are_named():
    n = NetSpec()
    n.data = L.Input()
    with pytest.raises(ResnetError, match="Did you mean 'num_output'"):
        L.Convolution(n.data, num_outputs=3).to_proto()
    with pytest.raises(ResnetError, match=r"PoolingParameter.stride cannot be 1\.5"):
        L.Pooling(n.data, pool=P.Pooling.AVE, stride=1.5).to_proto()
    with pytest.raises(ResnetError, match="stride cannot be None"):
        L.Pooling(n.data, stride=None).to_proto()
    with pytest.raises(AttributeError, match="Did you mean 'data'"):
        L.ReLU(n.dta)
    with pytest.raises(TypeError, match="Bottom 0 of ReLU is a str"):
        L.ReLU("data")
    n.pair = L.Data(ntop=2)
    with pytest.raises(TypeError, match="'pair' was given a tuple"):
        n.to_proto()


def test_a_written_solver_repeats_its_steps(tmp_path):
    write_solver(tmp_path / "solver.cfg", lr_policy="multistep", stepvalue=[32000, 48000], solver_mode="CPU")
    assert (tmp_path / "solver.cfg").read_text().count("stepvalue: ") == 2
    solver = load_solver(tmp_path / "solver.cfg")
    assert (list(solver.stepvalue), solver.solver_mode) == ([32000, 48000], P.Solver.CPU)


def test_exports_exist_and_cost_nothing_until_used():
    assert all(getattr(resnet_cli, name) is not None for name in resnet_cli.__all__)
    script = "import sys, resnet_cli; sys.exit('numpy' in sys.modules or 'google.protobuf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
