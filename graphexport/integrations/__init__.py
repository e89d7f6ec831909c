"""Thin edges for crawlers and Dask. Each module loads its own library, and no other does."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing(library: str, packages: str) -> Iterator[None]:
    """Say what to install if an import in the block finds nothing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {library} ({error}): pip install {packages}", name=error.name
        ) from None
