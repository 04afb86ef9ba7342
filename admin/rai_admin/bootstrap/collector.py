"""Python's garbage collector, which would take a fifth of a start."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def long_lived_objects() -> Iterator[None]:
    """For imports and the like. What they make stays, so it need not be walked: not now, not later and not on exit."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)
