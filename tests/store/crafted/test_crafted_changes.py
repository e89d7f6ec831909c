"""Each check on the frames of version 2, with a file that needs it."""

import pytest

import graphexport as gx
from graphexport.store.changes import DERIVED, EDIT, LABEL, POINTER, REMOVED, STUB
from graphexport.store.container.records import CONTINUES, ENDS, GRAPH, LINKED, PREFIXED, RESTATES
from graphexport.store.key_tables import fingerprint
from tests.support import assembler as a
from tests.support.capped import capped
from tests.support.crafted import CraftedFile
from tests.support.item_files import read
from tests.support.records import edited, pack, records_of, table
from tests.support.uses import use_in_every_way, verify_whole

ITEM = a.dict_shape("url", "tags") + a.shaped(0, a.text("a"), a.list_of(a.uint(1), a.uint(2)))
"""{"url": "a", "tags": [1, 2]}. The dict is node 0, and the list node 1."""
EMPTY = a.list_of()
DERIVES, REPLACES = [0], [1]
"""The two ways for the first slot to change."""


def tags(*steps):
    return a.dict_shape("tags") + a.shaped(0, a.list_of(*map(a.integer, steps)))


def changed(*tokens, **options):
    file = CraftedFile("url")
    file.start(ITEM)
    file.change(*tokens, **options)
    return file.end()


def refused(data, complaint, path, use=list):
    def check():
        with pytest.raises(gx.FormatError, match=f"at byte .*({complaint})"):
            use(read(data))
        with pytest.raises(gx.FormatError):
            verify_whole(read(data))
        use_in_every_way(data, path)

    capped(check)


def test_a_crafted_change_may_be_sound():
    data = changed(tags(1, 1, 2, 7, 8), changed=DERIVES, mentions=[(1, DERIVED, 0, 1)])
    assert gx.loads(data) == [{"url": "a", "tags": [1, 7, 8]}]
    verify_whole(read(data))
    gone = changed(tags(), changed=DERIVES, mentions=[(1, REMOVED, 0, 0)])
    assert gx.loads(gone) == [{"url": "a"}]


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ([0, 0], "invalid"),
        ([-1, 0, 0], "invalid"),
        ([3, 0, 0], "does not fit"),
        ([1, 2, 0], "does not fit"),
        ([0, 0, 2, 7], "does not fit"),
        ([2, 0, 0, 2, 0, 0], "does not fit"),
        ([2**62, 2**62, 2**200], "does not fit"),
    ],
)
def test_the_steps_of_a_list_must_fit_its_base(steps, complaint, path):
    refused(changed(tags(*steps), changed=DERIVES, mentions=[(1, DERIVED, 0, 1)]), complaint, path)


NEXT = records_of(changed())[1][0]
"""The offset of the second frame."""

BAD_MENTIONS = {
    "a stub for no node": ([(1, STUB, 0, 2)], "does not have"),
    "a stub into no frame": ([(1, STUB, 5, 0)], "does not have"),
    "a stub into its own change": ([(1, STUB, NEXT, 0)], "does not have"),
    "no base": ([(1, DERIVED, 0, 2)], "does not have"),
    "its own base": ([(1, DERIVED, NEXT, 1)], "its own change"),
    "each other's base": ([(0, DERIVED, NEXT, 1), (1, DERIVED, NEXT, 0)], "its own change"),
    "its own base by a label": ([(1, LABEL, 5, 0), (1, DERIVED, 5, 0)], "derived from"),
    "a base of another type": ([(1, DERIVED, 0, 0)], "another type"),
    "a later frame": ([(1, STUB, NEXT + 1, 0)], "mentions a node"),
    "before the file": ([(1, STUB, -1, 0)], "before the start"),
    "an unknown kind": ([(1, POINTER + 1, 0, 0)], "invalid"),
    "an edit outside a graph": ([(1, EDIT, 0, 1)], "should hold|graph"),
    "a pointer into a page of items": ([(1, POINTER, 0, 0)], "graph"),
    "a pointer into no page": ([(1, POINTER, 5, 0)], "graph"),
}


@pytest.mark.parametrize(("mentions", "complaint"), BAD_MENTIONS.values(), ids=BAD_MENTIONS)
def test_a_mention_must_name_what_its_kind_needs(mentions, complaint, path):
    refused(changed(tags(), changed=DERIVES, mentions=mentions, flags=LINKED), complaint, path)


def test_a_node_outside_a_graph_never_changes(path):
    """To complete an earlier node again would change an item that was not written."""
    file = CraftedFile()
    file.start(a.list_of(a.uint(0), a.uint(0), a.uint(0)), a.list_of(a.uint(7)), slots=2)
    file.change(EMPTY, slots=3, mentions=[(0, STUB, 0, 0), (0, DERIVED, 0, 1)])
    refused(file.end(), "mention|derived", path)


@pytest.mark.parametrize(
    ("tokens", "options", "complaint"),
    [
        ([], {"changed": DERIVES}, "does not fit its page"),
        ([EMPTY], {}, "should hold 0 items"),
        ([EMPTY], {"slots": 3}, "should hold 2 items"),
        ([], {"slots": 2}, "does not fit its page"),
        ([EMPTY], {"changed": [3]}, "slot or a node that does not exist"),
        ([EMPTY], {"changed": [3], "slots": 2}, "does not fit its page"),
        ([EMPTY], {"changed": DERIVES}, "another type"),
        ([a.NONE], {"changed": DERIVES}, "another type"),
        ([a.standard("dict", a.uint(1), a.NONE)], {"changed": DERIVES}, "not text"),
        ([], {"table": table(*[None] * 7, [0])}, "other items than its directory says"),
        ([], {"table": table(*[None] * 7, [1])}, "does not exist"),
        ([], {"table": table(*[None] * 6, ["a"])}, "a key for each item"),
        ([], {"table": table(None, None, [0], [STUB])}, "invalid"),
        ([], {"table": table(*[None] * 8, [0])}, "homes"),
        ([], {"table": table(*[None] * 10)}, "at most 9 columns"),
        ([], {"table": table(["text"])}, "wrong type"),
        ([EMPTY], {"changed": REPLACES, "flags": PREFIXED}, "zstd|compress"),
        ([], {"page": NEXT - 1, "parent": 0}, "no part of the page"),
        ([], {"parent": NEXT - 1}, "not a graphexport file|damaged"),
        ([], {"parent": NEXT + 1}, "invalid"),
        ([], {"live": 2}, "invalid"),
        ([], {"run": 0}, "invalid"),
        ([], {"flags": ENDS | CONTINUES}, "invalid"),
    ],
)
def test_a_change_must_fit_its_page(tokens, options, complaint, path):
    refused(changed(*tokens, **options), complaint, path)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"flags": RESTATES}, "every slot's runs"),
        ({"flags": RESTATES, "notes": table(None, None, [1, 1], [1, 1])}, "every slot's runs"),
        ({"notes": table(["one", "two"])}, "must have 1 rows"),
        ({"notes": table([1])}, "wrong type"),
    ],
)
def test_notes_must_fit_the_slots_that_were_written(options, complaint, path):
    refused(changed(**options), complaint, path, lambda reader: list(reader.entries()))


def test_a_page_cannot_shrink(path):
    file = CraftedFile()
    file.start(EMPTY, EMPTY, slots=2)
    file.change(slots=1)
    refused(file.end(), "does not fit its page", path)


def test_a_chain_cannot_lead_into_another_page(path):
    file = CraftedFile()
    file.start(EMPTY)
    second = file.start(EMPTY)
    file.pages.reverse()
    file.change(parent=len(file.data) - second)
    refused(file.end(), "no part of the page", path)


def with_graph(*mentions, dead=()):
    file = CraftedFile()
    file.start(a.list_of(a.back(0)), EMPTY, slots=2, flags=GRAPH, dead=dead)
    file.start(EMPTY, mentions=mentions, flags=LINKED)
    return file


def test_a_crafted_pointer_may_be_sound():
    (item,) = gx.loads(with_graph((0, POINTER, 0, 0)).end())
    assert item[0] is item


@pytest.mark.parametrize(("slot", "dead"), [(2, []), (2**32 - 1, []), (1, [1])])
def test_a_pointer_must_name_a_live_slot(slot, dead, path):
    refused(with_graph((0, POINTER, 0, slot), dead=dead).end(), "part of a graph", path)


def test_a_graph_cannot_point_into_itself(path):
    file = CraftedFile()
    file.start(EMPTY, flags=GRAPH | LINKED, mentions=[(0, POINTER, 0, 0)])
    file.start(EMPTY, flags=LINKED, mentions=[(0, POINTER, 0, 0)])
    refused(file.end(), "cannot point into a graph", path)


def test_a_directory_cannot_make_a_graph_of_a_page_that_points_into_itself(path):
    file = CraftedFile()
    file.start(EMPTY, flags=LINKED, mentions=[(0, POINTER, 0, 0)])
    file.pages[0].marks |= GRAPH
    file.start(EMPTY, flags=LINKED, mentions=[(0, POINTER, 0, 0)])
    refused(file.end(), "graph|directory", path)


def with_page(**fields):
    file = CraftedFile("url")
    file.start(ITEM)
    file.fingerprints(fingerprint(b"a"))
    for name, value in fields.items():
        setattr(file.pages[0], name, value)
    return file.end()


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"birth": -1}, "not in the file"),
        ({"head": 10_000}, "not in the file"),
        ({"head": -1}, "not in the file"),
        ({"fingerprints": 10_000}, "not in the file"),
        ({"live": 2}, "not in the file"),
        ({"live": -1}, "not in the file"),
        ({"size": 0}, "not in the file"),
        ({"marks": 256}, "not in the file"),
        ({"slots": 2**32, "live": 2**32}, "not in the file"),
        ({"key": False}, "directory is invalid"),
        ({"head": 1}, "not a graphexport file"),
        ({"head": NEXT}, "no part of the page"),
        ({"slots": 2, "live": 2}, "does not match"),
    ],
)
def test_a_directory_must_name_pages_that_are_there(fields, complaint, path):
    refused(with_page(**fields), complaint, path)


@pytest.mark.parametrize("fields", [{"live": 0}, {"key": "tags"}, {"marks": GRAPH}])
def test_verify_finds_a_directory_that_hides_items(fields):
    verify_whole(read(with_page()))
    with pytest.raises(gx.FormatError):
        verify_whole(read(with_page(**fields)))


def test_a_count_must_be_backed_by_bytes():
    file = CraftedFile()
    file.start(EMPTY, slots=2**32 - 1)
    for partial in (False, True):
        with pytest.raises(gx.LimitError, match=r"Limits\.expansion"):
            read(bytes(file.data) if partial else with_page(slots=2**31), partial=partial)


@pytest.mark.parametrize("data", [b"", bytes(2), bytes(6)])
def test_fingerprints_must_be_one_for_each_slot(data, path):
    crafted = edited(with_page(), 1, payload=data)
    refused(crafted, "not the page's fingerprints", path, lambda reader: reader.get("a"))


def test_a_wrong_fingerprint_finds_no_item_and_fails_verification():
    reader = read(edited(with_page(), 1, payload=fingerprint(b"b")))
    assert "b" not in reader
    with pytest.raises(gx.FormatError, match="wrong fingerprints"):
        verify_whole(reader)


def test_verify_finds_a_key_that_two_current_items_have():
    file = CraftedFile("url")
    file.start(ITEM)
    file.start(ITEM)
    with pytest.raises(gx.FormatError, match="another current item"):
        verify_whole(read(file.end()))


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_an_unknown_flag_asks_for_a_later_release(at, partial):
    data = changed()
    data = edited(data, at, flags=records_of(data)[at][1].flags | 1 << 20)
    with pytest.raises(gx.FormatError, match="upgrade graphexport"):
        list(read(data, partial=partial))


def test_later_fields_are_skipped():
    file = CraftedFile()
    file.start(EMPTY)
    ((_, commit),) = records_of(bytes(file.data))
    later = pack(commit)[:4] + a.record(b"C", *commit._replace(flags=ENDS), "new")[4:]
    assert gx.loads(later) == [[]]
    assert read(later, partial=True).faults == []
