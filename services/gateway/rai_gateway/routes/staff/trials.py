"""Trying an assignment before it is published, and a regrade before it is ordered. No grade or rule changes here.

Each route waits a few seconds for its jobs. The same request again goes on waiting for them.
"""

from pydantic import Field

from rai_course.grading.marking import Marker
from rai_course.grading.trials import Forecast, Trials, as_marked
from rai_course.results.disclosure import Disclosure
from rai_course.results.standings import Standings
from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.drafting import Drafter
from rai_gateway.jobs.intake import Intake
from rai_gateway.jobs.submissions import SubmissionIntake
from rai_gateway.routes.reports import shown_report
from rai_gateway.routes.staff.assignments import SentAssignment, SourceId, publish_sent
from rai_gateway.routes.staff.requests import ASSIGNMENT, COURSE, StaffRoutes
from rai_shared.models.assignments import Assignment, Submission, entrant_named
from rai_shared.models.jobs import Job
from rai_shared.settings import Settings
from rai_shared.store import Store


class SolutionRequest(SentAssignment):
    solution: SourceId = Field(description="A source of yours, from `POST /v1/sources`.")


class TrialRoutes(StaffRoutes):
    def __init__(
        self,
        settings: Settings,
        store: Store,
        drafter: Drafter,
        intake: Intake,
        archiver: ArchiverClient,
        marker: Marker,
    ) -> None:
        super().__init__(settings, store)
        self._drafter, self._archiver, self._trials = drafter, archiver, Trials(store, marker)
        self._submissions = SubmissionIntake(settings, store, drafter, intake, archiver)

    @route("POST", f"{COURSE}/trials/solution", Action.TEACH)
    async def try_solution(self, call: Call, body: SolutionRequest) -> responses.TriedSolution:
        """Grade a solution as the file says, without publishing it. Repeat this until there is a `report`."""
        planned = await publish_sent(self._actor(call), self._archiver, body, dry_run=True)
        assignment, source = planned.after, await self._drafter.usable_source(body.solution, call.caller)
        job = await self._submissions.build_solution(assignment, source, call.participant)
        solution, warnings = _as_if_handed_in(job, assignment), [*planned.warnings, *job.warnings]
        marking = await self._trials.of_solution(solution, assignment)
        if not (marking and marking.grade):
            return responses.TriedSolution(job=job.id, warnings=warnings, report=None, grader=None, failure=None)
        [result] = Standings(assignment, [as_marked(solution, marking)]).results
        return responses.TriedSolution(
            job=job.id,
            warnings=warnings,
            report=shown_report(result, Disclosure.to_staff().report(marking.report)),
            grader=marking.grade.grader,
            failure=marking.grade.failure or None,
        )

    @route("POST", f"{COURSE}/trials/change", Action.TEACH)
    async def try_change(self, call: Call, body: SentAssignment) -> responses.Forecast:
        """Whose grades would change if the file were published. Repeat this until none is `waiting`."""
        planned = await publish_sent(self._actor(call), self._archiver, body, dry_run=True)
        return _shown(await self._trials.of_class(planned.before or planned.after, planned.after))

    @route("POST", f"{ASSIGNMENT}/trials/regrade", Action.GRADE)
    async def try_regrade(self, call: Call) -> responses.Forecast:
        """Whose grades a regrade would change. Repeat this until none is `waiting`."""
        assignment = await self._actor(call).assignment(call["name"])
        return _shown(await self._trials.of_class(assignment, assignment))


def _as_if_handed_in(job: Job, assignment: Assignment) -> Submission:
    """In time, whenever it is tried."""
    return Submission(
        id=job.id,
        course=assignment.course,
        assignment=assignment.name,
        owner=job.owner,
        entrant=entrant_named(job.owner, None),
        members=(job.owner,),
        by_staff=True,
        digest="",
        submitted_at=min(job.submitted_at, assignment.deadline or job.submitted_at),
    )


def _shown(forecast: Forecast) -> responses.Forecast:
    return responses.Forecast(
        summary=forecast.summary,
        submissions=forecast.submissions,
        waiting=forecast.waiting,
        changes=[responses.ChangedGrade(**each._asdict()) for each in forecast.changes],
        failed=len(forecast.failures),
    )
