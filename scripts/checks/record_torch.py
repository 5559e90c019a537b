"""Record what the tests expect from PyTorch, torchvision and timm, which must be installed.

python -m scripts.checks.record_torch                every test that has the fixture `from_torch`
python -m scripts.checks.record_torch FILE -k WORD   some of them, chosen as for pytest

tests/support/torch_results.py shows how to write such a test.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

LIBRARIES = ("torch", "torchvision", "timm")


class Recorder:
    """A pytest plugin. Each test has a file, with a line for each of its functions."""

    __name__ = "torch recorder"

    def __init__(self) -> None:
        self._files: dict[Path, dict[str, Any]] = defaultdict(dict)

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        items[:] = [item for item in items if "from_torch" in item.fixturenames]

    def record(self, function: Callable[[], Any], path: Path) -> None:
        results = self._files[path]
        results[function.__name__] = function()
        versions = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
        entries = {"recorded with": versions, **results}
        lines = (f'"{name}": {json.dumps(value, default=_as_list)}' for name, value in entries.items())
        path.parent.mkdir(exist_ok=True)
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")


def _as_list(array: Any) -> Any:
    """An array or tensor, with no more digits than its type has."""
    values = np.asarray(array.detach() if hasattr(array, "detach") else array)
    return (values.astype(str).astype(float) if values.dtype == np.float32 else values).tolist()


if __name__ == "__main__":
    sys.exit(pytest.main(sys.argv[1:], plugins=[Recorder()]))
