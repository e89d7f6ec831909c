"""One adapter for each kind of item. To add a kind, write its module and list it here.

No library is imported to recognise its classes: whoever made one has imported it already.
"""

from graphexport.model.kinds.attrs import AttrsAdapter
from graphexport.model.kinds.base import Adapter
from graphexport.model.kinds.dataclass import DataclassAdapter
from graphexport.model.kinds.enums import EnumAdapter
from graphexport.model.kinds.hooks import HookAdapter
from graphexport.model.kinds.namedtuple import NamedTupleAdapter
from graphexport.model.kinds.pydantic import ModelAdapter, PydanticDataclassAdapter
from graphexport.model.kinds.scrapy import ScrapyItemAdapter

_RECOGNISED: tuple[type[Adapter], ...] = (
    EnumAdapter,
    NamedTupleAdapter,
    ModelAdapter,
    ScrapyItemAdapter,
    AttrsAdapter,
    PydanticDataclassAdapter,
    DataclassAdapter,
)
"""The kinds that need no registration. The first that recognises a class gets it."""

BY_STORED_KIND: dict[str, type[Adapter]] = {
    **{adapter.kind: adapter for adapter in _RECOGNISED},
    HookAdapter.kind: HookAdapter,
    Adapter.kind: Adapter,
}
"""Who can read the fields of a Record of each kind."""


def adapter_type(cls: type) -> type[Adapter] | None:
    return next((adapter for adapter in _RECOGNISED if adapter.recognises(cls)), None)
