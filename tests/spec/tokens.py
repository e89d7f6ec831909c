"""Tokens, texts, definitions and nodes, as spec/values.md defines them. See reader.py."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.spec.layouts import FLOAT, RENUMBERED, Invalid, must, open_payload

NONE, FALSE, TRUE, NEXT_TEXT, ENDED_STR, STR, BYTES, BIG_INT, TEXT_REF, UINT = range(10)
REF, BACK, COPY, LIST, TUPLE, SHAPED, STANDARD = range(10, 17)
DEFINE_CLASS, DEFINE_DICT, DEFINE_INSTANCE = DEFINITIONS = range(17, 20)
INT, DECIMAL = 21, 22
SHORT = {248: BACK, 240: TUPLE, 224: TEXT_REF, 208: DEFINE_DICT}
SHORT |= {192: LIST, 160: SHAPED, 112: STR, 32: UINT}
KINDS = ("object", "tuple", "enum", "custom", "model", "item")
FROM_STATE, HIDDEN, SHOWN_AS = 32, 64, 128
FIRST_MADE_FROM_PARTS = 7


class Class(NamedTuple):
    name: str
    kind: str
    declared: tuple
    hidden: tuple
    shown_as: str | None
    from_state: bool


@dataclass
class Shape:
    cls: Class | None
    names: list
    numbers: list


@dataclass(eq=False)
class Node:
    tag: int
    detail: Shape | int | None  # a shape, or a standard type's code
    parts: list = field(default_factory=list)
    finished: bool = False
    height: int | None = None  # None unless it is plain


def tag_of(byte):
    """Gives a token byte's tag and the operand that it holds, if any."""
    for first, tag in SHORT.items():
        if byte >= first:
            return tag, byte - first
    return byte, None


def utf8(data):
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError as error:
        raise Invalid("a string is UTF-8") from error


def renumber(column, difference):
    back = column.tokens.byte() - 32
    must(0 <= back < min(32, len(column.models)), "the model must exist")
    model = column.models[-1 - back]
    must(model.isascii(), "a model must be ASCII")
    must(abs(difference) < 10**18, "the difference is too large")
    digits = "".join(filter(str.isdigit, model))
    number = int(digits or "0") + difference
    must(0 <= number < 10 ** len(digits), "the sum must fit")
    fresh = iter(str(number).zfill(len(digits)))
    return "".join(next(fresh) if letter.isdigit() else letter for letter in model)


def splice(neighbours, data):
    must(len(data) >= 2, "a spliced string says what to drop")
    (back, keeps_end), dropped, own = divmod(data[0] - 0x80, 2), data[1], data[2:]
    must(back < len(neighbours), "the neighbour must exist")
    neighbour = neighbours[-1 - back]
    must(type(neighbour) is str and len(neighbour) < 256, "a neighbour must be a short string")
    data = neighbour.encode("utf-8", "surrogatepass")
    must(dropped <= len(data), "only what is there can be dropped")
    joined = own + data[dropped:] if keeps_end else data[: len(data) - dropped] + own
    must(len(joined) < 256, "a spliced string has at most 255 bytes")
    return joined


class Block:
    """Parses a payload into `roots`, which are scalars and members of `nodes`."""

    def __init__(self, payload, lone, mentioned, seen):
        size = len(payload) + 1024 * lone
        self.values_left = min(250_000_000, 1024 * size)
        self.mentioned, self.seen = mentioned, seen
        self.texts, self.classes, self.shapes, self.nodes, self.roots = [], [], [], [], []
        self.last_text = self.last_referred = None
        self.neighbours = []
        columns, self.name_columns = open_payload(payload, size, seen)
        top = columns[0]
        while top.tokens.left and tag_of(top.tokens.data[top.tokens.at])[0] in DEFINITIONS:
            self.define(top)
        while top.tokens.left:
            self.roots.append(self.value(top)[0])
        for column in columns:
            column.finish()
        must(not lone or len(self.roots) == 1, "a lone payload has exactly one root")

    def spend(self, values):
        self.values_left -= values
        must(self.values_left >= 0, "too many values")

    def token(self, column):
        self.spend(1)
        tag, operand = tag_of(column.tokens.byte())
        self.seen.add(("tag" if operand is None else "short", tag))
        return tag, column.operand(tag) if operand is None and tag >= STR else operand

    def scalar(self, column, tag, operand):
        if tag <= TRUE:
            return (None, False, True)[tag]
        if tag in (UINT, INT):
            return operand
        if tag == FLOAT:
            (number,) = struct.unpack("<d", operand.to_bytes(8, "little"))
            must(number == number, "a FLOAT must not be a NaN")
            return number
        if DECIMAL <= tag < RENUMBERED:
            return float(operand) / float(10 ** (tag - DECIMAL))
        if tag == NEXT_TEXT:
            must(self.last_referred is not None, "NEXT_TEXT must follow a reference")
            operand = self.last_referred + 1
        if tag in (NEXT_TEXT, TEXT_REF):
            must(operand < len(self.texts), "a reference must name an earlier text")
            self.last_text = self.last_referred = operand
        else:
            self.last_text = len(self.texts)
            self.texts.append(self.new_text(column, tag, operand))
        self.neighbours.append(self.texts[self.last_text])
        return self.neighbours[-1]

    def ended(self, column):
        data = column.ended_text()
        if data and 0x80 <= data[0] <= 0x9F:
            self.seen.add(("spliced", True))
            data = splice(self.neighbours, data)
        return utf8(data)

    def new_text(self, column, tag, operand):
        if tag in (ENDED_STR, RENUMBERED):
            text = self.ended(column) if tag == ENDED_STR else renumber(column, operand)
            column.models.append(text)
            return text
        must(tag in (STR, BYTES, BIG_INT), "a scalar must stand here")
        data = column.sized_text(operand)
        if tag == BIG_INT:
            return int.from_bytes(data, "little", signed=True)
        return utf8(data) if tag == STR else data

    def position(self, column, among):
        number = self.scalar(column, *self.token(column))
        self.spend(-1)
        must(type(number) is int and 0 <= number < len(among), "no such kind, class or count")
        return among[number]

    def name(self, column):
        name = self.scalar(column, *self.token(column))
        must(type(name) is str, "a name is a string")
        self.spend(len(name) // 1024)
        return name

    def names(self, column, count):
        return tuple(self.name(column) for _ in range(count))

    def define_class(self, column, count):
        marks, name = self.position(column, range(256)), self.name(column)
        must(marks % 32 < len(KINDS), "no such kind")
        must(len(name) <= 4096, "a class's name has at most 4,096 characters")
        kind, declared = KINDS[marks % 32], self.names(column, count)
        hidden = self.names(column, self.position(column, range(2**62))) if marks & HIDDEN else ()
        shown_as = self.name(column) if marks & SHOWN_AS else None
        self.seen.add(("kind", kind))
        self.seen.update(("mark", mark) for mark in (FROM_STATE, HIDDEN, SHOWN_AS) if marks & mark)
        return Class(name, kind, declared, hidden, shown_as, bool(marks & FROM_STATE))

    def define(self, column):
        tag, count = self.token(column)
        if tag == DEFINE_CLASS:
            self.classes.append(self.define_class(column, count))
            return
        cls = self.position(column, self.classes) if tag == DEFINE_INSTANCE else None
        shape = Shape(cls, [], [])
        for _ in range(count):
            shape.names.append(self.name(column))
            shape.numbers.append(self.last_text)
            if self.name_columns is not None:
                must(self.last_text < len(self.name_columns), "a name must have a column")
        self.shapes.append(shape)

    def value(self, column):
        """Gives the next value, and its height if it may be part of a plain node."""
        tag, operand = self.token(column)
        if tag in (REF, BACK, COPY):
            number = len(self.nodes) - 1 - operand if tag == BACK else operand
            must(0 <= number < len(self.nodes), "no such node")
            node = self.nodes[number]
            if tag == COPY:
                must(node.height is not None, "a COPY must name a finished plain node")
                return self.copy(node), node.height
            made_from_parts = node.tag == STANDARD and node.detail >= FIRST_MADE_FROM_PARTS
            must(node.finished or not made_from_parts, "a node is among its own parts")
            return node, None
        if tag == SHAPED:
            must(operand < len(self.shapes), "no such shape")
            return self.shaped(column, self.shapes[operand])
        if tag == STANDARD:
            self.seen.add(("code", operand % 32))
            return self.node(Node(tag, operand % 32), (column.inner for _ in range(operand // 32)))
        if tag == TUPLE and operand == 0:
            return (), 0
        if tag in (LIST, TUPLE):
            return self.node(Node(tag, None), (column.inner for _ in range(operand)))
        return self.scalar(column, tag, operand), 0

    def shaped(self, column, shape):
        must(len(set(shape.names)) == len(shape.names), "a shape has a name twice")
        if shape.cls:
            self.spend(len(shape.cls.declared) // 64)
        named = self.name_columns
        return self.node(
            Node(SHAPED, shape), [named[n] if named else column for n in shape.numbers]
        )

    def node(self, node, columns):
        is_mentioned = len(self.nodes) in self.mentioned
        self.nodes.append(node)
        heights = [0]
        for column in columns:
            part, height = self.value(column)
            node.parts.append(part)
            heights.append(height)
            if node.tag == STANDARD and node.detail >= FIRST_MADE_FROM_PARTS:
                self.spend(len(part) // 8 if isinstance(part, str | bytes) else 0)
        node.finished = True
        may_be_plain = node.tag == LIST or (node.tag == SHAPED and not node.detail.cls)
        if may_be_plain and not is_mentioned and None not in heights and max(heights) < 32:
            node.height = 1 + max(heights)
        return node, node.height

    def copy(self, source):
        must(len(self.nodes) not in self.mentioned, "no COPY makes a mentioned node")
        node = Node(source.tag, source.detail, [], True, source.height)
        self.nodes.append(node)
        self.spend(len(source.parts))
        node.parts = [self.copy(part) if isinstance(part, Node) else part for part in source.parts]
        return node
