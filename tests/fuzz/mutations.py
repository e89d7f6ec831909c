"""Change bytes in ways that a parser of tokens and varints may get wrong."""

import graphexport as gx
from tests.support import assembler as a
from tests.support.records import TABLES, columns_of, reassemble, table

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


def mutated_file(records, others, random):
    """A file of these records with one changed, and with valid checksums."""
    records = list(records)
    position = random.randrange(len(records))
    offset, record = records[position]
    nested = [name for name, field in record._asdict().items() if type(field) is bytes]
    tables = [name for name in nested if name in TABLES]
    distances = [abs(offset - other) for other, _ in records]
    choice, fields = random.random(), {}
    if choice < 0.35 and tables:
        name = random.choice(tables)
        fields[name] = _mutated_table(getattr(record, name), distances, random)
    elif choice < 0.7 and nested:
        name = random.choice(nested)
        fields[name] = mutated(getattr(record, name), others, random)
    elif choice < 0.76 and hasattr(record, "flags"):
        fields["flags"] = record.flags ^ 1 << random.randrange(9)
    elif choice < 0.92:
        awkward = [*NUMBERS, *distances, None, True, "url", random.choice(others)]
        fields[random.choice(record._fields)] = random.choice(awkward)
    elif choice < 0.96:
        del records[position]
    else:
        records.insert(random.randrange(len(records)), records[position])
    if fields:
        records[position] = offset, record._replace(**fields)
    return reassemble(records)


def _mutated_table(data, distances, random):
    """A table that still decodes, so that what it says is put to the test."""
    try:
        columns = [list(column or ()) for column in columns_of(data)]
    except gx.GraphExportError:
        return data
    columns += [[] for _ in range(random.choice([0, 0, 0, 1, 3]))]
    at, column = random.getrandbits(8), random.choice(columns)
    cell = random.choice(random.choice([range(-1, 8), range(8), NUMBERS, distances]))
    if not column or random.random() < 0.1:
        column.append(cell)
    elif random.random() < 0.1:  # Columns of one length stay so.
        for other in [other for other in columns if len(other) == len(column)]:
            row = at % len(other)
            other[row : row + 1] = [other[row]] * (at & 2)
    else:
        column[at % len(column)] = cell
    return table(*[column or None for column in columns])
