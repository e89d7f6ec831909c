"""Read XML without entities or fetches. Each child of the root is an item; values are text."""

import re
from collections.abc import Iterator
from typing import Any, NoReturn
from xml.parsers import expat

from graphexport.files.streams import CHUNK_SIZE
from graphexport.formats.base.memory import Cost
from graphexport.formats.base.options import SourceOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import NAME_THE_ENCODING, Source
from graphexport.formats.xml.items import ItemBuilder

_ENTITY_IN_ATTRIBUTE = rb"""=\s*["'][^"'<]*&(?!amp;|lt;|gt;|quot;|apos;)(\w+);"""


class XmlSource(Source):
    """With `item_element`, the items are the elements of that name, wherever they are."""

    @options_class
    class Options(SourceOptions):
        item_element: str | None = None

    options: Options
    shares = False
    cost = Cost(2, 64, b"<=")

    def __init__(self, location: Location, **options: Any) -> None:
        super().__init__(location, **options)
        self._builder = builder = ItemBuilder(self.options.item_element, self._fail)
        self._blank_lines = 0
        self._has_outside_dtd = False
        self._parser = parser = expat.ParserCreate("utf-8" if self.encoding else None, intern=None)
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler = builder.start
        parser.EndElementHandler = builder.end
        parser.CharacterDataHandler = builder.text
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
            is_first = False
            if items := self._builder.take():
                yield items
            if not chunk:
                return

    def _feed(self, chunk: bytes, is_last: bool) -> None:
        line = self._blank_lines + self._parser.CurrentLineNumber
        try:
            self._parser.Parse(chunk, is_last)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            cause = "it ends too early" if cause == "no element found" else cause
            hint = "a bare & or <, or another encoding (see --input-encoding)"
            raise self.fault(
                f"not valid XML: {cause}",
                line=self._blank_lines + error.lineno,
                column=error.offset + 1,
                hint=hint if "invalid token" in cause else None,
            ) from None
        except (ValueError, LookupError) as error:
            raise self.fault(str(error), line=1, hint=NAME_THE_ENCODING) from None
        # Where a DTD that is never fetched might define it, expat drops such an entity unasked.
        if self._has_outside_dtd and (found := re.search(_ENTITY_IN_ATTRIBUTE, chunk)):
            line += chunk.count(b"\n", 0, found.start())
            raise self.fault(_refusal(found[1].decode()), line=line)

    def _note_outside_dtd(self) -> int:
        self._has_outside_dtd = True
        return 1

    def _refuse_entity(self, name: str, *_: Any) -> None:
        self._fail(_refusal(name))

    def _fail(self, reason: str, hint: str | None = None) -> NoReturn:
        raise self.fault(reason, line=self._blank_lines + self._parser.CurrentLineNumber, hint=hint)


def _refusal(entity: str) -> str:
    return f"the entity {entity!r:.80} is refused: entities are never expanded or fetched"
