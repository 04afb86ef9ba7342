"""Handing in: when and how often a student may, and the record of who gets the credit."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

from rai_course.assignments.deadlines import moment_text
from rai_course.lookup import participants_of
from rai_course.results.free_days import free_days_of
from rai_course.results.lateness import Lateness, lateness_of
from rai_course.stamps import unused, withdraw
from rai_shared.admission import settings_for
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import wait_needed
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job, State
from rai_shared.models.stamps import Stamp
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY, MINUTE, counted

_CLAIMED_FOR = 10  # seconds; a gateway that dies with a claim holds the team up for so long
_NEXT_TRY = 0.05


class _Earlier(NamedTuple):
    """The team's stamps and submissions. A person's own are among those, so a change of teams starts no count anew."""

    submissions: list[Submission]
    stamps: list[Stamp]

    @classmethod
    async def of(cls, store: Store, assignment: Assignment, person: Participant) -> "_Earlier":
        entrant = _entrant(assignment, person)
        stamps = await store.stamps.find(entrant=entrant, course=assignment.course, assignment=assignment.name)
        found = await store.submissions.concerning(assignment, [entrant], [person.name])
        return cls([each for each in found if not each.rerun_of], stamps)

    @property
    def unused_stamps(self) -> list[Stamp]:
        return unused(self.stamps, self.submissions)

    def unused_stamps_of(self, owner: str) -> list[Stamp]:
        return [each for each in self.unused_stamps if each.owner == owner]

    def times_of(self, owner: str) -> list[float]:
        own = [each.submitted_at for each in self.submissions if each.owner == owner]
        return sorted(own + [each.at for each in self.unused_stamps_of(owner)])

    def graded_in_the_last_day(self) -> list[float]:
        """When they came, in order. Those that still wait for their files or for a grade are among them."""
        times, since = [each.submitted_at for each in self.submissions if not _is_spared(each)], time.time() - DAY
        return sorted(at for at in times + [each.at for each in self.unused_stamps] if at > since)


class HandIn(NamedTuple):
    """One submission on its way into the store."""

    store: Store
    settings: Settings
    assignment: Assignment
    submitter: Participant
    at: float
    stamp_id: str | None = None  # the one whose place it takes

    async def stamp(self, digest: str, extras: str) -> Stamp:
        """Asking again gives the same one."""
        assignment, submitter = self.assignment, self.submitter
        while True:
            earlier = await _Earlier.of(self.store, assignment, submitter)
            for stamp in earlier.unused_stamps_of(submitter.name):
                if (stamp.digest, stamp.extras) == (digest, extras):
                    return await self._renewed(stamp, earlier)
            if await self._claim(self._place(self._checked_against(earlier))):
                break
            await asyncio.sleep(_NEXT_TRY)
        stamp = Stamp(
            id=secrets.token_hex(8),
            course=assignment.course,
            assignment=assignment.name,
            owner=submitter.name,
            entrant=_entrant(assignment, submitter),
            digest=digest,
            extras=extras,
            at=self.at,
        )
        await self.store.stamps.add(stamp)
        return stamp

    async def give_up(self, stamp: Stamp) -> None:
        """Not across a deadline, or one could stamp many versions in time, choose afterwards, and pay for one."""
        assignment, name, team = self.assignment, self.submitter.name, _team_of(self.submitter)
        ends = assignment.deadline_for(name, team), assignment.refuses_after(name, team)
        if not self.submitter.role.is_staff and any(end and stamp.first_at <= end < self.at for end in ends):
            cause = "That stamp is from before a deadline that has passed, so it counts as a submission."
            raise Refusal(409, f"{cause} Name it in your next submission, which then takes its place.")
        await withdraw(self.store, stamp)

    async def unused_stamp(self, stamp_id: str | None) -> Stamp | None:
        """If it is the submitter's own."""
        if not stamp_id:
            return None
        earlier = await _Earlier.of(self.store, self.assignment, self.submitter)
        return next((each for each in earlier.unused_stamps_of(self.submitter.name) if each.id == stamp_id), None)

    async def check(self) -> int:
        """Returns how many submissions and stamps the team has made. No other job counts, or could keep one out."""
        return self._checked_against(await _Earlier.of(self.store, self.assignment, self.submitter))

    async def claim(self, members: Sequence[str]) -> Lateness:
        """Only one gateway gets to write a team's n-th submission, or to use a person's n-th free day.

        The others wait for it, and count again.
        """
        held: set[str] = set()
        while True:
            number, (lateness, free_days) = await self.check(), await self.lateness(members)
            for name in self._place(number), *free_days:
                if name not in held and not await self._claim(name):
                    break
                held.add(name)
            else:
                return lateness
            await asyncio.sleep(_NEXT_TRY)

    async def members(self) -> tuple[str, ...]:
        """Who gets the credit."""
        team = _team_of(self.submitter) if self.assignment.teams else None
        teammates = await participants_of(self.store, self.submitter.course, team) if team else []
        return tuple(sorted({self.submitter.name, *(each.name for each in teammates if each.team == team)}))

    async def lateness(self, members: Sequence[str]) -> tuple[Lateness, list[str]]:
        """With the free days that all members have, and a name for the next one of each member who needs more."""
        assignment, submitter = self.assignment, self.submitter
        deadline = assignment.deadline_for(submitter.name, _team_of(submitter))
        if not (lateness := lateness_of(assignment, deadline, self.at, 0)).share:
            return lateness, []
        accounts = {member: await free_days_of(self.store, submitter.course, member) for member in members}
        usable = min(each.usable_in(assignment.name) for each in accounts.values())
        lateness = lateness_of(assignment, deadline, self.at, usable)
        return lateness, [
            f"free day {member} {account.left}"
            for member, account in accounts.items()
            if lateness.free_days > account.used.get(assignment.name, 0)
        ]

    async def record(self, job: Job, digest: str, members: tuple[str, ...], lateness: Lateness) -> None:
        by_staff = self.submitter.role.is_staff
        team = None if by_staff else job.team
        submission = Submission(
            id=job.id,
            course=self.assignment.course,
            assignment=self.assignment.name,
            owner=self.submitter.name,
            team=team,
            entrant=self.assignment.entrant(self.submitter.name, team),
            members=members,
            by_staff=by_staff,
            digest=digest,
            submitted_at=job.submitted_at,
            free_days=lateness.free_days,
        )
        await self.store.submissions.add(submission)

    def _checked_against(self, earlier: _Earlier) -> int:
        others = earlier._replace(stamps=[each for each in earlier.stamps if each.id != self.stamp_id])
        if not self.submitter.role.is_staff:
            _check_dates(self.assignment, self.submitter, self.at)
            _check_daily_limit(self.assignment, others.graded_in_the_last_day())
        _check_quota(self.assignment, settings_for(self.submitter, self.settings), others.times_of(self.submitter.name))
        entrant = _entrant(self.assignment, self.submitter)
        return len(earlier.stamps) + sum(each.entrant == entrant for each in earlier.submissions)

    async def _renewed(self, stamp: Stamp, earlier: _Earlier) -> Stamp:
        """The upload has all its time again. That costs nothing before the deadline, or once the stamp has run out."""
        if self.at >= stamp.holds_until:
            self._replace(stamp_id=stamp.id)._checked_against(earlier)
        elif self.at > (self.assignment.deadline_for(self.submitter.name, _team_of(self.submitter)) or 0):
            return stamp
        await self.store.stamps.put(stamp := stamp.but(at=self.at, renewed_from=stamp.first_at))
        return stamp

    def _place(self, number: int) -> str:
        return f"submission {self.assignment.name} {_entrant(self.assignment, self.submitter)} {number}"

    async def _claim(self, name: str) -> bool:
        """By a digest, so that no person's name outlasts their removal."""
        digest = hashlib.sha256(f"{self.assignment.course} {name}".encode()).hexdigest()
        return await self.store.claim(digest, time.time(), until=time.time() + _CLAIMED_FOR)


async def submissions_left(store: Store, assignment: Assignment, student: Participant) -> int | None:
    """Of those that a day allows. None if there is no such limit."""
    if not assignment.submissions_per_day or student.role.is_staff:
        return None
    used = (await _Earlier.of(store, assignment, student)).graded_in_the_last_day()
    return max(assignment.submissions_per_day - len(used), 0)


def _team_of(person: Participant) -> str | None:
    return None if person.role.is_staff else person.team


def _entrant(assignment: Assignment, person: Participant) -> str:
    return assignment.entrant(person.name, _team_of(person))


def _check_dates(assignment: Assignment, student: Participant, at: float) -> None:
    name, zone = assignment.name, assignment.zone
    if assignment.opens and at < assignment.opens:
        raise Refusal(403, f"{name} opens {moment_text(assignment.opens, zone)}. Hand it in then.")
    if (end := assignment.refuses_after(student.name, student.team)) and at > end:
        raise Refusal(403, f"{name} closed {moment_text(end, zone)}. Its staff can give you an extension.")


def _check_daily_limit(assignment: Assignment, times: Sequence[float]) -> None:
    if (most := assignment.submissions_per_day) and len(times) >= most:
        cause = f"{assignment.name} grades {counted(most, 'submission')} in 24 hours, and none is left."
        next_at = moment_text(times[-most] + DAY + 1, assignment.zone)
        raise Refusal(403, f"{cause} Hand in again from {next_at}. Meanwhile you can run it without --submit.")


def _is_spared(submission: Submission) -> bool:
    """It was cancelled, or the service or the grader has failed it."""
    if not (grade := submission.grade) or grade.score is not None:
        return False
    return bool(grade.failure) or grade.state in (State.ERROR, State.CANCELLED)


def _check_quota(assignment: Assignment, allowed: Settings, times: Sequence[float]) -> None:
    now = time.time()
    if len(times) >= allowed.max_submissions:
        detail = f"You have made {len(times):,} submissions to {assignment.name}, which is the limit."
        raise Refusal(403, f"{detail} The operator can raise RAID_MAX_SUBMISSIONS.")
    if wait := wait_needed([each for each in times if each > now - MINUTE], allowed.max_rate, now):
        raise Refusal(429, f"You may make {allowed.max_rate} submissions a minute. Wait {wait}s.", retry_after=wait)
