"""Keep Python's cycle collector away from work that leaves it nothing to find."""

import gc

import cython


@cython.cclass
class collector_paused:
    """Decoding and comparing a page makes many containers, and each collection would visit them."""

    _was_enabled: cython.bint

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._was_enabled:
            gc.enable()
