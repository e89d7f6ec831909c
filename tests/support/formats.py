import io

from hypothesis import strategies as st

from graphexport.formats import open_exporter, read_value

any_text = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\"',;\n\r\t =-_x$."))
small_scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | any_text
)


def trees(leaves, keys=any_text):
    return st.recursive(
        leaves,
        lambda children: (
            st.lists(children, max_size=3) | st.dictionaries(keys, children, max_size=3)
        ),
        max_leaves=10,
    )


def export(items, format, **options):
    stream = io.BytesIO()
    with open_exporter(stream, format, **options) as exporter:
        exporter.export_items(items)
    return stream.getvalue()


def read(data, format, **options):
    return read_value(io.BytesIO(data), format, **options)


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, data, step):
        self.data, self.step = io.BytesIO(data), step

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[: self.step])

    def readable(self):
        return True


def chain_of(length):
    node = []
    for _ in range(length - 1):
        node = [node]
    return node


def depth_of(node):
    depth = 1
    while node:
        node, depth = node[0], depth + 1
    return depth


def doubling(levels):
    node = ["leaf"]
    for _ in range(levels):
        node = [node, node]
    return node


@st.composite
def graphs(draw):
    """Dicts and lists that link to each other freely."""
    nodes = draw(
        st.lists(st.sampled_from([dict, list]).map(lambda new: new()), min_size=1, max_size=6)
    )
    keys = st.sampled_from(["a", "b", "$id", "$ref", "$values", "$$id", "é"])
    for node in nodes:
        for key in draw(st.lists(keys, max_size=3, unique=True)):
            child = draw(st.integers(0, len(nodes) - 1).map(nodes.__getitem__) | small_scalars)
            if type(node) is dict:
                node[key] = child
            else:
                node.append(child)
    return nodes[0]
