import json
import os
import subprocess
import sys

import pytest

from resnet_cli.system.shell import quoted
from tests.support.tiny_run import RESNET

WORDS = ["run\\solver.cfg", "my photos\\", "a&b^c;(d)", "100%OS%", "$HOME `x`", "Zoë's", "a,b"]
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


def test_this_systems_shell_reads_quoted_words_back():
    shell = "cmd" if sys.platform == "win32" else "posix"
    command = " ".join(quoted(word, shell) for word in [sys.executable, "-c", ECHO, *WORDS])
    assert json.loads(subprocess.check_output(command, shell=True)) == WORDS


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        ("D:\\run\\a.cfg", "D:\\run\\a.cfg"),
        ("$x y", "'$x y'"),
        ("it's", "'it''s'"),
        ("\u2019", "'\u2019\u2019'"),
    ],
)
def test_powershell_gets_literal_strings(word, typed):
    assert quoted(word, "powershell") == typed


def test_a_pipe_gets_utf8(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHONUTF")}
    command = [*RESNET, "gen-net", "mnist-resnet", "-out", tmp_path / "玫瑰 é"]
    assert "玫瑰 é" in subprocess.check_output(command, env=environment).decode("utf-8")
