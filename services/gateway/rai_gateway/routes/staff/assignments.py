"""Publishing an assignment, and changing it."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Base64Bytes, BaseModel, Field

from rai_course.actor import Actor
from rai_course.assignments.deadlines import moment_text
from rai_course.assignments.publishing import Folder, Publication, needed_places, publish
from rai_course.assignments.reader import needs_of, read_assignment
from rai_course.assignments.writer import file_text, fingerprint_of
from rai_course.grading.gradescope.setup import latest_setup, setup_facts, setup_failure
from rai_course.grading.regrading import REGRADING, retrying_text
from rai_course.results.summary import Cause, facts_of, failures_in, unscored_in
from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import ASSIGNMENT, COURSE, SentFile, StaffRoutes
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import RateLimit
from rai_shared.http.server import body_blocks
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import Course
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.store import Store

_ARCHIVE = {"application/octet-stream": "A tar, tar.gz or zip of the folder's contents."}
SourceId = Annotated[str, Field(pattern="^[a-f0-9]{1,64}$")]


class AssignmentFile(BaseModel):
    file: SentFile


class SentAssignment(AssignmentFile):
    files: dict[str, Base64Bytes] = Field({}, description="Those that it names, by their paths as it writes them.")
    folders: dict[str, SourceId] = Field(
        {},
        max_length=10,
        description="Likewise, each as an attachment's id. One that is left out stays as it is stored.",
    )
    test_files: SourceId | None = Field(None, description="One attachment with each in its place. Null: as stored.")


class PublishingRequest(SentAssignment):
    based_on: str | None = Field(None, description="A fingerprint. It is refused with 409 unless that still holds.")
    dry_run: bool = Field(False, description="Only say what would change.")


class PublishingRoutes(StaffRoutes):
    def __init__(self, settings: Settings, store: Store, archiver: ArchiverClient) -> None:
        super().__init__(settings, store)
        self._archiver, self._uploads = archiver, RateLimit(settings, store, "upload a folder")

    @route("POST", f"{COURSE}/attachments/needed", Action.TEACH)
    async def needed(self, call: Call, body: AssignmentFile) -> responses.Needs:
        """Which files and folders an assignment's file names, and must be sent with it."""
        needs = await asyncio.to_thread(needs_of, body.file.name, body.file.content)
        stored = await self._store.assignments.get(course=call.course.name, name=needs.name)
        return responses.Needs(
            **needs._asdict() | {"test_files": [each._asdict() for each in needs.test_files]}, exists=bool(stored)
        )

    @route("POST", f"{COURSE}/attachments", Action.TEACH, status=201, accepts=_ARCHIVE)
    async def attach(self, call: Call) -> responses.Attachment:
        """Upload a folder, which the course's assignments can name for a day."""
        await self._uploads.use(call.user)
        blocks = body_blocks(call.request, self._settings.max_upload, "The upload")
        return responses.Attachment(id=(await self._archiver.add_source(_owner_of_attachments(call.course), blocks)).id)

    @route("POST", f"{COURSE}/assignments", Action.TEACH)
    async def publish(self, call: Call, body: PublishingRequest) -> responses.Publication:
        """Publish the assignment that a file describes, or change the one of that name.

        Its extensions and overrides stay. If the way of grading changes, every submission is graded again.
        """
        done = await publish_sent(self._actor(call), self._archiver, body, body.based_on, dry_run=body.dry_run)
        outcome = done.summary, REGRADING * done.needs_a_regrade, retrying_text(done.retried)
        return responses.Publication(
            name=done.after.name,
            created=not done.before,
            due=_due(done.after, done.after.deadline),
            changed=done.changed_keys,
            regrading=done.needs_a_regrade,
            retried=done.retried,
            warnings=done.warnings,
            setup_job=done.setup and done.setup.id,
            summary=done.preview if body.dry_run else " ".join(filter(None, outcome)),
        )

    @route("GET", f"{ASSIGNMENT}/file", Action.SUPERVISE)
    async def file(self, call: Call) -> responses.AssignmentText:
        """The assignment as a file, to edit and publish again."""
        found = await self._actor(call).assignment(call["name"])
        return responses.AssignmentText(
            name=f"{found.name}.yml", text=file_text(found), fingerprint=fingerprint_of(found)
        )

    @route("GET", f"{ASSIGNMENT}/summary", Action.SUPERVISE)
    async def summary(self, call: Call) -> responses.AssignmentSummary:
        """What was published, and how far the class has come."""
        standings = await self._actor(call).standings(call["name"])
        assignment, results = standings.assignment, standings.results
        setup = await latest_setup(self._store, assignment)
        return responses.AssignmentSummary(
            name=assignment.name,
            zone=assignment.zone,
            deadline=assignment.deadline,
            due=_due(assignment, assignment.deadline),
            facts=facts_of(standings) | setup_facts(setup),
            setup=setup and responses.Setup(job=setup.id, state=setup.state, failure=setup_failure(setup)),
            grades_published=assignment.grades_published,
            extensions=[
                responses.GivenExtension(
                    kind=kind, name=name, deadline=each.deadline, due=_due(assignment, each.deadline)
                )
                for each in assignment.extensions
                for kind, name in [each.entrant.split(" ", 1)]
            ],
            overrides=[responses.GivenOverride(**dict(each)) for each in assignment.overrides],
            submissions=len(results),
            teams=len(standings.counted()),
            late=sum(each.is_late for each in results),
            pending=standings.pending(),
            failed=_shown(failures_in(standings)),
            no_score=_shown(unscored_in(standings)),
            kept_scores=sum(bool(run.failed_regrade) for result in results for run in result.runs),
        )


async def publish_sent(
    actor: Actor, archiver: ArchiverClient, sent: SentAssignment, based_on: str | None = None, *, dry_run: bool
) -> Publication:
    async def folder(attachment: str, places: Sequence[str] = ()) -> Folder:
        source = await actor.store.sources.get(id=attachment)
        if not source or source.owner != _owner_of_attachments(actor.course):
            raise Refusal(422, f"This course has no attachment {attachment}. Upload the folder again.")
        found = await archiver.examine(source.id, places)
        return Folder(source, found.digest, found.missing, found.autograder_scripts)

    people = await actor.people()
    described = await asyncio.to_thread(read_assignment, sent.file.name, sent.file.content, sent.files, people)
    folders = {path: await folder(attachment) for path, attachment in sent.folders.items()}
    test_files = await folder(sent.test_files, needed_places(described.assignment)) if sent.test_files else None
    return await publish(actor, described, folders, test_files, based_on=based_on, dry_run=dry_run)


def _owner_of_attachments(course: Course) -> str:
    """No person, whose removal would take them along, and one for each course, since an owner's uploads share files."""
    return f"{STAFF}.{course.name}"


def _due(assignment: Assignment, deadline: float | None) -> str | None:
    return moment_text(deadline, assignment.zone) if deadline else None


def _shown(causes: list[Cause]) -> list[responses.Cause]:
    return [responses.Cause(reason=each.reason, count=each.submissions, job=each.job) for each in causes[:100]]
