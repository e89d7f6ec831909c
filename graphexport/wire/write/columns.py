"""The column layout: each field's tokens, numbers and text in streams of their own.

Fields with the same name share a column wherever they occur. Rare names, such as the keys of a
dict used as a map, all share one.
"""

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.mem import PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cython.cimports.graphexport.wire.arrays import (
    SizeArray,
    extend,
    i32_array,
    release,
    reserve,
    size_array,
    zeroed,
)
from cython.cimports.graphexport.wire.strings.digits import digit_difference, outline
from cython.cimports.graphexport.wire.strings.splices import Neighbours, Splice, find_splice
from cython.cimports.graphexport.wire.strings.texts import CHUNK, Gap, GapArray, Held, Texts
from cython.cimports.graphexport.wire.write.columns import (
    ColumnArray,
    Level,
    LevelArray,
    OutputColumn,
    OutputStream,
    Words,
)
from cython.cimports.graphexport.wire.write.tape import Tape
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

ROOT = cython.declare(cython.int, 0)
RARE = cython.declare(cython.int, 1)
MIN_USES = cython.declare(cython.Py_ssize_t, 8)
MAX_LIST_DEPTH = cython.declare(cython.int, 4)
MIN_RENUMBERED = cython.declare(cython.Py_ssize_t, 8)
MIN_GAP = cython.declare(cython.Py_ssize_t, 1 << 10)
MAX_FAILURES = cython.declare(cython.int, 32)


@cython.final
@cython.cclass
class ColumnLayout:
    def __cinit__(self, tape: Tape) -> None:
        self.tape = tape
        self.columns = ColumnArray(cython.NULL, 0, 0, cython.sizeof(cython.p_void))
        self.name_columns = i32_array()
        self.field_columns = ColumnArray(cython.NULL, 0, 0, cython.sizeof(cython.p_void))
        self.levels = LevelArray(cython.NULL, 0, 0, cython.sizeof(Level))
        self.gaps = GapArray(cython.NULL, 0, 0, cython.sizeof(Gap))
        self.shared = OutputStream(cython.NULL, cython.NULL, cython.NULL)
        self.neighbours: Neighbours
        self.names = 0

    def __dealloc__(self) -> None:
        i: cython.int
        tag: cython.int
        for i in range(self.columns.count):
            column = self.columns.items[i]
            PyMem_Free(column.tokens.start)
            PyMem_Free(column.text.start)
            for tag in range(t.TAGS):
                if column.numbers[tag].start:
                    PyMem_Free(column.numbers[tag].start)
            PyMem_Free(column)
        release(cython.address(self.columns))
        release(cython.address(self.name_columns))
        release(cython.address(self.field_columns))
        release(cython.address(self.levels))
        release(cython.address(self.gaps))
        PyMem_Free(self.shared.start)

    @cython.cfunc
    def lay_out(self) -> cython.int:
        _add_column(self)
        _add_column(self)
        _assign_columns(self)
        definitions = self.tape.definitions.items
        root = self.columns.items[ROOT]
        i: cython.Py_ssize_t
        for i in range(self.tape.definitions.count):
            if definitions[i] & 0xFF == t.STR:
                _put_text(self, root, self.tape.texts, definitions[i] >> 8)
            else:
                _put_token(root, definitions[i] & 0xFF, definitions[i] >> 8)
        self.names = self.tape.texts.written
        return _distribute(self)


@cython.cfunc
def _add_column(layout: ColumnLayout) -> cython.int:
    """Return a new column's number, or the shared one if there are too many."""
    number: cython.Py_ssize_t = layout.columns.count
    if number == t.MAX_COLUMNS:
        return RARE
    reserve(cython.address(layout.columns), 1)
    column = cython.cast(cython.pointer[OutputColumn], PyMem_Calloc(1, cython.sizeof(OutputColumn)))
    if not column:
        raise MemoryError
    column.number = number
    layout.columns.items[number] = column
    layout.columns.count += 1
    return number


@cython.cfunc
def _count_shapes(tape: Tape) -> SizeArray:
    """Count the uses of each shape. The caller releases the result."""
    uses: SizeArray = size_array()
    zeroed(cython.address(uses), tape.shapes.count + 8)
    words, counts = tape.words.items, uses.items
    spare: cython.Py_ssize_t = tape.shapes.count
    i: cython.Py_ssize_t
    for i in range(tape.words.count):
        # Every other token counts for a spare shape, which is quicker than telling them apart.
        shaped: uint64_t = -cython.cast(uint64_t, words[i] & 0xFF == t.SHAPED)
        counts[words[i] >> 8 & shaped | (spare + (i & 7)) & ~shaped] += 1
    return uses


@cython.cfunc
def _assign_columns(layout: ColumnLayout) -> cython.int:
    tape: Tape = layout.tape
    # Until a name has its column, its place holds minus the number of its uses.
    zeroed(cython.address(layout.name_columns), tape.texts.count)
    columns = layout.name_columns.items
    shape_uses: SizeArray = _count_shapes(tape)
    names = tape.names.items
    shapes = tape.shapes.items
    i: cython.Py_ssize_t
    j: cython.Py_ssize_t
    for i in range(tape.shapes.count):
        for j in range(shapes[i].first, shapes[i].first + shapes[i].size):
            columns[names[j]] = max(columns[names[j]] - shape_uses.items[i], -MIN_USES)
    release(cython.address(shape_uses))
    for j in range(tape.names.count):
        if columns[names[j]] <= 0:
            columns[names[j]] = _add_column(layout) if columns[names[j]] == -MIN_USES else RARE
    extend(cython.address(layout.field_columns), tape.names.count)
    for j in range(tape.names.count):
        layout.field_columns.items[j] = layout.columns.items[columns[names[j]]]
    return 0


@cython.cfunc
def _distribute(layout: ColumnLayout) -> cython.int:
    """Follow the nesting of the tape, and send each token to its column."""
    at = layout.tape.words.items
    end = at + layout.tape.words.count
    root = layout.columns.items[ROOT]
    level = Level(end - at, cython.address(root), 0)
    while at < end:
        while not level.left:
            layout.levels.count -= 1
            level = layout.levels.items[layout.levels.count]
        column = level.column[0]
        level.column += level.step
        level.left -= 1
        tag: cython.int = at[0] & 0xFF
        operand: int64_t = cython.cast(int64_t, at[0]) >> 8
        at += 1
        if tag == t.STR:
            _put_text(layout, column, layout.tape.texts, operand)
            continue
        if tag & t.WIDE:
            tag, operand = tag ^ t.WIDE, cython.cast(uint64_t, operand) << 32 | at[0] >> 8
            at += 1
        _put_token(column, tag, operand)
        if t.LIST <= tag <= t.STANDARD:
            _enter(layout, cython.address(level), column, tag, operand)
    return 0


@cython.cfunc
@cython.inline
def _enter(
    layout: ColumnLayout,
    level: cython.pointer[Level],
    column: cython.pointer[OutputColumn],
    tag: cython.int,
    operand: int64_t,
) -> cython.int:
    """Go into the container whose token has just been put in `column`."""
    if level.left:
        if layout.levels.count == layout.levels.capacity:
            reserve(cython.address(layout.levels), 1)
        layout.levels.items[layout.levels.count] = level[0]
        layout.levels.count += 1
    if tag == t.SHAPED:
        shape = layout.tape.shapes.items + operand
        fields = layout.field_columns.items + shape.first
        level[0] = Level(shape.size, fields, 1)
        return 0
    size: cython.Py_ssize_t = operand >> t.CODE_BITS if tag == t.STANDARD else operand
    if not column.inner and size:
        number = _add_column(layout) if column.depth < MAX_LIST_DEPTH else column.number
        column.inner = layout.columns.items[number]
        column.inner.depth = column.depth + 1
    level[0] = Level(size, cython.address(column.inner), 0)
    return 0


@cython.cfunc
@cython.inline
def _put_token(
    column: cython.pointer[OutputColumn], tag: cython.int, operand: uint64_t
) -> cython.int:
    token: cython.p_uchar = _room(cython.address(column.tokens), 1)
    # Structure is coded with its tag; values stay whole in one stream, where they transform well.
    if tag > t.REF and operand < t.INLINE[tag].span:
        token[0] = t.INLINE[tag].first + operand
        return 0
    token[0] = tag
    if tag >= t.STR:
        cython.cast(Words, _room(cython.address(column.numbers[tag]), 8))[0] = operand
    return 0


@cython.cfunc
@cython.inline
def _put_text(
    layout: ColumnLayout,
    column: cython.pointer[OutputColumn],
    texts: Texts,
    entry: cython.Py_ssize_t,
) -> cython.int:
    word: uint64_t = texts.token(entry)
    tag: cython.int = word & 0xFF
    if tag == t.STR and word >> 8 < t.LONG_TEXT:
        _put_short(layout, column, texts.find(entry))
    else:
        _put_token(column, tag, word >> 8)
        if t.STR <= tag <= t.BIG_INT:
            _put_sized(layout, column, texts.find(entry))
    layout.neighbours.entries[layout.neighbours.count % t.NEIGHBOURS] = entry
    layout.neighbours.count += 1
    return 0


@cython.cfunc
def _put_sized(
    layout: ColumnLayout, column: cython.pointer[OutputColumn], text: Held
) -> cython.int:
    if text.size >= MIN_GAP:
        at: cython.Py_ssize_t = extend(cython.address(layout.gaps), 1)
        layout.gaps.items[at] = Gap(layout.shared.at - layout.shared.start, text.data, text.size)
    elif text.size >= t.LONG_TEXT:
        memcpy(_room(cython.address(layout.shared), text.size), text.data, text.size)
    else:
        memcpy(_room(cython.address(column.text), text.size), text.data, text.size)
    return 0


@cython.cfunc
def _put_short(
    layout: ColumnLayout, column: cython.pointer[OutputColumn], text: Held
) -> cython.int:
    """Write a new string of less than LONG_TEXT bytes, or as much of it as is new."""
    if _put_renumbered(column, text):
        return 0
    found: Splice = find_splice(
        layout.tape.texts, cython.address(layout.neighbours), cython.address(column.history), text
    )
    data: cython.p_const_char = text.data + (0 if found.choice & 1 else found.shared)
    size: cython.Py_ssize_t = text.size - found.shared
    apart: cython.bint = column.strings > t.MODELS
    output = cython.address(column.text) if apart else cython.address(layout.shared)
    if found.shared:
        mark: cython.p_uchar = _room(output, 2)
        mark[0], mark[1] = t.SPLICED + found.choice, found.dropped
    out: cython.p_uchar = _room(output, size + 1)
    if text.size <= CHUNK:
        memcpy(out, data, CHUNK)  # A fixed size needs no call.
    else:
        memcpy(out, data, size)
    out[size] = t.END
    return _put_token(column, t.ENDED_STR, 0)


@cython.cfunc
@cython.inline
def _put_renumbered(column: cython.pointer[OutputColumn], text: Held) -> cython.bint:
    """Write `text` as a change of digits in a recent string, if it is one, and remember it."""
    newest: cython.size_t = column.strings
    column.strings += 1
    if column.failures >= MAX_FAILURES:
        return False
    digest: uint32_t = outline(text.data, text.size) if text.size >= MIN_RENUMBERED else 0
    difference: int64_t = 0
    back: cython.size_t = 0 if digest else t.MODELS
    while back < t.MODELS:
        place: cython.size_t = (newest - 1 - back) % t.MODELS
        if column.outlines[place] == digest and digit_difference(
            column.models[place], text.data, text.size, cython.address(difference)
        ):
            break
        back += 1
    column.models[newest % t.MODELS] = text.data
    column.outlines[newest % t.MODELS] = digest
    if back == t.MODELS:
        column.failures += 1
        return False
    column.failures = max(column.failures - 1, -8 * MAX_FAILURES)
    _put_token(column, t.RENUMBERED, difference)
    _room(cython.address(column.tokens), 1)[0] = t.INLINE[t.UINT].first + back
    return True


@cython.cfunc
@cython.inline
def _room(output: cython.pointer[OutputStream], size: cython.Py_ssize_t) -> cython.p_uchar:
    """Add `size` bytes for the caller to fill. A CHUNK more may be written after them."""
    if output.end - output.at <= size:
        _grow(output, size)
    output.at += size
    return output.at - size


@cython.cfunc
def _grow(output: cython.pointer[OutputStream], extra: cython.Py_ssize_t) -> cython.int:
    size: cython.Py_ssize_t = output.at - output.start
    capacity: cython.Py_ssize_t = (size + extra + CHUNK) * (4 if size < 1 << 20 else 2)
    start = cython.cast(cython.p_uchar, PyMem_Realloc(output.start, capacity + CHUNK))
    if not start:
        raise MemoryError
    output[0] = OutputStream(start, start + size, start + capacity)
    return 0
