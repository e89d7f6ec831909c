"""Spell any key and any text in XML, reversibly: what XML can't hold becomes `_xHHHH_`."""

import re
from xml.parsers import expat

_ESCAPE = re.compile(r"_x([0-9A-F]{4}|(?:0[0-9A-F]|10)[0-9A-F]{4}|)_")
_MIGHT_START_ESCAPE = r"_(?=x(?:[0-9A-F]{4}|_|[^\w.-]|[^\0-\x7f]))"
_ILLEGAL = "[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"

EMPTY_NAME = "_x_"


def element_name(key: str, encoding: str) -> str:
    def spelled(found: re.Match[str]) -> str:
        character = found[0]
        allowed = character != "_" and _is_name(
            character if found.start() == 0 else "a" + character
        )
        fits = character.encode(encoding, "ignore").decode(encoding) == character
        return character if allowed and fits else _escape(found)

    return re.sub(rf"{_MIGHT_START_ESCAPE}|^[^A-Za-z_]|[^A-Za-z0-9_.-]", spelled, key) or EMPTY_NAME


def escaped_text(text: str) -> str:
    return re.sub(f"_(?=x)|{_ILLEGAL}", _escape, text)


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", text)


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"_x{code:04X}_" if code < 0x10000 else f"_x{code:06X}_"


def _is_name(name: str) -> bool:
    """Asks expat, whose rules are the older and stricter ones. A colon would be a namespace."""
    if ":" in name or name[-1].isspace():
        return False
    try:
        expat.ParserCreate().Parse(f"<{name}/>", True)
    except (expat.ExpatError, UnicodeError):
        return False
    return True
