import pytest

from tests.support.item_files import small_pages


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
