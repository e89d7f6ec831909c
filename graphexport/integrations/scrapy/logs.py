"""Log linked items. The repr of a cyclic Item overflows, and a dense graph's is exponential."""

import reprlib
from collections.abc import Mapping
from typing import Any

from scrapy.logformatter import LogFormatter, LogFormatterResult

from graphexport.model import all_fields, is_item
from graphexport.model.children import children, has_children

_EMPTY_TUPLE = ()
_MOST_LEVELS = 10
"""An Item's repr formats each Item in it more than once, so even a chain is exponential."""


class GraphLogFormatter(LogFormatter):
    """Shortens items that have cycles, repeated parts or great depth. Others log as usual."""

    def scraped(self, *arguments: Any, **options: Any) -> LogFormatterResult:
        return _guarded(super().scraped(*arguments, **options))

    def dropped(self, *arguments: Any, **options: Any) -> LogFormatterResult:
        return _guarded(super().dropped(*arguments, **options))

    def item_error(self, *arguments: Any, **options: Any) -> LogFormatterResult:
        return _guarded(super().item_error(*arguments, **options))


def is_printable(item: Any) -> bool:
    """Whether the repr of `item` ends, in time that is in proportion to it."""
    return _is_tree(item, _MOST_LEVELS, {})


def _is_tree(node: Any, levels: int, seen: dict[int, Any]) -> bool:
    """Depth first, so that a long list of linked items is given up at its first one."""
    if not has_children(node) or node is _EMPTY_TUPLE:
        return True
    if levels == 1 or id(node) in seen:
        return False
    seen[id(node)] = node  # Held, since a temporary child's id could be used again.
    return all(_is_tree(child, levels - 1, seen) for _, child in children(node))


class _Shown:
    """Costs nothing unless its message is logged."""

    def __init__(self, item: Any) -> None:
        self._item = item

    def __str__(self) -> str:
        return str(self._item) if is_printable(self._item) else brief(self._item)

    __repr__ = __str__


def _guarded(result: LogFormatterResult) -> LogFormatterResult:
    # Another base of a user's formatter may have left out the message, or its item.
    if result and isinstance(result.get("args"), dict) and "item" in result["args"]:
        arguments = dict(result["args"])
        result["args"] = arguments | {"item": _Shown(arguments["item"])}
    return result


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxdict, self.maxstring, self.maxother = 2, 30, 120, 120

    def repr_instance(self, value: Any, level: int) -> str:
        if is_item(value) or isinstance(value, Mapping):
            fields = all_fields(value) if is_item(value) else dict(value)
            return f"{type(value).__name__}({self.repr_dict(fields, level)})"
        return super().repr_instance(value, level)


brief = _Brief().repr
