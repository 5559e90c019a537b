"""The example scripts, unedited, against what they printed under real pycaffe."""

import runpy
import sys

import pytest

from resnet_cli import caffe
from scripts.checks.against_pycaffe import EXAMPLES, RECORDINGS, TOLERANCE, TOP, differences, printed

pytestmark = pytest.mark.usefixtures("reference_backend", "script_folder")


def assert_as_recorded(output, script):
    recorded = (RECORDINGS / f"{script.stem}.jsonl").read_text(encoding="utf-8")
    assert [(name, gap) for gap, name in differences(output, recorded) if gap > TOLERANCE] == []


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_a_script_prints_what_it_does_under_caffe(script, capsys):
    sys.path.insert(0, str(script.parent))
    caffe.install()
    runpy.run_path(str(script), run_name="__main__")
    assert_as_recorded(capsys.readouterr().out, script)


def test_the_command_runs_a_script_on_the_compiled_kernels(monkeypatch):
    monkeypatch.delenv("RESNET_BACKEND")
    (script,) = (each for each in EXAMPLES if each.stem == "siamese")
    assert_as_recorded(printed([sys.executable, "-m", "resnet_cli.caffe"], script, str(TOP)), script)
