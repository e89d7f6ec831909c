"""Write XML: `<items><item>`, with lists as `<value>` children."""

from typing import Any

from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.options import ExportOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.xml.elements import Elements
from graphexport.formats.xml.names import element_name

# Where Python's name for an encoding is not the registered one.
_DECLARED = {
    "utf-8-sig": "utf-8",
    "ascii": "us-ascii",
    "cp125": "windows-125",
    "iso8859": "iso-8859",
}


class XmlExporter(Exporter):
    @options_class
    class Options(ExportOptions):
        root_element: str = "items"
        item_element: str = "item"

    options: Options
    notation = Notation(nan="string")

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        self.root_element = element_name(self.options.root_element, self.encoding)
        self._elements = Elements(self.encoding, self.indent or 0)

    def header(self) -> str:
        declared = self.encoding.replace("_", "-").replace("-le", "le").replace("-be", "be")
        for python_name, registered in _DECLARED.items():
            declared = declared.replace(python_name, registered)
        return f'<?xml version="1.0" encoding="{declared}"?>\n<{self.root_element}>\n'

    def encode_item(self, item: Any) -> bytes:
        data = self._elements.encode(self.options.item_element, item)
        if self.encoding == "utf-8":
            return data
        return (
            data.decode().encode(self.encoding, "xmlcharrefreplace").decode(self.encoding).encode()
        )

    def footer(self) -> str:
        return f"</{self.root_element}>\n"
