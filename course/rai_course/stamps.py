"""Stamps, by which a slow upload makes nobody late: a submission keeps the time of the request that announced it.

A stamp counts as a submission until its own has come. Otherwise one could stamp many versions, and choose afterwards.
"""

import time
from collections.abc import Collection, Iterable

from rai_shared.models.assignments import Submission
from rai_shared.models.stamps import HOLDS_FOR, Stamp
from rai_shared.store import Store
from rai_shared.units import DAY, duration_text


def unused(stamps: Iterable[Stamp], submissions: Iterable[Submission]) -> list[Stamp]:
    """A submission uses its stamp by having that time, so there is no second write to die before."""
    used = {(each.owner, each.submitted_at) for each in submissions}
    return [each for each in stamps if not each.is_withdrawn and (each.owner, each.at) not in used]


def why_void(stamp: Stamp, digests: Collection[str], extras: str | None, received_at: float) -> str | None:
    """None if what has come keeps the stamp. Under the staff's spec there are no `extras` that matter."""
    if received_at > stamp.holds_until:
        return f"the upload took more than {duration_text(HOLDS_FOR)}"
    if stamp.digest not in digests or extras not in (None, stamp.extras):
        return "what came is not quite what was announced"
    return None


async def withdraw(store: Store, stamp: Stamp) -> None:
    """Its record stays, since the places in a team's turn are numbered by how many there are."""
    await store.stamps.put(stamp.but(is_withdrawn=True))


async def forget_old_stamps(store: Store) -> None:
    await store.stamps.delete_before(time.time() - DAY)
