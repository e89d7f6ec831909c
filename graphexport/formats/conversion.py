"""From any readable format to any writable one."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TextIO

from graphexport.errors import ExportError, GraphExportError, OptionError, StoreError
from graphexport.files.access import Status, status_of
from graphexport.files.compression import allowed_bytes, split_name
from graphexport.files.replace import is_stream
from graphexport.formats.base import registry
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.options import option_names
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Source
from graphexport.store.entry import Entry

Progress = Callable[[int, float | None], None]
Options = dict[str, Any]

_FOR_BOTH_SIDES = ("limits", "refs", "escape_formulas")


class Converted(NamedTuple):
    """How many items were written, were left out for an error, and were not selected."""

    items: int
    failed: int
    dropped: int


def open_exporter(target: Location, format: str | None = None, **options: Any) -> Exporter:
    """Return an exporter, not yet started, for `format` or else for the extension of `target`."""
    exporter: Exporter = registry.build(registry.find("exporters", target, format), target, options)
    return exporter


def open_source(location: Location, format: str | None = None, **options: Any) -> Source:
    """Return a source for `format`, or else for the extension of `location`."""
    source: Source = registry.build(registry.find("sources", location, format), location, options)
    return source


def read_entries(source: Location, format: str | None = None, **options: Any) -> Iterator[Entry]:
    """Stream the items of any readable format, each with its provenance."""
    with open_source(source, format, **options) as opened:
        opened.watch_memory(holds_all=False)
        for entry in opened.entries():
            yield entry
            opened.memory.release()


def read_value(source: Location, format: str | None = None, **options: Any) -> Any:
    """Read any readable format whole: its document, or else the list of its items."""
    with open_source(source, format, **options) as opened:
        opened.watch_memory(holds_all=True)
        return opened.value()


def convert(
    source: Location,
    target: Location,
    *,
    format: str | None = None,
    input_format: str | None = None,
    on_error: Callable[[GraphExportError], None] | None = None,
    skip_bad_input: bool = False,
    drop_history: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Converted:
    """Write the items of `source` to `target`; each format goes by its extension unless named.

    An option goes to the target if that takes it, else to the source; `input_NAME` goes to the
    source. Input that can't be read is an error, and leaves the target as it was. An item that
    the target can't hold is left out: it goes to `on_error`, or else is raised at the end.
    `drop_history` lets a .gx file be replaced by a conversion of itself that lacks some runs.
    """
    source_class = registry.find("sources", source, input_format)
    exporter_class = registry.find("exporters", target, format)
    reading, writing = _split(options, source_class, exporter_class)
    faults = _Faults(on_error)
    writing["on_error"] = faults.add
    if skip_bad_input:
        reading["on_error"] = faults.add
    status = _status(source, sys.stdin)
    onto_itself = _is_onto_itself(status, target, bool(options.get("append")))
    opened: Source = registry.build(source_class, source, reading)
    with opened:
        opened.watch_memory(holds_all=False)
        if onto_itself:
            writing["atomic"] = True
        _add_defaults(writing, opened, exporter_class)
        exporter: Exporter = registry.build(exporter_class, target, writing)
        exporter.takes_keys = writing.get("key") == opened.key_field
        exporter.items_may_share = opened.shares is not False
        exporter.source_key, exporter.source_status = opened.key_field, status
        is_document = opened.is_document()
        progress = progress or (lambda *_: None)
        with exporter:
            copies_runs = exporter.write_source(opened, progress)
            if onto_itself:
                _check_replaceable(opened, status, target, copies_runs, drop_history)
            if not copies_runs:
                _copy(opened, exporter, is_document, progress)
            if exporter.position:
                exporter.selection.refuse_unknown_names(any_column=onto_itself)
            exporter.settle()
            if faults.count and (onto_itself or not exporter.exported):
                raise faults.summary("nothing was written")
    if faults.count and on_error is None:
        raise faults.summary(f"the other {exporter.exported:,} were written")
    return Converted(exporter.exported, faults.count, exporter.dropped)


class _Faults:
    def __init__(self, report: Callable[[GraphExportError], None] | None) -> None:
        self.report = report
        self.count = 0
        self.first: GraphExportError = ExportError()

    def add(self, error: GraphExportError) -> None:
        self.first = self.first if self.count else error
        self.count += 1
        if self.report:
            self.report(error)

    def summary(self, outcome: str) -> GraphExportError:
        counted = f"{self.count:,} {'item' if self.count == 1 else 'items'} failed; {outcome}"
        if self.report:
            return type(self.first)(counted, limits=self.first.limits)
        return self.first.recast(type(self.first), f"{self.first.reason} ({counted})")


def _split(options: Options, source_class: type, exporter_class: Any) -> tuple[Options, Options]:
    readable, writable = map(option_names, (source_class, exporter_class))
    if not exporter_class.is_text:
        writable.discard("encoding")
    if "fields" in options:
        options["fields_to_export"] = options.pop("fields")
    reading: Options = {}
    writing: Options = {}
    for name, value in options.items():
        if name in writable:
            writing[name] = value
        if name in readable and (name not in writable or name in _FOR_BOTH_SIDES):
            reading.setdefault(name, value)
        elif name.startswith("input_") and name.removeprefix("input_") in readable:
            reading[name.removeprefix("input_")] = value
        elif name not in writable:
            hint = "; --unique drops duplicates in any format" * (name == "key")
            raise OptionError(f"the option {name} fits neither the input nor the output{hint}")
    if exporter_class.holds_files and "binary" in readable:
        reading.setdefault("binary", True)
    return reading, writing


def _add_defaults(writing: Options, source: Source, exporter_class: type) -> None:
    """What the target should take from the source, unless it is told otherwise."""
    streams = writing.get("mode") == "stream"
    defaults: Options = {
        # What has been streamed from a pipe can't be read again, so an error must not undo it.
        "atomic": not streams or source.stored_size is not None,
        "one_graph": bool(source.shares) and not streams,
        "table": source.path and os.path.basename(split_name(source.path)[0]),
    }
    names = option_names(exporter_class)
    if "key" in names:
        defaults["key"] = source.key_field
    for name in defaults.keys() & names:
        writing.setdefault(name, defaults[name])


def _status(location: Location, standard: TextIO) -> Status | None:
    return status_of(registry.path_of(location) or registry.handle_of(location, standard))


def _is_onto_itself(source: Status | None, target: Location, append: bool) -> bool:
    status = _status(target, sys.stdout)
    if source is None or status is None or not os.path.samestat(source, status):
        return False
    path = registry.path_of(target)
    if append or path is None or is_stream(path):
        raise OptionError("a file can't be appended to itself")
    return True


def _check_replaceable(
    source: Source, before: Status | None, target: Location, copies_runs: bool, drop_history: bool
) -> None:
    """Refuse to replace the input, which is locked by now, at a loss that nobody asked for."""
    now = status_of(target)
    if not (now and before and os.path.samestat(now, before) and now.st_size == before.st_size):
        raise StoreError(errno.EBUSY, "another writer has changed this file", source.name)
    if not drop_history and source.loses_history(copies_runs):
        raise OptionError(
            f"{source.name} would be replaced by a file that lacks some of its runs; "
            "write another file, or allow this with --drop-history (drop_history=True)"
        )


def _copy(source: Source, exporter: Exporter, is_document: bool, progress: Progress) -> None:
    def allow_for_input() -> None:
        """Bound what the items may grow to by the input's size, which for a pipe grows too."""
        exporter.lowering.memory_bound = source.memory_bound()
        if source.shares:
            stored = source.stored_size or source.piped
            exporter.lowering.allowance = allowed_bytes(stored, exporter.options.limits)

    if is_document and not exporter.selection.provenance:
        document = source.value()
        allow_for_input()
        exporter.export_document(document)
        return
    export, batches = _batches(source, exporter)
    done = 0
    for batch in batches:
        allow_for_input()
        export(batch)
        done += len(batch)
        del batch  # Or two would be held, while the next is built.
        source.memory.release()
        progress(done, source.fraction())


def _batches(
    source: Source, exporter: Exporter
) -> tuple[Callable[[Any], None], Iterator[list[Any]]]:
    """The source in lists, of entries if the exporter can use them; and what exports one."""
    streams = exporter.options.mode == "stream" and not exporter.options.atomic
    if source.has_provenance and (exporter.keeps_provenance or exporter.selection.provenance):
        entries = ([entry] for entry in source.entries()) if streams else source.entry_batches()
        return exporter.export_entries, entries
    items = ([item] for item in source.items()) if streams else source.batches()
    return exporter.export_items, items
