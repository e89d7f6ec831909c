"""Classes that are registered with `encode` and `decode`."""

from typing import Any

from graphexport.errors import ExportError
from graphexport.model.kinds.base import Adapter, State


class OpaqueAdapter(Adapter):
    """An instance has no fields to show. It stands for one value, and is built from its state."""

    is_opaque = True

    def build(self, state: State) -> Any:
        raise NotImplementedError

    @classmethod
    def value_in(cls, state: State) -> Any:
        raise NotImplementedError

    def holds_hidden_state(self) -> bool:
        return False

    def _unsupported_methods(self) -> tuple[str, ...]:
        return ()


class HookAdapter(OpaqueAdapter):
    kind = "custom"

    def state(self, instance: Any) -> State:
        assert self.options.encode is not None
        state = self.options.encode(instance)
        if type(state) is self.cls:
            raise ExportError(f"the encode hook of {self.name} returned that same class")
        return {"state": state}

    def build(self, state: State) -> Any:
        assert self.options.decode is not None
        return self.options.decode(state["state"])

    @classmethod
    def value_in(cls, state: State) -> Any:
        return state.get("state")
