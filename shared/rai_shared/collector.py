"""Python's garbage collector, which would take a fifth of a start or of a busy night, or more."""

import contextlib
import gc
from collections.abc import Iterator

_USUAL_THRESHOLDS = 10_000, 20, 10  # a full collection walks every open connection, so it must be rare
_open_blocks: set[object] = set()  # those of different tasks need not nest


@contextlib.contextmanager
def long_lived_objects() -> Iterator[None]:
    """For imports and the like. What they make stays, so it need not be walked: not now, not later and not on exit."""
    _open_blocks.add(block := object())
    gc.set_threshold(10_000_000)  # more objects than a long queue has
    try:
        yield
        gc.freeze()
    finally:
        _open_blocks.remove(block)
        if not _open_blocks:
            gc.set_threshold(*_USUAL_THRESHOLDS)
