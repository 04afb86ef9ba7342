"""Writes a course's audit log. An entry follows its change, so the log claims nothing that did not happen."""

import secrets
import time

from rai_shared.models.audit import AuditEntry, Values
from rai_shared.store import Store


async def record(
    store: Store,
    course: str,
    actor: str,
    action: str,
    summary: str,
    *,
    assignment: str = "",
    user: str = "",
    before: Values | None = None,
    after: Values | None = None,
) -> None:
    entry = AuditEntry(
        id=secrets.token_hex(12),
        course=course,
        at=time.time(),
        actor=actor,
        action=action,
        summary=summary,
        assignment=assignment,
        user=user,
        before=before,
        after=after,
    )
    await store.audit_log.add(entry)
