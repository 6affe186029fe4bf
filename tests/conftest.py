import os
import signal
import urllib.request

import pytest

from support.failing_checks import (  # noqa: F401
    pytest_collection_modifyitems,
    pytest_runtest_call,
)

# The tests say which launcher they mean; a container engine on the machine must not change that.
os.environ.setdefault("SERVEGATE_CONTAINER", "none")


@pytest.fixture(autouse=True)
def github(monkeypatch):
    """Servers on loopback stand in for GitHub's releases, and no test asks the real ones."""
    real = urllib.request.urlopen

    def urlopen(asked, *args, **options):
        assert "github.com" not in getattr(asked, "full_url", asked)
        return real(asked, *args, **options)

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def patience(monkeypatch):
    """Call it with the seconds for which HTTP 429 and 503 are waited out."""
    return lambda seconds: monkeypatch.setattr(
        "servegate._traffic.client.throttle.PATIENCE_S", seconds
    )


def pytest_configure():
    # A background job ignores SIGINT, and `nohup` SIGHUP. Our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
