"""A large node that every item reaches."""

import io
import warnings

import pytest

import graphexport as gx


def warnings_of(items):
    with warnings.catch_warnings(record=True) as caught, gx.open(io.BytesIO(), "w") as out:
        warnings.simplefilter("always")
        for item in items:
            out.write(item)
    return caught


def children(count, growing, listed):
    """The hub lists what `listed` gives for each child."""
    hub = {"children": []}
    items = [{"parent": hub, "url": f"https://shop.test/{number}"} for number in range(count)]
    hub["children"] += [] if growing else map(listed, items)
    for item in items:
        hub["children"] += [listed(item)] if growing else []
        yield item


def url_of(item):
    return item["url"]


@pytest.mark.parametrize("growing", [False, True])
def test_a_hub_that_does_not_link_back_is_warned_of_once_at_the_caller(growing):
    [warning] = warnings_of(children(4000, growing, url_of))
    assert "write_all" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize("growing", [False, True])
def test_a_small_hub_is_not(growing):
    assert warnings_of(children(100, growing, url_of)) == []


@pytest.mark.parametrize("growing", [False, True])
def test_nor_is_one_that_links_back(growing):
    assert warnings_of(children(4000, growing, lambda item: item)) == []
