"""Python's cycle collector, which large inputs would keep busy for nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes millions of objects and no cycles. Also serves as a decorator."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This files them as old, which spares them two more searches.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()
