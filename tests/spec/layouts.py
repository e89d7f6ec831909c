"""Numbers, layouts and number streams, as spec/values.md defines them. See reader.py."""

import zstandard

MASK = 2**64 - 1
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
FLOAT, RENUMBERED = 20, 31
DELTA, SCALED, TABLE, UNSPLIT = 0x10, 0x20, 0x40, 0x80


class Invalid(Exception):
    """The input breaks a rule of the specification."""


def must(condition, rule):
    if not condition:
        raise Invalid(rule)


def unzigzag(number):
    return (number >> 1) ^ -(number & 1)


class Cursor:
    def __init__(self, data):
        self.data, self.at = bytes(data), 0

    @property
    def left(self):
        return len(self.data) - self.at

    def take(self, size):
        must(size <= self.left, "cut short")
        self.at += size
        return self.data[self.at - size : self.at]

    def byte(self):
        return self.take(1)[0]

    def varint(self):
        number = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            number |= (byte & 127) << shift
            if byte < 128:
                must(number <= MASK, "a varint must fit 64 bits")
                return number
        raise Invalid("a varint has at most ten bytes")

    def varints(self, count):
        return [self.varint() for _ in range(count)]

    def ended(self):
        end = self.data.find(255, self.at, self.at + 256)
        must(end >= 0, "an ENDED_STR has at most 255 bytes before its FF")
        return self.take(end - self.at + 1)[:-1]


class Column:
    """The one column of a serial body, or one of many, whose operands lie in `streams`."""

    def __init__(self, tokens, text, shared, streams=None):
        self.tokens, self.text, self.shared, self.streams = tokens, text, shared, streams
        self.inner = self
        self.models = []

    def operand(self, tag):
        if self.streams is not None:
            must(self.streams.get(tag), "a number stream is missing or used up")
            number = self.streams[tag].pop()
            return number - 2**64 if tag > FLOAT and number >> 63 else number
        if tag == FLOAT:
            return int.from_bytes(self.tokens.take(8), "little")
        return unzigzag(self.tokens.varint()) if tag > FLOAT else self.tokens.varint()

    def sized_text(self, size):
        return (self.shared if size >= 256 else self.text).take(size)

    def ended_text(self):
        return (self.shared if len(self.models) < 32 else self.text).ended()

    def finish(self):
        must(not (self.tokens.left or self.text.left or self.shared.left), "bytes are left over")
        must(not any((self.streams or {}).values()), "every stream must be used up")


def read_stream(body, most, seen, is_table=False):
    form, count = body.byte(), body.varint()
    width = form & 15
    must(width <= 8, "a width is 0 to 8")
    must(count <= most, "a stream has too many numbers")
    seen.update({("form", form & 0xF0), ("width", width)})
    if form & TABLE:
        must(not is_table, "a table has no table")
        must(not form & (DELTA | SCALED), "TABLE excludes DELTA and SCALED")
        table = read_stream(body, min(count, 65535), seen, is_table=True)
    else:
        base = unzigzag(body.varint())
        factor = body.varint() if form & SCALED else 1
    data = body.take(width * count)
    numbers, zeros = [], 0
    for index in range(count):
        own = data[index * width : (index + 1) * width] if form & UNSPLIT else data[index::count]
        raw = int.from_bytes(own, "little")
        if form & TABLE:
            zeros += raw == 0
            must((raw or zeros) <= len(table), "a table's entry must exist")
            numbers.append(table[(raw or zeros) - 1])
        elif form & DELTA:
            base = (base + factor * unzigzag(raw)) & MASK
            numbers.append(base)
        else:
            numbers.append((base + factor * raw) & MASK)
    return numbers


def read_columns(body, seen):
    count, names = body.varints(2)
    must(1 <= count <= 4096, "there are 1 to 4,096 columns")
    named, inner = body.varints(names), body.varints(count)
    must(max(named + inner) < count, "no such column")
    token_sizes, text_sizes, masks = (body.varints(count) for _ in range(3))
    must(max(masks) < 2**27, "a stream mask has 27 bits")
    tokens = [Cursor(body.take(size)) for size in token_sizes]
    streams = [{} for _ in masks]
    for own, mask, room in zip(streams, masks, token_sizes, strict=True):
        for bit in range(27):
            if mask >> bit & 1:
                own[5 + bit] = read_stream(body, room, seen)[::-1]
                room -= len(own[5 + bit])
    texts = [Cursor(body.take(size)) for size in text_sizes]
    shared = Cursor(body.take(body.left))
    columns = [Column(tokens[n], texts[n], shared, streams[n]) for n in range(count)]
    for column, number in zip(columns, inner, strict=True):
        column.inner = columns[number]
    return columns, [columns[number] for number in named]


def decompress(data, most, dictionary=None):
    try:
        must(data[:4] == ZSTD_MAGIC, "not a Zstandard frame")
        frame = zstandard.get_frame_parameters(data)
        must(frame.content_size <= most, "a body must state a size within the limits")
        must(frame.dict_id == 0, "a body uses no dictionary")
        stream = zstandard.ZstdDecompressor(dictionary).decompressobj()
        body = stream.decompress(data)
    except zstandard.ZstdError as error:
        raise Invalid(str(error)) from error
    must(stream.eof and not stream.unused_data, "a body is exactly one frame")
    return body


def open_payload(payload, size, seen):
    """Gives the columns, and the column of each name or, in the serial layout, None."""
    rest = Cursor(payload.lstrip(b"\0"))
    if rest.left < len(payload):
        seen.add(("padding", True))
    layout = rest.byte()
    must(1 <= layout <= 4, "no such layout")
    seen.add(("layout", layout))
    if layout in (2, 3):
        rest = Cursor(decompress(rest.take(rest.left), min(2**32, 8192 * size)))
    return ([Column(rest, rest, rest)], None) if layout <= 2 else read_columns(rest, seen)
