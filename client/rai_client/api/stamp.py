"""The first request of a submission, which fixes its time however long the rest takes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from rai_client.api import Json
from rai_client.api.transport import BROKEN, Transport
from rai_client.errors import Failure, Refused, Unreachable
from rai_client.reporter import Reporter

_A_LONG_WAIT = 3  # seconds
_WAITING = "The service is busy, and takes submissions in turn. Yours keeps the time at which you began."


@contextlib.contextmanager
def stamped(transport: Transport, assignment_path: str, course: str | None, announced: Json) -> Iterator[Json]:
    """Gives the fields that the submission's request needs for that.

    A stamp counts as a submission, so it is given up if the submission is refused. After our fault or Ctrl-C it stays,
    and serves the next try with the same files.
    """
    try:
        stamp = transport.post(f"{assignment_path}/stamps", announced, query={"course": course})["id"]
    except Refused as refusal:
        if refusal.status not in (404, 405):
            raise
        stamp = None  # the service is of an earlier release, or the next request says what is not there
    try:
        yield {"stamp": stamp} if stamp else {}
    except Failure as failure:
        if stamp and not _may_pass(failure):
            with contextlib.suppress(Failure, *BROKEN), transport.open("DELETE", f"/v1/stamps/{stamp}") as answer:
                answer.read()
        raise


@contextlib.contextmanager
def saying_if_kept_waiting(reporter: Reporter) -> Iterator[None]:
    timer = threading.Timer(_A_LONG_WAIT, reporter.say, [_WAITING])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _may_pass(failure: Failure) -> bool:
    if isinstance(failure, Refused):
        return failure.status == 429 or failure.status >= 500
    return isinstance(failure, Unreachable)
