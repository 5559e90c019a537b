import contextlib
import json
import re
import sys
import time
from pathlib import Path

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from resnet_cli.config import (
    error_at,
    filter_net,
    find_input,
    load_net,
    load_solver,
    locate,
    read_binary,
    solver_nets,
    to_text,
    with_absolute_inputs,
    without_origins,
)
from resnet_cli.config import schema as pb
from resnet_cli.config.loading import MAX_TEXT_BYTES
from resnet_cli.config.text import with_windows_paths
from resnet_cli.errors import ResnetError

NET = """name: "tiny"  # layer { in a comment
layer { name: "data" type: "Data" top: "data" include { phase: TRAIN }
  data_param { source: "a{b" batch_size: 2 } }
layer {
  name: "conv"
  type: "Convolution"
  bottom: "data"
  bottom: "more"
  convolution_param {
    kernel_size: 3
    weight_filler { type: "xavier" }
  }
}
"""
SOLVER = """net: "net.cfg"
base_lr: 0.1
stepvalue: 5
stepvalue: 9
test_iter: 1
test_interval: 4
solver_type: ADAM
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="net.cfg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + NET,
        NET.replace("\n", "\r\n"),
        NET.replace("\n", "\r"),
        NET.replace("  ", "\t").replace("\n", "  \n\n"),
        "# 网络结构\n" + NET,
        "# 网络结构\n".encode("gbk") + NET.encode(),
    ],
    ids=["bom", "crlf", "cr", "spacing", "utf-8 comment", "gbk comment"],
)
def test_files_as_people_save_them(write, saved):
    assert without_origins(load_net(write(saved, "saved.cfg"))) == without_origins(load_net(write(NET)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kernel_size", "kernal_size", r"net.cfg:10: .*'kernal_size'.*Did you mean 'kernel_size'"),
        ("TRAIN", "Train", r"net.cfg:2: Train is not one of TRAIN, TEST"),
        ('"xavier"', "xavier", r"net.cfg:11: .*straight quotes"),
        ('"xavier"', '"xavier" // a note', r"net.cfg:11: .*comment starts with #"),
        ('"xavier"', r'"C:\Users"', r"net.cfg:11: a backslash"),
        ("size: 3", "size: 3.5", r"net.cfg:10: .*3\.5"),
        ("size: 3", "size: -3", r"net.cfg:10: .*-3"),
        ("2 } }", "2 }", r"net.cfg:4: .*missing '}'"),
        ('bottom: "more"', "num_output: 4", r"net.cfg:8: .*belongs inside convolution_param"),
        ('bottom: "more"', 'name: "again"', r"net.cfg:8: 'name' is set twice"),
        ("  }\n}\n", "  }\n", r"net.cfg:12: Expected \"}\""),
        ('bottom: "more"', "\x1b[2J", r"net.cfg:8: [^\x1b]*\?\[2J$"),
        (NET, SOLVER, "looks like a solver"),
        (NET, "# nothing\n", "net.cfg is empty"),
        (NET, 'name: "bare"', "no layers"),
        (NET, "record { net {" * 5000, "over 32 braces"),
    ],
    ids=range(16),
)
def test_mistakes_name_the_line_and_the_remedy(write, old, new, message):
    with pytest.raises(ResnetError, match=message):
        load_net(write(NET.replace(old, new)))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"C:\temp\new", "C:/temp/new"),
        (r"C:\Users\Zoë's\my photos\2023", "C:/Users/Zoë's/my photos/2023"),
        (r"\\server\share", "//server/share"),
        ("runs\\", "runs/"),
        (r"C:\\temp\\caf\303\251", "C:\\temp\\café"),  # as pycaffe writes it
    ],
)
def test_windows_paths_may_be_pasted(typed, meant):
    text = with_windows_paths(f'snapshot_prefix: "{typed}" lr_policy: "a\\tb"')
    solver = text_format.Parse(text, pb.SolverParameter())
    assert (solver.snapshot_prefix, solver.lr_policy) == (meant, "a\tb")


def test_unreadable_files_are_named(write, tmp_path):
    for path, message in [
        ("absent.cfg", "Cannot read absent.cfg: (No such file|File not found)"),
        (tmp_path, "Is a directory|Permission denied"),
        (write(NET.encode("utf-16")), "not UTF-8 text"),
    ]:
        with pytest.raises(ResnetError, match=message):
            load_net(path)
    for content, message in (b"", "is empty"), (b"\x0a\x10cut", "truncated"):
        with pytest.raises(ResnetError, match=message):
            read_binary(write(content, "weights"), pb.NetParameter)


def test_a_file_past_the_limit_is_refused_at_once(write):
    path = write("# padding\n" * (MAX_TEXT_BYTES // 10 + 1))
    start = time.process_time()
    with pytest.raises(ResnetError, match="limit"):
        load_net(path)
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("field", "line"),
    [("", 4), ("pad", 4), ("kernel_size", 10), ("bottom[1]", 8), ("type", 6), ("weight_filler.type", 11)],
)
def test_a_filtered_layer_knows_its_lines(write, field, line):
    (layer,) = filter_net(load_net(write(NET)), pb.TEST).layer
    assert str(error_at(layer, "wrong.", field)) == f"net.cfg:{line}: layer 'conv': wrong."


def test_solver_fields_are_located_in_the_file_or_on_the_command_line(write):
    solver = load_solver(write(SOLVER + 'net_param {\n layer { name: "a" } }', "s.cfg"), ["max_iter=3"])
    assert locate(solver, "stepvalue[1]") == "s.cfg:4"
    assert locate(solver, "gamma") == "s.cfg"
    assert locate(solver, "max_iter") == "-set max_iter"
    assert locate(solver.net_param.layer[0]) == "s.cfg:9: layer 'a'"
    assert "origin" not in to_text(solver)


@pytest.mark.parametrize(
    ("settings", "field", "expected"),
    [
        (["base_lr = 0.5"], "base_lr", 0.5),
        (["lr_policy=step"], "lr_policy", "step"),
        (['lr_policy="step"'], "lr_policy", "step"),
        (["snapshot_prefix=C:\\新 run,1\\a=b"], "snapshot_prefix", "C:\\新 run,1\\a=b"),
        (["stepvalue=1,2"], "stepvalue", [1, 2]),
        (["stepvalue=[1, 2]", "stepvalue=3"], "stepvalue", [1, 2, 3]),
        (["stepvalue="], "stepvalue", []),
        (["weights=a,b"], "weights", ["a", "b"]),
        (["solver_mode=CPU"], "solver_mode", pb.SolverParameter.CPU),
        (["test_initialization=false"], "test_initialization", False),
        (["train_state.level=2"], "train_state", pb.NetState(level=2)),
        (["test_state={level: 2}"], "test_state", [pb.NetState(level=2)]),
        ([], "type", "Adam"),
        (["type=SGD"], "type", "SGD"),
    ],
)
def test_overrides(write, settings, field, expected):
    value = getattr(load_solver(write(SOLVER), settings), field)
    assert (list(value) if isinstance(expected, list) else value) == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("max_itr=3", "Did you mean 'max_iter'"),
        ("max_iter", "FIELD=VALUE"),
        ("max_iter=many", "many"),
        ("max_iter=2,000", ""),
        ("max_iter=2 display: 1", "one field"),
        ("base_lr.x=1", "as a whole"),
        ("solver_mode=TPU", "CPU, GPU"),
    ],
)
def test_bad_overrides(write, setting, message):
    with pytest.raises(ResnetError, match=f"-set {re.escape(setting)}: .*{message}"):
        load_solver(write(SOLVER), [setting])


def test_inputs_come_from_the_working_directory_else_from_beside_the_file(write, tmp_path):
    net = load_net(write(NET, "run/net.cfg"))
    with pytest.raises(ResnetError, match=r"net.cfg:3: layer 'data': source 'a\{b' was not found"):
        find_input("a{b", net.layer[0], "source")

    beside = tmp_path / write("", "run/a{b")
    assert find_input("a{b", net.layer[0]).samefile(beside)
    assert with_absolute_inputs(net).layer[0].data_param.source == str(beside)

    here = tmp_path / write("", "a{b")
    with pytest.raises(ResnetError, match=re.escape(f"both {here} and {beside}")):
        find_input("a{b", net.layer[0])

    beside.unlink()
    assert find_input("a{b", net.layer[0]).samefile(here)
    beside.symlink_to(here)
    assert find_input("a{b", net.layer[0]).samefile(here)


V1_NET = """input: "x" input_dim: [1, 1, 2, 2]
layers { name: "fc" type: INNER_PRODUCT bottom: "x" blobs_lr: 1 exclude { stage: "a" min_level: 1 } }
"""
SPLICES = [
    *"{}<>[]:,\"'\\#\n-.\0é",
    "\\x",
    "\\777",
    "\\U99999999",
    "9" * 30,
    "1e999",
    "nan",
    "[a.b]",
    "layer {",
]


@st.composite
def mutated(draw, text):
    for _ in range(draw(st.integers(0, 3))):
        words = re.findall(r"\w+|\W", text) or [""]
        start = draw(st.integers(0, len(words) - 1))
        words[start : start + draw(st.integers(0, 3))] = [draw(st.sampled_from(SPLICES + words))]
        text = "".join(words)
    return text


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@given(net=mutated(NET) | mutated(V1_NET), solver=mutated(SOLVER), setting=mutated("train_state.stage=a,b"))
def test_mutated_configs_load_or_give_a_clear_error(write, net, solver, setting):
    path = write(net)
    try:
        loaded = load_net(path)
    except ResnetError as problem:
        assert str(problem).startswith(path)
    else:
        assert without_origins(load_net(write(to_text(loaded), "again.cfg"))) == without_origins(loaded)
    for settings in [], [setting]:
        with contextlib.suppress(ResnetError):
            training, _ = solver_nets(load_solver(write(solver, "solver.cfg"), settings))
            assert training.state.phase == pb.TRAIN


def test_public_files_load_unless_caffe_finds_a_real_mistake(corpus):
    for name, expected in json.loads((corpus / "expected.json").read_text()).items():
        if "MemoryDataParameter" in expected.get("caffe_rejects", ""):
            with pytest.raises(ResnetError, match="MemoryDataParameter has no field 'source'"):
                load_net(corpus / name)
        elif name.startswith("nets/"):
            tops = {top for layer in filter_net(load_net(corpus / name), pb.TEST).layer for top in layer.top}
            assert {blob for blob in expected.get("blobs", ()) if "_split_" not in blob} <= tops
    for path in (corpus / "solvers").iterdir():
        assert load_solver(path).max_iter > 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_through_a_folder_whose_name_is_not_utf8_stays_relative(tmp_path, monkeypatch):
    (tmp_path / "caf\udce9").mkdir()
    monkeypatch.chdir(tmp_path / "caf\udce9")
    Path("a{b").touch()
    Path("net.cfg").write_text(NET)
    assert with_absolute_inputs(load_net("net.cfg")).layer[0].data_param.source == "a{b"
