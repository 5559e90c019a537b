"""Random nets and solvers against real Caffe: its recorded results, and live where it is installed."""

import json

import pytest

from scripts.checks.against_caffe import RECORDING, TOLERANCE, Case, started_caffe, thinned, worst_difference

RECORDED = json.loads(RECORDING.read_text())


@pytest.mark.parametrize("seed", range(len(RECORDED)))
def test_updates_and_outputs_are_those_recorded_from_caffe(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("RESNET_BACKEND", "reference")  # compiling every odd shape would take minutes
    ours = thinned(Case(seed, tmp_path).ours())
    assert ours.keys() == RECORDED[seed].keys()
    difference, name = worst_difference(ours, RECORDED[seed])
    assert difference <= TOLERANCE, name


@pytest.fixture(scope="module")
def caffe(caffe_bin):
    with started_caffe(caffe_bin) as running:
        yield running


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_updates_and_outputs_are_caffes(seed, tmp_path, caffe):
    case = Case(seed, tmp_path)
    difference, name = worst_difference(case.ours(), case.theirs(caffe))
    assert difference <= TOLERANCE, name
