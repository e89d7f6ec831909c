"""Tell URLs from paths, and keep their passwords out of messages."""

import os
import re

from graphexport.errors import OptionError

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# One slash is enough, since pathlib turns "s3://" into "s3:/". One letter is a Windows drive.
_SCHEME = r"([A-Za-z][\w+.-]+)(?:::[\w+.-]+)*:/"
_PASSWORD = r"(?i)(:/+[^\s:/]*:)\S*(?=@)|([?&;]\w*(?:password|pwd)=)[^&\s]*"


def scheme_of(path: str) -> str | None:
    """The scheme of a URL, in lower case; None for a local path."""
    found = re.match(_SCHEME, path) if ":" in path else None
    return found[1].lower() if found else None


def local_path(path: AnyPath) -> str:
    """Return `path` as text, or refuse it if it is a URL."""
    path = os.fsdecode(path)
    if scheme := scheme_of(path):
        raise OptionError(
            f"a {scheme}:// URL can't be opened here; give a local path or an open binary file"
        )
    return path


def hide_passwords(text: str) -> str:
    """Mask the password of each URL in `text`."""
    return re.sub(_PASSWORD, r"\1\2***", text) if ":/" in text else text


def without_login(url: str) -> str:
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)
