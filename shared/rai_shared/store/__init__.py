"""The store is the truth. Every write is durable when it returns; any call may raise Unavailable."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any, Self

from rai_shared.models.assignments import Assignment
from rai_shared.models.audit import AuditEntry
from rai_shared.models.courses import Course
from rai_shared.models.credentials import Credential, DeviceRequest
from rai_shared.models.fleet import Drain, Sample, SharedImage
from rai_shared.models.job_metrics import JobMetrics
from rai_shared.models.jobs import Group, Job, State
from rai_shared.models.record import Record
from rai_shared.models.reports import Report
from rai_shared.models.secrets import Secret
from rai_shared.models.sources import Source
from rai_shared.models.stamps import Stamp
from rai_shared.models.tallies import Tally
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.models.volumes import AttemptsVolume, EarlierVersion, Share, Volume
from rai_shared.store.collection import Collection, Schema
from rai_shared.store.leases import LeaseRecord
from rai_shared.store.ports import Database
from rai_shared.units import MINUTE

FORMAT = 3  # each adapter has one migration for each


class _Claim(Record):
    ticket: str
    until: float


class Store:
    def __init__(self, database: Database) -> None:
        self.check, self.drop_journal = database.check, database.drop_journal
        self.jobs, self.submissions, self.output = database.jobs, database.submissions, database.output
        self.users, self.expiry, self.deployment = database.users, database.expiry, database.deployment

        # A new kind of record is one more line here.
        collection = database.collection
        self.courses = collection(Schema("courses", Course, key=("name",)))
        self.groups = collection(Schema("groups", Group, key=("owner", "number")))
        self.job_metrics = collection(Schema("job_metrics", JobMetrics, key=("id",), indexes=(("owner",),)))
        self.assignments = collection(Schema("assignments", Assignment, key=("course", "name")))
        self.reports = collection(
            Schema("reports", Report, key=("id",), indexes=(("submission",), ("course", "assignment")))
        )
        self.stamps = collection(
            Schema("stamps", Stamp, key=("id",), order="at", indexes=(("entrant", "course", "assignment"), ("owner",)))
        )
        self.tallies = collection(Schema("tallies", Tally, key=("course", "assignment"), order="revision"))
        self.sources = collection(
            Schema(
                "sources", Source, key=("id",), order="created_at", indexes=(("owner", "created_at"), ("created_at",))
            )
        )
        self.secrets = collection(Schema("secrets", Secret, key=("owner", "name")))
        self.volumes = collection(Schema("volumes", Volume, key=("owner", "name"), unique=("id",)))
        self.shares = collection(
            Schema("shares", Share, key=("volume", "kind", "grantee"), indexes=(("kind", "grantee"),))
        )
        by_expiry: dict[str, Any] = {"order": "kept_until", "indexes": (("kept_until",),)}
        self.earlier_versions = collection(Schema("versions", EarlierVersion, key=("volume", "number"), **by_expiry))
        self.attempts_volumes = collection(
            Schema("mounts", AttemptsVolume, key=("job", "attempt", "index"), **by_expiry)
        )
        lookups = ("course", "at"), ("course", "assignment", "at"), ("user", "at"), ("actor",)
        self.audit_log = collection(Schema("audit_log", AuditEntry, key=("id",), order="at", indexes=lookups))
        self.shared_images = collection(Schema("images", SharedImage, key=("name",)))
        self.samples = collection(Schema("samples", Sample, key=("at",)))
        self.drains = collection(Schema("draining", Drain, key=("executor",)))
        self.credentials = collection(
            Schema("credentials", Credential, key=("id",), order="expires_at", indexes=(("owner",), ("expires_at",)))
        )
        self.device_requests = collection(
            Schema("device_requests", DeviceRequest, key=("code",), order="expires_at", unique=("access_key",))
        )
        self.leases = collection(Schema("leases", LeaseRecord, key=("duty",)))
        self._claims = collection(Schema("tickets", _Claim, key=("ticket",), order="until"))
        self._claims_swept_at = 0.0

    @classmethod
    async def on(cls, database: Database) -> Self:
        store = cls(database)
        await asyncio.gather(*(part.create() for part in vars(store).values() if isinstance(part, Collection)))
        if not await store.courses.get(name=DEFAULT_COURSE):
            await store.courses.add(Course(name=DEFAULT_COURSE))
        return store

    async def claim(self, name: str, now: float, until: float) -> bool:
        """True for the first who asks, in any process, and for nobody else until then."""
        claim = _Claim(ticket=name, until=until)
        if now < self._claims_swept_at + MINUTE and await self._claims.add(claim):
            return True
        await self._claims.delete_before(now)
        self._claims_swept_at = now
        return await self._claims.add(claim)

    async def jobs_of(
        self, owner: str, *, states: Sequence[State] = (), oldest_first: bool = False
    ) -> AsyncIterator[Job]:
        """The whole `history`, with only a few in memory at a time."""
        last: Job | None = None
        while True:
            before, after = (None, last) if oldest_first else (last, None)
            page = await self.jobs.history(owner, 500, before, after=after, states=states, oldest_first=oldest_first)
            if not page:
                return
            for job in page:
                yield job
            last = page[-1]

    async def draining(self) -> set[str]:
        return {drain.executor for drain in await self.drains.find()}


def newer_format_message(found: int) -> str:
    return f"The store is in format {found}, and this release reads up to {FORMAT}. Install a newer release."
