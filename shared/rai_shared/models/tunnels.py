"""What travels through a tunnel: a WebSocket from a user into their running job, which a gateway relays unread.

The user sends a request, and then input as binary messages, of which an empty one ends it. The executor sends output as
binary messages, whose first byte is 1 for stdout and 2 for stderr. All else is JSON.
"""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from rai_shared.models.jobs import Terminal
from rai_shared.models.record import Record
from rai_shared.units import MIB

MAX_MESSAGE = MIB
KEEP_ALIVE = 5  # seconds between pongs, which nobody answers: a slow reader's answer would come too late
TICKET_HEADER = "RAI-Ticket"


class TunnelRequest(Record):
    """For a command, for a port, or with neither for the job's shell."""

    model_config = ConfigDict(extra="forbid")

    command: tuple[Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")], ...] = ()
    port: int | None = Field(None, ge=1, le=65535)
    terminal: Terminal | None = None


class TunnelEvent(Record):
    """`exit` has the status. `error` and `ended` are the last word too, and `ended` says that the job is."""

    event: Literal["open", "note", "exit", "error", "ended"]
    text: str = ""
    status: int | None = None
