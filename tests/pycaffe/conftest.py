import sys

import pytest


@pytest.fixture
def script_folder(tmp_path, monkeypatch):
    """An empty working directory. What a script adds to the import system is taken out afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in list(sys.modules):
        if name.partition(".")[0] in ("caffe", "common", "my_layers", "own_layers"):
            del sys.modules[name]
