"""Write an item file: keys, provenance, flushing, and the end of a run."""

import atexit
import datetime as dt
import threading
import time
import weakref
from collections.abc import (
    Callable,
    Generator,
    Iterable,
    Mapping,
    MappingView,
    Sequence,
    Set,
    Sized,
)
from contextlib import suppress
from functools import partial
from typing import Any, Self

import cython

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.values import encode_value
from graphexport.errors import ExportError, GraphExportError, LimitError, StoreError
from graphexport.files.forks import freeze_in_children
from graphexport.limits import DEFAULT_LIMITS, Limits, checked
from graphexport.model import Classes, is_item, stand_in
from graphexport.paths import format_path
from graphexport.store.container.records import KeySource
from graphexport.store.container.sinks import FileSink, open_sink
from graphexport.store.container.source import Target
from graphexport.store.container.tables import TIMES
from graphexport.store.keys import field_of, plain_key
from graphexport.store.read.catalog import Catalog
from graphexport.store.read.reader import Reader
from graphexport.store.timer import call_later
from graphexport.store.write.output import Output
from graphexport.store.write.run import RunWriter
from graphexport.wire.compression import check_level

Key = str | bool | Callable[[Any], Any] | None
"""A field's name, a function of the item, or True where each write gives its key."""

OnError = Callable[[GraphExportError], object]

FLUSH_AFTER = 5.0

_datetime = cython.declare(object, dt.datetime)
_timezone = cython.declare(object, dt.timezone)


@cython.cclass
class Writer:
    """One run of an item file, as `gx.open` gives it. Threads may share it."""

    __weakref__: object
    _run: Any
    """None once closed."""
    _sink: Any
    _store: Any
    _key: Any
    _stand_ins: Any
    _clock: Any
    _is_inherited: cython.bint
    """This is a forked child, and the run is its parent's."""

    _acquire: Any
    _release: Any
    _busy: cython.bint
    """The lock is re-entrant only so that a hook or a signal handler gets an error, not a hang."""
    _flush_after: Any
    _cancel_timer: Any
    """Set while a timed flush is to come."""
    _overdue: cython.bint
    """A timed flush failed, and nobody has heard of it."""

    def __init__(
        self,
        target: Target,
        mode: str = "w",
        *,
        key: Key = None,
        level: int = 3,
        limits: Limits | None = None,
        flush_after: Any = FLUSH_AFTER,
        clock: Callable[[], float] = time.time,
        stand_ins: dict[int, Any] | None = None,
    ) -> None:
        """With `stand_ins`, which may be empty, fields are stored as their serializers give them.

        The caller may fill it with objects to write in place of others, by the ids of those.
        """
        self._stand_ins = stand_ins
        _check_options(mode, key, level, flush_after)
        limits = checked(limits or DEFAULT_LIMITS)
        lock = threading.RLock()
        self._acquire, self._release = lock.acquire, lock.release
        self._flush_after, self._clock = flush_after, clock
        stored_key = True if callable(key) else plain_key(key)
        self._sink = open_sink(target, mode)
        try:
            output = Output(self._sink, limits, level)
            stored_key = _agreed_key(stored_key, output.catalog)
            run = RunWriter(output, stored_key, self._now(), stand_ins)
        except BaseException:
            self._discard()
            raise
        self._key = key if callable(key) else stored_key
        self._run, self._store = run, run.store
        _open_writers.add(self)
        freeze_in_children(self)

    @property
    def closed(self) -> bool:
        return self._run is None

    def write(
        self, item: Any, source: Any = None, fetched_at: Any = None, *, key: Any = None
    ) -> None:
        """Store `item` as it is now. If this fails, it leaves no trace.

        `key` is for one that is not in the item.
        """
        self._enter()
        try:
            self._write(item, source, fetched_at, key)
        finally:
            self._leave()

    def write_all(
        self, items: Iterable[Any], *, shared: bool = True, on_error: OnError | None = None
    ) -> None:
        """Store each item. A sized collection is one snapshot, however densely its items link.

        A bad item's error is raised, and the items before it stay; or it goes to `on_error`, and
        the rest follow. `shared=False` saves the search for nodes that a collection's items have
        in common, where they are known to have none.
        """
        if isinstance(items, (str, bytes, Mapping)):
            raise TypeError(f"write_all takes items, not a {type(items).__name__}; use write")
        first = 0
        for batch in items.batches() if isinstance(items, Reader) else [items]:
            first = self._write_batch(batch, first, shared, on_error)

    @cython.cfunc
    def _write_batch(self, items: Any, first: Any, shared: Any, on_error: Any) -> Any:
        """Return the position of the item that would follow."""
        iterator = iter(items)
        position: cython.longlong = first
        if not _is_collection(items, iterator):
            for item in iterator:
                try:
                    self.write(item)
                except (ExportError, LimitError) as error:
                    _reject(error, position, on_error)
                position += 1
            return position
        self._enter()
        try:
            with self._run.blocks.snapshot(shared):
                for item in iterator:
                    try:
                        self._write(item, None, None, None)
                    except (ExportError, LimitError) as error:
                        _reject(error, position, on_error)
                    position += 1
        finally:
            self._leave()
        return position

    def flush(self) -> None:
        """Put all that was written on the disk, where it survives a kill."""
        self._enter()
        try:
            self._flush()
            if self._run.fault is not None:
                raise self._run.fault
        finally:
            self._leave()

    def close(self) -> None:
        """Finish the run, and put the new file in the place of one that it replaces."""
        self._end(self._finish)

    def abort(self) -> None:
        """Take the whole run back. Through a handle, which cannot, leave it cut short."""
        self._end(lambda run: self._sink.discard())

    def mark_inherited(self) -> None:
        self._is_inherited = self._run is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        if kind is None:
            self.close()
        elif not self._is_inherited:
            with suppress(OSError):  # The exception in flight is the one to hear of.
                self._end(self._interrupt)

    def __del__(self) -> None:
        self._close_forgotten()

    def _close_forgotten(self) -> None:
        if self._run is not None and not self._is_inherited:
            self._end(self._interrupt)

    @cython.cfunc
    def _enter(self) -> cython.int:
        if self._is_inherited:  # Checked first, since another thread may have held the lock.
            raise StoreError(
                "this writer belongs to the process that opened it, not to a forked child",
                hint="send the items to that process, or give each process a file of its own",
            )
        self._acquire()
        if self._busy or self._run is None:
            self._release()
            if self._busy:
                raise RuntimeError("this writer was called from inside one of its own calls")
            raise ValueError("this writer is closed")
        self._busy = True
        return 0

    @cython.cfunc
    def _leave(self) -> cython.int:
        self._busy = False
        self._release()
        return 0

    @cython.cfunc
    def _write(self, item: Any, source: Any, fetched_at: Any, key: Any) -> cython.int:
        if self._overdue:
            self._flush()
        if self._cancel_timer is None and self._flush_after is not None:
            self._cancel_timer = call_later(
                self._flush_after, partial(_on_timer, weakref.ref(self))
            )
        if source is not None and type(source) is not str:
            source = _plain_source(source)
        if fetched_at is not None:
            fetched_at = _plain_time(fetched_at)
        is_in_field: cython.bint = False
        if key is None and type(self._key) is str:
            key = field_of(item, self._key, self._stand_ins is not None)
            is_in_field = type(key) is str or type(key) is int
        if not is_in_field and (self._key is not None or key is not None):
            key = self._key_of(item, key)
        self._store(item, key, source, fetched_at, is_in_field)
        return 0

    @cython.cfunc
    def _key_of(self, item: Any, key: Any) -> Any:
        if self._key is None:
            raise ExportError("this run has no keys; open the file with key=True to give them")
        if key is not None and (key := plain_key(key)) is not None:
            return key
        if self._key is True:
            raise ExportError("this file has computed keys; pass key= to gx.open or to write")
        if isinstance(self._key, str):
            key = getattr(item, self._key, None) if is_item(item) else None  # A property, say.
        else:
            try:
                key = self._key(item)
            except (LookupError, AttributeError) as error:
                raise ExportError(f"the key is missing: {error!r}") from error
        key = plain_key(key)
        if key is None:
            named = f" field {self._key!r}" if isinstance(self._key, str) else ""
            raise ExportError(f"the key{named} is missing or None")
        return key

    def _flush(self) -> None:
        self._run.flush()
        self._sink.sync()
        self._overdue = False

    def _flush_by_age(self) -> None:
        with suppress(ValueError):  # It was closed meanwhile.
            self._enter()
            try:
                self._cancel_timer, self._overdue = None, True
                with suppress(Exception):
                    self._flush()
            finally:
                self._leave()

    def _end(self, ending: Callable[[Any], None]) -> None:
        try:
            self._enter()
        except ValueError:
            return
        run, self._run = self._run, None
        try:
            if self._cancel_timer is not None:
                self._cancel_timer()
            ending(run)
        finally:
            self._store = None
            self._leave()
            run.output.close()
            self._sink.close()

    def _finish(self, run: Any) -> None:
        self._end_run(run, self._now())
        self._sink.commit()
        if run.fault is not None:
            raise run.fault

    def _interrupt(self, run: Any) -> None:
        """Keep the items, as an unfinished run. A file that was being replaced stays."""
        if run.is_empty() and isinstance(self._sink, FileSink):
            self._sink.discard()
        else:
            self._end_run(run, None)

    def _end_run(self, run: Any, ended: int | None) -> None:
        try:
            run.end(ended)
            self._sink.sync()
        except BaseException:
            run.salvage()
            raise

    def _discard(self) -> None:
        with suppress(OSError):
            self._sink.discard()
        self._sink.close()

    def _now(self) -> int:
        return max(round(self._clock() * 1_000_000), 0)


_open_writers: "weakref.WeakSet[Writer]" = weakref.WeakSet()


@atexit.register
def _close_forgotten() -> None:
    for writer in list(_open_writers):
        writer._close_forgotten()


def _on_timer(reference: Any) -> None:
    if (writer := reference()) is not None:
        writer._flush_by_age()


def _reject(error: GraphExportError, position: int, on_error: OnError | None) -> None:
    error.position = position
    if on_error is None:
        raise error
    on_error(error)


def _check_options(mode: str, key: Key, level: int, flush_after: Any) -> None:
    if mode not in ("w", "x", "a"):
        raise ValueError(f'mode must be "r", "w", "x" or "a", not {mode!r}')
    if not (key is None or key is True or callable(key) or (isinstance(key, str) and key)):
        raise TypeError(f"key must be a field's name, a function or True, not {key!r}")
    if flush_after is not None and not 0 <= flush_after <= threading.TIMEOUT_MAX:
        raise ValueError(f"flush_after must be seconds or None, not {flush_after!r}")
    check_level(level)


def _agreed_key(key: KeySource, catalog: Catalog) -> KeySource:
    if key is None:
        return catalog.key
    if key == catalog.key or any(page.key == key for page in catalog.pages.values()):
        return key
    if catalog.key is None and not catalog.pages:
        return key
    theirs, ours = (
        "no key" if one is None else "computed keys" if one is True else f"the key field {one!r}"
        for one in (catalog.key, key)
    )
    raise ExportError(
        f"this file has {theirs}, so it cannot take a run with {ours}; to change that, "
        "copy it with `graphexport convert OLD NEW --key FIELD`"
    )


def _is_collection(items: Any, iterator: Any) -> bool:
    """A progress bar around a generator has a size too, yet may change one item again and again."""
    if isinstance(items, (Sequence, Set, MappingView)):
        return True
    return (
        isinstance(items, Sized) and iterator is not items and not isinstance(iterator, Generator)
    )


def _plain_source(source: Any) -> Any:
    source = stand_in(source)
    if type(source) is str:
        return source
    if not isinstance(source, dict):
        raise ExportError(f"source must be text or a dict, not {type(source).__name__}")
    return _snapshot(dict(source), "source")


@cython.cfunc
def _plain_time(value: Any) -> Any:
    if type(value) is _datetime:
        zone = value.tzinfo
        return value if zone is None or type(zone) is _timezone else _snapshot(value, "fetched_at")
    value = stand_in(value)
    if type(value) not in TIMES:
        raise ExportError(
            f"fetched_at must be a datetime, a date, a number or text, not {type(value).__name__}"
        )
    return value


def _snapshot(value: Any, name: str) -> Any:
    """Provenance is encoded later, when a failure would cost a whole block."""
    try:
        payload = encode_value(value, 0, DEFAULT_LIMITS, False)
        return decode_block(payload, Classes(unknown="record"), DEFAULT_LIMITS)[0][0]
    except GraphExportError as error:
        place = format_path((name, *(error.path or ())))
        raise ExportError(f"in its {place}: {error.reason}", hint=error.hint) from None
