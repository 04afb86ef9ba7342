"""Users in MongoDB."""

from rai_shared.models.users import DEFAULT_COURSE, User
from rai_shared.store.mongodb.calls import Document, MotorDatabase
from rai_shared.store.mongodb.collection import MongoCollection
from rai_shared.store.ports import USERS, Users


class MongoUsers(MongoCollection[User], Users):
    def __init__(self, database: MotorDatabase) -> None:
        super().__init__(database, USERS)

    async def in_course(self, course: str, team: str | None = None) -> list[User]:
        in_team = {"team": team} if team else {}
        either: list[Document] = [{"memberships": {"$elemMatch": {"course": course} | in_team}}]
        if course == DEFAULT_COURSE:  # a record from before courses. The first condition is the one with an index
            either.append({"memberships.course": None, "memberships": {"$exists": False}} | in_team)
        return sorted(await self._select({"$or": either}), key=lambda user: user.name)
