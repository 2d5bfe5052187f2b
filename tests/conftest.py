import signal
import venv

import pytest

from tests.lab import trees

pytest.register_assert_rewrite("tests.lab.doctor", "tests.hardware.answers")


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An environment with no framework."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture
def gpu_host(tmp_path):
    return trees.machine(tmp_path / "host")


@pytest.fixture
def plain_host(tmp_path):
    """A readable PCI bus with no NVIDIA device."""
    return trees.without_gpu(tmp_path / "host")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
