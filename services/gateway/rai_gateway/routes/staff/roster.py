"""Who is in a course."""

import asyncio

from pydantic import Field

from rai_course.roster.enrolment import enrol, plan_enrolment
from rai_course.roster.reader import read_roster
from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import COURSE, MAX_BODY_WITH_A_TABLE, Line, SentTable, StaffRoutes
from rai_shared.http.parameters import json_of
from rai_shared.models.courses import Participant
from rai_shared.models.users import User


class RosterRequest(SentTable):
    columns: dict[Line, Line] = Field({}, description="Headings by field. An empty one leaves the field out.")
    drop_missing: bool = Field(False, description="Take the students whom the file lacks out of the course.")
    dry_run: bool = Field(False, description="Only say what would change.")


class RosterRoutes(StaffRoutes):
    @route("GET", f"{COURSE}/roster", Action.SUPERVISE)
    async def people(self, call: Call) -> responses.People:
        """Everyone in the course, by user name."""
        return responses.People(people=list(map(_person, await self._actor(call).people())))

    @route("POST", f"{COURSE}/roster", Action.TEACH, accepts={"application/json": RosterRequest})
    async def import_roster(self, call: Call) -> responses.Enrolment:
        """Bring the course in line with a class list.

        A new account has no key, and one that exists keeps its name, its address and its keys.
        """
        asked, actor = await json_of(call.request, RosterRequest, MAX_BODY_WITH_A_TABLE), self._actor(call)
        roster = await asyncio.to_thread(
            read_roster, asked.file.name, asked.file.content, asked.columns, asked.encoding
        )
        plan = await plan_enrolment(actor, roster, "drop" if asked.drop_missing else "keep")
        if not asked.dry_run:
            new = plan.new_accounts.items()
            await enrol(actor, plan, {name: User.new(name, made_by=call.course.name, **facts) for name, facts in new})
        return responses.Enrolment(
            columns=roster.columns,
            notes=plan.notes,
            added=[
                responses.Added(
                    user=each.user, facts=each.after, new_account=each.user in plan.new_accounts, summary=each.summary
                )
                for each in plan.changes
                if each.before is None
            ],
            changed=[
                responses.Changed(**each._asdict(), summary=each.summary)
                for each in plan.changes
                if each.before and each.after
            ],
            dropped=[each.user for each in plan.changes if each.after is None],
            unchanged=plan.unchanged,
            absent=plan.absent,
            summary=plan.summary,
        )


def _person(person: Participant) -> responses.Person:
    user = person.user
    return responses.Person(
        **dict(person.membership) | {"email": person.email},
        user=user.name,
        name=user.full_name,
        disabled=user.disabled,
        signed_in=user.has_joined(person.course.name),
    )
