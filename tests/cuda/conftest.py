import shutil
import sys

import pytest

from resnet_cli.backends import NoGpuError
from resnet_cli.backends.cuda import open_gpu
from tests.support.cuda_emulator import EmulatedBackend
from tests.support.cuda_stand_in import StandInBackend


@pytest.fixture(scope="session")
def gpu():
    """Card 0 in strict fp32."""
    try:
        return open_gpu(0, "fp32")
    except NoGpuError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def tf32(gpu):
    """The same card in its default mode, which is deterministic."""
    return open_gpu(0, "tf32")


@pytest.fixture(scope="session", params=["emulated", "gpu"])
def kernels(request):
    """A back end that runs the generated kernels."""
    if request.param == "gpu":
        return request.getfixturevalue("gpu")
    if sys.platform != "linux" or not shutil.which("c++"):
        pytest.skip("the emulator needs Linux and a C++ compiler")
    return EmulatedBackend()


@pytest.fixture(params=["stand-in", "gpu"])
def device(request):
    """A back end whose arrays are not the host's."""
    return request.getfixturevalue("gpu") if request.param == "gpu" else StandInBackend()
