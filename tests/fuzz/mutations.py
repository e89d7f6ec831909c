"""Change bytes in ways that a parser of tokens and varints may get wrong."""

import msgpack

from tests.support import assembler as a

NUMBERS = [0, 1, 2, 3, 7, 8, 31, 32, 127, 128, 255, 256, 4095, 4096, 65535]
NUMBERS += [(1 << bits) - less for bits in (31, 32, 55, 56, 61, 62, 63) for less in (0, 1)]
NUMBERS += [(1 << 64) - 1]
_VARINTS = [a.varint(number) for number in NUMBERS]
_SMALL_TOKENS = [a.token(tag, operand) for tag in range(a.TEXT_REF, 20) for operand in range(6)]
_SMALL_TOKENS += [a.standard_head(name, size) for name in a.STANDARD_TYPES for size in range(4)]


def mutated(data, others, random):
    """`data` after one to four edits, some of which take pieces of the `others`."""
    data = bytearray(data)
    bits = random.getrandbits
    for _ in range(1 + (bits(2) & bits(2))):
        at, kind = bits(24) % (len(data) + 1), bits(4)
        if at == len(data):
            data.append(bits(8))
        # Edits that keep the length come first, as only they leave a directory of streams valid.
        elif kind < 3:
            data[at] ^= 1 << bits(3)
        elif kind < 6:
            data[at] = data[at] + bits(3) - 4 & 0xFF
        elif kind < 8:
            data[at] = bits(8) if kind == 6 else bits(5)
        elif kind < 10:
            data[at] = data[bits(24) % len(data)]
        elif kind < 12:
            data[at : at + bits(1)] = random.choice(_SMALL_TOKENS)
        elif kind == 12:
            data[at : at + 1] = random.choice(_VARINTS)
        elif kind == 13:
            del data[at : at + 1 + (bits(4) & bits(4))]
        else:
            source = data if kind == 14 else random.choice(others)
            start = bits(24) % (len(source) + 1)
            data[at : at + bits(3)] = source[start : start + 1 + bits(4)]
    return bytes(data)


def records_of(data):
    """An item file as a list of [kind, fields]."""
    records = []
    for frame in data.split(a.SIGNATURE)[1:]:
        header = 1 + next(size for size in range(1, 10) if frame[size] < 0x80) + 4
        magic = a.SIGNATURE[:3]
        records.append([frame[:1], msgpack.unpackb(frame[header:-4].replace(magic + b"\0", magic))])
    return records


def mutated_file(records, others, random):
    """A file of these records with one changed, and with valid checksums."""
    records = [(kind, list(fields)) for kind, fields in records]
    position = random.randrange(len(records))
    fields = records[position][1]
    nested = [index for index, field in enumerate(fields) if type(field) is bytes]
    choice = random.random()
    if choice < 0.75 and nested:
        index = random.choice(nested)
        fields[index] = mutated(fields[index], others, random)
    elif choice < 0.9:
        index = random.randrange(len(fields))
        fields[index] = random.choice([*NUMBERS, None, True, "url", random.choice(others)])
    elif choice < 0.95:
        del records[position]
    else:
        records.insert(random.randrange(len(records)), records[position])
    return assemble(records)


def assemble(records):
    """An index lists the size of each frame of its run, which is put right here."""
    frames, start = [], 0
    for kind, fields in records:
        start = len(frames) if kind == b"S" else start
        if kind == b"E" and type(fields[6]) is bytes:
            index = bytearray(fields[6])
            for at, frame in zip(range(1, len(index) - 8, 13), frames[start:], strict=False):
                index[at : at + 8] = len(frame).to_bytes(8, "little")
            fields = [*fields[:6], bytes(index), *fields[7:]]
        frames.append(a.record(kind, *fields))
    return b"".join(frames)
