import os
import signal

import pytest

# The tests say which launcher they mean; a container engine on the machine must not change that.
os.environ.setdefault("SERVEGATE_CONTAINER", "none")


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
