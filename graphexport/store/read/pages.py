"""Keep the pages that were replayed last."""

from graphexport.store.collector import collector_paused
from graphexport.store.container.directory import Page
from graphexport.store.read.chains import Chains
from graphexport.store.read.replay import PageState

MOST_WEIGHT = 96 << 20


class Pages:
    """Its callers must not change what it gives, nor hand that to the user."""

    def __init__(self, chains: Chains, most_weight: int = MOST_WEIGHT) -> None:
        self.chains, self._most_weight = chains, most_weight
        self._states: dict[int, tuple[PageState, int]] = {}
        self._weight = 0

    def __contains__(self, page: Page) -> bool:
        return page.birth in self._states

    def state(self, page: Page) -> PageState:
        """The page as it is now. A state that is kept is brought up to date."""
        state, weight = self._states.pop(page.birth, (None, 0))
        self._weight -= weight
        changes = self.chains.of(page, state.slots.changes[-1].offset if state else -1)
        if state is None or (changes and changes[0].is_whole):
            state = self.empty()
        with collector_paused():
            for change in changes:
                state.apply(change)
        while self._states and self._weight + state.weight > self._most_weight:
            self._weight -= self._states.pop(next(iter(self._states)))[1]
        self._states[page.birth] = state, state.weight
        self._weight += state.weight
        return state

    def empty(self) -> PageState:
        return PageState(self.chains.limits, self.chains.source.size)
