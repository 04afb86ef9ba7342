"""An assignment's ranking. A student learns no other team's name from it."""

import functools
import hmac
from weakref import WeakKeyDictionary

from aiohttp import web

from rai_course.results.standings import Place, ranking
from rai_course.results.tallies import Tallied, Tallies
from rai_gateway.api.responses import Rank, Ranking
from rai_gateway.api.route import Call, route
from rai_gateway.auth.courses import assignment_for
from rai_gateway.auth.policy import Action
from rai_shared.models.course import name_of
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.store import Store


class LeaderboardRoutes:
    def __init__(self, store: Store, tallies: Tallies, alias_key: bytes) -> None:
        self._store, self._tallies, self._alias_key = store, tallies, alias_key
        self._boards: WeakKeyDictionary[Tallied, _Board] = WeakKeyDictionary()

    @route(
        "GET", "/v1/assignments/{name}/ranking", Action.READ, takes_course=True, produces={"application/json": Ranking}
    )
    async def ranking(self, call: Call) -> web.Response:
        """Each team's best score, the best first.

        Other teams are anonymous, except to staff.
        """
        asker, assignment = await assignment_for(self._store, call, call["name"])
        tallied = await self._tallies.of(assignment)
        if tallied not in self._boards:
            self._boards[tallied] = _Board(tallied, self._alias_key)
        present, line = assignment.entrant(asker.name, asker.team), tallied.tally.people.get(asker.name)
        credited = line.counted.entrant if line else present  # another, for some who have changed teams
        text = self._boards[tallied].json(credited, present, with_names=call.may(Action.SUPERVISE, asker.course))
        return web.json_response(text=text)


class _Board:
    """Its rows become JSON once for all readers, whose answers differ only in their own row."""

    def __init__(self, tallied: Tallied, alias_key: bytes) -> None:
        self._assignment, self._alias_key = tallied.assignment, alias_key
        self._places = ranking(tallied.assignment, tallied.tally.teams)
        self._indexes = {place.entrant: index for index, place in enumerate(self._places)}

    def json(self, credited: str, present: str, *, with_names: bool) -> str:
        rows = list(self._named if with_names else self._anonymous)
        for entrant in self._indexes.keys() & {credited, present}:
            index = self._indexes[entrant]
            rows[index] = _row(self._places[index], name_of(entrant), is_own=entrant == credited)
        return f'{{"ranking": [{", ".join(rows)}]}}'

    @functools.cached_property
    def _named(self) -> list[str]:
        return [_row(place, name_of(place.entrant)) for place in self._places]

    @functools.cached_property
    def _anonymous(self) -> list[str]:
        return [_row(place, self._alias(place.entrant)) for place in self._places]

    def _alias(self, entrant: str) -> str:
        """Keyed, so that nobody can try names, and different for each assignment."""
        course, name = self._assignment.course, self._assignment.name
        prefix = "" if course == DEFAULT_COURSE else f"{course}/"  # its aliases stay as they were
        text = f"alias {prefix}{name} {entrant}"
        return "anonymous-" + hmac.digest(self._alias_key, text.encode(), "sha256").hex()[:6]


def _row(place: Place, team: str, *, is_own: bool = False) -> str:
    return Rank(
        rank=place.rank, team=team, score=place.best.score, you=is_own, late=place.best.is_late
    ).model_dump_json()
