"""Users in SQLite. Triggers list each one's courses and teams in the table `memberships`."""

from rai_shared.models.users import User
from rai_shared.store.ports import USERS, Users
from rai_shared.store.sqlite.collection import Table
from rai_shared.store.sqlite.connection import Connection


class SqliteUsers(Table[User], Users):
    def __init__(self, sql: Connection) -> None:
        super().__init__(sql, USERS)

    async def in_course(self, course: str, team: str | None = None) -> list[User]:
        condition, values = ("course = ? AND team = ?", (course, team)) if team else ("course = ?", (course,))
        return await self._select(f"name IN (SELECT name FROM memberships WHERE {condition}) ORDER BY name", *values)
