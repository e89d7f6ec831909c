"""Make item files of format version 1, which graphexport reads but no longer writes."""

from graphexport.codec.encode.numbered import NumberedBlock
from graphexport.limits import DEFAULT_LIMITS
from graphexport.store.container.records import Block, Index, Keys, Seen, Start
from graphexport.store.container.tables import to_gaps
from graphexport.store.key_tables import fingerprint
from graphexport.store.keys import key_bytes
from graphexport.store.version1.frames import FRAME_ENTRY
from tests.support.records import KINDS, reassemble, table

START = Start(run=7, requires=0, started=1, key=None, base=0)


def run(*blocks, key=None, base=0, replaced=(), seen=(), shared=None):
    """One finished run of plain items, after `base` items of earlier runs.

    `replaced` and `seen` are ordinals. `shared` is a node that every block reaches.
    """
    start = START._replace(run=START.run + base, key=key, base=base)
    records, first, home = [start], 0, None
    for items in blocks:
        block = NumberedBlock(items, 0, DEFAULT_LIMITS, {}, [])
        aliases = None
        if shared is not None and first:
            aliases = table([block.number_of(shared)], [0], [home])
        elif shared is not None:
            home = block.number_of(shared)
        records.append(Block(start.run, len(items), first, key, None, aliases, None, block.payload))
        first += len(items)
    if seen:
        records.append(Seen(start.run, len(seen), table(to_gaps(seen), ["seen"] * len(seen), None)))
    if key:
        keys = [fingerprint(key_bytes(item[key])) for items in blocks for item in items]
        records.append(Keys(start.run, first, b"".join(keys)))
    sizes = [(ord(KINDS[type(one)]), 0, getattr(one, "size", 0)) for one in records]
    frames = b"".join(FRAME_ENTRY.pack(*entry) for entry in sizes)
    is_linked = shared is not None and len(blocks) > 1
    gaps = table(to_gaps(replaced)) if replaced else b"" if key else None
    return pack([*records, Index(*start, 2, frames, None, is_linked, gaps)])


def pack(records):
    return reassemble([(None, record) for record in records])
