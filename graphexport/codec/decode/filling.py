"""Fill the containers that hash their parts.

One whose keys are not all simple waits until its item is whole, since a key may still be under
construction. Then it is filled and checked: a set that cannot find its members is never returned.
"""

from typing import Any

import cython
from cython.cimports.graphexport.codec.decode.built import Built
from cython.cimports.graphexport.cpython.containers import fill_frozenset

from graphexport.codec.hashing.members import HashBudget, are_simple
from graphexport.errors import ClassError, FormatError, LimitError
from graphexport.limits import Limits
from graphexport.model.kinds.base import CACHED_HASH

MAX_ROUNDS = 8
"""A key's hash can depend on a frozenset filled after it; each round fixes one such step."""


@cython.final
@cython.cclass
class Unfilled:
    container: Any
    standard: Any
    parts: list[Any]
    keys: list[Any]
    node: cython.Py_ssize_t
    paid: Any

    def __init__(self, container: Any, standard: Any, parts: list[Any], node: int) -> None:
        if len(parts) < standard.header or (len(parts) - standard.header) % (standard.stride or 1):
            raise FormatError(f"a {standard.name} cannot have {len(parts)} parts")
        self.container = container
        self.standard = standard
        self.parts = parts
        self.keys = parts[standard.header :: standard.stride] if standard.stride else []
        self.node = node
        self.paid = 0

    @cython.cfunc
    def fill(self) -> cython.bint:
        """Fill the container, and return False if two of its keys turned out to be equal."""
        if self.standard.fill is None:
            fill_frozenset(self.container, self.parts)
        else:
            self.standard.fill(self.container, self.parts)
        return not self.keys or len(self.container) == len(self.keys)

    @cython.cfunc
    def pay(self, budget: Any) -> None:
        budget.left += self.paid
        self.paid = 0
        self.paid = budget.spend(self.keys, self.standard.stride == 1)

    @cython.cfunc
    def finds_its_keys(self) -> cython.bint:
        if len(self.container) != len(self.keys):
            return False
        return all(map(self.container.__contains__, self.keys))


@cython.final
@cython.cclass
class Filler:
    """Fills the hashed containers of one block, each as soon as its keys are ready."""

    budget: Any
    waiting: list[Unfilled]
    tried: cython.Py_ssize_t
    hash_cachers = cython.declare(list, visibility="readonly")
    failed_node = cython.declare(cython.Py_ssize_t, visibility="readonly")

    def __init__(self, limits: Limits, allowed: int) -> None:
        self.budget = HashBudget(limits, allowed)
        self.waiting = []
        self.tried = 0
        self.hash_cachers = []
        self.failed_node = -1

    def add(self, container: Any, standard: Any, parts: list[Any], node: int) -> None:
        unfilled: Unfilled = Unfilled(container, standard, parts, node)
        if not are_simple(unfilled.keys, standard.stride == 1):
            self.waiting.append(unfilled)
        elif not unfilled.fill():
            raise FormatError(f"a {standard.name} has the same key twice")

    def has_untried(self) -> bool:
        return self.tried < len(self.waiting)

    def fill_for_hook(self, hook_node: cython.Py_ssize_t) -> None:
        """A decode hook is about to look at its state, so fill all that can be filled by now."""
        while self.tried < len(self.waiting):
            unfilled: Unfilled = self.waiting[self.tried]
            self.tried += 1
            problem = self._try(unfilled)
            if problem is not None and unfilled.node > hook_node:
                raise problem

    def settle(self, built: Built, first: cython.Py_ssize_t) -> None:
        """The item that began with node `first` is whole: fill and check all that waits."""
        unsound = self.waiting
        problem: Any = None
        unfilled: Unfilled
        for _ in range(MAX_ROUNDS if unsound else 0):
            problems = [self._try(unfilled) for unfilled in unsound]
            failed = [pair for pair in zip(unsound, problems, strict=True) if pair[1] is not None]
            for instance in self.hash_cachers:
                object.__setattr__(instance, CACHED_HASH, None)
            built.forget_hashes(first)
            failed = failed or self._unsound()
            if not failed:
                break
            built.forget_hashes(first)  # The check has hashed keys that the next round may change.
            unfilled, problem = failed[0]
            self.failed_node = unfilled.node
        else:
            if problem is not None:
                raise problem
        self.failed_node = -1
        self.waiting, self.hash_cachers, self.tried = [], [], 0

    @cython.cfunc
    def _unsound(self) -> list[tuple[Unfilled, Exception]]:
        unfilled: Unfilled
        for unfilled in self.waiting:
            # Filling later frozensets may have made these keys costlier to hash than they were.
            self.failed_node = unfilled.node
            unfilled.pay(self.budget)
            if not unfilled.finds_its_keys():
                return [(unfilled, _cannot_rebuild(unfilled, "their hashes do not settle"))]
        return []

    @cython.cfunc
    def _try(self, unfilled: Unfilled) -> Any:
        """Fill one container, and return the error that says why it is not whole, or None."""
        self.failed_node = unfilled.node
        try:
            unfilled.pay(self.budget)
            return None if unfilled.fill() else _cannot_rebuild(unfilled, "two of them are equal")
        except (LimitError, MemoryError):
            raise
        except Exception as error:
            problem = _cannot_rebuild(unfilled, f"{type(error).__name__}: {error}")
            problem.__cause__ = error
            return problem


@cython.cfunc
def _cannot_rebuild(unfilled: Unfilled, cause: str) -> Any:
    return ClassError(
        f"this {unfilled.standard.name} cannot be rebuilt from its keys or members ({cause})",
        hint='if they are instances, read them as Records with unknown="record" and no types',
    )
