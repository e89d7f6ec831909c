"""Read the valid conformance files by spec/container.md, with nothing from graphexport.store."""

import json
import struct
from itertools import accumulate
from pathlib import Path

import msgpack
import pytest
from xxhash import xxh3_64_intdigest as xxh3

import graphexport as gx
from graphexport.codec.decode.decoder import decode_block
from graphexport.model import Classes

FILES = Path(__file__).parents[2] / "spec/conformance/files"
EXPECTED = json.loads((FILES / "expected.json").read_text())
MAGIC = b"\x89GX"


def frames(data):
    for piece in data.split(MAGIC + b"\1")[1:]:
        end = 2 + next(n for n, byte in enumerate(piece[1:]) if byte < 0x80)
        length = sum((byte & 0x7F) << 7 * n for n, byte in enumerate(piece[1:end]))
        content = piece[end + 4 : -4]
        assert piece[end : end + 4] == xxh3(piece[:end]).to_bytes(8, "little")[:4]
        assert (length, piece[-4:]) == (len(content), xxh3(content).to_bytes(8, "little")[:4])
        yield piece[:1], 4 + len(piece), msgpack.unpackb(content.replace(MAGIC + b"\0", MAGIC))


def roots(payload):
    return decode_block(payload, Classes(records_only=True), gx.Limits())[0]


def table(data, width, rows):
    return [column or [None] * rows for column in (roots(data)[0] if data else [None] * width)]


def key_bytes(key):
    if isinstance(key, tuple):
        return b"\xfft" + b"".join(struct.pack("<I", len(b)) + b for b in map(key_bytes, key))
    if isinstance(key, float):
        return b"\xfff" + struct.pack("<d", key)
    if isinstance(key, int):
        return b"\xffl%r" % key if isinstance(key, bool) else b"\xffi%x" % key
    return key.encode()


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("keyed")])
def test_keys_and_provenance_follow_the_spec(name):
    stored, replaced, number = [], set(), 0
    for kind, size, (_, *fields) in frames((FILES / name).read_bytes()):
        if kind == b"S":
            number, before, index = number + 1, len(stored), b""
            shift = before - fields[3]
        elif kind == b"B":
            count, first, field, _, _, notes, payload = fields
            assert first == len(stored) - before
            for item, key, source, time in zip(
                roots(payload), *table(notes, 3, count), strict=True
            ):
                key = item[field] if key is None else key
                source = key if source is True else source
                stored.append(
                    {"item": item, "source": source, "entry": [key, source, time, number]}
                )
        elif kind == b"N":
            gaps, sources, times = table(fields[1], 3, fields[0])
            for ordinal, source, time in zip(accumulate(gaps), sources, times, strict=True):
                one = stored[ordinal + shift]
                one["entry"][1:] = one["source"] if source is True else source, time, number
        elif kind == b"K":
            hashes = (xxh3(key_bytes(one["entry"][0])) for one in stored[before:])
            assert fields[1] == b"".join(one.to_bytes(8, "little")[:3] for one in hashes)
        else:
            assert (kind, fields[5]) == (b"E", index)
            gaps = table(fields[8], 1, 0)[0]
            replaced.update(ordinal + shift for ordinal in accumulate(gaps))
        index += kind + struct.pack("<QI", size, fields[0] if kind in b"BNK" else 0)

    current = sorted({key_bytes(one["entry"][0]): n for n, one in enumerate(stored)}.values())
    assert shift or replaced == set(range(len(stored))) - set(current)
    assert [stored[n]["item"] for n in current] == EXPECTED[name]["items"]
    entries = json.dumps(
        [stored[n]["entry"] for n in current], default=lambda time: {"$datetime": time.isoformat()}
    )
    assert entries == json.dumps(EXPECTED[name]["entries"])
