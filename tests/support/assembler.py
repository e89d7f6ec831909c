"""Assemble blocks token by token, valid or not. It shares no code with the library.

Each function gives the bytes of one token, with its parts, in the serial layout:

    value_file(dict_shape("a"), shaped(0, list_of(uint(1), ref(0))))
"""

import struct

import msgpack
import xxhash
import zstandard

SIGNATURE = b"\x89GX\x01"
PADDING, SERIAL, SERIAL_ZSTD, COLUMNS_ZSTD, COLUMNS = range(5)

NONE, FALSE, TRUE, NEXT_TEXT = (bytes([tag]) for tag in range(4))
ENDED_STR, STR, BYTES, BIG_INT, TEXT_REF, UINT, REF, BACK, COPY = range(4, 13)
LIST, TUPLE, SHAPED, STANDARD, DEFINE_CLASS, DEFINE_DICT, DEFINE_INSTANCE = range(13, 20)
FLOAT, INT, DECIMAL = range(20, 23)

KINDS = ("object", "tuple", "enum", "custom", "model", "item")
STANDARD_TYPES = (
    *("dict", "set", "frozenset", "OrderedDict", "Counter", "defaultdict", "deque", "bytearray"),
    *("nan", "complex", "Decimal", "Fraction", "UUID", "date", "time", "datetime", "timedelta"),
    *("timezone", "ZoneInfo", "PurePosixPath", "PureWindowsPath", "PosixPath", "WindowsPath"),
)

# The token bytes that hold a small operand too: the first of them, and how many there are.
INLINE = {
    UINT: (32, 80),
    STR: (112, 48),
    SHAPED: (160, 32),
    LIST: (192, 16),
    DEFINE_DICT: (208, 16),
    TEXT_REF: (224, 16),
    TUPLE: (240, 8),
    BACK: (248, 8),
}


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def zigzag(number):
    return 2 * number if number >= 0 else -2 * number - 1


def token(tag, operand):
    """A tag and its unsigned operand, in the shortest form."""
    first, span = INLINE.get(tag, (0, 0))
    return bytes([first + operand]) if operand < span else bytes([tag]) + varint(operand)


def uint(number):
    return token(UINT, number)


def integer(number):
    if 0 <= number < 1 << 63:
        return uint(number)
    if -(1 << 63) <= number < 0:
        return token(INT, zigzag(number))
    digits = number.to_bytes(number.bit_length() // 8 + 1, "little", signed=True)
    return token(BIG_INT, len(digits)) + digits


def double(number):
    return bytes([FLOAT]) + struct.pack("<d", number)


def decimal(digits, places):
    """The float `digits / 10**places`."""
    return token(DECIMAL + places, zigzag(digits))


def text(string):
    data = string.encode("utf-8", "surrogatepass")
    return token(STR, len(data)) + data


def binary(data):
    return token(BYTES, len(data)) + data


def text_ref(number):
    return token(TEXT_REF, number)


def ref(node):
    return token(REF, node)


def back(distance):
    """A reference to the node that was numbered `distance` before the latest."""
    return token(BACK, distance)


def copy(node):
    return token(COPY, node)


def list_of(*parts):
    return token(LIST, len(parts)) + b"".join(parts)


def tuple_of(*parts):
    return token(TUPLE, len(parts)) + b"".join(parts)


def shaped(shape, *parts):
    return token(SHAPED, shape) + b"".join(parts)


def standard_head(name, size):
    return token(STANDARD, size << 5 | STANDARD_TYPES.index(name))


def standard(name, *parts):
    return standard_head(name, len(parts)) + b"".join(parts)


def define_class(name, kind, *declared):
    """Here and in the shapes, a name is a string or the bytes of a token."""
    return token(DEFINE_CLASS, len(declared)) + uint(KINDS.index(kind)) + _names([name, *declared])


def dict_shape(*names):
    return token(DEFINE_DICT, len(names)) + _names(names)


def instance_shape(owner, *names):
    return token(DEFINE_INSTANCE, len(names)) + uint(owner) + _names(names)


def block(*tokens, compressed=False, padding=0):
    body = b"".join(tokens)
    if compressed:
        return bytes(padding) + bytes([SERIAL_ZSTD]) + zstandard.compress(body)
    return bytes(padding) + bytes([SERIAL]) + body


def frame(kind, payload):
    """The signature, and then a frame with the right checksums."""
    header = kind + varint(len(payload))
    return SIGNATURE + header + _check(header) + payload + _check(payload)


def value_file(*tokens, **options):
    """What `dumps` would give for these tokens."""
    return frame(b"V", block(*tokens, **options))


def record(kind, *fields):
    """One frame of an item file."""
    magic = SIGNATURE[:3]
    return frame(kind, msgpack.packb(fields).replace(magic, magic + b"\0"))


def item_file(payload, items=1):
    """One finished run without keys, whose one block is `payload`."""
    run, started = 7, 1
    start = record(b"S", run, 0, started, None, 0)
    stored = record(b"B", run, items, 0, None, None, None, None, payload)
    index = struct.pack("<cQIcQI", b"S", len(start), 0, b"B", len(stored), items)
    end = record(b"E", run, 0, started, None, 0, started, index, None, False, None)
    return start + stored + end


def _names(names):
    return b"".join(text(name) if isinstance(name, str) else name for name in names)


def _check(data):
    return struct.pack("<I", xxhash.xxh3_64_intdigest(data) & 0xFFFFFFFF)
