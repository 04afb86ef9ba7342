"""What the store holds of one person."""

from dataclasses import dataclass, field

from rai_course.grading.graders import SUBMISSION, SUBMITTED_BY
from rai_shared.models.assignments import Submission
from rai_shared.models.jobs import Group, Job
from rai_shared.models.users import REMOVED, STAFF, User
from rai_shared.models.volumes import Volume
from rai_shared.store import Store


@dataclass
class Belongings:
    user: User
    groups: list[Group]
    volumes: list[Volume]
    secrets: list[str]
    sources: set[str]
    submissions: list[Submission]  # for which nobody else is credited, and their reruns

    # The user's own, and the graders and reruns of those submissions. By id, since there may be very many.
    jobs: set[str] = field(default_factory=set)
    live_jobs: set[str] = field(default_factory=set)
    jobs_with_volumes: set[str] = field(default_factory=set)
    has_images: bool = False

    # These stay, without the user's name.
    team_submissions: list[Submission] = field(default_factory=list)
    team_jobs: list[Job] = field(default_factory=list)  # those of them that the user made
    team_graders: list[Job] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        own = self.groups, self.volumes, self.secrets, self.sources, self.submissions, self.jobs
        return not any((*own, self.team_submissions, self.team_graders))

    def add(self, job: Job) -> None:
        self.jobs.add(job.id)
        self.sources.add(job.source)
        self.has_images |= bool(job.work.build or job.work.setup)
        if not job.state.is_final:
            self.live_jobs.add(job.id)
        if job.work.volumes:
            self.jobs_with_volumes.add(job.id)


async def belongings_of(store: Store, user: User) -> Belongings:
    name, assignments = user.name, await store.assignments.find()
    credited = [each for one in assignments for each in await store.submissions.credited_to(name, one)]
    found = Belongings(
        user,
        groups=await store.groups.find(owner=name),
        volumes=await store.volumes.find(owner=name),
        secrets=[secret.name for secret in await store.secrets.find(owner=name)],
        sources={source.id for source in await store.sources.find(owner=name)},
        submissions=[each for each in credited if each.members == (name,)],
        team_submissions=[each for each in credited if each.members != (name,)],
    )
    going, staying = ({each.id for each in some} for some in (found.submissions, found.team_submissions))
    async for job in store.jobs_of(name):
        if job.id in staying:
            found.team_jobs.append(job)
        else:
            found.add(job)
    for job in await store.jobs.get_many(going - found.jobs):  # reruns, and what a removed teammate had handed in
        found.add(job)
    for submitter in name, REMOVED:
        for grader in await store.jobs.with_variable(STAFF, SUBMITTED_BY, submitter):
            graded = dict(grader.work.environment)[SUBMISSION]
            if graded in going or not await store.submissions.get(id=graded):
                found.add(grader)
            elif submitter == name:
                found.team_graders.append(grader)
    return found
