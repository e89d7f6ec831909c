"""Write the value files in values/, and values/expected.json, which says how each must read.

    python -m spec.conformance.make_values

The files are assembled token by token and the results are written out here. Neither graphexport nor
a compressor has a part in them, so they are the same on every machine.
"""

import json
import struct
from pathlib import Path

from tests.support import assembler as a
from tests.support.assembler import FALSE, NEXT_TEXT, NONE, TRUE, integer, list_of, text, uint

RENUMBERED = 31
DELTA, SCALED, TABLE, UNSPLIT = 0x10, 0x20, 0x40, 0x80
DAY = 86_400_000_000
KINDS = list(enumerate(a.KINDS))
POINT = a.define_class("spec.GridPoint", "object", "x", "y")
FACTORIES = (None, "list", "dict", "set", "int", "float", "str", "bool", "bytes", "tuple")
FACTORIES += ("frozenset", "complex", "bytearray", "deque", "Counter", "OrderedDict", "defaultdict")


def good(name, value, *tokens, layout=a.SERIAL):
    return name, bytes([layout]) + b"".join(tokens), {"value": value}


def bad(name, *tokens, layout=a.SERIAL, error="invalid"):
    return f"bad-{name}", bytes([layout]) + b"".join(tokens), {"error": error}


def each(name, *pairs, before=b""):
    """A list, from a token and a result for each element."""
    tokens, values = zip(*pairs, strict=True)
    return good(name, ["list", *values], before, list_of(*tokens))


def std(name, *parts):
    """A standard type, whose parts are integers, strings or tokens."""
    writers = {int: integer, str: text, bytes: bytes}
    return a.standard(name, *(writers[type(part)](part) for part in parts))


def big(number):
    return {"int": str(number)}


def real(digits):
    return {"float": digits}


def ref(number):
    return {"ref": number}


def ended(string):
    return bytes([a.ENDED_STR]) + string.encode() + b"\xff"


def renumbered(difference, back=0):
    return a.token(RENUMBERED, a.zigzag(difference)) + bytes([32 + back])


def spliced(dropped, own, back=0, keeps_end=False):
    return bytes([a.ENDED_STR, 0x80 + 2 * back + keeps_end, dropped]) + own + b"\xff"


def nested(height, token=NONE, value=None):
    return nested(height - 1, list_of(token), ["list", value]) if height else (token, value)


def varints(*numbers):
    return b"".join(map(a.varint, numbers))


def zstd(body, header=None):
    """A Zstandard frame of one raw block."""
    header = header or bytes([0x20, len(body)])
    return b"\x28\xb5\x2f\xfd" + header + (len(body) << 3 | 1).to_bytes(3, "little") + body


def column(tokens, streams=(), own_text=b"", inner=0):
    return bytes(tokens), dict(streams), own_text, inner


def columns(*each_column, names=(), shared=b""):
    tokens, streams, texts, inner = zip(*each_column, strict=True)
    masks = [sum(1 << tag - 5 for tag in own) for own in streams]
    head = varints(len(tokens), len(names), *names, *inner, *map(len, tokens + texts), *masks)
    numbers = [own[tag] for own in streams for tag in sorted(own)]
    return b"".join([head, *tokens, *numbers, *texts, shared])


def stream(form, count, *rest):
    """`rest` has an int for each varint, and bytes for a table or the raw numbers."""
    tail = [varints(part) if type(part) is int else part for part in rest]
    return b"".join([bytes([form]), varints(count), *tail])


def numbers(packed, count, tag=a.UINT):
    """The column body of a list of `count` tokens, whose operands are in one stream."""
    return columns(column(a.token(a.LIST, count) + bytes([tag]) * count, {tag: packed}))


def scalars():
    yield each("constants", (NONE, None), (FALSE, False), (TRUE, True))
    yield each(
        "integers",
        *[(integer(number), number) for number in (0, 79, 80, -1, 300)],
        (uint(2**64 - 1), big(2**64 - 1)),
        (a.token(a.INT, a.zigzag(2**63 - 1)), big(2**63 - 1)),
        *[(integer(number), big(number)) for number in (-(2**63), 2**64, -(2**70))],
        (a.token(a.BIG_INT, 0), 0),
        (a.token(a.BIG_INT, 2) + b"\xff\xff", -1),
    )
    yield each("varint-longer-forms", (b"\x09\x05", 5), (b"\x09\x85" + b"\x80" * 8 + b"\0", 5))
    yield bad("varint-eleven-bytes", b"\x09" + b"\x80" * 10 + b"\0")
    yield bad("varint-65-bits", b"\x09" + b"\xff" * 9 + b"\x02")
    yield bad("varint-cut", b"\x09\x80")
    yield each("floats", *[(a.double(float(x)), real(x)) for x in ("-0.0", "5e-324", "-inf")])
    places = ["-123456789.0", "-12345678.9", "-1234567.89", "-123456.789", "-12345.6789"]
    places += ["-1234.56789", "-123.456789", "-12.3456789", "-1.23456789"]
    yield each("decimals", *[(a.decimal(-123456789, n), real(x)) for n, x in enumerate(places)])
    yield good("decimal-rounds-twice", real("900719925474099.2"), a.decimal(2**53 + 1, 1))
    yield bad("float-nan", a.double(float("nan")))
    yield bad("float-cut", a.double(1.0)[:-1])


def texts():
    yield each("strings", *[(text(x), x) for x in ("", "\0", "é€😀", "x" * 47, "y" * 48)])
    yield good("surrogates", {"str": [0xD83D, 0xDE00]}, b"\x76\xed\xa0\xbd\xed\xb8\x80")
    yield bad("utf8-overlong", b"\x72\xc0\x80")
    yield bad("utf8-too-high", b"\x74\xf4\x90\x80\x80")
    yield bad("utf8-incomplete", b"\x72\xe2\x82")
    yield bad("string-cut", text("abc")[:-1])
    yield each("ended-strings", *[(ended(x), x) for x in ("", "é", "x" * 255)])
    yield bad("ended-too-long", ended("x" * 256))
    yield bad("ended-without-end", ended("abc")[:-1])
    values = ["a", "b", {"bytes": "ff"}, big(2**64), "c"]
    tokens = [text("a"), ended("b"), a.binary(b"\xff"), integer(2**64), text("c")]
    again = [a.text_ref(1), NEXT_TEXT, NEXT_TEXT, text("d"), NEXT_TEXT, b"\x08\x00"]
    values += ["b", {"bytes": "ff"}, big(2**64), "d", "c", "a"]
    yield good("text-references", ["list", *values], list_of(*tokens, *again))
    after = list_of(NEXT_TEXT, a.text_ref(0))
    shapes = a.dict_shape("a", "b") + a.dict_shape(a.text_ref(0))
    yield good("texts-of-definitions", ["list", "b", "a"], shapes, after)
    yield bad("text-ref-ahead", list_of(a.text_ref(0), text("a")))
    yield bad("next-text-first", list_of(text("a"), NEXT_TEXT))
    yield bad("next-text-past-end", list_of(text("a"), a.text_ref(0), NEXT_TEXT))
    yield each(
        "renumbered",
        (ended("2026-01-31"), "2026-01-31"),
        (renumbered(70), "2026-02-01"),
        (text("7"), "7"),
        (renumbered(-20260130, 1), "0000-00-01"),
        (ended("no digits"), "no digits"),
        (renumbered(0), "no digits"),
        (ended("0" + "9" * 24), "0" + "9" * 24),
        (renumbered(10**18 - 1), "1" + "0" * 6 + "9" * 17 + "8"),
        (a.text_ref(1), "2026-02-01"),
    )
    models = [(ended(f"{n}"), f"{n}") for n in range(33)]
    yield each("renumbered-oldest-model", *models, (renumbered(5, 31), "6"))
    yield bad("renumbered-model-too-old", list_of(*(t for t, _ in models), renumbered(5, 32)))
    yield bad("renumbered-without-model", list_of(text("1"), renumbered(1)))
    yield bad("renumbered-low-byte", list_of(ended("1"), renumbered(1, -1)))
    yield bad("renumbered-not-ascii", list_of(ended("é1"), renumbered(1)))
    yield bad("renumbered-negative", list_of(ended("1"), renumbered(-2)))
    yield bad("renumbered-overflow", list_of(ended("9-9"), renumbered(1)))
    yield bad("renumbered-no-digits", list_of(ended("a"), renumbered(1)))
    yield bad("renumbered-too-far", list_of(ended("0" * 20), renumbered(10**18)))


def splices():
    yield each(
        "spliced",
        (text("Austin, Nevada"), "Austin, Nevada"),
        (spliced(0, b"near ", keeps_end=True), "near Austin, Nevada"),
        (spliced(6, b"Texas", back=1), "Austin, Texas"),
        (a.text_ref(0), "Austin, Nevada"),
        (spliced(8, b"", keeps_end=True), "Nevada"),
        (spliced(6, b"1"), "1"),
        (renumbered(1), "2"),
    )
    yield each("spliced-inside-character", (text("aé"), "aé"), (spliced(1, b"\xa8"), "aè"))
    others = [(text(letter), letter) for letter in "abcdefghijklmnopq"]
    yield each("spliced-furthest", *others, (spliced(0, b"!", 15), "b!"))
    yield bad("spliced-too-far", list_of(*(token for token, _ in others), spliced(0, b"", 16)))
    yield bad("spliced-without-neighbour", list_of(text("a"), spliced(0, b"", 1)))
    yield bad("spliced-onto-bytes", list_of(a.binary(b"a"), spliced(0, b"")))
    yield bad("spliced-onto-long", list_of(text("a" * 256), spliced(9, b"")))
    yield bad("spliced-drops-too-much", list_of(text("a"), spliced(2, b"")))
    yield bad("spliced-one-byte", list_of(text("a"), b"\x04\x80\xff"))
    yield bad("spliced-too-long", list_of(text("a" * 255), spliced(0, b"b")))
    yield bad("spliced-not-utf8", list_of(text("é"), spliced(1, b"")))


def definitions():
    yield each(
        "shapes",
        (a.shaped(0), ["dict"]),
        (a.shaped(1, uint(1), TRUE), ["object", "spec.GridPoint", ["x", "y"], "y", 1, "z", True]),
        (a.shaped(2, uint(1), uint(2)), ["dict", "b", 1, "a", 2]),
        before=a.dict_shape() + POINT + a.instance_shape(0, "y", "z") + a.dict_shape("b", "a"),
    )
    kinds = [a.define_class("spec.Any", kind) + a.instance_shape(n) for n, kind in KINDS]
    pairs = [(a.shaped(n), [kind, "spec.Any", []]) for n, kind in KINDS]
    yield each("kinds-with-one-name", *pairs, before=b"".join(kinds))
    wide = b"\x11\x00" + a.token(a.BIG_INT, 1) + b"\x05" + ended("spec.Any") + b"\x13\x00\x15\x00"
    yield good("definition-other-tokens", ["item", "spec.Any", []], wide, b"\x0f\x00")
    yield good("unused-shape-name-twice", None, a.dict_shape("a", "a"), NONE)
    yield good("class-name-longest", None, a.define_class("é" * 4096, "object"), NONE)
    yield bad("class-name-too-long", a.define_class("x" * 4097, "object"), NONE)
    yield bad("dict-name-twice", a.dict_shape("a", "a"), a.shaped(0, NONE, NONE))
    yield bad("field-twice", POINT, a.instance_shape(0, "x", "x"), a.shaped(0, NONE, NONE))
    yield bad("kind-unknown", b"\x11\x00", uint(6), text("spec.Any"), NONE)
    yield bad("kind-is-bool", b"\x11\x00", TRUE, text("spec.Any"), NONE)
    yield bad("class-after-shape", a.instance_shape(0), POINT, NONE)
    yield bad("name-is-bytes", a.dict_shape(a.binary(b"a")), NONE)
    yield bad("shape-unknown", a.dict_shape(), a.shaped(1))
    yield bad("definition-in-value", list_of(a.dict_shape()))
    yield bad("definition-after-value", NONE, a.dict_shape())
    yield bad("no-root", a.dict_shape())
    yield bad("two-roots", NONE, NONE)
    yield bad("parts-missing", list_of(NONE, NONE)[:-1])
    yield bad("parts-huge", a.token(a.LIST, 2**64 - 1), NONE)


def marked_class(marks, *more):
    """spec.Any, which declares `a` and `b`, and a shape with `a`."""
    head = a.token(a.DEFINE_CLASS, 2) + uint(marks) + text("spec.Any") + text("a") + text("b")
    return b"".join([head, *more, a.instance_shape(0, "a")])


def marks():
    hidden, shown_as = (uint(2), text("b"), text("c")), text("a")
    valid = {
        "from-state": (32, (), {"from_state": True}),
        "hidden": (64, hidden, {"hidden": ["b", "c"]}),
        "shown-as": (128, [shown_as], {"shown_as": "a"}),
        "all": (
            224,
            [*hidden, shown_as],
            {"hidden": ["b", "c"], "shown_as": "a", "from_state": True},
        ),
    }
    for name, (number, more, result) in valid.items():
        value = ["model", "spec.Any", ["a", "b"], result, "a", 1]
        yield good(f"marks-{name}", value, marked_class(number + 4, *more), a.shaped(0, uint(1)))
    value = ["object", "spec.Any", ["a", "b"], "a", 1]
    yield good("marks-none-hidden", value, marked_class(64, uint(0)), a.shaped(0, uint(1)))
    invalid = {
        "unknown": marked_class(256),
        "kind-unknown": marked_class(32 + 6),
        "count-is-bool": marked_class(64, TRUE, text("b")),
        "count-negative": marked_class(64, integer(-1)),
        "count-huge": marked_class(64, uint(2**40)),
        "hidden-is-bytes": marked_class(64, uint(1), a.binary(b"b")),
        "shown-as-none": marked_class(128, NONE),
    }
    yield from (bad(f"marks-{name}", tokens, NONE) for name, tokens in invalid.items())


def nodes():
    yield each(
        "references",
        (a.tuple_of(), ["tuple"]),
        (list_of(), ["list"]),
        (std("date", 0), {"date": "2000-01-01"}),
        (a.tuple_of(NONE), ["tuple", None]),
        (a.ref(1), ref(1)),
        (a.ref(2), {"date": "2000-01-01"}),
        (a.back(0), ref(2)),
        (b"\x0b\x03", ref(0)),
    )
    yield bad("ref-ahead", list_of(a.ref(1), list_of()))
    yield bad("back-too-far", list_of(a.back(1)))
    yield bad("ref-to-empty-tuple", list_of(a.tuple_of(), a.ref(1)))
    yield bad("ref-in-own-parts", std("datetime", 0, a.ref(0)))
    yield good("cycle-tuple", ["tuple", ["list", ref(0)]], a.tuple_of(list_of(a.ref(0))))
    holder = POINT + a.instance_shape(0, "x")
    point = ["object", "spec.GridPoint", ["x", "y"], "x"]
    for name in ("set", "frozenset"):
        looped = std(name, a.shaped(0, a.ref(0)))
        yield good(f"cycle-{name}", [name, [*point, ref(0)]], holder, looped)
    keyed = a.tuple_of(a.shaped(0, std("dict", a.ref(0), NONE)), uint(1))
    yield good("unfinished-key", ["tuple", [*point, ["dict", ref(0), None]], 1], holder, keyed)
    tree = ["dict", "a", ["list", 1, ["tuple"]]]
    yield each(
        "copies",
        (a.shaped(0, list_of(uint(1), a.tuple_of())), tree),
        (a.copy(1), tree),
        (a.back(0), ref(4)),
        (list_of(a.copy(4)), ["list", tree[2]]),
        (a.copy(5), ["list", tree[2]]),
        (a.ref(8), ref(8)),
        before=a.dict_shape("a"),
    )
    token, value = nested(32)
    yield each("copy-highest", (token, value), (a.copy(1), value))
    yield bad("copy-too-high", list_of(nested(33)[0], a.copy(1)))
    yield bad("copy-too-high-by-copy", list_of(token, list_of(a.copy(1)), a.copy(33)))
    yield bad("copy-unfinished", list_of(a.copy(0)))
    yield bad("copy-ahead", list_of(a.copy(1), list_of()))
    yield bad("copy-with-ref", list_of(list_of(), list_of(a.ref(1)), a.copy(2)))
    yield bad("copy-with-tuple", list_of(list_of(a.tuple_of(NONE)), a.copy(1)))
    yield bad("copy-of-standard-dict", list_of(std("dict"), a.copy(1)))
    yield bad("copy-of-instance", holder, list_of(a.shaped(0, NONE), a.copy(1)))
    wide = [list_of(*[NONE] * 200), list_of(*[a.copy(1)] * 200), *[a.copy(2)] * 100]
    yield bad("too-many-values", list_of(*wide), error="limit")


def containers():
    for name in ("dict", "OrderedDict", "Counter"):
        yield good(name, [name, 2, "b", "a", ref(0)], std(name, 2, "b", "a", a.ref(0)))
        yield bad(f"{name}-odd", std(name, 1))
        yield bad(f"{name}-equal-keys", std(name, 1, NONE, TRUE, NONE))
    for name in ("set", "frozenset"):
        members = std(name, a.tuple_of(NONE), 1, "a")
        yield each(name, (std(name), [name]), (members, [name, "a", 1, ["tuple", None]]))
        yield bad(f"{name}-equal-members", std(name, a.decimal(1, 0), std("Decimal", "1.0")))
        yield bad(f"{name}-unhashable", std(name, a.tuple_of(list_of())))
    nan, shown = std("nan", a.binary(b"\1\0\0\0\0\0\xf8\x7f")), real("nan:7ff8000000000001")
    yield good("set-two-nans", ["set", shown, shown], std("set", nan, nan))
    yield bad("set-one-nan-twice", std("set", nan, a.back(0)))
    yield bad("dict-unhashable", std("dict", list_of(), NONE))
    made = [
        (std("defaultdict", n, 1, 2), ["defaultdict", f, 1, 2]) for n, f in enumerate(FACTORIES)
    ]
    yield each("defaultdict", *made)
    full = std("deque", 2, 1, a.ref(0))
    yield each("deque", (std("deque", NONE), ["deque", None]), (full, ["deque", 2, 1, ref(0)]))


def atoms():
    raw, uuid = a.binary(bytes(range(16))), "00010203-0405-0607-0809-0a0b0c0d0e0f"
    paris, zone = std("ZoneInfo", "Europe/Paris"), std("timezone", -1, "Own")
    valid = {
        "nan": [([a.binary(struct.pack("<d", 1.5))], real("1.5"))],
        "bytearray": [([a.binary(b"ab")], ["bytearray", "6162"])],
        "complex": [([a.binary(struct.pack("<dd", 1.5, -0.0))], {"complex": ["1.5", "-0.0"]})],
        "Decimal": [([x], x) for x in ("-1.50", "1E+30", "-Infinity", "sNaN12")],
        "Fraction": [([-2, 3], [-2, 3]), ([2, 4], [2, 4])],
        "UUID": [([raw], [uuid, "unknown"]), ([raw, 0], [uuid, "safe"])],
        "date": [([8986], "2024-02-28"), ([-743628], "0001-01-01"), ([2975999], "9999-12-31")],
        "time": [([DAY - 1], ["23:59:59.999999", None, 0]), ([0, NONE, 1], ["00:00:00", None, 1])],
        "datetime": [
            ([-1, zone], ["1999-12-31T23:59:59.999999", {"timezone": [-1, "Own"]}, 0]),
            ([31 * DAY, paris, 1], ["2000-02-01T00:00:00", {"ZoneInfo": "Europe/Paris"}, 1]),
        ],
        "timedelta": [([-1], -1), ([10**9 * DAY - 1], big(10**9 * DAY - 1))],
        "timezone": [([0], [0]), ([DAY - 1, ""], [DAY - 1, ""])],
        "PurePosixPath": [(["/a/b"], "/a/b")],
        "PureWindowsPath": [(["C:\\a"], "C:\\a")],
        "PosixPath": [(["a/b"], "a/b")],
        "WindowsPath": [(["C:\\a"], "C:\\a")],
    }
    valid["UUID"].append(([raw, -1], [uuid, "unsafe"]))
    for name, rows in valid.items():
        key = name.removeprefix("Pure")
        plain = name in ("nan", "bytearray", "complex")
        yield each(name, *[(std(name, *parts), x if plain else {key: x}) for parts, x in rows])
    invalid = {
        "defaultdict": {"empty": [], "factory": [17], "negative": [-1], "odd": [0, 1]},
        "deque": {"empty": [], "too-long": [1, 1, 2], "bool": [TRUE], "huge": [2**63]},
        "bytearray": {"string": ["a"], "two-parts": [raw, raw]},
        "nan": {"size": [raw]},
        "complex": {"size": [a.binary(bytes(8))]},
        "Decimal": {"syntax": ["1,5"], "integer": [1]},
        "Fraction": {"zero": [1, 0], "negative": [1, -2], "one-part": [1]},
        "UUID": {"size": [a.binary(bytes(15))], "safety": [raw, 1], "none": [raw, NONE]},
        "date": {"february-30": [60], "year-0": [-743629], "year-10000": [2976000], "bool": [TRUE]},
        "time": {"negative": [-1], "next-day": [DAY], "fold": [0, NONE, 2], "zone": [0, "UTC"]},
        "datetime": {"february-30": [60 * DAY], "fold": [0, NONE, TRUE], "empty": []},
        "timedelta": {"float": [a.double(1.0)], "huge": [10**9 * DAY]},
        "timezone": {"whole-day": [-DAY], "name": [0, NONE]},
        "ZoneInfo": {"unknown": ["Nowhere/Town"], "path": ["../UTC"]},
        "PurePosixPath": {"bytes": [raw]},
    }
    for name, rows in invalid.items():
        yield from (bad(f"{name}-{fault}", std(name, *parts)) for fault, parts in rows.items())
    yield bad("code-unknown", a.token(a.STANDARD, 32 + 23), text("a"))


def layouts():
    one = columns(column(TRUE))
    yield good("padding", True, b"\0\0\1", TRUE, layout=0)
    yield good("serial-compressed", True, zstd(TRUE), layout=2)
    yield good("columns-compressed", True, zstd(one), layout=3)
    yield bad("only-padding", layout=0)
    yield bad("layout-unknown", TRUE, layout=5)
    yield bad("zstd-without-size", zstd(TRUE, b"\0\0"), layout=2)
    yield bad("zstd-wrong-size", zstd(TRUE, b"\x20\2"), layout=2)
    yield bad("zstd-dictionary", zstd(TRUE, b"\x21\7\1"), layout=2)
    yield bad("zstd-two-frames", zstd(TRUE), zstd(b""), layout=2)
    yield bad("zstd-cut", zstd(TRUE)[:-1], layout=2)
    head = a.token(a.BYTES, 100 << 17)
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(head) + (100 << 17))
    runs = [(1 << 20 | 2 | last).to_bytes(3, "little") + b"\0" for last in [0] * 99 + [1]]
    yield bad(
        "too-many-bytes", frame, bytes([len(head) << 3, 0, 0]), head, *runs, layout=2, error="limit"
    )

    # Texts 0 and 1 are the names a and b; text 2 is an a with another column.
    rows = columns(
        column([0xD2, 0x71, 0x71, 0xD1, 0x71, 0xD1, 0xE1, 0xC3], own_text=b"aba", inner=3),
        column([0x72], own_text=b"hi"),
        column([0xC1, a.UINT], {a.UINT: stream(0, 1, 600)}, inner=4),
        column([0xA0, 0xA1, 0xA2]),
        column([1, 2]),
        names=[1, 2, 4],
    )
    dicts = [["dict", "a", "hi", "b", ["list", False]], ["dict", "a", True], ["dict", "b", 300]]
    yield good("columns", ["list", *dicts], rows, layout=4)
    sizes = {a.STR: stream(1, 2, 510, b"\0\1"), a.LIST: stream(0, 1, 70)}
    tokens = [a.LIST, a.STR, *[a.ENDED_STR] * 31, RENUMBERED, 32, a.ENDED_STR, a.STR]
    own = column(tokens, {**sizes, RENUMBERED: stream(0, 1, 1)}, b"x" * 255 + b"own\xff")
    strings = ["list", "x" * 255, *["5"] * 31, "4", "own", "y" * 256]
    yield good(
        "columns-shared-text", strings, columns(own, shared=b"5\xff" * 31 + b"y" * 256), layout=4
    )
    first, second = column([0xC2], inner=1), column([0xC1, RENUMBERED, 32], inner=2)
    second[1][RENUMBERED] = stream(0, 1, 2)
    faults = {
        "model-of-another": columns(first, second, column([a.ENDED_STR]), shared=b"1\xff"),
        "none": varints(0, 0),
        "too-many": columns(column(TRUE), *[column(b"")] * 4096),
        "name-column": columns(column(TRUE), names=[1]),
        "inner-column": columns(column(TRUE, inner=1)),
        "name-without-column": columns(column([0xD1, 0x71, 0], own_text=b"a")),
        "mask": columns(column(TRUE, {32: stream(0, 0, 0)})),
        "cut": one[:-1],
        "tokens-missing": columns(column([0xC1, 0], inner=1), column(b"")),
        "tokens-left": columns(column(TRUE), column(TRUE)),
        "text-left": columns(column(TRUE, own_text=b"a")),
        "shared-text-left": one + b"a",
        "text-misplaced": columns(column([0x71]), shared=b"a"),
        "stream-missing": columns(column([a.UINT])),
    }
    yield from (bad(f"columns-{name}", body, layout=4) for name, body in faults.items())


def streams():
    table = stream(1 | DELTA, 3, 200, b"\0\2\2")
    valid = {
        "constant": (stream(0, 2, 14), [7, 7]),
        "planes": (stream(2, 3, 2, b"\1\2\3\0\1\2"), [2, 259, 516]),
        "unsplit": (stream(2 | UNSPLIT, 3, 2, b"\1\0\2\1\3\2"), [2, 259, 516]),
        "widest": (stream(8, 2, 2, b"\xfe\xff" + b"\xff" * 14), [big(2**64 - 1), 0]),
        "scaled": (stream(1 | SCALED, 2, 10, 100, b"\0\3"), [5, 305]),
        "delta": (stream(1 | DELTA, 3, 20, b"\2\4\1"), [11, 13, 12]),
        "delta-scaled": (stream(1 | DELTA | SCALED, 2, 200, 10, b"\2\3"), [110, 90]),
        "delta-unsplit": (stream(2 | DELTA | SCALED | UNSPLIT, 2, 0, 2, b"\0\2\1\0"), [512, 510]),
        "table": (stream(1 | TABLE, 4, table, b"\0\3\0\1"), [100, 102, 101, 100]),
        "table-unsplit": (stream(2 | TABLE | UNSPLIT, 3, table, b"\2\0\0\0\2\0"), [101, 100, 101]),
        "table-no-width": (stream(TABLE, 3, table), [100, 101, 102]),
    }
    for name, (packed, values) in valid.items():
        yield good(f"stream-{name}", ["list", *values], numbers(packed, len(values)), layout=4)
    signed = numbers(stream(1, 2, 3, b"\0\3"), 2, a.INT)
    yield good("stream-signed", ["list", -2, 1], signed, layout=4)
    doubles = numbers(stream(1 | SCALED, 2, 0, 2**62, b"\1\3"), 2, a.FLOAT)
    yield good("stream-floats", ["list", real("2.0"), real("-2.0")], doubles, layout=4)
    yield good("stream-empty", ["list"], numbers(stream(0, 0, 0), 0), layout=4)
    invalid = {
        "width": stream(9, 2, 0, bytes(18)),
        "short": stream(0, 1, 0),
        "left-over": stream(0, 3, 0),
        "huge": stream(0, 2**40, 0),
        "cut": stream(1, 2, 0, b"\0"),
        "table-delta": stream(TABLE | DELTA, 2, stream(0, 2, 0)),
        "table-scaled": stream(TABLE | SCALED, 2, stream(0, 2, 0)),
        "table-in-table": stream(TABLE, 2, stream(TABLE, 2, stream(0, 2, 0))),
        "table-too-long": stream(TABLE, 2, table),
        "table-entry": stream(1 | TABLE, 2, stream(0, 1, 0), b"\0\2"),
        "table-used-up": stream(TABLE, 2, stream(0, 1, 0)),
    }
    yield from (bad(f"stream-{name}", numbers(x, 2), layout=4) for name, x in invalid.items())


def value_frame(payload, version):
    return a.SIGNATURE[:3] + bytes([version]) + a.frame(b"V", payload)[4:]


def files():
    """The content of each file, by its name."""
    groups = scalars, texts, splices, definitions, marks, nodes
    groups += containers, atoms, layouts, streams
    cases = [(f"{name.lower()}.gx", *rest) for group in groups for name, *rest in group()]
    rows = [f"  {json.dumps(name)}: {json.dumps(result)}" for name, _, result in cases]
    made = {name: value_frame(payload, 1 + ("marks-" in name)) for name, payload, _ in cases}
    assert len(made) == len(cases), "two cases have one name"
    return made | {"expected.json": ("{\n" + ",\n".join(rows) + "\n}\n").encode()}


if __name__ == "__main__":
    for name, content in files().items():
        (Path(__file__).with_name("values") / name).write_bytes(content)
