"""Small crafted blocks with valid checksums, each of which would cost a naive reader dearly."""

import itertools
import sys
from collections.abc import Callable
from typing import NamedTuple

import zstandard

import graphexport as gx
from tests.support import assembler as a

MODULUS = sys.hash_info.modulus
"""Integers that differ by a multiple of it have one hash."""


class Bomb(NamedTuple):
    payload: Callable[[], bytes]
    error: type
    complaint: str


BOMBS = {}


def bomb(error, complaint):
    def add(payload):
        BOMBS[payload.__name__] = Bomb(payload, error, complaint)
        return payload

    return add


def packed(*tokens):
    return a.block(*tokens, compressed=True)


def doubling_copies(levels):
    """Each list holds two copies of the one before. A copy's nodes are numbered too."""
    lists, node, size = [a.list_of(a.NONE)], 1, 1
    for _ in range(levels):
        lists.append(a.list_of(a.copy(node), a.copy(node)))
        node, size = node + size, 2 * size + 1
    return a.list_of(*lists)


def doubling_tuples(levels):
    """A tuple with two references to the one inside it, and so on: `2**levels` leaves to hash."""
    opened = a.token(a.TUPLE, 2) * levels + a.tuple_of(a.NONE)
    return opened + b"".join(a.back(distance) for distance in range(levels))


def nested_tuples(depth):
    return a.token(a.TUPLE, 1) * depth + a.NONE


def colliding(count):
    return [a.integer(MODULUS * number) for number in range(count)]


def crowding_integers(bits):
    """Distinct small keys: a long run of a dict's probe sequence, and then keys that fall in it."""
    mask, slot, taken = (1 << bits) - 1, 0, {}
    while len(taken) < mask // 2:
        taken[slot] = None
        slot = (5 * slot + 1) & mask

    def is_caught(key):
        slot, perturb = key & mask, key
        while perturb and slot in taken:
            perturb >>= 5
            slot = (5 * slot + perturb + 1) & mask
        return slot in taken

    return [*taken, *itertools.islice(filter(is_caught, itertools.count(mask + 1)), mask // 7)]


def zeros(size):
    """A zstd frame of one byte string, made without holding it."""
    head = a.token(a.BYTES, size)
    stream = zstandard.ZstdCompressor(1).compressobj(size=len(head) + size)
    pieces = [head, *[bytes(1 << 20)] * (size >> 20)]
    return bytes([a.SERIAL_ZSTD]) + b"".join(map(stream.compress, pieces)) + stream.flush()


@bomb(gx.LimitError, "Limits.expansion")
def copies_of_copies():
    return a.block(doubling_copies(30))


@bomb(gx.LimitError, "Limits.expansion")
def copies_of_a_wide_list():
    return packed(a.list_of(a.list_of(*[a.NONE] * 100_000), *[a.copy(1)] * 100_000))


@bomb(gx.LimitError, "Limits.expansion")
def dicts_of_a_wide_shape():
    shape = a.dict_shape(*map(str, range(100)))
    return packed(shape, a.list_of(a.shaped(0, *[a.NONE] * 100), *[a.copy(1)] * 1_000_000))


@bomb(gx.LimitError, "Limits.expansion")
def one_text_parsed_many_times():
    again = a.standard("bytearray", a.text_ref(0))
    return packed(a.list_of(a.binary(bytes(100_000)), *[again] * 100_000))


@bomb(gx.LimitError, "Limits.decoded_bytes")
def compressed_zeros():
    return zeros(1 << 28)


@bomb(gx.LimitError, "Limits.decoded_bytes")
def a_stated_size_of_a_petabyte():
    return bytes([a.SERIAL_ZSTD]) + b"\x28\xb5\x2f\xfd\xe0" + (1 << 50).to_bytes(8, "little")


@bomb(gx.FormatError, "does not state its size")
def an_unstated_size():
    stream = zstandard.ZstdCompressor().compressobj()
    return bytes([a.SERIAL_ZSTD]) + stream.compress(bytes(1 << 24)) + stream.flush()


@bomb(gx.LimitError, "Limits.expansion")
def compressed_empty_lists():
    return packed(a.list_of(*[a.list_of()] * 1_200_000))


@bomb(gx.FormatError, "announced")
def an_unbacked_list():
    return a.block(a.token(a.LIST, 1 << 40))


@bomb(gx.FormatError, "announced")
def an_unbacked_tuple():
    return a.block(a.token(a.TUPLE, (1 << 64) - 1))


@bomb(gx.FormatError, "announced")
def an_unbacked_set():
    return a.block(a.standard_head("set", 1 << 40))


@bomb(gx.FormatError, "announced")
def lists_that_each_claim_the_rest():
    return a.block(a.token(a.LIST, 100_000) * 50_000)


@bomb(gx.FormatError, "bytes are needed")
def an_unbacked_string():
    return a.block(a.token(a.STR, 1 << 40))


@bomb(gx.FormatError, "announced")
def an_unbacked_shape():
    return a.block(a.token(a.DEFINE_DICT, 1 << 40))


@bomb(gx.FormatError, "announced")
def an_unbacked_class():
    return a.block(a.token(a.DEFINE_CLASS, 1 << 40))


@bomb(gx.FormatError, "number of columns")
def too_many_columns():
    return bytes([a.COLUMNS]) + a.varint(5000) + bytes(100_000)


@bomb(gx.FormatError, "name has more than")
def a_long_class_name_in_many_shapes():
    shapes = a.instance_shape(0) * 20_000
    instances = a.list_of(*map(a.shaped, range(20_000)))
    return packed(a.define_class("a" * 1_000_000, "object"), shapes, instances)


@bomb(gx.LimitError, "Limits.expansion")
def a_long_key_in_many_shapes():
    return packed(a.dict_shape("a" * 500_000), a.dict_shape(a.text_ref(0)) * 20_000, a.NONE)


@bomb(gx.LimitError, "Limits.expansion")
def many_instances_of_a_wide_class():
    wide = a.define_class("Wide", "object", "a", *[a.text_ref(1)] * 200_000)
    return packed(wide, a.instance_shape(0), a.list_of(*[a.shaped(0)] * 200_000))


@bomb(gx.LimitError, "Limits.hash_depth")
def a_deep_member():
    return a.block(a.standard("set", nested_tuples(300_000)))


@bomb(gx.LimitError, "Limits.hash_depth")
def a_deep_key():
    return a.block(a.standard("OrderedDict", nested_tuples(300_000), a.NONE))


@bomb(gx.LimitError, "Limits.hash_depth")
def a_member_that_holds_itself():
    return a.block(a.standard("frozenset", a.tuple_of(a.back(0))))


@bomb(gx.LimitError, "Limits.hash_work")
def a_member_that_doubles():
    return a.block(a.standard("set", doubling_tuples(100)))


@bomb(gx.LimitError, "Limits.hash_work")
def one_wide_member_in_many_sets():
    sets = [a.standard("set", a.ref(1))] * 20_000
    return a.block(a.list_of(a.tuple_of(*[a.NONE] * 10_000), *sets))


@bomb(gx.LimitError, "Limits.hash_work")
def colliding_members():
    return a.block(a.standard("set", *colliding(60_000)))


@bomb(gx.LimitError, "Limits.hash_work")
def colliding_keys():
    return a.block(a.standard("dict", *[part for key in colliding(60_000) for part in (key, key)]))


@bomb(gx.LimitError, "Limits.hash_work")
def colliding_frozensets():
    *shared, one, other = colliding(1000)
    pair = [a.standard("frozenset", *shared, last) for last in (one, other)]
    return a.block(a.list_of(*pair, *[a.standard("set", a.ref(1), a.ref(2))] * 2000))


@bomb(gx.LimitError, "Limits.hash_work")
def keys_that_crowd_a_dict():
    keys = crowding_integers(16)
    return a.block(a.standard("dict", *[part for key in keys for part in (a.uint(key), a.NONE)]))


@bomb(gx.LimitError, "Limits.hash_work")
def a_decimal_that_collides_with_a_huge_integer():
    huge = a.integer((MODULUS << 4_000_000) + 1)
    return a.block(a.standard("set", huge, a.standard("Decimal", a.text("1"))))
