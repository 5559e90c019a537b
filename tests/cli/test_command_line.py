import os
import subprocess
import sys

import pytest

from resnet_cli.cli.main import COMMANDS
from resnet_cli.terminal import printable
from tests.support.tiny_run import RESNET

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(resnet, command):
    assert f"resnet {command}" in resnet(command, "-help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *RESNET[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not [name for name in ("numpy", "google.protobuf", "rich", "mpi4py") if name in imports.stderr]


def test_flags_take_any_of_caffes_spellings(solver, resnet):
    words = f"--solver={solver}", "-sigint_effect=none", "--sighup-effect", "stop", "--alsologtostderr=1"
    assert resnet("train", *words, "-set", "max_iter=1").exit_code == 0


def test_flags_that_caffe_lets_pass_are_accepted(solver, resnet):
    words = "-set", "max_iter=1", "--model=unused", "-log_dir", "logs", "--gpu="
    assert resnet("train", "-solver", solver, *words).exit_code == 0
    assert "-snapshot latest" in resnet("train", "-solver", solver, "-snapshot", solver.parent).stderr
    for command in ("test", "time"):
        result = resnet(command, "-model=missing.cfg", "-weights=w", "-gpu=all", "-phase=TEST")
        assert result.exit_code == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("train", 2, "-solver"),
        ("train -solvr s.cfg", 2, "Did you mean"),
        ("train -solver s.cfg -gpu first", 2, "not a card number"),
        ("test", 2, "-snapshot"),
        ("trian", 2, "No such command"),
        ("train -solver missing.cfg", 1, "Cannot read missing.cfg"),
        ("test -snapshot missing.caffemodel", 1, "Cannot read missing.caffemodel"),
    ],
)
def test_bad_usage_and_bad_input_have_their_own_status(resnet, words, status, message):
    result = resnet(*words.split())
    assert result.exit_code == status
    assert message in result.stderr


def test_the_shell_completes_flags():
    request = {"_RESNET_COMPLETE": "bash_complete", "COMP_WORDS": "resnet train -sol", "COMP_CWORD": "2"}
    answer = subprocess.run(RESNET, env=os.environ | request, capture_output=True, text=True, check=True)
    assert answer.stdout.split() == ["plain,-solver"]


def test_names_cannot_drive_the_terminal():
    assert printable("\x1b[2J猫\u3000a\u202fb") == "\\x1b[2J猫\u3000a\u202fb"
