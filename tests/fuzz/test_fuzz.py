"""A short seeded fuzz, and the inputs that once found a fault."""

import functools
import operator
from pathlib import Path

import pytest

import graphexport as gx
from graphexport.store.changes import POINTER
from graphexport.store.container.records import ALL_FLAGS, RECORD_TYPES_1, Commit
from tests.fuzz import seeds
from tests.fuzz.run import fuzz
from tests.fuzz.targets import FILE_WAYS, check_block, check_file
from tests.support import assembler as a
from tests.support.capped import capped
from tests.support.records import columns_of, reassemble, records_of

CASES = sorted(Path(__file__).with_name("cases").glob("*"))


def test_the_seeds_are_valid_and_in_both_layouts():
    blocks = seeds.blocks()
    assert {block[0] for block in blocks} == {a.SERIAL, a.COLUMNS}
    assert {check_block(block, records) for block in blocks for records in (0, 1)} == {"read"}


def test_item_files_are_taken_apart_and_put_together_exactly(tmp_path):
    for data in seeds.item_files(tmp_path):
        assert reassemble(records_of(data)) == data
        assert gx.loads(data, seeds.TYPES)


def test_the_item_files_have_every_kind_of_frame_and_mention(tmp_path):
    records = [record for data in seeds.item_files(tmp_path) for _, record in records_of(data)]
    commits = [record for record in records if type(record) is Commit]
    tables = [[*columns_of(commit.table), None, None, None] for commit in commits if commit.table]
    assert set(map(type, records)) == {Commit, *RECORD_TYPES_1.values()}
    assert functools.reduce(operator.or_, (commit.flags for commit in commits)) == ALL_FLAGS
    assert {kind for columns in tables for kind in columns[3] or ()} == set(range(POINTER + 1))


def test_mutated_item_files_are_often_read_and_find_no_fault():
    outcomes = capped(lambda: fuzz(2000, seed=0, file_every=1), 60)
    assert outcomes["file read"] > 200 < outcomes["file"]


def test_mutations_reach_the_decoder_and_find_no_fault():
    outcomes = capped(lambda: fuzz(20_000, seed=0), 60)
    assert outcomes["read"] > 1000 and outcomes["file read"] > 10 and len(outcomes) > 60


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.name)
def test_an_input_that_once_found_a_fault(path):
    data = path.read_bytes()
    check, ways = (check_file, FILE_WAYS) if path.suffix == ".gx" else (check_block, 2)
    capped(lambda: [check(data, way) for way in range(ways)])
