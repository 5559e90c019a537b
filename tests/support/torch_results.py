"""Results of PyTorch, torchvision and timm, recorded so that the tests need none of them.

    def test_sines_are_pytorchs(from_torch):
        def sines():
            import torch

            return torch.sin(torch.arange(4))

        np.testing.assert_allclose(np.sin(range(4)), from_torch(sines), rtol=1e-6)

`python -m scripts.checks.record_torch` runs such functions and stores their results in tests/recordings.
Their inputs must not come from the code under test.
"""

import json
import math
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

RECORDINGS = Path(__file__).parents[1] / "recordings"


def recording_of(test):
    return RECORDINGS / (re.sub(r"[^\w.]+", "-", test.name.removeprefix("test_")).strip("-") + ".json")


@pytest.fixture
def from_torch(request):
    """Gives the recorded result of a function, with lists for arrays, tensors and tuples."""

    def replay(function):
        path = recording_of(request.node)
        if recorder := request.config.pluginmanager.get_plugin("torch recorder"):
            recorder.record(function, path)
        if not path.exists():
            pytest.fail(f"{path.name} is missing. Run: python -m scripts.checks.record_torch {request.path}")
        return json.loads(path.read_text(encoding="utf-8"))[function.__name__]

    return replay


def seeded_state(shapes):
    """A stand-in for trained weights, from the names and shapes of a `state_dict`, too large to record."""
    return {name: _seeded_tensor(name, shape) for name, shape in shapes.items()}


def _seeded_tensor(name, shape):
    if name.endswith("num_batches_tracked"):
        return np.array(1)
    values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32) - 0.5
    if len(shape) > 1:
        return values * math.sqrt(12 / math.prod(shape[1:]))  # keeps the variance of its input
    return values / 4 if name.endswith(("bias", "mean")) else values + 1
