"""Each suite is a module with `run(settings)`, which prints its tables, and a line here."""

SUITES = {
    "speed": "dumps and loads of each dataset; one small item; importing the package",
    "size": "bytes of each dataset, of small slices, and of streamed files",
    "memory": "peak memory of dumps, loads, item files and convert",
    "scaling": "time and memory at ten times the size, for awkward shapes",
    "values": "dumps and loads of each kind of item, at three sizes",
    "item_files": "writing, reading, appending and lookups",
    "runs": "the growth of a file over thirty runs",
    "histories": "whole histories beside zstd and SQLite; linked graphs; many runs and keys",
    "formats": "the other formats, beside their usual libraries",
    "sql": "upserts, beside SQLAlchemy",
    "commands": "each command, beside a script",
    "crawlers": "exporters beside Scrapy's; Dask on two workers",
    "flips": "what one flipped bit does to each format",
    "kills": "writers that are killed, or whose disk fills",
}
