"""Read XML without entities or fetches. Each child of the root is an item; values are text."""

import re
from collections.abc import Iterator
from typing import Any, NoReturn
from xml.parsers import expat

from graphexport.formats.files import CHUNK_SIZE
from graphexport.formats.notation import MAX_DEPTH
from graphexport.formats.registry import Location
from graphexport.formats.source import Source
from graphexport.formats.xml_names import unescaped

_SPACE = " \t\r\n"
_ENTITY_IN_ATTRIBUTE = rb"""=\s*["'][^"'<]*&(?!amp;|lt;|gt;|quot;|apos;)(\w+);"""

# An open element: its attributes, its children's names and values, and its pieces of text.
_Element = tuple[dict[str, str], list[tuple[str, Any]], list[str]]


class XmlSource(Source):
    """With `item_element`, the items are the elements of that name, wherever they are."""

    shares = False

    def __init__(
        self, location: Location, *, item_element: str | None = None, **options: Any
    ) -> None:
        super().__init__(location, **options)
        self.item_element = item_element
        self._open: list[_Element] = []
        self._outer_depth = 0
        self._items: list[Any] = []
        self._blank_lines = 0
        self._has_outside_dtd = False
        self._parser = parser = expat.ParserCreate("utf-8" if self.encoding else None, intern=None)
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.NotStandaloneHandler = self._note_outside_dtd

    def batches(self) -> Iterator[list[Any]]:
        size, is_first = CHUNK_SIZE, True
        while True:
            chunk = self.file.read(size)
            before = self._parser.CurrentByteIndex
            # XML forbids space before its declaration, but templates often leave some.
            start = len(chunk) - len(chunk.lstrip()) if is_first else 0
            self._blank_lines += chunk.count(b"\n", 0, start)
            self._feed(chunk[start:], is_last=not chunk)
            # Expat scans an unfinished tag or comment again with every piece that it is given.
            size = CHUNK_SIZE if self._parser.CurrentByteIndex > before else 2 * size
            items, self._items, is_first = self._items, [], False
            yield items
            if not chunk:
                return

    def _feed(self, chunk: bytes, is_last: bool) -> None:
        line = self._blank_lines + self._parser.CurrentLineNumber
        try:
            self._parser.Parse(chunk, is_last)
        except expat.ExpatError as error:
            place = f"line {self._blank_lines + error.lineno}, column {error.offset + 1}"
            cause = expat.ErrorString(error.code)
            cause = "it ends too early" if cause == "no element found" else cause
            if "invalid token" in cause:
                cause += "; a bare & or <, or another encoding (see --input-encoding)"
            raise self.fault(place, f"not valid XML: {cause}") from None
        except (ValueError, LookupError) as error:
            raise self.fault("line 1", f"{error}; name it with --input-encoding") from None
        # Where a DTD that is never fetched might define it, expat drops such an entity unasked.
        if self._has_outside_dtd and (found := re.search(_ENTITY_IN_ATTRIBUTE, chunk)):
            line += chunk.count(b"\n", 0, found.start())
            raise self.fault(f"line {line}", _refusal(found[1].decode()))

    def _note_outside_dtd(self) -> int:
        self._has_outside_dtd = True
        return 1

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) + self._outer_depth > MAX_DEPTH + 1:
            self._fail(f"nested more than {MAX_DEPTH} deep")
        is_item = name == self.item_element if self.item_element else self._outer_depth == 1
        if self._open or is_item:
            self._open.append((attributes, [], []))
        else:
            self._outer_depth += 1

    def _text(self, text: str) -> None:
        if self._open:
            self._open[-1][2].append(text)
        elif not self.item_element and text.strip(_SPACE):
            self._fail("text directly in the root belongs to no item; see --item-element")

    def _end(self, name: str) -> None:
        if not self._open:
            self._outer_depth -= 1
            return
        attributes, children, pieces = self._open.pop()
        text = "".join(pieces)
        value = _value(attributes, children, text) if attributes or children else text
        if self._open:
            self._open[-1][1].append((unescaped(name) if "_x" in name else name, value))
        else:
            self._items.append(value)

    def _refuse_entity(self, name: str, *_: Any) -> None:
        self._fail(_refusal(name))

    def _fail(self, cause: str) -> NoReturn:
        raise self.fault(f"line {self._blank_lines + self._parser.CurrentLineNumber}", cause)


def _refusal(entity: str) -> str:
    return f"the entity {entity!r:.80} is refused: entities are never expanded or fetched"


def _value(attributes: dict[str, str], children: list[tuple[str, Any]], text: str) -> Any:
    kind = attributes.pop("gx-type", None)
    if kind == "escaped":
        text = unescaped(text)
    if not attributes and not children and (text or kind not in ("null", "list", "object")):
        return text
    has_text = bool(text.strip(_SPACE))
    if not attributes and not has_text and kind != "object":
        if kind == "null" and not children:
            return None
        if all(name == "value" for name, _ in children):
            return [value for _, value in children]
    fields = [(f"@{name}", value) for name, value in attributes.items()] + children
    if has_text:
        fields.append(("#text", text))
    unique = dict(fields)
    if len(unique) == len(fields):
        return unique
    groups: dict[str, list[Any]] = {}
    for name, value in fields:
        groups.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}
