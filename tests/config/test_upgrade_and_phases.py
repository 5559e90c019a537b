import subprocess

import pytest
from google.protobuf import text_format

from resnet_cli.config import (
    filter_net,
    load_net,
    load_solver,
    load_weights,
    locate,
    solver_nets,
    without_origins,
)
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError

OLD = """input: "a" input: "b" input_dim: [1, 2, 3, 4, 5, 6, 7, 8]
layers { name: "d" type: DATA top: "d" include { phase: TEST }
         data_param { source: "s" scale: 2 mirror: true } }
layers { name: "c" type: CONVOLUTION bottom: "d" top: "c" blobs_lr: [1, 2] weight_decay: 0 param: "w"
         blobs { num: 1 channels: 1 height: 1 width: 1 data: 3 } convolution_param { kernel_size: 3 } }
layers { name: "l" type: SOFTMAX_LOSS loss_weight: 2 }
"""
NEW = """layer { name: "input" type: "Input" top: ["a", "b"]
        input_param { shape { dim: [1, 2, 3, 4] } shape { dim: [5, 6, 7, 8] } } }
layer { name: "d" type: "Data" top: "d" include { phase: TEST } data_param { source: "s" }
        transform_param { scale: 2 mirror: true } }
layer { name: "c" type: "Convolution" bottom: "d" top: "c"
        param { name: "w" lr_mult: 1 decay_mult: 0 } param { lr_mult: 2 }
        blobs { num: 1 channels: 1 height: 1 width: 1 data: 3 } convolution_param { kernel_size: 3 } }
layer { name: "l" type: "SoftmaxWithLoss" loss_weight: 2 }
"""


def parsed(text):
    return text_format.Parse(text, pb.NetParameter())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


def test_v1_is_upgraded_in_configs_and_weights(path):
    path.write_text(OLD)
    net = load_net(path)
    assert without_origins(net) == parsed(NEW)
    assert locate(net.layer[2], "kernel_size") == f"{path}:5: layer 'c'"
    path.write_bytes(parsed(OLD).SerializeToString())
    assert load_weights(path) == parsed(NEW)


def test_upgrading_agrees_with_caffe(caffe_bin, path, tmp_path):
    kinds = pb.V1LayerParameter.LayerType.keys()
    path.write_text(OLD + "".join(f"layers {{ type: {kind} }}\n" for kind in kinds))
    subprocess.run([caffe_bin / "upgrade_net_proto_text", path, tmp_path / "new"], check=True)
    ours, theirs = without_origins(load_net(path)).layer, parsed((tmp_path / "new").read_text()).layer
    assert ours[:4] == theirs[:4]
    assert [layer.type for layer in ours] == [layer.type for layer in theirs]


def test_only_three_batch_norm_params_are_frozen_and_only_v1_transforms_move(path):
    path.write_text(
        'layer { type: "BatchNorm" param {} param { lr_mult: 2 } param {} }'
        'layer { type: "BatchNorm" param {} } layer { type: "Data" data_param { scale: 2 } }'
    )
    three, one, data = load_net(path).layer
    assert [(param.lr_mult, param.decay_mult) for param in three.param] == [(0, 0)] * 3
    assert one.param[0].lr_mult == 1
    assert data.transform_param.scale == 1


@pytest.mark.parametrize(
    ("load", "text", "message"),
    [
        (load_net, "layer {} layers {}", "mixes"),
        (load_net, 'layers { layer { type: "conv" } }', "V0"),
        (load_net, 'input: "x" input_dim: [1, 2, 3]', "four input_dim"),
        (load_net, 'input: "x" input_dim: 1 input_shape {}', "both input_shape and input_dim"),
        (load_solver, 'solver_type: SGD type: "SGD"', "both solver_type and type"),
    ],
)
def test_conflicting_syntax_is_refused(path, load, text, message):
    path.write_text(text)
    with pytest.raises(ResnetError, match=message):
        load(path)


RULES = """state { stage: "own" level: 1 }
layer { name: "always" }
layer { name: "train" include { phase: TRAIN } }
layer { name: "untrain" exclude { phase: TRAIN } }
layer { name: "both" include { stage: "own" stage: "a" } }
layer { name: "either" include { stage: "a" } include { stage: "b" } }
layer { name: "not_b" include { not_stage: "b" } }
layer { name: "levels" include { min_level: 1 max_level: 2 } }
"""


def names(net):
    return " ".join(layer.name for layer in net.layer)


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ((pb.TRAIN,), "always train not_b levels"),
        ((pb.TEST, ["a"], 0), "always untrain both either not_b"),
        ((pb.TEST, ["b"], 2), "always untrain either levels"),
        ((pb.TRAIN, [], 3), "always train not_b"),
    ],
)
def test_rules(state, expected):
    assert names(filter_net(parsed(RULES), *state)) == expected


def test_include_with_exclude_is_refused():
    with pytest.raises(ResnetError, match="layer 'x': it has both"):
        filter_net(parsed('layer { name: "x" include {} exclude {} }'), pb.TEST)


def test_a_solver_orders_its_test_nets_and_gives_each_its_state(path, tmp_path):
    (tmp_path / "general").write_text(RULES)
    (tmp_path / "own").write_text('layer { name: "file" }')
    path.write_text("""net: "general" test_net: "own" test_net_param { layer { name: "inline" } }
        test_iter: [1, 1, 1] test_interval: 1 train_state { level: 2 }
        test_state {} test_state {} test_state { stage: "b" }""")
    training, tests = solver_nets(load_solver(path), stages=["a"], level=0)
    assert names(training) == "always train both either not_b"
    assert [names(net) for net in tests] == ["inline", "file", "always untrain either levels"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_iter: 1", "exactly one .* found none"),
        ("net_param {} train_net_param {}", "found net_param and train_net_param"),
        ("train_net_param {} test_iter: 1", "1 test_iter for 0 test nets"),
        ("net_param {} test_net_param {}", "0 test_iter for 1 test nets"),
        ("net_param {} test_iter: 1", "test_interval"),
        ("net_param {} test_state {}", "1 test_state for 0"),
        ('net: "absent"', "file:1: net 'absent' was not found"),
    ],
)
def test_solvers_whose_nets_do_not_add_up(path, text, message):
    path.write_text(text)
    with pytest.raises(ResnetError, match=message):
        solver_nets(load_solver(path))
