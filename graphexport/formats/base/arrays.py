"""The base of JSON and CBOR, whose files are one array of items or one document."""

from functools import cached_property
from typing import Any

from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.base.options import ExportOptions, options_class


class ArrayExporter(Exporter):
    """Each item stands alone, unless `one_graph` holds them all back to keep what they share."""

    @options_class
    class Options(ExportOptions):
        one_graph: bool = False

    options: Options
    _is_document = _is_array_open = False

    def encode_document(self, tree: Any) -> bytes:
        raise NotImplementedError

    def open_array(self, elements: bytes) -> bytes:
        """The start of the array, up to the end of these first elements."""
        raise NotImplementedError

    def close_array(self) -> bytes:
        raise NotImplementedError

    @cached_property
    def lowering(self) -> Lowering:
        return Lowering(self.notation, self.fields, self.options.limits, self.options.one_graph)

    def can_continue(self) -> bool:
        return False

    def write_buffer(self, buffer: list[Any]) -> None:
        if buffer and not self._is_array_open:
            buffer[0], self._is_array_open = self.open_array(buffer[0]), True
        super().write_buffer(buffer)

    def write_document(self, value: Any) -> bool:
        if type(value) is list and not self.notation.has_references:
            return False  # As items, so that a bad one costs only itself.
        self.lowering.holds = False
        self.output.write(self.encode_document(self.lowering.lower(value)))
        self._is_document = True
        return True

    def end(self) -> None:
        self.flush()
        if self._is_array_open:
            self.output.write(self.close_array())
        elif not self._is_document:
            self.output.write(self.encode_document(self.lowering.take()))
        super().end()
