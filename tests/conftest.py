import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.item_files import small_pages

settings.register_profile(
    "quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=5000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# A shell's background job ignores SIGINT, and so would the children that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    """A folder of real data, which the repository does not hold."""
    if "GRAPHEXPORT_CORPUS" not in os.environ:
        pytest.skip("GRAPHEXPORT_CORPUS is not set")
    return Path(os.environ["GRAPHEXPORT_CORPUS"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "items.gx"


@pytest.fixture
def page_per_flush():
    with small_pages():
        yield


@pytest.fixture(params=["one page", "a page for each flush"])
def either_paging(request):
    if request.param != "one page":
        request.getfixturevalue("page_per_flush")


@pytest.fixture
def no_sync(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
