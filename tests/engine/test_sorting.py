"""Rows are sorted as Python sorts them, and floats by their bits."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphexport.model.standard.sorting import sorted_rows

# Few letters and a common start, so that members tie for several words.
texts = st.text("\0a\xff\u01fe\u01ff\ud800\U0010ffff", max_size=9)
COLUMNS = [
    texts,
    texts.map(lambda text: "seven.." + text),
    st.lists(st.sampled_from([0, 1, 255]), max_size=16).map(bytes),
    st.integers(-2, 2) | st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False).map(lambda number: number + 0.0),
]
rows = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=3).map(lambda row: st.tuples(*row))


@given((rows | st.sampled_from(COLUMNS)).flatmap(lambda row: st.lists(row, max_size=30)))
def test_the_order_is_pythons(members):
    assert sorted_rows(members) == sorted(members)


def test_integers_may_have_any_size():
    members = [(number, "a") for number in (2**64, -(2**63) - 1, 0, 2**63)]
    assert sorted_rows(members) == sorted(members)


def test_floats_that_do_not_compare_have_a_place():
    ordered = [(-math.inf, 1), (-0.0, 2), (0.0, 1), (math.inf, 1), (math.nan, 1), (math.nan, 2)]
    for seed in range(10):
        assert repr(sorted_rows(random.Random(seed).sample(ordered, 6))) == repr(ordered)


@pytest.mark.parametrize(
    "members",
    [
        [1, "a"],
        [1, (1,)],
        [(1,), 1],
        [(1, 2), (1,)],
        [(), (1,)],
        [(1, 2), (1, True)],
        [(1, (2,)), (1, (3,))],
        [(math.nan, 2**64), (1.0, 1)],
    ],
)
def test_other_members_are_left_to_the_general_order(members):
    assert sorted_rows(members) is None
