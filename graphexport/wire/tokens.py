"""What each token byte means: 0 to 31 are bare tags, and the rest hold a small operand too."""

import cython
import cython.cimports.graphexport.wire.tokens as t

_SPANS = (
    (t.UINT, 80),
    (t.STR, 48),
    (t.SHAPED, 32),
    (t.LIST, 16),
    (t.DEFINE_DICT, 16),
    (t.TEXT_REF, 16),
    (t.TUPLE, 8),
    (t.BACK, 8),
)


@cython.cfunc
def _fill_tables() -> None:
    byte: cython.int = t.TAGS
    for tag, span in _SPANS:
        t.INLINE[tag].first = byte
        t.INLINE[tag].span = span
        for operand in range(span):
            t.MEANING[byte].tag = tag
            t.MEANING[byte].operand = operand
            byte += 1
    for power in range(t.RENUMBERED - t.DECIMAL):
        t.POWERS_OF_TEN[power] = float("1" + "0" * power)


_fill_tables()
