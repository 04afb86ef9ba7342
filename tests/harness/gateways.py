"""Two gateways in this process, on one store. Requests go to each in turn, so nothing may stay in one's memory."""

import contextlib
import itertools
from typing import NamedTuple

from rai_admin.bootstrap.adapters import open_store
from rai_shared.models.courses import Course
from rai_shared.models.users import Membership, Role, User, hash_secret
from rai_shared.settings import Settings
from tests.harness.campus import open_campus
from tests.harness.clients import basic


class Answer(NamedTuple):
    status: int
    json: dict

    @property
    def detail(self):
        return self.json["detail"]

    @property
    def bearer(self):
        assert self.status == 201, self.json
        return bearer(self.json["token"])


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Gateways:
    def __init__(self, store, session, servers):
        self.store, self.session, self._servers = store, session, itertools.cycle(servers)

    async def __call__(self, method, path, headers=None, **body):
        url = next(self._servers).make_url(path)
        async with self.session.request(
            method, url, headers=headers, json=body if method == "POST" else None
        ) as answer:
            return Answer(answer.status, await answer.json(content_type=None))

    async def add(self, name, course, role=Role.STUDENT, **facts):
        """As the operator does. Returns the keys."""
        await self.store.courses.add(Course(name=course))
        user = User.new(name, memberships=(Membership(course=course, role=role),), **facts)
        await self.store.users.add(user.but(secret_hash=hash_secret("secret")))
        return basic(user.access_key, "secret")

    async def enrol(self, name, course, email=""):
        """As an instructor's roster does."""
        membership = Membership(course=course, email=email)
        if not await self.store.users.add(User.new(name, memberships=(membership,), made_by=course, email=email)):
            await self.store.users.update(lambda user: user.with_membership(membership), name=name)

    async def courses_of(self, headers):
        """None if these are refused."""
        answer = await self("GET", "/v1/courses", headers)
        return [course["name"] for course in answer.json["courses"]] if answer.status == 200 else None


@contextlib.asynccontextmanager
async def two_gateways(folder, **settings):
    settings = Settings(data=folder, public_url="https://rai.example.edu", **settings)
    async with (
        open_store(settings) as store,
        open_campus(settings, store) as one,
        open_campus(settings, store) as other,
    ):
        yield Gateways(store, one.client.session, [one.client.server, other.client.server])
