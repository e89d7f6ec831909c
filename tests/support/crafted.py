"""Make item files of version 2 commit by commit, sound or not."""

from graphexport.store.changes import Change, address
from graphexport.store.container.directory import Page, pack_directory
from graphexport.store.container.records import ENDS, FINGERPRINTS, FULL, GRAPH, LINKED, Commit
from tests.support import assembler as a
from tests.support.records import pack


class CraftedFile:
    """One run. A mention is (node, kind, the offset of a frame, a node or slot there)."""

    def __init__(self, key=None):
        self.data, self.pages, self.key = bytearray(), [], key

    def start(self, *tokens, slots=1, flags=0, **more):
        """Begin a page, and return the offset of its frame."""
        self.pages.append(Page(len(self.data), len(self.data), 0, 0, 1, key=self.key))
        return self.change(*tokens, slots=slots, flags=flags, **({"key": self.key} | more))

    def change(self, *tokens, changed=(), mentions=(), dead=(), slots=None, flags=0, **fields):
        """Change the page that was begun last. `fields` replace those of the commit."""
        page, offset = self.pages[-1], len(self.data)
        slots = page.slots if slots is None else slots
        live = page.live + slots - page.slots - len(dead)
        change = Change(slots, changed=list(changed), dead=list(dead))
        change.mentions = [(node, kind, address(at, n)) for node, kind, at, n in mentions]
        page.marks |= flags & (GRAPH | LINKED)
        usual = {
            "page": offset - page.birth,
            "parent": offset - page.head,
            "slots": slots,
            "live": live,
            "payload": a.block(*tokens) if tokens else None,
            "table": change.table(offset, 0),
        }
        self.add(flags | page.marks, **(usual | fields))
        page.head, page.slots, page.live = offset, slots, live
        return offset

    def fingerprints(self, data):
        page, offset = self.pages[-1], len(self.data)
        place = {"page": offset - page.birth, "parent": 0, "slots": page.slots, "live": page.live}
        self.add(FINGERPRINTS, payload=data, **place)
        page.fingerprints = offset

    def add(self, flags, **fields):
        offset = len(self.data)
        self.data += pack(Commit(1, offset, offset, flags, 1, 0, 0)._replace(**fields))

    def end(self, **fields):
        """Finish the run with a directory of `pages`, and return the file."""
        directory = pack_directory(len(self.data), self.pages, self.key, [], 0)
        self.add(ENDS | FULL, **({"duration": 1, "directory": directory} | fields))
        return bytes(self.data)
