"""The SIGTERM that begins a job's grace period."""

from collections.abc import Callable

from rai_executor.drivers import Sandbox
from rai_shared.errors import Unavailable
from rai_shared.models.jobs import State
from rai_shared.units import duration_text

GRACEFUL_ENDS = State.TIMED_OUT, State.CANCELLED

# The variable tells the job's processes from the supervisor's and the driver's, which must outlive them.
_TERMINATE_ALL = """
for file in $(grep -ls RAI_DEADLINE= /proc/[0-9]*/environ); do file=${file%/*}; processes="$processes ${file##*/}"; done
[ -n "$processes" ] || echo none
kill -TERM $processes 2>/dev/null
"""


async def terminate(sandbox: Sandbox, seconds_left: float, note: Callable[[str], None]) -> None:
    note(f"The job gets SIGTERM now, and is killed in {duration_text(max(round(seconds_left), 1))}.")
    try:
        async with sandbox.exec(["/bin/sh", "-c", _TERMINATE_ALL], None) as process:
            async for _ in process.output():
                raise Unavailable("none of its processes was found, for which its image needs date and grep")
    except Unavailable as error:
        note(f"SIGTERM could not be sent: {error}.")
