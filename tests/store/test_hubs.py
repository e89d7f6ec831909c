import io
import warnings

import pytest

import graphexport as gx


def write_children(count, growing):
    hub = {"children": []}
    children = [{"parent": hub, "id": number} for number in range(count)]
    hub["children"] += [] if growing else children
    with warnings.catch_warnings(record=True) as caught, gx.open(io.BytesIO(), "w") as out:
        warnings.simplefilter("always")
        for child in children:
            hub["children"] += [child] if growing else []
            out.write(child)
    return caught


@pytest.mark.parametrize("growing", [False, True])
def test_a_hub_is_warned_of_once_at_the_caller(growing):
    [warning] = write_children(700, growing)
    assert "write_all" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize("growing", [False, True])
def test_a_small_hub_is_not(growing):
    assert write_children(100, growing) == []
