"""The transforms of the column layout, which only blocks of some size reach."""

import json
import random
from datetime import datetime, timedelta

import zstandard
from hypothesis import given
from hypothesis import strategies as st

import graphexport as gx

INT64 = st.integers(-(2**63), 2**63 - 1)


def assert_returns(values):
    """Among enough other values for the column layout, and at level 0 for the serial one."""
    rows = [{"value": value} for value in values] + [None] * 200
    for level in (0, 3):
        assert ascii(gx.loads(gx.dumps(rows, level))) == ascii(rows)


@given(st.lists(INT64, min_size=1, max_size=6), st.integers(1, 2**40), st.data())
def test_integers_return_under_every_transform(seeds, factor, data):
    picks = data.draw(st.lists(st.sampled_from(seeds), min_size=8, max_size=60))
    steps = [seeds[0] + factor * step for step in range(40)]
    assert_returns(picks)
    assert_returns(steps)
    assert_returns([*steps[::-1], *picks])


def test_a_wide_table_returns_in_both_orders_of_its_bytes():
    ids = [number * 7919 % 100_003 for number in range(700)]
    assert_returns(ids * 6)
    assert_returns([ids[number * number % 691] for number in range(4000)])


@given(st.lists(st.floats() | st.decimals(-(10**13), 10**13, places=3).map(float), max_size=40))
def test_floats_return_to_the_bit(floats):
    assert_returns(floats)


@given(st.text("09a-:/é", min_size=6, max_size=40), st.randoms())
def test_strings_that_differ_in_digits_return(model, chance):
    def renumbered():
        return "".join(chance.choice("0159") if char.isdigit() else char for char in model)

    assert_returns([renumbered() for _ in range(80)])


@given(
    st.lists(st.text("abé€\ud800", min_size=3, max_size=130), min_size=2, max_size=4), st.randoms()
)
def test_strings_that_begin_or_end_alike_return(stems, chance):
    def piece():
        stem = chance.choice(stems)
        return stem[chance.randrange(3) :][: len(stem) - chance.randrange(3)]

    assert_returns(
        [
            chance.choice([piece(), piece() + piece(), piece().encode("utf-8", "replace")])
            for _ in range(80)
        ]
    )


def test_fields_that_hold_another_cost_almost_nothing():
    chance = random.Random(0)
    names = ["".join(chance.choices("abcdefghijklmnop", k=12)) for _ in range(2000)]
    alone = [{"name": name} for name in names]
    rows = [
        {"name": name, "url": f"https://a.example/{name}", "file": f"{name}.png"} for name in names
    ]
    assert gx.loads(gx.dumps(rows)) == rows
    assert len(gx.dumps(rows)) < 1.1 * len(gx.dumps(alone))


@given(st.text(st.sampled_from("a\x7f\x80\xffĀ߿ࠀ\ud800\udfff\uffff\U00010000")), st.data())
def test_text_of_every_width_returns(text, data):
    around = "x" * data.draw(st.sampled_from([0, 7, 16, 33, 250]))
    assert_returns([text, around + text, text + around, around + text + around])


def test_timestamps_and_urls_cost_less_than_half_of_compressed_json():
    start = datetime(2026, 1, 1)
    rows = [
        {
            "url": f"https://shop.example/p/{number * 7 + number % 5}?page=1",
            "seen": (start + timedelta(seconds=number * 61 + number % 7)).isoformat(),
        }
        for number in range(3000)
    ]
    assert 2 * len(gx.dumps(rows)) < len(zstandard.compress(json.dumps(rows).encode(), 3))


def test_long_text_that_two_threads_compress_returns_with_the_same_bytes():
    words = random.Random(0)
    pages = [" ".join(words.choices(["kettle", "é", "red", "sale"], k=9000)) for _ in range(60)]
    rows = [{"id": number, "page": page} for number, page in enumerate(pages)]
    assert sum(map(len, pages)) > 2_000_000
    assert gx.dumps(rows) == gx.dumps(rows) and gx.loads(gx.dumps(rows)) == rows
