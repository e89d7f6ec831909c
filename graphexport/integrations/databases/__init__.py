"""Crawlers' SQLite databases as sources. They need none of the crawlers' own code."""

from typing import Any

from graphexport.errors import OptionError
from graphexport.formats.base.registry import Location, build, path_of
from graphexport.integrations.databases.getsetfetch import GetSetFetchSource
from graphexport.integrations.databases.pyspider import PyspiderSource
from graphexport.integrations.databases.sqlite import SqliteSource

__all__ = ["CrawlerSource", "GetSetFetchSource", "PyspiderSource"]


class CrawlerSource(SqliteSource):
    """What `.db` and `.sqlite` select: the source of the crawler whose tables the file has."""

    Options = GetSetFetchSource.Options

    def __new__(cls, location: Location, *, binary: bool = False, **options: Any) -> Any:
        if path_of(location) is None:
            raise OptionError("a pipe is read only once, so name the crawler with --from")
        with SqliteSource(location) as database:
            tables = database.tables
            if any(table.startswith(PyspiderSource.prefix) for table in tables):
                return build(PyspiderSource, location, options)
            if "pluginOpts" in database.columns("projects"):
                return build(GetSetFetchSource, location, options | {"binary": binary})
            raise database.not_a("pyspider's result.db or get-set-fetch's storage")
