"""The base of formats that can mark shared nodes: JSON with refs, and CBOR."""

from typing import Any

from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.graph import Linker
from graphexport.formats.base.registry import Location
from graphexport.limits import too_much_memory


class GraphExporter(Exporter):
    """Each item stands alone, unless `one_graph` holds them all back to keep what they share."""

    links = True
    """False where the format is asked for trees after all."""

    def __init__(self, file: Location, *, one_graph: bool = False, **options: Any) -> None:
        super().__init__(file, **options)
        self.one_graph = one_graph
        self.is_document = False
        self._held: list[Any] = []
        self._linker: Linker | None = None

    def encode_graph(self, root: Any, linker: Linker | None) -> bytes:
        """The bytes of a plain graph, or of a plain tree where `linker` is None."""
        raise NotImplementedError

    def write_element(self, data: bytes) -> None:
        """Add one encoded item to the top-level array, opening that if it is the first."""
        raise NotImplementedError

    def can_continue(self) -> bool:
        return False

    def write_item(self, item: Any) -> None:
        if not self.links:
            self.write_element(self.encode_graph(self.plain(item), None))
            return
        linker = self._linker or self._new_linker()
        root = self.link(item, linker)
        if self.one_graph:
            self._linker = linker
            self._held.append(root)
            if linker.memory > self.memory_bound:
                self.allowance = -1  # No later item can do better.
                error = too_much_memory(int(self.memory_bound))
                error.hint = "--mode stream lets each item stand alone"
                raise error
        else:
            self.write_element(self.encode_graph(root, linker))

    def export_document(self, value: Any) -> None:
        if self.selection.is_active or (type(value) is list and not self.links):
            super().export_document(value)
            return
        self.ensure_started()
        linker = self._new_linker() if self.links else None
        root = linker.add(value) if linker else self.plain(value, is_document=True)
        self._write_document(root, linker)
        self.exported += len(value) if type(value) is list else 1

    def end(self) -> None:
        if self._held:
            self._write_document(self._held, self._linker)
        super().end()

    def _new_linker(self) -> Linker:
        return Linker(self.notation, self.fields, self.limits)

    def _write_document(self, root: Any, linker: Linker | None) -> None:
        self.is_document = True
        data = self.encode_graph(root, linker)
        self.buffer(data, len(data))
