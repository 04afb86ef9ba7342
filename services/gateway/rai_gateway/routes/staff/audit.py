"""A course's audit log."""

from pydantic import BaseModel, Field

from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import COURSE, Line, StaffRoutes


class LogQuery(BaseModel):
    assignment: Line = Field("", description="Only what was done to this one.")
    user: Line = Field("", description="Only what was done to this person.")
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=50_000)


class AuditRoutes(StaffRoutes):
    @route("GET", f"{COURSE}/log", Action.SUPERVISE)
    async def log(self, call: Call, query: LogQuery) -> responses.AuditLog:
        """What the staff and the operator have changed, newest first."""
        people = await self._actor(call).people() if query.user else []
        user = next((each.name for each in people if each.name.casefold() == query.user.casefold()), query.user)
        wanted = {"course": call.course.name, "assignment": query.assignment.lower(), "user": user}
        end = query.offset + query.limit
        found = await self._store.audit_log.latest(end + 1, **{key: value for key, value in wanted.items() if value})
        entries = [responses.AuditEntry(**dict(each)) for each in found[query.offset : end]]
        return responses.AuditLog(entries=entries, more=len(found) > end)
