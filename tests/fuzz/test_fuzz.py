"""A short seeded fuzz, and the inputs that once found a fault."""

from pathlib import Path

import pytest

import graphexport as gx
from tests.fuzz import seeds
from tests.fuzz.mutations import assemble, records_of
from tests.fuzz.run import fuzz
from tests.fuzz.targets import check_block, check_file
from tests.support import assembler as a
from tests.support.capped import capped

CASES = sorted(Path(__file__).with_name("cases").glob("*"))


def test_the_seeds_are_valid_and_in_both_layouts():
    blocks = seeds.blocks()
    assert {block[0] for block in blocks} == {a.SERIAL, a.COLUMNS}
    assert {check_block(block, records) for block in blocks for records in (0, 1)} == {"read"}


def test_item_files_are_taken_apart_and_put_together_exactly(tmp_path):
    for data in seeds.item_files(tmp_path):
        assert assemble(records_of(data)) == data
        assert gx.loads(data, seeds.TYPES)


def test_mutations_reach_the_decoder_and_find_no_fault():
    outcomes = capped(lambda: fuzz(20_000, seed=0), 60)
    assert outcomes["read"] > 1000 and outcomes["file read"] > 10 and len(outcomes) > 60


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.name)
def test_an_input_that_once_found_a_fault(path):
    data = path.read_bytes()
    check, ways = (check_file, 10) if path.suffix == ".gx" else (check_block, 2)
    capped(lambda: [check(data, way) for way in range(ways)])
