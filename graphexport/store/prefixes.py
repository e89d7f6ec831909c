"""Compress a small change against what its page held before, such as the old text of a field."""

from typing import Any

from graphexport.errors import FormatError
from graphexport.wire.compression import compress_after, decompress, decompress_after

PREFIX_BYTES = 1 << 17
MOST_BYTES = 1 << 18
"""A larger body has enough to go by in itself."""
_LEAST_BYTES = 24

# For each layout of a payload, the same layout without compression
_UNCOMPRESSED = {1: b"\1", 2: b"\1", 3: b"\4", 4: b"\4"}


class History:
    """The last bytes of a page's bodies. They are worked out only if a later change needs them."""

    def __init__(self) -> None:
        self._prefix = b""
        self._payloads: list[Any] = []

    def add(self, payload: Any) -> None:
        self._payloads.append(payload)

    def deflate(self, payload: bytes, level: int) -> bytes | None:
        """A shorter form of `payload`, if there is one. A padded payload must stay as it is."""
        if not level or not payload[0] or len(payload) > MOST_BYTES:
            return None
        body = _body(payload)
        if not _LEAST_BYTES <= len(body) <= MOST_BYTES or not (prefix := self._settled()):
            return None
        packed = _UNCOMPRESSED[payload[0]] + compress_after(prefix, body, level)
        return packed if len(packed) < len(payload) else None

    def inflate(self, packed: bytes) -> bytes:
        if packed[:1] not in (b"\1", b"\4") or not (prefix := self._settled()):
            raise FormatError("this change cannot be compressed against earlier ones")
        return packed[:1] + decompress_after(prefix, packed[1:], MOST_BYTES)

    def _settled(self) -> bytes:
        bodies: list[bytes] = []
        size = 0
        for payload in reversed(self._payloads):
            if size < PREFIX_BYTES:
                bodies.append(_body(payload)[-PREFIX_BYTES:])
                size += len(bodies[-1])
        kept = memoryview(self._prefix)[max(len(self._prefix) + size - PREFIX_BYTES, 0) :]
        # Both at once, since Ctrl-C must not leave a prefix that a reader would not have.
        self._prefix, self._payloads = b"".join([kept, *reversed(bodies)])[-PREFIX_BYTES:], []
        return self._prefix


def _body(payload: Any) -> bytes:
    """Of a payload that has been decoded or encoded, and so is known to be sound."""
    payload = bytes(payload).lstrip(b"\0")
    is_compressed = payload[:1] != _UNCOMPRESSED[payload[0]]
    return decompress(payload[1:], 1 << 62) if is_compressed else payload[1:]
