import re
from pathlib import Path

import pytest
from PIL import Image

import resnet_cli

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples_run(tmp_path, monkeypatch):
    for extra in "onnx", "onnxruntime", "matplotlib", "jinja2":
        pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    picture = Image.new("RGB", (90, 90))
    picture.paste("white", (30, 5, 60, 85))
    picture.save("new.jpg")
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert len(examples) > 5
    exec(compile("\n".join(examples), "examples in python.md", "exec"), {})


def test_every_public_name_is_on_the_page():
    text = PAGE.read_text(encoding="utf-8")
    assert [name for name in resnet_cli.__all__ if f"`{name}`" not in text] == []
