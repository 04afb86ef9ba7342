"""What the staff change of deadlines and scores."""

from pydantic import BaseModel, Field

from rai_course.assignments.extensions import extend
from rai_course.grading import regrading
from rai_course.results.grade_publication import publish_grades
from rai_course.results.overrides import override
from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import ASSIGNMENT, ForSomeone, Line, StaffRoutes
from rai_shared.units import counted


class ExtensionRequest(ForSomeone):
    deadline: Line | None = Field(
        description="Such as `2027-02-03 23:59`, in the assignment's time zone unless it names one. Null takes it back."
    )


class OverrideRequest(ForSomeone):
    score: float | None = Field(ge=-1e12, le=1e12, description="Null takes it back.")
    reason: str = Field("", pattern=r"^[^\x00-\x08\x0e-\x1f\x7f]*$", description="The student reads it.")


class RegradeRequest(BaseModel):
    drop_kept_scores: bool = Field(False, description="Only drop the scores that the last regrade did not replace.")


class RerunRequest(BaseModel):
    times: int = 1
    team: Line | None = Field(None, description="Only this team, or this student's solo work.")
    key: Line | None = Field(None, description="A second request with the same key adds no runs.")


class PublicationRequest(BaseModel):
    published: bool = Field(True, description="False takes it back.")


class GradeRoutes(StaffRoutes):
    @route("POST", f"{ASSIGNMENT}/extensions", Action.GRADE)
    async def extend(self, call: Call, body: ExtensionRequest) -> responses.Summarised:
        """Give a user or a team a later deadline."""
        return responses.Summarised(summary=await extend(self._actor(call), call["name"], *body.whom, body.deadline))

    @route("POST", f"{ASSIGNMENT}/overrides", Action.GRADE)
    async def override(self, call: Call, body: OverrideRequest) -> responses.Summarised:
        """Give a student, or each member of a team, a score by hand."""
        summary = await override(self._actor(call), call["name"], *body.whom, body.score, body.reason)
        return responses.Summarised(summary=summary)

    @route("POST", f"{ASSIGNMENT}/regrade", Action.GRADE)
    async def regrade(self, call: Call, body: RegradeRequest) -> responses.Summarised:
        """Grade every submission again. A score stays until a new one replaces it."""
        order = regrading.drop_kept_scores if body.drop_kept_scores else regrading.regrade
        return responses.Summarised(summary=await order(self._actor(call), call["name"]))

    @route("POST", f"{ASSIGNMENT}/grades/publication", Action.TEACH)
    async def publish_grades(self, call: Call, body: PublicationRequest) -> responses.Summarised:
        """Show students the tests that are `after_published`, and all of a frozen leaderboard."""
        summary = await publish_grades(self._actor(call), call["name"], published=body.published)
        return responses.Summarised(summary=summary)

    @route("POST", f"{ASSIGNMENT}/rerun", Action.GRADE)
    async def rerun(self, call: Call, body: RerunRequest) -> responses.Reruns:
        """Run the submissions that count again, each with a machine to itself. The best score is kept."""
        done = await regrading.rerun(self._actor(call), call["name"], body.times, body.team, body.key)
        return responses.Reruns(
            summary=f"Queued {counted(len(done.queued), 'run')}. {regrading.retrying_text(len(done.retried))}".rstrip(),
            queued=len(done.queued),
            refused={entrant: str(objection) for entrant, objection in done.objections.items()},
        )
