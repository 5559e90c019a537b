import pytest
from click.testing import CliRunner
from tiny_run import write_run

from resnet_cli.cli.main import main


@pytest.fixture(autouse=True)
def reference_backend(monkeypatch):
    """The loop is the same on every back end, and this one compiles nothing."""
    monkeypatch.setenv("RESNET_BACKEND", "reference")


@pytest.fixture
def solver(tmp_path):
    return write_run(tmp_path)


@pytest.fixture
def edit_net(tmp_path):
    def edit(old, new):
        net = tmp_path / "net.cfg"
        assert old in net.read_text()
        net.write_text(net.read_text().replace(old, new))

    return edit


@pytest.fixture
def resnet():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
