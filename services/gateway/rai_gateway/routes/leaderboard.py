"""An assignment's ranking. A student learns no other team's name from it."""

import hmac
import json
import time
from collections import OrderedDict, defaultdict
from typing import NamedTuple

from aiohttp import web

from rai_course.results.disclosure import Disclosure
from rai_course.results.ranking import Place, ranking
from rai_course.results.tallies import Tallied, Tallies
from rai_gateway.api.responses import Rank, Ranking
from rai_gateway.api.responses.assignments import ColumnsRank, ContestRank
from rai_gateway.api.responses.base import iso
from rai_gateway.api.route import Call, route
from rai_gateway.auth.courses import assignment_for
from rai_gateway.auth.policy import Action
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, name_of
from rai_shared.models.tallies import Entry
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.store import Store

_BOARDS_KEPT = 32
_Unranked = dict[tuple[str, str | None], tuple[Entry, str]]  # by entrant and machine


class LeaderboardRoutes:
    def __init__(self, store: Store, tallies: Tallies, alias_key: bytes) -> None:
        self._store, self._tallies, self._alias_key = store, tallies, alias_key
        self._boards: OrderedDict[tuple[str, str, _View], _Board] = OrderedDict()  # the least recently read first

    @route(
        "GET", "/v1/assignments/{name}/ranking", Action.READ, takes_course=True, produces={"application/json": Ranking}
    )
    async def ranking(self, call: Call) -> web.Response:
        """Each team's best score, or in a contest its best time, the best first.

        Staff see all of it. To students other teams are anonymous, and it may be frozen or hidden.
        """
        asker, assignment = await assignment_for(self._store, call, call["name"])
        tallied = await self._tallies.of(assignment)
        view = _view_of(tallied.assignment, is_staff=call.may(Action.SUPERVISE, asker.course))
        present, line = assignment.entrant(asker.name, asker.team), tallied.tally.people.get(asker.name)
        credited = line.counted.entrant if line else present  # another, for some who have changed teams
        return web.json_response(text=self._board(tallied, view).json(credited, present))

    def _board(self, tallied: Tallied, view: "_View") -> "_Board":
        board = self._boards.pop(key := (tallied.assignment.course, tallied.assignment.name, view), None)
        if not board or board.tallied is not tallied:
            board = _Board(tallied, view, self._alias_key, earlier=board)
        self._boards[key] = board
        if len(self._boards) > _BOARDS_KEPT:
            self._boards.popitem(last=False)
        return board


class _View(NamedTuple):
    with_names: bool
    disclosure: Disclosure
    frozen_at: float | None = None


def _view_of(assignment: Assignment, *, is_staff: bool) -> _View:
    if is_staff:
        return _View(with_names=True, disclosure=Disclosure.to_staff())
    if (state := assignment.leaderboard_at(now := time.time())) == "hidden":
        raise Refusal(403, f"The staff have hidden the leaderboard of {assignment.name}. `rai grade` shows your score.")
    frozen_at = assignment.leaderboard_freezes if state == "frozen" else None
    return _View(with_names=False, disclosure=Disclosure.to_students(assignment, now), frozen_at=frozen_at)


class _Board:
    """A row becomes JSON once: for all readers, who differ only in their own rows, and until its entry changes."""

    def __init__(self, tallied: Tallied, view: _View, alias_key: bytes, earlier: "_Board | None") -> None:
        self.tallied = tallied
        self._assignment, self._view, self._alias_key = tallied.assignment, view, alias_key
        lines = tallied.tally.teams.items()
        self._places = ranking({entrant: line.frozen if view.frozen_at else line.entries for entrant, line in lines})
        self._is_withheld = any(place.entry.is_by_score and self._withholds(place) for place in self._places)
        if self._is_withheld:  # even the order would tell how the withheld tests went
            self._places = []
        known = earlier._unranked if earlier else {}
        self._unranked: _Unranked = {}
        self._rows = [f'{{"rank":{place.rank},{self._unranked_row(place, known)}' for place in self._places]
        self._indexes = defaultdict(list)
        for index, place in enumerate(self._places):
            self._indexes[place.entrant].append(index)

    def json(self, credited: str, present: str) -> str:
        rows, frozen_at = list(self._rows), self._view.frozen_at
        about = json.dumps({"frozen_at": frozen_at and iso(frozen_at), "withheld": self._is_withheld})
        for entrant in credited, present:
            for index in self._indexes.get(entrant, ()):
                rows[index] = self._row(self._places[index], name_of(entrant), is_own=entrant == credited)
        return f'{{"ranking": [{", ".join(rows)}], {about.removeprefix("{")}'

    def _unranked_row(self, place: Place, known: _Unranked) -> str:
        """What follows the rank, which each new grade changes for all below it."""
        entry, text = known.get(key := (place.entrant, place.entry.machine), (None, ""))
        if entry is not place.entry:
            title = name_of if self._view.with_names else self._alias
            text = self._row(place, title(place.entrant)).partition(",")[2]
        self._unranked[key] = place.entry, text
        return text

    def _withholds(self, place: Place) -> bool:
        return self._view.disclosure.withholds_total(place.entry.visibilities)

    def _row(self, place: Place, team: str, *, is_own: bool = False) -> str:
        entry = place.entry
        row = Rank(rank=place.rank, team=team, score=entry.figure, you=is_own, late=entry.is_late)
        if entry.machine is not None:
            row = ContestRank(
                **dict(row), machine=entry.machine, points=None if self._withholds(place) else entry.score
            )
        elif entry.columns:
            row = ColumnsRank(**dict(row), columns={each.name: each.value for each in entry.columns})
        return row.model_dump_json()

    def _alias(self, entrant: str) -> str:
        """Keyed, so that nobody can try names, and different for each assignment."""
        course, name = self._assignment.course, self._assignment.name
        prefix = "" if course == DEFAULT_COURSE else f"{course}/"  # its aliases stay as they were
        text = f"alias {prefix}{name} {entrant}"
        return "anonymous-" + hmac.digest(self._alias_key, text.encode(), "sha256").hex()[:6]
