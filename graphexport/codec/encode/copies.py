"""Replace a finished plain subtree by a COPY of an equal, earlier one.

An equal hash only finds a candidate, whose words are then compared. The table is bounded and evicts
by rules that depend on the tape alone, so the same graph always gets the same copies.
"""

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.codec.encode.copies import (
    Candidate,
    CandidateArray,
    Span,
    SpanArray,
)
from cython.cimports.graphexport.wire.arrays import extend, recycle, release, zeroed
from cython.cimports.graphexport.wire.write.tape import Tape
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memset

MAX_PLACES = cython.declare(uint32_t, 1 << 17)
MAX_PROBES = cython.declare(uint32_t, 4)


@cython.final
@cython.cclass
class Copies:
    def __cinit__(self) -> None:
        self.spans = SpanArray(cython.NULL, 0, 0, cython.sizeof(Span))
        self.candidates = CandidateArray(cython.NULL, 0, 0, cython.sizeof(Candidate))
        self.count = self.mask = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.spans))
        release(cython.address(self.candidates))

    @cython.cfunc
    @cython.exceptval(-1)
    def collapse(
        self,
        tape: Tape,
        node: cython.Py_ssize_t,
        nodes: cython.Py_ssize_t,
        start: cython.Py_ssize_t,
        code: uint64_t,
    ) -> cython.int:
        """Replace the tape's last subtree by a COPY, or else remember it as a candidate.

        It has the nodes from `node` up to `nodes`, the words from `start`, and the hash `code`.
        """
        end: cython.Py_ssize_t = tape.words.count
        if end >> 32:
            return 0
        if self.count * 2 >= self.mask and self.mask < MAX_PLACES - 1:
            _grow(self)
        words = tape.words.items
        short: uint32_t = (code ^ code >> 32) * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> 32
        place = _place(self, short)
        if place.node and place.hash == short and _equal(self, words, place.node - 1, start, end):
            self.forget_from(node)
            words[start] = cython.cast(uint64_t, place.node - 1) << 8 | t.COPY
            tape.words.count = start + 1
            tape.implied_values += end - start - 1
            return 0
        self.count += not place.node
        place[0] = Candidate(short, node + 1)
        missing: cython.Py_ssize_t = nodes - self.spans.count
        if missing > 0:
            first: cython.Py_ssize_t = extend(cython.address(self.spans), missing)
            memset(self.spans.items + first, 0, missing * cython.sizeof(Span))
        self.spans.items[node] = Span(start, end)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def forget_from(self, node: cython.Py_ssize_t) -> cython.void:
        """Forget `node` and all later nodes, because their words have left the tape."""
        self.spans.count = min(self.spans.count, node)

    @cython.cfunc
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        recycle(cython.address(self.spans))
        recycle(cython.address(self.candidates))
        self.count = self.mask = 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _place(copies: Copies, short: uint32_t) -> cython.pointer[Candidate]:
    """Return the place with this hash, or else a free one, or else the one to overwrite."""
    places = copies.candidates.items
    i: uint32_t
    for i in range(MAX_PROBES):
        place = places + ((short + i) & copies.mask)
        if not place.node or place.hash == short:
            return place
    return places + (short & copies.mask)


@cython.cfunc
def _grow(copies: Copies) -> cython.int:
    if not copies.mask:
        zeroed(cython.address(copies.candidates), 32)
        copies.mask = 31
        return 0
    old: CandidateArray = copies.candidates
    grown = CandidateArray(cython.NULL, 0, 0, old.width)
    bits: cython.int = 2 if copies.mask < 1 << 12 else 1
    zeroed(cython.address(grown), old.count << bits)
    copies.candidates = grown
    copies.mask = (copies.mask + 1 << bits) - 1
    places = old.items
    i: cython.Py_ssize_t
    for i in range(old.count):
        if places[i].node:
            _place(copies, places[i].hash)[0] = places[i]
    release(cython.address(old))
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _equal(
    copies: Copies, words: cython.pointer[uint64_t], node: uint32_t, at: uint32_t, end: uint32_t
) -> cython.bint:
    """Whether words `at` to `end` spell the same subtree as the earlier `node`."""
    spans = copies.spans.items
    if node >= copies.spans.count or not 0 < spans[node].end <= at:
        return False
    earlier: uint32_t = spans[node].start
    while at < end and earlier < spans[node].end:
        word: uint64_t = words[at]
        if word & 0xFF == t.COPY and spans[word >> 8].start == earlier:
            earlier = spans[word >> 8].end
        elif word == words[earlier]:
            earlier += 1
        else:
            return False
        at += 1
    return at == end and earlier == spans[node].end
