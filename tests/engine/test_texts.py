"""The writer's table of text tells all values apart, and forgets those of a failed write."""

import pytest

import graphexport as gx
from graphexport.codec.encode.blocks import BlockWriter
from tests.support.items import round_trip


def near_misses(size):
    """Texts of about `size` bytes that differ in one byte, in leading zeros, or in their type."""
    places = {0, size // 2, size - 1, size - 32, size - 33} & set(range(size))
    strings = ["a" * size, "\0" * size, *("a" * at + "b" + "a" * (size - at - 1) for at in places)]
    strings += [mark + text[2:] for text in strings for mark in ("é", "\ud800", "\0\0")]
    encoded = [text.encode("utf-8", "surrogatepass") for text in strings]
    return [*strings, *encoded, *(int.from_bytes(data, "little") for data in encoded)]


@pytest.mark.parametrize("level", [0, 3])
def test_texts_of_every_size_return_and_are_stored_once(level):
    def texts():
        return [text for size in [*range(70), 255, 256, 257, 4096] for text in near_misses(size)]

    once = texts()
    assert round_trip(once + texts(), level=level) == once * 2
    assert gx.dumps(once + texts(), level) == gx.dumps(once * 2, level)


@pytest.mark.parametrize("count", [1, 40, 3000])
def test_the_texts_and_shapes_of_a_failed_write_leave_no_trace(count):
    def item(start, stop):
        numbers = range(start, stop)
        return [{f"k{n}": (f"{n:0{n % 300}}", f"{'x' * 200}{n:04}{'x' * 200}")} for n in numbers]

    def payload(failing):
        writer = BlockWriter()
        writer.add(item(0, 30))
        if failing:
            with pytest.raises(gx.ExportError):
                writer.add([item(20, 30 + count), "\ud800" * 20, object()])
        writer.add([item(10, 60), "\ud800" * 20])
        return writer.finish().payload

    assert payload(True) == payload(False)
