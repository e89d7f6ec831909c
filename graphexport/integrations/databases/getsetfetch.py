"""get-set-fetch's SQLite storage: a table of projects, and one of resources for each."""

from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from graphexport.errors import FormatError
from graphexport.formats.base.options import options_class
from graphexport.integrations.databases.sqlite import SqliteSource, from_epoch, from_json
from graphexport.store.entry import Entry


class GetSetFetchSource(SqliteSource):
    """An item for each row of content; or with `binary`, for each resource that has data."""

    @options_class
    class Options(SqliteSource.Options):
        binary: bool = False

    options: Options
    key_field = True

    def entries(self) -> Iterator[Entry]:
        if not {"id", "name", "pluginOpts"} <= set(self.columns("projects")):
            raise self.not_a("get-set-fetch's storage, whose table projects has pluginOpts")
        rows = self.query("SELECT name, id, pluginOpts FROM projects ORDER BY id")
        projects = {str(name): rest for name, *rest in rows}
        for project in self.chosen(projects):
            yield from self._resources(project, *projects[project])

    def _resources(self, project: str, number: int, plugins: Any) -> Iterator[Entry]:
        table = f"{number}-resources"
        if table not in self.tables:
            raise self.fault(f"project {project}: its table {table} is missing")
        try:
            labels = _labels(plugins)
        except FormatError as error:
            raise self.fault_in(f"project {project}", error) from None
        columns = ["parent", "contentType", "data"] if self.options.binary else ["content"]
        rows = self.rows(table, ["url", "scrapedAt", *columns], having=columns[-1])
        for resource, url, scraped_at, *cells in rows:
            try:
                items = (
                    [_file(url, *cells)] if self.options.binary else _content(url, cells[0], labels)
                )
                time = from_epoch(scraped_at, "scrapedAt", 1000)
            except FormatError as error:
                self.reject(self.fault_in(f"table {table}, id {resource}", error))
                continue
            # A dynamic page is several resources with one URL, and ids repeat between projects.
            for position, item in enumerate(items):
                place = "data" if self.options.binary else position
                yield Entry(item, f"{number}/{resource}/{place} {url}", url, time)


def _labels(plugins: Any) -> list[str]:
    """The names of a row's cells, after `url`. A repeated one gets a number."""
    labels = ["url"]
    try:
        for plugin in from_json(plugins, "pluginOpts"):
            if plugin.get("name") == "ExtractHtmlContentPlugin":
                for pair in plugin.get("selectorPairs") or ():
                    _add_label(labels, str(pair.get("label") or pair["contentSelector"]))
                break
    except (AttributeError, KeyError, TypeError):
        raise FormatError("pluginOpts is not a list of plugins and their selectors") from None
    return labels


def _add_label(labels: list[str], label: str) -> None:
    numbered = (f"{label}_{number}" for number in count(2))
    labels.append(next(name for name in chain([label], numbered) if name not in labels))


def _content(url: str, text: Any, labels: list[str]) -> list[dict[str, Any]]:
    """As in get-set-fetch's own CSV, a page without matches is a row with only its URL."""
    rows = from_json(text, "content")
    if type(rows) is not list or not set(map(type, rows)) <= {list}:
        raise FormatError("content is not a list of rows")
    while len(labels) <= max(map(len, rows), default=0):  # A custom plugin stores no labels.
        _add_label(labels, f"column_{len(labels)}")
    return [dict(zip(labels, [url, *row], strict=False)) for row in rows or [[]]]


def _file(url: str, parent: Any, content_type: str | None, data: Any) -> dict[str, Any]:
    link = (None if parent is None else from_json(parent, "parent")) or {}
    if type(link) is not dict or type(data) is not bytes:
        raise FormatError("parent is not an object, or data is not binary")
    parts = [str(link[name]) for name in ("title", "linkText", "imgAlt") if link.get(name)]
    # A ZIP entry takes its name from here, and only what follows the last slash.
    name = "-".join(parts).replace("/", " ").replace("\\", " ")
    return {"url": url, "name": " ".join(name.split()), "content_type": content_type, "data": data}
