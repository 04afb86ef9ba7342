"""What an adapter provides: collections, and the few parts of the store that need queries of their own."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from rai_shared.models.assignments import Assignment, PendingSubmission, Submission
from rai_shared.models.fleet import Address, FleetSnapshot
from rai_shared.models.jobs import Group, Job, Member, State
from rai_shared.models.output import Batch
from rai_shared.models.tallies import Untallied
from rai_shared.models.usage import JobUsage, Period
from rai_shared.models.users import User
from rai_shared.store.collection import Collection, R, Schema

ALL = 2**31 - 1  # as a limit
JOBS_AT_ONCE = 1000  # of a long list, so that other tasks get their turns
UNREAD_AT_ONCE = 10_000


class Users(Collection[User]):
    @abstractmethod
    async def in_course(self, course: str, team: str | None = None) -> list[User]:
        """By name: all its people, or one team's. It reads no others."""


class JobStore(Protocol):
    """A job that is new or cancelled is *unread* until it is taken or advanced, so no lost message loses a job."""

    async def add(self, job: Job) -> bool:
        """False, and nothing changes, if the id is taken."""

    async def add_many(self, jobs: Sequence[Job]) -> None:
        """Up to 1,000 at a time. If it fails, some may have been added."""

    async def get(self, job_id: str) -> Job | None: ...

    async def get_many(self, job_ids: Iterable[str]) -> list[Job]:
        """Those that exist, in any order."""

    async def advance(self, jobs: Sequence[Job]) -> list[Job]:
        """Writes each as its next revision, unless someone has written since its `revision` was read.

        Returns what was written. It may leave out a job that someone has written again since.
        """

    async def request_cancel(self, job_id: str) -> None:
        """Records the wish, unless the job has ended."""

    async def request_cancel_of(self, group: Group) -> None: ...

    async def take_unread(self) -> list[Job]:
        """Up to `UNREAD_AT_ONCE`. Each is read after its flag is cleared, so no change is lost."""

    async def live(self, owner: str | None = None) -> list[Job]:
        """Those that are queued or running, oldest first. With no owner, everyone's."""

    async def live_revisions(self) -> dict[str, int]:
        """Of the same jobs, by id. Far cheaper than reading them."""

    async def live_among(self, job_ids: Iterable[str]) -> set[str]:
        """Those that are queued or running."""

    async def live_groups(self, owner: str) -> set[int]: ...

    async def members_of(self, group: Group) -> list[Member]:
        """By index. Of the jobs that a retry has left with one index, the newest."""

    async def history(
        self,
        owner: str,
        limit: int,
        before: Job | None = None,
        *,
        after: Job | None = None,
        states: Sequence[State] = (),
        oldest_first: bool = False,
    ) -> list[Job]:
        """By when they were submitted. With no `states`, those of any."""

    async def ids_starting_with(self, prefix: str, owner: str, limit: int) -> list[str]: ...

    async def last_run_from(self, folder: str, owner: str, since: float) -> Job | None:
        """The latest to be submitted of those that have run and ended."""

    async def last_build(self, owner: str, image: str) -> Job | None:
        """The owner's job that last built an image of this name."""

    async def count_waiting(self, owner: str) -> dict[int | None, int]:
        """By group."""

    async def submission_times(self, owner: str, since: float) -> list[float]:
        """Oldest first. A group counts once."""

    async def usage(self, owner: str, period: Period, *, only_with_gpus: bool = False) -> list[JobUsage]:
        """Of the jobs that may have run in that period, in any order."""

    async def with_variable(self, owner: str, name: str, value: str) -> list[Job]:
        """No index serves this or the next."""

    async def mounting_volumes_of(self, owner: str) -> list[Job]: ...

    async def delete(self, job_ids: Sequence[str]) -> None:
        """Up to 1,000 at a time. If it fails, some may have been deleted."""


class SubmissionStore(Protocol):
    """Each write leaves a submission *untallied*, so that no crash can hide it from its assignment's tally."""

    async def add(self, record: Submission) -> bool: ...

    async def get(self, **identity: object) -> Submission | None: ...

    async def get_many(self, keys: Sequence[str]) -> list[Submission]: ...

    async def find(self, **equal: object) -> list[Submission]: ...

    async def replace(self, record: Submission) -> bool: ...

    async def update(self, change: Callable[[Submission], Submission], **key: object) -> Submission | None: ...

    async def delete(self, **equal: object) -> None:
        """These seven are a collection's."""

    async def credited_to(self, member: str, assignment: Assignment) -> list[Submission]:
        """In any order."""

    async def concerning(
        self, assignment: Assignment, entrants: Iterable[str], members: Iterable[str]
    ) -> list[Submission]:
        """Those of any of these entrants, and those credited to any of these members. In any order."""

    async def newest(self, assignment: Assignment, limit: int, offset: int) -> tuple[list[Submission], int]:
        """One page, and how many there are in all. Reruns are left out."""

    async def untallied(self, assignment: Assignment) -> list[Untallied]: ...

    async def assignments_with_untallied(self) -> set[tuple[str, str]]:
        """Each as its course and its name."""

    async def mark_tallied(self, submissions: Iterable[Untallied]) -> None:
        """Those that are still at that revision. It makes no new one."""

    async def pending(self) -> list[PendingSubmission]:
        """Those that have no grade, or are to be graded again."""

    async def request_regrade(self, assignment: Assignment) -> None:
        """Of each of its submissions, as a new revision."""


class OutputStore(Protocol):
    """A job's output, until the archiver has made one blob of it."""

    async def add(self, job_id: str, attempt: int, batch: Batch) -> None:
        """A batch that is there already is ignored."""

    async def read(self, job_id: str, attempt: int, start: int, limit: int) -> list[Batch]:
        """Batches in order, from the one that holds chunk `start`."""

    async def attempts(self) -> list[tuple[str, int]]: ...

    async def drop(self, job_id: str, attempt: int) -> None: ...


class ExpiryStore(Protocol):
    """How long each blob is kept. A key is entered before its blob is written, so none is ever orphaned."""

    async def keep(self, keys: Sequence[str], until: float) -> None:
        """Never shortens a blob's life."""

    async def end(self, keys: Sequence[str]) -> None:
        """Makes them due now."""

    async def end_of(self, key: str) -> float:
        """0 for one that is not entered."""

    async def due(self, before: float, limit: int) -> list[tuple[str, float]]:
        """Keys with their ends, soonest first."""

    async def forget(self, key: str) -> None: ...


class DeploymentStore(Protocol):
    """What there is one of."""

    async def lead(self, scheduler: str, now: float, until: float) -> bool:
        """Takes or renews the right to schedule, unless another scheduler still holds it."""

    async def snapshot(self) -> FleetSnapshot: ...

    async def post_snapshot(self, snapshot: FleetSnapshot) -> None: ...

    async def address(self) -> Address | None: ...

    async def post_address(self, address: Address) -> None: ...

    async def signing_key(self, candidate: str) -> str:
        """The first candidate that was ever offered."""

    async def replace_signing_key(self, key: str) -> None: ...


class Database(Protocol):
    users: Users
    jobs: JobStore
    submissions: SubmissionStore
    output: OutputStore
    expiry: ExpiryStore
    deployment: DeploymentStore

    def collection(self, schema: Schema[R]) -> Collection[R]: ...

    async def check(self) -> None: ...

    async def drop_journal(self) -> None:
        """Where that is ours to do. It still holds records that have been deleted."""


USERS = Schema("users", User, key=("name",), unique=("access_key",))
SUBMISSIONS = Schema("submissions", Submission, key=("id",), indexes=(("assignment", "course"),))
