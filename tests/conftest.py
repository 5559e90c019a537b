import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.torch_results import from_torch  # noqa: F401 (a fixture)

_EVERYWHERE = dict(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", **_EVERYWHERE)
settings.register_profile("thorough", max_examples=2500, **_EVERYWHERE)  # --hypothesis-profile=thorough
settings.load_profile("quick")


def _folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).expanduser()


@pytest.fixture(scope="session")
def caffe_bin():
    """The folder of real Caffe's programs, which has a `python` with pycaffe."""
    return _folder_from("CAFFE_PREFIX") / "bin"


@pytest.fixture(scope="session")
def corpus():
    """Public Caffe files: nets/, solvers/, tutorial/ and expected.json."""
    return _folder_from("RESNET_CORPUS")
